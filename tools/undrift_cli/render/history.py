"""The history of one resource or of many, as a table, as JSON or as CSV."""

import json
from collections.abc import Iterator, Sequence

from undrift.client.masking import masked_entry
from undrift.client.naming import label
from undrift.diff.nested import diff_lines, value_text
from undrift.model.ids import namespace_of
from undrift.model.values import Doc
from undrift_cli.render.history_csv import print_csv
from undrift_cli.render.output import columns, say, warn


def print_history(entries: Sequence[Doc], revisions: Sequence[Doc], form: str, *, is_filtered: bool = False) -> None:
    """`revisions` are those that are kept."""
    entries = list(map(masked_entry, entries))
    if form == "json":
        print(json.dumps({"items": entries, "revisions": revisions}, indent=2))
        return
    if form == "csv":
        print_csv(entries)
        return
    if entries:
        say(*columns([["TIME", "WHAT", "BY", "DETAIL"], *(row for each in entries for row in _rows(each))]))
    else:
        warn("None of its entries matches." if is_filtered else "It has no history yet.")
    if revisions and not is_filtered:
        heading = ["REVISION", "READY AT", "RELEASE", "BY"]
        say("", "Kept for `undrift rollback`:", *columns([heading, *map(_revision_row, revisions)]))
        if not any(each["current"] for each in revisions):
            say("The current manifest has not reached Ready.")


def print_fleet_history(entries: Sequence[Doc], form: str, namespace: str | None) -> None:
    """`namespace` is None if the entries are of every namespace."""
    entries = list(map(masked_entry, entries))
    if form == "json":
        print(json.dumps({"items": entries}, indent=2))
    elif form == "csv":
        print_csv(entries)
    elif entries:
        rows = [["TIME", "NAMESPACE", "NAME", "WHAT", "BY", "DETAIL"]]
        for entry in entries:
            for time, *rest in _rows(entry):
                resource = [namespace_of(entry["id"]), label(entry["id"])] if time else ["", ""]
                rows.append([time, *resource, *rest])
        say(*columns([[row[0], *row[2:]] for row in rows] if namespace else rows))
    else:
        warn(f"No entries found in the namespace {namespace}; -A looks in all." if namespace else "No entries found.")


def _revision_row(revision: Doc) -> list[str]:
    number = f"{revision['revision']}{' (current)' if revision['current'] else ''}"
    release = f"{revision['release']} of {revision['set']}" if "release" in revision else "-"
    return [number, revision["time"], release, revision["by"][0]["principal"]]


def _rows(entry: Doc) -> Iterator[list[str]]:
    """Each candidate and each field has a line, and only the first line has the time."""
    by = [
        f"{each['principal']} (event {each['eventID']})" if "eventID" in each else each["principal"]
        for each in entry.get("by", ())
    ]
    details = [": ".join(entry[name] for name in ("reason", "message") if name in entry)]
    if "revision" in entry:
        release = f", release {entry['release']} of {entry['set']}" if "release" in entry else ""
        details.append(f"revision {entry['revision']}{release}")
    details += [f"from {entry['movedFrom']} to {entry['movedTo']}"] if entry["type"] == "move" else []
    details += [line for change in entry.get("changes", ()) for line in _change_lines(change)]
    if entry["type"] == "repair":
        # The entry's `by` is who caused the drift.
        cause = f" by {' or '.join(dict.fromkeys(each['principal'] for each in entry['by']))}" if by else ""
        details.append(f"{entry['secondsToRepair']:g} s after the change{cause}")
        by = ["undrift"]
    details = [each for each in details if each]
    for line in range(max(1, len(by), len(details))):
        cells = [
            column[line] if line < len(column) else "" for column in ([entry["time"]], [entry["type"]], by, details)
        ]
        yield cells


def _change_lines(change: Doc) -> list[str]:
    before, after = change["before"], change["after"]
    name = f"{change['field']} (widens access)" if change.get("widensAccess") else change["field"]
    if before is None and after is None:
        return [name]
    if nested := diff_lines(before, after):
        return [f"{name}:", *(f"{'  ' * (1 + line.depth)}{line.sign} {line.text}" for line in nested)]
    return [f"{name}: {value_text(before)} -> {value_text(after)}"]
