"""The undeclared changes of a period, each with what became of it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Literal

from undrift.client.changes.stored import Stored
from undrift.client.deployment import Deployment
from undrift.client.masking import masked
from undrift.client.report.drifts import likeliest_principal
from undrift.model.values import Doc, Json


@dataclass(frozen=True)
class UndeclaredChange:
    id: str
    time: str
    field: str
    before: Json
    after: Json
    widens_access: bool
    principal: str
    # `superseded`: the field changed again. `closed`: it was put back, or declared, or is no longer watched.
    outcome: Literal["open", "accepted", "superseded", "closed"] = "open"
    accepted_by: str | None = None


def read_open_fields(deployment: Deployment, entries: Sequence[Doc]) -> dict[str, set[str]]:
    """For each resource with an undeclared change among the entries, the fields whose changes are open now.

    They come from its state, as the message of its condition has room for only some.
    """
    states = Stored(deployment).states({each["id"] for each in entries if each["type"] == "undeclared-change"})
    return {
        key: {change.name for change in baseline.changes.values()}
        for key, state in states.items()
        if (baseline := state.current.baseline) and not state.current.is_released
    }


def undeclared_changes(entries: Sequence[Doc], open_fields: Mapping[str, Set[str]]) -> list[UndeclaredChange]:
    """The newest first."""
    changes: list[UndeclaredChange] = []
    # By resource and field, the position in `changes` of the one that nothing has settled yet.
    unsettled: dict[str, dict[str, int]] = defaultdict(dict)
    for entry in entries:
        fields = unsettled[entry["id"]]
        if entry["type"] == "undeclared-change":
            for change in entry["changes"]:
                if (earlier := fields.get(change["field"])) is not None:
                    changes[earlier] = replace(changes[earlier], outcome="superseded")
                fields[change["field"]] = len(changes)
                changes.append(_change(entry, change))
        elif entry["type"] == "accept":
            accepted, by = set(entry.get("fields") or entry["message"].split(", ")), likeliest_principal(entry)
            for field, position in unsettled.pop(entry["id"]).items():
                if _is_among(field, accepted, fields.keys()):
                    changes[position] = replace(changes[position], outcome="accepted", accepted_by=by)
                else:
                    changes[position] = replace(changes[position], outcome="closed")
    for key, fields in unsettled.items():
        for field, position in fields.items():
            if not _is_among(field, open_fields.get(key, set()), fields.keys()):
                changes[position] = replace(changes[position], outcome="closed")
    return changes[::-1]


def _change(entry: Doc, change: Doc) -> UndeclaredChange:
    field = change["field"]
    before, after = (masked(field, change.get(side)) for side in ("before", "after"))
    widens = bool(change.get("widensAccess"))
    return UndeclaredChange(entry["id"], entry["time"], field, before, after, widens, likeliest_principal(entry))


def _is_among(field: str, fields: Set[str], listed: Set[str]) -> bool:
    """The last change of a very long entry, `and 5 more fields`, stands for any that the entries have not `listed`."""
    return not fields <= listed if field.startswith("and ") else field in fields
