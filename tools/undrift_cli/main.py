"""The commands and their options. docs/cli.md is their contract."""

import os
import shlex
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from undrift.ids import DEFAULT_NAMESPACE
from undrift_cli import CliError, Exit
from undrift_cli.output import say, warn
from undrift_sandbox import SandboxError

if TYPE_CHECKING:
    from undrift_cli.deployment import Deployment

app = typer.Typer(
    help="Keep AWS resources the way their manifests describe them.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
sandbox_app = typer.Typer(help="Run a local AWS with undrift deployed in it.")
app.add_typer(sandbox_app, name="sandbox")

_FILES = Option("--filename", "-f", metavar="PATH", help="A file, a folder, or - for standard input. Repeatable.")
_TARGET = Argument(metavar="KIND/NAME", help="Such as function/orders.", show_default=False)
Files = Annotated[list[str], _FILES]
Target = Annotated[str, _TARGET]
Namespace = Annotated[str | None, Option("--namespace", "-n", help="[default: default]")]
Stack = Annotated[str | None, Option("--stack", help="The undrift stack. [default: $UNDRIFT_STACK, or Undrift]")]
Wait = Annotated[bool, Option("--wait", help="Show progress, and return when there is nothing left to wait for.")]
Timeout = Annotated[float, Option(min=0, metavar="S", help="Seconds to wait at most.")]
Strictness = Annotated[Literal["strict", "warn"], Option("--validate", help="warn lets unknown fields through.")]
Folder = Annotated[Path | None, Option("--dir", help="The sandbox's folder. [default: ~/.local/state/undrift/sandbox]")]
_TIMEOUT = 600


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


@contextmanager
def _connected(stack: str | None) -> Iterator["Deployment"]:
    from undrift_cli.deployment import Deployment, explained

    with explained():
        yield Deployment.find(stack or os.environ.get("UNDRIFT_STACK") or "Undrift")


@app.command()
def apply(
    files: Files,
    wait: Wait = False,
    timeout: Timeout = _TIMEOUT,
    strictness: Strictness = "strict",
    namespace: Namespace = None,
    stack: Stack = None,
) -> int:
    """Check manifests, then store them as the desired state."""
    from undrift_cli import changing, loading, watching

    manifests = loading.load_manifests(files, namespace, lenient=strictness == "warn")
    with _connected(stack) as deployment:
        keys = changing.apply(deployment, manifests)
        return watching.watch(deployment, keys, "ready", timeout) if wait else Exit.OK


@app.command()
def validate(files: Files, strictness: Strictness = "strict", namespace: Namespace = None, stack: Stack = None) -> None:
    """Check manifests, offline."""
    from undrift_cli import loading, selection

    manifests = loading.load_manifests(files, namespace, lenient=strictness == "warn")
    say(*(f"{selection.label(str(each.id))} valid" for each in manifests))


@app.command()
def get(
    target: Annotated[str | None, Argument(metavar="[KIND[/NAME]]", show_default=False)] = None,
    everywhere: Annotated[bool, Option("--all-namespaces", "-A", help="List every namespace.")] = False,
    output: Annotated[Literal["table", "json", "yaml"], Option("--output", "-o")] = "table",
    namespace: Namespace = None,
    stack: Stack = None,
) -> None:
    """List resources, or show one, with status."""
    from undrift_cli import selection, viewing

    namespace = selection.checked_namespace(namespace or DEFAULT_NAMESPACE)
    key = selection.key_named(target, namespace) if target and ("/" in target or ":" in target) else None
    kind = selection.kind_named(target) if target and not key else None
    if key and everywhere:
        raise CliError("A name belongs to one namespace; give -n instead of -A.")
    with _connected(stack) as deployment:
        if key:
            found = [viewing.find_one(deployment, key)]
        else:
            found = viewing.find_all(deployment, kind, None if everywhere else namespace)
    if output == "table":
        viewing.print_table(found, with_namespace=everywhere)
    else:
        items = [viewing.as_object(each) for each in found]
        viewing.print_data(items[0] if key else {"items": items}, output)


@app.command()
def describe(target: Target, namespace: Namespace = None, stack: Stack = None) -> None:
    """Show one resource's conditions, spec and status."""
    from undrift_cli import selection, viewing

    key = selection.key_named(target, namespace or DEFAULT_NAMESPACE)
    with _connected(stack) as deployment:
        viewing.describe(viewing.find_one(deployment, key))


@app.command("wait")
def wait_for(
    target: Target,
    goal: Annotated[Literal["ready", "synced", "deleted"], Option("--for")] = "ready",
    timeout: Timeout = _TIMEOUT,
    namespace: Namespace = None,
    stack: Stack = None,
) -> int:
    """Wait until a resource is ready, synced or deleted."""
    from undrift_cli import selection, watching

    key = selection.key_named(target, namespace or DEFAULT_NAMESPACE)
    with _connected(stack) as deployment:
        return watching.watch(deployment, [key], goal, timeout)


@app.command()
def sync(
    target: Target,
    recreate: Annotated[bool, Option("--recreate", help="Make a resource again that is reported missing.")] = False,
    wait: Wait = False,
    timeout: Timeout = _TIMEOUT,
    namespace: Namespace = None,
    stack: Stack = None,
) -> int:
    """Look at a resource now, and try again what has failed."""
    from undrift_cli import changing, selection, watching

    key = selection.key_named(target, namespace or DEFAULT_NAMESPACE)
    with _connected(stack) as deployment:
        changing.sync(deployment, key, recreate=recreate)
        return watching.watch(deployment, [key], "ready", timeout) if wait else Exit.OK


@app.command()
def delete(
    target: Annotated[str | None, _TARGET] = None,
    files: Annotated[list[str] | None, _FILES] = None,
    wait: Wait = False,
    timeout: Timeout = _TIMEOUT,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask on a terminal.")] = False,
    namespace: Namespace = None,
    stack: Stack = None,
) -> int:
    """Delete resources, as their deletion policy says."""
    from undrift_cli import changing, loading, selection, watching

    if bool(files) == bool(target):
        raise CliError("Give either KIND/NAME or -f PATH.")
    given = loading.load_for_deletion(files, namespace) if files else []
    keys = [selection.key_named(target, namespace or DEFAULT_NAMESPACE)] if target else [str(each.id) for each in given]
    with _connected(stack) as deployment:
        keys = changing.delete(deployment, keys, given, confirmed=yes)
        return watching.watch(deployment, keys, "deleted", timeout) if wait else Exit.OK


@app.command()
def demo() -> None:
    """Watch undrift undo a change, in a sandbox that is gone afterwards."""
    from undrift_cli.demo import demo

    demo()


@sandbox_app.command()
def up(
    folder: Folder = None,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 picks a free one.")] = 0,
    context: Annotated[list[str] | None, Option("--context", "-c", metavar="KEY=VALUE", help="As in cdk.json.")] = None,
) -> None:
    """Start the sandbox, and deploy the stack into it with the CDK."""
    from undrift_sandbox.control import Sandbox

    if malformed := [each for each in context or [] if "=" not in each]:
        raise CliError(f"--context takes KEY=VALUE, not {malformed[0]}.")
    Sandbox.at(folder).up(port, dict(each.split("=", 1) for each in context or []), say)
    where = f" --dir {shlex.quote(str(folder))}" if folder else ""
    say("The sandbox is ready. To point this shell at it:", f'  eval "$(undrift sandbox env{where})"')


@sandbox_app.command()
def env(folder: Folder = None) -> None:
    """Print the lines that point boto3, the AWS CLI and undrift at the sandbox."""
    from undrift_sandbox.control import Sandbox

    say(*(f"export {name}={shlex.quote(value)}" for name, value in Sandbox.at(folder).settings(os.environ).items()))


@sandbox_app.command()
def down(folder: Folder = None) -> None:
    """End the sandbox, and all that is in it."""
    from undrift_sandbox.control import Sandbox

    say("The sandbox has ended." if Sandbox.at(folder).down() else "No sandbox was running.")


def run(arguments: Sequence[str]) -> int:
    try:
        return int(app(list(arguments) or ["--help"], prog_name="undrift", standalone_mode=False) or Exit.OK)
    except (CliError, SandboxError) as error:
        warn(f"error: {error}")
    except typer.TyperException as error:
        # Typer would exit with 2, which is kept for "there are changes".
        warn(f"error: {error.format_message().replace('Value error, ', '').rstrip('.')}; see --help.")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        warn(f"error: {error}.")
    return Exit.ERROR


def main() -> None:
    # As with Ctrl-C, so that a sandbox which is being started or shown is ended too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    sys.exit(run(sys.argv[1:]))
