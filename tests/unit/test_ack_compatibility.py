"""The kinds against ACK's own CRDs and test manifests."""

import re

import pytest
from ruamel.yaml import YAML

from tests.support.data import public
from tests.support.manifests import ACCOUNT, ROLE_ARN, function, package, queue, role, sha256
from undrift.kinds import KINDS
from undrift.kinds.lambda_function import _STATUS
from undrift.manifest import read_manifest
from undrift.problems import Invalid
from undrift.schema.naming import ack_name
from undrift.schema.types import ListOf, Struct
from undrift_cli.documents import parse_documents

QUEUE_ARN = f"arn:aws:sqs:us-east-1:{ACCOUNT}:dead"
PLACEHOLDERS = {
    "ARCHITECTURES": "arm64",
    "AWS_REGION": "us-east-1",
    "BUCKET_NAME": "code",
    "CODE_SIGNING_CONFIG_ARN": "",
    "DEAD_LETTER_CONFIG_TARGET_ARN": QUEUE_ARN,
    "EXECUTION_TIMEOUT": "60",
    "HASH": sha256(),
    "LAMBDA_ROLE": ROLE_ARN,
    "MAXIMUM_EVENT_AGE_IN_SECONDS": "100",
    "MAXIMUM_RETRY_ATTEMPTS": "1",
    "MAX_SESSION_DURATION": "3600",
    "ON_FAILURE_DESTINATION": QUEUE_ARN,
    "ON_SUCCESS_DESTINATION": QUEUE_ARN,
    "RESERVED_CONCURRENT_EXECUTIONS": "0",
    "RETENTION_PERIOD_IN_DAYS": "7",
}
RUNNABLE = [
    *(f"iam-controller/role_{name}" for name in ("no_description", "simple")),
    *(f"sqs-controller/queue{name}" for name in ("", "_irs", "_policy")),
    *(f"lambda-controller/function{name}" for name in ("", "_code_s3", "_durable_config", "_event_invoke_config")),
    *(
        f"lambda-controller/function_{name}"
        for name in ("features", "layers", "package_type_image", "snapstart", "tenancy")
    ),
]


def crd(kind):
    path = public(f"crds/{kind.service.label}.services.k8s.aws_{kind.name.lower()}s.yaml")
    return YAML(typ="safe").load(path)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]


def crd_paths(schema, prefix=""):
    for name, member in schema.get("items", schema).get("properties", {}).items():
        yield prefix + name
        if not name.endswith(("Ref", "Refs")) and name != "tags":
            yield from crd_paths(member, f"{prefix}{name}.")


def our_paths(type_, prefix=""):
    type_ = type_.item if isinstance(type_, ListOf) else type_
    for field in type_.fields.values() if isinstance(type_, Struct) else ():
        yield from (prefix + each.name for each in (field, field.reference) if each)
        yield from our_paths(field.type, f"{prefix}{field.name}.")


def filled(name, **more):
    values = PLACEHOLDERS | more
    text = re.sub(
        r"\$([A-Z_]+)", lambda match: values.get(match[1], "sample"), public(f"manifests/{name}.yaml").read_text()
    )
    (document,) = parse_documents(text.encode())
    return document.value


@pytest.mark.parametrize("kind", KINDS.values(), ids=list(KINDS))
def test_every_spec_field_of_the_crd_is_there_in_the_same_spelling(kind):
    assert set(crd_paths(crd(kind)["spec"])) <= set(our_paths(kind.schema))


def test_the_functions_status_fields_are_those_of_the_crd():
    ours = {*map(ack_name, _STATUS), "layerStatuses", "ackResourceMetadata", "conditions"}
    assert ours == crd(KINDS["lambda.Function"])["status"]["properties"].keys()


@pytest.mark.parametrize("make", [role, queue, function])
def test_a_status_holds_nothing_that_the_crd_lacks(world, make):
    key = world.apply(make())
    allowed = crd(read_manifest(make()).kind)["status"]["properties"]
    assert world.status(key).keys() - allowed.keys() == {"observedVersion"}
    assert world.status(key)["ackResourceMetadata"].keys() == allowed["ackResourceMetadata"]["properties"].keys()


@pytest.mark.parametrize("name", RUNNABLE)
def test_a_public_manifest_is_synced_unchanged_and_deletes_cleanly(ministack_world, name):
    world = ministack_world
    world.aws("sqs").create_queue(QueueName="dead")
    world.aws("s3").create_bucket(Bucket="code")
    world.aws("s3").put_object(Bucket="code", Key="sample", Body=package())
    layer = world.aws("lambda").publish_layer_version(LayerName="l", Content={"ZipFile": package()})["LayerVersionArn"]
    key = world.apply(filled(name, LAYERS=layer))
    world.assert_settled(key)
    world.delete(key)
    assert world.items() == []


def test_a_public_manifest_that_refers_to_a_missing_kind_names_the_plain_field():
    with pytest.raises(Invalid, match="set policies instead"):
        read_manifest(filled("iam-controller/role_referring"))
