"""The one path by which anything is written: record the calls in a transaction, and only then send them."""

from dataclasses import replace

from undrift.aws.api import Api, Call
from undrift.aws.errors import CallFailed
from undrift.aws.policy_text import with_versions_first
from undrift.model.operations import Verb
from undrift.model.outcome import Stop, Waiting, combine
from undrift.model.values import Doc
from undrift.reconciler.claims import claim_refused, claim_writes
from undrift.reconciler.context import RESERVE_SECONDS, ReconcileContext
from undrift.reconciler.decide import Start
from undrift.reconciler.driver import Failed, Progress
from undrift.reconciler.room import require_room
from undrift.store.desired import RowChanged
from undrift.store.state import ClaimTaken

ROW_CHANGED = Waiting("Pending", "the row has changed, and will be read again", ceiling=1)


def record_and_send(context: ReconcileContext, observation: object, start: Start) -> dict[str, Progress]:
    """Gives the progress of each step that was started, by facet. A step ends at its first failed call."""
    calls = [(step, call) for step in start.steps for call in step.calls]
    # An update adds before it takes away, so that nothing is left without what it needs.
    calls.sort(key=lambda pair: pair[0].verb is Verb.UPDATE and pair[1].removes)
    _record(context, observation, start, [call for _, call in calls])
    progress: dict[str, Progress] = {}
    for step, call in calls:
        if isinstance(progress.get(step.facet), Failed):
            continue
        progress[step.facet] = result = context.driver.start(observation, step, call)
        if isinstance(result, Failed) and not result.isolated:
            break
    return progress


def send_to_aws(context: ReconcileContext, api: Api, call: Call) -> Doc:
    """For `Driver.start`. Raises CallFailed, with no secret in its message."""
    context.need_time(RESERVE_SECONDS)
    try:
        reply = api.send(call)
    except CallFailed as failure:
        failure.reword(context.secrets.hide_in_error(failure.message))
        if failure.uncertain:
            # The call may yet take effect on top of a later write, and no event will tell, as undrift drops its own.
            context.read_again_after(context.consistency.doubt_seconds)
        raise
    context.written.append(call.operation)
    return reply


def _record(context: ReconcileContext, observation: object, start: Start, calls: list[Call]) -> None:
    """Store the intent and clear Synced. Raises Stop if another row has the claim, or the delete was called off."""
    before, findings, table = context.external, context.findings, context.state_table
    waiting = context.driver.intend(observation, start.steps)
    stored = context.status_for(combine([waiting, *start.not_ready]), in_flight=True)
    shown = [replace(call, params=with_versions_first(context.secrets.for_display(call.params))) for call in calls]
    writes = [table.put_intent(context.key, shown), table.put_status(context.key, stored)]
    if start.steps[0].verb is Verb.CREATE:
        writes += claim_writes(context, before)
    if before.is_deleting and context.row and context.row.delete:
        writes.append(context.desired_table.still_deleting(context.row))
    context.state.outputs, context.state.has_intent = replace(context.state.outputs, ready=context.is_serving), True
    require_room(context)
    try:
        context.commit_with_history(*writes)
    except (ClaimTaken, RowChanged) as refusal:
        wanted, context.external, context.findings = context.external.ref, before, findings
        raise Stop(
            claim_refused(context, refusal.owner, wanted) if isinstance(refusal, ClaimTaken) else ROW_CHANGED
        ) from None
    context.stored = stored
