"""The text of YAML 1.2 documents to trees of nodes, each with its line.

libyaml parses most documents. It knows only YAML 1.1's syntax, so a document that it refuses or would misread, such as
`[::/0]`, goes to ruamel.yaml, which is twenty times slower. Neither decides what a value means.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any, TypeAlias

import yaml

from undrift.manifest.reading import MAX_DEPTH

CORE = "tag:yaml.org,2002:"
TEXT, NUMBER, BOOLEAN, NULL, MERGE = (CORE + name for name in ("str", "float", "bool", "null", "merge"))
TOO_DEEP = f"more than {MAX_DEPTH} levels deep"
UNQUOTED = "put quotes around a value with {{resolve:...}}, or YAML takes its braces for a mapping"
# Far above a manifest's limit, because a document that is only skipped, such as a CRD, may be deeper. A parser's work
# on each token grows with the number of open brackets.
MAX_BRACKETS, _MAX_OPEN = 100, 500
# A List that fills a file with manifests has about half as many.
MAX_EVENTS = 2_000_000
# What YAML 1.2 takes for other things than text, if it has no quotes. `no`, `on`, `1:30` and dates are text.
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL"), NULL),
    **dict.fromkeys(("true", "True", "TRUE", "false", "False", "FALSE"), BOOLEAN),
    "<<": MERGE,
}
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?(e[-+][0-9]+)?")
# Where libyaml would give another value than YAML 1.2 does, and no error: it ends an anchor's name at some signs, and
# takes some characters for line breaks, or skips them. A needless match costs only time.
_ODD_ANCHOR = re.compile(r"[&*](?<![^\s\[{,:?][&*])[\w-]+[?:%@`]")
_ODD_CHARACTERS = "\x85\u2028\u2029\ufeff"


class Unreadable(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass(slots=True, eq=False)
class ScalarNode:
    line: int
    tag: str
    text: str


@dataclass(slots=True, eq=False)
class CollectionNode:
    line: int
    tag: str
    is_mapping: bool
    # A mapping's keys and values take turns.
    children: list["Node"]


Node: TypeAlias = ScalarNode | CollectionNode


def parse_nodes(text: str, first_line: int) -> Iterator[Node]:
    """The root of each document. Raises Unreadable."""
    done = 0
    if yaml.__with_libyaml__ and not (_ODD_ANCHOR.search(text) or any(each in text for each in _ODD_CHARACTERS)):
        try:
            for root in _compose(iter(yaml.CBaseLoader(text).get_event, None), first_line, is_libyaml=True):
                yield root
                done += 1
        except (yaml.YAMLError, UnicodeError):
            pass
        else:
            return
    from undrift_cli.manifests.yaml12 import events_of

    yield from islice(_compose(events_of(text, first_line), first_line), done, None)


def _compose(events: Iterable[Any], first_line: int, *, is_libyaml: bool = False) -> Iterator[Node]:
    """Both parsers give the same events. Their own composers recurse, and libyaml's crashes on deep nesting."""
    anchors: dict[str, Node] = {}
    # The children of the innermost open collection, and those of each one around it.
    siblings: list[Node] = []
    around: list[list[Node]] = []
    brackets = 0
    node: Node
    for event in _within_limit(events, first_line):
        match type(event).__name__:
            case "ScalarEvent":
                if brackets and is_libyaml and not (event.value or event.style):
                    raise yaml.YAMLError("In `[&name ::1]`, it finds an empty key before the colon.")
                node = ScalarNode(event.start_mark.line + first_line, _scalar_tag(event), event.value)
                siblings.append(node)
            case "MappingStartEvent" | "SequenceStartEvent" as name:
                tag = CORE if event.tag in (None, "!") else event.tag
                node = CollectionNode(event.start_mark.line + first_line, tag, name == "MappingStartEvent", [])
                siblings.append(node)
                around.append(siblings)
                siblings = node.children
                brackets += bool(event.flow_style)
                if brackets > MAX_BRACKETS + 1 or len(around) > _MAX_OPEN:
                    raise Unreadable(node.line, TOO_DEEP)
            case "MappingEndEvent" | "SequenceEndEvent":
                siblings, brackets = around.pop(), max(0, brackets - 1)
                continue
            case "AliasEvent":
                siblings.append(_alias(event, anchors, first_line))
                continue
            case "DocumentEndEvent":
                anchors.clear()
                yield siblings.pop()
                continue
            case _:
                continue
        if event.anchor is not None:
            # A name may be used again, as templates do in a loop.
            anchors[event.anchor] = node


def _within_limit(events: Iterable[Any], first_line: int) -> Iterator[Any]:
    remaining = iter(events)
    yield from islice(remaining, MAX_EVENTS)
    if next(remaining, None) is not None:
        raise Unreadable(first_line, f"this document has more than {MAX_EVENTS:,} keys, values and brackets; split it")


def _scalar_tag(event: Any) -> str:
    if event.tag is None:
        return _plain_tag(event.value) if event.implicit[0] else TEXT
    return _plain_tag(event.value) if event.tag == "!" else str(event.tag)


@lru_cache(maxsize=1024)
def _plain_tag(text: str) -> str:
    return _WORDS.get(text) or (NUMBER if _NUMBER.fullmatch(text) else TEXT)


def _alias(event: Any, anchors: dict[str, Node], first_line: int) -> Node:
    line = event.start_mark.line + first_line
    if event.anchor not in anchors:
        raise Unreadable(line, f"not valid YAML: found undefined alias {event.anchor!r}")
    return anchors[event.anchor]
