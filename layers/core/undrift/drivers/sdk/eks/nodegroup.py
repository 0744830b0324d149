"""`eks.Nodegroup`. Its desired size belongs to autoscalers, and each version update can replace every node."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from undrift.aws.api import Api, Call
from undrift.drivers.sdk import eks
from undrift.drivers.sdk.declaration import Change, Refused, SdkKind, View
from undrift.drivers.sdk.error_rules import OnError, Verdict
from undrift.drivers.sdk.facets import creating_linked_roles, passing_roles_to
from undrift.drivers.sdk.identity import Named
from undrift.drivers.services import EKS
from undrift.manifest.kind import Events, Grant, OptIn
from undrift.model.observed import Observed
from undrift.model.outcome import cannot_change
from undrift.model.paths import value_at
from undrift.model.problems import Problem
from undrift.model.values import Doc, canonical, compact, pick
from undrift.schema.shapes import Rule
from undrift.schema.types import BOOLEAN, KEEP, Pattern, Reference, one_of

_NAME, _SCALING, _ROLLOUT, _TEMPLATE = "nodegroupName", "scalingConfig", "updateConfig", "launchTemplate"
_DESIRED, _RELEASE = "desiredSize", "releaseVersion"
_COUNT, _SHARE = "maxUnavailable", "maxUnavailablePercentage"
_MANAGED_BY, _AUTOSCALER = "desired-size-managed-by", "external-autoscaler"
_TEMPLATES = "eks.launchTemplates"
_LOOKED_UP = ("Images", "KeyPairs", "LaunchTemplates", "LaunchTemplateVersions", "RouteTables", "SecurityGroups")


def _read(api: Api, key: str, _: Doc) -> Observed | None:
    handle = eks.part_handle(_NAME, key)
    if not (reply := api.find("DescribeNodegroup", eks.MISSING, **handle)):
        return None
    found = reply["nodegroup"] | pick(reply["nodegroup"].get(_SCALING, {}), [_DESIRED])
    status = ("createdAt", _DESIRED, "health", "modifiedAt", "resources", "status")
    return eks.observe(found, "nodegroupArn", handle, status)


def _without_scaled_size(_: Api, view: View) -> Doc:
    """Under ACK's annotation the declared size is only the first one, so not even an edit of it is a difference."""
    if view.observed.options.get(_MANAGED_BY) != _AUTOSCALER:
        return {}
    return {_SCALING: view.observed.spec.get(_SCALING, {}) | pick(view.spec.get(_SCALING, {}), [_DESIRED])}


def _scaling(change: Change) -> Doc:
    """A lower size ends nodes whatever their disruption budgets, so it is sent only for an edit or new bounds."""
    target, present = change.target[_SCALING], change.observed.status[_DESIRED]
    is_edited = any(each.path == (_SCALING, _DESIRED) for each in change.differences)
    size = min(max(target[_DESIRED] if is_edited else present, target["minSize"]), target["maxSize"])
    return pick(target, ("minSize", "maxSize")) | ({_DESIRED: size} if is_edited or size != present else {})


def _rollout(change: Change) -> Doc:
    """EKS takes a count or a percentage, and never both."""
    target = change.target.get(_ROLLOUT, {})
    limit = pick(change.spec.get(_ROLLOUT, {}), (_COUNT, _SHARE)) or pick(target, (_COUNT, _SHARE)) or {_COUNT: 1}
    return pick(target, ["updateStrategy"]) | limit


def _write_scaling(change: Change) -> Iterator[Call]:
    params = {name: _scaling(change) if name == _SCALING else _rollout(change) for name in change.changed}
    yield Call("UpdateNodegroupConfig", change.observed.handle | params, slow=True, once=True)


def _write_scheduling(change: Change) -> Iterator[Call]:
    labels, old_labels = (each.get("labels", {}) for each in (change.target, change.observed.spec))
    taints, old_taints = (each.get("taints", []) for each in (change.target, change.observed.spec))
    kept, old = {(each.get("key"), each.get("effect")) for each in taints}, set(map(canonical, old_taints))
    payloads: dict[str, Doc] = {
        "labels": {
            "addOrUpdateLabels": {key: value for key, value in labels.items() if old_labels.get(key) != value},
            "removeLabels": sorted(old_labels.keys() - labels.keys()),
        },
        "taints": {
            "addOrUpdateTaints": [each for each in taints if canonical(each) not in old],
            "removeTaints": [each for each in old_taints if (each.get("key"), each.get("effect")) not in kept],
        },
    }
    params = {name: {key: part for key, part in payloads[name].items() if part} for name in change.changed}
    yield Call("UpdateNodegroupConfig", change.observed.handle | params, slow=True, once=True)


def _write_version(change: Change) -> Iterator[Call]:
    """EKS fills in the cluster's version and the latest AMI, so what is not to change is sent as it is."""
    target, changed, image = change.target, change.changed, change.observed.spec.get("amiType", "")
    params = pick(target, {"version", _RELEASE}.intersection(changed))
    if image != "CUSTOM":
        params = pick(target, ["version"] if "version" in changed else ["version", _RELEASE]) | params
        if _RELEASE in changed and not image.startswith("BOTTLEROCKET"):
            params["version"] = ".".join(map(str, eks.numbers(target[_RELEASE])[:2]))
    if _TEMPLATE in changed:
        if any(each.path[0] == _TEMPLATE and each.path[1] != "version" for each in change.differences):
            raise Refused(cannot_change(f"which template spec.{_TEMPLATE} names"))
        params[_TEMPLATE] = pick(target[_TEMPLATE], ("id" if "id" in target[_TEMPLATE] else "name", "version"))
    force = {"force": change.observed.options.get("force-update-version") or None}
    yield Call("UpdateNodegroupVersion", change.observed.handle | compact(params | force), slow=True, once=True)


def _create(spec: Doc) -> Doc:
    """EKS shows a template's id and name, as an import then does, and takes only one of them."""
    template = spec.get(_TEMPLATE, {})
    return eks.create(spec | {_TEMPLATE: pick(template, ("id" if "id" in template else "name", "version"))})


def _scaled_paths(_: Api, group: Observed) -> list[str]:
    scaling = group.spec.get(_SCALING, {})
    return [f"spec.{_SCALING}.{_DESIRED}"] if scaling.get("minSize") != scaling.get("maxSize") else []


def _check(spec: Doc) -> Iterator[Problem]:
    sizes = list(pick(spec.get(_SCALING, {}), ("minSize", _DESIRED, "maxSize")).values())
    if sizes != sorted(sizes):
        yield Problem((_SCALING,), "must have minSize <= desiredSize <= maxSize")
    if {_COUNT, _SHARE} <= spec.get(_ROLLOUT, {}).keys():
        yield Problem((_ROLLOUT,), f"may have only one of {_COUNT} and {_SHARE}")
    if spec.get(_TEMPLATE) and not pick(spec[_TEMPLATE], ("id", "name")):
        yield Problem((_TEMPLATE,), "needs an id or a name")


KIND = SdkKind(
    service=EKS,
    name="Nodegroup",
    identity=Named(partial(eks.part_key, _NAME)),
    arns=("nodegroup/*", "cluster/*"),
    inventory=eks.named_parts("nodegroup", "ListNodegroups", "nodegroups"),
    read=_read,
    reads=("DescribeNodegroup", *eks.UPDATE_READS),
    creates="CreateNodegroup",
    create=_create,
    deletes=("DeleteNodegroup",),
    facets=(
        eks.TAGGING_WITH_TOKEN,
        replace(
            eks.updating("scaling", (_SCALING, _ROLLOUT), _write_scaling, "UpdateNodegroupConfig"),
            read=_without_scaled_size,
        ),
        eks.updating("labels and taints", ("labels", "taints"), _write_scheduling, "UpdateNodegroupConfig"),
        eks.updating("version", ("version", _RELEASE, _TEMPLATE), _write_version, "UpdateNodegroupVersion"),
    ),
    rules={
        **eks.PART_RULES,
        _NAME: Rule(name="name", pattern=eks.NAME, create_only=True),
        "nodeRole": eks.role_rule("nodeRoleRef", create_only=True),
        "subnets": Rule(create_only=True, reference=Reference("subnetRefs", "ec2.Subnet", "key")),
        **dict.fromkeys(("amiType", "diskSize", "instanceTypes"), Rule(default=KEEP, create_only=True)),
        "capacityType": Rule(default="ON_DEMAND", create_only=True),
        "remoteAccess": Rule(create_only=True),
        "remoteAccess.sourceSecurityGroups": Rule(
            reference=Reference("sourceSecurityGroupRefs", "ec2.SecurityGroup", "key")
        ),
        f"{_SCALING}.{_DESIRED}": Rule(default=KEEP, tolerates_drift=lambda *_: True),
        f"{_SCALING}.minSize": Rule(default=KEEP),
        # Putting back a maximum that someone has raised would end the nodes above it.
        f"{_SCALING}.maxSize": Rule(default=KEEP, disruptive=True),
        f"{_ROLLOUT}.{_COUNT}": Rule(default=lambda spec: None if value_at(spec, (_ROLLOUT, _SHARE)) else 1),
        f"{_ROLLOUT}.updateStrategy": Rule(default="DEFAULT"),
        "taints": Rule(closed=True),
        "version": Rule(pattern=eks.VERSION, default=KEEP, disruptive=True, tolerates=eks.is_at_least),
        _RELEASE: Rule(
            default=KEEP,
            disruptive=True,
            # A custom AMI's release is its id, which the template chooses.
            tolerates=lambda declared, found: found.startswith("ami-") or eks.is_at_least(declared, found),
        ),
        **dict.fromkeys((_TEMPLATE, f"{_TEMPLATE}.id", f"{_TEMPLATE}.name"), Rule(default=KEEP)),
        f"{_TEMPLATE}.version": Rule(
            pattern=Pattern(r"\d+", "a version's number, as EKS does not follow $Latest or $Default"),
            default=KEEP,
            disruptive=True,
        ),
    },
    errors=(
        # The cluster's own upgrade may be in the same apply.
        OnError(("InvalidParameterException",), Verdict.RETRY, ("Kubernetes version",), retry_for=3600),
        *eks.ERRORS,
    ),
    events=Events(partial(eks.event_keys, "nodegroup", _NAME)),
    grants=(
        passing_roles_to("eks"),
        eks.READING_ROLES,
        creating_linked_roles("eks-nodegroup"),
        # EKS checks the network with the caller's rights, and that the caller could launch the template itself.
        Grant(tuple(f"ec2:Describe{each}" for each in (*_LOOKED_UP, "Subnets", "Vpcs"))),
        Grant(("ec2:RunInstances",), ("arn:{partition}:ec2:*:*:*",), opt_in=_TEMPLATES),
        Grant(
            ("ec2:CreateTags",),
            ("arn:{partition}:ec2:*:{account}:*",),
            {"StringEquals": {"ec2:CreateAction": "RunInstances"}},
            opt_in=_TEMPLATES,
        ),
    ),
    opt_ins=(OptIn(_TEMPLATES, _TEMPLATE, "can be any template of the account, with its user data and its disks"),),
    annotations={_MANAGED_BY: one_of("ack-eks-controller", _AUTOSCALER), "force-update-version": BOOLEAN},
    check=_check,
    scaled_paths=_scaled_paths,
    part_of=eks.CLUSTER,
    partly_fixed=(_TEMPLATE,),
    changed_by=dict.fromkeys(("createdAt", "resources"), ()),
)
