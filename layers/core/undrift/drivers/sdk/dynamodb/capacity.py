"""A table's billing mode, throughput and global indexes. UpdateTable takes one change of these at a time."""

from collections.abc import Iterator

from undrift.aws.api import Call
from undrift.diff.compare import Difference
from undrift.drivers.sdk.declaration import Change, Facet, Refused
from undrift.drivers.sdk.dynamodb import (
    ATTRIBUTES,
    CAPACITY,
    INDEXES,
    LIMITS,
    MODE,
    PROVISIONED,
    UNITS,
    UNLIMITED,
    by_name,
)
from undrift.model.outcome import Terminal, cannot_change
from undrift.model.values import Doc, compact, pick

_UPDATES = "GlobalSecondaryIndexUpdates"


def for_create(part: Doc) -> Doc:
    """A table or an index as a create call takes it. Only an update may give -1 for no maximum."""
    return compact(part | {LIMITS: {name: units for name, units in part.get(LIMITS, {}).items() if units != -1}})


def drop_zero_capacity(spec: Doc) -> Doc:
    """DescribeTable shows 0 and 0 for an on-demand table and its indexes, and ACK copies that into an adopted spec."""

    def dropped(part: Doc) -> Doc:
        is_zero = CAPACITY in part and not any(part[CAPACITY].values())
        return {name: value for name, value in part.items() if not (is_zero and name == CAPACITY)}

    if spec.get(MODE, PROVISIONED) == PROVISIONED:
        return spec
    return dropped(spec) | ({INDEXES: [dropped(each) for each in spec[INDEXES]]} if INDEXES in spec else {})


def mode_differs(change: Change) -> bool:
    mode = change.observed.spec[MODE]
    return bool(mode != change.spec.get(MODE, PROVISIONED if change.spec.get(CAPACITY) else mode))


def _update(change: Change, params: Doc, *, removes: bool = False) -> Call:
    return change.call("UpdateTable", slow=True, removes=removes, **params)


def _require_mode(mode: str, part: Doc) -> None:
    """Refuse a throughput that does not fit the billing mode, which the manifest may have left to someone else."""
    if part.get(LIMITS if mode == PROVISIONED else CAPACITY):
        raise Refused(Terminal("BillingModeDiffers", f"the table is {mode}, so declare spec.billingMode as well"))


def _write_capacity(change: Change) -> Iterator[Call]:
    target, have = change.target, change.observed.spec
    _require_mode(target[MODE], change.spec)
    fitting = (MODE, CAPACITY if target[MODE] == PROVISIONED else LIMITS)
    params = pick(target, [name for name in fitting if name in change.changed])
    if params.get(MODE) == PROVISIONED:
        if len(target.get(CAPACITY, {})) < len(UNITS):
            message = "a switch to PROVISIONED needs spec.provisionedThroughput, so do not ignore that until it is made"
            raise Refused(Terminal("CapacityRequired", message))
        # The switch must give every index a capacity, even an index that is not owned or is about to be deleted.
        declared = by_name(change.spec.get(INDEXES))
        params[_UPDATES] = [
            {"Update": {"IndexName": name, CAPACITY: target[CAPACITY] | declared.get(name, {}).get(CAPACITY, {})}}
            for name in by_name(have[INDEXES])
        ]
    if params:
        yield _update(change, compact(params))


def _retyped(change: Change) -> list[Doc]:
    have = by_name(change.observed.spec[ATTRIBUTES], "AttributeName")
    return [each for each in change.spec.get(ATTRIBUTES, ()) if have.get(each["AttributeName"], each) != each]


def _compare_attributes(change: Change) -> list[Difference]:
    # Definitions come and go with the indexes that use them, so only a type can differ.
    return list(change.differences) if _retyped(change) else []


def _refuse_retyping(change: Change) -> list[Call]:
    table = change.observed.spec
    for name in (each["AttributeName"] for each in _retyped(change)):
        if any(name in _key_names(each) for each in (table, *table["LocalSecondaryIndexes"])):
            raise Refused(cannot_change(f"the type of {name} in spec.attributeDefinitions"))
        message = f"the type of {name} cannot change while an index uses it; remove that index first"
        raise Refused(Terminal("IndexChanged", message))
    return []


def _fixed(index: Doc) -> tuple[Doc, str, set[str]]:
    projection = index["Projection"]
    return index["KeySchema"], projection["ProjectionType"], set(projection.get("NonKeyAttributes", ()))


def _key_names(part: Doc) -> set[str]:
    return {each["AttributeName"] for each in part["KeySchema"]}


def _refuse_replacement(want: dict[str, Doc], have: dict[str, Doc]) -> None:
    for name in (name for name in want if name in have and _fixed(want[name]) != _fixed(have[name])):
        message = f"the keys and projection of the index {name} cannot change; rename it, and a new one is built first"
        raise Refused(Terminal("IndexChanged", message))


def _throughput(want: Doc, have: Doc) -> Doc:
    """The throughput to send for an index that differs. If all its declared limits match, one has been removed."""
    if CAPACITY in have:
        return {CAPACITY: have[CAPACITY] | want.get(CAPACITY, {})}
    declared = {name: units for name, units in want.get(LIMITS, {}).items() if units != have[LIMITS][name]}
    return {LIMITS: declared or UNLIMITED | want.get(LIMITS, {})}


def _write_indexes(change: Change) -> Iterator[Call]:
    want, have = by_name(change.target[INDEXES]), by_name(change.observed.spec[INDEXES])
    _refuse_replacement(want, have)
    if mode_differs(change) or _retyped(change):
        return
    for index in want.values():
        _require_mode(change.observed.spec[MODE], index)
    # Throughput goes first, as it must not wait for hours of backfilling.
    updates = [
        {"Update": {"IndexName": name, **_throughput(index, have[name])}}
        for name, index in want.items()
        if name in have and index != have[name]
    ]
    if updates:
        yield _update(change, {_UPDATES: updates})
    attributes = (change.observed.spec | change.spec)[ATTRIBUTES]
    for index in (index for name, index in want.items() if name not in have):
        needed = [each for each in attributes if each["AttributeName"] in _key_names(index)]
        yield _update(change, {ATTRIBUTES: needed, _UPDATES: [{"Create": for_create(index)}]})
    for name in (name for name in have if name not in want):
        yield _update(change, {_UPDATES: [{"Delete": {"IndexName": name}}]}, removes=True)


CAPACITY_FACET = Facet("capacity", (MODE, CAPACITY, LIMITS), _write_capacity, ("UpdateTable",))
ATTRIBUTES_FACET = Facet("attributes", (ATTRIBUTES,), _refuse_retyping, (), compare=_compare_attributes)
INDEXES_FACET = Facet("indexes", (INDEXES,), _write_indexes, ("UpdateTable",))
