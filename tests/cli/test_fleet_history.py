import csv
import io
import json
import re
from itertools import product
from pathlib import Path

import pytest

from tests.formats.dump import from_json
from tests.support.data import ROOT
from tests.support.manifests import queue, topic, within
from undrift import Client
from undrift.client.errors import UserError
from undrift.client.history import TYPES, fleet_history, parse_since
from undrift.model.values import timestamp
from undrift.reconciler.undeclared import ACCEPT, CHANGE
from undrift.store import dynamo
from undrift.store.history import list_lane, put_entry, read_lanes
from undrift_cli.render.history_csv import cell

JOBS = "default/sqs.Queue/jobs"


def listed(world, *options):
    items = json.loads(world.cli("history", *options, "-o", "json", settle=False))["items"]
    return [f"{each['type']} {each['id'].rpartition('/')[2]}" for each in items]


def calls_from_now_on(world):
    calls, deliver = [], world.deliver
    world.deliver = lambda sent: calls.append(sent) or deliver(sent)
    return calls


def store_entry(world, type_, **details):
    entry = {"type": type_, "id": JOBS, "time": timestamp(world.now), **details}
    write = put_entry(world.user_state, JOBS, f"{world.now:015.3f} 000000009 holder", entry, world.now + 60)
    dynamo.write(world.user_state.client, [write])


def test_the_fleets_history_is_filtered_with_no_scan_and_outlives_a_whole_namespace(world):
    world.apply(queue(delaySeconds="1"))
    world.now += 10
    world.apply(topic())
    world.now += 10
    gone = world.apply(within("team", queue("gone")))
    world.now += 86_400
    world.change_out_of_band(9)
    world.run()
    world.now += 10
    world.delete(gone)
    calls = calls_from_now_on(world)
    assert listed(world, "-A") == ["apply jobs", "apply news", "apply gone", "drift jobs", "repair jobs", "delete gone"]
    assert listed(world) == ["apply jobs", "apply news", "drift jobs", "repair jobs"]
    assert listed(world, "-n", "team") == ["apply gone", "delete gone"]
    assert listed(world, "topics", "-A") == ["apply news"]
    assert listed(world, "-A", "--since", "12h") == ["drift jobs", "repair jobs", "delete gone"]
    assert listed(world, "-A", "--type", "drift,repair", "--type", "delete") == listed(world, "-A", "--since", "12h")
    assert listed(world, "queue/jobs", "--since", "1h", "--type", "apply,drift") == ["drift jobs"]
    assert {each.operation for each in calls} == {"BatchGetItem", "Query"}
    heading, *_, last = world.cli("history", "-A").splitlines()
    assert heading.split() == ["TIME", "NAMESPACE", "NAME", "WHAT", "BY", "DETAIL"]
    assert last.split()[1:4] == ["team", "sqs.Queue/gone", "delete"]
    calls = calls_from_now_on(world)
    listed(world, "-A", "--type", "repair")
    read = [each.params["RequestItems"]["state"]["Keys"] for each in calls if each.operation == "BatchGetItem"]
    assert sum(key["id"]["S"].startswith("#history/") for keys in read for key in keys) == 1
    world.now += 91 * 86_400
    assert listed(world, "-A") == listed(world) == []


def test_a_lane_stays_listed_for_its_longest_entry_and_is_seldom_written(world):
    remembered, start = {}, world.now
    list_lane(world.user_state, "#history/a", start + 90 * 86_400, remembered)
    calls = calls_from_now_on(world)
    list_lane(world.user_state, "#history/a", start + 90 * 86_400 + 3600, remembered)
    assert calls == []
    list_lane(world.user_state, "#history/a", start + 86_400, {})
    assert len(calls) == 1
    assert read_lanes(world.user_state, start + 90 * 86_400) == ["#history/a"]


def test_the_sweep_indexes_what_the_first_release_stored_and_until_then_the_command_warns(world, monkeypatch):
    lines = map(from_json, Path(ROOT, "tests/formats/1.jsonl").read_text().splitlines())
    items = [each["state"] for each in lines if "state" in each]
    kept = [each for each in items if "entry" in each or each["id"]["S"] == "#sweep"]
    for item in kept:
        world.aws("dynamodb").put_item(TableName="state", Item=item)
    stored = [json.loads(each["entry"]["S"]) for each in kept if "entry" in each]
    monkeypatch.setattr("undrift.triggers.sweep.PAGE", len(kept) - 2)
    heal = world.fail("UpdateItem", "AccessDeniedException")
    world.sweep()
    heal()
    world.errors.clear()
    for _ in range(2):
        world.sweep()
        listed(world, "-A")
        assert "may be missing" in world.printed.err
    world.sweep()
    assert len(listed(world, "-A")) == len(stored) > 10
    assert world.printed.err == ""
    assert all(each in stored for each in fleet_history(world.deployment, since=0))
    assert len(listed(world, "-A", "--type", "apply")) == sum(each["type"] == "apply" for each in stored)
    assert listed(world, "-A", "--type", "fight") == []
    assert listed(world, "clusterservicebroker") == ["apply main"]


def test_every_form_of_the_history_masks_what_looks_like_a_secret(world):
    for password in ("first-horse", "second-horse"):
        world.apply(queue(tags={"DB_PASSWORD": password}))
    text = world.cli("history", "-A", "-o", "csv")
    assert "spec.tags.DB_PASSWORD,<redacted>,<redacted>" in text
    for target, form in product(("-A", "queue/jobs"), ("table", "json", "csv")):
        text = world.cli("history", target, "-o", form)
        assert ("horse" in text, "<redacted>" in text) == (False, True)
    for entry in (Client().history()[-1], Client().history("queue/jobs")[-1]):
        assert (entry.changes[0].after, entry.details["changes"][0]["before"]) == ("<redacted>", "<redacted>")


def test_csv_has_a_row_for_each_field_and_the_table_says_what_widens_access(world):
    changes = [
        {"field": "spec.policy", "before": None, "after": {"Principal": "*"}, "widensAccess": True},
        {"field": "spec.tags.note", "before": 'a,"b"\nc', "after": "=1+1", "widensAccess": False},
    ]
    store_entry(
        world, "undeclared-change", changes=changes, by=[{"principal": "@x", "eventID": "e"}], widensAccess=True
    )
    text = world.cli("history", "-o", "csv")
    assert text == world.cli("history", "queue/jobs", "-o", "csv")
    columns = ("name", "principal", "field", "before", "after", "widensAccess")
    assert [[row[name] for name in columns] for row in csv.DictReader(io.StringIO(text, newline=""))] == [
        ["jobs", "'@x", "spec.policy", "", '{"Principal":"*"}', "true"],
        ["jobs", "'@x", "spec.tags.note", 'a,"b"\nc', "'=1+1", "false"],
    ]
    table = world.cli("history")
    assert ("spec.policy (widens access)" in table, table.count("widens")) == (True, 1)


@pytest.mark.parametrize("lead", ["", " ", "\t", "\r", "\n", " \r\n ", "\xa0", "\ufeff", "\x00", '"'])
def test_no_cell_can_become_a_formula(lead):
    for sign in "=+-@\uff1d":
        assert cell(f"{lead}{sign}1").startswith("'")
        for separator in ";\t\n":
            assert cell(f"a{separator}{lead}{sign}1").count("'") == 1
    assert [cell(each) for each in (-1, 5, "a-b=c; d", None)] == ["'-1", "5", "a-b=c; d", ""]


def test_since_takes_an_age_a_date_or_a_time():
    now = 1_800_000_000
    ages = {"7d": 604_800, "12h": 43_200, "30m": 1800, "1h30m": 5400, "2027-01-15": 28_800, "999999w": now}
    ages |= {"2027-01-15T07:00:00Z": 3600, "2027-01-15 07:00": 3600, "2027-01-15T08:00:00+02:00": 7200}
    assert {text: now - parse_since(text, now) for text in ages} == ages
    for text in ("", "7", "-1d", "7 days", "1M", "2027-13-01", "2030-01-01"):
        with pytest.raises(UserError, match=r"give an age|in the future"):
            parse_since(text, now)


def test_a_misspelt_type_gets_a_suggestion_and_every_recorded_type_is_known(world):
    world.cli("history", "--type", "drift,undeclared", expect=1)
    assert "did you mean undeclared-change?" in world.printed.err
    source = "".join(each.read_text() for each in Path(ROOT, "layers/core/undrift").rglob("*.py"))
    assert {ACCEPT, CHANGE, *re.findall(r'record_event\(\s*"([\w-]+)"', source)} <= set(TYPES)
