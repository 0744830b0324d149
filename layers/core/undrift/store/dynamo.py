"""DynamoDB's wire format, and the few call patterns that both tables use."""

import base64
import itertools
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from time import sleep
from typing import Any, TypeAlias

from botocore.exceptions import ClientError

from undrift.model.values import Doc, Json

Item: TypeAlias = dict[str, dict[str, Any]]
_TRIES = 8
# Why a write may be cancelled and succeed a moment later. The SDK retries none of these for a transaction.
_TRANSIENT = ("TransactionConflict", "ThrottlingError", "ProvisionedThroughputExceeded", "RequestLimitExceeded")
# DynamoDB has no error code for this.
_TOO_LARGE = "has exceeded the maximum allowed size"


class ConditionFailed(Exception):
    def __init__(self, item: Item) -> None:
        super().__init__("a condition on the item did not hold")
        self.item = item


class ItemTooLarge(Exception):
    """An item would be over DynamoDB's 400 KB. Nothing was written."""


@dataclass(frozen=True)
class Write:
    """One action of a transaction."""

    action: str
    params: Doc
    # Makes the exception for a failed condition from the item as it was.
    refusal: Callable[[Item], Exception] = ConditionFailed


def encode(**attributes: str | bool | float | bytes | None) -> Item:
    def one(value: str | bool | float | bytes) -> dict[str, Any]:
        match value:
            case bool():
                return {"BOOL": value}
            case str():
                return {"S": value}
            case bytes():
                return {"B": value}
        return {"N": repr(round(value, 3))}

    return {name: one(value) for name, value in attributes.items() if value is not None}


def values(**attributes: str | bool | float | bytes) -> Item:
    return {f":{name}": value for name, value in encode(**attributes).items()}


def decode(attribute: dict[str, Any]) -> Json:
    """Any attribute as JSON. boto3's own deserialiser gives Decimals, sets and Binary, which JSON cannot hold."""
    ((tag, value),) = attribute.items()
    match tag:
        case "M":
            return {key: decode(member) for key, member in value.items()}
        case "L":
            return [decode(member) for member in value]
        case "SS" | "NS" | "BS":
            return [decode({tag[0]: member}) for member in sorted(value)]
        case "N":
            number = Decimal(value)
            return int(number) if number == number.to_integral_value() else float(number)
        case "B":
            return base64.b64encode(value).decode()
        case "NULL":
            return None
    return value


def text(item: Item, name: str) -> str:
    return str(item.get(name, {}).get("S", ""))


def write(client: Any, writes: Sequence[Write]) -> Item:
    """Apply the writes together or not at all. A lone write needs no transaction, and may return its item."""
    for attempt in range(_TRIES):
        try:
            return _write(client, writes)
        except ClientError as error:
            response: Mapping[str, Any] = error.response
            code = response["Error"]["Code"]
            if code == "ConditionalCheckFailedException":
                raise writes[0].refusal(response.get("Item", {})) from None
            reasons = response.get("CancellationReasons", [])
            if any(_TOO_LARGE in each.get("Message", "") for each in (response["Error"], *reasons)):
                raise ItemTooLarge from error
            for each, reason in zip(writes, reasons, strict=False):
                if reason.get("Code") == "ConditionalCheckFailed":
                    raise each.refusal(reason.get("Item", {})) from None
            is_cancelled_for_now = any(reason["Code"] in _TRANSIENT for reason in reasons)
            if not (is_cancelled_for_now or code == "TransactionConflictException") or attempt == _TRIES - 1:
                raise
        _back_off(attempt)
    raise AssertionError


def _back_off(attempt: int) -> None:
    """The one pause inside a handler. It is under a second, and random, so that rivals do not collide again."""
    sleep(random.uniform(0, 0.025 * 2 ** min(attempt, 5)))


def _write(client: Any, writes: Sequence[Write]) -> Item:
    def params(each: Write) -> Doc:
        conditional = "ConditionExpression" in each.params
        return {**each.params, "ReturnValuesOnConditionCheckFailure": "ALL_OLD"} if conditional else each.params

    if len(writes) > 1:
        client.transact_write_items(TransactItems=[{each.action: params(each)} for each in writes])
        return {}
    item: Item = getattr(client, f"{writes[0].action.lower()}_item")(**params(writes[0])).get("Attributes", {})
    return item


def get_many(client: Any, keys: Sequence[tuple[str, Item]], *, consistent: bool = True) -> Iterator[tuple[str, Item]]:
    """Read by (table, key), in as few calls as can be. Keys that have no item yield nothing.

    A read that is not `consistent` costs half. It serves only to decide whether a row needs a reconcile.
    """
    waiting, attempts = list(keys), itertools.count()
    while waiting:
        request: Doc = {}
        for table, key in waiting[:100]:
            request.setdefault(table, {"Keys": [], "ConsistentRead": consistent})["Keys"].append(key)
        # DynamoDB answers at least one key or raises, so this ends.
        reply = client.batch_get_item(RequestItems=request)
        yield from ((table, item) for table, items in reply["Responses"].items() for item in items)
        unprocessed = reply.get("UnprocessedKeys", {})
        waiting = waiting[100:] + [(table, key) for table, rest in unprocessed.items() for key in rest["Keys"]]
        if unprocessed:
            _back_off(next(attempts))


def get_partitions(client: Any, table: str, ids: Sequence[str]) -> Iterator[Item]:
    """Every item with one of these ids, consistently. Only PartiQL can read several partitions whole in one call."""
    for start in range(0, len(ids), 50):
        some, position = ids[start : start + 50], dict[str, str]()
        statement = f'SELECT * FROM "{table}" WHERE id IN [{", ".join("?" * len(some))}]'
        while True:
            given = [{"S": each} for each in some]
            page = client.execute_statement(Statement=statement, Parameters=given, ConsistentRead=True, **position)
            yield from page["Items"]
            if not page.get("NextToken"):
                break
            position = {"NextToken": page["NextToken"]}


def scan_page(client: Any, table: str, start: Item | None, limit: int) -> tuple[list[Item], Item | None]:
    reply = client.scan(TableName=table, Limit=limit, **({"ExclusiveStartKey": start} if start else {}))
    return reply["Items"], reply.get("LastEvaluatedKey")
