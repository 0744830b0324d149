"""What the two tables hold, read once for one command, and a manifest beside the row that it will replace."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

from botocore.exceptions import ClientError

from undrift.client.aws_errors import is_denial
from undrift.client.deployment import Deployment
from undrift.client.naming import TYPED_KIND
from undrift.drivers.registry import KINDS
from undrift.manifest.kind import KindInfo
from undrift.manifest.reading import Manifest
from undrift.model.ids import namespace_of
from undrift.model.problems import Invalid
from undrift.model.state import ResourceState
from undrift.model.status import READY, holds
from undrift.model.values import Doc, mapping_in
from undrift.store.desired import Row
from undrift.store.snapshot import Snapshot
from undrift.store.state import UnreadableItem, stored_state


def kind_of(key: str) -> str:
    return key.partition("/")[2].partition("/")[0]


class PendingDelete(Enum):
    """What storing a manifest does to a delete that was asked for earlier."""

    CALLED_OFF = auto()
    # The service has accepted the delete, so the manifest makes a new resource afterwards.
    TOO_LATE = auto()


@dataclass(frozen=True)
class Store:
    manifest: Manifest
    document: Doc
    snapshot: Snapshot
    lenient: bool = False
    # The row whose resource this manifest takes over.
    source: Row | None = None
    pending_delete: PendingDelete | None = None
    # The declaration for the resource that there is already, if the kind has types.
    held: KindInfo | None = None

    @property
    def holds_data(self) -> bool:
        return (self.held or self.manifest.kind).holds_data

    @property
    def key(self) -> str:
        return self.snapshot.key

    @property
    def previous(self) -> Row | None:
        """The row that describes the resource until now."""
        return self.source or self.snapshot.row

    @cached_property
    def version(self) -> str:
        return Row.of(self.key, self.document, lenient=self.lenient).version

    @property
    def is_stored(self) -> bool:
        """Whether the desired table already says all of this."""
        row, source = self.snapshot.row, self.source
        if row is None or row.version != self.version or row.moved_to:
            return False
        return source is None or (source.moved_to == self.key and str(row.moved_from) == source.key)


class Stored:
    def __init__(self, deployment: Deployment) -> None:
        self.deployment = deployment
        self._snapshots: dict[str, Snapshot] = {}
        self._states: dict[str, ResourceState | None] = {}

    @cached_property
    def keys(self) -> set[str]:
        """The keys of all rows. A writer who is limited to a namespace may list them all, but not read the rows."""
        return set(self.deployment.desired_table.index())

    def read(self, keys: Iterable[str]) -> dict[str, Snapshot]:
        wanted = list(keys)
        new = self.deployment.read(key for key in wanted if key not in self._snapshots)
        self._snapshots |= {each.key: each for each in new}
        return {key: self._snapshots[key] for key in wanted}

    def row(self, key: str) -> Row | None:
        return self.read([key])[key].row

    def may_read(self, keys: Sequence[str]) -> bool:
        try:
            self.read(keys)
        except ClientError as error:
            if not is_denial(error):
                raise
            return False
        return True

    def readable(self, keys: Iterable[str]) -> list[str]:
        """Read these rows, and give the keys of those that the caller may read. Rights go by namespace."""
        by_namespace = defaultdict(list)
        for key in sorted(keys):
            by_namespace[namespace_of(key)].append(key)
        return [key for group in by_namespace.values() if self.may_read(group) for key in group]

    def states(self, keys: Iterable[str]) -> dict[str, ResourceState]:
        """The states by key. An unreadable state is left out, as the reconciler does nothing with such a row."""
        wanted = list(keys)
        new = [key for key in dict.fromkeys(wanted) if key not in self._states]
        self._states |= dict.fromkeys(new)
        for key, item in self.deployment.state_table.controls(new).items():
            with suppress(UnreadableItem):
                state, kind = stored_state(item), KINDS.get(kind_of(key))
                if state and kind:
                    kind.check_state(key, state.current)
                self._states[key] = state
        return {key: state for key in wanted if (state := self._states[key])}

    def state(self, key: str) -> ResourceState | None:
        return self.states([key]).get(key)

    def kind(self, key: str) -> KindInfo | None:
        """The declaration for a row's resource. An edit of a manifest's type does not change the resource's."""
        if (kind := KINDS.get(kind_of(key))) is None or kind.id != TYPED_KIND:
            return kind
        if (state := self.state(key)) and state.current.subtype:
            return kind.for_subtype(state.current.subtype)
        row = self.row(key)
        try:
            return kind.for_spec(mapping_in(row and row.content, "spec"))
        except Invalid:
            return kind

    def has_resource(self, key: str) -> bool:
        kind, state = KINDS.get(kind_of(key)), self.state(key)
        return bool(kind and state and kind.has_resource(state.current))

    def delete_accepted(self, key: str) -> bool:
        kind, state = KINDS.get(kind_of(key)), self.state(key)
        return bool(kind and state and kind.delete_accepted(state.current))

    def with_deletes(self, stores: Sequence[Store]) -> list[Store]:
        """The stores, each with `pending_delete` set if a delete of its resource was asked for earlier."""
        snapshots = self.read(each.previous.key for each in stores if each.previous)
        unready = self.states(key for key, each in snapshots.items() if not holds(each.status(time.time()), READY))

        def pending(row: Row | None) -> PendingDelete | None:
            if row is None:
                return None
            if row.key in unready and self.delete_accepted(row.key):
                return PendingDelete.TOO_LATE
            return PendingDelete.CALLED_OFF if row.delete else None

        return [replace(each, pending_delete=pending(each.previous)) for each in stores]

    def with_held_types(self, stores: Sequence[Store]) -> list[Store]:
        """The stores, each with `held` set if its kind has types and a row describes its resource already."""
        earlier = {each.key: each.previous.key for each in stores if each.previous and each.manifest.kind.subtype}
        self.states(earlier.values())
        return [replace(each, held=self.kind(earlier[each.key])) if each.key in earlier else each for each in stores]
