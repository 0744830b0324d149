"""The commands that write the desired table."""

import sys
import time
import uuid
from collections.abc import Sequence

from undrift.manifest import DeletionPolicy, deletion_policy, identify
from undrift.problems import Invalid
from undrift.status import NOT_OURS, TERMINAL, condition
from undrift.tables.desired import Row
from undrift.values import Json, canonical
from undrift_cli import CliError
from undrift_cli.deployment import Deployment
from undrift_cli.loading import Loaded
from undrift_cli.output import say, warn
from undrift_cli.selection import label, not_found


def apply(deployment: Deployment, manifests: Sequence[Loaded]) -> list[str]:
    rows = [Row.of(str(each.id), each.document, lenient=each.lenient) for each in manifests]
    stored = deployment.desired.get(row.key for row in rows)
    for row in rows:
        old = stored.get(row.key)
        if old and old.version == row.version:
            say(f"{label(row.key)} unchanged")
            continue
        deployment.desired.put(row)
        say(f"{label(row.key)} {'configured' if old else 'created'}")
    return [row.key for row in rows]


def sync(deployment: Deployment, key: str, *, recreate: bool) -> None:
    if not deployment.desired.mark(key, sync=uuid.uuid4().hex, recreate=recreate):
        raise not_found(key)
    say(f"{label(key)} will be tried again")


def delete(deployment: Deployment, keys: Sequence[str], given: Sequence[Loaded], *, confirmed: bool) -> list[str]:
    """`given` are the manifests that named the keys, if files did. Such a resource may be gone already."""
    present = {each.key: each for each in deployment.read(keys) if each.row}
    for key in keys:
        if key not in present and not given:
            raise not_found(key)
        if key not in present:
            say(f"{label(key)} is already gone")
    if present and not confirmed:
        _confirm(list(present))
    retaining = {str(each.id): each.document for each in given if _retains(each.document)}
    for key, snapshot in present.items():
        manifest = {"manifest": canonical(retaining[key])} if key in retaining else {}
        deployment.desired.mark(key, delete=True, **manifest)
        note = ""
        if condition(snapshot.status(time.time()), TERMINAL).get("reason") in NOT_OURS:
            note = "; the resource in AWS is not known to be this manifest's, and stays"
        elif manifest or (snapshot.row and _retains(snapshot.row.content)):
            note = "; the resource in AWS is retained"
        say(f"{label(key)} marked for deletion{note}")
    return list(present)


def _retains(document: Json) -> bool:
    try:
        identify(document)
        return deletion_policy(document) is DeletionPolicy.RETAIN
    except Invalid:
        return False


def _confirm(keys: Sequence[str]) -> None:
    """Only a person is asked. A script that runs `delete` has said what it wants, as with kubectl."""
    if not sys.stdin.isatty():
        return
    warn("This deletes from AWS, unless the deletion policy is retain:", *(f"  {key}" for key in keys))
    print("Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise CliError("Nothing was deleted.")
