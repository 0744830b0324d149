"""A plan and the history show what differs, and cut nothing that matters."""

import json

import pytest

from tests.support import catalog
from tests.support.manifests import (
    ACCOUNT,
    RETAIN,
    bucket,
    function,
    group,
    inline,
    machine,
    package,
    queue,
    role,
    sha256,
    vpc,
)
from undrift.diff.changes import HISTORY_BYTES, FieldChange
from undrift.diff.spelling import as_in_manifest
from undrift.drivers.registry import KINDS

ADMINISTRATOR = {"Effect": "Allow", "Action": "*", "Resource": "*"}


def statement(number, **members):
    resource = f"arn:aws:s3:::a-rather-long-bucket-name-{number}/*"
    return {"Sid": f"S{number}", "Effect": "Allow", "Action": ["s3:GetObject"], "Resource": resource} | members


def document(*statements):
    return json.dumps({"Version": "2012-10-17", "Statement": statements}, indent=2)


def with_policy(*statements):
    return role(inlinePolicies={"edited": document(*statements), "untouched": document(statement(99))})


def lines(text):
    return [each.strip() for each in text.splitlines()]


def test_an_appended_statement_is_shown_in_every_form(world):
    eight = [statement(number) for number in range(8)]
    key, edited = world.apply(with_policy(*eight)), with_policy(*eight, ADMINISTRATOR)
    added = json.dumps(ADMINISTRATOR)
    assert world.cli("plan", documents=[edited], expect=2).splitlines() == [
        "~ iam.Role/app: to update",
        "    spec.inlinePolicies.edited:  (your change)",
        "      ~ Statement:",
        f"        + {added}",
        "    calls: PutRolePolicy",
        "Plan: 1 to update.",
    ]
    assert f"```diff\n~ Statement:\n+   {added}\n```" in world.cli(
        "plan", "-o", "markdown", documents=[edited], expect=2
    )
    (planned,) = world.planned(edited, expect=2)
    (change,) = planned["changes"]
    assert [json.loads(change[side])["Statement"] for side in ("found", "declared")] == [eight, [*eight, ADMINISTRATOR]]
    assert json.loads(planned["calls"][0]["params"]["PolicyDocument"])["Statement"] == [*eight, ADMINISTRATOR]
    world.apply(edited)
    (kept,) = world.history(key)[-1]["changes"]
    assert [json.loads(kept[side]) for side in ("before", "after")] == [
        {"Statement": []},
        {"Statement": [ADMINISTRATOR]},
    ]
    assert '+ {"Action": "*", "Effect": "Allow", "Resource": "*"}' in world.cli("history", "role/app")


def test_one_action_is_shown_in_its_statement_whatever_the_order_and_spelling(world):
    world.apply(with_policy(statement(1), statement(2), statement(3)))
    respelt = statement(3, Action="S3:GetObject")
    edited = with_policy(respelt, statement(2, Action=["s3:PutObject", "s3:GetObject"]), statement(1))
    shown = lines(world.cli("plan", documents=[edited], expect=2))
    assert shown[3].startswith('~ {"Sid": "S2", "Effect": "Allow", "Resource": ')
    assert (shown[4:6], len(shown)) == (["~ Action:", '+ "s3:PutObject"'], 8)


def test_a_rule_is_shown_in_words(world):
    def allowing(*ports):
        rules = [
            {"ipProtocol": "tcp", "fromPort": p, "toPort": p, "ipRanges": [{"cidrIP": "0.0.0.0/0"}]} for p in ports
        ]
        return group(ingressRules=rules)

    assert '+ "tcp 443 from 0.0.0.0/0"' in world.cli("plan", documents=[vpc(), allowing(443)], expect=2)
    world.apply(vpc(), allowing(80, 443))
    shown = lines(world.cli("plan", documents=[allowing(22, 443)], expect=2))
    assert shown[2:4] == ['- "tcp 80 from 0.0.0.0/0"', '+ "tcp 22 from 0.0.0.0/0"']
    assert "443" not in str(shown)


def test_code_is_shown_as_a_hash_and_a_size(world):
    one, two = (f'"sha256 {sha256(each)}, {len(package(each))} bytes"' for each in ("one", "three"))
    assert f"spec.code.zipFile: (none) -> {one}" in world.cli("plan", documents=[function()], expect=2)
    world.apply(function())
    assert f"spec.code: {one} -> {two}" in world.cli("plan", documents=[function(code=inline("three"))], expect=2)


def test_an_order_that_matters_is_a_change(world):
    def choosing(*words):
        choices = [{"Variable": "$.a", "StringEquals": each, "Next": "End"} for each in words]
        states = {"Pick": {"Type": "Choice", "Choices": choices}, "End": {"Type": "Succeed"}}
        return machine(definition=json.dumps({"StartAt": "Pick", "States": states}))

    world.apply(choosing("a", "b"))
    shown = lines(world.cli("plan", documents=[choosing("b", "a")], expect=2))
    assert [each[0] for each in shown if "StringEquals" in each] == ["+", "-"]


def test_one_edited_item_of_a_long_list_is_shown_alone(world):
    def expiring(edited):
        rules = [
            {
                "id": f"r{n}",
                "status": "Enabled",
                "filter": {"prefix": f"{n}/"},
                "expiration": {"days": 1 if n == edited else 9},
            }
            for n in range(40)
        ]
        return bucket(lifecycle={"rules": rules})

    world.apply(expiring(None))
    shown = lines(world.cli("plan", documents=[expiring(17)], expect=2))
    assert ('"id": "r17"' in shown[2], shown[3:5]) == (True, ["~ expiration:", "~ days: 9 -> 1"])
    assert str(shown).count('"id"') == 1


def test_a_long_value_is_whole_in_a_plan_also_for_a_broker(world):
    world.apply(catalog.broker(), catalog.instance(parameters={"a": "x" * 900}))
    shown = world.cli("plan", documents=[catalog.instance(parameters={"a": "x" * 900, "z": "end"})], expect=2)
    assert ('+ z: "end"' in shown, "xxx" in shown) == (True, False)
    long = "y" * 900 + "end"
    assert long in world.cli("plan", documents=[function(environment={"variables": {"A": long}})], expect=2)


def test_the_history_keeps_to_its_limit_and_says_what_it_cut(world):
    key = world.apply(machine(result="a" * 30_000 + "old" + "b" * 30_000))
    world.apply(machine(result="a" * 30_000 + "new" + "b" * 30_000))
    (change,) = world.history(key)[-1]["changes"]
    assert ("aold" in change["before"], "anew" in change["after"], change["truncated"]) == (True, True, True)
    assert len(json.dumps(change)) <= HISTORY_BYTES


def test_a_secret_in_a_policy_does_not_hide_a_grant_beside_it(world):
    world.aws("ssm").put_parameter(Name="/undrift/default/id", Value="marker", Type="SecureString")
    guarded = statement(1, Condition={"StringEquals": {"aws:userid": "{{resolve:ssm-secure:/undrift/default/id}}"}})
    key = world.apply(with_policy(guarded))
    shown = world.cli("plan", documents=[with_policy(guarded, ADMINISTRATOR)], expect=2)
    assert '+ {"Action": "*", "Effect": "Allow", "Resource": "*"}' in shown
    world.apply(with_policy(guarded, ADMINISTRATOR))
    assert "marker" not in shown + str(world.history(key))


@pytest.mark.parametrize("safeguard", [RETAIN, {"undrift/protect": "true"}, {"helm.sh/resource-policy": "keep"}])
def test_taking_a_safeguard_away_is_a_change(world, safeguard):
    world.apply(queue(annotations=safeguard))
    ((name, value),) = safeguard.items()
    assert f'metadata.annotations[{name}]: "{value}" -> (none)' in world.cli("plan", documents=[queue()], expect=2)


def test_null_is_a_value(world):
    def passing(**members):
        return machine(
            definition=json.dumps({"StartAt": "A", "States": {"A": {"Type": "Pass", "End": True, **members}}})
        )

    world.apply(passing(ResultPath="$.a"))
    shown = lines(world.cli("plan", documents=[passing(ResultPath=None, OutputPath=None)], expect=2))
    assert {'~ ResultPath: "$.a" -> null', "+ OutputPath: null"} <= set(shown)


def test_a_plan_shows_what_a_rule_loses_when_it_is_written_whole(world):
    def replicated(**members):
        rule = {"destination": {"bucket": "arn:aws:s3:::other"}, "filter": {"prefix": "a"}, **members}
        rules = [rule | {"deleteMarkerReplication": {"status": "Disabled"}}]
        replication = {"role": f"arn:aws:iam::{ACCOUNT}:role/copier", "rules": rules}
        return bucket(versioning={"status": "Enabled"}, replication=replication)

    world.apply(replicated(status="Enabled", id="copy", priority=7))
    shown = lines(world.cli("plan", documents=[replicated(status="Disabled")], expect=2))
    world.apply(replicated(status="Disabled"))
    (rule,) = world.aws("s3").get_bucket_replication(Bucket="files")["ReplicationConfiguration"]["Rules"]
    assert (rule.get("ID"), rule.get("Priority")) != ("copy", 7)
    assert {'- id: "copy"', "- priority: 7"} <= set(shown)


def test_a_plan_does_not_show_a_member_as_lost_if_the_write_keeps_it():
    replicas = KINDS["dynamodb.Table"].schema.fields["Replicas"].type
    declared = {"RegionName": "eu-west-1", "ProvisionedThroughputOverride": {"ReadCapacityUnits": 5}}
    found = declared | {"KMSMasterKeyId": "key", "TableClassOverride": "STANDARD_INFREQUENT_ACCESS"}
    change = FieldChange("spec.tableReplicas", found=[found], declared=[declared], type=replicas)
    (shown,), _ = as_in_manifest(change)
    assert list(shown) == ["regionName", "provisionedThroughputOverride", "tableClassOverride"]
