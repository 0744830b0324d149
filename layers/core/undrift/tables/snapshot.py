"""A row together with its status, as a pass and the CLI both read them."""

from collections.abc import Iterable
from dataclasses import dataclass

from undrift.status import behind
from undrift.tables import dynamo
from undrift.tables.desired import DesiredTable, Row
from undrift.tables.state import StateTable, StoredStatus, stored_status
from undrift.values import Doc


@dataclass(frozen=True)
class Snapshot:
    key: str
    row: Row | None
    stored: StoredStatus | None

    def status(self, now: float) -> Doc:
        """The status, which shows nothing as Ready, Synced or terminal unless it speaks of the row as it is now."""
        row, stored = self.row, self.stored
        if row and stored and stored.status["observedVersion"] == row.version and row.sync in ("", stored.sync):
            return stored.status
        return behind(stored.status if stored else {}, now)


def read_snapshots(desired: DesiredTable, state: StateTable, keys: Iterable[str]) -> list[Snapshot]:
    wanted = list(dict.fromkeys(keys))
    located = [each for key in wanted for each in (desired.locate(key), state.locate_status(key))]
    found = {(table, dynamo.text(item, "id")): item for table, item in dynamo.get_many(state.client, located)}
    pairs = ((key, found.get((desired.name, key)), found.get((state.name, key))) for key in wanted)
    return [Snapshot(key, Row(row) if row else None, stored_status(item) if item else None) for key, row, item in pairs]
