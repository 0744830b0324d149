"""What the commands print is what has happened."""

import io

import pytest

from tests.examples.replacements import model_documents, replaceable
from tests.support.manifests import RETAIN, annotated, queue, table

ADOPT = {"services.k8s.aws/adoption-policy": "adopt"}
LOST = "any messages in it are lost"
RETAINED = "Retained: only the manifest is removed, and the resource is untouched"


def last_line(text):
    return text.splitlines()[-1]


def test_the_plan_and_the_question_say_that_a_queues_messages_are_lost(world, monkeypatch):
    class Person(io.StringIO):
        def isatty(self):
            return True

    world.cli("apply", "--set", "shop", documents=[queue(), table()])
    plan = world.cli("plan", "--set", "shop", "--prune", documents=[table()], expect=2)
    assert plan.splitlines()[:2] == ["- sqs.Queue/jobs: to delete", f"    {LOST}"]
    monkeypatch.setattr("sys.stdin", Person("n\n"))
    world.cli("delete", "queue/jobs", expect=1)
    assert (LOST in world.printed.err, world.queues()) == (True, ["jobs"])


@pytest.mark.parametrize(
    ("annotations", "is_foreign", "ending", "left"),
    [({}, False, "Deleted", []), (RETAIN, False, RETAINED, ["jobs"]), ({}, True, RETAINED, ["jobs"])],
)
@pytest.mark.parametrize("is_pruned", [False, True])
def test_a_wait_says_deleted_only_of_a_resource_that_is_deleted(
    world, annotations, is_foreign, ending, left, is_pruned
):
    if is_foreign:
        world.aws("sqs").create_queue(QueueName="jobs")
    world.cli("apply", "--set", "shop", documents=[annotated(queue(), annotations), queue("other")])
    if is_pruned:
        shown = world.cli("apply", "--set", "shop", "--prune", "--wait", documents=[queue("other")])
    else:
        shown = world.cli("delete", "queue/jobs", "--wait")
    assert (last_line(shown), world.queues()) == (f"sqs.Queue/jobs: {ending}", [*left, "other"])


def test_a_wait_that_does_not_know_the_resources_fate_speaks_only_of_the_manifest(world):
    world.aws("sqs").create_queue(QueueName="jobs")
    world.cli("apply", documents=[queue()], settle=False)
    for command in (("delete", "queue/jobs", "--wait"), ("wait", "queue/jobs", "--for", "deleted")):
        assert last_line(world.cli(*command)) == "sqs.Queue/jobs: Removed: the manifest is gone"
    assert world.queues() == ["jobs"]


def test_a_repair_is_by_undrift_and_names_who_caused_the_drift(world):
    key = world.apply(queue(delaySeconds="5"))
    world.run(100)
    world.change_out_of_band(9)
    world.run(100)
    (cause,) = world.history(key, "repair")[0]["by"]
    _, first, last = world.cli("history", "queue/jobs", "--type", "repair").splitlines()
    assert first.split()[1:3] == ["repair", "undrift"]
    assert last.endswith(f"s after the change by {cause['principal']}")


def test_get_gives_the_reason_why_a_resource_is_terminal(world):
    world.aws("sqs").create_queue(QueueName="jobs")
    world.apply(queue())
    assert world.cli("get").splitlines()[1].split()[3:6] == ["Terminal", "AlreadyExists:", "jobs"]


def test_a_queues_replacement_says_from_the_start_that_the_old_one_must_be_empty(world):
    key = world.apply(*replaceable(queue()))
    renamed, when = replaceable(queue(queueName="work")), "deleted once it has stayed empty for 60 seconds"
    assert f"the old one, jobs, is then {when}" in world.cli("plan", documents=renamed, expect=2)
    world.push(*renamed)
    said = set()
    while world.step() and "DeleteQueue" not in world.writes():
        if world.condition(key)["reason"] == "Replacing":
            said.add(world.condition(key)["message"])
    assert said == {f"the old resource jobs is {when}"}


def test_a_plan_does_not_call_undrifts_tags_your_change(world):
    world.aws("sqs").create_queue(QueueName="jobs")
    adopting = annotated(queue(tags={"team": "shop"}), ADOPT)
    lines = world.cli("plan", documents=[adopting], expect=2).splitlines()
    causes = {line.split(":")[0].strip(): line.rpartition("  ")[2] for line in lines if "spec.tags" in line}
    assert causes == {
        "spec.tags.team": "(your change)",
        "spec.tags.undrift/id": "(undrift's own tag)",
        "spec.tags.undrift/uid": "(undrift's own tag)",
    }
    assert {each["cause"] for each in world.planned(adopting, expect=2)[0]["changes"]} == {"edit"}


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_a_plan_shows_a_lists_items_as_the_manifest_has_them(world, form):
    world.cli("apply", "--wait", "--timeout", "3600", documents=model_documents("v1"))
    shown = world.cli("plan", "-o", form, documents=model_documents("v2"), expect=2)
    assert ("modelName: " in shown, "VariantName" in shown, "Weight" in shown) == (True, False, False)
    _, config, _ = world.planned(*model_documents("v2"), expect=2)
    assert config["changes"][0]["found"][0]["InitialVariantWeight"] == 1.0


def test_a_plan_shows_a_member_that_leaves_an_item_unless_it_was_at_its_default(world):
    documents = model_documents("v1")
    documents[1]["spec"]["productionVariants"][0]["initialVariantWeight"] = 2.0
    world.cli("apply", "--wait", "--timeout", "3600", documents=documents)
    assert "- initialVariantWeight: 2.0" in world.cli("plan", documents=model_documents("v1"), expect=2)


@pytest.mark.parametrize("options", [(), ("-n", "shop"), ("--stack", "Other")])
def test_an_apply_that_does_not_wait_says_how_to_see_the_result(world, options):
    document = queue()
    document["metadata"].pop("namespace", None)
    assert world.cli("apply", *options, documents=[document]) == "sqs.Queue/jobs created\n"
    command = " ".join(["undrift get", *options])
    note = f"Only the manifests are stored so far. See the result with `{command}`, or use --wait.\n"
    assert world.printed.err == note
    world.cli("apply", *options, documents=[document])
    assert world.printed.err == ""


def test_an_apply_that_waits_has_no_such_note(world):
    world.cli("apply", "--wait", documents=[queue()])
    assert "stored so far" not in world.printed.err
