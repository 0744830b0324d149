"""The desired table's contract, for writers that are not the CLI."""

import base64
import hashlib
import io
import json
import random
import zipfile

import pytest
from boto3.dynamodb.types import TypeSerializer

from tests.support.manifests import bucket, function, key_of, package, queue, ref, role
from undrift.manifest.reading import MAX_BYTES
from undrift.model.values import canonical

KEY = key_of(queue())
TEXT = {"S": json.dumps(queue())}


def nested(levels):
    return {"a": nested(levels - 1)} if levels else "x"


def test_a_map_and_a_string_are_the_same_version_which_a_writer_can_work_out(world):
    document = function(timeout=9, publish=False)
    key = world.apply(document)
    world.writes()
    document["spec"]["code"]["zipFile"], stored = package(), json.loads(json.dumps(function(timeout=9, publish=False)))
    world.put(key, manifest=TypeSerializer().serialize(document), delete={"BOOL": False}, author={"S": "me"})
    text = json.dumps(stored, sort_keys=True, separators=(",", ":"))
    assert world.status(key)["observedVersion"] == hashlib.sha256(text.encode()).hexdigest()[:16]
    assert world.item(key, "status")["ready"] == {"BOOL": True}
    world.assert_settled(key)


@pytest.mark.parametrize(
    ("key", "attributes", "message"),
    [
        (KEY, {}, "no manifest attribute"),
        (KEY, {"manifest": {"S": "kind: Queue"}}, "not valid JSON"),
        (KEY, {"manifest": {"S": '{"kind": "Queue", "kind": "Role"}'}}, "appears twice"),
        (KEY, {"manifest": {"S": "[" * 100_000}}, "nested too deeply"),
        (KEY, {"manifest": {"S": "[]"}}, "must be a mapping"),
        (KEY, {"manifest": {"N": "5"}}, "must be a mapping"),
        (KEY, {"manifest": {"B": b"\xff"}}, "must be a mapping"),
        (KEY, {"manifest": {"M": {}}}, "apiVersion: is required"),
        (KEY, {"manifest": {"S": json.dumps({**queue(), "spec": [1]})}}, "spec: expected a mapping"),
        (KEY, {"manifest": {"S": json.dumps(queue(delaySecond="1"))}}, "did you mean delaySeconds?"),
        (KEY, {"manifest": {"S": json.dumps(queue(policy=nested(40)))}}, "30 levels"),
        (KEY, {"manifest": {"S": json.dumps(queue(tags={"a": "x" * 360_000}))}}, "limit is 350 KB"),
        (KEY, {"manifest": TEXT, "delete": {"S": "true"}}, "delete: must be of type BOOL"),
        ("default/sqs.Queue/other", {"manifest": TEXT}, f"whose id is {KEY}"),
        (" ", {"manifest": TEXT}, "id: must have the form"),
        ("jobs \u2603", {"manifest": TEXT}, "id: must have the form"),
        ("default/sqs.Qeue/jobs", {"manifest": {"S": json.dumps({**queue(), "kind": "Qeue"})}}, "no kind sqs.Qeue"),
    ],
)
def test_a_malformed_row_is_terminal_names_its_fault_and_can_be_deleted(world, key, attributes, message):
    world.put(key, **attributes)
    other = world.apply(queue("fine"))
    assert (world.state(key), world.state(other)) == ("Terminal: InvalidManifest", "Ready")
    assert message in world.condition(key)["message"]
    assert world.item(key, "status")["ready"] == {"BOOL": False}
    assert (world.writes(), world.loops, world.sweep()) == (["CreateQueue"], {}, [])
    world.delete(key)
    assert [item["id"]["S"] for item in world.items("desired")] == [other]


def test_a_row_that_turns_malformed_leaves_its_resource_alone_and_recovers(world):
    key = world.apply(queue(delaySeconds="1"))
    world.writes()
    world.put(key, manifest={"S": "{"})
    world.run()
    assert (world.state(key), world.writes()) == ("Terminal: InvalidManifest", [])
    assert world.status(key)["queueARN"].endswith(":jobs")
    world.assert_settled(world.apply(queue(delaySeconds="1")))


def test_a_manifest_of_nearly_the_largest_size_works(world):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("noise", random.Random(0).randbytes(261 * 1024))
    document = function(code={"zipFile": base64.b64encode(archive.getvalue()).decode()})
    assert 348 * 1024 < len(json.dumps(document)) < 350 * 1024
    key = world.apply(document)
    assert len(json.dumps(world.record(key), separators=(",", ":"))) < 2000
    world.assert_settled(key)


def test_a_row_with_a_reserved_id_gets_no_reconcile(world):
    world.put("#sweep", manifest=TEXT)
    world.put(f"{KEY}#pause", manifest=TEXT)
    world.run()
    assert (world.items(), world.sweep()) == ([], [])


def test_warn_lets_an_unknown_field_through_and_the_status_says_so(world):
    world.put(KEY, manifest={"S": json.dumps(queue(novelty="1"))}, validate={"S": "warn"})
    world.run()
    assert "spec.novelty" in world.condition(KEY)["message"]
    world.assert_settled(KEY)


def test_no_condition_vouches_for_a_version_that_has_not_been_seen(world):
    key = world.apply(queue())
    world.push(queue(delaySeconds="1"))
    assert [world.condition(key, type_)["status"] for type_ in ("Ready", "ACK.ResourceSynced")] == ["False", "False"]


def test_a_condition_keeps_its_transition_time_until_it_changes(world):
    key = world.apply(queue())
    before = {each["type"]: each["lastTransitionTime"] for each in world.status(key)["conditions"]}
    world.now += 100
    world.apply(queue(delaySeconds="1"))
    after = {each["type"]: each["lastTransitionTime"] for each in world.status(key)["conditions"]}
    assert {type_ for type_ in before if before[type_] != after[type_]} == {"Ready", "ACK.ResourceSynced"}
    assert len(after) == 7


def test_the_record_of_the_largest_manifest_fits_in_its_item(world):
    """It has as many values as a manifest of that size can hold, and no two are alike."""

    def rule(n):
        tags = [{"key": f"{n:x}{letter}", "value": f"{letter}{n:x}"} for letter in "ghijklmno"]
        return {"id": f"{n:x}", "status": "Enabled", "filter": {"and": {"tags": tags}}, "expiration": {"days": n + 1}}

    rules = [rule(n) for n in range(950)]
    document = bucket(lifecycle={"rules": rules})
    assert MAX_BYTES - 30_000 < len(canonical(document)) < MAX_BYTES
    world.fail("PutBucketLifecycleConfiguration", "MalformedXML")
    key = world.apply(document)
    assert (world.state(key), len(world.item(key, "control")["record"]["B"]) < 200_000) == (
        "Terminal: MalformedXML",
        True,
    )


def test_a_bucket_with_900_lifecycle_rules_settles_and_is_edited(world):
    def with_rules(days):
        rule = {"status": "Enabled", "noncurrentVersionExpiration": {"noncurrentDays": 3}, "expiration": {"days": 9}}
        rules = [rule | {"id": f"rule-{n}", "filter": {"prefix": f"tenants/{n}/"}} for n in range(900)]
        return bucket(lifecycle={"rules": [rules[0] | {"expiration": {"days": days}}, *rules[1:]]})

    for days in (1, 2):
        world.assert_settled(world.apply(with_rules(days)))


def test_a_target_that_is_stored_and_not_yet_reconciled_is_not_said_to_lack_a_manifest(world):
    key = world.apply(function(roleRef=ref("app")))
    assert world.condition(key)["message"] == "waiting for default/iam.Role/app to be applied"
    world.push(role())
    world.requests.clear()
    world.request_reconcile(key)
    world.deliver_requests()
    assert world.condition(key)["message"] == "waiting for default/iam.Role/app"
