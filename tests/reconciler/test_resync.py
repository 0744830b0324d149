"""Every settled row is read once in a period, within its service's budget, and with no write unless it has changed."""

import json
from collections import Counter
from dataclasses import replace

import pytest

from tests.support.manifests import function, queue
from undrift.drivers.services import LAMBDA, SQS
from undrift.reconciler.schedule import SLOTS, STEPS, slot_of
from undrift.triggers import sweep
from undrift.triggers.rounds import in_messages


@pytest.fixture
def resynced(world, monkeypatch):
    """When each row was resynced. Only two services have lanes, which makes a tick cheap."""
    monkeypatch.setattr(sweep, "SERVICES", [LAMBDA, SQS])
    times = {}
    world.on_resync.append(lambda key: times.setdefault(key, []).append(world.now))
    return times


def queues(world, count):
    world.apply(*(queue(f"q{number}") for number in range(count)))
    return {f"default/sqs.Queue/q{number}" for number in range(count)}


def set_period(world, seconds):
    world.runtime = replace(world.runtime, settings=replace(world.runtime.settings, resync_seconds=str(seconds)))


def settled(world, *documents):
    """The first resync may still forget the writes of the create."""
    key = world.apply(*documents)
    world.outlive_a_resync()
    world.now += 3600
    world.sent.clear()
    return key


def change_delay(world, name="jobs"):
    world.rules_enabled, sqs = False, world.aws("sqs")
    sqs.set_queue_attributes(QueueUrl=sqs.get_queue_url(QueueName=name)["QueueUrl"], Attributes={"DelaySeconds": "9"})


def test_resyncs_that_find_no_change_share_a_message_and_one_read_and_write_nothing(world, resynced):
    settled(world, *(queue(f"q{number}") for number in range(5)))
    world.sweep()
    assert len(world.requests) == 1
    world.sent.clear()
    world.run()
    assert [each.operation for each in world.sent if each.is_plumbing] == ["BatchGetItem"]
    assert Counter(each.operation for each in world.sent)["GetQueueAttributes"] == 5
    assert len(json.loads(world.log.getvalue().splitlines()[-1])["resources"]) == 5


@pytest.mark.parametrize("period", [5, 60, 90, 600, 1000])
def test_each_row_is_read_once_in_every_period(world, resynced, period):
    set_period(world, period)
    keys, began = queues(world, 4), world.now
    world.live(minutes := max(4, 2 * period // 60 + 1))
    assert resynced.keys() == keys
    for times in resynced.values():
        gaps = [later - earlier for earlier, later in zip([began, *times], [*times, world.now], strict=True)]
        assert max(gaps) <= period + 60
        assert len(times) <= minutes * 60 / max(period, 60) + 1


def test_slots_are_spread_over_the_period():
    steps = Counter(slot_of(f"default/sqs.Queue/q{number}") * STEPS // SLOTS for number in range(1200))
    assert (sorted(steps), min(steps.values()) > 60, max(steps.values()) < 140) == (list(range(STEPS)), True, True)


@pytest.mark.parametrize("mishap", ["outage", "lost checkpoint", "damaged checkpoint", "shorter", "longer"])
def test_no_row_is_passed_over(world, resynced, mishap):
    keys = queues(world, 4)
    world.live(1)
    located = {"id": {"S": "#sweep"}, "part": {"S": "checkpoint"}}
    if mishap == "lost checkpoint":
        world.aws("dynamodb").delete_item(TableName="state", Key=located)
    elif mishap == "damaged checkpoint":
        world.aws("dynamodb").put_item(TableName="state", Item=located | {"positions": {"S": '{"rounds": 1}'}})
    elif mishap != "outage":
        set_period(world, 600 if mishap == "shorter" else 7200)
    world.now += 37_000 if mishap == "outage" else int(world.runtime.settings.resync_seconds)
    resynced.clear()
    world.live(1)
    assert {key: len(times) for key, times in resynced.items()} == dict.fromkeys(keys, 1)


def test_each_service_has_its_own_budget(world, resynced, monkeypatch):
    monkeypatch.setattr(sweep, "SERVICES", [LAMBDA, replace(SQS, checks_per_minute=3)])
    keys = {world.apply(function()), *queues(world, 5)}
    world.now += 3601
    world.live(1)
    assert Counter(key.split("/")[1] for key in resynced) == {"lambda.Function": 1, "sqs.Queue": 3}
    world.live(1)
    assert resynced.keys() == keys


def test_messages_spread_a_budget_over_the_tick_and_have_few_rows_of_one_service():
    paced = [(replace(LAMBDA, checks_per_minute=15), list("abcdefghijk")), (SQS, list("12345")), (SQS, list("6"))]
    assert [(each.delay, "".join(each.keys)) for each in in_messages(paced, 60)] == [
        (0, "abcde12345"),
        (0, "6"),
        (20, "fghij"),
        (40, "k"),
    ]


def test_rows_with_a_shorter_period_do_not_use_up_the_budget(world, resynced, monkeypatch):
    monkeypatch.setattr(sweep, "SERVICES", [replace(SQS, checks_per_minute=4)])
    keys = queues(world, 2)
    world.apply(*(queue(f"absent{n}", annotations={"services.k8s.aws/read-only": "true"}) for n in range(6)))
    world.now += 3601
    assert [each.cause for each in world.sweep()] == ["sweep: recheck"] * 2
    world.run()
    assert resynced.keys() == keys


def test_a_resync_that_finds_drift_reads_again_under_the_lease_before_it_writes(world, resynced):
    key = settled(world, queue(delaySeconds="5"))
    change_delay(world)
    world.sweep()
    world.sent.clear()
    world.run()
    of_note = ("UpdateItem", "GetQueueAttributes", "SetQueueAttributes")
    assert [each.operation for each in world.sent if each.operation in of_note][:4] == ["GetQueueAttributes", *of_note]
    assert [each["type"] for each in world.history(key, "drift", "repair")] == ["drift", "repair"]


def test_a_resync_whose_read_fails_shows_that_in_the_status(world, resynced):
    key = settled(world, queue())
    world.fail("ListQueueTags", "AccessDenied", status=403)
    world.live(1)
    assert world.state(key) == "Recoverable: AccessDenied"


def test_a_row_that_another_reconcile_has_just_read_is_not_read_again(world, resynced):
    key = settled(world, queue())
    world.request_reconcile(key)
    resynced.clear()
    world.live(1)
    assert resynced == {}


def test_a_damaged_row_holds_up_no_other_in_its_message(world, resynced):
    key = settled(world, queue("damaged"), queue(delaySeconds="5"))
    world.aws("dynamodb").put_item(TableName="state", Item=world.item(key, "control") | {"record": {"S": "{"}})
    change_delay(world)
    world.live(1)
    assert (world.state(key), world.writes()) == ("Terminal: UnreadableState", ["SetQueueAttributes"])


def test_if_the_tables_cannot_be_read_the_message_is_delivered_again(world, resynced):
    settled(world, queue())
    world.sweep()
    world.fail("BatchGetItem", "AccessDeniedException")
    assert world.run_reconcile(list(world.requests)) == list(world.requests)
    assert "will be delivered again" in world.errors.pop()


def test_the_daily_read_of_undeclared_settings_is_made_once(world, resynced):
    settled(world, function())
    world.now += 86_400
    world.live(1)
    assert Counter(each.operation for each in world.sent)["GetPolicy"] == 1
