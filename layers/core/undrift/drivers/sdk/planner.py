"""The update planner: a pure function from what is desired, observed and remembered to the calls to make."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

from undrift.aws.api import Call
from undrift.diff.compare import Difference, declared_paths, empty_value
from undrift.drivers.sdk.approval import end_approval, without_approval
from undrift.drivers.sdk.declaration import Change, Facet, Refused, SdkKind
from undrift.model.observed import Busy, Failed, Observed, UpdateFailure
from undrift.model.operations import APPROVED, LastApplied, Operation, Stage, Verb
from undrift.model.outcome import NotReady, Retrying, Terminal, Waiting, cannot_change, sync_required
from undrift.model.paths import Path, roots_of, value_at, with_value_at
from undrift.model.tags import TAGS, ownership_tags
from undrift.model.values import Doc, digest, pick
from undrift.reconciler.consistency import Consistency, is_accepted
from undrift.reconciler.driver import Desired, Step
from undrift.schema.types import KEEP

# How often someone else may undo a write before it is read back, until the write is slowed down.
_FREE_REPEATS = 5
# The wrong reads of one facet may come in a cycle of up to this length.
_REMEMBERED_READS = 6
# Seconds between reads once a write has had to be repeated, as the next read is then unlikely to be better.
_LAST_WAIT = 15
# How often a slow update that failed by AWS's fault is tried again, and the first pause, which then doubles.
_SLOW_RETRIES, _SLOW_PAUSE = 4, 15


@dataclass
class UpdatePlan:
    """The planner's result. The resource matches the spec if no step is left and nothing stands in the way."""

    # What was last applied, brought up to date with this observation.
    last: LastApplied
    steps: list[Step] = field(default_factory=list)
    not_ready: list[NotReady] = field(default_factory=list)
    # Paths, in ACK's names, at which AWS has moved away from a value that was once read back equal.
    drifted: list[str] = field(default_factory=list)
    # Every difference: those that are drift, those that an edit has made, and those in fields that cannot change.
    drift: list[Difference] = field(default_factory=list)
    edits: list[Difference] = field(default_factory=list)
    create_only: list[Difference] = field(default_factory=list)
    # The differences that two accepted writes have left. They are not written again.
    ineffective: list[Difference] = field(default_factory=list)


def plan_update(kind: SdkKind, desired: Desired, observed: Observed, last: LastApplied, now: float) -> UpdatePlan:
    return _Planner(kind, desired, observed, last, now).run()


def with_implied(kind: SdkKind, desired: Desired, resource_id: str, uid: str, *, adopted: bool = False) -> Desired:
    """Add what a manifest declares without saying so: the ownership tags, and no access beyond what it gives."""
    fields = kind.schema.fields
    no_access = {name: empty_value(each.type) for name, each in fields.items() if each.grants_access and not adopted}
    spec = {name: value for name, value in (no_access | desired.spec).items() if name not in desired.unresolved}
    if kind.taggable:
        spec[TAGS] = spec.get(TAGS, {}) | ownership_tags(resource_id, uid)
    return replace(desired, spec=spec)


def paths_of(paths: Mapping[Path, str], fields: Collection[str]) -> dict[Path, str]:
    return {path: value for path, value in paths.items() if path[0] in fields}


class _Planner:
    def __init__(self, kind: SdkKind, desired: Desired, observed: Observed, last: LastApplied, now: float) -> None:
        self.kind, self.spec, self.unresolved, self.observed = kind, desired.spec, desired.unresolved, observed
        self.ignored = desired.ignored
        self.now, self.consistency = now, Consistency(now, kind.service.lag)
        self.last = self.consistency.without_old_writes(last)
        self.plan = UpdatePlan(self.last)
        self.declared = declared_paths(kind.schema, desired.spec)
        # The facets that differ, but are holding their calls back until another facet has done its work.
        self.held: list[str] = []
        # The paths of the drift that waits for `sync`.
        self.left_alone: list[Path] = []
        # The owned paths when `_is_unedited` was last asked, and the roots for which it then held.
        self._unedited: tuple[Mapping[Path, str], set[Path]] | None = None

    def run(self) -> UpdatePlan:
        if busy := self._follow_slow_updates():
            self.plan.not_ready.append(busy)
        elif isinstance(self.observed.phase, Failed):
            self.plan.not_ready.append(Terminal(self.observed.phase.reason, self.observed.phase.message))
        self._check_create_only()
        unsettled = set(self.unresolved)
        for facet in self.kind.facets:
            if unsettled.intersection((*facet.fields, *facet.follows)) or not self._review(facet, busy=bool(busy)):
                unsettled.update(facet.fields)
        if self.held and not (self.plan.steps or self.plan.not_ready or self.plan.ineffective or self.unresolved):
            raise AssertionError(f"{self.kind.id} has no call for its {self.held[0]}, and nothing to wait for")
        return replace(self.plan, last=self.last)

    def _follow_slow_updates(self) -> Waiting | None:
        """Record how any outstanding slow update has ended. Returns a reason to wait if it has not ended."""
        observed = self.observed
        if isinstance(observed.phase, Busy):
            return Waiting(observed.phase.state, f"AWS is still working on it ({observed.phase.state})")
        for facet in self.kind.facets:
            operation = self.last.operations.get(facet.name)
            if not (operation and operation.slow):
                continue
            if self.consistency.may_hide_slow_update(self.last, facet.name, observed):
                return _propagating(facet.name)
            if facet.progress and operation.stage is Stage.ACCEPTED:
                # The fields were read before the update's end was, so they may lag from now on.
                operation = replace(operation, at=self.now)
            has_moved = observed.revision is None or observed.revision != operation.revision
            has_shown = has_moved and (observed.revision or observed.update_failure)
            if not has_shown and self.consistency.is_in_doubt(operation):
                # The call got no answer. It may yet begin, and fail.
                continue
            operation, failure = replace(operation, slow=False), observed.update_failure
            if has_moved and failure and self._is_failure_of(operation, facet, failure):
                self.last = self.last.with_writes(facet.name, None)
                operation = replace(
                    operation,
                    stage=Stage.RETRYING if failure.transient and operation.failures < _SLOW_RETRIES else Stage.FAILED,
                    at=self.now,
                    failures=operation.failures + 1,
                    again=True,
                    reason=failure.reason,
                    message=f"the {facet.name} update failed: {failure.message}",
                )
            self.last = self.last.with_operation(facet.name, operation)
        return None

    def _is_failure_of(self, operation: Operation, facet: Facet, failure: UpdateFailure) -> bool:
        if operation.stage is Stage.RECORDED and digest(failure.message) == operation.old_failure:
            # The call may never have arrived, and AWS reports only the failure that it reported before the call.
            return False
        return not failure.if_rolled_back or operation.before == self._observed_hash(facet)

    def _observed_hash(self, facet: Facet) -> str:
        return digest(pick(self.observed.spec, facet.fields))

    def _check_create_only(self) -> None:
        kind = self.kind
        sent, now_declared = self.last.memos.get(Verb.CREATE, {}), kind.write_only_digests(self.spec)
        unknown = (*self.unresolved, *self.observed.unreadable)
        shown = [name for name in kind.create_only if not (name in unknown or kind.rules[name].write_only)]
        self.plan.create_only += kind.compare(shown, self.spec, self.observed.spec, self.last.owned).differences
        if kind.series:
            self.plan.create_only += kind.series.compare(self.spec, self.observed)
            if not (sent or self.plan.create_only or self.unresolved):
                # An adopted version is taken to hold what its manifest declares, so that a later edit is noticed.
                self.last = self.last.with_memo(Verb.CREATE, now_declared)
        changed = [each.path for each in self.plan.create_only]
        # A field that AWS cannot unset may leave the manifest, as the source of a restore may.
        given_up = {name for name in sent if name not in self.spec and kind.rules[name].default is KEEP}
        known = sent.keys() - self.unresolved - given_up - {path[0] for path in changed}
        changed += [(name,) for name in sorted(known) if sent[name] != now_declared[name]]
        self.plan.not_ready += [cannot_change(f"spec.{kind.schema.spell(*path)}") for path in changed]

    def _review(self, facet: Facet, *, busy: bool) -> bool:
        """Plan for one facet, and say whether it is in sync."""
        previous = self.last.operations.get(facet.name)
        if previous is None and {*self.spec, *(path[0] for path in self.last.owned)}.isdisjoint(facet.fields):
            return True
        hidden = self._unreadable(facet)
        input_hash = digest(pick(self.spec, (*facet.fields, *facet.follows)))
        change = self._change(facet, previous)
        change = replace(change, differences=tuple(each for each in change.differences if each.field not in hidden))
        self._note_drift(facet, change)
        queued = self._queued(facet, change)
        if not busy and facet.name not in self.last.recent:
            self._note_equal_disruptive({*facet.fields} - {*change.changed, *hidden, *queued})
        change = self._without_disruptive_repairs(facet, change)
        needed = bool(change.differences) or change.again
        if previous and previous.latched and previous.input_hash == input_hash and needed:
            self.plan.not_ready.append(previous.failure)
            return False
        if busy or (needed and self._plan_write(facet, change, input_hash, previous)) or hidden or queued:
            return False
        if self._may_be_stale(facet, change, input_hash, previous):
            self.plan.not_ready.append(_propagating(facet.name))
            return False
        self._note_in_sync(facet)
        return True

    def _queued(self, facet: Facet, change: Change) -> list[str]:
        """The fields whose declared value AWS has accepted, and has not put into effect."""
        schema, in_effect = self.kind.schema, self.observed.still_in_effect
        fields = [name for name in facet.fields if name in in_effect and name not in change.changed]
        if not fields:
            return []
        found = self.kind.compare(fields, self.spec, in_effect, self.last.owned, self._is_unedited)
        queued = list(dict.fromkeys(each.field for each in found.differences))
        for name in queued:
            message = f"AWS has queued the change of spec.{schema.spell(name)}, and has not applied it yet"
            self.plan.not_ready.append(Waiting("ChangeQueued", message, ceiling=300))
        return queued

    def _note_equal_disruptive(self, fields: Collection[str]) -> None:
        """End the edit, or the approved repair, of each of these fields, even if the rest of their facet is stuck.

        Otherwise a later out-of-band change would be taken for a part of that edit, and undone without `sync`.
        """
        declared = paths_of(self.declared, fields)
        equal = {path: value for path, value in declared.items() if self.kind.schema.is_disruptive(path)}
        self.last = replace(self.last, owned={**self.last.owned, **equal})
        self.last = end_approval(self.last, fields)

    def _note_in_sync(self, facet: Facet) -> None:
        self.last = end_approval(self.last, facet.fields)
        last, declared = self.last.with_operation(facet.name, None), paths_of(self.declared, facet.fields)
        if facet.declared_parts:
            last = last.with_memo(facet.name, facet.parts_memo(self.spec, {}))
        others = {path: value for path, value in last.owned.items() if path[0] not in facet.fields}
        dropped = {path: self.now for path in paths_of(last.owned, facet.fields) if path not in declared}
        self.last = replace(last, owned=others | declared, released={**last.released, **dropped})

    def _may_be_stale(self, facet: Facet, change: Change, input_hash: str, previous: Operation | None) -> bool:
        """Whether a read that shows the desired values may be stale, and so cannot be trusted."""
        if self.consistency.may_be_an_echo(self.last, facet.name, input_hash, self.observed, edited=change.edited):
            return True
        if facet.at_create or not change.edited or is_accepted(previous, input_hash):
            return False
        # A new resource has AWS's defaults. Any other value that undrift did not write is a stale read of a deleted
        # resource with the same name.
        others = {name: value for name, value in self.spec.items() if name not in facet.fields}
        return self.consistency.has_just_taken_name(self.last) and bool(
            self.kind.compare(facet.fields, others, self.observed.spec, self.declared).differences
        )

    def _unreadable(self, facet: Facet) -> list[str]:
        managed = {path[0] for path in (*self.declared, *self.last.owned)}
        hidden = [name for name in facet.fields if name in managed and name in self.observed.unreadable]
        for name in hidden:
            message = f"AWS will not show spec.{self.kind.schema.spell(name)}: {self.observed.unreadable[name]}"
            self.plan.not_ready.append(Retrying("Unreadable", message))
        return hidden

    def _change(self, facet: Facet, previous: Operation | None) -> Change:
        owned = self.last.owned
        found = self.kind.compare(facet.fields, self.spec, self.observed.spec, owned, self._is_unedited)
        change = Change(
            self.spec,
            replace(self.observed, owned=owned),
            self.last.memos.get(facet.name, {}),
            found.target,
            found.differences,
            edited=paths_of(self.declared, facet.fields) != paths_of(owned, facet.fields)
            or not self.last.memos.get(APPROVED, {}).keys().isdisjoint(facet.fields),
            again=bool(previous and previous.again),
            last_error=previous.reason if previous and previous.stage is Stage.RETRYING else None,
            ignored=self.ignored,
        )
        return replace(change, differences=tuple(facet.compare(change))) if facet.compare else change

    def _is_unedited(self, root: Path) -> bool:
        """Whether all that is declared at a path has been read back equal before, so that a difference is drift."""
        if self._unedited is None or self._unedited[0] is not self.last.owned:
            edited = (path for path, _ in self.declared.items() ^ self.last.owned.items())
            self._unedited = self.last.owned, roots_of(self.declared) - roots_of(edited)
        return root in self._unedited[1]

    def _without_disruptive_repairs(self, facet: Facet, change: Change) -> Change:
        """Leave alone the drift whose repair could do more harm, until `sync` approves it."""
        schema = self.kind.schema
        harmful = (each for each in change.differences if schema.is_disruptive(each.path, (each.want, each.have)))
        drift = [each for each in harmful if self._is_unedited(each.path)]
        self.last, held = without_approval(self.last, facet, drift)
        if held and facet.name in self.last.recent:
            # The read may be from before undrift's own write, and no other read follows a terminal status.
            self.plan.not_ready.append(_propagating(facet.name))
        else:
            self.plan.not_ready += [sync_required(f"spec.{schema.spell(*each.path)}") for each in held]
        self.left_alone += [each.path for each in held]
        differences = tuple(each for each in change.differences if each not in held)
        return replace(change, differences=differences, target=self._with_left_alone(change.target))

    def _with_left_alone(self, target: Doc) -> Doc:
        for path in (each for each in self.left_alone if each[0] in target):
            target = with_value_at(target, path, value_at(self.observed.spec, path))
        return target

    def _note_drift(self, facet: Facet, change: Change) -> None:
        for each in change.differences:
            if facet.reports_drift and self._is_unedited(each.path):
                self.plan.drifted.append(f"spec.{self.kind.schema.spell(*each.path)}")
                self.plan.drift.append(each)
            else:
                self.plan.edits.append(each)

    def _plan_write(self, facet: Facet, change: Change, input_hash: str, previous: Operation | None) -> bool:
        """Add the facet's step to the plan, or the reason why it has none. Returns False if it needs neither."""
        operation = self._operation(facet, change, input_hash)
        same_input = previous if previous and previous.input_hash == input_hash else None
        accepted = same_input if same_input and same_input.stage is Stage.ACCEPTED else None
        in_vain = accepted is not None and accepted.gap == operation.gap
        if same_input:
            if delay := self._delay(facet, change, same_input, in_vain=in_vain):
                self.plan.not_ready.append(delay)
                return True
            operation = replace(
                operation,
                since=same_input.since,
                repeats=same_input.repeats + 1 if in_vain else 0,
                failures=same_input.failures,
                refusals=same_input.refusals,
            )
        try:
            calls = _until_busy(facet.write(self._without_released(facet, change)))
        except Refused as refusal:
            operation = replace(operation, stage=Stage.FAILED, reason=refusal.reason, message=str(refusal))
            self.last = self.last.with_operation(facet.name, operation)
            self.plan.not_ready.append(operation.failure)
            return True
        names = digest([call.operation for call in calls])
        is_repeat = accepted is not None and accepted.calls == names
        is_once = any(call.once for call in calls)
        wrong_reads = accepted.wrong_reads if accepted and is_repeat else ()
        if accepted and operation.gap in wrong_reads and change.differences:
            # An earlier write left this gap too, so a stale read could show it.
            if not in_vain and self.consistency.may_miss(accepted.at):
                self.plan.not_ready.append(_propagating(facet.name, after=_LAST_WAIT))
            else:
                self.plan.ineffective += change.differences
        elif is_once and self.consistency.may_repeat_effect(self.last, facet.name, self.observed):
            self.plan.not_ready.append(_propagating(facet.name))
        elif calls:
            wrong_reads = (*wrong_reads, operation.gap)[-_REMEMBERED_READS:] if is_repeat else ()
            operation = replace(operation, slow=calls[-1].slow, calls=names, wrong_reads=wrong_reads)
            alone = operation.slow or bool(facet.follows)
            self.plan.steps.append(Step(Verb.UPDATE, facet.name, calls, operation, alone=alone))
        elif change.differences:
            self.held.append(facet.name)
        return bool(calls or change.differences)

    def _operation(self, facet: Facet, change: Change, input_hash: str) -> Operation:
        failure = self.observed.update_failure
        return Operation(
            input_hash,
            Stage.RECORDED,
            since=self.now,
            at=self.now,
            # Each write makes a new version, so a gap that named the version would never be seen to recur.
            gap=digest([(each.path, each.want, None if each.is_unread else each.have) for each in change.differences]),
            revision=self.observed.revision,
            before=self._observed_hash(facet) if change.differences else "",
            old_failure=digest(failure and failure.message),
            again=change.again,
        )

    def _without_released(self, facet: Facet, change: Change) -> Change:
        """The change, without recently removed values in its target.

        A write carries over the observed values that the manifest does not own. After a stale read, that would bring
        back a value that undrift has just removed.
        """
        if not self.last.released:
            return change
        paths = {*self.last.owned, *self.last.released}
        found = self.kind.compare(facet.fields, change.spec, self.observed.spec, paths, self._is_unedited)
        return replace(change, target=self._with_left_alone(found.target))

    def _delay(self, facet: Facet, change: Change, previous: Operation, *, in_vain: bool) -> NotReady | None:
        """The reason, if any, not to repeat a write yet. `in_vain` says that the last one left the same differences."""
        elapsed, failures, repeats = self.now - previous.at, previous.failures, previous.repeats
        if previous.stage is Stage.RETRYING and failures and elapsed < _SLOW_PAUSE << failures - 1:
            return Retrying(previous.reason, f"{previous.message} (it will be tried again)", ceiling=30)
        # A facet's own read can lag behind the read that shows a new revision, and a version that undrift did not
        # write may be an earlier one.
        is_unsure = facet.read is not None or any(each.is_unread for each in change.differences)
        may_lag = is_unsure and in_vain and self.consistency.may_miss(previous.at)
        if may_lag or self.consistency.may_hide_accepted_write(previous, self.observed, same_differences=in_vain):
            return _propagating(facet.name, after=_LAST_WAIT if in_vain and previous.repeats else None)
        if in_vain and repeats >= _FREE_REPEATS and elapsed < min(3600, 10 << (repeats - _FREE_REPEATS)):
            return Retrying(
                "NotConverging", f"the {facet.name} update has been made {repeats + 1} times, and AWS still differs"
            )
        return None


def _propagating(facet: str, after: int | None = None) -> Waiting:
    return Waiting("Propagating", f"AWS does not show the last {facet} update yet", after=after)


def _until_busy(calls: Iterable[Call]) -> tuple[Call, ...]:
    taken = []
    for call in calls:
        taken.append(call)
        if call.slow:
            break
    return tuple(taken)
