"""Which physical resource a row has, or a manifest names, as far as that can be told without asking AWS."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

from undrift.client.changes.stored import Store, Stored
from undrift.drivers.registry import KINDS
from undrift.manifest.reading import Manifest
from undrift.model.environment import Environment
from undrift.model.problems import Invalid
from undrift.model.values import Doc, Json, canonical, pick
from undrift.schema.links import Link, at_status_path, has_links_in_text, links_in, map_links
from undrift.store.desired import Row


def manifest_of(stored: Stored, row: Row) -> Manifest | None:
    try:
        return row.manifest(KINDS, stored.deployment.environment_of)
    except Invalid:
        return None


def is_same_kind(one: Manifest, other: Manifest) -> bool:
    """One type has two declarations: for the specs that name their resource, and for those that do not."""
    return (one.kind.id, one.kind.subtype) == (other.kind.id, other.kind.subtype)


class _NaturalKeys(NamedTuple):
    # By natural key, the manifests of one kind that have it; and the targets that those natural keys refer to.
    keys: dict[str, list[str]]
    targets: set[str]


class ClaimNames:
    """Names resources in the form of claims, so that two names are equal exactly when they mean one resource."""

    def __init__(self, stored: Stored, given: Mapping[str, Store], holder_for: Callable[[str], str]) -> None:
        """`holder_for` gives the row that has a manifest's resource now, which differs during a move."""
        self._stored, self._input, self._holder_for = stored, given, holder_for
        self._declaring: dict[str, dict[str | None, list[str]]] = {}
        self._by_natural_key: dict[tuple[str, str], _NaturalKeys] = {}

    def held_by(self, key: str) -> str | None:
        if (state := self._stored.state(key)) is None:
            return None
        kind = self._stored.kind(key)
        return kind.held_name(state.current) if kind else state.current.claim

    def named_by(self, manifest: Manifest) -> str | None:
        return manifest.kind.declared_name(self._environment(manifest), self._naming_spec(manifest), manifest.policy)

    def declaring(self, kind_id: str, claim: str) -> list[str]:
        """The manifests of the input that name this resource."""
        if kind_id not in self._declaring:
            self._declaring[kind_id] = defaultdict(list)
            for store in (each for each in self._input.values() if each.manifest.kind.id == kind_id):
                self._declaring[kind_id][self.named_by(store.manifest)].append(store.key)
        return self._declaring[kind_id][claim]

    def with_same_unique_fields(self, old: Manifest) -> list[str]:
        """The keys of the input manifests that have the same natural key as `old`."""
        if not (values := self._unique_values(old, lambda target: target)):
            return []
        if (kind := (old.kind.id, old.kind.subtype)) not in self._by_natural_key:
            self._by_natural_key[kind] = self._natural_keys(old)
        return self._by_natural_key[kind].keys.get(canonical(values), [])

    def note_move(self, key: str) -> None:
        """A manifest has taken over another row's resource, which changes the natural keys that refer to it."""
        self._by_natural_key = {kind: each for kind, each in self._by_natural_key.items() if key not in each.targets}

    def _natural_keys(self, like: Manifest) -> _NaturalKeys:
        found = _NaturalKeys({}, set())

        def holder_for(target: str) -> str:
            found.targets.add(target)
            return self._holder_for(target)

        for store in (each for each in self._input.values() if is_same_kind(each.manifest, like)):
            found.keys.setdefault(canonical(self._unique_values(store.manifest, holder_for)), []).append(store.key)
        return found

    def _unique_values(self, manifest: Manifest, holder_for: Callable[[str], str]) -> Json:
        """The natural key, plus the other create-only fields, since changing any of them asks for a new resource."""
        kind = manifest.kind
        if manifest.spec.keys().isdisjoint(kind.unique_fields):
            return None
        members = [name for name, each in kind.schema.fields.items() if each.create_only or name in kind.unique_fields]
        fields = map_links(pick(manifest.spec, members), lambda link: [holder_for(str(link.target))])
        environment = self._environment(manifest)
        return [environment.account, environment.region, fields]

    def _environment(self, manifest: Manifest) -> Environment:
        return self._stored.deployment.policy.environment_for(manifest, self._stored.deployment.hub)

    def _naming_spec(self, manifest: Manifest, via: frozenset[str] = frozenset()) -> Doc:
        """The spec, with the values that are known of the references on which the resource's name may depend.

        `via` has the manifests whose names are being worked out, as those may refer to each other.
        """
        kind, spec, via = manifest.kind, dict(manifest.spec), via | {str(manifest.id)}
        if manifest.policy.key or kind.assigns_id:
            return spec
        for name in (each for each in spec if kind.has_composite_name or kind.schema.fields[each].create_only):
            values = {link: self._value(link, via) for link in links_in(spec[name])}
            if None not in values.values():
                spec[name] = map_links(spec[name], values.__getitem__)
        return spec

    def _value(self, link: Link, via: frozenset[str]) -> Json:
        """The value that a reference will have, or None if that is not known yet."""
        target, export = str(link.target), link.reference.export
        if (store := self._input.get(target)) and target not in via:
            manifest, declared = store.manifest, store.manifest.spec.get(export)
            if export == "key":
                declared = manifest.kind.resource_name(self._naming_spec(manifest, via), manifest.policy)
            if isinstance(declared, str) and not has_links_in_text(declared):
                return declared
        holder = self._holder_for(target)
        if not self._stored.may_read([holder]):
            return None
        if link.status_path:
            stored = self._stored.read([holder])[holder].stored
            return at_status_path(stored.status, link.status_path)[0] if stored else None
        state = self._stored.state(holder)
        return state.outputs.values.get(export) if state else None
