"""Which of a resource's recent events made a change. Events never say what a field was before, so this is a ranking."""

import re
from collections.abc import Sequence
from enum import IntEnum

from undrift.diff.changes import FieldChange
from undrift.manifest.kind import Events, KindInfo
from undrift.model.tags import TAGS
from undrift.model.values import Doc


class _Relevance(IntEnum):
    # The call cannot change the field.
    NONE = 0
    # The call writes other fields, and could have changed this one only as a side effect.
    OTHER_FIELDS = 1
    UNKNOWN = 2
    # The call can write the field.
    CAN_WRITE = 3
    # Its request also has the field's name.
    NAMES_FIELD = 4


def rank_causes(kind: KindInfo, changes: Sequence[FieldChange], events: Sequence[Doc]) -> tuple[list[Doc], int]:
    """The events that could have made the changes, likeliest first, and how many of them count as the likeliest.

    An event is `cleared` if a read since it arrived has shown no drift. Reads lag, so that does not rule it out.
    """
    scores = [[(_relevance(kind, each, event), not event.get("cleared")) for each in changes] for event in events]
    best = [max(column) for column in zip(*scores, strict=True)]
    ranked = [
        (any(score == top for score, top in zip(row, best, strict=True) if score[0]), max(row), event["at"], index)
        for index, (event, row) in enumerate(zip(events, scores, strict=True))
        if max(row) >= (_Relevance.OTHER_FIELDS, True)
    ]
    return [events[each[-1]] for each in sorted(ranked, reverse=True)], sum(each[0] for each in ranked)


def may_have_written(kind: KindInfo, member: str, event: Doc) -> bool:
    return _relevance(kind, FieldChange(member, path=(member,)), event) >= _Relevance.UNKNOWN


def operation_of(event_name: str) -> str:
    """An event's name may end in an API version, as in UpdateFunctionCode20150331v2."""
    return re.sub(r"\d{8}(v\d+)?$", "", event_name)


def _relevance(kind: KindInfo, change: FieldChange, event: Doc) -> _Relevance:
    if kind.subtype and kind.events:
        return _relevance_to_type(kind.events, change, event)
    if not (writers := kind.writers()):
        return _Relevance.UNKNOWN
    # A change with no path is the deletion of the resource.
    operation, steps = operation_of(event["eventName"]), change.path or ("",)
    is_tagging = is_tagging_call(operation)
    if is_tagging and steps[0] != TAGS:
        return _Relevance.NONE
    if is_tagging or operation in writers.get(str(steps[0]), ()):
        return _Relevance.NAMES_FIELD if str(steps[-1]).lower() in event.get("members", ()) else _Relevance.CAN_WRITE
    is_update = any(operation in operations for member, operations in writers.items() if member)
    return _Relevance.OTHER_FIELDS if is_update else _Relevance.UNKNOWN


def is_tagging_call(operation: str) -> bool:
    """Whether a call writes only a resource's tags, as TagQueue does, and PutImageTagMutability does not."""
    return bool(re.match(r"(Tag|Untag)($|[A-Z])|(CreateOr)?[A-Z][a-z]+Tags($|To|From|For|On)|\w+Tagging$", operation))


def _relevance_to_type(events: Events, change: FieldChange, event: Doc) -> _Relevance:
    """For a type that Cloud Control reaches, only the event itself tells what the call writes."""
    operation, steps = operation_of(event["eventName"]), change.path or ("",)
    is_tagging = is_tagging_call(operation)
    if is_tagging and steps[0] != TAGS:
        return _Relevance.NONE
    if not (is_tagging or events.may_change(operation)):
        return _Relevance.OTHER_FIELDS
    if not change.path:
        return _Relevance.CAN_WRITE if operation.startswith(("Delete", "Terminate")) else _Relevance.UNKNOWN
    if not {str(step).lower() for step in steps}.isdisjoint(event.get("members", ())):
        return _Relevance.NAMES_FIELD
    return _Relevance.CAN_WRITE if is_tagging else _Relevance.UNKNOWN
