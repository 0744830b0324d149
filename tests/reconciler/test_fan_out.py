"""Waking many dependants at once."""

import json

import botocore.session
import pytest

from tests.support.kinds import linked
from tests.support.manifests import key_of, manifest, queue
from tests.support.pipeline import SETTINGS
from undrift.reconciler import references
from undrift.reconciler.wait_loop import KEYS, Loops
from undrift.store.lease import make_due
from undrift_handlers import wake


def peer(name, other=None):
    return manifest("sqs.Linked", name, {"queueName": name, "peerRef": other and {"from": {"name": other}}})


TARGET = key_of(peer("target"))


@pytest.fixture
def dependants(world):
    """Five rows that wait for the target. Their own wait loops are gone, so only the target can wake them."""
    world.kinds["sqs.Linked"] = linked(at_create=True)
    keys = [world.push(peer(f"d{number}", "target")) for number in range(5)]
    world.deliver_requests()
    world.loops.clear()
    world.sent.clear()
    return keys


def started(world):
    return [json.loads(each.params["input"]) for each in world.sent if each.operation == "StartExecution"]


def fan_outs(world):
    return [each[KEYS] for each in started(world) if KEYS in each]


def test_dependants_share_one_execution_and_go_through_the_request_queue(world, dependants):
    world.push(peer("target"))
    world.step()
    assert [each for each in started(world) if each.get("id") != TARGET] == [{KEYS: dependants, "seconds": 0}]
    world.deliver_requests()
    assert {world.state(key) for key in dependants} == {"Ready"}


def test_a_fan_out_that_fails_part_of_the_way_goes_on_from_there(world, dependants, monkeypatch):
    monkeypatch.setattr(references, "MAX_KEYS", 2)
    world.once("StartExecution", lambda: world.fail("StartExecution", "ThrottlingException", times=1), after=True)
    world.apply(peer("target"))
    first, second = dependants[:2], dependants[2:4]
    assert fan_outs(world) == [first, second, second, dependants[4:]]
    assert {world.state(key) for key in dependants} == {"Ready"}
    assert len(world.errors) == 1
    world.errors.clear()


@pytest.mark.parametrize("after", [False, True])
def test_a_crash_around_the_fan_out_is_made_good_by_the_targets_next_reconcile(world, dependants, after):
    world.crash("StartExecution", after)
    world.push(peer("target"))
    world.step()
    world.requests.clear()
    world.now += 151
    world.request_reconcile(TARGET)
    world.deliver_requests()
    assert {world.state(key) for key in dependants} == {"Ready"}


def test_the_next_sweep_makes_up_for_requests_that_a_crash_took(world, dependants):
    world.apply(peer("target"))
    world.live(3)
    assert world.sweep() == []
    world.aws("sqs").delete_queue(QueueUrl=world.aws("sqs").get_queue_url(QueueName="target")["QueueUrl"])
    world.sent.clear()
    while not fan_outs(world):
        assert world.step()
    world.requests.clear()
    assert set(dependants) <= {each.key for each in world.sweep()}
    world.live(3)
    assert world.sweep() == []


def test_a_fan_out_on_the_definition_of_0_1_0_wakes_each_row(world, dependants):
    world.push(peer("target"))
    world.step()
    world.requests.clear()
    (given,) = [each for each in started(world) if KEYS in each]
    # That definition waits `seconds`, and hands its input to `wake`.
    assert (given["seconds"], world.invoke(wake, given)) == (0, {"done": True})
    world.run(0)
    assert {world.state(key) for key in dependants} == {"Ready"}


def test_a_wait_loop_that_0_1_0_started_still_wakes_its_row(world, dependants):
    world.push(peer("target"))
    world.step()
    world.invoke(wake, {"id": dependants[0], "loop": "old", "seconds": 0, "poke": True})
    assert world.state(dependants[0]) == "Ready"


def test_lambdas_count_of_a_chain_of_invocations_is_not_passed_on(monkeypatch):
    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_NAME", "reconcile")
    monkeypatch.setenv("_X_AMZN_TRACE_ID", "Root=1-645f7998-4b1e232810b0bb733dba2eab;Lineage=15:43e12f0f:15")

    class Sent(BaseException):
        pass

    def stop(request, **_):
        raise Sent("X-Amzn-Trace-Id" in request.headers)

    keys = {"aws_access_key_id": "a", "aws_secret_access_key": "b"}
    client = botocore.session.get_session().create_client(
        "stepfunctions", "us-east-1", endpoint_url="http://127.0.0.1:1", **keys
    )
    client.meta.events.register("before-send", stop)
    loops = Loops(client, SETTINGS.wait_loop)
    with pytest.raises(Sent, match="False"):
        loops.fan_out("name", ["a", "b"])
    with pytest.raises(Sent, match="True"):
        loops.stop("name")


def test_a_row_that_is_too_large_to_make_due_does_not_fail_the_reconcile_that_wakes_it(world):
    key = world.apply(queue())
    world.sent.clear()
    world.fail("UpdateItem", "ValidationException", "Item size to update has exceeded the maximum allowed size")
    make_due(world.runtime.state_table, key, world.now)
    assert [each.operation for each in world.sent] == ["UpdateItem"]
