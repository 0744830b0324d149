"""A path to a value inside a document. It is a tuple of steps, never a dotted string, because keys have dots."""

from collections.abc import Iterable
from typing import TypeAlias

from undrift.model.values import Json

# A step is a member's name, a map's key, or a position in a list.
Path: TypeAlias = tuple[str | int, ...]


def is_within(path: Path, root: Path) -> bool:
    return path[: len(root)] == root


def roots_of(paths: Iterable[Path]) -> set[Path]:
    """Each path that one of these is within."""
    return {path[:length] for path in paths for length in range(len(path) + 1)}


def value_at(document: Json, path: Path) -> Json:
    """None where the document has nothing. The path may lead only through mappings."""
    for step in path:
        document = document.get(step) if isinstance(document, dict) else None
    return document


def with_value_at(document: Json, path: Path, value: Json) -> Json:
    """A copy with another value at a path through mappings. None removes the value."""
    if not path:
        return value
    changed = (document or {}) | {path[0]: with_value_at((document or {}).get(path[0]), path[1:], value)}
    return {key: member for key, member in changed.items() if member is not None}
