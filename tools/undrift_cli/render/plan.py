"""A plan as text, JSON or Markdown. In each, what comes from AWS or a manifest stays text."""

import json
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from undrift.client.changes import ChangeSet
from undrift.client.naming import label
from undrift.client.plan import Planned
from undrift.diff.changes import FieldChange
from undrift.diff.nested import diff_lines, value_text
from undrift.diff.spelling import as_in_manifest
from undrift.model.ids import CLUSTER, DEFAULT_NAMESPACE, namespace_of
from undrift.model.values import Doc
from undrift_cli.render.output import clean

_RED, _GREEN, _YELLOW, _MAGENTA, _CYAN = 31, 32, 33, 35, 36
# By action: its sign, its colour's ANSI code, and its words.
_STYLES = {
    "create": ("+", _GREEN, "to create"),
    "update": ("~", _YELLOW, "to update"),
    "move": ("→", _CYAN, "to move"),
    "recreate": ("∓", _RED, "to replace with a new resource"),
    "replace": ("±", _RED, "to delete and make again"),
    "delete": ("-", _RED, "to delete"),
    "retain": ("○", _CYAN, "to retain and stop managing"),
    "drift": ("≠", _MAGENTA, "drifted and only observed"),
    "wait": ("…", _CYAN, "waiting"),
    "conflict": ("!", _RED, "in conflict"),
    "terminal": ("!", _RED, "terminal"),
    "error": ("?", _RED, "unreadable"),
    "none": ("=", 0, "unchanged"),
}
_SIGN_COLOURS = {"+": _GREEN, "-": _RED, "~": _YELLOW}
_CAUSES = {"edit": "your change", "drift": "drift", "create-only": "create-only: cannot change"}
_UNKNOWN = "(not yet known)"
_NOT_READ_BACK = "cannot be read back, so drift is not seen"


@dataclass(frozen=True)
class Report:
    items: Sequence[Planned]
    # Lines about the set's rows that a prune does not reach, and their keys.
    notices: Sequence[str] = ()
    left: Sequence[str] = ()
    warnings: Sequence[str] = ()
    errors: Sequence[str] = ()

    @classmethod
    def of(cls, items: Sequence[Planned], changes: ChangeSet) -> "Report":
        return cls(items, left_out(changes), changes.left, changes.warnings, changes.errors)

    @property
    def changed(self) -> list[Planned]:
        return [each for each in self.items if each.action != "none"]

    @property
    def unverified(self) -> list[Planned]:
        """The unchanged resources of which a part could not be compared."""
        return [each for each in self.items if each.action == "none" and each.not_read_back]

    @property
    def title(self) -> Callable[[str], str]:
        keys = [*(each.id for each in self.items), *(each.moved_from or each.id for each in self.items), *self.left]
        if set(map(namespace_of, keys)) <= {DEFAULT_NAMESPACE, CLUSTER}:
            return label
        return lambda key: f"{label(key)} in {namespace_of(key)}"


def left_out(changes: ChangeSet) -> list[str]:
    why = f"is in the set {changes.options.set_name} too, and is left, as its namespace is not pruned without -A"
    return [f"{key} {why}" for key in changes.left]


def print_plan(report: Report, form: str) -> None:
    """Text leaves the warnings and errors to standard error. The other forms are read away from the terminal."""
    if form == "json":
        items, counts = list(map(_as_json, report.items)), Counter(each.action for each in report.items)
        notes = {"left": report.left, "warnings": report.warnings, "errors": report.errors}
        print(json.dumps({"items": items, "summary": counts, **notes}, indent=2))
    else:
        print(*(_markdown if form == "markdown" else _text)(report), sep="\n", flush=True)


def _as_json(item: Planned) -> Doc:
    changes = [
        {"field": each.field, "declared": each.declared, "found": each.found, "cause": each.cause}
        | ({"disruptive": True} if each.disruptive else {})
        for each in item.changes
    ]
    return {
        "id": item.id,
        "action": item.action,
        "changes": changes,
        "unknown": item.unknown,
        "calls": item.calls,
        "message": item.message,
        "holdsData": item.holds_data,
        "movedFrom": item.moved_from,
    } | ({"type": item.subtype, "notReadBack": item.not_read_back} if item.subtype else {})


def _text(report: Report) -> Iterator[str]:
    coloured, title = sys.stdout.isatty() and not os.environ.get("NO_COLOR"), report.title

    def paint(code: int, text: str) -> str:
        return f"\x1b[{code}m{clean(text)}\x1b[0m" if coloured else clean(text)

    for each in report.changed:
        sign, code, _ = _STYLES[each.action]
        yield paint(code, f"{sign} {_heading(each, title)}")
        if each.message:
            yield clean(f"    {each.message}")
        for change in each.changes:
            cause = paint(_MAGENTA if change.cause == "drift" else code, f"({_cause(change)})")
            nested = diff_lines(*(pair := as_in_manifest(change)))
            values = "" if nested else " " + " -> ".join(map(value_text, pair))
            yield f"{clean(f'    {change.field}:{values}')}  {cause}"
            for line in nested:
                yield paint(_SIGN_COLOURS[line.sign], f"{'  ' * (3 + line.depth)}{line.sign} {line.text}")
        yield from (clean(f"    {name}: {_UNKNOWN}") for name in each.unknown)
        if each.not_read_back:
            yield clean(f"    {_not_read_back(each, str)}")
        if each.calls:
            yield clean(f"    calls: {', '.join(call['operation'] for call in each.calls)}")
    yield from (clean(f"= {_heading(each, title)}; {_not_read_back(each, str)}") for each in report.unverified)
    yield from map(clean, report.notices)
    yield _summary(report.items)


def _markdown(report: Report) -> Iterator[str]:
    title = report.title
    yield f"**{_summary(report.items)}**"
    yield from (f"\n**Error:** {code_span(each)}" for each in report.errors)
    yield from (f"\n**Warning:** {code_span(each)}" for each in report.warnings)
    for each in report.changed:
        yield f"\n### {_heading(each, lambda key: code_span(title(key)))}"
        if each.message:
            yield f"\n{code_span(each.message)}"
        yield from _markdown_changes(each.changes, each.unknown)
        if each.not_read_back:
            yield f"\nNote: {_not_read_back(each, code_span)}"
        if each.calls:
            yield f"\nCalls: {', '.join(code_span(call['operation']) for call in each.calls)}"
    for each in report.unverified:
        yield f"\n{_heading(each, lambda key: code_span(title(key)))}; {_not_read_back(each, code_span)}"
    yield from (f"\n{code_span(each)}" for each in report.notices)


def _markdown_changes(changes: Sequence[FieldChange], unknown: Sequence[str]) -> Iterator[str]:
    """Plain values share a table. Each nested difference has a block of its own."""
    nested = [(each, diff_lines(*as_in_manifest(each))) for each in changes]
    rows = [(c.field, *map(value_text, as_in_manifest(c)), _cause(c)) for c, lines in nested if not lines]
    rows += [(name, "?", _UNKNOWN, _CAUSES["edit"]) for name in unknown]
    if rows:
        yield "\n| field | in AWS | declared | cause |\n|---|---|---|---|"
    for *cells, cause in rows:
        # A table's bar ends a cell even inside a code span, and a backslash before it is not read alike by all.
        yield f"| {' | '.join(code_span(cell.replace('|', '¦')) for cell in cells)} | {cause} |"
    for change, lines in nested:
        if lines:
            # Each line starts with a sign, so none can end the block.
            block = (clean(f"{line.sign} {'  ' * line.depth}{line.text}") for line in lines)
            yield "\n".join([f"\n{code_span(change.field)} ({_cause(change)})\n\n```diff", *block, "```"])


def _not_read_back(item: Planned, quote: Callable[[str], str]) -> str:
    return f"{', '.join(map(quote, item.not_read_back))} {_NOT_READ_BACK}"


def _cause(change: FieldChange) -> str:
    if change.is_bookkeeping and change.cause != "drift":
        return "undrift's own tag"
    return f"{_CAUSES[change.cause]}; may cause an outage, or be final" if change.disruptive else _CAUSES[change.cause]


def code_span(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {clean(text)} {fence}"


def _heading(item: Planned, title: Callable[[str], str]) -> str:
    subtype = f" ({item.subtype})" if item.subtype else ""
    heading = f"{title(item.id)}{subtype}: {_STYLES[item.action][2]}"
    if item.moved_from:
        heading += f"{' from' if item.action == 'move' else ', after a move from'} {title(item.moved_from)}"
    if item.holds_data and item.action in ("delete", "replace", "retain", "move"):
        heading += " (holds data)"
    return heading


def _summary(planned: Sequence[Planned]) -> str:
    counts = Counter(each.action for each in planned)
    if set(counts) <= {"none"}:
        return f"No changes. {len(planned)} unchanged."
    return (
        f"Plan: {', '.join(f'{counts[action]} {words}' for action, (*_, words) in _STYLES.items() if counts[action])}."
    )
