"""A change that is made through a service's own API is repaired from its event, long before the resync."""

import json
from copy import deepcopy
from dataclasses import replace

import pytest

from tests.support.cloud_control import ACCESS_CONTROL, CLIENT, METRIC_FILTER, STREAM, client, pool, resource, stream
from tests.support.event_rules import matches_a_rule
from tests.support.local_aws import OWN_ROLE
from tests.support.manifests import ACCOUNT, RETAIN, key_of
from undrift.config.event_rules import DETAIL_TYPE, event_patterns
from undrift.config.event_sources import alias_claim, deleted_parent
from undrift.config.roles import hub_role
from undrift.drivers.cloud_control.declaration import declare
from undrift.model.environment import Environment
from undrift.model.observed import Observed
from undrift.triggers.requests import read_requests

FIREFIGHTER = f"arn:aws:sts::{ACCOUNT}:assumed-role/firefighter/ana"


def metric_filter(name="errors", group="app"):
    metric = {"MetricName": "errors", "MetricNamespace": "app", "MetricValue": "1"}
    properties = {"LogGroupName": group, "FilterName": "errors", "FilterPattern": "ERROR"}
    return resource(METRIC_FILTER, name, MetricTransformations=[metric], **properties)


def change_filter(world, group="app"):
    metric = {"metricName": "errors", "metricNamespace": "app", "metricValue": "1"}
    names = {"logGroupName": group, "filterName": "errors"}
    world.aws("logs").put_metric_filter(filterPattern="WARN", metricTransformations=[metric], **names)


def shorten_retention(world):
    world.aws("kinesis").decrease_stream_retention_period(StreamName="clicks", RetentionPeriodHours=24)


def retention(world):
    return world.aws("kinesis").describe_stream(StreamName="clicks")["StreamDescription"]["RetentionPeriodHours"]


def settle(world, *documents):
    """Apply, and wait until no further read is due."""
    key = world.apply(*documents)
    world.live(3)
    assert (world.state(key), world.loops) == ("Ready", {})
    world.writes()
    return key


def events_of(world, action):
    """The events that an action causes. They are not delivered."""
    events, world.rules_enabled = [], False
    world.on_event.append(events.append)
    action()
    world.on_event.remove(events.append)
    world.rules_enabled = True
    return events


def rows_found(world, action):
    requests = (read_requests(world.runtime, json.dumps(event)) for event in events_of(world, action))
    return sorted(request.key for each in requests for request in each)


def blamed(world, key):
    (drift,) = world.history(key, "drift")
    return drift["by"][0]["eventName"], drift["by"][0]["principal"]


def alias_rows(world):
    return {each["part"]["S"].removeprefix("dependant#") for each in world.items() if "/~" in each["id"]["S"]}


def deliver_as_firefighter(world, action):
    world.runtime = replace(world.runtime, settings=replace(world.runtime.settings, break_glass_roles="firefighter"))
    issuer = {"sessionIssuer": {"arn": f"arn:aws:iam::{ACCOUNT}:role/firefighter"}}
    for event in events_of(world, action):
        event["detail"]["userIdentity"] = {"arn": FIREFIGHTER, "sessionContext": issuer}
        world.publish(event)
    world.run()


def test_a_named_resource_is_repaired_and_its_history_says_who_changed_it(world):
    key = settle(world, stream(RetentionPeriodHours=48))
    (event,) = events_of(world, lambda: shorten_retention(world))
    world.run()
    assert retention(world) == 24
    world.publish(event)
    world.run()
    assert retention(world) == 48
    assert blamed(world, key) == ("DecreaseStreamRetentionPeriod", event["detail"]["userIdentity"]["arn"])


def test_a_compound_identifier_finds_its_row_and_not_one_that_shares_a_part(world):
    for group in ("app", "web"):
        world.aws("logs").create_log_group(logGroupName=group)
    key = settle(world, metric_filter(), metric_filter("other", "web"))
    assert rows_found(world, lambda: change_filter(world)) == [key]
    change_filter(world)
    world.run()
    (found,) = world.aws("logs").describe_metric_filters(logGroupName="app")["metricFilters"]
    assert (found["filterPattern"], blamed(world, key)[0]) == ("ERROR", "PutMetricFilter")


def test_an_assigned_identifier_of_a_global_service_finds_its_row(world):
    config = {"Name": "site", "OriginAccessControlOriginType": "s3", "SigningProtocol": "sigv4"}
    document = resource(ACCESS_CONTROL, OriginAccessControlConfig=config | {"SigningBehavior": "always"})
    document["metadata"]["annotations"] = {"services.k8s.aws/region": "eu-west-1"}
    world.redeploy(regions=["eu-west-1"])
    key, cloudfront = settle(world, document), world.aws("cloudfront")
    named = {"Id": world.status(key)["identifier"]}
    version = cloudfront.get_origin_access_control(**named)["ETag"]
    changed = config | {"SigningBehavior": "never"}
    cloudfront.update_origin_access_control(OriginAccessControlConfig=changed, IfMatch=version, **named)
    world.run()
    found = cloudfront.get_origin_access_control(**named)["OriginAccessControl"]["OriginAccessControlConfig"]
    assert (found["SigningBehavior"], blamed(world, key)[0]) == ("always", "UpdateOriginAccessControl")


def test_a_call_that_gives_the_arn_finds_a_row_that_is_identified_by_name(world):
    key = settle(world, stream(RetentionPeriodHours=48))
    arn = world.status(key)["attributes"]["Arn"]
    world.aws("kinesis").decrease_stream_retention_period(StreamARN=arn, RetentionPeriodHours=24)
    world.run()
    assert retention(world) == 48


def test_the_deletion_of_a_parent_matches_a_rule_and_finds_its_parts(world):
    world.redeploy(kinds=["sqs"])
    world.kinds.pop("cloudwatchlogs.LogGroup")
    world.aws("logs").create_log_group(logGroupName="app")
    key = settle(world, metric_filter())
    world.aws("logs").delete_log_group(logGroupName="app")
    world.run()
    assert blamed(world, key)[0] == "DeleteLogGroup"


def test_a_call_to_cloud_control_itself_finds_the_row(world):
    key = settle(world, stream(RetentionPeriodHours=48))
    patch = json.dumps([{"op": "replace", "path": "/RetentionPeriodHours", "value": 24}])
    api = world.aws("cloudcontrol")
    event, *_ = events_of(world, lambda: api.update_resource(TypeName=STREAM, Identifier="clicks", PatchDocument=patch))
    world.publish(event)
    assert [request.key for request in read_requests(world.runtime, world.requests[-1])] == [key]
    world.run()
    assert retention(world) == 48


def test_undrifts_own_writes_match_no_rule_and_find_no_row(world):
    settle(world, stream(RetentionPeriodHours=48))
    events = events_of(world, lambda: world.apply(stream(RetentionPeriodHours=72)))
    assert {"UpdateResource", "IncreaseStreamRetentionPeriod"} <= {each["detail"]["eventName"] for each in events}
    kinds = world.runtime.policy.enabled(world.kinds)
    patterns = event_patterns(kinds, not_by=lambda group: [hub_role(OWN_ROLE, group).role_arn]).values()
    for event in events:
        assert (matches_a_rule(event, patterns), read_requests(world.runtime, json.dumps(event))) == (False, [])


def test_an_event_that_comes_twice_is_one_drift_with_one_cause(world):
    key = settle(world, stream(RetentionPeriodHours=48))
    (event,) = events_of(world, lambda: shorten_retention(world))
    world.publish(event)
    world.publish(deepcopy(event))
    world.run()
    assert (world.writes(), [len(each["by"]) for each in world.history(key, "drift")]) == (["UpdateResource"], [1])


def test_a_call_that_only_mentions_a_resource_is_not_blamed_for_its_drift(world):
    key, cognito = settle(world, pool(DeletionProtection="INACTIVE")), world.aws("cognito-idp")
    named = {"UserPoolId": world.status(key)["identifier"]}
    events = events_of(world, lambda: cognito.update_user_pool(DeletionProtection="ACTIVE", **named))
    world.now += 1
    events += events_of(world, lambda: cognito.create_user_pool_client(ClientName="later", **named))
    world.run_reconcile([json.dumps(each) for each in events])
    world.run()
    assert blamed(world, key)[0] == "UpdateUserPool"


@pytest.mark.parametrize(
    ("source", "name"), [("kinesis", "UpdateStreamMode"), ("logs", "DeleteLogGroup"), ("cloudcontrolapi", "Delete")]
)
@pytest.mark.parametrize("strings", [1, 2000])
def test_an_event_about_nothing_of_ours_costs_one_read(world, source, name, strings):
    settle(world, stream())
    many = {f"member{i}Id": f"arn:aws:{source}:us-east-1:{ACCOUNT}:thing/{i}" for i in range(strings)}
    request = many | {"typeName": STREAM, "identifier": "other", "logGroupName": "other"}
    detail = {"eventSource": f"{source}.amazonaws.com", "eventName": name, "requestParameters": request}
    head = {"source": f"aws.{source}", "detail-type": DETAIL_TYPE, "account": ACCOUNT, "region": "us-east-1"}
    world.sent.clear()
    assert world.run_reconcile([json.dumps(head | {"detail": detail | {"responseElements": many}})]) == []
    (read,) = world.sent
    assert read.operation in ("ExecuteStatement", "Query")
    assert len(read.params.get("Parameters", ())) <= 50


@pytest.mark.parametrize("annotations", [None, RETAIN], ids=["deleted", "retained"])
def test_a_row_that_goes_leaves_no_alias(world, annotations):
    world.aws("logs").create_log_group(logGroupName="app")
    document = metric_filter()
    document["metadata"]["annotations"] = annotations or {}
    key = settle(world, document)
    assert alias_rows(world) == {key}
    world.delete(key)
    assert alias_rows(world) == set()


def test_aliases_follow_a_move(world):
    old = settle(world, stream(RetentionPeriodHours=48))
    moved = stream("taps", {"undrift/moved-from": "clicks"}, Name="clicks", RetentionPeriodHours=48)
    world.user_desired.mark(old, movedTo=key_of(moved))
    world.push(moved)
    world.run()
    world.row_changed(old)
    world.run()
    assert alias_rows(world) == {key_of(moved)}
    assert rows_found(world, lambda: shorten_retention(world)) == [key_of(moved)]


def test_aliases_follow_a_replacement(world):
    for group in ("app", "web"):
        world.aws("logs").create_log_group(logGroupName=group)
    key, replacement = settle(world, metric_filter()), metric_filter(group="web")
    replacement["metadata"]["annotations"] = {"undrift/update-policy": "replace"}
    settle(world, replacement)
    assert [rows_found(world, lambda group=group: change_filter(world, group)) for group in ("app", "web")] == [
        [],
        [key],
    ]


def test_a_break_glass_change_stays(world):
    key = settle(world, stream(RetentionPeriodHours=48))
    deliver_as_firefighter(world, lambda: shorten_retention(world))
    world.sync(key)
    assert (retention(world), FIREFIGHTER in world.condition(key, "Paused")["message"]) == (24, True)


def test_a_break_glass_change_to_a_part_pauses_neither_its_parent_nor_its_sibling(world):
    parent = settle(world, pool())
    pool_id = world.status(parent)["identifier"]
    key, sibling = settle(world, client(pool_id)), settle(world, client(pool_id, "other"))
    named = {"UserPoolId": pool_id, "ClientId": world.status(key)["identifier"].partition("|")[2]}
    deliver_as_firefighter(world, lambda: world.aws("cognito-idp").update_user_pool_client(ClientName="new", **named))
    assert [world.condition(each, "Paused")["status"] for each in (key, parent, sibling)] == ["True", "False", "False"]


@pytest.mark.parametrize("own_id", ["qzkxwp", "qzkxwpmnbvcrtyuhjdfglsaeio", "7zkx2p"])
def test_parts_of_one_parent_share_only_the_alias_of_its_deletion_whatever_their_ids(own_id):
    kind, hub = declare(CLIENT, False), Environment("aws", ACCOUNT, "us-east-1")

    def aliases(client_id):
        status = {"attributes": {"ClientId": client_id}}
        observed = Observed("", {"Identifier": f"us-east-1_a|{client_id}"}, {"UserPoolId": "us-east-1_a"}, status)
        return kind.alias_claims(hub, observed, lambda _: True)

    assert alias_claim(hub, "cognito-idp", own_id) in aliases(own_id)
    shared = aliases(own_id) & aliases(own_id[::-1])
    assert shared == {alias_claim(hub, "cognito-idp", deleted_parent("UserPool", "us-east-1_a"))}


def test_a_change_that_comes_before_events_can_find_the_row_is_repaired(world):
    def change_unheard():
        world.aws("kinesis").decrease_stream_retention_period(StreamName="clicks", RetentionPeriodHours=24)
        world.requests.clear()

    world.once("GetResourceRequestStatus", lambda: world.once("GetResource", change_unheard, after=True))
    settle(world, stream(RetentionPeriodHours=48))
    assert retention(world) == 48
