"""An undeclared change is reported, with the right principal, whatever else is going on at the time."""

import json
from contextlib import contextmanager
from dataclasses import replace

import pytest

from tests.cli.test_undeclared import API, JOBS, NAMED, TO_ALL, USER, a_day_later, condition, reported, settled
from tests.support.manifests import ACCOUNT, ROLE_ARN, function, key_of, manifest, package, queue, ref, renamed
from undrift.drivers.registry import SDK_KINDS
from undrift.drivers.sdk.undeclared import reading, watch
from undrift.model.baseline import FULL_READ_SECONDS
from undrift.reconciler.history import MOST_EVENTS
from undrift.reconciler.undeclared import OWN_WRITE
from undrift.store.lease import make_due

DELAY = ("spec.delaySeconds", 0, 5, False, USER)
SERVICE_ROLE = f"arn:aws:sts::{ACCOUNT}:assumed-role/AWSServiceRoleForSomething/session"


@contextmanager
def held_events(world):
    events, world.rules_enabled = [], False
    world.on_event.append(events.append)
    yield events
    world.on_event.remove(events.append)
    world.rules_enabled = True


def hear(world, key, principal, name):
    cause = {"principal": principal, "eventID": f"{name} {world.now}", "eventName": name, "at": world.now}
    make_due(world.runtime.state_table, key, world.now, cause)
    world.request_reconcile(key)
    world.deliver_requests()


def fields(world, key):
    return [(each[0], each[-1]) for each in reported(world, key)]


def test_an_event_waits_for_a_read_that_succeeds(world):
    settled(world, function())
    allow = world.fail("GetFunction", "ServiceException", status=500)
    world.aws("lambda").add_permission(**NAMED, **TO_ALL)
    world.live(5)
    allow()
    world.live(6)
    assert fields(world, API) == [("spec.permissions", USER)]


def test_a_burst_of_events_hides_no_change(world):
    settled(world, function())
    allow = world.fail("GetFunction", "ServiceException", status=500)
    world.aws("lambda").add_permission(**NAMED, **TO_ALL)
    world.deliver_requests()
    for _ in range(MOST_EVENTS):
        world.now += 1
        hear(world, API, "someone else", "TagResource")
    allow()
    world.live(3)
    assert fields(world, API) == [("spec.permissions", "unknown")]


def test_a_change_that_reads_show_only_after_a_repair_is_reported(world):
    settled(world, queue(visibilityTimeout="60"))
    world.change_out_of_band(5)
    world.change_out_of_band(99, "VisibilityTimeout")
    catch_up = world.amend("GetQueueAttributes", lambda reply: reply["Attributes"].update(DelaySeconds="0"))
    world.once("SetQueueAttributes", catch_up)
    world.live(3)
    assert reported(world, JOBS) == [DELAY]


@pytest.mark.parametrize("cause", [("default/other", OWN_WRITE), (SERVICE_ROLE, "SetQueueAttributes")])
def test_a_change_beside_a_write_by_a_manifest_or_by_aws_is_reported_when_its_event_comes(world, cause):
    settled(world, queue())
    with held_events(world) as events:
        world.change_out_of_band(5)
    hear(world, JOBS, *cause)
    assert reported(world, JOBS) == []
    world.publish(*events)
    world.live(2)
    assert reported(world, JOBS) == [DELAY]


@pytest.mark.parametrize("cause", [("aws.sqs", "State Change"), (SERVICE_ROLE, "TagQueue")])
def test_an_unrelated_event_of_aws_does_not_excuse_a_change(world, cause):
    settled(world, queue())
    with held_events(world):
        world.change_out_of_band(5)
    hear(world, JOBS, *cause)
    world.live(3)
    assert fields(world, JOBS) == [("spec.delaySeconds", "unknown")]


def test_a_reference_that_waits_neither_closes_nor_hides_a_change(world):
    def tag(name):
        world.aws("lambda").tag_resource(Resource=world.status(API)["ackResourceMetadata"]["arn"], Tags={name: "x"})
        world.live(2)

    settled(world, function(tags={"a": "x"}))
    tag("b")
    world.apply(function(tags={"a": "x", "queue": "{{resolve:ref:queue/jobs:arn}}"}))
    assert (world.condition(API, "ACK.ReferencesResolved")["status"], condition(world, API)[0]) == ("Unknown", "True")
    tag("c")
    settled(world, queue())
    assert fields(world, API) == [("spec.tags.b", USER), ("spec.tags.c", USER)]


def test_a_url_that_is_made_after_its_manifest_has_gone_is_reported(world):
    url = manifest("lambda.FunctionURLConfig", "url", {"functionRef": ref("api"), "authType": "AWS_IAM"})
    settled(world, function(), url)
    a_day_later(world, API)
    world.delete(key_of(url))
    world.aws("lambda").create_function_url_config(**NAMED, AuthType="NONE")
    world.live(2)
    assert reported(world, API)[0] == ("functionURLs.$LATEST.authType", None, "NONE", True, USER)


def test_an_aliass_statement_that_no_manifest_could_declare_is_reported(world):
    settled(world, function())
    world.aws("lambda").create_alias(**NAMED, Name="live", FunctionVersion="$LATEST")
    spec = {"name": "live", "functionName": "api", "functionVersion": "$LATEST"}
    key = settled(world, manifest("lambda.Alias", "live", spec, {"undrift/mode": "observe"}))
    statement = {"Effect": "Allow", "Principal": "*", "Action": ["lambda:InvokeFunction", "lambda:GetFunction"]}
    reply = {"Policy": json.dumps({"Statement": [statement]})}
    world.before_hooks.append(lambda sent: sent.operation == "GetPolicy" and (200, reply))
    hear(world, key, USER, "PutResourcePolicy")
    assert (fields(world, key), condition(world, key)[1]) == ([("spec.permissions", USER)], "WidensAccess")


def test_a_value_that_aws_may_move_is_reported_only_if_a_call_has_set_it(world, monkeypatch):
    schema = SDK_KINDS["sqs.Queue"].schema
    tolerant = replace(schema.fields["DelaySeconds"], tolerates=lambda want, have: have >= want)
    monkeypatch.setitem(schema.fields, "DelaySeconds", tolerant)
    settled(world, queue())
    with held_events(world):
        world.change_out_of_band(3)
    hear(world, JOBS, USER, "AddPermission")
    world.live(4)
    world.change_out_of_band(5)
    world.live(2)
    assert reported(world, JOBS) == [("spec.delaySeconds", 3, 5, False, USER)]


def test_a_release_that_knows_more_fields_keeps_the_baseline_of_the_others(world, monkeypatch):
    known = reading.watched_fields
    with monkeypatch.context() as earlier:
        for module in (reading, watch):
            earlier.setattr(module, "watched_fields", lambda kind: [e for e in known(kind) if e != "MemorySize"])
        settled(world, function())
    world.aws("lambda").add_permission(**NAMED, **TO_ALL)
    world.live(2)
    assert fields(world, API) == [("spec.permissions", USER)]


def test_a_sync_that_also_repairs_makes_a_full_read(world):
    settled(world, function(timeout=5))
    with held_events(world):
        world.aws("lambda").add_permission(**NAMED, **TO_ALL)
        world.aws("lambda").update_function_configuration(**NAMED, Timeout=9)
    world.sync(API)
    world.live(3)
    assert fields(world, API) == [("spec.permissions", "unknown")]


def test_a_repair_goes_before_the_daily_read(world):
    settled(world, function(timeout=5))
    world.now += FULL_READ_SECONDS
    world.aws("lambda").update_function_configuration(**NAMED, Timeout=9)
    world.writes()
    world.live(2)
    calls = [each.operation for each in world.sent]
    assert calls.index("UpdateFunctionConfiguration") < calls.index("GetPolicy")


def test_an_error_in_the_watch_is_said_and_holds_up_no_repair(world, monkeypatch):
    settled(world, queue(visibilityTimeout="60"))
    with monkeypatch.context() as broken:
        broken.setattr(reading, "storable", lambda *_: {}["member"])
        world.change_out_of_band(5)
        world.change_out_of_band(99, "VisibilityTimeout")
        world.live(2)
        assert (world.attribute("VisibilityTimeout"), condition(world, JOBS)) == ("60", ("Unknown", "Unreadable"))
    assert "KeyError" in world.errors[0]
    world.errors.clear()
    world.sync(JOBS)
    assert reported(world, JOBS) == [DELAY]


@pytest.mark.parametrize("obstacle", ["paused", "observed", "AccessDenied", "RequestThrottled"])
def test_a_change_is_reported_while_a_drift_stays_open(world, obstacle):
    settled(world, queue(visibilityTimeout="60"))
    if obstacle == "paused":
        world.cli("pause", "queue/jobs", "--for", "1h")
    elif obstacle == "observed":
        world.apply(queue(annotations={"undrift/mode": "observe"}, visibilityTimeout="60"))
    world.change_out_of_band(99, "VisibilityTimeout")
    if obstacle[0].isupper():
        world.fail("SetQueueAttributes", obstacle)
    world.live(2)
    world.aws("sqs").tag_queue(QueueUrl=world.status(JOBS)["queueURL"], Tags={"a": "b"})
    world.live(2)
    assert (fields(world, JOBS), world.attribute("VisibilityTimeout")) == ([("spec.tags.a", USER)], "99")


def test_a_move_keeps_the_baseline_and_its_open_changes(world, tmp_path):
    settled(world, queue())
    world.change_out_of_band(5)
    world.live(2)
    moved, path = renamed(queue(annotations={"undrift/moved-from": "jobs"}), "work"), tmp_path / "queue.json"
    path.write_text(json.dumps(moved))
    world.cli("apply", "-f", str(path), "--wait")
    world.change_out_of_band(99, "VisibilityTimeout")
    world.live(2)
    message = world.condition(key_of(moved), "UndeclaredChange")["message"]
    assert message == f"spec.delaySeconds by {USER}; spec.visibilityTimeout by {USER}"


def test_an_observed_function_that_is_deleted_and_made_again_is_compared_with_the_old_one(world):
    made = {"Runtime": "python3.13", "Handler": "index.handler", "Role": ROLE_ARN, **NAMED}
    world.aws("lambda").create_function(**made, Code={"ZipFile": package("first")})
    settled(world, manifest("lambda.Function", "api", {"name": "api"}, {"undrift/mode": "observe"}))
    world.aws("lambda").delete_function(**NAMED)
    world.live(2)
    world.aws("lambda").create_function(**made, Code={"ZipFile": package("second")})
    world.live(2)
    assert fields(world, API) == [("spec.code.sha256", USER)]


def test_what_an_apis_body_sets_is_no_change(world):
    def api(path):
        body = json.dumps({"openapi": "3.0.1", "info": {"title": "shop", "version": "1"}, "paths": {path: {}}})
        return manifest("apigatewayv2.API", "shop", {"body": body})

    key = settled(world, api("/a"))
    cors = {"CorsConfiguration": {"AllowOrigins": ["*"]}}
    world.once("ReimportApi", lambda: world.amend("GetApi", lambda reply: reply.update(cors)), after=True)
    settled(world, api("/b"))
    settings = world.user_state.states([key])[key].current.baseline.settings
    assert (settings["CorsConfiguration"]["AllowOrigins"], reported(world, key)) == (["*"], [])


def test_the_condition_counts_the_changes_for_which_it_has_no_room(world):
    settled(world, queue())
    world.aws("sqs").tag_queue(QueueUrl=world.status(JOBS)["queueURL"], Tags={f"t{n}": "x" for n in range(45)})
    world.live(2)
    *listed, rest = world.condition(JOBS, "UndeclaredChange")["message"].split("; ")
    assert rest == f"and {45 - len(listed)} more"
