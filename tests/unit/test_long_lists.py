"""Long lists are compared in linear work, with the result that comparing each item with every other gives."""

from itertools import permutations
from random import Random

import pytest

from undrift.diff import nested
from undrift.diff.alignment import changed_spans
from undrift.diff.compare import Walk, compare
from undrift.diff.pairing import pair_items
from undrift.drivers.cloud_control.comparison import PropertyWalk
from undrift.drivers.cloud_control.properties import Property
from undrift.drivers.registry import KINDS
from undrift.drivers.sdk.undeclared import settings as undeclared
from undrift.schema.types import TEXT, ListOf, MapOf, Scalar, Struct


def calls_of(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given, **named: calls.append(1) or original(*given, **named))
    return calls


def rules(count, days):
    return [
        {"ID": f"rule-{n}", "Status": "Enabled", "Filter": {"Prefix": f"{n}/"}, "Expiration": {"Days": days}}
        for n in range(count)
    ]


@pytest.mark.parametrize(("found", "differences"), [(rules(500, 60), 1), (rules(500, 30)[::-1], 0)])
def test_each_of_500_changed_or_reordered_rules_is_compared_at_most_twice(monkeypatch, found, differences):
    walks = calls_of(monkeypatch, Walk, "__init__")
    spec, observed = ({"Lifecycle": {"Rules": each}} for each in (rules(500, 30), found))
    assert len(compare(KINDS["s3.Bucket"].schema, ["Lifecycle"], spec, observed, {}).differences) == differences
    assert 500 <= len(walks) <= 1 + 2 * 500


def test_a_types_reordered_addresses_are_each_compared_at_most_twice(monkeypatch):
    compared = calls_of(monkeypatch, PropertyWalk, "is_same")
    addresses = [f"10.0.{n // 256}.{n % 256}/32" for n in range(2000)]
    assert PropertyWalk({}, {}, bool).is_same(ListOf(TEXT), addresses, addresses[::-1], ("Addresses",))
    assert len(compared) <= 1 + 2 * 2000


def test_a_thousand_equal_items_need_no_recursion_and_few_comparisons():
    compared = []
    paired = pair_items(1101, lambda _: range(1100), lambda *pair: compared.append(pair) or True)
    assert (len(paired), len(compared)) == (1100, 2200)


@pytest.mark.parametrize("seed", range(40))
def test_as_many_items_are_paired_as_any_assignment_could(seed):
    random = Random(seed)
    matching = {(random.randrange(5), random.randrange(5)) for _ in range(12)}
    paired = pair_items(5, lambda _: range(5), lambda *pair: pair in matching)
    assert {(position, index) for index, position in paired.items()} <= matching
    most = max(len(matching.intersection(enumerate(order))) for order in permutations(range(5)))
    assert len(set(paired.values())) == len(paired) == most


INNER = Struct({"Name": Property("Name", TEXT)})
FIELDS = {
    "Name": Property("Name", TEXT),
    "State": Property("State", Scalar("string", normalize=str.lower)),
    "Version": Property("Version", TEXT),
    "Mode": Property("Mode", TEXT, default="a"),
    "Size": Property("Size", Scalar("number"), tolerates=lambda want, have: str(have) >= str(want)),
    "Count": Property("Count", Scalar("number")),
    "Names": Property("Names", ListOf(TEXT)),
    "Labels": Property("Labels", MapOf(TEXT)),
    "Parts": Property("Parts", ListOf(INNER)),
}
TEXTS = ["", "a", "A", "a\n", "1", "1.0", "x/a", "arn:aws:s:::x/a", "arn:aws:s:::a", '{"a":1}', '{"a": "1"}', "{}"]
NUMBERS = [0, 1, 1.0, "1", "1.0", 2, True, False, "true"]
VALUES = {
    **dict.fromkeys(["Name", "State", "Version", "Mode"], TEXTS),
    **dict.fromkeys(["Size", "Count"], NUMBERS),
    "Names": [[], ["a"], ["A"], ["a", "1"], ["1", "a"], ["arn:aws:s:::a"], '["a"]'],
    "Labels": [{}, {"k": "a"}, {"k": "a", "l": ""}, {"k": "arn:aws:s:::a"}],
    "Parts": [[], [{"Name": "a"}], [{"Name": "a"}, {"Name": "1"}], [{"Name": "1"}, {"Name": "a"}], [{}]],
}


@pytest.mark.parametrize("walk_type", [Walk, PropertyWalk])
@pytest.mark.parametrize("name", VALUES)
def test_the_index_never_rules_out_an_item_that_matches(walk_type, name):
    item, found = Struct(FIELDS), [{}, {}, *({name: each} for each in VALUES[name])]
    for wanted in found[2:]:
        candidates = set(walk_type({}, {}, bool).candidates(item, [wanted], found, ("Items",)).of(0))
        for index, each in enumerate(found):
            walk = walk_type({}, {}, bool)
            walk.struct(item, wanted, each, ("Items", 0))
            assert walk.differences or index in candidates, (wanted, each)


def test_a_plan_shows_each_of_500_changed_rules_as_one_changed_line(monkeypatch):
    compared = calls_of(monkeypatch, nested, "_share_in_common")
    lines = nested.diff_lines(rules(500, 30)[::-1], rules(500, 60))
    assert [each.sign for each in lines] == ["~"] * 1500
    assert {each.text for each in lines[2::3]} == {"Days: 30 -> 60"}
    assert len(compared) <= 16 * 500


@pytest.mark.parametrize("variety", [2, 3, 10, 50, 200, 5000])
def test_the_changed_stretches_of_a_long_list_turn_the_old_into_the_new(variety):
    random = Random(variety)
    old = [str(n * 7919 % variety) for n in range(300)]
    new = list(old)
    for _ in range(4):
        at = random.randrange(300)
        new[at : at + random.randrange(3)] = random.sample(["0", "1", "new"], random.randrange(3))
    patched = list(old)
    for removed, added in reversed(list(changed_spans(old, new))):
        patched[removed] = new[added]
    assert patched == new


def test_one_new_line_in_a_long_text_of_repeated_lines_is_shown_alone():
    lines = ["same\n"] * 5000
    shown = nested.diff_lines("".join(lines), "".join([*lines[:99], "new\n", *lines[99:]]))
    assert [(each.sign, each.text) for each in shown] == [("+", '"new\\n"')]


def test_declared_tags_are_left_out_of_a_baseline_without_trying_each_against_every_key(monkeypatch):
    tried = calls_of(monkeypatch, undeclared, "fnmatchcase")
    tags = {f"k*{n}": "v" for n in range(1000)} | {"team:a": "v", "k-other": "v"}
    paths = [("Tags", "team:*"), *(("Tags", f"k[*]{n}") for n in range(1000))]
    assert undeclared.without({"Tags": tags}, paths) == {"Tags": {"k-other": "v"}}
    assert len(tried) == len(tags)
