"""What every kind declares, whichever driver serves it. Validation, IAM, event rules and the docs derive from this."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Self

from undrift.aws.api import Api
from undrift.aws.clients import Clients
from undrift.manifest.inventory import Inventory
from undrift.model.environment import Environment
from undrift.model.ids import ResourceId
from undrift.model.observed import Observed
from undrift.model.policy import ManagementPolicy
from undrift.model.problems import Problem
from undrift.model.state import External
from undrift.model.values import Doc, Json
from undrift.schema.links import links_in
from undrift.schema.types import Scalar, Struct

# In `Events.native`, for an event that names its resource only by an ARN in the envelope's `resources`.
RESOURCES = "#resources"


@dataclass(frozen=True)
class Events:
    """The kind's CloudTrail events: those of its declared writes, and those named in `also`."""

    # The ids of the resources that an event touches, from its (requestParameters, responseElements).
    keys: Callable[[Doc, Doc], Iterable[str]]
    also: tuple[str, ...] = ()
    # Event names may end in an API version, as in UpdateFunctionCode20150331v2.
    versioned: bool = False
    # Gives the other names by which an event may refer to the resource. `keys` wraps such a name in `event_alias`.
    event_aliases: Callable[[Observed], Iterable[str]] | None = None
    # The service's own events: each detail-type, with the field of `detail` that holds the resource's id.
    native: Mapping[str, str] = field(default_factory=dict)
    # For a type that Cloud Control reaches: the event sources that record its calls, and its name in those calls.
    sources: tuple[str, ...] = ()
    noun: str = ""
    # An alias finds such a resource in any event that mentions it. This tells whether the call may have changed it.
    may_change: Callable[[str], bool] = lambda _: True


EVENT_ALIAS = "~"


def event_alias(name: str) -> str:
    return EVENT_ALIAS + name


@dataclass(frozen=True)
class Parent:
    """The resource that another is a part of. Deleting it deletes the part."""

    kind: str
    # Gives the parent's key from the part's key.
    key: Callable[[str], str] = lambda key: key.partition(":")[0]


@dataclass(frozen=True)
class Grant:
    """IAM permissions. Resources may hold {partition} and {account}."""

    actions: tuple[str, ...]
    resources: tuple[str, ...] = ("*",)
    conditions: Mapping[str, Json] = field(default_factory=dict)
    # Reads need this grant too, so a read-only deployment and a planner get those of its actions that change nothing.
    to_read: bool = False
    # The name of an `OptIn`. The grant is given only if the deployment allows that.
    opt_in: str | None = None
    # For `iam:PassRole`: the kind that manages roles. Unless that is enabled, only the listed roles may be passed.
    any_role_with: str | None = None


@dataclass(frozen=True)
class Boundary:
    """How a permissions boundary applies to a kind whose resources are IAM identities."""

    # The member of the spec that holds the boundary.
    member: str
    # The actions that are allowed only under the boundary, and the one that would remove it.
    bounded_actions: tuple[str, ...]
    removing_action: str


@dataclass(frozen=True)
class Privilege:
    """Naming a resource of this kind in a spec borrows its rights, so the namespace must be allowed to use it.

    A kind's `uses` gives `NAME in REGION` for a resource that may be in another region than its user.
    """

    noun: str
    # The resource's key, from any of the ways in which a spec may name it.
    key: Callable[[str], str]
    # True for a role that is passed to a service. Otherwise the spec adds a part to the resource.
    is_role: bool
    # Whether every field that may refer to this kind counts. If not, only what a kind lists in its `uses` does.
    by_reference: bool = True


@dataclass(frozen=True)
class OptIn:
    """Values that reach beyond their own resource, so that a deployment must allow them."""

    # Its name in the setting `undrift:allow`.
    name: str
    member: str
    # Completes "spec.field: ...".
    why: str
    # Whether the member's value needs the opt-in. The value may still hold references.
    applies: Callable[[Json], object] = bool
    # Where values are allowed one by one: gives what follows the name and a colon in the setting.
    qualifier: Callable[[Json], str] | None = None

    def name_for(self, value: Json) -> str:
        return f"{self.name}:{self.qualifier(value)}" if self.qualifier else self.name


@dataclass(frozen=True)
class Request:
    """A manifest that is to be admitted. Its spec may still hold references; it is checked again with their values."""

    namespace: str
    spec: Doc
    # The name or id of its resource, if that is known.
    name: str | None
    # The names of the stack's own parts begin with this and a hyphen.
    stem: str
    # The ARN of the stack's KMS key, if it has one.
    own_key: str = ""

    def is_own_key(self, key: Json) -> bool:
        """Whether an id or an ARN is that of the stack's key, or of a replica, which has the same id."""
        return bool(self.own_key) and str(key).rpartition("/")[2].lower() == self.own_key.rpartition("/")[2]


@dataclass(frozen=True)
class Service:
    # The first label of `apiVersion`.
    label: str
    # botocore's name for it.
    client: str
    # Its prefix in IAM actions, ARNs and event sources.
    prefix: str
    # How many resources the sweep may have checked in an account, in a minute and at once. Each is about half of what
    # the service's rate limits allow.
    checks_per_minute: int
    checks_at_once: int = field(default=5, kw_only=True)
    # The names of its kinds. Each has a module, named in snake case, in the service's folder under the driver's.
    kinds: tuple[str, ...] = field(default=(), kw_only=True)
    driver: str = field(default="sdk", kw_only=True)
    # Up to seven letters that name the further role with its kinds' rights. Without one, the reconciler's role has
    # them. Never change it after a release, as users' key and bucket policies name the role.
    role_group: str = field(default="", kw_only=True)
    # By the name of a kind.
    privileges: Mapping[str, Privilege] = field(default_factory=dict, kw_only=True, hash=False)
    # How long a read may still show what was there before a write, in seconds.
    lag: int = 30
    is_global: bool = False
    # How many tags a resource may have, if the service enforces a limit.
    max_tags: int | None = 50
    # Beginnings of the names of operations that IAM cannot limit to a resource.
    unscoped: tuple[str, ...] = ()
    # The `apiVersion` of its kinds, if that is not ACK's.
    api_version: str | None = None
    # botocore's name for a second API, which has the operations that `client` lacks.
    companion: str | None = None
    # Other prefixes under which CloudTrail records its calls.
    other_sources: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class KindInfo(ABC):
    service: Service
    name: str
    # For IAM: the resource part of the ARNs that its calls touch, or whole ARNs where they lack the account.
    arns: tuple[str, ...]
    # The IAM action, with its prefix, of each operation that is not named like it.
    actions: Mapping[str, str] = field(default_factory=dict)
    # Permissions that AWS checks besides those named after the operations.
    grants: tuple[Grant, ...] = ()
    # Rules across fields, with paths in ACK's names. References are not resolved yet.
    check: Callable[[Doc], Iterable[Problem]] | None = None
    # Like `check`, for a value that must never be stored. It applies even to a spec that is partial or has references.
    check_storable: Callable[[Doc], Iterable[Problem]] = lambda _: ()
    # Like `check`, for rules that only a create must meet. A resource that exists already may break them.
    check_new: Callable[[Doc], Iterable[Problem]] | None = None
    # `events` is None for a kind that has no events, and `inventory` for a kind that cannot be imported or adopted.
    events: Events | None = None
    inventory: Inventory | None = None
    # Deleting a resource destroys what users have stored in it. undrift never replaces it with an empty one unasked.
    holds_data: bool = False
    # What the resources that refer to it hold cannot be read without it.
    encrypts: bool = False
    # What else a user should know of its delete, given the values of the kind's annotations.
    describe_delete: Callable[[Doc], str] = lambda _: ""
    part_of: Parent | None = None
    # The natural key of a kind whose id the service assigns: the fields whose values no two resources can share.
    unique_fields: tuple[str, ...] = ()
    # Its resource can pass to a manifest with another name.
    movable: bool = True
    cluster_scoped: bool = False
    # The field in which `path` may name local files, which the CLI packages.
    package_field: str | None = None
    boundary: Boundary | None = None
    opt_ins: tuple[OptIn, ...] = ()
    # Refuses what no deployment allows, even to be observed: another namespace's secret, or a name of the stack's own.
    reserved: Callable[[Request], Iterable[Problem]] = lambda _: ()
    # ACK's annotations for this kind, by the name that follows `<service>.services.k8s.aws/`. Their values are in
    # `Observed.options`.
    annotations: Mapping[str, Scalar] = field(default_factory=dict)

    # By status field or export, the members whose update changes it: none for a value that is fixed at creation. A
    # field that is not listed may change with any update, so `plan` says that it is not yet known.
    changed_by: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # Status fields that a reference may take before the resource is ready, because it needs its dependant for that.
    early_status: tuple[str, ...] = ()

    # Its resources are in an AWS account, where `plan` can read them. Otherwise only the reconciler can reach them.
    in_aws_account: ClassVar[bool]

    @property
    def id(self) -> str:
        return f"{self.service.label}.{self.name}"

    @property
    def empty_for(self) -> str:
        """How long a replaced resource must be empty before its delete, as in "60 seconds". "" if it need not be."""
        return ""

    @property
    def api_version(self) -> str:
        return self.service.api_version or f"{self.service.label}.services.k8s.aws/v1alpha1"

    @property
    def annotation_names(self) -> dict[str, str]:
        """The short name of each of the kind's own annotations, by its full name."""
        return {f"{self.service.label}.services.k8s.aws/{name}": name for name in self.annotations}

    @property
    @abstractmethod
    def schema(self) -> Struct: ...

    @property
    @abstractmethod
    def read_operations(self) -> frozenset[str]: ...

    @property
    @abstractmethod
    def write_operations(self) -> frozenset[str]: ...

    @property
    @abstractmethod
    def assigns_id(self) -> bool:
        """Whether a resource is known by an id that its manifest need not give."""

    @abstractmethod
    def resource_name(self, spec: Doc, policy: ManagementPolicy) -> str | None:
        """The name or id that a manifest gives its resource. It is None while that depends on a reference."""

    @abstractmethod
    def problems(self, resource: ResourceId, spec: Doc, policy: ManagementPolicy) -> Iterator[Problem]:
        """What the driver refuses of a spec that fits the schema."""

    @abstractmethod
    def has_resource(self, external: External) -> bool:
        """Whether a row owns a resource, has lost one, or may just have created one."""

    @abstractmethod
    def delete_accepted(self, external: External) -> bool:
        """Whether the service has accepted the resource's delete, so that it is too late to call that off."""

    @property
    def subtype(self) -> str:
        """For a kind whose spec names a type of resource, with a declaration for each type: the type of this one."""
        return ""

    @property
    def native_kind(self) -> str:
        """For a type whose resources have a kind of their own: that kind's id."""
        return ""

    @property
    def why_refused(self) -> str:
        """For a type that no deployment may enable: a sentence that gives the reason."""
        return ""

    def derived_grants(self) -> Iterable[Grant]:
        """The permissions that a type's schema gives. One that is `to_read` has only actions that change nothing."""
        return ()

    def for_spec(self, spec: Json) -> Self:
        """The declaration for a spec as it is written. Raises Invalid."""
        return self

    def for_subtype(self, name: str) -> Self:
        return self

    def subtypes(self, patterns: Sequence[str]) -> Sequence[Self]:
        """The declarations for the types that match. A kind that has no types gives itself."""
        return [self]

    def private_texts(self, observed: Doc) -> Iterable[str]:
        """The values in a read that may be secrets. Unless the manifest has them, they are never shown."""
        return ()

    def not_read_back(self, spec: Doc) -> list[str]:
        """The declared fields, as the manifest spells them, whose drift undrift has no way to see."""
        return []

    @property
    def advice(self) -> Sequence[Problem]:
        """The warnings that any valid manifest with this declaration gets."""
        return ()

    @property
    def taggable(self) -> bool:
        return False

    @property
    def is_versioned(self) -> bool:
        """Whether an edit replaces a resource unless the manifest says otherwise, and the old one is then kept."""
        return False

    @property
    def has_composite_name(self) -> bool:
        """Whether a resource's name has parts that may come from references, as an alias's has its function's."""
        return False

    @property
    def options(self) -> frozenset[str]:
        """The members that control how a write is made, and describe no state of the resource."""
        return frozenset()

    @property
    def compared_whole(self) -> frozenset[str]:
        """The members that can be ignored only as a whole."""
        return frozenset()

    @property
    def event_names(self) -> frozenset[str]:
        return self.write_operations.union(self.events.also) if self.events else frozenset()

    def members_changing(self, output: str) -> tuple[str, ...] | None:
        """The members whose update changes an output or a status field. None if any update may change it."""
        if output in ("arn", "key", "ackResourceMetadata") or output in self.schema.fields:
            return ()
        return next((each for name, each in self.changed_by.items() if name.lower() == output.lower()), None)

    def writers(self) -> Mapping[str, tuple[str, ...]]:
        """By member, the operations that update it. The key "" has the operations that delete the resource."""
        return {}

    def with_name(self, spec: Doc, name: str) -> Doc:
        """The spec of a manifest that leaves its resource's name to `adoption-fields`."""
        return spec

    def without_placeholders(self, spec: Doc) -> Doc:
        """The spec without the values that stand for "not set" in a manifest that was exported from ACK."""
        return spec

    def targets(self, resource: ResourceId, spec: Doc) -> set[str]:
        """The keys of the rows that a manifest refers to."""
        return {str(link.target) for link in links_in(spec)}

    def declared_name(self, environment: Environment, spec: Doc, policy: ManagementPolicy) -> str | None:
        """The resource that a manifest names, spelt so that two names are equal only if they mean one resource."""
        name = self.resource_name(spec, policy)
        return self.claim(environment, name) if name else None

    def held_name(self, external: External) -> str | None:
        """The resource that a row has, spelt as `declared_name` spells it."""
        return external.claim

    def api(self, clients: Clients, environment: Environment) -> Api:
        client = clients.get(self.service.client, environment.region, managed=True)
        return Api(client, environment, self.read_operations, self.write_operations, clients, self.service.companion)

    def claim(self, environment: Environment, key: str) -> str:
        """The one spelling of a physical resource, under which it is claimed and its events are routed."""
        region = "global" if self.service.is_global else environment.region
        return f"{environment.account}/{region}/{self.id}/{self.fold(key)}"

    def alias_claims(self, environment: Environment, observed: Observed, is_public: Callable[[str], bool]) -> set[str]:
        """The other spellings under which the resource's events are routed. `is_public` is false for a secret."""
        names = self.events.event_aliases(observed) if self.events and self.events.event_aliases else ()
        return {self.claim(environment, event_alias(name)) for name in names}

    def fold(self, key: str) -> str:
        """The spelling in which two keys are compared."""
        return key
