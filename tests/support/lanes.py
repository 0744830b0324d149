"""The due index's resync lanes as sorted lists, for fleets too large for a table."""

from bisect import bisect_left
from collections import defaultdict
from types import SimpleNamespace

from undrift.reconciler.runtime import Runtime
from undrift.reconciler.schedule import slot_of
from undrift.store.state import resync_lane


class Lanes:
    def __init__(self, keys):
        self.keys_read, self._lanes = 0, defaultdict(list)
        for key in keys:
            self._lanes[resync_lane(key.split("/")[1].partition(".")[0])].append((slot_of(key), key))
        for rows in self._lanes.values():
            rows.sort()

    def due(self, lane, now, limit):
        return []

    def in_slots(self, lane, start, end, limit):
        rows = self._lanes[lane]
        first = bisect_left(rows, (start,))
        page = rows[first : min(first + limit, bisect_left(rows, (end,)))]
        self.keys_read += len(page)
        return [key for _, key in page], page[-1][0] + 1 if len(page) == limit else end


def with_lanes(settings, lanes):
    """As much of a `Runtime` as `within_budgets` needs."""
    runtime = Runtime(settings, None, {})
    return SimpleNamespace(settings=settings, policy=runtime.policy, hub=runtime.hub, state_table=lanes)
