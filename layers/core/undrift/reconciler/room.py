"""Keeping a row's state within the 400 KB that DynamoDB allows an item."""

from dataclasses import replace

from undrift.model.baseline import Baseline
from undrift.model.outcome import Terminal
from undrift.reconciler.context import ReconcileContext
from undrift.store.codec import dump_state
from undrift.store.dynamo import ItemTooLarge

# The rest is for what the end of a reconcile adds, such as its outcome, and for events that arrive meanwhile.
_MOST_BYTES = 380 * 1024
TOO_LARGE = Terminal(
    "TooLarge",
    "what undrift must store about this resource is over DynamoDB's limit of 400 KB for an item; declare fewer tags or "
    "list entries, or remove the old ones in one apply and add the new ones in a later one",
)
_NOT_WATCHED = Baseline(unread={"*": "there is no room to store them"})


def require_room(context: ReconcileContext) -> None:
    """Raises ItemTooLarge. The watch on undeclared settings is given up first, and a delete is never held up."""

    def fits() -> bool:
        return len(dump_state(context.state)) <= _MOST_BYTES

    if fits():
        return
    if context.external.baseline:
        # What has been reported stays, until someone accepts it.
        context.update(baseline=replace(_NOT_WATCHED, changes=context.external.baseline.changes))
    if not (fits() or context.external.is_deleting):
        raise ItemTooLarge
