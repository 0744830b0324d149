"""CloudTrail events: the patterns that the stack deploys, and the way from an event to the resources it touched."""

import re
from collections.abc import Iterable, Mapping

from undrift.kind import Kind
from undrift.values import Doc, Json

DETAIL_TYPE = "AWS API Call via CloudTrail"
_API_VERSION = re.compile(r"\d{8}(v\d+)?$")


def event_names(kind: Kind) -> frozenset[str]:
    return kind.write_operations.union(kind.events.also)


def event_patterns(kinds: Iterable[Kind]) -> dict[str, Doc]:
    """One pattern for each service, because a pattern's size is limited.

    Names are listed, never left open: some services record calls that undrift itself makes all the time.
    """
    names: dict[str, dict[str, Json]] = {}
    for kind in kinds:
        for name in event_names(kind):
            names.setdefault(kind.service.prefix, {})[name] = {"prefix": name} if kind.events.versioned else name
    return {
        prefix: {
            "source": [f"aws.{prefix}"],
            "detail-type": [DETAIL_TYPE],
            "detail": {
                "eventSource": [f"{prefix}.amazonaws.com"],
                "eventName": [matchers[name] for name in sorted(matchers)],
                "errorCode": [{"exists": False}],
            },
        }
        for prefix, matchers in sorted(names.items())
    }


def touched_claims(event: Doc, kinds: Mapping[str, Kind], own_role: str) -> list[str]:
    """The claims under which the resources that an EventBridge event changed would be, if they are managed."""
    record = event["detail"]
    if event["detail-type"] != DETAIL_TYPE or record.get("errorCode") or _role(record) == own_role:
        return []
    name = _API_VERSION.sub("", record["eventName"])
    # CloudTrail drops either part when it is too large.
    request, response = record.get("requestParameters") or {}, record.get("responseElements") or {}
    return [
        kind.claim(event["account"], event["region"], key)
        for kind in kinds.values()
        if record["eventSource"] == f"{kind.service.prefix}.amazonaws.com" and name in event_names(kind)
        for key in dict.fromkeys(kind.events.keys(request, response))
        if key
    ]


def describe_event(event: Doc) -> str:
    record = event["detail"]
    caller = (record.get("userIdentity") or {}).get("arn", "an unknown caller")
    return f"{record['eventName']} by {caller} (event {record.get('eventID')})"


def _role(record: Doc) -> str | None:
    context = (record.get("userIdentity") or {}).get("sessionContext") or {}
    arn: str | None = (context.get("sessionIssuer") or {}).get("arn")
    return arn
