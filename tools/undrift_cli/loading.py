"""From `-f` arguments to checked manifests. Every problem in every file is reported at once."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from undrift.ids import CLUSTER, DEFAULT_NAMESPACE, ResourceId
from undrift.manifest import SERVER_METADATA, deletion_policy, identify, read_manifest
from undrift.problems import Invalid, Problem
from undrift.values import Doc
from undrift_cli import CliError
from undrift_cli.adopting import adopting
from undrift_cli.documents import Document, Unreadable, parse_documents
from undrift_cli.output import warn

_SUFFIXES = (".json", ".yaml", ".yml")
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


@dataclass(frozen=True)
class Loaded:
    id: ResourceId
    document: Doc
    # It is valid only with `--validate=warn`.
    lenient: bool = False


def load_manifests(paths: Sequence[str], namespace: str | None, *, lenient: bool, adopt: bool = False) -> list[Loaded]:
    def read(document: Doc) -> tuple[ResourceId, Sequence[Problem]]:
        manifest = read_manifest(document, namespace or DEFAULT_NAMESPACE, lenient=lenient)
        return manifest.id, manifest.warnings

    return _load(paths, namespace, read, adopt=adopt)


def load_for_deletion(paths: Sequence[str], namespace: str | None) -> list[Loaded]:
    """Only the metadata must be sound: it names the resource and holds the deletion policy."""

    def read(document: Doc) -> tuple[ResourceId, Sequence[Problem]]:
        resource = identify(document, namespace or DEFAULT_NAMESPACE)
        deletion_policy(document)
        return resource, ()

    return _load(paths, namespace, read)


def _load(
    paths: Sequence[str],
    namespace: str | None,
    read: Callable[[Doc], tuple[ResourceId, Sequence[Problem]]],
    *,
    adopt: bool = False,
) -> list[Loaded]:
    loaded: list[Loaded] = []
    errors: list[str] = []
    first_seen: dict[ResourceId, str] = {}
    for source, document in _documents(paths):
        if isinstance(document, Unreadable):
            errors.append(f"{source}:{document.line}: {document}")
            continue
        try:
            value = _stripped(document.value)
            if adopt:
                value = adopting(value, isinstance(value, dict) and document.value.get("status"))
            resource, warnings = read(value)
            if namespace and resource.namespace not in (namespace, CLUSTER):
                raise Invalid(Problem(("metadata", "namespace"), f"is {resource.namespace}, but -n says {namespace}"))
            if resource in first_seen:
                raise Invalid(Problem(("metadata", "name"), f"{resource} is also declared at {first_seen[resource]}"))
        except Invalid as invalid:
            errors += [f"{source}:{document.line(each.path)}: {each}" for each in invalid.problems]
            continue
        for each in warnings:
            warn(f"{source}:{document.line(each.path)}: warning: {each}")
        first_seen[resource] = f"{source}:{document.line(())}"
        if resource.namespace != CLUSTER:
            value["metadata"]["namespace"] = resource.namespace
        loaded.append(Loaded(resource, value, lenient=bool(warnings)))
    if errors:
        warn(*errors)
        raise CliError(f"{len(errors)} problem{'s' * (len(errors) > 1)} in the manifests; nothing was written.")
    if not loaded:
        raise CliError(f"No manifests were found in {', '.join(paths)}.")
    return loaded


def _documents(paths: Sequence[str]) -> Iterator[tuple[str, Document | Unreadable]]:
    for source, data in _sources(paths):
        for document in parse_documents(data):
            value = document.value if isinstance(document, Document) else None
            if isinstance(document, Document) and isinstance(value, dict) and value.get("kind") == "List":
                items = value.get("items")
                count = len(items) if isinstance(items, list) else 0
                yield from ((source, document.at("items", index)) for index in range(count))
            else:
                yield source, document


def _sources(paths: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    seen: set[Path] = set()
    for given in dict.fromkeys(paths):
        if given == "-":
            yield "<stdin>", sys.stdin.buffer.read()
            continue
        for path in _files(Path(given)):
            if path.resolve() in seen:
                continue
            seen.add(path.resolve())
            try:
                yield str(path), path.read_bytes()
            except OSError as error:
                raise CliError(f"Cannot read {path}: {error.strerror}.") from None


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = (each for each in path.rglob("*") if each.suffix.lower() in _SUFFIXES and not each.is_dir())
    return sorted(each for each in found if not any(part.startswith(".") for part in each.relative_to(path).parts))


def _stripped(document: Doc) -> Doc:
    if not isinstance(document, dict) or not isinstance(document.get("metadata"), dict):
        return document
    metadata = {key: value for key, value in document["metadata"].items() if key not in SERVER_METADATA}
    if isinstance(annotations := metadata.get("annotations"), dict):
        metadata["annotations"] = {key: value for key, value in annotations.items() if key != _LAST_APPLIED}
    return {key: value for key, value in document.items() if key != "status"} | {"metadata": metadata}
