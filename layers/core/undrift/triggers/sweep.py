"""The sweep, which runs once a minute and sends reconcile requests. It alone is enough to converge."""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from botocore.exceptions import ClientError

from undrift.drivers.services import SERVICES
from undrift.model.values import Doc
from undrift.reconciler.runtime import Runtime
from undrift.reconciler.schedule import position_at
from undrift.store.desired import Row
from undrift.store.dynamo import Item
from undrift.store.history import INDEXED, index_old_entries
from undrift.store.state import UNSETTLED, UnreadableItem, managed_keys, stored_state
from undrift.triggers.budgets import TICK_SECONDS, Accounts, Budget, capacity_of, in_messages
from undrift.triggers.requests import ReconcileRequest, ResyncMessage, send_requests
from undrift.triggers.rounds import ROUNDS, ROUNDS_AT, Round, advance

# Items that a tick reads from each table, and resources with a lost wake-up that it takes on.
PAGE = 200
# With this many requests waiting, the sweep adds none.
MAX_BACKLOG = 100
_log = logging.getLogger(__name__)


def sweep(runtime: Runtime) -> list[ReconcileRequest]:
    """Gives the requests that it has sent, but for the resyncs."""
    state, now = runtime.state_table, runtime.clock()
    positions = state.checkpoint()
    requests: dict[str, ReconcileRequest] = {}
    if _backlog(runtime) < MAX_BACKLOG:
        found = [
            *_paced(state.due(UNSETTLED, now, PAGE), "sweep: overdue"),
            *_paced(_scan(runtime, positions, "desired", _unseen), "sweep: the row has changed"),
        ]
        # A resync finds that its row is gone, too. In a large fleet, the scan would be no sooner.
        if positions.get("desired seen", 0) <= PAGE or not positions.get(INDEXED):
            found += _paced(_scan(runtime, positions, "state", partial(_vanished, positions)), "sweep: the row is gone")
        rechecks, resyncs = within_budgets(runtime, positions, now)
        requests = {request.key: request for request in reversed([*found, *rechecks])}
        send_requests(runtime, list(requests.values()), resyncs)
    # The checkpoint is saved after the requests are sent, so that a tick which fails is done again.
    state.save_checkpoint(positions, now)
    return list(requests.values())


class _Page(NamedTuple):
    found: list[str]
    resources: int
    following: Item | None


def _scan(runtime: Runtime, positions: Doc, table: str, read: Callable[[Runtime, Item | None], _Page]) -> list[str]:
    """Scan the next page for keys to reconcile. To save cost, a large table is scanned only once in a resync period.

    The table's size is counted in resources and not in pages, as any page may be short.
    """
    start, now, began, seen = positions.get(table), runtime.clock(), f"{table} began", f"{table} seen"
    if start is None:
        if positions.get(seen, 0) > PAGE and now < positions[began] + int(runtime.settings.resync_seconds):
            return []
        positions |= {began: now, seen: 0}
    page = read(runtime, start)
    positions |= {table: page.following, seen: positions.get(seen, 0) + page.resources}
    return page.found


def _unseen(runtime: Runtime, start: Item | None) -> _Page:
    rows, following = runtime.desired_table.page(start, PAGE)
    controls = runtime.state_table.controls((row.key for row in rows), consistent=False)
    return _Page([row.key for row in rows if _is_unseen(row, controls.get(row.key, {}))], len(rows), following)


def _is_unseen(row: Row, control: Item) -> bool:
    try:
        state = stored_state(control)
    except UnreadableItem as error:
        # The row's resync reports the damage, which must not keep the sweep from the other resources.
        _log.warning("%s", error)
        return False
    return state is None or state.version != row.version or row.sync not in ("", state.sync)


def _vanished(positions: Doc, runtime: Runtime, start: Item | None) -> _Page:
    items, following = runtime.state_table.page(start, PAGE)
    _index_history(runtime, positions, items, is_first=start is None, is_last=following is None)
    managed = managed_keys(items)
    rows = runtime.desired_table.get(managed, consistent=False)
    return _Page(sorted(set(managed) - rows.keys()), len(managed), following)


def _index_history(runtime: Runtime, positions: Doc, items: list[Item], *, is_first: bool, is_last: bool) -> None:
    """Index a page's entries from release 0.1.0. INDEXED is False while a scan that has missed none is under way."""
    if is_first:
        positions.setdefault(INDEXED, False)
    try:
        index_old_entries(runtime.state_table, items)
    except ClientError as error:
        # This must not hold up the reconciles. The next scan tries again.
        _log.warning("could not index the history: %s", error)
        positions.pop(INDEXED, None)
    if is_last and INDEXED in positions:
        positions[INDEXED] = True


def _backlog(runtime: Runtime) -> int:
    name = "ApproximateNumberOfMessages"
    reply = runtime.clients.get("sqs").get_queue_attributes(
        QueueUrl=runtime.settings.request_queue, AttributeNames=[name]
    )
    return int(reply["Attributes"][name])


def within_budgets(runtime: Runtime, positions: Doc, now: float) -> tuple[list[ReconcileRequest], list[ResyncMessage]]:
    """The rechecks and resyncs of this tick. Half of its capacity is shared equally, and half by size."""
    table, period = runtime.state_table, int(runtime.settings.resync_seconds)
    accounts = Accounts.of(runtime.policy, runtime.hub.account)
    capacity = capacity_of(int(runtime.settings.concurrency))
    starts = {service: Round.of(positions, service, period, now) for service in SERVICES}
    budgets, due, rounds, used = list[Budget](), set[str](), {}, 0
    average = 1 + sum(each.size for each in starts.values()) // len(starts)
    weights = {service: average + each.size for service, each in starts.items()}
    # Those that needed least go first, so that what they leave of their shares goes to the others.
    for service in sorted(starts, key=lambda each: starts[each].used):
        start, weight = starts[service], weights.pop(service)
        budget = Budget(service, accounts, share=(capacity - used) * weight // (weight + sum(weights.values())))
        # The rows of a service that is not enabled can only be refused again, so its lane is seldom worth a query.
        is_enabled = any(runtime.policy.enables(f"{service.label}.{kind}") for kind in service.kinds)
        is_asked = is_enabled or start.used or start.position != position_at(now, period)
        rechecks = table.due(service.label, now, budget.page) if is_asked and budget.page else []
        # Rechecks and resyncs share the budget, and either can always have half.
        half = budget.page // 2
        due.update(filter(budget.take, rechecks[:half]))
        reached = advance(table, start, budget, period, now)
        due.update(filter(budget.take, rechecks[half:]))
        rounds[service.label] = list(reached._replace(used=budget.used))
        budgets.append(budget)
        used += budget.used
    positions |= {ROUNDS: rounds, ROUNDS_AT: int(now)}
    paced = [group for budget in budgets for group in budget.paced(TICK_SECONDS * used / capacity)]
    return (
        [
            ReconcileRequest(key, "sweep: recheck", delay=delay, recheck=True)
            for delay, keys in paced
            for key in keys
            if key in due
        ],
        in_messages((delay, [key for key in keys if key not in due]) for delay, keys in paced),
    )


def _paced(keys: list[str], cause: str) -> Iterator[ReconcileRequest]:
    return (ReconcileRequest(key, cause, delay=index * TICK_SECONDS // PAGE) for index, key in enumerate(keys))
