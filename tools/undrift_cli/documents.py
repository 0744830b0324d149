"""YAML and JSON text to plain values, keeping the line of each field for error messages."""

import codecs
import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.scanner import Scanner

from undrift.manifest import MAX_DEPTH
from undrift.problems import Path
from undrift.values import Doc, Json, canonical, parse_json

# Aliases let a small file stand for a huge value. A manifest of the largest size has fewer values than this.
_MAX_VALUES = 200_000
# A List puts two levels around its manifests.
_MAX_LEVELS = MAX_DEPTH + 2
_TOO_DEEP = f"more than {MAX_DEPTH} levels deep"
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CORE = "tag:yaml.org,2002:"


class Unreadable(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass(frozen=True)
class Document:
    value: Json
    lines: dict[Path, int]

    def line(self, path: Path) -> int:
        """The line of a field or, if it is missing, of the nearest thing around it."""
        return next(self.lines[path[:end]] for end in range(len(path), -1, -1) if path[:end] in self.lines)

    def at(self, *path: str | int) -> "Document":
        value = self.value
        for step in path:
            value = value[step]
        return Document(value, {at[len(path) :]: line for at, line in self.lines.items() if at[: len(path)] == path})


class _ShallowScanner(Scanner):
    """The scanner's work on each bracket grows with the depth, so deep brackets are refused as they are met."""

    def fetch_flow_collection_start(self, *args: Any, **kwargs: Any) -> None:
        if self.flow_level > _MAX_LEVELS:
            raise Unreadable(self.reader.line + 1, _TOO_DEEP)
        super().fetch_flow_collection_start(*args, **kwargs)


def parse_documents(data: bytes) -> Iterator[Document | Unreadable]:
    """Each document that is not empty. A fault inside one does not hide the next, but a syntax error ends the file."""
    try:
        text = _decode(data)
        yaml = YAML(typ="safe", pure=True)
        yaml.Scanner = _ShallowScanner
        for node in yaml.compose_all(io.StringIO(_without_json_tabs(text))):
            try:
                builder = _Builder()
                if (value := builder.build(node, ())) is not None:
                    yield Document(value, builder.lines)
            except Unreadable as fault:
                yield fault
    except Unreadable as fault:
        yield fault
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        unseen = "; the file has no-break spaces, which YAML does not take for spaces" * ("\xa0" in text)
        yield Unreadable(mark.line + 1 if mark else 1, f"not valid YAML: {error.problem or error.context}{unseen}")
    except YAMLError as error:
        position = getattr(error, "position", 0)
        yield Unreadable(text.count("\n", 0, position) + 1, f"not valid YAML: {str(error).splitlines()[0]}")
    except RecursionError:
        yield Unreadable(1, _TOO_DEEP)


def _decode(data: bytes) -> str:
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8-sig")
    try:
        # Files that were joined with `cat` can have a byte-order mark before each document.
        return data.decode(encoding).replace("\r\n", "\n").replace("\n\ufeff", "\n")
    except UnicodeDecodeError as error:
        raise Unreadable(data.count(b"\n", 0, error.start) + 1, "not UTF-8; save the file as UTF-8") from None


def _without_json_tabs(text: str) -> str:
    """JSON may be indented with tabs, which the YAML parser refuses. In valid JSON, a tab is only ever white space."""
    if "\t" not in text:
        return text
    try:
        parse_json(text)
    except ValueError:
        return text
    return text.replace("\t", " ")


@dataclass
class _Builder:
    lines: dict[Path, int] = field(default_factory=dict)
    count: int = 0

    def build(self, node: Node, at: Path, depth: int = 0) -> Json:
        line = self.lines.setdefault(at, node.start_mark.line + 1)
        self.count += 1
        if depth > _MAX_LEVELS:
            raise Unreadable(line, _TOO_DEEP)
        if self.count > _MAX_VALUES:
            raise Unreadable(line, f"more than {_MAX_VALUES:,} values, once aliases are expanded")
        if not str(node.tag).startswith(_CORE):
            raise Unreadable(line, f"the YAML tag {node.tag} is not supported")
        if isinstance(node, MappingNode):
            return self._mapping(node, at, depth + 1)
        if isinstance(node, SequenceNode):
            return [self.build(item, (*at, index), depth + 1) for index, item in enumerate(node.value)]
        return _scalar(node)

    def _mapping(self, node: MappingNode, at: Path, depth: int) -> Doc:
        result: Doc = {}
        merges: list[Node] = []
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, ScalarNode):
                raise Unreadable(line, "a key must be text; is this a template that was not filled in?")
            if key.tag == f"{_CORE}merge":
                merges += value.value if isinstance(value, SequenceNode) else [value]
            elif (name := _text(key)) in result:
                raise Unreadable(line, f"the key {name} appears twice, first on line {self.lines[*at, name]}")
            else:
                self.lines.setdefault((*at, name), line)
                result[name] = self.build(value, (*at, name), depth)
        for merge in merges:
            if not isinstance(merge, MappingNode):
                raise Unreadable(merge.start_mark.line + 1, "<< must be given a mapping")
            result = self.build(merge, at, depth) | result
        return result


def _scalar(node: Node) -> Json:
    """A number stays text unless it would be written the same way again: `012345678901` and `1.10` lose nothing."""
    text, type_ = _text(node), str(node.tag).removeprefix(_CORE)
    if type_ == "null":
        return None
    if type_ == "bool" and text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        if type_ in ("int", "float") and canonical(number := parse_json(text)) == text:
            return number
    except ValueError:
        pass
    return text


def _text(node: Node) -> str:
    """JSON escapes a character outside the basic plane as two halves, which the YAML parser does not join."""
    try:
        return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise Unreadable(node.start_mark.line + 1, "an escape here is half of a character") from None
