"""`undrift apply`."""

import time
from typing import TYPE_CHECKING

from undrift.client.errors import UserError, refusal
from undrift_cli import Exit
from undrift_cli.options import (
    DEFAULT_TIMEOUT,
    Adopt,
    Files,
    MaxPrune,
    Namespace,
    Prune,
    PruneEverywhere,
    SetName,
    SkipUnsupported,
    Stack,
    Strict,
    Strictness,
    Timeout,
    VarFiles,
    Vars,
    Wait,
    Yes,
    connected,
)
from undrift_cli.render.output import say, warn

if TYPE_CHECKING:
    from undrift.client.changes import ChangeSet
    from undrift.client.deployment import Deployment


def apply(
    files: Files,
    wait: Wait = False,
    timeout: Timeout = DEFAULT_TIMEOUT,
    adopt: Adopt = False,
    set_name: SetName = None,
    prune: Prune = False,
    max_prune: MaxPrune = 10,
    everywhere: PruneEverywhere = False,
    yes: Yes = False,
    strict: Strict = False,
    strictness: Strictness = "strict",
    skip_unsupported: SkipUnsupported = False,
    assignments: Vars = None,
    var_files: VarFiles = None,
    namespace: Namespace = None,
    stack: Stack = None,
) -> int:
    """Check manifests, then store them. undrift makes AWS match them, and keeps it so."""
    from undrift.client.changes import Options, work_out_changes
    from undrift.client.naming import labels
    from undrift_cli.manifests.loading import load_input
    from undrift_cli.manifests.variables import read_variables
    from undrift_cli.packaging.uploading import upload, with_bucket
    from undrift_cli.render import writes

    options = Options(set_name, prune, everywhere, max_prune, namespace)
    variables = read_variables(assignments or (), var_files or ())
    given = load_input(
        files,
        namespace,
        lenient=strictness == "warn",
        adopt=adopt,
        variables=variables,
        skip_unsupported=skip_unsupported,
    )
    with connected(stack) as deployment:
        given = with_bucket(deployment, given)
        changes = work_out_changes(deployment, given.manifests, options, given.gaps, given.skipped)
        _review(deployment, changes, strict=strict)
        if not yes:
            writes.confirm_removals(changes.removals)
        upload(deployment, given.manifests)
        writes.store(deployment, changes)
        writes.remove(deployment, changes.removals, labels(changes.keys))
        if wait:
            return _wait(deployment, changes, timeout)
        writes.say_only_stored(changes, stack)
        return Exit.OK


def _review(deployment: "Deployment", changes: "ChangeSet", *, strict: bool) -> None:
    """Show what leaves the set, and raise every objection, before anything is written."""
    from undrift.client.apply import not_allowed, settings_advice
    from undrift.client.naming import labels
    from undrift_cli.render.plan import left_out

    if refused := not_allowed(deployment, changes):
        label = labels(changes.keys)
        warn(*(f"{label(key)}: {problem}" for key, problem in refused))
        raise UserError(
            f"The settings of the stack {deployment.stack} do not allow that; nothing was written.",
            *settings_advice(deployment, changes),
        )
    for removal in changes.removals:
        say(f"{removal.key} has left the set {changes.options.set_name}: {removal.consequence}")
    for line in left_out(changes):
        say(line)
    for warning in changes.warnings:
        warn(f"warning: {warning}")
    if changes.errors:
        raise refusal(changes.errors)
    if strict and changes.has_warnings:
        raise UserError("--strict allows no warnings; nothing was written.")


def _wait(deployment: "Deployment", changes: "ChangeSet", timeout: float) -> Exit:
    from undrift.client.naming import labels
    from undrift_cli.render.progress import watch

    ends, label = time.monotonic() + timeout, labels(changes.keys)
    versions = {store.key: store.version for store in changes.stores}
    code = watch(deployment, list(versions), "ready", timeout, versions=versions, label=label)
    if code or not changes.removals:
        return code
    keys = [removal.key for removal in changes.removals]
    return watch(deployment, keys, "deleted", max(0, ends - time.monotonic()), label=label, removals=changes.removals)
