"""A command's calls, and its comparisons of one manifest with another, grow no faster than the fleet."""

from collections import Counter
from graphlib import TopologicalSorter

import pytest

from benchmarks.clones import group
from tests.support.manifests import annotated, manifest, queue, renamed, topic
from undrift.client.changes import references
from undrift.client.changes.resource_names import ClaimNames


def calls_of(world, *arguments, **options):
    calls, deliver = Counter(), world.deliver

    def counting(sent):
        calls[sent.operation] += 1
        return deliver(sent)

    world.deliver = counting
    world.cli(*arguments, settle=False, **options)
    del world.deliver
    return calls


@pytest.fixture
def uses_of(monkeypatch):
    def watch(owner, name):
        uses, original = [], getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given, **named: uses.append(given) or original(*given, **named))
        return uses

    return watch


def test_a_plan_reads_the_tables_in_batches_whether_the_resources_are_new_or_stored(world):
    fleet = [queue("shared"), *group("a"), *group("b")]
    # One batch for the rows, and two for each of the three levels of references.
    assert calls_of(world, "plan", documents=fleet, expect=2) == {"BatchGetItem": 7, "GetQueueUrl": 21}
    world.apply(*fleet)
    assert calls_of(world, "plan", documents=fleet) == {
        "BatchGetItem": 7,
        "GetQueueAttributes": 21,
        "ListQueueTags": 21,
    }


def test_a_plan_reads_the_dependants_of_a_changed_resource_together(world):
    world.apply(queue("shared"), *group("a"))
    assert calls_of(world, "plan", documents=[queue("a-dead", delaySeconds="1")], expect=2)["BatchGetItem"] == 4


def test_a_plan_reads_the_sources_of_its_moves_together(world):
    queues = [queue(f"q{n}") for n in range(12)]
    world.apply(*queues)
    moved = [annotated(renamed(each, f"new{n}"), {"undrift/moved-from": f"q{n}"}) for n, each in enumerate(queues)]
    few, many = (calls_of(world, "plan", documents=moved[:count], expect=2)["BatchGetItem"] for count in (2, 12))
    assert few == many


def test_import_does_not_read_what_has_a_manifest_and_the_fleets_history_comes_in_batches(world):
    world.apply(queue("shared"), *group("a"))
    assert calls_of(world, "import", "queue") == {"ListQueues": 1, "BatchGetItem": 2}
    assert world.printed.err.count("it has a manifest already") == 11
    assert calls_of(world, "history", "-A") == {"Query": 2, "BatchGetItem": 2}
    assert calls_of(world, "report", "-o", "json") == {"Query": 2, "BatchGetItem": 5, "Scan": 1}


def referring(name, target):
    return queue(name, tags={"other": f"{{{{resolve:ref:queue/{target}:arn}}}}"})


def test_a_plan_sorts_its_manifests_once_however_many_cycles_they_have(world, uses_of):
    sorts = uses_of(TopologicalSorter, "prepare")
    pairs = [referring(f"q{n}", f"q{n ^ 1}") for n in range(20)]
    assert Counter(each["action"] for each in world.planned(*pairs, expect=3)) == {"create": 10, "terminal": 10}
    assert len(sorts) == 1


def test_every_missing_target_is_named_and_only_the_first_few_are_searched_for(world, uses_of):
    searches = uses_of(references, "_nearest")
    world.cli("plan", documents=[referring(f"q{n}", f"q{n // 2}x") for n in range(60)], expect=2)
    warnings = world.printed.err
    assert (warnings.count("neither in the input nor stored"), warnings.count("did you mean")) == (60, 40)
    assert len(searches) == 20


def test_a_prune_does_not_compare_each_old_manifest_with_each_new_one(world, uses_of):
    def fleet(prefix):
        topics = [topic(f"{prefix}{n}") for n in range(10)]
        spec = {"protocol": "sqs", "endpoint": "arn:aws:sqs:us-east-1:123456789012:inbox"}
        return topics + [
            manifest("sns.Subscription", f"{prefix}{n}", spec | {"topicRef": {"from": {"name": f"{prefix}{n}"}}})
            for n in range(10)
        ]

    world.cli("apply", "--set", "all", documents=fleet("old"))
    names, natural_keys = uses_of(ClaimNames, "named_by"), uses_of(ClaimNames, "_unique_values")
    planned = world.planned(*fleet("new"), options=("--set", "all", "--prune", "--max-prune", "20"), expect=2)
    assert Counter(each["action"] for each in planned) == {"create": 20, "delete": 20}
    # Each of the 40 manifests has its name worked out twice at most, and its natural key once.
    assert (len(names) <= 80, len(natural_keys) <= 40) == (True, True)
