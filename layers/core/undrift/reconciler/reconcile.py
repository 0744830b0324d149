"""The entry to a reconcile. Every trigger leads here, and what a reconcile does never depends on its trigger."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from undrift.aws.deadline import OutOfTime, calls_end_by
from undrift.aws.errors import CallFailed
from undrift.model.ids import is_reserved
from undrift.model.operations import APPROVED, AWAITING_SYNC
from undrift.model.outcome import Outcome, Retrying, Stop, Synced, Terminal, combine
from undrift.model.ownership import forget_owned
from undrift.model.problems import Invalid
from undrift.model.state import ResourceState
from undrift.model.status import Findings, build_status
from undrift.model.values import Doc
from undrift.reconciler import history, undeclared
from undrift.reconciler.consistency import IN_FLIGHT_SECONDS
from undrift.reconciler.context import OUT_OF_TIME, ReconcileContext
from undrift.reconciler.deletion import call_off_delete, delete, release
from undrift.reconciler.follow import follow_manifest
from undrift.reconciler.loop import converge
from undrift.reconciler.requeue import finish
from undrift.reconciler.room import TOO_LARGE, require_room
from undrift.reconciler.runtime import Runtime
from undrift.reconciler.wait_loop import Turn
from undrift.store import dynamo
from undrift.store.desired import Row
from undrift.store.history import LANES, lane_of, note_listing
from undrift.store.lease import Held, Lease, LeaseLost, LeaseNeeded, Superseded, Trigger, mark_dirty
from undrift.store.snapshot import Snapshot, read_snapshots
from undrift.store.state import CONTROL, NewerFormat, StoredStatus, UnreadableItem

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Result:
    # None when the row was left to another reconcile.
    outcome: Outcome | None = None
    written: tuple[str, ...] = ()
    drifted: tuple[str, ...] = ()
    # For a wait loop: its next turn, or None to end it.
    next_turn: Turn | None = None


def on_request(
    runtime: Runtime, key: str, deadline: float, causes: Sequence[Doc] = (), trigger: Trigger = Trigger.ALWAYS
) -> Result:
    """Reconcile a row for a message from a queue. `causes` are the events behind it, which the history names."""
    while True:
        try:
            with calls_end_by(deadline, runtime.clock):
                return _reconcile(runtime, key, deadline, causes=causes, trigger=trigger)
        except Superseded:
            return Result()
        except Held:
            if mark_dirty(runtime.state_table, key, runtime.clock(), causes):
                return Result()


def on_wake(runtime: Runtime, turn: Turn, deadline: float) -> Result:
    """Reconcile a row whose wait has ended."""
    try:
        with calls_end_by(deadline, runtime.clock):
            return _reconcile(runtime, turn.id, deadline, turn=turn)
    except Held:
        # The lease's holder answers a one-off request too, so such requests do not pile up behind it.
        is_answered = turn.one_off and mark_dirty(runtime.state_table, turn.id, runtime.clock(), ())
        return Result(next_turn=None if is_answered else turn.put_off())
    except Superseded:
        return Result()


def _reconcile(
    runtime: Runtime,
    key: str,
    deadline: float,
    *,
    turn: Turn | None = None,
    causes: Sequence[Doc] = (),
    trigger: Trigger = Trigger.ALWAYS,
) -> Result:
    runtime = replace(runtime, ahead={})
    loop, until = turn.loop if turn and not turn.one_off else None, deadline + IN_FLIGHT_SECONDS
    try:
        lease = Lease.take(runtime.state_table, key, runtime.new_id, runtime.clock(), until, loop, trigger)
        if kind := runtime.kind_of(key):
            kind.check_state(key, lease.state.current)
    except NewerFormat:
        raise
    except UnreadableItem as damage:
        return _report_damage(runtime, key, Terminal("UnreadableState", str(damage)))
    try:
        # The row is read only now. An edit after this read finds the lease held, and marks it dirty.
        snapshot = _read_row(runtime, key, lease.state)
        return reconcile_snapshot(runtime, lease, snapshot, deadline, turn, [*lease.causes, *causes])
    except LeaseLost:
        _log.warning("the lease on %s passed to another holder", key)
        # A lease release that the SDK sent twice also raises LeaseLost, and it may have recorded this loop. So the loop
        # takes another turn, which ends it if it is not the row's.
        return Result(next_turn=turn and turn.put_off())
    except Exception:
        lease.abandon(runtime.clock())
        raise


def reconcile_snapshot(
    runtime: Runtime,
    lease: Lease,
    snapshot: Snapshot,
    deadline: float,
    turn: Turn | None = None,
    causes: Sequence[Doc] = (),
) -> Result:
    """Reconcile a row that has been read, and release its lease."""
    context = ReconcileContext(runtime, lease, snapshot.row, snapshot.stored, deadline, snapshot.pause(runtime.clock()))
    was_ready = lease.state.outputs.ready
    history.note_events(context, causes)
    outcome = _work(context)
    outcome = replace(outcome, message=context.secrets.hide(outcome.message))
    history.note_outcome(context, outcome)
    undeclared.note_condition(context)
    next_turn = finish(context, outcome, turn, by_event=bool(causes), was_ready=was_ready)
    history.announce(context)
    return Result(outcome, tuple(context.written), tuple(context.findings.drift_seen), next_turn)


def _work(context: ReconcileContext) -> Outcome:
    """Attempt the row's work, and leave a state that can be stored."""
    try:
        outcome = _attempt(context)
        require_room(context)
    except dynamo.ItemTooLarge:
        _drop_uncommitted(context)
        return TOO_LARGE
    return outcome


def _attempt(context: ReconcileContext) -> Outcome:
    """Do what the row asks for. A failure becomes the outcome, so that it shows in the row's status."""
    _take_in_row(context)
    try:
        if context.external.is_deleting and (concluded := call_off_delete(context)):
            return concluded
        if context.external.is_deleting or (context.row and context.row.delete):
            return delete(context)
        return _follow(context, context.row) if context.row else release(context)
    except dynamo.ItemTooLarge:
        raise
    except Invalid as invalid:
        return Terminal("InvalidManifest", str(invalid))
    except Stop as stop:
        return combine(stop.reasons)
    except CallFailed as failure:
        return OUT_OF_TIME if failure.code == OutOfTime.__name__ else Retrying(failure.code, failure.explanation)
    except (LeaseLost, LeaseNeeded):
        raise
    except Exception as error:
        _log.exception("the reconcile of %s failed", context.key)
        _drop_uncommitted(context)
        if isinstance(error, UnreadableItem):
            return Retrying("NewerFormat" if isinstance(error, NewerFormat) else "UnreadableState", str(error))
        return Retrying("InternalError", f"{type(error).__name__} in undrift; see the reconciler's log")


def _drop_uncommitted(context: ReconcileContext) -> None:
    """Go on as if the reconcile had crashed."""
    context.lease.revert()
    context.findings, context.unsaved = Findings(), []
    _take_in_row(context)


def _follow(context: ReconcileContext, row: Row) -> Outcome:
    if row.moved_to and not context.pause:
        # The row that is to take this resource over may be waiting for this one.
        context.enqueue(row.moved_to)
    try:
        manifest = row.manifest(context.runtime.kinds, context.runtime.environment_of)
    except Invalid as invalid:
        # What a broker has under way is still seen to its end.
        under_way = converge(context, None, lambda _: None) if context.known_kind else Synced()
        return combine(
            [Terminal("InvalidManifest", str(invalid)), *(() if isinstance(under_way, Synced) else [under_way])]
        )
    return follow_manifest(context, manifest)


def _take_in_row(context: ReconcileContext) -> None:
    """Note a new version of the row, and a new `sync` or `accept`."""
    row, state = context.row, context.state
    if row:
        undeclared.take_in_accept(context, row)
    if row and row.version != state.version:
        state.version, state.idle_turns, state.refused_since, state.lacking_since = row.version, 0, 0, 0
        by = [{"principal": row.author} if row.author else history.UNKNOWN]
        context.record_event("delete" if row.delete else "apply", version=row.version, by=by)
    if row and row.sync and row.sync != state.sync:
        state.sync, state.idle_turns, context.sync_requested = row.sync, 0, True
        last = context.external.last
        operations = {name: each.unlatched(context.now) for name, each in last.operations.items()}
        last = last.with_memo(APPROVED, last.memos.get(AWAITING_SYNC)) if row.is_sync_by_user else last
        context.update(last=replace(last, operations=operations))
        if row.recreate:
            context.update(missing=False, ownership=forget_owned(context.external.ownership))


def _read_row(runtime: Runtime, key: str, state: ResourceState) -> Snapshot:
    """One call reads the row and all else that the reconcile is likely to need."""
    table, lane, ahead = runtime.state_table, lane_of(key), needed_items(runtime, key, state)
    if lane not in runtime.listed_lanes:
        ahead.append((LANES, lane))
    (snapshot,) = read_snapshots(runtime.desired_table, table, [key], ahead)
    note_listing(table, lane, runtime.listed_lanes)
    return snapshot


def needed_items(runtime: Runtime, key: str, state: ResourceState) -> list[tuple[str, str]]:
    """What the last reconcile read besides the row. Each target has its edge already, so it may be read this early."""
    targets = [(each, CONTROL) for each in state.links if each != key and not is_reserved(each)]
    kind = runtime.kind_of(key)
    return [*targets, *kind.needed_items(state.current)] if kind else targets


def _report_damage(runtime: Runtime, key: str, outcome: Terminal) -> Result:
    """Report an unreadable state in the status. The lease is left to run out, and the row then falls due again."""
    table = runtime.state_table
    (snapshot,) = read_snapshots(runtime.desired_table, table, [key])
    if row := snapshot.row:
        previous = snapshot.stored.status if snapshot.stored else {}
        status = build_status(previous, row.version, outcome, Findings(), runtime.clock())
        dynamo.write(table.client, [table.put_status(key, StoredStatus(status, row.sync, "", {}))])
    return Result(outcome)
