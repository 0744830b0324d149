"""What every kind does about the settings that its manifest does not declare."""

import pytest

from tests.examples import BY_KIND, ON_AWS
from tests.support.manifests import RETAIN, annotated, key_of, policy, renamed
from undrift.model.baseline import FULL_READ_SECONDS
from undrift_cli.manifests.adopting import adopting

# The first belongs to the API's routes. undrift never reads the others.
NOT_WATCHED = {("apigatewayv2.API", "target"), ("secretsmanager.Secret", "secretString"), ("ssm.Parameter", "value")}
# Their events name only an association or a group, whose id undrift knows only while the field is declared.
NOT_HEARD = {("ec2.InternetGateway", "routeTables"), ("ec2.Subnet", "routeTables")}
NOT_HEARD |= {("ec2.VPC", "disallowSecurityGroupDefaultRules")}


def read_everything(rig, keys):
    rig.world.now += FULL_READ_SECONDS
    for key in keys:
        rig.world.request_reconcile(key)
    rig.settle()


def reports(rig):
    """Of the example and of what it refers to."""
    world, keys = rig.world, [rig.key, *map(key_of, rig.example.needs)]
    read_everything(rig, keys)
    assert [each for key in keys if (each := world.condition(key, "UndeclaredChange")).get("status") == "Unknown"] == []
    return [change for key in keys for entry in world.history(key, "undeclared-change") for change in entry["changes"]]


@pytest.mark.parametrize("rig", ON_AWS, indirect=True)
def test_creates_edits_and_removals_are_no_undeclared_change(rig):
    example = rig.example
    edits = [example.variant({name: values[0]}) for name, values in example.values.items()]
    for document in (example.base, *edits, *example.moves, example.base):
        rig.apply(document)
        assert reports(rig) == []


@pytest.mark.parametrize("rig", ON_AWS, indirect=True)
def test_each_out_of_band_change_of_an_undeclared_field_is_reported_from_its_event(rig):
    example, world = rig.example, rig.world
    declared = annotated(example.two_versions()[0], RETAIN)
    rig.apply(declared)
    observing = annotated(adopting(declared, world.status(rig.key)), {"undrift/mode": "observe"})
    rig.delete()
    fields = example.declared(declared)
    # A version is published by an edit, so a manifest that only observes cannot ask for one.
    changing = {name: None for name in (*example.drifts, "publish") if name in fields}
    rig.apply(observing := renamed(observing, "observed") | {"spec": example.variant(fields | changing)["spec"]})
    key = key_of(observing)
    assert world.state(key) == "Ready"
    world.take_writes()
    for name in (each for each in example.drifts if each in fields and (example.kind.id, each) not in NOT_WATCHED):
        world.now += 200
        known, before = len(world.history(key, "undeclared-change")), example.read()[0].get(example.member(name))
        rig.subject.drift(declared, name)
        world.run(10)
        if is_unheard := (example.kind.id, name) in NOT_HEARD:
            read_everything(rig, [key])
        entries = world.history(key, "undeclared-change")[known:]
        # One call may have changed several fields already.
        assert entries or (before and example.read()[0][example.member(name)] == before), name
        assert all(is_unheard or "eventID" in each["by"][0] for each in entries), name
    assert world.take_writes() == []


TO_ALL = {"StatementId": "all", "Principal": "*"}
# By kind: the service, and the call and parameters that open the resource to everyone.
OPENINGS = {
    "eventbridge.EventBus": ("events", "put_permission", TO_ALL | {"Action": "events:PutEvents"}),
    "lambda.LayerVersion": ("lambda", "add_layer_version_permission", TO_ALL | {"Action": "lambda:GetLayerVersion"}),
    "lambda.Version": ("lambda", "add_permission", TO_ALL | {"Action": "lambda:InvokeFunction"}),
    "secretsmanager.Secret": (
        "secretsmanager",
        "put_resource_policy",
        {"ResourcePolicy": policy("secretsmanager:GetSecretValue", Principal="*")},
    ),
}


@pytest.mark.parametrize("rig", [BY_KIND[kind_id][0].__name__ for kind_id in OPENINGS], indirect=True)
def test_a_policy_for_which_the_kind_has_no_field_is_watched(rig):
    world, (service, call, params) = rig.world, OPENINGS[rig.example.kind.id]
    rig.apply(rig.example.base)
    handle = world.user_state.states([rig.key])[rig.key].current.handle
    getattr(world.aws(service), call)(**({"EventBusName": handle["Name"]} if service == "events" else handle), **params)
    world.run(10)
    (entry,) = world.history(rig.key, "undeclared-change")
    assert (entry["changes"][0]["field"], entry["widensAccess"], "eventID" in entry["by"][0]) == (
        "resourcePolicy",
        True,
        True,
    )
