"""Recognising a renamed manifest: one that takes over the resource of another row, instead of making a new one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

from undrift.client.changes.lookalikes import Lookalikes
from undrift.client.changes.removals import Removal
from undrift.client.changes.resource_names import ClaimNames, manifest_of
from undrift.client.changes.stored import Store, Stored, kind_of
from undrift.client.naming import TYPED_KIND
from undrift.manifest.annotations import ADOPTION_POLICY, DELETION_POLICY, MOVED_FROM
from undrift.model.ids import namespace_of
from undrift.model.problems import suggestion
from undrift.store.desired import Row

_CHANGING_KIND = (
    f"to keep the resource, delete the old manifest with {DELETION_POLICY}: retain, "
    f"and then apply the new one with {ADOPTION_POLICY}: adopt"
)


class Moves:
    def __init__(self, stored: Stored, stores: Sequence[Store], set_name: str | None) -> None:
        self._stored, self._set_name = stored, set_name
        self._input = {each.key: each for each in stores}
        # Maps the key of an input manifest to the row whose resource it takes over.
        self.sources: dict[str, Row] = {}
        # Maps the key of a row that leaves without a move to the key of a manifest that names the same resource.
        self.declared_by: dict[str, str] = {}
        self.errors: list[str] = []
        self.warnings: list[str] = []
        self.names = ClaimNames(stored, self._input, self._holder_for)

    def follow_annotations(self) -> None:
        """Find the moves that `undrift/moved-from` asks for, and the unfinished moves of an earlier apply."""
        self._stored.states(
            key
            for key, each in self._input.items()
            if each.manifest.moved_from or (each.snapshot.row and each.snapshot.row.moved_from)
        )
        annotated = (each.manifest.moved_from for each in self._input.values() if not each.snapshot.row)
        self._stored.states(self._stored.readable(str(each) for each in annotated if each))
        # The inverse of `sources`.
        taken_by: dict[str, str] = {}
        for store in self._input.values():
            # Declaring the old manifest again calls an unfinished move off.
            if (earlier := self._pending_source(store.snapshot.row)) and earlier.key not in self._input:
                self.sources[store.key] = earlier
            elif store.manifest.moved_from:
                self._follow(store, str(store.manifest.moved_from), taken_by)
            if source := self.sources.get(store.key):
                taken_by.setdefault(source.key, store.key)

    def match(self, leaving: Sequence[str]) -> None:
        """Find the moves from rows that leave the set to manifests that name the same resource."""
        for row, claim in self._with_claims(leaving):
            declaring = self.names.declaring(kind_of(row.key), claim) if claim else []
            free = [key for key in declaring if key not in self.sources and not self._stored.has_resource(key)]
            is_spoken_for = any(self.names.held_by(self._holder_for(key)) == claim for key in declaring)
            if free and not is_spoken_for:
                self.sources[free[0]] = row
            elif declaring and self.names.held_by(row.key):
                self.errors.append(
                    f"{declaring[0]} names the resource of {row.key}, which would be pruned, but has a resource of its "
                    "own; give it a new metadata.name, so that it takes that resource over"
                )
            elif declaring:
                self.declared_by[row.key] = declaring[0]
            elif earlier := self._pending_source(row):
                self.declared_by[row.key] = earlier.key
        self._match_unique_fields(leaving)

    def match_whole_namespaces(self, beyond: Sequence[str]) -> None:
        """Find the moves from a namespace beyond the prune's reach, if all its manifests changed only their namespace.

        A namespace that matches only in part belongs to another team or stage, and is left alone.
        """
        by_namespace, taken = defaultdict(list), {row.key for row in self.sources.values()}
        for key in (each for each in beyond if each not in taken):
            by_namespace[namespace_of(key)].append(key)
        successors = {_without_namespace(key): key for key in self._input if key not in self.sources}
        for keys in by_namespace.values():
            if all(_without_namespace(key) in successors for key in keys) and self._stored.may_read(keys):
                self._match_namespace({key: successors[_without_namespace(key)] for key in keys})

    def check_for_renames(self, removals: Sequence[Removal]) -> None:
        """Point out a delete and a create that look like a rename which undrift cannot be sure of."""
        deleted = [each for each in removals if each.action == "delete" and not each.row.delete]
        if not deleted:
            return
        new = (each for each in self._input.values() if not (each.snapshot.row or each.key in self.sources))
        lookalikes, input_kinds = Lookalikes(new, self.names), set(map(kind_of, self._input))
        for removal in deleted:
            self._check_change_of_kind(removal, input_kinds)
            for store in lookalikes.as_another_kind(removal):
                self.errors.append(
                    f"{store.key} looks like {removal.key} as another kind, but would replace its resource; "
                    f"{_CHANGING_KIND}; to replace it, run `undrift delete` first"
                )
            old = manifest_of(self._stored, removal.row)
            for store in lookalikes.under_another_name(old) if old else ():
                message = (
                    f"{store.key} looks like {removal.key} under a new name, but would replace its resource; to keep "
                    f"the resource, add the annotation {MOVED_FROM}: {_as_annotation(removal.key, store.key)}"
                )
                if removal.holds_data:
                    self.errors.append(f"{message}, and to replace it, run `undrift delete` first")
                else:
                    self.warnings.append(message)

    def _check_change_of_kind(self, removal: Removal, input_kinds: set[str]) -> None:
        """A type and its native kind name the same resources, but a row cannot move from one to the other."""
        if removal.kind is None:
            return
        kinds = input_kinds - {removal.kind.id}
        others = kinds if removal.kind.subtype else kinds & {TYPED_KIND}
        held = self.names.held_by(removal.key) if others else None
        for key in (key for kind in sorted(others) if held for key in self.names.declaring(kind, held)):
            self.errors.append(f"{key} names the resource of {removal.key}, which would be deleted; {_CHANGING_KIND}")

    def _match_unique_fields(self, leaving: Sequence[str]) -> None:
        """Find moves by natural key. This comes last, as a natural key may refer to something that moves too."""
        for row, _ in self._with_claims([key for key in leaving if key not in self.declared_by]):
            old = manifest_of(self._stored, row)
            alike = self.names.with_same_unique_fields(old) if old else []
            if free := [key for key in alike if key not in self.sources and not self._stored.has_resource(key)]:
                self.sources[free[0]] = row
                self.names.note_move(free[0])

    def _match_namespace(self, successors: Mapping[str, str]) -> None:
        before = dict(self.sources)
        for row, claim in self._with_claims(list(successors)):
            successor = successors[row.key]
            if (
                not claim
                or claim != self.names.named_by(self._input[successor].manifest)
                or self._stored.has_resource(successor)
            ):
                self.sources = before
                return
            self.sources[successor] = row

    def _follow(self, store: Store, source: str, taken_by: Mapping[str, str]) -> None:
        stored_manifest = store.snapshot.row and manifest_of(self._stored, store.snapshot.row)
        is_done = stored_manifest and stored_manifest.moved_from == store.manifest.moved_from
        said = f"{store.key} has {MOVED_FROM}: {_as_annotation(source, store.key)}"
        if is_done and self._stored.has_resource(store.key):
            return
        if source in self._input:
            self.errors.append(f"{said}, but {source} is still declared; remove one or the other")
        elif source not in self._stored.keys:
            others = [key for key in self._not_in_input if kind_of(key) == store.manifest.id.kind]
            nearest = suggestion(source.rpartition("/")[2], [_as_annotation(key, store.key) for key in others])
            if nearest and not store.snapshot.row:
                self.warnings.append(f"{said}, which is not stored, so a new resource is made{nearest}")
        elif not self._stored.may_read([source]):
            self.errors.append(f"{said}, but a move needs the right to write both namespaces")
        elif self._stored.has_resource(store.key):
            self.errors.append(f"{said}, but has a resource of its own; delete that first, or remove the annotation")
        elif other := taken_by.get(source):
            self.errors.append(f"{said}, and so has {other}; only one can take the resource over")
        elif row := self._stored.row(source):
            self._move_by_annotation(store, row, said)

    def _move_by_annotation(self, store: Store, row: Row, said: str) -> None:
        policy, hub = self._stored.deployment.policy, self._stored.deployment.hub
        held, named = self.names.held_by(row.key), self.names.named_by(store.manifest)
        kind = self._stored.kind(row.key)
        if kind and kind.subtype not in ("", store.manifest.kind.subtype):
            self.errors.append(f"{said}, which is an {kind.subtype}; remove the annotation")
        elif held and named and held != named:
            self.errors.append(f"{said}, but names another resource than that one has; remove the annotation")
        elif self._set_name and row.set_name not in ("", self._set_name):
            self.errors.append(f"{said}, which is in the set {row.set_name}; to take it from there, leave --set out")
        elif self._pending_source(row):
            self.errors.append(f"{said}, which is itself being moved from {row.moved_from}; wait for that to finish")
        elif len({policy.environment_of(namespace_of(key), hub).account for key in (row.key, store.key)}) > 1:
            self.errors.append(f"{said}, but a resource cannot move to a namespace in another account")
        else:
            self.sources[store.key] = row

    def _pending_source(self, row: Row | None) -> Row | None:
        """The source row of an unfinished move into this row, if an earlier apply began one."""
        if not (row and row.moved_from) or self._stored.has_resource(row.key):
            return None
        source = self._stored.row(str(row.moved_from)) if self._stored.may_read([str(row.moved_from)]) else None
        return source if source and source.moved_to == row.key else None

    @cached_property
    def _not_in_input(self) -> set[str]:
        return self._stored.keys - self._input.keys()

    def _holder_for(self, key: str) -> str:
        return self.sources[key].key if key in self.sources else key

    def _with_claims(self, keys: Sequence[str]) -> list[tuple[Row, str | None]]:
        """The rows that are not moved yet, each with the resource that it has or, if it has none, that it names.

        Rows with composite names come last, as those depend on the other moves. Within each group, rows that have a
        resource come first.
        """
        taken, names = {row.key for row in self.sources.values()}, self.names
        rows = [each.row for each in self._stored.read(keys).values() if each.row and each.key not in taken]
        self._stored.states([*keys, *self._input] if rows else ())

        def order(row: Row) -> tuple[bool, bool]:
            manifest = manifest_of(self._stored, row)
            kind = manifest.kind if manifest else self._stored.kind(row.key)
            return kind is not None and kind.has_composite_name, not names.held_by(row.key)

        def claim(row: Row) -> str | None:
            manifest = manifest_of(self._stored, row)
            return names.held_by(row.key) or (names.named_by(manifest) if manifest else None)

        return [(row, claim(row)) for row in sorted(rows, key=order)]


def _without_namespace(key: str) -> str:
    return key.partition("/")[2]


def _as_annotation(source: str, key: str) -> str:
    name = source.rpartition("/")[2]
    return name if namespace_of(source) == namespace_of(key) else f"{namespace_of(source)}/{name}"
