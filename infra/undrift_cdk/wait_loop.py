"""The state machine through which all waiting is done: Wait, wake, and round again until `wake` says done."""

from aws_cdk import ArnFormat, Duration, Stack
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_stepfunctions as sfn
from aws_cdk import aws_stepfunctions_tasks as tasks
from constructs import Construct


def wait_loop_arn(stack: Stack, resource: str = "stateMachine") -> str:
    """Built from the name. The machine invokes `wake` and `wake` starts the machine, so a reference is a cycle."""
    return stack.format_arn(
        service="states", resource=resource, resource_name=_name(stack), arn_format=ArnFormat.COLON_RESOURCE_NAME
    )


def _name(stack: Stack) -> str:
    return f"{stack.stack_name[:70]}-wait-loop"


class WaitLoop(Construct):
    def __init__(self, scope: Construct, construct_id: str, *, wake: lambda_.IFunction) -> None:
        super().__init__(scope, construct_id)
        wait = sfn.Wait(self, "Wait", time=sfn.WaitTime.seconds_path("$.seconds"))
        task = tasks.LambdaInvoke(
            self, "Wake", lambda_function=wake, payload_response_only=True, retry_on_service_exceptions=False
        )
        # A pass is safe to repeat, so throttles and faults are all retried. If these run out, the sweep takes over.
        task.add_retry(
            errors=[sfn.Errors.ALL],
            interval=Duration.seconds(1),
            backoff_rate=2,
            max_attempts=8,
            max_delay=Duration.seconds(30),
            jitter_strategy=sfn.JitterType.FULL,
        )
        choice = sfn.Choice(self, "Done?").when(sfn.Condition.is_present("$.done"), sfn.Succeed(self, "Done"))
        self.machine = sfn.StateMachine(
            self,
            "Machine",
            state_machine_name=_name(Stack.of(self)),
            definition_body=sfn.DefinitionBody.from_chainable(wait.next(task).next(choice.otherwise(wait))),
        )
