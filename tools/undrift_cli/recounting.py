"""`undrift history`."""

import json
import time
from collections.abc import Iterator

from undrift.tables.history import read_history
from undrift.values import Doc
from undrift_cli.deployment import Deployment
from undrift_cli.output import columns, say, warn
from undrift_cli.plan_output import value_text
from undrift_cli.selection import not_found


def print_history(deployment: Deployment, key: str, form: str) -> None:
    entries = read_history(deployment.state, key, time.time())
    if not (entries or deployment.desired.get([key])):
        raise not_found(key)
    if form == "json":
        print(json.dumps({"items": entries}, indent=2))
    elif entries:
        say(*columns([["TIME", "WHAT", "BY", "DETAIL"], *(row for each in entries for row in _rows(each))]))
    else:
        warn("It has no history yet.")


def _rows(entry: Doc) -> Iterator[list[str]]:
    """Each candidate and each field has a line, and only the first line has the time."""
    by = [
        f"{each['principal']} (event {each['eventID']})" if "eventID" in each else each["principal"]
        for each in entry.get("by", ())
    ]
    details = [": ".join(entry[name] for name in ("reason", "message") if name in entry)]
    details += [
        f"{c['field']}: {value_text(c['before'])} -> {value_text(c['after'])}" for c in entry.get("changes", ())
    ]
    details += [f"{entry['secondsToRepair']:g} s after the change"] if "secondsToRepair" in entry else []
    details = [each for each in details if each]
    for line in range(max(1, len(by), len(details))):
        cells = [
            column[line] if line < len(column) else "" for column in ([entry["time"]], [entry["type"]], by, details)
        ]
        yield cells
