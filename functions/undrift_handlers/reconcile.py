"""Reconciles each resource that a batch of requests and events names."""

from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from undrift.triggers.batch import process_batch
from undrift_handlers.invocation import deadline, logger, report, runtime


# Powertools' batch processor takes messages one by one, whereas this handler merges those for one resource.
# Its event classes can only be imported all together, which would add 4% to a cold start.
@logger.inject_lambda_context
def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    for record in event["Records"]:
        # Whoever may create a mapping could otherwise feed this function forged events.
        if not runtime().settings.is_own_queue(source := record["eventSourceARN"]):
            raise PermissionError(f"{source} is not one of the stack's queues")
    bodies = {record["messageId"]: record["body"] for record in event["Records"]}
    failed = process_batch(
        runtime(), bodies, deadline(context), lambda request, result: report(request.key, request.cause, result)
    )
    return {"batchItemFailures": [{"itemIdentifier": each} for each in failed]}
