"""`undrift unmanaged`."""

from typing import Annotated, Literal

from undrift.model.ids import DEFAULT_NAMESPACE
from undrift_cli import Exit
from undrift_cli.options import OUTPUT, Kind, Namespace, Stack, connected


def unmanaged(
    kind: Kind = None,
    output: Annotated[Literal["table", "json"], OUTPUT] = "table",
    namespace: Namespace = None,
    stack: Stack = None,
) -> int:
    """List the resources that no manifest claims, and who created them. Nothing is written to AWS."""
    from undrift.client.naming import checked_namespace, kind_or_type
    from undrift.client.unmanaged import find_unmanaged
    from undrift_cli.render.unmanaged import ImportCommands, print_json, print_tables

    only, typed = kind_or_type(kind)
    chosen = checked_namespace(namespace or DEFAULT_NAMESPACE)
    with connected(stack) as deployment:
        survey = find_unmanaged(deployment, chosen, only, typed)
    commands = ImportCommands(deployment.hub.region, namespace, stack)
    if output == "json":
        print_json(survey, commands)
    else:
        print_tables(survey, commands)
    return Exit.ERROR if survey.failed else Exit.OK
