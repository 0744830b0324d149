"""Picks the manifests out of all that a folder or a rendered chart holds, and says what it leaves."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TypeAlias

from undrift.drivers.registry import KINDS
from undrift.drivers.services import CLOUD_CONTROL
from undrift.manifest.annotations import GROUP
from undrift.manifest.reading import code_path
from undrift.model.problems import Invalid
from undrift.model.values import Doc, Json
from undrift_cli.manifests.documents import (
    MAX_DOCUMENT_BYTES,
    MAX_DOCUMENTS,
    Document,
    Unreadable,
    encoding_of,
    parse_documents,
)
from undrift_cli.manifests.groups import is_foreign
from undrift_cli.manifests.sources import Source

_TEMPLATE = re.compile(r"\{\{(?!resolve:)")
_ANY_SIGN = re.compile(r"\b(apiVersion|kind|metadata)\W?\s*:|k8s\.aws", re.IGNORECASE)
# Files that other tools keep beside manifests.
_WELL_KNOWN = re.compile(r"(Chart|package|[jt]sconfig.*|cdk(\.context)?|.*\bvalues\b.*|.*-lock|.*\.schema)\.\w+")
# `Resource` is a common word, so it is a sign of a manifest only together with one of AWS's types.
_RESOURCE, _TYPE = re.compile(r"\bkind\W+Resource\b", re.IGNORECASE), re.compile(r"\btype\W+AWS::", re.IGNORECASE)
_KUSTOMIZE = ("Kustomization", "Component")


@dataclass(frozen=True)
class Skipped:
    line: int
    what: str


@dataclass(frozen=True)
class Gap:
    """An input from which manifests may have been lost. That matters only to a prune."""

    why: str


Filtered: TypeAlias = Document | Skipped | Gap | Unreadable
NO_MANIFEST = Skipped(1, "this file, which holds no manifest")


def filter_input(sources: Sequence[Source]) -> Iterator[tuple[Source, Filtered]]:
    """The likely files come first, because they say which folders are code, whose other files are not parsed."""
    code: set[Path] = set()
    with_manifests: set[Path] = set()
    unlikely = []
    for source in sources:
        data = b"" if source.gap else source.read()
        if source.found and not _mentions_a_manifest(_text(data)):
            unlikely.append(source)
            continue
        with_manifests.add(source.folder.resolve())
        for each in _filter_source(source, data):
            if isinstance(each, Document) and (at := code_path(each.value, KINDS)):
                code.add(Path(os.path.realpath(source.folder / str(each.value[at[0]][at[1]][at[2]]).replace("\0", ""))))
            yield source, each
    for source in unlikely:
        if code.isdisjoint((source.folder.resolve(), *source.folder.resolve().parents)):
            filtered = [Gap(source.gap)] if source.gap else _filter_source(source, source.read())
            yield from ((source, each) for each in filtered)
        elif source.folder.resolve() in with_manifests and (source.gap or _looks_lost(source.read())):
            yield source, Gap(source.gap or "holds no manifest")


def _looks_lost(data: bytes) -> bool:
    """Whether a file's content looks like what a failed renderer leaves behind."""
    text = _text(data).strip()
    return not text or text.startswith("Error")


def _filter_source(source: Source, data: bytes) -> Iterator[Filtered]:
    filtered = list(_filter_file(source, data))
    yield from filtered
    name = source.path.name if source.path and source.found else ""
    if not filtered and name != "values.yaml":
        yield Gap("holds no manifest" if data.strip() else "is empty")
    elif filtered == [NO_MANIFEST] and (not _WELL_KNOWN.fullmatch(name) or _looks_lost(data)):
        yield Gap("holds no manifest")


def _text(data: bytes) -> str:
    return data.decode(encoding_of(data), errors="replace").replace("\0", "")


def _mentions_a_manifest(text: str) -> bool:
    """Whether text may hold a manifest. Either sign is enough, so that one typo does not hide a manifest."""
    has_kind = _supported_kind().search(text) or (_RESOURCE.search(text) and _TYPE.search(text))
    return bool(
        re.search(r"k8s\.aws|servicecatalog\.k8s|cloudcontrol\.undrift", text) or (has_kind and "metadata" in text)
    )


@cache
def _supported_kind() -> re.Pattern[str]:
    names = {each.partition(".")[2] for each in KINDS}.difference(CLOUD_CONTROL.kinds)
    return re.compile(rf"\bkind\W+({'|'.join(sorted(names))})\b", re.IGNORECASE)


def _filter_file(source: Source, data: bytes) -> Iterator[Filtered]:
    path, text = source.path or Path(), _text(data)
    chart = next((each.parent for each in path.parents if each.name == "templates"), None)
    if chart and (chart / "Chart.yaml").exists() and (template := _TEMPLATE.search(text)):
        advice = f"this is a Helm template; pipe `helm template {chart}` to `-f -`"
        yield Unreadable(text.count("\n", 0, template.start()) + 1, advice)
        return
    # Not parsed, because tsconfig.json has comments, and a lock file or an OpenAPI description would take long.
    if source.found and (path.suffix == ".json" or len(data) > MAX_DOCUMENT_BYTES) and not _ANY_SIGN.search(text):
        yield NO_MANIFEST
        return
    parsed = list(parse_documents(data))
    # Only a whole file is passed over: beside a manifest, such a document is a piece that a stray `---` has cut off.
    if source.found and parsed and all(_is_other_data(each, path) for each in parsed):
        yield NO_MANIFEST
        return
    for each in parsed:
        yield from [each] if isinstance(each, Unreadable) else _filter_document(each, path.name)


def _is_other_data(document: Document | Unreadable, path: Path) -> bool:
    if isinstance(document, Unreadable):
        return False
    if not isinstance(document.value, dict | list) or document.too_deep or path.stem.lower() == "kustomization":
        return False
    helms = path.name == "Chart.yaml" or bool(re.search(r"\bvalues\b", path.stem))
    return not _has_object(document.value, certainly=helms)


def _has_object(value: Json, *, certainly: bool = False) -> bool:
    """Whether a value holds a Kubernetes object.

    One sign is weak: Helm's files may have an `apiVersion` or a `kind` of their own, and any file a `metadata` or a
    `spec`.
    """
    if isinstance(value, list):
        return any(_has_object(each, certainly=certainly) for each in value)
    if not isinstance(value, dict):
        return False
    signs = {key.lower() for key in value} & {"apiversion", "kind", "metadata", "spec"}
    likely = bool(signs - {"metadata", "spec"}) and not certainly
    return likely or len(signs) > 1 or _has_object(value.get("items"), certainly=certainly)


def _filter_document(document: Document, file_name: str) -> Iterator[Filtered]:
    value = document.value
    if isinstance(value, list) and _has_object(value):
        yield from _filter_items(document, {})
        return
    try:
        if not isinstance(value, dict):
            yield document
            return
        if _is_list(value):
            yield from _filter_list(document)
        elif what := _skipped_as(value, file_name):
            yield Skipped(document.line(()), what)
        else:
            yield document
            return
        faults = document.own_faults
    except Invalid as invalid:
        yield from (Unreadable(document.line(each.path), str(each)) for each in invalid.problems)
        faults = list(document.faults)
    yield from (Unreadable(each.line, each.message) for each in faults)


def _is_list(value: Doc) -> bool:
    kind, items = value.get("kind"), value.get("items") or []
    typed = str(kind).endswith("List") and "items" in value and isinstance(items, list)
    return kind == "List" or (typed and all(isinstance(each, dict) for each in items))


def _filter_list(document: Document) -> Iterator[Filtered]:
    value = document.value
    if isinstance(value.get("items"), list):
        # The API server leaves these out of the items of a typed list.
        kind = value["kind"].removesuffix("List")
        yield from _filter_items(
            document.at("items"), {"apiVersion": value.get("apiVersion"), "kind": kind} if kind else {}
        )
    elif "items" not in value or value["items"] is not None or document.faults:
        yield Unreadable(document.line(("items",)), "items: a List needs a list of manifests here")


def _filter_items(items: Document, implied: Doc) -> Iterator[Filtered]:
    if len(items.value) > MAX_DOCUMENTS:
        yield Unreadable(items.line(()), f"more than {MAX_DOCUMENTS:,} items, the limit for one list; split it")
        return
    for item in items.items():
        yield from _filter_document(replace(item, value=implied | item.value) if implied else item, "")


def _skipped_as(value: Doc, file_name: str) -> str | None:
    """How to describe a document that is skipped, or None if it is not skipped. Raises Invalid."""
    kind, version = value.get("kind"), str(value.get("apiVersion") or "kustomize.config.k8s.io")
    named = kind is None and "spec" not in value and Path(file_name).stem.lower() == "kustomization"
    if (named or kind in _KUSTOMIZE) and version.startswith("kustomize.config.k8s.io"):
        if changes := sorted(value.keys() - {"apiVersion", "kind", "metadata", "resources"}):
            return f"a Kustomization; for its {', '.join(changes)} to apply, pipe `kubectl kustomize` to `-f -`"
        return "a Kustomization"
    if not is_foreign(value):
        return None
    metadata = value["metadata"] if isinstance(value.get("metadata"), dict) else {}
    what = f"{kind} {metadata.get('name', '')}".rstrip() + f" ({version}), of another API group"
    annotations = metadata.get("annotations")
    # ACK takes a region, an account and a deletion policy from the Namespace.
    if isinstance(annotations, dict) and (inherited := [key for key in annotations if f"{GROUP}/" in key]):
        return f"{what}; undrift does not apply its {', '.join(inherited)}"
    return what
