"""Carrying out an apply, a rollback or a delete, with a line for each row as the progress."""

import shlex
import sys
from collections.abc import Callable, Sequence
from contextlib import closing

from undrift.client.apply import Writer
from undrift.client.changes import ChangeSet
from undrift.client.changes.removals import Removal
from undrift.client.changes.stored import PendingDelete, Store
from undrift.client.delete import Marked, mark_for_deletion
from undrift.client.deployment import Deployment
from undrift.client.errors import UserError
from undrift.client.naming import labels
from undrift.model.ids import CLUSTER, DEFAULT_NAMESPACE, namespace_of
from undrift.model.policy import Adoption
from undrift_cli.render.output import ask, say, warn


def store(deployment: Deployment, changes: ChangeSet) -> None:
    label = labels(changes.keys)
    store_with(
        Writer(deployment, changes),
        changes,
        lambda each: f"{label(each.key)} {_verb(deployment, each, label)}{_delete_note(each)}",
        "the same apply again",
    )


def store_with(writer: Writer, changes: ChangeSet, line: Callable[[Store], str], command: str) -> None:
    """`command` is what finishes the work after an interruption."""
    try:
        with closing(writer.store_all()) as stored:
            for each in stored:
                say(line(each))
    except BaseException:
        doubtful = len(writer.started) - len(writer.stored)
        warn(
            f"Stopped with {len(writer.stored)} of {len(changes.stores)} manifests stored"
            + (f", and {doubtful} more in doubt" if doubtful else "")
            + ("; nothing was pruned" if changes.removals else "")
            + f". Run {command} to finish."
        )
        raise


def say_only_stored(changes: ChangeSet, stack: str | None) -> None:
    """For a command that does not wait. This goes to standard error, so that the output stays a line for each row."""
    keys = [*(each.key for each in changes.stores if not each.is_stored), *(each.key for each in changes.removals)]
    if not keys:
        return
    command, namespaces = ["undrift", "get"], set(map(namespace_of, keys))
    if len(namespaces) > 1 or CLUSTER in namespaces:
        command.append("-A")
    elif namespaces != {DEFAULT_NAMESPACE}:
        command += ["-n", *namespaces]
    if stack:
        command += ["--stack", stack]
    warn(f"Only the manifests are stored so far. See the result with `{shlex.join(command)}`, or use --wait.")


def confirm_removals(removals: Sequence[Removal]) -> None:
    """Ask a person to confirm the removals. A script that runs `delete` is not asked, as with kubectl."""
    if not (removals and sys.stdin.isatty()):
        return
    warn("These manifests are removed:", *(f"  {each.key}: {each.consequence}" for each in removals))
    if not ask("Go ahead?"):
        raise UserError("Nothing was deleted.")


def remove(deployment: Deployment, removals: Sequence[Removal], label: Callable[[str], str]) -> None:
    changed: list[str] = []
    done = 0
    try:
        for removal, marked in mark_for_deletion(deployment, removals):
            if marked is Marked.NOT_MARKED:
                changed.append(label(removal.key))
            else:
                done += 1
                say(f"{label(removal.key)} {_removal_words(removal, marked)}")
    except BaseException:
        warn(f"Stopped with {done} of {len(removals)} marked for deletion.")
        raise
    if changed:
        raise UserError(f"Not deleted, because someone has changed it meanwhile: {', '.join(changed)}. Plan again.")


def _verb(deployment: Deployment, store: Store, label: Callable[[str], str]) -> str:
    policy = store.manifest.policy
    if store.source:
        return f"moved from {label(store.source.key)}{' (holds data)' if store.holds_data else ''}"
    if store.snapshot.row:
        return "unchanged" if store.is_stored else "configured"
    if policy.observe or deployment.policy.read_only:
        return "stored, to be observed"
    if policy.adoption:
        return "stored, to be adopted" + (" or created" if policy.adoption is Adoption.OR_CREATE else "")
    return "created"


def _delete_note(store: Store) -> str:
    data = " with its data" if store.holds_data else ""
    return {
        None: "",
        PendingDelete.CALLED_OFF: "; its delete is called off, unless AWS has only just accepted it",
        PendingDelete.TOO_LATE: f"; its delete has been accepted, so it goes{data}, and a new one is made",
    }[store.pending_delete]


def _removal_words(removal: Removal, marked: Marked) -> str:
    if marked is Marked.ALREADY_GONE:
        return "is already gone"
    plain = removal.action == "delete" and not (removal.note or removal.holds_data)
    return "marked for deletion" if plain else f"marked for deletion; {removal.consequence}"
