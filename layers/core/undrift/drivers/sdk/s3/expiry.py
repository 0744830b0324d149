"""Which objects a bucket's lifecycle rules delete, and so which drift of those rules must wait for `undrift sync`."""

from collections.abc import Iterator
from dataclasses import dataclass

from undrift.model.values import Doc, compact, pick

# By action, the members that say how long an object is kept.
_LIMITS = {
    "Expiration": ("Days", "Date"),
    "NoncurrentVersionExpiration": ("NoncurrentDays", "NewerNoncurrentVersions"),
}


@dataclass(frozen=True)
class _Expiry:
    prefix: str
    # The filter's tags and sizes.
    conditions: Doc
    limits: Doc

    def covers(self, other: "_Expiry") -> bool:
        """Whether this deletes every object that the other does, and no later."""
        return (
            other.prefix.startswith(self.prefix)
            and self.conditions in ({}, other.conditions)
            and all(name in other.limits and limit <= other.limits[name] for name, limit in self.limits.items())
        )


def only_spares_objects(declared: list[Doc] | None, found: list[Doc] | None) -> bool:
    """Whether the rules that were found keep objects that the declared ones delete, and delete no others.

    Rules that delete others are repaired at once, because waiting would lose those objects.
    """
    want, have = list(_expiries(declared or [])), list(_expiries(found or []))
    return _covers(want, have) and not _covers(have, want)


def _covers(expiries: list[_Expiry], others: list[_Expiry]) -> bool:
    return all(any(each.covers(other) for each in expiries) for other in others)


def _expiries(rules: list[Doc]) -> Iterator[_Expiry]:
    for rule in (each for each in rules if each.get("Status") == "Enabled"):
        scope = rule.get("Filter") or {}
        conditions = compact(pick(rule, ["Prefix"]) | scope | scope.get("And", {}) | {"And": None})
        prefix = conditions.pop("Prefix", "")
        for action, names in _LIMITS.items():
            if limits := pick(rule.get(action, {}), names):
                yield _Expiry(prefix, conditions, limits)
