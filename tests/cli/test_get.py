import json
import time
from types import SimpleNamespace

import pytest

from tests.support.manifests import queue, topic
from undrift.client.errors import UserError
from undrift.client.selectors import labels_of, parse_selectors
from undrift_cli.doctor.findings import OK, WARN
from undrift_cli.doctor.stack import CHECKS


def labelled(document, **labels):
    return document | {"metadata": document["metadata"] | {"labels": labels}}


def while_watching(monkeypatch, *steps):
    """Take one step in each of the watch's pauses, and then press Ctrl-C."""
    remaining = list(steps)

    def sleep(_):
        if not remaining:
            raise KeyboardInterrupt
        remaining.pop(0)()

    monkeypatch.setattr("undrift.client.watch.time", SimpleNamespace(sleep=sleep, time=time.time))


def test_selectors_mean_what_they_do_in_kubernetes():
    labels = labels_of({"metadata": {"labels": {"team": "shop", "app.io/tier": "web", "rank": 3, "blank": ""}}})
    met = ["", "team", "!old", "team=shop", "team == shop", "old!=x", "team in (a, shop),app.io/tier notin (db,x)"]
    met += ["old notin (x)", "rank=3", "rank>2", "rank<4", "blank="]
    unmet = ["old", "!team", "team=Shop", "team!=shop", "old in (x)", "team,old", "team notin (shop)", "old=", "team>1"]
    assert [text for text in met + unmet if all(each.is_met_by(labels) for each in parse_selectors([text]))] == met
    for text in ("=a", "a=b=c", "a b", "a,", "a in b", "a in (b", "!a=b", "a=b*", "a>x", "team:shop"):
        with pytest.raises(UserError, match="is not a label selector"):
            parse_selectors([text])


def test_a_list_is_filtered_by_labels_and_ends_with_totals(world):
    world.apply(labelled(queue(), team="shop"), labelled(topic(), team="mail"))
    world.push(labelled(queue("new"), team="shop"))
    lines = world.cli("get", "-l", "team=shop", settle=False).splitlines()
    assert [line.split()[0] for line in lines] == ["NAME", "sqs.Queue/jobs", "sqs.Queue/new"]
    assert world.printed.err == "Total: 2 resources, 1 ready, 1 not ready.\n"
    assert world.cli("get", "-l", "team", "-l", "team!=shop", "--query", "items[].kind | join(',', @)") == "Topic\n"
    assert (world.cli("get", "-l", "old"), world.printed.err) == ("", "None of the 3 resources has those labels.\n")
    world.cli("get", "queue/jobs", "-l", "team", expect=1)


def test_the_totals_follow_the_table_only_on_a_terminal(world, monkeypatch):
    world.apply(queue())
    assert len(world.cli("get").splitlines()) == 2
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert (world.cli("get").splitlines()[2:], world.printed.err) == (["Total: 1 resource, 1 ready."], "")


def test_repairs_undeclared_changes_and_open_drift_all_show(world):
    world.apply(queue(delaySeconds="1"))
    assert [each.verdict for each in CHECKS["drift"](world.deployment)] == [OK, OK]
    for value in (7, 8):
        world.now += 8 * 86_400 if value == 8 else 600
        world.change_out_of_band(value)
        world.run()
    world.now += 600
    world.change_out_of_band(99, "VisibilityTimeout")
    world.run()
    assert world.cli("get", "--drifted") == ""
    assert world.printed.err.splitlines() == [
        "Nothing is drifted now (1 resource).",
        "1 repair in the last 7 days: `undrift history -n default --since 7d --type repair`",
        "1 resource with an open undeclared change: `undrift get -n default --undeclared`",
    ]
    world.apply(topic())
    _, row = world.cli("get", "--undeclared").splitlines()
    assert row.split()[:6] == [
        "sqs.Queue/jobs",
        "True",
        "True",
        "Synced,UndeclaredChange",
        "undeclared:",
        "spec.visibilityTimeout",
    ]
    assert world.printed.err == "Total: 1 resource, 1 ready, 1 with an undeclared change.\n"
    world.cli("pause", "queue/jobs")
    world.change_out_of_band(9)
    world.run()
    assert [(each.verdict, each.text) for each in CHECKS["drift"](world.deployment)] == [
        (WARN, "1 drifted: default/sqs.Queue/jobs"),
        (WARN, "1 with an open undeclared change (0 with wider access): default/sqs.Queue/jobs"),
    ]


def test_a_watch_prints_each_change_once(world, monkeypatch):
    key = world.apply(queue())

    def idle():
        world.now += 5

    steps = [idle, lambda: world.push(topic()), idle, world.run, lambda: world.delete(key), idle]
    while_watching(monkeypatch, *steps)
    rows = [line.split() for line in world.cli("get", "--watch").splitlines()]
    assert [(row[0], row[3]) for row in rows] == [
        ("NAME", "STATUS"),
        ("sqs.Queue/jobs", "Synced"),
        ("sns.Topic/news", "Pending"),
        ("sns.Topic/news", "Synced"),
        ("sqs.Queue/jobs", "Removed"),
    ]


def test_a_watch_reports_what_stops_matching_one_last_time(world, monkeypatch):
    world.apply(labelled(queue(), team="shop"))
    while_watching(monkeypatch, *(lambda team=team: world.apply(labelled(queue(), team=team)) for team in "ab"))
    events = map(json.loads, world.cli("get", "-w", "-l", "team=shop", "-o", "json").splitlines())
    seen = [(each["type"], each["object"]["metadata"]["labels"]["team"]) for each in events]
    assert seen == [("ADDED", "shop"), ("MODIFIED", "a")]
