"""Resources with their status, as a table, as data or in full."""

import json
import sys
import time
from collections.abc import Sequence

from undrift.client.get import as_object, type_of
from undrift.client.naming import label
from undrift.model.ids import ResourceId
from undrift.model.status import DRIFTED, PAUSED, READY, SYNCED, TERMINAL, UNDECLARED, condition, holds
from undrift.model.values import Json
from undrift.store.snapshot import Snapshot
from undrift_cli.render.output import columns, say, warn
from undrift_cli.render.yaml import as_yaml


def print_data(value: Json, form: str) -> None:
    # The YAML of a lone scalar ends with a document end marker, which is optional.
    print(json.dumps(value, indent=2) if form == "json" else as_yaml(value).removesuffix("\n...\n").rstrip("\n"))


def print_table(snapshots: Sequence[Snapshot], *, with_namespace: bool) -> None:
    titles = titles_for(snapshots, with_namespace=with_namespace)
    say(*columns([titles, *([cells[title] for title in titles] for cells in map(cells_of, snapshots))]))
    # A script that reads the table gets one line for each resource, and no other.
    show = say if sys.stdout.isatty() else warn
    show(totals(snapshots))


def titles_for(snapshots: Sequence[Snapshot], *, with_namespace: bool) -> list[str]:
    is_shown = {"NAMESPACE": with_namespace, "TYPE": any(map(type_of, snapshots))}
    titles = ("NAMESPACE", "NAME", "TYPE", "READY", "SYNCED", "STATUS", "MESSAGE")
    return [title for title in titles if is_shown.get(title, True)]


def cells_of(snapshot: Snapshot) -> dict[str, str]:
    """A resource's row of the table, by title."""
    status, resource = snapshot.status(time.time()), ResourceId.parse(snapshot.key)
    ready = condition(status, READY)
    state = "Terminal" if holds(status, TERMINAL) else "Drifted" if holds(status, DRIFTED) else ready["reason"]
    if holds(status, PAUSED):
        state = "Paused" if state == "Synced" else state if state == "Paused" else f"{state},Paused"
    message = condition(status, DRIFTED)["message"] if state.startswith("Drifted") else ready["message"]
    if holds(status, TERMINAL):
        message = f"{condition(status, TERMINAL)['reason']}: {message}"
    if holds(status, UNDECLARED):
        state = f"{state},{UNDECLARED}"
        message = "; ".join(filter(None, [message, f"undeclared: {condition(status, UNDECLARED)['message']}"]))
    return {
        "NAMESPACE": resource.namespace if resource else "-",
        "NAME": label(snapshot.key),
        "TYPE": type_of(snapshot) or "-",
        "READY": ready["status"],
        "SYNCED": condition(status, SYNCED)["status"],
        "STATUS": state,
        "MESSAGE": message,
    }


def totals(snapshots: Sequence[Snapshot]) -> str:
    """Each resource is ready or not ready. The other counts overlap with those."""
    statuses = [each.status(time.time()) for each in snapshots]
    words = {TERMINAL: "terminal", DRIFTED: "drifted", PAUSED: "paused", UNDECLARED: "with an undeclared change"}
    ready = sum(holds(each, READY) for each in statuses)
    counts = {"not ready": len(statuses) - ready}
    counts |= {word: sum(holds(each, type_) for each in statuses) for type_, word in words.items()}
    others = "".join(f", {count} {word}" for word, count in counts.items() if count)
    return f"Total: {counted(len(statuses), 'resource')}, {ready} ready{others}."


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def print_description(snapshot: Snapshot) -> None:
    document = as_object(snapshot)
    status = dict(document["status"])
    conditions, metadata = status.pop("conditions"), status.pop("ackResourceMetadata", {})
    facts = {
        "Id:": snapshot.key,
        "Type:": type_of(snapshot),
        "Identifier:": type_of(snapshot) and status.get("identifier"),
        "ARN:": metadata.get("arn"),
        "Version:": snapshot.row and snapshot.row.version,
        "Observed version:": status.pop("observedVersion", None),
        "Deletion:": "requested" if snapshot.row and snapshot.row.delete else None,
    }
    say(*columns([[name, value] for name, value in facts.items() if value]), "Conditions:")
    members = ("type", "status", "reason", "lastTransitionTime", "message")
    rows = [
        ["TYPE", "STATUS", "REASON", "SINCE", "MESSAGE"],
        *([each[name] for name in members] for each in conditions),
    ]
    say(*columns(rows, indent="  "))
    for title, part in (
        ("Annotations", document["metadata"].get("annotations")),
        ("Spec", document.get("spec")),
        ("Status", status),
    ):
        if part:
            say(f"{title}:", *(f"  {line}" for line in as_yaml(shortened(part)).splitlines()))


def shortened(value: Json) -> Json:
    """A value with long text shortened, because an inline package is of no use on a screen."""
    if isinstance(value, dict):
        return {key: shortened(member) for key, member in value.items()}
    if isinstance(value, str) and len(value) > 200 and not any(map(str.isspace, value)) and value[0] != "{":
        return f"{value[:40]}... ({len(value)} characters)"
    return value
