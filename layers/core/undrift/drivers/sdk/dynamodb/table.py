"""`dynamodb.Table`. Its read, facets and checks are in the modules beside this one."""

from dataclasses import replace

from undrift.aws.api import Api, Call
from undrift.config.permissions import using_keys_through
from undrift.drivers.sdk import dynamodb
from undrift.drivers.sdk.declaration import Blocked, SdkKind
from undrift.drivers.sdk.dynamodb import (
    CAPACITY,
    ENCRYPTION,
    INDEXES,
    KEY,
    LIMITS,
    PROTECTION,
    STREAM,
    capacity,
    replicas,
    scaling,
    settings,
)
from undrift.drivers.sdk.dynamodb.checks import check, check_new
from undrift.drivers.sdk.dynamodb.settings import BACKUPS, RECOVERY, TTL
from undrift.drivers.sdk.error_rules import OnError, Verdict
from undrift.drivers.sdk.facets import creating_linked_roles, putting, using_keys
from undrift.drivers.sdk.identity import Named
from undrift.drivers.sdk.kms import key_id
from undrift.drivers.sdk.origin import Origin
from undrift.drivers.sdk.tagging import Tagging
from undrift.drivers.services import DYNAMODB
from undrift.manifest.inventory import listed
from undrift.manifest.kind import Events, Grant, OptIn
from undrift.model.observed import Observed
from undrift.model.tags import TAGS, tag_list
from undrift.model.values import Doc, pick
from undrift.schema import policies
from undrift.schema.shapes import Rule
from undrift.schema.types import KEEP, ListOf, Pattern, Reference, Scalar, one_of

_LOCAL = "LocalSecondaryIndexes"
_NAME = Pattern(r"[\w.-]{3,255}", "3 to 255 letters, digits, dots, hyphens and underscores")
_INVALID = ("ValidationException",)
# `check` refuses a 0 that is no placeholder.
_UNITS = Rule(type=Scalar("integer", minimum=0), default=KEEP)
_LISTED = listed("tableName", "ListTables", "TableNames")
_NEEDS_SCALING = (
    "DynamoDB adds replicas only to a table that is PAY_PER_REQUEST, or whose write capacity, and that of each global "
    "index, has an Application Auto Scaling policy; change spec.billingMode, or add a ScalableTarget and a "
    "ScalingPolicy for each"
)


def _create(spec: Doc) -> Doc:
    parts = {
        INDEXES: [capacity.for_create(each) for each in spec.get(INDEXES, ())],
        _LOCAL: [capacity.for_create(each) for each in spec.get(_LOCAL, ())],
        STREAM: settings.stream_parameter(spec.get(STREAM, {})),
        ENCRYPTION: settings.encryption_parameter(spec.get(ENCRYPTION, {})),
        TAGS: tag_list(spec[TAGS]),
    }
    return capacity.for_create(spec | parts)


def _delete(_: Api, table: Observed) -> list[Call]:
    if table.spec[PROTECTION]:
        raise Blocked("deletion protection is on, and undrift never turns it off to delete; turn it off in DynamoDB")
    # DeleteTable deletes only this region's copy, so owned replicas go first. Anyone else's replicas are left alone.
    return replicas.removals(table)[:1] or [Call("DeleteTable", table.handle)]


def _event_keys(request: Doc, _: Doc) -> list[str]:
    given = pick(request, ("tableName", "resourceArn", "targetTableName")).values()
    return [str(each).split(":table/")[-1].partition("/")[0] for each in given]


KIND = SdkKind(
    service=DYNAMODB,
    name="Table",
    identity=Named("TableName", creation_id="TableDescription.TableId"),
    arns=("table/*",),
    actions={scaling.READ: f"{scaling.SERVICE}:{scaling.READ}"},
    origin=Origin(
        also_creates=("RestoreTableFromBackup", "RestoreTableToPointInTime"),
        replica_regions=lambda table: [each["RegionName"] for each in table.spec.get(dynamodb.REPLICAS) or ()],
    ),
    inventory=replace(_LISTED, reads=(*_LISTED.reads, scaling.READ)),
    scaled_paths=scaling.scaled_paths,
    scalable=scaling.scalable,
    read=dynamodb.read,
    reads=("DescribeTable", "ListTagsOfResource"),
    creates="CreateTable",
    create=_create,
    delete=_delete,
    deletes=("DeleteTable", "UpdateTable"),
    # What is quick and guards the data comes first. Replicas must be gone before their stream can go.
    facets=(
        Tagging(arn_as="ResourceArn").facet,
        settings.POLICY_FACET,
        putting("deletion protection", (PROTECTION,), "UpdateTable"),
        settings.BACKUPS_FACET,
        settings.TTL_FACET,
        settings.INSIGHTS_FACET,
        capacity.CAPACITY_FACET,
        settings.ENCRYPTION_FACET,
        putting("table class", ("TableClass",), "UpdateTable", slow=True),
        capacity.ATTRIBUTES_FACET,
        capacity.INDEXES_FACET,
        replicas.REPLICAS_FACET,
        settings.STREAM_FACET,
    ),
    rules={
        "TableName": Rule(pattern=_NAME, create_only=True),
        "KeySchema": Rule(required=True, ordered=True, create_only=True),
        dynamodb.ATTRIBUTES: Rule(required=True, default=KEEP),
        _LOCAL: Rule(create_only=True),
        INDEXES: Rule(only=("IndexName", "KeySchema", "Projection", CAPACITY, LIMITS), patched=True),
        **{f"{name}.IndexName": Rule(pattern=_NAME) for name in (_LOCAL, INDEXES)},
        **{f"{name}.KeySchema": Rule(ordered=True) for name in (_LOCAL, INDEXES)},
        **{f"{name}.Projection.ProjectionType": Rule(required=True) for name in (_LOCAL, INDEXES)},
        dynamodb.MODE: Rule(default=dynamodb.PROVISIONED),
        **{f"{at}{CAPACITY}.{name}": _UNITS for at in ("", f"{INDEXES}.") for name in dynamodb.UNITS},
        **{f"{at}{LIMITS}.{name}": Rule(default=-1) for at in ("", f"{INDEXES}.") for name in dynamodb.UNLIMITED},
        "TableClass": Rule(default=dynamodb.STANDARD),
        PROTECTION: Rule(default=False),
        f"{STREAM}.StreamEnabled": Rule(required=False, default=False),
        f"{STREAM}.StreamViewType": Rule(default=KEEP),
        f"{ENCRYPTION}.Enabled": Rule(default=False),
        f"{ENCRYPTION}.SSEType": Rule(type=one_of("KMS"), default=KEEP),
        f"{ENCRYPTION}.{KEY}": Rule(
            normalize=key_id,
            default=settings.MANAGED_KEY,
            reference=Reference("kmsMasterKeyRef", "kms.Key"),
        ),
        settings.POLICY: Rule(type=policies.POLICY, grants_access=True),
        TTL: Rule(shape="UpdateTimeToLive.TimeToLiveSpecification"),
        f"{TTL}.Enabled": Rule(required=False, default=False),
        f"{TTL}.AttributeName": Rule(required=False, default=KEEP),
        BACKUPS: Rule(shape="UpdateContinuousBackups.PointInTimeRecoverySpecification", only=(RECOVERY,)),
        # Turning recovery off erases the backups.
        f"{BACKUPS}.{RECOVERY}": Rule(required=False, default=False, disruptive=lambda _, found: bool(found)),
        # ACK takes the action's name or the state's.
        settings.INSIGHTS: Rule(
            type=one_of("ENABLED", "DISABLED", "ENABLE", "DISABLE"),
            normalize=lambda value: value.removesuffix("D"),
            default="DISABLED",
        ),
        dynamodb.REPLICAS: Rule(
            name="tableReplicas", type=ListOf(replicas.REPLICA, patched=True), disruptive=replicas.deletes_one
        ),
    },
    errors=(
        OnError(("ResourceInUseException", "ContinuousBackupsUnavailableException"), Verdict.WAIT),
        # Work that is going on, and the hour between two changes of the time to live.
        OnError(
            _INVALID,
            Verdict.WAIT,
            message_contains=(
                "must be ACTIVE",
                "in UPDATING state",
                "while the replica is being",
                "modified multiple times",
            ),
        ),
        # The read was older than a change, and the next will tell what is left to do.
        OnError(
            _INVALID,
            Verdict.WAIT,
            message_contains=(
                *(
                    "will not change",
                    "already has an enabled stream",
                    "no stream to disable",
                    "is already encrypted",
                    "is already enabled",
                ),
                *(
                    "is already disabled",
                    "active on a different",
                    "index which already exists",
                    "not part of the global",
                ),
            ),
        ),
        # These end a day after a replica was added, and once the replicas have gone.
        OnError(
            _INVALID, Verdict.RETRY, message_contains=("acted as a source region", "Disabling Stream is not allowed")
        ),
        # A key or a principal may be in the same apply, and a replica that was removed may still be being deleted.
        OnError(
            _INVALID,
            Verdict.RETRY,
            message_contains=("KMS validation error", "Invalid principal", "already existed as tables"),
            retry_for=600,
        ),
        OnError(_INVALID, Verdict.TERMINAL, message_contains=("Pay-Per-Request or AutoScaled",), advice=_NEEDS_SCALING),
        OnError(_INVALID, Verdict.TERMINAL),
    ),
    events=Events(_event_keys, also=("RestoreTableFromBackup", "RestoreTableToPointInTime")),
    holds_data=True,
    exports=("latestStreamARN",),
    grants=(
        # DynamoDB adds a replica only for a caller who could copy the items there. undrift never touches an item.
        Grant(
            tuple(
                f"dynamodb:{action}"
                for action in (
                    *("BatchWriteItem", "CreateTableReplica", "DeleteItem", "DeleteTableReplica", "GetItem"),
                    *("PutItem", "Query", "Scan", "UpdateItem"),
                )
            ),
            ("arn:{partition}:dynamodb:*:{account}:table/*",),
            opt_in="tableReplicas",
        ),
        creating_linked_roles("contributorinsights.dynamodb", "replication.dynamodb"),
        using_keys("DescribeKey", to_read=True),
        using_keys_through(
            "dynamodb", "CreateGrant", "Decrypt", "Encrypt", "GenerateDataKey", "ReEncryptFrom", "ReEncryptTo"
        ),
    ),
    opt_ins=(OptIn("tableReplicas", dynamodb.REPLICAS, "needs the right to write any table's items"),),
    drop_placeholders=capacity.drop_zero_capacity,
    check=check,
    check_new=check_new,
    check_environment=replicas.check_environment,
    changed_by={"tableID": (), "latestStreamARN": (STREAM,), "latestStreamLabel": (STREAM,)},
)
