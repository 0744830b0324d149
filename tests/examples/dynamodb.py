from functools import partial
from operator import itemgetter

from tests.examples.example import OTHER_TAG_LIST, TAGS, Example, example_of, found, request, updates
from tests.support.manifests import ACCOUNT, manifest, policy


def keys(*names):
    return [{"attributeName": name, "keyType": type_} for name, type_ in zip(names, ("HASH", "RANGE"), strict=False)]


def definitions(*names, **types):
    return [{"attributeName": n, "attributeType": t} for n, t in (dict.fromkeys(names, "S") | types).items()]


def units(read, write=None):
    return {"readCapacityUnits": read, "writeCapacityUnits": write or read}


def index(name, *key_names, **more):
    return {"indexName": name, "keySchema": keys(*key_names), "projection": {"projectionType": "ALL"}, **more}


def stream(view="NEW_AND_OLD_IMAGES"):
    return {"streamEnabled": True, "streamViewType": view}


def table(name="orders", annotations=None, **spec):
    mode = None if spec.get("provisionedThroughput") else "PAY_PER_REQUEST"
    base = {"tableName": name, "keySchema": keys("pk", "sk"), "attributeDefinitions": definitions("pk", "sk")}
    return manifest("dynamodb.Table", name, base | {"billingMode": mode} | spec, annotations)


def auto_scale(world, units, index=None, region="us-east-1"):
    """Put the `Read` or `Write` capacity of the table `orders`, or of one of its indexes, under a scaling policy."""
    scaling = world.aws("application-autoscaling", region)
    target = {
        "ServiceNamespace": "dynamodb",
        "ResourceId": f"table/orders/index/{index}" if index else "table/orders",
        "ScalableDimension": f"dynamodb:{'index' if index else 'table'}:{units}CapacityUnits",
    }
    scaling.register_scalable_target(**target, MinCapacity=1, MaxCapacity=100)
    metric = {"PredefinedMetricType": f"DynamoDB{units}CapacityUtilization"}
    scaling.put_scaling_policy(
        **target,
        PolicyName=units,
        PolicyType="TargetTrackingScaling",
        TargetTrackingScalingPolicyConfiguration={"TargetValue": 70, "PredefinedMetricSpecification": metric},
    )


def _read(dynamodb, name):
    named = {"TableName": name}
    described = (found(dynamodb.describe_table, **named) or {}).get("Table")
    if not described or described["TableStatus"] == "DELETING":
        return []
    arn = {"ResourceArn": described["TableArn"]}
    ttl = dynamodb.describe_time_to_live(**named)["TimeToLiveDescription"]
    backups = dynamodb.describe_continuous_backups(**named)["ContinuousBackupsDescription"]
    recovers = backups["PointInTimeRecoveryDescription"]["PointInTimeRecoveryStatus"] == "ENABLED"
    streams, key = described.get("StreamSpecification", {}), described.get("SSEDescription", {}).get("KMSMasterKeyArn")
    shown = {
        "Id": described["TableId"],
        "BillingMode": described["BillingModeSummary"]["BillingMode"],
        "TableClass": described.get("TableClassSummary", {}).get("TableClass", "STANDARD"),
        "StreamSpecification": streams if streams.get("StreamEnabled") else None,
        "SSESpecification": key and {"Enabled": True, "KMSMasterKeyId": key},
        "TimeToLive": {"Enabled": True, **ttl} if ttl["TimeToLiveStatus"] == "ENABLED" else None,
        "ContinuousBackups": {"PointInTimeRecoveryEnabled": recovers},
        "ContributorInsights": dynamodb.describe_contributor_insights(**named)["ContributorInsightsStatus"],
        "ResourcePolicy": (found(dynamodb.get_resource_policy, **arn) or {}).get("Policy", ""),
        "TableReplicas": described.get("Replicas", []),
        "Tags": dynamodb.list_tags_of_resource(**arn)["Tags"],
    }
    return [described | shown]


def _create_and_delete(dynamodb, name, **capacity):
    create = partial(
        dynamodb.create_table,
        TableName=name,
        KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}],
        AttributeDefinitions=[{"AttributeName": key, "AttributeType": "S"} for key in ("pk", "sk")],
        Tags=OTHER_TAG_LIST,
        **capacity,
    )
    return {"create_foreign": create, "delete": request(dynamodb.delete_table, TableName=name)}


@example_of("dynamodb.Table")
def on_demand_table(world):
    dynamodb, named = world.aws("dynamodb"), {"TableName": "orders"}
    first, second, third = (world.aws("kms").create_key()["KeyMetadata"]["Arn"] for _ in range(3))
    reader = {"AWS": f"arn:aws:iam::{ACCOUNT}:root"}

    def disable_time_to_live(resource, declared):
        attribute = (resource["TimeToLive"] or {}).get("AttributeName", declared["attributeName"])
        dynamodb.update_time_to_live(**named, TimeToLiveSpecification={"Enabled": False, "AttributeName": attribute})

    return Example(
        table(),
        partial(_read, dynamodb, "orders"),
        values={
            "tags": TAGS,
            "resourcePolicy": [policy(f"dynamodb:{action}", Principal=reader) for action in ("GetItem", "Query")],
            "onDemandThroughput": [{"maxReadRequestUnits": 10}, {"maxReadRequestUnits": 20, "maxWriteRequestUnits": 5}],
            "streamSpecification": [stream("KEYS_ONLY"), stream("NEW_IMAGE")],
            "sseSpecification": [{"enabled": True, "kmsMasterKeyID": key} for key in (first, second)],
            "tableClass": ["STANDARD_INFREQUENT_ACCESS"],
            "timeToLive": [{"enabled": True, "attributeName": name} for name in ("expires", "until")],
            "continuousBackups": [{"pointInTimeRecoveryEnabled": True}],
            "contributorInsights": ["ENABLED"],
        },
        fixed={
            "tableName": "other",
            "keySchema": keys("sk", "pk"),
            "localSecondaryIndexes": [index("own", "pk", "sk")],
        },
        excused={
            "billingMode": "it cannot change unless the throughput does",
            "attributeDefinitions": "they cannot change unless the indexes do",
            "deletionProtectionEnabled": "every scenario here ends in a delete",
            "tableReplicas": "they outlive an out-of-band delete, and then stand in the way of the next table's",
        },
        drifts={
            "tags": request(dynamodb.tag_resource, ResourceArn=itemgetter("TableArn"), Tags=OTHER_TAG_LIST),
            "resourcePolicy": request(dynamodb.delete_resource_policy, ResourceArn=itemgetter("TableArn")),
            "timeToLive": disable_time_to_live,
            "continuousBackups": request(
                dynamodb.update_continuous_backups,
                **named,
                PointInTimeRecoverySpecification={"PointInTimeRecoveryEnabled": False},
            ),
            "contributorInsights": request(
                dynamodb.update_contributor_insights, **named, ContributorInsightsAction="DISABLE"
            ),
            **updates(
                dynamodb.update_table,
                named,
                onDemandThroughput={"OnDemandThroughput": {"MaxReadRequestUnits": 99}},
                streamSpecification={"StreamSpecification": {"StreamEnabled": False}},
                sseSpecification={"SSESpecification": {"Enabled": True, "SSEType": "KMS", "KMSMasterKeyId": third}},
                tableClass={"TableClass": "STANDARD"},
                deletionProtectionEnabled={"DeletionProtectionEnabled": True},
                tableReplicas={"ReplicaUpdates": [{"Delete": {"RegionName": "eu-west-1"}}]},
            ),
        },
        drifts_from={
            "deletionProtectionEnabled": {"deletionProtectionEnabled": False},
            "tableReplicas": {"tableReplicas": [{"regionName": "eu-west-1"}], "streamSpecification": stream()},
        },
        **_create_and_delete(dynamodb, "orders", BillingMode="PAY_PER_REQUEST"),
    )


@example_of("dynamodb.Table")
def provisioned_table(world):
    dynamodb, named = world.aws("dynamodb"), {"TableName": "ledger"}
    other = {"ProvisionedThroughput": {"ReadCapacityUnits": 9, "WriteCapacityUnits": 9}}

    def indexes(**capacities):
        return [index(name, "sk", provisionedThroughput=units(each)) for name, each in capacities.items()]

    def scale_index(_, declared):
        update = {"Update": {"IndexName": declared[0]["indexName"], **other}}
        dynamodb.update_table(**named, GlobalSecondaryIndexUpdates=[update])

    return Example(
        table("ledger", provisionedThroughput=units(5)),
        partial(_read, dynamodb, "ledger"),
        values={
            "provisionedThroughput": [units(6), units(7, 8)],
            "globalSecondaryIndexes": [indexes(one=1), indexes(two=2)],
        },
        drifts={
            "provisionedThroughput": request(dynamodb.update_table, **named, **other),
            "globalSecondaryIndexes": scale_index,
        },
        **_create_and_delete(
            dynamodb, "ledger", ProvisionedThroughput={"ReadCapacityUnits": 5, "WriteCapacityUnits": 5}
        ),
    )
