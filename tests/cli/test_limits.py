"""What a deployment's settings refuse. Each refusal names its setting, and ends when that changes."""

import pytest

from tests.examples.dynamodb import table
from tests.support import catalog
from tests.support.manifests import (
    ACCOUNT,
    RETAIN,
    ROLE_ARN,
    function,
    key_of,
    manifest,
    package,
    policy,
    queue,
    ref,
    role,
    trust,
    within,
)
from undrift.config.policy import STACK_TAG

ADOPT = {"services.k8s.aws/adoption-policy": "adopt-or-create"}
APP_ARN = f"arn:aws:iam::{ACCOUNT}:role/app"
BOUNDARY = f"arn:aws:iam::{ACCOUNT}:policy/bound"


def refused(world, key, setting):
    assert world.state(key) == "Terminal: NotAllowed"
    assert f"undrift:{setting}" in world.condition(key)["message"]
    return True


def allowed_by(world, key, **settings):
    """A deploy sends no reconcile request."""
    world.redeploy(**settings)
    world.live(7)
    world.assert_settled(key)


def test_a_kind_that_is_not_enabled(world):
    world.redeploy(kinds=["default"])
    key = world.apply(role())
    assert (refused(world, key, "kinds"), world.writes()) == (True, [])
    allowed_by(world, key, kinds=["default", "iam.Role"])


def test_apply_says_so_before_it_writes_anything(world):
    world.redeploy(kinds=["sqs"])
    world.cli("apply", documents=[queue(), role()], expect=1)
    assert (
        "iam.Role/app: kind: iam.Role is not enabled in this deployment; add it to undrift:kinds" in world.printed.err
    )
    assert world.items("desired") == []
    assert [each["action"] for each in world.planned(queue(), role(), expect=3)] == ["create", "terminal"]
    assert "undrift:kinds" in (world.cli("import", "role", expect=1) or world.printed.err)


def test_a_resource_whose_kind_is_disabled_later_is_not_deleted_and_can_be_retained(world):
    key = world.apply(queue())
    world.redeploy(kinds=["lambda"])
    world.delete(key)
    assert refused(world, key, "kinds")
    world.apply(queue(annotations=RETAIN))
    world.delete(key)
    assert (world.items("desired"), world.writes(), world.attribute()) == ([], ["CreateQueue"], "0")


def test_a_read_only_deployment_reports_drift_and_never_writes(world):
    owned = world.apply(queue(delaySeconds="5"))
    world.aws("sqs").create_queue(QueueName="theirs")
    world.redeploy(read_only=True)
    world.writes()
    world.change_out_of_band(9)
    theirs, absent = world.apply(queue("theirs", annotations=ADOPT)), world.apply(queue("absent"))
    assert (world.state(owned), world.condition(owned, "Drifted")["status"]) == ("Waiting: Observed", "True")
    assert (world.state(theirs), world.state(absent)) == ("Ready", "Terminal: NotFound")
    assert all("undrift:readOnly" in world.condition(each)["message"] for each in (owned, absent))
    world.delete(owned, theirs, absent)
    assert refused(world, owned, "readOnly")
    assert ([each["id"]["S"] for each in world.items("desired")], world.writes(), world.attribute()) == (
        [owned],
        [],
        "9",
    )


def test_a_plan_promises_no_write_in_a_read_only_deployment(world):
    world.apply(queue(delaySeconds="5"))
    world.aws("sqs").create_queue(QueueName="theirs")
    world.redeploy(read_only=True)
    for document in (queue(delaySeconds="9"), queue("theirs", annotations=ADOPT, delaySeconds="9")):
        (planned,) = world.planned(document, expect=2)
        assert (planned["action"], planned["calls"]) == ("drift", [])
        assert "undrift:readOnly" in planned["message"]
    assert world.planned(queue("theirs", annotations=ADOPT), expect=0)[0]["action"] == "none"
    assert world.planned(queue("absent"), expect=3)[0]["action"] == "terminal"


def test_a_read_only_deployment_asks_nothing_of_a_broker(world):
    world.redeploy(read_only=True)
    world.apply(catalog.broker())
    key = world.apply(catalog.instance())
    assert (world.writes(), world.condition(key)["status"]) == ([], "False")


def test_every_role_carries_the_boundary_and_gets_it_back(world):
    iam = world.aws("iam")
    iam.create_policy(PolicyName="bound", PolicyDocument=policy())
    world.redeploy(role_boundary="bound")
    key = world.apply(role())
    (create,) = world.take_writes()
    assert create.params["PermissionsBoundary"] == BOUNDARY
    iam.delete_role_permissions_boundary(RoleName="app")
    world.run()
    assert iam.get_role(RoleName="app")["Role"]["PermissionsBoundary"]["PermissionsBoundaryArn"] == BOUNDARY
    world.apply(role(permissionsBoundary=BOUNDARY))
    world.assert_settled(key)


@pytest.mark.parametrize(
    "document",
    [
        role(permissionsBoundary="arn:aws:iam::aws:policy/AdministratorAccess"),
        role(permissionsBoundaryRef=ref("wide")),
        role(annotations={"services.k8s.aws/ignore-field-drift": "spec.permissionsBoundary"}),
    ],
    ids=["another", "a reference", "ignored"],
)
def test_a_manifest_cannot_get_round_the_boundary(world, document):
    world.redeploy(role_boundary="bound")
    assert (refused(world, world.apply(document), "roleBoundary"), world.writes()) == (True, [])


@pytest.mark.parametrize("listed", ["execution", "exec*", ROLE_ARN])
def test_someone_elses_role_is_passed_only_if_listed(world, listed):
    world.redeploy(pass_roles=["other"])
    key = world.apply(function())
    world.run(60)
    assert (refused(world, key, "passRoles"), world.writes()) == (True, [])
    allowed_by(world, key, pass_roles=[listed])


@pytest.mark.parametrize("user", [function(roleRef=ref("app")), function(role=APP_ARN)], ids=["reference", "ARN"])
def test_a_role_of_the_same_namespace_may_be_passed_in_any_order(world, user):
    world.redeploy(pass_roles=[])
    assert [each["action"] for each in world.planned(user, role(), expect=2)] == ["create", "create"]
    world.assert_settled(world.apply(user, role()))


def test_a_role_that_comes_long_after_its_user_wakes_that_user(world):
    world.redeploy(pass_roles=[])
    key = world.apply(function(role=APP_ARN))
    world.run(60)
    assert refused(world, key, "passRoles")
    world.apply(role())
    assert world.state(key) == "Ready"


def test_another_namespaces_role_and_an_observed_one_may_not(world):
    world.redeploy(pass_roles=[], cross_namespace_references={})
    world.apply(within("other", role()), role("execution", annotations={"undrift/mode": "observe"}))
    world.writes()
    keys = [world.apply(each) for each in (function("a", role=APP_ARN), function("b", roleRef=ref("execution")))]
    world.run(60)
    assert ([refused(world, each, "passRoles") for each in keys], world.writes()) == ([True, True], [])


def test_an_edit_cannot_pass_a_role_either(world):
    world.redeploy(pass_roles=[])
    key = world.apply(function(roleRef=ref("app")), role())
    world.writes()
    world.apply(function(reservedConcurrentExecutions=1))
    world.run(60)
    assert (refused(world, key, "passRoles"), world.writes()) == (True, ["PutFunctionConcurrency"])


def test_an_adopted_function_does_not_bring_its_role_along(world):
    made = {"Role": ROLE_ARN, "Runtime": "python3.13", "Handler": "index.handler", "Code": {"ZipFile": package("old")}}
    world.aws("lambda").create_function(FunctionName="api", **made)
    world.redeploy(pass_roles=[])
    key = world.apply(function(annotations=ADOPT))
    world.run(60)
    assert (refused(world, key, "passRoles"), world.writes()) == (True, [])


@pytest.mark.parametrize(
    ("kind", "spec"),
    [
        ("Alias", {"name": "live", "functionVersion": "$LATEST"}),
        ("FunctionURLConfig", {"authType": "NONE"}),
        ("Version", {}),
    ],
)
def test_a_part_is_added_only_to_a_function_of_the_namespace(world, kind, spec):
    world.redeploy(adopt_namespaces=[], cross_namespace_references={})
    part = manifest(f"lambda.{kind}", "part", {"functionName": "api", **spec})
    assert [each["action"] for each in world.planned(part, function(), expect=2)] == ["create", "create"]
    world.apply(function())
    world.writes()
    key = world.apply(within("other", part))
    world.run(60)
    assert (refused(world, key, "adoptNamespaces"), world.writes()) == (True, [])
    world.assert_settled(world.apply(part))


@pytest.mark.parametrize("document", [queue(tags={STACK_TAG: "x"}), role(path="/undrift/x/")], ids=["tag", "path"])
def test_the_marks_of_undrifts_own_stacks_are_reserved(world, document):
    assert (world.state(world.apply(document)), world.writes()) == ("Terminal: NotAllowed", [])


def test_messages_from_someone_elses_queue_are_refused(world):
    key = world.push(queue())
    with pytest.raises(PermissionError, match="theirs is not one of the stack's queues"):
        world.run_reconcile([world.requests.pop()], source=f"arn:aws:sqs:us-east-1:{ACCOUNT}:theirs")
    assert (world.state(key), world.writes()) == ("Waiting: Pending", [])


def test_adopting_is_listed_by_namespace_and_observing_is_not(world):
    world.redeploy(adopt_namespaces=["platform-*"])
    world.aws("sqs").create_queue(QueueName="jobs")
    assert world.state(world.apply(queue(annotations={"undrift/mode": "observe"}))) == "Ready"
    key = world.apply(queue(annotations=ADOPT))
    assert (refused(world, key, "adoptNamespaces"), world.writes()) == (True, [])
    assert world.state(world.apply(queue("new", annotations=ADOPT))) == "Ready"
    allowed_by(world, key, adopt_namespaces=["def*"])


def test_a_reference_leaves_its_namespace_only_as_listed(world):
    world.redeploy(pass_roles=[], cross_namespace_references={"shared": ["default"]})
    user = function(roleRef={"from": {"name": "app", "namespace": "shared"}})
    target = world.apply(within("shared", role()), user)
    assert refused(world, key_of(user), "crossNamespaceReferences")
    allowed_by(world, key_of(user), cross_namespace_references={"def*": ["shared"]})
    world.delete(target)
    assert world.state(target) == "Waiting: InUse"


def test_replicas_are_opt_in(world):
    world.redeploy(table_replicas=False)
    stream = {"streamEnabled": True, "streamViewType": "NEW_AND_OLD_IMAGES"}
    key = world.apply(table(tableReplicas=[{"regionName": "eu-west-1"}], streamSpecification=stream))
    assert (refused(world, key, "tableReplicas"), world.writes()) == (True, [])


def test_no_part_of_any_deployment_is_adopted_or_observed(world):
    world.aws("sqs").create_queue(QueueName="jobs", tags={STACK_TAG: "Other"})
    world.aws("iam").create_role(RoleName="app", Path="/undrift/", AssumeRolePolicyDocument=trust())
    keys = world.apply(queue(annotations=ADOPT)), world.apply(role(annotations={"undrift/mode": "observe"}))
    assert ({world.state(each) for each in keys}, world.writes()) == ({"Terminal: PartOfUndrift"}, [])


@pytest.mark.parametrize("place", ["us-east-1:999999999999", f"eu-west-1:{ACCOUNT}"])
def test_a_resource_of_the_same_name_elsewhere_is_not_the_namespaces_own(world, place):
    world.redeploy(adopt_namespaces=[])
    spec = {
        "name": "r",
        "scheduleExpression": "rate(1 day)",
        "targets": [{"id": "a", "arn": f"arn:aws:sqs:{place}:jobs"}],
    }
    key = world.apply(manifest("eventbridge.Rule", "r", spec), queue())
    world.run(60)
    assert refused(world, key, "adoptNamespaces")


@pytest.mark.parametrize(("name", "words"), [("theirs", "undrift:adoptNamespaces"), ("Undrift-reconcile", "own stack")])
@pytest.mark.parametrize("kind", ["API", "Authorizer", "Integration"])
def test_an_api_invokes_only_the_namespaces_own_functions(world, kind, name, words):
    world.redeploy(adopt_namespaces=[])
    arn, api = f"arn:aws:lambda:us-east-1:{ACCOUNT}:function:{name}", {"name": "shop", "protocolType": "HTTP"}
    uri = f"arn:aws:apigateway:us-east-1:lambda:path/2015-03-31/functions/{arn}/invocations"
    specs = {
        "API": api | {"target": arn},
        "Authorizer": {"apiRef": ref("shop"), "name": "guard", "authorizerType": "REQUEST", "authorizerURI": uri},
        "Integration": {"apiRef": ref("shop"), "integrationType": "AWS_PROXY", "integrationURI": arn},
    }
    key = world.apply(
        manifest(f"apigatewayv2.{kind}", "caller", specs[kind]), manifest("apigatewayv2.API", "shop", api)
    )
    world.run(60)
    assert (world.state(key), words in world.condition(key)["message"]) == ("Terminal: NotAllowed", True)
