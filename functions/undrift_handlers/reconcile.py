"""Runs a pass for each resource that a batch of hints names."""

from typing import Any

from aws_lambda_powertools.utilities.batch import BatchProcessor, EventType, process_partial_response
from aws_lambda_powertools.utilities.batch.types import PartialItemFailureResponse
from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord
from aws_lambda_powertools.utilities.typing import LambdaContext

from undrift.engine.hints import Hint, Unparsable, dead_letter, read_hints
from undrift.engine.reconcile import on_hint
from undrift.engine.run import RESERVE_SECONDS
from undrift_handlers.invocation import count, deadline, logger, metrics, report, runtime


@logger.inject_lambda_context
@metrics.log_metrics
def handler(event: dict[str, Any], context: LambdaContext) -> PartialItemFailureResponse:
    ends = deadline(context)
    # Every message was sent before this batch began, so one pass answers all those for a resource.
    done: set[tuple[str, bool]] = set()

    def handle(record: SQSRecord) -> None:
        try:
            hints = read_hints(runtime(), record.body)
        except Unparsable as error:
            logger.error("a hint cannot be parsed", message_id=record.message_id, error=str(error))
            dead_letter(runtime(), record.body)
            return
        for hint in hints:
            if not done & {(hint.key, True), (hint.key, hint.by_event)}:
                _look(hint, ends)
                done.add((hint.key, hint.by_event))

    count("Hints", len(event["Records"]))
    processor = BatchProcessor(EventType.SQS, raise_on_entire_batch_failure=False)
    return process_partial_response(event, handle, processor, context)


def _look(hint: Hint, ends: float) -> None:
    if runtime().clock() > ends - 1.5 * RESERVE_SECONDS and runtime().poke(hint.key):
        logger.info("handed to the wait loop for lack of time", resource=hint.key, cause=hint.cause)
        return
    try:
        report(hint.key, hint.cause, on_hint(runtime(), hint.key, ends, by_event=hint.by_event))
    except Exception:
        # The batch processor reports the message as failed, and logs nothing.
        logger.exception("the hint will be delivered again", resource=hint.key, cause=hint.cause)
        raise
