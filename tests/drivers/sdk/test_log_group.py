import pytest

from tests.examples.cloudwatchlogs import NAMED, STREAM, log_group_of, read, to_stream
from tests.support.manifests import ACCOUNT, ROLE_ARN, function

FUNCTION = f"arn:aws:lambda:us-east-1:{ACCOUNT}:function:"


@pytest.fixture
def world(ministack_world):
    return ministack_world


def group(world):
    return read(world.aws("logs"))[0]


def filters(world):
    return [each["filterName"] for each in group(world)["subscriptionFilters"]]


def test_a_group_whose_name_only_begins_the_same_is_not_taken_for_it(world):
    world.aws("logs").create_log_group(logGroupName="/shop/api-2")
    key = world.apply(log_group_of())
    assert world.status(key)["ackResourceMetadata"]["arn"].endswith(":log-group:/shop/api")
    world.delete(key)
    assert [each["logGroupName"] for each in world.aws("logs").describe_log_groups()["logGroups"]] == ["/shop/api-2"]


def test_an_empty_first_page_does_not_mean_that_the_group_is_gone(world):
    key = world.apply(log_group_of())

    def empty_first_page(sent):
        is_first = sent.operation == "DescribeLogGroups" and not sent.params.pop("nextToken", None)
        return (200, {"logGroups": [], "nextToken": "more"}) if is_first else None

    world.before_hooks.append(empty_first_page)
    world.assert_settled(key)


@pytest.mark.parametrize(
    ("declared", "by_hand", "state", "then"),
    [(30, 7, "Ready", 30), (0, 7, "Ready", None), (30, 365, "Terminal: SyncRequired", 365)],
)
def test_a_retention_is_repaired_only_where_that_deletes_no_events(world, declared, by_hand, state, then):
    key = world.apply(log_group_of(retentionDays=declared))
    world.aws("logs").put_retention_policy(**NAMED, retentionInDays=by_hand)
    world.run(90)
    assert (world.state(key), group(world).get("retentionInDays")) == (state, then)


@pytest.mark.long
def test_a_shippers_filter_stays_until_filters_are_declared_and_makes_room_only_if_it_must(world):
    key = world.apply(log_group_of())
    world.aws("logs").put_subscription_filter(
        **NAMED, filterName="shipper", filterPattern="", destinationArn=STREAM, roleArn=ROLE_ARN
    )
    world.assert_settled(key)
    assert filters(world) == ["shipper"]
    world.apply(log_group_of(subscriptionFilters=[to_stream("a")]))
    assert world.writes() == ["PutSubscriptionFilter", "DeleteSubscriptionFilter"]
    world.apply(log_group_of(subscriptionFilters=[to_stream("b"), to_stream("c")]))
    assert world.writes() == ["DeleteSubscriptionFilter", "PutSubscriptionFilter", "PutSubscriptionFilter"]
    assert filters(world) == ["b", "c"]


def test_deletion_protection_blocks_the_delete(world):
    key = world.apply(log_group_of())
    world.aws("logs").put_log_group_deletion_protection(logGroupIdentifier="/shop/api", deletionProtectionEnabled=True)
    world.delete(key)
    assert world.state(key) == "Recoverable: DeleteBlocked"


@pytest.mark.long
def test_a_group_that_a_service_has_made_needs_adoption_even_with_an_account_in_its_name(world):
    name = f"/aws/{'9' * 12}/api"
    world.aws("logs").create_log_group(logGroupName=name)
    key = world.apply(log_group_of(name=name))
    world.live(2)
    assert world.state(key) == "Terminal: AlreadyExists"
    adopting = {"services.k8s.aws/adoption-policy": "adopt", "services.k8s.aws/adoption-fields": f'{{"name":"{name}"}}'}
    world.assert_settled(world.apply(log_group_of(adopting, name=name)))


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"retentionDays": 2}, "must be 0, for ever, or one of 1, 3"),
        ({"subscriptionFilters": [to_stream("a"), to_stream("a")]}, "has a twice"),
        ({"name": "Undrift-HandlersWakeLogs-a1"}, "kept for undrift's own stack"),
        ({"subscriptionFilters": [to_stream("a", destinationARN=f"{FUNCTION}Undrift-Wake")]}, "undrift's own stack"),
        ({"subscriptionFilters": [to_stream("a", roleARN=f"{ROLE_ARN}-2")]}, "undrift:passRoles"),
        ({"subscriptionFilters": [to_stream("a", destinationARN=f"{FUNCTION}theirs")]}, "the function"),
        ({"name": "/aws/lambda/theirs", "subscriptionFilters": [to_stream("a")]}, "the function theirs"),
    ],
)
def test_a_refusal_is_named_and_nothing_is_written(world, spec, words):
    world.redeploy(kinds=["cloudwatchlogs"], pass_roles=["execution"], adopt_namespaces=[])
    assert words in world.condition(world.apply(log_group_of(**spec)))["message"]
    assert world.writes() == []


@pytest.mark.long
def test_the_group_of_the_namespaces_own_function_may_be_filtered(world):
    world.redeploy(adopt_namespaces=[])
    world.apply(function())
    world.assert_settled(world.apply(log_group_of(name="/aws/lambda/api", subscriptionFilters=[to_stream("a")])))


def test_a_retention_that_undrift_removed_and_never_read_back_is_an_edit_when_it_is_declared_again(world):
    key = world.apply(log_group_of(retentionDays=30))
    world.crash("DeleteRetentionPolicy", after=True)
    world.apply(log_group_of())
    world.now += 200
    world.apply(log_group_of(retentionDays=30))
    assert (world.state(key), group(world).get("retentionInDays")) == ("Ready", 30)
