"""The watch in each round of a reconcile: take the first baseline or compare with it, and note undrift's own writes."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from undrift.aws.errors import CallFailed
from undrift.drivers.sdk.undeclared.causes import OVERTAKEN
from undrift.drivers.sdk.undeclared.comparison import Comparison
from undrift.drivers.sdk.undeclared.reading import read_settings, watched_fields
from undrift.drivers.sdk.undeclared.settings import storable
from undrift.drivers.sdk.update import Present
from undrift.model.baseline import Baseline
from undrift.model.observed import Busy
from undrift.model.paths import Path, value_at, with_value_at
from undrift.model.state import External
from undrift.model.values import Json, pick
from undrift.reconciler.context import ReconcileContext
from undrift.reconciler.driver import Step
from undrift.reconciler.history import MOST_EVENTS

# The key in `Baseline.unread` for a failure of the whole watch.
_EVERY_FIELD = "*"
_log = logging.getLogger(__name__)


def note_events(context: ReconcileContext) -> None:
    """Copy the row's new events, and note a `sync`. A repair uses events up, and a slow change outlasts them."""
    new = [each for each in context.state.events if not each.get("watched")]
    if baseline := context.external.baseline:
        events = [*baseline.events, *(pick(each, each.keys() - {"cleared", "counted"}) for each in new)]
        # An event that has found no room may have changed anything.
        if context.sync_requested or (new and len(events) >= MOST_EVENTS):
            baseline = replace(baseline, read_at=0)
        context.update(baseline=replace(baseline, events=events[-MOST_EVENTS:]))
    for event in new:
        event["watched"] = True


def watch(present: Present, starting: Sequence[Step], *, is_waiting: bool) -> None:
    """`starting` are the steps that the round is about to send. No failure of the watch holds them up."""
    context, baseline = present.context, present.context.external.baseline
    is_busy = isinstance(present.observed.phase, Busy)
    if not baseline:
        # The read for a first baseline is many calls, and is always stored.
        context.lease.require()
    try:
        if baseline and baseline.fields:
            baseline = _with_events_kept(context, baseline) if is_busy else _compared(present, baseline, starting)
        elif not (starting or is_waiting or is_busy):
            baseline = _first_baseline(present)
    except CallFailed:
        context.read_again_after(context.consistency.lag)
    except Exception as error:
        _log.exception("the watch on %s failed", context.key)
        baseline, why = baseline or Baseline(), f"{type(error).__name__} in undrift; see the reconciler's log"
        baseline = replace(baseline, unread=baseline.unread | {_EVERY_FIELD: why})
    if baseline and starting:
        facets = (each for each in present.kind.facets if each.name in {step.facet for step in starting})
        written = sorted({*baseline.written, *(name for facet in facets for name in facet.fields)})
        baseline = replace(baseline, written=written, events=[each | {OVERTAKEN: True} for each in baseline.events])
    elif baseline and not (is_busy or (is_waiting and context.external.last.recent)):
        baseline = replace(baseline, written=[])
    context.update(baseline=baseline)


def _first_baseline(present: Present) -> Baseline | None:
    fields = watched_fields(present.kind)
    reading = read_settings(present, fields)
    if reading.is_cut_short:
        present.context.read_again_after(present.context.consistency.lag)
        return None
    # A field that has never been read counts as unwatched, so that its first value is no change.
    unwatched = sorted({*reading.unwatched, *((name,) for name in fields if name not in reading.fields)})
    still_open = (present.context.external.baseline or Baseline()).changes
    return Baseline(reading.settings, unwatched, fields, present.context.now, reading.unread, still_open)


def _with_events_kept(context: ReconcileContext, baseline: Baseline) -> Baseline:
    """A busy resource is not compared, so its events count as new when it has finished."""
    return replace(baseline, events=[each | {"heard": context.now} for each in baseline.events])


def _compared(present: Present, baseline: Baseline, starting: Sequence[Step]) -> Baseline:
    context, baseline = present.context, _for_fields(baseline, watched_fields(present.kind))
    baseline = _with_secrets_hidden(baseline, context.external)
    is_due = baseline.is_full_read_due(context.now)
    is_writing = bool(starting or baseline.written or context.written)
    if is_due and is_writing:
        context.read_again_after(context.consistency.lag)
    return Comparison(present, baseline, is_full=is_due and not is_writing).run()


def _with_secrets_hidden(baseline: Baseline, external: External) -> Baseline:
    """An upgrade may take more values for secrets. In clear, each would differ from the digest of its next read."""

    def hidden(path: Path, value: Json) -> Json:
        return value_at(storable(with_value_at({}, path, value), external.secret_paths, external.uid), path)

    return replace(
        baseline,
        settings=hidden((), baseline.settings),
        changes={path: replace(each, accepted=hidden(path, each.accepted)) for path, each in baseline.changes.items()},
        side_effects={path: hidden(path, value) for path, value in baseline.side_effects.items()},
    )


def _for_fields(baseline: Baseline, fields: list[str]) -> Baseline:
    """An upgrade may have added fields to the kind, or taken some away."""
    added = [(name,) for name in fields if name not in baseline.fields]
    return replace(
        baseline,
        settings=pick(baseline.settings, fields),
        unwatched=[*(each for each in baseline.unwatched if each[0] in fields), *added],
        fields=fields,
        read_at=0 if added else baseline.read_at,
        unread=pick(baseline.unread, fields),
        doubted={path: at for path, at in baseline.doubted.items() if path[0] in fields},
    )
