"""The services that have kinds. To add a kind, name it here and give it a module in its service's folder.

The reconciler's role has no room for another service's policy, so a new service needs a `role_group`.
"""

from undrift.manifest.kind import Privilege, Service


def _last_name(arn: str) -> str:
    return arn.removesuffix(":*").rpartition(":")[2]


ACM = Service(
    "acm",
    "acm",
    "acm",
    checks_per_minute=120,
    kinds=("Certificate",),
    role_group="names",
    unscoped=("ListCertificates", "RequestCertificate"),
)
API_GATEWAY = Service(
    "apigatewayv2",
    "apigatewayv2",
    "apigateway",
    checks_per_minute=60,
    kinds=("API", "Authorizer", "Integration", "Route", "Stage"),
    privileges={"API": Privilege("API", lambda api_id: api_id, is_role=False)},
    role_group="app",
)
AUTO_SCALING = Service(
    "applicationautoscaling",
    "application-autoscaling",
    "application-autoscaling",
    checks_per_minute=120,
    kinds=("ScalableTarget", "ScalingPolicy"),
    role_group="scaling",
    unscoped=("Describe",),
    # CloudTrail records its calls under EC2 Auto Scaling's name.
    other_sources=("autoscaling",),
)
# Its one kind stands for any of CloudFormation's types. One read makes about two calls to the type's own service.
CLOUD_CONTROL = Service(
    "cloudcontrol",
    "cloudcontrol",
    "cloudformation",
    checks_per_minute=60,
    kinds=("Resource",),
    driver="cloud_control",
    role_group="control",
    unscoped=("Create", "Delete", "Get", "List", "Update"),
    api_version="cloudcontrol.undrift/v1alpha1",
)
CLOUDWATCH = Service(
    "cloudwatch",
    "cloudwatch",
    "cloudwatch",
    checks_per_minute=120,
    checks_at_once=4,
    kinds=("MetricAlarm",),
    role_group="app",
    # It shows a composite alarm only to a caller that may describe every alarm.
    unscoped=("DescribeAlarms",),
    other_sources=("monitoring",),
)
DYNAMODB = Service(
    "dynamodb",
    "dynamodb",
    "dynamodb",
    checks_per_minute=120,
    kinds=("Table",),
    privileges={"Table": Privilege("table", str, is_role=False, by_reference=False)},
)
EC2 = Service(
    "ec2",
    "ec2",
    "ec2",
    # Reading a VPC takes three of DescribeVpcAttribute's 20 calls a second.
    checks_per_minute=200,
    kinds=(
        *("ElasticIPAddress", "InternetGateway", "NATGateway", "RouteTable", "SecurityGroup", "Subnet", "VPC"),
        *("VPCEndpoint", "VPCEndpointServiceConfiguration"),
    ),
    unscoped=("Describe",),
    privileges={
        name: Privilege(noun, str, is_role=False, by_reference=False)
        for name, noun in (
            *(("RouteTable", "route table"), ("SecurityGroup", "security group"), ("Subnet", "subnet")),
            *(("VPC", "VPC"), ("VPCEndpointServiceConfiguration", "endpoint service")),
        )
    },
)
ECR = Service(
    "ecr",
    "ecr",
    "ecr",
    checks_per_minute=120,
    kinds=("Repository",),
    role_group="app",
)
EKS = Service(
    "eks",
    "eks",
    "eks",
    checks_per_minute=60,
    kinds=("AccessEntry", "Addon", "Cluster", "Nodegroup", "PodIdentityAssociation"),
    role_group="eks",
    privileges={"Cluster": Privilege("cluster", str, is_role=False)},
    unscoped=("CreateCluster", "ListClusters"),
)
EVENTBRIDGE = Service(
    "eventbridge",
    "events",
    "events",
    checks_per_minute=120,
    kinds=("EventBus", "Rule"),
    role_group="app",
    privileges={"EventBus": Privilege("bus", str, is_role=False, by_reference=False)},
    unscoped=("ListEventBuses", "ListRules"),
)
IAM = Service(
    "iam",
    "iam",
    "iam",
    checks_per_minute=60,
    kinds=("InstanceProfile", "OpenIDConnectProvider", "Policy", "Role"),
    privileges={
        "InstanceProfile": Privilege("instance profile", str, is_role=True, by_reference=False),
        "Role": Privilege("role", lambda arn: arn.rpartition("/")[2], is_role=True),
    },
    unscoped=("ListRoles",),
    is_global=True,
)
KMS = Service(
    "kms",
    "kms",
    "kms",
    checks_per_minute=120,
    kinds=("Alias", "Key"),
    role_group="app",
    privileges={"Key": Privilege("key", lambda key: key.rpartition("/")[2], is_role=False, by_reference=False)},
    lag=60,
    unscoped=("CreateKey", "ListAliases", "ListKeys"),
)
LAMBDA = Service(
    "lambda",
    "lambda",
    "lambda",
    # Reading an alias takes up to three of the 15 calls a second that the whole account shares.
    checks_per_minute=120,
    checks_at_once=3,
    kinds=("Alias", "EventSourceMapping", "Function", "FunctionURLConfig", "LayerVersion", "Version"),
    privileges={
        "Function": Privilege("function", lambda name: name.split(":function:")[-1].partition(":")[0], is_role=False)
    },
    # IAM checks the read of a deleted mapping against no resource, so a scoped grant would deny it.
    unscoped=(
        *("CreateEventSourceMapping", "GetEventSourceMapping", "ListEventSourceMappings", "ListFunctions"),
        "ListLayerVersions",
    ),
)
LOGS = Service(
    "cloudwatchlogs",
    "logs",
    "logs",
    checks_per_minute=60,
    checks_at_once=2,
    kinds=("LogGroup",),
    role_group="app",
    privileges={"LogGroup": Privilege("log group", _last_name, is_role=False, by_reference=False)},
    unscoped=("DescribeLogGroups",),
)
RDS = Service(
    "rds",
    "rds",
    "rds",
    checks_per_minute=30,
    kinds=("DBCluster", "DBInstance", "DBParameterGroup", "DBSubnetGroup"),
    role_group="rds",
    # An ARN may be of another account or region, so it is never taken for the name of the namespace's own database.
    privileges={
        "DBCluster": Privilege("DB cluster", str, is_role=False, by_reference=False),
        "DBInstance": Privilege("DB instance", str, is_role=False, by_reference=False),
    },
    # A database stays `available` for a while after it has accepted a change.
    lag=60,
)
ROUTE53 = Service(
    "route53",
    "route53",
    "route53",
    checks_per_minute=30,
    kinds=("HostedZone", "RecordSet"),
    role_group="names",
    privileges={"HostedZone": Privilege("hosted zone", lambda id_: id_.rpartition("/")[2], is_role=False)},
    is_global=True,
    unscoped=("CreateHostedZone", "ListHostedZones"),
)
S3 = Service(
    "s3",
    "s3",
    "s3",
    checks_per_minute=300,
    kinds=("Bucket",),
    privileges={"Bucket": Privilege("bucket", _last_name, is_role=False, by_reference=False)},
    unscoped=("ListBuckets", "ListDirectoryBuckets"),
    companion="s3control",
    other_sources=("s3express",),
)
SAGEMAKER = Service(
    "sagemaker",
    "sagemaker",
    "sagemaker",
    checks_per_minute=60,
    checks_at_once=2,
    kinds=("Endpoint", "EndpointConfig", "Model"),
    privileges={"Endpoint": Privilege("endpoint", str, is_role=False, by_reference=False)},
    unscoped=("ListEndpoints",),
)
SECRETS_MANAGER = Service(
    "secretsmanager",
    "secretsmanager",
    "secretsmanager",
    checks_per_minute=120,
    kinds=("Secret",),
    role_group="app",
)
# The only AWS service that these kinds call is Secrets Manager.
SERVICE_CATALOG = Service(
    "servicecatalog",
    "secretsmanager",
    "secretsmanager",
    checks_per_minute=120,
    kinds=("ClusterServiceBroker", "ServiceBinding", "ServiceBroker", "ServiceInstance"),
    driver="broker",
    api_version="servicecatalog.k8s.io/v1beta1",
)
# Step Functions' quota for ListTagsForResource refills at one call a second.
SFN = Service(
    "sfn", "stepfunctions", "states", checks_per_minute=30, kinds=("Activity", "StateMachine", "StateMachineAlias")
)
# SNS allows ten ListTagsForResource calls a second.
SNS = Service(
    "sns",
    "sns",
    "sns",
    checks_per_minute=120,
    kinds=("Subscription", "Topic"),
    privileges={"Topic": Privilege("topic", _last_name, is_role=False, by_reference=False)},
    unscoped=("ListSubscriptions",),
)
SQS = Service(
    "sqs",
    "sqs",
    "sqs",
    checks_per_minute=600,
    kinds=("Queue",),
    privileges={"Queue": Privilege("queue", _last_name, is_role=False, by_reference=False)},
    max_tags=None,
    lag=60,
)
SSM = Service(
    "ssm",
    "ssm",
    "ssm",
    checks_per_minute=30,
    checks_at_once=1,
    kinds=("Parameter",),
    role_group="app",
    unscoped=("DescribeParameters",),
)

SERVICES = (
    *(ACM, API_GATEWAY, AUTO_SCALING, CLOUD_CONTROL, CLOUDWATCH, DYNAMODB, EC2, ECR, EKS, EVENTBRIDGE, IAM, KMS),
    *(LAMBDA, LOGS, RDS, ROUTE53, S3, SAGEMAKER, SECRETS_MANAGER, SERVICE_CATALOG, SFN, SNS, SQS, SSM),
)
BY_EVENT_SOURCE = {
    source: each for each in SERVICES if each.driver == "sdk" for source in (each.prefix, *each.other_sources)
}
# The kinds whose resources admit a service by a policy of their own, by the service in their ARNs.
DESTINATIONS = {"lambda": "lambda.Function", "logs": "cloudwatchlogs.LogGroup", "sns": "sns.Topic", "sqs": "sqs.Queue"}
# The kinds whose resources have rights of their own, by kind id.
PRIVILEGES = {f"{each.label}.{name}": privilege for each in SERVICES for name, privilege in each.privileges.items()}
