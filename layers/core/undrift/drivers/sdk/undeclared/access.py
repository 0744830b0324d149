"""Whether a change may let someone do more than before. It goes by names, and errs towards saying so."""

import re

from undrift.aws.secret_store import json_object
from undrift.drivers.sdk.undeclared.settings import Transition, compared_as, is_policy
from undrift.model.values import Json, canonical, is_empty
from undrift.schema.policies import normalize_statement


def _named(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


# Switches that keep people out while they are on, and switches that let them in.
_GUARDS = _named(r"^(Block|Ignore|Restrict)Public|^DisableExecuteApi|(ApiKey|Acceptance)Required$")
_OPENINGS = _named(r"Public|^AllowUnauthenticated|^EnableHttpEndpoint$")
_AUTHENTICATION = _named(r"Auth(orization)?Type$")
# Values of which each new one, or each new item, grants something.
_GRANTS = _named(
    r"^(Permissions|Grant.*|ACL|AllowOrigins|Audience|ClientIDList|KubernetesGroups|(In|E)gress(Rules)?|CORSRules)$"
    r"|Principals$|Cidrs$|Policies$|PolicyArns$|SecurityGroupIds$|^(Execution|Task)?Role(Arn|Name)?$"
)
# Values of which each one that goes was a limit.
_LIMITS = _named(r"^(PermissionsBoundary|AuthorizerId)$")
_ANYONE = ("NONE", "OPEN")


def widens_access(change: Transition, *, grants_access: bool = False) -> bool:
    """`grants_access` is what the kind says of the field."""
    name, before, after = str(change.path[-1]), change.before, change.after
    if any(is_policy(json_object(each)) for each in (before, after)):
        return _allows_more(before, after)
    if _GUARDS.search(name):
        return _is_on(before) and not _is_on(after)
    if _AUTHENTICATION.search(name):
        return str(after).upper() in _ANYONE and after is not None
    if _LIMITS.search(name):
        return not is_empty(before)
    if grants_access or _GRANTS.search(name):
        return after != "private" and _has_new_grant(before, after)
    return bool(_OPENINGS.search(name)) and _is_on(after) and not _is_on(before)


def _is_on(value: Json) -> bool:
    return str(value).lower() in ("true", "enabled")


def _items(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [] if is_empty(value) else [value]


def _has_new_grant(before: Json, after: Json) -> bool:
    grants = (each for each in _items(after) if not (isinstance(each, dict) and each.get("Effect") == "Deny"))
    return not set(map(compared_as, grants)) <= set(map(compared_as, _items(before)))


def _allows_more(before: Json, after: Json) -> bool:
    """A statement that allows is new, or one that denies has gone. An edited statement counts as both."""
    return bool(_statements(after, "Allow") - _statements(before, "Allow")) or bool(
        _statements(before, "Deny") - _statements(after, "Deny")
    )


def _statements(policy: Json, effect: str) -> set[str]:
    found = (each for each in _items((json_object(policy) or {}).get("Statement")) if isinstance(each, dict))
    return {canonical(normalize_statement(each | {"Sid": ""})) for each in found if each.get("Effect") == effect}
