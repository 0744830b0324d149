"""`undrift plan`."""

from typing import Annotated, Literal

from undrift.client.errors import UserError
from undrift_cli import Exit
from undrift_cli.options import (
    OUTPUT,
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
    VarFiles,
    Vars,
    connected,
)
from undrift_cli.render.output import warn


def plan(
    files: Files,
    output: Annotated[Literal["text", "json", "markdown"], OUTPUT] = "text",
    adopt: Adopt = False,
    set_name: SetName = None,
    prune: Prune = False,
    max_prune: MaxPrune = 10,
    everywhere: PruneEverywhere = False,
    strict: Strict = False,
    strictness: Strictness = "strict",
    skip_unsupported: SkipUnsupported = False,
    assignments: Vars = None,
    var_files: VarFiles = None,
    namespace: Namespace = None,
    stack: Stack = None,
) -> int:
    """Show what `apply` would do with the same options. Nothing is written."""
    from undrift.client import plan as client
    from undrift.client.apply import settings_advice
    from undrift.client.changes import Options, work_out_changes
    from undrift_cli.manifests.loading import load_input
    from undrift_cli.manifests.variables import read_variables
    from undrift_cli.packaging.uploading import with_bucket
    from undrift_cli.render.plan import Report, print_plan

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
        changes = work_out_changes(
            deployment, with_bucket(deployment, given).manifests, options, given.gaps, given.skipped
        )
        planned = client.plan(deployment, changes.stores, changes.removals)
    print_plan(Report.of(planned, changes), output)
    for line in settings_advice(deployment, changes):
        warn(line)
    for warning in changes.warnings:
        warn(f"warning: {warning}")
    if changes.errors:
        raise UserError(*(f"{each}." for each in changes.errors), "`apply` would refuse this plan, and write nothing.")
    if strict and changes.has_warnings:
        raise UserError("--strict allows no warnings.")
    return _exit_code({each.action for each in planned})


def _exit_code(actions: set[str]) -> Exit:
    if "error" in actions:
        return Exit.ERROR
    if actions & {"conflict", "terminal"}:
        return Exit.TERMINAL
    return Exit.CHANGES if actions - {"none"} else Exit.OK
