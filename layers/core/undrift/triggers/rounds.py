"""The sweep's way round each service's settled rows, once in every resync period.

Each service has its own lane and budget, so one with a low rate limit holds up no other.
"""

from itertools import takewhile
from typing import NamedTuple, Self

from undrift.manifest.kind import Service
from undrift.model.values import Doc
from undrift.reconciler.schedule import SLOTS, position_at, slot_of
from undrift.store.state import StateTable, resync_lane
from undrift.triggers.budgets import Budget

# The members of the sweep's checkpoint that have each service's `Round`, and the time of the tick that saved them.
ROUNDS, ROUNDS_AT = "rounds", "rounds at"


class Round(NamedTuple):
    """How far a service's resyncs have got."""

    # The first position that has not been asked for. See `reconciler.schedule`.
    position: int
    # When this round began, and how many seconds the one before it took, or 0 if the service has caught up since.
    began: int
    last_took: int
    # How many rows the last tick asked for.
    used: int = 0
    # About how many rows the lane has, from how densely the slots that were last read are filled.
    size: int = 0

    @classmethod
    def of(cls, checkpoint: Doc, service: Service, period: int, now: float) -> Self:
        """Nothing is known of a service that the checkpoint lacks, so all of its rows may be due."""
        rounds = checkpoint.get(ROUNDS)
        match isinstance(rounds, dict) and rounds.get(service.label):
            case [int(position), int(began), int(last_took), int(used), int(size)]:
                return cls(position, began, last_took, used, size)
        return cls(position_at(now, period) - SLOTS, int(now), 0)


def seconds_behind(checkpoint: Doc, service: Service, period: int, now: float) -> float:
    """By how much a budget, a backlog or a stopped sweep stretches the service's period."""
    current, saved_at = Round.of(checkpoint, service, period, now), checkpoint.get(ROUNDS_AT)
    if current.position == position_at(now, period):
        return 0
    stopped_for = now - saved_at if isinstance(saved_at, int) else 0
    return max(stopped_for, current.last_took - period, now - current.began - period)


def advance(table: StateTable, start: Round, budget: Budget, period: int, now: float) -> Round:
    """Have the budget take the rows that are due, each once, up to the first for which it has no room."""
    target, lane = position_at(now, period), resync_lane(budget.service.label)
    position, began, last_took = start.position, start.began, start.last_took
    if not 0 <= target - position < 2 * SLOTS:
        # Whole rounds are not made up for. The position is also far out when the period has been changed.
        position = target - SLOTS - (target - position) % SLOTS
    first, end, rows = position, min(target, position + SLOTS), 0
    while position < end and budget.page:
        origin = position - position % SLOTS
        keys, following = table.in_slots(lane, position - origin, min(end - origin, SLOTS), budget.page)
        taken = len(list(takewhile(budget.take, keys)))
        rows += taken
        if taken < len(keys):
            position = origin + slot_of(keys[taken])
            break
        position = origin + following
        if following == SLOTS:
            began, last_took = int(now), int(now) - began
    size = rows * SLOTS // (position - first) if position > first else start.size
    return Round(target, began, 0, size=size) if position == end else Round(position, began, last_took, size=size)
