"""AWS in this process: the emulators behind the sandbox's gateway, on a virtual clock, and clients that reach them.

Every call of undrift's passes through `layers`, which is where tests watch it or make it fail.
"""

import base64
import bisect
import json
import math
import pickle
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field
from functools import cache, partial, reduce
from unittest.mock import patch

import time_machine
from botocore.exceptions import ClientError
from moto.core.base_backend import BackendDict
from moto.moto_api._internal import mock_random

from tests.support.emulators import ministack
from tests.support.manifests import ACCOUNT
from tests.support.wire import new_session, over_http
from undrift.aws.clients import Clients
from undrift.aws.deadline import calls_end_by
from undrift_sandbox.callers import Caller
from undrift_sandbox.emulators import Moto
from undrift_sandbox.gateway import Gateway

OWN_ROLE = f"arn:aws:iam::{ACCOUNT}:role/reconciler"
_ON_ITEMS = ("Item", "Items", "Query", "Scan", "Statement")
_MOTO = Moto()
# The clients, with the roles that they have assumed, outlive a test. Each gateway must know whose calls those are.
_SESSIONS = {}


@dataclass
class Sent:
    service: str
    operation: str
    params: dict
    region: str = field(default="us-east-1", compare=False)
    # Makes the call for real.
    transmit: object = field(default=None, compare=False, repr=False)

    @property
    def is_read(self):
        return self.operation.startswith(("BatchGet", "Describe", "ExecuteStatement", "Get", "List", "Query", "Scan"))

    @property
    def is_on_items(self):
        """undrift touches the items of its own tables only, and nothing of them but their items."""
        return self.service == "dynamodb" and self.operation.endswith(_ON_ITEMS)

    @property
    def is_plumbing(self):
        """It is to the stack's own tables, queues or wait loop."""
        return (
            self.is_on_items
            or self.operation == "PutEvents"
            or "Message" in self.operation
            or "Execution" in self.operation
            or (self.params.get("QueueUrl") == "request-queue")
            or self.service == "sts"
            or (self.service == "ssm" and self.params.get("Name", "").startswith("/undrift-canary/"))
        )

    @property
    def managed_write(self):
        return not (self.is_plumbing or self.is_read)

    @property
    def question(self):
        return self.service, self.region, self.operation, repr(self.params)


def error(code, message="refused", status=400):
    return {"Error": {"Code": code, "Message": message}, "ResponseMetadata": {"HTTPStatusCode": status}}


def without(reply, resources):
    """A listing as it was before these resources existed."""

    def is_new(item):
        return isinstance(item, dict) and any(each["Id"] in item.values() for each in resources)

    return {
        name: [e for e in value if not is_new(e)] if isinstance(value, list) else value for name, value in reply.items()
    }


class _Intercepted:
    """A base class of every client here. `_make_api_call` is the method that all of a client's operations call."""

    def _make_api_call(self, operation, params):
        def transmit(params):
            try:
                # A test's own calls may come from inside an invocation, and are not bound by its deadline.
                with nullcontext() if self.is_undrift else calls_end_by(math.inf, lambda: 0):
                    return super(_Intercepted, self)._make_api_call(operation, params)
            except ClientError as refusal:
                return refusal.response

        aws, meta = LocalAws.current, self.meta
        sent = Sent(meta.service_model.service_name, operation, dict(params), meta.region_name, transmit)
        reply = aws.intercept(sent) if self.is_undrift else aws.deliver(sent)
        if "Error" in reply:
            raise self.exceptions.from_code(reply["Error"].get("QueryErrorCode") or reply["Error"]["Code"])(
                reply, operation
            )
        return reply


@cache
def _clients(access_key):
    """Shared by all tests, because making clients takes longer than most tests do."""

    def intercept(base_classes, class_attributes, **_):
        base_classes.insert(0, _Intercepted)
        class_attributes["is_undrift"] = access_key == "undrift"

    session = new_session()
    session.set_credentials(access_key, "testing")
    session.register("creating-client-class", intercept)
    session.register("before-send", lambda request, **_: LocalAws.current.over_http(request))
    return Clients(session)


class LocalAws:
    current = None

    def __init__(self, on_ministack=()):
        self._now = 1_800_000_000.0
        self.timers = []
        self.clients, self.user_clients = _clients("undrift"), _clients("user")
        # The outermost first. Each takes a `Sent` and a function that passes one on, and returns the reply.
        self.layers = []
        self._on_ministack = ("dynamodb", *on_ministack)
        self._gateway = Gateway(
            self._emulate, self._caller, self._log, self.publish, lambda: self.now, self._slow_state
        )
        self._gateway._sessions = _SESSIONS
        # Replies to reads, which hold until anything happens.
        self._known = {}
        self._calendar = None
        self.cleanup = ExitStack()

    def __enter__(self):
        LocalAws.current = self
        # A back-off on the real clock would only slow the tests down.
        self.cleanup.enter_context(patch("undrift.store.dynamo.sleep"))
        BackendDict.reset()
        mock_random.seed(0)
        ministack().reset()
        return self

    def __exit__(self, *_):
        self.cleanup.close()

    @property
    def now(self):
        return self._now

    @now.setter
    def now(self, value):
        self._now = value
        if self._calendar:
            self._calendar.move_to(value)

    def share_the_clock(self):
        """Have the emulators stamp their resources with virtual time, so that a run does not depend on its speed."""
        self._calendar = self.cleanup.enter_context(time_machine.travel(self.now, tick=False))

    def aws(self, service, region="us-east-1"):
        """A user's client."""
        return self.user_clients.get(service, region)

    def later(self, seconds, action):
        bisect.insort(self.timers, (self.now + seconds, action), key=lambda timer: timer[0])

    def ring(self):
        """Let time pass until the next timer, and run it."""
        at, action = self.timers.pop(0)
        self.now = max(self.now, at)
        action()

    def publish(self, event):
        """Takes what EventBridge would."""

    def intercept(self, sent):
        return reduce(lambda inner, layer: partial(layer, proceed=inner), reversed(self.layers), self.deliver)(sent)

    def deliver(self, sent):
        """The reply of AWS itself."""
        if sent.is_on_items:
            return ask_tables(sent)
        # A function's state and the expiry of a Cloud Control request follow the clock, not a timer.
        if not sent.is_read or sent.service == "lambda" or "ResourceRequest" in sent.operation:
            return sent.transmit(sent.params)
        if sent.question not in self._known:
            self._known[sent.question] = pickle.dumps(sent.transmit(sent.params))
        return pickle.loads(self._known[sent.question])

    def over_http(self, prepared):
        return over_http(self._gateway, prepared)

    def _slow_state(self, seconds, end):
        def forget_and_end():
            self._known.clear()
            end()

        self.later(seconds, forget_and_end)

    def _log(self, call):
        if call["write"]:
            self._known.clear()

    def _emulate(self, request, service):
        emulator = ministack() if service in self._on_ministack else _MOTO
        if service != "sts":
            return emulator(request, service)
        # Every test has the same seed, and sessions outlive it. Two roles must not be given one access key.
        state = mock_random.getstate()
        mock_random.seed(request.body)
        try:
            return emulator(request, service)
        finally:
            mock_random.setstate(state)

    def _caller(self, access_key):
        return Caller("Undrift-reconcile", OWN_ROLE) if access_key == "undrift" else Caller.with_key(access_key)


def ask_tables(sent):
    """Most calls are to the two tables, so these skip HTTP. It is ministack's DynamoDB, as in the sandbox."""
    body = json.dumps(sent.params, default=lambda blob: base64.b64encode(blob).decode())
    status, text = ministack().ask_dynamodb(sent.operation, body)
    reply = json.loads(text, object_hook=lambda each: {"B": base64.b64decode(each["B"])} if "B" in each else each)
    if status == 200:
        return reply
    return reply | error(reply["__type"].rpartition("#")[2], reply.get("message") or reply.get("Message"), status)
