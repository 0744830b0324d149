"""The changes to undeclared settings that are open: their condition, and `undrift accept`. A driver finds them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from undrift.model.baseline import OpenChange
from undrift.model.status import UNDECLARED, WIDENS_ACCESS, Condition, condition
from undrift.reconciler.context import ReconcileContext
from undrift.reconciler.history import UNKNOWN
from undrift.store.desired import Row
from undrift.store.lease import make_due

# The types of the history's entries.
CHANGE, ACCEPT = "undeclared-change", "accept"
# In place of an event's name, for a write by another manifest.
OWN_WRITE = "WriteByManifest"
# A condition's message is cut at 2,000 characters.
_ROOM = 1950


def take_in_accept(context: ReconcileContext, row: Row) -> None:
    """Only the changes that have been reported are accepted. One that nobody could have seen yet is still reported."""
    if not row.accept or row.accept == context.state.accept:
        return
    context.state.accept, baseline = row.accept, context.external.baseline
    if baseline and baseline.changes:
        names = [each.name for each in baseline.changes.values()]
        by = [{"principal": row.accepted_by} if row.accepted_by else UNKNOWN]
        context.record_event(ACCEPT, message=", ".join(names)[:1000], fields=names, by=by)
        context.update(baseline=replace(baseline, changes={}))
        # A status that is stored before the reconcile ends must show this too.
        note_condition(context)


def note_condition(context: ReconcileContext) -> None:
    """A resource has the condition only once it has had something to say."""
    baseline = context.external.baseline
    if baseline and baseline.changes:
        changes = sorted(baseline.changes.values(), key=lambda each: (not each.widens_access, each.name))
        reason = WIDENS_ACCESS if changes[0].widens_access else "Changed"
        context.note(undeclared=Condition(True, reason, _listed(changes)))
    elif baseline and baseline.unread:
        failures = ", ".join(sorted(set(baseline.unread.values())))
        context.note(undeclared=Condition(None, "Unreadable", f"some undeclared settings are not watched ({failures})"))
    elif context.stored and condition(context.stored.status, UNDECLARED):
        context.note(undeclared=Condition(False, "NoChange" if context.policy.watches_undeclared else "Ignored"))


def _listed(changes: Sequence[OpenChange]) -> str:
    """As many as a condition's message has room for, and a count of the rest."""
    listed = [_in_words(each) for each in changes]
    shown = [each for each, end in zip(listed, accumulate(len(e) + 2 for e in listed), strict=True) if end <= _ROOM]
    rest = len(listed) - len(shown)
    return "; ".join([*shown, f"and {rest} more"] if rest else shown)


def _in_words(change: OpenChange) -> str:
    return f"{change.name}{' (widens access)' if change.widens_access else ''} by {change.principal}"


def tell_parents(context: ReconcileContext, claims: Sequence[str]) -> None:
    """Tell the rows of these resources that this row has written a part of them. undrift hears no event for that."""
    if context.dry_run or not claims:
        return
    cause = {"principal": context.key, "eventID": context.runtime.new_id(), "eventName": OWN_WRITE, "at": context.now}
    for owner in context.state_table.owners(claims).values():
        make_due(context.state_table, owner, context.now, cause)
        context.enqueue(owner)
