from functools import partial

from tests.examples.example import TAGS, Example, found
from tests.support import manifests
from tests.support.manifests import ROLE_ARN

_HOSTING = {
    "enableNetworkIsolation": True,
    "executionRoleARN": f"{ROLE_ARN}-2",
    "vpcConfig": {"subnets": ["subnet-1"], "securityGroupIDs": ["sg-1"]},
}


def _look(client, describe, noun, name):
    reply = found(getattr(client, describe), **{f"{noun}Name": name})
    if not reply or reply.get("EndpointStatus") == "Deleting":
        return []
    return [{**reply, "Id": reply["CreationTime"], "Tags": client.list_tags(ResourceArn=reply[f"{noun}Arn"])["Tags"]}]


def model(world):
    container = {"image": "registry.test/other"}
    return Example(
        manifests.model("ranker"),
        partial(_look, world.aws("sagemaker"), "describe_model", "Model", "ranker"),
        values={"tags": TAGS},
        fixed={
            "modelName": "other",
            "primaryContainer": container,
            "containers": [container],
            "inferenceExecutionConfig": {"mode": "Direct"},
            **_HOSTING,
        },
    )


def endpoint_config(world):
    base = manifests.endpoint_config("canary")
    capture = {
        "initialSamplingPercentage": 1,
        "destinationS3URI": "s3://b",
        "captureOptions": [{"captureMode": "Input"}],
    }
    return Example(
        base,
        partial(_look, world.aws("sagemaker"), "describe_endpoint_config", "EndpointConfig", "canary"),
        values={"tags": TAGS},
        fixed={
            "endpointConfigName": "other",
            "productionVariants": [{**base["spec"]["productionVariants"][0], "initialInstanceCount": 2}],
            "asyncInferenceConfig": {"outputConfig": {"s3OutputPath": "s3://b"}},
            "dataCaptureConfig": capture,
            "kmsKeyID": "alias/volumes",
            **_HOSTING,
        },
        needs=(manifests.model("canary"),),
    )


def endpoint(world):
    client = world.aws("sagemaker")
    for name in ("blue", "green", "red", "will-not-start"):
        client.create_model(ModelName=name, PrimaryContainer={"Image": f"registry.test/{name}"})
        client.create_endpoint_config(
            EndpointConfigName=name, ProductionVariants=[{"VariantName": "all", "ModelName": name}]
        )
    return Example(
        manifests.endpoint(None, endpointConfigName="blue"),
        partial(_look, client, "describe_endpoint", "Endpoint", "Scores"),
        values={"tags": TAGS, "endpointConfigName": ["green", "red"]},
        fixed={"endpointName": "other"},
        options={
            "deploymentConfig": {"autoRollbackConfiguration": {"alarms": [{"alarmName": "errors"}]}},
            "retainAllVariantProperties": False,
        },
        failing={"endpointConfigName": "will-not-start"},
    )
