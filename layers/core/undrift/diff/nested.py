"""What differs between two JSON values: as nested lines with `+` and `-`, or as the parts that differ.

Text that holds a JSON object is compared as that object. Inside a policy, order and spelling do not count.
"""

import json
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import NamedTuple, TypeAlias

from undrift.aws.secret_store import json_object
from undrift.diff.alignment import changed_spans
from undrift.model.values import Doc, Json, canonical, pick
from undrift.schema.policies import normalize_statement

# (before, after).
Pair: TypeAlias = tuple[Json, Json]
# A member or an item that one side lacks. Inside a document null is a value, such as a state's `ResultPath`.
_ABSENT = object()
# Values up to this long are shown on one line.
_WIDTH = 100
# The endings of the names of members that identify a list's item.
_NAMING = ("sid", "id", "name")
# How many removed items an added item is compared with. Those that share its name or its rarest values come first.
_MOST_COMPARED = 16


class Line(NamedTuple):
    # `+`, `-`, or `~` for something that has changed inside.
    sign: str
    depth: int
    text: str


def value_text(value: Json) -> str:
    return "(none)" if value is None else _json(value)


def _json(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)


def diff_lines(before: Json, after: Json) -> list[Line]:
    """The nested lines of a diff. There are none for two values that read best as `before -> after`."""
    before, after = _opened(before, after)
    return list(_inside(before, after, 0, in_policy=False))


def differing_parts(before: Json, after: Json, *, whole_items: bool) -> Pair:
    """The two values without what they share. With `whole_items`, an item that has changed keeps all its members."""
    opened = _opened(before, after)
    parts = _parts(*opened, whole_items=whole_items, in_policy=False)
    was_text = opened != (before, after)
    return (canonical(parts[0]), canonical(parts[1])) if was_text and before and after else parts


def edited_items(before: list[Json], after: list[Json]) -> list[Pair]:
    """The items of two lists that a diff shows as one item that has changed inside."""
    return [pair for pair in _changed_items(before, after, in_policy=False) if _ABSENT not in pair]


def _opened(before: Json, after: Json) -> Pair:
    """Parse both values, if both hold JSON objects and those differ. Otherwise return the values as they are."""
    documents = [json_object(each) if each else None for each in (before, after)]
    if all(document or not each for document, each in zip(documents, (before, after), strict=True)):
        return (before, after) if canonical(documents[0]) == canonical(documents[1]) else (documents[0], documents[1])
    return before, after


def _inside(before: Json, after: Json, depth: int, *, in_policy: bool) -> Iterator[Line]:
    if _are(dict, before, after):
        in_policy = in_policy or "Statement" in {**(before or {}), **(after or {})}
        for key, pair in _changed_members(before or {}, after or {}, in_policy=in_policy):
            yield from _member(key if key.isprintable() else value_text(key), *pair, depth, in_policy=in_policy)
    elif _are(list, before, after):
        for pair in _changed_items(before or [], after or [], in_policy=in_policy):
            yield from _item(*pair, depth, in_policy=in_policy)
    elif all(isinstance(each, str) and "\n" in each.strip() for each in (before, after)):
        old, new = (each.splitlines(keepends=True) for each in (before, after))
        yield from _inside(old, new, depth, in_policy=False)


def _member(key: str, before: Json, after: Json, depth: int, *, in_policy: bool) -> Iterator[Line]:
    if before is _ABSENT or after is _ABSENT:
        sign, value = ("+", after) if before is _ABSENT else ("-", before)
        yield from _whole(sign, f"{key}: ", value, depth)
    elif None not in (before, after) and (
        nested := list(_inside(*_opened(before, after), depth + 1, in_policy=in_policy))
    ):
        yield Line("~", depth, f"{key}:")
        yield from nested
    else:
        yield Line("~", depth, f"{key}: {_json(before)} -> {_json(after)}")


def _item(before: Json, after: Json, depth: int, *, in_policy: bool) -> Iterator[Line]:
    if before is _ABSENT or after is _ABSENT:
        yield from _whole("+", "", after, depth) if before is _ABSENT else _whole("-", "", before, depth)
        return
    changed = dict(_changed_members(before, after, in_policy=in_policy))
    # The members that stay say which item this is.
    staying = (f"{_json(key)}: {_json(each)}" for key, each in after.items() if key not in changed)
    yield Line("~", depth, "{" + ", ".join([*(each for each in staying if len(each) <= _WIDTH), "..."]) + "}")
    yield from _inside(before, after, depth + 1, in_policy=in_policy)


def _whole(sign: str, label: str, value: Json, depth: int) -> Iterator[Line]:
    """A value that is added or removed."""
    if len(value_text(value)) <= _WIDTH or not isinstance(value, dict | list):
        yield Line(sign, depth, label + _json(value))
        return
    brackets = "{}" if isinstance(value, dict) else "[]"
    members = (
        [(f"{value_text(k)}: ", v) for k, v in value.items()] if isinstance(value, dict) else [("", v) for v in value]
    )
    yield Line(sign, depth, label + brackets[0])
    for name, member in members:
        yield from _whole(sign, name, member, depth + 1)
    yield Line(sign, depth, brackets[1])


def _parts(before: Json, after: Json, *, whole_items: bool, in_policy: bool) -> Pair:
    if isinstance(before, dict) and isinstance(after, dict):
        in_policy = in_policy or "Statement" in {**before, **after}
        members = {
            key: _parts(*(pair if _ABSENT in pair else _opened(*pair)), whole_items=whole_items, in_policy=in_policy)
            for key, pair in _changed_members(before, after, in_policy=in_policy)
        }
        old, new = ({key: pair[side] for key, pair in members.items() if pair[side] is not _ABSENT} for side in (0, 1))
        return old, new
    if isinstance(before, list) and isinstance(after, list):
        items = list(_changed_items(before, after, in_policy=in_policy))
        if not whole_items:
            items = [_narrowed_item(*pair, in_policy=in_policy) for pair in items]
        parts = [[pair[side] for pair in items if pair[side] is not _ABSENT] for side in (0, 1)]
        # Items that have only moved can be told apart only in the whole list.
        return (before, after) if parts[0] == parts[1] else (parts[0], parts[1])
    return before, after


def _narrowed_item(before: Json, after: Json, *, in_policy: bool) -> Pair:
    if before is _ABSENT or after is _ABSENT:
        return before, after
    old, new = _parts(before, after, whole_items=False, in_policy=in_policy)
    short = {key: each for key, each in after.items() if key not in old | new and len(canonical(each)) <= _WIDTH}
    return short | old, short | new


def _changed_members(before: Doc, after: Doc, *, in_policy: bool) -> Iterator[tuple[str, Pair]]:
    for key in {**before, **after}:
        if key not in before or key not in after:
            pair = before.get(key, _ABSENT), after.get(key, _ABSENT)
            if _normalized(pick(before, [key]), in_policy=in_policy) != _normalized(
                pick(after, [key]), in_policy=in_policy
            ):
                yield key, pair
            continue
        old, new = before[key], after[key]
        if in_policy and (isinstance(old, list) or isinstance(new, list)):
            # A policy may give one value in the place of a list.
            old, new = (each if isinstance(each, list) else [each] for each in (old, new))
            if not any(_changed_items(old, new, in_policy=True)):
                continue
        if _normalized({key: old}, in_policy=in_policy) != _normalized({key: new}, in_policy=in_policy):
            yield key, (old, new)


def _changed_items(before: list[Json], after: list[Json], *, in_policy: bool) -> Iterator[Pair]:
    old, new = ([_normalized(item, in_policy=in_policy) for item in each] for each in (before, after))
    if in_policy:
        yield from _paired(_only(before, old, set(new).__contains__), _only(after, new, set(old).__contains__))
        return
    for removed, added in changed_spans(old, new):
        yield from _paired(before[removed], after[added])


def _only(items: list[Json], forms: list[str], is_shared: Callable[[str], bool]) -> list[Json]:
    return [item for item, form in zip(items, forms, strict=True) if not is_shared(form)]


def _paired(removed: list[Json], added: list[Json]) -> Iterator[Pair]:
    """Pair each added item with a similar removed item, if there is one, so that they show as one changed item."""
    partners = _partners(removed, added) if removed and added else {}
    taken = set(partners.values())
    yield from ((item, _ABSENT) for index, item in enumerate(removed) if index not in taken)
    yield from ((removed[partners[at]] if at in partners else _ABSENT, item) for at, item in enumerate(added))


def _partners(removed: list[Json], added: list[Json]) -> dict[int, int]:
    """By the position of an added item, that of the removed item which is most like it."""
    left = {index: (_name(item), set(_facts(item))) for index, item in enumerate(removed) if isinstance(item, dict)}
    # For each name and each fact, the items with it that are still left.
    holders: dict[object, OrderedDict[int, None]] = defaultdict(OrderedDict)
    for index, (name, facts) in left.items():
        for each in (name, *facts):
            holders[each][index] = None
    partners: dict[int, int] = {}
    for position, item in enumerate(added):
        if not isinstance(item, dict):
            continue
        name, facts = _name(item), set(_facts(item))
        rarest_first = sorted((holders[each] for each in sorted(facts)), key=len)
        likeness = {
            index: (bool(name) and name == left[index][0]) + _share_in_common(facts, left[index][1])
            for index in _first_few([holders[name], *rarest_first] if name else rarest_first)
        }
        if likeness and likeness[best := max(likeness, key=likeness.__getitem__)] >= 0.5:
            partners[position] = best
            name, facts = left.pop(best)
            for each in (name, *facts):
                del holders[each][best]
    return partners


def _first_few(groups: list[OrderedDict[int, None]]) -> list[int]:
    found = dict.fromkeys(chain.from_iterable(islice(each, _MOST_COMPARED) for each in groups))
    return sorted(islice(found, _MOST_COMPARED))


def _share_in_common(facts: set[tuple[str, str]], others: set[tuple[str, str]]) -> float:
    shared = len(facts & others)
    return shared / max(1, len(facts) + len(others) - shared)


def _name(item: Doc) -> tuple[str, ...]:
    return tuple(canonical(item[key]) for key in sorted(item) if key.lower().endswith(_NAMING))


def _facts(value: Json, path: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, member in value.items():
            yield path, key
            yield from _facts(member, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from _facts(item, path)
    else:
        yield path, canonical(value)


def _normalized(value: Json, *, in_policy: bool) -> str:
    return canonical(normalize_statement(value) if in_policy else value)


def _are(type_: type, *values: Json) -> bool:
    return any(values) and all(each is None or isinstance(each, type_) for each in values)
