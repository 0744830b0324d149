"""What the alarms go by, and the events of other accounts."""

import json
import os
from unittest.mock import patch

import pytest

from tests.support.manifests import ACCOUNT, RETAIN, queue
from tests.support.world import BEYOND_MOTO, World
from undrift.config.policy import NamespaceRole
from undrift.store.canaries import SILENT_SECONDS, Canary, read_canaries
from undrift.triggers import health
from undrift.triggers.health import Health, measure
from undrift.triggers.requests import read_requests
from undrift_cli.render.progress import warn_if_stale

OTHER = "222222222222"


@pytest.fixture
def world():
    with World(BEYOND_MOTO) as made:
        yield made


def tick(world, minutes=1):
    for _ in range(minutes):
        world.now += 60
        health = measure(world.runtime)
        world.run()
    return health


def test_the_canary_is_written_every_five_minutes_and_comes_back(world):
    assert tick(world, 11) == Health(terminal=0, contested=0, failing=0, silence=0)
    assert [each.operation for each in world.sent if each.service == "ssm"] == ["PutParameter"] * 3
    (canary,) = read_canaries(world.user_state, [world.runtime.hub]).values()
    assert (canary.heard_at, canary.waiting_since) == (world.now, 0)


def test_silence_grows_from_the_first_lost_canary_and_ends_with_the_next_one_back(world):
    tick(world, 5)
    world.rules_enabled = False
    assert tick(world, 17).silence == 16 * 60 > SILENT_SECONDS
    world.rules_enabled = True
    assert tick(world, 6).silence == 0


def test_a_canary_that_cannot_be_written_is_silence_with_a_cause(world):
    world.fail("PutParameter", "AccessDeniedException")
    assert tick(world, 3).silence == 120
    (canary,) = read_canaries(world.user_state, [world.runtime.hub]).values()
    assert "AccessDeniedException" in canary.error


def test_canaries_keep_to_their_period_in_a_hundred_accounts_with_two_regions(world, monkeypatch):
    roles = {f"n{each}": NamespaceRole(f"arn:aws:iam::{each:012}:role/team", "id") for each in range(99)}
    world.redeploy(namespace_roles=roles, regions=["eu-west-1"], kinds=["sqs"], cloud_control_types=[])
    sent = {}
    monkeypatch.setattr(health, "_send", lambda _, environment, now: sent.update({environment: Canary(now)}))
    monkeypatch.setattr(health, "read_canaries", lambda _, wanted: {each: sent.get(each, Canary()) for each in wanted})
    for _ in range(5):
        health.measure(world.runtime)
        world.now += 60
    assert len(sent) == 200


def test_one_silent_region_is_enough(world):
    world.redeploy(regions=["eu-west-1"])
    publish = world.enqueue
    world.enqueue = lambda body, delay=0: "eu-west-1" in body or publish(body)
    assert tick(world, 3).silence == 120
    assert [
        bool(each.heard_at) for each in read_canaries(world.user_state, world.runtime.names.environments).values()
    ] == [
        True,
        False,
    ]


def test_resources_in_trouble_are_counted_for_as_long_as_they_are(world):
    sqs = world.aws("sqs")
    sqs.create_queue(QueueName="theirs")
    taken = world.apply(queue("theirs"), queue(delaySeconds="5"))
    for _ in range(7):
        sqs.set_queue_attributes(
            QueueUrl=sqs.get_queue_url(QueueName="jobs")["QueueUrl"], Attributes={"DelaySeconds": "1"}
        )
        world.now += 61
        world.run(1)
    health = measure(world.runtime)
    assert (health.terminal, health.contested) == (1, 1)
    world.delete(taken)
    world.live(25)
    health = measure(world.runtime)
    assert (health.terminal, health.contested) == (0, 0)


@pytest.mark.parametrize("denied", ["ListQueueTags", "SetQueueAttributes"])
def test_a_resource_whose_calls_are_denied_counts_as_failing_after_a_while(world, denied):
    world.apply(queue())
    allow = world.fail(denied, "AccessDenied")
    world.apply(queue(delaySeconds="1"))
    world.live(13)
    assert measure(world.runtime).failing == 0
    world.live(3)
    assert measure(world.runtime).failing == 1
    allow()
    world.live(6)
    assert measure(world.runtime).failing == 0


def test_the_metrics_have_one_dimension_which_is_no_resource(world, capsys):
    with patch.dict(os.environ, POWERTOOLS_METRICS_DISABLED="false"):
        world.apply(queue())
        world.run_sweep()
    printed = [json.loads(line) for line in capsys.readouterr().out.splitlines() if '"_aws"' in line]
    directives = [each for line in printed for each in line["_aws"]["CloudWatchMetrics"]]
    names = {metric["Name"] for each in directives for metric in each["Metrics"]}
    assert names == {"Writes", "Terminal", "Contested", "Failing", "Silence"}
    assert {json.dumps(each["Dimensions"]) for each in directives} == {'[["stack"]]'}


def test_the_command_warns_when_a_status_may_be_stale(world, capsys):
    world.share_the_clock()

    def warning():
        warn_if_stale(world.deployment)
        return capsys.readouterr().err

    world.rules_enabled = False
    world.run_sweep()
    assert warning() == ""
    world.now += 16 * 60
    assert "the sweep last ran 16 minutes ago" in warning()
    world.run_sweep()
    assert "events have not come through for 16 minutes" in warning()


def changed(account, **identity):
    record = {
        "eventName": "TagQueue",
        "requestParameters": {"queueUrl": "https://sqs/1/jobs"},
        "userIdentity": identity,
    }
    head = {"source": "aws.sqs", "detail-type": "AWS API Call via CloudTrail", "region": "us-east-1"}
    return json.dumps({**head, "account": account, "detail": record})


def test_an_event_from_an_unlisted_account_costs_no_call(world):
    assert (read_requests(world.runtime, changed(OTHER)), world.sent) == ([], [])
    world.redeploy(namespace_roles={"team": NamespaceRole(f"arn:aws:iam::{OTHER}:role/team", "id")})
    read_requests(world.runtime, changed(OTHER))
    assert len(world.sent) == 1


def test_in_a_namespaces_role_only_undrifts_own_session_is_dropped(world):
    key, shared = world.apply(queue()), f"arn:aws:iam::{ACCOUNT}:role/shared"
    world.redeploy(namespace_roles={"team": NamespaceRole(shared, "id")})

    def requested(session):
        arn = f"arn:aws:sts::{ACCOUNT}:assumed-role/shared/{session}"
        event = changed(ACCOUNT, arn=arn, sessionContext={"sessionIssuer": {"arn": shared}})
        return [each.key for each in read_requests(world.runtime, event)]

    assert (requested("undrift-Undrift"), requested("someone")) == ([], [key])


def test_a_namespace_that_is_mapped_elsewhere_leaves_its_resources_alone(world):
    key = world.apply(queue())
    world.redeploy(namespace_roles={"default": NamespaceRole(f"arn:aws:iam::{OTHER}:role/team", "id")})
    world.writes()
    world.sync(key)
    assert world.state(key).startswith("Terminal")
    world.delete(key)
    assert "undrift:namespaceRoles" in world.condition(key)["message"]
    world.apply(queue(annotations=RETAIN))
    world.delete(key)
    assert (world.items("desired"), world.writes()) == ([], [])
