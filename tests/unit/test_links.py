"""The links between the Markdown files."""

import os
import re
from collections import Counter
from functools import cache
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

from tests.support.data import ROOT

PARSER = MarkdownIt().enable("table")


def pages(root):
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [each for each in subfolders if each[0] != "." and each not in ("cdk.out", "node_modules")]
        yield from (Path(folder, name) for name in names if name.endswith(".md"))


@cache
def read(page):
    """A page's anchors, as GitHub makes them from its headings, and the targets of its links and images."""
    tokens = PARSER.parse(page.read_text(encoding="utf-8"))
    anchors, targets, seen = set(), [], Counter()
    for before, token in pairwise(tokens):
        parts = token.children or []
        targets += [
            each.attrs.get("href", each.attrs.get("src")) for each in parts if each.type in ("link_open", "image")
        ]
        if before.type == "heading_open":
            slug = re.sub(r"[^\w\- ]", "", "".join(each.content for each in parts).lower()).replace(" ", "-")
            anchors.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
            seen[slug] += 1
    return anchors, targets


def relative_links(page):
    """Each as the file that it leads to, its anchor, and its text."""
    for target in read(page)[1]:
        if not (url := urlsplit(target)).scheme:
            yield (page.parent / unquote(url.path)).resolve() if url.path else page, unquote(url.fragment), target


def broken_links(root):
    return [
        f"{page.relative_to(root)}: {target}"
        for page in pages(root)
        for file, anchor, target in relative_links(page)
        if not file.exists() or (anchor and file.suffix == ".md" and anchor not in read(file)[0])
    ]


def test_every_relative_link_and_anchor_resolves():
    broken = broken_links(ROOT)
    assert not broken, "\n".join(broken)


def test_a_missing_file_or_anchor_is_found(tmp_path):
    links = "[a](#its-cdk-app) [b](#gone) ![c](gone.png) [d](https://example.com) `[e](code)`"
    (tmp_path / "a.md").write_text(f"# It's `cdk` app\n\n{links}\n\n```sh\n# gone\n```\n")
    assert broken_links(tmp_path) == ["a.md: #gone", "a.md: gone.png"]


def test_the_index_lists_every_guide_concept_and_reference_page():
    docs = (ROOT / "docs").resolve()
    listed = {file for file, _, _ in relative_links(docs / "README.md")}
    assert {*docs.glob("*.md"), *docs.glob("*/*.md")} - listed == {docs / "README.md"}
