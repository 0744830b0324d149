"""A plan as text, JSON or Markdown. In each, what comes from AWS or a manifest stays text."""

import json
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from undrift.ids import namespace_of
from undrift.values import Json
from undrift_cli.output import clean
from undrift_cli.planning import Planned
from undrift_cli.selection import label

# By action: its sign, its colour's ANSI code, and its words.
_LOOKS = {
    "create": ("+", 32, "to create"),
    "update": ("~", 33, "to update"),
    "replace": ("±", 31, "to delete and make again"),
    "drift": ("≠", 35, "drifted and only observed"),
    "wait": ("…", 36, "waiting"),
    "conflict": ("!", 31, "in conflict"),
    "terminal": ("!", 31, "terminal"),
    "error": ("?", 31, "unreadable"),
    "none": ("=", 0, "unchanged"),
}
_CAUSES = {"edit": "your change", "drift": "drift", "create-only": "create-only: cannot change"}
_UNKNOWN = "(not yet known)"


def print_plan(planned: Sequence[Planned], form: str) -> None:
    if form == "json":
        counts = Counter(each.action for each in planned)
        print(json.dumps({"items": [asdict(each) for each in planned], "summary": counts}, indent=2))
    else:
        print(*(_markdown if form == "markdown" else _text)(planned), sep="\n", flush=True)


def value_text(value: Json) -> str:
    return "(none)" if value is None else json.dumps(value, ensure_ascii=False)


def _text(planned: Sequence[Planned]) -> Iterator[str]:
    coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")

    def paint(code: int, text: str) -> str:
        return f"\x1b[{code}m{clean(text)}\x1b[0m" if coloured else clean(text)

    for each in (one for one in planned if one.action != "none"):
        sign, code, words = _LOOKS[each.action]
        yield paint(code, f"{sign} {_title(each)}: {words}")
        if each.message:
            yield clean(f"    {each.message}")
        for change in each.changes:
            line = f"    {change['field']}: {value_text(change['found'])} -> {value_text(change['declared'])}"
            cause = paint(35 if change["cause"] == "drift" else code, f"({_CAUSES[change['cause']]})")
            yield f"{clean(line)}  {cause}"
        yield from (clean(f"    {name}: {_UNKNOWN}") for name in each.unknown)
        if each.calls:
            yield clean(f"    calls: {', '.join(call['operation'] for call in each.calls)}")
    yield _summary(planned)


def _markdown(planned: Sequence[Planned]) -> Iterator[str]:
    yield f"**{_summary(planned)}**"
    for each in (one for one in planned if one.action != "none"):
        yield f"\n### {_code(_title(each))}: {_LOOKS[each.action][2]}"
        if each.message:
            yield f"\n{_code(each.message)}"
        rows = [
            (c["field"], value_text(c["found"]), value_text(c["declared"]), _CAUSES[c["cause"]]) for c in each.changes
        ]
        rows += [(name, "?", _UNKNOWN, _CAUSES["edit"]) for name in each.unknown]
        if rows:
            yield "\n| field | in AWS | declared | cause |\n|---|---|---|---|"
        for *cells, cause in rows:
            # A table's bar ends a cell even inside a code span, and a backslash before it is not read alike by all.
            yield f"| {' | '.join(_code(cell.replace('|', '¦')) for cell in cells)} | {cause} |"
        if each.calls:
            yield f"\nCalls: {', '.join(_code(call['operation']) for call in each.calls)}"


def _code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {clean(text)} {fence}"


def _title(planned: Planned) -> str:
    namespace = namespace_of(planned.id)
    return label(planned.id) + (f" in {namespace}" if namespace != "default" else "")


def _summary(planned: Sequence[Planned]) -> str:
    counts = Counter(each.action for each in planned)
    if set(counts) <= {"none"}:
        return f"No changes. {len(planned)} unchanged."
    return (
        f"Plan: {', '.join(f'{counts[action]} {words}' for action, (*_, words) in _LOOKS.items() if counts[action])}."
    )
