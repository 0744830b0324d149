"""undrift as Lambda would run it: from the built layer, read-only, in a new process for each invocation."""

import json
import sys

from benchmarks.measuring import timed
from tests.support.manifests import ACCOUNT, ROLE_ARN, definition, key_of
from tests.support.pipeline import SETTINGS, table_definitions
from undrift_cdk.bundle import build_handlers, build_layer

INVOKE = """
import importlib, json, time, types
context = types.SimpleNamespace(function_name="f", memory_limit_in_mb=512, invoked_function_arn="a", aws_request_id="r",
                                get_remaining_time_in_millis=lambda: 120_000)
handler = importlib.import_module("undrift_handlers." + sys.argv[1]).handler
for event in json.loads(sys.argv[2]):
    assert not handler(event, context).get("batchItemFailures")
"""
# All that a function's first reconcile needs before its first call.
COLD_START = """
from undrift_handlers.reconcile import handler, runtime
kind = runtime().kinds["lambda.Function"]
runtime().state_table, kind.schema, kind.api(runtime().clients, runtime().hub)
"""


def isolated(path, code, *arguments):
    """With nothing on the path but this and the standard library, and no bytecode written."""
    return [sys.executable, "-I", "-S", "-B", "-c", f"import sys; sys.path[:0] = [{str(path)!r}]\n{code}", *arguments]


def message_event(message):
    source = f"arn:aws:sqs:us-east-1:{ACCOUNT}:{SETTINGS.request_queue}"
    return {"Records": [{"messageId": "1", "body": json.dumps(message), "eventSourceARN": source}]}


class Layered:
    def __init__(self, emulator, folder):
        self._emulator, self.path = emulator, build_handlers(build_layer(folder) / "python")
        for each in folder.rglob("*"):
            each.chmod(each.stat().st_mode & ~0o222)
        for each in table_definitions():
            emulator.aws("dynamodb").create_table(**each)
        loop = {"name": "wait-loop", "definition": json.dumps(definition()), "roleArn": ROLE_ARN}
        emulator.aws("stepfunctions").create_state_machine(**loop)
        self.environment = emulator.environment | SETTINGS.to_environment()

    def apply(self, documents):
        dynamodb = self._emulator.aws("dynamodb")
        for each in documents:
            dynamodb.put_item(
                TableName="desired", Item={"id": {"S": key_of(each)}, "manifest": {"S": json.dumps(each)}}
            )
        for _ in range(3):
            self.reconcile(*({"id": key_of(each), "cause": "applied"} for each in documents))
        for each in documents:
            assert self.is_ready(key_of(each)), key_of(each)

    def is_ready(self, key):
        located = {"TableName": "state", "Key": {"id": {"S": key}, "part": {"S": "status"}}}
        return self._emulator.aws("dynamodb").get_item(**located)["Item"]["ready"]["BOOL"]

    def reconcile(self, *messages):
        return self._invoke("reconcile", [message_event(each) for each in messages])

    def _invoke(self, handler, events):
        return timed(isolated(self.path, INVOKE, handler, json.dumps(events)), env=self.environment)
