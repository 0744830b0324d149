"""`undrift demo`: a repair from start to end, in a sandbox of its own, which is gone afterwards."""

import json
import os
import shlex
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import boto3

from undrift.client.aws_errors import explained
from undrift.client.changes import Options, work_out_changes
from undrift.client.delete import work_out_removals
from undrift.client.deployment import Deployment
from undrift.client.errors import UserError
from undrift.client.get import find_one
from undrift.client.naming import label
from undrift.model.status import DRIFTED, READY, UNDECLARED, condition, holds
from undrift_cli import Exit
from undrift_cli.console import require_extra
from undrift_cli.manifests.loading import load_input
from undrift_cli.render import writes
from undrift_cli.render.output import say
from undrift_cli.render.progress import watch
from undrift_cli.render.resources import print_table
from undrift_sandbox import STACK
from undrift_sandbox.control import Sandbox

_FUNCTION = "orders"
_KEY = f"default/lambda.Function/{_FUNCTION}"
_TIMEOUT_SECONDS = 60


def run_demo() -> None:
    with _sandbox() as (sandbox, deployment):
        keys = _apply_and_repair(sandbox, deployment)
        say("", "4. Delete all three; the role waits for the function")
        removals = work_out_removals(deployment, keys)
        writes.remove(deployment, removals, label)
        if watch(deployment, keys, "deleted", _TIMEOUT_SECONDS, removals=removals) is not Exit.OK:
            raise UserError("The examples were not deleted.")


def run_demo_with_console(port: int, *, open_browser: bool) -> None:
    require_extra("The console")
    from undrift_cli.console.server import listen, serve
    from undrift_cli.console.source import Source

    # The sandbox has a session of its own, so it would outlive a terminal that is closed.
    signal.signal(signal.SIGHUP, lambda *_: sys.exit(129))
    with listen(port) as listener, _sandbox() as (sandbox, deployment):
        _apply_and_repair(sandbox, deployment)
        say("", "4. Let everyone invoke the function, which no manifest mentions")
        _show_undeclared_change(deployment)
        say("", "5. Look at it in the console. To use the sandbox from another terminal:")
        say(f'  eval "$(undrift sandbox env --dir {shlex.quote(str(sandbox.folder))})"', "")
        serve(listener, Source(STACK, None), open_browser=open_browser)


@contextmanager
def _sandbox() -> Iterator[tuple[Sandbox, Deployment]]:
    started = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="undrift-demo-") as folder, explained():
        sandbox = Sandbox.at(Path(folder))
        say("1. Deploy undrift into a sandbox")
        sandbox.up(say=say)
        try:
            os.environ.update(sandbox.settings(os.environ))
            yield sandbox, Deployment.find(STACK)
        finally:
            sandbox.down()
    say("", f"The sandbox is gone. That took {time.monotonic() - started:.0f} s, and nothing touched real AWS.")


def _apply_and_repair(sandbox: Sandbox, deployment: Deployment) -> list[str]:
    say("", "2. Apply a role, a queue, and a function that refers to the role")
    changes = work_out_changes(deployment, load_input([str(_examples())], None, lenient=False).manifests, Options())
    writes.store(deployment, changes)
    keys = changes.keys
    if watch(deployment, keys, "ready", _TIMEOUT_SECONDS) is not Exit.OK:
        raise UserError("The examples did not become ready.")

    say("", "3. Change the function behind undrift's back, with boto3")
    _show_repair(sandbox, deployment)
    say("")
    print_table(deployment.read(keys), with_namespace=False)
    return list(keys)


def _show_undeclared_change(deployment: Deployment) -> None:
    boto3.Session().client("lambda").add_permission(
        FunctionName=_FUNCTION, StatementId="everyone", Action="lambda:InvokeFunction", Principal="*"
    )
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        status = find_one(deployment, _KEY).status(time.time())
        if holds(status, UNDECLARED):
            say(f"  reported, and left as it is: {condition(status, UNDECLARED)['message']}")
            return
        time.sleep(0.2)
    raise UserError("The change was not reported.")


def _show_repair(sandbox: Sandbox, deployment: Deployment) -> None:
    session = boto3.Session()
    functions = session.client("lambda")
    declared = functions.get_function_configuration(FunctionName=_FUNCTION)["Timeout"]
    changed_at = time.time()
    functions.update_function_configuration(FunctionName=_FUNCTION, Timeout=900)
    say(f"  timeout: {declared} -> 900")
    told: set[str] = set()
    while time.time() < changed_at + _TIMEOUT_SECONDS:
        status = find_one(deployment, _KEY).status(time.time())
        for line in (*_events(session, changed_at), *_writes(sandbox, changed_at)):
            if line not in told:
                told.add(line)
                say(f"  +{time.time() - changed_at:.1f} s  {line}")
        drift = condition(status, DRIFTED)
        if holds(status, READY) and drift["reason"] == "Repaired" and len(told) > 1:
            now = functions.get_function_configuration(FunctionName=_FUNCTION)["Timeout"]
            say(
                f"  +{time.time() - changed_at:.1f} s  repaired {drift['message']} and read it back",
                f"  timeout: 900 -> {now}",
            )
            return
        time.sleep(0.1)
    raise UserError("The change was not undone.")


def _events(session: Any, since: float) -> Iterator[str]:
    """The events that the reconciler's own log gives as the cause of a reconcile."""
    logs = session.client("logs")
    for group in logs.describe_log_groups()["logGroups"]:
        if "reconcile" in group["logGroupName"].lower():
            for entry in logs.filter_log_events(logGroupName=group["logGroupName"], startTime=int(since * 1000))[
                "events"
            ]:
                for line in entry["message"].splitlines():
                    if '"cause"' in line and " by " in (cause := json.loads(line)["cause"]):
                        yield f"event arrived: {cause.partition(' (event')[0]}"


def _writes(sandbox: Sandbox, since: float) -> Iterator[str]:
    # The last piece is empty, or a line that is still being written.
    for call in map(json.loads, sandbox.calls_file.read_text().split("\n")[:-1]):
        if call["time"] >= since and call["write"] and (call["by"], call["service"]) == ("undrift", "lambda"):
            yield f"undrift called {call['operation']}"


def _examples() -> Path:
    """The folder of examples. The wheel carries a copy; an editable install reads the checkout."""
    here = Path(__file__).resolve().parent
    return here / "quickstart" if (here / "quickstart").is_dir() else here.parents[1] / "examples" / "quickstart"
