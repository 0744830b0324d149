"""Every setting of a deployment, and the checks of their values. docs/reference/settings.md explains each."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from fnmatch import fnmatchcase
from typing import Literal

from aws_cdk import Token

from undrift.config.policy import IAM_PATH, WAIVED, DeploymentPolicy, NamespaceRole
from undrift.config.roles import role_groups
from undrift.drivers.registry import KINDS
from undrift.model.ids import CLUSTER, NAMESPACE
from undrift.model.problems import suggestion
from undrift_cdk.type_patterns import enabling_nothing

# What CloudWatch Logs accepts.
LOG_DAYS = (1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653)
REGION = r"[a-z]{2,4}(-[a-z]+)+-\d+"
_ARN = r"arn:[a-z-]+"
_NAME = r"[\w+=,.@/-]+"
_POLICY = rf"({_ARN}:iam::(\d{{12}}|aws):policy/)?{_NAME}", "a managed policy's name or ARN"
_NAMESPACES = r"[a-z0-9*-]+", "a namespace, where * is a wildcard"
# A name or pattern without a port, or an IPv6 address.
_HOST = r"[\w*.-]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:]*", "a host, such as broker.internal or *.internal"
_TEXTS = {
    "stack_name": (r"[A-Za-z][A-Za-z0-9-]{0,79}", "up to 80 letters, digits and hyphens, beginning with a letter"),
    "role_boundary": _POLICY,
    "permissions_boundary": _POLICY,
    "kms_key_arn": (
        rf"{_ARN}:kms:{REGION}:\d{{12}}:key/(mrk-[0-9a-f]{{32}}|[0-9a-f-]{{36}})",
        "a key's ARN, not an alias",
    ),
    "alarm_topic_arn": (rf"{_ARN}:sns:{REGION}:\d{{12}}:[\w-]+", "a standard topic's ARN"),
    "trail": ("existing|create", "existing or create"),
}
_LISTS = {
    "pass_roles": (rf"({_ARN}:iam::\d{{12}}:role/)?[\w+=,.@/*-]+", "a role's name or ARN, where * is a wildcard"),
    "adopt_namespaces": _NAMESPACES,
    "regions": (REGION, "a region"),
    "subnet_ids": (r"subnet-[0-9a-f]+", "a subnet's id"),
    "security_group_ids": (r"sg-[0-9a-f]+", "a security group's id"),
    "writers": (f"{CLUSTER}|{NAMESPACE.pattern}", "a namespace"),
    "break_glass_roles": (r"[\w+=.@:/-]+", "a role's name or ARN"),
    "plain_http_brokers": _HOST,
    "unverified_tls_brokers": _HOST,
    "kinds": (r"[\w.]+", "a kind"),
    "cloud_control_types": (r"AWS::\w+::[\w*]+", "a type such as AWS::Kinesis::Stream, where * may follow the service"),
    "allow": (r"[\w.*]+(:[!-~]+)?", "the name of an opt-in, where * is a wildcard"),
}
_RANGES = {
    "resync_seconds": (1, 10**9),
    "concurrency": (2, 1000),
    "history_days": (1, 36_500),
    "log_days": (1, 3653),
    "revisions": (2, 100),
}


class SettingsError(ValueError):
    """Invalid settings. The message has a line for each setting that is wrong."""


@dataclass(frozen=True, kw_only=True)
class Settings(DeploymentPolicy):
    resync_seconds: int = 3600
    concurrency: int = 4
    log_days: int = 30
    history_days: int = 90
    revisions: int = 10
    permissions_boundary: str = ""
    subnet_ids: Sequence[str] = ()
    security_group_ids: Sequence[str] = ()
    alarm_topic_arn: str = ""
    trail: Literal["existing", "create"] = "existing"
    dashboard: bool = True
    writers: Sequence[str] = ("default",)
    break_glass_roles: Sequence[str] = ()
    plain_http_brokers: Sequence[str] = ()
    unverified_tls_brokers: Sequence[str] = ()

    def __post_init__(self) -> None:
        malformed = [
            f"{key_of(each.name)}: {why}"
            for each in fields(self)
            for why in _malformed(each.name, getattr(self, each.name))
        ]
        if problems := malformed or list(self._contradictions()):
            raise SettingsError("\n".join(problems))

    @property
    def needs_environment(self) -> bool:
        """Whether the hub's account and region must be known at synthesis: for spokes, or to name further roles."""
        return self.may_have_spokes or bool(role_groups(self.enabled(KINDS)))

    def _contradictions(self) -> Iterator[str]:
        if self.manages_iam and not (self.role_boundary or self.read_only):
            yield (
                "undrift:roleBoundary: the IAM kinds need a policy that bounds every role which undrift creates. "
                f'"{WAIVED}" waives that, and makes whoever may write a manifest an administrator'
            )
        accounts = {each.account for each in self.namespace_roles.values()}
        for name in ("permissions_boundary", "role_boundary"):
            if (owner := re.match(rf"{_ARN}:iam::(\d+):", getattr(self, name))) and accounts - {owner[1]}:
                yield f"{key_of(name)}: a policy serves only its own account; give its name, and have it in each"
        for each in self.namespace_roles.values():
            if re.search(f":role{IAM_PATH}.*/", each.role_arn):
                yield f"undrift:namespaceRoles: undrift makes roles in {IAM_PATH} itself, not {each.role_arn}"
        yield from (f"undrift:allow: {why}" for each in self.allow for why in _allowing_nothing(each))
        yield from (f"undrift:cloudControlTypes: {why}" for why in enabling_nothing(self.cloud_control_types))
        if bool(self.subnet_ids) != bool(self.security_group_ids):
            yield "undrift:subnetIds and undrift:securityGroupIds: give both, or neither"


def _allowing_nothing(given: str) -> Iterator[str]:
    """Why an entry of `undrift:allow` could match no opt-in. One whose name has no dot has a setting of its own."""
    opt_ins = {each.name: each for kind in KINDS.values() for each in kind.opt_ins if "." in each.name}
    name, colon, _ = given.partition(":")
    if not any(fnmatchcase(each, name) for each in opt_ins):
        yield f"there is no opt-in {name}{suggestion(name, list(opt_ins))}"
    elif name in opt_ins and opt_ins[name].qualifier and not colon:
        yield f"{name} allows values one by one; write {name}:VALUE, where * is a wildcard"
    elif name in opt_ins and colon and not opt_ins[name].qualifier:
        yield f"{name} takes no value; leave out the colon and what follows it"


def key_of(name: str) -> str:
    """A setting's key in cdk.json."""
    return "undrift:" + re.sub(r"_(\w)", lambda letter: letter[1].upper(), name)


def _malformed(name: str, value: object) -> Iterator[str]:
    if name in _TEXTS:
        yield from () if value == "" == getattr(Settings, name) else _text(value, *_TEXTS[name])
    elif name in _LISTS:
        found = list(_list(value, *_LISTS[name]))
        yield from found or (_kinds(value) if name == "kinds" and isinstance(value, Sequence) else ())
    elif name in _RANGES:
        yield from _number(name, value)
    elif name in ("cross_namespace_references", "namespace_roles"):
        yield from _by_namespace(name, value)
    elif not isinstance(value, bool):
        yield f"expected true or false, not {value!r}"


def _text(value: object, form: str, what: str) -> Iterator[str]:
    if not (isinstance(value, str) and (re.fullmatch(form, value, re.ASCII) or Token.is_unresolved(value))):
        yield f"expected {what}, not {value!r}"


def _list(value: object, form: str, what: str) -> Iterator[str]:
    if not isinstance(value, list | tuple):
        yield f"expected a list, not {value!r}"
        return
    for each in value:
        yield from _text(each, form, what)


def _number(name: str, value: object) -> Iterator[str]:
    least, most = _RANGES[name]
    if name == "log_days" and (type(value) is not int or value not in LOG_DAYS):
        yield f"expected one of {', '.join(map(str, LOG_DAYS))}, not {value!r}"
    elif type(value) is not int or not least <= value <= most:
        yield f"expected a whole number from {least} to {most}, not {value!r}"


def _kinds(given: Sequence[str]) -> Iterator[str]:
    known = ["all", "default", *KINDS, *(each.partition(".")[0] for each in KINDS)]
    if not given:
        yield "expected at least one kind"
    for each in (each for each in given if each not in known):
        yield f"there is no kind or service {each}{suggestion(each, known)}"


def _by_namespace(name: str, value: object) -> Iterator[str]:
    if not isinstance(value, Mapping):
        yield f"expected an object with a member for each namespace, not {value!r}"
        return
    for namespace, each in value.items():
        if name == "cross_namespace_references":
            yield from (*_text(namespace, *_NAMESPACES), *_list(each, *_NAMESPACES))
        elif not isinstance(each, NamespaceRole):
            yield f"expected a roleArn and an externalId for {namespace}, not {each!r}"
        else:
            yield from _text(namespace, NAMESPACE.pattern, "a namespace")
            # The name of the matching role for planners is eight characters longer, and IAM allows 64.
            form = rf"{_ARN}:iam::\d{{12}}:role/({_NAME}/)?[\w+=,.@-]{{1,56}}"
            if not (isinstance(each.role_arn, str) and re.fullmatch(form, each.role_arn, re.ASCII)):
                yield f"expected the ARN of a role with a name of up to 56 characters, not {each.role_arn!r}"
            yield from _text(each.external_id, r"[\w+=,.@:/-]{2,1224}", "an external id of 2 or more characters")
