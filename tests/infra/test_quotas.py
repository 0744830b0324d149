"""A large organisation fits AWS's default quotas, and what cannot fit fails the synthesis with advice."""

import json
import sys
from collections import Counter
from unittest.mock import patch

import pytest

from tests.infra.organisation import ORGANISATION, account, all_kinds, declared, namespace_roles
from tests.infra.templates import EVERYTHING, KEY, Template
from tests.infra.test_permissions import ALLOWED, DENIED, IAM, NOT_ALLOWED, actions, verdict
from tests.infra.test_review import size
from tests.support.data import ROOT
from tests.support.manifests import ACCOUNT
from undrift.config.permissions import grants_to_read, write_actions
from undrift.config.policy import DeploymentPolicy
from undrift.config.roles import role_for, role_groups
from undrift.config.settings import HandlerSettings
from undrift_sandbox.iam.policies import naming

RECONCILER = f"{IAM}:role/undrift/Undrift-eu-west-1-reconciler"


def build(folder, given, spoke_in=None):
    """An app with the hub, or with one account's spoke. The handlers' code is left out, as it takes seconds to copy."""
    from aws_cdk import App, Environment, Stack

    from undrift_cdk import Spoke, Undrift
    from undrift_cdk.context import settings_in

    def placeholder(path, _type_names=()):
        path.mkdir()
        (path / "empty").touch()
        return path

    settings = settings_in({f"undrift:{name}": value for name, value in given.items()})
    app = App(outdir=str(folder))
    stack = Stack(app, "Undrift", env=Environment(account=spoke_in or ACCOUNT, region="eu-west-1"))
    if spoke_in:
        return Spoke(stack, "Default", settings=settings, home_account=ACCOUNT, home_region="eu-west-1")
    with patch.multiple("undrift_cdk.handlers", build_layer=placeholder, build_handlers=placeholder):
        return Undrift(stack, "Default", settings=settings)


def template(folder, given, spoke_in=None):
    construct = build(folder, given, spoke_in)
    (stack,) = construct.node.root.synth().stacks
    made = Template(folder, stack.template_file, stack.environment)
    made.construct = construct
    return made


@pytest.fixture(scope="module")
def kinds():
    return all_kinds()


@pytest.fixture(scope="module")
def hub(tmp_path_factory, kinds):
    with declared(kinds):
        return template(tmp_path_factory.mktemp("hub"), ORGANISATION)


@pytest.fixture(scope="module")
def spoke(tmp_path_factory, kinds):
    with declared(kinds):
        return template(tmp_path_factory.mktemp("spoke"), ORGANISATION, account(7))


def assert_fits(stack):
    """Measures the finished template, without the code that checks the quotas."""
    for each in stack.resources("IAM::ManagedPolicy"):
        assert size(each["PolicyDocument"]) <= 6144, each["Description"]
    for role in stack.resources("IAM::Role"):
        name = role.get("RoleName", "unnamed")
        assert len(name) <= 64
        assert size(role["AssumeRolePolicyDocument"]) <= 2048
        assert len(stack.policies("IAM::ManagedPolicy", name)) <= 10
        assert sum(map(size, stack.policies("IAM::Policy", name))) <= 10_240
    rules = stack.resources("Events::Rule")
    assert all(size(each.get("EventPattern")) <= 2048 and len(each["Name"]) <= 64 for each in rules)
    assert max(Counter(each.get("EventBusName") for each in rules).values()) <= 100
    assert all(size(each.get("Policy")) <= 10_240 for each in stack.resources("Events::EventBus"))
    assert all(size(each["PolicyDocument"]) <= 8192 for each in stack.resources("SQS::QueuePolicy"))
    assert all(size(each["Environment"]["Variables"]) <= 4096 for each in stack.resources("Lambda::Function"))
    assert len(stack.template["Resources"]) <= 500
    assert len(stack.template.get("Outputs", ())) <= 200
    assert stack.path.stat().st_size <= 1_000_000


def test_60_kinds_50_types_and_100_accounts_fit(kinds, hub, spoke):
    enabled = DeploymentPolicy.loads(hub.outputs["Install"]).enabled(kinds)
    assert (len(enabled) >= 110, sum(bool(each.subtype) for each in enabled)) == (True, 50)
    assert len(hub.policies("IAM::ManagedPolicy", "eu-west-1+control")) >= 4
    assert_fits(hub)
    assert_fits(spoke)


def test_the_size_of_the_template_is_estimated_closely_and_from_above(hub):
    from undrift_cdk.quotas import TEMPLATE_SIZE, Usage

    assert 1 <= Usage(hub.construct).totals[TEMPLATE_SIZE, "Undrift"] / hub.path.stat().st_size < 1.2


def test_30_roles_of_users_own_in_the_hubs_account_fit_and_each_is_denied(tmp_path):
    roles = namespace_roles(30, "teams", ACCOUNT)
    stack = template(tmp_path, EVERYTHING | {"namespaceRoles": roles})
    assert_fits(stack)
    statements = stack.statements("-reconciler")
    for arn in (each["roleArn"] for each in roles.values()):
        found = [verdict(statements, each, arn) for each in ("iam:DeleteRole", "iam:PassRole", "sts:AssumeRole")]
        assert found == [DENIED, DENIED, ALLOWED]
        assert verdict(statements, "iam:DeleteRole", f"{arn}-planner") is DENIED
    assert verdict(statements, "sts:AssumeRole", f"{IAM}:role/undrift/other") is NOT_ALLOWED
    (deny_own,) = [each for name, each in stack.template["Resources"].items() if "DenyOwn" in name]
    assert all(name in str(deny_own["DependsOn"]) for name in ("DenyMapped", "DenyTagged"))


def test_the_handlers_and_the_command_get_all_the_settings(hub, monkeypatch):
    (module,) = hub.folder.glob("asset.*/python/undrift_policy.py")
    monkeypatch.syspath_prepend(module.parent)
    with patch.dict(sys.modules):
        for function in hub.resources("Lambda::Function"):
            told = HandlerSettings.from_environment(function["Environment"]["Variables"])
            assert (told.policy, len(function["Layers"])) == (hub.outputs["Install"], 2)
    assert len(DeploymentPolicy.loads(told.policy).namespace_roles) == 103


@pytest.mark.parametrize("namespace", ["default", "near", "payments-production-007"])
def test_each_kinds_role_can_be_assumed_and_has_its_rights(kinds, hub, spoke, namespace):
    policy = DeploymentPolicy.loads(hub.outputs["Install"])
    for group in ("", *role_groups(kinds.values())):
        role = role_for(policy, RECONCILER, namespace, group)
        stack = spoke if role and role.account != ACCOUNT else hub
        name = (role.role_arn if role else RECONCILER).rpartition("/")[2]
        members = [each for each in policy.enabled(kinds) if each.service.role_group == group]
        needed = {each for kind in members for each in write_actions(kind)}
        # AWS checks some of another group's actions along with a call, as Route 53's for an endpoint's private DNS.
        checked = {
            action for kind in members for each in (*kind.grants, *kind.derived_grants()) for action in each.actions
        }
        others = {each for kind in kinds.values() for each in write_actions(kind)} - needed - checked
        given = actions(stack.statements(name))
        assert (needed - given <= {"iam:DeleteRolePermissionsBoundary"}, others & given) == (True, set())
        if role:
            asked = ("sts:AssumeRole", role.role_arn)
            assert verdict(hub.statements("-reconciler"), *asked, aws_ResourceAccount=role.account) is ALLOWED
            (made,) = [each for each in stack.resources("IAM::Role") if each.get("RoleName") == name]
            trust = naming(made["AssumeRolePolicyDocument"]["Statement"], f"{IAM}:root")
            callers = (RECONCILER, f"{IAM}:role/someone")
            found = [verdict(trust, *asked, aws_PrincipalArn=each, sts_ExternalId=role.external_id) for each in callers]
            assert found == [ALLOWED, NOT_ALLOWED]
            assert "PermissionsBoundary" in made


def test_a_long_list_of_roles_opens_no_other_path_or_account(hub):
    for owner, role in ((account(7), "OrganizationAccountAccessRole"), (account(100), "undrift/stranger")):
        for caller in ("-reconciler", "-sweep"):
            asked = ("sts:AssumeRole", f"arn:aws:iam::{owner}:role/{role}")
            assert verdict(hub.statements(caller), *asked, aws_ResourceAccount=owner) is NOT_ALLOWED


@pytest.mark.parametrize("role", ["eu-west-1+app", "near+control"])
def test_a_further_role_is_denied_everything_on_the_stack(hub, role):
    statements = hub.statements(role)
    types = ("DynamoDB::Table", "Events::EventBus", "IAM::Role", "Lambda::Function", "S3::Bucket", "SQS::Queue")
    own = [arn for type_ in (*types, "StepFunctions::StateMachine") for arn in hub.arns(type_)]
    own += [f"{IAM}:{each}" for each in ("role/narrow", "policy/bound", "policy/organisation", "policy/undrift/any")]
    own += [f"{each}/default/code.zip" for each in hub.arns("S3::Bucket")]
    own += [KEY, f"arn:aws:ssm:us-west-2:{ACCOUNT}:parameter/undrift-canary/Another-eu-west-1"]
    assert {verdict(statements, f"{arn.split(':')[2]}:Anything", arn) for arn in own} == {DENIED}
    assert (
        verdict(statements, "lambda:CreateEventSourceMapping", "*", lambda_FunctionArn=hub.arns(types[3])[0]) is DENIED
    )
    assert verdict(statements, "logs:DeleteLogGroup", hub.arns("Logs::LogGroup")[0], {"undrift/stack": "A"}) is DENIED
    assert "sts:AssumeRole" not in actions(statements)
    for type_ in ("CloudWatch::Alarm", "Events::Rule", "Logs::LogGroup"):
        assert all({"Key": "undrift/stack", "Value": "Undrift"} in each["Tags"] for each in hub.resources(type_))


def test_a_further_role_passes_only_the_listed_roles(tmp_path):
    given = {"kinds": ["eks"], "passRoles": ["legacy-*"], "namespaceRoles": namespace_roles(1)}
    stack = template(tmp_path, given, account(0))
    found = [
        verdict(
            stack.statements("+eks"), "iam:PassRole", f"arn:aws:iam::{account(0)}:role/{name}", iam_PassedToService=to
        )
        for name, to in (
            ("legacy-a", "eks.amazonaws.com"),
            ("admin", "eks.amazonaws.com"),
            ("legacy-a", "ec2.amazonaws.com"),
        )
    ]
    assert found == [ALLOWED, NOT_ALLOWED, NOT_ALLOWED]


def test_a_planners_policies_together_read_every_kind_in_every_account(kinds, hub, spoke):
    policies = hub.resources("IAM::ManagedPolicy", "PeoplePlanner")
    statements = [statement for each in policies for statement in each["PolicyDocument"]["Statement"]]
    in_aws = [each for each in kinds.values() if each.in_aws_account]
    reads = {action for kind in in_aws for each in grants_to_read(kind) for action in each.actions}
    assert reads <= actions(statements) & actions(spoke.statements("007-planner"))
    assert 1 < len(policies) == len([name for name in hub.outputs if name.startswith("PlannerPolicy")]) < 10
    for each in namespace_roles(100).values():
        assert verdict(statements, "sts:AssumeRole", f"{each['roleArn']}-planner") is ALLOWED


def test_a_deployment_of_the_usual_size_has_one_layer(default, everything):
    assert [len(each.resources("Lambda::LayerVersion")) for each in (default, everything)] == [1, 1]


def test_an_upgrade_takes_nothing_from_whoever_has_only_the_first_planners_policy(default, everything, tmp_path):
    """Release 0.1.0 has one policy for a planner, and its `all` is the default services and IAM."""
    earlier = template(tmp_path, EVERYTHING | {"kinds": ["default", "iam"], "cloudControlTypes": []})
    for stack in (default, earlier):
        assert len(stack.resources("IAM::ManagedPolicy", "PeoplePlanner")) == 1
    assert everything.outputs["PlannerPolicy"] == earlier.outputs["PlannerPolicy"]
    (had,), (has, *_) = (each.resources("IAM::ManagedPolicy", "PeoplePlanner") for each in (earlier, everything))
    assert [each for each in had["PolicyDocument"]["Statement"] if each not in has["PolicyDocument"]["Statement"]] == []


def test_a_spoke_that_cannot_fit_says_what_to_do(tmp_path):
    from undrift_cdk import SettingsError

    shared = {"roleArn": f"arn:aws:iam::{account(0)}:role/undrift/shared"}
    roles = {name: each | shared for name, each in namespace_roles(60).items()}
    with pytest.raises(SettingsError, match=r"Role shared.* in a trust policy, and AWS allows 2,048; .*external id"):
        build(tmp_path, {"kinds": ["sqs"], "namespaceRoles": roles}, account(0))


def test_every_quota_is_checked():
    from aws_cdk import App, CfnOutput, Stack, aws_events, aws_iam, aws_lambda, aws_sqs

    from undrift_cdk import SettingsError, quotas

    stack, large = Stack(App(), "Large"), {"Statement": "x" * 11_000}
    roles = [aws_iam.CfnRole(stack, "Role", assume_role_policy_document=large).ref]
    aws_iam.CfnPolicy(stack, "Inline", policy_name="a", policy_document=large, roles=roles)
    aws_events.CfnEventBus(stack, "Bus", name="a", policy=large)
    aws_events.CfnRule(stack, "Pattern", event_pattern=large)
    aws_sqs.CfnQueuePolicy(stack, "Queue", queues=["a"], policy_document=large)
    aws_lambda.CfnFunction(stack, "Function", code={}, role="a", environment={"variables": large})
    for number in range(11):
        aws_iam.CfnManagedPolicy(stack, f"Managed{number}", policy_document=large, roles=roles)
        aws_iam.CfnManagedPolicy(stack, f"control{number}", policy_document=large, roles=roles)
    for number in range(490):
        aws_events.CfnRule(stack, f"Rule{number}")
    for number in range(201):
        CfnOutput(stack, f"Output{number}", value="x" * 2500)
    with pytest.raises(SettingsError) as raised:
        quotas.check_quotas(stack)
    every = [each for each in vars(quotas).values() if isinstance(each, quotas.Quota)]
    missed = [
        each for each in every if f"{each.unit}, and AWS allows {each.limit:,}; {each.advice}" not in str(raised.value)
    ]
    assert (len(every), missed) == (14, [])


def test_own_buckets_are_denied_by_arn_and_the_docs_say_that_iam_ignores_their_tags(everything):
    for bucket in everything.arns("S3::Bucket"):
        assert verdict(everything.statements("-reconciler"), "s3:PutBucketPolicy", bucket, tags={}) is DENIED
    assert "Abac" not in json.dumps(everything.resources("S3::Bucket"))
    assert "IAM sees a bucket's tags only if ABAC is on" in (ROOT / "docs/concepts/security.md").read_text()


def test_the_sweep_may_assume_only_the_canarys_role_however_many_accounts_there_are():
    from undrift_cdk.statements import assuming

    granted = assuming(f"arn:aws:iam::{number:012}:role/undrift/canary" for number in range(100))
    assert granted.resources == ("arn:aws:iam::*:role/undrift/canary",)
