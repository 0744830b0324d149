"""A service with a role group is reconciled as a further role, whose events are known as undrift's own."""

from dataclasses import replace
from unittest.mock import patch

import pytest

from tests.reconciler.test_health import OTHER, changed
from tests.support.manifests import ACCOUNT, queue
from undrift.aws.clients import Clients
from undrift.config.event_rules import within_quota
from undrift.config.policy import NamespaceRole
from undrift.triggers.requests import read_requests

IAM = f"arn:aws:iam::{ACCOUNT}:role"
RECONCILER = f"{IAM}/undrift/Undrift-us-east-1-reconciler"
ROLES = [
    (None, f"{IAM}/undrift/Undrift-us-east-1+more"),
    (f"{IAM}/undrift/shop", f"{IAM}/undrift/shop+more"),
    # The rights of a role that a user has made are the user's choice, and no further role may get round them.
    (f"{IAM}/narrow", f"{IAM}/narrow"),
]


@pytest.fixture
def assumed(world):
    """Puts SQS in a group, and gives the roles that are assumed. The calls keep the world's own credentials."""
    kind, roles = world.kinds["sqs.Queue"], set()
    world.kinds["sqs.Queue"] = replace(kind, service=replace(kind.service, role_group="more"))
    world.runtime = replace(world.runtime, settings=replace(world.runtime.settings, own_role=RECONCILER))
    with patch.object(Clients, "assuming", lambda self, arn, *_: roles.add(arn) or self):
        yield roles


@pytest.mark.parametrize(("mapped", "expected"), ROLES)
def test_a_group_is_reconciled_as_its_role_and_only_that_session_is_dropped(world, assumed, mapped, expected):
    world.redeploy(namespace_roles={"default": NamespaceRole(mapped, "id")} if mapped else {})
    key = world.apply(queue())
    assert (world.state(key), assumed) == ("Ready", {expected})

    def requested(role, session):
        arn = f"arn:aws:sts::{ACCOUNT}:assumed-role/{role.rpartition('/')[2]}/{session}"
        event = changed(ACCOUNT, arn=arn, sessionContext={"sessionIssuer": {"arn": role}})
        return [each.key for each in read_requests(world.runtime, event)]

    assert requested(expected, "undrift-Undrift") == []
    assert requested(expected, "someone") == requested(f"{IAM}/stranger+more", "undrift-Undrift") == [key]


def test_a_preview_assumes_only_the_planners_role(world, assumed):
    world.redeploy(namespace_roles={"far": NamespaceRole(f"arn:aws:iam::{OTHER}:role/undrift/far", "id")})
    for namespace in ("default", "far"):
        world.deployment.runtime.clients_for(namespace, "more")
    assert assumed == {f"arn:aws:iam::{OTHER}:role/undrift/far-planner"}


def test_a_groups_rule_leaves_out_that_groups_role(world, assumed):
    left_out = {
        rule.label: rule.pattern["detail"]["userIdentity"]["sessionContext"]["sessionIssuer"]["arn"][0]["anything-but"]
        for rule in world.runtime.names.hub_rules(world.kinds)
        if rule.label in ("sns", "sqs")
    }
    assert left_out == {"sns": [RECONCILER], "sqs": [ROLES[0][1]]}


def test_a_pattern_that_is_too_large_is_divided_and_loses_no_event():
    names = [f"ModifyTransitGatewayAttachment{number}" for number in range(200)]
    parts = within_quota({"source": ["aws.ec2"], "detail": {"eventName": names, "errorCode": [{"exists": False}]}})
    assert [name for each in parts for name in each["detail"]["eventName"]] == names
    assert all(len(str(each)) <= 2048 and each["source"] and each["detail"]["errorCode"] for each in parts)


def test_only_the_most_recently_used_clients_of_assumed_roles_are_kept(world, monkeypatch):
    monkeypatch.setattr("undrift.aws.clients.MOST_ROLE_CLIENTS", 2)
    hub = world.runtime.clients
    own = hub.get("sqs")
    a, b, c = (hub.assuming(f"arn:aws:iam::{OTHER}:role/kept-{name}", "id", "test") for name in "abc")
    of_a, of_b = a.get("sqs"), b.get("sqs")
    assert a.get("sqs") is of_a is not of_b
    c.get("sqs")
    assert (hub.get("sqs") is own, a.get("sqs") is of_a, b.get("sqs") is of_b) == (True, True, False)
