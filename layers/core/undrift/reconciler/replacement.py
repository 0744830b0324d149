"""The start of a replacement. One commit makes the successor the row's resource, and lists the old one as retiring.

From then on the successor is created like any resource, and `retirement` deletes the old one.
"""

from dataclasses import replace

from undrift.manifest.kind import KindInfo
from undrift.model.outcome import Outcome, Waiting
from undrift.model.ownership import Released, without
from undrift.model.policy import DeletionPolicy
from undrift.model.state import External, Outputs
from undrift.reconciler.context import ReconcileContext
from undrift.reconciler.driver import Replacement
from undrift.reconciler.references import UNANNOUNCED

REPLACING = "Replacing"


def change_over(context: ReconcileContext, replacement: Replacement) -> Outcome | None:
    """Begin a replacement. Gives an outcome if the successor cannot be worked on in this reconcile."""
    if held_back := context.held_back:
        return held_back
    waiting = Waiting(REPLACING, replacement.message, after=1)
    if successor := replacement.successor:
        state, old, table = context.state, context.external, context.state_table
        is_kept = may_exist(old, context.now)
        others = [each for each in state.retiring if each.uid != successor.uid]
        state.retiring = [*others, replace(old, ownership=without(old.ownership, Released))] if is_kept else others
        # Without outputs, no dependant can begin to use the old resource.
        state.current, state.outputs, state.announced = successor, Outputs(), UNANNOUNCED
        context.note(fields={})
        context.record_event("recreate", message=replacement.message)
        stored = context.status_for(waiting)
        unused = [table.remove_claim(old.claim)] if old.claim and not is_kept and old.claim != successor.claim else []
        context.commit_with_history(table.put_status(context.key, stored), *unused)
        context.stored = stored
    return waiting if replacement.goes_first else None


def keeps_replaced(context: ReconcileContext) -> bool:
    """Whether an old resource stays in AWS when its successor has taken over."""
    current = context.state.current
    is_versioned = context.known_kind is not None and context.known_kind.is_versioned
    return current.deletion_policy is DeletionPolicy.RETAIN or (is_versioned and not current.is_deleting)


def may_exist(external: External, now: float) -> bool:
    """Whether the resource has been read, or a create of it may have taken effect."""
    return external.existed or external.creation is not None or now < external.late_until


def name_of(external: External) -> str:
    return (external.ref and external.ref.key) or "whose create got no answer"


def once_empty(kind: KindInfo) -> str:
    """The words that follow "is deleted" for a replaced resource that is kept until it is empty. Otherwise ""."""
    return f" once it has stayed empty for {kind.empty_for}" if kind.empty_for else ""
