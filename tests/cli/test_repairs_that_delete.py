"""Which repairs wait for `undrift sync` because they would delete data, and which do not."""

import json

import pytest

from tests.examples.dynamodb import stream, table
from tests.examples.ssm import NAME, parameter_of
from tests.support import cloud_control
from tests.support.manifests import key_of, queue
from undrift.drivers.cloud_control.declaration import declare
from undrift.drivers.registry import KINDS

EXPIRATION = {"Type": "Expiration", "Version": "1.0", "Attributes": {"Timestamp": "2099-01-01T00:00:00Z"}}
ORDERS = {"TableName": "orders"}
EXPIRES = {"enabled": True, "attributeName": "expires"}

# By field: a manifest, and the service, call and parameters of an out-of-band change.
CHANGES = {
    "tableReplicas": (
        table(streamSpecification=stream(), tableReplicas=[{"regionName": "eu-west-1"}]),
        ("dynamodb", "update_table", ORDERS | {"ReplicaUpdates": [{"Create": {"RegionName": "us-west-2"}}]}),
    ),
    "continuousBackups.pointInTimeRecoveryEnabled": (
        table(continuousBackups={"pointInTimeRecoveryEnabled": False}),
        (
            "dynamodb",
            "update_continuous_backups",
            ORDERS | {"PointInTimeRecoverySpecification": {"PointInTimeRecoveryEnabled": True}},
        ),
    ),
    "properties.RetentionPeriodHours": (
        cloud_control.stream(RetentionPeriodHours=48),
        ("kinesis", "increase_stream_retention_period", {"StreamName": "clicks", "RetentionPeriodHours": 72}),
    ),
}


def settle(world, document):
    world.push(document)
    world.run(300)
    world.now += 4000
    assert world.state(key_of(document)) == "Ready"
    world.writes()
    return key_of(document)


@pytest.mark.parametrize("field", CHANGES)
def test_a_repair_that_deletes_data_waits_for_sync(world, field):
    document, (service, call, params) = CHANGES[field]
    world.redeploy(cloud_control_types=cloud_control.TYPES)
    key = settle(world, document)
    getattr(world.aws(service), call)(**params)
    world.run(300)
    assert (world.state(key), world.writes()) == ("Terminal: SyncRequired", [])
    assert f"spec.{field} has drifted" in world.condition(key)["message"]
    world.now += 4000
    world.sync(key)
    world.run(300)
    assert (world.state(key), len(world.writes())) == ("Ready", 1)


@pytest.mark.parametrize("seconds", [900, 60])
def test_a_queues_declared_retention_is_put_back_at_once(world, seconds):
    key = settle(world, queue(messageRetentionPeriod="600"))
    world.change_out_of_band(seconds, "MessageRetentionPeriod")
    world.run(100)
    assert (world.state(key), world.attribute("MessageRetentionPeriod")) == ("Ready", "600")


def test_an_edit_of_the_time_to_lives_attribute_does_not_wait_while_that_is_off(world):
    key = settle(world, table(timeToLive=EXPIRES))
    world.push(table(timeToLive=EXPIRES | {"attributeName": "until"}))
    world.live(65)
    ttl = world.aws("dynamodb").describe_time_to_live(**ORDERS)["TimeToLiveDescription"]
    assert (world.state(key), ttl) == ("Ready", {"TimeToLiveStatus": "ENABLED", "AttributeName": "until"})


def test_a_parameter_whose_expiry_was_removed_gets_its_value_back_and_its_expiry_only_after_sync(world):
    key = settle(world, parameter_of(tier="Advanced", policies=json.dumps([EXPIRATION])))
    world.aws("ssm").put_parameter(Name=NAME, Value="other", Overwrite=True, Policies="[]")
    world.run(300)
    assert (world.state(key), ["Policies" in each.params for each in world.take_writes()]) == (
        "Terminal: SyncRequired",
        [False],
    )
    world.now += 4000
    world.sync(key)
    assert (world.state(key), ["Policies" in each.params for each in world.take_writes()]) == ("Ready", [True])


@pytest.mark.parametrize(("policy", "waits"), [("Expiration", True), ("NoChangeNotification", False)])
def test_only_a_parameters_policy_that_deletes_it_waits(policy, waits):
    declared = json.dumps([{"Type": policy, "Version": "1.0", "Attributes": {}}])
    assert KINDS["ssm.Parameter"].schema.is_disruptive(("Policies",), (declared, "")) is waits


@pytest.mark.parametrize(
    ("type_name", "name", "declared", "found", "waits"),
    [
        ("AWS::Logs::LogGroup", "RetentionInDays", 7, None, True),
        ("AWS::Logs::LogGroup", "RetentionInDays", 7, 1, False),
        ("AWS::Redshift::Cluster", "ManualSnapshotRetentionPeriod", 7, -1, True),
        ("AWS::Redshift::Cluster", "ManualSnapshotRetentionPeriod", -1, 7, False),
        ("AWS::DynamoDB::GlobalTable", "Replicas", [{"Region": "a"}], [{"Region": "a"}, {"Region": "b"}], True),
        ("AWS::DynamoDB::GlobalTable", "Replicas", [{"Region": "a"}, {"Region": "b"}], [{"Region": "a"}], False),
    ],
)
def test_a_types_retention_and_replicas_are_known_by_their_names(type_name, name, declared, found, waits):
    assert declare(type_name, False).schema.is_disruptive((name,), (declared, found)) is waits
