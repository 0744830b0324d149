"""What one deployment allows. The stack, the handlers and the CLI all go by this, so they always agree."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from fnmatch import fnmatchcase
from functools import cache
from typing import Self

from undrift.aws.models import global_region
from undrift.config.event_sources import GLOBAL_SOURCES, any_in_one_region, event_region, service_of
from undrift.manifest.kind import KindInfo, OptIn, Request
from undrift.manifest.reading import Manifest
from undrift.model.environment import Environment
from undrift.model.ids import CLUSTER
from undrift.model.problems import Problem
from undrift.model.tags import TAGS
from undrift.model.values import Doc, canonical, digest
from undrift.schema.links import links_in

# Every part of every deployment has this tag, and its roles and policies have this path.
STACK_TAG, IAM_PATH = "undrift/stack", "/undrift/"
# Every deployment's canary parameter is under this path. It is outside `/undrift/`, where manifests' secrets are.
CANARY_PATH = "/undrift-canary/"
# The value of `role_boundary` which says that roles need no boundary.
WAIVED = "none"
# What `default` stands for. It never grows, so that an upgrade gives the reconciler no rights in another service.
_DEFAULT_SERVICES = ("dynamodb", "ec2", "lambda", "s3", "sagemaker", "servicecatalog", "sfn", "sns", "sqs")
_GLOBAL_SERVICES = ("iam", "route53")
# Its kind is enabled type by type, so `all` does not include it.
_CLOUD_CONTROL = "cloudcontrol"
# The one opt-in that has a setting of its own.
_TABLE_REPLICAS = "tableReplicas"
# It leaves room in a role's name for the longest region and a label.
_LONGEST_STEM = 30


@dataclass(frozen=True)
class NamespaceRole:
    """The role as which a namespace's resources are read and changed."""

    role_arn: str
    external_id: str

    @property
    def account(self) -> str:
        return self.role_arn.split(":")[4]

    @property
    def is_made_by_undrift(self) -> bool:
        return f":role{IAM_PATH}" in self.role_arn

    @property
    def planner(self) -> Self:
        """The matching read-only role, which previews use."""
        return replace(self, role_arn=f"{self.role_arn}-planner")


@dataclass(frozen=True, kw_only=True)
class DeploymentPolicy:
    """docs/reference/settings.md explains each setting."""

    stack_name: str = "Undrift"
    kinds: Sequence[str] = ("default",)
    cloud_control_types: Sequence[str] = ()
    read_only: bool = False
    role_boundary: str = ""
    pass_roles: Sequence[str] = ()
    adopt_namespaces: Sequence[str] = ()
    cross_namespace_references: Mapping[str, Sequence[str]] = field(default_factory=dict)
    table_replicas: bool = False
    kms_key_arn: str = ""
    allow: Sequence[str] = ()
    regions: Sequence[str] = ()
    namespace_roles: Mapping[str, NamespaceRole] = field(default_factory=dict)

    def dumps(self) -> str:
        """The settings as JSON. Defaults are left out, as Lambda has room for only 4 KB of environment variables."""
        given, defaults = asdict(self), asdict(DeploymentPolicy())
        return canonical(
            {name: given[name] for name in defaults if canonical(given[name]) != canonical(defaults[name])}
        )

    @staticmethod
    @cache
    def loads(text: str) -> "DeploymentPolicy":
        """Unknown settings are ignored, because the stack may be newer than this release."""
        given = json.loads(text or "{}")
        roles = given.get("namespace_roles", {}).items()
        given["namespace_roles"] = {name: NamespaceRole(each["role_arn"], each["external_id"]) for name, each in roles}
        return DeploymentPolicy(
            **{each.name: given[each.name] for each in fields(DeploymentPolicy) if each.name in given}
        )

    def enables(self, kind_id: str) -> bool:
        service = kind_id.partition(".")[0]
        if service == _CLOUD_CONTROL:
            return bool(self.cloud_control_types)
        return not {"all", service, kind_id}.isdisjoint(self.kinds) or (
            "default" in self.kinds and service in _DEFAULT_SERVICES
        )

    def enabled(self, kinds: Mapping[str, KindInfo]) -> list[KindInfo]:
        """A kind that has several types gives a declaration for each type that is enabled."""
        found = (
            each for name in kinds if self.enables(name) for each in kinds[name].subtypes(self.cloud_control_types)
        )
        return [each for each in found if not each.why_refused]

    def why_disabled(self, kind: KindInfo) -> str | None:
        if kind.why_refused:
            return kind.why_refused
        if kind.subtype and not _matches(kind.subtype, self.cloud_control_types):
            return f"{kind.subtype} is not enabled in this deployment; add it to undrift:cloudControlTypes"
        return (
            None if self.enables(kind.id) else f"{kind.id} is not enabled in this deployment; add it to undrift:kinds"
        )

    def may_adopt(self, namespace: str) -> bool:
        return _matches(namespace, self.adopt_namespaces)

    def reaches(self, namespace: str) -> list[str]:
        """The patterns of the namespaces to which this one may refer."""
        others = self.cross_namespace_references.items()
        return [
            namespace,
            CLUSTER,
            *(each for name, listed in others if fnmatchcase(namespace, name) for each in listed),
        ]

    def may_refer(self, namespace: str, target: str) -> bool:
        return _matches(target, self.reaches(namespace))

    def passable(self, partition: str, account: str) -> list[str]:
        """The ARN patterns of the roles that may be passed to a service although undrift does not manage them."""
        return [iam_arn(partition, account, "role", each) for each in self.pass_roles]

    def may_pass(self, role_arn: str, environment: Environment) -> bool:
        return _matches(role_arn, self.passable(environment.partition, environment.account))

    def boundary(self, partition: str, account: str) -> str | None:
        return None if self.role_boundary in ("", WAIVED) else iam_arn(partition, account, "policy", self.role_boundary)

    def environment_of(self, namespace: str, hub: Environment) -> Environment:
        role = self.namespace_roles.get(namespace)
        return replace(hub, account=role.account) if role else hub

    def environment_for(self, manifest: Manifest, hub: Environment) -> Environment:
        environment = self.environment_of(manifest.id.namespace, hub)
        is_regional = manifest.region and not manifest.kind.service.is_global
        return replace(environment, region=str(manifest.region)) if is_regional else environment

    def accounts(self, hub_account: str) -> list[str]:
        return list(dict.fromkeys([hub_account, *(each.account for each in self.namespace_roles.values())]))

    @property
    def manages_iam(self) -> bool:
        return any(each == "all" or each.partition(".")[0] == "iam" for each in self.kinds)

    @property
    def has_global_kinds(self) -> bool:
        """Whether it has a service whose events appear in the partition's global region alone."""
        has_global_types = any(service_of(each) in GLOBAL_SOURCES for each in self.cloud_control_types)
        return has_global_types or any(each.partition(".")[0] in ("all", *_GLOBAL_SERVICES) for each in self.kinds)

    @property
    def stem(self) -> str:
        """What the names of the stack's parts begin with."""
        return shortened(self.stack_name, _LONGEST_STEM)

    def allows(self, opt_in: str) -> bool:
        return self.table_replicas if opt_in == _TABLE_REPLICAS else _matches(opt_in, self.allow)

    @property
    def may_have_spokes(self) -> bool:
        return bool(
            self.regions or self.namespace_roles or self.has_global_kinds or any_in_one_region(self.cloud_control_types)
        )

    def spokes(self, hub: Environment) -> list[Environment]:
        """Each environment, other than the hub, from which events must be forwarded."""
        regions = [hub.region, *self.regions, *([global_region(hub.partition)] if self.has_global_kinds else ())]
        regions += filter(None, (event_region(each, hub.partition) for each in self.cloud_control_types))
        environments = (
            Environment(hub.partition, account, each) for account in self.accounts(hub.account) for each in regions
        )
        return [each for each in dict.fromkeys(environments) if each != hub]

    @property
    def session_name(self) -> str:
        """The reconciler's session name in a namespace's role. undrift recognises its own events by this name."""
        return f"undrift-{self.stack_name}"[:64]

    def for_planner(self, hub_account: str) -> Self:
        """The policy for a preview, which reads the hub's account as the caller, and others as their planner roles."""
        roles = {name: each.planner for name, each in self.namespace_roles.items() if each.account != hub_account}
        return replace(self, namespace_roles=roles)

    def refusals(self, manifest: Manifest, hub: Environment) -> Iterator[Problem]:
        """The problems that do not depend on what AWS holds. Each names the setting that is in the way."""
        namespace, kind = manifest.id.namespace, manifest.kind
        if why := self.why_disabled(kind):
            yield Problem(("spec", "type") if kind.subtype else ("kind",), why)
        for target in sorted({link.target.namespace for link in links_in(manifest.spec)}):
            if not self.may_refer(namespace, target):
                advice = f"allow {namespace} to reach {target} in undrift:crossNamespaceReferences"
                yield Problem(("spec",), f"refers to the namespace {target}; {advice}")
        yield from self.reserved(kind, namespace, manifest.spec, kind.resource_name(manifest.spec, manifest.policy))
        if self.read_only or manifest.policy.observe:
            return
        if STACK_TAG in manifest.spec.get(TAGS, {}) or str(manifest.spec.get("Path")).startswith(IAM_PATH):
            yield Problem(("spec",), f"the tag {STACK_TAG} and the path {IAM_PATH} are for undrift's own stacks")
        for each in self._missing_opt_ins(manifest):
            advice = f"set undrift:{each.name}" if each.name == _TABLE_REPLICAS else f"add {each.name} to undrift:allow"
            yield Problem(("spec", kind.schema.spell(each.member)), f"{each.why}; {advice}")
        for name, value in self.imposed(manifest, hub).items():
            if manifest.spec.get(name, value) != value or any(path[0] == name for path in manifest.policy.ignored):
                yield Problem(
                    ("spec", kind.schema.spell(name)), f"is set to {value} by undrift:roleBoundary; leave it out"
                )

    def reserved(self, kind: KindInfo, namespace: str, spec: Doc, name: str | None) -> list[Problem]:
        """Why no setting would let this namespace have, or even read, such a resource."""
        return list(kind.reserved(Request(namespace, spec, name, self.stem, self.kms_key_arn)))

    def settings_to_admit(self, manifests: Sequence[Manifest]) -> dict[str, list[str]]:
        """The lists that would have to grow for all of these manifests, by the key of their setting."""
        disabled = [each.kind for each in manifests if self.why_disabled(each.kind) and not each.kind.why_refused]
        services = {kind.service.label for kind in disabled if not kind.subtype}
        opt_ins = {opt_in.name for each in manifests for opt_in in self._missing_opt_ins(each)} - {_TABLE_REPLICAS}
        lists = {
            "undrift:kinds": (self.kinds, services),
            "undrift:cloudControlTypes": (self.cloud_control_types, {kind.subtype for kind in disabled} - {""}),
            "undrift:allow": (self.allow, opt_ins),
        }
        return {key: [*present, *sorted(missing)] for key, (present, missing) in lists.items() if missing}

    def _missing_opt_ins(self, manifest: Manifest) -> list[OptIn]:
        spec = {} if self.read_only or manifest.policy.observe else manifest.spec
        needed = (each for each in manifest.kind.opt_ins if each.member in spec and each.applies(spec[each.member]))
        named = (replace(each, name=each.name_for(spec[each.member])) for each in needed)
        return [each for each in named if not self.allows(each.name)]

    def imposed(self, manifest: Manifest, hub: Environment) -> Doc:
        """The fields that the deployment declares on a manifest's behalf."""
        boundary = self.boundary(hub.partition, self.environment_of(manifest.id.namespace, hub).account)
        return {manifest.kind.boundary.member: boundary} if boundary and manifest.kind.boundary else {}


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, each) for each in patterns)


def shortened(name: str, length: int) -> str:
    return name if len(name) <= length else f"{name[: length - 7]}-{digest(name)[:6]}"


def iam_arn(partition: str, account: str, type_: str, given: str) -> str:
    """The ARN for a name in this account. An ARN, or a token that the CDK has yet to resolve, is returned as it is."""
    return given if given.startswith(("arn:", "${")) else f"arn:{partition}:iam::{account}:{type_}/{given}"
