"""The commands that write the desired table."""

import sys
import uuid
from collections.abc import Sequence

from undrift.tables.desired import Row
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


def delete(deployment: Deployment, keys: Sequence[str], *, confirmed: bool, missing_ok: bool) -> list[str]:
    present = deployment.desired.get(keys)
    for key in keys:
        if key not in present and not missing_ok:
            raise not_found(key)
        if key not in present:
            say(f"{label(key)} is already gone")
    keys = [key for key in keys if key in present]
    if keys and not confirmed:
        _confirm(keys)
    for key in keys:
        deployment.desired.mark(key, delete=True)
        say(f"{label(key)} marked for deletion")
    return list(keys)


def _confirm(keys: Sequence[str]) -> None:
    """Only a person is asked. A script that runs `delete` has said what it wants, as with kubectl."""
    if not sys.stdin.isatty():
        return
    warn("This deletes from AWS, unless the deletion policy is retain:", *(f"  {key}" for key in keys))
    print("Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise CliError("Nothing was deleted.")
