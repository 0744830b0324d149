"""What the stack is made of, and what each setting changes."""

import json

from tests.infra.templates import BOUNDARY, KEY, TOPIC
from undrift.config.policy import STACK_TAG, DeploymentPolicy


def test_the_outputs(default):
    assert set(default.outputs) == {
        *("DesiredTable", "StateTable", "CodeBucket", "ReaderPolicy", "PlannerPolicy", "WriterPolicyDefault"),
        *("Install", "Parts", "Version", "HistoryDays"),
    }
    assert (default.outputs["DesiredTable"], default.outputs["StateTable"]) == ("Undrift-desired", "Undrift-state")


def test_the_command_and_the_handlers_are_told_the_same_limits(everything):
    told = {each["Environment"]["Variables"]["UNDRIFT_POLICY"] for each in everything.resources("Lambda::Function")}
    assert told == {everything.outputs["Install"]}
    assert DeploymentPolicy.loads(told.pop()).boundary("aws", "1") == "arn:aws:iam::1:policy/bound"


def test_the_code_bucket_is_private_encrypted_tls_only_and_outlives_the_stack(default):
    bucket, policy = (each for each in default.template["Resources"].values() if each["Type"].startswith("AWS::S3::"))
    assert list(bucket["Properties"]["PublicAccessBlockConfiguration"].values()) == [True] * 4
    assert "AES256" in json.dumps(bucket["Properties"]["BucketEncryption"])
    assert "LifecycleConfiguration" not in bucket["Properties"]
    (only,) = policy["Properties"]["PolicyDocument"]["Statement"]
    assert (only["Effect"], only["Condition"]) == ("Deny", {"Bool": {"aws:SecureTransport": "false"}})
    for each in (bucket, policy):
        assert (each["DeletionPolicy"], each["UpdateReplacePolicy"]) == ("RetainExceptOnCreate", "Retain")


def test_both_tables_are_on_demand_recoverable_and_outlive_the_stack(default):
    tables = [each for each in default.template["Resources"].values() if each["Type"] == "AWS::DynamoDB::Table"]
    assert [[key["AttributeName"] for key in each["Properties"]["KeySchema"]] for each in tables] == [
        ["id"],
        ["id", "part"],
    ]
    for table in tables:
        assert table["Properties"]["BillingMode"] == "PAY_PER_REQUEST"
        assert table["Properties"]["PointInTimeRecoverySpecification"]["PointInTimeRecoveryEnabled"]
        assert table["Properties"]["DeletionProtectionEnabled"]
        assert (table["DeletionPolicy"], table["UpdateReplacePolicy"]) == ("Retain", "Retain")


def test_concurrency_is_bounded_by_the_mapping_and_never_reserved(default):
    (mapping,) = default.resources("Lambda::EventSourceMapping", "Reconcile")
    assert mapping["ScalingConfig"]["MaximumConcurrency"] < 10
    assert mapping["FunctionResponseTypes"] == ["ReportBatchItemFailures"]
    assert not [each for each in default.resources("Lambda::Function") if "ReservedConcurrentExecutions" in each]


def test_the_stream_loses_nothing_at_the_start_and_cannot_be_blocked(default):
    (mapping,) = default.resources("Lambda::EventSourceMapping", "Dispatch")
    assert (mapping["StartingPosition"], mapping["MaximumRetryAttempts"]) == ("TRIM_HORIZON", 10)


def test_a_request_stays_hidden_for_longer_than_a_reconcile_and_ends_in_dead_letters(default):
    (queue,), (reconcile,) = (
        default.resources("SQS::Queue", "HintsQueue"),
        default.resources("Lambda::Function", "Reconcile"),
    )
    assert queue["VisibilityTimeout"] >= 6 * reconcile["Timeout"]
    assert "DeadLetters" in json.dumps(queue["RedrivePolicy"])


def test_the_wait_loop_waits_wakes_and_retries_throttles(default):
    (machine,) = default.resources("StepFunctions::StateMachine")
    states = json.loads(machine["DefinitionString"])["States"]
    assert sorted(each["Type"] for each in states.values()) == ["Choice", "Choice", "Map", "Succeed", "Task", "Wait"]
    assert (states["Wait"]["SecondsPath"], states["Done?"]["Default"]) == ("$.seconds", "Wait")
    assert [each["ErrorEquals"] for each in states["Wake"]["Retry"]] == [
        ["Lambda.TooManyRequestsException"],
        ["States.ALL"],
    ]


def test_the_key_encrypts_all_that_is_stored(everything):
    for type_ in ("DynamoDB::Table", "SQS::Queue", "Logs::LogGroup", "Lambda::Function"):
        assert {KEY in json.dumps(each) for each in everything.resources(type_)} == {True}
    assert KEY in json.dumps(everything.resources("S3::Bucket", "Code"))


def test_every_role_of_every_stack_is_bounded_tagged_and_under_the_one_path(everything):
    for stack in everything.stacks:
        for role in stack.resources("IAM::Role"):
            assert role["PermissionsBoundary"] == f"arn:aws:iam::{stack.account}:policy/{BOUNDARY}"
            assert (role["Path"], role["Tags"]) == ("/undrift/", [{"Key": STACK_TAG, "Value": "Undrift"}])


def test_no_setting_replaces_a_policy_of_the_reconciler(default, read_only, everything):
    def fixed(stack):
        found = {name: each for name, each in stack.resolved.items() if each["Type"] == "AWS::IAM::ManagedPolicy"}
        return {
            (name, each["Properties"]["Description"]) for name, each in found.items() if name.startswith("Managing")
        }

    assert fixed(default) < fixed(read_only) == fixed(everything)


def test_events_have_a_queue_and_a_mapping_of_their_own(default):
    (events,), (requests,) = default.arns("SQS::Queue", "HintsEvents"), default.arns("SQS::Queue", "HintsQueue")
    assert {t["Arn"] for each in default.resources("Events::Rule", "DriftRules") for t in each["Targets"]} == {events}
    assert {events, requests} < {each["EventSourceArn"] for each in default.resources("Lambda::EventSourceMapping")}


def test_the_other_settings(default, everything):
    def facts(stack):
        return (
            {json.dumps(each.get("VpcConfig", {}).get("SubnetIds")) for each in stack.resources("Lambda::Function")},
            {each["RetentionInDays"] for each in stack.resources("Logs::LogGroup")},
            stack.resources("Lambda::EventSourceMapping", "Reconcile")[0]["ScalingConfig"]["MaximumConcurrency"],
            {each["Environment"]["Variables"]["UNDRIFT_HISTORY_DAYS"] for each in stack.resources("Lambda::Function")},
            [each["IsMultiRegionTrail"] for each in stack.resources("CloudTrail::Trail")],
            {json.dumps(each.get("AlarmActions")) for each in stack.resources("CloudWatch::Alarm")},
        )

    kept = [stack.resources("Lambda::Function")[-1]["Environment"]["Variables"] for stack in (default, everything)]
    assert [each["UNDRIFT_REVISIONS"] for each in kept] == ["10", "25"]
    assert [int(each["UNDRIFT_CONCURRENCY"]) for each in kept] == [facts(default)[2], facts(everything)[2]]
    assert facts(default) == ({"null"}, {30}, 4, {"90"}, [], {"null"})
    assert facts(everything) == ({'["subnet-0123456789abcdef0"]'}, {731}, 20, {"400"}, [True], {f'["{TOPIC}"]'})


def test_a_dead_reconciler_is_never_green(default, read_only):
    alarms = {each["AlarmName"].removeprefix("Undrift-"): each for each in default.resources("CloudWatch::Alarm")}
    assert {name: (each["MetricName"], each["TreatMissingData"]) for name, each in alarms.items()} == {
        "dead-letters": ("ApproximateNumberOfMessagesVisible", "notBreaching"),
        "queue-age": ("ApproximateAgeOfOldestMessage", "notBreaching"),
        "event-age": ("ApproximateAgeOfOldestMessage", "notBreaching"),
        "failing": ("Failing", "missing"),
        "failed-wait-loops": ("ExecutionsFailed", "notBreaching"),
        "stale-sweep": ("Silence", "breaching"),
        "silent-events": ("Silence", "breaching"),
        "terminal": ("Terminal", "missing"),
        "contested": ("Contested", "missing"),
    }
    assert alarms["terminal"]["Dimensions"] == [{"Name": "stack", "Value": "Undrift"}]
    assert [len(each.resources("CloudWatch::Dashboard")) for each in (default, read_only)] == [1, 0]


def test_the_role_whose_events_are_dropped_is_the_one_that_writes(default):
    for name in ("Reconcile", "Wake"):
        (function,) = default.resources("Lambda::Function", f"Handlers{name}")
        assert function["Environment"]["Variables"]["UNDRIFT_OWN_ROLE"] == function["Role"]


def test_no_partition_is_written_out(default, read_only):
    assert "arn:aws" not in json.dumps(default.template)
    assert (read_only.region, "arn:aws:" in json.dumps([each.template for each in read_only.stacks])) == (
        "cn-northwest-1",
        False,
    )
    assert [each.region for each in read_only.stacks] == ["cn-northwest-1", "cn-north-1"]


def test_two_deployments_in_one_account_share_no_name(default, own_app):
    def names(stack):
        fixed = ("AlarmName", "DashboardName", "LayerName", "Name", "RoleName", "StateMachineName", "TableName")
        return {
            each["Properties"][name]
            for each in stack.resolved.values()
            for name in fixed
            if name in each.get("Properties", ())
        }

    assert (len(names(default)) > 25, names(default) & names(own_app)) == (True, set())
    assert max(map(len, names(own_app))) <= 64


def test_the_construct_in_someone_elses_app(own_app):
    (deployer,) = own_app.resources("IAM::Role", "Deployer")
    assert deployer["ManagedPolicyArns"] == [own_app.outputs["WriterPolicyTeamA"]]
    assert ("Tags" in deployer, {"WriterPolicyTeamX1", "WriterPolicyCLUSTER"} <= own_app.outputs.keys()) == (
        False,
        True,
    )


def test_each_spoke_forwards_what_its_environment_can_have(everything):
    def sources(stack, on_bus=False):
        rules = [each for each in stack.resources("Events::Rule") if ("EventBusName" in each) == on_bus]
        # A rule for Cloud Control's types names its sources in the event's detail.
        patterns = [each["EventPattern"] for each in rules]
        of_types = [each["detail"]["eventSource"] for each in patterns if isinstance(each["source"][0], dict)]
        of_kinds = {each["source"][0] for each in patterns if isinstance(each["source"][0], str)}
        return of_kinds.union(*of_types)

    (bus,) = everything.resources("Events::EventBus")
    every = sources(everything, on_bus=True)
    assert {(each.account[0], each.region): sources(each) for each in everything.stacks[1:]} == {
        **{(account, "us-east-1"): {"aws.iam", "aws.route53", "aws.ssm"} for account in "12"},
        **dict.fromkeys(
            [("1", "us-west-2"), ("2", "us-west-2"), ("2", "eu-west-1")], every - {"aws.iam", "aws.route53"}
        ),
    }
    targets = {
        t["Arn"] for stack in everything.stacks[1:] for each in stack.resources("Events::Rule") for t in each["Targets"]
    }
    (admitted,) = bus["Policy"]["Statement"]
    assert (targets, admitted["Principal"]) == ({admitted["Resource"]}, {"AWS": ["arn:aws:iam::222222222222:root"]})
