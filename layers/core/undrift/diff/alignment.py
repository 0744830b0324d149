"""Which stretches of two lists differ, for people to read."""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterator
from difflib import SequenceMatcher

# difflib finds the diff that reads best, but its work grows with the product of the lists' lengths, or faster.
_MOST_PAIRS = 100 * 100


def changed_spans(old: list[str], new: list[str]) -> Iterator[tuple[slice, slice]]:
    """Each stretch of `old`, with the stretch of `new` that takes its place. What lies between them is equal."""
    kept = [] if len(old) * len(new) <= _MOST_PAIRS else _kept_in_order(old, new)
    left = right = 0
    for left_end, right_end in [*kept, (len(old), len(new))]:
        if (left_end - left) * (right_end - right) > _MOST_PAIRS:
            yield slice(left, left_end), slice(right, right_end)
        elif left < left_end or right < right_end:
            matcher = SequenceMatcher(None, old[left:left_end], new[right:right_end], autojunk=False)
            for change, start, end, new_start, new_end in matcher.get_opcodes():
                if change != "equal":
                    yield slice(left + start, left + end), slice(right + new_start, right + new_end)
        left, right = left_end + 1, right_end + 1


def _kept_in_order(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The positions of equal items that have kept their order, as a patience diff finds them."""
    positions: dict[str, deque[int]] = defaultdict(deque)
    for right, item in enumerate(new):
        positions[item].append(right)
    equal = [(left, positions[item].popleft()) for left, item in enumerate(old) if positions[item]]
    # For each length, the run of that length that ends earliest in `new`. A run is known by its last pair.
    ends: list[tuple[int, int]] = []
    previous: dict[tuple[int, int], tuple[int, int]] = {}
    for pair in equal:
        length = bisect_left(ends, pair[1], key=lambda each: each[1])
        if length:
            previous[pair] = ends[length - 1]
        ends[length : length + 1] = [pair]
    run = ends[-1:]
    while run and run[-1] in previous:
        run.append(previous[run[-1]])
    return run[::-1]
