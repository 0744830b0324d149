"""The closed set of types that a spec is made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Literal, TypeAlias

from undrift.model.values import Doc, Json
from undrift.schema.naming import folded


class Keep(Enum):
    KEEP = "keep"


# The default of a field that AWS cannot unset: removing it from the manifest only stops managing it.
KEEP = Keep.KEEP
Tolerance: TypeAlias = Callable[[Json, Json], bool]


@dataclass(frozen=True)
class Pattern:
    regex: str
    # Completes "must be ...".
    in_words: str


ARN = Pattern(r"arn:[^:]+:[^:]+:[^:]*:[^:]*:.+", "an ARN")


@dataclass(frozen=True)
class Scalar:
    form: Literal["string", "integer", "number", "boolean", "blob", "cidr", "timestamp"]
    choices: tuple[str, ...] = ()
    # Bounds on a number's value, or on a string's length.
    minimum: float | None = None
    maximum: float | None = None
    pattern: Pattern | None = None
    # For a value with several spellings, such as a name and an ARN: gives the spelling in which values are compared.
    normalize: Callable[[str], str] | None = None
    # The regular expression in botocore's model, where AWS is known to enforce it. `pattern` takes its place.
    api_pattern: str | None = None
    # The value is never written into a manifest. It is given as ACK's `name` and `key` of a secret, or as a dynamic
    # reference to one.
    is_secret: bool = False


@dataclass(frozen=True)
class Document:
    """JSON text, which a manifest may also give as a mapping. It is compared by `normalize`."""

    normalize: Callable[[Doc], Json] = dict
    # Top-level keys that AWS fills in when they are left out.
    implied: tuple[str, ...] = ()


@dataclass(frozen=True)
class Untyped:
    """Any JSON value, which is sent as it is given."""

    # The JSON types that it may have, such as `object`. Without any, it may have each.
    forms: tuple[str, ...] = ()


@dataclass(frozen=True)
class ListOf:
    item: "Type"
    ordered: bool = False
    maximum: int | None = None
    # A member that an item leaves out must be absent in AWS too, or at its default.
    closed: bool = False
    # A changed item is written member by member, and not whole, so a member whose default is KEEP stays as it is.
    patched: bool = False


@dataclass(frozen=True)
class MapOf:
    value: "Type"


@dataclass(frozen=True)
class Tags:
    """A map in which each key is owned separately. Manifests give a map, or a list of `key` and `value`."""

    # The one member of the mapping in which manifests wrap them, as in `tagging.tagSet`.
    inside: str | None = None
    # The names of the two members of a list's item, which are `tagKey` and `tagValue` in KMS.
    pair: tuple[str, str] = ("key", "value")


@dataclass(frozen=True)
class Reference:
    """The `…Ref` form of a field, which takes the field's value from another resource."""

    name: str
    kind: str
    # `arn`, `key` for the name or id, or one of the target's `Kind.exports`.
    export: str = "arn"
    # The target is woken after this row has written, as it may then have something to clean up.
    wakes_target: bool = False
    # Other kinds that `from.kind` may choose, each with its export.
    others: tuple[tuple[str, str], ...] = ()
    # The target must be ready before its first use, as for a create, although the field is written afterwards.
    needs_ready: bool = False

    @property
    def choices(self) -> list["Reference"]:
        return [self, *(Reference(self.name, kind, export) for kind, export in self.others)]


@dataclass(frozen=True)
class Field:
    name: str
    type: "Type"
    required: bool = False
    # What is put back when the field leaves the manifest: a value, a function of the spec, or KEEP.
    default: Json | Callable[[Doc], Json] | Keep = None
    create_only: bool = False
    # Counts as declared, and empty, even when the manifest leaves it out.
    grants_access: bool = False
    reference: Reference | None = None
    # A change causes an outage or cannot be undone. It is written for an edit, and its drift waits for `undrift sync`.
    # A function of (declared, found) says so of only some changes, such as those that shorten a retention.
    disruptive: bool | Tolerance = False
    # For a value that AWS or a scaler moves by design: whether AWS's value will do, given (declared, found).
    # `tolerates` always applies, as to a size that can only grow. `tolerates_drift` applies only after the declared
    # value has been read back once, so an edit is still written.
    tolerates: Tolerance | None = None
    tolerates_drift: Tolerance | None = None

    @property
    def names(self) -> list[str]:
        """The names by which a manifest may give it."""
        return [self.name, self.reference.name] if self.reference else [self.name]


@dataclass(frozen=True)
class Struct:
    fields: Mapping[str, Field]
    # As in CloudFormation, the case of a name counts, and a required member may be empty.
    exact: bool = False
    # For a whole spec: its one member that has these fields, if they are not directly under `spec`.
    inside: str = ""
    # The names of the members that AWS sets, and that a spec therefore lacks.
    read_only: tuple[str, ...] = ()

    @property
    def root(self) -> tuple[str, ...]:
        """For a whole spec: where its fields are in a manifest."""
        return ("spec", self.inside) if self.inside else ("spec",)

    @cached_property
    def by_name(self) -> dict[str, str]:
        """The API's name of each member, by each name that a manifest may give it."""
        return {name: member for member, each in self.fields.items() for name in each.names}

    @cached_property
    def by_folded_name(self) -> dict[str, str]:
        return {folded(name): member for name, member in self.by_name.items()}

    def spell(self, *path: str | int) -> str:
        """A path of API names, as the manifest writes it."""
        field, rest = self.fields[str(path[0])], path[1:]
        names = [*self.root[1:], field.name]
        if rest and isinstance(field.type, Struct):
            return ".".join([*names, field.type.spell(*rest)])
        return ".".join([*names, *map(str, rest)])

    def tolerates_drift(self, path: Sequence[str | int]) -> bool:
        """Whether a path of API names leads to, or through, a field that a scaler may move."""
        if not path or (field := self.fields.get(str(path[0]))) is None:
            return False
        return bool(field.tolerates_drift) or (isinstance(field.type, Struct) and field.type.tolerates_drift(path[1:]))

    def is_disruptive(self, path: Sequence[str | int], values: tuple[Json, Json] | None = None) -> bool:
        """Whether a path of API names leads to, or through, a disruptive field. `values` is (declared, found)."""
        if not path or (field := self.fields.get(str(path[0]))) is None:
            return False
        if callable(field.disruptive):
            return values is None or field.disruptive(*values)
        return field.disruptive or (isinstance(field.type, Struct) and field.type.is_disruptive(path[1:], values))


Type: TypeAlias = Scalar | Document | Untyped | ListOf | MapOf | Tags | Struct

TEXT = Scalar("string")
SECRET = Scalar("string", is_secret=True)
BOOLEAN = Scalar("boolean")
CIDR = Scalar("cidr")


def whole_number(minimum: int, maximum: int) -> Scalar:
    return Scalar("integer", minimum=minimum, maximum=maximum)


def one_of(*choices: str) -> Scalar:
    return Scalar("string", choices)
