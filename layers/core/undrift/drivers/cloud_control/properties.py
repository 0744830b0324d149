"""Builds the types of a spec from a CloudFormation schema. Read-only properties are left out."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from undrift.drivers.cloud_control.catalog import Pointer, ResourceType
from undrift.drivers.cloud_control.data_loss import deletes_data
from undrift.model.tags import TAGS
from undrift.model.values import Doc, Json
from undrift.schema.scalars import coerce
from undrift.schema.types import KEEP, Field, ListOf, MapOf, Pattern, Scalar, Struct, Tags, Type, Untyped

_SCALARS = ("string", "integer", "number", "boolean")
_COMBINERS = ("oneOf", "anyOf", "allOf")
# The member for a property named `Tags` that is not a plain set of the resource's tags.
_OTHER_TAGS = "#Tags"
# Lists of keys and values to which AWS adds entries of its own. One such as `TargetTags` selects, and is owned whole.
_OWNED_BY_KEY = re.compile(r"(^Tags|Attributes)$")
# Syntax that only Java has, or that Python reads in another way.
_JAVA_ONLY = re.compile(r"\\[pP]|&&|\[\[|--|\|\||~~")


@dataclass(frozen=True)
class Property(Field):
    write_only: bool = False
    # JSONata that gives the other forms in which AWS may show the declared value.
    transform: str = ""
    # It is a list of settings, in which AWS also shows those that are not declared.
    has_more_in_aws: bool = False


@dataclass(frozen=True)
class KeyedValues(Tags):
    """Tags, or a list like them. AWS takes a map, or else a list whose items have the members in `pair`."""

    is_map: bool = False


def build_properties(type_: ResourceType) -> Struct:
    """A member has its property's name, except that the resource's tags are always `Tags`."""
    top = _Builder(type_).struct(type_.schema, ())
    tags = top.fields.get(type_.tag_property)
    members = {TAGS: _OTHER_TAGS} | ({tags.name: TAGS} if tags and isinstance(tags.type, Tags) else {})
    return replace(
        top, fields={members.get(name, name): each for name, each in top.fields.items()}, inside="properties"
    )


class _Builder:
    def __init__(self, type_: ResourceType) -> None:
        self._type = type_
        self._marked = [*type_.read_only, *type_.write_only, *type_.create_only, *type_.transforms]
        # By reference, the structures in which no pointer marks anything. Sharing them also ends a recursion.
        self._shared: dict[str, Struct] = {}

    def struct(self, node: Doc, at: Pointer, reference: str = "") -> Struct:
        is_shared = reference and not any(len(each) > len(at) and each[: len(at)] == at for each in self._marked)
        if is_shared and reference in self._shared:
            return self._shared[reference]
        fields: dict[str, Field] = {}
        struct = Struct(
            fields, exact=True, read_only=tuple(each[-1] for each in self._type.read_only if each[:-1] == at)
        )
        if is_shared:
            self._shared[reference] = struct
        for name, member in self._members(node).items():
            if (*at, name) not in self._type.read_only:
                fields[name] = self._property(member, (*at, name), required=name in node.get("required", ()))
        return struct

    def _property(self, node: Doc, at: Pointer, *, required: bool) -> Property:
        type_, is_fixed = self._of(node, at), at in self._type.create_only
        return Property(
            at[-1],
            type_,
            required,
            KEEP if is_fixed else _default(type_, self._resolved(node)[0].get("default")),
            is_fixed,
            disruptive=(not is_fixed and deletes_data(at[-1], type_)) or False,
            write_only=at in self._type.write_only or (*at, "*") in self._type.write_only,
            transform=self._type.transforms.get(at, ""),
            has_more_in_aws=self._resolved(node)[0].get("arrayType") == "AttributeList",
        )

    def _of(self, given: Json, at: Pointer, within: frozenset[str] = frozenset()) -> Type:
        """`within` has the references to the lists and maps that enclose this node directly."""
        node, reference = self._resolved(given)
        branches = list(self._branches(node))
        forms = {form for each in branches for form in _forms(each)} - {"null"}
        if reference in within or len(forms) != 1:
            return Untyped(tuple(sorted(forms)))
        (form,), within = forms, within | {reference} - {""}
        typed = [each for each in branches if _forms(each)]
        if form == "object" and self._members(node) and not any(map(_is_open, branches)):
            return self.struct(node, at, reference)
        if len(typed) > 1:
            return Scalar(form) if form in _SCALARS else Untyped((form,))  # type: ignore[arg-type]
        if form == "array":
            return self._list(typed[0], at, within)
        return self._map(typed[0], at, within) if form == "object" else _scalar(form, typed[0])

    def _list(self, node: Doc, at: Pointer, within: frozenset[str]) -> Type:
        item = self._of(node.get("items"), (*at, "*"), within)
        if isinstance(item, Struct) and (_OWNED_BY_KEY.search(at[-1]) or at == (self._type.tag_property,)):
            names = sorted(item.fields)
            is_text = all(isinstance(each.type, Scalar) and each.type.form == "string" for each in item.fields.values())
            if is_text and [name.lower().removeprefix("tag") for name in names] == ["key", "value"]:
                return KeyedValues(pair=(names[0], names[1]))
        return ListOf(item, ordered=node.get("insertionOrder") is True, maximum=node.get("maxItems"))

    def _map(self, node: Doc, at: Pointer, within: frozenset[str]) -> Type:
        if node.get("properties"):
            return Untyped(("object",))
        values = [*node.get("patternProperties", {}).values(), node.get("additionalProperties")]
        values = [each for each in values if isinstance(each, dict)]
        value = self._of(values[0], (*at, "*"), within) if len(values) == 1 else None
        is_tags = at[-1].endswith("Tags") and not isinstance(value, Struct | ListOf | MapOf)
        return KeyedValues(is_map=True) if is_tags else MapOf(value) if value else Untyped(("object",))

    def _members(self, node: Doc) -> dict[str, Doc]:
        """The properties of an object, with those of each of its alternatives. AWS checks which may go together."""
        members: dict[str, Doc] = {}
        own = node.get("properties", {})
        for branch in self._branches(node):
            for name, member in branch.get("properties", {}).items():
                if branch is node or (name not in own and member):
                    members[name] = (
                        {"anyOf": [members[name], member]} if members.get(name, member) != member else member
                    )
        return members

    def _branches(self, node: Doc, seen: frozenset[str] = frozenset()) -> Iterator[Doc]:
        """A node and the nodes that it combines."""
        yield node
        for given in (each for keyword in _COMBINERS for each in node.get(keyword, ())):
            branch, reference = self._resolved(given)
            if reference not in seen:
                yield from self._branches(branch, seen | {reference} - {""})

    def _resolved(self, node: Json) -> tuple[Doc, str]:
        """A node with its `$ref`s followed, and the last of those."""
        node, followed = node if isinstance(node, dict) else {}, [""]
        while (reference := node.get("$ref", "")) not in followed:
            target: Json = self._type.schema
            for step in reference.split("/")[1:]:
                target = target.get(step, {})
            node = target | {name: value for name, value in node.items() if name != "$ref"}
            followed.append(reference)
        return node, followed[-1]


def _forms(node: Doc) -> list[str]:
    if given := node.get("type"):
        return given if isinstance(given, list) else [given]
    return ["object"] if node.get("properties") or "patternProperties" in node else ["array"] if "items" in node else []


def _is_open(node: Doc) -> bool:
    """Whether an object says that it takes other members than those it names."""
    return bool(node.get("additionalProperties") or node.get("patternProperties"))


def _scalar(form: Json, node: Doc) -> Scalar:
    if form != "string":
        return Scalar(form, minimum=node.get("minimum"), maximum=node.get("maximum"))
    if words := node.get("enumCaseInsensitive"):
        pattern = Pattern(f"(?i:{'|'.join(map(re.escape, words))})", f"one of {', '.join(words)}")
        return Scalar(form, pattern=pattern, normalize=str.lower)
    choices = tuple(map(str, node.get("enum", ())))
    return Scalar(form, choices, node.get("minLength"), node.get("maxLength"), api_pattern=_pattern(node))


def _pattern(node: Doc) -> str | None:
    """A pattern that must match the whole value, if Python reads it as AWS does."""
    regex = node.get("pattern", "")
    if not re.fullmatch(r"\^[^|]*\$", regex) or _JAVA_ONLY.search(regex):
        return None
    with suppress(re.error):
        re.compile(regex, re.ASCII)
        # To AWS, too, \w and its like stand for ASCII alone.
        return str(regex)
    return None


def _default(type_: Type, value: Json) -> Json:
    with suppress(ValueError):
        return coerce(type_, value) if isinstance(type_, Scalar) else None
    return None
