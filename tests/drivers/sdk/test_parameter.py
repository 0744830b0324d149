import json

import pytest

from tests.examples.kms import key_of_app
from tests.examples.ssm import NAME, described, parameter_of, reminder
from tests.support.catalog import put_secret
from tests.support.event_rules import matches_a_rule
from tests.support.manifests import ACCOUNT, ref
from undrift.drivers.registry import KINDS
from undrift.model.environment import Environment
from undrift.triggers.routing import touched_claims, touched_secrets

FROM_SECRET = "{{resolve:secretsmanager:undrift/default/source:SecretString:token}}"


@pytest.fixture
def world(ministack_world):
    return ministack_world


@pytest.fixture
def ssm(world):
    return world.aws("ssm")


def edit(world, document):
    row = world.apply(document)
    world.run(60)
    return row


def test_a_secure_string_keeps_its_key_through_an_edit_and_is_never_read(world, ssm):
    put_secret(world.aws("secretsmanager"), "source", token="marker")
    secure = {"type": "SecureString", "value": FROM_SECRET}
    arn = world.status(world.apply(key_of_app()))["ackResourceMetadata"]["arn"]
    world.apply(parameter_of(**secure, keyRef=ref("app")))
    edit(world, parameter_of(**secure, keyRef=ref("app"), description="edited"))
    assert [described(ssm)[name] for name in ("KeyId", "Value", "Description")] == [arn, "marker", "edited"]
    row = edit(world, parameter_of(**secure))
    assert described(ssm)["KeyId"] == "alias/aws/ssm"
    assert not [each for each in world.sent if each.operation.startswith("GetParameter")]
    world.assert_settled(row)


def test_intelligent_tiering_lets_a_value_grow_and_an_advanced_parameter_stays_so(world, ssm):
    world.assert_settled(world.apply(parameter_of(tier="Intelligent-Tiering")))
    row = edit(world, parameter_of(tier="Intelligent-Tiering", value="x" * 5000))
    assert described(ssm)["Tier"] == "Advanced"
    world.assert_settled(row)
    assert (world.state(edit(world, parameter_of(tier="Standard"))), world.writes()) == (
        "Terminal: CannotDowngrade",
        [],
    )
    world.assert_settled(edit(world, parameter_of()))


def test_policies_come_change_and_go(world, ssm):
    for policies in (reminder(20), reminder(30), None):
        world.assert_settled(edit(world, parameter_of(tier="Advanced", policies=policies)))
        assert [json.loads(each["PolicyText"]) for each in described(ssm)["Policies"]] == json.loads(policies or "[]")


def test_the_data_type_changes_with_the_value_and_goes_back(world, ssm):
    for spec in ({}, {"dataType": "aws:ec2:image", "value": "ami-12345678"}, {}):
        assert world.state(edit(world, parameter_of(**spec))) == "Ready"
        assert described(ssm)["DataType"] == spec.get("dataType", "text")


def test_an_ignored_value_is_never_overwritten_even_for_another_setting(world, ssm):
    ignoring = {"services.k8s.aws/ignore-field-drift": "spec.value"}
    row = world.apply(parameter_of(ignoring))
    ssm.put_parameter(Name=NAME, Value="theirs", Overwrite=True)
    world.assert_settled(row)
    assert world.state(edit(world, parameter_of(ignoring, description="new"))) == "Terminal: ValueRequired"
    assert described(ssm)["Value"] == "theirs"


@pytest.mark.parametrize(("has_events", "most_writes"), [(False, 2), (True, 12)])
def test_a_value_that_is_overwritten_after_each_write_is_not_written_without_end(world, ssm, has_events, most_writes):
    row, world.rules_enabled, writes = world.apply(parameter_of()), has_events, []

    def overwrite(reply):
        writes.append(reply)
        assert len(writes) <= most_writes
        ssm.put_parameter(Name=NAME, Value="theirs", Overwrite=True)

    world.amend("PutParameter", overwrite)
    world.push(parameter_of(value="debug"))
    world.live(10)
    assert world.condition(row)["reason"] in ("NotConverging", "Propagating")
    assert has_events or world.state(row) == "Terminal: NotConverging"


def test_a_stale_read_of_an_earlier_version_causes_no_second_write(world, ssm):
    row = world.apply(parameter_of())
    world.live(1)
    ssm.put_parameter(Name=NAME, Value="theirs", Overwrite=True)
    undo = []

    def lag():
        undo.append(world.amend("DescribeParameters", lambda reply: reply["Parameters"][0].update(Version=1)))

    world.once("PutParameter", lag, after=True)
    world.run(20)
    undo[0]()
    world.run(60)
    assert (world.state(row), described(ssm)["Version"]) == ("Ready", 3)


def test_a_name_with_and_without_its_slash_is_one_parameter_and_a_delete_of_several_is_seen(world, ssm):
    world.apply(parameter_of(name="level"))
    world.assert_settled(row := world.apply(parameter_of(name="/level")))
    world.now += 100
    ssm.delete_parameters(Names=["other", "level"])
    world.run()
    assert world.state(row) == "Terminal: Missing"


def test_a_spoke_forwards_parameters_and_the_canary_and_only_a_new_value_wakes_those_who_resolve_it(world, ssm):
    events = []
    world.on_event.append(events.append)
    for name in (world.runtime.names.canary, "/undrift/default/token"):
        ssm.put_parameter(Name=name, Value="x", Type="String")
    ssm.delete_parameter(Name="/undrift/default/token")
    world.redeploy(regions=["eu-west-1"])
    rules = world.runtime.names.spoke_rules(KINDS, Environment("aws", ACCOUNT, "eu-west-1"))
    assert [matches_a_rule(each, [rule.pattern for rule in rules]) for each in events] == [True] * 3
    assert [bool(touched_secrets(each)) for each in events] == [False, True, False]
    assert touched_claims(events[2], KINDS, "role") == [f"{ACCOUNT}/us-east-1/ssm.Parameter//undrift/default/token"]


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"type": "SecureString"}, "cannot hold a SecureString's value"),
        ({"keyID": "alias/mine"}, "needs the type SecureString"),
        ({"value": "{{ssm:/other}}"}, "refuses {{...}}"),
        ({"name": "/undrift/default/a", "value": "x{{resolve:ssm-secure:/undrift/default/a}}"}, "this very parameter"),
        ({"policies": "{}"}, "expected a JSON array"),
        ({"policies": reminder(20), "tier": "Standard"}, "need the tier Advanced"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(world, spec, words):
    assert words in world.condition(world.apply(parameter_of(**spec)))["message"]
    assert world.writes() == []
