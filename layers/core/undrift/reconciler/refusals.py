"""Trying a refused call again.

A refusal's code and text do not always tell whether the manifest is at fault. The cause may be another resource, or a
role that IAM has yet to propagate, so no refusal is taken for final.
"""

from collections.abc import Sequence
from dataclasses import replace

from undrift.model.ids import is_reserved
from undrift.model.operations import Operation, Stage
from undrift.model.state import ResourceState
from undrift.model.values import digest
from undrift.reconciler.context import ReconcileContext
from undrift.reconciler.references import awaiting, link_to, reachable
from undrift.reconciler.schedule import next_recheck

# The pauses after the first refusals. After those, the call is tried once in each resync period.
_PAUSES = (60, 300, 900)
# The sweep runs once a minute. A try falls due this much early, so that it is on time on average.
_HALF_A_SWEEP = 30
# For so long after a dependency has changed, a refusal may only mean that the change has not propagated.
_PROPAGATION_SECONDS = 20
# The longest that a refusal is put down to dependencies that are still changing.
_LONGEST_RACE = 60
# The most dependencies that one row watches. Any others are left to the pauses.
_MOST_WATCHED = 20
# The most claims that are looked up to find them, which takes one read.
_MOST_NAMED = 100


def note_refusal(
    context: ReconcileContext, operation: Operation, named: Sequence[str], *, may_be_a_race: bool
) -> Operation:
    """Settle when a call that has just been refused is tried again. `named` has the claims of what the spec names."""
    dependencies, now = _watch_dependencies(context, named), context.now
    is_racing = any(_is_changing(each, now) for each in dependencies.values())
    if may_be_a_race and is_racing and now < operation.since + _LONGEST_RACE:
        return replace(operation, stage=Stage.RETRYING)
    if operation.refusals < len(_PAUSES):
        retry_at = now + _PAUSES[operation.refusals]
    else:
        retry_at = next_recheck(context.key, int(context.runtime.settings.resync_seconds), now + 2 * _HALF_A_SWEEP)
    refusals, mark = operation.refusals + 1, _last_changes(dependencies)
    refused = replace(operation, at=now, refusals=refusals, retry_at=retry_at, dependencies=mark)
    _requeue(context, refused)
    return refused


def refused_operations(context: ReconcileContext) -> dict[str, Operation]:
    return _refused(context.state)


def release_due_retries(context: ReconcileContext, named: Sequence[str]) -> None:
    """Let each refused call be planned again if its time has come, or a dependency has changed."""
    mark = _last_changes(_watch_dependencies(context, named))
    for name, operation in refused_operations(context).items():
        if operation.dependencies != mark:
            released = replace(operation, stage=Stage.RETRYING, since=context.now, refusals=0)
        elif context.now >= operation.retry_at - _HALF_A_SWEEP - 1:
            released = replace(operation, stage=Stage.RETRYING)
        else:
            _requeue(context, operation)
            continue
        context.update(last=context.external.last.with_operation(name, released))


def is_refused(state: ResourceState) -> bool:
    return bool(_refused(state))


def _refused(state: ResourceState) -> dict[str, Operation]:
    return {name: each for name, each in state.current.last.operations.items() if each.stage is Stage.REJECTED}


def was_refused_before_change(refused: ResourceState, key: str, dependency: ResourceState) -> bool:
    """Whether a row watches the row with this key, and was refused, by AWS or by admission, before that changed."""
    is_watched = key in refused.links or awaiting(dependency.current.claim or "") in refused.links
    times = [each.at for each in _refused(refused).values()] + list(filter(None, [refused.refused_since]))
    return is_watched and any(each < dependency.changed_at for each in times)


def _requeue(context: ReconcileContext, operation: Operation) -> None:
    if operation.refusals <= len(_PAUSES):
        context.retry_at = min(context.retry_at, operation.retry_at - _HALF_A_SWEEP)


def _watch_dependencies(context: ReconcileContext, named: Sequence[str]) -> dict[str, ResourceState]:
    """The rows that this one refers to or names, and those that they use. Each gets an edge before it is read.

    The edges hold up no delete, and are dropped once the row is synced.
    """
    claims = [each for each in named if each != context.external.claim][:_MOST_NAMED]
    for claim in claims[:_MOST_WATCHED]:
        link_to(context, awaiting(claim))
    owners = context.state_table.owners(claims)
    for owner in [owners[each] for each in claims if owners.get(each, context.key) != context.key][:_MOST_WATCHED]:
        link_to(context, owner)
    own = context.state

    def onward(state: ResourceState) -> list[str]:
        return [key for key, uid in state.links.items() if (uid or state is own) and not is_reserved(key)]

    keys = [key for key in reachable(context, onward) if key != context.key][:_MOST_WATCHED]
    for key in keys:
        link_to(context, key)
    return context.states_of(keys)


def _is_changing(dependency: ResourceState, now: float) -> bool:
    is_at_work = not (dependency.outputs.ready or dependency.outputs.stuck)
    return is_at_work or now < dependency.changed_at + _PROPAGATION_SECONDS


def _last_changes(dependencies: dict[str, ResourceState]) -> str:
    return digest({key: each.changed_at for key, each in dependencies.items() if each.changed_at})
