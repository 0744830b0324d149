"""The declaration of a kind of AWS resource. The diff, the plan, the IAM policy and the event rules derive from it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from undrift.aws.api import Api, Call
from undrift.aws.errors import INVALID_REQUEST, CallFailed
from undrift.aws.models import service_model
from undrift.diff.compare import Difference
from undrift.drivers.sdk.error_rules import OnError, Verdict
from undrift.drivers.sdk.identity import Assigned, ExistingMatch, Named, Series
from undrift.drivers.sdk.origin import Origin
from undrift.drivers.sdk.undeclared.declaration import Watch
from undrift.manifest.annotations import ADOPTION_FIELDS, ANNOTATIONS
from undrift.manifest.inventory import Inventory
from undrift.manifest.kind import Events
from undrift.model.environment import Environment
from undrift.model.ids import ResourceId
from undrift.model.observed import Busy, Observed, UpdateFailure
from undrift.model.operations import Stage, Verb
from undrift.model.outcome import Terminal
from undrift.model.policy import DeletionPolicy, ManagementPolicy
from undrift.model.problems import Problem
from undrift.model.secret_references import secret_paths
from undrift.model.state import External
from undrift.model.tags import TAGS
from undrift.model.values import Doc, Json, digest, pick
from undrift.reconciler.context import ReconcileContext
from undrift.reconciler.driver import Driver, Kind
from undrift.schema.links import links_in
from undrift.schema.shapes import Rule, build_schema
from undrift.schema.types import Scalar, Struct, Tags

# The key under which a facet's read may return a phase, for a part that AWS is working on or that has failed.
PHASE = "#phase"
# The key under which a facet's read may list fields that grant access now, though their rules lack `grants_access`.
GRANTING = "#granting"
DECLARED = "declared"


@dataclass(frozen=True)
class View:
    """The input of a facet's `read` and `report` functions."""

    spec: Doc
    observed: Observed
    # What `Facet.remember` last returned.
    memo: Doc


@dataclass(frozen=True)
class Change(View):
    """The input of a facet's `compare` and `write` functions."""

    # The facet's fields as they should become, with the observed values of whatever the manifest does not own.
    target: Doc
    differences: tuple[Difference, ...]
    # True if the manifest has changed these fields since they were last read back equal. If not, a difference is drift.
    edited: bool = False
    # True if the last write failed after AWS accepted it, so the facet is written again even if the values are equal.
    again: bool = False
    # The error code with which AWS refused this facet's last write.
    last_error: str | None = None
    # The fields of which some part is ignored. `target` has AWS's values for those parts.
    ignored: frozenset[str] = frozenset()

    @property
    def changed(self) -> list[str]:
        return list(dict.fromkeys(each.field for each in self.differences))

    def call(
        self, operation: str, /, *, slow: bool = False, removes: bool = False, once: bool = False, **params: Json
    ) -> Call:
        return Call(operation, {**self.observed.handle, **params}, slow, removes, once)


class Refused(Exception):
    """Raised by a facet when no call could make the resource match.

    Like a rejected call, the write is not tried again. A kind's read raises it when the name is held by a resource that
    is somewhere else, such as in another region.
    """

    def __init__(self, why: Terminal) -> None:
        super().__init__(why.message)
        self.reason = why.reason


class Blocked(Exception):
    """Raised when something that undrift does not own prevents a create or a delete. The message names the obstacle."""


@dataclass(frozen=True)
class Facet:
    """A group of top-level fields, with the calls that read and write it. Facets fail and recover separately."""

    name: str
    fields: tuple[str, ...]
    # A pure function that gives the calls that remove the differences. It may hold some back while another facet has
    # work to do.
    write: Callable[[Change], Iterable[Call]]
    writes: tuple[str, ...]
    # Reads the fields that the kind's own read lacks. It is called only while one of them is declared or owned.
    read: Callable[[Api, View], Doc] | None = None
    reads: tuple[str, ...] = ()
    # Whether the create call carries these fields.
    at_create: bool = True
    # A pure function that replaces the usual comparison, as for inputs that AWS never returns.
    compare: Callable[[Change], Iterable[Difference]] | None = None
    # Gives the facet's memo from (spec, reply), after a write or after a create call that carries the fields.
    remember: Callable[[Doc, Doc], Doc] | None = None
    # For a value to which AWS adds parts of its own: gives the names of the parts that a spec declares. The memo
    # lists under DECLARED those that the resource may have from a manifest. What `remember` gives must have
    # that list too, and the rest of it lasts only until the facet is in sync.
    declared_parts: Callable[[Doc], Iterable[str]] | None = None
    # Gives status fields, from the memo or from the facet's own read.
    report: Callable[[View], Doc] | None = None
    # Fields that control how a write is made. They are not compared, and editing them retries no failed write.
    options: tuple[str, ...] = ()
    # Fields of earlier facets that this facet depends on. This facet waits until they are all in sync.
    follows: tuple[str, ...] = ()
    # A pure function that puts a difference's (found, declared) in words, given the spec and the resource, if any.
    describe: Callable[[Difference, Doc, Observed | None], tuple[Json, Json]] | None = None
    # False where a difference is only the next step of undrift's own work.
    reports_drift: bool = True
    # For a slow update whose end the resource itself does not show: whether it is still running, or how it has failed.
    # It is given the time of the call, and is asked only until it gives something other than `Busy`.
    progress: Callable[[Api, View, float], Busy | UpdateFailure | None] | None = None
    # Whether the reply to a slow update says that it has ended already. It is then read back without a wait.
    has_ended: Callable[[Doc], bool] = lambda _: False

    def parts_memo(self, spec: Doc, earlier: Doc) -> Doc | None:
        """The memo that lists the spec's declared parts, along with those of an earlier memo."""
        parts = {*self.declared_parts(spec), *earlier.get(DECLARED, ())} if self.declared_parts else set()
        return {DECLARED: sorted(parts)} if parts else None


@dataclass(frozen=True)
class Cleanup:
    """Work that AWS does after a delete, with resources that the deleted one used. Their deletes wait for it."""

    # Gives a memo from the last read before the delete, or None if there will be no such work.
    remember: Callable[[Observed], Doc | None]
    # Names what AWS has yet to remove, or gives None. It gets the memo, and whether reads may still miss the delete.
    remaining: Callable[[Api, Doc, bool], str | None]
    # Seconds after the delete call at which undrift stops waiting.
    longest: int


@dataclass(frozen=True)
class Scalable:
    """A value that is left alone while a resource of another kind, its scaler, exists."""

    # As `ManagementPolicy.ignored` has paths.
    path: tuple[str, ...]
    # The scaler's kind and key, and its region if that is not the resource's.
    kind: str
    key: str
    region: str | None = None


@dataclass(frozen=True, kw_only=True)
class SdkKind(Kind):
    """A kind of AWS resource."""

    in_aws_account = True

    identity: Named | Assigned
    # Reads the resource with this id, given its last known handle. None means that it does not exist.
    read: Callable[[Api, str, Doc], Observed | None]
    reads: tuple[str, ...]
    # Given the spec and what was read: the latter, with the spec's names for values that AWS shows by another name.
    respell: Callable[[Api, Doc, Doc], Doc] = lambda _, __, found: found
    # The create operation, whose input shape is the base of the schema, and its parameters from a spec.
    creates: str
    # Where some specs are created by another operation, such as a restore, `create` gives that whole call instead.
    create: Callable[[Doc], Doc | Call]
    other_creates: tuple[str, ...] = ()
    # Reads what `create` needs and a spec lacks. `create` gets those members in place of the spec's. It raises Blocked
    # if the create must wait for something to which no field refers.
    look_up: Callable[[Api, Doc], Doc] | None = None
    # Manifests can name one resource by different keys, so only its event aliases show that another row has it.
    has_several_names: bool = False
    # Gives the calls that delete the resource and its own children. It may read, and may raise Blocked. If it gives no
    # calls, the resource is left for AWS to remove. Without it, the one operation in `deletes` is sent the handle.
    delete: Callable[[Api, Observed], Iterable[Call]] | None = None
    deletes: tuple[str, ...]
    cleanup: Cleanup | None = None
    # The facets, in the order in which they are written.
    facets: tuple[Facet, ...]
    # Tags need a rule only where a manifest spells them in an unusual way.
    rules: Mapping[str, Rule]
    errors: tuple[OnError, ...]
    events: Events = field()
    origin: Origin = field(default_factory=Origin)
    inventory: Inventory = field()
    # True if AWS adds parts to a new resource that a stale listing could miss. The resource is then read again later.
    created_with_parts: bool = False
    # Completes the spec of a resource that is about to be created with what its environment implies. May raise Invalid.
    complete_spec: Callable[[Doc, Environment], Doc] = lambda spec, _: spec
    # Checks the rules that depend on the account and the region. In the spec, references are resolved or left out.
    check_environment: Callable[[Doc, Environment], Iterable[Problem]] = lambda *_: ()
    # Drops from a spec the placeholders that ACK copies from AWS's replies, which stand for "not set".
    drop_placeholders: Callable[[Doc], Doc] = lambda spec: spec
    # For `undrift import`: the paths, as `ignore-field-drift` takes them, whose values an auto scaler sets.
    scaled_paths: Callable[[Api, Observed], Iterable[str]] = lambda *_: ()
    # Given the spec and the resource: the values in which they differ, and that a scaler may have set.
    scalable: Callable[[Doc, Observed], Iterable[Scalable]] = lambda *_: ()
    # True if the resource is a snapshot of the resource that it is part of, and so holds that resource's secrets.
    is_snapshot: bool = False
    # Status fields that references may take, and spec fields by their API names.
    exports: tuple[str, ...] = ()
    # Members with a part that cannot change, for which their facet raises Refused.
    partly_fixed: tuple[str, ...] = ()
    # Members that a create may go without in a cycle of references, besides those that grant access.
    deferrable: tuple[str, ...] = ()
    # Gives (kind, name) for each resource whose rights a write borrows, or to which it adds a part, besides those that
    # `Privilege.by_reference` covers. The spec may lack any field.
    uses: Callable[[Doc], Iterable[tuple[str, str | None]]] = lambda _: ()
    # Reads (kind, name) for each role with which the resource's parts act, although its own spec does not name it.
    # Whoever owns the resource can put those parts to use, so an adoption checks these too.
    uses_of_parts: Callable[[Api, Observed], Iterable[tuple[str, str | None]]] = lambda *_: ()
    # AWS refuses its delete while another resource uses it.
    is_held_by_users: bool = False
    # Names what would be lost with the resource, such as messages, or gives None. A replaced one is kept until empty.
    contents: Callable[[Observed], str | None] | None = None
    watch: Watch = field(default_factory=Watch)

    @cached_property
    def create_only(self) -> tuple[str, ...]:
        return tuple(path for path, rule in self.rules.items() if rule.create_only)

    @cached_property
    def create_fields(self) -> tuple[str, ...]:
        carried = (facet for facet in self.facets if facet.at_create)
        return (*self.create_only, *(name for facet in carried for name in (*facet.fields, *facet.options)))

    @cached_property
    def schema(self) -> Struct:
        members = (*self.create_only, *(name for facet in self.facets for name in (*facet.fields, *facet.options)))
        rules = {TAGS: Rule(type=Tags()), **self.rules}
        return build_schema(service_model(self.service.client), self.creates, members, rules)

    @property
    def empty_for(self) -> str:
        return f"{self.service.lag} seconds" if self.contents else ""

    @property
    def assigns_id(self) -> bool:
        return isinstance(self.identity, Assigned)

    @property
    def existing_match(self) -> ExistingMatch | None:
        return self.identity.existing_match if isinstance(self.identity, Assigned) else None

    @property
    def series(self) -> Series | None:
        return self.identity.series if isinstance(self.identity, Assigned) else None

    @property
    def is_versioned(self) -> bool:
        return self.series is not None

    @property
    def taggable(self) -> bool:
        return any(TAGS in facet.fields for facet in self.facets)

    @property
    def is_found_by_tag(self) -> bool:
        """Whether a resource with an assigned id can be found again by its tags."""
        return self.taggable

    @property
    def identifying_fields(self) -> tuple[str, ...]:
        return self.create_only

    @property
    def has_composite_name(self) -> bool:
        return isinstance(self.identity, Named) and callable(self.identity.source)

    @property
    def options(self) -> frozenset[str]:
        return frozenset(name for facet in self.facets for name in facet.options)

    @property
    def compared_whole(self) -> frozenset[str]:
        return frozenset(name for facet in self.facets if facet.compare for name in facet.fields)

    @cached_property
    def read_operations(self) -> frozenset[str]:
        of_extras = (each.reads for each in self.watch.extras)
        return frozenset(self.reads).union(*(facet.reads for facet in self.facets), *of_extras)

    @property
    def event_names(self) -> frozenset[str]:
        return super().event_names.union(*(each.writes for each in self.watch.extras))

    @cached_property
    def write_operations(self) -> frozenset[str]:
        return frozenset((self.creates, *self.other_creates, *self.deletes)).union(
            *(facet.writes for facet in self.facets)
        )

    def driver(self, context: ReconcileContext) -> Driver[Any]:
        from undrift.drivers.sdk.driver import SdkDriver

        return SdkDriver(context, self)

    def write_only_digests(self, spec: Doc) -> dict[str, str]:
        """By create-only field, a digest of what AWS never shows of it."""
        return {name: digest(spec.get(name)) for name in self.create_only if self.rules[name].write_only}

    def delete_calls(self, api: Api, observed: Observed) -> Iterable[Call]:
        if self.delete:
            return self.delete(api, observed)
        (operation,) = self.deletes
        return [Call(operation, observed.handle)]

    def writers(self) -> Mapping[str, tuple[str, ...]]:
        return {"": self.deletes} | {name: facet.writes for facet in self.facets for name in facet.fields}

    def fold(self, key: str) -> str:
        return key.lower() if isinstance(self.identity, Named) and self.identity.ignore_case else key

    def with_name(self, spec: Doc, name: str) -> Doc:
        source = self.identity.source if isinstance(self.identity, Named) else None
        return {source: name} | spec if isinstance(source, str) else spec

    def without_placeholders(self, spec: Doc) -> Doc:
        return self.drop_placeholders(spec)

    def resource_name(self, spec: Doc, policy: ManagementPolicy) -> str | None:
        if policy.key or isinstance(self.identity, Assigned):
            return policy.key
        source = self.identity.source
        is_known = not any(links_in(pick(spec, [source] if isinstance(source, str) else self.create_only)))
        return self.identity.key(spec) if is_known else None

    def held_name(self, external: External) -> str | None:
        is_generated = external.claim and external.stands_for
        return (
            self.claim(external.ref.environment, external.stands_for)
            if is_generated and external.ref
            else external.claim
        )

    def problems(self, resource: ResourceId, spec: Doc, policy: ManagementPolicy) -> Iterator[Problem]:
        for path in secret_paths(spec):
            if path[0] in self.identifying_fields and isinstance(self.schema.fields[str(path[0])].type, Scalar):
                message = "is part of what identifies the resource, so it cannot hold a secret"
                yield Problem(("spec", self.schema.spell(*path)), message)
        if policy.key:
            yield from self._other_name(spec, policy.key, policy)
        elif policy.never_creates and not self._is_identified(spec, policy):
            yield Problem(ANNOTATIONS, f"{ADOPTION_FIELDS} must say which one, as {self.inventory.example}")

    def _other_name(self, spec: Doc, given: str, policy: ManagementPolicy) -> Iterator[Problem]:
        """Report a spec and adoption fields that give different names.

        The resource would be created under one name, and looked for under the other.
        """
        if isinstance(self.identity, Assigned) or (self.has_composite_name and policy.never_creates):
            return
        if (name := self.identity.key(spec)) and self.fold(name) != self.fold(given):
            source = self.identity.source
            other = f"spec.{self.schema.spell(source)}" if isinstance(source, str) else f"the spec's {name}"
            yield Problem((*ANNOTATIONS, ADOPTION_FIELDS), f"names another resource than {other}")

    def _is_identified(self, spec: Doc, policy: ManagementPolicy) -> bool:
        if isinstance(self.identity, Assigned):
            # A resource that undrift has made may be put under observation without an id.
            return policy.observe
        if isinstance(self.identity.source, str):
            return self.identity.source in spec
        return all(name in spec for name in self.create_only if self.schema.fields[name].required)

    def has_resource(self, external: External) -> bool:
        return bool(external.existed or external.creation) and not (external.is_released or external.is_foreign)

    def delete_accepted(self, external: External) -> bool:
        operation = external.last.operations.get(Verb.DELETE)
        is_to_go = external.is_deleting and external.deletion_policy is DeletionPolicy.DELETE
        # A slow call, such as the removal of a table's replica, only prepares for the delete.
        return is_to_go and operation is not None and operation.stage is Stage.ACCEPTED and not operation.slow

    def classify_error(self, failure: CallFailed) -> OnError:
        rules = (*self.errors, OnError((INVALID_REQUEST,), Verdict.TERMINAL))
        return next((rule for rule in rules if rule.matches(failure)), OnError((failure.code,), Verdict.RETRY))
