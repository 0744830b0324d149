import json
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from tests.support.incidents import FUNCTION, JOBS, MALFORMED, PASSWORD, ROLE, WATCHED, live_through_incidents
from tests.support.manifests import ACCOUNT, annotated, function, queue, ref, role
from undrift.client.health import Finding, Health, State
from undrift.client.masking import masked
from undrift.client.report.drifts import count_drifts
from undrift.client.report.pauses import pause_periods
from undrift.client.report.undeclared import undeclared_changes
from undrift.model.values import timestamp
from undrift_cli.render.words import duration

USER = f"arn:aws:iam::{ACCOUNT}:user/sandbox"


def report(world, *options):
    return json.loads(world.cli("report", "-o", "json", *options, settle=False))


def entry(type_, key, second, **more):
    return {"type": type_, "id": key, "time": timestamp(second), **more}


def health(key, state, message, since=""):
    return {key: Health(key, "", "", key, "", (Finding(state, "", message, since),))}


def test_a_report_has_what_happened_and_what_is_open_in_every_format(world):
    live_through_incidents(world)
    found = report(world)
    drifts = found["drifts"]
    assert (found["resources"], drifts["total"], drifts["repairs"]) == (5, 4, 3)
    assert [sum(each[name] for each in drifts["overTime"]) for name in ("drifts", "repairs")] == [4, 3]
    assert drifts["timeToRepair"]["medianSeconds"] == 20
    assert [each["count"] for each in drifts["timeToRepair"]["bands"]] == [1, 1, 1, 0, 0]
    assert drifts["byPrincipal"] == [{"name": USER, "count": 4}]
    assert drifts["byResource"][0] == {"name": JOBS, "count": 2}
    assert drifts["byField"][0] == {"name": "sqs.Queue: spec.delaySeconds", "count": 3}
    assert [(each["id"], [one["state"] for one in each["findings"]]) for each in found["open"]] == [
        (MALFORMED, ["terminal"]),
        (FUNCTION, ["access-widened", "paused"]),
        (WATCHED, ["drifted"]),
        (ROLE, ["paused"]),
    ]
    (change,), (pause,) = found["undeclaredChanges"], found["pauses"]
    assert [change[name] for name in ("id", "widensAccess", "principal", "outcome")] == [FUNCTION, True, USER, "open"]
    assert (pause["resources"], pause["inForce"]) == ([ROLE, FUNCTION], True)

    assert report(world, "--since", "90m")["drifts"]["byResource"] == [{"name": WATCHED, "count": 1}]
    in_shop = report(world, "-n", "shop")
    # As in `get`, a row whose id has no namespace is shown in all of them.
    assert ([each["id"] for each in in_shop["open"]], in_shop["drifts"]["total"]) == ([MALFORMED, FUNCTION, ROLE], 1)

    markdown = world.cli("report", "-o", "markdown", settle=False)
    rendered = MarkdownIt("commonmark").enable("table").render(markdown)
    assert "&lt;script&gt;" in rendered
    assert not any(tag in rendered for tag in ("<script", "<img", "<a "))
    assert "The median is 20 s" in markdown
    html = world.cli("report", settle=False)
    assert html.startswith("<!doctype html>")
    assert PASSWORD not in html + markdown + json.dumps(found)


def test_an_empty_fleet_has_a_report_and_a_deleted_resource_stays_in_it(world):
    assert "Nothing is open." in world.cli("report", "-o", "html")
    assert "Nothing was repaired" in world.cli("report", "-o", "markdown", "--since", "1970-01-01")
    key = world.apply(queue(delaySeconds="1"))
    world.change_out_of_band(9)
    world.run()
    world.delete(key)
    found = report(world)
    assert (found["resources"], found["drifts"]["byResource"]) == (0, [{"name": key, "count": 1}])


def test_putting_back_some_of_the_fields_is_no_new_drift(world):
    watched = queue(delaySeconds="1", visibilityTimeout="40")
    world.apply(role(), function(roleRef=ref("app"), description="a", reservedConcurrentExecutions=3), watched)
    world.apply(annotated(watched, {"undrift/mode": "observe"}))
    world.now += 3600
    # undrift repairs these two with a read between them.
    world.aws("lambda").update_function_configuration(FunctionName="api", Description="b")
    world.aws("lambda").put_function_concurrency(FunctionName="api", ReservedConcurrentExecutions=9)
    for name, value in (("DelaySeconds", 5), ("VisibilityTimeout", 50), ("DelaySeconds", 1), ("DelaySeconds", 5)):
        world.change_out_of_band(value, name)
        world.run(300)
        world.now += 3600
    drifts = report(world)["drifts"]
    assert (drifts["total"], drifts["repairs"], sum(each["drifts"] for each in drifts["overTime"])) == (4, 1, 4)
    assert {each["name"]: each["count"] for each in drifts["byField"]} == {
        "lambda.Function: spec.description": 1,
        "lambda.Function: spec.reservedConcurrentExecutions": 1,
        "sqs.Queue: spec.delaySeconds": 2,
        "sqs.Queue: spec.visibilityTimeout": 1,
    }


def test_a_pause_from_before_the_period_has_its_own_reason_start_and_end(world):
    world.apply(queue("a"), queue("b"), queue("c"))
    start = timestamp(world.now)
    for name in "abc":
        world.cli("pause", f"queue/{name}", "--reason", f"for {name}")
    world.cli("resume", "queue/c", "--yes")
    world.now += 7200
    first = timestamp(world.now)
    world.cli("resume", "queue/a", "--yes")
    world.now += 600
    second = timestamp(world.now)
    world.cli("pause", "queue/b", "--reason", "longer")
    world.cli("pause", "queue/c", "--reason", "again")
    pauses = report(world, "--since", "1h")["pauses"]
    assert {each["message"].rpartition(": ")[2]: (each["start"], each["end"]) for each in pauses} == {
        "for a": (start, first),
        "for b": (start, second),
        "longer": (second, None),
        "again": (second, None),
    }


def test_bad_input_and_a_missing_extra_are_named(world, monkeypatch):
    monkeypatch.setattr("undrift_cli.console.find_spec", lambda _: None)
    for arguments, expected in (
        (["report", "--since", "lately"], "'lately'"),
        (["report", "-n", "a", "-A"], "-n or -A"),
        (["demo", "--no-browser"], "add --ui"),
        (["report", "-o", "html"], 'pip install "undrift[ui]"'),
        (["ui"], 'pip install "undrift[ui]"'),
    ):
        world.cli(*arguments, expect=1)
        assert expected in world.printed.err
    assert world.cli("report", "-o", "markdown").startswith("# Drift report")


@pytest.mark.parametrize("seconds", [1, 3600, 7 * 86_400, 90 * 86_400, 50 * 365 * 86_400])
def test_any_period_has_a_chart_of_bounded_size_that_loses_no_drift(seconds):
    until = 1_800_000_000.5
    entries = [entry("drift", JOBS, at) for at in (until - seconds, until, until + 120)]
    intervals = count_drifts(entries, until - seconds, until).over_time
    assert len(intervals) <= 50
    assert sum(each.drifts for each in intervals) == 3


def test_the_90th_percentile_is_a_time_that_nine_in_ten_repairs_kept():
    entries = [entry("repair", JOBS, 5, secondsToRepair=seconds) for seconds in range(20, 0, -1)]
    times = count_drifts(entries, 0, 10).time_to_repair
    assert (times.median_seconds, times.p90_seconds, times.longest_seconds) == (10.5, 18, 20)
    assert list(map(duration, (0.25, 59.97, 3725, 86_400))) == ["0.2 s", "1 min", "1 h 2 min", "1 d"]


def test_an_undeclared_change_says_what_became_of_it():
    def changed(second, field):
        return entry("undeclared-change", JOBS, second, changes=[{"field": field, "before": 1, "after": second}])

    accept = entry("accept", JOBS, 4, message="spec.ab, spec.c", by=[{"principal": "auditor"}])
    entries = [changed(1, "spec.a"), changed(2, "spec.ab"), changed(3, "spec.ab"), accept]
    entries += [changed(5, "spec.d"), changed(6, "spec.e")]
    found = undeclared_changes(entries, {JOBS: {"spec.de", "spec.e"}})[::-1]
    assert [each.outcome for each in found] == ["closed", "superseded", "accepted", "closed", "open"]
    assert found[2].accepted_by == "auditor"


def test_each_of_very_many_undeclared_changes_has_its_own_outcome(world):
    def outcomes():
        return {
            each["field"].removeprefix("spec.tags."): each["outcome"] for each in report(world)["undeclaredChanges"]
        }

    world.apply(queue())
    world.live(2)
    names = [f"{number:02}-{'x' * 60}" for number in range(40)]
    world.aws("sqs").tag_queue(**world.url(), Tags=dict.fromkeys(names, "a"))
    world.live(2)
    declared = queue(tags={names[0]: "a"})
    world.apply(declared)
    assert outcomes() == dict.fromkeys(names, "open") | {names[0]: "closed"}
    world.cli("accept", "queue/jobs")
    assert outcomes() == dict.fromkeys(names, "accepted") | {names[0]: "closed"}


def test_the_fields_that_an_entry_only_counts_are_open_while_one_of_them_is():
    changes = [{"field": "spec.a", "before": 1, "after": 2}, {"field": "and 2 more fields", "truncated": True}]
    entries = [entry("undeclared-change", JOBS, 1, changes=changes)]
    for fields, expected in (({"spec.a"}, ["closed", "open"]), ({"spec.c"}, ["open", "closed"])):
        assert [each.outcome for each in undeclared_changes(entries, {JOBS: fields})] == expected


def test_a_report_charts_no_day_of_which_the_history_knows_nothing(world):
    world.deployment = replace(world.deployment, outputs={"HistoryDays": "7"})
    found, week_ago = report(world, "--since", "30d"), timestamp(world.now - 7 * 86_400)
    assert (found["since"], found["warnings"]) == (
        week_ago,
        [f"the report begins at {week_ago}, as undrift:historyDays is 7"],
    )
    assert found["drifts"]["overTime"][1]["start"] > week_ago
    assert report(world, "--since", "7d")["warnings"] == []
    # This entry is kept for 90 days, as it is from before the setting was lowered.
    world.apply(queue())
    applied = world.history(JOBS)[0]["time"]
    world.now += 10 * 86_400
    assert report(world, "--since", "30d")["since"] == applied


def test_a_pause_is_reported_once_even_if_it_began_before_the_period():
    entries = [
        entry("resume", "early", 1),
        *(entry("pause", key, second, message="all") for key, second in (("a", 10), ("b", 11))),
        *(entry("resume", key, second) for key, second in (("a", 20), ("b", 21))),
        entry("pause", "a", 30, message="all"),
        entry("resume", "a", 40),
    ]
    found = pause_periods(entries, health("old", State.PAUSED, "for ever", timestamp(2)))
    assert [(each.resources, each.start, each.end, each.in_force) for each in found] == [
        (["a"], timestamp(30), timestamp(40), False),
        (["a", "b"], timestamp(10), timestamp(21), False),
        (["old"], timestamp(2), None, True),
        (["early"], None, timestamp(1), False),
    ]


@pytest.mark.parametrize(
    "value",
    [
        {"API_KEY": PASSWORD},
        [{"name": "DB_PASSWORD", "value": PASSWORD}],
        json.dumps({"spec": {"clientSecret": PASSWORD}}),
        f"postgres://app:{PASSWORD}@db/app",
        f"postgres://app:p@{PASSWORD}@db/app",
        f"Server=db;User Id=app;Password={PASSWORD};",
        f"https://example.com/hook?a=b&access_token={PASSWORD}",
        {"DB_PASS": PASSWORD, "MYSQL_PWD": PASSWORD},
    ],
)
def test_a_secret_that_is_written_into_a_manifest_is_masked(value):
    shown = json.dumps(masked("spec", value))
    assert (PASSWORD in shown, "<redacted>" in shown) == (False, True)


def test_a_reference_to_a_secret_is_not_masked():
    spec = {"password": "{{resolve:secretsmanager:db}}", "secret": "arn:aws:x", "policy": '{ "a": 1 }'}
    spec |= {"url": "https://host/?a=b&token={{resolve:ssm:hook}}", "BYPASS": "on"}
    assert masked("spec", spec) == spec
