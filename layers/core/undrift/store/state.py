"""The state table, which only the handlers write. docs/architecture.md lists its items.

Methods that return a `Write` change nothing: a reconcile hands the writes to `Lease.commit`, so they take effect only
while it holds the lease.
"""

import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from undrift.aws.api import Call
from undrift.aws.secret_store import json_object
from undrift.model.codec import list_of, object_of
from undrift.model.paths import Path
from undrift.model.state import ResourceState
from undrift.model.status import CONTESTED, READY, RECOVERABLE, TERMINAL, condition, holds, status_fields
from undrift.model.values import Doc, canonical, digest
from undrift.store import dynamo
from undrift.store.codec import FORMAT, load_state
from undrift.store.dynamo import Item, Write, encode, text, values

# The format of every item but the control items, which have FORMAT.
ITEM_FORMAT = 1
DUE_INDEX = "due"
# The lane of the due index for a row that has work to do. A settled row is in its service's `resync_lane`. A row
# that needs a recheck before its resync is in the lane with the service's name, where release 0.1.0 left every row.
UNSETTLED = "#unsettled"
# The status items of resources in trouble are in the same index, where they can be counted.
TERMINAL_LANE, CONTESTED_LANE, FAILING_LANE = TROUBLES = ("#terminal", "#contested", "#failing")
# A resource whose calls have been retried for this long counts as failing.
FAILING_SECONDS = 900
SWEEP = "#sweep"
# A sweep that has not run for this long has stopped.
STALE_SECONDS = 600
CONTROL = "control"
STATUS = "status"
_INTENT = "intent"
_SECRET_PATHS = "paths"
LISTING = "listing"
# What the id of a `store.creators` item begins with, and its part.
CREATED, CREATOR = "#created/", "creator"
_MAX_ITEM_BYTES = 380 * 1024
_DEPENDANT = "dependant#"
_CALLS = list_of(object_of(Call, operation="operation", params="params", slow="slow", removes="removes", once="once"))
_CHECKPOINT = (SWEEP, "checkpoint")


class UnreadableItem(Exception):
    """An item of the state table that this release cannot use. It is never overwritten."""


class NewerFormat(UnreadableItem):
    def __init__(self, item: Item) -> None:
        super().__init__(
            f"the state of {text(item, 'id')} has format {item['format']['N']}, and this undrift reads up to {FORMAT}; "
            "upgrade undrift"
        )


class ClaimTaken(Exception):
    def __init__(self, item: Item) -> None:
        self.owner = text(item, "owner")
        super().__init__(f"claimed by {self.owner}")


class TooLarge(Exception):
    pass


class TargetChanged(Exception):
    """A reference's target has gone, or has begun to go, since it was read."""


@dataclass(frozen=True)
class StoredStatus:
    status: Doc
    sync: str
    # A digest of the resource's outputs, and the digests of its targets as it last read them.
    outputs_digest: str
    target_digests: dict[str, str]

    def digests(self, key: str) -> dict[str, str]:
        """What a dependant's `target_digests` say of this row, once the dependant has followed it."""
        return {key: self.outputs_digest, f"{key}#{STATUS}": digest(status_fields(self.status))}


@dataclass(frozen=True)
class Dependant:
    key: str
    # The dependant uses the target. A dependant that only waits for the target does not hold up its deletion.
    holds: bool


def checked(item: Item) -> Item:
    if int(item.get("format", {}).get("N", FORMAT)) > FORMAT:
        raise NewerFormat(item)
    return item


def guarded(write: Write) -> Write:
    """The same write, except to an item of a newer format, for which it raises NewerFormat."""
    params = write.params
    conditions = ("attribute_not_exists(#format) OR #format <= :format", params.get("ConditionExpression"))
    guard = {
        "ConditionExpression": " AND ".join(f"({each})" for each in conditions) if conditions[1] else conditions[0],
        "ExpressionAttributeNames": params.get("ExpressionAttributeNames", {}) | {"#format": "format"},
        "ExpressionAttributeValues": params.get("ExpressionAttributeValues", {}) | values(format=FORMAT),
    }
    return Write(write.action, params | guard, lambda item: write.refusal(checked(item)))


def managed_keys(items: Iterable[Item]) -> list[str]:
    """Of any items of the table, the keys of the rows that are still managed. Released rows are left out."""
    return [text(item, "id") for item in items if text(item, "part") == CONTROL and "due" in item]


def resync_lane(service: str) -> str:
    """In these lanes `due` is the row's slot in the resync period, and not a time."""
    return f"#resync/{service}"


def claim_id(claim: str) -> str:
    return f"#claim/{claim}"


def rows_in(items: Iterable[Item], secrets: Sequence[str]) -> dict[str, bool]:
    """The rows that claims and edges name. A row's value is False if it only uses one of the secrets."""
    return {
        text(item, "owner") or text(item, "part").removeprefix(_DEPENDANT): text(item, "id") not in secrets
        for item in items
    }


def _trouble(status: Doc) -> Doc:
    if holds(status, TERMINAL) or holds(status, CONTESTED):
        return {"lane": TERMINAL_LANE if holds(status, TERMINAL) else CONTESTED_LANE, "due": 0}
    if holds(status, RECOVERABLE):
        since = datetime.fromisoformat(condition(status, RECOVERABLE)["lastTransitionTime"])
        return {"lane": FAILING_LANE, "due": since.timestamp() + FAILING_SECONDS}
    return {}


def stored_status(item: Item) -> StoredStatus | None:
    """None if the item is damaged. A status holds nothing that the next reconcile cannot write again."""
    try:
        status, takes = json.loads(text(checked(item), "status")), json.loads(text(item, "takes") or "{}")
    except ValueError:
        return None
    if not (isinstance(status, dict) and {"conditions", "observedVersion"} <= status.keys()):
        return None
    return StoredStatus(status, text(item, "sync"), text(item, "offers"), takes)


@contextmanager
def decoding_state_of(key: str) -> Iterator[None]:
    """Turns any failure to decode into UnreadableItem."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError, zlib.error) as error:
        advice = "remove its `control` item from the state table, and run `undrift recover`"
        raise UnreadableItem(f"the state of {key} is damaged ({error}); {advice}") from None


def stored_state(item: Item) -> ResourceState | None:
    with decoding_state_of(text(item, "id")):
        return load_state(*checked(item)["record"].values()) if "record" in item else None


@dataclass(frozen=True)
class StateTable:
    client: Any
    name: str
    # By (id, part), the items that a reconcile has read along with its row, or None for an item that is not there. They
    # are dropped at the first commit, because a read that must follow a write has to be made afresh.
    ahead: dict[tuple[str, str], Item | None] = field(default_factory=dict)

    def locate_status(self, key: str) -> tuple[str, Item]:
        return self.name, encode(id=key, part=STATUS)

    def put_status(self, key: str, stored: StoredStatus) -> Write:
        status = stored.status
        private = {
            "sync": stored.sync,
            "offers": stored.outputs_digest,
            "takes": canonical(stored.target_digests),
            **_trouble(status),
        }
        return self._put(key, STATUS, status=canonical(status), ready=holds(status, READY), **private)

    def remove_status(self, key: str) -> Write:
        return self._remove(key, STATUS)

    def states(self, keys: Iterable[str]) -> dict[str, ResourceState]:
        found = {text(item, "id"): stored_state(item) for item in self._get_many(keys, CONTROL)}
        return {key: state for key, state in found.items() if state}

    def statuses(self, keys: Iterable[str]) -> dict[str, StoredStatus]:
        found = {text(item, "id"): stored_status(item) for item in self._get_many(keys, STATUS)}
        return {key: stored for key, stored in found.items() if stored}

    def controls(self, keys: Iterable[str], *, consistent: bool = True) -> dict[str, Item]:
        """The control items as they are stored, whether or not they can be read."""
        located = [(self.name, encode(id=key, part=CONTROL)) for key in keys]
        return {text(item, "id"): item for _, item in dynamo.get_many(self.client, located, consistent=consistent)}

    def read_ahead(self, wanted: Iterable[tuple[str, str]], *, consistent: bool = True) -> None:
        """Add the items with these ids and parts to `ahead`."""
        missing = [each for each in dict.fromkeys(wanted) if each not in self.ahead]
        located = [(self.name, encode(id=key, part=part)) for key, part in missing]
        items = [item for _, item in dynamo.get_many(self.client, located, consistent=consistent)]
        self.ahead.update(dict.fromkeys(missing) | {(text(each, "id"), text(each, "part")): each for each in items})

    def leases(self, keys: Iterable[str], now: float) -> dict[str, str]:
        """The holder of each lease that is held now, by key."""
        held = (item for item in self._get_many(keys, CONTROL) if float(item.get("held_until", {}).get("N", 0)) >= now)
        return {text(item, "id"): text(item, "holder") for item in held}

    def intent(self, key: str) -> list[Call]:
        stored = [zlib.decompress(item["calls"]["B"]) for item in self._get_many([key], _INTENT)]
        return [call for calls in stored for call in _CALLS.decode(json.loads(calls))]

    def put_intent(self, key: str, calls: Sequence[Call]) -> Write:
        # Compressed, because the calls for a manifest of the largest size can be longer than the manifest.
        return self._put(key, _INTENT, calls=zlib.compress(canonical(_CALLS.encode(calls)).encode()))

    def remove_intent(self, key: str) -> Write:
        return self._remove(key, _INTENT)

    def listings(self, keys: Iterable[str]) -> dict[str, Doc]:
        items = self._get_many(keys, LISTING)
        return {text(item, "id"): json.loads(zlib.decompress(item["listing"]["B"])) for item in items}

    def put_listing(self, key: str, listing: Doc) -> Write:
        if len(packed := zlib.compress(canonical(listing).encode())) > _MAX_ITEM_BYTES:
            raise TooLarge
        return self._put(key, LISTING, listing=packed)

    def remove_listing(self, key: str) -> Write:
        return self._remove(key, LISTING)

    def owner(self, claim: str) -> str | None:
        if (claim_id(claim), "claim") in self.ahead:
            return self.owners([claim]).get(claim)
        reply = self.client.get_item(**self.key(f"#claim/{claim}", "claim"), ConsistentRead=True)
        return text(checked(reply.get("Item", {})), "owner") or None

    def owners(self, claims: Iterable[str]) -> dict[str, str]:
        """By claim, the row that has it. Claims that no row has are left out."""
        items = self._get_many((f"#claim/{each}" for each in claims), "claim")
        return {text(item, "id").removeprefix("#claim/"): text(item, "owner") for item in items}

    def concerned(self, claims: Sequence[str], secrets: Sequence[str]) -> dict[str, bool]:
        """The rows that an event concerns, in one read. A row's value is False if it only uses one of the secrets."""
        return rows_in(self.partitions([*map(claim_id, claims), *secrets]), secrets)

    def partitions(self, ids: Iterable[str]) -> list[Item]:
        """Every item with one of these ids, in one read for each 50."""
        wanted = list(dict.fromkeys(ids))
        if len(wanted) == 1:
            return list(self._query("id = :id", id=wanted[0]))
        return list(map(checked, dynamo.get_partitions(self.client, self.name, wanted)))

    def remove_creator(self, claim: str) -> Write:
        return self._remove(CREATED + claim, CREATOR)

    def put_event_alias(self, claim: str, key: str) -> Write:
        return self.put_edge(f"#claim/{claim}", Dependant(key, holds=False))

    def remove_event_alias(self, claim: str, key: str) -> Write:
        return self.remove_edge(f"#claim/{claim}", key)

    def put_claim(self, claim: str, key: str, taken_from: str | None = None) -> Write:
        params = {
            "TableName": self.name,
            "Item": encode(id=f"#claim/{claim}", part="claim", format=ITEM_FORMAT, owner=key),
            "ConditionExpression": "attribute_not_exists(id) OR #owner = :owner",
            "ExpressionAttributeNames": {"#owner": "owner"},
            "ExpressionAttributeValues": values(owner=taken_from or key),
        }
        return guarded(Write("Put", params, ClaimTaken))

    def remove_claim(self, claim: str) -> Write:
        return self._remove(f"#claim/{claim}", "claim")

    def secret_paths(self, claim: str) -> list[Path]:
        """Where a resource holds or has held a secret, according to its row, or to a row that has retained it."""
        owner = self.owner(claim)
        of_owner = [
            path for state in self.states([owner] if owner else []).values() for path in state.current.secret_paths
        ]
        items = self._get_many([f"#retained-secrets/{claim}"], _SECRET_PATHS)
        return [*of_owner, *(tuple(path) for item in items for path in json.loads(text(item, "paths")))]

    def put_secret_paths(self, claim: str, paths: list[Path]) -> Write:
        return self._put(f"#retained-secrets/{claim}", _SECRET_PATHS, paths=canonical(paths))

    def remove_secret_paths(self, claim: str) -> Write:
        return self._remove(f"#retained-secrets/{claim}", _SECRET_PATHS)

    def dependants(self, key: str) -> list[Dependant]:
        """In the order of their keys."""
        items = self._query("id = :id AND begins_with(part, :prefix)", id=key, prefix=_DEPENDANT)
        return [Dependant(text(item, "part").removeprefix(_DEPENDANT), item["holds"]["BOOL"]) for item in items]

    def put_edge(self, target: str, dependant: Dependant) -> Write:
        return self._put(target, _DEPENDANT + dependant.key, holds=dependant.holds)

    def remove_edge(self, target: str, key: str) -> Write:
        return self._remove(target, _DEPENDANT + key)

    def still_has_outputs(self, target: str, uid: str) -> Write:
        condition = {"ConditionExpression": "offered = :uid", "ExpressionAttributeValues": values(uid=uid)}
        return Write("ConditionCheck", self.key(target, CONTROL) | condition, TargetChanged)

    def due(self, lane: str, now: float, limit: int) -> list[str]:
        """The keys that are due, longest overdue first. The index may lag, which at worst costs an extra reconcile."""
        reply = self.client.query(
            TableName=self.name,
            IndexName=DUE_INDEX,
            KeyConditionExpression="lane = :lane AND due <= :now",
            ExpressionAttributeValues=values(lane=lane, now=now),
            Limit=limit,
        )
        return [text(item, "id") for item in reply["Items"]]

    def in_slots(self, lane: str, start: int, end: int, limit: int) -> tuple[list[str], int]:
        """The keys whose slots are from `start` up to `end`, and the slot at which the next call must start."""
        reply = self.client.query(
            TableName=self.name,
            IndexName=DUE_INDEX,
            KeyConditionExpression="lane = :lane AND due BETWEEN :first AND :last",
            ExpressionAttributeValues=values(lane=lane, first=start, last=end - 1),
            Limit=limit,
        )
        following = int(reply["LastEvaluatedKey"]["due"]["N"]) + 1 if "LastEvaluatedKey" in reply else end
        return [text(item, "id") for item in reply["Items"]], following

    def due_since(self, lane: str) -> float | None:
        """When the first in the lane is due, or was."""
        asked = {"KeyConditionExpression": "lane = :lane", "ExpressionAttributeValues": values(lane=lane)}
        items = self.client.query(TableName=self.name, IndexName=DUE_INDEX, Limit=1, **asked)["Items"]
        return float(items[0]["due"]["N"]) if items else None

    def page(self, start: Item | None, limit: int) -> tuple[list[Item], Item | None]:
        return dynamo.scan_page(self.client, self.name, start, limit)

    def checkpoint(self) -> Doc:
        item = next(self._get_many([SWEEP], _CHECKPOINT[1]), {})
        # A damaged checkpoint only makes the scans start again.
        return json_object(text(item, "positions")) or {}

    def swept_at(self) -> float | None:
        return next((float(item["swept_at"]["N"]) for item in self._get_many([SWEEP], _CHECKPOINT[1])), None)

    def save_checkpoint(self, positions: Doc, now: float) -> None:
        dynamo.write(self.client, [self._put(*_CHECKPOINT, positions=canonical(positions), swept_at=now)])

    def key(self, key: str, part: str) -> Doc:
        return {"TableName": self.name, "Key": encode(id=key, part=part)}

    def _query(self, condition: str, **given: str) -> Iterator[Item]:
        asked: Doc = {"KeyConditionExpression": condition, "ExpressionAttributeValues": values(**given)}
        while True:
            page = self.client.query(TableName=self.name, ConsistentRead=True, **asked)
            yield from map(checked, page["Items"])
            if "LastEvaluatedKey" not in page:
                return
            asked["ExclusiveStartKey"] = page["LastEvaluatedKey"]

    def _get_many(self, keys: Iterable[str], part: str) -> Iterator[Item]:
        wanted = list(dict.fromkeys(keys))
        known = [item for key in wanted if (item := self.ahead.get((key, part)))]
        located = [(self.name, encode(id=key, part=part)) for key in wanted if (key, part) not in self.ahead]
        return map(checked, [*known, *(item for _, item in dynamo.get_many(self.client, located))])

    def _put(self, key: str, part: str, **attributes: str | bool | float | bytes | None) -> Write:
        item = encode(id=key, part=part, format=ITEM_FORMAT, **attributes)
        return guarded(Write("Put", {"TableName": self.name, "Item": item}))

    def _remove(self, key: str, part: str) -> Write:
        return guarded(Write("Delete", self.key(key, part)))
