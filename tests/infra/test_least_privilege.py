"""With every kind on, each role that reconciles has no road to more than the settings give it."""

import re

import pytest

from tests.infra.templates import KEY
from tests.infra.test_permissions import ALLOWED, DENIED, IAM, actions, allowed, level, policy, role_of, verdict
from tests.support.data import ROOT
from tests.support.manifests import ACCOUNT
from undrift.config.permissions import granted
from undrift.config.policy import DeploymentPolicy
from undrift.drivers.registry import KINDS

ROLES = sorted({role_of(each) for each in KINDS.values()})
OPT_INS = {each.name: each for kind in KINDS.values() for each in kind.opt_ins}
# The services in which release 0.1.0 gives the reconciler a right, with the default kinds.
RELEASED = {
    *("dynamodb", "ec2", "ecr", "elasticfilesystem", "elasticloadbalancing", "events", "iam", "kms", "lambda", "logs"),
    *("route53", "s3", "s3express", "sagemaker", "secretsmanager", "sns", "sqs", "ssm", "states", "vpc-lattice"),
    "vpce",
}


def service_of(action):
    return action.partition(":")[0]


def test_the_default_kinds_have_no_further_role_and_no_right_in_a_new_service(default):
    roles = [each.get("RoleName", "unnamed").rpartition("-")[2] for each in default.resources("IAM::Role")]
    assert sorted(roles) == ["dispatch", "reconciler", "sweep", "unnamed"]
    given = actions(default.statements("-reconciler"))
    # SageMaker and Lambda check these two along with their own calls.
    checked = {"application-autoscaling:DeregisterScalableTarget", "s3files:ListMountTargets"}
    assert {each for each in given if service_of(each) not in RELEASED} == checked
    # These services have kinds that the default settings do not enable, and the rights in them are the release's.
    disabled = {"ecr", "events", "iam", "kms", "logs", "route53", "secretsmanager", "ssm"}
    assert {each for each in given if service_of(each) in disabled} == {
        *("ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer", "ecr:GetRepositoryPolicy", "events:PutEvents"),
        *("iam:CreateServiceLinkedRole", "logs:CreateLogStream", "logs:PutLogEvents", "ssm:GetParameter"),
        *("route53:AssociateVPCWithHostedZone", "route53:DisassociateVPCFromHostedZone"),
        *(f"kms:{each}" for each in ("CreateGrant", "Decrypt", "DescribeKey", "Encrypt")),
        *(f"kms:{each}" for each in ("GenerateDataKey", "ReEncryptFrom", "ReEncryptTo")),
        *(f"secretsmanager:{each}" for each in ("CreateSecret", "DeleteSecret", "DescribeSecret", "GetSecretValue")),
        *(f"secretsmanager:{each}" for each in ("PutSecretValue", "RestoreSecret", "TagResource")),
    }


def test_every_role_is_passed_to_a_named_service_and_only_if_it_is_listed():
    for listed in ((), ("legacy-*",)):
        settings = DeploymentPolicy(
            kinds=[each for each in KINDS if each != "iam.Role"], pass_roles=listed, allow=["*"]
        )
        grants = [each for kind in settings.enabled(KINDS) for each in granted(settings, kind)]
        passing = [each for each in grants if "iam:PassRole" in each.actions]
        assert len(passing) > 20 if listed else passing == []
        for each in passing:
            assert each.resources == ("arn:{partition}:iam::{account}:role/legacy-*",)
            assert "*" not in str(each.conditions["StringEquals"]["iam:PassedToService"])


@pytest.mark.parametrize("role", ROLES)
def test_no_role_passes_one_of_the_stacks_or_makes_any_service_linked_role_it_likes(everything, role):
    statements = everything.statements(role)
    for arn in (*everything.arns("IAM::Role"), f"{IAM}:role/narrow"):
        assert verdict(statements, "iam:PassRole", arn) is DENIED
    for each in allowed(statements):
        for action, key in (
            ("iam:PassRole", "iam:PassedToService"),
            ("iam:CreateServiceLinkedRole", "iam:AWSServiceName"),
        ):
            assert action not in each["Action"] or key in each["Condition"]["StringEquals"]


@pytest.mark.parametrize("role", [*ROLES, "near", "near+app", "near+scaling"])
def test_no_role_can_change_the_stacks_rules_alarms_logs_key_or_canary(everything, role):
    """The names alone must do, as IAM does not see tags in every call."""
    statements, here = everything.statements(role), f"eu-west-1:{ACCOUNT}"
    own = [arn for each in everything.stacks for arn in each.arns("Events::Rule") if ACCOUNT in arn]
    own += [*everything.arns("CloudWatch::Alarm"), *everything.arns("Events::EventBus")]
    own += [f"arn:aws:events:{here}:rule/Undrift-spokes/any", f"arn:aws:ssm:{here}:parameter/undrift-canary/Undrift-a"]
    # CloudFormation begins a log group's name with the stack's.
    own += [f"arn:aws:logs:{here}:log-group:Undrift-HandlersReconcileLogs-a1{end}" for end in ("", ":*")]
    writes = [each for each in actions(statements) if "apigateway" not in each and level(each) not in ("List", "Read")]
    for arn in (*own, KEY):
        for action in (each for each in writes if service_of(each) == arn.split(":")[2]):
            assert verdict(statements, action, arn) is not ALLOWED, (action, arn)


def test_the_denials_leave_other_rules_alarms_logs_keys_and_parameters_alone(everything):
    for action, resource in (
        ("events:PutRule", "rule/nightly"),
        ("cloudwatch:DeleteAlarms", "alarm:errors"),
        ("logs:DeleteLogGroup", "log-group:/app"),
        ("kms:PutKeyPolicy", "key/other"),
        ("ssm:PutParameter", "parameter/undrift/default/a"),
    ):
        arn = f"arn:aws:{service_of(action)}:eu-west-1:{ACCOUNT}:{resource}"
        assert verdict(everything.statements("-1+app"), action, arn) is ALLOWED


def test_no_rule_can_deliver_to_the_stack(everything):
    types = ("Events::EventBus", "Lambda::Function", "SQS::Queue", "StepFunctions::StateMachine")
    rule = f"arn:aws:events:eu-west-1:{ACCOUNT}:rule/nightly"

    def to(arn):
        return verdict(everything.statements("-1+app"), "events:PutTargets", rule, events_TargetArn=[arn])

    assert {to(arn) for type_ in types for arn in everything.arns(type_)} == {DENIED}
    assert to(f"arn:aws:sqs:eu-west-1:{ACCOUNT}:jobs") is ALLOWED


def test_no_further_role_reads_a_secret_or_publishes_an_event_and_a_planner_reads_only_undrifts(everything):
    reading = {"secretsmanager:GetSecretValue", "secretsmanager:BatchGetSecretValue"}
    reading |= {f"ssm:GetParameter{each}" for each in ("", "s", "sByPath", "History")}
    for role in (each for each in ROLES if "+" in each):
        assert not actions(everything.statements(role)) & {*reading, "events:PutEvents", "sts:AssumeRole"}
    found = [arn for each in policy(everything, "Planner") if reading & {*each["Action"]} for arn in each["Resource"]]
    assert [arn.split(":", 5)[5] for arn in found] == ["secret:undrift/*", "parameter/undrift/*"]


def test_the_rights_of_an_opt_in_are_given_only_with_it():
    closed = DeploymentPolicy(kinds=["all"])
    grants = [each for kind in KINDS.values() for each in granted(closed, kind)]
    assert not {service_of(action) for each in grants for action in each.actions} & {"acm-pca", "ecs"}
    assert not [
        each for each in grants if each.opt_in or re.search(r"(ecs|rds)\.application-auto", str(each.resources))
    ]
    for kind in KINDS.values():
        assert {each.opt_in for each in kind.grants} <= {None, *(each.name for each in kind.opt_ins)}


def test_every_opt_in_is_accepted_by_its_setting_and_is_in_the_docs():
    from undrift_cdk import Settings

    by_name = {name: each for name, each in OPT_INS.items() if name != "tableReplicas"}
    entries = [f"{name}:example.com/id/1" if each.qualifier else name for name, each in by_name.items()]
    for entry in entries:
        assert [each for each in entries if Settings(allow=[entry]).allows(each)] == [entry]
    table = (ROOT / "docs/concepts/security.md").read_text().partition("### Opt-ins")[2].partition("\n### ")[0]
    cells = (line.split("|")[1] for line in table.splitlines() if line.startswith("| `"))
    assert {name for cell in cells for name in re.findall(r"`([\w.]+)", cell)} == set(by_name)


@pytest.mark.parametrize(
    ("entry", "why"),
    [
        ("kms.lockot", "there is no opt-in kms.lockot"),
        ("rsd.*", "there is no opt-in rsd"),
        ("iam.issuer", "write iam.issuer:VALUE"),
        ("kms.lockout:key", "takes no value"),
    ],
)
def test_an_entry_that_would_allow_nothing_is_refused(entry, why):
    from undrift_cdk import Settings, SettingsError

    with pytest.raises(SettingsError, match=why):
        Settings(allow=["rds.*", "iam.issuer:*", entry])
