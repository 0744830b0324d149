"""The end of a replacement: deleting each old resource, once its successor works and every dependant has moved."""

from collections.abc import Iterable
from dataclasses import replace

from undrift.manifest.annotations import PROTECT
from undrift.model.outcome import NotReady, Outcome, Synced, Terminal, Waiting, combine
from undrift.model.ownership import Deleting
from undrift.model.policy import DeletionPolicy
from undrift.model.state import ResourceState
from undrift.reconciler.claims import release_writes
from undrift.reconciler.context import ReconcileContext
from undrift.reconciler.driver import Replacement
from undrift.reconciler.loop import converge
from undrift.reconciler.references import reachable, targets_in_use, wake_rows
from undrift.reconciler.replacement import REPLACING, keeps_replaced, name_of

_TURNS_BEFORE_REMINDER = 8


def retire(context: ReconcileContext, outcome: Outcome) -> Outcome:
    """Delete the old resources whose time has come. `outcome` is the current resource's, and the result the row's."""
    decision, old = context.last_round and context.last_round[1], context.state.retiring
    kept = _said_of_retiring(context, "kept")
    context.is_serving = isinstance(outcome, Synced) and outcome.usable
    if held_back := context.held_back:
        return held_back if isinstance(outcome, Synced) else outcome
    if isinstance(decision, Replacement) and decision.goes_first:
        return remove_retiring(context, decision.goes_first) or outcome
    if not isinstance(outcome, Synced):
        return replace(outcome, message=f"{outcome.message}; {kept}")
    if not outcome.usable:
        return Waiting(REPLACING, f"{kept} while the new one is {outcome.reason}", ceiling=300)
    if context.external.protected:
        return Terminal("Protected", f"{kept}, because of {PROTECT}")
    return _awaited_dependants(context, kept) or remove_retiring(context, [each.uid for each in old]) or outcome


def fate_of_retiring(context: ReconcileContext) -> str:
    """For a plan: what becomes of the old resources, in words."""
    external = context.external
    if not context.state.retiring or context.policy.observe:
        return ""
    if external.protected:
        return _said_of_retiring(context, f"kept, because of {PROTECT}")
    if keeps_replaced(context):
        return _said_of_retiring(context, "retained once every dependant has moved")
    emptied = f", and it has stayed empty for {context.kind.empty_for}" if context.kind.empty_for else ""
    return _said_of_retiring(context, f"deleted once every dependant has moved{emptied}")


def _said_of_retiring(context: ReconcileContext, what: str) -> str:
    names = [name_of(each) for each in context.state.retiring]
    return (
        f"the old resources {' and '.join(names)} are {what}" if names[1:] else f"the old resource {names[0]} is {what}"
    )


def remove_retiring(context: ReconcileContext, uids: Iterable[str]) -> NotReady | None:
    """Delete or retain these resources, as the row's deletion policy says. Gives the reason if any is left."""
    policy, state = DeletionPolicy.RETAIN if keeps_replaced(context) else DeletionPolicy.DELETE, context.state
    outcomes = []
    for uid in uids:
        with context.working_on(uid):
            if policy is DeletionPolicy.DELETE:
                ownership = context.external.ownership
                context.update(
                    ownership=ownership if context.external.is_deleting else Deleting(ownership), deletion_policy=policy
                )
                outcome = converge(context, None, lambda _: None)
            else:
                context.update(deletion_policy=policy)
                outcome = Synced()
            old = context.external
        if not isinstance(outcome, Synced):
            outcomes.append(outcome)
            continue
        state.retiring, state.retired_at = [each for each in state.retiring if each.uid != uid], context.now
        what = "deleted" if policy is DeletionPolicy.DELETE else "retained, and is no longer managed"
        if policy is not state.current.deletion_policy:
            what = "kept until the manifest is deleted"
        context.record_event("retire", message=f"the old resource {name_of(old)} was {what}")
        is_claimed_again = old.claim == state.current.claim
        context.commit_with_history(*(() if is_claimed_again else release_writes(context, old)))
    unfinished = combine(outcomes)
    return None if isinstance(unfinished, Synced) else unfinished


def _awaited_dependants(context: ReconcileContext, kept: str) -> NotReady | None:
    """The reason to wait, if any dependant may still use an old resource.

    None can begin to: the change-over was committed before this reads the edges.
    """
    key, uid = context.key, context.external.uid
    states = context.states_of(each.key for each in context.state_table.dependants(key) if each.holds)
    states.pop(key, None)
    # Resources that use each other, and are all being replaced, would wait for ever for each other's old one to go.
    used = reachable(context, targets_in_use) if states else {}

    def has_moved(name: str, other: ResourceState) -> bool:
        is_done = key not in other.moving_from or (name in used and bool(other.retiring) and other.outputs.ready)
        return other.links.get(key) == uid and is_done

    awaited = {name: other for name, other in sorted(states.items()) if not has_moved(name, other)}
    if failed := [name for name, other in awaited.items() if other.outputs.stuck and other.links.get(key) == uid]:
        message = f"{kept}, because {', '.join(failed)} could not move to the new one; see its status"
        return Terminal("ReplacementHeld", message, recheck=300)
    if context.state.idle_turns >= _TURNS_BEFORE_REMINDER:
        # Otherwise a dependant whose request was lost would not move until its next resync.
        wake_rows(context, [name for name, other in awaited.items() if other.links.get(key) != uid])
    if awaited:
        # A dependant wakes this row when it has moved, so the requeue is only a safety net.
        return Waiting(REPLACING, f"{kept} until {', '.join(awaited)} has moved", ceiling=300)
    if users := _users_under_former_keys(context):
        return Waiting(REPLACING, f"{kept} until {', '.join(users)} has moved")
    return None


def _users_under_former_keys(context: ReconcileContext) -> list[str]:
    """The dependants that took an old resource before its manifest was renamed. They do not wake this row."""
    uids, users = {each.uid for each in context.state.retiring}, set()
    for former in context.state.former_keys:
        states = context.states_of(each.key for each in context.state_table.dependants(former) if each.holds)
        users |= {
            name for name, other in states.items() if other.links.get(former) in uids or former in other.moving_from
        }
    return sorted(users - {context.key, *context.state.former_keys})
