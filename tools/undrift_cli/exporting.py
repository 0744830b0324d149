"""Writing manifests out, to standard output or a folder."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from undrift.ids import CLUSTER
from undrift.manifest import identify
from undrift.problems import Invalid
from undrift.tables.snapshot import Snapshot
from undrift.values import Doc
from undrift_cli import CliError
from undrift_cli.output import warn
from undrift_cli.selection import label
from undrift_cli.viewing import as_yaml


def stored_manifests(snapshots: Iterable[Snapshot]) -> list[Doc]:
    documents = []
    for row in (each.row for each in snapshots if each.row):
        try:
            resource, document = row.document()
        except Invalid as invalid:
            warn(f"skipped {label(row.key)}: {invalid}")
            continue
        if row.delete:
            warn(f"skipped {label(row.key)}: it is being deleted")
            continue
        placed = {} if resource.namespace == CLUSTER else {"namespace": resource.namespace}
        documents.append(document | {"metadata": document["metadata"] | placed})
    return documents


def write_manifests(documents: Sequence[Doc], folder: Path | None, form: str) -> None:
    if folder is None:
        listed = {"apiVersion": "v1", "kind": "List", "items": documents}
        print(json.dumps(listed, indent=2) if form == "json" else "---\n".join(map(as_yaml, documents)).rstrip("\n"))
        return
    paths = [folder / f"{identify(each)}.{form}" for each in documents]
    if taken := [path for path in paths if path.exists()]:
        raise CliError(f"{taken[0]} exists already; nothing was written. Give a folder without these manifests.")
    for path, document in zip(paths, documents, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        # Not "w": on a file system that ignores case, two names may be one file.
        with path.open("x", encoding="utf-8") as file:
            file.write(json.dumps(document, indent=2) + "\n" if form == "json" else as_yaml(document))
    warn(f"Wrote {len(paths)} to {folder}.")
