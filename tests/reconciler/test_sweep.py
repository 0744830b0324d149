"""With every reconcile request lost, the sweep alone converges; and its work in a tick is bounded."""

from dataclasses import replace

from tests.support.manifests import function, queue
from undrift.triggers import sweep


def delay(world, seconds=None):
    url = world.aws("sqs").get_queue_url(QueueName="jobs")["QueueUrl"]
    if seconds:
        world.aws("sqs").set_queue_attributes(QueueUrl=url, Attributes={"DelaySeconds": seconds})
    return world.aws("sqs").get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"]["DelaySeconds"]


def test_it_finds_new_changed_synced_and_vanished_rows(world):
    def without_requests():
        world.requests.clear()
        world.live(1)

    key = world.push(queue(delaySeconds="1"))
    without_requests()
    assert delay(world) == "1"
    world.push(queue(delaySeconds="2"))
    without_requests()
    assert delay(world) == "2"
    world.mark(key, sync="again")
    without_requests()
    assert world.state(key) == "Ready"
    world.remove_row(key)
    without_requests()
    assert world.item(key, "status") is None
    assert world.sweep() == []


def test_it_repairs_drift_within_one_period_and_is_otherwise_quiet(world):
    world.rules_enabled = False
    world.apply(queue(delaySeconds="1"))
    delay(world, "9")
    world.sent.clear()
    world.live(61)
    assert delay(world) == "1"
    assert [each.operation for each in world.sent].count("UpdateItem") in (1, 2)
    assert "StartExecution" not in [each.operation for each in world.sent]


def test_it_takes_over_from_a_loop_that_was_aborted(world):
    key = world.push(function())
    world.deliver_requests()
    world.loops.clear()
    world.live(3)
    world.assert_settled(key)


def test_it_takes_over_from_a_loop_that_could_not_start(world):
    world.fail("StartExecution", "ThrottlingException", times=1)
    key = world.apply(function())
    assert "could not start" in world.errors.pop()
    world.now += 1
    world.live(1)
    world.assert_settled(key)


def test_the_scan_goes_on_from_its_checkpoint(world, monkeypatch):
    monkeypatch.setattr(sweep, "PAGE", 2)
    world.push(*(queue(f"q{number}") for number in range(5)))
    world.requests.clear()
    ticks = [[request.key for request in world.sweep()] for _ in range(3)]
    assert [len(keys) for keys in ticks] == [2, 2, 1]
    assert len({key for keys in ticks for key in keys}) == 5


def test_a_large_fleet_is_scanned_once_in_a_period(world, monkeypatch):
    monkeypatch.setattr(sweep, "PAGE", 2)
    world.push(*(queue(f"q{number}") for number in range(3)))
    world.requests.clear()
    assert [len(world.sweep()) for _ in range(4)] == [2, 1, 0, 0]
    world.now += 3601
    assert len(world.sweep()) == 2


def test_short_pages_do_not_make_a_small_fleet_wait_for_the_next_period(world):
    def short(sent, proceed):
        return proceed(replace(sent, params=sent.params | {"Limit": 1}) if sent.operation == "Scan" else sent)

    world.push(*(queue(f"q{number}") for number in range(3)))
    world.requests.clear()
    world.layers.insert(0, short)
    requested = [request.key for _ in range(8) for request in world.sweep()]
    assert len(set(requested[:3])) == 3
    assert requested[3:6] == requested[:3]


def test_it_adds_nothing_to_a_queue_that_is_backed_up(world):
    world.push(queue())
    world.requests.extend(["{}"] * sweep.MAX_BACKLOG)
    assert world.sweep() == []
