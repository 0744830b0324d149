"""The real core in one process: AWS is an emulator behind the sandbox's gateway, and time is virtual.

The stream, the rules, the hint queue and the wait loop are played here. The end-to-end tests run the deployed ones.
"""

import bisect
import io
import itertools
import json
import logging
from collections import deque
from dataclasses import dataclass
from functools import cache
from urllib.parse import urlsplit

import botocore.session
from botocore.awsrequest import AWSResponse
from moto.core.base_backend import BackendDict
from moto.events.models import EventPattern
from urllib3 import HTTPResponse

from tests.support.manifests import ACCOUNT, key_of, trust
from undrift.aws import Clients
from undrift.engine.hints import read_hints
from undrift.engine.loops import Turn
from undrift.engine.reconcile import on_hint, on_wake
from undrift.engine.runtime import Runtime, Settings
from undrift.engine.sweep import sweep
from undrift.events import event_patterns
from undrift.kinds import KINDS
from undrift.status import condition
from undrift.tables.desired import DesiredTable
from undrift.tables.snapshot import read_snapshots
from undrift.tables.state import StateTable
from undrift_sandbox.cloudtrail import Caller
from undrift_sandbox.emulators import Ministack, Moto
from undrift_sandbox.gateway import Gateway
from undrift_sandbox.wire import Request

SETTINGS = Settings(
    partition="aws",
    account=ACCOUNT,
    region="us-east-1",
    desired_table="desired",
    state_table="state",
    hint_queue="hint-queue",
    dead_letter_queue="dead-letter-queue",
    wait_loop=f"arn:aws:states:us-east-1:{ACCOUNT}:stateMachine:wait-loop",
    own_role=f"arn:aws:iam::{ACCOUNT}:role/reconciler",
    resync_seconds="3600",
)
TIMEOUT = 120
_MOTO = Moto()


class Crash(BaseException):
    """Lambda kills the process: no `except Exception` runs."""


@dataclass
class Sent:
    service: str
    operation: str
    params: dict

    @property
    def managed_write(self):
        plumbing = self.service == "dynamodb" or "Message" in self.operation or "Execution" in self.operation
        return not plumbing and not self.operation.startswith(("Get", "List", "Describe"))


@cache
def _ministack():
    return Ministack(port=9)


@cache
def _session(access_key):
    """Shared by all tests, because making clients takes longer than most tests do."""
    session = botocore.session.get_session()
    session.set_credentials(access_key, "testing")
    session.register("before-send", lambda request, **_: World.current.transmit(request))
    if access_key == "undrift":
        session.register("before-parameter-build", lambda params, context, **_: context.update(params=dict(params)))
        session.register("before-call", lambda model, context, **_: World.current.before(model, context))
        session.register("after-call", lambda context, parsed, **_: World.current.after(context, parsed))
    return session


@cache
def _clients():
    return Clients(_session("undrift"))


@cache
def _user_client(service, region):
    return _session("user").create_client(service, region_name=region)


class World(logging.Handler):
    current = None

    def __init__(self, on_ministack=()):
        super().__init__(logging.ERROR)
        self.now = 1_800_000_000.0
        self.kinds = dict(KINDS)
        self.hints = deque()
        self.loops = {}
        self.dead_letters = []
        self._timers = []
        self.sent = []
        self.errors = []
        self.rules_enabled = True
        # Each is called with a `Sent` before the call, and may raise, or return (status, reply) in AWS's place.
        self.before_hooks = []
        # Each is called with a `Sent` and the reply, which it may change.
        self.after_hooks = []
        self._on_ministack = on_ministack
        ids = itertools.count()
        self.runtime = Runtime(SETTINGS, _clients(), self.kinds, lambda: self.now, lambda: f"{next(ids):032x}")
        self._gateway = Gateway(
            self._emulate, self._caller, lambda _: None, self._publish, lambda: self.now, self._later
        )

    def __enter__(self):
        World.current = self
        BackendDict.reset()
        if self._on_ministack:
            _ministack()(Request("POST", "/_ministack/reset", {}, b""), "")
        logging.getLogger("undrift").addHandler(self)
        self._create_tables()
        self.aws("iam").create_role(RoleName="execution", AssumeRolePolicyDocument=trust())
        self.hints.clear()
        return self

    def __exit__(self, *_):
        logging.getLogger("undrift").removeHandler(self)
        assert not self.errors, "the core logged an error that the test did not expect"

    def emit(self, record):
        self.errors.append(self.format(record))

    # What a user does.

    def aws(self, service, region="us-east-1"):
        return _user_client(service, region)

    def put(self, key, **attributes):
        self.aws("dynamodb").put_item(TableName="desired", Item={"id": {"S": key}, **attributes})
        self.hint(key)

    def push(self, *documents):
        for document in documents:
            self.put(key_of(document), manifest={"S": json.dumps(document)})
        return key_of(documents[0])

    def apply(self, *documents):
        key = self.push(*documents)
        self.run()
        return key

    def ask_to_delete(self, key):
        self.mark(key, delete=True)

    def delete(self, *keys):
        for key in keys:
            self.ask_to_delete(key)
        self.run()

    def sync(self, key, recreate=False):
        self.mark(key, sync=self.runtime.new_id(), recreate=recreate)
        self.run()

    def mark(self, key, **attributes):
        DesiredTable(self.aws("dynamodb"), "desired").mark(key, **attributes)
        self.hint(key)

    def remove_row(self, key):
        self.aws("dynamodb").delete_item(TableName="desired", Key={"id": {"S": key}})
        self.hint(key)

    # What a user sees.

    def items(self, table="state"):
        return self.aws("dynamodb").scan(TableName=table)["Items"]

    def item(self, key, part):
        return self.aws("dynamodb").get_item(TableName="state", Key={"id": {"S": key}, "part": {"S": part}}).get("Item")

    def status(self, key):
        desired = DesiredTable(self.aws("dynamodb"), "desired")
        state = StateTable(self.aws("dynamodb"), "state")
        return read_snapshots(desired, state, [key])[0].status(self.now)

    def condition(self, key, type_="Ready"):
        return condition(self.status(key), type_)

    def state(self, key):
        """`Ready`, or the gravest condition that holds with its reason, as in `Terminal: AlreadyExists`."""
        status = self.status(key)
        for type_ in ("ACK.Terminal", "ACK.Recoverable"):
            if (found := condition(status, type_))["status"] == "True":
                return f"{type_[4:]}: {found['reason']}"
        ready = condition(status, "Ready")
        return "Ready" if ready["status"] == "True" else f"Waiting: {ready['reason']}"

    def writes(self):
        """The write calls made to managed services since this was last asked."""
        return [each.operation for each in self.take_writes()]

    def take_writes(self):
        sent, self.sent = self.sent, []
        return [each for each in sent if each.managed_write]

    def assert_settled(self, key):
        """Ready, with no loop left, and a forced extra pass writes nothing."""
        assert self.state(key) == "Ready", self.condition(key)["message"]
        self.writes()
        self.hint(key)
        self.run()
        assert self.writes() == []
        assert self.state(key) == "Ready"
        assert not [turn for _, turn in self.loops.values() if turn.id == key]

    # Faults.

    def fail(self, operation, code, message="refused", status=400, times=None):
        """Answer an operation with an error. Returns the function that ends this."""
        remaining = itertools.count() if times is None else iter(range(times))

        def hook(sent):
            if sent.operation == operation and next(remaining, None) is not None:
                return status, {
                    "Error": {"Code": code, "Message": message},
                    "ResponseMetadata": {"HTTPStatusCode": status},
                }
            return None

        self.before_hooks.append(hook)
        return lambda: self.before_hooks.remove(hook)

    def once(self, operation, action, after=False):
        """Do something just before, or just after, the next call of an operation."""
        hooks = self.after_hooks if after else self.before_hooks

        def hook(sent, *_):
            if sent.operation == operation:
                hooks.remove(hook)
                action()

        hooks.append(hook)

    def crash(self, operation, after=False):
        def die():
            raise Crash

        self.once(operation, die, after)

    def amend(self, operation, change):
        """Let `change` alter each successful reply. Returns the function that ends this."""

        def hook(sent, reply):
            if sent.operation == operation and "Error" not in reply:
                change(reply)

        self.after_hooks.append(hook)
        return lambda: self.after_hooks.remove(hook)

    # Scheduling.

    def hint(self, key):
        self.hints.append(json.dumps({"id": key, "cause": "test"}))

    def step(self, until=float("inf")):
        """Deliver one hint or, with none, end the earliest wait. False means that there was nothing to do."""
        try:
            if self.hints:
                for hint in read_hints(self.runtime, self.hints.popleft()):
                    on_hint(self.runtime, hint.key, self.now + TIMEOUT, by_event=hint.by_event)
                return True
            name = min(self.loops, key=lambda each: self.loops[each][0], default=None)
            if self._timers and self._timers[0][0] <= min(until, self.loops[name][0] if name else until):
                at, action = self._timers.pop(0)
                self.now = max(self.now, at)
                action()
                return True
            if name is None or self.loops[name][0] > until:
                return False
            at, turn = self.loops.pop(name)
            self.now = max(self.now, at)
            if following := on_wake(self.runtime, turn, self.now + TIMEOUT).next_turn:
                self.loops[name] = (self.now + following.seconds, following)
        except Crash:
            pass
        return True

    def run(self, seconds=30):
        """Until nothing more is due within so many seconds."""
        until = self.now + seconds
        for _ in range(2000):
            if not self.step(until):
                return
        raise AssertionError("the reconciler does not come to rest")

    def deliver_hints(self):
        while self.hints:
            self.step()

    def sweep(self):
        return sweep(self.runtime)

    def live(self, minutes):
        """Let time pass, with the sweep running."""
        for _ in range(minutes):
            end = self.now + 60
            self.sweep()
            self.run(60)
            self.now = max(self.now, end)

    def outlive_a_resync(self):
        """Like `live(61)`, with one sweep for every ten minutes. Each resource falls due on the way."""
        for _ in range(7):
            end = self.now + 600
            self.run(600)
            self.now = max(self.now, end)
            self.sweep()
        self.run()

    # The botocore boundary.

    def before(self, model, context):
        sent = context["sent"] = Sent(model.service_model.service_name, model.name, context["params"])
        answers = (hook(sent) for hook in (*self.before_hooks, self._plumbing))
        answer = next(filter(None, answers), None)
        if sent.params.get("QueueUrl") != SETTINGS.hint_queue:
            self.sent.append(sent)
        return answer and (AWSResponse("", answer[0], {}, None), answer[1])

    def after(self, context, reply):
        for hook in list(self.after_hooks):
            hook(context["sent"], reply)

    def transmit(self, prepared):
        url = urlsplit(prepared.url)
        headers = {name.lower(): v.decode() if isinstance(v, bytes) else v for name, v in prepared.headers.items()}
        body = prepared.body.read() if hasattr(prepared.body, "read") else prepared.body or b""
        target = url.path + (f"?{url.query}" if url.query else "")
        request = Request(prepared.method, target, {"host": url.netloc, **headers}, b"")
        response = self._gateway.handle(request.with_body(body.encode() if isinstance(body, str) else body))
        raw = HTTPResponse(io.BytesIO(response.body), preload_content=False)
        return AWSResponse(prepared.url, response.status, response.headers, raw)

    def _plumbing(self, sent):
        params = sent.params
        if sent.operation == "StartExecution":
            turn = Turn(**json.loads(params["input"]))
            self.loops[params["name"]] = (self.now + turn.seconds, turn)
        elif sent.operation == "StopExecution":
            self.loops.pop(params["executionArn"].rpartition(":")[2], None)
        elif params.get("QueueUrl") == SETTINGS.dead_letter_queue:
            self.dead_letters.append(params["MessageBody"])
        elif params.get("QueueUrl") == SETTINGS.hint_queue:
            self.hints.extend(entry["MessageBody"] for entry in params.get("Entries", []))
            return 200, {"Attributes": {"ApproximateNumberOfMessages": str(len(self.hints))}}
        else:
            return None
        return 200, {}

    def _later(self, seconds, action):
        bisect.insort(self._timers, (self.now + seconds, action), key=lambda timer: timer[0])

    def _emulate(self, request, service):
        return (_ministack() if service in self._on_ministack else _MOTO)(request, service)

    def _caller(self, access_key):
        return Caller("Undrift-reconcile", SETTINGS.own_role) if access_key == "undrift" else Caller()

    def _publish(self, event):
        if self.rules_enabled and matches_a_rule(event, event_patterns(self.kinds.values()).values()):
            self.hints.append(json.dumps(event))

    def _create_tables(self):
        def schema(*names):
            return [{"AttributeName": n, "KeyType": t} for n, t in zip(names, ("HASH", "RANGE"), strict=False)]

        def types(**attributes):
            return [{"AttributeName": name, "AttributeType": type_} for name, type_ in attributes.items()]

        create = self.aws("dynamodb").create_table
        create(
            TableName="desired",
            KeySchema=schema("id"),
            AttributeDefinitions=types(id="S"),
            BillingMode="PAY_PER_REQUEST",
        )
        create(
            TableName="state",
            KeySchema=schema("id", "part"),
            AttributeDefinitions=types(id="S", part="S", lane="S", due="N"),
            GlobalSecondaryIndexes=[
                {"IndexName": "due", "KeySchema": schema("lane", "due"), "Projection": {"ProjectionType": "KEYS_ONLY"}}
            ],
            BillingMode="PAY_PER_REQUEST",
        )


def matches_a_rule(event, patterns):
    """By moto's implementation of EventBridge's matching, not ours."""
    return any(EventPattern.load(json.dumps(pattern)).matches_event(event) for pattern in patterns)
