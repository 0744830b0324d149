"""The parser for what only YAML 1.2 allows. It also has the last word on a syntax error."""

from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import ScalarEvent
from ruamel.yaml.scanner import Scanner

from undrift.model.templates import OPENING
from undrift_cli.manifests.nodes import MAX_BRACKETS, TOO_DEEP, UNQUOTED, Unreadable


class _TooDeep(Exception):
    pass


class _ShallowScanner(Scanner):
    """The scanner reads far ahead of the events, so deep brackets are refused as it meets them."""

    def fetch_flow_collection_start(self, *args: Any, **kwargs: Any) -> None:
        if self.flow_level > MAX_BRACKETS:
            raise _TooDeep(self.reader.line)
        super().fetch_flow_collection_start(*args, **kwargs)


def events_of(text: str, first_line: int) -> Iterator[Any]:
    """Raises Unreadable."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Scanner = _ShallowScanner
    try:
        for event in yaml.parse(text):
            if isinstance(event, ScalarEvent):
                event.value = _joined(event.value, event.start_mark.line + first_line)
            yield event
    except _TooDeep as error:
        raise Unreadable(error.args[0] + first_line, TOO_DEEP) from None
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = mark.line if mark else 0
        message = f"not valid YAML: {error.problem or error.context}{_likely_cause(text, line)}"
        raise Unreadable(line + first_line, message) from None
    except YAMLError as error:
        line = text.count("\n", 0, getattr(error, "position", 0))
        raise Unreadable(line + first_line, f"not valid YAML: {str(error).splitlines()[0]}") from None
    except (AssertionError, OverflowError, ValueError) as error:
        # The parser's own answers to a YAML version that does not exist, and to an escape beyond Unicode.
        message = f"not valid YAML: it has an unknown %YAML version or an impossible escape ({error})"
        raise Unreadable(first_line, message) from None


def _joined(text: str, line: int) -> str:
    """JSON escapes a character outside the basic plane as two halves, which the parser does not join."""
    try:
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise Unreadable(line, "an escape here is half of a character") from None


def _likely_cause(text: str, line: int) -> str:
    if "\xa0" in text:
        return "; the file has no-break spaces, which YAML does not take for spaces"
    start = "".join(text.split("\n")[line : line + 1]).lstrip(" ")
    if OPENING in start:
        return f"; {UNQUOTED}"
    if start.startswith("```"):
        return "; remove the Markdown fence"
    return "; indent with spaces, not tabs" if start.startswith("\t") else ""
