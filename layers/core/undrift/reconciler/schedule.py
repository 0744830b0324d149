"""When each row is read again.

A settled row has a fixed slot in the resync period, so its resync needs no due time, and no write to move one. A
position counts the slots that have passed since the epoch.
"""

from undrift.model.values import digest

# So many that no two rows share one.
SLOTS = 16**12
# The slots fall due in this many steps, so that even a small fleet's resyncs can share messages and reads.
STEPS = 12


def slot_of(key: str) -> int:
    return int(digest(key)[:12], 16)


def position_at(now: float, period: int) -> int:
    """The first position that is not due yet."""
    return (int(now * STEPS // period) + 1) * SLOTS // STEPS


def has_fallen_due(slot: int, period: int, since: float, now: float) -> bool:
    """Whether the slot has come round in between."""
    start = position_at(since, period)
    return start + (slot - start) % SLOTS < position_at(now, period)


def next_recheck(key: str, period: int, now: float) -> float:
    """For a row with a period of its own. The times are spread, so that a bulk apply does not come back as a burst."""
    return now + period - (now - spread(key) * period) % period


def spread(text: str) -> float:
    """A number in [0, 1) that is fixed by the text."""
    return int(digest(text)[:8], 16) / 16**8
