from functools import partial

from tests.examples.example import TAGS, Example, found
from tests.support.manifests import ACCOUNT, policy, queue


def _look(sqs, name):
    if not (located := found(sqs.get_queue_url, QueueName=name)):
        return []
    url = {"QueueUrl": located["QueueUrl"]}
    attributes = sqs.get_queue_attributes(**url, AttributeNames=["All"])["Attributes"]
    tags = sqs.list_queue_tags(**url).get("Tags", {})
    return [{**attributes, "Id": attributes["CreatedTimestamp"], "QueueName": name, "Tags": tags}]


def standard_queue(world):
    world.aws("sqs").create_queue(QueueName="dead")
    dead = f"arn:aws:sqs:us-east-1:{ACCOUNT}:dead"
    return Example(
        queue(),
        partial(_look, world.aws("sqs"), "jobs"),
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
    )


def fifo_queue(world):
    return Example(
        queue("ordered", queueName="ordered.fifo", fifoQueue="true", kmsMasterKeyID="alias/first"),
        partial(_look, world.aws("sqs"), "ordered.fifo"),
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
    )
