"""The end of every reconcile: write the status, wake dependants, arrange the next reconcile, and release the lease."""

import math
from dataclasses import replace

from undrift.model.outcome import Outcome, Synced, Terminal, Waiting, unfinished
from undrift.model.state import Loop
from undrift.model.status import status_fields
from undrift.model.values import digest
from undrift.reconciler.context import ReconcileContext
from undrift.reconciler.history import note_events
from undrift.reconciler.references import UNANNOUNCED, outputs_fingerprint, wake_awaiting, wake_dependants, wake_rows
from undrift.reconciler.refusals import is_refused
from undrift.reconciler.revisions import revision_writes
from undrift.reconciler.schedule import next_recheck, slot_of, spread
from undrift.reconciler.wait_loop import MAX_TURNS, Turn, loop_name
from undrift.store.dynamo import Write
from undrift.store.lease import Dirty, Due
from undrift.store.state import UNSETTLED, resync_lane

# A loop that is this late for its turn counts as lost.
OVERDUE_SECONDS = 60
SECOND_READ_SECONDS = 5
# After this many reconciles for events in quick succession, further events wait for the second read.
BURST_RECONCILES = 5
# Dependants do not hear that a resource is not ready during a repair that ends this soon after the drift was found.
SHORT_REPAIR_SECONDS = 10


def finish(
    context: ReconcileContext, outcome: Outcome, turn: Turn | None, *, by_event: bool, was_ready: bool
) -> Turn | None:
    """Returns the next turn of the wait loop that invoked this reconcile, if that loop is to go on."""
    state = context.state
    stuck = isinstance(outcome, Terminal) or (
        context.findings.references and context.findings.references.holds is False
    )
    ready = (context.is_serving or (isinstance(outcome, Synced) and outcome.usable)) and bool(state.outputs.values)
    state.outputs = replace(state.outputs, ready=ready, stuck=bool(stuck))
    writes = _closing_writes(context, outcome)
    delays = requeue_delays(context, outcome)
    if _is_in_short_repair(context, outcome, delays):
        # A dependant may read the status meanwhile, so it must be woken even if the status goes back to what it was.
        state.announced_status = UNANNOUNCED
    else:
        writes, is_announced = _announce(context, outcome, writes, was_ready=was_ready)
        if not is_announced:
            delays.append(5)
    _count_burst(context, by_event=by_event)
    if by_event and (state.burst >= BURST_RECONCILES or not context.written):
        _read_again(context, soon=state.burst >= BURST_RECONCILES or not delays)
    earlier = {state.loop}
    try:
        next_turn = _release(context, outcome, turn, delays, writes, dirty=False)
    except Dirty as dirty:
        if dirty.causes:
            note_events(context, dirty.causes)
            _read_again(context)
        earlier.add(state.loop)
        next_turn = _release(context, outcome, turn, [1], writes, dirty=True)
    for old in earlier - {state.loop}:
        if old and old.wake_at > context.now + 2 and not (turn and turn.loop == old.name):
            context.runtime.loops.stop(old.name)
    return next_turn


def _is_in_short_repair(context: ReconcileContext, outcome: Outcome, delays: list[int]) -> bool:
    """Whether the only news for dependants is that a repair has begun, which may end before they need to know."""
    state = context.state
    if not (isinstance(outcome, Waiting) and state.incident and state.drifts) or state.moving_from:
        return False
    is_short = context.now + min(delays) <= state.drifts[-1]["at"] + SHORT_REPAIR_SECONDS
    return is_short and outputs_fingerprint(context, as_if_ready=True) == state.announced


def _announce(
    context: ReconcileContext, outcome: Outcome, writes: list[Write], *, was_ready: bool
) -> tuple[list[Write], bool]:
    """Wake the rows that must hear of this reconcile. Gives the writes still to commit, and whether all were woken."""
    state = context.state
    has_news, is_new = outputs_fingerprint(context) != state.announced, not state.changed_at
    has_changed = state.outputs.ready and (has_news or bool(context.written) or not was_ready)
    if has_changed:
        state.changed_at = context.now
    status = _status_fingerprint(context, outcome)
    if writes and state.moving_from:
        # A target that keeps its old resource for this row must learn how the move is going.
        context.commit(*writes)
        writes = []
        wake_rows(context, state.moving_from)
    if has_news:
        state.announced = UNANNOUNCED
        context.commit(*writes)
        writes = []
        if state.outputs.ready and is_new:
            wake_awaiting(context)
        is_announced = wake_dependants(context)
    else:
        # The reconcile that made the change may have failed to wake them, or died.
        is_wake_owed = state.outputs.ready and state.announced_status == UNANNOUNCED
        concerned = _concerned_dependants(context, has_changed=has_changed or is_wake_owed, status=status)
        if concerned:
            state.announced_status = UNANNOUNCED
            context.commit(*writes)
            writes = []
        is_announced = wake_rows(context, concerned) == len(concerned)
    if is_announced:
        state.announced_status = status
    return writes, is_announced


def _status_fingerprint(context: ReconcileContext, outcome: Outcome) -> str:
    return digest(status_fields(context.status_for(outcome).status))[:8] if context.state.outputs.values else ""


def _concerned_dependants(context: ReconcileContext, *, has_changed: bool, status: str) -> list[str]:
    """Those to wake although no output has changed: the dependants that were refused, wait, or follow the status."""
    has_new_status = status not in ("", context.state.announced_status)
    if not (has_changed or has_new_status):
        return []
    keys = [each.key for each in context.state_table.dependants(context.key) if each.key != context.key]
    # A row that begins to follow this status just now is missed here, so it reads the status a second time.
    return sorted(
        key
        for key, other in context.states_of(keys).items()
        if (has_changed and (is_refused(other) or other.links.get(context.key) != context.external.uid))
        or (has_new_status and context.key in other.follows_status)
    )


def _count_burst(context: ReconcileContext, *, by_event: bool) -> None:
    state = context.state
    if context.now > state.burst_at + 2 * SECOND_READ_SECONDS:
        state.burst, state.burst_at = 0, 0
    if by_event:
        state.burst, state.burst_at = state.burst + 1, context.now


def _read_again(context: ReconcileContext, *, soon: bool = True) -> None:
    """An event can arrive before reads show its change, so read soon, and again once reads must have caught up."""
    if soon:
        context.state.second_read_at = context.now + SECOND_READ_SECONDS
    context.read_again_after(context.consistency.lag)


def _closing_writes(context: ReconcileContext, outcome: Outcome) -> list[Write]:
    table, state, writes = context.state_table, context.state, context.history_writes()
    # A create in doubt keeps its intent, to be replayed with the same token.
    if state.has_intent and not (context.external.creation and not context.external.creation.accepted):
        state.has_intent = False
        writes.append(table.remove_intent(context.key))
    if context.row or context.external.is_deleting:
        if (stored := context.status_for(outcome)) != context.stored:
            writes.append(table.put_status(context.key, stored))
        writes += revision_writes(context, stored.status)
    return writes


def requeue_delays(context: ReconcileContext, outcome: Outcome) -> list[int]:
    state = context.state
    if (pending := unfinished(outcome)) is None:
        state.idle_turns = 0
        return []
    state.idle_turns = 0 if context.written else state.idle_turns + 1
    if pending.after:
        return [pending.after]
    jitter = 0.75 + spread(context.lease.holder) / 4
    return [max(1, round(min(pending.ceiling, 1.5 ** min(state.idle_turns, 30)) * jitter))]


def _release(
    context: ReconcileContext,
    outcome: Outcome,
    turn: Turn | None,
    delays: list[int],
    writes: list[Write],
    *,
    dirty: bool,
) -> Turn | None:
    state, now = context.state, context.now
    if state.second_read_at > now + 1:
        delays = [*delays, math.ceil(state.second_read_at - now)]
    # The sweep runs only once a minute, so the wait loop handles a requeue that is this near.
    if context.requeue_in <= 2 * OVERDUE_SECONDS:
        delays = [*delays, max(1, math.ceil(context.requeue_in))]
    if delays:
        context.lease.require()
        next_turn = _arrange_wake(context, turn, min(delays))
        due = state.loop.wake_at + OVERDUE_SECONDS if state.loop else now
        is_quiet = (
            state.loop and state.burst >= BURST_RECONCILES and state.loop.wake_at <= now + SECOND_READ_SECONDS + 1
        )
        quiet_until = state.loop.wake_at + SECOND_READ_SECONDS if state.loop and is_quiet else None
        context.lease.release(Due(UNSETTLED, due, quiet_until), *writes, even_if_dirty=dirty)
        return next_turn
    state.loop = None
    if context.row:
        context.lease.release(_next_due(context, outcome), *writes)
    elif context.external.ref or state.retiring:
        context.lease.release(None, *writes)
    else:
        context.lease.erase(*writes)
    return None


def _arrange_wake(context: ReconcileContext, turn: Turn | None, seconds: int) -> Turn | None:
    """Make sure that exactly one wait loop will wake within `seconds`."""
    state, now = context.state, context.now
    live = state.loop
    another = live is not None and not (turn and turn.loop == live.name)
    if live and another and now - OVERDUE_SECONDS < live.wake_at <= now + seconds:
        return None
    # A loop that wakes early is running twice, or repeating a turn. Handing over to a new loop ends every copy of it.
    is_early = live is not None and not another and now < live.wake_at - 1
    if turn and turn.turn < MAX_TURNS and not is_early:
        state.loop = Loop(turn.loop, now + seconds)
        return turn.after(seconds)
    # The loop is started before it is recorded. An unrecorded loop just ends, but a recorded loop that never started
    # would be waited for.
    name = loop_name(context.key, context.runtime.new_id())
    state.loop = Loop(name, now + seconds) if context.runtime.loops.start(Turn(context.key, name, seconds)) else None
    return None


def _next_due(context: ReconcileContext, outcome: Outcome) -> Due:
    """When the sweep must come back to a row that has no wait loop."""
    resync_period, now = int(context.runtime.settings.resync_seconds), context.now
    if context.state.final_read_at > now:
        return Due(UNSETTLED, min(context.state.final_read_at, context.retry_at))
    own_period = outcome.recheck if isinstance(outcome, Synced | Terminal) else None
    period, requeue_at = min(resync_period, own_period or resync_period), now + context.requeue_in - OVERDUE_SECONDS
    at = min(next_recheck(context.key, period, now), requeue_at)
    if context.retry_at < at or not context.known_kind:
        return Due(UNSETTLED, min(at, context.retry_at))
    if period < resync_period or min(requeue_at, context.retry_at) < math.inf:
        return Due(context.kind.service.label, at)
    return Due(resync_lane(context.kind.service.label), slot_of(context.key), settled_at=now)
