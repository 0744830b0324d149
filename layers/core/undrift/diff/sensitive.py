"""The values that may be secrets although no reference has put them there. No schema says, so this goes by names."""

import re
from collections.abc import Iterator

from undrift.aws.secret_store import json_object
from undrift.model.values import Doc, Json

VARIABLES = re.compile(r"(Environment|Env|EnvVars|EnvironmentProperties|Variables)$")
# An instance's start-up script, which people give secrets to as they do to variables.
SCRIPT = "UserData"
# The two members of an item such as `{Name: DB_PASSWORD, Value: ...}`.
_NAME, _VALUE = re.compile(r"(Name|Key)$", re.IGNORECASE), re.compile(r"Value$", re.IGNORECASE)
_SENSITIVE = re.compile(
    r"(Secret(Access)?(Key|String|Value)?|Password|Passphrase|Token|Credentials?|(Api|Auth|Private|Shared|Stream)Key)$",
    re.IGNORECASE,
)
# As in DB_PASS and MYSQL_PWD, but not BYPASS.
_SHORT_FOR_PASSWORD = re.compile(r"(?<![a-z])(pass|passwd|pwd)$", re.IGNORECASE)
_FREE_TEXT = re.compile(
    r"(Headers?|(Header|QueryString|Body|Request)Parameters|RequestTemplates|ConfigurationValues|^Input(Template)?)$",
    re.IGNORECASE,
)


def is_sensitive(name: str, value: Json) -> bool:
    if not isinstance(value, str) or value.startswith("arn:"):
        return False
    return bool(_SENSITIVE.search(name.replace("_", "").replace("-", "")) or _SHORT_FOR_PASSWORD.search(name))


def may_hold_secrets(name: str) -> bool:
    """Whether people put secrets anywhere inside such a field, as they do in a function's environment."""
    return name == SCRIPT or bool(VARIABLES.search(name) or _FREE_TEXT.search(name))


def private_texts(name: str, value: Json) -> Iterator[str]:
    """The secrets, scripts and values of environment variables in a property. JSON text that has one is given whole."""
    if isinstance(value, str):
        if value and (name == SCRIPT or has_secret(name, value)):
            yield value
    elif isinstance(value, list):
        for item in value:
            yield from private_texts(name, item)
    elif isinstance(value, dict):
        is_variables = VARIABLES.search(name) is not None
        if is_variables or is_secret_pair(value):
            texts = {key: each for key, each in value.items() if each and isinstance(each, str)}
            names = {key.lower() for key in value}
            is_pair = "value" in names and not names.isdisjoint(("name", "key"))
            yield from (each for key, each in texts.items() if _VALUE.search(key) or (is_variables and not is_pair))
        for key, member in value.items():
            yield from private_texts(key, member)


def has_secret(name: str, value: Json) -> bool:
    if value and is_sensitive(name, value):
        return True
    if isinstance(value, list):
        return any(has_secret(name, each) for each in value)
    members = json_object(value) or {}
    return is_secret_pair(members) or any(has_secret(key, each) for key, each in members.items())


def is_secret_pair(item: Doc) -> bool:
    names = [each for key, each in item.items() if _NAME.search(key) and isinstance(each, str)]
    values = [each for key, each in item.items() if _VALUE.search(key) and each]
    return any(is_sensitive(name, value) for name in names for value in values)
