"""The declaration of one resource type, derived from its schema."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

from undrift.aws.api import Api, Call
from undrift.aws.clients import Clients
from undrift.config.event_sources import any_in_one_region
from undrift.diff.compare import Comparison
from undrift.diff.sensitive import private_texts
from undrift.drivers.cloud_control import (
    aliases,
    catalog,
    events,
    model,
    native,
    permissions,
    unverified,
    uses,
)
from undrift.drivers.cloud_control import api as calls
from undrift.drivers.cloud_control.catalog import ResourceType
from undrift.drivers.cloud_control.comparison import PropertyWalk
from undrift.drivers.cloud_control.patches import patch_for
from undrift.drivers.cloud_control.properties import Property, build_properties
from undrift.drivers.cloud_control.refusals import why_refused
from undrift.drivers.cloud_control.request_state import RequestState
from undrift.drivers.cloud_control.reserved import refuse_reserved
from undrift.drivers.cloud_control.spec import OUTLINE, native_advice, type_in
from undrift.drivers.cloud_control.stateless import holds_no_data
from undrift.drivers.sdk.declaration import Change, Facet, SdkKind
from undrift.drivers.sdk.error_rules import OnError, Verdict
from undrift.drivers.sdk.identity import Assigned, Named
from undrift.drivers.services import CLOUD_CONTROL
from undrift.manifest.annotations import ANNOTATIONS, IGNORE
from undrift.manifest.inventory import Inventory
from undrift.manifest.kind import Grant
from undrift.model.environment import Environment
from undrift.model.ids import ResourceId
from undrift.model.observed import Observed
from undrift.model.paths import Path
from undrift.model.policy import ManagementPolicy
from undrift.model.problems import Problem
from undrift.model.state import External
from undrift.model.tags import TAGS
from undrift.model.values import Doc, Json, digest, mapping_in, pick
from undrift.reconciler.context import ReconcileContext
from undrift.reconciler.driver import Driver
from undrift.schema.ignoring import leave_alone
from undrift.schema.shapes import Rule
from undrift.schema.types import KEEP, TEXT, Scalar, Struct
from undrift.store.state import decoding_state_of

# One request writes all the properties, so they are one facet.
FACET = "properties"
_REFUSALS = (
    *("AlreadyExists", "InvalidCredentials", "InvalidRequest", "InvalidTypeConfiguration", "NotUpdatable"),
    *("PrivateType", "ServiceLimitExceeded", "TypeNotFound", "UnauthorizedTaggingOperation", "UnsupportedAction"),
    "Validation",
)
_FAULTS = (
    *("GeneralServiceException", "InternalFailure", "NetworkFailure", "NotFound", "NotStabilized", "ResourceConflict"),
    *("ServiceInternalError", "ServiceTimeout"),
)
# A call's own error has a code that ends in `Exception`. The code of a request that fails later does not.
_ERRORS = (
    OnError(("AlreadyExists",), Verdict.TERMINAL, advice="use another name, or adopt it by its identifier"),
    OnError(("AccessDenied",), Verdict.TERMINAL, advice="docs/concepts/security.md lists the withheld permissions"),
    OnError(tuple(code + ending for code in _REFUSALS for ending in ("", "Exception")), Verdict.TERMINAL),
    OnError(("ConcurrentOperationException",), Verdict.WAIT),
    OnError(_FAULTS, Verdict.RETRY, retry_for=900),
)


@dataclass(frozen=True, kw_only=True, eq=False)
class CloudControlKind(SdkKind):
    """`cloudcontrol.Resource`, as it is for one type. The registry has the one for no type, which gives the others."""

    resource_type: ResourceType
    properties: Struct

    @property
    def subtype(self) -> str:
        return self.resource_type.name

    @property
    def native_kind(self) -> str:
        return native.native_kind(self.subtype)

    @cached_property
    def why_refused(self) -> str:
        why = why_refused(self.resource_type)
        return why and f"{self.subtype} cannot be enabled: {why}"

    def derived_grants(self) -> Iterable[Grant]:
        listing = Grant((f"{self.service.prefix}:{calls.LIST}",), to_read=True)
        return (listing, *permissions.grants_of(self.resource_type))

    def for_spec(self, spec: Json) -> "CloudControlKind":
        type_, given = type_in(spec), mapping_in(spec, "properties")
        is_named = all(len(each) == 1 and given.get(each[0]) not in (None, "") for each in type_.identifier)
        return declare(type_.name, is_named and set(type_.identifier).isdisjoint(type_.read_only))

    def for_subtype(self, name: str) -> "CloudControlKind":
        return declare(name, False)

    def subtypes(self, patterns: Sequence[str]) -> list["CloudControlKind"]:
        kinds = map(self.for_subtype, catalog.types_matching(patterns))
        return [each for each in kinds if each.resource_type.is_supported]

    @cached_property
    def schema(self) -> Struct:
        return self.properties

    @cached_property
    def taggable(self) -> bool:
        """Whether the ownership tags can be set at creation, read back, and put on an adopted resource."""
        tags, tagging = self.schema.fields.get(TAGS), self.resource_type.schema.get("tagging", {})
        is_plain = isinstance(tags, Property) and not (tags.write_only or tags.create_only)
        return is_plain and all(tagging.get(each, True) for each in ("taggable", "tagOnCreate", "tagUpdatable"))

    @property
    def is_found_by_tag(self) -> bool:
        """A listing need not show tags, and some types cannot be listed at all."""
        return False

    @property
    def compared_whole(self) -> frozenset[str]:
        return frozenset()

    @property
    def identifying_fields(self) -> tuple[str, ...]:
        return tuple(name for name in self.create_only if not self.rules[name].write_only)

    def compare(
        self,
        fields: Iterable[str],
        spec: Doc,
        observed: Doc,
        owned: Collection[Path],
        is_unedited: Callable[[Path], bool] = lambda _: False,
    ) -> Comparison:
        return PropertyWalk(spec, owned, is_unedited).compare(self.schema, fields, observed)

    def write_only_digests(self, spec: Doc) -> dict[str, str]:
        digests = super().write_only_digests(spec)
        for name in (each for each in self.create_only if each not in digests):
            parts = [each.value for each in unverified.write_only_values(self.schema, pick(spec, [name]))]
            if any(each[0] == name for each in self.resource_type.write_only):
                digests[name] = digest(parts)
        return digests

    def private_texts(self, observed: Doc) -> Iterator[str]:
        for name, value in observed.items():
            yield from private_texts(model.telling_name(self.resource_type, name), value)

    def not_read_back(self, spec: Doc) -> list[str]:
        return [f"spec.{self.schema.spell(*each.path)}" for each in unverified.write_only_values(self.schema, spec)]

    @property
    def advice(self) -> Sequence[Problem]:
        if self.why_refused:
            return [Problem(("spec", "type"), self.why_refused)]
        return native_advice(self.subtype, self.native_kind)

    def with_name(self, spec: Doc, name: str) -> Doc:
        named = model.from_model(self.schema, model.with_identifier(self.resource_type, {}, name))
        return dict(named | spec) if len(named) == len(self.resource_type.identifier) else spec

    def problems(self, resource: ResourceId, spec: Doc, policy: ManagementPolicy) -> Iterator[Problem]:
        yield from super().problems(resource, spec, policy)
        kept = self.not_read_back(leave_alone(self.schema, policy.ignored, spec, spec))
        for path in unverified.write_only_values(self.schema, spec):
            if not path.create_only and (name := f"spec.{self.schema.spell(*path.path)}") not in kept:
                why = "which is write-only: it never drifts, and an update that left it out would remove it"
                yield Problem((*ANNOTATIONS, IGNORE), f"covers {name}, {why}")

    def writers(self) -> Mapping[str, tuple[str, ...]]:
        """A schema does not say which of the service's calls writes which property."""
        return {}

    def alias_claims(self, environment: Environment, observed: Observed, is_public: Callable[[str], bool]) -> set[str]:
        return aliases.claims_of(self.resource_type, self.events.sources, environment, observed, is_public)

    def claim(self, environment: Environment, key: str) -> str:
        if shared := native.shared_claim(self.subtype, environment, key):
            return shared
        # Every region reaches the same resource of a global service.
        where = replace(environment, region="global") if any_in_one_region([self.subtype]) else environment
        return super().claim(where, f"{self.subtype}/{key}")

    def api(self, clients: Clients, environment: Environment) -> Api:
        client = clients.get(self.service.client, environment.region, managed=True)
        return calls.CloudControlApi(client, environment, self.read_operations, self.write_operations, clients)

    def driver(self, context: ReconcileContext) -> Driver[Any]:
        from undrift.drivers.cloud_control.driver import CloudControlDriver

        return CloudControlDriver(context, self)

    def check_state(self, key: str, external: External) -> None:
        with decoding_state_of(key):
            RequestState.of(external)

    def has_open_request(self, external: External) -> bool:
        return RequestState.of(external).open is not None


@cache
def declare(type_name: str, is_named: bool) -> CloudControlKind:
    """`is_named` says that the spec gives the whole identifier. Otherwise only the create's result tells it."""
    type_ = catalog.resource_type(type_name) if type_name else ResourceType("", {})
    schema = _properties(type_name) if type_name else OUTLINE
    fixed = {name: each for name, each in schema.fields.items() if each.create_only}
    updatable = tuple(name for name in schema.fields if name not in fixed)
    names = [each[0] for each in type_.identifier]

    def update(change: Change) -> Iterator[Call]:
        yield change.call(calls.UPDATE, TypeName=type_name, PatchDocument=patch_for(schema, change))

    return CloudControlKind(
        service=CLOUD_CONTROL,
        name="Resource",
        resource_type=type_,
        properties=schema,
        arns=(),
        identity=_named(schema, names) if is_named else Assigned(lambda reply: reply["ProgressEvent"]["Identifier"]),
        read=partial(_read, type_, schema),
        reads=(calls.GET, calls.GET_REQUEST, calls.LIST_REQUESTS),
        creates=calls.CREATE,
        create=lambda spec: {"TypeName": type_name, "DesiredState": model.to_model(schema, spec)},
        delete=lambda _, observed: [Call(calls.DELETE, {"TypeName": type_name, **observed.handle})],
        deletes=(calls.DELETE,),
        facets=(Facet(FACET, updatable, update, (calls.UPDATE,), compare=partial(unverified.differences, schema)),),
        rules={
            name: Rule(create_only=True, default=KEEP, write_only=isinstance(each, Property) and each.write_only)
            for name, each in fixed.items()
        },
        opt_ins=(permissions.WITHHELD, *uses.opt_ins(type_name, schema)),
        reserved=partial(refuse_reserved, type_, schema),
        uses=partial(uses.uses, type_name, schema),
        errors=_ERRORS,
        events=events.events_of(type_),
        inventory=Inventory("identifier", partial(calls.identifiers, type_name=type_name), (calls.LIST,), key=str),
        holds_data=not holds_no_data(type_name),
        changed_by={"identifier": (), "type": ()},
    )


@cache
def _properties(type_name: str) -> Struct:
    return build_properties(catalog.resource_type(type_name))


def _named(schema: Struct, names: list[str]) -> Named:
    def identifier(spec: Doc) -> str | None:
        parts = [model.to_model(TEXT, spec.get(name)) for name in names]
        return None if None in parts else model.SEPARATOR.join(map(str, parts))

    first = schema.fields[names[0]].type
    return Named(names[0] if len(names) == 1 and isinstance(first, Scalar) and first.form == "string" else identifier)


def _read(type_: ResourceType, schema: Struct, api: Api, key: str, _handle: Doc) -> Observed | None:
    if (found := calls.get_model(api, type_.name, key)) is None:
        return None
    identifier, shown = found[0], model.with_identifier(type_, found[1], key)
    return Observed(
        model.arn_of(type_, shown, identifier),
        {"Identifier": identifier},
        model.from_model(schema, shown),
        {"type": type_.name, "identifier": identifier, "attributes": model.attributes(type_, shown)},
        creation_id=model.creation_id(type_, shown, identifier),
    )
