"""JSON values: the one form in which specs, requests, replies and state are held, compared and hashed."""

import base64
import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, TypeAlias

Json: TypeAlias = Any
Doc: TypeAlias = dict[str, Json]

_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"))


def canonical(value: Json) -> str:
    return _CANONICAL.encode(value)


def digest(value: Json) -> str:
    return hashlib.sha256(canonical(value).encode()).hexdigest()[:16]


def blob_sha256(blob: str) -> str:
    """Both the blob and its hash are in base64."""
    return base64.b64encode(hashlib.sha256(base64.b64decode(blob)).digest()).decode()


def blob_in_words(blob: str) -> str:
    return f"sha256 {blob_sha256(blob)}, {len(base64.b64decode(blob)):,} bytes"


def parse_json(text: str) -> Json:
    """Parse strictly. A repeated key or NaN raises ValueError, because two readers could disagree on its meaning."""

    def unique(pairs: list[tuple[str, Json]]) -> Doc:
        result: Doc = {}
        for key, value in pairs:
            if key in result:
                raise ValueError(f"the key {key!r} appears twice")
            result[key] = value
        return result

    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is not a JSON value")

    try:
        return json.loads(text, object_pairs_hook=unique, parse_constant=refuse)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def is_empty(value: Json) -> bool:
    """AWS spells "not set" in several ways. Zero and false are values."""
    return value is None or value in ("", [], {})


def compact(structure: Mapping[str, Json]) -> Doc:
    """Drop the empty members of a structure, at any depth. Not for maps whose empty values mean something."""
    members = {key: compact(member) if isinstance(member, dict) else member for key, member in structure.items()}
    return {key: member for key, member in members.items() if not is_empty(member)}


def pick(source: Mapping[str, Json], keys: Iterable[str]) -> Doc:
    return {key: source[key] for key in keys if key in source}


def first_with(items: Iterable[Doc], member: str, value: Json) -> Doc | None:
    """The first item whose member has this value. A listing that was asked for one name may have others too."""
    return next((each for each in items if each[member] == value), None)


def mapping_in(document: Json, name: str) -> Doc:
    """A member that is a mapping, or an empty one if the document is malformed."""
    member = document.get(name) if isinstance(document, dict) else None
    return member if isinstance(member, dict) else {}


def map_strings(value: Json, change: Callable[[str], str]) -> Json:
    if isinstance(value, dict):
        return {key: map_strings(member, change) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def iso_time(moment: datetime) -> str:
    precision = "milliseconds" if moment.microsecond else "seconds"
    return moment.astimezone(UTC).isoformat(timespec=precision).replace("+00:00", "Z")


def unix_time(iso: str) -> float:
    return datetime.fromisoformat(iso).timestamp()


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
