"""Putting values into the strings of a manifest, in place of `{{resolve:...}}`.

A value is only ever text. It cannot end the JSON string that it stands in, and it is never read as a reference itself.
"""

import json
import re
from collections.abc import Callable
from typing import TypeAlias

from undrift.model.paths import Path
from undrift.model.problems import Problem
from undrift.model.values import Json

OPENING = "{{resolve:"
# With a second colon, the opening stands for itself.
ESCAPED = OPENING + ":"
# Any dynamic reference. The group is what follows the opening.
DYNAMIC = re.compile(r"\{\{resolve:(?!:)([^{}]*)\}\}")
REF, CONTEXT, VAR = (re.compile(r"\{\{resolve:" + name + r":([^{}]*)\}\}") for name in ("ref", "context", "var"))
_JSON_STRING = r'"(?:[^"\\]|\\.)*"'
_JSON_SHAPE = re.compile(r'\{\s*".*\}|\[(?:\s*(?:[\[{]|[\w.-]+\s*,))*\s*".*\]', re.DOTALL)

# Gives the value for what follows a reference's type, such as `region` in `{{resolve:context:region}}`.
Lookup: TypeAlias = Callable[[str], str]


def escaped(text: str) -> str:
    return text.replace(OPENING, ESCAPED)


def escaped_all(value: Json) -> Json:
    """`escaped` for each string and key of a document."""
    if isinstance(value, dict):
        return {escaped(key): escaped_all(member) for key, member in value.items()}
    if isinstance(value, list):
        return [escaped_all(item) for item in value]
    return escaped(value) if isinstance(value, str) else value


def unescaped(text: str) -> str:
    return text.replace(ESCAPED, OPENING)


def substitute(text: str, pattern: re.Pattern[str], lookup: Lookup) -> str:
    """Replace each match of REF, CONTEXT or VAR with its value."""
    if not pattern.search(text):
        return text
    if not is_json_text(text):
        return _filled(text, pattern, lookup)

    def as_json_string(token: re.Match[str]) -> str:
        if not pattern.search(token[0]):
            return token[0]
        try:
            inside = json.loads(token[0], strict=False) if token[0].startswith('"') else token[0]
        except ValueError:
            return _filled(token[0], pattern, lambda name: json.dumps(lookup(name), ensure_ascii=False)[1:-1])
        return json.dumps(substitute(inside, pattern, lookup), ensure_ascii=False)

    return re.sub(rf"{_JSON_STRING}|(?:{pattern.pattern}|[\w.+-])+", as_json_string, text)


def substitute_all(value: Json, pattern: re.Pattern[str], lookup: Lookup, at: Path, problems: list[Problem]) -> Json:
    """`substitute` for each string and key of a document. A ValueError from `lookup` is added to `problems`."""
    if isinstance(value, str) and OPENING not in value:
        return value
    if isinstance(value, list):
        return [substitute_all(item, pattern, lookup, (*at, index), problems) for index, item in enumerate(value)]
    if isinstance(value, dict):
        result = {}
        for key, member in value.items():
            path = (*at, key)
            name = substitute_all(key, pattern, lookup, path, problems) if OPENING in key else key
            if name in result:
                problems.append(Problem(path, f"the key {name} appears twice once values are filled in"))
            result[name] = substitute_all(member, pattern, lookup, path, problems)
        return result

    def noting_problems(inside: str) -> str:
        try:
            return lookup(inside)
        except ValueError as error:
            problems.append(Problem(at, str(error)))
            return inside

    return substitute(value, pattern, noting_problems) if isinstance(value, str) else value


def is_json_text(text: str) -> bool:
    """Whether text has the shape of a JSON object or array. It need not parse: it may have other placeholders."""
    return _JSON_SHAPE.fullmatch(DYNAMIC.sub("0", text).strip()) is not None


def _filled(text: str, pattern: re.Pattern[str], lookup: Lookup) -> str:
    """The text's own openings stay. One that a value forms, alone or with its neighbours, is escaped."""
    between_openings = re.split(f"(?!{pattern.pattern}){re.escape(OPENING)}", text)[::2]
    return OPENING.join(escaped(pattern.sub(lambda found: lookup(found[1]), each)) for each in between_openings)
