from functools import partial
from operator import itemgetter

from tests.examples.example import OTHER_TAGS, TAGS, Example, example_of, found, request
from tests.support.manifests import ACCOUNT, policy, queue

_URL = itemgetter("QueueUrl")


def _read(sqs, name):
    if not (located := found(sqs.get_queue_url, QueueName=name)):
        return []
    url = {"QueueUrl": located["QueueUrl"]}
    attributes = sqs.get_queue_attributes(**url, AttributeNames=["All"])["Attributes"]
    tags = sqs.list_queue_tags(**url).get("Tags", {})
    return [{**attributes, **url, "Id": attributes["CreatedTimestamp"], "QueueName": name, "Tags": tags}]


def _set(sqs, **attributes):
    return request(sqs.set_queue_attributes, QueueUrl=_URL, Attributes=attributes)


@example_of("sqs.Queue")
def standard_queue(world):
    sqs = world.aws("sqs")
    sqs.create_queue(QueueName="dead")
    dead = f"arn:aws:sqs:us-east-1:{ACCOUNT}:dead"
    return Example(
        queue(),
        partial(_read, sqs, "jobs"),
        values={
            "tags": TAGS,
            "policy": [policy(f"sqs:{action}Message", Principal="*") for action in ("Send", "Receive")],
            "delaySeconds": ["5", "6"],
            "maximumMessageSize": ["2048"],
            "messageRetentionPeriod": ["600"],
            "receiveMessageWaitTimeSeconds": ["9"],
            "visibilityTimeout": ["99", "0"],
            "sqsManagedSSEEnabled": ["false"],
            "redrivePolicy": [{"deadLetterTargetArn": dead, "maxReceiveCount": count} for count in (3, 4)],
            "redriveAllowPolicy": [{"redrivePermission": "denyAll"}],
        },
        fixed={"queueName": "other"},
        defaults={"sqsManagedSSEEnabled": "true"},
        drifts={
            "tags": request(sqs.tag_queue, QueueUrl=_URL, Tags=OTHER_TAGS),
            "policy": request(
                sqs.add_permission, QueueUrl=_URL, Label="by-hand", AWSAccountIds=["1" * 12], Actions=["SendMessage"]
            ),
            "delaySeconds": _set(sqs, DelaySeconds="7"),
            "maximumMessageSize": _set(sqs, MaximumMessageSize="4096"),
            "messageRetentionPeriod": _set(sqs, MessageRetentionPeriod="900"),
            "visibilityTimeout": _set(sqs, VisibilityTimeout="7"),
            "sqsManagedSSEEnabled": _set(sqs, SqsManagedSseEnabled="true"),
            "redrivePolicy": _set(sqs, RedrivePolicy=""),
        },
        delete=request(sqs.delete_queue, QueueUrl=_URL),
        create_foreign=partial(sqs.create_queue, QueueName="jobs", tags=OTHER_TAGS),
    )


@example_of("sqs.Queue")
def fifo_queue(world):
    sqs = world.aws("sqs")
    return Example(
        queue("ordered", queueName="ordered.fifo", fifoQueue="true", kmsMasterKeyID="alias/first"),
        partial(_read, sqs, "ordered.fifo"),
        values={
            "contentBasedDeduplication": ["true"],
            "deduplicationScope": ["messageGroup"],
            "fifoThroughputLimit": ["perMessageGroupId"],
            "kmsMasterKeyID": ["alias/second"],
            "kmsDataKeyReusePeriodSeconds": ["600"],
        },
        defaults={
            "deduplicationScope": "queue",
            "fifoThroughputLimit": "perQueue",
            "kmsDataKeyReusePeriodSeconds": "300",
        },
        excused={"fifoQueue": "it cannot change unless the name does"},
        drifts={
            "contentBasedDeduplication": _set(sqs, ContentBasedDeduplication="false"),
            "kmsMasterKeyID": _set(sqs, KmsMasterKeyId="alias/by-hand"),
            "kmsDataKeyReusePeriodSeconds": _set(sqs, KmsDataKeyReusePeriodSeconds="900"),
        },
        delete=request(sqs.delete_queue, QueueUrl=_URL),
        create_foreign=partial(
            sqs.create_queue,
            QueueName="ordered.fifo",
            Attributes={"FifoQueue": "true", "KmsMasterKeyId": "alias/first"},
            tags=OTHER_TAGS,
        ),
    )
