"""A fleet under AWS's rate limits, second by second.

The sweep's choice of rows, its messages and their delays are the real code. The index is a sorted list, a resync is the
calls that the real handlers make for its example, all at one instant, and each limit is a token bucket.
"""

import random
import time
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from benchmarks.counts import idle_calls, resync_calls
from benchmarks.limits import Bucket, limit_on
from tests.contract.rig import rig_for
from tests.support.lanes import Lanes, with_lanes
from tests.support.pipeline import SETTINGS
from undrift.aws.parallel import WORKERS
from undrift.config.policy import DeploymentPolicy, NamespaceRole
from undrift.model.baseline import FULL_READ_SECONDS
from undrift.reconciler.schedule import position_at
from undrift.triggers import sweep
from undrift.triggers.rounds import ROUNDS, Round

MESSAGES_PER_BATCH = 10
PERIOD = int(SETTINGS.resync_seconds)


class Calls(NamedTuple):
    """Those of an example with every facet set, as (service, operation)."""

    kind: object
    ordinary: list
    # With the read of the undeclared settings.
    daily: list


@cache
def calls_of(example):
    def of_a_resync():
        resync_calls(rig)
        return [(each.service, each.operation) for each in rig.world.sent if not each.is_plumbing]

    with rig_for(example) as rig:
        rig.apply(rig.example.two_versions()[0])
        idle_calls(rig)
        ordinary = of_a_resync()
        rig.world.now += FULL_READ_SECONDS
        return Calls(rig.example.kind, ordinary, of_a_resync())


class Draws(NamedTuple):
    """The buckets on which an example's calls draw in one account."""

    service: str
    ordinary: list
    daily: list
    write: list


@dataclass(slots=True)
class Resource:
    draws: Draws
    full_read_at: float


class Fleet:
    """`counts` are for each account, by example. All were applied at once, so their daily reads fall due together."""

    def __init__(self, counts, *, accounts=1, concurrency=4, drifts_a_minute=6, daily_read_at=3600):
        self.buckets, self.resources, self._drifts_a_minute = {}, {}, drifts_a_minute
        for account in range(accounts):
            for example, count in counts.items():
                kind, draws = calls_of(example).kind, self._draws(account, calls_of(example))
                keys = (f"n{account}/{kind.id}/{example}-{number}" for number in range(count))
                self.resources |= {key: Resource(draws, daily_read_at) for key in keys}
        self.sizes = Counter(each.draws.service for each in self.resources.values())
        roles = {f"n{each}": NamespaceRole(f"arn:aws:iam::{each:012}:role/team", "id") for each in range(1, accounts)}
        policy = DeploymentPolicy(kinds=["all"], namespace_roles=roles).dumps()
        settings = replace(SETTINGS, policy=policy, concurrency=str(concurrency))
        self._runtime = with_lanes(settings, Lanes(self.resources))
        # When each invocation will be free, and by second, the messages that arrive and the rows that are read.
        self._free_at, self._delayed, self._running = [0] * concurrency, defaultdict(list), defaultdict(list)
        self._queue = deque()
        # When each row was last checked, and by service, the seconds between two checks and the number of checks.
        self.checked, self.gaps, self.checks = {}, defaultdict(list), Counter()
        self.repairs, self.longest_wait, self.longest_tick = [], 0, 0

    def _draws(self, account, calls):
        def buckets(operations):
            limits = filter(None, (limit_on(*each) for each in operations))
            return [self.buckets.setdefault((account, name), Bucket(limit)) for name, limit in limits]

        service = calls.kind.service
        return Draws(service.label, *map(buckets, (calls.ordinary, calls.daily, [(service.client, "Update")])))

    def live(self, hours):
        chance, keys, repairs = random.Random(0), list(self.resources), []
        # Every service is on time, and the last tick used more for those that have more.
        start = position_at(-1, PERIOD)
        checkpoint = {ROUNDS: {label: list(Round(start, 0, 0, size)) for label, size in self.sizes.items()}}
        for now in range(round(hours * 3600)):
            if now % sweep.TICK_SECONDS == 0 and len(self._queue) < sweep.MAX_BACKLOG:
                self._tick(checkpoint, now)
            self._start_invocations(now)
            for key in self._running.pop(now, ()):
                self._resync(key, now)
            if chance.random() < self._drifts_a_minute / 60:
                repairs.append(Repair(self.resources[chance.choice(keys)].draws, now, chance.random()))
            repairs = [each for each in sorted(repairs, key=lambda each: each.offset) if not self._repair(each, now)]
        assert len(repairs) < 5

    def _tick(self, checkpoint, now):
        began = time.process_time()
        for message in sweep.within_budgets(self._runtime, checkpoint, now)[1]:
            self._delayed[now + message.delay].append(message.keys)
        self.longest_tick = max(self.longest_tick, time.process_time() - began)

    def _start_invocations(self, now):
        """A free invocation takes as many messages as it may, and needs a second for each ten rows."""
        self._queue.extend((now, keys) for keys in self._delayed.pop(now, ()))
        for number, free_at in enumerate(self._free_at):
            if not self._queue:
                return
            if free_at <= now:
                batch = [self._queue.popleft() for _ in range(min(len(self._queue), MESSAGES_PER_BATCH))]
                self.longest_wait = max(self.longest_wait, now - batch[0][0])
                for index, key in enumerate(key for _, keys in batch for key in keys):
                    self._running[now + index // WORKERS].append(key)
                    self._free_at[number] = now + index // WORKERS + 1

    def _resync(self, key, now):
        resource = self.resources[key]
        draws, is_daily = resource.draws, now >= resource.full_read_at
        if not all(bucket.take(now) for bucket in (draws.daily if is_daily else draws.ordinary)):
            self._running[now + 1].append(key)
            return
        if is_daily:
            resource.full_read_at = now + FULL_READ_SECONDS
        if key in self.checked:
            self.gaps[draws.service].append(now - self.checked[key])
        self.checked[key] = now
        self.checks[draws.service] += 1

    def _repair(self, repair, now):
        """A read and the write, and in a later second the read that verifies. True when the repair has ended."""
        buckets = repair.draws.ordinary + ([] if repair.is_written else repair.draws.write)
        if not all(bucket.take(now + repair.offset) for bucket in buckets):
            return False
        if not repair.is_written:
            repair.is_written = True
            return False
        self.repairs.append(now - repair.began)
        return True


@dataclass
class Repair:
    draws: Draws
    began: int
    # Where in each second its calls come.
    offset: float
    is_written: bool = False
