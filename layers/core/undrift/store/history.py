"""A resource's history, in the state table. It has a key of its own, so it outlives the resource.

Each entry is also in the due index, by time, in a lane for its namespace. IAM can fence a reader in to one lane.
"""

import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from undrift.model.ids import CLUSTER, NAMESPACE
from undrift.model.values import Doc, canonical
from undrift.store import dynamo
from undrift.store.dynamo import ConditionFailed, Item, Write, encode, text, values
from undrift.store.state import DUE_INDEX, ITEM_FORMAT, StateTable, checked

# The attribute by which DynamoDB removes an item.
EXPIRES = "expires"
PREFIX = "#history/"
# An item for each lane that has entries. A namespace stays there after its last resource has been deleted.
LANES = f"{PREFIX}#lanes"
# In the sweep's checkpoint: True once a whole scan has added the entries of release 0.1.0 to the index.
INDEXED = "history indexed"
# A lane is listed for this much longer than an entry needs, so that few entries cost a second write.
_SPARE_SECONDS = 30 * 86_400


def lane_of(key: str) -> str:
    """It begins as the ids of its entries do, so one pattern in a policy fences both. Malformed ids share a lane."""
    namespace, slash, _ = key.partition("/")
    is_named = slash and (namespace == CLUSTER or NAMESPACE.fullmatch(namespace))
    return f"{PREFIX}{namespace if is_named else '_malformed'}/"


def put_entry(table: StateTable, key: str, position: str, entry: Doc, expires: float) -> Write:
    """The index holds only keys. The sort key ends with the type, so that a reader can skip entries unread."""
    keys = encode(id=PREFIX + key, part=f"{position} {entry['type']}", lane=lane_of(key), due=_time_at(position))
    item = keys | encode(format=ITEM_FORMAT, entry=canonical(entry), **{EXPIRES: int(expires)})
    return Write("Put", {"TableName": table.name, "Item": item})


def note_listing(table: StateTable, lane: str, listed: dict[str, float]) -> None:
    """Remember the lane's item if it has been read ahead, which saves a new process the write of `list_lane`."""
    if item := table.ahead.get((LANES, lane)):
        listed[lane] = float(item[EXPIRES]["N"])


def list_lane(table: StateTable, lane: str, expires: float, listed: dict[str, float]) -> None:
    """Call this before storing an entry. `listed` remembers until when each lane is known to be listed.

    It is no part of the entry's transaction, as the reconciles of a namespace would conflict over the item.
    """
    if listed.get(lane, 0) >= expires:
        return
    until = int(expires) + _SPARE_SECONDS
    update = {
        "UpdateExpression": "SET #expires = :until, #format = :format",
        "ConditionExpression": "attribute_not_exists(id) OR #expires < :until",
        "ExpressionAttributeNames": {"#expires": EXPIRES, "#format": "format"},
        "ExpressionAttributeValues": values(until=until, format=ITEM_FORMAT),
    }
    with suppress(ConditionFailed):
        dynamo.write(table.client, [Write("Update", table.key(LANES, lane) | update)])
    listed[lane] = until


def index_old_entries(table: StateTable, items: Iterable[Item]) -> None:
    """Of any items of the table, add to the index the entries that release 0.1.0 stored."""
    listed: dict[str, float] = {}
    for item in items:
        partition, position = text(item, "id"), text(item, "part")
        if not partition.startswith(PREFIX) or "entry" not in item or "lane" in item:
            continue
        lane = lane_of(partition.removeprefix(PREFIX))
        list_lane(table, lane, float(item[EXPIRES]["N"]), listed)
        update = {
            "UpdateExpression": "SET lane = :lane, due = :due",
            "ConditionExpression": "attribute_exists(id)",
            "ExpressionAttributeValues": values(lane=lane, due=_time_at(position)),
        }
        # The entry may have expired since it was read.
        with suppress(ConditionFailed):
            dynamo.write(table.client, [Write("Update", table.key(partition, position) | update)])


def read_lanes(table: StateTable, now: float) -> list[str]:
    return [text(item, "part") for item in items_of(table, LANES) if float(item[EXPIRES]["N"]) > now]


def find_entries(table: StateTable, lane: str, since: float, types: Collection[str] = ()) -> Iterator[tuple[str, str]]:
    """The resource's key and the position of each entry in a lane. An entry of release 0.1.0 may be of any type."""
    pages = table.client.get_paginator("query").paginate(
        TableName=table.name,
        IndexName=DUE_INDEX,
        KeyConditionExpression="lane = :lane AND due >= :since",
        ExpressionAttributeValues=values(lane=lane, since=since),
    )
    for item in (item for page in pages for item in page["Items"]):
        position = text(item, "part")
        named = position.split(" ")[3:]
        if not (types and named) or named[-1] in types:
            yield text(item, "id").removeprefix(PREFIX), position


def read_entries(table: StateTable, found: Iterable[tuple[str, str]], now: float) -> Iterator[tuple[str, Doc]]:
    """The position and the content of each of these entries that has not expired, in no order."""
    located = [(table.name, encode(id=PREFIX + key, part=position)) for key, position in found]
    for _, item in dynamo.get_many(table.client, located):
        if float(checked(item)[EXPIRES]["N"]) > now:
            yield text(item, "part"), json.loads(text(item, "entry"))


def _time_at(position: str) -> float:
    return float(position.partition(" ")[0])


def position_after(now: float, count: int) -> str:
    """A position that follows the row's first `count` entries, and comes before the next."""
    return f"{now:015.3f} {count:09}~"


def read_history(table: StateTable, key: str, now: float) -> list[Doc]:
    """The oldest first."""
    return list(entries_by_position(table, key, now).values())


def entries_by_position(table: StateTable, key: str, now: float) -> dict[str, Doc]:
    """The oldest first. DynamoDB may take days to remove what has expired."""
    items = (item for item in items_of(table, PREFIX + key) if float(item[EXPIRES]["N"]) > now)
    return {text(item, "part"): json.loads(text(item, "entry")) for item in items}


def items_of(table: StateTable, partition: str) -> Iterator[Item]:
    pages = table.client.get_paginator("query").paginate(
        TableName=table.name,
        ConsistentRead=True,
        KeyConditionExpression="id = :id",
        ExpressionAttributeValues=values(id=partition),
    )
    return (checked(item) for page in pages for item in page["Items"])
