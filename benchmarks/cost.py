"""A month of idle resources, from two hours of the real handlers with their calls and sizes metered.

One hour is like most. The other has every resource's daily read of its undeclared settings.
"""

import math
from collections import Counter

from benchmarks import fleet
from benchmarks.measuring import show
from tests.support.guarantees import table_writes
from tests.support.pipeline import RUNNING
from tests.support.world import BEYOND_MOTO, World
from undrift.reconciler.schedule import SLOTS
from undrift.triggers.rounds import ROUNDS

HOURS = 730
# What the fleet needs.
KINDS = ["default", "iam"]
# us-east-1's list prices in dollars, with no free tier.
PRICES = {
    "DynamoDB write units": 0.625e-6,
    "DynamoDB read units": 0.125e-6,
    "DynamoDB GB, with backups": 0.45,
    "SQS requests": 0.40e-6,
    "Lambda invocations": 0.20e-6,
    "Lambda GB-seconds": 0.0000133334,
    "log GB, kept a month": 0.53,
    "metrics": 0.30,
    "alarms": 0.10,
}
DASHBOARD, METRICS, ALARMS, MEMORY_GB = 3, 4, 9, 0.5
# What only AWS could tell. A call's milliseconds include the handler's own work on it, which threads cannot overlap.
MILLISECONDS, WORK_MILLISECONDS = {"dynamodb": 15, "sqs": 25, "other": 80}, 15
COLD_STARTS_AN_HOUR, COLD_SECONDS = 6, 1.5
# Lambda's START, END and REPORT lines, and CloudWatch's 26 bytes for each of four events.
LOG_BYTES_AN_INVOCATION = 450
# The line by which the sweep publishes its metrics, which are off here.
METRIC_BYTES_A_SWEEP = 400
# Five pollers for each of two queues, each of which asks for 20 seconds at a time.
POLLS_AN_HOUR = 2 * 5 * 180


def size(item):
    def of(value):
        ((type_, content),) = value.items()
        return len(content) if type_ in ("S", "B", "N") else sum(map(len, content)) if type_ == "SS" else 1

    return sum(len(name) + of(value) for name, value in item.items())


class Meter:
    """DynamoDB's own rules, from its guide's page on capacity units."""

    def __init__(self, world):
        self._world, self.used = world, Counter()
        # The milliseconds of the running invocation's calls: those before its resyncs, and then those of each resync.
        self._calls = [[]]
        world.layers.append(self._layer)
        world.on_resync.append(lambda _: self._calls.append([]))
        world.on_end.append(self._ended)

    def _ended(self, *_):
        """The resyncs of a message run side by side, so only the longest one's waiting counts."""
        (first, *resyncs), self._calls = self._calls, [[]]
        waiting = max((sum(each) - WORK_MILLISECONDS * len(each) for each in resyncs), default=0)
        milliseconds = sum(first) + WORK_MILLISECONDS * sum(map(len, resyncs)) + waiting
        self.used["Lambda invocations"] += 1
        self.used["Lambda GB-seconds"] += milliseconds / 1000 * MEMORY_GB
        self.used["GB-seconds that overlap"] += (sum(map(sum, [first, *resyncs])) - milliseconds) / 1000 * MEMORY_GB

    def _layer(self, sent, proceed):
        assert RUNNING.get()
        self._calls[-1].append(MILLISECONDS.get(sent.service, MILLISECONDS["other"]))
        located = [(key, part) for _, _, key, part, _ in table_writes(sent)]
        before = [self._world.item(*each) or {} for each in located]
        reply = proceed(sent)
        for old, new in zip(before, (self._world.item(*each) or {} for each in located), strict=True):
            units = math.ceil(max(size(old), size(new), 1) / 1024) * (2 if "Transact" in sent.operation else 1)
            moved = (old.get("lane"), old.get("due")) != (new.get("lane"), new.get("due"))
            self.used["DynamoDB write units"] += units + moved * (("due" in old) + ("due" in new))
        if sent.is_on_items and sent.is_read:
            self.used["DynamoDB read units"] += self._read_units(sent, reply)
        self.used["SQS requests"] += sent.service == "sqs" and sent.is_plumbing
        return reply

    def _read_units(self, sent, reply):
        if sent.operation == "BatchGetItem":
            found = [item for items in reply["Responses"].values() for item in items]
            absent = sum(len(each["Keys"]) for each in sent.params["RequestItems"].values()) - len(found)
            is_consistent = any(each["ConsistentRead"] for each in sent.params["RequestItems"].values())
            return (absent + sum(math.ceil(size(each) / 4096) for each in found)) / (1 if is_consistent else 2)
        read = sum(map(size, reply.get("Items", [reply.get("Item", {})])))
        return max(1, math.ceil(read / 4096)) / (1 if sent.params.get("ConsistentRead") else 2)


def live(world, minutes):
    """At worst, each reconcile request is a batch of its own."""
    for _ in range(minutes):
        end = world.now + 60
        world.run_sweep()
        world.run(60)
        world.now = max(world.now, end)


def run(_):
    month, with_all_kinds = _months(fleet.manifests("idle", functions=399, others=200), KINDS, ["all"])
    for name, price in PRICES.items():
        show(f"$ for {month[name]:,.2f} {name}".replace(".00 ", " "), month[name] * price)
    show("$ a month for 1,000, without the dashboard", _total(month), 4)
    show("$ a month, with it", _total(month) + DASHBOARD)
    show("$ more if no two calls overlapped", month["GB-seconds that overlap"] * PRICES["Lambda GB-seconds"])
    show("$ a month, without the dashboard, with undrift:kinds all", _total(with_all_kinds))
    # The largest fleet whose tables the sweep scans every minute.
    (small,) = _months(fleet.manifests("idle", functions=79, others=40), KINDS)
    show("$ a month for 200, without the dashboard", _total(small))


def _total(month):
    return sum(month[name] * price for name, price in PRICES.items())


def _months(documents, *settings):
    """A month's amounts for each value of `undrift:kinds`."""
    with World(("iam", *BEYOND_MOTO)) as world:
        for start in range(0, len(documents), 50):
            world.apply(*documents[start : start + 50])
        # The first resync after a create still has something to store, and the first scan is of both tables.
        world.now += 3600
        live(world, 60)
        meter, months = Meter(world), []
        stored = sum(size(each) + 100 for name in ("desired", "state") for each in _all_items(world, name))
        for kinds in settings:
            world.redeploy(kinds=kinds)
            usual = _hour(world, meter, len(documents))
            world.now += 24 * 3600
            # The sweep would take the skipped day for an outage, and make up for it.
            _keep_the_sweep_in_step(world)
            daily = _hour(world, meter, len(documents))
            month = {name: (23 * usual[name] + daily[name]) / 24 * HOURS for name in usual}
            months.append(month | {"DynamoDB GB, with backups": stored / 2**30, "metrics": METRICS, "alarms": ALARMS})
    return months


def _keep_the_sweep_in_step(world):
    checkpoint = world.user_state.checkpoint()
    for each in checkpoint[ROUNDS].values():
        each[0] += 24 * SLOTS
    world.user_state.save_checkpoint(checkpoint, world.now)


def _hour(world, meter, resources):
    world.log.truncate(world.log.seek(0))
    world.sent.clear()
    meter.used, resynced = Counter(), []
    world.on_resync.append(resynced.append)
    live(world, 60)
    assert (world.writes(), len(resynced), len(set(resynced))) == ([], resources, resources)
    hour = meter.used
    # A receive and a delete for each invocation of reconcile.
    hour["SQS requests"] += 2 * (hour["Lambda invocations"] - 60) + POLLS_AN_HOUR
    hour["Lambda GB-seconds"] += COLD_STARTS_AN_HOUR * COLD_SECONDS * MEMORY_GB
    logged = len(world.log.getvalue()) + hour["Lambda invocations"] * LOG_BYTES_AN_INVOCATION
    hour["log GB, kept a month"] = (logged + 60 * METRIC_BYTES_A_SWEEP) / 2**30
    return hour


def _all_items(world, table):
    return [
        each for page in world.aws("dynamodb").get_paginator("scan").paginate(TableName=table) for each in page["Items"]
    ]
