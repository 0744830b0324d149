import json

from tests.examples.example import TAGS, Example, found
from tests.support import manifests
from tests.support.manifests import ACCOUNT, ROLE_ARN, definition, machine, ref

_ARN = f"arn:aws:states:us-east-1:{ACCOUNT}"


def _tagged(sfn, arn, reply):
    return {**reply, "Id": reply["creationDate"], "Tags": sfn.list_tags_for_resource(resourceArn=arn)["tags"]}


def activity(world):
    sfn, arn = world.aws("stepfunctions"), f"{_ARN}:activity:approve"
    return Example(
        manifests.manifest("sfn.Activity", "approve", {"name": "approve"}),
        lambda: [_tagged(sfn, arn, reply)] if (reply := found(sfn.describe_activity, activityArn=arn)) else [],
        values={"tags": TAGS},
        fixed={"name": "other"},
    )


def state_machine(world):
    sfn, arn = world.aws("stepfunctions"), f"{_ARN}:stateMachine:orders"
    group = {"cloudWatchLogsLogGroup": {"logGroupARN": f"arn:aws:logs:us-east-1:{ACCOUNT}:log-group:flow:*"}}

    def look():
        reply = found(sfn.describe_state_machine, stateMachineArn=arn)
        if not reply or reply["status"] == "DELETING":
            return []
        listed = sfn.list_state_machine_versions(stateMachineArn=arn)["stateMachineVersions"]
        versions = sorted(each["stateMachineVersionArn"] for each in listed)
        held = [sfn.describe_state_machine(stateMachineArn=each)["definition"] for each in versions]
        extras = {"Versions": versions, "publish": reply["definition"] in held, "keepLastVersions": len(versions)}
        return [_tagged(sfn, arn, reply) | extras]

    return Example(
        machine("orders", publish=True, keepLastVersions=1),
        look,
        values={
            "tags": TAGS,
            "definition": [json.dumps(definition(result)) for result in ("two", "three")],
            "roleARN": [f"{ROLE_ARN}-2"],
            "loggingConfiguration": [{"level": level, "destinations": [group]} for level in ("ALL", "ERROR")],
            "tracingConfiguration": [{"enabled": True}],
            "encryptionConfiguration": [{"type_": "CUSTOMER_MANAGED_KMS_KEY", "kmsKeyID": "alias/flow"}],
        },
        fixed={"name": "other", "type_": "EXPRESS"},
        options={"versionDescription": "second"},
        repeatable=("PublishStateMachineVersion",),
        excused=dict.fromkeys(("publish", "keepLastVersions"), "every edit of the base tries it"),
    )


def alias(world):
    sfn, named = world.aws("stepfunctions"), {"stateMachineAliasArn": f"{_ARN}:stateMachine:flow:live"}
    reads = sfn.describe_state_machine_alias
    return Example(
        manifests.alias(routingConfiguration=[{"stateMachineRef": ref("flow"), "weight": 100}]),
        lambda: [{**reply, "Id": reply["creationDate"]}] if (reply := found(reads, **named)) else [],
        values={"description": ["one", "two"]},
        fixed={"name": "other"},
        needs=(machine(publish=True),),
        moves=tuple(machine(publish=True, result=result) for result in ("two", "three")),
        excused={"routingConfiguration": "it changes when the machine moves"},
    )
