import itertools
import json

import pytest

from tests.examples.dynamodb import auto_scale, definitions, index, keys, stream, table, units
from tests.examples.example import found
from tests.support.event_rules import matches_a_rule
from tests.support.iam import uncovered
from tests.support.local_aws import error
from tests.support.manifests import ACCOUNT, RETAIN, annotated, policy
from tests.support.pipeline import SETTINGS
from tests.support.world import BEYOND_MOTO, World
from undrift.config.event_rules import event_patterns
from undrift.config.permissions import grants_for, grants_to_list, grants_to_read
from undrift.drivers.registry import KINDS
from undrift.manifest.reading import read_manifest
from undrift.model.problems import Invalid
from undrift.triggers.routing import touched_claims

ADOPT = {"services.k8s.aws/adoption-policy": "adopt-or-create"}
ARN = f"arn:aws:dynamodb:us-east-1:{ACCOUNT}:table/orders"
WIDE = {"projectionType": "INCLUDE", "nonKeyAttributes": [f"a{n}" for n in range(20)]}
UPDATES = "GlobalSecondaryIndexUpdates"


@pytest.fixture
def world():
    with World(BEYOND_MOTO) as made:
        calls = []
        made.before_hooks.append(lambda sent: None if sent.is_plumbing else calls.append(sent))
        yield made
    assert {each for sent in calls for each in uncovered(KINDS["dynamodb.Table"], sent)} == set()


def settle(world, document):
    key = world.push(document)
    world.run(300)
    return key


def updates(world, document):
    """The parameters of the calls that bring the table to this manifest."""
    world.writes()
    key = settle(world, document)
    sent = [{name: value for name, value in e.params.items() if name != "TableName"} for e in world.take_writes()]
    world.assert_settled(key)
    return sent


def described(world, region="us-east-1"):
    return (found(world.aws("dynamodb", region).describe_table, TableName="orders") or {}).get("Table")


def change_out_of_band(world, **params):
    world.aws("dynamodb").update_table(TableName="orders", **params)
    world.run(300)


def delete(world, key):
    world.ask_to_delete(key)
    world.run(300)


def capacity(read, write=None):
    return {"ProvisionedThroughput": {"ReadCapacityUnits": read, "WriteCapacityUnits": write or read}}


def provisioned(read=5, annotations=None, **indexes):
    listed = [index(name, "sk", provisionedThroughput=units(*each)) for name, each in indexes.items()]
    return table(annotations=annotations, provisionedThroughput=units(read), globalSecondaryIndexes=listed or None)


def ignoring(paths):
    return {"services.k8s.aws/ignore-field-drift": paths}


def replicated(*replicas, **spec):
    listed = [{"regionName": each} if isinstance(each, str) else each for each in replicas]
    return table(streamSpecification=stream(), tableReplicas=listed, **spec)


def actions(sent, member):
    return [(a, d.get("IndexName") or d["RegionName"]) for e in sent for u in e.get(member, ()) for a, d in u.items()]


def new_key(world, alias=None, region="us-east-1"):
    key = world.aws("kms", region).create_key()["KeyMetadata"]
    if alias:
        world.aws("kms", region).create_alias(AliasName=alias, TargetKeyId=key["KeyId"])
    return key


def test_one_call_creates_it_with_its_tags_and_policy_and_nothing_is_asked_of_it_meanwhile(world):
    granted = policy("dynamodb:GetItem", Principal={"AWS": ACCOUNT})
    stop = world.fail("ListTagsOfResource", "ResourceNotFoundException")
    key = world.push(table(resourcePolicy=granted, onDemandThroughput={"maxReadRequestUnits": -1}, tags={"a": "b"}))
    world.deliver_requests()
    assert world.state(key).startswith("Waiting")
    stop()
    world.request_reconcile(key)
    world.deliver_requests()
    assert world.state(key) == "Waiting: CREATING"
    assert "GetResourcePolicy" not in [each.operation for each in world.sent]
    world.run()
    (create,) = world.take_writes()
    assert {tag["Key"] for tag in create.params["Tags"]} == {"a", "undrift/id", "undrift/uid"}
    assert (create.params["ResourcePolicy"], "OnDemandThroughput" in create.params) == (granted, False)
    world.assert_settled(key)


def test_a_policy_that_nobody_declared_is_removed(world):
    settle(world, table())
    world.writes()
    world.aws("dynamodb").put_resource_policy(ResourceArn=ARN, Policy=policy("dynamodb:Scan", Principal="*"))
    world.run()
    assert world.writes() == ["DeleteResourcePolicy"]


@pytest.mark.reported("warm throughput that is not declared counts as drift")
@pytest.mark.reported("AWS returns a table's attributes in another order, and that counts as drift")
def test_the_order_of_attributes_and_indexes_and_a_warm_throughput_are_no_difference(world):
    def sort_and_warm(reply):
        for part in (reply["Table"], *reply["Table"]["GlobalSecondaryIndexes"]):
            part["WarmThroughput"] = {"ReadUnitsPerSecond": 99_000, "Status": "UPDATING"}
        reply["Table"]["AttributeDefinitions"].sort(key=str)
        reply["Table"]["GlobalSecondaryIndexes"].reverse()

    world.amend("DescribeTable", sort_and_warm)
    indexes = [index("one", "m"), index("two", "a")]
    spec = {"keySchema": keys("z", "a"), "attributeDefinitions": definitions("z", "a", "m")}
    document = table(globalSecondaryIndexes=indexes, **spec)
    assert len(updates(world, document)) == 1
    assert "warm" not in json.dumps(world.status(world.push(document))).lower()


@pytest.mark.reported("adding an index fails because the unchanged capacity is sent with it")
def test_indexes_are_added_one_by_one_with_only_their_attributes_and_then_removed(world):
    def indexed(**by):
        listed = [index(name, attribute, provisionedThroughput=units(1)) for name, attribute in by.items()]
        named = definitions("pk", "sk", *by.values())
        return table(provisionedThroughput=units(5), globalSecondaryIndexes=listed, attributeDefinitions=named)

    settle(world, indexed(old="a"))
    sent = updates(world, indexed(one="b", two="c"))
    assert actions(sent, UPDATES) == [("Create", "one"), ("Create", "two"), ("Delete", "old")]
    assert sent[0].keys() == {"AttributeDefinitions", UPDATES}
    assert sent[0]["AttributeDefinitions"] == [{"AttributeName": "b", "AttributeType": "S"}]


def test_nothing_is_written_while_an_index_backfills(world):
    key = settle(world, provisioned(one=(1,)))
    stop = world.amend(
        "DescribeTable", lambda r: r["Table"]["GlobalSecondaryIndexes"][0].update(IndexStatus="CREATING")
    )
    world.writes()
    settle(world, provisioned(6, one=(1,)))
    assert (world.state(key), world.writes()) == ("Waiting: CREATING", [])
    stop()
    assert updates(world, provisioned(6, one=(1,))) == [capacity(6)]


@pytest.mark.parametrize(
    ("changes", "reason", "words"),
    [
        ({"globalSecondaryIndexes": [index("one", "a", "sk")]}, "IndexChanged", "rename it"),
        (
            {"globalSecondaryIndexes": [index("one", "a", projection={"projectionType": "KEYS_ONLY"})]},
            "IndexChanged",
            "rename it",
        ),
        ({"attributeDefinitions": definitions("pk", "sk", a="N")}, "IndexChanged", "remove that index"),
        ({"attributeDefinitions": definitions("pk", "a", sk="N")}, "CreateOnlyFieldChanged", "type of sk"),
    ],
)
def test_nothing_is_replaced_implicitly(world, changes, reason, words):
    spec = {"globalSecondaryIndexes": [index("one", "a")], "attributeDefinitions": definitions("pk", "sk", "a")}
    key = settle(world, table(**spec))
    world.writes()
    settle(world, table(**spec | changes))
    assert (world.state(key), world.writes()) == (f"Terminal: {reason}", [])
    assert words in world.condition(key)["message"]
    assert updates(world, table(**spec)) == []


def test_no_index_is_built_on_an_attribute_of_the_wrong_type(world):
    def indexed(name, type_):
        return table(globalSecondaryIndexes=[index(name, "a")], attributeDefinitions=definitions("pk", "sk", a=type_))

    settle(world, indexed("old", "S"))
    key = settle(world, indexed("new", "N"))
    assert (world.state(key), world.writes()) == ("Terminal: IndexChanged", ["CreateTable"])
    sent = updates(world, table()) + updates(world, indexed("new", "N"))
    assert actions(sent, UPDATES) == [("Delete", "old"), ("Create", "new")]


def test_an_index_that_no_manifest_ever_listed_is_left_alone(world):
    key = settle(world, table())
    theirs = {"IndexName": "theirs", "KeySchema": [{"AttributeName": "x", "KeyType": "HASH"}]}
    create = [{"Create": theirs | {"Projection": {"ProjectionType": "ALL"}}}]
    change_out_of_band(world, AttributeDefinitions=[{"AttributeName": "x", "AttributeType": "S"}], **{UPDATES: create})
    assert (world.state(key), world.writes()) == ("Ready", ["CreateTable"])


def test_a_switch_of_billing_mode_carries_the_capacity_of_every_index(world):
    settle(world, table(globalSecondaryIndexes=[index("kept", "sk"), index("old", "sk")]))
    switch, *rest = updates(world, provisioned(kept=(2,), new=(3,)))
    both = [{"Update": {"IndexName": name, **capacity(each)}} for name, each in (("kept", 2), ("old", 5))]
    assert switch == {"BillingMode": "PROVISIONED", **capacity(5), UPDATES: both}
    assert actions(rest, UPDATES) == [("Create", "new"), ("Delete", "old")]

    most = {"onDemandThroughput": {"maxReadRequestUnits": 9}}
    switch, limit, _ = updates(world, table(globalSecondaryIndexes=[index("kept", "sk", **most)], **most))
    assert switch == {"BillingMode": "PAY_PER_REQUEST", "OnDemandThroughput": {"MaxReadRequestUnits": 9}}
    assert limit == {UPDATES: [{"Update": {"IndexName": "kept", "OnDemandThroughput": {"MaxReadRequestUnits": 9}}}]}
    updates(world, table(globalSecondaryIndexes=[index("kept", "sk")]))
    assert "OnDemandThroughput" not in str(described(world))


def test_a_mode_that_is_not_declared_is_not_switched_back(world):
    key = settle(world, provisioned(one=(1,)))
    change_out_of_band(world, BillingMode="PAY_PER_REQUEST")
    assert (world.state(key), world.writes()) == ("Terminal: BillingModeDiffers", ["CreateTable"])


def test_a_switch_cannot_take_its_capacity_from_an_ignored_field(world):
    key = settle(world, table())
    settle(world, provisioned(annotations=ignoring("spec.provisionedThroughput")))
    assert (world.state(key), world.writes()) == ("Terminal: CapacityRequired", ["CreateTable"])
    assert len(updates(world, provisioned())) == 1


@pytest.mark.reported("a later update resets a table's ignored capacity")
def test_an_ignored_capacity_that_autoscaling_raised_stays_in_a_later_update(world):
    ignored = ignoring("spec.provisionedThroughput.readCapacityUnits")
    settle(world, provisioned(annotations=ignored))
    change_out_of_band(world, **capacity(50, 5))
    assert updates(world, table(annotations=ignored, provisionedThroughput=units(5, 6))) == [capacity(50, 6)]


@pytest.mark.reported("a later update resets the ignored capacity of one index")
def test_the_same_for_one_index_by_name(world):
    ignored = ignoring("spec.globalSecondaryIndexes[one].provisionedThroughput.readCapacityUnits")
    settle(world, provisioned(annotations=ignored, one=(5,), two=(5,)))
    world.writes()
    change_out_of_band(
        world, **{UPDATES: [{"Update": {"IndexName": name, **capacity(50, 5)}} for name in ("one", "two")]}
    )
    assert [e.params[UPDATES] for e in world.take_writes()] == [[{"Update": {"IndexName": "two", **capacity(5)}}]]
    sent = updates(world, provisioned(annotations=ignored, two=(5,), one=(5, 6)))
    assert sent == [{UPDATES: [{"Update": {"IndexName": "one", **capacity(50, 6)}}]}]


def test_a_refused_decrease_is_retried_and_holds_up_no_index(world):
    key = settle(world, provisioned())
    refusal = 400, error("LimitExceededException", "too many decreases today")
    world.before_hooks.append(lambda sent: refusal if "ProvisionedThroughput" in sent.params else None)
    settle(world, provisioned(1, one=(1,)))
    assert world.state(key) == "Recoverable: LimitExceededException"
    assert len(described(world)["GlobalSecondaryIndexes"]) == 1


def test_a_stream_changes_type_by_way_of_none_and_is_offered_only_while_it_is_on(world):
    def offered():
        return world.user_state.states([key])[key].outputs.values.get("latestStreamARN")

    key = settle(world, table(streamSpecification=stream("KEYS_ONLY")))
    sent = updates(world, table(streamSpecification=stream()))
    assert [each["StreamSpecification"]["StreamEnabled"] for each in sent] == [False, True]
    assert offered() == described(world)["LatestStreamArn"]
    sent = updates(world, table(streamSpecification=stream() | {"streamEnabled": False}))
    assert (sent, offered()) == ([{"StreamSpecification": {"StreamEnabled": False}}], None)


def test_a_stale_read_does_not_have_the_new_stream_disabled(world):
    key = settle(world, table(streamSpecification=stream("KEYS_ONLY")))
    old, stale = described(world), iter(range(2))

    def lag(reply):
        if reply["Table"]["StreamSpecification"].get("StreamViewType") == "NEW_AND_OLD_IMAGES" and next(stale, 9) < 2:
            reply["Table"] = old

    world.amend("DescribeTable", lag)
    assert len(updates(world, table(streamSpecification=stream()))) == 2
    assert (world.state(key), list(stale)) == ("Ready", [])


def test_another_ttl_attribute_waits_out_the_hour_after_the_old_one_is_disabled(world):
    key = settle(world, table(timeToLive={"enabled": True, "attributeName": "old"}))
    until, refusal = world.now + 3600, error("ValidationException", "Time to live has been modified multiple times")

    def too_soon(sent):
        return (
            (400, refusal)
            if sent.params.get("TimeToLiveSpecification", {}).get("Enabled") and world.now < until
            else None
        )

    world.before_hooks.append(too_soon)
    world.writes()
    settle(world, table(timeToLive={"enabled": True, "attributeName": "new"}))
    assert world.take_writes()[0].params["TimeToLiveSpecification"] == {"Enabled": False, "AttributeName": "old"}
    assert world.state(key) == "Waiting: ValidationException"
    world.now = until
    world.run(300)
    world.assert_settled(key)


def test_insights_that_fail_are_terminal_until_a_sync(world):
    def fail(reply):
        if reply["ContributorInsightsStatus"] == "ENABLED" and len(tries) < 2:
            reply.update(ContributorInsightsStatus="FAILED", FailureException={"ExceptionDescription": "no more rules"})

    tries = []
    world.amend("UpdateContributorInsights", tries.append)
    world.amend("DescribeContributorInsights", fail)
    key = settle(world, table(contributorInsights="ENABLE"))
    assert (world.state(key), len(tries)) == ("Terminal: ContributorInsightsFailed", 1)
    assert "no more rules" in world.condition(key)["message"]
    world.sync(key)
    world.assert_settled(key)


def test_a_key_is_the_same_by_id_alias_or_arn_and_an_alias_is_checked_against_kms(world):
    def encrypted(name):
        return table(sseSpecification={"enabled": True, "kmsMasterKeyID": name})

    owned, other = new_key(world, "alias/ours"), new_key(world)
    key = settle(world, encrypted(owned["KeyId"]))
    for name in (owned["Arn"], owned["Arn"].partition("key/")[0] + "alias/ours", "alias/ours"):
        assert updates(world, encrypted(name)) == []
    change_out_of_band(world, SSESpecification={"Enabled": True, "SSEType": "KMS", "KMSMasterKeyId": other["Arn"]})
    assert described(world)["SSEDescription"]["KMSMasterKeyArn"] == owned["Arn"]

    stop = world.fail("DescribeKey", "AccessDeniedException")
    world.sync(key)
    assert world.state(key) == "Recoverable: Unreadable"
    stop()
    assert updates(world, encrypted(None)) == [{"SSESpecification": {"Enabled": True, "SSEType": "KMS"}}]
    assert updates(world, table()) == [{"SSESpecification": {"Enabled": False}}]


def test_replicas_come_after_the_stream_and_indexes_and_go_before_the_stream(world):
    settle(world, table())
    west = {"regionName": "us-west-2", "globalSecondaryIndexes": [{"indexName": "one"}]}
    indexes = {"globalSecondaryIndexes": [index("one", "sk"), index("two", "sk")]}
    sent = updates(world, replicated(west, "eu-west-1", **indexes))
    assert [list(each)[-1] for each in sent] == [UPDATES, UPDATES, "StreamSpecification", *["ReplicaUpdates"] * 2]
    assert sent[3] == {"ReplicaUpdates": [{"Create": {"RegionName": "us-west-2"}}]}
    sent = updates(world, replicated("eu-west-1", "eu-west-2", **indexes))
    assert actions(sent, "ReplicaUpdates") == [("Create", "eu-west-2"), ("Delete", "us-west-2")]
    sent = updates(world, table(**indexes))
    assert [list(each)[-1] for each in sent] == ["ReplicaUpdates", "ReplicaUpdates", "StreamSpecification"]


def test_a_replica_is_sent_only_the_settings_that_differ(world):
    def west(**settings):
        replica = {"regionName": "us-west-2", "kmsMasterKeyID": "alias/west", **settings}
        spec = provisioned(one=(1,), two=(1,))["spec"]
        return replicated(replica, **spec, sseSpecification={"enabled": True, "kmsMasterKeyID": "alias/east"})

    def change(**settings):
        (sent,) = updates(world, west(**settings))
        return {name: value for name, value in sent["ReplicaUpdates"][0]["Update"].items() if name != "RegionName"}

    new_key(world, "alias/east")
    new_key(world, "alias/west", "us-west-2")
    for name in (None, "one", "two"):
        auto_scale(world, "Write", name)
    settle(world, west())
    assert updates(world, west(provisionedThroughputOverride={"readCapacityUnits": 5})) == []
    assert change(tableClassOverride="STANDARD_INFREQUENT_ACCESS").keys() == {"TableClassOverride"}
    assert change() == {"TableClassOverride": "STANDARD"}
    more = {"provisionedThroughputOverride": {"readCapacityUnits": 9}}
    sent = change(globalSecondaryIndexes=[{"indexName": "two", **more}], **more)
    assert sent.keys() == {"ProvisionedThroughputOverride", "GlobalSecondaryIndexes"}


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        ("CREATING", "Waiting: CREATING"),
        ("CREATION_FAILED", "Terminal: CREATION_FAILED"),
        ("REGION_DISABLED", "Waiting: REGION_DISABLED"),
    ],
)
def test_a_replica_that_is_not_active_is_shown_and_the_tables_own_region_is_none(world, state, expected):
    def amend(reply):
        reply["Table"]["Replicas"] = [
            {"RegionName": each, "ReplicaStatus": state} for each in ("us-east-1", "us-west-2")
        ]

    key = settle(world, replicated("us-west-2"))
    world.writes()
    world.amend("DescribeTable", amend)
    world.sync(key)
    assert (world.state(key), world.writes()) == (expected, [])
    assert world.status(key)["replicas"] == [{"regionName": "us-west-2", "replicaStatus": state}]


@pytest.mark.parametrize(("operation", "after"), list(itertools.product(["UpdateTable", "DeleteTable"], [False, True])))
def test_a_delete_takes_the_owned_replicas_first_even_across_a_crash(world, operation, after):
    key = settle(world, replicated("us-west-2", "eu-west-1"))
    world.crash(operation, after)
    delete(world, key)
    world.live(6)
    assert [described(world, each) for each in ("us-east-1", "us-west-2", "eu-west-1")] == [None] * 3
    assert world.item(key, "status") is None


def test_retain_keeps_a_table_whose_delete_has_only_removed_a_replica(world):
    key = settle(world, replicated("us-west-2"))
    world.writes()
    world.ask_to_delete(key)
    world.step()
    assert world.writes() == ["UpdateTable"]
    assert not KINDS["dynamodb.Table"].delete_accepted(world.user_state.states([key])[key].current)
    retained = json.dumps(annotated(replicated("us-west-2"), RETAIN))
    world.once("ListTagsOfResource", lambda: world.mark(key, manifest=retained))
    world.now += 120
    world.live(6)
    assert (world.writes(), world.item(key, "status")) == ([], None)
    assert described(world)


def test_a_delete_spares_someone_elses_replica_and_waits_out_its_first_day(world):
    key = settle(world, replicated("us-west-2"))
    world.rules_enabled = False
    change_out_of_band(world, ReplicaUpdates=[{"Create": {"RegionName": "eu-west-1"}}])
    delete(world, key)
    assert world.state(key) == "Recoverable: ValidationException"
    assert "24 hours" in world.condition(key)["message"]
    world.now += 86_400
    world.run(600)
    assert [bool(described(world, each)) for each in ("us-east-1", "us-west-2", "eu-west-1")] == [False, False, True]


def test_protection_holds_a_delete_with_its_replicas_until_a_person_lifts_it(world):
    settle(world, replicated("us-west-2"))
    protected = replicated("us-west-2", deletionProtectionEnabled=True)
    assert updates(world, protected) == [{"DeletionProtectionEnabled": True}]
    assert updates(world, replicated("us-west-2")) == [{"DeletionProtectionEnabled": False}]
    key = settle(world, protected)
    world.writes()
    delete(world, key)
    assert (world.state(key), world.writes()) == ("Recoverable: DeleteBlocked", [])
    assert "deletion protection" in world.condition(key)["message"]
    change_out_of_band(world, DeletionProtectionEnabled=False)
    assert described(world) is None


@pytest.mark.parametrize(
    ("code", "message", "state"),
    [
        ("ResourceInUseException", "in use", "Waiting"),
        ("ValidationException", "The provisioned throughput for the table will not change", "Waiting"),
        ("ValidationException", "KMS validation error: no such alias", "Recoverable"),
        ("ValidationException", "Table write capacity should be AutoScaled", "Terminal"),
    ],
)
def test_what_an_error_means(world, code, message, state):
    settle(world, provisioned())
    world.fail("UpdateTable", code, message)
    assert world.state(world.apply(provisioned(6))) == f"{state}: {code}"


@pytest.mark.parametrize("name", [SETTINGS.desired_table, SETTINGS.state_table])
def test_undrifts_own_tables_cannot_be_adopted(world, name):
    key = world.apply(table(name, ADOPT))
    assert (world.state(key), world.writes()) == ("Terminal: PartOfUndrift", [])


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"attributeDefinitions": definitions("pk")}, "keySchema: sk is not in attributeDefinitions"),
        ({"attributeDefinitions": definitions("pk", "sk", "name")}, "name is in no key"),
        ({"keySchema": keys("pk", "sk")[::-1]}, "HASH key first"),
        ({"globalSecondaryIndexes": [index("one", "sk")] * 2}, "one is given twice"),
        ({"localSecondaryIndexes": [index("one", "sk", "pk")]}, "the table's HASH key"),
        (
            {"globalSecondaryIndexes": [index("one", "sk", projection={"projectionType": "INCLUDE"})]},
            "nonKeyAttributes",
        ),
        ({"billingMode": None}, "provisionedThroughput is required"),
        ({"provisionedThroughput": units(1), "globalSecondaryIndexes": [index("one", "sk")]}, r"\[0\]: provisionedThr"),
        ({"provisionedThroughput": units(1), "billingMode": "PAY_PER_REQUEST"}, "cannot be given"),
        ({"provisionedThroughput": units(1), "onDemandThroughput": {"maxReadRequestUnits": 1}}, "cannot be given"),
        ({"onDemandThroughput": {"maxReadRequestUnits": 0}}, "at least 1"),
        ({"streamSpecification": {"streamEnabled": True}}, "streamViewType is required"),
        ({"timeToLive": {"attributeName": "expires"}}, "enabled is required"),
        ({"sseSpecification": {"enabled": False, "kmsMasterKeyID": "alias/a"}}, "enabled must be true"),
        ({"provisionedThroughput": {"readCapacityUnits": 0, "writeCapacityUnits": 0}}, "must be at least 1"),
        ({"provisionedThroughput": units(0, 5), "billingMode": "PAY_PER_REQUEST"}, "cannot be given"),
        ({"globalSecondaryIndexes": [index("by name", "sk")]}, "indexName: must be 3 to 255 letters"),
        ({"localSecondaryIndexes": [index(f"own{n}", "pk", "sk") for n in range(6)]}, "at most 5 entries"),
        ({"globalSecondaryIndexes": [index(f"all{n}", "sk", projection=WIDE) for n in range(6)]}, "at most 100"),
        ({"resourcePolicy": policy(Sid="a" * 20_480)}, "at most 20,480 characters"),
        ({"tags": {f"key{n}": "" for n in range(49)}}, "at most 48 tags"),
        ({"tableReplicas": [{"regionName": "us-west-2"}]}, "NEW_AND_OLD_IMAGES"),
        (
            {"tableReplicas": [{"regionName": "us-west-2", "globalSecondaryIndexes": [{"indexName": "x"}]}]},
            "x is not one",
        ),
    ],
)
def test_a_mistake_is_found_offline(spec, words):
    with pytest.raises(Invalid, match=words):
        read_manifest(table(**spec), KINDS, is_input=True)


def claims(record):
    head = {"source": "aws.dynamodb", "detail-type": "AWS API Call via CloudTrail", "account": ACCOUNT}
    event = {**head, "region": "us-east-1", "detail": {"eventSource": "dynamodb.amazonaws.com", **record}}
    touched = [each.rpartition("dynamodb.Table/")[2] for each in touched_claims(event, KINDS, SETTINGS.own_role)]
    assert matches_a_rule(event, event_patterns(KINDS.values()).values()) == bool(touched)
    return touched


@pytest.mark.parametrize(
    ("name", "request_", "tables"),
    [
        ("UpdateTable", {"tableName": ARN}, ["orders"]),
        ("UntagResource", {"resourceArn": ARN}, ["orders"]),
        ("RestoreTableToPointInTime", {"sourceTableName": "old", "targetTableName": "orders"}, ["orders"]),
        ("PutItem", {"tableName": "orders"}, []),
    ],
)
def test_an_event_names_a_table_or_its_arn_and_is_never_of_an_item(name, request_, tables):
    assert claims({"eventName": name, "requestParameters": request_}) == tables


def test_the_tables_own_region_is_no_replica(world):
    document = table(tableReplicas=[{"regionName": "us-east-1"}], streamSpecification=stream("NEW_AND_OLD_IMAGES"))
    key = settle(world, document)
    assert (world.state(key), world.writes()) == ("Terminal: InvalidManifest", [])
    assert "leave out the table's own, us-east-1" in world.condition(key)["message"]


def test_replicas_of_a_provisioned_table_say_that_they_need_auto_scaling_and_come_once_it_is_there(world):
    key = settle(world, replicated("us-west-2", provisionedThroughput=units(5)))
    assert world.state(key) == "Terminal: ValidationException"
    message = world.condition(key)["message"]
    assert "Application Auto Scaling policy; change spec.billingMode" in message
    auto_scale(world, "Write")
    world.live(6)
    assert described(world, "us-west-2")
    world.assert_settled(key)


def stay_creating(world):
    """DynamoDB shows no tags until a table is active. Returns the function that makes it so."""
    ends = [
        world.amend("DescribeTable", lambda reply: reply["Table"].update(TableStatus="CREATING")),
        world.fail("ListTagsOfResource", "ResourceNotFoundException"),
    ]
    return lambda: [end() for end in ends]


@pytest.mark.parametrize("annotations", [None, ADOPT])
@pytest.mark.parametrize(("reply_is_lost", "state"), [(False, "Waiting: CREATING"), (True, "Waiting: Propagating")])
def test_a_table_that_is_creating_for_minutes_is_still_owned(world, annotations, reply_is_lost, state):
    finish = stay_creating(world)
    if reply_is_lost:
        world.crash("CreateTable", after=True)
    key = world.push(table(annotations=annotations))
    world.live(5)
    assert world.state(key) == state
    finish()
    world.live(1)
    assert world.writes() == ["CreateTable"]
    assert not world.user_state.states([key])[key].current.adopted
    world.assert_settled(key)


def test_a_table_that_is_deleted_while_it_is_slowly_created_is_not_left_behind(world):
    finish = stay_creating(world)
    key = world.push(table())
    world.live(2)
    world.ask_to_delete(key)
    world.live(1)
    finish()
    world.live(2)
    assert (described(world), world.item(key, "status")) == (None, None)


def test_a_creating_table_with_another_id_is_not_taken_for_the_one_that_was_created(world):
    stay_creating(world)
    world.amend("DescribeTable", lambda reply: reply["Table"].update(TableId="another"))
    key = world.push(table())
    world.live(2)
    assert not world.user_state.states([key])[key].current.existed


def test_a_table_that_someone_is_deleting_shows_no_keys_and_is_waited_for(world):
    key = settle(world, table(globalSecondaryIndexes=[index("one", "sk")]))
    world.live(2)
    world.writes()
    world.aws("dynamodb").delete_table(TableName="orders")
    assert "KeySchema" not in described(world)
    world.deliver_requests()
    assert (world.state(key), world.status(key)["tableStatus"]) == ("Waiting: DELETING", "DELETING")
    world.run()
    assert (world.state(key), world.writes()) == ("Terminal: Missing", [])


@pytest.mark.parametrize("annotations", [{"undrift/mode": "observe"}, {"services.k8s.aws/adoption-policy": "adopt"}])
@pytest.mark.parametrize(
    "spec",
    [
        {"attributeDefinitions": definitions("pk", "sk", "of_an_index")},
        {"billingMode": None, "globalSecondaryIndexes": [index("one", "sk")]},
        {"billingMode": None, "onDemandThroughput": {"maxReadRequestUnits": 9}},
        {"tableReplicas": [{"regionName": "us-west-2"}]},
        {"tags": {f"key{n}": "" for n in range(50)}},
    ],
)
def test_what_only_a_create_needs_is_not_asked_of_an_existing_table(annotations, spec):
    read_manifest(table(annotations=annotations, **spec), KINDS, is_input=True)
    with pytest.raises(Invalid):
        read_manifest(table(**spec), KINDS, is_input=True)


def test_only_an_import_may_ask_about_auto_scaling_and_no_read_may_decrypt():
    """CloudFormation's own read handler for a table has no kms:Decrypt either."""
    reads, lists, all_ = (
        {action for grant in grants(KINDS["dynamodb.Table"]) for action in grant.actions}
        for grants in (grants_to_read, grants_to_list, grants_for)
    )
    assert "kms:Decrypt" in all_ - reads
    assert "application-autoscaling:DescribeScalableTargets" in lists - all_
