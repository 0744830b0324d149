"""Whether a Kubernetes object belongs to another API group.

In doubt it does not, because `--prune` takes a skipped manifest for one that was removed.
"""

import re
from difflib import SequenceMatcher
from functools import cache, lru_cache

from undrift.drivers.registry import KINDS
from undrift.drivers.services import CLOUD_CONTROL, SERVICES
from undrift.manifest.annotations import GROUP
from undrift.model.problems import Invalid, Problem
from undrift.model.templates import OPENING
from undrift.model.values import Doc, Json, mapping_in

_API_VERSION = re.compile(r"(?:([a-z0-9.-]+)/)?(v\d+\w*)")
# Any other group must have a dot in it.
_BUILT_IN = ("apps", "autoscaling", "batch", "extensions", "policy", "skaffold")
# Crossplane's groups begin as ACK's do, and have kinds of the same names.
_CROSSPLANE = (".crossplane.io", ".upbound.io")
_ACK_RUNTIME = {
    "AdoptedResource": f"put {GROUP}/adoption-policy on the resource's own manifest instead",
    "FieldExport": "read the value with `undrift get KIND/NAME -o json`, and remove this",
    "IAMRoleSelector": "undrift acts with its own role, in its own account; remove this if that is right",
}


def is_foreign(document: Doc) -> bool:
    """Whether a document belongs to another API. Raises Invalid if it is in no group that undrift reads either."""
    version, kind = document.get("apiVersion"), document.get("kind")
    if version is None and kind is None and _is_template(document):
        advice = "give each resource a cloudcontrol.Resource, with Type as spec.type and Properties as spec.properties"
        raise Invalid(Problem((), f"this is CloudFormation's template format, not a manifest; {advice}"))
    if _is_meant_for_cloud_control(document):
        _check_cloud_control(version, kind)
        return False
    # Many APIs have a kind named `Resource`, so that name alone says nothing.
    same_kind = _versions_with(kind) if isinstance(kind, str) and kind not in CLOUD_CONTROL.kinds else []
    if (version, kind) == ("v1", "Secret") and "spec" not in document:
        # Kubernetes' own, whose name one of ACK's kinds shares. Only ACK's has a spec.
        return True
    if version is None and same_kind:
        raise Invalid(Problem(("apiVersion",), f"is required; did you mean {' or '.join(same_kind)}?"))
    if not (isinstance(version, str) and isinstance(kind, str)):
        return False
    group = version.partition("/")[0]
    if group == GROUP and not same_kind:
        advice = f"; {_ACK_RUNTIME[kind]}" if kind in _ACK_RUNTIME else ""
        raise Invalid(Problem(("kind",), f"undrift has no kind {kind}{advice}"))
    if re.fullmatch(rf"[a-z0-9]+\.{re.escape(GROUP)}", group) or group in _supported_groups():
        return False
    if _is_another_api(version, kind, bool(same_kind)):
        return True
    service, _, domain = group.lower().partition(".")
    guesses = same_kind or [f"{service}.{GROUP}/v1alpha1"] * _alike(domain, GROUP)
    advice = f"; did you mean {' or '.join(guesses)}?" if guesses else ""
    raise Invalid(Problem(("apiVersion",), f"{version} is not an API that has a {kind}{advice}"))


def _is_template(document: Doc) -> bool:
    """Whether it is a CloudFormation template, its `Resources`, or one of those."""
    entries = [document, *document.values(), *mapping_in(document, "Resources").values()]
    return any(isinstance(each, dict) and "::" in str(each.get("Type")) for each in entries)


def _is_meant_for_cloud_control(document: Doc) -> bool:
    """Whether its group, or else its spec, shows that. Either is enough, so that one typo does not hide it."""
    group = str(document.get("apiVersion")).partition("/")[0].lower()
    if group.endswith(_CROSSPLANE):
        return False
    if _alike(group, str(CLOUD_CONTROL.api_version).partition("/")[0]):
        return True
    spec = {key.lower(): value for key, value in mapping_in(document, "spec").items()}
    has_its_spec = spec.keys() <= {"type", "properties"} and str(spec.get("type")).startswith("AWS::")
    has_its_words = not {CLOUD_CONTROL.label, "undrift"}.isdisjoint(group.split("."))
    return document.get("kind") in CLOUD_CONTROL.kinds and (has_its_spec or has_its_words)


def _check_cloud_control(version: Json, kind: Json) -> None:
    if version != CLOUD_CONTROL.api_version:
        raise Invalid(Problem(("apiVersion",), f"must be {CLOUD_CONTROL.api_version}"))
    # A variable is filled in later.
    if kind not in CLOUD_CONTROL.kinds and OPENING not in str(kind):
        raise Invalid(Problem(("kind",), "must be Resource; a type such as AWS::Kinesis::Stream goes in spec.type"))


def _is_another_api(version: str, kind: str, has_same_kind: bool) -> bool:
    if not (match := _API_VERSION.fullmatch(version)):
        return False
    group = match[1] or ""
    if "." not in group:
        return not has_same_kind and (version == "v1" or group in _BUILT_IN)
    if group.endswith(_CROSSPLANE):
        return True
    service, _, domain = group.partition(".")
    near = GROUP in group or _alike(domain, GROUP) or _alike(group, GROUP)
    near = near or any(_alike(group, known) for known in _supported_groups() if not known.endswith(GROUP))
    return not near and f"{service}.{kind}" not in KINDS


@lru_cache(maxsize=1024)
def _alike(one: str, other: str) -> bool:
    """Whether two groups differ only by a few typos. AWS's other groups, such as `vpcresources.k8s.aws`, do not."""
    return SequenceMatcher(None, one, other).ratio() >= 0.8


@cache
def _versions_with(kind: str) -> list[str]:
    """The API versions that have a kind of this name. They are found by id, so that no other kind is loaded."""
    return [KINDS[each].api_version for each in KINDS if each.partition(".")[2] == kind]


@cache
def _supported_groups() -> frozenset[str]:
    return frozenset(service.api_version.partition("/")[0] for service in SERVICES if service.api_version)
