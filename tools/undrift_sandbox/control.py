"""Starting, finding and stopping a sandbox. All that belongs to one is in its folder."""

import contextlib
import fcntl
import importlib.util
import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from undrift_sandbox import ACCOUNT, REGION, SandboxError, cdk
from undrift_sandbox.environment import aws_config, client_settings, process_environment

_NEEDED = ("aws_cdk", "flask", "ministack", "moto")
# Those of the sandbox's Cloud Control that have no native kind.
_CLOUD_CONTROL_TYPES = (
    *("AWS::CloudFront::OriginAccessControl", "AWS::Cognito::UserPool", "AWS::Cognito::UserPoolClient"),
    *("AWS::Events::Archive", "AWS::Events::Connection", "AWS::Kinesis::Stream", "AWS::Logs::MetricFilter"),
    *("AWS::Scheduler::Schedule", "AWS::Scheduler::ScheduleGroup"),
)
# Every kind is on, and every list is open.
_CONTEXT = {
    "undrift:account": ACCOUNT,
    "undrift:region": REGION,
    "undrift:kinds": "all",
    "undrift:roleBoundary": "none",
    "undrift:passRoles": "*",
    "undrift:adoptNamespaces": "*",
    "undrift:crossNamespaceReferences": '{"*": ["*"]}',
    "undrift:tableReplicas": "true",
    "undrift:allow": "*",
    "undrift:plainHttpBrokers": "loopback",
    "undrift:cloudControlTypes": ",".join(_CLOUD_CONTROL_TYPES),
}


@dataclass(frozen=True)
class Sandbox:
    folder: Path

    @classmethod
    def at(cls, folder: Path | None) -> Self:
        default = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "undrift", "sandbox")
        return cls((folder or default).resolve())

    def command(self, name: str) -> str:
        """The subcommand for this sandbox, as a user would type it."""
        where = "" if self == self.at(None) else f" --dir {shlex.quote(str(self.folder))}"
        return f"undrift sandbox {name}{where}"

    @property
    def calls_file(self) -> Path:
        return self.folder / "calls.jsonl"

    @property
    def running(self) -> bool:
        """The server holds the lock for as long as it lives, so a process id is never trusted after it has died."""
        try:
            with (self.folder / "sandbox.lock").open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except (FileNotFoundError, NotADirectoryError):
            pass
        return False

    @property
    def endpoint(self) -> str:
        if not self.running:
            raise SandboxError(f"No sandbox is running there; start one with `{self.command('up')}`.")
        return f"http://127.0.0.1:{self._server['port']}"

    def settings(self, current: Mapping[str, str]) -> dict[str, str]:
        return client_settings(self.endpoint, self.config_file, current, self._server.get("region", REGION))

    def up(
        self,
        port: int = 0,
        context: Mapping[str, str] | None = None,
        say: Callable[[str], None] = print,
        enforce_iam: bool = False,
        lambda_concurrency: int | None = None,
    ) -> None:
        """Start the server and deploy the stacks. On any failure, nothing is left running."""
        if not all(map(importlib.util.find_spec, _NEEDED)):
            raise SandboxError('The sandbox is not installed; run pip install "undrift[cdk,sandbox]".')
        if self.running:
            raise SandboxError(f"A sandbox is already running there; `{self.command('down')}` ends it.")
        command = cdk.find_cdk()
        # An empty value goes back to the stack's own default.
        context = {name: value for name, value in {**_CONTEXT, **(context or {})}.items() if value}
        environment = self._start(port, context.get("undrift:region", REGION), enforce_iam, lambda_concurrency)
        try:
            say(f"Started a local AWS at {self.endpoint}; running cdk bootstrap and cdk deploy")
            cdk.deploy(command, self._scratch.parent, environment, context)
        except BaseException:
            self.down()
            raise

    def down(self) -> bool:
        """Says whether there was anything to stop. The call log and the other logs stay."""
        was_running = self.running
        if was_running:
            # The server leads a process group, and the functions that it runs are in it.
            leader = self._server["pid"]
            for stop, timeout in ((signal.SIGTERM, 5), (signal.SIGKILL, 10)):
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(leader, stop)
                deadline = time.monotonic() + timeout
                while self.running and time.monotonic() < deadline:
                    time.sleep(0.05)
            with contextlib.suppress(ChildProcessError):
                os.waitpid(leader, 0)
        shutil.rmtree(self._scratch, ignore_errors=True)
        return was_running

    @property
    def _scratch(self) -> Path:
        return self.folder / "sandbox.work" / "tmp"

    @property
    def config_file(self) -> Path:
        return self.folder / "sandbox.aws-config"

    @property
    def _server(self) -> dict[str, Any]:
        server: dict[str, Any] = json.loads((self.folder / "sandbox.json").read_text())
        return server

    def _start(self, port: int, region: str, enforce_iam: bool, lambda_concurrency: int | None) -> dict[str, str]:
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise SandboxError(f"Port {port} cannot be used ({error.strerror}); choose another with --port.") from None
        self.folder.mkdir(parents=True, exist_ok=True)
        with listener, (self.folder / "sandbox.lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise SandboxError(f"A sandbox is already starting in {self.folder}.") from None
            shutil.rmtree(self._scratch.parent, ignore_errors=True)
            self._scratch.mkdir(parents=True)
            port = listener.getsockname()[1]
            endpoint = f"http://127.0.0.1:{port}"
            self.config_file.write_text(aws_config(endpoint, region))
            environment = process_environment(endpoint, self.config_file, self._scratch, os.environ, region)
            arguments = [str(self.calls_file), str(listener.fileno()), *(["--enforce-iam"] if enforce_iam else [])]
            if lambda_concurrency:
                arguments.append(f"--lambda-concurrency={lambda_concurrency}")
            # The socket is listening already, so clients simply wait until the server is ready to accept.
            with (self.folder / "sandbox.log").open("w") as log:
                server = subprocess.Popen(
                    [sys.executable, "-m", "undrift_sandbox.server", *arguments],
                    cwd=self._scratch,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=subprocess.STDOUT,
                    pass_fds=(listener.fileno(), lock.fileno()),
                    start_new_session=True,
                )
            (self.folder / "sandbox.json").write_text(json.dumps({"pid": server.pid, "port": port, "region": region}))
        return environment
