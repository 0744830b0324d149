"""Hints: messages that say only "look at this resource". They may be lost, doubled or reordered."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from undrift.engine.runtime import Runtime
from undrift.events import describe_event, touched_claims
from undrift.ids import is_reserved
from undrift.values import canonical


@dataclass(frozen=True)
class Hint:
    key: str
    # For the log. Nothing is decided by it.
    cause: str
    by_event: bool = False
    delay: int = 0


class Unparsable(Exception):
    pass


def read_hints(runtime: Runtime, body: str) -> list[Hint]:
    """From one message of the queue: ours, or an event that a rule has put there."""
    try:
        message = json.loads(body)
        if "detail-type" not in message:
            key, cause = message["id"], message["cause"]
            if not (key and isinstance(key, str)):
                raise ValueError("the id is not text")
            return [] if is_reserved(key) else [Hint(key, str(cause))]
        claims = touched_claims(message, runtime.kinds, runtime.settings.own_role)
        cause = describe_event(message) if claims else ""
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise Unparsable(f"{type(error).__name__}: {error}") from error
    return [Hint(owner, cause, by_event=True) for claim in claims for owner in runtime.state.owners(claim)]


def send_hints(runtime: Runtime, hints: Sequence[Hint]) -> None:
    sqs = runtime.clients.get("sqs")
    for start in range(0, len(hints), 10):
        entries = [
            {"Id": str(i), "MessageBody": canonical({"id": hint.key, "cause": hint.cause}), "DelaySeconds": hint.delay}
            for i, hint in enumerate(hints[start : start + 10])
        ]
        if failed := sqs.send_message_batch(QueueUrl=runtime.settings.hint_queue, Entries=entries).get("Failed"):
            raise RuntimeError(f"SQS refused {len(failed)} hints: {failed[0].get('Code')}")


def dead_letter(runtime: Runtime, body: str) -> None:
    runtime.clients.get("sqs").send_message(QueueUrl=runtime.settings.dead_letter_queue, MessageBody=body)
