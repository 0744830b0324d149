"""The rules for the enabled types: what they match, where they are, and that they fit EventBridge's quotas."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
from botocore.exceptions import ClientError

from tests.support.cloud_control import ACCESS_CONTROL, METRIC_FILTER, STREAM
from tests.support.event_rules import matches_a_rule
from tests.support.manifests import ACCOUNT
from tests.support.pipeline import OPEN
from undrift.config.event_rules import DETAIL_TYPE, MAX_PATTERN
from undrift.config.event_sources import GLOBAL_SOURCES, WESTERN_SOURCES
from undrift.config.names import ResourceNames
from undrift.drivers.registry import KINDS
from undrift.model.environment import Environment
from undrift_cli.doctor.events import _rules
from undrift_cli.doctor.findings import FAIL, OK

HUB = Environment("aws", ACCOUNT, "eu-west-1")


def names_for(*types, kinds=("sqs",), **settings):
    return ResourceNames(replace(OPEN, kinds=list(kinds), cloud_control_types=types, **settings), HUB)


def deliveries(rules, call, **detail):
    source, name = call.split()
    record = {"eventSource": f"{source}.amazonaws.com", "eventName": name, "userIdentity": {"type": "Root"}, **detail}
    event = {"source": f"aws.{source}", "detail-type": DETAIL_TYPE, "account": ACCOUNT, "detail": record}
    return sum(matches_a_rule(event, [rule.pattern]) for rule in rules)


@pytest.fixture(scope="module", params=["sqs", "all"])
def rules(request):
    types = (STREAM, "AWS::Logs::*", "AWS::SSM::Document", "AWS::EC2::Volume", "AWS::Lambda::Permission")
    return names_for(*types, kinds=[request.param]).hub_rules(KINDS)


@pytest.mark.parametrize(
    "call",
    [
        *("kinesis UpdateShardCount", "kinesis StopStreamEncryption", "kinesis TagResource", "ssm UpdateDocument"),
        *("logs PutMetricFilter", "logs DeleteLogGroup", "logs TagResource", "ec2 ModifyVolume", "ec2 CreateTags"),
        *("lambda RemovePermission20150331v2", "cloudcontrolapi UpdateResource", "cloudcontrolapi DeleteResource"),
    ],
)
def test_a_write_is_delivered_once_whether_or_not_a_kind_has_its_service(rules, call):
    assert deliveries(rules, call) == deliveries(rules, call, eventCategory="Management") == 1


@pytest.mark.parametrize(
    "call",
    [
        *("kinesis DescribeStream", "kinesis ListShards", "cloudcontrolapi GetResource", "kinesis PutRecords"),
        *("logs CreateLogStream", "logs StartQuery", "ssm UpdateInstanceInformation", "ssm PutInventory"),
        *("ec2 CreateNetworkInterface", "glue DeleteJob"),
    ],
)
def test_reads_noisy_writes_and_other_services_are_left_out(rules, call):
    assert deliveries(rules, call) == 0


def test_failed_calls_data_events_and_undrifts_own_writes_are_left_out(rules):
    def by(role):
        return {"userIdentity": {"sessionContext": {"sessionIssuer": {"arn": f"arn:aws:iam::{ACCOUNT}:role/{role}"}}}}

    cases = [{"errorCode": "Denied"}, {"eventCategory": "Data"}, by("undrift/Undrift-eu-west-1+control"), by("dev")]
    assert [deliveries(rules, "kinesis DeleteStream", **each) for each in cases] == [0, 0, 0, 1]


def test_the_rules_of_kinds_are_the_same_with_and_without_types():
    without, with_types = (names_for(*types, kinds=["all"]).hub_rules(KINDS) for types in ([], ["AWS::Logs::*"]))
    assert [rule for rule in with_types if not rule.label.startswith("types")] == without


def test_the_largest_services_fit_the_quotas_on_every_bus():
    types = [f"AWS::{each}::*" for each in ("EC2", "Connect", "Glue", "IoT", "Lambda", "Logs", "SageMaker", "SSM")]
    names = names_for(*types, kinds=["all"], regions=["us-west-2"])
    spoke = replace(HUB, region="us-west-2")
    for rules in (names.hub_rules(KINDS), names.bus_rules(KINDS), names.spoke_rules(KINDS, spoke)):
        assert max(len(json.dumps(rule.pattern)) for rule in rules) <= MAX_PATTERN
        assert len({rule.name for rule in rules}) == len(rules) < 100


@pytest.mark.parametrize(
    ("type_name", "call", "region"),
    [
        (ACCESS_CONTROL, "cloudfront UpdateOriginAccessControl", "us-east-1"),
        ("AWS::GlobalAccelerator::*", "globalaccelerator UpdateListener", "us-west-2"),
    ],
)
def test_a_global_services_events_are_forwarded_from_their_one_region(type_name, call, region):
    names = names_for(type_name, STREAM)
    (spoke,) = names.environments[1:]
    assert (names.policy.may_have_spokes, spoke.region) == (True, region)
    forwarded = names.spoke_rules(KINDS, spoke)
    assert [deliveries(each, call) for each in (forwarded, names.bus_rules(KINDS))] == [1, 1]
    assert deliveries(forwarded, "kinesis DeleteStream") == 0


def test_regional_types_need_no_spoke():
    assert not names_for(STREAM, METRIC_FILTER).policy.may_have_spokes


@pytest.mark.parametrize(("service", "source"), (GLOBAL_SOURCES | WESTERN_SOURCES).items())
def test_the_types_of_a_global_service_have_its_source(service, source):
    kinds = KINDS["cloudcontrol.Resource"].subtypes([f"AWS::{service}::*"])
    assert {kind.events.sources for kind in kinds} == {(source,)}


def test_doctor_finds_the_rules_of_a_type_that_was_enabled_after_the_last_deploy():
    deployed = {rule.name: rule.pattern for rule in names_for(STREAM).hub_rules(KINDS)}

    def describe_rule(**request):
        if (name := request["Name"]) not in deployed:
            raise ClientError({"Error": {"Code": "ResourceNotFoundException"}}, "DescribeRule")
        return {"State": "ENABLED", "EventPattern": json.dumps(deployed[name])}

    events = SimpleNamespace(describe_rule=describe_rule, list_targets_by_rule=lambda **_: {"Targets": [{}]})

    def verdicts(*types):
        return {each.verdict for each in _rules(events, HUB, names_for(*types).hub_rules(KINDS), "default")}

    assert [verdicts(STREAM), verdicts(STREAM, METRIC_FILTER), verdicts(STREAM, "AWS::MSK::*")] == [
        {OK},
        {FAIL},
        {FAIL},
    ]
