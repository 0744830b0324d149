"""Changes to the settings that a manifest does not declare."""

import json

import pytest

from tests.support.cloud_control import TYPES, resource
from tests.support.data import ROOT
from tests.support.manifests import (
    ACCOUNT,
    RETAIN,
    ROLE_ARN,
    bucket,
    function,
    key_of,
    manifest,
    package,
    queue,
    ref,
    table,
)
from tests.support.world import BEYOND_MOTO
from undrift.model.baseline import FULL_READ_SECONDS
from undrift_cli.manifests.documents import parse_documents

USER = f"arn:aws:iam::{ACCOUNT}:user/sandbox"
API, JOBS = key_of(function()), key_of(queue())
NAMED = {"FunctionName": "api"}
TO_ALL = {"StatementId": "all", "Action": "lambda:InvokeFunction", "Principal": "*"}
BLOCKS = dict.fromkeys(("BlockPublicAcls", "IgnorePublicAcls", "BlockPublicPolicy", "RestrictPublicBuckets"), True)


def reported(world, key):
    """Each change as (field, before, after, whether it widens access, principal)."""
    return [
        (change["field"], change["before"], change["after"], change["widensAccess"], entry["by"][0]["principal"])
        for entry in world.history(key, "undeclared-change")
        for change in entry["changes"]
    ]


def condition(world, key):
    found = world.condition(key, "UndeclaredChange")
    return found.get("status"), found.get("reason")


def settled(world, *documents):
    key = world.apply(*documents)
    world.live(2)
    world.writes()
    return key


def a_day_later(world, key):
    world.now += FULL_READ_SECONDS
    world.request_reconcile(key)
    world.run(120)


@pytest.fixture(params=["managed", "imported"])
def api(request, world):
    if request.param == "managed":
        return settled(world, function())
    code = {"ZipFile": package("first")}
    world.aws("lambda").create_function(
        **NAMED, Runtime="python3.13", Handler="index.handler", Role=ROLE_ARN, Code=code
    )
    world.now += 10
    world.redeploy(read_only=True)
    return settled(world, *(each.value for each in parse_documents(world.cli("import", "function").encode())))


def test_a_function_that_is_opened_to_everyone_is_reported_from_its_events_and_left_so(world, api):
    world.aws("lambda").add_permission(**NAMED, **TO_ALL)
    url = world.aws("lambda").create_function_url_config(**NAMED, AuthType="NONE")["FunctionUrl"]
    world.deliver_requests()
    (field, before, after, *rest), *others = reported(world, api)
    assert (field, before, after["Statement"][0]["Sid"], rest) == ("spec.permissions", None, "all", [True, USER])
    assert others == [
        ("functionURLs.$LATEST.authType", None, "NONE", True, USER),
        ("functionURLs.$LATEST.url", None, url, False, USER),
    ]
    world.live(3)
    assert (condition(world, api), len(reported(world, api))) == (("True", "WidensAccess"), 3)
    assert (world.state(api), world.writes(), world.condition(api, "Drifted")["status"]) == ("Ready", [], "False")
    assert [each["DetailType"] for each in world.announced].count("undeclared-change") == 2


@pytest.mark.parametrize("api", ["imported"], indirect=True)
def test_replaced_code_is_reported_with_its_hashes(world, api):
    before = world.status(api)["codeSHA256"]
    after = world.aws("lambda").update_function_code(**NAMED, ZipFile=package("second"))["CodeSha256"]
    world.run()
    assert reported(world, api) == [("spec.code.sha256", before, after, False, USER)]
    assert condition(world, api) == ("True", "Changed")


def test_a_bucket_that_loses_its_public_access_block_is_reported_until_it_has_it_again(world):
    s3, key = world.aws("s3"), settled(world, bucket())
    s3.put_public_access_block(Bucket="files", PublicAccessBlockConfiguration=BLOCKS)
    world.live(2)
    world.cli("accept", "bucket/files")
    known = len(reported(world, key))
    s3.delete_public_access_block(Bucket="files")
    world.deliver_requests()
    assert ("spec.publicAccessBlock.blockPublicPolicy", True, False, True, USER) in reported(world, key)[known:]
    assert condition(world, key) == ("True", "WidensAccess")
    s3.put_public_access_block(Bucket="files", PublicAccessBlockConfiguration=BLOCKS)
    world.live(2)
    assert (condition(world, key), world.writes()) == (("False", "NoChange"), [])


def test_accept_takes_a_new_baseline_and_says_who_did(world):
    settled(world, queue())
    assert "no undeclared change" in world.cli("accept", "queue/jobs")
    world.change_out_of_band(5)
    world.live(2)
    assert f"spec.delaySeconds by {USER}" in world.cli("accept", "queue/jobs")
    (entry,) = world.history(JOBS, "accept")
    assert (condition(world, JOBS)[0], world.attribute()) == ("False", "5")
    assert entry["by"] == [{"principal": world.deployment.caller()}]
    world.change_out_of_band(0)
    world.live(2)
    assert (condition(world, JOBS)[0], reported(world, JOBS)[-1][:3]) == ("True", ("spec.delaySeconds", 5, 0))


def test_accept_does_not_cover_a_change_that_had_not_been_reported(world):
    settled(world, queue())
    world.change_out_of_band(5)
    world.live(2)
    world.change_out_of_band(99, "VisibilityTimeout")
    held = [world.requests.pop()]
    world.cli("accept", "queue/jobs")
    world.requests.extend(held)
    world.live(2)
    assert world.condition(JOBS, "UndeclaredChange")["message"].startswith("spec.visibilityTimeout by")


@pytest.mark.parametrize(
    "way_out",
    [
        queue(delaySeconds="0"),
        queue(annotations={"services.k8s.aws/ignore-field-drift": "spec.delaySeconds"}),
        queue(annotations={"undrift/undeclared": "ignore"}),
    ],
    ids=["declared", "ignored", "off"],
)
def test_a_setting_that_is_declared_or_ignored_is_not_watched_and_comes_back_unreported(world, way_out):
    settled(world, queue())
    world.change_out_of_band(5)
    world.live(2)
    world.apply(way_out)
    world.change_out_of_band(6)
    world.live(2)
    world.apply(queue())
    a_day_later(world, JOBS)
    assert (condition(world, JOBS)[0], len(reported(world, JOBS))) == ("False", 1)


def test_a_change_beside_a_drift_is_reported_while_the_drift_is_repaired(world):
    settled(world, function(timeout=5))
    world.aws("lambda").update_function_configuration(**NAMED, Timeout=9, MemorySize=512)
    world.live(2)
    assert (reported(world, API), len(world.history(API, "repair"))) == (
        [("spec.memorySize", 128, 512, False, USER)],
        1,
    )


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_change_around_undrifts_own_write_is_reported_when_its_event_comes(world, when):
    settled(world, queue(visibilityTimeout="60"))
    events, world.rules_enabled = [], False
    world.on_event.append(events.append)
    if when == "before":
        world.change_out_of_band(5)
    else:
        world.once("SetQueueAttributes", lambda: world.change_out_of_band(5), after=True)
    world.apply(queue(visibilityTimeout="70"))
    world.rules_enabled = True
    for event in list(events):
        world.publish(event)
    world.live(3)
    assert [each[:3] for each in reported(world, JOBS)] == [("spec.delaySeconds", 0, 5)]


def test_each_of_two_quick_changes_has_its_own_principal(world):
    settled(world, queue())
    events, world.rules_enabled = [], False
    world.on_event.append(events.append)
    world.change_out_of_band(5)
    world.change_out_of_band(99, "VisibilityTimeout")
    events[1]["detail"]["userIdentity"]["arn"], world.rules_enabled = "someone else", True
    for event in list(events):
        world.publish(event)
        world.run(8)
    assert [each[-1] for each in reported(world, JOBS)] == [USER, "someone else"]


def test_a_change_whose_event_is_lost_is_found_within_a_day_at_one_full_read(world):
    settled(world, function())
    world.rules_enabled = False
    world.aws("lambda").add_permission(**NAMED, **TO_ALL)
    for _ in range(25):
        world.now += 3600
        world.request_reconcile(API)
        world.run()
    reads = [each.operation for each in world.sent if each.service == "lambda"]
    assert (reads.count("GetPolicy"), reads.count("ListFunctionUrlConfigs"), reads.count("GetFunction")) == (1, 1, 25)
    assert [(each[0], each[-1]) for each in reported(world, API)] == [("spec.permissions", "unknown")]


def test_one_stale_read_is_no_change(world):
    settled(world, queue())
    world.change_out_of_band(5)
    world.deliver_requests()
    stop = world.amend("GetQueueAttributes", lambda reply: reply["Attributes"].update(DelaySeconds="0"))
    world.run(6)
    stop()
    world.live(3)
    assert (len(reported(world, JOBS)), condition(world, JOBS)[0]) == (1, "True")


def test_no_secret_is_stored_or_announced(world):
    settled(world, function())
    for value in ("hunter2-first", "hunter2-second"):
        world.aws("lambda").update_function_configuration(**NAMED, Environment={"Variables": {"DB": value}})
        world.live(2)
    field, hidden = "spec.environment.variables.DB", "<redacted>"
    assert [each[:3] for each in reported(world, API)] == [(field, None, hidden), (field, hidden, hidden)]
    assert "hunter2" not in str([world.aws("dynamodb").scan(TableName="state"), world.announced, world.log.getvalue()])


def test_a_url_that_has_a_manifest_is_no_change_of_its_function(world):
    settled(world, function())
    url = manifest("lambda.FunctionURLConfig", "url", {"functionRef": ref("api"), "authType": "NONE"})
    for step in (lambda: world.apply(url), lambda: world.delete(key_of(url))):
        step()
        a_day_later(world, API)
    assert (reported(world, API), condition(world, API)) == ([], (None, None))


def test_a_part_that_cloud_control_writes_is_no_change_of_its_resource(world):
    """The sandbox has no such type, so the request's effect is made by hand, with no event."""
    world.redeploy(cloud_control_types=[*TYPES, "AWS::Lambda::Permission"])
    settled(world, function())
    done = {"RequestToken": "token", "OperationStatus": "SUCCESS", "Identifier": "api|all"}
    properties = {"FunctionName": "api", "Action": TO_ALL["Action"], "Principal": "*"}
    found = {"ResourceDescription": {"Identifier": "api|all", "Properties": json.dumps(properties | {"Id": "all"})}}
    world.before_hooks.append(lambda sent: sent.service == "cloudcontrol" and (200, {"ProgressEvent": done} | found))
    world.rules_enabled = False
    world.once("GetResourceRequestStatus", lambda: world.aws("lambda").add_permission(**NAMED, **TO_ALL), after=True)
    assert world.state(world.apply(resource("AWS::Lambda::Permission", **properties))) == "Ready"
    a_day_later(world, API)
    assert ("all" in world.aws("lambda").get_policy(**NAMED)["Policy"], reported(world, API)) == (True, [])


@pytest.mark.parametrize("is_heard", [True, False], ids=["by its role", "by its target"])
def test_what_a_scaler_moves_is_no_change(world, is_heard):
    units = {"readCapacityUnits": 5, "writeCapacityUnits": 5}
    world.delete(settled(world, table(annotations=RETAIN, billingMode="PROVISIONED", provisionedThroughput=units)))
    key = settled(world, manifest("dynamodb.Table", "seen", {"tableName": "orders"}, {"undrift/mode": "observe"}))
    role = f"arn:aws:sts::{ACCOUNT}:assumed-role/AWSServiceRoleForApplicationAutoScaling_DynamoDBTable/AutoScaling"
    world.on_event.append(lambda event: event["detail"]["userIdentity"].update(arn=role))
    if not is_heard:
        world.rules_enabled, dimension = False, {"ScalableDimension": "dynamodb:table:ReadCapacityUnits"}
        world.aws("application-autoscaling").register_scalable_target(
            ServiceNamespace="dynamodb", ResourceId="table/orders", **dimension, MinCapacity=1, MaxCapacity=20
        )
    more = {"ReadCapacityUnits": 9, "WriteCapacityUnits": 5}
    world.aws("dynamodb").update_table(TableName="orders", ProvisionedThroughput=more)
    world.live(2)
    a_day_later(world, key)
    settings = world.user_state.states([key])[key].current.baseline.settings
    assert (settings["ProvisionedThroughput"], reported(world, key)) == (more, [])


def test_a_read_that_is_denied_is_said_and_holds_up_nothing(world):
    allow = world.fail("GetPolicy", "AccessDeniedException")
    settled(world, function())
    assert (world.state(API), condition(world, API)) == ("Ready", ("Unknown", "Unreadable"))
    assert "GetPolicy: AccessDeniedException" in world.condition(API, "UndeclaredChange")["message"]
    allow()
    world.cli("sync", "function/api")
    assert (condition(world, API)[0], reported(world, API)) == ("False", [])


@pytest.mark.parametrize(
    "folder", [each.name for each in sorted((ROOT / "examples").glob("*/")) if each.name != "broker"]
)
@pytest.mark.parametrize("world", [{"on_ministack": (*BEYOND_MOTO, "iam")}], indirect=True, ids=[""])
def test_each_example_goes_through_a_resync_with_no_report(world, folder):
    world.redeploy(cloud_control_types=TYPES)
    world.cli("apply", "-f", str(ROOT / "examples" / folder), "--wait", "--timeout", "3000")
    world.now += FULL_READ_SECONDS
    world.live(3)
    states = world.user_state.states(world.row_keys())
    assert {each.current.baseline.read_at > world.now - 600 for each in states.values()} == {True}
    assert {key: found for key in states if (found := world.condition(key, "UndeclaredChange"))} == {}


def test_a_secret_that_a_baseline_has_in_clear_is_hidden_and_is_no_change(world, monkeypatch):
    def tag(**tags):
        world.aws("sqs").tag_queue(**world.url(), Tags=tags)
        world.live(2)

    settled(world, queue())
    with monkeypatch.context() as earlier:
        earlier.setattr("undrift.drivers.sdk.undeclared.settings.is_sensitive", lambda *_: False)
        tag(DB_PASS="first-horse", MYSQL_PWD="first-horse")
        world.cli("accept", "queue/jobs")
        tag(MYSQL_PWD="second-horse")
    assert "first-horse" in json.dumps(world.record(JOBS))
    before = reported(world, JOBS)
    a_day_later(world, JOBS)
    assert ("horse" in json.dumps(world.record(JOBS)), reported(world, JOBS)) == (False, before)
    tag(MYSQL_PWD="first-horse")
    assert reported(world, JOBS)[len(before) :] == [("spec.tags.MYSQL_PWD", "<redacted>", "<redacted>", False, USER)]
    assert condition(world, JOBS) == ("False", "NoChange")
