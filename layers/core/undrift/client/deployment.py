"""A deployed stack: its tables, its settings and the clients that reach them."""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar

from botocore import exceptions

from undrift.aws.clients import Clients, shared_session
from undrift.aws.parallel import WORKERS, parallel_map
from undrift.client.errors import Unreachable
from undrift.config.names import ResourceNames
from undrift.config.policy import DeploymentPolicy
from undrift.drivers.registry import KINDS
from undrift.manifest.inventory import key_in
from undrift.model.environment import Environment
from undrift.store.canaries import SILENT_SECONDS, read_canaries
from undrift.store.desired import DesiredTable
from undrift.store.snapshot import Snapshot, read_snapshots
from undrift.store.state import STALE_SECONDS, StateTable

if TYPE_CHECKING:
    from undrift.reconciler.runtime import Runtime

T = TypeVar("T")


class Tracker(Protocol):
    """Yields the items of a long task, and may report progress after each `every` items."""

    def __call__(self, items: Iterable[T], what: str, total: int, every: int = ...) -> Iterable[T]: ...


def untracked(items: Iterable[T], what: str, total: int, every: int = 0) -> Iterable[T]:
    return items


@dataclass(frozen=True)
class Deployment:
    desired_table: DesiredTable
    state_table: StateTable
    clients: Clients
    stack: str
    hub: Environment
    code_bucket: str | None = None
    policy: DeploymentPolicy = field(default_factory=DeploymentPolicy)
    # The stack's status and outputs, from CloudFormation.
    status: str = ""
    outputs: Mapping[str, str] = field(default_factory=dict)
    workers: int = WORKERS
    track: Tracker = untracked

    @classmethod
    def find(cls, stack: str, session: Any = None) -> Self:
        """`session` is anything with botocore's `create_client`."""
        clients = Clients(session or shared_session())
        cloudformation = clients.get("cloudformation")
        try:
            (found,) = cloudformation.describe_stacks(StackName=stack)["Stacks"]
        except exceptions.ClientError as error:
            if error.response["Error"].get("Code") != "ValidationError":
                raise
            where = cloudformation.meta.region_name
            raise Unreachable(
                f"There is no stack named {stack} in {where}; run `undrift deploy`, or name yours with --stack."
            ) from None
        outputs = {each["OutputKey"]: each["OutputValue"] for each in found.get("Outputs", [])}
        if not {"DesiredTable", "StateTable"} <= outputs.keys():
            raise Unreachable(
                f"The stack {stack} ({found['StackStatus']}) has no undrift tables; "
                "let the deploy finish, or name the right stack with --stack."
            )
        dynamodb = clients.get("dynamodb")
        tables = DesiredTable(dynamodb, outputs["DesiredTable"]), StateTable(dynamodb, outputs["StateTable"])
        _, partition, _, region, account, _ = found["StackId"].split(":", 5)
        return cls(
            *tables,
            clients,
            found["StackName"],
            Environment(partition, account, region),
            outputs.get("CodeBucket"),
            DeploymentPolicy.loads(outputs.get("Install", "")),
            found["StackStatus"],
            outputs,
        )

    @property
    def runtime(self) -> "Runtime":
        """A runtime for previews, which need neither the queues nor the wait loop."""
        from undrift.config.settings import HandlerSettings
        from undrift.reconciler.runtime import Runtime

        hub = self.hub
        settings = HandlerSettings(
            hub.partition, hub.account, hub.region, self.desired_table.name, self.state_table.name, "", "", "", "", ""
        )
        return Runtime(replace(settings, policy=self.policy.for_planner(hub.account).dumps()), self.clients, KINDS)

    @property
    def names(self) -> ResourceNames:
        return ResourceNames(self.policy, self.hub)

    @property
    def history_days(self) -> int:
        """How long an entry of the history is kept. A stack of release 0.1.0 does not say, so this is its default."""
        return int(self.outputs.get("HistoryDays", 90))

    def environment_of(self, namespace: str) -> Environment:
        return self.policy.environment_of(namespace, self.hub)

    def why_stale(self) -> str | None:
        """Why statuses may be out of date. A status shows the last reconcile, so it stays green if reconciles stop."""
        now, swept = time.time(), self.state_table.swept_at()
        canaries = read_canaries(self.state_table, self.names.environments).values()
        if swept and now - swept > STALE_SECONDS:
            return f"the sweep last ran {(now - swept) / 60:.0f} minutes ago"
        if (silence := max(canary.silence(now) for canary in canaries)) > SILENT_SECONDS:
            return f"events have not come through for {silence / 60:.0f} minutes"
        return None

    def caller(self) -> str:
        """The caller's ARN, for the history. It is empty if STS fails, which must not stop a command."""
        with suppress(exceptions.BotoCoreError, exceptions.ClientError):
            return str(self.clients.get("sts").get_caller_identity()["Arn"])
        return ""

    def own_resources(self) -> set[str]:
        """The name or id of each of the stack's resources, whole and as it ends."""
        pages = self.clients.get("cloudformation").get_paginator("list_stack_resources").paginate(StackName=self.stack)
        ids = [each.get("PhysicalResourceId", "") for page in pages for each in page["StackResourceSummaries"]]
        return {*ids, *map(key_in, ids)}

    def read(self, keys: Iterable[str], what: str = "") -> list[Snapshot]:
        """`what` names the task to the tracker. Without it, the read is not tracked."""
        wanted = list(dict.fromkeys(keys))
        # BatchGetItem takes 100 keys, and each row is read with its status and its pauses.
        parts = [wanted[start : start + 32] for start in range(0, len(wanted), 32)]
        found = parallel_map(
            lambda part: read_snapshots(self.desired_table, self.state_table, part), parts, self.workers
        )
        snapshots = (each for part in found for each in part)
        return list(self.track(snapshots, what, len(wanted), every=1000) if what else snapshots)
