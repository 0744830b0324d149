import json

import pytest

from tests.examples.ecr import repository_of
from tests.examples.kms import ROOT, alias_of, key_of_app, key_policy, usable_by
from tests.support.manifests import ACCOUNT, ROLE_ARN, function, queue, ref, within
from undrift.drivers.sdk.kms import key_id, without_arn
from undrift.drivers.sdk.kms.key_policy import may_block_reads

ADMIN = ROOT | {"Principal": {"AWS": ROLE_ARN}}
DAY = 86_400


@pytest.fixture
def world(ministack_world):
    ministack_world.share_the_clock()
    return ministack_world


def keys(world):
    kms = world.aws("kms")
    return [kms.describe_key(KeyId=each["KeyId"])["KeyMetadata"] for each in kms.list_keys()["Keys"]]


def taking(policy, **fields):
    return {"services.k8s.aws/adoption-fields": json.dumps(fields), **policy}


ADOPT, OBSERVE = {"services.k8s.aws/adoption-policy": "adopt"}, {"undrift/mode": "observe"}


def test_other_kinds_refer_to_a_key_by_its_arn_or_its_id_and_hold_up_its_delete(world):
    encrypted = repository_of(encryptionConfiguration={"encryptionType": "KMS", "kmsKeyRef": ref("app")})
    documents = (encrypted, function(kmsKeyRef=ref("app")), queue(kmsMasterKeyRef=ref("app")), key_of_app())
    rows = [world.push(each) for each in documents]
    world.run(90)
    assert {world.state(each) for each in rows} == {"Ready"}
    (key,), sent = keys(world), {each.operation: each.params for each in world.take_writes()}
    assert sent["CreateRepository"]["encryptionConfiguration"]["kmsKey"] == key["Arn"]
    assert sent["CreateFunction"]["KMSKeyArn"] == key["Arn"]
    assert sent["CreateQueue"]["Attributes"]["KmsMasterKeyId"] == key["KeyId"]
    world.delete(rows[-1])
    assert (world.state(rows[-1]), world.writes()) == ("Waiting: InUse", [])


@pytest.mark.parametrize(
    ("annotations", "days"), [(None, 30), ({"kms.services.k8s.aws/pending-window-in-days": "7"}, 7)]
)
def test_a_delete_has_the_longest_window_unless_the_manifest_shortens_it(world, annotations, days):
    world.delete(world.apply(key_of_app(annotations)))
    assert round((keys(world)[0]["DeletionDate"].timestamp() - world.now) / DAY) == days


def test_a_key_that_someone_disables_or_deletes_is_reported_until_they_bring_it_back(world):
    row, kms = world.apply(key_of_app(tags=[{"tagKey": "team", "tagValue": "a"}])), world.aws("kms")
    named = {"KeyId": world.status(row)["keyID"]}
    world.now += 100
    world.writes()
    kms.schedule_key_deletion(**named)
    world.run()
    assert world.state(row) == "Terminal: Missing"
    assert f"cancel-key-deletion --key-id {named['KeyId']}" in world.condition(row)["message"]
    kms.cancel_key_deletion(**named)
    world.run()
    assert world.state(row) == "Waiting: Disabled"
    kms.enable_key(**named)
    world.run()
    assert (world.state(row), world.writes(), len(keys(world))) == ("Ready", [], 1)


def test_a_denied_call_keeps_the_key_and_a_denied_read_is_not_taken_for_a_delete(world):
    allow = world.fail("EnableKeyRotation", "AccessDeniedException")
    row = world.apply(key_of_app(enableKeyRotation=True))
    assert "denied EnableKeyRotation" in world.condition(row)["message"]
    allow()
    allow = world.fail("DescribeKey", "AccessDeniedException")
    world.live(2)
    assert "denied DescribeKey" in world.condition(row)["message"]
    allow()
    world.live(6)
    assert (world.state(row), len(keys(world))) == ("Ready", 1)


def test_other_keys_that_deny_the_search_do_not_stop_a_create(world):
    world.aws("kms").create_key()
    world.fail("ListResourceTags", "AccessDeniedException", times=1)
    assert world.state(world.apply(key_of_app())) == "Ready"


def test_respelt_principals_are_not_drift_and_grants_stay(world):
    principals = {"AWS": [ACCOUNT, ROLE_ARN, "arn:aws:iam::111122223333:root"]}
    row, kms = world.apply(key_of_app(policy=key_policy(ROOT | {"Principal": principals}))), world.aws("kms")
    named = {"KeyId": world.status(row)["keyID"]}
    kms.create_grant(**named, GranteePrincipal=ROLE_ARN, Operations=["Decrypt"])
    world.assert_settled(row)
    world.apply(key_of_app(policy=usable_by("sns")))
    assert (world.writes(), len(kms.list_grants(**named)["Grants"])) == (["PutKeyPolicy"], 1)


@pytest.mark.parametrize(
    ("statements", "blocks"),
    [
        ([ROOT], False),
        ([ADMIN | {"Action": ["kms:Put*", "kms:Describe*", "kms:Get*", "kms:List*"]}], False),
        ([ADMIN | {"Action": "kms:PutKeyPolicy"}, ROOT], False),
        ([ROOT, ADMIN | {"Effect": "Deny", "Action": "kms:Decrypt"}], False),
        ([ROOT | {"Action": "kms:PutKeyPolicy"}], True),
        ([ROOT, ROOT | {"Effect": "Deny", "Principal": "*", "Action": "kms:Describe*"}], True),
        ([ROOT, {"Effect": "Deny", "Principal": "*", "NotAction": "kms:PutKeyPolicy", "Resource": "*"}], True),
    ],
)
def test_whoever_may_change_the_policy_must_be_able_to_read_the_key(statements, blocks):
    assert may_block_reads(key_policy(*statements)) == blocks


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"bypassPolicyLockoutSafetyCheck": True}, "add kms.lockout to undrift:allow"),
        ({"policy": key_policy(ROOT | {"Action": "kms:PutKeyPolicy"})}, "add kms.lockout to undrift:allow"),
        ({"policy": key_policy(ROOT | {"Action": "kms:Decrypt"})}, "allow kms:* to the account's root"),
        ({"keySpec": "HMAC_256", "keyUsage": "GENERATE_VERIFY_MAC", "enableKeyRotation": True}, "needs the keySpec"),
        ({"origin": "EXTERNAL_KEY_STORE"}, "make the key and adopt it"),
    ],
)
def test_a_lockout_or_a_mistake_is_named_and_makes_no_key(world, spec, words):
    world.redeploy(allow=[])
    row = world.apply(key_of_app(**spec))
    assert world.state(row).startswith("Terminal")
    assert (words in world.condition(row)["message"], keys(world)) == (True, [])


def test_a_primary_keys_replicas_block_its_delete(world):
    row = world.apply(key_of_app(multiRegion=True))
    world.aws("kms").replicate_key(KeyId=world.status(row)["keyID"], ReplicaRegion="eu-west-1")
    world.delete(row)
    assert "it has replicas in eu-west-1" in world.condition(row)["message"]


def test_the_stacks_key_cannot_be_adopted_observed_or_given_an_alias(world):
    key = world.aws("kms").create_key()["KeyMetadata"]
    world.aws("kms").create_alias(AliasName="alias/stack", TargetKeyId=key["KeyId"])
    world.redeploy(kms_key_arn=key["Arn"])
    for document in (
        key_of_app(taking(ADOPT, keyID=key["KeyId"])),
        key_of_app(taking(OBSERVE, arn=key["Arn"])),
        alias_of(targetKeyID=key["Arn"]),
    ):
        assert "for undrift's own stack alone" in world.condition(world.apply(document))["message"]
    assert world.state(world.apply(key_of_app(taking(ADOPT, keyID="alias/stack")))) == "Terminal: InvalidManifest"
    assert [each for each in world.sent if each.service == "kms"] == []


def test_an_alias_needs_its_namespaces_own_key_and_goes_before_it(world):
    world.redeploy(adopt_namespaces=[], cross_namespace_references={})
    key, alias = world.apply(key_of_app()), world.apply(alias_of(name="shop/app", targetKeyRef=ref("app")))
    world.assert_settled(alias)
    assert world.status(alias)["ackResourceMetadata"]["arn"].endswith(":alias/shop/app")
    other = world.apply(within("other", alias_of(name="mine", targetKeyID=world.status(key)["keyID"])))
    world.live(1)
    assert (world.state(other), world.writes()) == ("Terminal: NotAllowed", [])
    world.delete(key, alias)
    world.live(2)
    assert world.writes() == ["DeleteAlias", "ScheduleKeyDeletion"]


def test_only_without_arn_shortens_the_arn_of_an_alias():
    key, alias = (f"arn:aws:kms:eu-west-1:111122223333:{each}" for each in ("key/1234", "alias/key/data"))
    assert [key_id(each) for each in (key, "1234", alias)] == ["1234", "1234", alias]
    assert [without_arn(each) for each in (key, "1234", alias)] == ["1234", "1234", "alias/key/data"]
