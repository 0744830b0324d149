"""A table's replicas in other regions, which are added, changed and removed one at a time."""

from collections.abc import Iterator
from dataclasses import replace

from undrift.aws.api import Api, Call
from undrift.diff.compare import compare, fingerprint
from undrift.drivers.sdk.declaration import Change, Facet, View
from undrift.drivers.sdk.dynamodb import (
    CAPACITY,
    ENCRYPTION,
    INDEXES,
    KEY,
    OVERRIDE,
    REPLICAS,
    STANDARD,
    STREAM,
    by_name,
)
from undrift.drivers.sdk.dynamodb.capacity import mode_differs
from undrift.drivers.sdk.dynamodb.settings import as_declared
from undrift.drivers.sdk.kms import key_id
from undrift.model.environment import Environment
from undrift.model.observed import Observed
from undrift.model.problems import Problem
from undrift.model.values import Doc, compact, pick
from undrift.schema.naming import ack_name
from undrift.schema.types import KEEP, TEXT, Field, ListOf, Pattern, Scalar, Struct, Type, one_of

_REGION, _CLASS, _READS = "RegionName", "TableClassOverride", "ReadCapacityUnits"


def _struct(required: str, **members: Type) -> Struct:
    """A struct for a part of a replica. DynamoDB has no way to remove a replica's key or capacity."""
    return Struct({name: Field(ack_name(name), each, name == required, KEEP) for name, each in members.items()})


def _tables_class(spec: Doc) -> str:
    return str(spec.get("TableClass", STANDARD))


_OVERRIDE = _struct("", ReadCapacityUnits=Scalar("integer", minimum=1))
_SETTINGS = _struct(
    _REGION,
    RegionName=replace(TEXT, pattern=Pattern(r"[a-z]+(-[a-z]+)+-\d+", "a region, such as eu-west-1")),
    KMSMasterKeyId=replace(TEXT, normalize=key_id),
    ProvisionedThroughputOverride=_OVERRIDE,
    GlobalSecondaryIndexes=ListOf(_struct("IndexName", IndexName=TEXT, ProvisionedThroughputOverride=_OVERRIDE)),
)
_CLASSES = one_of(STANDARD, "STANDARD_INFREQUENT_ACCESS")
REPLICA = Struct({**_SETTINGS.fields, _CLASS: Field(ack_name(_CLASS), _CLASSES, default=_tables_class)})


def _inheriting(want: Doc, have: Doc, source: Doc) -> Doc:
    """Fill in each capacity that a replica does not show with that of the table, or of the table's index."""
    return {OVERRIDE: pick(source.get(CAPACITY, {}), [_READS])} | have if OVERRIDE in want else have


def _in_terms_of(api: Api, table: Doc, want: Doc, have: Doc) -> Doc:
    """A replica in the manifest's terms. Every replica has every index, so the manifest only picks some."""
    shown, sources = by_name(have.get(INDEXES)), by_name(table[INDEXES])
    indexes = [
        _inheriting(index, shown.get(name, {"IndexName": name}), sources.get(name, {}))
        for name, index in by_name(want.get(INDEXES)).items()
    ]
    key = KEY in have and as_declared(api, have[_REGION], want.get(KEY, ""), have[KEY])
    overriding = [] if INDEXES in want else [each for each in shown.values() if OVERRIDE in each]
    return compact(_inheriting(want, have, table) | {INDEXES: indexes or overriding, KEY: key or None})


def _read(api: Api, view: View) -> Doc:
    table, want = view.observed.spec, by_name(view.spec.get(REPLICAS), _REGION)
    return {REPLICAS: [_in_terms_of(api, table, want.get(each[_REGION], {}), each) for each in table[REPLICAS]]}


def _table_is_ready(change: Change) -> bool:
    """Whether replicas may be written. A replica copies the table, and DynamoDB would turn the stream on itself."""
    spec, have = change.spec, change.observed.spec
    encrypted = have.get(ENCRYPTION, {}).get("Enabled")
    return bool(
        not mode_differs(change)
        and by_name(spec.get(INDEXES)).keys() <= by_name(have[INDEXES]).keys()
        and spec.get(STREAM, {}).items() <= have[STREAM].items()
        and spec.get(ENCRYPTION, {}).get("Enabled", encrypted) == encrypted
    )


def _update(table: Observed, action: str, replica: Doc) -> Call:
    params = {**table.handle, "ReplicaUpdates": [{action: compact(replica)}]}
    return Call("UpdateTable", params, slow=True, removes=action == "Delete")


def _write(change: Change) -> Iterator[Call]:
    table = change.observed
    want, have = by_name(change.target[REPLICAS], _REGION), by_name(table.spec[REPLICAS], _REGION)
    differing = {region: replica for region, replica in want.items() if replica != have.get(region)}
    if differing and not _table_is_ready(change):
        return
    for region, replica in differing.items():
        # An index that overrides nothing is not sent.
        sent = replica | {INDEXES: [compact(each) for each in replica.get(INDEXES, ()) if each.get(OVERRIDE)]}
        if region not in have:
            yield _update(table, "Create", sent)
            continue
        changed = [each.field for each in compare(REPLICA, REPLICA.fields, replica, have[region], ()).differences]
        # If every declared value matches, then the difference is a class that has been removed from the manifest.
        settings = pick(sent, changed) or {_CLASS: _tables_class(change.spec)}
        yield _update(table, "Update", {_REGION: region, **settings})
    yield from (_update(table, "Delete", {_REGION: region}) for region in have if region not in want)


def deletes_one(declared: list[Doc] | None, found: list[Doc] | None) -> bool:
    """Whether writing the declared replicas would delete one that was found."""
    return not by_name(found, _REGION).keys() <= by_name(declared, _REGION).keys()


def check_environment(spec: Doc, environment: Environment) -> Iterator[Problem]:
    if environment.region in by_name(spec.get(REPLICAS), _REGION):
        yield Problem(
            ("spec", "tableReplicas"), f"lists the other regions; leave out the table's own, {environment.region}"
        )


def removals(table: Observed) -> list[Call]:
    """The calls that remove the declared replicas. Until the manifest's list is read back, that means all."""
    owned = {value for path, value in table.owned.items() if (path[0], path[-1]) == (REPLICAS, _REGION)}
    regions = by_name(table.spec[REPLICAS], _REGION)
    return [_update(table, "Delete", {_REGION: each}) for each in regions if owned & {"", fingerprint(each)}]


REPLICAS_FACET = Facet("replicas", (REPLICAS,), _write, ("UpdateTable",), _read, at_create=False)
