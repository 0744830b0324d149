"""The three-way diff of a Cloud Control resource. A handler may show a value in another form than it was given."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from undrift.diff.compare import Difference, Walk
from undrift.diff.pairing import Fact
from undrift.drivers.cloud_control.properties import Property
from undrift.drivers.cloud_control.transforms import matches_as_pattern, transformed
from undrift.model.paths import Path
from undrift.model.values import Doc, Json, canonical, is_empty, parse_json, pick
from undrift.schema.policies import POLICY
from undrift.schema.types import Field, ListOf, MapOf, Scalar, Struct, Type

# Properties that hold one of a few words, which a service may show in another case.
_WORDS = re.compile(r"(Engine|Family|Mode|Protocol|State|Status|Type)$")


class PropertyWalk(Walk):
    def struct(self, struct: Struct, want: Doc, have: Doc, path: Path) -> Doc:
        if path and is_another_choice(want, have):
            self.differences.append(Difference(path, want, have))
            return want
        merged = {
            key: self._property(each, want, want.get(key), have.get(key), (*path, key))
            for key, each in struct.fields.items()
            if key in want or key in have
        }
        return {key: value for key, value in merged.items() if value is not None}

    def _property(self, field: Field, siblings: Doc, want: Json, have: Json, path: Path) -> Json:
        assert isinstance(field, Property)
        if field.write_only and (want is None or not field.create_only or is_empty(have)):
            return have
        if have is None and want is not None and _may_be_left_out(field, want):
            return None
        if field.has_more_in_aws and want and have and isinstance(field.type, ListOf):
            have = self._declared_entries(field.type.item, want, have, path)
        known = len(self.differences)
        target = self.member(field, want, have, path)
        if self.differences[known:] and want is not None and self._is_transformed(field, siblings, want, have, path):
            del self.differences[known:]
            return have
        return target

    def _declared_entries(self, item: Type, want: list[Json], have: list[Json], path: Path) -> list[Json]:
        """Of a list of settings that AWS shows, those that are declared, whatever their values."""
        names = [pick(each, each.keys() - {"Value"}) if isinstance(each, dict) else each for each in want]
        candidates = self.candidates(item, names, have, path)
        declared: set[int] = set()
        for position, name in enumerate(names):
            for index in candidates.of(position):
                if index not in declared and self.is_same(item, name, have[index], path):
                    declared.add(index)
        return [have[index] for index in sorted(declared)]

    def must_be_shown(self, field: Field, want: Json) -> bool:
        assert isinstance(field, Property)
        is_loose = field.write_only or field.transform or _may_be_left_out(field, want)
        return not is_loose and super().must_be_shown(field, want)

    def forms(self, scalar: Scalar, value: Json, path: Path, *, is_wanted: bool) -> Iterable[Fact]:
        """This allows for each spelling that `_is_same_text` and `_is_same_json` accept."""
        text = _text(value).lower().rstrip("\n")
        # An ARN and the name in it end alike.
        ending = ("ending", re.split("[:/]", text)[-1])
        if not is_wanted:
            return [ending, *map(_as_number, (text, *_names_in(text)))]
        if not text or text.lstrip().startswith(("{", "[")) or str(path[-1]).endswith("Version"):
            return []
        return [ending if text.startswith("arn:") else _as_number(text)]

    def _is_transformed(self, field: Property, siblings: Doc, want: Json, have: Json, path: Path) -> bool:
        results = transformed(field.transform, siblings, self.spec) if field.transform else ()
        if isinstance(field.type, Scalar):
            return any(_text(each) == _text(have) or matches_as_pattern(each, want, have) for each in results)
        return any(not is_empty(each) and self.is_same(field.type, each, have, path) for each in results)

    def is_same(self, type_: Type, want: Json, have: Json, path: Path) -> bool:
        if is_empty(want) or is_empty(have):
            return is_empty(want) and is_empty(have)
        match type_, want, have:
            case Struct(), dict(), dict():
                walk = replace(self, differences=[])
                walk.struct(type_, want, have, path)
                return not walk.differences
            case MapOf(value), dict(), dict():
                return all(self.is_same(value, want.get(key), have.get(key), (*path, key)) for key in {*want, *have})
            case ListOf(item) as list_type, list(), list():

                def matches(position: int, index: int) -> bool:
                    return self.is_same(item, want[position], have[index], path)

                return len(want) == len(have) == len(self.pair(list_type, want, have, path, matches))
            case Scalar(form="string"), str(), str():
                return _is_same_text(type_, str(path[-1]), want, have)
        return _is_same_json(want, have)


def _may_be_left_out(field: Field, want: Json) -> bool:
    """Many handlers leave out a value that is at its default. Zero is a limit, and not the lack of one."""
    return want is False if field.default is None else bool(want == field.default)


def is_another_choice(want: Doc, have: Doc) -> bool:
    """Whether each picks another of an object's alternatives, as `Allow: {}` and `Block: {}` do."""
    has_one_each = len(want) == len(have) == 1 and want.keys() != have.keys()
    return has_one_each and all(isinstance(each, dict) for each in (*want.values(), *have.values()))


def _is_same_text(scalar: Scalar, name: str, want: str, have: str) -> bool:
    if scalar.normalize or scalar.choices or _WORDS.search(name):
        return want.lower() == have.lower()
    if name.endswith("Version") and have.startswith(f"{want}."):
        # The service has picked the minor version.
        return True
    return _is_arn_of(want, have) or _is_arn_of(have, want) or _is_same_json(want.rstrip("\n"), have.rstrip("\n"))


def _is_arn_of(arn: str, name: str) -> bool:
    return name in _names_in(arn)


def _names_in(arn: str) -> list[str]:
    resource = arn.split(":", 5)[-1]
    return [resource, re.split("[:/]", resource, maxsplit=1)[-1]] if arn.startswith("arn:") else []


def _as_number(text: str) -> str | float:
    """The number that text spells, so that 1 and 1.0 are equal, or else the text."""
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    return text


def _is_same_json(want: Json, have: Json) -> bool:
    """For a value of no known shape. It may be JSON text on one side, and its numbers and booleans may be text."""
    want, have = _parsed(want), _parsed(have)
    if isinstance(want, dict) and isinstance(have, dict):
        if "Statement" in want and "Statement" in have:
            have = {key: value for key, value in have.items() if key in want or key not in POLICY.implied}
            return canonical(POLICY.normalize(want)) == canonical(POLICY.normalize(have))
        return all(_is_same_json(want.get(key), have.get(key)) for key in {*want, *have})
    if isinstance(want, list) and isinstance(have, list):
        return len(want) == len(have) and all(map(_is_same_json, want, have))
    if is_empty(want) or is_empty(have):
        return is_empty(want) and is_empty(have)
    return bool(want == have and isinstance(want, bool) == isinstance(have, bool)) or _text(want) == _text(have)


def _parsed(value: Json) -> Json:
    with suppress(ValueError):
        return parse_json(value) if isinstance(value, str) and value.lstrip().startswith(("{", "[")) else value
    return value


def _text(value: Json) -> str:
    return value if isinstance(value, str) else canonical(value)
