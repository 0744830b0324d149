"""The desired table and the state table."""

from aws_cdk import RemovalPolicy
from aws_cdk import aws_dynamodb as dynamodb
from constructs import Construct

from undrift.tables.history import EXPIRES
from undrift.tables.state import DUE_INDEX


def _text(name: str) -> dynamodb.Attribute:
    return dynamodb.Attribute(name=name, type=dynamodb.AttributeType.STRING)


class Tables(Construct):
    """Both outlive the stack: without the state table, undrift would not know which resources are its own."""

    def __init__(self, scope: Construct, construct_id: str) -> None:
        super().__init__(scope, construct_id)
        # A hint needs only the key, and manifests stay out of the stream.
        self.desired = self._table("Desired", stream=dynamodb.StreamViewType.KEYS_ONLY)
        self.state = self._table("State", sort_key=_text("part"), expires=EXPIRES)
        self.state.add_global_secondary_index(
            index_name=DUE_INDEX,
            partition_key=_text("lane"),
            sort_key=dynamodb.Attribute(name="due", type=dynamodb.AttributeType.NUMBER),
            projection_type=dynamodb.ProjectionType.KEYS_ONLY,
        )

    def _table(
        self,
        name: str,
        sort_key: dynamodb.Attribute | None = None,
        stream: dynamodb.StreamViewType | None = None,
        expires: str | None = None,
    ) -> dynamodb.Table:
        return dynamodb.Table(
            self,
            name,
            partition_key=_text("id"),
            sort_key=sort_key,
            stream=stream,
            time_to_live_attribute=expires,
            billing_mode=dynamodb.BillingMode.PAY_PER_REQUEST,
            point_in_time_recovery_specification=dynamodb.PointInTimeRecoverySpecification(
                point_in_time_recovery_enabled=True
            ),
            removal_policy=RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
        )
