"""An ACK manifest, checked and read. The CLI and the handlers both come through here, so they always agree."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

from undrift.manifest.annotations import (
    ANNOTATIONS,
    DELETION_POLICY,
    GROUP,
    KNOWN,
    REGION,
    check_annotations,
    observes,
    protects,
    read_moved_from,
    read_policy,
)
from undrift.manifest.context import EnvironmentOf, example_environment, with_context
from undrift.manifest.kind import KindInfo
from undrift.manifest.limits import too_many_tags
from undrift.model.ids import CLUSTER, DEFAULT_NAMESPACE, NAME, NAMESPACE, ResourceId
from undrift.model.paths import Path
from undrift.model.policy import DeletionPolicy, ManagementPolicy
from undrift.model.problems import Invalid, Problem, suggestion
from undrift.model.templates import OPENING
from undrift.model.values import Doc, Json, canonical, is_empty
from undrift.schema.links import has_links_in_text
from undrift.schema.naming import folded
from undrift.schema.reading import SpecReader
from undrift.schema.types import Struct

MAX_BYTES = 350 * 1024
MAX_DEPTH = 30
_METADATA = ("name", "namespace", "labels", "annotations")
# What Kubernetes adds to a stored object. It says nothing of the desired state.
SERVER_METADATA = (
    *("creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp", "finalizers", "generateName"),
    *("generation", "managedFields", "ownerReferences", "resourceVersion", "selfLink", "uid"),
)
_TOP_LEVEL = ("apiVersion", "kind", "metadata", "spec", "status")


@dataclass(frozen=True)
class Manifest:
    id: ResourceId
    kind: KindInfo
    # In API names, with a `Link` in place of each `...Ref` field. A string keeps its `ref`s and secrets as text.
    spec: Doc
    region: str | None
    deletion_policy: DeletionPolicy
    policy: ManagementPolicy = field(default_factory=ManagementPolicy)
    protected: bool = False
    # The spec lacks something that a create needs, or breaks a rule for new resources.
    partial: bool = False
    # What a lenient reading let through.
    warnings: tuple[Problem, ...] = field(default=())
    moved_from: ResourceId | None = None


def read_manifest(
    document: Json,
    kinds: Mapping[str, KindInfo],
    namespace: str = DEFAULT_NAMESPACE,
    *,
    lenient: bool = False,
    is_input: bool = False,
    environment_of: EnvironmentOf = example_environment,
) -> Manifest:
    """Raises Invalid with every problem found. `namespace` is used when the manifest names none.

    With `is_input`, it is also held to botocore's patterns and the rules for new resources. A stored manifest is not,
    so that a newer release cannot stop the repairs of a resource that AWS has accepted.
    """
    check_size(document)
    resource = identify(document, kinds, namespace)
    kind, annotations = kind_of(document, resource, kinds), annotations_of(document)
    given, annotations = with_context(document, annotations, resource.namespace, environment_of(resource.namespace))
    try:
        kind = kind.for_spec(given)
    except Invalid as invalid:
        raise Invalid(*invalid.problems, *_check_top_level(document, kind)) from None
    problems: list[Problem] = []
    try:
        policy, moved_from = read_policy(kind, annotations), read_moved_from(resource, kind, annotations)
    except Invalid as invalid:
        policy, moved_from = ManagementPolicy(observe=True), None
        problems += invalid.problems
    may_be_partial = policy.never_creates and kind.inventory is not None
    reader = SpecReader(
        resource.namespace, kinds, problems, is_of_existing=may_be_partial, checks_api_patterns=is_input
    )
    reader.refuses_functions = kind.schema.exact
    spec = _read_spec(reader, kind.schema, given)
    if at := code_path(document, kinds):
        advice = "names local files, which only `undrift apply` can package; give zipFile, or s3Bucket with s3Key"
        problems[:] = [*(each for each in problems if each.path != at), Problem(at, advice)]
    if all(problem.unknown for problem in problems):
        spec = kind.without_placeholders(kind.with_name(spec, policy.key) if policy.key else spec)
        problems += [*kind.problems(resource, spec, policy), *_in_spec(kind.check_storable(spec))]
    partial = any(each.required and name not in (spec or ()) for name, each in kind.schema.fields.items())
    if all(problem.unknown for problem in problems) and not (partial or reader.has_untyped_values):
        found = _certain(problems_across_fields(kind, spec), kind, spec)
        of_new = _certain(problems_for_create(kind, spec), kind, spec)
        # A problem with no field of its own says that something is missing.
        missing = [each for each in found if each.path == ("spec",)]
        partial = may_be_partial and bool(missing or of_new)
        problems += [each for each in found if not (may_be_partial and each in missing)]
        # A stored manifest, or one that may adopt, is held to these only if it comes to a create.
        problems += of_new if is_input and not (may_be_partial or policy.adoption) else ()
    problems += [*_check_top_level(document, kind), *_check_metadata(document, kind)]
    if errors := [problem for problem in problems if not (lenient and problem.unknown)]:
        raise Invalid(*errors)
    region, protected = annotations.get(REGION), protects(annotations)
    return Manifest(
        resource,
        kind,
        spec,
        region,
        deletion_policy(document, kinds),
        policy,
        protected,
        partial,
        tuple(problems),
        moved_from,
    )


def _read_spec(reader: SpecReader, schema: Struct, given: Json) -> Json:
    if schema.inside:
        given = {} if given.get(schema.inside) is None else given[schema.inside]
    if not reader.is_of_existing:
        return reader.read(schema, given, schema.root)
    optional = replace(schema, fields={name: replace(each, required=False) for name, each in schema.fields.items()})
    spec = reader.read(optional, given, schema.root) or {}
    # ACK leaves a required field empty where AWS does not show it, as with a function's `code: {}`.
    return {name: value for name, value in spec.items() if not (schema.fields[name].required and is_empty(value))}


def _certain(problems: list[Problem], kind: KindInfo, spec: Doc) -> list[Problem]:
    """Leave out what may be due to a `ref` in a string. The reconciler checks again, once it has the value."""
    if not problems:
        return []
    unknown = [kind.schema.fields[name] for name, value in spec.items() if has_links_in_text(value)]
    if any(each.create_only for each in unknown):
        # Such a field often says which other fields apply, as a key schema or a queue's type does.
        return []
    names = [each.name for each in unknown]
    return [each for each in problems if not any(name in each.path[1:2] or name in each.message for name in names)]


def problems_across_fields(kind: KindInfo, spec: Doc) -> list[Problem]:
    return _in_spec(kind.check(spec) if kind.check else ())


def problems_for_create(kind: KindInfo, spec: Doc) -> list[Problem]:
    """The rules that a spec breaks if it has to create its resource."""
    return _in_spec([*too_many_tags(kind, spec), *(kind.check_new(spec) if kind.check_new else ())])


def _in_spec(problems: Iterable[Problem]) -> list[Problem]:
    return [Problem(("spec", *each.path), each.message) for each in problems]


def check_size(document: Json) -> None:
    level = [document]
    for _ in range(MAX_DEPTH + 1):
        containers = [
            each.values() if isinstance(each, dict) else each for each in level if isinstance(each, (dict, list))
        ]
        if not containers:
            break
        level = [child for container in containers for child in container]
    else:
        raise Invalid(Problem((), f"the manifest is more than {MAX_DEPTH} levels deep"))
    if (size := len(canonical(document))) > MAX_BYTES:
        raise Invalid(Problem((), f"the manifest is {-(-size // 1024)} KB, and the limit is {MAX_BYTES // 1024} KB"))


def identify(document: Json, kinds: Mapping[str, KindInfo], namespace: str = DEFAULT_NAMESPACE) -> ResourceId:
    """The id that a manifest has, whatever the state of its spec."""
    if not isinstance(document, dict):
        raise Invalid(Problem((), "a manifest must be a mapping with apiVersion, kind, metadata and spec"))
    metadata = document.get("metadata")
    metadata = metadata if isinstance(metadata, dict) else {}
    kind = _kind_id(document)
    # As in Kubernetes, a cluster-scoped object's namespace is ignored.
    is_cluster_scoped = kind in kinds and kinds[kind].cluster_scoped
    namespace = DEFAULT_NAMESPACE if is_cluster_scoped else metadata.get("namespace") or namespace
    parts: dict[Path, tuple[Json, str | re.Pattern[str], str]] = {
        ("apiVersion",): (document.get("apiVersion"), r"[a-z0-9]+(\.[a-z0-9.-]+)?/\w+", f"like sqs.{GROUP}/v1alpha1"),
        ("kind",): (document.get("kind"), r"[A-Za-z0-9]+", "a word such as Queue"),
        ("metadata", "name"): (metadata.get("name"), NAME, "up to 253 letters, digits, dots, hyphens and underscores"),
        ("metadata", "namespace"): (namespace, NAMESPACE, "up to 63 lower-case letters, digits and hyphens"),
    }
    problems = [
        Problem(path, "is required" if value is None else f"must be text: {form}{_about_values(value)}")
        for path, (value, pattern, form) in parts.items()
        if not (isinstance(value, str) and re.fullmatch(pattern, value))
    ]
    if problems:
        raise Invalid(*problems)
    return ResourceId(CLUSTER if is_cluster_scoped else namespace, kind, metadata["name"])


def _about_values(value: Json) -> str:
    return f"; of the {OPENING}...}}}} values, only a var may stand here" if OPENING in str(value) else ""


def deletion_policy(document: Doc, kinds: Mapping[str, KindInfo]) -> DeletionPolicy:
    """Raises Invalid for any fault in the metadata, because it may have been meant to prevent a delete."""
    if problems := list(_check_metadata(document, kinds.get(_kind_id(document)))):
        raise Invalid(*problems)
    if observes(annotations_of(document)):
        return DeletionPolicy.RETAIN
    return DeletionPolicy(annotations_of(document).get(DELETION_POLICY, DeletionPolicy.DELETE))


def code_path(document: Json, kinds: Mapping[str, KindInfo]) -> tuple[str, str, str] | None:
    """Where a function's `spec.code.path` is, in the manifest's own spelling, if it has one."""
    kind = kinds.get(_kind_id(document)) if isinstance(document, dict) else None
    if kind is None or kind.package_field is None:
        return None
    spec = document.get("spec")
    for name, code in spec.items() if isinstance(spec, dict) else ():
        for key in code if folded(name) == kind.package_field and isinstance(code, dict) else ():
            if folded(key) == "path":
                return "spec", name, key
    return None


def _kind_id(document: Doc) -> str:
    service = str(document.get("apiVersion")).partition("/")[0].partition(".")[0]
    return f"{service}.{document.get('kind')}"


def kind_of(document: Doc, resource: ResourceId, kinds: Mapping[str, KindInfo]) -> KindInfo:
    """Raises Invalid."""
    if (kind := kinds.get(resource.kind)) is None:
        near = misspelt_kind(resource.kind, kinds)
        raise Invalid(Problem(("kind",), f"undrift has no kind {resource.kind}{near}"))
    if document["apiVersion"] != kind.api_version:
        raise Invalid(Problem(("apiVersion",), f"must be {kind.api_version}"))
    return kind


def misspelt_kind(kind_id: str, kinds: Collection[str]) -> str:
    """A suggestion, if a kind that undrift lacks is spelt almost like one that it has. Otherwise ""."""
    near = get_close_matches(kind_id.lower(), [each.lower() for each in kinds], n=1, cutoff=0.9)
    # ACK has many kinds that add a word to another's name, as DBClusterParameterGroup does.
    same = [each for each in kinds if each.lower() in near and abs(len(each) - len(kind_id)) <= 2]
    return f"; did you mean {same[0]}?" if same else ""


def _check_top_level(document: Doc, kind: KindInfo) -> Iterator[Problem]:
    in_spec = [each.name for each in kind.schema.fields.values()]
    under_spec = ["type", kind.schema.inside] if kind.schema.inside else in_spec
    for key in sorted(document.keys() - _TOP_LEVEL):
        advice = f"; it belongs under {'.'.join(kind.schema.root)}" if key in in_spec else suggestion(key, _TOP_LEVEL)
        if key not in in_spec and key.lower() in under_spec:
            advice = f"; it belongs under spec, as spec.{key.lower()}"
        yield Problem((key,), f"unknown field{advice}", unknown=True)


def annotations_of(document: Json) -> Doc:
    """Raises Invalid."""
    metadata = document.get("metadata") if isinstance(document, dict) else None
    annotations = (metadata.get("annotations") or {}) if isinstance(metadata, dict) else None
    if not isinstance(annotations, dict):
        raise Invalid(Problem(ANNOTATIONS, "expected a mapping"))
    return annotations


def _check_metadata(document: Doc, kind: KindInfo | None) -> Iterator[Problem]:
    """Metadata is never checked leniently, as a misspelt or misplaced `retain` would let a delete through."""
    metadata = document["metadata"]
    for key in metadata:
        if key not in (*_METADATA, *SERVER_METADATA):
            yield Problem(("metadata", key), f"unknown field{suggestion(key, _METADATA)}")
    for key in KNOWN:
        if isinstance(metadata.get("labels"), dict) and key in metadata["labels"]:
            yield Problem(("metadata", "labels", key), "belongs under metadata.annotations")
    yield from check_annotations(annotations_of(document), kind)
