import json

import pytest

from tests.support.manifests import queue

PROTECT, PRUNE = {"undrift/protect": "true"}, ("apply", "--set", "shop", "--prune")


def queues(world):
    return sorted(each.rpartition("/")[2] for each in world.aws("sqs").list_queues().get("QueueUrls", ()))


def test_only_what_has_left_the_set_is_pruned(world):
    world.cli("apply", documents=[queue("a"), queue("loose")])
    world.cli("apply", "--set", "other", documents=[queue("theirs")])
    world.cli(*PRUNE, documents=[queue("a"), queue("b")])
    assert "default/sqs.Queue/a has left the set shop" in world.cli(*PRUNE, documents=[queue("b")])
    assert queues(world) == ["b", "loose", "theirs"]


def test_too_many_a_protected_one_or_an_empty_input_stops_everything(world):
    world.cli(*PRUNE, documents=[queue("a"), queue("b"), queue("c", annotations=PROTECT)])
    world.cli(*PRUNE, "--max-prune", "1", documents=[queue("c", annotations=PROTECT), queue("new")], expect=1)
    assert "would prune 2" in world.printed.err
    world.cli(*PRUNE, documents=[queue("a"), queue("new")], expect=1)
    assert "undrift/protect is set on sqs.Queue/c" in world.printed.err
    world.cli(*PRUNE, documents=[{"kind": "List", "items": []}], expect=1)
    assert queues(world) == ["a", "b", "c"]


@pytest.mark.parametrize("manifest", [json.dumps(queue(annotations=PROTECT)), "{", None])
def test_protection_holds_against_a_bare_row_until_it_is_removed(world, manifest):
    key = world.apply(queue(annotations=PROTECT))
    world.cli("delete", documents=[queue()], expect=1)
    world.put(key, delete={"BOOL": True}, **({"manifest": {"S": manifest}} if manifest else {}))
    world.run()
    assert (world.state(key), queues(world)) == ("Terminal: Protected", ["jobs"])
    world.cli("apply", documents=[queue()])
    world.cli("delete", "queue/jobs")
    assert queues(world) == []


def test_an_export_applies_unchanged_and_a_folder_is_never_overwritten(world):
    world.cli("apply", documents=[queue("a"), queue("b") | {"metadata": {"name": "b", "namespace": "other"}}])
    folder = str(world.folder / "out")
    world.cli("export", "-A", "--dir", folder)
    assert world.cli("apply", "-f", folder).count("unchanged") == 2
    world.cli("export", "-A", "--dir", folder, expect=1)
    assert [each["metadata"]["name"] for each in json.loads(world.cli("export", "-o", "json"))["items"]] == ["a"]
