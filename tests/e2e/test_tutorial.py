"""docs/tutorial.md, followed as a reader would: each `sh` block is run, and prints the `text` block after it."""

import html
import json
import os
import re
import signal
import subprocess
import time
from functools import partial
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from tests.support.data import ROOT
from tests.support.sandbox import UNDRIFT, eventually

pytestmark = pytest.mark.xdist_group("tutorial")

STEPS = re.findall(r"```sh\n(.*?)\n```(?:\n\n```text\n(.*?)\n```)?", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
# Times, event ids, ports, tokens and durations.
UNSTABLE = re.compile(r"\d{4}-\d\d-\d\dT[\d:]+Z|[0-9a-f-]{36}|127\.0\.0\.1:\d+|token=\S+|[\d.]+ s\b")
# These only read, so a reader who was too quick for the repair can run them again.
REPEATABLE = re.compile(r'undrift history|python -c "import boto3; print')
SAVE_SHELL = """python -c 'import json, os; print(json.dumps([os.getcwd(), dict(os.environ)]))' > "$SAVED" """


class Shell:
    """Runs each block in a bash of its own, which has the variables and the folder that the last one left."""

    def __init__(self, home):
        self.folder = home
        own = {"XDG_STATE_HOME": home, "TMPDIR": home, "SAVED": home / "shell.json", "BROWSER": "true"}
        path = f"{UNDRIFT.parent}:{os.environ['PATH']}"
        self.environment = os.environ | {name: str(value) for name, value in own.items()} | {"PATH": path}

    def start(self, script):
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "stdin": subprocess.DEVNULL, "text": True}
        # A test run that was started in the background ignores Ctrl-C, and its children would inherit that.
        heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        return subprocess.Popen(
            ["bash", "-ac", script], cwd=self.folder, env=self.environment, preexec_fn=heed_ctrl_c, **output
        )

    def run(self, script):
        with self.start(f"{script}\nstatus=$?\n{SAVE_SHELL}\nexit $status") as process:
            try:
                printed = process.communicate(timeout=300)[0]
            finally:
                process.kill()
        self.folder, self.environment = json.loads(Path(self.environment["SAVED"]).read_text())
        return process.returncode, printed


def is_shown(printed, shown):
    """Whether the page shows this output. A line of `...` stands for any lines."""

    def stable(text):
        return "".join(" ".join(UNSTABLE.sub("*", line).split()) + "\n" for line in text.splitlines())

    return re.fullmatch(".*".join(map(re.escape, stable(shown).split("...\n"))), stable(printed), re.DOTALL)


def follow(shell, script, shown):
    deadline = time.monotonic() + 60
    code, printed = shell.run(script)
    while REPEATABLE.match(script) and not is_shown(printed, shown) and time.monotonic() < deadline:
        code, printed = shell.run(script)
    assert code == (2 if "undrift plan" in script and "Plan:" in shown else 0), f"{script}\n{printed}"
    assert not shown or is_shown(printed, shown), f"{script}\n{printed}"


def look_at_the_console(shell, script, shown):
    def page(url):
        return build_opener(ProxyHandler({})).open(url, timeout=30).read().decode()

    with shell.start(f"exec {script}") as console:
        try:
            printed = console.stdout.readline() + console.stdout.readline()
            assert is_shown(printed, shown), printed
            origin, query = re.search(r"(http://[\d.:]+)(\S+)", printed).groups()
            link = eventually(lambda: re.search(r'href="(/[^"]*sqs.Queue[^"]*orders[^"]*)"', page(origin + query)))[1]
            eventually(
                lambda: all(
                    word in page(origin + html.unescape(link)).lower() for word in ("drift", "repair", "revision 3")
                )
            )
            console.send_signal(signal.SIGINT)
            assert console.wait(30) == 0
        finally:
            console.kill()


def test_the_tutorials_commands_print_what_it_shows(tmp_path):
    (setup, _), *steps = STEPS
    # The tests run in what this has installed.
    assert setup == "make setup && . .venv/bin/activate"
    commands = set(re.findall(r"^undrift (\w+)", "\n".join(script for script, _ in steps), re.MULTILINE))
    assert commands >= {"sandbox", "plan", "apply", "history", "rollback", "ui"}
    shell = Shell(tmp_path)
    try:
        for script, shown in steps:
            (look_at_the_console if script == "undrift ui" else follow)(shell, script, shown)
    finally:
        shell.run("undrift sandbox down")
