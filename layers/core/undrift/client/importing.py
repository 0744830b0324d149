"""Manifests for resources that exist already. It only reads."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property, partial

from undrift.aws.api import Api
from undrift.aws.errors import CallFailed
from undrift.client.deployment import Deployment
from undrift.client.errors import UserError
from undrift.client.inventory import Reader, enabled_kinds, is_managed_by_aws, retrying_throttles, tagged_stack, title
from undrift.drivers.cloud_control.declaration import CloudControlKind
from undrift.drivers.cloud_control.describe import (
    identifier_form,
    least_properties,
    lost_in_an_update,
    own_name,
    why_not_listed,
)
from undrift.drivers.registry import KINDS
from undrift.drivers.sdk.declaration import GRANTING, SdkKind
from undrift.drivers.sdk.describe import least_spec, spelt, unknown_values
from undrift.drivers.sdk.reading import inherited_secret_paths, read_facets
from undrift.manifest.annotations import ADOPTION_FIELDS, ADOPTION_POLICY, DELETION_POLICY, IGNORE, MODE, REGION
from undrift.manifest.inventory import key_in
from undrift.manifest.kind import KindInfo
from undrift.manifest.reading import read_manifest
from undrift.model.observed import Observed
from undrift.model.operations import LastApplied
from undrift.model.problems import Invalid
from undrift.model.secret_references import secret_paths
from undrift.model.state import ExternalRef
from undrift.model.tags import TAGS
from undrift.model.templates import escaped_all
from undrift.model.values import Doc, canonical, digest
from undrift.schema.types import Reference


@dataclass(frozen=True)
class Filter:
    tags: Mapping[str, str]
    # Patterns, of which a resource must fit one.
    names: Sequence[str]
    # For one type: the resources to read, in the place of a listing.
    identifiers: Sequence[str] = ()

    def takes_name(self, *names: str) -> bool:
        return any(fnmatchcase(name, pattern) for name in names for pattern in self.names)


@dataclass(frozen=True)
class _Found:
    kind: SdkKind
    key: str
    name: str
    observed: Observed
    # The paths whose values an auto scaler sets.
    scaled: Sequence[str]

    @property
    def label(self) -> str:
        return f"{title(self.kind)} {self.key}"


@dataclass
class Importer:
    deployment: Deployment
    namespace: str
    wanted: Filter
    with_environment: bool
    # None is the stack's.
    region: str | None = None
    # Something could not be read, so the result is not whole.
    failed: bool = False
    # A line for each resource that was skipped, or imported in part.
    notes: list[str] = field(default_factory=list)

    def manifests(self, only: str | None = None, typed: KindInfo | None = None) -> list[Doc]:
        """Manifests for the resources of one type, of one kind, or of everything that is enabled."""
        policy, hub = self.deployment.policy, self.deployment.hub
        if self.wanted.identifiers and not typed:
            raise UserError("--identifier needs a type, such as AWS::Kinesis::Stream; for a kind, use --name.")
        if self._reader.region not in (hub.region, *policy.regions):
            raise UserError(f"{self.region} is neither the stack's region nor in undrift:regions.")
        enabled = enabled_kinds(self.deployment, only, typed)
        kinds = [each for each in enabled if self._can_find(each, is_asked_for=typed is not None)]
        found = _named_apart([each for kind in kinds for each in self._of_kind(kind)])
        for kind in (each for each in kinds if isinstance(each, CloudControlKind)):
            if (hidden := lost_in_an_update(kind)) and any(each.kind is kind for each in found):
                self.notes.append(
                    f"warning: AWS does not show {', '.join(hidden)} of an {kind.subtype}. Declare those that are set "
                    "before undrift manages it, or its first update may remove them."
                )
        names = {(each.kind.id, value): each.name for each in found for value in (each.key, each.observed.arn)}

        def target(reference: Reference, value: str) -> str | None:
            is_arn = value.startswith("arn:")
            return names.get((reference.kind, value)) if reference.export == ("arn" if is_arn else "key") else None

        return [self._manifest(each, target) for each in found]

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self.deployment, self.namespace, self.region or self.deployment.hub.region)

    def _of_kind(self, kind: SdkKind) -> Iterator[_Found]:
        try:
            api = self._reader.api(kind)
            keys = sorted(self._identified(kind, api)) if self.wanted.identifiers else self._reader.keys(kind, api)
        except CallFailed as failure:
            self._skip(f"every {title(kind)}", str(failure), failed=True)
            return
        # A resource with an assigned id is known by its Name tag, which only a read shows.
        keys = [key for key in keys if kind.assigns_id or self.wanted.takes_name(key)]
        claims = {key: kind.claim(self._reader.environment, key) for key in keys}
        owners = self._reader.owners(claims.values())
        for key in self.deployment.track(keys, title(kind), len(keys)):
            try:
                if observed := self._observe(kind, api, key, owners.get(claims[key])):
                    name = _name(kind, key, observed) if kind.assigns_id else key
                    if kind.subtype:
                        # All types share one kind, so resources of the same name are told apart by their types.
                        name = f"{kind.subtype.removeprefix('AWS::').lower()}-{name}"
                    yield _Found(kind, key, name, observed, _scaled_paths(kind, api, observed))
            except CallFailed as failure:
                self._skip(f"{title(kind)} {key}", str(failure), failed=True)

    def _identified(self, kind: SdkKind, api: Api) -> set[str]:
        """The identifiers that were asked for as AWS spells them, since that is how a resource is claimed."""
        keys = set()
        for given in self.wanted.identifiers:
            what = f"{kind.subtype} {given}"
            if reserved := self.deployment.policy.reserved(kind, self.namespace, {}, given):
                self._skip(what, reserved[0].message, failed=True)
                continue
            try:
                if observed := retrying_throttles(partial(kind.read, api, given, {})):
                    keys.add(observed.status["identifier"])
                else:
                    self._skip(what, f"there is none; an identifier is {identifier_form(kind)}", failed=True)
            except CallFailed as failure:
                self._skip(what, f"{failure}; an identifier is {identifier_form(kind)}", failed=True)
        return keys

    def _can_find(self, kind: SdkKind, *, is_asked_for: bool) -> bool:
        why = isinstance(kind, CloudControlKind) and not self.wanted.identifiers and why_not_listed(kind.resource_type)
        if why:
            advice = f"run `undrift import {kind.subtype} --identifier '{identifier_form(kind)}'`"
            self._skip(f"every {kind.subtype}", f"{why}; {advice}", failed=is_asked_for)
        return not why

    def _observe(self, kind: SdkKind, api: Api, key: str, owner: str | None) -> Observed | None:
        reader, what = self._reader, f"{title(kind)} {key}"
        if reserved := self.deployment.policy.reserved(kind, self.namespace, {}, key):
            self._skip(what, reserved[0].message)
            return None
        is_filtered_by_read = self.wanted.tags or (kind.assigns_id and "*" not in self.wanted.names)
        if owner and not is_filtered_by_read:
            self._skip(what, f"it has a manifest already, {owner}")
            return None
        if (observed := reader.observe(kind, api, key)) is None:
            return None
        tags = observed.spec.get(TAGS, {})
        if not (self.wanted.tags.items() <= tags.items() and self.wanted.takes_name(key, _name(kind, key, observed))):
            return None
        owner = owner or ", ".join(reader.owners_by_another_name(kind, observed))
        objections = {
            "it is part of undrift's own stack": reader.is_own(kind, key, observed),
            f"it has a manifest already, {owner}": owner,
            "AWS itself manages it": is_managed_by_aws(observed),
        }
        if why := next((words for words, holds in objections.items() if holds), None):
            self._skip(what, why)
            return None
        if stack := tagged_stack(observed):
            self.notes.append(f"warning: {what} belongs to the CloudFormation stack {stack}; only observe it.")
        everything = LastApplied({(name,): "" for name in kind.schema.fields})
        return retrying_throttles(lambda: read_facets(kind, api, observed, {}, everything))

    def _manifest(self, found: _Found, target: Callable[[Reference, str], str | None]) -> Doc:
        kind, observed = found.kind, found.observed
        annotations = {MODE: "observe", DELETION_POLICY: "retain", ADOPTION_POLICY: "adopt"}
        annotations[ADOPTION_FIELDS] = canonical(_adoption_fields(found))
        if self._reader.region != self.deployment.hub.region and not kind.service.is_global:
            annotations[REGION] = self._reader.region
        if found.scaled:
            annotations[IGNORE] = ",".join(found.scaled)
            self.notes.append(f"{found.label} ignores what auto scaling may set: {', '.join(found.scaled)}")
        metadata = {"name": found.name, "namespace": self.namespace, "annotations": annotations}
        least = self._least_spec(found)
        granting = {name for name, each in kind.schema.fields.items() if each.grants_access}
        for name in sorted(granting.union(observed.facts.get(GRANTING, ())) - least.keys()):
            why = "which has something that a manifest cannot express. Access that it grants is not watched"
            self.notes.append(f"warning: {found.label} is imported without {kind.schema.spell(name)}, {why}.")
        ref, state = ExternalRef(self._reader.environment, found.key), self.deployment.state_table
        for name in least.keys() & {path[0] for path in inherited_secret_paths(state, KINDS, kind, ref, observed)}:
            self.notes.append(
                f"warning: {found.label} is imported without {kind.schema.spell(name)}, which holds a secret."
            )
            del least[name]
        for name in {str(path[0]) for path in secret_paths(least)}:
            why = "whose text would be read as a reference to a secret"
            self.notes.append(f"warning: {found.label} is imported without {kind.schema.spell(name)}, {why}.")
            del least[name]
        spec, outline = escaped_all(spelt(kind.schema, least, target)), {"type": kind.subtype}
        document = {
            "apiVersion": kind.api_version,
            "kind": kind.name,
            "metadata": metadata,
            "spec": outline | {kind.schema.inside: spec} if kind.subtype else spec,
        }
        try:
            read_manifest(document, KINDS)
        except Invalid as invalid:
            self.notes.append(
                f"warning: {found.label} is imported without its fields, as they would be refused: {invalid}"
            )
            del document["spec"]
            document |= {"spec": outline} if kind.subtype else {}
        return document

    def _least_spec(self, found: _Found) -> Doc:
        kind, observed = found.kind, found.observed
        if isinstance(kind, CloudControlKind):
            least, left_out = least_properties(kind, observed, with_environment=self.with_environment)
        else:
            least = least_spec(kind, observed, with_environment=self.with_environment)
            left_out = {name: str(problem) for name, problem in unknown_values(kind, observed).items()}
        self.notes += [f"warning: {found.label} is imported without {name}: {why}" for name, why in left_out.items()]
        return least

    def _skip(self, what: str, why: str, *, failed: bool = False) -> None:
        self.failed |= failed
        self.notes.append(f"skipped {what}: {why}")


def _name(kind: SdkKind, key: str, observed: Observed) -> str:
    """What people call a resource."""
    tagged = observed.spec.get(TAGS, {}).get("Name")
    if isinstance(kind, CloudControlKind):
        return own_name(kind, observed) or tagged or "-".join(map(key_in, key.split("|")))
    return key if tagged is None else str(tagged)


def _adoption_fields(found: _Found) -> Doc:
    member, qualifier = found.kind.inventory.field, found.kind.inventory.qualifier
    if keys := found.kind.inventory.keys:
        return keys.fields(found.key)
    if qualifier:
        return dict(zip((member, qualifier), found.key.split(":"), strict=False))
    return {member: found.observed.arn if member == "arn" else found.observed.status.get(member, found.key)}


def _scaled_paths(kind: SdkKind, api: Api, observed: Observed) -> list[str]:
    return retrying_throttles(lambda: list(kind.scaled_paths(api, observed)))


def _named_apart(found: Sequence[_Found]) -> list[_Found]:
    """Give each resource a valid manifest name that is unique even on a file system that ignores case."""
    legal = [
        replace(each, name=re.sub(r"[^A-Za-z0-9._-]+", "-", each.name).strip("._-")[:200] or "x") for each in found
    ]
    counts = Counter((each.kind.id, each.name.lower()) for each in legal)
    return [
        replace(each, name=f"{each.name}-{digest(each.key)[:6]}")
        if counts[each.kind.id, each.name.lower()] > 1
        else each
        for each in legal
    ]
