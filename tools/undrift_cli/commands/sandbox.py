"""`undrift sandbox`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from undrift.client.errors import UserError
from undrift_cli.render.output import say

Folder = Annotated[
    Path | None, Option("--dir", metavar="DIR", help="The sandbox's folder. [default: ~/.local/state/undrift/sandbox]")
]


def up(
    folder: Folder = None,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 picks a free one.")] = 0,
    context: Annotated[
        list[str] | None, Option("--context", "-c", metavar="KEY=VALUE", help="A setting of the stack. Repeatable.")
    ] = None,
    enforce_iam: Annotated[bool, Option("--enforce-iam", help="Hold each role's calls to its policies.")] = False,
    lambda_concurrency: Annotated[
        int | None, Option(min=1, metavar="N", help="Throttle Lambda beyond N invocations at once.")
    ] = None,
) -> None:
    """Start the sandbox, and deploy the stack into it with the CDK."""
    from undrift_sandbox.control import Sandbox

    if malformed := [each for each in context or [] if "=" not in each]:
        raise UserError(f"--context takes KEY=VALUE, not {malformed[0]}.")
    settings = dict(each.split("=", 1) for each in context or [])
    Sandbox.at(folder).up(port, settings, say, enforce_iam, lambda_concurrency)
    where = f" --dir {shlex.quote(str(folder))}" if folder else ""
    say("The sandbox is ready. To point this shell at it:", f'  eval "$(undrift sandbox env{where})"')


def env(folder: Folder = None) -> None:
    """Print the lines that point boto3, the AWS CLI and undrift at the sandbox."""
    from undrift_sandbox.control import Sandbox

    say(*(f"export {name}={shlex.quote(value)}" for name, value in Sandbox.at(folder).settings(os.environ).items()))


def down(folder: Folder = None) -> None:
    """End the sandbox, and all that is in it."""
    from undrift_sandbox.control import Sandbox

    say("The sandbox has ended." if Sandbox.at(folder).down() else "No sandbox was running.")
