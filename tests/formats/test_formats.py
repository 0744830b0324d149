"""Every release opens the tables of every earlier one, and leaves those of a later one as they are."""

from pathlib import Path

import pytest
from botocore import xform_name

from tests.formats.dump import from_json
from tests.support.manifests import function, key_of, queue, ref, role
from tests.support.world import BEYOND_MOTO, World, stored_json
from undrift.drivers.registry import KINDS
from undrift.store.codec import FORMAT, dump_state, load_state
from undrift.store.creators import read_records
from undrift.store.history import LANES, read_lanes
from undrift.store.revisions import read_revisions
from undrift.store.state import NewerFormat
from undrift.triggers.health import measure

NAMED = ("dynamodb.Table", "iam.Role", "lambda.Function", "s3.Bucket", "sfn.StateMachine", "Queue/jobs", "Topic/news")
QUEUE = key_of(queue())


@pytest.fixture(params=range(1, FORMAT + 1))
def restored(request):
    with World(BEYOND_MOTO) as world:
        text = Path(__file__).with_name(f"{request.param}.jsonl").read_text()
        for ((sort, value),) in (from_json(line).items() for line in text.splitlines()):
            if sort == "call":
                getattr(world.aws(value[0]), xform_name(value[1]))(**value[2])
                world.rules_enabled = False
                world.now += 10
                world.run(10)
            elif sort == "now":
                world.now = value + 3600
            else:
                world.aws("dynamodb").put_item(TableName=sort, Item=value)
        world.requests.clear()
        world.format = request.param
        yield world


def holds_all_of(new, old):
    if isinstance(old, dict):
        return all(name in new and holds_all_of(new[name], each) for name, each in old.items())
    # A fingerprint is now the first half of its digest.
    return new == old or (isinstance(old, str) and len(old) == 16 and new == old[:8])


def as_format_1(record):
    """The reverse of the migration, written apart from it."""
    resource = record["resource"]
    applied = resource.setdefault("applied", {})
    applied["owned"] = {".".join(map(str, path)): value for *path, value in applied.get("owned", ())}
    resource["secret_paths"] = sorted({".".join(path) for path in resource.get("secret_paths", ())})
    states = resource.pop("ownership", ["creating"])
    flags = {"owned": "existed", "observing": "watched"}
    resource |= {flags.get(state, state): True for state in states if state != "creating"}
    return record


def sort_of(key, part):
    if key.startswith("#history/"):
        return "lane" if key == LANES else "revision" if key.endswith("#revisions") else "history"
    return "canary" if key == "#canary" else part.split("#")[0]


def test_every_item_opens_whole(restored):
    state, items = restored.user_state, restored.aws("dynamodb").scan(TableName="state")["Items"]
    opened = set()
    for item in items:
        key, part = item["id"]["S"], item["part"]["S"]
        opened.add(sort := sort_of(key, part))
        readers = {
            "canary": lambda: measure(restored.runtime),
            "checkpoint": lambda: state.checkpoint() and state.swept_at(),
            "claim": lambda key=key: state.owner(key.removeprefix("#claim/")),
            "creator": lambda key=key: read_records(state, [key.removeprefix("#created/")], restored.now),
            "dependant": lambda key=key: state.dependants(key),
            "history": lambda key=key: restored.history(key.removeprefix("#history/")),
            "intent": lambda key=key: state.intent(key),
            "lane": lambda part=part: part in read_lanes(state, restored.now),
            "revision": lambda key=key: read_revisions(state, key.removeprefix("#history/").removesuffix("#revisions")),
            "listing": lambda key=key: state.listings([key]),
            "status": lambda key=key: restored.status(key)["conditions"],
        }
        if sort == "control":
            stored, again = stored_json(*item["record"].values()), dump_state(record := state.states([key])[key])
            assert load_state(again) == record
            if stored.get("format") == FORMAT:
                assert stored_json(again) == stored
            else:
                assert holds_all_of(as_format_1(stored_json(again)), stored)
        else:
            assert readers[sort](), item
    newer_sorts = {"lane", "revision"} if restored.format == 1 else set()
    assert opened == {*readers, "control"} - newer_sorts
    for key, row in restored.user_desired.get(restored.user_desired.index()).items():
        assert key.endswith("malformed") or str(row.manifest(KINDS, restored.runtime.environment_of).id) == key
        # Otherwise every resource would look edited.
        assert restored.status(key)["observedVersion"] == row.version


def test_work_resumes_with_no_write_and_what_was_owned_is_remembered(restored):
    keys = [key for key in restored.user_desired.index() if any(each in key for each in NAMED)]
    assert len(keys) == len(NAMED)
    for key in keys:
        restored.request_reconcile(key)
    restored.run()
    assert ({restored.state(key) for key in keys}, restored.writes()) == ({"Ready"}, [])
    restored.apply(queue())
    assert sorted(restored.writes()) == ["SetQueueAttributes", "UntagQueue"]
    restored.request_reconcile("default/sqs.Queue/unfinished")
    restored.run()
    assert restored.writes() == ["CreateQueue"]
    restored.delete(key_of(role()), QUEUE)
    assert (restored.state(key_of(role())), restored.writes()) == ("Waiting: InUse", ["DeleteQueue"])


def test_every_settled_resource_is_still_resynced(restored):
    for _ in range(2):
        restored.outlive_a_resync()
        restored.sent.clear()
    restored.outlive_a_resync()
    assert {"GetRole", "GetFunction", "DescribeTable", "DescribeStateMachine", "GetTopicAttributes"} <= {
        each.operation for each in restored.sent
    }


def from_the_future(world, matches):
    (item,) = [each for each in world.items() if matches(each["id"]["S"], each["part"]["S"])]
    newer = {**item, "format": {"N": str(FORMAT + 1)}, "unheard of": {"S": "yes"}}
    world.aws("dynamodb").put_item(TableName="state", Item=newer)
    return newer


@pytest.mark.parametrize("part", ["control", "status"])
def test_a_resource_of_a_newer_format_is_refused_and_left_as_it_is(world, part):
    world.apply(queue())
    newer = from_the_future(world, lambda _, found: found == part)
    world.writes()
    world.push(queue(delaySeconds="1"))
    assert world.run_reconcile([world.requests.pop()])
    assert f"has format {FORMAT + 1}, and this undrift reads up to {FORMAT}; upgrade undrift" in world.errors.pop()
    assert (newer in world.items(), world.writes()) == (True, [])


@pytest.mark.parametrize("sort", ["claim", "dependant"])
def test_a_delete_does_not_remove_an_item_of_a_newer_format(world, sort):
    key = world.apply(function(roleRef=ref("app")), role())
    newer = from_the_future(world, lambda found, part: part.startswith(sort) and "Function" in found + part)
    world.now += 120
    world.delete(key)
    assert (newer in world.items(), world.state(key)) == (True, "Recoverable: NewerFormat")
    world.errors.clear()


@pytest.mark.parametrize("key", ["#sweep", "#canary"])
def test_nor_does_the_sweep_rewrite_one(world, key):
    world.run_sweep()
    newer = from_the_future(world, lambda found, _: found == key)
    world.now += 600
    with pytest.raises(NewerFormat):
        world.run_sweep()
    assert newer in world.items()
