"""From the client layer's own values to the public ones that `Client` returns."""

from datetime import datetime

from undrift.client.changes.removals import Removal
from undrift.client.get import as_object
from undrift.client.masking import masked_entry
from undrift.client.plan import Planned
from undrift.client.results import Change, Condition, HistoryEntry, PlanItem, Removed, Resource
from undrift.model.ids import ResourceId
from undrift.model.status import READY
from undrift.model.values import Doc
from undrift.store.snapshot import Snapshot


def resource(snapshot: Snapshot) -> Resource:
    manifest = as_object(snapshot)
    status = manifest.pop("status")
    conditions = {each["type"]: _condition(each) for each in status["conditions"]}
    named, ready = ResourceId.parse(snapshot.key) or ResourceId("", "", snapshot.key), conditions[READY]
    return Resource(
        snapshot.key,
        named.namespace,
        named.kind,
        named.name,
        bool(ready.status),
        ready.reason,
        ready.message,
        manifest,
        status,
        conditions,
        deleting=bool(snapshot.row and snapshot.row.delete),
    )


def removed(removal: Removal) -> Removed:
    return Removed(removal.key, removal.action, removal.holds_data, removal.consequence)


def plan_item(planned: Planned) -> PlanItem:
    changes = tuple(Change(each.field, each.found, each.declared) for each in planned.changes)
    return PlanItem(planned.id, planned.action, changes, tuple(planned.unknown), planned.holds_data, planned.message)


def history_entry(stored: Doc) -> HistoryEntry:
    entry = masked_entry(stored)
    principals = tuple(each["principal"] for each in entry.get("by", ()))
    changes = tuple(
        Change(each["field"], each["before"], each["after"], each.get("widensAccess", False))
        for each in entry.get("changes", ())
    )
    time = datetime.fromisoformat(entry["time"])
    return HistoryEntry(entry["id"], entry["type"], time, principals, changes, entry.get("message", ""), entry)


def _condition(stored: Doc) -> Condition:
    status, since = {"True": True, "False": False}.get(stored["status"]), stored["lastTransitionTime"]
    return Condition(stored["type"], status, stored["reason"], stored["message"], datetime.fromisoformat(since))
