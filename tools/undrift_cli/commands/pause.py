"""`undrift pause`."""

from typing import Annotated

from typer import Option

from undrift_cli import Exit
from undrift_cli.options import TARGET, Everywhere, Namespace, Stack, Timeout, Whole, connected
from undrift_cli.render.output import say, warn


def pause(
    target: Annotated[str | None, TARGET] = None,
    duration: Annotated[
        str | None, Option("--for", metavar="TIME", help="Such as 2h. [default: until resumed]")
    ] = None,
    reason: Annotated[str, Option(metavar="TEXT", help="Why, for the status and the history.")] = "",
    whole: Whole = False,
    everywhere: Everywhere = False,
    timeout: Timeout = 180,
    namespace: Namespace = None,
    stack: Stack = None,
) -> int:
    """Stop undrift from writing, and return once no reconcile still can. Drift is still reported."""
    from undrift.client import pause as client
    from undrift.client.naming import labels

    scope = client.Scope.named(target, namespace, whole=whole, everywhere=everywhere)
    seconds = None if duration is None else client.seconds_in(duration)
    with connected(stack) as deployment:
        paused, running = client.pause(deployment, scope, seconds, reason, timeout)
    if running:
        names = running if everywhere else map(labels(running), running)
        warn(f"The pause is stored, but a reconcile of {', '.join(names)} may still write.")
        return Exit.TIMED_OUT
    say(f"{scope.words}: {paused}" if scope.key else str(paused))
    return Exit.OK
