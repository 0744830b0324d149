"""A table's settings: its policy, stream, encryption, time to live, backups and contributor insights."""

from collections.abc import Callable, Iterator

from undrift.aws.api import Api, Call
from undrift.aws.errors import CallFailed
from undrift.diff.compare import Difference
from undrift.drivers.sdk.declaration import PHASE, Change, Facet, Refused, View
from undrift.drivers.sdk.dynamodb import ENCRYPTION, INCOMPLETE, KEY, STREAM
from undrift.drivers.sdk.key_aliases import describe_key
from undrift.model.observed import Busy, Unreadable
from undrift.model.outcome import Terminal
from undrift.model.values import Doc, compact, pick

POLICY, TTL, BACKUPS, INSIGHTS = "ResourcePolicy", "TimeToLive", "ContinuousBackups", "ContributorInsights"
RECOVERY = "PointInTimeRecoveryEnabled"
MANAGED_KEY = "alias/aws/dynamodb"


def is_alias(key: str) -> bool:
    return key.startswith("alias/") or ":alias/" in key


def as_declared(api: Api, region: str, declared: str, arn: str) -> str:
    """The declared alias if it names this key now, and otherwise the key's ARN, which is what DynamoDB shows."""
    try:
        named = is_alias(declared) and describe_key(api, declared, region)["Arn"]
    except CallFailed as failure:
        if failure.code != "NotFoundException":
            raise
        return arn
    return declared if named == arn else arn


def stream_parameter(stream: Doc) -> Doc:
    return stream if stream.get("StreamEnabled") else {}


def encryption_parameter(encryption: Doc) -> Doc:
    key = encryption.get(KEY, MANAGED_KEY)
    wanted = {"Enabled": True, "SSEType": "KMS", KEY: None if key == MANAGED_KEY else key}
    return compact(wanted) if encryption.get("Enabled") else {}


def _once_complete(read: Callable[[Api, View], Doc]) -> Callable[[Api, View], Doc]:
    return lambda api, view: {} if view.observed.status["tableStatus"] in INCOMPLETE else read(api, view)


def _switched_by(field: str, switch: str) -> Callable[[Change], list[Difference]]:
    """A comparison for a setting that has a switch. While the setting is off, its other members are ignored."""

    def compare(change: Change) -> list[Difference]:
        is_on = change.target.get(field, {}).get(switch)
        return [each for each in change.differences if is_on or each.path == (field, switch)]

    return compare


def _while(state: str) -> Doc:
    return {PHASE: Busy(state)} if state in ("ENABLING", "DISABLING") else {}


def _read_policy(api: Api, view: View) -> Doc:
    reply = api.find("GetResourcePolicy", ("PolicyNotFoundException",), ResourceArn=view.observed.arn)
    return {POLICY: reply and reply["Policy"]}


def _write_policy(change: Change) -> Iterator[Call]:
    table = {"ResourceArn": change.observed.arn}
    if policy := change.target.get(POLICY):
        yield Call("PutResourcePolicy", {**table, "Policy": policy})
    else:
        yield Call("DeleteResourcePolicy", table, removes=True)


def _write_stream(change: Change) -> Iterator[Call]:
    # A stream's type cannot change, so the old stream goes first.
    is_on = change.observed.spec[STREAM]["StreamEnabled"]
    stream = {"StreamEnabled": False} if is_on else change.target[STREAM]
    yield change.call("UpdateTable", slow=True, once=is_on, StreamSpecification=stream)


def _read_key(api: Api, view: View) -> Doc:
    have, declared = view.observed.spec[ENCRYPTION], view.spec.get(ENCRYPTION, {}).get(KEY) or MANAGED_KEY
    if not have["Enabled"]:
        return {}
    try:
        return {ENCRYPTION: have | {KEY: as_declared(api, api.environment.region, declared, have[KEY])}}
    except CallFailed as failure:
        if failure.overloaded:
            raise
        return {ENCRYPTION: Unreadable(str(failure))}


def _write_encryption(change: Change) -> Iterator[Call]:
    encryption = encryption_parameter(change.target[ENCRYPTION]) or {"Enabled": False}
    # Even a repeat counts against the few changes that are allowed in a day.
    yield change.call("UpdateTable", slow=True, once=True, SSESpecification=encryption)


def _read_ttl(api: Api, view: View) -> Doc:
    ttl = api.read("DescribeTimeToLive", **view.observed.handle)["TimeToLiveDescription"]
    state = ttl["TimeToLiveStatus"]
    named = pick(ttl, ["AttributeName"] if state != "DISABLED" else [])
    return {TTL: {"Enabled": state.startswith("ENABL"), **named}, **_while(state)}


def _write_ttl(change: Change) -> Iterator[Call]:
    # Before another attribute can be enabled, the present one must be disabled, by its own name.
    have = change.observed.spec[TTL]
    ttl = have | {"Enabled": False} if have["Enabled"] else change.target[TTL]
    yield change.call("UpdateTimeToLive", TimeToLiveSpecification=ttl)


def _read_backups(api: Api, view: View) -> Doc:
    backups = api.read("DescribeContinuousBackups", **view.observed.handle)["ContinuousBackupsDescription"]
    state = backups.get("PointInTimeRecoveryDescription", {}).get("PointInTimeRecoveryStatus")
    return {BACKUPS: {RECOVERY: state == "ENABLED"}}


def _write_backups(change: Change) -> Iterator[Call]:
    yield change.call("UpdateContinuousBackups", PointInTimeRecoverySpecification=change.target[BACKUPS])


def _read_insights(api: Api, view: View) -> Doc:
    reply = api.read("DescribeContributorInsights", **view.observed.handle)
    state = reply["ContributorInsightsStatus"]
    return {INSIGHTS: state, "InsightsFailure": reply.get("FailureException", {}), **_while(state)}


def _write_insights(change: Change) -> Iterator[Call]:
    tried = change.memo.get("sent", "") == change.spec.get(INSIGHTS) and not change.again
    if tried and change.observed.spec[INSIGHTS] == "FAILED":
        why = change.observed.facts["InsightsFailure"].get("ExceptionDescription", "DynamoDB gave no reason")
        raise Refused(Terminal("ContributorInsightsFailed", f"{why}; fix the cause and run `undrift sync`"))
    if change.differences:
        action = change.target[INSIGHTS].removesuffix("D")
        yield change.call("UpdateContributorInsights", ContributorInsightsAction=action)


POLICY_FACET = Facet(
    "policy",
    (POLICY,),
    _write_policy,
    ("PutResourcePolicy", "DeleteResourcePolicy"),
    _once_complete(_read_policy),
    ("GetResourcePolicy",),
)
STREAM_FACET = Facet(
    "stream", (STREAM,), _write_stream, ("UpdateTable",), compare=_switched_by(STREAM, "StreamEnabled")
)
ENCRYPTION_FACET = Facet(
    "encryption",
    (ENCRYPTION,),
    _write_encryption,
    ("UpdateTable",),
    _read_key,
    compare=_switched_by(ENCRYPTION, "Enabled"),
)
TTL_FACET = Facet(
    "time to live",
    (TTL,),
    _write_ttl,
    ("UpdateTimeToLive",),
    _once_complete(_read_ttl),
    ("DescribeTimeToLive",),
    at_create=False,
    compare=_switched_by(TTL, "Enabled"),
)
BACKUPS_FACET = Facet(
    "backups",
    (BACKUPS,),
    _write_backups,
    ("UpdateContinuousBackups",),
    _once_complete(_read_backups),
    ("DescribeContinuousBackups",),
    at_create=False,
)
INSIGHTS_FACET = Facet(
    "contributor insights",
    (INSIGHTS,),
    _write_insights,
    ("UpdateContributorInsights",),
    _once_complete(_read_insights),
    ("DescribeContributorInsights",),
    at_create=False,
    remember=lambda spec, _: {"sent": spec.get(INSIGHTS)},
)
