"""The commands that need a deployment, on Cloud Control's types."""

import json

import pytest

from tests.support.cloud_control import (
    CLIENT,
    CONNECTION,
    POOL,
    SCHEDULE,
    STREAM,
    TYPES,
    connection,
    patches,
    pool,
    schedule,
    stream,
)
from tests.support.manifests import queue

PRUNE = ("--set", "shop", "--prune")
API_KEY = "spec.properties.AuthParameters.ApiKeyAuthParameters.ApiKeyValue"


@pytest.fixture(autouse=True)
def _enabled(world):
    world.redeploy(cloud_control_types=TYPES)


def apply(world, *documents, options=(), expect=0):
    return world.cli("apply", "--wait", "--yes", *options, documents=documents, expect=expect)


def imported(world, *arguments, expect=0):
    return json.loads(world.cli("import", *arguments, "-o", "json", expect=expect))["items"]


def pool_ids(world):
    return [each["Id"] for each in world.aws("cognito-idp").list_user_pools(MaxResults=9)["UserPools"]]


def streams(world):
    return world.aws("kinesis").list_streams()["StreamNames"]


def test_get_describe_and_export_show_the_type_and_select_by_it(world):
    apply(world, stream(), pool(), queue())
    assert [line.split()[1] for line in world.cli("get").splitlines()] == ["TYPE", STREAM, POOL, "-"]
    assert "TYPE" not in world.cli("get", "queue")
    assert json.loads(world.cli("get", STREAM, "--query", "items[].metadata.name")) == ["clicks"]
    facts = [line.split() for line in world.cli("describe", "resource/users").splitlines()]
    assert facts[1:3] == [["Type:", POOL], ["Identifier:", *pool_ids(world)]]
    (exported,) = json.loads(world.cli("export", POOL, "-o", "json"))["items"]
    assert list(exported["spec"].items()) == list(pool()["spec"].items())
    world.cli("plan", documents=[exported])


def test_a_plan_shows_the_type_and_what_cannot_be_read_back_even_when_nothing_changes(world):
    (item,) = world.planned(connection("key"), expect=2)
    assert (item["action"], item["type"], item["notReadBack"]) == ("create", CONNECTION, [API_KEY])
    apply(world, connection("key"))
    for form in ("text", "markdown"):
        shown = world.cli("plan", "-o", form, documents=[connection("key")]).replace("`", "")
        assert f"({CONNECTION}): unchanged; {API_KEY} cannot be read back" in " ".join(shown.split())


def test_what_is_imported_plans_clean_and_has_no_secret_or_read_only_property(world):
    world.aws("kinesis").create_stream(StreamName="same", ShardCount=3)
    world.aws("cognito-idp").create_user_pool(PoolName="same")
    world.aws("events").create_connection(**connection("hunter2")["spec"]["properties"])
    apply(world, schedule())
    world.writes()
    documents = {each["metadata"]["name"]: each for each in imported(world, "resource")}
    assert {"kinesis-stream-same", "cognito-userpool-same", "events-connection-partner"} <= documents.keys()
    assert documents["kinesis-stream-same"]["spec"]["properties"]["ShardCount"] == 3
    assert [word for word in ("hunter2", '"Arn"', "nightly") if word in world.printed.out] == []
    assert f"skipped {SCHEDULE} nightly: it has a manifest already" in world.printed.err
    assert "AWS does not show AuthParameters" in world.printed.err
    assert {each["action"] for each in world.planned(*documents.values(), expect=0)} == {"none"}
    apply(world, *documents.values())
    assert (world.writes(), {world.state(key) for key in world.row_keys()}) == ([], {"Ready"})


def test_managing_what_was_imported_only_tags_it(world):
    world.aws("kinesis").create_stream(StreamName="old", ShardCount=3)
    (document,) = imported(world, STREAM)
    del document["metadata"]["annotations"]["undrift/mode"]
    apply(world, document)
    assert [[each["path"] for each in patch] for patch in patches(world)] == [["/Tags"]]


def test_a_type_that_cannot_be_listed_is_imported_by_its_identifier(world):
    cognito = world.aws("cognito-idp")
    pool_id = cognito.create_user_pool(PoolName="users")["UserPool"]["Id"]
    made = cognito.create_user_pool_client(UserPoolId=pool_id, ClientName="web", GenerateSecret=True)["UserPoolClient"]
    assert imported(world, CLIENT, expect=1) == []
    assert "--identifier 'UserPoolId|ClientId'" in world.printed.err
    (document,) = imported(world, CLIENT, "--identifier", f"{pool_id}|{made['ClientId']}")
    assert made["ClientSecret"] not in world.printed.out + world.printed.err
    assert document["spec"]["properties"]["ClientName"] == "web"
    world.cli("plan", documents=[document])
    for wrong in (made["ClientId"], f"{pool_id}|absent"):
        assert imported(world, CLIENT, "--identifier", wrong, expect=1) == []
        assert "an identifier is UserPoolId|ClientId" in world.printed.err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["import", "AWS::Athena::WorkGroup"], "add it to undrift:cloudControlTypes"),
        (["import", "queue", "--identifier", "jobs"], "--identifier needs a type"),
        (["describe", f"{STREAM}/clicks"], "resource/NAME"),
    ],
)
def test_a_type_in_the_wrong_place_is_explained(world, arguments, words):
    world.cli(*arguments, expect=1)
    assert words in world.printed.err


def test_adopt_takes_the_identifier_from_the_status_in_the_file(world):
    pool_id = world.aws("cognito-idp").create_user_pool(PoolName="users")["UserPool"]["Id"]
    apply(world, pool(), options=["--adopt"], expect=1)
    assert "--adopt needs status.identifier" in world.printed.err
    apply(world, pool() | {"status": {"identifier": pool_id}}, options=["--adopt"])
    assert pool_ids(world) == [pool_id]


def test_whether_a_row_holds_data_goes_by_its_resources_type_even_after_an_edit_of_the_type(world):
    apply(world, stream(), schedule(), options=PRUNE)
    apply(world, schedule("clicks"), stream("nightly"), options=PRUNE, expect=3)
    items = world.planned(queue(), options=PRUNE, expect=2)[1:]
    assert [(each["type"], each["holdsData"]) for each in items] == [(STREAM, True), (SCHEDULE, False)]
    said = [world.cli("delete", f"resource/{name}", "--yes", "--wait") for name in ("clicks", "nightly")]
    assert (["holds data" in each for each in said], streams(world)) == ([True, False], [])


def test_only_a_type_without_data_is_replaced(world):
    apply(world, stream(), schedule())
    replace = {"undrift/update-policy": "replace"}
    items = world.planned(stream(annotations=replace, Name="b"), schedule(annotations=replace, Name="b"), expect=3)
    assert [each["action"] for each in items] == ["terminal", "recreate"]


def test_a_renamed_manifest_keeps_its_resource(world):
    apply(world, stream(), pool(), options=PRUNE)
    before, renamed = pool_ids(world), stream("events", Name="clicks")
    apply(world, renamed, pool("people", UserPoolName="users"), options=PRUNE, expect=1)
    assert "add the annotation undrift/moved-from: users" in world.printed.err
    world.writes()
    apply(world, renamed, pool("people", {"undrift/moved-from": "users"}, UserPoolName="users"), options=PRUNE)
    world.live(2)
    assert [key.rpartition("/")[2] for key in world.row_keys()] == ["events", "people"]
    assert (pool_ids(world), streams(world), world.writes_beyond_tags()) == (before, ["clicks"], [])


def test_a_resource_of_another_type_is_never_taken_for_the_same_one(world):
    apply(world, stream(), options=PRUNE)
    items = world.planned(schedule(Name="clicks"), options=PRUNE, expect=2)
    assert [each["action"] for each in items] == ["create", "delete"]
    apply(world, schedule(annotations={"undrift/moved-from": "clicks"}), expect=1)
    assert f"which is an {STREAM}" in world.printed.err
    assert [each["action"] for each in world.planned(stream("twin", Name="clicks"), expect=3)] == ["conflict"]


def test_a_rollback_and_the_history_name_the_property(world):
    apply(world, stream(RetentionPeriodHours=24))
    apply(world, stream(RetentionPeriodHours=48))
    assert "spec.properties.RetentionPeriodHours: 24 -> 48" in world.cli("history", "resource/clicks")
    shown = world.cli("rollback", "resource/clicks", "--yes", "--wait")
    assert "spec.properties.RetentionPeriodHours: 48 -> 24" in shown
    assert world.aws("kinesis").describe_stream(StreamName="clicks")["StreamDescription"]["RetentionPeriodHours"] == 24


def test_a_pause_holds_a_repair_and_resume_shows_it(world):
    apply(world, stream(RetentionPeriodHours=72))
    world.cli("pause", "resource/clicks")
    world.aws("kinesis").decrease_stream_retention_period(StreamName="clicks", RetentionPeriodHours=24)
    world.writes()
    world.live(2)
    assert world.writes() == []
    assert "RetentionPeriodHours" in world.cli("resume", "resource/clicks", "--yes")
    assert [[each["value"] for each in patch] for patch in patches(world)] == [[72]]
