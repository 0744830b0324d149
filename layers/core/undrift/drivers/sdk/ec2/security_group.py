"""`ec2.SecurityGroup`.

EC2 splits, merges and respells the rules that it is given. So both sides are brought to a set of single rules, each
with one peer, and only the rules that differ are touched.
"""

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from undrift.aws.api import Api, Call
from undrift.diff.compare import Difference
from undrift.drivers.sdk import ec2
from undrift.drivers.sdk.declaration import Blocked, Change, Facet, SdkKind, View
from undrift.drivers.sdk.origin import Origin
from undrift.drivers.services import EC2
from undrift.manifest.kind import Events, Grant, event_alias
from undrift.model.observed import Available, Observed, Unreadable
from undrift.model.problems import Problem, some_of
from undrift.model.values import Doc, Json, compact, pick
from undrift.schema.scalars import coerce
from undrift.schema.shapes import Rule
from undrift.schema.types import CIDR, KEEP, Pattern, Reference

_MISSING = ("InvalidGroup.NotFound",)
_TYPE = ec2.Ec2Type("security-group", "DescribeSecurityGroups", "SecurityGroups", "GroupId", r"sg-[0-9a-f]+", _MISSING)
_DIRECTIONS = ("Ingress", "Egress")
_PROTOCOLS = {"1": "icmp", "6": "tcp", "17": "udp", "58": "icmpv6", "all": "-1"}
# EC2 drops the ports of any other protocol.
_WITH_PORTS = ("icmp", "icmpv6", "tcp", "udp")
# Each list of peers in a permission: the member that names a peer there, and in a rule that EC2 describes.
_PEERS = {
    "IpRanges": ("CidrIp", "CidrIpv4"),
    "Ipv6Ranges": ("CidrIpv6", "CidrIpv6"),
    "PrefixListIds": ("PrefixListId", "PrefixListId"),
    "UserIdGroupPairs": ("GroupId", "ReferencedGroupInfo"),
}
_TEXT = Pattern(r"[\w .:/()#,@\[\]+=&;{}!$*-]{0,255}", "up to 255 letters, digits, spaces and ._-:/()#,@[]+=&;{}!$*")
# The quota of rules in a group, times that of groups on a network interface, cannot be raised above this.
_MOST_RULES = 1000
_SHOWN = (
    *("CidrIpv4", "CidrIpv6", "Description", "FromPort", "IpProtocol", "IsEgress", "PrefixListId"),
    *("SecurityGroupRuleId", "Tags", "ToPort"),
)


class _Single(NamedTuple):
    protocol: str
    from_port: int
    to_port: int
    peers: str
    peer: str

    @classmethod
    def of(cls, rule: Doc, peers: str, peer: str) -> "_Single":
        protocol = _PROTOCOLS.get(rule["IpProtocol"].lower(), rule["IpProtocol"].lower())
        ports = rule if protocol in _WITH_PORTS else {}
        peer = coerce(CIDR, peer) if peers.endswith("Ranges") else peer
        return cls(protocol, ports.get("FromPort", -1), ports.get("ToPort", -1), peers, peer)

    def in_words(self, direction: str) -> str:
        ports = f" {self.from_port}" if self.from_port == self.to_port else f" {self.from_port}-{self.to_port}"
        if self.protocol.startswith("icmp"):
            ports = f" type {self.from_port} code {self.to_port}"
        traffic = "all traffic" if self.protocol == "-1" else self.protocol
        if self.protocol in _WITH_PORTS and self.from_port != -1:
            traffic += ports
        return f"{traffic} {'from' if direction == 'Ingress' else 'to'} {self.peer}"

    def permission(self, details: Doc) -> Doc:
        ports = {"FromPort": self.from_port, "ToPort": self.to_port} if self.protocol in _WITH_PORTS else {}
        return {"IpProtocol": self.protocol, **ports, self.peers: [{_PEERS[self.peers][0]: self.peer, **details}]}


def _read(api: Api, key: str, _: Doc) -> Observed | None:
    group = _TYPE.describe(api, key)
    if group is None:
        return None
    rules = api.read_all("DescribeSecurityGroupRules", "SecurityGroupRules", **ec2.filters(group_id=key))
    shown = [compact(pick(rule, _SHOWN)) for rule in sorted(rules, key=lambda rule: rule["SecurityGroupRuleId"])]
    spec = {"rules": rules, "IngressRules": group.get("IpPermissions"), "EgressRules": group.get("IpPermissionsEgress")}
    return _TYPE.observed(api, group, spec, {"Id": key, "Rules": shown}, Available())


def _read_named_peers(direction: str, api: Api, view: View) -> Doc:
    """EC2 describes a peer by its id alone, so those that the manifest gives by name are looked up."""
    pairs = (pair for rule in view.spec.get(f"{direction}Rules", ()) for pair in rule.get("UserIdGroupPairs", ()))
    found = {}
    for name in sorted({pair["GroupName"] for pair in pairs if pair.get("GroupName") and not pair.get("GroupId")}):
        search = ec2.filters(vpc_id=view.observed.spec["VpcId"], group_name=name)
        if not (groups := api.read_all("DescribeSecurityGroups", "SecurityGroups", **search)):
            return {f"{direction}Rules": Unreadable(f"the VPC has no security group named {name}")}
        found[f"group named {name}"] = groups[0]["GroupId"]
    return found


def _wanted(direction: str, change: Change) -> dict[_Single, Doc]:
    """Each rule, with its description and its peer's account."""
    facts, wanted = change.observed.facts, {}
    for rule in change.spec.get(f"{direction}Rules", ()):
        for peers, (member, _) in _PEERS.items():
            for entry in rule.get(peers, ()):
                # A pair that names no group stands for this security group.
                peer = entry.get(member) or facts.get(f"group named {entry.get('GroupName')}", facts["GroupId"])
                wanted[_Single.of(rule, peers, str(peer))] = compact(pick(entry, ("Description", "UserId")))
    return wanted


def _found(direction: str, rules: list[Doc]) -> dict[_Single, Doc]:
    found = {}
    for rule in (each for each in rules if each["IsEgress"] == (direction == "Egress")):
        peers, peer = next((peers, rule[member]) for peers, (_, member) in _PEERS.items() if rule.get(member))
        # A group of another account is described as account/id.
        found[_Single.of(rule, peers, peer["GroupId"].rpartition("/")[2] if isinstance(peer, dict) else peer)] = rule
    return found


def _compare(direction: str, change: Change) -> Iterator[Difference]:
    want, have = (
        sorted((*single, rule.get("Description", "")) for single, rule in rules.items())
        for rules in (_wanted(direction, change), _found(direction, change.observed.facts["rules"]))
    )
    if want != have:
        yield Difference((f"{direction}Rules",), want, have)


def _describe(direction: str, difference: Difference, *_: object) -> tuple[Json, Json]:
    def in_words(rules: list[Json] | None) -> Iterator[str]:
        for rule in rules or ():
            for *single, description in _singles_of(rule) if isinstance(rule, dict) else [rule]:
                yield _Single(*single).in_words(direction) + (f" ({description})" if description else "")

    return list(in_words(difference.have)), list(in_words(difference.want))


def _singles_of(rule: Doc) -> Iterator[tuple[Json, ...]]:
    """A rule of a group that does not exist yet, in the form that `_compare` gives."""
    for peers, (member, _) in _PEERS.items():
        for entry in rule.get(peers, ()):
            peer = entry.get(member) or entry.get("GroupName") or "this group"
            yield (*_Single.of(rule, peers, peer), entry.get("Description", ""))


def _write(direction: str, change: Change) -> Iterator[Call]:
    want, have = _wanted(direction, change), _found(direction, change.observed.facts["rules"])
    added = [single.permission(details) for single, details in want.items() if single not in have]
    described = [
        single.permission(details)
        for single, details in want.items()
        if single in have and details.get("Description", "") != have[single].get("Description", "")
    ]
    # With no room for both, old rules go first, if the new ones then fit.
    full = change.last_error == "RulesPerSecurityGroupLimitExceeded" and len(want) <= len(have)
    if added and not full:
        yield change.call(f"AuthorizeSecurityGroup{direction}", IpPermissions=added)
    if described:
        yield change.call(f"UpdateSecurityGroupRuleDescriptions{direction}", IpPermissions=described)
    if removed := [rule["SecurityGroupRuleId"] for single, rule in have.items() if single not in want]:
        yield change.call(f"RevokeSecurityGroup{direction}", SecurityGroupRuleIds=removed, removes=True)


def _delete(api: Api, group: Observed) -> Iterator[Call]:
    key = group.handle["GroupId"]
    # Checked first: revoking rules from a group that then cannot be deleted would only cut off its members.
    if members := api.read_all("DescribeNetworkInterfaces", "NetworkInterfaces", **ec2.filters(group_id=key)):
        raise Blocked(f"still used by {some_of([each['NetworkInterfaceId'] for each in members])}")
    # Groups that name each other can be deleted only once they no longer do.
    for direction in _DIRECTIONS:
        rules = _found(direction, group.spec["rules"]).items()
        if ties := [r["SecurityGroupRuleId"] for s, r in rules if s.peers == "UserIdGroupPairs" and s.peer != key]:
            yield Call(f"RevokeSecurityGroup{direction}", {**group.handle, "SecurityGroupRuleIds": ties})
    yield Call("DeleteSecurityGroup", group.handle)


def _check(spec: Doc) -> Iterator[Problem]:
    for direction in _DIRECTIONS:
        for index, rule in enumerate(spec.get(f"{direction}Rules", ())):
            at = (f"{direction.lower()}Rules", index)
            if not any(rule.get(peers) for peers in _PEERS):
                yield Problem(at, "needs one of ipRanges, ipv6Ranges, prefixListIDs and userIDGroupPairs")
            if why := _fault_in_ports(rule):
                yield Problem(at, why)


def _fault_in_ports(rule: Doc) -> str | None:
    protocol = _PROTOCOLS.get(rule["IpProtocol"].lower(), rule["IpProtocol"].lower())
    ports = list(pick(rule, ("FromPort", "ToPort")).values())
    if protocol in ("icmp", "icmpv6") and not all(-1 <= port <= 255 for port in ports):
        return "fromPort and toPort are an ICMP type and code, from -1 to 255"
    if protocol not in ("tcp", "udp"):
        return None
    if len(ports) < 2:
        return "needs fromPort and toPort"
    return None if -1 <= ports[0] <= ports[1] <= 65_535 else "needs fromPort up to toPort, and toPort up to 65535"


def _check_new(spec: Doc) -> Iterator[Problem]:
    for member, name in (("GroupName", "name"), ("Description", "description")):
        if not re.fullmatch(_TEXT.regex, spec[member], re.ASCII):
            yield Problem((name,), f"must be {_TEXT.in_words}")
    if spec["GroupName"].startswith("sg-"):
        yield Problem(("name",), "cannot start with sg-")
    for direction in _DIRECTIONS:
        rules = spec.get(f"{direction}Rules", ())
        for peers, family in (("IpRanges", "IPv4"), ("Ipv6Ranges", "IPv6")):
            singles = {
                _Single.of(rule, peers, entry[_PEERS[peers][0]]) for rule in rules for entry in rule.get(peers, ())
            }
            if len(singles) > _MOST_RULES:
                limit = f"EC2 allows at most {_MOST_RULES:,} in each direction, and 60 unless the quota is raised"
                message = f"has {len(singles):,} {family} rules, counting one for each address range; {limit}"
                yield Problem((f"{direction.lower()}Rules",), message)


def _event_keys(request: Doc, response: Doc) -> Iterator[str]:
    yield from _TYPE.event_keys(request, response)
    # In a default VPC a call may give the group's name alone.
    if "groupName" in request and not request.get("groupId") and not response.get("groupId"):
        yield event_alias(request["groupName"])


def _rules_of(field: str) -> dict[str, Rule]:
    return {
        field: Rule(shape="AuthorizeSecurityGroupIngress.IpPermissions", grants_access=True),
        f"{field}.IpProtocol": Rule(required=True),
        **{f"{field}.{peers}.Description": Rule(pattern=_TEXT) for peers in _PEERS},
        f"{field}.IpRanges.CidrIp": Rule(type=CIDR, required=True),
        f"{field}.Ipv6Ranges.CidrIpv6": Rule(type=CIDR, required=True),
        f"{field}.PrefixListIds.PrefixListId": Rule(required=True),
        f"{field}.UserIdGroupPairs.GroupId": Rule(reference=Reference("groupRef", "ec2.SecurityGroup", "key")),
        f"{field}.UserIdGroupPairs.VpcId": Rule(reference=Reference("vpcRef", "ec2.VPC", "key")),
    }


def _facet(direction: str) -> Facet:
    return Facet(
        f"{direction.lower()} rules",
        (f"{direction}Rules",),
        partial(_write, direction),
        tuple(
            verb + direction
            for verb in ("AuthorizeSecurityGroup", "RevokeSecurityGroup", "UpdateSecurityGroupRuleDescriptions")
        ),
        partial(_read_named_peers, direction),
        at_create=False,
        compare=partial(_compare, direction),
        describe=partial(_describe, direction),
    )


def _why_provided(_: Api, group: Observed) -> str:
    if cluster := group.spec["Tags"].get("aws:eks:cluster-name"):
        return f"EKS has made it for the cluster {cluster}"
    return f"it is the default group of {group.spec.get('VpcId')}" if group.spec["GroupName"] == "default" else ""


KIND = SdkKind(
    service=EC2,
    name="SecurityGroup",
    identity=_TYPE.identity(),
    arns=("security-group/*", "security-group-rule/*", "vpc/*"),
    origin=Origin(why_provided=_why_provided),
    inventory=_TYPE.inventory("id"),
    read=_read,
    reads=("DescribeSecurityGroups", "DescribeSecurityGroupRules", "DescribeNetworkInterfaces"),
    creates="CreateSecurityGroup",
    create=lambda spec: compact(pick(spec, ("GroupName", "Description", "VpcId"))) | _TYPE.tagged(spec),
    delete=_delete,
    deletes=("DeleteSecurityGroup",),
    is_held_by_users=True,
    facets=(ec2.TAGGING.facet, *map(_facet, _DIRECTIONS)),
    rules={
        "GroupName": Rule(name="name", create_only=True),
        "Description": Rule(create_only=True),
        "VpcId": Rule(create_only=True, default=KEEP, reference=Reference("vpcRef", "ec2.VPC", "key")),
        **_rules_of("IngressRules"),
        **_rules_of("EgressRules"),
    },
    unique_fields=("VpcId", "GroupName"),
    errors=ec2.ERRORS,
    events=Events(
        _event_keys, also=("ModifySecurityGroupRules",), event_aliases=lambda group: [group.spec["GroupName"]]
    ),
    # The ARN of a VPC that is shared with this account has its owner's account.
    grants=(Grant(("ec2:CreateSecurityGroup",), ("arn:{partition}:ec2:*:*:vpc/*",)),),
    check=_check,
    check_new=_check_new,
    created_with_parts=True,
    changed_by={"id": ()},
)
