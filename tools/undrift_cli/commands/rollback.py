"""`undrift rollback`."""

import shlex
import sys
from typing import TYPE_CHECKING, Annotated

from typer import Option

from undrift.client.errors import UserError
from undrift.model.ids import CLUSTER, DEFAULT_NAMESPACE
from undrift_cli import Exit
from undrift_cli.options import DEFAULT_TIMEOUT, TARGET, Namespace, Stack, Timeout, Wait, Yes, connected
from undrift_cli.render.output import ask, say, warn

if TYPE_CHECKING:
    from undrift.client.deployment import Deployment
    from undrift.client.rollback import Rollback
    from undrift.client.rollback.targets import Choice

_TO = Option(min=0, metavar="N", help="A revision, or with --set a release, from `history`. [default: the previous]")


def rollback(
    target: Annotated[str | None, TARGET] = None,
    set_name: Annotated[str | None, Option("--set", metavar="NAME", help="Undo this set's last release.")] = None,
    to: Annotated[int | None, _TO] = None,
    yes: Yes = False,
    wait: Wait = False,
    timeout: Timeout = DEFAULT_TIMEOUT,
    namespace: Namespace = None,
    stack: Stack = None,
) -> int:
    """Show a plan, ask, and go back to manifests that were Ready before."""
    from undrift.client.naming import checked_namespace, key_named
    from undrift.client.rollback import work_out_rollback
    from undrift.client.rollback.targets import choose_for_row, choose_for_set
    from undrift_cli.render.progress import watch
    from undrift_cli.render.writes import say_only_stored

    if bool(target) == bool(set_name):
        raise UserError("Give either KIND/NAME or --set NAME.")
    namespace = namespace or DEFAULT_NAMESPACE
    key = key_named(target, namespace) if target else ""
    if set_name and namespace != CLUSTER:
        checked_namespace(namespace)
    with connected(stack) as deployment:
        choice = (
            choose_for_set(deployment, set_name, namespace, to) if set_name else choose_for_row(deployment, key, to)
        )
        if not choice.targets:
            return _nothing_to_do(choice, was_told_where=to is not None)
        planned = work_out_rollback(deployment, choice)
        _show(deployment, planned)
        if not yes:
            _confirm()
        again = f"--set {shlex.quote(set_name)} --to {choice.to}" if set_name else f"{target} --to {_number(choice)}"
        _store(deployment, planned, f"`undrift rollback {again} -n {namespace}`")
        versions = {store.key: store.version for store in planned.changes.stores}
        if wait:
            return watch(deployment, list(versions), "ready", timeout, versions=versions)
        say_only_stored(planned.changes, stack)
        return Exit.OK


def _number(choice: "Choice") -> int:
    return choice.targets[0].revision.number


def _nothing_to_do(choice: "Choice", *, was_told_where: bool) -> Exit:
    """It is an error unless everything already is where the user has asked for, so that a script is not misled."""
    for line in choice.left:
        say(line)
    if choice.release and (choice.is_incomplete or not was_told_where):
        raise UserError(
            f"Nothing in the set {choice.release.set_name} can go back from release {choice.last} to {choice.to}"
            + ("; --to names an earlier release." if choice.to > 1 else ".")
        )
    say("Nothing to roll back.")
    return Exit.OK


def _show(deployment: "Deployment", planned: "Rollback") -> None:
    from undrift.client.naming import label
    from undrift.client.rollback.plan import plan_rollback
    from undrift_cli.render.plan import Report, print_plan

    choice = planned.choice
    if choice.release:
        goal = f"release {choice.to}" if choice.to else "before its first release"
        say(f"The set {choice.release.set_name} goes back from release {choice.last} to {goal}.")
    for each in choice.targets:
        say(f"{label(each.row.key)} goes back to revision {each.revision.number}, Ready at {each.revision.time}")
    print_plan(Report(plan_rollback(deployment, planned.changes), notices=choice.left), "text")
    for warning in planned.warnings:
        warn(f"warning: {warning}")


def _confirm() -> None:
    if not sys.stdin.isatty():
        raise UserError("There is no terminal to ask on, so nothing was written; give --yes to roll back.")
    if not ask("Roll back?"):
        raise UserError("Nothing was rolled back.")


def _store(deployment: "Deployment", planned: "Rollback", command: str) -> None:
    from undrift.client.naming import label
    from undrift_cli.render.writes import store_with

    numbers = {each.row.key: each.revision.number for each in planned.choice.targets}
    store_with(
        planned.writer(deployment),
        planned.changes,
        lambda store: f"{label(store.key)} configured as in revision {numbers[store.key]}",
        command,
    )
