"""`undrift get`."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from undrift.client.errors import UserError
from undrift.model.ids import DEFAULT_NAMESPACE
from undrift_cli.options import KindOrTarget, Namespace, Stack, connected
from undrift_cli.render.output import warn

if TYPE_CHECKING:
    from collections.abc import Callable

    from undrift.client.deployment import Deployment
    from undrift.client.get import Filter
    from undrift.store.snapshot import Snapshot


def get(
    target: KindOrTarget = None,
    everywhere: Annotated[bool, Option("--all-namespaces", "-A", help="List every namespace.")] = False,
    drifted: Annotated[bool, Option("--drifted", help="List only what has drifted.")] = False,
    undeclared: Annotated[bool, Option("--undeclared", help="List only what has an open undeclared change.")] = False,
    selectors: Annotated[
        list[str] | None, Option("--selector", "-l", metavar="LABELS", help="Such as team=shop,tier!=test.")
    ] = None,
    watch: Annotated[bool, Option("--watch", "-w", help="Go on, and print each change, until Ctrl-C.")] = False,
    output: Annotated[
        Literal["table", "json", "yaml"] | None, Option("--output", "-o", help="A table by default.")
    ] = None,
    expression: Annotated[
        str | None,
        Option("--query", metavar="JMESPATH", help="Print this part of the JSON. Without -o, a scalar is bare."),
    ] = None,
    namespace: Namespace = None,
    stack: Stack = None,
) -> None:
    """List resources, or show one, with status."""
    from undrift.client import get as client
    from undrift.client.naming import checked_namespace, key_named, kind_or_type, names_one
    from undrift.client.selectors import parse_selectors
    from undrift_cli.render.empty_list import why_empty
    from undrift_cli.render.progress import warn_if_stale
    from undrift_cli.render.query import Query
    from undrift_cli.render.resources import print_data, print_table

    namespace = checked_namespace(namespace or DEFAULT_NAMESPACE)
    key = key_named(target, namespace) if target and names_one(target) else None
    kind, typed = kind_or_type(None if key else target)
    if key and (drifted or undeclared or selectors):
        option = "--drifted" if drifted else "--undeclared" if undeclared else "-l"
        raise UserError(f"{option} filters a list; leave the name out.")
    if key and everywhere:
        raise UserError("A name belongs to one namespace; give -n instead of -A.")
    if expression is not None and output == "table":
        raise UserError("--query does not print a table; leave -o out, or give json or yaml.")
    if expression is not None and watch:
        raise UserError("--query prints one result; leave --watch out.")
    wanted = client.Filter(parse_selectors(selectors or ()), drifted, undeclared)
    scope = None if everywhere else namespace
    query = None if expression is None else Query(expression)

    def read(deployment: "Deployment") -> "list[Snapshot]":
        if key:
            return [each for each in deployment.read([key]) if each.row]
        return client.find_all(deployment, kind, scope, typed)

    with connected(stack) as deployment:
        if watch:
            if key:
                client.find_one(deployment, key)
            _watch(deployment, read, wanted, output or "table", with_namespace=everywhere)
            return
        unfiltered = [client.find_one(deployment, key)] if key else read(deployment)
        warn_if_stale(deployment)
        found = wanted.select(unfiltered)
        if not query and output in (None, "table"):
            if found:
                print_table(found, with_namespace=everywhere)
            else:
                warn(*why_empty(deployment, unfiltered, wanted, scope, kind))
            return
    items = [client.as_object(each) for each in found]
    document = items[0] if key else {"items": items}
    if query:
        query.show(document, output)
    else:
        print_data(document, output or "json")


def _watch(
    deployment: "Deployment",
    read: "Callable[[Deployment], list[Snapshot]]",
    wanted: "Filter",
    form: str,
    *,
    with_namespace: bool,
) -> None:
    from undrift.client.deployment import untracked
    from undrift.client.watch import updates
    from undrift_cli.render.progress import warn_if_stale
    from undrift_cli.render.watch import GrowingTable, print_events

    quiet, table, was_stale = replace(deployment, track=untracked), GrowingTable(with_namespace), False
    with suppress(KeyboardInterrupt):
        for turn, changed in enumerate(updates(lambda: read(quiet), wanted)):
            if form == "table":
                table.add(changed)
            else:
                print_events(changed, form)
            if turn == 0 and not changed:
                warn("Nothing to list yet; watching.")
            # A reconciler that has stopped changes nothing, which would look like a quiet fleet.
            was_stale = bool(deployment.why_stale()) if was_stale else warn_if_stale(deployment)
