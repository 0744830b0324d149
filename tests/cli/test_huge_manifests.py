"""A manifest with a huge list or map works, or is refused with the limit that it has passed."""

import base64
import random

import pytest

from tests.support.manifests import group, key_of, queue, vpc
from undrift import Client, InvalidManifest
from undrift.model.outcome import Synced
from undrift.model.status import Findings, build_status
from undrift.model.values import canonical


def open_ports(count, peers=None):
    peers = peers or {"ipRanges": [{"cidrIP": "10.0.0.0/8"}]}
    return [{"ipProtocol": "tcp", "fromPort": port, "toPort": port, **peers} for port in range(count)]


def incompressible(seed):
    """Nearly the most that a manifest can hold."""
    source = random.Random(seed)
    return queue(tags={base64.b64encode(source.randbytes(96)).decode(): "" for _ in range(2500)})


def test_more_rules_than_any_quota_allows_are_refused_before_any_call(world):
    limit = "spec.ingressRules: has 3,500 IPv4 rules, counting one for each address range; EC2 allows at most 1,000"
    document = group(ingressRules=open_ports(3500))
    world.cli("apply", documents=[vpc(), document], expect=1)
    assert limit in world.printed.err
    with pytest.raises(InvalidManifest, match=limit):
        Client().apply(document)
    world.apply(vpc())
    world.writes()
    key = world.apply(document)
    assert (world.state(key), world.writes()) == ("Terminal: InvalidManifest", [])
    assert limit in world.condition(key)["message"]


def test_the_limit_on_rules_is_for_each_direction_and_address_family(world):
    both = open_ports(1000, {"ipRanges": [{"cidrIP": "10.0.0.0/8"}], "ipv6Ranges": [{"cidrIPv6": "::/0"}]})
    assert "valid" in world.cli("validate", documents=[group(ingressRules=both, egressRules=both)])


def test_a_status_that_no_item_could_hold_names_the_field_that_it_leaves_out():
    fields = {"id": "sg-1", "rules": [{"description": "x" * 100}] * 4000}
    status = build_status({}, "1", Synced(), Findings(fields), 0)
    assert (status["id"], status["omittedFields"], "rules" in status) == ("sg-1", ["rules"], False)
    assert len(canonical(status)) < 2000
    assert build_status(status, "1", Synced(), Findings(), 0) == status


def test_a_state_that_no_item_could_hold_is_terminal_and_its_advice_works(world):
    key = world.apply(incompressible(1))
    assert world.state(key) == "Ready"
    assert "no room" in world.condition(key, "UndeclaredChange")["message"]
    world.writes()
    world.apply(incompressible(2))
    assert (world.state(key), world.writes()) == ("Terminal: TooLarge", [])
    assert "400 KB" in world.condition(key)["message"]
    world.apply(queue())
    world.live(2)
    world.apply(incompressible(2))
    assert world.state(key) == "Ready"
    world.delete(key)
    assert not world.user_desired.get([key])


@pytest.mark.parametrize("what", ["Item size", "Item size to update"])
def test_any_item_that_dynamodb_finds_too_large_is_terminal(world, what):
    world.fail("TransactWriteItems", "ValidationException", f"{what} has exceeded the maximum allowed size", times=1)
    world.apply(queue())
    assert world.state(key_of(queue())) == "Terminal: TooLarge"


def test_a_manifest_with_more_references_than_one_invocation_can_record_goes_on_in_the_next(world):
    def slow_write(sent):
        world.now += 10 if sent.operation == "TransactWriteItems" else 0

    world.before_hooks.append(slow_write)
    key = world.push(queue(tags={f"k{n}": f"{{{{resolve:ref:queue/q{n}:arn}}}}" for n in range(30)}))
    world.step()
    assert 0 < len(world.record(key)["links"]) < 30
    world.before_hooks.remove(slow_write)
    world.run()
    assert (world.state(key), len(world.record(key)["links"])) == ("Waiting: ReferenceNotFound", 30)
