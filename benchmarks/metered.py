"""Runs one of undrift's commands, or its console, in this process, and notes what each step has cost.

The arguments are a file for the figures, a file for the command's output, and then the command's own.
"""

import json
import resource
import sys
import threading
import time
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from unittest.mock import patch

from undrift.aws.clients import shared_session


class Meter:
    def __init__(self):
        self.steps, self._calls, self._cpu_seconds = {}, [], 0
        shared_session().register("before-send", lambda **_: self._calls.append(None))

    @contextmanager
    def step(self, name):
        """The first step includes the start of the process. The memory is the peak so far."""
        yield
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        self.steps[name] = [time.process_time() - self._cpu_seconds, peak, len(self._calls)]
        self._cpu_seconds = time.process_time()
        self._calls.clear()


def run_command(meter, arguments):
    from undrift_cli.main import run

    # `import` waits between reads, to leave others their share of a service's rate limit. That costs no CPU.
    with meter.step(arguments[0]), patch("time.sleep", lambda _: None):
        if (code := run(arguments)) not in (0, 2):
            sys.exit(code)


def run_console(meter):
    from undrift_cli.console.app import create_app
    from undrift_cli.console.source import Source

    browser = create_app(Source(None, None), "token").test_client()

    def visit(path, **headers):
        """Ask again once the reads that the request has started have ended, as the page's script does."""
        browser.get(f"{path}?token=token", headers=headers)
        for thread in set(threading.enumerate()) - {threading.current_thread()}:
            while thread.is_alive():
                time.sleep(0.02)
        page = browser.get(f"{path}?token=token")
        assert page.status_code == 200 and 'id="loading"' not in page.text, page.text
        print(page.text)

    with meter.step("console, first page"):
        visit("/")
    with meter.step("console, graph"):
        visit("/namespaces/default")
    with meter.step("console, refresh"):
        visit("/", **{"X-Refresh": "1"})


if __name__ == "__main__":
    figures, output, *given = sys.argv[1:]
    meter = Meter()
    with Path(output).open("w", encoding="utf-8") as file, redirect_stdout(file):
        if given == ["ui"]:
            run_console(meter)
        else:
            run_command(meter, given)
    Path(figures).write_text(json.dumps(meter.steps))
