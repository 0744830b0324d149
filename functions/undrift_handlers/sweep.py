"""Runs the sweep, on a schedule."""

from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from undrift.engine.sweep import sweep
from undrift_handlers.invocation import count, logger, metrics, runtime


@logger.inject_lambda_context
@metrics.log_metrics
def handler(event: dict[str, Any], context: LambdaContext) -> None:
    count("SweepHints", len(sweep(runtime())))
