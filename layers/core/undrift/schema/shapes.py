"""Builds a kind's schema from botocore's input shapes and the kind's few rules."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from undrift.model.values import Doc, Json
from undrift.schema.naming import ack_name
from undrift.schema.types import Field, Keep, ListOf, MapOf, Pattern, Reference, Scalar, Struct, Tolerance, Type

_FORMS: Mapping[str, Any] = {
    "string": "string",
    "timestamp": "timestamp",
    "integer": "integer",
    "long": "integer",
    "float": "number",
    "double": "number",
    "boolean": "boolean",
    "blob": "blob",
}
# The services that check each request against their model's patterns, and say "failed to satisfy constraint".
_ENFORCING_PATTERNS = ("dynamodb", "iam", "lambda", "sagemaker", "stepfunctions")
# A pattern for an ARN lists partitions and regions, so it goes out of date. The rest is syntax that only Java has.
_UNRELIABLE_PATTERN = re.compile(r"arn:|\\[pP]\{|&&|\[\[")


@dataclass(frozen=True)
class Rule:
    """What botocore's model does not say about a field. See `Field` for the meaning of most of these."""

    name: str | None = None
    type: Type | None = None
    # Where the shape is, if not in the create call: `Operation` for its whole input, or `Operation.Member`, to
    # any depth.
    shape: str | None = None
    # The members of a structure that a manifest may set, when not all of them.
    only: tuple[str, ...] | None = None
    ordered: bool = False
    closed: bool = False
    patched: bool = False
    # The field is a list of this shape, which the API takes one at a time.
    repeated: bool = False
    pattern: Pattern | None = None
    normalize: Callable[[str], str] | None = None
    required: bool | None = None
    default: Json | Callable[[Doc], Json] | Keep = None
    create_only: bool = False
    # AWS takes this create-only field and never shows it, so it is compared with what was sent.
    write_only: bool = False
    grants_access: bool = False
    reference: Reference | None = None
    disruptive: bool | Tolerance = False
    tolerates: Tolerance | None = None
    tolerates_drift: Tolerance | None = None


def build_schema(model: Any, create: str, members: Iterable[str], rules: Mapping[str, Rule]) -> Struct:
    """From a service's model in botocore. A shape that contains itself gives a `Struct` that contains itself.

    `rules` is keyed by dotted paths of API names. A path passes through a list without an extra step.
    """
    return _Builder(model, rules).structure(_input(model, create), "", members)


def _input(model: Any, source: str) -> Any:
    operation, *members = source.split(".")
    shape = model.operation_model(operation).input_shape
    for member in members:
        shape = (shape.member if shape.type_name == "list" else shape).members[member]
    return shape


@dataclass(frozen=True)
class _Builder:
    model: Any
    rules: Mapping[str, Rule]
    # By the name of its shape, each structure whose members are being built.
    enclosing: dict[str, Struct] = field(default_factory=dict)

    def structure(self, shape: Any, prefix: str, members: Iterable[str]) -> Struct:
        fields: dict[str, Field] = {}
        self.enclosing[shape.name] = Struct(fields)
        fields.update((member, self._field(shape, member, prefix + member)) for member in members)
        return self.enclosing.pop(shape.name)

    def _field(self, parent: Any, member: str, path: str) -> Field:
        rule = self.rules.get(path, Rule())
        type_ = rule.type or self._type(_input(self.model, rule.shape) if rule.shape else parent.members[member], path)
        if rule.repeated:
            type_ = ListOf(type_, closed=rule.closed)
        if isinstance(type_, Scalar):
            type_ = replace(type_, pattern=rule.pattern or type_.pattern, normalize=rule.normalize or type_.normalize)
        return Field(
            name=rule.name or ack_name(member),
            type=type_,
            required=member in parent.required_members if rule.required is None else rule.required,
            default=rule.default,
            create_only=rule.create_only,
            grants_access=rule.grants_access,
            reference=rule.reference,
            disruptive=rule.disruptive,
            tolerates=rule.tolerates,
            tolerates_drift=rule.tolerates_drift,
        )

    def _type(self, shape: Any, path: str) -> Type:
        rule, limits = self.rules.get(path, Rule()), shape.metadata
        match shape.type_name:
            case "structure":
                return self.enclosing.get(shape.name) or self.structure(shape, f"{path}.", rule.only or shape.members)
            case "list":
                item = self._type(shape.member, path)
                return ListOf(item, rule.ordered, limits.get("max"), rule.closed, rule.patched)
            case "map":
                return MapOf(self._type(shape.value, path))
        return Scalar(
            _FORMS[shape.type_name],
            tuple(limits.get("enum", ())),
            limits.get("min"),
            limits.get("max"),
            api_pattern=self._enforced(limits.get("pattern")),
        )

    def _enforced(self, pattern: str | None) -> str | None:
        is_enforced = self.model.service_name in _ENFORCING_PATTERNS
        return pattern if pattern and is_enforced and not _UNRELIABLE_PATTERN.search(pattern) else None
