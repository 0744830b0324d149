"""The sweep, which runs once a minute and only sends hints. It alone is enough for everything to converge."""

from collections.abc import Iterator

from undrift.engine.hints import Hint, send_hints
from undrift.engine.runtime import Runtime
from undrift.tables.state import UNSETTLED

TICK_SECONDS = 60
# Items that a tick reads from each table, and resources with a lost wake-up that it takes on.
PAGE = 200
# With this many hints waiting, the sweep adds none: drift repairs are in the same queue.
MAX_BACKLOG = 100


def sweep(runtime: Runtime) -> list[Hint]:
    state, now = runtime.state, runtime.clock()
    positions = state.checkpoint()
    hints: dict[str, Hint] = {}
    if _backlog(runtime) < MAX_BACKLOG:
        rows, positions["desired"] = runtime.desired.page(positions.get("desired"), PAGE)
        records = state.records(row.key for row in rows)
        unseen = [
            row.key
            for row in rows
            if not (record := records.get(row.key))
            or record.version != row.version
            or row.sync not in ("", record.sync)
        ]
        managed, positions["state"] = state.page(positions.get("state"), PAGE)
        vanished = sorted(set(managed) - runtime.desired.get(managed).keys())
        found = [
            *_paced(state.due(UNSETTLED, now, PAGE), "sweep: overdue", PAGE),
            *_paced(unseen, "sweep: the row has changed", PAGE),
            *_paced(vanished, "sweep: the row is gone", PAGE),
            *_resyncs(runtime, now),
        ]
        hints = {hint.key: hint for hint in reversed(found)}
        send_hints(runtime, list(hints.values()))
    # After the hints, so that a tick which fails is done again.
    state.save_checkpoint(positions, now)
    return list(hints.values())


def _backlog(runtime: Runtime) -> int:
    name = "ApproximateNumberOfMessages"
    reply = runtime.clients.get("sqs").get_queue_attributes(QueueUrl=runtime.settings.hint_queue, AttributeNames=[name])
    return int(reply["Attributes"][name])


def _resyncs(runtime: Runtime, now: float) -> Iterator[Hint]:
    """Each service has its own lane and budget, so one with a low rate limit holds up no other."""
    for service in dict.fromkeys(kind.service for kind in runtime.kinds.values()):
        budget = service.checks_per_minute
        yield from _paced(runtime.state.due(service.label, now, budget), "sweep: resync", budget)


def _paced(keys: list[str], cause: str, per_tick: int) -> Iterator[Hint]:
    return (Hint(key, cause, delay=index * TICK_SECONDS // per_tick) for index, key in enumerate(keys))
