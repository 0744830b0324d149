"""What a change set would do in AWS, as the reconciler's own code decides it."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from graphlib import TopologicalSorter

from undrift.aws.parallel import parallel_map
from undrift.client.changes.keep_marks import KEEP_MARKS
from undrift.client.changes.removals import Removal
from undrift.client.changes.resource_names import manifest_of
from undrift.client.changes.stored import PendingDelete, Store, Stored
from undrift.client.deployment import Deployment
from undrift.diff.changes import FieldChange
from undrift.manifest.annotations import DELETION_POLICY, MODE, PROTECT, READ_ONLY, UPDATE_POLICY
from undrift.manifest.reading import Manifest
from undrift.model.outcome import Retrying, Terminal, Waiting
from undrift.model.status import NOT_OWNED, READY, RECOVERABLE, SYNCED, TERMINAL, condition, holds
from undrift.model.values import Doc, Json, mapping_in
from undrift.reconciler.preview import Preview, Previewer

_UNREADABLE = ("Unreadable", "SecretNotFound")
_FAILURES = ("conflict", "terminal", "error")
# The annotations that decide whether a resource can be written to or deleted.
_SAFEGUARDS = (DELETION_POLICY, PROTECT, MODE, READ_ONLY, UPDATE_POLICY, *KEEP_MARKS)


@dataclass
class Planned:
    id: str
    # docs/reference/cli.md lists the actions.
    action: str
    changes: list[FieldChange] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    calls: list[Doc] = field(default_factory=list)
    message: str = ""
    holds_data: bool = False
    moved_from: str | None = None
    # For the kind that has types: the type, and the declared properties whose drift cannot be seen.
    subtype: str = ""
    not_read_back: list[str] = field(default_factory=list)

    def describe_type(self, manifest: Manifest) -> None:
        self.subtype, self.not_read_back = manifest.kind.subtype, manifest.kind.not_read_back(manifest.spec)

    def add_message(self, message: str) -> None:
        self.message = "; ".join(filter(None, [self.message, message]))


def plan(
    deployment: Deployment, stores: Sequence[Store], removals: Sequence[Removal], *, mention_pauses: bool = True
) -> list[Planned]:
    previewer = Previewer(deployment.runtime, {each.key: each.source.key for each in stores if each.source})
    on_aws = {each.key: each.manifest for each in stores if each.manifest.kind.in_aws_account}
    previews = preview_all(deployment, previewer, on_aws, "plan")
    planned = [
        _completed(_on_aws(each.manifest, previews[each.key]) if each.key in previews else _at_a_broker(each), each)
        for each in stores
    ]
    planned += map(_removed, removals)
    planned += _followers(deployment, previewer, previews, stores, removals)
    snapshots = [*(each.snapshot for each in stores), *deployment.read(each.id for each in planned[len(stores) :])]
    for each, snapshot in zip(planned, snapshots, strict=True):
        if mention_pauses and each.action != "none" and (pause := snapshot.pause(time.time())):
            each.add_message(f"nothing is done while {pause}")
    return planned


def _removed(removal: Removal) -> Planned:
    subtype = removal.kind.subtype if removal.kind else ""
    return Planned(removal.key, removal.action, message=removal.note, holds_data=removal.holds_data, subtype=subtype)


def _followers(
    deployment: Deployment,
    previewer: Previewer,
    previewed: Iterable[str],
    stores: Sequence[Store],
    removals: Sequence[Removal],
) -> list[Planned]:
    """What happens to the stored manifests that are not in the input, and take a value that the input changes."""
    stored = Stored(deployment)
    followers: dict[str, Planned] = {}
    involved = {each.key for store in stores for each in (store, store.source) if each} | {
        each.key for each in removals
    }
    while changed := [key for key in previewed if previewer.changes_values(key)]:
        edges = parallel_map(deployment.state_table.dependants, changed, deployment.workers)
        keys = sorted({each.key for dependants in edges for each in dependants} - involved - followers.keys())
        rows = map(stored.row, stored.readable(keys))
        manifests = (manifest_of(stored, row) for row in rows if row and not row.delete)
        affected = {str(each.id): each for each in manifests if each and previewer.is_affected(each)}
        previewed = previews = preview_all(deployment, previewer, affected, "plan")
        followers |= {key: _on_aws(affected[key], preview) for key, preview in previews.items()}
    for each in followers.values():
        each.add_message("it is not in the input, and follows what it refers to")
    return [each for each in followers.values() if each.action != "none"]


def preview_all(
    deployment: Deployment, previewer: Previewer, manifests: Mapping[str, Manifest], what: str
) -> dict[str, Preview]:
    """`what` names the task to the tracker."""
    levels = list(_targets_first(manifests))
    order = [key for level in levels for key in level]
    batches = ([manifests[key] for key in level] for level in levels)
    results = (each for batch in batches for each in previewer.preview_many(batch, deployment.workers))
    previews = dict(zip(order, deployment.track(results, what, len(order)), strict=True))
    # Each of these may have been previewed before something that it names, or that names the same resource.
    again = previewer.settle(manifests)
    again |= {key for key, each in previews.items() if each.unknown and each.exists}
    order = [key for key in order if key in again]
    previews.update(zip(order, previewer.preview_many([manifests[key] for key in order], workers=1), strict=True))
    return {key: previews[key] for key in manifests}


def _targets_first(manifests: Mapping[str, Manifest]) -> Iterator[list[str]]:
    """Yield the keys in levels, with targets before their dependants. Cycles are broken at any edge."""
    graph = {key: (each.kind.targets(each.id, each.spec) & manifests.keys()) - {key} for key, each in manifests.items()}
    sorter = TopologicalSorter(_without_cycles(graph))
    sorter.prepare()
    while level := sorter.get_ready():
        yield list(level)
        sorter.done(*level)


def _without_cycles(graph: Mapping[str, Iterable[str]]) -> dict[str, list[str]]:
    """One depth-first walk, which drops each edge that leads back into the path that it has come by."""
    kept: dict[str, list[str]] = {}
    for start in (key for key in graph if key not in kept):
        # For each key of the path, the targets that are still to be walked.
        path, kept[start] = {start: iter(sorted(graph[start]))}, []
        while path:
            key = next(reversed(path))
            if (target := next(path[key], None)) is None:
                path.popitem()
            elif target not in path:
                kept[key].append(target)
                if target not in kept:
                    path[target], kept[target] = iter(sorted(graph[target])), []
    return {key: kept[key] for key in graph}


def _on_aws(manifest: Manifest, preview: Preview) -> Planned:
    outcome = preview.outcome
    calls = [{"operation": each.operation, "params": each.params} for each in preview.calls]
    planned = Planned(str(manifest.id), "none", list(preview.changes), list(preview.unknown), calls, outcome.message)
    planned.describe_type(manifest)
    unfinished = outcome.meanwhile if isinstance(outcome, Terminal) else outcome
    if preview.error or (isinstance(unfinished, Retrying) and unfinished.reason in _UNREADABLE):
        planned.action, planned.message = "error", preview.error or outcome.message
    elif isinstance(outcome, Terminal):
        planned.action = "conflict" if outcome.reason in NOT_OWNED else "terminal"
    elif preview.is_observed and preview.changes:
        planned.action, planned.calls = "drift", []
        if not manifest.policy.observe:
            planned.add_message("this deployment has undrift:readOnly, so it changes nothing")
        planned.changes = [replace(each, cause="drift") for each in preview.changes]
    elif preview.replacement:
        planned.action, planned.message = "recreate", preview.replacement
    elif preview.exists is False or (preview.exists is None and preview.unknown):
        planned.action = "create"
    elif calls or preview.changes or preview.unknown or preview.adopts:
        planned.action = "update"
    elif isinstance(outcome, Waiting | Retrying):
        planned.action = "wait"
    if preview.retiring and not preview.replacement:
        planned.action = "wait" if planned.action == "none" else planned.action
        planned.add_message(preview.retiring)
    if preview.adopts and planned.action == "update":
        planned.add_message(f"{preview.adopts} is adopted, and the deletion policy then applies to it")
    return planned


def _completed(planned: Planned, store: Store) -> Planned:
    """Add what the apply does to the rows themselves, which no preview of AWS shows."""
    planned.holds_data = store.holds_data
    planned.moved_from = store.source.key if store.source else None
    old, new = _annotations(store.previous and store.previous.content), _annotations(store.document)
    safeguards = [
        FieldChange(f"metadata.annotations[{name}]", old.get(name), new.get(name), "edit")
        for name in (*_SAFEGUARDS, *store.manifest.kind.annotation_names)
        if store.previous and old.get(name) != new.get(name)
    ]
    planned.changes = [*planned.changes, *safeguards]
    if store.pending_delete is PendingDelete.TOO_LATE:
        planned.action, planned.message = "replace", "its delete has been accepted, and runs to its end first"
    elif store.source and planned.action not in (*_FAILURES, "recreate"):
        planned.action = "move"
    elif (safeguards or store.pending_delete) and planned.action == "none":
        planned.action = "update"
    if store.pending_delete is PendingDelete.CALLED_OFF:
        planned.add_message("its delete is called off")
    return planned


def _at_a_broker(store: Store) -> Planned:
    """Only the reconciler may speak to a broker, so this goes by the stored manifest and its status."""
    old, new = mapping_in(store.previous and store.previous.content, "spec"), mapping_in(store.document, "spec")
    changes = [
        FieldChange(f"spec.{name}", old.get(name), new.get(name), "edit")
        for name in sorted({*old, *new})
        if old.get(name) != new.get(name)
    ]
    note, status = "compared with the stored manifest, not with the broker", store.snapshot.status(time.time())
    if changes:
        return Planned(store.key, "update" if store.previous else "create", changes, message=note)
    if store.source or store.pending_delete or holds(status, SYNCED):
        return Planned(store.key, "none", message=note)
    action = "terminal" if holds(status, TERMINAL) else "error" if holds(status, RECOVERABLE) else "wait"
    return Planned(store.key, action, message=condition(status, READY)["message"])


def _annotations(document: Json) -> Doc:
    """A manifest's annotations together with its labels, as Flux reads its marks from both."""
    metadata = mapping_in(document, "metadata")
    return mapping_in(metadata, "labels") | mapping_in(metadata, "annotations")
