"""Waiting until resources are ready, synced or deleted."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal, TypeAlias

from undrift.client.deployment import Deployment
from undrift.client.naming import not_found
from undrift.model.status import OBSERVED, READY, REFERENCES, SYNCED, TERMINAL, condition, holds
from undrift.reconciler.refusals import was_refused_before_change
from undrift.store.snapshot import Snapshot
from undrift.store.state import UnreadableItem

Goal: TypeAlias = Literal["ready", "synced", "deleted"]
# How long a change may take to wake the resources that depend on it.
_WAKE_SECONDS = 60


class Mark(Enum):
    DONE = auto()
    TERMINAL = auto()
    # Waiting for something that is terminal.
    STUCK = auto()
    # Another writer has replaced the version that was waited for.
    REPLACED = auto()
    PENDING = auto()


@dataclass(frozen=True)
class Progress:
    mark: Mark
    text: str


def wait(
    deployment: Deployment,
    keys: Sequence[str],
    goal: Goal,
    timeout: float,
    *,
    versions: Mapping[str, str] | None = None,
    label: Callable[[str], str] = str,
) -> Iterator[dict[str, Progress]]:
    """Polls, and yields each key's progress, until nothing is left to wait for or the time is up.

    With `versions`, it is those versions of the rows that must reach the goal.
    """
    started, versions = time.monotonic(), versions or {}
    while True:
        snapshots = deployment.read(keys)
        outputs = {
            name: value for each in snapshots if each.stored for name, value in each.stored.digests(each.key).items()
        }
        progress = {
            each.key: _replaced(each, versions.get(each.key)) or _progress(each, goal, outputs, label)
            for each in snapshots
        }
        if not is_waiting(progress.values()):
            progress |= _about_to_be_retried(deployment, progress, label)
        yield progress
        elapsed = time.monotonic() - started
        if not is_waiting(progress.values()) or elapsed >= timeout:
            return
        time.sleep(min(2, 0.2 + elapsed / 30, timeout - elapsed))


def is_waiting(progress: Iterable[Progress]) -> bool:
    """Whether to keep waiting. A stuck resource is waited for only while no watched resource is terminal."""
    marks = {each.mark for each in progress}
    return Mark.PENDING in marks or (Mark.STUCK in marks and Mark.TERMINAL not in marks)


def _about_to_be_retried(
    deployment: Deployment, progress: Mapping[str, Progress], label: Callable[[str], str]
) -> dict[str, Progress]:
    """The terminal resources whose refusal is out of date, because a resource that they depend on has changed since."""
    terminal = [key for key, each in progress.items() if each.mark is Mark.TERMINAL]
    try:
        states = deployment.state_table.states(progress) if terminal and len(progress) > 1 else {}
    except UnreadableItem:
        return {}
    recent = {key: each for key, each in states.items() if each.changed_at > time.time() - _WAKE_SECONDS}
    return {
        key: Progress(Mark.PENDING, f"Pending: it will be tried again, as {label(other)} has changed")
        for key in terminal
        for other, state in recent.items()
        if key in states and was_refused_before_change(states[key], other, state)
    }


def _replaced(snapshot: Snapshot, version: str | None) -> Progress | None:
    row = snapshot.row
    if version is None or (row and row.version == version):
        return None
    what = "replaced" if row and not row.delete else "removed"
    return Progress(Mark.REPLACED, f"Superseded: {(row and row.author) or 'another writer'} has {what} this manifest")


def _progress(snapshot: Snapshot, goal: Goal, outputs: Mapping[str, str], label: Callable[[str], str]) -> Progress:
    if snapshot.row is None and goal != "deleted":
        raise not_found(snapshot.key)
    if snapshot.row is None and snapshot.stored is None:
        return Progress(Mark.DONE, "Removed: the manifest is gone")
    status = snapshot.status(time.time())
    if goal != "deleted" and holds(status, READY if goal == "ready" else SYNCED):
        # A target's change wakes its dependants. Until they are reconciled, their status is for the old value.
        for target, taken in snapshot.stored.target_digests.items() if snapshot.stored else ():
            if outputs.get(target, taken) != taken:
                return Progress(Mark.PENDING, f"Pending: it has yet to follow {label(target.partition('#')[0])}")
        return Progress(Mark.DONE, goal.capitalize())
    ready = condition(status, READY)
    text = f"{ready['reason']}: {ready['message']}".removesuffix(": ")
    if ready["reason"] == OBSERVED and goal != "deleted":
        # Nothing more will happen.
        return Progress(Mark.DONE, text)
    if holds(status, TERMINAL):
        return Progress(Mark.TERMINAL, f"Terminal, {text}")
    stuck = ready["reason"] != "Pending" and condition(status, REFERENCES).get("status") == "False"
    return Progress(Mark.STUCK if stuck and goal != "deleted" else Mark.PENDING, text)
