"""The sandbox's emulators, made cheaper for a process that sends them millions of calls. Their replies are the same."""

import marshal
import os
import threading
from contextvars import copy_context
from functools import cache
from types import SimpleNamespace

import moto.core.responses
import moto.core.utils

from undrift_sandbox.emulators import Ministack

# What ministack answers with the help of its event loop: by a task, a thread or a sleep.
_SERVICES_THAT_WAIT = ("", "cloudformation", "cloudtrail")
_OPERATIONS_THAT_WAIT = ("GetActivityTask", "ReceiveMessage", "StartSyncExecution", "TestState")
_READS_OF_ITEMS = ("BatchGetItem", "GetItem", "Query", "Scan")

# moto lists a class's methods anew for each request, and botocore's folders for each model.
moto.core.responses.method_names_from_class = cache(moto.core.responses.method_names_from_class)
moto.core.utils.create_loader = cache(moto.core.utils.create_loader)


def _result_of(coroutine):
    """Run a coroutine that never waits, with no event loop."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        return done.value
    coroutine.close()
    raise AssertionError("ministack waited for its event loop: add the call to those that wait, in this module")


class InlineMinistack(Ministack):
    """Answers in the caller's thread where it can. Waking the event loop's thread costs more than most calls do."""

    def __init__(self):
        super().__init__(port=9)
        # As on the event loop, one request is handled at a time.
        self._one_at_a_time = threading.RLock()
        # Replies to reads of items, which hold until anything else is asked of DynamoDB.
        self._items_read = {}

    def __call__(self, request, service):
        if _may_wait(request, service):
            return super().__call__(request, service)
        with self._one_at_a_time:
            if service == "dynamodb":
                self._items_read.clear()
            # ministack keeps the request's account and region in context variables.
            return copy_context().run(_result_of, self._handle(request))

    def ask_dynamodb(self, operation, body):
        """The status and the body of the reply, with no HTTP."""
        from ministack.services.dynamodb import handle_request

        with self._one_at_a_time:
            if known := self._items_read.get((operation, body)):
                return known
            status, _, text = _result_of(
                handle_request("POST", "/", {"x-amz-target": f"DynamoDB.{operation}"}, body, {})
            )
            if operation in _READS_OF_ITEMS:
                self._items_read[operation, body] = status, text
            else:
                self._items_read.clear()
            return status, text

    def reset(self):
        from ministack.app import _reset_all_state

        with self._one_at_a_time:
            self._items_read.clear()
            _reset_all_state()


def _may_wait(request, service):
    if service == "lambda":
        return "/invocations" in request.target
    if service == "sns":
        return b"Action=Subscribe&" in request.body
    return service in _SERVICES_THAT_WAIT or request.headers.get("x-amz-target", "").endswith(_OPERATIONS_THAT_WAIT)


@cache
def ministack():
    os.environ["LOG_LEVEL"] = "WARNING"
    try:
        emulator = InlineMinistack()
    finally:
        del os.environ["LOG_LEVEL"]
    from ministack.services import cognito, dynamodb, eks

    # These start a thread for each call, in case a trigger or a container calls back. The tests have neither.
    cognito.run_reentrant = eks.run_reentrant = _call_directly
    # The same few expressions are parsed again and again, and each update copies its item several times.
    tokens = cache(dynamodb._tokenize)
    dynamodb._tokenize = lambda expression: list(tokens(expression))
    dynamodb._condition_syntax_error = cache(dynamodb._condition_syntax_error)
    dynamodb.copy = SimpleNamespace(deepcopy=_copier(dynamodb.copy.deepcopy))
    return emulator


async def _call_directly(function, *arguments, thread_name=None):
    return function(*arguments)


def _copier(deepcopy):
    def copy(value):
        try:
            return marshal.loads(marshal.dumps(value))
        except ValueError:
            # It is more than plain data.
            return deepcopy(value)

    return copy
