import io
import json
import time

import pytest

from tests.support import catalog
from tests.support.manifests import ACCOUNT, queue
from undrift.store.pauses import Pause


@pytest.mark.parametrize("scope", [["queue/jobs"], ["--all"], ["-A"]])
def test_a_pause_holds_every_write_and_resume_shows_what_it_would_undo(world, monkeypatch, scope):
    key = world.apply(queue(delaySeconds="1"))
    world.writes()
    world.cli("pause", *scope, "--reason", "fire")
    assert world.condition(key, "Paused")["message"].endswith("until someone resumes it: fire")
    world.change_out_of_band(9)
    world.cli("apply", documents=[queue(delaySeconds="1", visibilityTimeout="5")])
    world.outlive_a_resync()
    assert (world.writes(), world.state(key), world.condition(key, "Drifted")["status"]) == (
        [],
        "Waiting: Paused",
        "True",
    )
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    assert "spec.delaySeconds: 9 -> 1  (drift)" in world.cli("resume", *scope, expect=1)
    assert world.attribute() == "9"
    world.cli("resume", *scope, "--yes")
    assert (world.attribute(), world.state(key), world.condition(key, "Paused")["status"]) == ("1", "Ready", "False")


def test_a_namespaces_pause_holds_creates_and_deletes_there_and_nothing_elsewhere(world):
    key = world.apply(queue())
    world.writes()
    world.cli("pause", "--all")
    world.delete(key)
    world.apply(queue("new"), queue("free") | {"metadata": {"name": "free", "namespace": "other"}})
    assert [each.params["QueueName"] for each in world.take_writes()] == ["free"]
    world.cli("resume", "queue/jobs", expect=1)
    assert "the namespace default is paused" in world.printed.err
    assert "to delete" in world.cli("resume", "--all", "--yes")
    assert sorted(world.writes()) == ["CreateQueue", "DeleteQueue"]


@pytest.mark.parametrize(
    ("scope", "words", "command"),
    [("--all", "the namespace default", "undrift resume --all -n default"), ("-A", "everything", "undrift resume -A")],
)
def test_a_wider_pause_is_named_once_and_resume_gives_the_command_that_ends_it(world, scope, words, command):
    key = world.apply(queue())
    assert world.cli("pause", scope).startswith(f"{words} is paused")
    world.cli("resume", "queue/jobs", expect=1)
    assert f"`{command}` ends that pause" in world.printed.err
    world.cli(*command.split()[1:])
    assert world.condition(key, "Paused")["status"] == "False"


def test_pause_returns_only_when_a_running_reconcile_can_no_longer_write(world):
    key = world.apply(queue())
    world.crash("SetQueueAttributes")
    world.apply(queue(delaySeconds="5"))
    ends = float(world.item(key, "control")["held_until"]["N"])
    world.cli("pause", "queue/jobs", "--timeout", "5", expect=4)
    world.cli("pause", "queue/jobs")
    assert time.time() >= ends


def test_a_timed_pause_announces_its_end_and_then_ends(world):
    key, began = world.apply(queue(delaySeconds="1")), world.now
    world.cli("pause", "queue/jobs", "--for", "30m")
    world.change_out_of_band(9)
    world.live(19)
    assert world.history(key, "pause-ending") == []
    world.live(3)
    (notice,) = (json.loads(each["Detail"]) for each in world.announced if each["DetailType"] == "pause-ending")
    assert (notice["willUndo"], world.attribute(), world.now < began + 1800) == (["spec.delaySeconds"], "9", True)
    world.live(9)
    assert world.attribute() == "1"
    assert [each["type"] for each in world.history(key)] == [
        "apply",
        "pause",
        "drift",
        "pause-ending",
        "repair",
        "resume",
    ]


@pytest.mark.parametrize(("name", "stays"), [("firefighter", "9"), ("developer", "1")])
def test_an_edit_by_a_break_glass_role_stays(world, name, stays):
    key, events = world.apply(queue(delaySeconds="1")), []
    world.rules_enabled = False
    world.on_event.append(events.append)
    world.change_out_of_band(9)
    issuer = {"sessionIssuer": {"arn": f"arn:aws:iam::{ACCOUNT}:role/ops/{name}"}}
    events[0]["detail"]["userIdentity"] = {"arn": f"assumed-role/{name}/me", "sessionContext": issuer}
    # In one batch, behind a reconcile request that would have undone it.
    world.run_reconcile([json.dumps({"id": key, "cause": "resync"}), json.dumps(events[0])])
    world.outlive_a_resync()
    assert world.attribute() == stays
    assert ("assumed-role/firefighter/me" in world.condition(key, "Paused")["message"]) == (stays == "9")


def test_a_broker_is_not_called_during_a_pause(world):
    world.apply(catalog.broker(), catalog.instance())
    world.writes()
    world.user_desired.put_pause(Pause("#pause", world.now))
    world.apply(catalog.instance(plan="large"), catalog.binding())
    assert (world.writes(), world.state(catalog.INSTANCE)) == ([], "Waiting: Paused")
    assert "currentOperation" not in world.status(catalog.INSTANCE)
    world.user_desired.remove_pause("#pause")
    world.live(4)
    assert world.writes() == ["Update", "Bind", "CreateSecret"]
