"""Recorded CloudTrail events, against the patterns in the template and the routing behind them."""

import json
from collections import Counter

import pytest

from tests.examples.dynamodb import table
from tests.examples.s3 import bucket
from tests.support.data import public
from tests.support.event_rules import matches_a_rule
from tests.support.manifests import ACCOUNT, function, group, queue, role, topic, vpc
from tests.support.pipeline import SETTINGS
from undrift.config.event_rules import DETAIL_TYPE
from undrift.drivers.registry import KINDS
from undrift.drivers.services import SERVICES
from undrift.triggers.requests import Unparsable, read_requests
from undrift.triggers.routing import touched_claims

ROUTED = {
    "dynamodb-CreateTable": table("it", tableName="RekogFacesEngagementMeter"),
    "dynamodb-DeleteTable": table("it", tableName="AutoNotification_AlarmConfigs"),
    "iam-AttachRolePolicy": role("it", name="lambdafunctionrole-1111"),
    "iam-CreateRole": role("it", name="rds-monitoring-role"),
    "lambda-AddPermission20150331v2": function("it", name="facialanalysis"),
    "lambda-CreateFunction20150331": None,
    "lambda-PublishVersion20150331": function("it", name="cwsyn-fargate-saas-e7110413-b75d-4bf2-890d-7d48f3faeae3"),
    "lambda-UpdateFunctionConfiguration20150331v2": function("it", name="get_ec2_rds_list"),
    "s3-CreateBucket.envelope": bucket("custodian-create-bucket-v4"),
    "s3-DeleteBucket": bucket("test-backt-testfile01"),
    "s3-PutBucketPublicAccessBlock": bucket("test-backt-testfile01"),
    "s3-PutBucketTagging": bucket("engagementmeter-webuibucket-16d1dtsg9ovv5"),
    "sns-CreateTopic": topic("it", name="arms-admin"),
    "sqs-CreateQueue": queue("it", queueName="arms-deadletter"),
    "sqs-DeleteQueue": queue("it", queueName="arms-deadletter"),
}

# These name ids that no emulator would assign, so they are checked as far as the claims that they look up.
GROUP_NAME = "bluegreen_alb_sg-20230117040516059800000001"
CLAIMED = {
    "ec2-AuthorizeSecurityGroupIngress": ["ec2.SecurityGroup/sg-0fa72d6ba38a0ca4a", "ec2.VPC/~sg-0fa72d6ba38a0ca4a"],
    "ec2-CreateSecurityGroup": ["ec2.SecurityGroup/sg-07111150655b49758"],
    "ec2-CreateTags": [],
    "ec2-CreateVpcEndpoint": ["ec2.VPCEndpoint/vpce-0ef9277730bf26b70"],
    "ec2-DeleteSecurityGroup": [f"ec2.SecurityGroup/~{GROUP_NAME}"],
    "ec2-DeleteVpcEndpointServiceConfigurations": ["ec2.VPCEndpointServiceConfiguration/vpce-svc-0c20c360d33cb5a15"],
    "ec2-DeleteVpcEndpoints": ["ec2.VPCEndpoint/vpce-0ef9277730bf26b70"],
    "ec2-ModifyVpcEndpoint": ["ec2.VPCEndpoint/vpce-0e52db7e6af36e292"],
    "sagemaker-CreateEndpoint": ["sagemaker.Endpoint/exampleendpoint"],
    "sagemaker-EndpointStateChange.envelope": ["sagemaker.Endpoint/myendpoint"],
    "states-CreateStateMachine": ["sfn.StateMachine/BLyi9R1Js89B"],
    "states-DeleteStateMachine": ["sfn.StateMachine/BLyi9R1Js89B", "sfn.StateMachineAlias/~BLyi9R1Js89B"],
}


@pytest.fixture(scope="module")
def patterns(everything):
    return [
        each["EventPattern"]
        for each in everything.resources("Events::Rule")
        if "EventBusName" not in each and "EventPattern" in each
    ]


def envelope(record):
    if "detail" in record:
        return record
    source = f"aws.{record['eventSource'].partition('.')[0]}"
    head = {"source": source, "detail-type": "AWS API Call via CloudTrail", "account": ACCOUNT}
    return {**head, "region": record["awsRegion"], "detail": record}


def recorded(name):
    return envelope(json.loads(public(f"cloudtrail/{name}.json").read_text()))


def lambda_event(name="UpdateFunctionCode20150331v2", **record):
    base = {
        "eventSource": "lambda.amazonaws.com",
        "awsRegion": "us-east-1",
        "requestParameters": {"functionName": "api"},
    }
    return envelope({**base, "eventName": name, **record})


def routed(world, event):
    return [request.key for request in read_requests(world.runtime, json.dumps(event))]


@pytest.mark.parametrize("name", ROUTED)
def test_a_recorded_event_matches_and_reaches_its_resource(world, patterns, name):
    event = {**recorded(name), "account": ACCOUNT}
    document = ROUTED[name] or function("it", name=event["detail"]["responseElements"]["functionName"])
    document["metadata"]["annotations"] = {"services.k8s.aws/region": event["region"]}
    assert matches_a_rule(event, patterns)
    world.apply(role(), queue(), function())
    assert routed(world, event) == []
    key = world.apply(document)
    assert routed(world, event) == [key]


@pytest.mark.parametrize("name", CLAIMED)
def test_a_recorded_event_matches_and_looks_up_the_right_claims(patterns, name):
    event = recorded(name) | {"account": ACCOUNT}
    # The endpoint that a call travelled through is not one that it changed.
    event["detail"]["vpcEndpointId"] = "vpce-00000000000000000"
    assert matches_a_rule(event, patterns)
    assert touched_claims(event, KINDS, SETTINGS.own_role) == [
        f"{ACCOUNT}/{event['region']}/{each}" for each in CLAIMED[name]
    ]


def test_recorded_events_reach_a_group_by_its_name_or_among_other_ids(world):
    key = world.apply(group(name=GROUP_NAME), vpc())
    by_name, tagging = (
        {**recorded(f"ec2-{name}"), "region": "us-east-1"} for name in ("DeleteSecurityGroup", "CreateTags")
    )
    tagging["detail"]["requestParameters"]["resourcesSet"]["items"].append({"resourceId": world.status(key)["id"]})
    assert routed(world, by_name) == routed(world, tagging) == [key]


def test_a_directory_buckets_events_come_from_a_source_of_their_own(patterns):
    request = {"resourceArn": f"arn:aws:s3express:us-east-1:{ACCOUNT}:bucket/fast--use1-az4--x-s3"}
    event = lambda_event("TagResource", eventSource="s3express.amazonaws.com", requestParameters=request)
    assert matches_a_rule(event, patterns)
    assert touched_claims(event, KINDS, SETTINGS.own_role) == [f"{ACCOUNT}/us-east-1/s3.Bucket/fast--use1-az4--x-s3"]


def test_failed_calls_and_executions_do_nothing(world, patterns):
    others = [each.stem for each in public("cloudtrail").glob("*.json") if each.stem not in ROUTED | CLAIMED]
    assert (len(others), [name for name in others if not name.endswith(".failed")]) == (4, ["states-StartExecution"])
    for name in others:
        assert not matches_a_rule(recorded(name) | {"account": ACCOUNT}, patterns), name
        assert routed(world, recorded(name)) == [], name
    assert world.sent == []


@pytest.mark.parametrize(
    "given", ["api", "api:live", f"{ACCOUNT}:function:api", f"arn:aws:lambda:us-east-1:{ACCOUNT}:function:api:$LATEST"]
)
def test_a_function_is_found_by_any_of_its_names(world, given):
    key = world.apply(function())
    assert routed(world, lambda_event(requestParameters={"functionName": given})) == [key]
    assert routed(world, lambda_event("TagResource20170331v2", requestParameters={"resource": given})) == [key]


@pytest.mark.parametrize(
    "event",
    [
        lambda_event(userIdentity={"sessionContext": {"sessionIssuer": {"arn": SETTINGS.own_role}}}),
        lambda_event(errorCode="AccessDenied"),
        lambda_event(requestParameters=None),
        lambda_event(awsRegion="eu-west-1"),
        lambda_event("CreateFunctionOfAnotherSort"),
        {**lambda_event(), "account": "999999999999"},
    ],
    ids=["undrift's own", "failed", "parameters dropped", "another region", "a longer name", "another account"],
)
def test_what_is_not_drift_of_a_managed_function(world, event):
    world.apply(function())
    assert routed(world, event) == []


@pytest.mark.parametrize("body", ["", "[]", "5", '{"id": 5, "cause": ""}', '{"detail-type": "x"}'])
def test_a_message_that_is_neither_request_nor_event_is_unparsable(world, body):
    with pytest.raises(Unparsable):
        read_requests(world.runtime, body)


def test_the_rules_leave_out_undrifts_own_calls_and_nobody_elses(patterns):
    def by(role):
        issuer = {"sessionContext": {"sessionIssuer": {"arn": f"arn:aws:iam::{ACCOUNT}:role/{role}"}}}
        return matches_a_rule(lambda_event(userIdentity=issuer), patterns)

    assert [by(each) for each in ("undrift/Undrift-eu-west-1-reconciler", "undrift/near", "narrow")] == [
        False,
        False,
        True,
    ]
    for identity in ({"type": "Root"}, {"type": "IAMUser", "sessionContext": {"sessionIssuer": {}}}):
        assert matches_a_rule(lambda_event(userIdentity=identity), patterns)


def test_the_rules_take_no_event_of_an_unlisted_account(patterns):
    assert len(patterns) >= len([each for each in SERVICES if each.driver == "sdk"])
    assert all("account" in each for each in patterns)
    assert matches_a_rule(lambda_event(), patterns)
    assert not matches_a_rule(lambda_event() | {"account": "999999999999"}, patterns)


# Calls that workloads, or undrift's own reads, make all the time. CloudTrail records each as a management event.
NOISY = {
    "apigateway": "GetApi TestInvokeMethod",
    "autoscaling": "SetDesiredCapacity RecordLifecycleActionHeartbeat UpdateAutoScalingGroup",
    "ec2": "AssignPrivateIpAddresses AttachNetworkInterface CreateFleet CreateNetworkInterface RunInstances",
    "ecr": "BatchGetImage CompleteLayerUpload GetAuthorizationToken InitiateLayerUpload PutImage UploadLayerPart",
    "eks": "AccessKubernetesApi DescribeCluster",
    "events": "PutEvents TestEventPattern",
    "kms": "CreateGrant Decrypt Encrypt GenerateDataKey GenerateDataKeyWithoutPlaintext ReEncrypt RetireGrant Sign",
    "lambda": "GetFunction20150331v2 Invoke",
    "logs": "CreateLogStream FilterLogEvents PutLogEvents StartQuery",
    "monitoring": "GetMetricData PutMetricData SetAlarmState",
    "rds": "CreateDBSnapshot DownloadDBLogFilePortion",
    "secretsmanager": "BatchGetSecretValue GetSecretValue",
    "ssm": "GetParameter GetParameters PutInventory SendCommand UpdateInstanceInformation",
    "states": "SendTaskHeartbeat StartExecution",
}


def test_no_rule_takes_a_read_or_a_call_that_workloads_make_all_the_time(everything, patterns):
    for service, names in NOISY.items():
        for name in names.split():
            assert not matches_a_rule(lambda_event(name, eventSource=f"{service}.amazonaws.com"), patterns), name
    rules = [each for stack in everything.stacks for each in stack.resources("Events::Rule") if "EventPattern" in each]
    for pattern in (each["EventPattern"] for each in rules if DETAIL_TYPE in each["EventPattern"]["detail-type"]):
        names = [each["prefix"] if isinstance(each, dict) else each for each in pattern["detail"]["eventName"]]
        assert not [each for each in names if each.startswith(("Describe", "Get", "Head", "List"))]


def test_a_deployment_with_every_kind_takes_under_half_of_a_buss_rules(everything):
    """The smallest quota is 100 rules on a bus, and the default bus has the account's own rules too."""
    for stack in everything.stacks:
        assert max(Counter(each.get("EventBusName") for each in stack.resources("Events::Rule")).values()) < 50
