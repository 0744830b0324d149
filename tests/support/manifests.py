"""The smallest valid manifest of each kind, to be amended by keyword."""

import base64
import hashlib
import io
import json
import zipfile

ACCOUNT = "123456789012"
ROLE_ARN = f"arn:aws:iam::{ACCOUNT}:role/execution"
RETAIN = {"services.k8s.aws/deletion-policy": "retain"}


def policy(action="s3:GetObject", **statement):
    statement = {"Effect": "Allow", "Action": action, "Resource": "*", **statement}
    return json.dumps({"Version": "2012-10-17", "Statement": [statement]})


def trust(service="lambda"):
    statement = {"Effect": "Allow", "Principal": {"Service": f"{service}.amazonaws.com"}, "Action": "sts:AssumeRole"}
    return json.dumps({"Version": "2012-10-17", "Statement": [statement]})


def package(answer="one"):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr(zipfile.ZipInfo("index.py"), f"def handler(event, context):\n    return {answer!r}\n")
    return archive.getvalue()


def inline(answer="one"):
    return {"zipFile": base64.b64encode(package(answer)).decode()}


def sha256(answer="one"):
    return base64.b64encode(hashlib.sha256(package(answer)).digest()).decode()


def ref(name):
    return {"from": {"name": name}}


def manifest(kind, name, spec, annotations=None):
    service, _, short = kind.partition(".")
    return {
        "apiVersion": f"{service}.services.k8s.aws/v1alpha1",
        "kind": short,
        "metadata": {"name": name, **({"annotations": annotations} if annotations else {})},
        "spec": {key: value for key, value in spec.items() if value is not None},
    }


def role(name="app", /, annotations=None, **spec):
    return manifest("iam.Role", name, {"name": name, "assumeRolePolicyDocument": trust(), **spec}, annotations)


def queue(name="jobs", /, annotations=None, **spec):
    return manifest("sqs.Queue", name, {"queueName": name, **spec}, annotations)


def function(name="api", /, annotations=None, **spec):
    base = {"name": name, "runtime": "python3.13", "handler": "index.handler", "code": inline()}
    return manifest(
        "lambda.Function", name, {**base, "role": None if "roleRef" in spec else ROLE_ARN, **spec}, annotations
    )


def image_function(uri, name="api", **spec):
    return function(name, code={"imageURI": uri}, runtime=None, handler=None, **spec)


def key_of(document):
    metadata = document["metadata"]
    kind = f"{document['apiVersion'].partition('.')[0]}.{document['kind']}"
    return f"{metadata.get('namespace', 'default')}/{kind}/{metadata['name']}"
