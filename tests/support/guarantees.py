"""Watches every call of undrift's for the guarantees that must hold at all times.

docs/concepts/guarantees.md numbers them.
"""

import base64
import json
import re
import zlib
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import partial

from tests.support.pipeline import RUNNING, TIMEOUT
from undrift.model.status import OBSERVED, READY, SYNCED, TERMINAL, condition, holds
from undrift.model.values import digest
from undrift.store.state import resync_lane

# The longest that a resource with work to do may go without a reconcile: the longest pause, and a loop's grace.
_LONGEST_WAIT = 300 + 60


class Broken(BaseException):
    """Not an Exception, which the core would take for a fault of its own and carry on."""

    def __init__(self, guarantee, why):
        super().__init__(f"guarantee {guarantee}: {why}")
        self.guarantee = guarantee


def require(holds, guarantee, why):
    if not holds:
        raise Broken(guarantee, why)


@dataclass
class _Reconcile:
    invocation: object
    key: str
    called: bool = False
    read_back: bool = False
    over: bool = False


def table_writes(sent):
    """Each write to an item, as (action, table, id, part, parameters)."""
    if not sent.is_on_items or sent.is_read:
        return []
    entries = sent.params.get("TransactItems") or [{sent.operation.removesuffix("Item"): sent.params}]
    writes = [(action, p, p.get("Key") or p["Item"]) for entry in entries for action, p in entry.items()]
    return [(a, p["TableName"], key["id"]["S"], key.get("part", {}).get("S"), p) for a, p, key in writes]


class Monitor:
    def __init__(self, world):
        self.world = world
        self.subjects = {}
        # By key: until when someone else's change may excuse a wrong Synced.
        self.disturbed = defaultdict(float)
        # Keys whose wait loop a fault has taken away, so that only the sweep will come.
        self.loopless = set()
        # By key: reconciles, and the writes that AWS accepted.
        self.reconciles, self.writes = Counter(), defaultdict(list)
        # By key: the resources that undrift's calls have made, and removed.
        self.made, self.removed = Counter(), Counter()
        # (kind, call) for each call to a managed service.
        self.calls = []
        self._manifests, self._holders, self._current = {}, {}, {}
        self._taken, self._controls = defaultdict(set), {}
        world.layers.append(self._watch)
        world.on_end.append(self._ended)
        world.on_resync.append(self._resyncing)
        world.on_push.append(lambda document: self._manifests.update({digest(document): document}))

    def key_of(self, invocation):
        return self._current[invocation].key

    def _resyncing(self, key):
        """A resync has no lease, so any write of its breaks guarantee 10."""
        self._current[RUNNING.get()] = _Reconcile(RUNNING.get(), key)

    def _watch(self, sent, proceed):
        invocation = RUNNING.get()
        if not sent.is_plumbing:
            return self._managed(self._current[invocation], sent, proceed)
        reply = proceed(sent)
        writes = [] if "Error" in reply else [each for each in table_writes(sent) if each[0] != "ConditionCheck"]
        for _, _, key, part, _ in writes:
            if part == "control":
                self._control_written(invocation, key)
        for _, _, key, part, _ in writes:
            if part == "status":
                require(self._holders[key].invocation is invocation, 10, f"{key} was written without its lease")
                self._check_synced(self._holders[key])
        return reply

    def _control_written(self, invocation, key):
        """What a write did to the lease is told from the item that it leaves."""
        item, earlier = self.world.item(key, "control") or {}, self._controls.get(key, {})
        self._controls[key], current = item, self._holders.get(key)
        holder, before = item.get("holder"), earlier.get("holder")
        if holder and holder != before:
            self._took(invocation, key)
        elif current is None or current.invocation is not invocation:
            # Others may leave word for the holder, and a move empties the record of a row that has none.
            untouched = (holder, item.get("record")) == (before, earlier.get("record"))
            require(untouched or not self._is_running(current), 10, f"{key} was written without its lease")
        elif before and not holder:
            current.over = True
            if float(item.get("due", {}).get("N", "inf")) <= self.world.now:
                # It has failed, and left the resource to the sweep.
                self._check_wake_up(key, by_loop=False)
                self._taken[invocation].discard(key)
            elif current.called:
                # A reconcile that finds no row, and then fails, leaves the old status where no reader will show it.
                self._check_synced(current)

    def _is_running(self, current):
        return current and not current.over and self.world.now < current.invocation.began + TIMEOUT

    def _took(self, invocation, key):
        require(not self._is_running(self._holders.get(key)), 10, f"two reconciles of {key} at once")
        self._holders[key] = self._current[invocation] = _Reconcile(invocation, key)
        self._taken[invocation].add(key)
        self.reconciles[key] += 1

    def _managed(self, current, sent, proceed):
        key, current.called = current.key, True
        self.calls.append((key.split("/")[1], sent))
        if sent.is_read:
            current.read_back = True
            return proceed(sent)
        require(self._holders[key] is current, 10, f"{sent.operation} was sent without the lease on {key}")
        intent = self.world.item(key, "intent")
        recorded = json.loads(zlib.decompress(intent["calls"]["B"])) if intent else []
        asked = json.loads(json.dumps(sent.params, default=_base64))
        on_record = any(each["operation"] == sent.operation and _agrees(each["params"], asked) for each in recorded)
        require(on_record, 7, f"{sent.operation} for {key} is not what was recorded")
        require(not self._status(key)[SYNCED], 3, f"{key} shows Synced while it is written to")
        if sent.service == "broker":
            _check_in_progress(sent, self._status(key))
        current.read_back = False
        return self.effect(key, sent, proceed)

    def effect(self, key, sent, proceed):
        """Make a write, and count what it did."""
        if not (subject := self.subjects.get(key)):
            return proceed(sent)
        is_structural = sent.operation in (subject.creates, *subject.deletes)
        counted = partial(self._count, subject, sent.operation, is_structural)
        timers = list(self.world.timers)
        reply = counted(partial(proceed, sent))
        if "Error" not in reply:
            self.writes[key].append(sent)
        if sent.service == "cloudcontrol":
            # The call has only begun a request, which has its effect on a timer.
            now_set = self.world.timers
            now_set[:] = [each if each in timers else (each[0], partial(counted, each[1])) for each in now_set]
        return reply

    def _count(self, subject, operation, is_structural, make_change):
        if not (is_structural or subject.foreign):
            return make_change()
        key, before = subject.key, subject.example.read()
        result = make_change()
        after = subject.example.read()
        theirs = [[each for each in found if each["Id"] in subject.foreign] for found in (before, after)]
        require(theirs[0] == theirs[1], 9, f"{operation} changed a resource that is not {key}'s")
        require(len(after) - len(theirs[1]) <= 1, 8, f"{operation} made a second resource for {key}")
        self.made[key] += len(after) > len(before)
        self.removed[key] += len(after) < len(before)
        return result

    def _status(self, key):
        item = self.world.item(key, "status")
        status = json.loads(item["status"]["S"]) if item else {}
        return {SYNCED: holds(status, SYNCED), TERMINAL: holds(status, TERMINAL), **status}

    def _check_synced(self, current):
        key, status = current.key, self._status(current.key)
        if not status[SYNCED]:
            return
        # Some brokers offer no read. The example's own read still tells whether it is so.
        require(current.read_back or "/servicecatalog." in key, 3, f"{key} is Synced with no read after the last write")
        if key in self.subjects and self.disturbed[key] < current.invocation.began:
            faults = self.subjects[key].faults(self._manifests[status["observedVersion"]])
            require(not faults, 3, f"{key} is Synced, and {'; '.join(faults)}")

    def _ended(self, invocation, returned):
        self._current.pop(invocation, None)
        for key in sorted(self._taken.pop(invocation, ())):
            if (current := self._holders[key]).invocation is invocation:
                released, current.over = current.over, True
                self._check_wake_up(key, by_loop=returned and released and key not in self.loopless)

    def _check_wake_up(self, key, *, by_loop):
        world, status = self.world, self._status(key)
        if "conditions" not in status or status[SYNCED] or status[TERMINAL]:
            return
        reason = condition(status, READY)["reason"]
        if reason == OBSERVED:
            return
        # A pause may last for days, so it is left to the sweep.
        by_loop = by_loop and reason != "Paused"
        control = world.item(key, "control") or {}
        # A row with a slot is read within the period.
        has_slot = control.get("lane", {}).get("S", "").startswith(resync_lane(""))
        period = int(world.runtime.settings.resync_seconds)
        due = world.now + period if has_slot else float(control.get("due", {}).get("N", "inf"))
        require(due <= world.now + _LONGEST_WAIT + 1, 4, f"{key} is unsettled, and the sweep will not come soon")
        turns = [turn for _, turn in world.loops.values()] + list(world.waking.values())
        require(not by_loop or key in [turn.id for turn in turns], 4, f"{key} is unsettled, and has no wait loop")


def _agrees(recorded, sent):
    if isinstance(recorded, dict | list) and isinstance(sent, str) and sent.startswith(("{", "[")):
        # Cloud Control takes a model, and a patch, as text.
        sent = json.loads(sent)
    if isinstance(recorded, list) and isinstance(sent, list):
        return len(recorded) == len(sent) and all(map(_agrees, recorded, sent))
    if isinstance(recorded, dict) and isinstance(sent, dict):
        return recorded.keys() == sent.keys() and all(_agrees(recorded[key], sent[key]) for key in sent)
    if isinstance(recorded, str) and "{{resolve:" in recorded:
        return bool(re.fullmatch(".*".join(map(re.escape, re.split(r"\{\{resolve:.*?\}\}", recorded))), sent))
    return recorded in (sent, "<redacted>")


def _check_in_progress(sent, status):
    """The status, as it is stored while a broker has a request, must tell of that request."""
    require(status.get("currentOperation") == sent.operation, 7, f"the status does not show {sent.operation}")
    shown, asked = status["inProgressProperties"], sent.params["body"] or sent.params["query"]
    # What an update leaves out stays as it was.
    before = status.get("externalProperties", {}) if sent.operation == "Update" else {}
    for name in (each for each in shown if each.endswith("PlanExternalID")):
        require(shown[name] == asked.get("plan_id", before.get(name)), 7, f"the status shows the plan {shown[name]}")
    if sent.params["body"]:
        parameters = asked.get("parameters", before.get("parameters", {}))
        require(_agrees(shown.get("parameters", {}), parameters), 7, "the status shows other parameters")


def _base64(blob):
    return base64.b64encode(blob).decode()
