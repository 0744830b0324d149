"""The JSON patch (RFC 6902) that removes a resource's differences. Cloud Control applies it to a fresh read."""

from collections.abc import Iterator

from undrift.drivers.cloud_control.model import to_model
from undrift.drivers.cloud_control.unverified import is_fixed_at, write_only_values
from undrift.drivers.sdk.declaration import Change, Refused
from undrift.model.outcome import cannot_change
from undrift.model.paths import Path, value_at
from undrift.model.values import Doc, Json
from undrift.schema.types import ListOf, Struct, Tags, Type


def patch_for(schema: Struct, change: Change) -> list[Doc]:
    """Raises Refused for a difference in a part that cannot change."""
    spec, have = change.spec, change.observed.spec
    for each in change.differences:
        if is_fixed_at(schema, each.path):
            raise Refused(cannot_change(f"spec.{schema.spell(*each.path)}"))
    # The read lacks write-only values, so a patch that did not add them again would remove them.
    kept = [each.path for each in write_only_values(schema, spec) if not each.create_only]
    whole = {each.path for each in change.differences if isinstance(each.want, dict)}
    paths = {_unit(schema, path, spec, have) for path in (*(each.path for each in change.differences), *kept)}
    patch: list[Doc] = []
    for path in sorted(paths):
        if paths.isdisjoint(path[:length] for length in range(len(path))):
            patch += _operations(schema, path, change, is_whole=path in whole)
    # If only a write-only property has left the manifest, any update that lacks it will do.
    unchanged = (name for name in spec if name in have and not schema.fields[name].create_only)
    return patch or [each for name in list(unchanged)[:1] for each in _operations(schema, (name,), change)]


def _unit(schema: Struct, path: Path, spec: Doc, have: Doc) -> Path:
    """The path that is written for a difference at `path`.

    A list or a set of tags is written whole, and so is an object that AWS lacks or that has left the manifest.
    """
    type_: Type = schema
    for length, step in enumerate(path):
        at = path[:length]
        if not isinstance(type_, Struct) or (at and value_at(have, at) is None):
            return at
        if at and value_at(spec, at) is None and not _has_fixed(type_, value_at(have, at)):
            return at
        type_ = type_.fields[str(step)].type
    return path


def _has_fixed(type_: Type, value: Json) -> bool:
    fields = [(type_.fields[key], member) for key, member in value.items()] if isinstance(type_, Struct) else []
    return any(field.create_only or _has_fixed(field.type, member) for field, member in fields)


def _operations(schema: Struct, path: Path, change: Change, *, is_whole: bool = False) -> Iterator[Doc]:
    type_: Type = schema
    pointer = ""
    for step in path:
        assert isinstance(type_, Struct)
        field = type_.fields[str(step)]
        type_, pointer = field.type, f"{pointer}/{field.name.replace('~', '~0').replace('/', '~1')}"
    declared, target = value_at(change.spec, path), value_at(change.target, path)
    is_there = value_at(change.observed.spec, path) is not None
    value = (target or None) if isinstance(type_, Tags) else declared if is_whole else _merged(type_, declared, target)
    if value is not None:
        yield {"op": "replace" if is_there else "add", "path": pointer, "value": to_model(type_, value)}
    elif is_there:
        yield {"op": "remove", "path": pointer}


def _merged(type_: Type, declared: Json, target: Json, *, in_list: bool = False) -> Json:
    """The declared value, in its own spelling, with the members that AWS has and the manifest does not own."""
    if isinstance(type_, Struct) and declared is not None and target:
        members = {
            key: _merged(type_.fields[key].type, each, target.get(key), in_list=in_list)
            for key, each in declared.items()
        }
        return target | members
    if isinstance(type_, ListOf) and declared and target and len(declared) == len(target) and not in_list:
        # The comparison has put each item that AWS has at the position of its declared item.
        return [_merged(type_.item, *pair, in_list=True) for pair in zip(declared, target, strict=True)]
    return target | declared if isinstance(type_, Tags) and declared and target else declared
