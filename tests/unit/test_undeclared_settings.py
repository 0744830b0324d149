"""How undeclared settings are compared, and which changes count as wider access."""

import json

import pytest

from undrift.drivers.sdk.undeclared.access import widens_access
from undrift.drivers.sdk.undeclared.settings import Transition, storable, transitions

READ, WRITE = ({"Effect": "Allow", "Principal": "*", "Action": f"s3:{each}Object"} for each in ("Get", "Put"))
DENY = READ | {"Effect": "Deny"}


def policy(*statements):
    return json.dumps({"Version": "2012-10-17", "Statement": statements})


@pytest.mark.parametrize(
    ("name", "narrow", "wide"),
    [
        ("Policy", None, policy(READ)),
        ("Policy", policy(READ), policy(READ, WRITE)),
        ("Policy", policy(READ, DENY), policy(READ)),
        ("BlockPublicPolicy", True, False),
        ("PubliclyAccessible", False, True),
        ("authType", "AWS_IAM", "NONE"),
        ("AuthorizationType", "JWT", "NONE"),
        ("PermissionsBoundary", "arn:aws:iam::aws:policy/Limit", None),
        ("publicAccessCidrs", ["10.0.0.0/8"], ["10.0.0.0/8", "0.0.0.0/0"]),
        ("ACL", "private", "public-read"),
        ("Policies", None, ["arn:aws:iam::aws:policy/AdministratorAccess"]),
        ("DisableExecuteApiEndpoint", True, False),
    ],
)
def test_a_change_widens_access_in_one_direction(name, narrow, wide):
    there, back = Transition((name,), narrow, wide), Transition((name,), wide, narrow)
    assert (widens_access(there), widens_access(back)) == (True, False)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (policy(READ, WRITE), policy(WRITE | {"Principal": {"AWS": ["*"]}}, READ)),
        (["a", "b"], ["b", "a"]),
        ('{"a": 1, "b": 2}', '{ "b":2, "a":1 }'),
        (None, {"Enabled": False}),
    ],
)
def test_another_spelling_is_no_change(before, after):
    assert list(transitions({"Field": before}, {"Field": after})) == []


def test_zero_is_a_value():
    assert list(transitions({}, {"Concurrency": 0})) == [Transition(("Concurrency",), None, 0)]


@pytest.mark.parametrize(
    "settings",
    [
        {"StageVariables": {"a": "hunter2"}},
        {"Targets": [{"Input": '{"a": "hunter2"}'}]},
        {"Options": [{"Name": "DB_PASSWORD", "Value": "hunter2"}]},
        {"Definition": '{"States": {"Call": {"Token": "hunter2"}}}'},
        {"Tags": {"password": "hunter2"}},
        {"Tags": {"DB_PASS": "hunter2"}},
        {"Options": [{"Name": "MYSQL_PWD", "Value": "hunter2"}]},
        {"Tags": {"api_key": "hunter2"}},
        {"Tags": {"AWS-SECRET-ACCESS-KEY": "hunter2"}},
        {"Description": "hunter2"},
    ],
)
def test_what_may_be_a_secret_is_kept_only_as_a_digest(settings):
    other = json.loads(json.dumps(settings).replace("hunter2", "another"))
    first, second = (storable(each, [("Description",)], "salt") for each in (settings, other))
    assert ("hunter2" in json.dumps(first), len(list(transitions(first, second)))) == (False, 1)
    assert storable(first, [("Description",)], "salt") == first


def test_a_long_value_is_kept_as_a_digest_that_still_shows_a_change():
    first, second = (storable({"Definition": "x" * 500_000 + end}, [], "salt") for end in "ab")
    assert (len(json.dumps(first)) < 100, first == second) == (True, False)
