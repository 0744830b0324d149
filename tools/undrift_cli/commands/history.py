"""`undrift history`."""

import time
from typing import Annotated, Literal

from typer import Option

from undrift.client.errors import UserError
from undrift.model.ids import DEFAULT_NAMESPACE
from undrift_cli.options import OUTPUT, Everywhere, KindOrTarget, Namespace, Stack, connected
from undrift_cli.render.output import warn


def history(
    target: KindOrTarget = None,
    everywhere: Everywhere = False,
    since: Annotated[
        str | None, Option(metavar="AGE|TIME", help="Such as 7d, 12h, 30m, 2026-01-31 or 2026-01-31T09:00:00Z.")
    ] = None,
    type_names: Annotated[
        list[str] | None, Option("--type", metavar="TYPE", help="Such as drift or drift,repair. Repeatable.")
    ] = None,
    output: Annotated[Literal["table", "json", "csv"], OUTPUT] = "table",
    namespace: Namespace = None,
    stack: Stack = None,
) -> None:
    """Show each apply, drift, repair, undeclared change, failure and pause, and who caused it."""
    from undrift.client import history as client
    from undrift.client.naming import checked_namespace, key_named, kind_named, names_one
    from undrift.client.revisions import numbered_history
    from undrift_cli.render.history import print_fleet_history, print_history

    namespace = checked_namespace(namespace or DEFAULT_NAMESPACE)
    key = key_named(target, namespace) if target and names_one(target) else None
    kind = kind_named(target) if target and not key else None
    if key and everywhere:
        raise UserError("A name belongs to one namespace; give -n instead of -A.")
    start = 0 if since is None else client.parse_since(since, time.time())
    types = client.types_named(type_names or ())
    with connected(stack) as deployment:
        if key:
            entries, revisions = numbered_history(deployment, key)
            is_filtered = bool(since or types)
            print_history(client.matching(entries, start, types), revisions, output, is_filtered=is_filtered)
            return
        entries = client.fleet_history(
            deployment, since=start, namespace=None if everywhere else namespace, types=types, kind=kind
        )
        print_fleet_history(entries, output, None if everywhere else namespace)
        if why := client.why_incomplete(deployment):
            warn(f"warning: {why}.")
