"""Differences as people are shown them, in a plan or the history: field by field, and with no secret."""

from collections.abc import Collection, Iterable, Iterator

from undrift.diff import Difference
from undrift.kind import TAGS
from undrift.schema.types import ID_TAG, OWNER_TAG, Struct
from undrift.secret_store import REDACTED
from undrift.secret_values import SecretValues
from undrift.values import Doc, Json, canonical

# The members that hold environment variables.
ENVIRONMENT = "Environment"
_LONGEST_VALUE = 500
_BOOKKEEPING = (f"{TAGS}.{OWNER_TAG}", f"{TAGS}.{ID_TAG}")


def shown(
    schema: Struct, differences: Iterable[Difference], hidden: Collection[str], secrets: SecretValues
) -> list[Doc]:
    """Each has `field`, and the values `declared` and `found`. `hidden` are the paths that hold, or held, a secret."""

    def safe(path: str, value: Json) -> Json:
        if value is not None and any(
            f"{a}.".startswith(f"{b}.") for each in hidden for a, b in ((path, each), (each, path))
        ):
            return REDACTED
        return shortened(secrets.hide(value))

    return [
        {
            "field": f"spec.{schema.spell(path)}",
            "declared": safe(path, want),
            "found": REDACTED if _is_strangers_variable(path, want) else safe(path, have),
        }
        for each in differences
        for path, want, have in _itemised(each.path, each.want, each.have)
        if not (path in _BOOKKEEPING and have is None and each.path != path)
    ]


def _is_strangers_variable(path: str, declared: Json) -> bool:
    """People keep secrets in environment variables, and of one that no manifest declares nothing is known."""
    return declared is None and ENVIRONMENT in path.split(".")[:-1]


def shortened(value: Json) -> Json:
    text = value if isinstance(value, str) else canonical(value)
    return value if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 50]}... ({len(text)} characters)"


def _itemised(path: str, want: Json, have: Json) -> Iterator[tuple[str, Json, Json]]:
    if (want or have) and all(isinstance(each, dict) or each is None for each in (want, have)):
        want, have = want or {}, have or {}
        for key in sorted(want.keys() | have.keys()):
            if want.get(key) != have.get(key):
                yield from _itemised(f"{path}.{key}", want.get(key), have.get(key))
    else:
        yield path, want, have
