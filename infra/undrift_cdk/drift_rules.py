"""The EventBridge rules that put CloudTrail's events on the hint queue, one for each service that has a kind."""

from aws_cdk import aws_events as events
from aws_cdk import aws_iam as iam
from aws_cdk import aws_sqs as sqs
from constructs import Construct

from undrift.events import event_patterns
from undrift.kinds import KINDS


class DriftRules(Construct):
    def __init__(self, scope: Construct, construct_id: str, *, queue: sqs.Queue) -> None:
        super().__init__(scope, construct_id)
        rules = [
            events.CfnRule(
                self,
                name.title().replace(" ", ""),
                description=f"undrift: changes to {name}",
                event_pattern=pattern,
                state="ENABLED",
                targets=[events.CfnRule.TargetProperty(id="hints", arn=queue.queue_arn)],
            )
            for name, pattern in event_patterns(KINDS.values()).items()
        ]
        # These rules alone, and no other in the account.
        queue.add_to_resource_policy(
            iam.PolicyStatement(
                principals=[iam.ServicePrincipal("events.amazonaws.com")],
                actions=["sqs:SendMessage"],
                resources=[queue.queue_arn],
                conditions={"ArnEquals": {"aws:SourceArn": [rule.attr_arn for rule in rules]}},
            )
        )
