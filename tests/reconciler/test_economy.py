"""What a check, an event and a batch may cost. Counts are exact, so they are asserted; times are in benchmarks."""

import json
import time
from dataclasses import replace

import pytest

from benchmarks.cost import size
from benchmarks.counts import event_burst
from benchmarks.fleet_model import Fleet
from tests.examples.s3 import bucket
from tests.support.manifests import ACCOUNT, function, group, machine, manifest, queue, ref, role, vpc
from tests.support.overlap import meeting_at
from tests.support.world import BEYOND_MOTO, World
from undrift.drivers.services import LAMBDA, SQS
from undrift.triggers import sweep
from undrift_cli.doctor.stack import CHECKS


@pytest.fixture
def world():
    with World(BEYOND_MOTO) as made:
        yield made


def on_aws(world):
    sent, world.sent = world.sent, []
    return [each.operation for each in sent if not each.is_plumbing]


@pytest.mark.parametrize(
    ("document", "calls"),
    [
        (function(roleRef=ref("app"), reservedConcurrentExecutions=1, tags={"a": "b"}), 1),
        (queue(tags={"a": "b"}), 2),
        (machine(), 2),
        (bucket(), 3),
        (bucket(versioning={"status": "Enabled"}, requestPayment={"payer": "Requester"}), 5),
    ],
    ids=["function", "queue", "state machine", "bucket", "bucket with two facets"],
)
def test_the_service_calls_of_a_check(world, document, calls):
    key = world.apply(document, role())
    world.sent.clear()
    world.request_reconcile(key)
    world.run()
    assert (world.state(key), len(on_aws(world))) == ("Ready", calls)


@pytest.mark.parametrize("fleet", [1, 20])
def test_a_repair_is_a_few_calls_whatever_the_fleet(world, fleet):
    key = world.apply(*(function(f"f{n}", timeout=9) for n in range(fleet)))
    world.aws("lambda").update_function_configuration(FunctionName="f0", Timeout=1)
    world.sent.clear()
    world.live(2)
    # The first read meets the out-of-band update still in progress, and the last is in case the event had outrun it.
    assert on_aws(world) == ["GetFunction", "GetFunction", "UpdateFunctionConfiguration", "GetFunction", "GetFunction"]
    assert world.state(key) == "Ready"


@pytest.mark.parametrize(
    ("source", "name", "request_"),
    [
        ("lambda", "UpdateFunctionCode20150331v2", {"functionName": "theirs"}),
        ("lambda", "DeleteFunction20150331", {"functionName": "theirs"}),
        ("ec2", "AuthorizeSecurityGroupIngress", {"groupId": "sg-1"}),
        ("secretsmanager", "PutSecretValue", {"secretId": "undrift/default/db-abcdef"}),
    ],
)
def test_an_event_for_an_unmanaged_resource_costs_one_read(world, source, name, request_):
    world.apply(function(), vpc(), group())
    world.sent.clear()
    head = {"source": f"aws.{source}", "detail-type": "AWS API Call via CloudTrail", "account": ACCOUNT}
    detail = {"eventName": name, "requestParameters": request_}
    assert world.run_reconcile([json.dumps({**head, "region": "us-east-1", "detail": detail})]) == []
    assert [each.is_read for each in world.sent] == [True]


@pytest.mark.parametrize(("batch", "per_second"), [(10, 1000), (1, 10)])
def test_an_event_burst_causes_few_reconciles_and_its_last_change_is_undone(world, batch, per_second):
    assert event_burst(world, batch, per_second) <= 30


def test_an_edit_does_not_wait_for_an_event_burst(world):
    event_burst(world, 10, 1000, events=100)
    for _ in range(6):
        world.aws("sqs").tag_queue(
            QueueUrl=world.aws("sqs").get_queue_url(QueueName="jobs")["QueueUrl"], Tags={"a": "b"}
        )
        world.deliver_requests()
    key = world.push(queue(delaySeconds="7"))
    assert "quiet_until" in world.item(key, "control")
    world.writes()
    world.deliver_requests()
    assert world.writes() == ["SetQueueAttributes"]


def own_calls(world):
    sent, world.sent = world.sent, []
    return [each.operation for each in sent if each.is_plumbing]


def drifted_function(world):
    key = world.apply(function(timeout=9))
    world.aws("lambda").update_function_configuration(FunctionName=key.rpartition("/")[2], Timeout=1)
    world.sent.clear()
    # Every handler is a new process.
    world.runtime.listed_lanes.clear()
    world.on_end.append(lambda *_: world.runtime.listed_lanes.clear())
    return key


def test_a_repair_that_takes_a_second_is_twelve_calls_to_undrifts_own_parts(world):
    key = drifted_function(world)
    world.now += 2
    world.run()
    assert (world.state(key), len(own_calls(world))) == ("Ready", 12)


def test_an_event_that_outruns_its_own_update_adds_three(world):
    key = drifted_function(world)
    world.run()
    assert (world.state(key), len(own_calls(world))) == ("Ready", 15)


def test_an_update_whose_reply_says_that_it_has_ended_is_read_back_with_no_wait_loop(world):
    key = drifted_function(world)
    world.now += 2

    def end_at_once(reply):
        world.now += 1
        reply["LastUpdateStatus"] = "Successful"

    world.amend("UpdateFunctionConfiguration", end_at_once)
    world.deliver_requests()
    assert (world.state(key), world.loops, len(own_calls(world))) == ("Ready", {}, 7)


def test_a_dependant_that_came_during_a_short_repair_is_woken_at_its_end(world):
    key = drifted_function(world)
    world.now += 2
    world.deliver_requests()
    alias = world.push(
        manifest(
            "lambda.Alias",
            "live",
            {"name": "live", "functionRef": ref(key.rpartition("/")[2]), "functionVersion": "$LATEST"},
        )
    )
    world.deliver_requests()
    assert world.state(alias) == "Waiting: ReferenceNotReady"
    world.loops = {name: each for name, each in world.loops.items() if each[1].id != alias}
    world.run()
    assert world.state(alias) == "Ready"


def test_a_recheck_that_is_no_longer_due_is_one_refused_write(world):
    key = world.apply(queue())
    world.sent.clear()
    world.requests.append(json.dumps({"id": key, "cause": "sweep: resync", "resync": True}))
    world.run()
    assert [each.operation for each in world.sent] == ["UpdateItem"]


def test_a_resync_that_dies_is_taken_up_again(world):
    world.rules_enabled = False
    key, sqs = world.apply(queue(delaySeconds="5")), world.aws("sqs")
    sqs.set_queue_attributes(QueueUrl=sqs.get_queue_url(QueueName="jobs")["QueueUrl"], Attributes={"DelaySeconds": "9"})
    world.now += 3600
    world.writes()
    world.crash("SetQueueAttributes")
    world.live(5)
    assert (world.state(key), world.writes()) == ("Ready", ["SetQueueAttributes"])


def test_a_table_of_several_pages_is_scanned_once_in_a_period(world, monkeypatch):
    monkeypatch.setattr(sweep, "PAGE", 2)
    world.apply(*(queue(f"q{number}") for number in range(5)))
    world.sent.clear()
    world.live(65)
    assert sum(each.operation == "Scan" and each.params["TableName"] == "desired" for each in world.sent) == 2 * 3


def test_the_reconciles_of_a_batch_overlap_and_one_failure_fails_only_its_messages(world):
    keys = [world.apply(queue(f"q{n}")) for n in range(5)]
    world.runtime = replace(world.runtime, workers=10)
    meeting_at(world, "ListQueueTags", 4)
    world.before_hooks.append(lambda sent: 1 / 0 if keys[0] in str(sent.params) else None)
    bodies = [json.dumps({"id": key, "cause": cause}) for key in keys for cause in "ab"]
    assert world.run_reconcile(bodies) == bodies[:2]
    assert "ZeroDivisionError" in world.errors.pop()
    assert sum(each.operation == "ListQueueTags" for each in world.sent[-20:]) == 4


def test_a_fleet_beyond_its_budget_stretches_the_period_and_is_not_throttled():
    fleet = Fleet({"function_alias": 12_000, "state_machine": 2000})
    fleet.live(3)
    assert (len(fleet.checked), sum(each.throttled for each in fleet.buckets.values())) == (14_000, 0)
    assert max(fleet.repairs) <= 2
    assert all(3600 < max(gaps) < 2 * 3600 for gaps in fleet.gaps.values())


def test_doctor_says_when_the_period_is_stretched(world, monkeypatch):
    world.share_the_clock()
    monkeypatch.setattr(sweep, "SERVICES", [LAMBDA, replace(SQS, checks_per_minute=1)])
    world.runtime = replace(world.runtime, settings=replace(world.runtime.settings, resync_seconds="60"))
    deployment = replace(world.deployment, outputs={"Parts": '{"resyncSeconds": 60}'})
    world.apply(*(queue(f"q{n}") for n in range(15)))
    assert [each.verdict for each in CHECKS["resync"](deployment)] == ["ok"]
    world.live(20)
    assert time.time() == world.now
    ((verdict, text, *_),) = CHECKS["resync"](deployment)
    assert (verdict, text.startswith("sqs is 1"), text.endswith("the period of 1 min is stretched")) == (
        "warn",
        True,
        True,
    )


def test_the_state_of_a_queue_with_its_baseline_costs_one_write_unit(world):
    key = world.apply(queue(delaySeconds="5", tags={"team": "shop"}))
    assert (bool(world.record(key)["resource"]["baseline"]), size(world.item(key, "control")) <= 1024) == (True, True)
