"""Every command, under the task that it serves, with the summary and the examples that `--help` shows."""

from typer import Typer

from undrift_cli.commands import (
    accept,
    apply,
    delete,
    demo,
    deploy,
    describe,
    doctor,
    export,
    get,
    history,
    import_,
    pause,
    plan,
    recover,
    report,
    resume,
    rollback,
    sandbox,
    schema,
    sync,
    ui,
    unmanaged,
    validate,
    wait,
)
from undrift_cli.help import Group, Section


def add_commands(app: Typer) -> None:
    _add_changing(Section(app, "Change resources"))
    _add_inspecting(Section(app, "See what is happening"))
    _add_responding(Section(app, "Respond to drift and incidents"))
    _add_authoring(Section(app, "Write manifests"))
    _add_operating(Section(app, "Run undrift itself"))
    _add_trying(Section(app, "Try it without an AWS account"))


def _add_changing(section: Section) -> None:
    section.add(
        apply.apply,
        "Store manifests, so that undrift makes AWS match them.",
        "undrift apply -f queue.yaml --wait",
        "undrift apply -f manifests -n prod --set shop --prune --wait",
    )
    section.add(
        plan.plan,
        "Show what apply would do, and change nothing.",
        "undrift plan -f manifests",
        "undrift plan -f manifests --set shop --prune -o markdown",
    )
    section.add(
        rollback.rollback,
        "Go back to an earlier manifest, or an earlier release of a set.",
        "undrift rollback function/orders --wait",
        "undrift rollback --set shop --to 2",
    )
    section.add(
        delete.delete,
        "Delete resources from AWS, unless their manifests say retain.",
        "undrift delete queue/orders",
        "undrift delete -f manifests --wait",
    )
    section.add(
        wait.wait,
        "Wait until a resource is ready, synced or deleted.",
        "undrift wait function/orders",
        "undrift wait table/orders --for deleted --timeout 120",
    )


def _add_inspecting(section: Section) -> None:
    section.add(
        get.get,
        "List resources with their status, or print one.",
        "undrift get",
        "undrift get -A --drifted",
        "undrift get queue/orders --query status.queueURL",
    )
    section.add(
        describe.describe, "Show one resource in full, and what it is waiting for.", "undrift describe function/orders"
    )
    section.add(
        history.history,
        "Show what has happened to resources, and who caused it.",
        "undrift history queue/orders",
        "undrift history -A --since 7d --type drift,repair",
    )
    section.add(
        report.report,
        "Sum up a period's drifts and repairs, and what is open now.",
        "undrift report --since 30d > report.html",
        "undrift report -n shop -o markdown",
    )
    section.add(ui.ui, "Open a read-only console in your browser.", "undrift ui", "undrift ui --no-browser --port 8080")


def _add_responding(section: Section) -> None:
    section.add(
        pause.pause,
        "Stop undrift from changing a resource, or many.",
        'undrift pause function/orders --for 2h --reason "raising memory by hand"',
        "undrift pause --all -n prod",
    )
    section.add(
        resume.resume,
        "End a pause, after showing what would be undone.",
        "undrift resume function/orders",
        "undrift resume --all -n prod",
    )
    section.add(
        sync.sync,
        "Check a resource now, and try again what has failed.",
        "undrift sync function/orders --wait",
        "undrift sync table/orders --recreate",
    )
    section.add(
        accept.accept, "Accept a change to a setting that the manifest leaves out.", "undrift accept function/orders"
    )


def _add_authoring(section: Section) -> None:
    section.add(
        validate.validate,
        "Check manifests, without calling AWS.",
        "undrift validate -f manifests",
        "helm template ./chart | undrift validate -f -",
    )
    section.add(
        unmanaged.unmanaged,
        "List the resources that have no manifest, and who made them.",
        "undrift unmanaged",
        "undrift unmanaged bucket -o json",
    )
    section.add(
        import_.import_,
        "Write manifests for resources that exist already.",
        "undrift import --tag team=shop --dir shop",
        "undrift import queue --name 'orders-*'",
    )
    section.add(export.export, "Print the manifests that undrift has stored.", "undrift export -A --dir backup")
    section.add(
        schema.schema, "Write a JSON Schema of manifests, for editors.", "undrift schema -o undrift.schema.json"
    )


def _add_operating(section: Section) -> None:
    section.add(
        deploy.deploy,
        "Install or upgrade undrift in your AWS account.",
        "undrift deploy",
        "undrift deploy -c undrift:readOnly=true",
        allow_extra_args=True,
        ignore_unknown_options=True,
    )
    section.add(doctor.doctor, "Check that undrift works, and say how to fix what does not.", "undrift doctor")
    section.add(
        recover.recover, "Take resources back after undrift's state table was lost.", "undrift recover -A --wait"
    )


def _add_trying(section: Section) -> None:
    section.add(demo.demo, "Watch undrift undo a change, on this machine.", "undrift demo", "undrift demo --ui")
    commands = Section(Typer(), "Commands")
    commands.add(
        sandbox.up,
        "Start the sandbox, and deploy undrift into it.",
        "undrift sandbox up",
        "undrift sandbox up --dir ./sandbox -c undrift:readOnly=true",
    )
    commands.add(sandbox.env, "Print the lines that point a shell at the sandbox.", 'eval "$(undrift sandbox env)"')
    commands.add(sandbox.down, "End the sandbox, and all that is in it.", "undrift sandbox down")
    section.app.add_typer(
        commands.app,
        name="sandbox",
        cls=Group,
        help="Run an emulated AWS on this machine, with undrift deployed in it.",
        short_help="Run an emulated AWS on this machine, with undrift in it.",
        epilog='undrift sandbox up\neval "$(undrift sandbox env)"\nundrift sandbox down',
        rich_help_panel=section.title,
    )
