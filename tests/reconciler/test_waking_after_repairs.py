"""A repair that leaves a resource's outputs as they were still wakes the dependants that must hear of it."""

import pytest

from tests.support.manifests import ACCOUNT, function, key_of, manifest, ref
from tests.support.world import BEYOND_MOTO, World

ALIAS = manifest("lambda.Alias", "live", {"name": "live", "functionRef": ref("api"), "functionVersion": "$LATEST"})
TOPIC = manifest("sns.Topic", "news", {"name": "news"})
SUBSCRIPTION = manifest(
    "sns.Subscription",
    "jobs",
    {"topicRef": ref("news"), "protocol": "sqs", "endpoint": f"arn:aws:sqs:us-east-1:{ACCOUNT}:jobs"},
)


@pytest.fixture
def world():
    with World(BEYOND_MOTO) as made:
        yield made


def delete_function(world):
    world.aws("lambda").delete_function(FunctionName="api")


def delete_topic(world):
    world.aws("sns").delete_topic(TopicArn=f"arn:aws:sns:us-east-1:{ACCOUNT}:news")


@pytest.mark.parametrize(
    ("target", "dependant", "delete", "creates"),
    [
        (function(), ALIAS, delete_function, ["CreateFunction", "CreateAlias"]),
        (TOPIC, SUBSCRIPTION, delete_topic, ["CreateTopic", "Subscribe"]),
    ],
    ids=["a create that takes time", "a create that ends at once"],
)
def test_what_went_with_a_target_comes_back_with_it_although_no_event_came(world, target, dependant, delete, creates):
    world.apply(target, dependant)
    world.live(2)
    world.rules_enabled = False
    delete(world)
    world.writes()
    world.request_reconcile(key_of(target))
    world.run()
    assert world.writes() == creates


@pytest.mark.parametrize("mishap", ["refusal", "crash"])
def test_a_wake_up_that_fails_at_the_end_of_a_short_repair_is_sent_again(world, mishap):
    key = world.apply(function(timeout=9))
    world.aws("lambda").update_function_configuration(FunctionName="api", Timeout=1)
    world.now += 2
    world.deliver_requests()
    alias = world.push(ALIAS)
    world.deliver_requests()
    assert world.state(alias) == "Waiting: ReferenceNotReady"
    world.loops = {name: each for name, each in world.loops.items() if each[1].id != alias}
    if mishap == "crash":
        world.crash("StartExecution")
        world.run()
        world.now += 600
        world.request_reconcile(key)
        world.run()
    else:
        world.fail("StartExecution", "ExecutionLimitExceeded", times=1)
        world.run()
        assert "could not start a wait loop" in world.errors.pop()
    assert world.state(alias) == "Ready"
