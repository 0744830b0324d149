"""AWS's limits on the calls of a resync, for one account and region. Route 53's are for the whole account."""

from dataclasses import dataclass
from typing import NamedTuple

# In place of an operation: all the others share one bucket, or each of them has a bucket of its own.
SHARED, EACH = "shared", "each"


class Limit(NamedTuple):
    per_second: float
    # Where AWS gives only a rate, the bucket holds one second's worth.
    burst: float = 0
    is_published: bool = True


def assumed(per_second):
    return Limit(per_second, is_published=False)


# By botocore's name for the service. Where a limit differs between regions, this is the lowest.
LIMITS = {
    "acm": {EACH: Limit(10)},
    "apigatewayv2": {SHARED: Limit(10, burst=40)},
    "cloudcontrol": {SHARED: assumed(30)},
    "cloudwatch": {"DescribeAlarms": Limit(9), "ListTagsForResource": Limit(10)},
    "dynamodb": {"ListTagsOfResource": Limit(10), "DescribeContinuousBackups": Limit(10)},
    "ec2": {EACH: Limit(20, burst=100)},
    "eks": {EACH: assumed(10)},
    "events": {SHARED: Limit(50)},
    "kms": {EACH: Limit(100)},
    "lambda": {"GetFunction": Limit(100), "GetPolicy": Limit(15), SHARED: Limit(15)},
    "logs": {"DescribeLogGroups": Limit(10), EACH: Limit(5)},
    "rds": {EACH: assumed(10)},
    "route53": {SHARED: Limit(10, burst=50)},
    "sagemaker": {EACH: assumed(5)},
    "secretsmanager": {EACH: assumed(50)},
    "sns": {"ListTagsForResource": Limit(10), EACH: assumed(30)},
    "sqs": {"ListQueueTags": Limit(30)},
    "ssm": {EACH: assumed(3)},
    "stepfunctions": {"DescribeStateMachine": Limit(20, burst=200), EACH: Limit(1, burst=100)},
}


def limit_on(service, operation):
    """The name of the bucket that the call draws on, and its limit. None if no limit is known."""
    limits = LIMITS.get(service, {})
    if limit := limits.get(operation, limits.get(EACH)):
        return f"{service} {operation}", limit
    return (f"{service} {SHARED}", limits[SHARED]) if SHARED in limits else None


@dataclass(slots=True)
class Bucket:
    limit: Limit
    # What the bucket lacked of being full, and when.
    missing: float = 0
    at: float = 0
    used: int = 0
    throttled: int = 0

    def take(self, now):
        per_second, burst, _ = self.limit
        self.missing, self.at = max(0, self.missing - (now - self.at) * per_second), now
        if self.missing + 1 > (burst or per_second):
            self.throttled += 1
            return False
        self.missing, self.used = self.missing + 1, self.used + 1
        return True
