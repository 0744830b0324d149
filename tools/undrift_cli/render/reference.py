"""Writes the pages of docs/reference/fields from the kinds' declarations. `make reference` runs it."""

import json
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import assert_never

from undrift.client.naming import TYPED_KIND
from undrift.drivers.registry import KINDS
from undrift.manifest.kind import KindInfo
from undrift.schema.types import KEEP, TEXT, Document, Field, ListOf, MapOf, Scalar, Struct, Tags, Type, Untyped

_GENERATED = "<!-- Generated from the kinds' declarations by `make reference`. Do not edit. -->"
_WAITING_DRIFT = "../../concepts/reconciliation.md#drift-that-is-not-repaired"
_INTRODUCTION = f"""\
# Reference

{_GENERATED}

Every field of every kind, with a page for each service. [Kinds](../kinds/README.md) and
[Brokers](../../guides/brokers.md) say how they behave, and [`undrift schema`](../cli.md#schema) has every bound
and choice.

| | |
|---|---|
| `[x]`, `{{x}}` | a list of x, and a map from text to x |
| JSON, tags | JSON text or a mapping; a map, or a list of `key` and `value` |
| object | Its fields are listed under the table. |
| fixed | It is fixed at creation, with all that is in it. |
| removed: … | What is put back when the field leaves the manifest. Other fields of AWS kinds are cleared. |
| kept, derived | It is left as it is; the value depends on other fields. |
| disruptive | An edit is written. [Drift waits for `sync`]({_WAITING_DRIFT}). |
| may move | AWS or a scaler may change it by design, and that is not drift. |
| secret | ACK's `name` and `key` of a [secret](../../concepts/manifests.md#secrets), or a dynamic reference to one |
| option | It says how a write is made, and is never drift. |
| `…Ref` → kind | The reference that may stand in the field's place. Those to kinds that undrift lacks are not listed. |
"""
_ABOUT_TYPES = """
`type` is one of CloudFormation's, such as `AWS::Kinesis::Stream`, and `properties` has that type's properties under
CloudFormation's names. [`undrift schema TYPE`](../cli.md#schema) lists them. Status has `type`, `identifier`, the
read-only properties under `attributes`, and under `notReadBack` the declared ones that AWS never shows.

Events: they depend on the type."""
_MOST_CHOICES = 6
_FORMS = {"string": "text", "blob": "base64", "cidr": "CIDR", "timestamp": "time"}


def reference_pages() -> dict[str, str]:
    """By file name."""
    pages, index = {}, ["| service | kinds |", "|---|---|"]
    for label, group in groupby(sorted(KINDS.values(), key=lambda kind: kind.id), lambda kind: kind.service.label):
        kinds = list(group)
        heading = [f"# {label}\n", _GENERATED, "\nThe [index](README.md) explains the notation."]
        pages[f"{label}.md"] = "\n".join([*heading, *(line for kind in kinds for line in _section(kind))]) + "\n"
        links = (f"[{kind.name}]({label}.md#{kind.id.replace('.', '').lower()})" for kind in kinds)
        index.append(f"| `{label}` | {', '.join(links)} |")
    return pages | {"README.md": "\n".join([_INTRODUCTION, *index]) + "\n"}


def _section(kind: KindInfo) -> Iterator[str]:
    yield f"\n## {kind.id}\n"
    facts = f"`apiVersion: {kind.api_version}`."
    if kind.inventory:
        facts += f" Adoption key: {' with '.join(f'`{key}`' for key in kind.inventory.field_names)}."
    if kind.annotations:
        facts += f" Annotations: {', '.join(f'`{name}`' for name in kind.annotation_names)}."
    yield f"{facts}\n\n| field | type | |\n|---|---|---|"
    for member, field in sorted(kind.schema.fields.items(), key=lambda each: each[1].name):
        notes = [*_notes(field), *["option"] * (member in kind.options)]
        yield f"| `{field.name}` | {_type(field.type)} | {'; '.join(notes)} |"
    if nested := list(_nested(kind, kind.schema, "")):
        yield from ("", *nested)
    if kind.id == TYPED_KIND:
        yield _ABOUT_TYPES
    elif kind.events:
        yield f"\nEvents: {', '.join([*sorted(kind.event_names), *sorted(kind.events.native)])}."
    else:
        yield "\nEvents: none of its own."


def _nested(kind: KindInfo, struct: Struct, prefix: str, enclosing: tuple[Struct, ...] = ()) -> Iterator[str]:
    for field in _in_order(struct):
        path, type_ = prefix + field.name, field.type
        while isinstance(type_, ListOf | MapOf):
            path, type_ = (f"{path}[]", type_.item) if isinstance(type_, ListOf) else (f"{path}.*", type_.value)
        if any(type_ is outer for outer in (*enclosing, struct)):
            yield f"- `{path}`: the same fields again, to any depth"
        elif isinstance(type_, Struct) and type_.fields:
            members = [_brief(each) for each in _in_order(type_)]
            if path == kind.package_field:
                members.append(f"{_brief(Field('path', TEXT))} ([CLI only](../cli.md#local-code))")
            yield f"- `{path}`: {', '.join(members)}"
            yield from _nested(kind, type_, f"{path}.", (*enclosing, struct))


def _in_order(struct: Struct) -> list[Field]:
    return sorted(struct.fields.values(), key=lambda field: field.name)


def _brief(field: Field) -> str:
    notes = "; ".join(_notes(field))
    return f"`{field.name}` {_type(field.type)}" + f" ({notes})" * bool(notes)


def _notes(field: Field) -> Iterator[str]:
    if field.required:
        yield "required"
    if field.disruptive:
        yield "disruptive"
    if (field.tolerates or field.tolerates_drift) and not field.create_only:
        yield "may move"
    if field.create_only:
        yield "fixed"
    elif field.default is KEEP:
        yield "removed: kept"
    elif field.default is not None:
        yield "removed: " + ("derived" if callable(field.default) else f"`{json.dumps(field.default)}`")
    if field.reference and (targets := [each.kind for each in field.reference.choices if each.kind in KINDS]):
        yield f"`{field.reference.name}` → {' or '.join(targets)}"


def _type(type_: Type) -> str:
    match type_:
        case Scalar(choices=choices) if 0 < len(choices) <= _MOST_CHOICES:
            return "/".join(f"`{each}`" for each in choices)
        case Scalar(is_secret=True):
            return "secret"
        case Scalar(form):
            return "choice" if type_.choices else _FORMS.get(form, form)
        case Document() | Untyped():
            return "JSON"
        case ListOf(item):
            return f"[{_type(item)}]"
        case MapOf(value):
            return f"{{{_type(value)}}}"
        case Tags(inside):
            return f"tags, under `{inside}`" if inside else "tags"
        case Struct():
            return "object"
    assert_never(type_)


if __name__ == "__main__":
    for name, text in reference_pages().items():
        Path(sys.argv[1], name).write_text(text, encoding="utf-8", newline="\n")
