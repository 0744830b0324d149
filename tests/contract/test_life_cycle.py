"""What every kind does when nothing fails."""

import json
from contextlib import suppress

import pytest

from benchmarks.counts import idle_calls, resync_calls
from tests.contract.unmanaged import expect_creator_until_deleted
from tests.examples import BY_KIND, CLOUD_CONTROL_KIND, FAILING, ON_AWS, PHYSICAL, READABLE
from tests.support.guarantees import require
from tests.support.manifests import RETAIN
from tests.support.world import BEYOND_MOTO, World
from undrift.drivers.registry import KINDS, SDK_KINDS
from undrift.drivers.sdk.declaration import SdkKind
from undrift.manifest.reading import read_manifest
from undrift.model.problems import Invalid
from undrift.model.tags import OWNER_TAG
from undrift.schema.types import KEEP

# By kind and facet, why no out-of-band change can be made and then repaired.
_NEVER_DRIFTED = {
    "acm.Certificate": {"material": "its fields are secrets, so test_certificate.py makes that change"},
    "dynamodb.Table": {"attributes": "no call changes a key attribute's type"},
    "ec2.VPC": {"tenancy": "EC2 changes it in one direction only"},
    "eks.Cluster": {"access": "EKS changes it in one direction only", "encryption": "no call changes it once it is on"},
}
# The create calls for which AWS has no parameter for tags.
_TAKING_NO_TAGS = ("CreateHostedZone",)


def is_valid(document):
    with suppress(Invalid):
        return read_manifest(document, KINDS)
    return False


def plain(value):
    """Without order, and without the several ways in which AWS says that something is not set."""
    value = json.loads(value) if str(value).startswith('{"') else value
    if isinstance(value, dict):
        return {key: plain(member) for key, member in value.items() if plain(member)} or None
    return sorted(map(plain, value), key=repr) or None if isinstance(value, list) else value or None


@pytest.mark.parametrize("kind_id", KINDS)
def test_every_field_and_facet_of_every_kind_has_an_example(kind_id):
    assert kind_id in BY_KIND, "add the kind to tests/examples"
    with World(BEYOND_MOTO) as world:
        examples = [make(world) for make in BY_KIND[kind_id]]
    kind = KINDS[kind_id]
    assert [bool(each.failing) for each in examples] == [make.__name__ in FAILING for make in BY_KIND[kind_id]]
    assert {each.kind.id for each in examples} == {kind_id}

    def members(group):
        return {each.member(name) for each in examples for name in getattr(each, group)}

    if kind_id == CLOUD_CONTROL_KIND:
        # Its fields are those of 1,800 types. The forms of identity are what its examples must cover.
        return
    groups = ("values", "fixed", "options", "excused")
    assert set().union(*map(members, groups)) == kind.schema.fields.keys()
    if not isinstance(kind, SdkKind):
        return
    options = {name for facet in kind.facets for name in facet.options}
    assert members("options") == options
    assert members("fixed") == set(kind.create_only) - members("excused")
    assert members("values") == kind.schema.fields.keys() - members("excused") - options - set(kind.create_only)


def _changed_by_hand(example):
    return {*example.drifts, *example.awaiting_sync, *example.tolerated}


@pytest.mark.parametrize("kind_id", SDK_KINDS)
def test_every_facet_of_every_kind_has_an_out_of_band_change(kind_id):
    with World(BEYOND_MOTO) as world:
        examples = [make(world) for make in BY_KIND[kind_id]]
    changed = {each.facet(name).name for each in examples for name in _changed_by_hand(each)}
    reporting = {facet.name for facet in KINDS[kind_id].facets if facet.reports_drift}
    assert reporting - changed == _NEVER_DRIFTED.get(kind_id, {}).keys()
    for each in examples:
        assert {name for name in each.one_field_per_facet() if each.facet(name).reports_drift} <= _changed_by_hand(each)
        assert each.delete and each.create_foreign


def test_one_create_makes_it_and_a_second_reconcile_writes_nothing(rig):
    for document in (rig.example.base, *rig.example.two_versions()):
        rig.apply(document)
        rig.expect_synced(document)
        assert rig.take_writes().count(rig.subject.creates) == bool(rig.subject.creates)
        rig.expect_no_write()
        # A reconcile that changes nothing takes the lease, reads, and releases the lease.
        assert idle_calls(rig)[0] == ["UpdateItem", "BatchGetItem", "PutItem"]
        # A resync only reads the row, and then what the row refers to. A broker's stores when it fetched the catalog.
        is_broker = rig.subject.kind.id.endswith("ServiceBroker")
        assert (resync_calls(rig)[0] in (["BatchGetItem"], ["BatchGetItem"] * 2)) is not is_broker
        rig.delete()
        rig.expect_gone()
        # One operation both creates and deletes a record set.
        rig.take_writes()


@pytest.mark.reported("a create without tags is denied by an organisation's policy")
@pytest.mark.parametrize("rig", ON_AWS, indirect=True)
def test_the_create_call_carries_the_tags(rig):
    """An organisation's policy may deny a create without them."""
    named = rig.example.values.keys() & {"tags", "tagging", "Tags", "UserPoolTags"}
    rig.apply(rig.example.variant({name: rig.example.values[name][0] for name in named}))
    (create,) = (each for each in rig.monitor.writes[rig.key] if each.operation == rig.subject.creates)
    takes_tags = rig.subject.kind.taggable and rig.subject.creates not in _TAKING_NO_TAGS
    assert (OWNER_TAG in str(create.params), "tier" in str(create.params)) == (takes_tags, takes_tags and bool(named))


def test_one_edit_changes_every_facet(rig):
    for document in (rig.example.base, *rig.example.two_versions(), rig.example.base):
        rig.apply(document)
        rig.expect_synced(document)
        rig.expect_no_write()
    rig.expect_made(1)


def test_each_field_is_changed_and_then_removed(rig):
    example = rig.example
    rig.apply(example.base)
    (as_created,) = example.read()
    for name, values in example.values.items():
        for value in values:
            document = example.variant({name: value})
            assert name in example.lasting or rig.subject.faults(document), f"AWS already shows this {name}"
            rig.apply(document)
            rig.expect_synced(document)
        rig.expect_no_write()
        clearable = example.kind.schema.fields[example.member(name)].default is not KEEP
        clearable &= name not in example.lasting
        if name in example.declared(example.base) and clearable and is_valid(without := example.variant({name: None})):
            rig.apply(without)
            rig.expect_synced(without)
        rig.apply(example.base)
        rig.expect_synced(example.base)
        was, now = (each.get(example.member(name)) for each in (as_created, *example.read()))
        as_new = plain(now) in (plain(was), example.defaults.get(name, plain(was)))
        require(as_new or name in example.lasting, 6, f"{name} was {was!r} at first, and is {now!r}")
    rig.expect_no_write()
    rig.expect_made(1)


def test_a_create_only_field_cannot_change_and_an_option_changes_nothing(rig):
    example = rig.example
    rig.apply(example.base)
    rig.take_writes()
    for name, value in (example.fixed | example.options).items():
        rig.apply(example.variant({name: value}))
        expected = "Terminal: CreateOnlyFieldChanged" if name in example.fixed else "Ready"
        assert (name, rig.world.state(rig.key)) == (name, expected)
    rig.apply(example.base)
    rig.expect_synced(example.base)
    assert rig.take_writes() == []


@pytest.mark.parametrize("rig", READABLE, indirect=True)
def test_each_facet_is_drifted_and_repaired_by_its_event(rig):
    example, document = rig.example, rig.example.two_versions()[0]
    rig.apply(document)
    for name in example.one_field_per_facet():
        if example.facet(name).reports_drift and name not in example.awaiting_sync | example.tolerated:
            rig.world.rules_enabled, events = False, []
            rig.world.on_event.append(events.append)
            rig.subject.drift(document, name)
            rig.settle()
            assert rig.subject.faults(document), f"the out-of-band call did not change {name}"
            rig.world.rules_enabled = True
            for event in list(events):
                rig.world.publish(event)
            if not rig.subject.announces:
                rig.world.request_reconcile(rig.key)
            rig.settle()
            rig.expect_synced(document)
            drifted = rig.world.condition(rig.key, "Drifted")
            assert drifted["reason"] == "Repaired"
            words = {"servicePlanExternalName": "plan", "secretTransforms": "the secret"}
            assert words.get(name, f"spec.{example.kind.schema.spell(example.member(name))}") in drifted["message"]
    rig.expect_no_write()


def _has_special_drift(kind):
    rules = (
        rule for path, rule in getattr(kind, "rules", {}).items() if path.partition(".")[0] not in kind.create_only
    )
    return any(each.disruptive or each.tolerates or each.tolerates_drift for each in rules)


# Their examples cannot declare the values whose repair waits, so test_repairs_that_delete.py makes those changes.
_WAITING_ELSEWHERE = ("dynamodb.Table", "ssm.Parameter")


@pytest.mark.parametrize(
    "rig",
    [
        BY_KIND[kind][0].__name__
        for kind in BY_KIND
        if _has_special_drift(KINDS[kind]) and kind not in _WAITING_ELSEWHERE
    ],
    indirect=True,
)
def test_disruptive_drift_waits_for_sync_and_what_moves_by_design_is_left(rig):
    """A kind's first example has these changes."""
    example = rig.example
    changes = example.awaiting_sync | example.tolerated
    assert changes
    for name, change in changes.items():
        rig.apply(document := example.variant({name: example.values[name][0]} if name in example.values else {}))
        rig.expect_synced(document)
        # The monitor knows no tolerance, and would take Synced with a tolerated value for a fault.
        rig.monitor.disturbed[rig.key] = float("inf") if name in example.tolerated else 0
        change(rig.subject.owned()[0], example.declared(document)[name])
        rig.take_writes()
        rig.settle()
        assert rig.subject.faults(document), f"the out-of-band call did not change {name}"
        expected = "Terminal: SyncRequired" if name in example.awaiting_sync else "Ready"
        assert (name, rig.world.state(rig.key), rig.take_writes()) == (name, expected, [])
        if name in example.awaiting_sync:
            rig.world.sync(rig.key)
            rig.settle()
            rig.expect_synced(document)
        rig.delete()


@pytest.mark.long
@pytest.mark.parametrize("rig", ON_AWS, indirect=True)
def test_each_out_of_band_change_is_repaired_by_its_event_whatever_is_declared(rig):
    """The simulation makes these changes under any of the example's manifests."""
    example = rig.example
    for name in example.drifts:
        edits = [{name: value} for value in example.values.get(name, ())] or [example.drifts_from[name]]
        if name in example.declared(example.base):
            edits.append({})
        for document in map(example.variant, edits):
            rig.apply(document)
            rig.expect_synced(document)
            rig.subject.drift(document, name)
            rig.take_writes()
            rig.settle()
            assert rig.take_writes(), f"nothing repaired {name}, declared as {document['spec'][name]}"
            rig.expect_synced(document)


def test_it_follows_what_it_refers_to(rig):
    rig.apply(rig.example.base)
    for document in rig.example.moves:
        rig.apply(document)
        assert len(rig.take_writes()) >= 1
        rig.expect_synced(rig.example.base)
    rig.expect_no_write()


@pytest.mark.parametrize("rig", READABLE, indirect=True)
def test_after_an_outside_delete_it_is_made_again(rig):
    document = rig.example.two_versions()[0]
    rig.apply(document)
    rig.subject.destroy()
    if not rig.subject.announces:
        rig.world.request_reconcile(rig.key)
    rig.settle()
    if not rig.subject.recreates:
        assert (rig.world.state(rig.key), rig.subject.owned()) == ("Terminal: Missing", [])
        rig.world.sync(rig.key, recreate=True)
        rig.settle()
    rig.expect_synced(document)
    rig.expect_made(2)


@pytest.mark.parametrize("takeover", [False, True], ids=["there first", "takeover"])
@pytest.mark.parametrize("rig", ON_AWS, indirect=True)
def test_a_foreign_resource_of_the_same_name_is_never_touched(rig, takeover):
    world, subject, document = rig.world, rig.subject, rig.example.two_versions()[0]
    if takeover:
        rig.apply(document)
        world.now += 100
        subject.destroy()
        while world.timers:
            world.ring()
    if takeover and not rig.example.marked:
        # It must have been seen missing.
        fix = world.fail(subject.creates, "AccessDenied")
        world.run(1)
        fix()
    subject.create_foreign()
    world.push(document)
    world.live(12)
    if subject.is_named:
        assert world.state(rig.key) in ("Terminal: AlreadyExists", "Terminal: OwnershipLost")
    else:
        # EC2 allows two VPCs with one block, but not two subnets.
        assert world.state(rig.key).startswith("Terminal") or not subject.faults(document)
    rig.delete()
    rig.expect_gone()
    assert [each["Id"] for each in rig.example.read()] == list(subject.foreign)
    if not takeover:
        expect_creator_until_deleted(rig)


@pytest.mark.parametrize("rig", PHYSICAL, indirect=True)
def test_retain_keeps_the_resource_and_stops_managing_it(rig):
    base = rig.example.base
    rig.apply({**base, "metadata": {**base["metadata"], "annotations": RETAIN}})
    before = rig.take_writes() and rig.example.read()
    rig.delete()
    assert (rig.example.read(), rig.take_writes(), rig.world.item(rig.key, "status")) == (before, [], None)


@pytest.mark.parametrize("rig", FAILING, indirect=True)
def test_a_failed_slow_update_is_not_repeated_and_going_back_recovers(rig):
    example = rig.example
    rig.apply(example.base)
    rig.take_writes()
    rig.world.push(example.variant(example.failing))
    rig.world.live(3)
    rig.world.request_reconcile(rig.key)
    rig.world.live(1)
    require(len(writes := rig.take_writes()) == 1, 11, f"the failed update was made as {writes}")
    assert rig.world.state(rig.key).startswith("Terminal")
    rig.apply(example.base)
    rig.expect_synced(example.base)


def with_each_scalar_as(text, value):
    """Each copy of a spec in which one scalar, outside any `...Ref` field, is this text."""
    if isinstance(value, dict):
        for key in (each for each in value if not each.endswith(("Ref", "Refs"))):
            yield from (value | {key: each} for each in with_each_scalar_as(text, value[key]))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from ([*value[:index], each, *value[index + 1 :]] for each in with_each_scalar_as(text, item))
    elif not (isinstance(value, str) and value.startswith("{")):
        yield text


def test_any_scalar_may_be_a_ref(rig):
    """The kind's own checks neither fail on a value that is not known yet, nor refuse it."""
    example, refused = rig.example, set()
    for document in (example.base, *(example.variant({name: each[0]}) for name, each in example.values.items())):
        for spec in with_each_scalar_as("{{resolve:ref:queue/other:queueURL}}", example.declared(document)):
            try:
                read_manifest(example.variant(spec), KINDS, is_input=True)
            except Invalid as invalid:
                refused.add(str(invalid))
    assert not {each for each in refused if "cannot hold a ref" not in each}
