"""`undrift resume`."""

import shlex
from typing import TYPE_CHECKING, Annotated

from undrift.client.errors import UserError
from undrift.model.ids import namespace_of
from undrift_cli.options import TARGET, Everywhere, Namespace, Stack, Whole, Yes, connected
from undrift_cli.render.output import ask, say, warn

if TYPE_CHECKING:
    from undrift.client.plan import Planned
    from undrift.store.pauses import Pause


def resume(
    target: Annotated[str | None, TARGET] = None,
    whole: Whole = False,
    everywhere: Everywhere = False,
    yes: Yes = False,
    namespace: Namespace = None,
    stack: Stack = None,
) -> None:
    """Show what would be undone, ask, and end a pause."""
    from undrift.client import pause as client
    from undrift.client.naming import labels

    scope = client.Scope.named(target, namespace, whole=whole, everywhere=everywhere)
    with connected(stack) as deployment:
        rows = scope.rows(deployment)
        if not client.is_paused(deployment, scope):
            if scope.key and (wider := client.pauses_of(deployment, rows).get(scope.key)):
                command = _command_to_end(wider, scope.key, stack)
                raise UserError(f"{scope.words} has no pause of its own, but {wider}; `{command}` ends that pause.")
            say(f"{scope.words} is not paused")
            return
        is_pending = _show_pending(client.plan_resume(deployment, rows))
        if is_pending and not yes and not ask("Resume, and let undrift do this?"):
            raise UserError(f"{scope.words} stays paused; give --yes to resume without being asked.")
        client.resume(deployment, scope, rows)
        say(f"{scope.words} resumed")
        label = labels(row.key for row in rows)
        for key, other in client.pauses_of(deployment, rows).items():
            warn(f"{label(key)} is still held: {other}")


def _command_to_end(wider: "Pause", key: str, stack: str | None) -> str:
    from undrift.store.pauses import EVERYTHING

    options = ["-A"] if wider.id == EVERYTHING else ["--all", "-n", namespace_of(key)]
    return shlex.join(["undrift", "resume", *options, *(["--stack", stack] if stack else [])])


def _show_pending(planned: "list[Planned] | None") -> bool:
    """Returns whether undrift may have something to do."""
    from undrift_cli.render.plan import Report, print_plan

    if planned is None:
        warn("What would be undone cannot be shown without the stack's planner policy.")
        return True
    if is_pending := any(each.action not in ("none", "drift") for each in planned):
        print_plan(Report(planned), "text")
    return is_pending
