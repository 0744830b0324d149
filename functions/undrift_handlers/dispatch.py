"""Turns changes to the desired table into hints."""

from typing import Any

from aws_lambda_powertools.utilities.data_classes import DynamoDBStreamEvent
from aws_lambda_powertools.utilities.typing import LambdaContext

from undrift.engine.hints import Hint, send_hints
from undrift_handlers.invocation import logger, runtime


@logger.inject_lambda_context
def handler(event: dict[str, Any], context: LambdaContext) -> None:
    changes = (record.dynamodb for record in DynamoDBStreamEvent(event).records)
    keys = dict.fromkeys(change.keys["id"] for change in changes if change)
    send_hints(runtime(), [Hint(key, "the row was written") for key in keys])
