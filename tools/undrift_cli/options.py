"""The options that the commands share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from undrift.client.errors import Unreachable
from undrift_cli import completion
from undrift_cli.render.output import progress

if TYPE_CHECKING:
    from undrift.client.deployment import Deployment

DEFAULT_TIMEOUT = 600
FILES = Option("--filename", "-f", metavar="PATH", help="A file, a folder, or - for standard input. Repeatable.")
TARGET = Argument(
    metavar="KIND/NAME",
    help="Such as function/orders.",
    show_default=False,
    autocompletion=completion.kinds_before_a_name,
)
Files = Annotated[list[str], FILES]
Target = Annotated[str, TARGET]
KindOrTarget = Annotated[
    str | None,
    Argument(
        metavar="[KIND[/NAME]]",
        help="Such as function, or function/orders.",
        show_default=False,
        autocompletion=completion.kinds,
    ),
]
OUTPUT = Option("--output", "-o", help="The format.")
Namespace = Annotated[
    str | None,
    Option("--namespace", "-n", metavar="NAME", help="The group of manifests to work in. [default: default]"),
]
Stack = Annotated[
    str | None,
    Option("--stack", metavar="NAME", help="undrift's CloudFormation stack. [default: $UNDRIFT_STACK, or Undrift]"),
]
Wait = Annotated[bool, Option("--wait", help="Show progress, and return when there is nothing left to wait for.")]
Timeout = Annotated[float, Option(min=0, metavar="S", help="Seconds to wait at most.")]
Strictness = Annotated[Literal["strict", "warn"], Option("--validate", help="warn lets unknown fields through.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask.")]
SetName = Annotated[
    str | None, Option("--set", metavar="NAME", help="Put the manifests in this set, to prune or roll back together.")
]
Prune = Annotated[bool, Option("--prune", help="Delete the set's resources whose manifests are not in the input.")]
MaxPrune = Annotated[int, Option(min=0, metavar="N", help="Refuse to prune more than N manifests.")]
PruneEverywhere = Annotated[bool, Option("--all-namespaces", "-A", help="Prune the set in every namespace.")]
Strict = Annotated[bool, Option("--strict", help="Exit with 1 if there is a warning.")]
Adopt = Annotated[bool, Option("--adopt", help="Take over resources that exist already, such as ACK's.")]
SkipUnsupported = Annotated[bool, Option("--skip-unsupported", help="Go on without the kinds that undrift lacks.")]
Vars = Annotated[
    list[str] | None, Option("--var", metavar="NAME=VALUE", help="A value for {{resolve:var:NAME}}. Repeatable.")
]
VarFiles = Annotated[
    list[Path] | None, Option("--var-file", metavar="FILE", help="A YAML or JSON file of such values. Repeatable.")
]
Kind = Annotated[
    str | None,
    Argument(
        metavar="[KIND]",
        show_default=False,
        help="A kind such as queue, or a type such as AWS::Kinesis::Stream.",
        autocompletion=completion.kinds,
    ),
]
Folder = Annotated[Path | None, Option("--dir", metavar="DIR", help="Write a file for each manifest into this folder.")]
Whole = Annotated[bool, Option("--all", help="The whole namespace.")]
Everywhere = Annotated[bool, Option("--all-namespaces", "-A", help="Every namespace.")]
OneNamespace = Annotated[
    str | None, Option("--namespace", "-n", metavar="NAME", help="Only this one. [default: every namespace]")
]
Port = Annotated[
    int, Option(min=0, max=65535, metavar="N", show_default=False, help="The console's port. [default: a free one]")
]
NoBrowser = Annotated[bool, Option("--no-browser", help="Only print the console's URL.")]
Form = Annotated[Literal["yaml", "json"], OUTPUT]


@contextmanager
def connected(stack: str | None) -> Iterator["Deployment"]:
    from undrift.client.aws_errors import explained
    from undrift.client.deployment import Deployment

    try:
        with explained():
            yield replace(Deployment.find(stack or os.environ.get("UNDRIFT_STACK") or "Undrift"), track=progress)
    except Unreachable as error:
        from undrift_sandbox.advice import about_the_shell

        if advice := about_the_shell(os.environ):
            raise Unreachable(f"{error} {advice}") from None
        raise
