"""Deleting a resource, and calling a delete off."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from undrift.aws.api import Call
from undrift.aws.errors import CallFailed
from undrift.drivers.sdk.declaration import Blocked, Cleanup, SdkKind
from undrift.drivers.sdk.locate import Locator
from undrift.drivers.sdk.series import deleting_earlier
from undrift.model.observed import Busy, Observed
from undrift.model.operations import Operation, Stage, Verb
from undrift.model.outcome import NotReady, Retrying, Stop, Synced, Waiting
from undrift.model.values import Doc
from undrift.reconciler.context import ReconcileContext
from undrift.reconciler.driver import CallOff, Done, Failed, Plan, Progress, Step
from undrift.reconciler.replacement import REPLACING, name_of, once_empty

# The memo of a replaced resource that says since when reads have shown it empty.
EMPTIED = "emptied"


@dataclass
class Leaving:
    """The observation for a resource that is to be deleted: what is left of it, and the calls that remove that."""

    context: ReconcileContext
    # True if the resource still exists. With no calls and nothing to wait for, it is left for AWS to remove.
    remains: bool = False
    calls: tuple[Call, ...] = ()
    not_ready: Sequence[NotReady] = ()
    # The delete that was on record before this one.
    earlier: Operation | None = None
    # What `Cleanup.remember` gave. It is stored with the delete, as nothing can be read of the resource afterwards.
    memo: Doc | None = None

    def plan(self) -> Plan:
        steps = [Step(Verb.DELETE, Verb.DELETE, self.calls)] if self.calls else []
        return Plan(
            steps, self.not_ready, (self.remains and self.context.held_back) or Synced(), exists=self.remains or None
        )

    def intend(self, steps: Sequence[Step]) -> Waiting:
        self.earlier = self.context.external.last.operations.get(Verb.DELETE)
        _note(self.context, self._operation(Stage.RECORDED))
        _remember(self.context, self.memo)
        return _deleting(self.context)

    def accepted(self, step: Step, call: Call, _reply: Doc) -> Progress:
        if call is step.calls[-1]:
            _note(self.context, self._operation(Stage.ACCEPTED))
        return Done()

    def failed(self, step: Step, call: Call, failure: CallFailed) -> Failed:
        had_no_effect = not failure.uncertain and call is step.calls[0]
        _note(self.context, self.earlier if had_no_effect else self._operation(Stage.RECORDED))
        # A failed delete is never terminal, because no edit of the manifest could fix it.
        return Failed(Retrying(failure.code, _not_deleted(self.context, failure.explanation)))

    def _operation(self, stage: Stage) -> Operation:
        return Operation("", stage, self.context.now, self.context.now, slow=self.calls[-1].slow)


def observe_leaving(context: ReconcileContext, kind: SdkKind, locator: Locator) -> Leaving:
    """Read a resource that is to be deleted, and list its delete calls.

    The calls are listed here, and not in the plan, because a kind may read from AWS to list them.
    """
    if (observed := _remains(context, locator)) is None:
        return Leaving(context, not_ready=_await_cleanup(context, kind.cleanup) if kind.cleanup else ())
    external, leaving = context.external, Leaving(context, remains=True)
    if context.held_back:
        return leaving
    if isinstance(observed.phase, Busy) and not context.written:
        return replace(leaving, not_ready=[Waiting("Deleting", f"AWS is still working on it ({observed.phase.state})")])
    sent = external.last.operations.get(Verb.DELETE)
    if context.written and context.retiring is not None and not sent:
        # This reconcile's write was to the new resource.
        return replace(leaving, not_ready=[_not_sent_yet(context, kind)])
    if context.written or context.consistency.may_hide_delete(sent):
        return replace(leaving, not_ready=[_deleting(context)])
    if not_empty := _await_emptying(context, kind, observed):
        return replace(leaving, not_ready=[not_empty])
    assert external.ref
    try:
        api = context.api(external.ref)
        whole = replace(observed, owned=external.last.owned, memos=external.last.memos, options=external.options)
        calls = [*deleting_earlier(context, kind, api), *kind.delete_calls(api, whole)]
        return replace(leaving, calls=tuple(calls), memo=kind.cleanup.remember(observed) if kind.cleanup else None)
    except Blocked as blocker:
        return replace(leaving, not_ready=[Retrying("DeleteBlocked", _not_deleted(context, str(blocker)))])


def call_off(context: ReconcileContext, locator: Locator) -> CallOff:
    """Call off a pending delete. Raises Stop while a delete call that was sent may still take effect."""
    if context.external.ref and (sent := context.external.last.operations.get(Verb.DELETE)):
        if (observed := _remains(context, locator)) is None:
            return CallOff.ALREADY_DELETED
        if isinstance(observed.phase, Busy) or context.consistency.delete_may_land(sent):
            raise Stop(Waiting("Deleting", "a delete was sent before it was called off, and AWS may yet carry it out"))
        context.read_again_after(context.consistency.doubt_seconds)
    _note(context, None)
    _remember(context, None)
    return CallOff.SUCCEEDED


def _await_cleanup(context: ReconcileContext, cleanup: Cleanup) -> list[NotReady]:
    """Keep the row of a deleted resource while AWS cleans up, because the row holds up the deletes of its targets."""
    ref, last = context.external.ref, context.external.last
    sent, memo = last.operations.get(Verb.DELETE), last.memos.get(Verb.DELETE)
    holds_a_target = any(context.state.links.values())
    if not (ref and sent and memo and holds_a_target) or context.now > sent.at + cleanup.longest:
        return []
    if remaining := cleanup.remaining(context.api(ref), memo, context.consistency.may_miss(sent.at)):
        return [Waiting("Deleting", f"it is deleted; waiting for AWS to remove {remaining}", ceiling=60)]
    return []


def _await_emptying(context: ReconcileContext, kind: SdkKind, observed: Observed) -> NotReady | None:
    """Keep a replaced resource while anything would be lost with it. Only a delete of its row asks for that."""
    if context.retiring is None or context.state.current.is_deleting or kind.contents is None:
        return None
    last, old = context.external.last, f"the old resource {name_of(context.external)}"
    if contents := kind.contents(observed):
        context.update(last=last.with_memo(EMPTIED, None))
        return Retrying("DeleteBlocked", f"{old} is kept while it has {contents}", ceiling=60)
    since = last.memos.get(EMPTIED, {}).get("since", context.now)
    context.update(last=last.with_memo(EMPTIED, {"since": since}))
    if context.consistency.may_miss(since):
        return replace(_not_sent_yet(context, kind), ceiling=15)
    return None


def _not_sent_yet(context: ReconcileContext, kind: SdkKind) -> Waiting:
    when = "" if context.state.current.is_deleting else once_empty(kind)
    return Waiting(REPLACING, f"the old resource {name_of(context.external)} is deleted{when or ' next'}")


def _deleting(context: ReconcileContext) -> Waiting:
    if context.retiring is None:
        return Waiting("Deleting", "waiting for AWS to delete it")
    return Waiting(REPLACING, f"waiting for AWS to delete the old resource {name_of(context.external)}")


def _not_deleted(context: ReconcileContext, why: str) -> str:
    if context.retiring is None:
        return f"{why}; to keep the resource instead, apply its manifest again"
    return f"the old resource {name_of(context.external)} is not deleted yet: {why}"


def _remains(context: ReconcileContext, locator: Locator) -> Observed | None:
    if (sent := context.external.last.operations.get(Verb.DELETE)) and sent.stage is Stage.ACCEPTED:
        # Not-found is now the expected answer, even so soon after the create.
        context.update(creation=None)
    assert context.external.ref
    observed = locator.read_if_owned(context.external.ref)
    if observed is None and context.consistency.create_may_land(context.external):
        raise Stop(Waiting("Deleting", "a create that got no answer may yet take effect", ceiling=10))
    # A delete does not resolve secrets, so the status of a resource that holds any could not be redacted.
    if observed and context.stored and context.retiring is None and not context.external.secret_paths:
        context.note(fields=context.stored.status | observed.status)
    return observed


def _remember(context: ReconcileContext, memo: Doc | None) -> None:
    context.update(last=context.external.last.with_memo(Verb.DELETE, memo))


def _note(context: ReconcileContext, operation: Operation | None) -> None:
    context.update(last=context.external.last.with_operation(Verb.DELETE, operation))
