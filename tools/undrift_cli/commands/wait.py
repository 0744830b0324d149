"""`undrift wait`."""

from typing import Annotated, Literal

from typer import Option

from undrift.model.ids import DEFAULT_NAMESPACE
from undrift_cli.options import DEFAULT_TIMEOUT, Namespace, Stack, Target, Timeout, connected


def wait(
    target: Target,
    goal: Annotated[Literal["ready", "synced", "deleted"], Option("--for", help="The state to wait for.")] = "ready",
    timeout: Timeout = DEFAULT_TIMEOUT,
    namespace: Namespace = None,
    stack: Stack = None,
) -> int:
    """Wait until a resource is ready, synced or deleted."""
    from undrift.client.naming import key_named
    from undrift_cli.render.progress import watch

    key = key_named(target, namespace or DEFAULT_NAMESPACE)
    with connected(stack) as deployment:
        return watch(deployment, [key], goal, timeout)
