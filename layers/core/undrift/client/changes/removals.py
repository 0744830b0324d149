"""What removing a row does to its resource, for `delete` and for a prune."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from undrift.client.changes.keep_marks import keep_mark
from undrift.client.changes.stored import Stored
from undrift.client.naming import labels
from undrift.drivers.registry import KINDS
from undrift.manifest.annotations import DELETION_POLICY, PROTECT, observes
from undrift.manifest.kind import KindInfo
from undrift.manifest.reading import annotations_of, deletion_policy
from undrift.model.ids import ResourceId
from undrift.model.policy import DeletionPolicy
from undrift.model.problems import Invalid
from undrift.model.state import ResourceState
from undrift.model.status import NOT_OWNED, TERMINAL, condition
from undrift.model.values import Doc
from undrift.store.desired import Row


@dataclass(frozen=True)
class Removal:
    row: Row
    # The declaration for its resource, unless this release lacks the kind.
    kind: KindInfo | None
    action: Literal["delete", "retain"]
    # Why it is retained, or what else there is to know.
    note: str = ""
    # A manifest that says `retain`. It is stored with the delete request, in case the row's own does not say so.
    document: Doc | None = None
    # undrift knows of a resource that is this row's. It knows of none before the first create, for example.
    has_resource: bool = True

    @property
    def key(self) -> str:
        return self.row.key

    @property
    def holds_data(self) -> bool:
        return self.kind is not None and self.kind.holds_data

    @property
    def consequence(self) -> str:
        if self.action == "retain":
            subject = "the resource in AWS" if self.kind and self.kind.in_aws_account else "the resource"
            return f"{subject}{' holds data, and' if self.holds_data else ''} is retained, because {self.note}"
        deleted = "the resource holds data, and is deleted" if self.holds_data else "the resource is deleted"
        return f"{deleted}; {self.note}" if self.note else deleted


def pruned(stored: Stored, keys: Sequence[str], declared_by: Mapping[str, str]) -> list[Removal]:
    """`declared_by` gives, by key, a manifest of the input that names the same resource."""
    stored.states(keys)
    removals = []
    for row in filter(None, (each.row for each in stored.read(keys).values())):
        reason = ""
        if row.key in declared_by:
            reason = f"{declared_by[row.key]} declares it"
        elif not row.delete and (mark := keep_mark(row.content)):
            reason = f"its manifest has {mark}"
        removals.append(removal_of(stored, row, reason))
    return removals


def removal_of(stored: Stored, row: Row, reason_to_retain: str = "", document: Doc | None = None) -> Removal:
    """What removing the row would do. If `document` is given, it is used instead of the row's manifest."""
    state, kind = stored.state(row.key), stored.kind(row.key) if ResourceId.parse(row.key) else None
    if stored.delete_accepted(row.key):
        # `retain` is stored all the same, as it ends the wait for a broker that has gone for good.
        return Removal(row, kind, "delete", "it is too late to keep it, as the delete has been accepted", document)
    has_resource = bool(state and (state.current.ref or state.retiring) and not state.current.is_released)
    try:
        document = document or row.document(KINDS)[1]
        annotations = annotations_of(document)
    except Invalid:
        # The reconciler goes by the last manifest that it accepted.
        if state is not None and state.current.deletion_policy is DeletionPolicy.RETAIN:
            return Removal(row, kind, "retain", "its deletion policy is retain")
        return Removal(row, kind, "delete", has_resource=has_resource)
    reason = _reason_in(document) or reason_to_retain or _reason_not_owned(stored, row, state)
    if not reason:
        note = kind.describe_delete(state.current.options) if kind and state else ""
        return Removal(row, kind, "delete", note, has_resource=has_resource)
    metadata = document["metadata"] | {"annotations": annotations | {DELETION_POLICY: DeletionPolicy.RETAIN.value}}
    return Removal(row, kind, "retain", reason, document | {"metadata": metadata})


def retains(document: Doc) -> bool:
    try:
        return deletion_policy(document, KINDS) is DeletionPolicy.RETAIN
    except Invalid:
        return False


def objections(stored: Stored, removals: Sequence[Removal]) -> Iterator[str]:
    """Why these rows may not be removed."""
    label = labels(each.key for each in removals)
    if protected := [label(each.key) for each in removals if each.row.protected]:
        yield f"{PROTECT} is set on {', '.join(protected)}; apply it without that first"
    for each in removals:
        if (target := each.row.moved_to) and target in stored.keys:
            yield f"{each.key} is being moved to {target}; wait for that to finish, or apply the old manifest again"


def _reason_in(document: Doc) -> str:
    if observes(annotations_of(document)):
        return "its manifest only observes it"
    return "its deletion policy is retain" if retains(document) else ""


def _reason_not_owned(stored: Stored, row: Row, state: ResourceState | None) -> str:
    status = stored.read([row.key])[row.key].status(time.time())
    if condition(status, TERMINAL).get("reason") in NOT_OWNED or (state and state.current.is_foreign):
        return "it is not known to be this manifest's"
    return ""
