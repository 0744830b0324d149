"""Differences as people are shown them, in a plan or the history: field by field, whole, and with no secret."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from undrift.aws.secret_store import REDACTED, json_object
from undrift.aws.secret_values import ENVIRONMENT, SecretValues
from undrift.diff.compare import Difference, same
from undrift.diff.nested import Pair, differing_parts
from undrift.model.paths import Path, is_within
from undrift.model.tags import ID_TAG, OWNER_TAG, TAGS
from undrift.model.templates import DYNAMIC
from undrift.model.values import Doc, Json, blob_in_words, canonical
from undrift.schema.types import Document, ListOf, MapOf, Scalar, Struct, Type

# The most that one history entry keeps of its changes, as JSON.
HISTORY_BYTES = 16 * 1024
# Values up to this long go into the history whole.
_SHORT = 500
_BOOKKEEPING = ((TAGS, OWNER_TAG), (TAGS, ID_TAG))


@dataclass(frozen=True)
class FieldChange:
    # As the manifest spells it, such as `spec.tags.team`.
    field: str
    found: Json = None
    declared: Json = None
    # `edit`, `drift` or `create-only`.
    cause: str = "drift"
    # The path in the API's names, if the change is to a field of an AWS resource.
    path: Path = ()
    # (found, declared) in words, where the values themselves are hard to read.
    in_words: Pair | None = None
    # Writing it may cause an outage, or be final.
    disruptive: bool = False
    # The type of the two values, if the schema has one.
    type: Type | None = dataclasses.field(default=None, compare=False, repr=False)

    @property
    def is_bookkeeping(self) -> bool:
        """Whether this is one of the tags with which undrift marks its resources."""
        return self.path in _BOOKKEEPING

    @property
    def readable(self) -> Pair:
        return self.in_words or (self.found, self.declared)


@dataclass(frozen=True)
class ChangeViewer:
    """Turns the differences of one resource into changes that anyone may see."""

    schema: Struct
    # Puts a difference's (found, declared) in words, where the kind has a way to.
    describe: Callable[[Difference], Pair | None]
    secrets: SecretValues
    # The paths that hold a secret, or have held one.
    secret_paths: Collection[Path]
    # Another row has managed the resource, and any of its environment variables may have been a secret.
    hides_variables: bool = False

    def changes(self, differences: Iterable[Difference], cause: str) -> list[FieldChange]:
        return [replace(change, cause=cause) for each in differences for change in self._changes(each)]

    def _changes(self, difference: Difference) -> Iterator[FieldChange]:
        schema = self.schema
        for part, type_ in _itemised(difference, _type_at(schema, difference.path)):
            if part.path in _BOOKKEEPING and part.have is None and part is not difference:
                continue
            change = FieldChange(f"spec.{schema.spell(*part.path)}", path=part.path, type=type_)
            if any(is_within(part.path, each) or is_within(each, part.path) for each in self.secret_paths):
                found, declared = self._masked(part.have, part.want)
            else:
                pair = self.secrets.hide_undeclared([_in_order(type_, part.have, part.want), part.want])
                found, declared = self.secrets.hide_private(pair)
                change = replace(change, in_words=_blob_in_words(type_, part))
                if part is difference and (words := self.describe(part)):
                    change = replace(change, in_words=tuple(self.secrets.hide_private(words)))
            if found is not None and self._is_unknown_variable(part):
                found = REDACTED
            yield replace(change, found=found, declared=declared)

    def _is_unknown_variable(self, part: Difference) -> bool:
        """Whether this is an environment variable that may be a secret, such as one that the manifest lacks."""
        return ENVIRONMENT in part.path[:-1] and (part.want is None or self.hides_variables)

    def _masked(self, found: Json, declared: Json) -> Pair:
        """Only what the manifest itself says is shown, so that a secret cannot hide a change beside it."""
        old, new = (self._mask(each, references=False) for each in (found, declared))
        if old == new:
            return REDACTED, REDACTED
        if any(isinstance(each, list | dict) or json_object(each) for each in (found, declared)):
            return self._mask(found, references=True), self._mask(declared, references=True)
        return old, new

    def _mask(self, value: Json, *, references: bool) -> Json:
        if isinstance(value, list | tuple):
            return [self._mask(each, references=references) for each in value]
        if isinstance(value, dict):
            masked = self._mask(list(value.items()), references=references)
            return dict(masked)
        if not isinstance(value, str) or not value:
            return value
        template = self.secrets.template_of(value)
        if (document := json_object(value)) and (template is None or json_object(template)):
            return canonical(self._mask(document, references=references))
        if template:
            return template if references else DYNAMIC.sub(REDACTED, template)
        return value if self.secrets.is_public(value) else REDACTED


def for_history(changes: Sequence[FieldChange]) -> list[Doc]:
    """Each has `field`, `found` and `declared`. Of long values, only the parts that differ are kept."""
    kept: list[Doc] = []
    room = HISTORY_BYTES
    for change in changes:
        if room < 2 * _SHORT:
            return [*kept, {"field": f"and {len(changes) - len(kept)} more fields", "truncated": True}]
        share = max(2 * _SHORT, room // (len(changes) - len(kept)))
        kept.append({"field": change.field, **_within(share, *change.readable)})
        room -= len(canonical(kept[-1]))
    return kept


def _within(size: int, found: Json, declared: Json) -> Doc:
    def versions() -> Iterator[tuple[Pair, int]]:
        yield (found, declared), _SHORT
        yield differing_parts(found, declared, whole_items=True), size
        yield differing_parts(found, declared, whole_items=False), size

    for pair, limit in versions():
        if len(canonical(pair)) <= limit:
            return {"found": pair[0], "declared": pair[1]}
    texts = [each if isinstance(each, str) else canonical(each) for each in pair]
    shared = next((at for at, (a, b) in enumerate(zip(*texts, strict=False)) if a != b), min(map(len, texts)))
    start = max(0, shared - 40)
    old, new = (
        None if value is None else _excerpt(text, start, size // 2 - 100)
        for value, text in zip(pair, texts, strict=True)
    )
    return {"found": old, "declared": new, "truncated": True}


def _excerpt(text: str, start: int, size: int) -> str:
    part = text[start : start + size]
    while len(canonical(part)) > size:
        part = part[: len(part) * 3 // 4]
    return f"{'...' if start else ''}{part}... ({len(text)} characters)"


def _type_at(schema: Struct, path: Path) -> Type | None:
    type_: Type | None = schema
    for step in path:
        type_ = _member_type(type_, str(step))
    return type_


def _member_type(type_: Type | None, key: str) -> Type | None:
    if isinstance(type_, Struct):
        return type_.fields[key].type if key in type_.fields else None
    return type_.value if isinstance(type_, MapOf) else None


def _itemised(difference: Difference, type_: Type | None) -> Iterator[tuple[Difference, Type | None]]:
    """Split the difference of a structure or a map into a difference for each member that differs."""
    want, have = difference.want, difference.have
    if not ((want or have) and all(isinstance(each, dict) or each is None for each in (want, have))):
        yield difference, type_
        return
    want, have = want or {}, have or {}
    for key in sorted(want.keys() | have.keys()):
        member, new, old = _member_type(type_, key), want.get(key), have.get(key)
        if new != old and not (isinstance(member, Document) and new and old and same(member, new, old)):
            yield from _itemised(Difference((*difference.path, key), new, old), member)


def _in_order(type_: Type | None, found: Json, declared: Json) -> Json:
    """Sort an unordered list into the manifest's order. An undeclared item stays after the item that it followed."""
    if not (isinstance(type_, ListOf) and not type_.ordered and isinstance(found, list) and isinstance(declared, list)):
        return found
    positions, last, ranks = {canonical(item): index for index, item in enumerate(declared)}, -1, []
    for item in found:
        last = positions.get(canonical(item), last)
        ranks.append(last)
    return [found[index] for index in sorted(range(len(found)), key=ranks.__getitem__)]


def _blob_in_words(type_: Type | None, part: Difference) -> Pair | None:
    if not (isinstance(type_, Scalar) and type_.form == "blob"):
        return None
    return part.have and blob_in_words(part.have), part.want and blob_in_words(part.want)
