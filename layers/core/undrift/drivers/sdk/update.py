"""A resource that exists: reading all of it, reporting it, and sending the updates that the planner asks for."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from undrift.aws.api import Call
from undrift.aws.errors import CallFailed
from undrift.diff.compare import declared_paths
from undrift.drivers.sdk import adoption
from undrift.drivers.sdk.approval import as_if_applied
from undrift.drivers.sdk.declaration import Facet, SdkKind, View
from undrift.drivers.sdk.errors import after_failure
from undrift.drivers.sdk.identity import Named
from undrift.drivers.sdk.ineffective import not_converging
from undrift.drivers.sdk.locate import Located
from undrift.drivers.sdk.planner import paths_of, plan_update, with_implied
from undrift.drivers.sdk.reading import change_viewer, inherited_secret_paths, read_facets
from undrift.drivers.sdk.scaled import left_to_scalers
from undrift.drivers.sdk.uses import used_by, used_by_parts
from undrift.model import observed as phases
from undrift.model.observed import Observed
from undrift.model.operations import LastApplied, Operation, Stage
from undrift.model.outcome import NotReady, Synced, Waiting
from undrift.model.ownership import Adopting, Observing
from undrift.model.state import ExternalRef, Outputs
from undrift.model.status import resource_metadata
from undrift.model.values import Doc, compact, pick
from undrift.reconciler.claims import claim_of, set_event_aliases
from undrift.reconciler.consistency import IN_FLIGHT_SECONDS, OVERLAPS, REVISIONS
from undrift.reconciler.context import ReconcileContext
from undrift.reconciler.driver import Desired, Done, Failed, InProgress, Plan, Progress, Step, Use
from undrift.reconciler.secrets import note_secret_paths
from undrift.schema.ignoring import is_given_up, leave_alone


@dataclass
class Present:
    context: ReconcileContext
    kind: SdkKind
    ref: ExternalRef
    desired: Desired
    observed: Observed
    mismatches: Sequence[NotReady]
    # The roles with which the resource's parts act. They are read only while it is being adopted.
    uses_of_parts: frozenset[Use] = frozenset()
    # What was last applied, as it stood before this round's steps were recorded.
    before: LastApplied = field(default_factory=LastApplied)

    def plan(self) -> Plan:
        return self.planned

    @cached_property
    def planned(self) -> Plan:
        context, kind, spec, external = self.context, self.kind, self.desired.spec, self.context.external
        update = plan_update(kind, self.desired, self.observed, external.last, context.now)
        viewer = change_viewer(context, kind, spec, self.observed)
        causes = {"drift": update.drift, "edit": update.edits, "create-only": update.create_only}
        changes = [
            replace(change, disruptive=kind.schema.is_disruptive(change.path, (each.want, each.have)))
            for cause, differences in causes.items()
            for each in differences
            for change in viewer.changes([each], cause)
        ]
        adopted_as = self.observed.spec if external.adopted else None
        is_observing = isinstance(external.ownership, Observing)
        stopped = [not_converging(viewer.changes(update.ineffective, "edit"))] if update.ineffective else []
        plan = Plan(
            [replace(step, uses=used_by(kind, spec, step.calls, adopted_as=adopted_as)) for step in update.steps],
            [*stopped, *update.not_ready],
            self._synced(),
            self.mismatches,
            exists=True,
            claim=claim_of(context, self.ref),
            changes=changes,
            drifted=update.drifted,
            only_repairs=not update.edits,
            adopts=is_observing and context.recovering,
            # Nothing of a resource that is only observed becomes owned.
            last=LastApplied() if is_observing else update.last,
        )
        if isinstance(external.ownership, Adopting):
            return adoption.restrict(plan, kind, external, self.desired, self.observed, update, self.uses_of_parts)
        return plan

    def intend(self, steps: Sequence[Step]) -> Waiting:
        context = self.context
        if steps[0].facet == adoption.ADOPTION:
            adoption.note_owned(context, self.observed)
            return Waiting("Updating", "adopting it")
        self.before = last = context.external.last
        declared, owned = declared_paths(self.kind.schema, self.desired.spec), dict(last.owned)
        for step in steps:
            assert step.operation
            if step.operation.slow and context.consistency.is_in_doubt(last.operations.get(step.facet)):
                last = last.with_write(OVERLAPS, step.facet, context.now)
            last = last.with_operation(step.facet, step.operation).with_write(
                step.facet, step.operation.input_hash, context.now
            )
            # A memo describes the last write that took effect, and that is unknown until this write's reply arrives.
            last = last.with_memo(
                step.facet, self._facet(step).parts_memo(self.desired.spec, last.memos.get(step.facet, {}))
            )
            # The fields are owned from now on: if the manifest drops one after a crash, it must still be cleared.
            fields = self._facet(step).fields
            owned |= {path: "" for path, value in paths_of(declared, fields).items() if owned.get(path) != value}
            # If a disruptive field that this write clears is declared again, that is an edit, which needs no `sync`.
            cleared = (path for path in owned.keys() & {(name,) for name in fields} if path not in declared)
            owned |= {path: "" for path in cleared if self.kind.schema.is_disruptive(path)}
        context.update(last=replace(last, owned=owned))
        return _updating(steps)

    def accepted(self, step: Step, call: Call, reply: Doc) -> Progress:
        context, name, operation = self.context, step.facet, step.operation
        assert operation
        last = context.external.last.with_write(name, operation.input_hash, context.now)
        if (call.slow or call.once) and operation.revision:
            last = last.with_write(REVISIONS, operation.revision, context.now)
        if call is step.calls[-1]:
            last = last.with_operation(name, replace(operation, stage=Stage.ACCEPTED, again=False))
        if remember := self._facet(step).remember:
            last = last.with_memo(name, remember(self.desired.spec, reply))
        context.update(last=last)
        identity = self.kind.identity
        if call.operation == self.kind.creates and isinstance(identity, Named):
            # If someone has deleted the resource since it was read, this update has made another in its place.
            context.update(creation_id=identity.creation_id_in(reply) or context.external.creation_id)
        return InProgress(_updating([step])) if operation.slow and not self._facet(step).has_ended(reply) else Done()

    def failed(self, step: Step, call: Call, failure: CallFailed) -> Failed:
        context, name = self.context, step.facet
        assert step.operation
        operation, reason = after_failure(context, self.kind, step.operation, failure)
        earlier = self.before.operations.get(name)
        if step.operation.slow and operation.stage is Stage.RETRYING and context.consistency.is_in_doubt(earlier):
            # The earlier call may be why AWS is busy, so its end must still be watched for.
            assert earlier
            operation = replace(earlier, slow=True) if earlier.input_hash == operation.input_hash else operation
        last = context.external.last.with_operation(name, operation)
        if failure.uncertain:
            last = last.with_write(name, operation.input_hash, context.now + IN_FLIGHT_SECONDS)
        else:
            last = last.with_memo(name, last.memos.get(name, self.before.memos.get(name)))
            last = last.with_writes(name, self.before.recent.get(name)) if call is step.calls[0] else last
        context.update(last=last)
        # After throttling, later steps could remove what the failed call was to replace, and would add to the load.
        # botocore counts LimitExceededException as throttling, but services also use it for the quota of one setting.
        return Failed(reason, isolated=not failure.overloaded or failure.code == "LimitExceededException")

    def _facet(self, step: Step) -> Facet:
        return next(facet for facet in self.kind.facets if facet.name == step.facet)

    def _synced(self) -> Synced:
        if isinstance(phase := self.observed.phase, phases.Unavailable):
            return Synced(phase.state, phase.message, usable=False, recheck=phase.recheck)
        assert self.context.manifest
        message = "; ".join(f"let through: {warning}" for warning in self.context.manifest.warnings)
        return Synced(message=message, recheck=phase.recheck if isinstance(phase, phases.Available) else None)


def observe_present(context: ReconcileContext, kind: SdkKind, found: Located, resolved: Desired) -> Present:
    assert found.observed
    external, api, desired = context.external, context.api(found.ref), resolved
    if not isinstance(external.ownership, Observing):
        desired = with_implied(kind, resolved, context.key, external.uid, adopted=external.adopted)
    observed = replace(found.observed, options=context.policy.options)
    observed = read_facets(kind, api, observed, desired.spec, external.last)
    _note_secrets(context, kind, found.ref, desired.spec, observed)
    desired = _without_ignored(context, kind, found.ref, desired, observed)
    if context.sync_requested and isinstance(observed.phase, phases.Failed) and not context.written:
        # Equal values prove nothing after a failure, so `sync` writes these facets again.
        last = context.external.last
        for name in observed.phase.redo:
            last = last.with_operation(name, Operation("", Stage.RETRYING, context.now, context.now, again=True))
        context.update(last=last)
    if (
        isinstance(external.ownership, Adopting)
        and context.recovering
        and not (context.policy.adoption or context.held_back)
    ):
        # Only the lost state knew whether undrift created the resource. Assume so, unless that would revoke access.
        context.update(adopted=adoption.has_undeclared_access(context, kind, api, desired, observed))
    if context.recovering and context.manifest:
        context.update(last=as_if_applied(context.external.last, kind.schema, context.manifest.spec, desired.spec))
    _report(context, kind, found.ref, desired.spec, observed)
    uses_of_parts = used_by_parts(kind, api, observed) if isinstance(external.ownership, Adopting) else frozenset()
    return Present(context, kind, found.ref, desired, observed, found.mismatches, uses_of_parts)


def _updating(steps: Sequence[Step]) -> Waiting:
    return Waiting("Updating", "updating " + ", ".join(step.facet for step in steps))


def _note_secrets(context: ReconcileContext, kind: SdkKind, ref: ExternalRef, spec: Doc, observed: Observed) -> None:
    """Note which values of the resource are secret, so that they are never shown.

    A resource may also hold secrets from another manifest: one that retained it, or that of a snapshot's original.
    """
    if context.external.is_foreign:
        note_secret_paths(
            context, inherited_secret_paths(context.state_table, context.runtime.kinds, kind, ref, observed)
        )
    context.secrets.note_public(observed.arn)
    context.secrets.note_observed(observed.facts | observed.spec, spec, context.external.secret_paths)
    context.secrets.note_private(kind.private_texts(observed.spec), spec)


def _without_ignored(
    context: ReconcileContext, kind: SdkKind, ref: ExternalRef, desired: Desired, observed: Observed
) -> Desired:
    ignored = [*context.policy.ignored, *left_to_scalers(context, kind, ref.environment, desired.spec, observed)]
    last = context.external.last
    owned = {path: value for path, value in last.owned.items() if not is_given_up(kind.schema, ignored, path)}
    context.update(last=replace(last, owned=owned))
    spec = leave_alone(kind.schema, ignored, desired.spec, observed.spec)
    return replace(desired, spec=spec, ignored=frozenset(path[0] for path in ignored if path))


def _report(context: ReconcileContext, kind: SdkKind, ref: ExternalRef, spec: Doc, observed: Observed) -> None:
    """Note the status fields, the values that dependants may take, and the names that events may use."""
    arn = compact({"arn": observed.arn})
    fields = observed.status | resource_metadata(ref.environment, **arn)
    for facet in kind.facets:
        if facet.report:
            fields |= facet.report(View(spec, observed, context.external.last.memos.get(facet.name, {})))
    context.note(fields=fields)
    # The spec's value overrides AWS's, so that drift does not spread. No secret may reach another row's state.
    exported = pick(observed.spec | spec | fields, kind.exports)
    exported = {name: value for name, value in exported.items() if context.secrets.may_share(value)}
    context.state.outputs = Outputs({**arn, "key": ref.key or "", **exported})
    set_event_aliases(context, kind.alias_claims(ref.environment, observed, context.secrets.may_share))
