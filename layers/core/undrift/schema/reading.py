"""Reads a manifest's `spec` against a schema. It finds every problem at once, and gives a spec in API names."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import assert_never

from undrift.model.ids import NAME, NAMESPACE, ResourceId
from undrift.model.paths import Path
from undrift.model.problems import Problem, suggestion
from undrift.model.secret_references import SECRETS_MANAGER, SecretReference
from undrift.model.tags import ID_TAG, OWNER_TAG
from undrift.model.templates import DYNAMIC, OPENING, REF
from undrift.model.values import Doc, Json, canonical, is_empty, parse_json
from undrift.schema.intrinsics import function_in, refusal
from undrift.schema.links import Link, has_links_in_text, map_links, parse_link
from undrift.schema.naming import folded
from undrift.schema.scalars import coerce, describe
from undrift.schema.types import TEXT, Document, Field, ListOf, MapOf, Reference, Scalar, Struct, Tags, Type, Untyped

_LONGEST_TAG_KEY, _TAG_VALUE = 128, Scalar("string", maximum=256)
_SOURCE = Struct(
    {"Name": Field("name", TEXT, required=True), "Namespace": Field("namespace", TEXT), "Kind": Field("kind", TEXT)}
)
# A reference with a space in it, or with a brace missing, which would otherwise be sent to AWS as text.
_NEARLY_DYNAMIC = re.compile(r"\{\{\s*resolve\s*:\s*(ref|context|var)\s*:")
_NESTED_REF = re.compile(r"\{\{resolve:(?!:)[^{}]*\{\{resolve:ref:")
SECRET_KEY = Struct(
    {
        "Name": Field("name", TEXT, required=True),
        "Namespace": Field("namespace", TEXT),
        "Key": Field("key", TEXT, required=True),
    }
)
_REF = Struct({"From": Field("from", _SOURCE, required=True)})


@dataclass
class SpecReader:
    namespace: str
    known_kinds: Collection[str]
    problems: list[Problem] = field(default_factory=list)
    # The manifest only adopts or observes, so its spec may be a copy of what AWS shows, as ACK makes one.
    is_of_existing: bool = False
    checks_api_patterns: bool = False
    # Set once a reference has been found that stands for something other than text, such as a number.
    has_untyped_values: bool = False
    # The spec has CloudFormation's names, so it may have been copied from a template.
    refuses_functions: bool = False

    def read(self, type_: Type, value: Json, at: Path) -> Json:
        """The value in its one spelling, or None after a problem."""
        if self.refuses_functions and (function := function_in(type_, value)):
            advice = (
                "; if it is meant for AWS, give the whole document as JSON text" if isinstance(type_, Untyped) else ""
            )
            self._complain(at, refusal(function, value[function]) + advice)
            return None
        match type_:
            case Scalar():
                return self._secret(value, at) if type_.is_secret else self._scalar(type_, value, at)
            case Document():
                return self._document(value, at)
            case Untyped():
                return self._untyped(type_, value, at)
            case ListOf():
                return self._list(type_, value, at)
            case MapOf():
                return self._map(type_.value, value, at)
            case Tags(inside=None):
                return self._tags(type_, value, at)
            case Tags(inside):
                return (self._struct(Struct({"": Field(str(inside), Tags())}), value, at) or {}).get("") or {}
            case Struct():
                return self._struct(type_, value, at)
        assert_never(type_)

    def resolved(self, type_: Type, value: Json, at: Path, value_of: Callable[[Link], Json]) -> Json:
        """A part of a spec with the value of each reference. A string that gains a value is read against its type."""
        if not has_links_in_text(value):
            return map_links(value, value_of)
        match type_:
            case Struct(fields):
                return {
                    key: self.resolved(fields[key].type, member, (*at, fields[key].name), value_of)
                    for key, member in value.items()
                }
            case ListOf(item):
                return [self.resolved(item, each, (*at, index), value_of) for index, each in enumerate(value)]
            case MapOf() | Tags():
                item = type_.value if isinstance(type_, MapOf) else _TAG_VALUE
                return {key: self.resolved(item, each, (*at, key), value_of) for key, each in value.items()}
        return self.read(type_, map_links(value, value_of), at)

    @property
    def _gives_advice(self) -> bool:
        """Finding the nearest choice is slow, and a generated list may have one mistake thousands of times."""
        return len(self.problems) < 100

    def _complain(self, at: Path, message: str, *, unknown: bool = False) -> None:
        self.problems.append(Problem(at, message, unknown))

    def _is(self, wanted: type, value: Json, at: Path) -> bool:
        if not isinstance(value, wanted):
            self._complain(at, f"expected {describe(wanted())}, not {describe(value)}")
        return isinstance(value, wanted)

    def _scalar(self, scalar: Scalar, value: Json, at: Path) -> Json:
        if isinstance(value, str) and "resolve" in value:
            if (value := self._with_references(value, at)) is None:
                return None
            if scalar.form == "string" and DYNAMIC.search(value):
                return value
            if REF.fullmatch(value) or (scalar.form in ("cidr", "timestamp") and REF.search(value)):
                self.has_untyped_values = True
                return value
        try:
            value = coerce(scalar, value)
        except ValueError as error:
            self._complain(at, str(error))
            return None
        if value == "" or scalar.form in ("blob", "boolean"):
            return value
        if scalar.choices and value not in scalar.choices:
            advice = _advice_on_choice(value, scalar) if self._gives_advice else ""
            self._complain(at, f"unknown value {value!r}{advice}", unknown=True)
        size, unit = (len(value), " characters long") if isinstance(value, str) else (value, "")
        if scalar.minimum is not None and size < scalar.minimum:
            self._complain(at, f"must be at least {scalar.minimum}{unit}")
        elif scalar.maximum is not None and size > scalar.maximum:
            self._complain(at, f"must be at most {scalar.maximum}{unit}")
        elif scalar.pattern and not re.fullmatch(scalar.pattern.regex, value, re.ASCII):
            self._complain(at, f"must be {scalar.pattern.in_words}")
        elif (regex := self._api_pattern(scalar)) and not re.fullmatch(regex, value, re.ASCII | re.DOTALL):
            # AWS may have relaxed the pattern since the model was published.
            self._complain(at, f"must match AWS's pattern {regex}", unknown=True)
        return value

    def _secret(self, value: Json, at: Path) -> Json:
        """A secret as a dynamic reference. ACK's name of a Kubernetes Secret stands for `undrift/NAMESPACE/NAME`."""
        if isinstance(value, dict):
            given = self._struct(SECRET_KEY, value, at)
            if not (given.get("Name") and given.get("Key")):
                return None
            if re.search("[:{}]", given["Name"] + given["Key"]):
                # These would end that part of the dynamic reference, which would then mean something else.
                self._complain(at, "a secret's name and key cannot hold a ref, a colon or a brace")
                return None
            if (given.get("Namespace") or self.namespace) != self.namespace:
                self._complain(
                    (*at, "namespace"), f"must be {self.namespace}, as a namespace reads only its own secrets"
                )
            value = (
                f"{OPENING}{SECRETS_MANAGER}:undrift/{self.namespace}/{given['Name']}:SecretString:{given['Key']}}}}}"
            )
        if isinstance(value, str) and DYNAMIC.fullmatch(value) and not REF.search(value):
            return self._with_references(value, at)
        self._complain(at, f"expected a secret's name and key, or {OPENING}{SECRETS_MANAGER}:...}}}}; never the value")
        return None

    def _api_pattern(self, scalar: Scalar) -> str | None:
        """A resource that exists may be older than the pattern."""
        return scalar.api_pattern if self.checks_api_patterns and not (scalar.pattern or self.is_of_existing) else None

    def _with_references(self, text: str, at: Path) -> str | None:
        """Check a string's dynamic references, and write each `ref` in full. Gives None after a problem."""

        def checked(found: re.Match[str]) -> str:
            type_, _, rest = found[1].partition(":")
            if type_ == "ref":
                return str(parse_link(rest, self.namespace, self.known_kinds))
            if type_ == "var":
                raise ValueError(f"the variable {rest} has no value; only the undrift command fills in variables")
            SecretReference.parse(found[1], self.namespace)
            return found[0]

        try:
            if _NESTED_REF.search(text):
                raise ValueError("a ref cannot be a part of another dynamic reference")
            if nearly := _NEARLY_DYNAMIC.search(DYNAMIC.sub("", text)):
                raise ValueError(f"expected {OPENING}{nearly[1]}:...}}}}, with no spaces and both closing braces")
            return DYNAMIC.sub(checked, text)
        except ValueError as error:
            self._complain(at, str(error))
            return None

    def _check_keys(self, keys: Collection[str], at: Path) -> None:
        for key in filter(REF.search, keys):
            self._complain((*at, key), "a key cannot hold a ref")

    def _document(self, value: Json, at: Path) -> Json:
        if isinstance(value, dict):
            return self._with_references(canonical(value), at) if value else ""
        if isinstance(value, str) and (value := self._with_references(value, at)) is None:
            return None
        if isinstance(value, str) and DYNAMIC.fullmatch(value):
            what = "ref" if REF.fullmatch(value) else "secret"
            self._complain(at, f"a {what} may be a string inside the document, but not the whole of it")
            return None
        if isinstance(value, str) and not value.strip():
            return ""
        try:
            if isinstance(value, str) and isinstance(parse_json(value), dict):
                return value.strip()
            self._complain(at, "expected a JSON object, as text or as a mapping")
        except ValueError as error:
            self._complain(at, f"not valid JSON: {error}")
        return None

    def _untyped(self, type_: Untyped, value: Json, at: Path) -> Json:
        if type_.forms == ("object",) and not isinstance(value, dict):
            text = self._document(value, at)
            return None if text is None else parse_json(text or "{}")
        if isinstance(value, dict):
            return self._map(Untyped(), value, at)
        if isinstance(value, list):
            return self._list(ListOf(Untyped()), value, at)
        return self._scalar(TEXT, value, at) if isinstance(value, str) else value

    def _map(self, item: Type, value: Json, at: Path) -> Json:
        if not self._is(dict, value, at):
            return None
        self._check_keys(value, at)
        return {key: self.read(item, each, (*at, key)) for key, each in value.items()}

    def _list(self, type_: ListOf, value: Json, at: Path) -> Json:
        if not self._is(list, value, at):
            return None
        self._check_length(type_, value, at)
        return [self.read(type_.item, item, (*at, index)) for index, item in enumerate(value)]

    def _check_length(self, type_: ListOf, items: list[Json], at: Path) -> None:
        if type_.maximum is not None and len(items) > type_.maximum:
            self._complain(at, f"may have at most {type_.maximum} entries")

    def _tags(self, type_: Tags, value: Json, at: Path) -> Json:
        entries: list[tuple[Path, Json, Json]]
        if isinstance(value, list):
            tag = Struct({"Key": Field(type_.pair[0], TEXT, required=True), "Value": Field(type_.pair[1], TEXT)})
            pairs = enumerate(self.read(ListOf(tag), value, at))
            entries = [((*at, i), pair["Key"], pair.get("Value")) for i, pair in pairs if pair and pair.get("Key")]
        elif self._is(dict, value, at):
            entries = [((*at, key), key, item) for key, item in value.items()]
        else:
            return None
        tags: Doc = {}
        for where, key, item in entries:
            if self.is_of_existing and key.lower().startswith("aws:"):
                # AWS sets these, and nobody else can change them.
                continue
            if key in tags:
                self._complain(where, f"the tag {key} is given twice")
            elif key.lower().startswith("aws:") or key.lower() in (OWNER_TAG, ID_TAG):
                self._complain(where, f"the tag {key} is reserved")
            elif len(key) > _LONGEST_TAG_KEY:
                self._complain(where, f"a tag's key may be at most {_LONGEST_TAG_KEY} characters long")
            self._check_keys([key], where[:-1])
            tags[key] = "" if item is None else self.read(_TAG_VALUE, item, where)
        return tags

    def _struct(self, struct: Struct, value: Json, at: Path) -> Json:
        if not self._is(dict, value, at):
            return None
        names, members = struct.by_name, struct.by_folded_name
        result: Doc = {}
        given: dict[str, str] = {}
        for key, item in value.items():
            member = names.get(key) if struct.exact else members.get(folded(key))
            if member is None:
                why = _why_unknown(struct, key, names) if self._gives_advice else "unknown field"
                self._complain((*at, key), why, unknown=True)
            elif item is None:
                continue
            elif member in given:
                self._complain((*at, key), f"give only one of {given[member]} and {key}")
            else:
                given[member] = key
                result[member] = self._member(struct.fields[member], key, item, (*at, key))
        for member, each in struct.fields.items():
            if each.required and member not in given:
                self._complain(at, f"{' or '.join(each.names)} is required")
            elif each.required and not struct.exact and (result[member] == "" or is_empty(value[given[member]])):
                self._complain(at, f"{' or '.join(each.names)} is empty")
        return result

    def _member(self, field: Field, key: str, value: Json, at: Path) -> Json:
        reference = field.reference
        if reference is None or folded(key) != folded(reference.name):
            return self.read(field.type, value, at)
        if not isinstance(field.type, ListOf):
            return self._link(field, reference, value, at)
        if not self._is(list, value, at):
            return None
        self._check_length(field.type, value, at)
        return [self._link(field, reference, item, (*at, index)) for index, item in enumerate(value)]

    def _link(self, field: Field, reference: Reference, value: Json, at: Path) -> Link | None:
        source = (self.read(_REF, value, at) or {}).get("From") or {}
        if not (name := source.get("Name")):
            return None
        choices = {each.kind.partition(".")[2]: each for each in reference.choices if each.kind in self.known_kinds}
        if not (chosen := choices.get(str(source.get("Kind") or reference.kind).rpartition(".")[2])):
            ways = f"set from.kind to {' or '.join(choices)}, or " * bool(choices) + f"set {field.name} instead"
            given = source.get("Kind")
            why = f"cannot refer to a {given}" if given else f"undrift has no kind {reference.kind} to refer to"
            self._complain(at, f"{why}; {ways}")
            return None
        if not NAMESPACE.fullmatch(namespace := source.get("Namespace") or self.namespace):
            self._complain((*at, "from", "namespace"), "expected a namespace")
        elif not NAME.fullmatch(name):
            self._complain((*at, "from", "name"), f"expected the metadata.name of a {chosen.kind}")
        return Link(ResourceId(namespace, chosen.kind, name), chosen)


def _advice_on_choice(value: str, scalar: Scalar) -> str:
    return suggestion(value, scalar.choices) or f"; the choices are {', '.join(scalar.choices)}"


def _why_unknown(struct: Struct, key: str, names: Collection[str]) -> str:
    if key in struct.read_only:
        return "is read-only: AWS sets it, so leave it out"
    if struct.inside and key == "Properties":
        return "unknown field; a template's Type is spec.type, and its Properties go directly under spec.properties"
    advice = suggestion(key, names) or (f"; the fields here are {', '.join(names)}" if 0 < len(names) < 5 else "")
    return f"unknown field{advice}"
