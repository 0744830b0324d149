import ast
import dataclasses
import datetime
import re
import subprocess
import sys

import boto3
import botocore.session
import pytest
from botocore.awsrequest import AWSResponse
from botocore.credentials import CredentialResolver

import undrift
from tests.support.data import ROOT
from tests.support.manifests import RETAIN, queue, table, topic, within
from undrift import (
    Client,
    InvalidManifest,
    NotFound,
    Refused,
    TerminalError,
    UndriftError,
    Unreachable,
    WaitFailed,
    WaitTimeout,
)


@pytest.fixture
def client(world):
    # As for a command, the world then passes on each write of a row, as the table's stream would.
    world.in_command = True
    yield Client()
    assert tuple(world.capsys.readouterr()) == ("", "")


def test_the_example_in_the_docs_runs(client, world):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/reference/python.md").read_text(), re.DOTALL)
    exec(example, {})
    lines = world.capsys.readouterr().out.splitlines()
    assert lines[0] == "create default/sqs.Queue/orders"
    assert re.fullmatch(r"True http\S+/orders", lines[1])
    assert lines[2:] == ["['orders']", "['apply', 'delete']"]
    assert world.queues() == []


def test_results_are_frozen_and_name_their_resources_in_any_namespace(client, world):
    given = within("team", queue(delaySeconds="1"))
    (stored,) = applied = client.apply(given)
    assert (applied.ready, stored.reason, stored.kind) == (False, "Pending", "sqs.Queue")
    ready = client.wait(stored)
    assert ready == client.get(given) == client.get(stored.id) == Client(namespace="team").get("queue/jobs")
    assert (ready.ready, ready.conditions["Ready"].status, ready.arn.endswith(":jobs")) == (True, True, True)
    with pytest.raises(dataclasses.FrozenInstanceError):
        ready.ready = False
    assert not client.plan(ready.manifest).has_changes
    ready.manifest["spec"]["delaySeconds"] = "2"
    assert client.plan(ready.manifest)[0].changes == (undrift.Change("spec.delaySeconds", 1, 2),)
    world.now += 600
    world.change_out_of_band(9)
    world.run()
    (drift,) = client.history(all_namespaces=True, types="drift", since=datetime.timedelta(minutes=5))
    assert (drift.id, drift.changes[0].after, drift.principals[0].endswith("user/sandbox")) == (stored.id, 9, True)
    assert client.list() == []
    assert [each.action for each in client.delete(client.list(all_namespaces=True), wait=True)] == ["delete"]
    assert (client.delete(given), world.queues()) == ([], [])


def test_the_guards_against_data_loss_hold(client, world):
    protected = queue(annotations={"undrift/protect": "true"})
    client.apply([protected, topic(), table()], set_name="shop", wait=True)
    before = world.items("desired")
    with pytest.raises(Refused, match="protect"):
        client.delete("queue/jobs")
    with pytest.raises(Refused, match="would prune 2, and max_prune is 1"):
        client.apply(protected, set_name="shop", prune=True, max_prune=1)
    assert "protect" in client.plan([topic(), table()], set_name="shop", prune=True).errors[0]
    with pytest.raises(InvalidManifest, match="No manifests"):
        client.apply([], set_name="shop", prune=True)
    with pytest.raises(UndriftError, match="prune needs set_name"):
        client.apply(protected, prune=True)
    for arguments, message in [
        ({"prune": "false"}, "prune must be True or False"),
        ({"prune": True, "max_prune": None}, "max_prune must be a whole number"),
        ({"prune": True, "max_prune": float("nan")}, "max_prune must be a whole number"),
    ]:
        with pytest.raises(UndriftError, match=message):
            client.apply(protected, set_name="shop", **arguments)
    assert world.items("desired") == before
    (kept,) = client.delete(table(annotations=RETAIN), wait=True)
    assert (kept.action, kept.holds_data, list(world.table_ids())) == ("retain", True, ["orders"])
    (pruned,) = client.apply(protected, set_name="shop", prune=True, wait=True).pruned
    assert (pruned.id, world.row_keys()) == ("default/sns.Topic/news", ["default/sqs.Queue/jobs"])
    world.redeploy(kinds=("sqs",))
    with pytest.raises(Refused, match="undrift:kinds"):
        Client().apply(topic())


def test_a_result_says_what_a_prune_leaves_and_what_would_fail(client, world):
    client.apply(within("other", topic()), set_name="shop", wait=True)
    world.aws("sqs").create_queue(QueueName="taken")
    planned = client.plan([queue(), queue("taken")], set_name="shop", prune=True)
    assert [(each.id, each.action) for each in planned.failures] == [("default/sqs.Queue/taken", "conflict")]
    (warning,) = client.apply(queue(), set_name="shop", prune=True).warnings
    assert warning.startswith("other/sns.Topic/news is in the set shop too, and is left")
    assert planned.warnings == (warning,)


def test_bad_input_is_named_and_nothing_is_written(client, world):
    cyclic = queue()
    cyclic["spec"]["tags"] = cyclic
    for given, message in [
        ("kind: Queue", "not as text or a file"),
        (ROOT / "README.md", "not as text or a file"),
        ([queue(), None], r"manifests\[1\]: a manifest must be a mapping"),
        ([queue(), queue()], "declared twice"),
        ([topic(), queue(delaySecond="1")], r"manifests\[1\] \(default/sqs.Queue/jobs\): .*did you mean delaySeconds"),
        (queue(tags={"day": datetime.date(2012, 10, 17)}), "spec.tags.day: JSON cannot hold a value of the type date"),
        (queue(tags={1: "a"}), "the key 1 must be text"),
        (queue(tags={"a": "{{resolve:var:a}}"}), "only the command fills in variables"),
        (cyclic, "levels deep"),
    ]:
        with pytest.raises(InvalidManifest, match=message):
            client.apply(given)
    for call, message in [
        (lambda: client.apply(within("a", queue()), namespace="b"), "is a, but b was asked for"),
        (lambda: client.get("orders"), "KIND/NAME"),
        (lambda: client.get("qeue/orders"), "did you mean queue"),
        (lambda: client.delete("a/sqs.Queue/jobs", namespace="b"), "not in the namespace b"),
        (lambda: client.list("queue/orders"), "call get"),
        (lambda: client.list(selector=None), "selector must be"),
        (lambda: client.apply(queue(), set_name=5), "set_name must be text"),
        (lambda: client.wait("queue/orders", 60), "timeout="),
        (lambda: client.apply(queue(), timeout=None), "number of seconds"),
        (lambda: Client(boto3.Session()), "session="),
    ]:
        with pytest.raises(UndriftError, match=message):
            call()
    for method in (client.get, client.wait, client.delete, client.history):
        with pytest.raises(NotFound, match=r"no sqs\.Queue/orders"):
            method("queue/orders")
    assert world.row_keys() == []


def test_a_wait_that_fails_says_why_and_has_the_resources(client, world):
    with pytest.raises(WaitTimeout, match=r"sqs\.Queue/jobs: Pending") as late:
        client.apply(queue(), wait=True, timeout=0)
    assert [each.name for each in late.value.resources] == ["jobs"]
    world.aws("sqs").create_queue(QueueName="taken")
    with pytest.raises(TerminalError, match="AlreadyExists") as failed:
        client.apply([queue(), queue("taken")], wait=True)
    assert [(each.name, each.terminal) for each in failed.value.resources] == [("taken", True)]
    world.once("CreateTopic", lambda: world.push(topic(displayName="theirs")))
    with pytest.raises(WaitFailed, match="Superseded"):
        client.apply(topic(), wait=True)


def test_the_given_session_is_used_and_what_it_lacks_is_named(monkeypatch):
    def stack_is_missing(**_):
        refusal = {"Error": {"Code": "ValidationError", "Message": "no such stack"}, "ResponseMetadata": {}}
        return AWSResponse("", 400, {}, None), refusal

    session = boto3.Session("key", "secret", region_name="eu-north-1")
    session.events.register("before-call", stack_is_missing)
    with pytest.raises(Unreachable, match=r"no stack named Other in eu-north-1.*with stack="):
        Client("Other", session=session).list()
    core = botocore.session.Session()
    core.register_component("credential_provider", CredentialResolver([]))
    core.register("before-send", lambda **_: pytest.fail("a request was about to be sent"))
    with pytest.raises(Unreachable, match="No AWS credentials"):
        Client(session=boto3.Session(botocore_session=core, region_name="eu-north-1")).list()


def test_the_package_loads_the_client_only_on_use_and_never_the_command():
    probe = """
import sys, undrift
assert [each for each in sys.modules if each.startswith(("undrift", "boto"))] == ["undrift"]
assert not hasattr(undrift, "Clint")
from undrift import *
assert not [each for each in sys.modules if each.startswith(("undrift_", "typer", "rich", "ruamel"))]
"""
    subprocess.run([sys.executable, "-c", probe], check=True)
    # Type checkers do not run `__getattr__`, and see only the imports beside it.
    tree = ast.parse((ROOT / "layers/core/undrift/__init__.py").read_text())
    (branch,) = (each for each in tree.body if isinstance(each, ast.If))
    assert sorted(name.name for each in branch.body for name in each.names) == sorted(undrift.__all__)


def test_a_pending_delete_shows_and_an_apply_says_that_it_calls_it_off(client, world):
    assert client.apply([queue(), queue("other")], wait=True).warnings == ()
    client.delete("queue/jobs")
    going, staying = client.list()
    assert (going.deleting, staying.deleting) == (True, False)
    applied = client.apply([going.manifest, staying.manifest])
    assert [each.partition(",")[0] for each in applied.warnings] == [f"{going.id} has a pending delete"]
    assert not applied[0].deleting
