"""One type for each way in which a resource is told from others. Reads and outside changes use native APIs."""

import json
from functools import partial
from operator import itemgetter

from tests.examples.example import OTHER_TAGS, TAGS, CloudControlExample, example_of, found, request
from tests.support import cloud_control as manifests
from tests.support.manifests import ACCOUNT, ROLE_ARN
from undrift.model.tags import tag_list

CLOUD_CONTROL_KIND = "cloudcontrol.Resource"


def _example(world, *arguments, **keywords):
    world.redeploy(cloud_control_types=manifests.TYPES)
    # A create whose answer is lost is sent again with its token, and AWS answers with the first request.
    return CloudControlExample(*arguments, **keywords, repeatable=("CreateResource",))


@example_of(CLOUD_CONTROL_KIND)
def controlled_stream(world):
    """Named, with tags."""
    kinesis, name = world.aws("kinesis"), {"StreamName": "clicks"}

    def read():
        if not (stream := found(kinesis.describe_stream_summary, **name)):
            return []
        stream, tags = stream["StreamDescriptionSummary"], kinesis.list_tags_for_stream(**name)["Tags"]
        shown = {"Name": "clicks", "ShardCount": stream["OpenShardCount"], "Tags": tags}
        return [stream | shown | {"Id": str(stream["StreamCreationTimestamp"])}]

    return _example(
        world,
        manifests.stream(RetentionPeriodHours=30),
        read,
        values={"Tags": list(map(tag_list, TAGS)), "RetentionPeriodHours": [48, "72"], "ShardCount": [2]},
        fixed={"Name": "other"},
        lasting=("RetentionPeriodHours", "ShardCount"),
        drifts={
            "Tags": request(kinesis.add_tags_to_stream, **name, Tags=OTHER_TAGS),
            "RetentionPeriodHours": request(kinesis.decrease_stream_retention_period, **name, RetentionPeriodHours=24),
        },
        delete=request(kinesis.delete_stream, **name),
        create_foreign=partial(kinesis.create_stream, **name, ShardCount=1),
    )


@example_of(CLOUD_CONTROL_KIND)
def controlled_schedule(world):
    """Named, without tags, and with a role."""
    scheduler, name = world.aws("scheduler"), {"Name": "nightly"}
    base = manifests.schedule()
    target = {"Arn": f"arn:aws:sqs:us-east-1:{ACCOUNT}:jobs", "RoleArn": ROLE_ARN}

    def read():
        schedule = found(scheduler.get_schedule, **name)
        return [schedule | {"Id": str(schedule["CreationDate"])}] if schedule else []

    def set_(**changes):
        members = ("Description", "FlexibleTimeWindow", "ScheduleExpression", "State", "Target")
        return lambda have, _: scheduler.update_schedule(**name, **{m: have[m] for m in members if m in have} | changes)

    return _example(
        world,
        base,
        read,
        values={
            "Description": ["first", "second"],
            "ScheduleExpression": ["rate(2 days)", "rate(3 days)"],
            "Target": [target | {"Input": json.dumps({"job": job})} for job in ("a", "b")],
            "State": ["DISABLED"],
        },
        fixed={"Name": "other"},
        lasting=("ScheduleExpression", "Target"),
        drifts={
            "Description": set_(Description="by hand"),
            "ScheduleExpression": set_(ScheduleExpression="rate(9 days)"),
        },
        delete=request(scheduler.delete_schedule, **name),
        create_foreign=partial(scheduler.create_schedule, **base["spec"]["properties"], Description="foreign"),
        marked=False,
    )


@example_of(CLOUD_CONTROL_KIND)
def controlled_filter(world):
    """Named by two properties."""
    logs, name = world.aws("logs"), {"logGroupName": "app", "filterName": "errors"}
    logs.create_log_group(logGroupName="app")

    def metric(value, *, native=False):
        members = {"MetricName": "errors", "MetricNamespace": "app", "MetricValue": value}
        return [{key[0].lower() + key[1:] if native else key: each for key, each in members.items()}]

    def read():
        def shown(members):
            return {key[0].upper() + key[1:]: each for key, each in members.items()}

        return [
            shown(each)
            | {
                "Id": str(each["creationTime"]),
                "MetricTransformations": list(map(shown, each["metricTransformations"])),
            }
            for each in logs.describe_metric_filters(logGroupName="app")["metricFilters"]
        ]

    put = partial(
        logs.put_metric_filter, **name, filterPattern="BYHAND", metricTransformations=metric("9", native=True)
    )
    properties = {"LogGroupName": "app", "FilterName": "errors", "FilterPattern": "ERROR"}
    return _example(
        world,
        manifests.resource(manifests.METRIC_FILTER, "errors", **properties, MetricTransformations=metric("1")),
        read,
        values={"FilterPattern": ["WARN", "FATAL"], "MetricTransformations": [metric("2"), metric("3")]},
        fixed={"FilterName": "other"},
        drifts={"FilterPattern": request(put), "MetricTransformations": request(put)},
        delete=request(logs.delete_metric_filter, **name),
        create_foreign=put,
        marked=False,
    )


@example_of(CLOUD_CONTROL_KIND)
def controlled_pool(world):
    """An assigned identifier, with tags and a write-only property."""
    cognito, by_id = world.aws("cognito-idp"), {"UserPoolId": itemgetter("Id")}

    def read():
        listed = (each["Id"] for each in cognito.list_user_pools(MaxResults=60)["UserPools"] if each["Name"] == "users")
        return [describe(cognito.describe_user_pool(UserPoolId=each)["UserPool"]) for each in listed]

    def describe(pool):
        mfa = cognito.get_user_pool_mfa_config(UserPoolId=pool["Id"]).get("SoftwareTokenMfaConfiguration", {})
        enabled = ["SOFTWARE_TOKEN_MFA"] if mfa.get("Enabled") else []
        return pool | {"UserPoolName": pool["Name"], "Tags": pool.get("UserPoolTags", {}), "EnabledMfas": enabled}

    return _example(
        world,
        manifests.pool(),
        read,
        values={
            "UserPoolTags": TAGS,
            "AutoVerifiedAttributes": [["email"], ["phone_number"]],
            "EnabledMfas": [["SOFTWARE_TOKEN_MFA"]],
        },
        drifts={
            "UserPoolTags": request(cognito.tag_resource, ResourceArn=itemgetter("Arn"), Tags=OTHER_TAGS),
            "AutoVerifiedAttributes": request(cognito.update_user_pool, **by_id, AutoVerifiedAttributes=[]),
        },
        delete=request(cognito.delete_user_pool, **by_id),
        create_foreign=partial(cognito.create_user_pool, PoolName="users"),
    )


@example_of(CLOUD_CONTROL_KIND)
def controlled_client(world):
    """An assigned identifier in two parts, without tags: only the request's token finds it after a crash."""
    cognito = world.aws("cognito-idp")
    pool = {"UserPoolId": cognito.create_user_pool(PoolName="customers")["UserPool"]["Id"]}
    by_id = pool | {"ClientId": itemgetter("Id")}

    def read():
        listed = (each["ClientId"] for each in cognito.list_user_pool_clients(**pool)["UserPoolClients"])
        return [
            cognito.describe_user_pool_client(**pool, ClientId=each)["UserPoolClient"] | {"Id": each} for each in listed
        ]

    return _example(
        world,
        manifests.client(pool["UserPoolId"]),
        read,
        values={
            "CallbackURLs": [["https://a.test/in"], ["https://b.test/in", "https://c.test/in"]],
            "ClientName": ["web", "mobile"],
        },
        fixed={"GenerateSecret": True},
        lasting=("ClientName",),
        drifts={
            "CallbackURLs": request(cognito.update_user_pool_client, **by_id, CallbackURLs=["https://by-hand.test"]),
            "ClientName": request(cognito.update_user_pool_client, **by_id, ClientName="by hand"),
        },
        delete=request(cognito.delete_user_pool_client, **by_id),
        create_foreign=partial(cognito.create_user_pool_client, **pool, ClientName="app"),
    )
