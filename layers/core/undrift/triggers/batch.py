"""A batch of a queue's messages: one reconcile for each resource that they name, in parallel."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from botocore.exceptions import BotoCoreError, ClientError

from undrift.aws.parallel import parallel_map
from undrift.reconciler.context import RESERVE_SECONDS
from undrift.reconciler.reconcile import Result, on_request
from undrift.reconciler.resync import Resync, read_resyncs
from undrift.reconciler.runtime import Runtime
from undrift.store.lease import Trigger
from undrift.triggers.requests import ReconcileRequest, Unparsable, dead_letter, honour_break_glass, read_requests

_UNCHANGED = Result()
_log = logging.getLogger(__name__)


@dataclass
class _Wanted:
    """The requests for one resource. All were sent before the batch began, so one reconcile answers them all."""

    requests: list[ReconcileRequest] = field(default_factory=list)
    messages: set[str] = field(default_factory=set)

    @property
    def is_resync(self) -> bool:
        return all(each.resync for each in self.requests)

    @property
    def trigger(self) -> Trigger:
        if all(each.recheck for each in self.requests):
            return Trigger.RECHECK
        return Trigger.EVENT if all(each.event and not each.break_glass for each in self.requests) else Trigger.ALWAYS


def process_batch(
    runtime: Runtime, bodies: Mapping[str, str], deadline: float, report: Callable[[ReconcileRequest, Result], None]
) -> list[str]:
    """Takes the messages by id, and gives the ids of those that must be delivered again."""
    wanted: dict[str, _Wanted] = {}
    failed: set[str] = set()
    # All messages are read first, so that a reconcile knows of every event, and of any pause that an event calls for.
    read = parallel_map(lambda message: _read(runtime, message, bodies[message]), bodies, runtime.workers)
    for message, requests in zip(bodies, read, strict=True):
        failed.update([message] if requests is None else ())
        for request in requests or ():
            wanted.setdefault(request.key, _Wanted()).requests.append(request)
            wanted[request.key].messages.add(message)
    resyncs = _read_resyncs(runtime, [key for key, each in wanted.items() if each.is_resync])
    if resyncs is None:
        failed.update(message for each in wanted.values() if each.is_resync for message in each.messages)
    due = resyncs or {}
    # Resyncs go last, as someone may be waiting for the others.
    keys = [*(key for key, each in wanted.items() if not each.is_resync), *due]
    results = parallel_map(lambda key: _reconcile(runtime, wanted[key], due.get(key), deadline), keys, runtime.workers)
    unchanged = []
    for key, result in zip(keys, results, strict=True):
        if result is None:
            failed |= wanted[key].messages
        elif result is _UNCHANGED:
            unchanged.append(key)
        else:
            report(wanted[key].requests[0], result)
    if unchanged:
        _log.info("resynced, and found no change", extra={"resources": unchanged})
    return [each for each in bodies if each in failed]


def _read_resyncs(runtime: Runtime, keys: list[str]) -> Mapping[str, Resync | None] | None:
    """The rows that are due, with None for a row that needs an ordinary reconcile."""
    try:
        return read_resyncs(runtime, keys) if keys else {}
    except (BotoCoreError, ClientError):
        _log.exception("the resyncs will be delivered again", extra={"resources": keys})
        return None
    except Exception as error:
        # The same rows share a message in every period, so one row's fault must not fail the others.
        _log.warning("the resyncs cannot be read together: %s", error, extra={"resources": keys})
        return dict.fromkeys(keys)


def _read(runtime: Runtime, message: str, body: str) -> list[ReconcileRequest] | None:
    try:
        try:
            requests = read_requests(runtime, body)
        except Unparsable as error:
            _log.error("a reconcile request cannot be parsed", extra={"message_id": message, "error": str(error)})
            dead_letter(runtime, body)
            return []
        for request in requests:
            honour_break_glass(runtime, request)
    except Exception:
        _log.exception("the reconcile request will be delivered again", extra={"message_id": message})
        return None
    return requests


def _reconcile(runtime: Runtime, wanted: _Wanted, resync: Resync | None, deadline: float) -> Result | None:
    first, events = wanted.requests[0], [each.event for each in wanted.requests if each.event]
    try:
        last_start = deadline - 1.5 * RESERVE_SECONDS
        if resync and runtime.clock() <= last_start and resync.finds_no_change(deadline):
            return _UNCHANGED
        if runtime.clock() > last_start and runtime.enqueue(first.key):
            return Result()
        return on_request(runtime, first.key, deadline, events, wanted.trigger)
    except Exception:
        _log.exception(
            "the reconcile request will be delivered again", extra={"resource": first.key, "cause": first.cause}
        )
        return None
