"""The history as CSV, with a row for each changed field. No cell can become a spreadsheet's formula."""

import csv
import io
import re
from collections.abc import Iterable, Iterator

from undrift.model.ids import ResourceId
from undrift.model.values import Doc, Json, canonical
from undrift_cli.render.output import say_exactly

COLUMNS = (
    *("time", "type", "id", "namespace", "kind", "name", "principal", "eventID", "eventName"),
    *("field", "before", "after", "truncated", "widensAccess", "secondsToRepair", "reason", "message"),
    *("version", "movedFrom", "movedTo"),
)
# What a spreadsheet may skip at the start of a cell: white space, controls, invisible characters and quotes.
_SKIPPED = re.compile(r'[\s\x00-\x1f\x7f-\x9f\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff"]*')
# What begins a formula, with the full-width forms that East Asian locales accept.
_FORMULA = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
# A spreadsheet that is set to another separator begins a new cell after one of these, even within quotes.
_SEPARATORS = re.compile(r"([;\t\r\n]+)")


def print_csv(entries: Iterable[Doc]) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(COLUMNS)
    writer.writerows([cell(row.get(name)) for name in COLUMNS] for entry in entries for row in _rows(entry))
    say_exactly(text.getvalue().removesuffix("\n"))


def cell(value: Json) -> str:
    """A value as text, with an apostrophe wherever a spreadsheet could begin a formula."""
    text = "" if value is None else value if isinstance(value, str) else canonical(value)
    escaped = "".join(f"'{each}" if _is_formula(each) else each for each in _SEPARATORS.split(text))
    is_unsafe = _is_formula(text) or text.startswith(("\t", "\r", "\n"))
    return f"'{escaped}" if is_unsafe and not escaped.startswith("'") else escaped


def _is_formula(text: str) -> bool:
    skipped = _SKIPPED.match(text)
    return text.startswith(_FORMULA, skipped.end() if skipped else 0)


def _rows(entry: Doc) -> Iterator[Doc]:
    resource = ResourceId.parse(entry["id"])
    shared = entry | (vars(resource) if resource else {})
    for name in ("principal", "eventID", "eventName"):
        shared[name] = ", ".join(each[name] for each in entry.get("by", ()) if each.get(name))
    for change in entry.get("changes") or [{}]:
        yield shared | change
