"""Every settled row is read once in a period, within its service's budget, and with no write unless it has changed."""

import json
from collections import Counter
from dataclasses import replace

import pytest

from tests.support.lanes import Lanes, with_lanes
from tests.support.manifests import function, queue
from undrift.config.policy import NamespaceRole
from undrift.drivers.services import LAMBDA, SERVICE_CATALOG, SFN, SQS
from undrift.reconciler.schedule import SLOTS, STEPS, slot_of
from undrift.triggers import sweep
from undrift.triggers.budgets import Accounts, Budget, in_messages
from undrift.triggers.rounds import seconds_behind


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


def test_messages_spread_a_budget_over_the_tick_and_are_shared_by_services():
    paced = []
    for service, keys in ((replace(LAMBDA, checks_per_minute=9), "abcdefg"), (SQS, "123456789")):
        budget = Budget(service, Accounts(), share=100)
        assert all(map(budget.take, keys))
        paced += budget.paced(0)
    assert [(each.delay, "".join(each.keys)) for each in in_messages(paced)] == [
        (0, "abc1234567"),
        (0, "89"),
        (20, "def"),
        (40, "g"),
    ]


def ticks(world, rows, count=1):
    """The delay of each key in each tick, for so many settled rows by namespace and kind. All of them are due."""
    lanes = Lanes(f"{prefix}/r{number}" for prefix, size in rows.items() for number in range(size))
    runtime, positions = with_lanes(world.runtime.settings, lanes), {}
    sent = [sweep.within_budgets(runtime, positions, world.now + 60 * tick)[1] for tick in range(count)]
    return [{key: each.delay for each in messages for key in each.keys} for messages in sent], lanes


def in_accounts(world, **accounts):
    roles = {name: NamespaceRole(f"arn:aws:iam::{number:012}:role/team", "id") for name, number in accounts.items()}
    world.redeploy(namespace_roles=roles)


def test_each_account_has_its_own_budget_and_no_row_is_passed_over(world):
    in_accounts(world, a=1, also_a=1, b=2)
    sent, _ = ticks(world, {"a/sfn.Activity": 50, "also_a/sfn.Activity": 50, "b/sfn.Activity": 100}, 5)
    first = Counter(key.startswith("b/") for key in sent[0])
    assert (max(first.values()), min(first.values()) > 15) == (SFN.checks_per_minute, True)
    assert len({key for tick in sent for key in tick}) == 200
    assert sum(map(len, sent[:3])) == len({key for tick in sent[:3] for key in tick})


def test_an_account_that_has_all_the_rows_keeps_its_pace_and_few_keys_are_read_in_vain(world):
    in_accounts(world, **{f"n{number}": number for number in range(50)})
    (sent,), lanes = ticks(world, {"n49/sfn.Activity": 500})
    assert sorted(sent.values()) in (list(range(0, 60, 2)), list(range(1, 60, 2)))
    assert lanes.keys_read <= 2 * SFN.checks_per_minute


def test_accounts_share_the_budget_for_brokers(world):
    in_accounts(world, a=1, b=2)
    sent, _ = ticks(
        world, dict.fromkeys(["a/servicecatalog.ServiceInstance", "b/servicecatalog.ServiceInstance"], 300), 2
    )
    assert len(sent[1]) == SERVICE_CATALOG.checks_per_minute


@pytest.mark.parametrize("concurrency", [2, 4])
def test_services_share_what_the_concurrency_can_work_off_and_spread_it_over_the_tick(world, concurrency):
    names = [f"n{number}" for number in range(20)]
    in_accounts(world, **{name: number for number, name in enumerate(names)})
    world.runtime = replace(world.runtime, settings=replace(world.runtime.settings, concurrency=str(concurrency)))
    sizes = {"lambda.Function": 200, "sqs.Queue": 100}
    sent, _ = ticks(world, {f"{name}/{kind}": size for name in names for kind, size in sizes.items()}, 2)
    assert len(sent[0]) <= 300 * concurrency
    shares = Counter(key.split("/")[1] for key in sent[1])
    assert (shares.total(), 1.4 < shares["lambda.Function"] / shares["sqs.Queue"] < 2.4) == (300 * concurrency, True)
    by_ten_seconds = Counter(delay // 10 for delay in sent[1].values())
    assert (sorted(by_ten_seconds), max(by_ten_seconds.values()) < 75 * concurrency) == (list(range(6)), True)


def behind(world):
    return seconds_behind(world.user_state.checkpoint(), SQS, 3600, world.now)


def test_a_service_that_has_caught_up_after_an_outage_is_not_behind(world, resynced):
    queues(world, 1)
    world.live(1)
    world.now += 36_000
    assert behind(world) >= 36_000
    world.live(1)
    for _ in range(12):
        world.now += 300
        assert behind(world) <= 360
        world.sweep()


def test_resyncs_that_a_backlog_holds_up_are_behind_at_once(world, resynced):
    world.live(1)
    world.requests.extend(["{}"] * sweep.MAX_BACKLOG)
    world.now += 1200
    world.sweep()
    assert behind(world) >= 1200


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


def test_a_status_from_a_later_release_holds_up_no_other_in_its_message(world, resynced):
    key = settled(world, queue("newer"), queue(delaySeconds="5"))
    world.aws("dynamodb").put_item(TableName="state", Item=world.item(key, "status") | {"format": {"N": "999"}})
    change_delay(world)
    world.sweep()
    world.run_reconcile(list(world.requests))
    assert world.writes() == ["SetQueueAttributes"]
    assert "will be delivered again" in world.errors.pop()


def test_a_resync_with_news_for_the_history_writes_nothing_before_it_has_the_lease(world, resynced):
    key = settled(world, queue())
    world.runtime.listed_lanes.clear()
    world.fail("ListQueueTags", "AccessDenied", status=403)
    world.sweep()
    world.sent.clear()
    world.run_reconcile(list(world.requests))
    first = next(each for each in world.sent if not each.is_read)
    assert first.params["Key"] == {"id": {"S": key}, "part": {"S": "control"}}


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
    calls = Counter(each.operation for each in world.sent)
    assert (calls["GetFunction"], calls["GetPolicy"]) == (1, 1)


def test_in_a_large_fleet_the_resync_finds_a_row_that_is_gone_and_the_state_table_is_not_scanned(world, monkeypatch):
    monkeypatch.setattr(sweep, "PAGE", 3)
    gone, *_ = sorted(queues(world, 5))
    world.live(12)
    world.remove_row(gone)
    world.requests.clear()
    world.now += 3500 - 12 * 60
    world.sent.clear()
    world.live(1)
    assert "Scan" not in [each.operation for each in world.sent]
    world.outlive_a_resync()
    assert world.item(gone, "status") is None
    assert sum(each.operation == "Scan" and each.params["TableName"] == "state" for each in world.sent) <= 2


def test_a_tick_between_two_steps_queries_only_the_enabled_services(world):
    world.redeploy(kinds=["sqs", "iam.Role"])
    world.live(1)
    world.sent.clear()
    world.live(1)
    lanes = [each.params["ExpressionAttributeValues"][":lane"]["S"] for each in world.sent if each.operation == "Query"]
    assert sorted(lanes) == ["#unsettled", "iam", "sqs"]
