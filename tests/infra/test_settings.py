"""Settings as people write them, and what they are told of a mistake."""

from dataclasses import fields

import pytest

from tests.infra.templates import EVERYTHING, KEY, OTHER
from tests.support.data import ROOT
from tests.support.manifests import ACCOUNT

MAPPED = {"far": {"roleArn": f"arn:aws:iam::{OTHER}:role/undrift/far", "externalId": "id"}}


def prefixed(settings):
    return {f"undrift:{name}": value for name, value in settings.items()}


def stacks(settings, only_in=None):
    from aws_cdk import App

    from undrift_cdk.stacks import add_stacks

    add_stacks(app := App(context=prefixed(settings)), only_in)
    return [each.node.id for each in app.node.children if each.node.id.startswith("Undrift")]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"resyncSecond": 5}, "undrift:resyncSecond: there is no such setting; did you mean undrift:resyncSeconds?"),
        ({"resyncSeconds": "soon"}, "undrift:resyncSeconds: expected a whole number from 1"),
        ({"resyncSeconds": 0}, "expected a whole number from 1"),
        ({"resyncSeconds": True}, "expected a whole number"),
        ({"concurrency": 1}, "undrift:concurrency: expected a whole number from 2 to 1000, not 1"),
        ({"logDays": 45}, "undrift:logDays: expected one of 1, 3, 5"),
        ({"readOnly": "yes"}, "undrift:readOnly: expected true or false, not 'yes'"),
        ({"kinds": "sqs,lambda.Fuction"}, "no kind or service lambda.Fuction; did you mean lambda.Function?"),
        ({"kinds": []}, "undrift:kinds: expected at least one kind"),
        ({"kinds": {"sqs": True}}, "undrift:kinds: expected a list"),
        ({"kinds": "iam.Role"}, "undrift:roleBoundary: the IAM kinds need a policy"),
        ({"kinds": "iam", "roleBoundary": "b"}, "undrift:account: expected the hub account's 12 digits"),
        ({"kmsKeyArn": "alias/mine"}, "undrift:kmsKeyArn: expected a key's ARN"),
        ({"subnetIds": "subnet-1"}, "undrift:securityGroupIds: give both, or neither"),
        ({"trail": True}, "undrift:trail: expected existing or create, not True"),
        ({"stackName": "my_stack"}, "undrift:stackName: expected up to 80 letters"),
        ({"regions": "Frankfurt"}, "undrift:regions: expected a region, not 'Frankfurt'"),
        ({"writers": "Team"}, "undrift:writers: expected a namespace"),
        ({"plainHttpBrokers": "http://a"}, "undrift:plainHttpBrokers: expected a host"),
        ({"crossNamespaceReferences": {"a": "b"}}, "undrift:crossNamespaceReferences: expected a list"),
        ({"namespaceRoles": "{"}, "undrift:namespaceRoles: expected an object"),
        ({"namespaceRoles": {"a": {"roleArn": "x"}}}, "expected a roleArn and an externalId for a"),
        ({"namespaceRoles": {"a": {"roleArn": "x", "externalId": "id"}}}, "expected the ARN of a role"),
        ({"namespaceRoles": MAPPED, "account": 1, "region": "us-east-1"}, "12 digits, as text, not 1"),
        ({"namespaceRoles": MAPPED, "roleBoundary": f"arn:aws:iam::{ACCOUNT}:policy/b"}, "serves only its own account"),
        (
            {"namespaceRoles": {"a": {**MAPPED["far"], "roleArn": f"arn:aws:iam::{OTHER}:role/undrift/a/b"}}},
            "itself, not",
        ),
        ({"account": ACCOUNT, "region": "us-west-2", "kmsKeyArn": KEY}, "undrift:kmsKeyArn: it must be in the stack's"),
        ({"passRoles": [f"role-{n}" for n in range(400)]}, "6,144; use wildcards in undrift:passRoles"),
    ],
)
def test_a_mistake_is_named(settings, expected):
    with pytest.raises(SystemExit) as raised:
        stacks(settings)
    assert expected in str(raised.value)


def test_all_mistakes_are_named_at_once():
    with pytest.raises(SystemExit) as raised:
        stacks({"concurrency": 0, "logDays": 2, "nonsense": 1})
    assert len(str(raised.value).splitlines()) == 4


def test_text_from_the_command_line_means_the_same_as_json():
    import json

    from undrift_cdk.context import settings_in

    def as_text(value):
        return value if isinstance(value, str) else ", ".join(value) if isinstance(value, list) else json.dumps(value)

    assert settings_in(prefixed({k: as_text(v) for k, v in EVERYTHING.items()})) == settings_in(prefixed(EVERYTHING))


def test_another_accounts_credentials_never_move_home_and_deploy_only_its_spokes(monkeypatch):
    monkeypatch.setenv("CDK_DEFAULT_ACCOUNT", OTHER)
    monkeypatch.setenv("CDK_DEFAULT_REGION", "us-east-1")
    with pytest.raises(SystemExit, match="undrift:account: expected the hub account"):
        stacks({"namespaceRoles": MAPPED})
    settings = {"namespaceRoles": MAPPED, "account": ACCOUNT, "region": "eu-west-1"}
    assert stacks(settings, only_in=OTHER) == [f"Undrift-spoke-{OTHER}-eu-west-1"]
    with pytest.raises(SystemExit, match="your credentials are for 3, where this deployment has no stack"):
        stacks(settings, only_in="3")


def test_a_construct_in_the_wrong_place_says_so():
    from aws_cdk import App, NestedStack, Stack

    from undrift_cdk import Settings, SettingsError, Spoke, Undrift

    app, far = App(), Settings(regions=["eu-west-1"])
    with pytest.raises(SettingsError, match="needs an account and a region in its env"):
        Undrift(Stack(app, "A"), "Undrift", settings=far)
    with pytest.raises(SettingsError, match="cannot be in a nested one"):
        Undrift(NestedStack(Stack(app, "B"), "Nested"), "Undrift")
    with pytest.raises(SettingsError, match=f"{ACCOUNT}/eu-west-1"):
        Spoke(Stack(app, "C"), "Spoke", settings=far, home_account=ACCOUNT, home_region="us-east-1")


def test_every_setting_is_documented():
    from undrift_cdk.settings import Settings, key_of

    page = (ROOT / "docs/reference/settings.md").read_text()
    assert [each.name for each in fields(Settings) if f"`{key_of(each.name)}`" not in page] == []
