"""`undrift delete`."""

from typing import Annotated

from undrift.client.errors import UserError
from undrift.model.ids import DEFAULT_NAMESPACE
from undrift_cli import Exit
from undrift_cli.options import (
    DEFAULT_TIMEOUT,
    FILES,
    TARGET,
    Namespace,
    SkipUnsupported,
    Stack,
    Timeout,
    VarFiles,
    Vars,
    Wait,
    Yes,
    connected,
)
from undrift_cli.render.output import say


def delete(
    target: Annotated[str | None, TARGET] = None,
    files: Annotated[list[str] | None, FILES] = None,
    wait: Wait = False,
    timeout: Timeout = DEFAULT_TIMEOUT,
    yes: Yes = False,
    skip_unsupported: SkipUnsupported = False,
    assignments: Vars = None,
    var_files: VarFiles = None,
    namespace: Namespace = None,
    stack: Stack = None,
) -> int:
    """Delete manifests, and their resources in AWS. A resource whose deletion policy is `retain` stays in AWS."""
    from undrift.client.delete import work_out_removals
    from undrift.client.naming import key_named, labels, not_found
    from undrift_cli.manifests.loading import load_for_deletion
    from undrift_cli.manifests.variables import read_variables
    from undrift_cli.render import writes
    from undrift_cli.render.progress import watch

    if bool(files) == bool(target):
        raise UserError("Give either KIND/NAME or -f PATH.")
    variables = read_variables(assignments or (), var_files or ())
    given = load_for_deletion(files, namespace, variables, skip_unsupported=skip_unsupported) if files else []
    keys = [key_named(target, namespace or DEFAULT_NAMESPACE)] if target else [str(each.id) for each in given]
    with connected(stack) as deployment:
        removals, label = work_out_removals(deployment, keys, given), labels(keys)
        if target and not removals:
            raise not_found(keys[0])
        found = {removal.key: removal for removal in removals}
        for key in keys:
            if key not in found:
                say(f"{label(key)} is already gone")
        if not yes:
            writes.confirm_removals(removals)
        writes.remove(deployment, removals, label)
        return watch(deployment, list(found), "deleted", timeout, removals=removals) if wait else Exit.OK
