"""The properties whose repair can delete data. A schema does not mark them, so this goes by their names."""

from undrift.model.values import Json
from undrift.schema.types import ListOf, Scalar, Struct, Tolerance, Type

_REPLICAS = ("Replicas", "ReplicaRegions")


def deletes_data(name: str, type_: Type) -> Tolerance | None:
    """For a property that can: the function of (declared, found) that says whether a write does."""
    if isinstance(type_, Scalar) and type_.form in ("integer", "number") and "Retention" in name:
        return _shortens
    if name in _REPLICAS and isinstance(type_, ListOf) and isinstance(type_.item, Struct):
        return _removes_a_region
    return None


def _shortens(declared: Json, found: Json) -> bool:
    return _period(declared) < _period(found)


def _period(value: Json) -> float:
    """No period, or a negative one, stands for no limit."""
    return value if isinstance(value, int | float) and value >= 0 else float("inf")


def _removes_a_region(declared: Json, found: Json) -> bool:
    return not _regions(found) <= _regions(declared)


def _regions(replicas: Json) -> set[Json]:
    return {each.get("Region") for each in replicas or () if isinstance(each, dict)}
