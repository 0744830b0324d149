"""Pairing the items of a declared list with those that AWS shows, without comparing each with every other."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

# Something that is true of an item, such as "its ID is logs". A found item can match a wanted one only if it has all
# of that one's facts. So facts only rule pairs out, and a comparison still decides each match.
Fact: TypeAlias = Hashable
# The fact of a found item that has an unexpected shape, and so can never be ruled out.
UNKNOWN: Fact = object()


@dataclass
class Candidates:
    """Which found items are worth comparing with a wanted item. Items are given by their positions."""

    found: int
    facts_of_wanted: Callable[[int], Iterable[Fact]]
    facts_of_found: Callable[[int], Iterable[Fact]]

    def of(self, position: int) -> Iterator[int]:
        # AWS mostly keeps the order, and then no index is needed.
        if position < self.found:
            yield position
        holders = [self._holders.get(fact, {}) for fact in self.facts_of_wanted(position)]
        for index in min(holders, key=len) if holders else range(self.found):
            if index != position and all(index in each for each in holders):
                yield index
        yield from self._holders.get(UNKNOWN, ())

    @cached_property
    def _holders(self) -> dict[Fact, dict[int, None]]:
        """For each fact, the found items that have it, as an ordered set."""
        holders: dict[Fact, dict[int, None]] = defaultdict(dict)
        for index in range(self.found):
            for fact in self.facts_of_found(index):
                holders[fact][index] = None
        return holders


def pair_items(
    wanted: int, candidates: Callable[[int], Iterable[int]], matches: Callable[[int, int], bool]
) -> dict[int, int]:
    """Pair as many items of two lists as possible. Gives, by the index of a found item, that of its wanted item."""
    paired: dict[int, int] = {}
    # The found items that a search has reached, each with the found item whose partner would move to it. After a
    # search that failed they stay, as they lead to no free item.
    reached: dict[int, int | None] = {}

    def free_match(position: int) -> int | None:
        """A free item for this wanted item, or for one that can give up its match to make room."""
        queue: deque[int | None] = deque([None])
        while queue:
            vacated = queue.popleft()
            mover, taken = position if vacated is None else paired[vacated], []
            for index in candidates(mover):
                if index in paired:
                    taken.append(index)
                elif matches(mover, index):
                    reached[index] = vacated
                    return index
            for index in taken:
                if index not in reached and matches(mover, index):
                    reached[index] = vacated
                    queue.append(index)
        return None

    for position in range(wanted):
        if (index := free_match(position)) is not None:
            while (vacated := reached[index]) is not None:
                paired[index], index = paired[vacated], vacated
            paired[index] = position
            reached.clear()
    return paired
