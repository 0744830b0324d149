"""The mistakes in a table's manifest that can be found without AWS."""

from collections.abc import Iterator

from undrift.drivers.sdk.dynamodb import (
    ATTRIBUTES,
    CAPACITY,
    ENCRYPTION,
    INDEXES,
    KEY,
    LIMITS,
    MODE,
    OVERRIDE,
    PROVISIONED,
    REPLICAS,
    STREAM,
    by_name,
)
from undrift.drivers.sdk.dynamodb.settings import POLICY, TTL
from undrift.manifest.limits import too_long
from undrift.model.paths import Path
from undrift.model.problems import Problem, repeated
from undrift.model.values import Doc
from undrift.schema.naming import ack_name

_LOCAL = "LocalSecondaryIndexes"


def check(spec: Doc) -> Iterator[Problem]:
    local, global_ = _indexes(spec, _LOCAL), _indexes(spec, INDEXES)
    yield from _repeats(("attributeDefinitions",), [each["AttributeName"] for each in spec[ATTRIBUTES]])
    yield from _repeats((ack_name(INDEXES if global_ else _LOCAL),), [i["IndexName"] for _, i in local + global_])
    yield from _keys(spec, [((), spec), *local, *global_])
    yield from _missing_capacity(spec, (), spec)
    for at, part in [((), spec), *global_]:
        yield from _throughput(at, part)
        if MODE in spec or CAPACITY in spec:
            yield from _unfit_throughput(spec, at, part)
    for at, index in local:
        if len(spec["KeySchema"]) < 2 or index["KeySchema"][:-1] != spec["KeySchema"][:1]:
            yield Problem((*at, "keySchema"), "needs the table's HASH key and a RANGE key, on a table that has both")
    yield from _switches(spec)
    yield from _replicas(spec)
    yield from _sizes(spec)


def check_new(spec: Doc) -> Iterator[Problem]:
    """What a create needs. The manifest of an existing table may leave out its mode, its indexes or its stream."""
    global_ = _indexes(spec, INDEXES)
    parts = [spec, *spec.get(_LOCAL, ()), *spec.get(INDEXES, ())]
    used = {key["AttributeName"] for part in parts for key in part["KeySchema"]}
    for name in (name for name in by_name(spec[ATTRIBUTES], "AttributeName") if name not in used):
        yield Problem(("attributeDefinitions",), f"{name} is in no key; DynamoDB takes definitions only of keys")
    for at, index in global_:
        yield from _missing_capacity(spec, at, index)
    if not (MODE in spec or CAPACITY in spec):
        for at, part in [((), spec), *global_]:
            yield from _unfit_throughput(spec, at, part)
    if spec.get(REPLICAS) and spec.get(STREAM) != {"StreamEnabled": True, "StreamViewType": "NEW_AND_OLD_IMAGES"}:
        yield Problem(("tableReplicas",), "replicas need streamSpecification enabled, with NEW_AND_OLD_IMAGES")


def _indexes(spec: Doc, field: str) -> list[tuple[Path, Doc]]:
    return [((ack_name(field), at), index) for at, index in enumerate(spec.get(field, ()))]


def _sizes(spec: Doc) -> Iterator[Problem]:
    """The number of global indexes is not checked, as an account's quota of them can be raised."""
    local = spec.get(_LOCAL, [])
    if len(local) > 5:
        yield Problem((ack_name(_LOCAL),), "may have at most 5 entries")
    if sum(len(each["Projection"].get("NonKeyAttributes", ())) for each in (*local, *spec.get(INDEXES, ()))) > 100:
        at = (ack_name(INDEXES if spec.get(INDEXES) else _LOCAL),)
        yield Problem(at, "a table's indexes may have at most 100 nonKeyAttributes in all")
    yield from too_long(("resourcePolicy",), spec.get(POLICY, ""), 20 * 1024)


def _repeats(at: Path, names: list[str]) -> Iterator[Problem]:
    return (Problem(at, f"{name} is given twice") for name in repeated(names))


def _keys(spec: Doc, parts: list[tuple[Path, Doc]]) -> Iterator[Problem]:
    defined = by_name(spec[ATTRIBUTES], "AttributeName")
    for at, part in parts:
        types, projection = [each["KeyType"] for each in part["KeySchema"]], part.get("Projection", {})
        if types[0] != "HASH" or types != sorted(types):
            yield Problem((*at, "keySchema"), "must have the HASH key first")
        for name in (each["AttributeName"] for each in part["KeySchema"]):
            if name not in defined:
                yield Problem((*at, "keySchema"), f"{name} is not in attributeDefinitions")
        if (projection.get("ProjectionType") == "INCLUDE") != bool(projection.get("NonKeyAttributes")):
            yield Problem((*at, "projection"), "must have nonKeyAttributes exactly when projectionType is INCLUDE")


def _missing_capacity(spec: Doc, at: Path, part: Doc) -> Iterator[Problem]:
    if spec.get(MODE, PROVISIONED) == PROVISIONED and CAPACITY not in part:
        yield Problem(at, "provisionedThroughput is required unless billingMode is PAY_PER_REQUEST")


def _unfit_throughput(spec: Doc, at: Path, part: Doc) -> Iterator[Problem]:
    mode = spec.get(MODE, PROVISIONED)
    if part.get(unfit := LIMITS if mode == PROVISIONED else CAPACITY):
        yield Problem((*at, ack_name(unfit)), f"cannot be given when billingMode is {mode}")


def _throughput(at: Path, part: Doc) -> Iterator[Problem]:
    for name in (name for name, units in part.get(CAPACITY, {}).items() if units < 1):
        yield Problem((*at, ack_name(CAPACITY), ack_name(name)), "must be at least 1")
    if any(units < 1 and units != -1 for units in part.get(LIMITS, {}).values()):
        yield Problem((*at, "onDemandThroughput"), "a maximum must be at least 1, or -1 for none")


def _switches(spec: Doc) -> Iterator[Problem]:
    for field, switch, detail in ((STREAM, "StreamEnabled", "StreamViewType"), (TTL, "Enabled", "AttributeName")):
        setting = spec.get(field, {})
        if setting.get(switch) and not setting.get(detail):
            yield Problem((ack_name(field),), f"{ack_name(detail)} is required when {ack_name(switch)} is true")
        if setting and switch not in setting:
            yield Problem((ack_name(field),), f"{ack_name(switch)} is required")
    encryption = spec.get(ENCRYPTION, {})
    if (encryption and "Enabled" not in encryption) or (encryption.get(KEY) and not encryption["Enabled"]):
        yield Problem(("sseSpecification",), "enabled must be true for a KMS key to be used")


def _replicas(spec: Doc) -> Iterator[Problem]:
    replicas = spec.get(REPLICAS, [])
    yield from _repeats(("tableReplicas",), [each["RegionName"] for each in replicas])
    for at, replica in enumerate(replicas):
        indexes = replica.get(INDEXES, [])
        yield from _repeats(("tableReplicas", at), [each["IndexName"] for each in indexes])
        for name in (name for name in by_name(indexes) if name not in by_name(spec.get(INDEXES))):
            yield Problem(("tableReplicas", at), f"{name} is not one of the table's globalSecondaryIndexes")
        if spec.get(MODE, PROVISIONED) != PROVISIONED and any(each.get(OVERRIDE) for each in (replica, *indexes)):
            yield Problem(("tableReplicas", at), "provisionedThroughputOverride needs billingMode PROVISIONED")
