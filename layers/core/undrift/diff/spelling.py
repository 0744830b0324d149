"""A change's values as a manifest would have them, for a plan that a person reads beside that manifest."""

from undrift.diff.changes import FieldChange
from undrift.diff.nested import Pair, edited_items
from undrift.model.values import Json
from undrift.schema.types import KEEP, Field, ListOf, MapOf, Struct, Type


def as_in_manifest(change: FieldChange) -> Pair:
    """(found, declared) with the manifest's names, and without the defaults that AWS has added to a list's items."""
    if change.in_words:
        return change.in_words
    found = _without_defaults(change.type, change.found, change.declared)
    return _spelt(change.type, found), _spelt(change.type, change.declared)


def _without_defaults(type_: Type | None, found: Json, declared: Json, *, is_patched: bool = False) -> Json:
    """`is_patched` says that the value is inside a list that is written member by member."""
    match type_, found, declared:
        case ListOf(Struct() as item, patched=patched), list(), list():
            partners = {id(old): new for old, new in edited_items(found, declared)}
            return [
                _without_defaults(item, each, partners.get(id(each)), is_patched=is_patched or patched)
                for each in found
            ]
        case Struct(fields), dict(), dict():
            shown = {}
            for key, value in found.items():
                if key not in fields:
                    shown[key] = value
                elif key in declared or not _stays(fields[key], value, is_patched=is_patched):
                    shown[key] = _without_defaults(fields[key].type, value, declared.get(key), is_patched=is_patched)
            return shown
    return found


def _stays(field: Field, found: Json, *, is_patched: bool) -> bool:
    """Whether a member has the same value after a write that leaves it out."""
    return is_patched if field.default is KEEP else bool(field.default == found)


def _spelt(type_: Type | None, value: Json) -> Json:
    """What does not fit its type is left as it is. It may have been masked, or put in another form by its kind."""
    match type_, value:
        case Struct(fields), dict():
            return dict(
                (fields[key].name, _spelt(fields[key].type, member)) if key in fields else (key, member)
                for key, member in value.items()
            )
        case ListOf(item), list():
            return [_spelt(item, each) for each in value]
        case MapOf(item), dict():
            return {key: _spelt(item, each) for key, each in value.items()}
    return value
