"""Hiding what looks like a secret that someone has written into a manifest, for output that others may see.

A secret that comes from a reference is never stored, and needs none of this.
"""

import re

from undrift.aws.secret_store import REDACTED, json_object
from undrift.diff.sensitive import is_secret_pair, is_sensitive
from undrift.model.templates import DYNAMIC
from undrift.model.values import Doc, Json, canonical

# A password may have an `@` of its own, so it runs to the last one before the path.
_PASSWORD_IN_URL = re.compile(r"(://[^/\s:@]*:)[^/\s{]+@")
# As in `Server=db;Password=x;` and `https://host/hook?token=x`.
_PARAMETER = re.compile(r"(?<![\w.-])([\w.-]++)=([^;&\s]+)")


def masked(name: str, value: Json) -> Json:
    """The value of the field `name`, with each secret in it replaced. No schema marks those, so this goes by names."""
    if isinstance(value, list):
        return [masked(name, each) for each in value]
    if isinstance(value, dict):
        is_pair = is_secret_pair(value)
        return {
            key: masked("Secret" if is_pair and key.lower().endswith("value") else key, each)
            for key, each in value.items()
        }
    if not isinstance(value, str) or not value or DYNAMIC.fullmatch(value):
        return value
    if is_sensitive(name, value):
        return REDACTED
    if document := json_object(value):
        hidden = masked(name, document)
        return value if hidden == document else canonical(hidden)
    return _PARAMETER.sub(_masked_parameter, _PASSWORD_IN_URL.sub(lambda match: f"{match[1]}{REDACTED}@", value))


def masked_entry(entry: Doc) -> Doc:
    """An entry of the history as it is shown, in any format."""
    if "changes" not in entry:
        return entry
    changes = [
        change | {side: masked(change["field"], change[side]) for side in ("before", "after") if side in change}
        for change in entry["changes"]
    ]
    return entry | {"changes": changes}


def _masked_parameter(match: re.Match[str]) -> str:
    name, value = match.groups()
    return f"{name}={REDACTED}" if is_sensitive(name, value) and not DYNAMIC.fullmatch(value) else match[0]
