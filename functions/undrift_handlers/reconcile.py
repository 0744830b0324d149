"""Runs a pass for each resource that a batch of hints names."""

from contextlib import suppress
from functools import cache
from typing import Any

from aws_lambda_powertools.utilities.batch import BatchProcessor, EventType, process_partial_response
from aws_lambda_powertools.utilities.batch.types import PartialItemFailureResponse
from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord
from aws_lambda_powertools.utilities.typing import LambdaContext

from undrift.engine.hints import Hint, Unparsable, dead_letter, honour_break_glass, read_hints
from undrift.engine.reconcile import on_hint
from undrift.engine.run import RESERVE_SECONDS
from undrift.values import Doc
from undrift_handlers.invocation import count, deadline, logger, metrics, report, runtime


@logger.inject_lambda_context
@metrics.log_metrics
def handler(event: dict[str, Any], context: LambdaContext) -> PartialItemFailureResponse:
    ends = deadline(context)
    # Every message was sent before this batch began, so one pass answers all those for a resource.
    done: set[str] = set()

    @cache
    def hints_in(body: str) -> list[Hint]:
        hints = read_hints(runtime(), body)
        for hint in hints:
            honour_break_glass(runtime(), hint)
        return hints

    # All are read first, so that a pass knows of every event, and of any pause that one of them calls for.
    events: dict[str, list[Doc]] = {}
    for each in event["Records"]:
        # It is tried again in its turn, and then reported.
        with suppress(Exception):
            for hint in hints_in(each["body"]):
                events.setdefault(hint.key, []).extend(filter(None, [hint.event]))

    def handle(record: SQSRecord) -> None:
        try:
            hints = hints_in(record.body)
        except Unparsable as error:
            logger.error("a hint cannot be parsed", message_id=record.message_id, error=str(error))
            dead_letter(runtime(), record.body)
            return
        for hint in hints:
            known = events.setdefault(hint.key, [])
            if hint.event and hint.event not in known:
                known.append(hint.event)
                done.discard(hint.key)
            if hint.key not in done:
                _look(hint, known, ends)
                done.add(hint.key)

    count("Hints", len(event["Records"]))
    processor = BatchProcessor(EventType.SQS, raise_on_entire_batch_failure=False)
    return process_partial_response(event, handle, processor, context)


def _look(hint: Hint, events: list[Doc], ends: float) -> None:
    if runtime().clock() > ends - 1.5 * RESERVE_SECONDS and runtime().poke(hint.key):
        logger.info("handed to the wait loop for lack of time", resource=hint.key, cause=hint.cause)
        return
    try:
        report(hint.key, hint.cause, on_hint(runtime(), hint.key, ends, events))
    except Exception:
        # The batch processor reports the message as failed, and logs nothing.
        logger.exception("the hint will be delivered again", resource=hint.key, cause=hint.cause)
        raise
