"""What invokes each function. The wait loop, which invokes `wake`, is a construct of its own."""

from aws_cdk import Duration
from aws_cdk import aws_events as events
from aws_cdk import aws_events_targets as targets
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from undrift.config.names import ResourceNames
from undrift.triggers.budgets import TICK_SECONDS
from undrift_cdk.handlers import Handlers
from undrift_cdk.parts import Parts

_Mapping = lambda_.CfnEventSourceMapping


class Triggers(Construct):
    """The mappings are plain resources, as the CDK's event sources would make grants of their own."""

    def __init__(
        self,
        scope: Construct,
        construct_id: str,
        *,
        names: ResourceNames,
        parts: Parts,
        handlers: Handlers,
        concurrency: int,
    ) -> None:
        super().__init__(scope, construct_id)
        _Mapping(
            self,
            "Dispatch",
            function_name=handlers.dispatch.function_name,
            event_source_arn=parts.stream,
            # LATEST can miss records while the mapping is being created or updated.
            starting_position="TRIM_HORIZON",
            batch_size=100,
            # The default, for ever, would block a shard for a day. The sweep finds whatever is given up here.
            maximum_retry_attempts=10,
            destination_config=_Mapping.DestinationConfigProperty(
                on_failure=_Mapping.OnFailureProperty(destination=parts.dead_letters)
            ),
        )
        for name, queue in (("Reconcile", parts.requests), ("Repair", parts.events)):
            _Mapping(
                self,
                name,
                function_name=handlers.reconcile.function_name,
                event_source_arn=queue,
                batch_size=10,
                # Reserving concurrency instead would fail in a new account, whose total is 10.
                scaling_config=_Mapping.ScalingConfigProperty(maximum_concurrency=concurrency),
                function_response_types=["ReportBatchItemFailures"],
            )
        # Lambda would queue a throttled sweep for six hours, and then run the backlog. The next sweep does its work.
        handlers.sweep.configure_async_invoke(max_event_age=Duration.seconds(TICK_SECONDS), retry_attempts=0)
        events.Rule(
            self,
            "Sweep",
            rule_name=names.name("sweep"),
            description="undrift: the sweep",
            schedule=events.Schedule.rate(Duration.seconds(TICK_SECONDS)),
            targets=[targets.LambdaFunction(handlers.sweep, retry_attempts=0)],
        )
