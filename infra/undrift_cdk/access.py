"""What each handler may do within the stack. Rights over managed services are in `reconciler_policies`."""

from collections.abc import Iterator

from constructs import Construct

from undrift.config.names import ResourceNames
from undrift.config.permissions import SECRET_GRANTS
from undrift.config.roles import assumed_roles, role_groups
from undrift.drivers.registry import KINDS
from undrift.manifest.kind import Grant
from undrift.reconciler.history import SOURCE
from undrift.store.canaries import CANARIES
from undrift.store.history import LANES, PREFIX
from undrift.store.pauses import SUFFIX
from undrift.store.recoveries import ASSIGNED
from undrift.store.state import DUE_INDEX, SWEEP
from undrift_cdk.handlers import Handlers
from undrift_cdk.parts import Parts
from undrift_cdk.settings import Settings
from undrift_cdk.statements import assuming, document, grant, inline_policy, on_keys, using_key

# The rows of the desired table that the reconciler may add.
_OWN_ROWS = (f"*{SUFFIX}", f"{ASSIGNED}*")
_MANY_ROLES = "Roles to assume that are too many to list are given by their accounts and their path or name."


class Access(Construct):
    def __init__(
        self,
        scope: Construct,
        construct_id: str,
        *,
        settings: Settings,
        names: ResourceNames,
        parts: Parts,
        handlers: Handlers,
    ) -> None:
        super().__init__(scope, construct_id)
        self._settings, self._names, self._parts = settings, names, parts
        key = using_key(self, settings, "Decrypt GenerateDataKey", "dynamodb", "sqs")
        inline_policy(
            self,
            "Dispatch",
            handlers.dispatch_role,
            document(self, [*self._dispatch(), *key]),
            wildcards="IAM cannot limit dynamodb:ListStreams to a resource.",
        )
        inline_policy(
            self,
            "Sweep",
            handlers.sweep_role,
            document(self, [*self._sweep(), *key]),
            wildcards=f"The canary has the same name in every region. {_MANY_ROLES}",
        )
        # Adding a replica takes the right to write the items of any table, which must not reach the manifests.
        others = {"dynamodb:LeadingKeys": list(_OWN_ROWS)}
        no_manifests = grant(
            "dynamodb", "BatchWriteItem PutItem UpdateItem", parts.desired, ForAnyValue_StringNotLike=others
        )
        inline_policy(
            self,
            "Reconciler",
            handlers.reconciler_role,
            document(self, [*self._reconciler(), *key], deny=[no_manifests]),
            wildcards="Executions are named as they start, and manifests choose among the secrets under undrift/. "
            + _MANY_ROLES,
        )

    def _dispatch(self) -> Iterator[Grant]:
        parts = self._parts
        yield grant("dynamodb", "DescribeStream GetRecords GetShardIterator", parts.stream)
        yield grant("dynamodb", "ListStreams", "*")
        yield grant("sqs", "SendMessage", parts.requests, parts.dead_letters)

    def _sweep(self) -> Iterator[Grant]:
        parts, names = self._parts, self._names
        yield grant("sqs", "GetQueueAttributes SendMessage", parts.requests)
        yield grant("dynamodb", "BatchGetItem Scan", parts.desired, parts.state)
        yield grant("dynamodb", "Query", f"{parts.state}/index/{DUE_INDEX}")
        yield on_keys("PutItem UpdateItem", parts.state, SWEEP, CANARIES)
        yield on_keys("UpdateItem", parts.state, LANES)
        # It adds old entries to the index, and cannot change what they say or when they expire.
        yield grant(
            "dynamodb",
            "UpdateItem",
            parts.state,
            ForAllValues_StringLike={"dynamodb:LeadingKeys": [f"{PREFIX}*"]},
            ForAllValues_StringEquals={"dynamodb:Attributes": ["id", "part", "lane", "due"]},
        )
        yield writing_the_canary(names)
        others = self._settings.accounts(names.hub.account)[1:]
        yield assuming(names.role_arn("canary", each) for each in others)

    def _reconciler(self) -> Iterator[Grant]:
        parts, settings, hub = self._parts, self._settings, self._names.hub
        yield grant("sqs", "DeleteMessage GetQueueAttributes ReceiveMessage", parts.requests, parts.events)
        yield grant("sqs", "SendMessage", parts.dead_letters)
        yield grant("dynamodb", "BatchGetItem ConditionCheckItem DeleteItem", parts.desired)
        yield on_keys("PutItem", parts.desired, *_OWN_ROWS)
        yield grant(
            "dynamodb",
            "BatchGetItem ConditionCheckItem DeleteItem GetItem PartiQLSelect PutItem Query UpdateItem",
            parts.state,
        )
        yield grant("states", "StartExecution", parts.wait_loop)
        yield grant("states", "StopExecution", parts.executions)
        bus = f"arn:{{partition}}:events:{hub.region}:{{account}}:event-bus/default"
        yield grant("events", "PutEvents", bus, StringEquals={"events:source": SOURCE})
        own_role = self._names.role_arn("reconciler", hub.account)
        yield assuming(assumed_roles(settings, own_role, role_groups(settings.enabled(KINDS))))
        yield from SECRET_GRANTS
        if any(kind.package_field for kind in settings.enabled(KINDS)) and not settings.read_only:
            # Lambda reads a package from the stack's bucket as the caller.
            yield from using_key(self, settings, "Decrypt", "s3")


def writing_the_canary(names: ResourceNames) -> Grant:
    return grant("ssm", "PutParameter", f"arn:{{partition}}:ssm:*:{{account}}:parameter{names.canary}")
