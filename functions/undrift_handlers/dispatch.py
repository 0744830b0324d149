"""Turns changes to the desired table into reconcile requests."""

from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from undrift.triggers.requests import ReconcileRequest, send_requests
from undrift_handlers.invocation import logger, runtime


@logger.inject_lambda_context
def handler(event: dict[str, Any], context: LambdaContext) -> None:
    keys = dict.fromkeys(record["dynamodb"]["Keys"]["id"]["S"] for record in event["Records"])
    send_requests(runtime(), [ReconcileRequest(key, "the row was written") for key in keys])
