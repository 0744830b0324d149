"""The checks of the hub's stack."""

import json
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib.metadata import version

from undrift.client.deployment import Deployment, untracked
from undrift.client.get import drifted, find_all, with_undeclared_change
from undrift.drivers.registry import KINDS
from undrift.model.problems import some_of
from undrift.model.status import UNDECLARED, WIDENS_ACCESS, condition
from undrift.model.values import Doc
from undrift.store.state import FAILING_LANE, STALE_SECONDS, TROUBLES
from undrift.triggers.health import MOST
from undrift.triggers.rounds import seconds_behind
from undrift_cli.doctor.findings import FAIL, OK, REDEPLOY, WARN, Finding, ago

_SLOW = "Look for errors and throttles of reconcile. After a large apply, wait, or raise undrift:concurrency."
_ONLY_BY_ALARM = {
    "queue-age": _SLOW,
    "event-age": _SLOW,
    "failed-wait-loops": "Read the failed execution's error, and the log of wake.",
}


def _stack(deployment: Deployment) -> Iterator[Finding]:
    status = deployment.status
    text = f"{deployment.stack} is {status}" + " (read-only)" * deployment.policy.read_only
    events = f"`aws cloudformation describe-stack-events --stack-name {deployment.stack}` says why."
    if status.endswith("FAILED") or status.startswith(("DELETE", "ROLLBACK")):
        yield Finding(FAIL, text, f"{events} Fix that, and deploy again.")
    elif "ROLLBACK" in status:
        yield Finding(WARN, text, f"The last deploy was undone. {events}")
    else:
        yield Finding(WARN, text, "Let the deploy end.") if status.endswith("PROGRESS") else Finding(OK, text)


def _version(deployment: Deployment) -> Iterator[Finding]:
    local, stack = version("undrift"), deployment.outputs.get("Version", "unknown")
    if local == stack:
        yield Finding(OK, f"the command and the stack are both {local}")
    else:
        advice = (
            f"Install undrift {stack}, or deploy {local}. Until then `validate` and `plan` may differ from the stack."
        )
        yield Finding(FAIL, f"this command is {local}, and the stack is {stack}", advice)


def _triggers(deployment: Deployment) -> Iterator[Finding]:
    lambda_, functions = deployment.clients.get("lambda"), _parts(deployment)["functions"]
    for name, expected in (("dispatch", 1), ("reconcile", 2)):
        found = lambda_.list_event_source_mappings(FunctionName=functions[name])["EventSourceMappings"]
        if len(found) < expected:
            yield Finding(FAIL, f"{name} has {len(found)} of its {expected} mappings", REDEPLOY)
        for each in found:
            text, result = f"a mapping to {name} is {each['State']}", each.get("LastProcessingResult", "")
            if each["State"] not in ("Enabled", "Updating"):
                yield Finding(
                    FAIL, text, f"Run `aws lambda update-event-source-mapping --uuid {each['UUID']} --enabled`."
                )
            elif result.startswith("PROBLEM"):
                yield Finding(FAIL, f"{text}, but says {result}", f"Read the log of {functions[name]}.")
            else:
                yield Finding(OK, text)


def _dead_letters(deployment: Deployment) -> Iterator[Finding]:
    url, name = _parts(deployment)["deadLetters"], "ApproximateNumberOfMessages"
    reply = deployment.clients.get("sqs").get_queue_attributes(QueueUrl=url, AttributeNames=[name])
    if count := int(reply["Attributes"][name]):
        advice = (
            f"Look for errors in the log of {_parts(deployment)['functions']['reconcile']}, fix the cause, and run "
            f"`aws sqs purge-queue --queue-url {url}`. The sweep makes up for lost requests."
        )
        yield Finding(FAIL, f"{count} given up", advice)
    else:
        yield Finding(OK, "none")


def _sweep(deployment: Deployment) -> Iterator[Finding]:
    last = deployment.state_table.swept_at()
    advice = f"It runs once a minute. Read the log of {_parts(deployment)['functions']['sweep']}."
    if last is None:
        yield Finding(FAIL, "it has never run", advice)
    elif (age := time.time() - last) > STALE_SECONDS:
        yield Finding(FAIL, f"it last ran {ago(age)}", advice)
    else:
        yield Finding(OK, f"it ran {ago(age)}")


def _resync(deployment: Deployment) -> Iterator[Finding]:
    """Report each service whose resyncs are behind. The longest wait is what its budget adds to the period."""
    period, now = int(_parts(deployment)["resyncSeconds"]), time.time()
    services = dict.fromkeys(kind.service for kind in deployment.policy.enabled(KINDS))
    table = deployment.state_table
    checkpoint = table.checkpoint()
    waits = {
        each: max(seconds_behind(checkpoint, each, period, now), now - (table.due_since(each.label) or now))
        for each in services
    }
    for service, wait in (behind := {each: wait for each, wait in waits.items() if wait > STALE_SECONDS}).items():
        text = f"{service.label} is {wait / 60:.0f} min behind, so the period of {period / 60:.0f} min is stretched"
        advice = (
            f"To stay within its rate limits, {service.checks_per_minute} of its resources are checked a minute in "
            "each account. Resyncs also wait for applies, and undrift:concurrency limits those of all services "
            "together. Events are not held up."
        )
        yield Finding(WARN, text, advice)
    if not behind:
        yield Finding(OK, f"every service keeps to the period of {period / 60:.0f} min")


def _alarms(deployment: Deployment) -> Iterator[Finding]:
    names = [deployment.names.name(each) for each in _parts(deployment)["alarms"]]
    alarms = deployment.clients.get("cloudwatch").describe_alarms(AlarmNames=names)["MetricAlarms"]
    for each in (each for each in alarms if each.get("StateValue") == "ALARM"):
        # The other checks see the rest as it is now, which an alarm follows only after some minutes.
        advice = _ONLY_BY_ALARM.get(each["AlarmName"].removeprefix(deployment.names.name("")))
        yield Finding(FAIL if advice else WARN, f"{each['AlarmName']} is on", advice or "See the other checks.")
    if missing := sorted(set(names) - {each["AlarmName"] for each in alarms}):
        yield Finding(FAIL, f"{', '.join(missing)} cannot be found", REDEPLOY)
    elif not all(each.get("AlarmActions") for each in alarms):
        yield Finding(WARN, "they notify nobody", "Set undrift:alarmTopicArn.")
    elif muted := " ".join(each["AlarmName"] for each in alarms if not each.get("ActionsEnabled", True)):
        yield Finding(WARN, "some are muted", f"Run `aws cloudwatch enable-alarm-actions --alarm-names {muted}`.")
    else:
        yield Finding(OK, f"all {len(alarms)} notify a topic")


def _resources(deployment: Deployment) -> Iterator[Finding]:
    troubled = {lane[1:]: deployment.state_table.due(lane, time.time(), MOST) for lane in TROUBLES}
    for word, keys in troubled.items():
        if keys:
            shown = ", ".join(sorted(keys)[:5]) + ", ..." * (len(keys) > 5)
            yield Finding(
                FAIL if word == FAILING_LANE[1:] else WARN,
                f"{len(keys)} {word}: {shown}",
                "`undrift describe` says what each one needs.",
            )
    if not any(troubled.values()):
        yield Finding(OK, "none is terminal, contested or failing")


def _drift(deployment: Deployment) -> Iterator[Finding]:
    found = find_all(replace(deployment, track=untracked), None, None)
    if keys := [each.key for each in drifted(found)]:
        yield Finding(WARN, f"{len(keys)} drifted: {some_of(keys)}", "`undrift get -A --drifted` shows the fields.")
    else:
        yield Finding(OK, f"0 drifted, of {len(found)}")
    changed = with_undeclared_change(found)
    widening = sum(condition(each.status(time.time()), UNDECLARED)["reason"] == WIDENS_ACCESS for each in changed)
    text = f"{len(changed)} with an open undeclared change"
    if changed:
        text += f" ({widening} with wider access): {some_of([each.key for each in changed])}"
        yield Finding(
            WARN, text, "`undrift get -A --undeclared` shows them. Undo each, declare it, or `undrift accept` it."
        )
    else:
        yield Finding(OK, text)


def _parts(deployment: Deployment) -> Doc:
    parts: Doc = json.loads(deployment.outputs["Parts"])
    return parts


CHECKS: dict[str, Callable[[Deployment], Iterator[Finding]]] = {
    "stack": _stack,
    "version": _version,
    "triggers": _triggers,
    "dead letters": _dead_letters,
    "sweep": _sweep,
    "resync": _resync,
    "alarms": _alarms,
    "resources": _resources,
    "drift": _drift,
}
