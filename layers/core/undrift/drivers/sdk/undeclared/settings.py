"""Settings as a baseline keeps them, and their differences. These functions are pure, and need no schema."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from undrift.aws.secret_store import REDACTED, json_object
from undrift.diff.sensitive import is_secret_pair, is_sensitive, may_hold_secrets
from undrift.model.paths import Path, is_within
from undrift.model.values import Doc, Json, canonical, digest, is_empty, map_strings
from undrift.schema.ignoring import Ignored
from undrift.schema.policies import POLICY

# Of a longer field only a digest is kept. Any resource policy fits.
_LONGEST_FIELD = 24 * 1024
# What `storable` puts in the place of a secret, or of such a field.
_DIGEST = re.compile(rf"{REDACTED}[0-9a-f]{{6}}|\(too long to keep; its digest is \w+\)")
# In a pattern, brackets around a wildcard make it stand for itself.
_WILDCARD, _ESCAPED = re.compile(r"[*?\[]"), re.compile(r"\[([*?\[])\]")


class Transition(NamedTuple):
    path: Path
    before: Json
    after: Json


def without(settings: Doc, paths: Iterable[Ignored]) -> Doc:
    """The settings that no path matches. A list is one setting, so a path that leads into a list matches all of it."""
    paths = list(paths)
    return (_without(settings, paths) or {}) if paths else settings


def _without(value: Json, paths: list[Ignored]) -> Json:
    if not (all(paths) and isinstance(value, dict)):
        return None
    # Each declared tag has a path, so those that name one key are looked up, and not tried against every key.
    by_key, by_pattern = defaultdict[str, list[Ignored]](list), defaultdict[str, list[Ignored]](list)
    for path in paths:
        if _WILDCARD.search(_ESCAPED.sub("", path[0])):
            by_pattern[path[0]].append(path[1:])
        else:
            by_key[_ESCAPED.sub(r"\1", path[0])].append(path[1:])
    members = {}
    for key, member in value.items():
        matching = (rest for pattern, each in by_pattern.items() if fnmatchcase(key, pattern) for rest in each)
        below = [*by_key.get(key, ()), *matching]
        members[key] = _without(member, below) if below else member
    return {key: each for key, each in members.items() if each is not None}


def storable(settings: Doc, secret_paths: Sequence[Path], salt: str) -> Doc:
    """The settings without empty ones, and with a short digest in place of each value that may be a secret.

    Settings that have been through this once come out the same, unless more of them count as secrets by now.
    """

    def hidden(value: Json, path: Path, *, is_secret: bool) -> Json:
        name = str(path[-1])
        is_secret = is_secret or may_hold_secrets(name) or any(is_within(path, each) for each in secret_paths)
        if isinstance(value, dict):
            is_secret = is_secret or is_secret_pair(value)
            members = {key: hidden(each, (*path, key), is_secret=is_secret) for key, each in value.items()}
            return {key: each for key, each in members.items() if not is_empty(each)}
        if isinstance(value, list):
            is_secret = is_secret or any(is_within(each, path) for each in secret_paths)
            return [hidden(each, path, is_secret=is_secret) for each in value]
        if isinstance(value, str) and _DIGEST.fullmatch(value):
            return value
        if not is_empty(value) and (is_secret or is_sensitive(name, value)):
            return f"{REDACTED}{digest([salt, path, value])[:6]}"
        if (document := json_object(value)) and not is_policy(document):
            return canonical(hidden(document, path, is_secret=False))
        return value

    fields = {name: hidden(value, (name,), is_secret=False) for name, value in settings.items()}
    return {name: _within_limit(value) for name, value in fields.items() if not is_empty(value)}


def _within_limit(value: Json) -> Json:
    is_short = len(canonical(value)) <= _LONGEST_FIELD
    return value if is_short else f"(too long to keep; its digest is {digest(_meaning(value))})"


def for_display(value: Json) -> Json:
    return map_strings(value, lambda text: REDACTED if text.startswith(REDACTED) else text)


def transitions(before: Json, after: Json, path: Path = ()) -> Iterator[Transition]:
    """One for each scalar, list or document that differs."""
    if all(each is None or (isinstance(each, dict) and not is_policy(each)) for each in (before, after)):
        before, after = before or {}, after or {}
        for key in sorted(before.keys() | after.keys()):
            yield from transitions(before.get(key), after.get(key), (*path, key))
    elif not is_same(before, after):
        yield Transition(path, before, after)


def is_same(first: Json, second: Json) -> bool:
    return bool(first == second) or compared_as(first) == compared_as(second)


def compared_as(value: Json) -> str:
    """Two values are the same if this is equal."""
    return canonical(_meaning(value))


def is_policy(value: Json) -> bool:
    return isinstance(value, dict) and "Statement" in value


def _meaning(value: Json) -> Json:
    """AWS may respell a document, reorder a list, and leave out a member that is false."""
    value = json_object(value) or value
    if is_policy(value):
        return POLICY.normalize({key: each for key, each in value.items() if key not in POLICY.implied})
    if isinstance(value, dict):
        members = {key: _meaning(each) for key, each in value.items()}
        return {key: each for key, each in members.items() if each is not None} or None
    if isinstance(value, list):
        return sorted(map(_meaning, value), key=canonical) or None
    return None if value is False or is_empty(value) else value
