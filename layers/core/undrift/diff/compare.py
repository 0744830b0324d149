"""The three-way comparison of what is declared, what undrift owns, and what AWS has.

A path is made of API names. It stops at a list, a map or a scalar, each of which is owned whole; only tags go one step
further, to the key. The members of a list's items are recorded by position, so that removing one is noticed.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace

from undrift.diff.pairing import UNKNOWN, Candidates, Fact, pair_items
from undrift.model.paths import Path
from undrift.model.values import Doc, Json, canonical, digest, is_empty, parse_json, pick
from undrift.schema.scalars import coerce
from undrift.schema.types import KEEP, TEXT, Document, Field, ListOf, MapOf, Scalar, Struct, Tags, Type


@dataclass(frozen=True)
class Difference:
    path: Path
    want: Json
    have: Json
    # The value is never read, so `have` only names the version that holds it.
    is_unread: bool = False

    @property
    def field(self) -> str:
        return str(self.path[0])


@dataclass(frozen=True)
class Comparison:
    # What the fields should become: declared values over observed ones, and defaults for owned fields that have left
    # the manifest.
    target: Doc
    differences: tuple[Difference, ...]


def fingerprint(value: Json) -> str:
    """A digest that tells an edit from drift. It is short, because one is stored for each declared value."""
    return digest(value)[:8]


def compare(
    schema: Struct,
    fields: Iterable[str],
    spec: Doc,
    observed: Doc,
    owned: Collection[Path],
    is_unedited: Callable[[Path], bool] = lambda _: False,
) -> Comparison:
    """`is_unedited` says whether the value that is declared at a path has been read back equal before."""
    return Walk(spec, owned, is_unedited).compare(schema, fields, observed)


def declared_paths(schema: Struct, spec: Doc) -> dict[Path, str]:
    """Each path that a spec declares, with the fingerprint of its value."""
    return dict(_paths(schema, spec, ()))


def empty_value(type_: Type) -> Json:
    match type_:
        case ListOf():
            return []
        case MapOf() | Tags() | Struct():
            return {}
        case Document() | Scalar(form="string" | "cidr"):
            return ""
    return None


def project(type_: Type, value: Json) -> Json:
    """Part of a reply, cut down to the schema and spelt as a spec would be, so that it can be sent back."""
    match type_, value:
        case Struct(fields), dict():
            return {key: project(fields[key].type, value[key]) for key in fields if value.get(key) is not None}
        case ListOf(item), list():
            return [project(item, each) for each in value]
        case MapOf(item), dict():
            return {key: project(item, each) for key, each in value.items()}
        case Document(), dict():
            return canonical(value)
        case Scalar() as scalar, str() | int() | float() if value != "":
            return coerce(scalar, value)
    return value


def same(type_: Type, want: Json, have: Json) -> bool:
    """Whether two whole values mean the same."""
    if is_empty(want) or is_empty(have):
        return is_empty(want) and is_empty(have)
    match type_:
        case Document():
            wanted, found = parse_json(want), parse_json(have)
            found = {key: item for key, item in found.items() if key in wanted or key not in type_.implied}
            return canonical(type_.normalize(wanted)) == canonical(type_.normalize(found))
        case Scalar() if type_.normalize:
            return type_.normalize(want) == type_.normalize(have)
        case MapOf():
            return want.keys() == have.keys() and all(same(type_.value, want[key], have[key]) for key in want)
        case ListOf(Scalar(normalize=normalize), ordered=False) if normalize:
            return set(map(normalize, want)) == set(map(normalize, have))
        case ListOf(ordered=False):
            return set(map(canonical, want)) == set(map(canonical, have))
    return bool(want == have)


def _paths(type_: Type, value: Json, path: Path) -> Iterator[tuple[Path, str]]:
    match type_:
        case Struct():
            for key, member in value.items():
                yield from _paths(type_.fields[key].type, member, (*path, key))
        case Tags():
            yield from (((*path, key), fingerprint(member)) for key, member in value.items())
        case _:
            yield path, fingerprint(value)
            if isinstance(type_, ListOf) and isinstance(type_.item, Struct):
                for position, item in enumerate(value):
                    yield from _paths(type_.item, item, (*path, position))


@dataclass
class Walk:
    """One comparison of a spec with what AWS has."""

    spec: Doc
    owned: Collection[Path]
    is_unedited: Callable[[Path], bool]
    # The walk is inside an item of a closed list, where every member is owned.
    closed: bool = False
    differences: list[Difference] = field(default_factory=list)

    def compare(self, schema: Struct, fields: Iterable[str], observed: Doc) -> Comparison:
        target = self.struct(Struct(pick(schema.fields, fields)), self.spec, observed, ())
        return Comparison(target, tuple(self.differences))

    def is_same(self, type_: Type, want: Json, have: Json, path: Path) -> bool:
        return same(type_, want, have)

    def struct(self, struct: Struct, want: Doc, have: Doc, path: Path) -> Doc:
        merged = {
            key: self.member(each, want.get(key), have.get(key), (*path, key)) for key, each in struct.fields.items()
        }
        return {key: value for key, value in merged.items() if value is not None}

    def member(self, field: Field, want: Json, have: Json, path: Path) -> Json:
        type_ = field.type
        if want is not None and have is not None and self._is_tolerated(field, want, have, path):
            return have
        if isinstance(type_, Struct):
            # Stopping at what neither side has also ends the walk of a recursive type.
            return (self.struct(type_, want or {}, have or {}, path) or None) if want or have else None
        if isinstance(type_, Tags):
            return self._tags(want or {}, have or {}, path)
        if want is None:
            if not (self.closed or path in self.owned) or field.default is KEEP or is_empty(have):
                return have
            want = field.default(self.spec) if callable(field.default) else field.default
            want = empty_value(type_) if want is None else want
        if isinstance(type_, ListOf) and isinstance(type_.item, Struct):
            return self._items(type_, type_.item, want, have or [], path)
        if not self.is_same(type_, want, have, path):
            self.differences.append(Difference(path, want, have))
        return want

    def _is_tolerated(self, field: Field, want: Json, have: Json, path: Path) -> bool:
        if field.tolerates and field.tolerates(want, have):
            return True
        return field.tolerates_drift is not None and field.tolerates_drift(want, have) and self.is_unedited(path)

    def _tags(self, want: Doc, have: Doc, path: Path) -> Doc:
        target = {key: value for key, value in have.items() if (*path, key) not in self.owned} | want
        for key in sorted(target.keys() | have.keys()):
            if target.get(key) != have.get(key):
                self.differences.append(Difference((*path, key), target.get(key), have.get(key)))
        return target

    def _items(self, type_: ListOf, item: Struct, want: list[Doc], have: list[Doc], path: Path) -> list[Doc]:
        """Pair each wanted item with an observed one, which may have more members: AWS adds its defaults."""

        def matches(position: int, index: int) -> bool:
            walk = replace(self, closed=self.closed or type_.closed, differences=[])
            walk.struct(item, want[position], have[index], (*path, position))
            return not walk.differences

        target, paired = list(want), self.pair(type_, want, have, path, matches)
        for index, position in paired.items():
            target[position] = have[index]
        if not len(paired) == len(want) == len(have):
            self.differences.append(Difference(path, target, have))
        return target

    def pair(
        self, type_: ListOf, want: list[Json], have: list[Json], path: Path, matches: Callable[[int, int], bool]
    ) -> dict[int, int]:
        if type_.ordered:
            return {index: index for index in range(min(len(want), len(have))) if matches(index, index)}
        return pair_items(len(want), self.candidates(type_.item, want, have, path).of, matches)

    def candidates(self, item: Type, want: list[Json], have: list[Json], path: Path) -> Candidates:
        return Candidates(
            len(have),
            lambda position: self._facts(item, want[position], path, is_wanted=True),
            lambda index: self._facts(item, have[index], path, is_wanted=False),
        )

    def must_be_shown(self, field: Field, want: Json) -> bool:
        """Whether an item can match only if AWS shows this declared value in it."""
        return not (field.tolerates or field.tolerates_drift)

    def forms(self, scalar: Scalar, value: Json, path: Path, *, is_wanted: bool) -> Iterable[Fact]:
        """If a wanted value is the same as a found one, each of its forms is among those of the found one."""
        form = scalar.normalize(value) if scalar.normalize else value
        return [form] if isinstance(form, str | int | float) and form != "" else []

    def _facts(self, type_: Type, value: Json, path: Path, *, is_wanted: bool) -> Iterator[Fact]:
        if is_empty(value):
            return
        match type_, value:
            case Struct(fields), dict():
                for key, member in value.items():
                    if key in fields and (not is_wanted or self.must_be_shown(fields[key], member)):
                        yield from self._facts(fields[key].type, member, (*path, key), is_wanted=is_wanted)
            case MapOf() | Tags(), dict():
                item = type_.value if isinstance(type_, MapOf) else TEXT
                for key, member in value.items():
                    yield from self._facts(item, member, (*path, key), is_wanted=is_wanted)
            case ListOf(item), list():
                for member in value:
                    yield from self._facts(item, member, path, is_wanted=is_wanted)
            case Scalar() as scalar, str() | int() | float():
                yield from ((path, form) for form in self.forms(scalar, value, path, is_wanted=is_wanted))
            case Struct() | MapOf() | Tags() | ListOf() | Scalar(), _ if not is_wanted:
                yield UNKNOWN
