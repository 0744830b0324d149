"""Showing a wait: a live table on a terminal, and a line for each change elsewhere."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from undrift.client.changes.removals import Removal
from undrift.client.deployment import Deployment
from undrift.client.naming import labels
from undrift.client.wait import Goal, Mark, Progress, is_waiting, wait
from undrift_cli import Exit
from undrift_cli.render.output import clean, say, warn

_SIGNS = {
    Mark.DONE: ("✓", "green"),
    Mark.TERMINAL: ("✗", "red"),
    Mark.STUCK: ("✗", "yellow"),
    Mark.REPLACED: ("!", "red"),
    Mark.PENDING: ("…", "cyan"),
}
_ENDINGS = {"delete": "Deleted", "retain": "Retained: only the manifest is removed, and the resource is untouched"}


def warn_if_stale(deployment: Deployment) -> bool:
    if why := deployment.why_stale():
        warn(f"warning: {why}, so a status may be out of date; run `undrift doctor`.")
    return bool(why)


def watch(
    deployment: Deployment,
    keys: Sequence[str],
    goal: Goal,
    timeout: float,
    *,
    versions: Mapping[str, str] | None = None,
    label: Callable[[str], str] | None = None,
    removals: Sequence[Removal] = (),
) -> Exit:
    """A row that has gone does not tell what became of its resource, so only `removals` can say that."""
    warn_if_stale(deployment)
    endings = {each.key: Progress(Mark.DONE, _ENDINGS[each.action]) for each in removals if each.has_resource}
    label = label or labels(keys)
    with (_live if sys.stdout.isatty() else _plain)() as show:
        for by_key in wait(deployment, keys, goal, timeout, versions=versions, label=label):
            ended = {key: endings[key] for key, each in by_key.items() if each.mark is Mark.DONE and key in endings}
            show(progress := {label(key): each for key, each in (by_key | ended).items()})
    marks, waiting = {each.mark for each in progress.values()}, is_waiting(progress.values())
    if waiting:
        late = [name for name, each in progress.items() if each.mark in (Mark.PENDING, Mark.STUCK)]
        warn(f"Timed out after {timeout:g} s waiting for {', '.join(late)}; undrift goes on working.")
    if Mark.REPLACED in marks:
        return Exit.ERROR
    return Exit.TERMINAL if Mark.TERMINAL in marks else Exit.TIMED_OUT if waiting else Exit.OK


@contextmanager
def _plain() -> Iterator[Callable[[dict[str, Progress]], None]]:
    shown: dict[str, Progress] = {}

    def show(progress: dict[str, Progress]) -> None:
        for name, each in progress.items():
            if shown.get(name) != each:
                say(f"{name}: {each.text}")
        shown.update(progress)

    yield show


@contextmanager
def _live() -> Iterator[Callable[[dict[str, Progress]], None]]:
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.table import Table
    from rich.text import Text

    spinner = Spinner("dots", style="cyan")

    def show(progress: dict[str, Progress]) -> None:
        table = Table.grid(padding=(0, 2))
        table.add_column(no_wrap=True)
        table.add_column(no_wrap=True)
        table.add_column(overflow="fold")
        rows = list(progress.items())
        if len(rows) >= live.console.height:
            # Rows that do not fit on the screen are cut off, so the finished ones go last.
            rows.sort(key=lambda row: row[1].mark is Mark.DONE)
        for name, each in rows:
            sign, colour = _SIGNS[each.mark]
            mark = spinner if each.mark is Mark.PENDING else Text(sign, colour)
            table.add_row(mark, Text(clean(name), "bold"), Text(clean(each.text), colour))
        live.update(table)

    with Live(refresh_per_second=10) as live:
        yield show
