"""The sweep's way round each service's settled rows, once in every resync period.

Each service has its own lane and budget, so one with a low rate limit holds up no other.
"""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple, Self

from undrift.manifest.kind import Service
from undrift.model.values import Doc
from undrift.reconciler.schedule import SLOTS, position_at
from undrift.store.state import StateTable, resync_lane
from undrift.triggers.requests import Resyncs

# The member of the sweep's checkpoint that has each service's `Round`.
ROUNDS = "rounds"
# The rows in one message, which are read side by side, and the most of them that may share a service's rate limits.
ROWS_PER_MESSAGE, ROWS_PER_SERVICE = 10, 5


class Round(NamedTuple):
    """How far a service's resyncs have got."""

    # The first position that has not been asked for. See `reconciler.schedule`.
    position: int
    # When this round began, and how many seconds the one before it took.
    began: int
    last_took: int

    @classmethod
    def of(cls, checkpoint: Doc, service: Service, period: int, now: float) -> Self:
        """Nothing is known of a service that the checkpoint lacks, so all of its rows may be due."""
        rounds = checkpoint.get(ROUNDS)
        match isinstance(rounds, dict) and rounds.get(service.label):
            case [int(position), int(began), int(last_took)]:
                return cls(position, began, last_took)
        return cls(position_at(now, period) - SLOTS, int(now), 0)

    def seconds_behind(self, period: int, now: float) -> float:
        """By how much the service's budget, or a stopped sweep, stretches the period."""
        if self.position == position_at(now, period):
            return 0
        return max(0, self.last_took - period, now - self.began - period)


def advance(
    table: StateTable, service: Service, start: Round, budget: int, period: int, now: float
) -> tuple[list[str], Round]:
    """The next rows that are due, at most `budget` of them and each once, and the round after them."""
    target, keys = position_at(now, period), list[str]()
    position, began, last_took = start
    if not 0 <= target - position < 2 * SLOTS:
        # Whole rounds are not made up for. The position is also far out when the period has been changed.
        position = target - SLOTS - (target - position) % SLOTS
    end = min(target, position + SLOTS)
    while position < end and len(keys) < budget:
        origin = position - position % SLOTS
        slots = position - origin, min(end - origin, SLOTS)
        found, following = table.in_slots(resync_lane(service.label), *slots, budget - len(keys))
        keys, position = [*keys, *found], origin + following
        if following == SLOTS:
            began, last_took = int(now), int(now) - began
    return keys, Round(target if position == end else position, began, last_took)


def in_messages(paced: Sequence[tuple[Service, Sequence[str]]], seconds: int) -> list[Resyncs]:
    """Group each service's keys into messages, with delays that spread its budget evenly over so many seconds."""
    messages: dict[tuple[int, int], list[str]] = {}
    for service, keys in paced:
        for start in range(0, len(keys), ROWS_PER_SERVICE):
            some, delay = keys[start : start + ROWS_PER_SERVICE], start * seconds // service.checks_per_minute
            candidates = (messages.setdefault((delay, number), []) for number in count())
            next(each for each in candidates if len(each) + len(some) <= ROWS_PER_MESSAGE).extend(some)
    return [Resyncs(keys, delay) for (delay, _), keys in sorted(messages.items())]
