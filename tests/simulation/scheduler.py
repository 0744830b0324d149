"""Runs the handlers as AWS would, with every choice drawn from a seed.

Each invocation is a greenlet, and each of its calls takes some virtual time, in which anything else may run.
"""

import json
import random
from collections import Counter
from dataclasses import replace
from functools import partial
from unittest.mock import patch
from uuid import UUID

from greenlet import getcurrent, greenlet

from tests.simulation.faults import CALL_FAULTS, STALE_SECONDS, CallFaults
from tests.support.guarantees import Monitor, table_writes
from tests.support.local_aws import error
from tests.support.pipeline import RUNNING, TIMEOUT, Crash
from tests.support.world import BEYOND_MOTO, World

WORKERS = 2
# In most seeds no resync comes unless it is waited for, so none hides a fault. In the others they race with the rest.
RESYNC_SECONDS, SHORT_RESYNC_SECONDS = 30 * 86_400, 120
# As in the stack.
_VISIBILITY, _BATCH = 6 * TIMEOUT, 10
FAULTS = (*CALL_FAULTS, "request dropped", "request doubled", "request delayed", "loop started twice", "loop aborted")


class Simulation(World):
    def __init__(self, seed):
        super().__init__(BEYOND_MOTO, resync_seconds=str(SHORT_RESYNC_SECONDS if seed % 5 == 4 else RESYNC_SECONDS))
        self.random, self.trace = random.Random(seed), []
        # By fault: its chance at each place where it can happen. And how often each has happened.
        self.chances, self.struck = {}, Counter()
        # Nothing arrives but the sweep's own reconcile requests.
        self.deaf = False
        # An event was lost, so only a resync can find what it told of.
        self.missed_an_event = False
        # Keys that are refused every call, for good.
        self.poisoned = set()
        # Time has been skipped, and the sweep has yet to see what has fallen due.
        self._is_unswept = False
        self.faults = CallFaults(self)
        self.layers = [self._take_time, self.faults, self._poison, self._stream]
        self.monitor = Monitor(self)
        self._began, self._workers, self._suspended = self.now, set(), set()

    def __enter__(self):
        super().__enter__()
        self.share_the_clock()
        self._forget_earlier_seeds()
        self._next_sweep = self.now + self.random.uniform(0, 60)
        return self

    def __exit__(self, failure, *_):
        # What a handler logs about a call that was made to fail is expected. A fault inside a reconcile is not.
        self.errors = [each for each in self.errors if each.startswith("the reconcile of")]
        self.errors = [each for each in self.errors if "An error occurred (" not in each.splitlines()[-1]]
        self.on_end.clear()
        for worker in list(self._workers):
            worker.throw(Crash)
        super().__exit__(failure)

    def _forget_earlier_seeds(self):
        # A role's session that an earlier seed left would save a call, and so shift every later draw.
        for clients in (self.clients, self.user_clients):
            clients._assumed.clear()
        # The ids that ministack and the sandbox make show in the trace, and may decide the order of a listing.
        ids = random.Random(0)
        self.cleanup.enter_context(patch("uuid.uuid4", lambda: UUID(int=ids.getrandbits(128), version=4)))
        self.cleanup.enter_context(patch("random.choices", ids.choices))

    def note(self, what):
        who = RUNNING.get()
        self.trace.append(f"{self.now - self._began:9.3f}  {who.aws_request_id if who else '':14} {what}")

    def strikes(self, fault):
        if self.random.random() >= self.chances.get(fault, 0):
            return False
        self.struck[fault] += 1
        self.note(f"FAULT: {fault}")
        return True

    def disturb(self, key):
        self.monitor.disturbed[key] = max(self.monitor.disturbed[key], self.now + STALE_SECONDS + 2)

    def suspend(self):
        """Stop this invocation until well after its lease has ended, and then let it go on."""
        self._suspended.add(getcurrent())
        self._pause(self.random.uniform(TIMEOUT + 31, 2 * TIMEOUT + 60))

    @property
    def idle(self):
        if self._workers or self.requests or self.timers or self._is_unswept:
            return False
        return all(turn.id in self.poisoned or self.waits_for_a_refused_one(turn.id) for _, turn in self.loops.values())

    def waits_for_a_refused_one(self, key):
        """In a cycle of references, the refused resource is itself among those that wait."""
        reasons = (self.condition(key, each).get("reason") for each in ("Ready", "ACK.ReferencesResolved"))
        return bool(self.faults.refused_until and self.item(key, "status")) and "ReferenceTerminal" in reasons

    @property
    def mid_call(self):
        return bool(self._workers or self.faults.on_the_way)

    def advance(self, until, done=lambda: False):
        while not done():
            self._start_workers()
            free = len(self._workers - self._suspended) < WORKERS
            times = [self._next_sweep, *(at for at, _ in self.loops.values() if free), until]
            if self.timers and self.timers[0][0] <= min(times):
                self.ring()
                continue
            self.now = max(self.now, min(times))
            if self.now >= self._next_sweep:
                self._next_sweep, self._is_unswept = self.now + 60, False
                self._spawn(self.run_sweep)
            if self.now >= until:
                return

    def skip(self, seconds):
        """Time in which the sweep would have found nothing."""
        self.now += seconds
        self._is_unswept = True

    # Reconcile requests.

    def row_changed(self, key, tries=10):
        def again():
            self.later(1, partial(self.row_changed, key, tries - 1))

        if tries and not self.deaf:
            self.later(self.random.uniform(0.02, 0.3), lambda: self._spawn(partial(self.run_dispatch, [key]), again))

    def enqueue(self, body, delay=0):
        event = json.loads(body) if "detail-type" in body else None
        own = event and self.runtime.settings.own_role in body
        if (self.deaf and event) or self.strikes("request dropped"):
            self.missed_an_event |= bool(event and not own)
            return
        for _ in range(1 + self.strikes("request doubled")):
            lag = self.random.uniform(0, 40 if self.strikes("request delayed") else 2 if event else 0.05)
            self.later(delay + lag, partial(self.requests.append, body))

    def _stream(self, sent, proceed):
        reply = proceed(sent)
        for action, table, key, _, _ in table_writes(sent) if "Error" not in reply else ():
            if (action, table) == ("Delete", "desired"):
                self.row_changed(key)
        return reply

    # Invocations.

    def _start_workers(self):
        while len(self._workers - self._suspended) < WORKERS:
            choices = [name for name, (at, _) in self.loops.items() if at <= self.now] + [None] * bool(self.requests)
            if not choices:
                return
            if name := self.random.choice(choices):
                self._wake(name)
            else:
                self._take_batch()

    def _take_batch(self):
        self.random.shuffle(self.requests)
        bodies = [self.requests.popleft() for _ in range(self.random.randint(1, min(_BATCH, len(self.requests))))]

        def redeliver(failed):
            for body in failed:
                self.later(_VISIBILITY, partial(self.requests.append, body))

        self._spawn(lambda: redeliver(self.run_reconcile(bodies)), lambda: redeliver(bodies))

    def _wake(self, name):
        _, turn = self.loops[name]
        if self.strikes("loop aborted"):
            self.monitor.loopless.add(self.loops.pop(name)[1].id)
            return
        if self.strikes("loop started twice"):
            self.loops[f"{name}+"] = (self.now + self.random.uniform(0, 0.3), replace(turn))

        def retry():
            if self.waking.pop(name, None):
                self.loops[name] = (self.now + self.random.uniform(0, 8), turn)

        self._spawn(partial(self.run_wake, name), retry)

    def _spawn(self, invoke, on_failure=lambda: None):
        def run():
            try:
                invoke()
            except (Crash, self.aws("iam").exceptions.ClientError):
                on_failure()
            finally:
                self._workers.discard(worker)
                self._suspended.discard(worker)

        worker = greenlet(run)
        self._workers.add(worker)
        worker.switch()

    def _pause(self, seconds):
        self.later(seconds, getcurrent().switch)
        getcurrent().parent.switch()

    def _take_time(self, sent, proceed):
        slow = self.chances and self.random.random() < 0.03
        self._pause(self.random.uniform(0.005, 3 if slow else 0.06))
        if self.now > RUNNING.get().began + TIMEOUT and getcurrent() not in self._suspended:
            self.note("timed out")
            raise Crash
        self.note(_described(sent))
        reply = proceed(sent)
        if "Error" in reply:
            self.note(f"  -> {reply['Error']['Code']}")
        return reply

    def _poison(self, sent, proceed):
        if not sent.is_plumbing and self.monitor.key_of(RUNNING.get()) in self.poisoned:
            return error("AccessDenied", status=403)
        return proceed(sent)


def _described(sent):
    details = []
    for action, _, key, part, params in table_writes(sent):
        if part == "status" and action == "Put":
            (ready, *_) = json.loads(params["Item"]["status"]["S"])["conditions"]
            details.append(f"status {ready['reason']}")
        elif part == "control":
            taking = ":until" in params.get("ExpressionAttributeValues", ())
            details.append(f"{'take' if taking else 'save' if action == 'Update' else 'release'} {key}")
        elif not key.startswith("#history/"):
            details.append(f"{action.lower()} {part or 'row'}")
    return f"{sent.operation} {', '.join(details)}".rstrip()
