"""The entry point: it gathers the commands, and turns errors into messages and exit codes."""

import os
import signal
import sys
from collections.abc import Sequence
from typing import Annotated

import typer
from typer import Option

from undrift.client.errors import UserError
from undrift_cli import Exit
from undrift_cli.help import Group, explain_usage_error
from undrift_cli.menu import add_commands
from undrift_cli.options import Namespace, Stack
from undrift_cli.render.output import say, warn
from undrift_sandbox import SandboxError

app = typer.Typer(
    cls=Group,
    help="Keep AWS resources the way their manifests describe them. A manifest is a YAML document for one resource.",
    epilog="undrift demo\nundrift apply -f queue.yaml --wait\nundrift apply --help",
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
add_commands(app)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"undrift {version('undrift')}")
        raise typer.Exit


@app.callback()
def _before_the_command(
    context: typer.Context,
    namespace: Namespace = None,
    stack: Stack = None,
    _: Annotated[bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")] = False,
) -> None:
    # `undrift -n team get` means the same as `undrift get -n team`.
    given = {name: value for name, value in (("namespace", namespace), ("stack", stack)) if value}
    context.default_map = {context.invoked_subcommand or "": given}


def run(arguments: Sequence[str]) -> int:
    try:
        return int(app(list(arguments) or ["--help"], prog_name="undrift", standalone_mode=False) or Exit.OK)
    except (UserError, SandboxError) as error:
        warn(*(f"error: {each}" for each in error.args))
    except typer.TyperException as error:
        # Typer would exit with 2, which is kept for "there are changes".
        warn(f"error: {explain_usage_error(error)}")
    except BrokenPipeError:
        _silence_output()
    except OSError as error:
        warn(f"error: {error}.")
    return Exit.ERROR


def _silence_output() -> None:
    """Discard further output, or Python would fail again when it flushes the closed pipe at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main() -> None:
    # As with Ctrl-C, so that a sandbox which is being started or shown is ended too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    sys.exit(run(sys.argv[1:]))
