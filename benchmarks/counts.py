"""Figures that are exact, from the handlers in this process. The tests assert the same."""

import itertools
import json
from collections import Counter
from dataclasses import replace

from benchmarks.measuring import show
from tests.contract.rig import rig_for
from tests.examples import EXAMPLES
from tests.support.manifests import queue
from tests.support.world import World


def idle_calls(rig):
    """Of one reconcile of a settled resource: the operations on undrift's own parts, and those on AWS."""
    world = rig.world
    world.now += 200
    world.request_reconcile(rig.key)
    rig.settle()
    world.sent.clear()
    world.request_reconcile(rig.key)
    world.run()
    return [[each.operation for each in world.sent if each.is_plumbing is own] for own in (True, False)]


def resync_calls(rig):
    """The same for one resync of a resource that has been idle for a while."""
    world, runtime = rig.world, rig.world.runtime
    world.runtime = replace(runtime, settings=replace(runtime.settings, resync_seconds="60"))
    world.now += 60
    world.sent.clear()
    world.run_reconcile([json.dumps({"ids": [rig.key], "cause": "sweep: resync"})])
    world.runtime = runtime
    return [[each.operation for each in world.sent if each.is_plumbing is own] for own in (True, False)]


def event_burst(world, batch, per_second, events=1000):
    """The reconciles that so many events for one resource cause. The last event's change is a real one."""
    world.apply(queue(delaySeconds="5"))
    sqs, ids = world.aws("sqs"), itertools.count()
    located = {"QueueUrl": sqs.get_queue_url(QueueName="jobs")["QueueUrl"]}
    sqs.tag_queue(**located, Tags={"theirs": "1"})
    event = json.loads(world.requests.pop())
    world.sent.clear()
    for sent in range(batch, events + 1, batch):
        if sent == events:
            sqs.set_queue_attributes(**located, Attributes={"DelaySeconds": "9"})
            world.requests.clear()
        bodies = [json.dumps({**event, "detail": event["detail"] | {"eventID": str(next(ids))}}) for _ in range(batch)]
        assert world.run_reconcile(bodies) == []
        until = world.now + batch / per_second
        world.run(batch / per_second)
        world.now = until
    world.run(15)
    assert sqs.get_queue_attributes(**located, AttributeNames=["All"])["Attributes"]["DelaySeconds"] == "5"
    return Counter(each.operation for each in world.sent)["BatchGetItem"]


def run(_):
    own, resynced = Counter(), Counter()
    for name in EXAMPLES:
        with rig_for(name) as rig:
            rig.apply(rig.example.base)
            own |= Counter(["DynamoDB"] * len(calls := idle_calls(rig)[0])) + Counter(calls)
            # A broker's resync stores when it fetched the catalog.
            if not rig.subject.kind.id.endswith("ServiceBroker"):
                resynced |= Counter("reads" if each == "BatchGetItem" else "others" for each in resync_calls(rig)[0])
    show(f"an idle reconcile, the most of {len(EXAMPLES)} examples: DynamoDB calls", own["DynamoDB"], 3)
    show("an idle reconcile: executions started", own["StartExecution"], 0)
    show("an idle resync, the most but for brokers: DynamoDB reads, shared by a batch", resynced["reads"], 2)
    show("an idle resync: other calls to undrift's own parts", resynced["others"], 0)
    for batch, per_second in ((10, 1000), (1, 1000), (1, 10), (1, 2.5), (1, 1)):
        with World() as world:
            show(
                f"reconciles for 1,000 events, {per_second:g} a second, in batches of {batch}",
                event_burst(world, batch, per_second),
                100,
            )
