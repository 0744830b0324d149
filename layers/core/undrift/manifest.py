"""An ACK manifest, checked and read. The CLI and the handlers both come through here, so they always agree."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from undrift.ids import CLUSTER_SCOPED, DEFAULT_NAMESPACE, NAME, NAMESPACE, ResourceId
from undrift.kind import BaseKind
from undrift.kinds import KINDS
from undrift.problems import Invalid, Path, Problem, suggestion
from undrift.schema.reading import SpecReader
from undrift.services.servicecatalog import CatalogKind
from undrift.values import Doc, Json, canonical

MAX_BYTES = 350 * 1024
MAX_DEPTH = 30
GROUP = "services.k8s.aws"
REGION = f"{GROUP}/region"
DELETION_POLICY = f"{GROUP}/deletion-policy"
# Each of these limits what a reconciler may touch, so ignoring one could do damage.
_UNSUPPORTED = tuple(
    f"{GROUP}/{name}" for name in ("adoption-policy", "adoption-fields", "read-only", "ignore-field-drift")
)
_OURS = re.compile(r"^undrift/|services\.k8s\.aws/|^deletion-policy$")
# ACK writes these itself.
_INERT = (f"{GROUP}/adopted", f"sagemaker.{GROUP}/last-endpoint-config-for-update")
_METADATA = ("name", "namespace", "labels", "annotations")
# What Kubernetes adds to a stored object. It says nothing of the desired state.
SERVER_METADATA = (
    *("creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp", "finalizers", "generateName"),
    *("generation", "managedFields", "ownerReferences", "resourceVersion", "selfLink", "uid"),
)
_TOP_LEVEL = ("apiVersion", "kind", "metadata", "spec", "status")
_ANNOTATIONS = ("metadata", "annotations")


class DeletionPolicy(StrEnum):
    DELETE = "delete"
    RETAIN = "retain"


@dataclass(frozen=True)
class Manifest:
    id: ResourceId
    kind: BaseKind
    # In API names, with a `Link` in the place of each reference.
    spec: Doc
    region: str | None
    deletion_policy: DeletionPolicy
    # What a lenient reading let through.
    warnings: tuple[Problem, ...] = field(default=())


def read_manifest(
    document: Json, namespace: str = DEFAULT_NAMESPACE, *, lenient: bool = False, kinds: Mapping[str, BaseKind] = KINDS
) -> Manifest:
    """Raises Invalid with every problem found. `namespace` holds when the manifest names none."""
    check_size(document)
    resource = identify(document, namespace)
    kind = _kind(document, resource, kinds)
    reader = SpecReader(resource.namespace, kinds)
    spec = reader.read(kind.schema, document.get("spec") or {}, ("spec",))
    problems = reader.problems
    if kind.check and all(problem.unknown for problem in problems):
        problems += [Problem(("spec", *each.path), each.message) for each in kind.check(spec)]
    problems += _check_reach(document, kind, resource, spec)
    in_spec = [each.name for each in kind.schema.fields.values()]
    for key in document.keys() - _TOP_LEVEL:
        advice = "; it belongs under spec" if key in in_spec else suggestion(key, _TOP_LEVEL)
        problems.append(Problem((key,), f"unknown field{advice}", unknown=True))
    problems += _check_metadata(document)
    if errors := [problem for problem in problems if not (lenient and problem.unknown)]:
        raise Invalid(*errors)
    return Manifest(
        resource, kind, spec, _annotations(document).get(REGION), deletion_policy(document), tuple(problems)
    )


def check_size(document: Json) -> None:
    level = [document]
    for _ in range(MAX_DEPTH + 1):
        containers = [
            each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list)
        ]
        level = [child for container in containers for child in container]
    if containers:
        raise Invalid(Problem((), f"the manifest is more than {MAX_DEPTH} levels deep"))
    if (size := len(canonical(document))) > MAX_BYTES:
        raise Invalid(Problem((), f"the manifest is {-(-size // 1024)} KB, and the limit is {MAX_BYTES // 1024} KB"))


def identify(document: Json, namespace: str = DEFAULT_NAMESPACE) -> ResourceId:
    """The id that a manifest has, whatever the state of its spec."""
    if not isinstance(document, dict):
        raise Invalid(Problem((), "a manifest must be a mapping with apiVersion, kind, metadata and spec"))
    metadata = document.get("metadata")
    metadata = metadata if isinstance(metadata, dict) else {}
    service = re.split(r"[./]", str(document.get("apiVersion")))[0]
    kind = f"{service}.{document.get('kind')}"
    # As in Kubernetes, a cluster-scoped object's namespace is ignored.
    namespace = DEFAULT_NAMESPACE if kind in CLUSTER_SCOPED else metadata.get("namespace") or namespace
    parts: dict[Path, tuple[Json, str | re.Pattern[str], str]] = {
        ("apiVersion",): (document.get("apiVersion"), r"[a-z0-9]+(\.[a-z0-9.-]+)?/\w+", f"like sqs.{GROUP}/v1alpha1"),
        ("kind",): (document.get("kind"), r"[A-Za-z0-9]+", "a word such as Queue"),
        ("metadata", "name"): (metadata.get("name"), NAME, "up to 253 letters, digits, dots, hyphens and underscores"),
        ("metadata", "namespace"): (namespace, NAMESPACE, "up to 63 lower-case letters, digits and hyphens"),
    }
    problems = [
        Problem(path, "is required" if value is None else f"must be text: {form}")
        for path, (value, pattern, form) in parts.items()
        if not (isinstance(value, str) and re.fullmatch(pattern, value))
    ]
    if problems:
        raise Invalid(*problems)
    return ResourceId.of(namespace, kind, metadata["name"])


def deletion_policy(document: Doc) -> DeletionPolicy:
    """Raises Invalid for any fault in the metadata, because it may have been meant to prevent a delete."""
    if problems := list(_check_metadata(document)):
        raise Invalid(*problems)
    return DeletionPolicy(_annotations(document).get(DELETION_POLICY, DeletionPolicy.DELETE))


def _kind(document: Doc, resource: ResourceId, kinds: Mapping[str, BaseKind]) -> BaseKind:
    if (kind := kinds.get(resource.kind)) is None:
        raise Invalid(Problem(("kind",), f"undrift has no kind {resource.kind}; it has {', '.join(kinds)}"))
    if document["apiVersion"] != kind.api_version:
        raise Invalid(Problem(("apiVersion",), f"must be {kind.api_version}"))
    return kind


def _check_reach(document: Doc, kind: BaseKind, resource: ResourceId, spec: Doc) -> Iterator[Problem]:
    if not isinstance(kind, CatalogKind):
        return
    if REGION in _annotations(document):
        yield Problem((*_ANNOTATIONS, REGION), "does not apply to this kind, whose secrets are in the stack's region")
    for index, each in enumerate((spec and spec.get("secretTransforms")) or ()):
        source = ((each or {}).get("addKeysFrom") or {}).get("secretRef") or {}
        if (source.get("namespace") or resource.namespace) != resource.namespace:
            at = ("spec", "secretTransforms", index, "addKeysFrom", "secretRef", "namespace")
            yield Problem(at, f"a secret must be inside the namespace {resource.namespace}")


def _annotations(document: Doc) -> Doc:
    annotations = document["metadata"].get("annotations") or {}
    if not isinstance(annotations, dict):
        raise Invalid(Problem(_ANNOTATIONS, "expected a mapping"))
    return annotations


def _check_metadata(document: Doc) -> Iterator[Problem]:
    """Never lenient: a `retain` that is misspelt or misplaced would let a delete through."""
    metadata = document["metadata"]
    for key in metadata:
        if key not in (*_METADATA, *SERVER_METADATA):
            yield Problem(("metadata", key), f"unknown field{suggestion(key, _METADATA)}")
    for key in (REGION, DELETION_POLICY, *_UNSUPPORTED):
        if isinstance(metadata.get("labels"), dict) and key in metadata["labels"]:
            yield Problem(("metadata", "labels", key), "belongs under metadata.annotations")
    yield from _check_annotations(_annotations(document))


def _check_annotations(annotations: Doc) -> Iterator[Problem]:
    for key, value in annotations.items():
        at = (*_ANNOTATIONS, key)
        if key == REGION:
            if not (isinstance(value, str) and re.fullmatch(r"[a-z]{2,4}(-[a-z]+)+-\d+", value)):
                yield Problem(at, "expected a region such as eu-west-1")
        elif key == DELETION_POLICY:
            if value not in tuple(DeletionPolicy):
                yield Problem(at, "must be delete or retain")
        elif key in _UNSUPPORTED:
            if str(value).lower() not in ("", "false"):
                yield Problem(at, "undrift does not support this annotation, and will not ignore it")
        elif _OURS.search(key) and key not in _INERT:
            yield Problem(at, f"unknown annotation{suggestion(key, (REGION, DELETION_POLICY))}")
