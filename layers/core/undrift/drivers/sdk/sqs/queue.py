"""`sqs.Queue`. ACK flattens the queue's attributes into the spec, and SQS takes and gives them all as strings."""

import re
from collections.abc import Iterable, Iterator

from undrift.aws.api import Api, Call
from undrift.diff.compare import Difference
from undrift.drivers.sdk.declaration import Change, Facet, SdkKind
from undrift.drivers.sdk.error_rules import OnError, Verdict
from undrift.drivers.sdk.facets import as_strings
from undrift.drivers.sdk.identity import Named
from undrift.drivers.sdk.origin import Origin
from undrift.drivers.sdk.tagging import Tagging
from undrift.drivers.services import SQS
from undrift.manifest.inventory import Inventory
from undrift.manifest.kind import Events
from undrift.model.observed import Observed
from undrift.model.problems import Problem
from undrift.model.tags import TAGS
from undrift.model.values import Doc, Json, compact, parse_json, pick
from undrift.schema.policies import POLICY
from undrift.schema.shapes import Rule
from undrift.schema.types import BOOLEAN, TEXT, Document, Pattern, Reference, one_of, whole_number

_MISSING = ("AWS.SimpleQueueService.NonExistentQueue", "QueueDoesNotExist")
_INVALID = ("InvalidAttributeName", "InvalidAttributeValue", "InvalidParameterValue", "InvalidParameterCombination")
_NAME = Pattern(
    r"[\w-]{1,80}|[\w-]{1,75}\.fifo", "up to 80 letters, digits, hyphens and underscores, then .fifo or not"
)
_SET = ("SetQueueAttributes",)
_TIMING = (
    "DelaySeconds",
    "MaximumMessageSize",
    "MessageRetentionPeriod",
    "ReceiveMessageWaitTimeSeconds",
    "VisibilityTimeout",
)
_FIFO = ("ContentBasedDeduplication", "DeduplicationScope", "FifoThroughputLimit")
_KEY, _KEY_REUSE, _MANAGED_KEY = _ENCRYPTION = (
    "KmsMasterKeyId",
    "KmsDataKeyReusePeriodSeconds",
    "SqsManagedSseEnabled",
)
_NAME_AND_TYPE_DIFFER = Problem(("queueName",), "must end in .fifo exactly when fifoQueue is true")
# A standard queue neither shows these attributes nor accepts them, not even as false.
_STANDARD = {"FifoQueue": False, "ContentBasedDeduplication": False}


def _read(api: Api, name: str, handle: Doc) -> Observed | None:
    located = handle or api.find("GetQueueUrl", _MISSING, QueueName=name)
    reply = located and api.find("GetQueueAttributes", _MISSING, AttributeNames=["All"], **located)
    if not located or not reply:
        return None
    attributes = reply["Attributes"]
    tags = api.read("ListQueueTags", **located).get("Tags", {})
    return Observed(
        arn=attributes["QueueArn"],
        handle=located,
        spec={**_STANDARD, **attributes, "QueueName": name, TAGS: tags},
        status={"queueARN": attributes["QueueArn"], "queueURL": located["QueueUrl"]},
        creation_id=attributes["CreatedTimestamp"],
    )


def _contents(queue: Observed) -> str | None:
    count = sum(int(queue.spec.get(f"ApproximateNumberOfMessages{each}", 0)) for each in ("", "Delayed", "NotVisible"))
    return f"about {count:,} message{'s' * (count > 1)}" if count else None


def _find_all(api: Api) -> list[str]:
    # Without a page size SQS gives the first 1,000 queues, and no token for more.
    return api.read_all("ListQueues", "QueueUrls", MaxResults=1000)


def _create(spec: Doc) -> Doc:
    unsent = {"QueueName", TAGS, *(() if spec.get("FifoQueue") else _STANDARD)}
    attributes = {name: value for name, value in compact(spec).items() if name not in unsent}
    return {**compact({"QueueName": spec["QueueName"], "Attributes": as_strings(attributes)}), "tags": spec[TAGS]}


def _write(change: Change) -> Iterator[Call]:
    if change.changed:
        yield change.call("SetQueueAttributes", Attributes=as_strings(pick(change.target, change.changed)))


def _compare_encryption(change: Change) -> Iterable[Difference]:
    # Without a key SQS ignores the reuse period and does not show it.
    moot = not change.target.get(_KEY) and _KEY_REUSE not in change.observed.spec
    return [each for each in change.differences if not (moot and each.field == _KEY_REUSE)]


def _write_encryption(change: Change) -> Iterator[Call]:
    attributes = pick(change.target, change.changed)
    # SQS allows one sort of key at a time, so choosing one gives up the other. Dropping a KMS key goes back to the
    # default for new queues, never to no encryption.
    if attributes.get(_KEY):
        attributes[_MANAGED_KEY] = False
    elif _KEY in attributes:
        attributes[_MANAGED_KEY] = change.spec.get(_MANAGED_KEY, True)
    elif attributes.get(_MANAGED_KEY) and change.observed.spec.get(_KEY):
        attributes[_KEY] = ""
    if attributes:
        yield change.call("SetQueueAttributes", Attributes=as_strings(attributes))


def _redrive(policy: Doc) -> Json:
    return {**policy, "maxReceiveCount": str(policy.get("maxReceiveCount", 10))}


def _redrive_allow(policy: Doc) -> Json:
    return {**policy, "sourceQueueArns": sorted(map(str, policy.get("sourceQueueArns") or []))}


def _check(spec: Doc) -> Iterator[Problem]:
    is_fifo = spec["QueueName"].endswith(".fifo")
    if spec.get("FifoQueue", is_fifo) != is_fifo:
        yield _NAME_AND_TYPE_DIFFER
    if spec.get(_KEY) and spec.get(_MANAGED_KEY):
        yield Problem(("sqsManagedSSEEnabled",), "cannot be true together with kmsMasterKeyID")
    sources = parse_json(spec.get("RedriveAllowPolicy") or "{}").get("sourceQueueArns")
    if isinstance(sources, list) and len(sources) > 10:
        yield Problem(("redriveAllowPolicy",), "may have at most 10 sourceQueueArns")
    count = str(parse_json(spec.get("RedrivePolicy") or "{}").get("maxReceiveCount"))
    if re.fullmatch(r"-?[0-9]{1,18}", count) and not 1 <= int(count) <= 1000:
        yield Problem(("redrivePolicy",), "maxReceiveCount must be from 1 to 1000")


def _check_new(spec: Doc) -> Iterator[Problem]:
    if spec["QueueName"].endswith(".fifo") and "FifoQueue" not in spec:
        yield _NAME_AND_TYPE_DIFFER


def _event_keys(request: Doc, _: Doc) -> list[str]:
    return [str(request.get("queueName") or request.get("queueUrl", "")).rstrip("/").rpartition("/")[2]]


KIND = SdkKind(
    service=SQS,
    name="Queue",
    identity=Named("QueueName"),
    arns=("*",),
    origin=Origin(create_repeats=True),
    inventory=Inventory("queueURL", _find_all, ("ListQueues",)),
    read=_read,
    reads=("GetQueueUrl", "GetQueueAttributes", "ListQueueTags"),
    creates="CreateQueue",
    create=_create,
    deletes=("DeleteQueue",),
    facets=(
        Tagging("TagQueue", "UntagQueue", is_map=True).facet,
        Facet("policy", ("Policy",), _write, _SET),
        Facet("settings", (*_TIMING, *_FIFO), _write, _SET),
        Facet("encryption", _ENCRYPTION, _write_encryption, _SET, compare=_compare_encryption),
        Facet("redrive", ("RedrivePolicy", "RedriveAllowPolicy"), _write, _SET),
    ),
    rules={
        "QueueName": Rule(pattern=_NAME, create_only=True),
        "FifoQueue": Rule(type=BOOLEAN, default=False, create_only=True),
        "DelaySeconds": Rule(type=whole_number(0, 900), default=0),
        "MaximumMessageSize": Rule(type=whole_number(1024, 1_048_576), default=1_048_576),
        "MessageRetentionPeriod": Rule(type=whole_number(60, 1_209_600), default=345_600),
        "ReceiveMessageWaitTimeSeconds": Rule(type=whole_number(0, 20), default=0),
        "VisibilityTimeout": Rule(type=whole_number(0, 43_200), default=30),
        "ContentBasedDeduplication": Rule(type=BOOLEAN, default=False),
        "DeduplicationScope": Rule(type=one_of("messageGroup", "queue"), default="queue"),
        "FifoThroughputLimit": Rule(type=one_of("perMessageGroupId", "perQueue"), default="perQueue"),
        _KEY: Rule(type=TEXT, reference=Reference("kmsMasterKeyRef", "kms.Key", "key")),
        _KEY_REUSE: Rule(type=whole_number(60, 86_400), default=300),
        _MANAGED_KEY: Rule(type=BOOLEAN, default=lambda spec: not spec.get(_KEY)),
        "Policy": Rule(
            type=POLICY, grants_access=True, reference=Reference("policyRef", "iam.Policy", "PolicyDocument")
        ),
        "RedrivePolicy": Rule(type=Document(_redrive)),
        "RedriveAllowPolicy": Rule(type=Document(_redrive_allow)),
    },
    errors=(
        # The dead-letter queue, or a principal in the policy, may be in the same apply and not there yet.
        OnError(_INVALID, Verdict.RETRY, message_contains=("does not exist", "parameter Policy"), retry_for=300),
        OnError(_INVALID, Verdict.TERMINAL),
        OnError(("AWS.SimpleQueueService.QueueDeletedRecently", "QueueDeletedRecently"), Verdict.WAIT),
    ),
    events=Events(_event_keys, also=("AddPermission", "RemovePermission")),
    check=_check,
    check_new=_check_new,
    changed_by=dict.fromkeys(("queueARN", "queueURL"), ()),
    deferrable=("RedriveAllowPolicy",),
    contents=_contents,
    describe_delete=lambda _: "any messages in it are lost",
)
