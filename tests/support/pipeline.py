"""The stack, with its four real handlers. The stream, the rules, the request queue and the wait loop are faked here."""

import io
import itertools
import json
import logging
import os
from collections import deque
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from unittest.mock import patch

from tests.support.broker import Broker
from tests.support.event_rules import Rules
from tests.support.local_aws import OWN_ROLE, LocalAws, Sent, ask_tables, error
from tests.support.manifests import ACCOUNT
from undrift.config.policy import DeploymentPolicy
from undrift.config.settings import HandlerSettings
from undrift.drivers.broker.transport import NoAnswer, Response
from undrift.drivers.registry import KINDS
from undrift.reconciler.resync import Resync
from undrift.reconciler.runtime import Runtime
from undrift.reconciler.wait_loop import KEYS, TURN
from undrift_handlers import dispatch, invocation, reconcile, sweep, wake

# As in the sandbox, all is allowed.
OPEN = DeploymentPolicy(
    kinds=["all"],
    role_boundary="none",
    pass_roles=["*"],
    adopt_namespaces=["*"],
    cross_namespace_references={"*": ["*"]},
    table_replicas=True,
    allow=["*"],
)
SETTINGS = HandlerSettings(
    partition="aws",
    account=ACCOUNT,
    region="us-east-1",
    desired_table="desired",
    state_table="state",
    request_queue="request-queue",
    dead_letter_queue="dead-letter-queue",
    wait_loop=f"arn:aws:states:us-east-1:{ACCOUNT}:stateMachine:wait-loop",
    own_role=OWN_ROLE,
    resync_seconds="3600",
    policy=OPEN.dumps(),
)
TIMEOUT = 120
# The invocation whose code is running.
RUNNING = ContextVar("invocation", default=None)


class Crash(BaseException):
    """Lambda kills the process: no `except Exception` runs."""


@dataclass(eq=False)
class Invocation:
    """Lambda's context object."""

    function_name: str
    aws_request_id: str
    began: float
    clock: object
    memory_limit_in_mb = 256
    invoked_function_arn = "arn"

    def get_remaining_time_in_millis(self):
        return (self.began + TIMEOUT - self.clock()) * 1000


class Pipeline(LocalAws):
    def __init__(self, on_ministack=(), **settings):
        super().__init__(on_ministack)
        self.kinds = dict(KINDS)
        # Message bodies.
        self.requests = deque()
        # By execution name: when its wait ends, and its turn.
        self.loops = {}
        # The turns of the executions that are in their task.
        self.waking = {}
        self.dead_letters, self.announced = [], []
        self.rules_enabled = True
        # What the handlers have logged, and the errors among it.
        self.log, self.errors = io.StringIO(), []
        # Each is called with an invocation that has ended, and whether it returned.
        self.on_end = []
        # Each is called with an event, whether or not a rule takes it.
        self.on_event = []
        # Each is called with the key of a resync that begins. No call tells of that, as a resync takes no lease.
        self.on_resync = []
        self._requests, ids = itertools.count(1), itertools.count()
        self.broker = Broker(self)
        self.runtime = Runtime(
            replace(SETTINGS, **settings),
            self.clients,
            self.kinds,
            lambda: self.now,
            lambda: f"{next(ids):032x}",
            self._ask_broker,
            workers=1,
        )

    def __enter__(self):
        super().__enter__()
        for module in (dispatch, invocation, reconcile, sweep, wake):
            self.cleanup.enter_context(patch.object(module, "runtime", lambda: self.runtime))
        self.cleanup.enter_context(patch.object(Resync, "finds_no_change", self._announcing(Resync.finds_no_change)))
        self.cleanup.enter_context(patch.dict(os.environ, POWERTOOLS_METRICS_DISABLED="true"))
        self.cleanup.enter_context(patch.object(invocation.logger.registered_handler, "stream", self.log))
        self.cleanup.enter_context(patch.object(logging.getLogger("undrift"), "propagate", False))
        errors = logging.Handler(logging.ERROR)
        errors.emit = lambda record: self.errors.append(errors.format(record))
        logging.getLogger("undrift").addHandler(errors)
        self.cleanup.callback(logging.getLogger("undrift").removeHandler, errors)
        for each in table_definitions():
            ask_tables(Sent("dynamodb", "CreateTable", each))
        return self

    def invoke(self, module, event, then=lambda result: None):
        name = module.__name__.rpartition(".")[2]
        context = Invocation(name, f"{name}#{next(self._requests)}", self.now, lambda: self.now)
        token = RUNNING.set(context)
        try:
            result = module.handler(event, context)
        except (Crash, Exception):
            self._ended(context, returned=False)
            raise
        finally:
            RUNNING.reset(token)
        then(result)
        self._ended(context, returned=True)
        return result

    def run_dispatch(self, keys):
        self.invoke(dispatch, {"Records": [{"dynamodb": {"Keys": {"id": {"S": key}}}} for key in keys]})

    def run_reconcile(self, bodies, source=None):
        """Returns the messages that it reports as failed."""
        source = source or f"arn:aws:sqs:{self.runtime.hub.region}:{ACCOUNT}:request-queue"
        records = [{"messageId": str(i), "body": body, "eventSourceARN": source} for i, body in enumerate(bodies)]
        failures = self.invoke(reconcile, {"Records": records})["batchItemFailures"]
        return [bodies[int(each["itemIdentifier"])] for each in failures]

    def run_wake(self, name):
        """One turn of a wait loop. If `wake` fails, the loop is left in `waking`."""
        _, turn = self.loops.pop(name)
        self.waking[name] = turn
        self.invoke(wake, TURN.encode(turn), partial(self._turned, name))

    def run_sweep(self):
        self.invoke(sweep, {})

    def enqueue(self, body, delay=0):
        self.requests.append(body)

    def row_changed(self, key):
        """What the table's stream does."""
        self.enqueue(json.dumps({"id": key, "cause": "the row was written"}))

    def publish(self, event):
        for listener in self.on_event:
            listener(event)
        rules = Rules.of(self.kinds.values(), self.runtime.policy.cloud_control_types, OWN_ROLE)
        if self.rules_enabled and rules.match(event):
            self.enqueue(json.dumps(event))

    def deliver(self, sent):
        params = sent.params
        if sent.operation == "StartExecution" and params["stateMachineArn"] == SETTINGS.wait_loop:
            self._execute(params["name"], json.loads(params["input"]))
        elif sent.operation == "StopExecution":
            for executions in (self.loops, self.waking):
                executions.pop(params["executionArn"].rpartition(":")[2], None)
        elif params.get("QueueUrl") == SETTINGS.dead_letter_queue:
            self.dead_letters.append(params["MessageBody"])
        elif params.get("QueueUrl") == SETTINGS.request_queue:
            for entry in params.get("Entries", []):
                self.enqueue(entry["MessageBody"], entry["DelaySeconds"])
            return {"Attributes": {"ApproximateNumberOfMessages": str(len(self.requests))}}
        elif sent.operation == "PutEvents":
            self.announced += params["Entries"]
            return {"FailedEntryCount": 0}
        elif sent.service == "broker":
            return sent.transmit(params)
        else:
            return super().deliver(sent)
        return {}

    def _announcing(self, finds_no_change):
        def announced(resync, deadline):
            for listener in self.on_resync:
                listener(resync.snapshot.key)
            return finds_no_change(resync, deadline)

        return announced

    def _execute(self, name, given):
        """What the state machine does first with its input."""
        if KEYS in given:
            for key in given[KEYS]:
                self.enqueue(json.dumps({"id": key, "cause": "another reconcile asked for it"}))
        else:
            turn = TURN.decode(given)
            self.loops[name] = (self.now + turn.seconds, turn)

    def _ask_broker(self, server, request, _):
        """A broker's calls go through the same layers as AWS's, and their faults are put in HTTP's terms."""

        def transmit(_):
            status, content, headers = self.broker.handle(server, request)
            refusal = error(str(status or "ReadTimeout"), status=status) if not status or status >= 300 else {}
            return {"response": Response(status, content, headers.get("Retry-After", "")), **refusal}

        params = {"path": request.path, "query": dict(request.query), "body": request.body}
        reply = self.intercept(Sent("broker", request.operation, params, transmit=transmit))
        if (code := reply.get("Error", {}).get("Code")) in ("ReadTimeout", "Unreachable"):
            raise NoAnswer(code, sent=code == "ReadTimeout")
        if "response" in reply:
            return reply["response"]
        return Response(429 if code == "Throttling" else reply["ResponseMetadata"]["HTTPStatusCode"], b"{}")

    def _turned(self, name, result):
        if self.waking.pop(name, None) and "done" not in result:
            self.loops[name] = (self.now + result["seconds"], TURN.decode(result))

    def _ended(self, context, *, returned):
        for listener in self.on_end:
            listener(context, returned)


def table_definitions():
    def schema(*names):
        return [{"AttributeName": n, "KeyType": t} for n, t in zip(names, ("HASH", "RANGE"), strict=False)]

    def table(name, keys, **attributes):
        types = [{"AttributeName": each, "AttributeType": type_} for each, type_ in attributes.items()]
        return {
            "TableName": name,
            "KeySchema": schema(*keys),
            "AttributeDefinitions": types,
            "BillingMode": "PAY_PER_REQUEST",
        }

    due = {"IndexName": "due", "KeySchema": schema("lane", "due"), "Projection": {"ProjectionType": "KEYS_ONLY"}}
    state = table("state", ("id", "part"), id="S", part="S", lane="S", due="N")
    return [table("desired", ("id",), id="S"), state | {"GlobalSecondaryIndexes": [due]}]
