"""What AWS documents and the emulators lack, one module for each service. Each works in front of either emulator."""

from collections.abc import Callable
from typing import TypeAlias

from undrift_sandbox.behaviours.functions import Functions
from undrift_sandbox.behaviours.queues import Queues
from undrift_sandbox.wire import ApiCall, Request, Response

# Answers a call, usually by forwarding it and amending the emulator's response.
Behaviour: TypeAlias = Callable[[ApiCall, Callable[[Request], Response]], Response]


def behaviours(clock: Callable[[], float]) -> dict[str, Behaviour]:
    return {"lambda": Functions(clock), "sqs": Queues()}
