"""The four Lambda functions, their roles and their layer. Permissions are granted in `stack`."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from aws_cdk import Duration, RemovalPolicy
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from constructs import Construct

from undrift.engine.runtime import Settings
from undrift_cdk.bundle import build_handlers, build_layer

RUNTIME = lambda_.Runtime.PYTHON_3_13
PASS_TIMEOUT = Duration.minutes(2)


class Handlers(Construct):
    def __init__(self, scope: Construct, construct_id: str, *, settings: Callable[[str], Settings]) -> None:
        """`settings` makes the handlers' settings from the ARN of the reconciler's role."""
        super().__init__(scope, construct_id)
        # Only this role may change managed resources. Its two functions share it, so their events are told by one ARN.
        self.reconciler_role = self._role("Reconciler")
        self._environment = settings(self.reconciler_role.role_arn).to_environment()
        # CDK copies an asset into the cloud assembly when it is first used, so the folder need not outlive this.
        with tempfile.TemporaryDirectory(prefix="undrift-") as scratch:
            self._code = lambda_.Code.from_asset(str(build_handlers(Path(scratch, "handlers"))))
            self._layer = lambda_.LayerVersion(
                self,
                "Core",
                code=lambda_.Code.from_asset(str(build_layer(Path(scratch, "layer")))),
                compatible_runtimes=[RUNTIME],
                description="undrift's reconcile core, Powertools and botocore",
            )
            self.dispatch = self._function("dispatch", self._role("Dispatch"), Duration.seconds(30))
            self.sweep = self._function("sweep", self._role("Sweep"), Duration.seconds(50))
            self.reconcile = self._function("reconcile", self.reconciler_role, PASS_TIMEOUT)
            self.wake = self._function("wake", self.reconciler_role, PASS_TIMEOUT)

    def _role(self, name: str) -> iam.Role:
        return iam.Role(self, f"{name}Role", assumed_by=iam.ServicePrincipal("lambda.amazonaws.com"))

    def _function(self, module: str, role: iam.Role, timeout: Duration) -> lambda_.Function:
        name = module.capitalize()
        log_group = logs.LogGroup(
            self, f"{name}Logs", retention=logs.RetentionDays.ONE_MONTH, removal_policy=RemovalPolicy.DESTROY
        )
        log_group.grant_write(role)
        return lambda_.Function(
            self,
            name,
            description=f"undrift: {module}",
            code=self._code,
            handler=f"undrift_handlers.{module}.handler",
            runtime=RUNTIME,
            architecture=lambda_.Architecture.ARM_64,
            layers=[self._layer],
            memory_size=512,
            timeout=timeout,
            role=role,
            environment=self._environment,
            log_group=log_group,
        )
