"""How `--help` is laid out: commands under the task that they serve, each with a whole summary and with examples."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from typer import Typer, TyperException
from typer.core import TyperCommand, TyperGroup


@dataclass(frozen=True)
class Section:
    """A heading in the list of commands. Commands are listed in the order in which they are added."""

    app: Typer
    title: str

    def add(self, function: Callable[..., object], summary: str, *examples: str, **settings: Any) -> None:
        """`summary` is the command's line in the list. The function's docstring opens the command's own help."""
        self.app.command(
            function.__name__.removesuffix("_"),
            cls=Command,
            short_help=summary,
            epilog="\n".join(examples),
            rich_help_panel=self.title,
            context_settings=settings,
        )(function)


# Typer keeps the classes of the context and the formatter private, so they are annotated as Any.
class Command(TyperCommand):
    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        _write_examples(self.epilog, formatter)


class Group(TyperGroup):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Write the commands first, as they are what a reader looks for, and then the options."""
        commands = [each for each in self.commands.values() if isinstance(each, Command | Group)]
        width = max(map(len, self.commands))
        for title, members in groupby(commands, key=lambda each: each.rich_help_panel):
            with formatter.section(title):
                formatter.write_dl([(str(each.name).ljust(width), each.short_help) for each in members])
        super().format_options(ctx, formatter)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """`format_options` has written them."""

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        _write_examples(self.epilog, formatter)


def explain_usage_error(error: TyperException) -> str:
    """The parser's complaint, with an example of the command that it is about."""
    complaint = error.format_message().replace("Value error, ", "")
    complaint += "" if complaint.endswith((".", "?")) else "."
    context = getattr(error, "ctx", None)
    if context is None or context.parent is None:
        return f"{complaint} See --help."
    example = context.command.epilog.splitlines()[0]
    return f"{complaint} An example is `{example}`; see --help."


def _write_examples(examples: str | None, formatter: Any) -> None:
    """An example is never wrapped, so that it can be copied."""
    with formatter.section("Examples"):
        for line in (examples or "").splitlines():
            formatter.write(f"  {line}\n")
