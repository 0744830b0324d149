"""YAML and JSON text to plain values, keeping the line of each field for error messages."""

import codecs
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from undrift.manifest.reading import MAX_BYTES, MAX_DEPTH
from undrift.model.paths import Path
from undrift.model.values import Doc, Json, canonical, parse_json
from undrift.schema.intrinsics import function_of_tag, refusal
from undrift.schema.scalars import expanded
from undrift_cli.manifests.nodes import (
    CORE,
    MERGE,
    TEXT,
    TOO_DEEP,
    UNQUOTED,
    CollectionNode,
    Node,
    ScalarNode,
    parse_nodes,
)
from undrift_cli.manifests.nodes import Unreadable as Unreadable

MAX_FILE_BYTES = 10 * 2**20
# More than the number of the shortest manifests that fit into a file.
MAX_DOCUMENTS = 120_000
# This leaves room for comments, and for what Kubernetes adds to a manifest.
MAX_DOCUMENT_BYTES = 2**20
# Aliases let a small file stand for a huge value. These bound what they add to a file, as does MAX_FILE_BYTES.
_MAX_REPEATED_VALUES = 200_000
# A List puts two levels around its manifests.
_MAX_LEVELS = MAX_DEPTH + 2
_NOT_TEXT = "a key must be text; is this a template that was not filled in?"
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_LIST_OR_FOREIGN = re.compile(r'\bitems"? ?:|^apiVersion: (?!.*(k8s\.aws|servicecatalog|\.undrift))', re.MULTILINE)
_SPACE = re.compile(r"[ \t\r\n]*")
# The line break before a `---`, which starts a document wherever it stands.
_START = re.compile(r"\n(?=---(?:[ \t\n]|\Z))")
_COMMENT = r"#[^\x00-\x08\n-\x1f\x7f-\x9f\u2028\u2029]*+"
_EMPTY_LINES = re.compile(rf"(?:(?:---|\.\.\.)(?: ++(?:{_COMMENT})?)?\n| *+(?:{_COMMENT})?\n)*+")


@dataclass(frozen=True)
class Fault:
    """Something wrong inside a document, which matters only if the document turns out to be a manifest."""

    path: Path
    line: int
    message: str
    # The rest of the document is as it was meant, so it is worth checking.
    contained: bool = False


@dataclass(frozen=True)
class Document:
    value: Json
    # Paths in these two are from the top of the YAML document, and `root` leads from there to `value`.
    lines: dict[Path, int]
    faults: tuple[Fault, ...] = ()
    root: Path = ()

    def line(self, path: Path) -> int:
        """The line of a field or, if it is missing, of the nearest thing around it."""
        whole = self.root
        for step in path:
            # One step may spell several, as `properties.Rules.0.Name` does.
            parts = [step] if (*whole, step) in self.lines else str(step).split(".")
            for part in parts:
                is_index = str(part).isdecimal() and (*whole, part) not in self.lines
                whole = (*whole, int(part) if is_index else part)
        return next(self.lines[whole[:end]] for end in range(len(whole), -1, -1) if whole[:end] in self.lines)

    def at(self, step: str | int) -> "Document":
        root = (*self.root, step)
        faults = tuple(each for each in self.faults if each.path[: len(root)] == root)
        return replace(self, value=self.value[step], faults=faults, root=root)

    def items(self) -> Iterator["Document"]:
        """For a list: `at` of each item, with one pass over the faults."""
        by_root: dict[Path, list[Fault]] = {}
        for fault in self.faults:
            by_root.setdefault(fault.path[: len(self.root) + 1], []).append(fault)
        for index, value in enumerate(self.value):
            root = (*self.root, index)
            yield Document(value, self.lines, tuple(by_root.get(root, ())), root)

    @property
    def too_deep(self) -> bool:
        return any(each.message == TOO_DEEP for each in self.faults)

    @property
    def own_faults(self) -> list[Fault]:
        """The faults at the top level, such as a second `kind`, which put in doubt what the document is."""
        return [each for each in self.faults if each.path == self.root]


def parse_documents(data: bytes) -> Iterator[Document | Unreadable]:
    """Each document that is not empty. A syntax error, or a limit that is passed, ends the file."""
    if len(data) > MAX_FILE_BYTES:
        yield Unreadable(1, f"larger than {MAX_FILE_BYTES >> 20} MB, the limit for one input; split it")
        return
    try:
        text, repeats = _decode(data), _Repeats()
        _refuse_large_manifests(text)
        parts = list(islice(_parts(_json_as_yaml(text)), MAX_DOCUMENTS + 1))
        if len(parts) > MAX_DOCUMENTS:
            raise Unreadable(parts[-1][0], _too_many())
        for count, root in enumerate((root for line, part in parts for root in parse_nodes(part, line)), 1):
            if count > MAX_DOCUMENTS:
                raise Unreadable(root.line, _too_many())
            builder = _Builder(repeats)
            if (value := builder.build(root, ())) is not None or builder.faults:
                yield Document(value, builder.lines, tuple(builder.faults.values()))
    except Unreadable as fault:
        yield fault


def _too_many() -> str:
    return f"more than {MAX_DOCUMENTS:,} documents, the limit for one input; split it"


def encoding_of(data: bytes) -> str:
    return next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8-sig")


def _decode(data: bytes) -> str:
    try:
        # Files that were joined with `cat` can have a byte-order mark before each document.
        text = data.decode(encoding_of(data)).replace("\r\n", "\n").replace("\n\ufeff", "\n")
        return re.sub("\r\n?", "\n", text)
    except UnicodeDecodeError as error:
        raise Unreadable(data.count(b"\n", 0, error.start) + 1, "not UTF-8; save the file as UTF-8") from None


def _parts(text: str) -> Iterator[tuple[int, str]]:
    """The text of each document, with its first line. Empty documents are passed over, as there may be millions."""
    start, line = 0, 1
    while (empty := _EMPTY_LINES.match(text, start)) and empty.end() < len(text):
        # The document begins at the last `---` up to its first line of content.
        marker = text.rfind("\n---", start, empty.end())
        begin = marker + 1 if marker >= 0 else start
        end = _next_start(text, empty.end())
        checked = max(0, empty.end() - 1)
        # A directive, such as `%YAML 1.2`, belongs to the document after it.
        while end < len(text) and (text.startswith("%", checked) or text.find("\n%", checked, end) >= 0):
            checked, end = end, _next_start(text, end)
        line += text.count("\n", start, begin)
        yield line, text[begin:end]
        start, line = end, line + text.count("\n", begin, end)


def _next_start(text: str, position: int) -> int:
    found = _START.search(text, position)
    return found.end() if found else len(text)


def _refuse_large_manifests(text: str) -> None:
    """Refuse a manifest that is too large. A list may be larger, and so may another group's object, such as a CRD."""
    for line, part in islice(_parts(text), MAX_DOCUMENTS):
        if len(part) > MAX_DOCUMENT_BYTES and part.count("apiVersion") < 2 and not _LIST_OR_FOREIGN.search(part):
            sizes = f"{MAX_DOCUMENT_BYTES >> 20} MB of text, and the limit for a manifest is {MAX_BYTES // 1024} KB"
            raise Unreadable(line, f"this document is more than {sizes}")


def _json_as_yaml(text: str) -> str:
    """Rewrite JSON so that YAML reads it, with every line in place. YAML refuses tabs, and jq's objects in a row."""
    pieces: list[str] = []
    position, decoder = 0, json.JSONDecoder()
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        try:
            _, position = decoder.raw_decode(text, space.end())
        except (ValueError, RecursionError):
            return text
        if text[space.end()] not in "{[":
            return text
        pieces += [space[0], "--- " * (bool(pieces) and space[0].endswith("\n")), text[space.end() : position]]
    # In valid JSON, a tab is only ever white space.
    # And these are only ever inside a string, where YAML would take them for line breaks, or refuse them.
    return re.sub(
        "[\x7f-\x9f\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", "".join(pieces).replace("\t", " ")
    )


@dataclass
class _Repeats:
    """What aliases have added to a file so far."""

    values: int = 0
    characters: int = 0

    def count(self, node: Node, line: int) -> None:
        self.values += 1
        self.characters += len(node.text) if isinstance(node, ScalarNode) else 0
        if self.values > _MAX_REPEATED_VALUES:
            raise Unreadable(line, f"more than {_MAX_REPEATED_VALUES:,} values are added when aliases are expanded")
        if self.characters > MAX_FILE_BYTES:
            raise Unreadable(line, f"more than {MAX_FILE_BYTES >> 20} MB is added when aliases are expanded")


@dataclass
class _Builder:
    repeats: _Repeats
    lines: dict[Path, int] = field(default_factory=dict)
    # By line and message, so that an alias does not multiply them.
    faults: dict[tuple[int, str], Fault] = field(default_factory=dict)
    seen: set[Node] = field(default_factory=set)

    def build(self, node: Node, at: Path, depth: int = 0) -> Json:
        line = self.lines.setdefault(at, node.line)
        self._visit(node, line)
        if depth > _MAX_LEVELS:
            self._fault(at, self.lines[at[:2]], TOO_DEEP)
        elif not node.tag.startswith(CORE):
            function = function_of_tag(node.tag)
            advice = f": {refusal(function, node.text if isinstance(node, ScalarNode) else None)}" if function else ""
            self._fault(at, line, f"the YAML tag {node.tag} is not supported{advice}")
        elif isinstance(node, ScalarNode):
            return node.text if node.tag == TEXT else _scalar(node.text, node.tag)
        elif node.is_mapping:
            return self._mapping(node, at, depth + 1)
        else:
            return [self.build(item, (*at, index), depth + 1) for index, item in enumerate(node.children)]
        return None

    def _visit(self, node: Node, line: int) -> None:
        if node in self.seen:
            self.repeats.count(node, line)
        self.seen.add(node)

    def _fault(self, at: Path, line: int, message: str, *, contained: bool = False) -> None:
        self.faults.setdefault((line, message), Fault(at, line, message, contained))

    def _mapping(self, node: CollectionNode, at: Path, depth: int) -> Doc:
        result: Doc = {}
        first: dict[str, int] = {}
        merges: list[Node] = []
        children = iter(node.children)
        for key, value in zip(children, children, strict=True):
            line = key.line
            self._visit(key, line)
            if not isinstance(key, ScalarNode):
                self._fault(at, line, UNQUOTED if _begins_with_resolve(key) else _NOT_TEXT)
            elif key.tag == MERGE:
                merges += value.children if isinstance(value, CollectionNode) and not value.is_mapping else [value]
            elif (name := key.text) in first:
                advice = "is a --- missing between two manifests?" if name == "apiVersion" else "keep one of them"
                message = f"the key {name} appears twice, first on line {first[name]}; {advice}"
                self._fault(at, line, message, contained=True)
                # For the faults inside it.
                self.build(value, (*at, name), depth)
            else:
                first[name], path = line, (*at, name)
                self.lines.setdefault(path, line)
                result[name] = self.build(value, path, depth)
        # A key of the mapping itself wins, and then that of the earlier merge. Merged keys come first.
        merged = [self._merged(each, at, depth) for each in merges]
        return {key: value for each in (*reversed(merged), result) for key, value in each.items()} if merged else result

    def _merged(self, node: Node, at: Path, depth: int) -> Doc:
        if isinstance(merged := self.build(node, at, depth), dict):
            return merged
        self._fault(at, node.line, "<< must be given a mapping")
        return {}


def _begins_with_resolve(key: CollectionNode) -> bool:
    inner_keys = key.children[::2] if key.is_mapping else []
    return any(isinstance(each, ScalarNode) and each.text.startswith("resolve:") for each in inner_keys)


def _scalar(text: str, tag: str) -> Json:
    """A number stays text unless it would be written the same way again: `012345678901` and `1.10` lose nothing.

    The exception is a whole number that Helm has printed with an exponent.
    """
    type_ = tag.removeprefix(CORE)
    if type_ == "null":
        return None
    if type_ == "bool" and text.lower() in ("true", "false"):
        return text.lower() == "true"
    if type_ == "float" and (whole := expanded(text)) is not None:
        return whole
    try:
        if type_ in ("int", "float") and canonical(number := parse_json(text)) == text:
            return number
    except ValueError:
        pass
    return text
