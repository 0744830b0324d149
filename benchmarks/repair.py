"""The calls of one function's repair on the deployed stack, in the sandbox, where an update lasts 0.8 seconds."""

import json
import tempfile
import time
from pathlib import Path

from benchmarks.measuring import show
from benchmarks.peers import drift_event
from tests.support.manifests import ROLE_ARN, function, trust
from tests.support.sandbox import eventually, running_sandbox


def run(_):
    with tempfile.TemporaryDirectory() as scratch, running_sandbox(Path(scratch)) as sandbox:
        # The call log does not tell the sweep's calls from the repair's.
        sandbox.aws("events").disable_rule(Name="Undrift-sweep")
        sandbox.aws("iam").create_role(RoleName=ROLE_ARN.rpartition("/")[2], AssumeRolePolicyDocument=trust())
        sandbox.apply(function("late", timeout=9), function("early", timeout=9))
        for name, when in (("late", "after"), ("early", "before")):
            service, own = _repair(sandbox, name, is_event_late=name == "late")
            show(f"the event comes {when} the change has ended: service calls", service)
            show(f"the event comes {when} the change has ended: undrift's own calls", own, 12)


def _repair(sandbox, name, *, is_event_late):
    """The sandbox delivers an event at once. For a late one, the rule is off and the event is sent by hand."""
    lambda_, events = sandbox.aws("lambda"), sandbox.aws("events")

    def configuration():
        return lambda_.get_function_configuration(FunctionName=name)

    (events.disable_rule if is_event_late else events.enable_rule)(Name="Undrift-lambda")
    sandbox.quiet()
    began = time.time()
    lambda_.update_function_configuration(FunctionName=name, Timeout=1)
    if is_event_late:
        eventually(lambda: configuration()["LastUpdateStatus"] == "Successful")
        event = json.dumps(drift_event(name))
        sandbox.aws("sqs").send_message(QueueUrl=sandbox.queue_url("Undrift-HintsEvents"), MessageBody=event)
    eventually(lambda: configuration()["Timeout"] == 9)
    sandbox.quiet()
    services = [each["service"] for each in sandbox.calls(began, by="undrift")]
    return services.count("lambda"), sum(each in ("dynamodb", "events", "stepfunctions") for each in services)
