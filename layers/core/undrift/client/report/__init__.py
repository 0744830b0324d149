"""The figures of `undrift report`: what happened in a period, and what is open at its end."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from undrift.client.deployment import Deployment
from undrift.client.get import find_all
from undrift.client.health import Health, State
from undrift.client.history import fleet_history, why_incomplete
from undrift.client.report.drifts import Drifts, count_drifts
from undrift.client.report.pauses import PausePeriod, pause_periods
from undrift.client.report.undeclared import UndeclaredChange, read_open_fields, undeclared_changes
from undrift.model.values import Doc, timestamp, unix_time

_PAUSE_TYPES = ("pause", "resume")
# A period of just the history's length has grown by the time that its read has taken.
_SLACK_SECONDS = 600


@dataclass(frozen=True)
class Subject:
    """What a report is about."""

    stack: str
    account: str
    region: str
    # None is every namespace.
    namespace: str | None

    @classmethod
    def of(cls, deployment: Deployment, namespace: str | None) -> "Subject":
        return cls(deployment.stack, deployment.hub.account, deployment.hub.region, namespace)


@dataclass(frozen=True)
class Report:
    subject: Subject
    since: str
    until: str
    # Each is a reason why the figures may be out of date or incomplete.
    warnings: list[str]
    resources: int
    # Each resource counts once, in its most urgent state.
    states: dict[State, int]
    drifts: Drifts
    # The resources that are not healthy, the most urgent first.
    open: list[Health]
    undeclared_changes: list[UndeclaredChange]
    pauses: list[PausePeriod]


@dataclass(frozen=True)
class History:
    """What a report takes from the history of a period."""

    period: tuple[float, float]
    entries: list[Doc]
    # By resource, the fields whose undeclared changes are still open.
    open_fields: dict[str, set[str]]
    # Each is a reason why entries may be missing.
    warnings: list[str]


def read_report(deployment: Deployment, since: float, namespace: str | None) -> Report:
    history = report_history(deployment, since, namespace)
    snapshots, now = find_all(deployment, None, namespace), time.time()
    resources = [Health.of(each, now) for each in snapshots]
    return build_report(Subject.of(deployment, namespace), resources, history, deployment.why_stale())


def report_history(deployment: Deployment, since: float, namespace: str | None) -> History:
    """The period begins no earlier than the history does, so that no unknown day looks like a quiet one."""
    entries = fleet_history(deployment, since=since, namespace=namespace)
    warnings, now, days = list(filter(None, [why_incomplete(deployment)])), time.time(), deployment.history_days
    # An entry expires by the setting of its own day, which may have been longer.
    kept_from = min([now - days * 86_400, *(unix_time(each["time"]) for each in entries[:1])])
    if kept_from - since > _SLACK_SECONDS:
        since = kept_from
        warnings.append(f"the report begins at {timestamp(since)}, as undrift:historyDays is {days}")
    entries = [*_earlier_pauses(deployment, entries, since, namespace), *entries]
    return History((since, now), entries, read_open_fields(deployment, entries), warnings)


def _earlier_pauses(deployment: Deployment, entries: Sequence[Doc], since: float, namespace: str | None) -> list[Doc]:
    """The `pause` entry of each pause from before the period that ended or was replaced in the period."""
    keys = {each["id"] for each in entries if each["type"] in _PAUSE_TYPES}
    if not keys:
        return []
    start, pauses = timestamp(since), fleet_history(deployment, since=0, namespace=namespace, types=_PAUSE_TYPES)
    last = {each["id"]: each for each in pauses if each["id"] in keys and each["time"] < start}
    return [each for each in last.values() if each["type"] == "pause"]


def build_report(subject: Subject, resources: Sequence[Health], history: History, stale: str | None = None) -> Report:
    """`stale` says why the statuses may be out of date, if they may."""
    entries, period = history.entries, history.period
    states, by_id = Counter(each.state for each in resources), {each.id: each for each in resources}
    return Report(
        subject=subject,
        since=timestamp(period[0]),
        until=timestamp(period[1]),
        warnings=[stale, *history.warnings] if stale else history.warnings,
        resources=len(resources),
        states={state: states[state] for state in State},
        drifts=count_drifts(entries, *period),
        open=sorted((each for each in resources if each.state != State.HEALTHY), key=lambda each: each.urgency),
        undeclared_changes=undeclared_changes(entries, history.open_fields),
        pauses=pause_periods(entries, by_id),
    )
