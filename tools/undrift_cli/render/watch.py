"""Showing `get --watch`: the list, and then each resource again when it changes."""

import json
import sys
from dataclasses import dataclass, field

from undrift.client.get import as_object
from undrift.client.watch import Update
from undrift_cli.render.output import say, warn
from undrift_cli.render.resources import cells_of, print_data, titles_for, totals

_DELETED = {"READY": "-", "SYNCED": "-", "STATUS": "Removed", "MESSAGE": ""}


def print_events(updates: list[Update], form: str) -> None:
    """JSON has a line for each event, and YAML a document."""
    for update in updates:
        event = {"type": update.type, "object": as_object(update.snapshot)}
        if form == "json":
            print(json.dumps(event))
        else:
            print("---")
            print_data(event, form)
    sys.stdout.flush()


@dataclass
class GrowingTable:
    with_namespace: bool
    # By title. A column never gets narrower, so that later rows stay under their titles.
    _widths: dict[str, int] = field(default_factory=dict)
    _shown: dict[str, dict[str, str]] = field(default_factory=dict)

    def add(self, updates: list[Update]) -> None:
        rows = [cells for update in updates if (cells := self._changed_cells(update))]
        if not rows:
            return
        snapshots, is_first = [each.snapshot for each in updates], not self._widths
        if is_first:
            self._widths = dict.fromkeys(titles_for(snapshots, with_namespace=self.with_namespace), 0)
            rows.insert(0, {title: title for title in self._widths})
        self._widths = {title: max(least, *(len(row[title]) for row in rows)) for title, least in self._widths.items()}
        say(*("  ".join(row[title].ljust(width) for title, width in self._widths.items()).rstrip() for row in rows))
        if is_first:
            warn(totals(snapshots))

    def _changed_cells(self, update: Update) -> dict[str, str] | None:
        key, cells = update.snapshot.key, cells_of(update.snapshot)
        previous = self._shown.pop(key, None)
        if update.type == "DELETED":
            return cells | _DELETED
        self._shown[key] = cells
        return cells if update.type == "ADDED" or cells != previous else None
