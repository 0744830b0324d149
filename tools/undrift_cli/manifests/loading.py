"""From `-f` arguments to checked manifests. Every problem in every file is reported at once."""

import gc
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import botocore.session

from undrift.client.changes import Declared
from undrift.client.documents import stored_form
from undrift.client.errors import UserError
from undrift.client.naming import OTHER_TYPES
from undrift.drivers.registry import KINDS
from undrift.manifest.reading import deletion_policy, identify, kind_of, misspelt_kind, read_manifest
from undrift.model.ids import CLUSTER, DEFAULT_NAMESPACE, ResourceId
from undrift.model.problems import Invalid, Problem
from undrift.model.values import Doc, Json
from undrift_cli.manifests.adopting import adopting
from undrift_cli.manifests.documents import Document, Unreadable
from undrift_cli.manifests.filter import NO_MANIFEST, Gap, Skipped, filter_input
from undrift_cli.manifests.sources import Source, find_sources
from undrift_cli.manifests.variables import with_variables
from undrift_cli.packaging.local_code import Package, Packager
from undrift_cli.render.output import warn

_MOST_SHOWN = 1000


@dataclass(frozen=True)
class Loaded(Declared):
    # The document's `code` is a stand-in for this, until `uploading.with_bucket` has said where it goes.
    upload: Package | None = None
    advice: Sequence[Problem] = ()


@dataclass(frozen=True)
class Input:
    """What the `-f` arguments hold."""

    manifests: list[Loaded]
    # The locations from which manifests may have been lost, each with the reason.
    gaps: list[str] = field(default_factory=list)
    # The documents that `--skip-unsupported` has left out.
    skipped: list[ResourceId] = field(default_factory=list)
    # The kinds' own warnings, each with its file and line. A change set has these among its warnings.
    advice: list[str] = field(default_factory=list)


# Checks one document, and gives it as loaded. Raises Invalid.
_Check: TypeAlias = Callable[[ResourceId, Doc, Source], Loaded]


def load_input(
    paths: Sequence[str],
    namespace: str | None,
    *,
    lenient: bool,
    adopt: bool = False,
    variables: Mapping[str, str] | None = None,
    skip_unsupported: bool = False,
) -> Input:
    packager = Packager()

    def check(resource: ResourceId, given: Doc, source: Source) -> Loaded:
        document = stored_form(resource, given)
        if adopt:
            document = adopting(document, given.get("status"), lenient=lenient)
        packaged = packager.resolve(document, source.folder)
        try:
            manifest = read_manifest(packaged.document, KINDS, lenient=lenient, is_input=True)
        except Invalid as invalid:
            raise Invalid(*packaged.problems, *invalid.problems) from None
        if packaged.problems:
            raise Invalid(*packaged.problems)
        return Loaded(resource, packaged.document, manifest.warnings, packaged.upload, manifest.kind.advice)

    return _Loader(namespace, check, lambda given: with_variables(given, variables or {}), skip_unsupported).load(paths)


def load_for_deletion(
    paths: Sequence[str], namespace: str | None, variables: Mapping[str, str], *, skip_unsupported: bool = False
) -> list[Loaded]:
    """Load manifests, checking only their metadata, which names the resource and holds the deletion policy."""

    def check(resource: ResourceId, given: Doc, _: Source) -> Loaded:
        kind_of(given, resource, KINDS)
        deletion_policy(given, KINDS)
        return Loaded(resource, stored_form(resource, given))

    def fill(given: Json) -> Json:
        try:
            return with_variables(given, variables)
        except Invalid:
            if not isinstance(given, dict):
                raise
            return given | {"metadata": with_variables(given.get("metadata"), variables, ("metadata",))}

    return _Loader(namespace, check, fill, skip_unsupported).load(paths).manifests


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Nearly all that loading makes is kept, and the collector would go through it again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@dataclass
class _Loader:
    namespace: str | None
    check: _Check
    # Fills in a document's variables. Raises Invalid.
    fill: Callable[[Json], Json]
    skip_unsupported: bool
    loaded: list[Loaded] = field(default_factory=list)
    # The location of each document of a kind that undrift lacks.
    unsupported: dict[ResourceId, str] = field(default_factory=dict)
    first_seen: dict[ResourceId, str] = field(default_factory=dict)
    advice: list[str] = field(default_factory=list)

    @_without_garbage_collection()
    def load(self, paths: Sequence[str]) -> Input:
        errors: list[tuple[str, int, str]] = []
        gaps: dict[str, str] = {}
        files_with_objects: set[Path] = set()
        for source, each in filter_input(find_sources(paths)):
            if source.path and not isinstance(each, Gap) and each != NO_MANIFEST:
                files_with_objects.add(source.path)
            if isinstance(each, Gap):
                gaps[str(source)] = each.why
            elif isinstance(each, Skipped):
                warn(f"{source}:{each.line}: skipped {each.what}")
            elif isinstance(each, Unreadable):
                errors.append((str(source), each.line, str(each)))
            else:
                errors += [(str(source), fault.line, fault.message) for fault in each.faults]
                problems = self._take(source, each) if all(fault.contained for fault in each.faults) else []
                errors += [(str(source), each.line(problem.path), str(problem)) for problem in problems]
        _report(errors)
        self._report_unsupported()
        if errors:
            raise UserError(f"{len(errors)} problem{'s' * (len(errors) > 1)} in the manifests; nothing was written.")
        if self.unsupported and not self.skip_unsupported:
            advice = "To go on without those documents, give --skip-unsupported."
            raise UserError(f"Nothing was written. {advice} {OTHER_TYPES}")
        if not self.loaded:
            raise UserError(f"No manifests were found in {', '.join(paths)}.")
        with_objects = {up for each in files_with_objects for up in Path(os.path.normpath(each.absolute())).parents}
        for folder in (Path(each) for each in paths if each != "-" and Path(each).is_dir()):
            if Path(os.path.normpath(folder.absolute())) not in with_objects:
                gaps.setdefault(str(folder), "holds no manifest")
        reasons = [f"{location} {why}" for location, why in gaps.items()]
        return Input(self.loaded, reasons, list(self.unsupported), self.advice)

    def _report_unsupported(self) -> None:
        verdict = "Skipped the unsupported kind" if self.skip_unsupported else "Unsupported kind"
        for kind, count in sorted(Counter(each.kind for each in self.unsupported).items()):
            first = next(place for each, place in self.unsupported.items() if each.kind == kind)
            warn(f"{verdict} {kind}: {'1 document,' if count == 1 else f'{count} documents, the first'} at {first}")

    def _take(self, source: Source, document: Document) -> list[Problem]:
        problems: list[Problem] = []
        try:
            given = self.fill(document.value)
            resource = identify(given, KINDS, self.namespace or DEFAULT_NAMESPACE)
            if resource.kind not in KINDS and not _is_misspelt(resource.kind):
                self.unsupported.setdefault(resource, f"{source}:{document.line(('kind',))}")
                return []
            if self.namespace and resource.namespace not in (self.namespace, CLUSTER):
                conflict = f"is {resource.namespace}, but -n says {self.namespace}"
                problems.append(Problem(("metadata", "namespace"), conflict))
            if first := self.first_seen.get(resource):
                twice = f"{resource} is also declared at {first}; remove or rename one of them"
                problems.append(Problem(("metadata", "name"), twice))
            self.first_seen.setdefault(resource, f"{source}:{document.line(())}")
            self.loaded.append(loaded := self.check(resource, given, source))
        except Invalid as invalid:
            return [*problems, *invalid.problems]
        for each in loaded.warnings:
            warn(f"{source}:{document.line(each.path)}: warning: {each}")
        self.advice += [f"{source}:{document.line(each.path)}: warning: {each}" for each in loaded.advice]
        return problems


def _report(errors: list[tuple[str, int, str]]) -> None:
    for name, line, message in sorted(errors)[:_MOST_SHOWN]:
        warn(f"{name}:{line}: {message}")
    if len(errors) > _MOST_SHOWN:
        warn(f"... and {len(errors) - _MOST_SHOWN} more")


def _is_misspelt(kind_id: str) -> bool:
    """A kind of another AWS service is no slip of the pen, even if ecs.Cluster is one letter from eks.Cluster."""
    if not misspelt_kind(kind_id, KINDS):
        return False
    service = kind_id.partition(".")[0]
    is_supported = any(each.startswith(f"{service}.") for each in KINDS)
    return is_supported or service not in botocore.session.get_session().get_available_services()
