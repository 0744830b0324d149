"""What a reconcile would do with a manifest. It is the reconcile itself, stopped after its first decision."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from undrift.aws.api import Call
from undrift.aws.errors import CallFailed
from undrift.aws.parallel import parallel_map
from undrift.diff.changes import FieldChange
from undrift.manifest.reading import Manifest
from undrift.model.outcome import Outcome, Retrying, Synced, Terminal
from undrift.model.ownership import Adopting, Deleting, Owned, without
from undrift.model.problems import Invalid
from undrift.model.state import External, Outputs, ResourceState
from undrift.model.status import ALREADY_MANAGED
from undrift.model.values import pick
from undrift.reconciler.claims import other_owner
from undrift.reconciler.context import DryRun, PlannedTarget, ReconcileContext
from undrift.reconciler.follow import follow_manifest
from undrift.reconciler.preview_reads import reading_ahead
from undrift.reconciler.retirement import fate_of_retiring
from undrift.reconciler.runtime import Runtime
from undrift.schema.links import links_in
from undrift.store.lease import Lease

# How many manifests share their reads of the state table. With more, a state would be older when its resource is read.
_BATCH = 100


@dataclass(frozen=True)
class Preview:
    """The result of a dry run. It contains no secret."""

    outcome: Outcome
    # Why AWS could not be read, if so.
    error: str = ""
    # None if the preview ended before that was known.
    exists: bool | None = None
    changes: Sequence[FieldChange] = ()
    calls: Sequence[Call] = ()
    # The fields whose values come from something that does not exist yet.
    unknown: Sequence[str] = ()
    # The manifest, or the deployment's `undrift:readOnly`, forbids the calls.
    is_observed: bool = False
    # The name or id of the existing resource that would be adopted, and whether `undrift recover` would do that.
    adopts: str | None = None
    recovers: bool = False
    # A check stands in the way of adopting or recovering it.
    adoption_blocked: bool = False
    # How the resource would be replaced, in words.
    replacement: str = ""
    # What becomes of the old resources of a replacement that is under way.
    retiring: str = ""


class Previewer:
    """Previews manifests. Preview each target before its dependants; unrelated manifests may go in parallel."""

    def __init__(self, runtime: Runtime, moved_from: Mapping[str, str], *, recovering: bool = False) -> None:
        self._runtime, self._dry_run = runtime, DryRun(moved_from, recovering)
        # The claim that each key wants, and the keys that admission refused the use of a resource.
        self._claims: dict[str, str] = {}
        self._refused: set[str] = set()

    def settle(self, order: Iterable[str]) -> set[str]:
        """Give each claim to the first key in `order` that wants it. Returns the keys that must be previewed again."""
        first: dict[str, str] = {}
        for key in (each for each in order if each in self._claims):
            first.setdefault(self._claims[key], key)
        moved = {claim for claim, key in first.items() if self._dry_run.wanted_by.get(claim, key) != key}
        self._dry_run.wanted_by.update({claim: first[claim] for claim in moved})
        return {key for key, claim in self._claims.items() if claim in moved} | self._refused

    def changes_values(self, key: str) -> bool:
        """Whether the apply may change a value that references take from this manifest's resource."""
        planned = self._dry_run.planned.get(key)
        return planned is not None and planned.existed and (planned.is_replaced or bool(planned.written))

    def is_affected(self, manifest: Manifest) -> bool:
        """Whether a manifest takes a value that the manifests previewed so far may change."""
        planned, kinds = self._dry_run.planned, self._runtime.kinds
        return manifest.kind.in_aws_account and any(
            planned[str(link.target)].may_change(kinds[link.target.kind].members_changing(link.member))
            for link in links_in(manifest.spec)
            if str(link.target) in planned
        )

    def preview_many(self, manifests: Sequence[Manifest], workers: int) -> Iterator[Preview]:
        """With more than one worker, none of the manifests may depend on another."""
        for start in range(0, len(manifests), _BATCH):
            batch = manifests[start : start + _BATCH]
            with reading_ahead(self._runtime, batch, {} if self._dry_run.recovers else self._dry_run.moved_from):
                yield from parallel_map(self._preview, batch, workers)

    def _preview(self, manifest: Manifest) -> Preview:
        runtime, dry_run, key = self._runtime, self._dry_run, str(manifest.id)
        source = key if dry_run.recovers else dry_run.moved_from.get(key, key)
        fresh = ResourceState(External(runtime.new_id()))
        state = runtime.state_table.states([source]).get(source, fresh)
        kind = runtime.kinds[manifest.kind.id]
        kind.check_state(source, state.current)
        if kind.delete_accepted(state.current):
            dry_run.states[key] = fresh
            return Preview(Synced())
        context = ReconcileContext(runtime, Lease(runtime.state_table, key, "", state), None, None, math.inf)
        context.dry_run, state.refused_since = dry_run, 0
        # Storing the manifest calls a delete off.
        context.update(ownership=without(context.external.ownership, Deleting))
        try:
            outcome = follow_manifest(context, manifest)
        except Invalid as invalid:
            outcome = Terminal("InvalidManifest", str(invalid))
        except CallFailed as failure:
            return Preview(Retrying(failure.code, ""), error=context.secrets.hide(failure.explanation))
        preview = _summary(context, self._conflict(context) or outcome)
        if state.refused_since:
            self._refused.add(key)
        if preview.adopts and not manifest.policy.observe:
            context.update(ownership=Owned())
        dry_run.planned[key] = _planned_target(context, preview)
        state.outputs = replace(state.outputs, ready=True)
        dry_run.states[key] = state
        return preview

    def _conflict(self, context: ReconcileContext) -> Terminal | None:
        """Of two manifests that would create one resource, the second is refused."""
        claim = context.last_round and context.last_round[0].claim
        if not claim:
            return None
        self._claims[context.key] = claim
        self._dry_run.wanted_by.setdefault(claim, context.key)
        owner = other_owner(context, claim)
        return Terminal(ALREADY_MANAGED, f"{owner} names the same resource") if owner else None


def _summary(context: ReconcileContext, outcome: Outcome) -> Preview:
    preview = Preview(replace(outcome, message=context.secrets.hide(outcome.message)), unknown=context.findings.unknown)
    if context.last_round is None:
        return preview
    (plan, decision), external = context.last_round, context.external
    if plan.exists is False and isinstance(decision, Terminal) and decision.reason in ("NotFound", "Missing"):
        return preview
    is_adopting = isinstance(external.ownership, Adopting)
    adopts = external.ref.key if plan.adopts and external.ref and not context.state.refused_since else None
    calls = [
        replace(call, params=context.secrets.for_display(call.params)) for step in plan.steps for call in step.calls
    ]
    return replace(
        preview,
        exists=plan.exists,
        changes=plan.changes or (),
        calls=calls,
        is_observed=context.policy.observe,
        adopts=adopts,
        recovers=context.recovering and adopts is not None,
        adoption_blocked=is_adopting and adopts is None,
        replacement=plan.replacement.message if plan.replacement else "",
        retiring=fate_of_retiring(context),
    )


def _planned_target(context: ReconcileContext, preview: Preview) -> PlannedTarget:
    """What the dependants' previews go by. For a resource that would be replaced, this also sets the outputs."""
    replacement, ref = context.last_round and context.last_round[0].replacement, context.external.ref
    if replacement and not isinstance(preview.outcome, Terminal):
        new = (replacement.successor or context.external).ref
        is_renamed = (
            new is None or new.key is None or (new != ref if replacement.successor else not replacement.goes_first)
        )
        if is_renamed:
            context.state.outputs = Outputs({"key": new.key} if new and new.key else {})
            return PlannedTarget({}, is_renamed=True)
        # Under the same name, only what the service assigns anew will differ.
        context.state.outputs = Outputs(pick(context.state.outputs.values, ["arn", "key"]))
        return PlannedTarget({}, is_recreated=True)
    status = context.secrets.hide(context.findings.fields or {})
    if context.policy.observe:
        return PlannedTarget(status)
    schema = context.kind.schema
    unknown = (name for name in schema.fields if f"spec.{schema.spell(name)}" in preview.unknown)
    written = frozenset([*(str(each.path[0]) for each in preview.changes if each.path), *unknown])
    return PlannedTarget(status, written, existed=context.external.existed)
