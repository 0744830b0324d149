"""The resync of settled rows. Nearly all find no change, so a resync first runs the reconcile without the lease.

That costs no write to the tables. As soon as the reconcile has anything to store or to send, it is dropped, and the row
gets an ordinary reconcile, which takes the lease and reads everything afresh.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from undrift.aws.deadline import calls_end_by
from undrift.model.state import ResourceState
from undrift.reconciler.reconcile import needed_items, reconcile_snapshot
from undrift.reconciler.runtime import Runtime
from undrift.reconciler.schedule import has_fallen_due, slot_of
from undrift.store.dynamo import Item, decode, text
from undrift.store.lease import LeaseNeeded, Unleased
from undrift.store.snapshot import Snapshot, read_snapshots
from undrift.store.state import CONTROL, UnreadableItem, resync_lane, stored_state


@dataclass(frozen=True)
class Resync:
    """A row whose resync is due, with what has been read for it."""

    runtime: Runtime
    snapshot: Snapshot
    control: Item
    # None if the state cannot be read, which only an ordinary reconcile can report.
    state: ResourceState | None

    def finds_no_change(self, deadline: float) -> bool:
        if self.state is None or _will_change(self.state, self.runtime.clock()):
            return False
        lease = Unleased(self.runtime.state_table, self.control, self.state)
        with suppress(LeaseNeeded), calls_end_by(deadline, self.runtime.clock):
            reconcile_snapshot(self.runtime, lease, self.snapshot, deadline)
            return True
        return False


def read_resyncs(runtime: Runtime, keys: Sequence[str]) -> dict[str, Resync]:
    """Read the rows together. Those that are unsettled, or have been reconciled since they fell due, are left out.

    An item may be a moment old. What has changed in that moment has its own reconcile request.
    """
    runtime = replace(runtime, ahead={})
    table, controls = runtime.state_table, [(key, CONTROL) for key in keys]
    snapshots = read_snapshots(runtime.desired_table, table, keys, controls, consistent=False)
    due = {key: item for key in keys if (item := table.ahead[key, CONTROL]) and _is_due(runtime, key, item)}
    states = {key: _readable_state(runtime, key, item) for key, item in due.items()}
    needed = (each for key, state in states.items() if state for each in needed_items(runtime, key, state))
    table.read_ahead(needed, consistent=False)
    return {each.key: Resync(runtime, each, due[each.key], states[each.key]) for each in snapshots if each.key in due}


def _will_change(state: ResourceState, now: float) -> bool:
    """Whether the reconcile will store something whatever it reads. Trying without the lease would double its calls."""
    has_more_to_forget = bool(state.current.creation or state.current.last.recent or state.events or state.drifts)
    return has_more_to_forget or bool((baseline := state.current.baseline) and baseline.is_full_read_due(now))


def _is_due(runtime: Runtime, key: str, control: Item) -> bool:
    kind, period = runtime.kind_of(key), int(runtime.settings.resync_seconds)
    if kind and text(control, "lane") != resync_lane(kind.service.label):
        return False
    return has_fallen_due(slot_of(key), period, decode(control.get("settled_at", {"N": 0})), runtime.clock())


def _readable_state(runtime: Runtime, key: str, control: Item) -> ResourceState | None:
    with suppress(UnreadableItem):
        if (state := stored_state(control)) and (kind := runtime.kind_of(key)):
            kind.check_state(key, state.current)
            return state
    return None
