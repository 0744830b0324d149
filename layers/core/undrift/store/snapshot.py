"""A row together with its status, as both a reconcile and the CLI read them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from undrift.model.status import behind
from undrift.model.values import Doc
from undrift.store import dynamo
from undrift.store.desired import DesiredTable, Row
from undrift.store.pauses import Pause, pauses_over
from undrift.store.state import STATUS, StateTable, StoredStatus, stored_status


@dataclass(frozen=True)
class Snapshot:
    key: str
    row: Row | None
    stored: StoredStatus | None
    pauses: tuple[Pause, ...] = ()

    def pause(self, now: float) -> Pause | None:
        """Of the pauses in force, the one that lasts longest."""
        return max(
            (each for each in self.pauses if each.holds_at(now)), key=lambda each: each.until or math.inf, default=None
        )

    def status(self, now: float) -> Doc:
        """The stored status if it is for the row as it is now. Otherwise the status shows Pending."""
        row, stored = self.row, self.stored
        if row and stored and stored.status["observedVersion"] == row.version and row.sync in ("", stored.sync):
            return stored.status
        return behind(stored.status if stored else {}, now)


def read_snapshots(
    desired: DesiredTable,
    state: StateTable,
    keys: Iterable[str],
    ahead: Sequence[tuple[str, str]] = (),
    *,
    consistent: bool = True,
) -> list[Snapshot]:
    """The items in `ahead` are read in the same call, into `StateTable.ahead`."""
    wanted = list(dict.fromkeys(keys))
    located = [each for key in wanted for each in (desired.locate(key), state.locate_status(key))]
    located += map(desired.locate, dict.fromkeys(each for key in wanted for each in pauses_over(key)))
    located += [(state.name, dynamo.encode(id=key, part=part)) for key, part in ahead]
    items = dynamo.get_many(state.client, located, consistent=consistent)
    found = {
        (dynamo.text(item, "id"), dynamo.text(item, "part") if table == state.name else ""): item
        for table, item in items
    }
    state.ahead.update({each: found.get(each) for each in ahead})

    def snapshot(key: str) -> Snapshot:
        row, status = found.get((key, "")), found.get((key, STATUS))
        pauses = (Pause.of(item) for each in pauses_over(key) if (item := found.get((each, ""))))
        return Snapshot(key, Row(row) if row else None, stored_status(status) if status else None, tuple(pauses))

    return [snapshot(key) for key in wanted]
