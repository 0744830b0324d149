"""The new manifests of an input, filed so that those which resemble a deleted row are found without a search."""

from collections import defaultdict
from collections.abc import Iterable

from undrift.client.changes.removals import Removal
from undrift.client.changes.resource_names import ClaimNames
from undrift.client.changes.stored import Store
from undrift.manifest.reading import Manifest
from undrift.model.values import canonical
from undrift.schema.links import map_links

# Many manifests may be alike, and a message for every pair of an old and a new one would bury the rest.
_MOST_ALIKE = 5


class Lookalikes:
    def __init__(self, new: Iterable[Store], names: ClaimNames) -> None:
        self._names = names
        self._by_name: dict[str, list[Store]] = defaultdict(list)
        # By kind and type, those whose resource's name waits for a reference, and may turn out to be the old one.
        self._unnamed: dict[tuple[str, str], list[Store]] = defaultdict(list)
        # By `_outline`, and by whether AWS assigns the id.
        self._by_outline: dict[tuple[str, bool], list[Store]] = defaultdict(list)
        for store in new:
            manifest, kind = store.manifest, store.manifest.kind
            self._by_name[manifest.id.name].append(store)
            self._by_outline[_outline(manifest), kind.assigns_id].append(store)
            if not (kind.assigns_id or kind.has_composite_name) and names.named_by(manifest) is None:
                self._unnamed[kind.id, kind.subtype].append(store)

    def as_another_kind(self, removal: Removal) -> list[Store]:
        """Those of the row's name to which it gives way, between a type and its native kind."""
        old = removal.kind
        return [
            each
            for each in self._by_name[removal.key.rpartition("/")[2]]
            if old and (old.id == each.manifest.kind.native_kind or old.native_kind == each.manifest.kind.id)
            if self._names.named_by(each.manifest) is None
        ]

    def under_another_name(self, old: Manifest) -> list[Store]:
        kind, outline = old.kind, _outline(old)
        if not kind.movable:
            return []
        named = self._by_outline[outline, False] if kind.assigns_id else self._unnamed[kind.id, kind.subtype]
        return [*self._by_outline[outline, True][:_MOST_ALIKE], *named[:_MOST_ALIKE]]


def _outline(manifest: Manifest) -> str:
    """The references are left out, as their targets may have been renamed too."""
    return canonical([manifest.kind.id, manifest.kind.subtype, map_links(manifest.spec, lambda _: None)])
