"""A bucket's sub-configurations that depend on no other."""

from undrift.drivers.sdk.declaration import Change
from undrift.drivers.sdk.s3 import is_directory
from undrift.drivers.sdk.s3.access import GRANTS
from undrift.drivers.sdk.s3.parts import ById, Setting
from undrift.model.tags import TAGS
from undrift.model.values import Doc, pick
from undrift.schema.shapes import Rule
from undrift.schema.types import ARN, KEEP, Reference, Scalar, one_of

_TARGETS = {
    "Queue": Reference("queueRef", "sqs.Queue"),
    "Topic": Reference("topicRef", "sns.Topic"),
    "LambdaFunction": Reference(
        "lambdaFunctionRef", "lambda.Function", others=(("lambda.Alias", "arn"), ("lambda.Version", "arn"))
    ),
}
_REDIRECT, _MARKER = "RedirectAllRequestsTo", "ExpiredObjectDeleteMarker"
_BY_DEFAULT = "ApplyServerSideEncryptionByDefault"
# S3 takes either spelling, and shows the second.
_FILTER_NAME = Scalar("string", ("prefix", "suffix", "Prefix", "Suffix"), normalize=str.lower)


def _shown_encryption(reply: Doc) -> Doc:
    rules = reply.get("ServerSideEncryptionConfiguration", {}).get("Rules", [])
    return {"Rules": [{"BucketKeyEnabled": False, **rule} for rule in rules]}


def _sent_encryption(encryption: Doc, change: Change) -> Doc:
    """While it stays with KMS, a rule keeps the key and the bucket key that the manifest has never declared."""
    (before, *_), rules = change.observed.facts["Encryption"]["Rules"] or [{}], []
    owned = {path[-1] for path in change.observed.owned if path[0] == "Encryption"}
    for rule in encryption["Rules"]:
        kept = pick(before, ("BlockedEncryptionTypes",))
        if all("kms" in each.get(_BY_DEFAULT, {}).get("SSEAlgorithm", "") for each in (before, rule)):
            kept |= pick(before, {"BucketKeyEnabled"} - owned)
            rule = rule | {_BY_DEFAULT: pick(before[_BY_DEFAULT], {"KMSMasterKeyID"} - owned) | rule[_BY_DEFAULT]}
        rules.append(kept | rule)
    return {"Rules": rules}


def _shown_lifecycle(reply: Doc) -> Doc:
    for rule in reply.get("Rules", []):
        rule.get("Expiration", {}).setdefault(_MARKER, False)
    return reply


def _sent_lifecycle(lifecycle: Doc, _: Change) -> Doc:
    # A rule for all objects must say so, and S3 does not let the older `Prefix` mix with `Filter`.
    everything: Doc = {"Prefix": ""} if any("Prefix" in rule for rule in lifecycle["Rules"]) else {"Filter": {}}
    rules = [dict(rule) if rule.keys() & {"Filter", "Prefix"} else rule | everything for rule in lifecycle["Rules"]]
    for rule in rules:
        # The marker may not stand beside a date or a number of days.
        if (when := pick(rule.get("Expiration", {}), ("Date", "Days"))) and not rule["Expiration"].get(_MARKER):
            rule["Expiration"] = when
    return {"Rules": rules}


def _sent_logging(logging: Doc, change: Change) -> Doc:
    if "TargetBucket" not in (enabled := logging.get("LoggingEnabled", {})):
        return {}
    key_format = pick(change.observed.facts["Logging"].get("LoggingEnabled", {}), ("TargetObjectKeyFormat",))
    return {"LoggingEnabled": {"TargetPrefix": "", **key_format, **enabled}}


def _sent_website(website: Doc, change: Change) -> Doc:
    """A site either redirects every request or serves documents, and the manifest says which."""
    redirects = _REDIRECT in change.spec["Website"]
    return {name: value for name, value in website.items() if (name == _REDIRECT) == redirects}


BY_ID = (ById("Analytics", ("StorageClassAnalysis",)), ById("IntelligentTiering"), ById("Inventory"), ById("Metrics"))
_PARTS: tuple[Setting | ById, ...] = (
    Setting(
        "Encryption",
        "GetBucketEncryption",
        "PutBucketEncryption",
        "ServerSideEncryptionConfiguration",
        absent="ServerSideEncryptionConfigurationNotFoundError",
        shown=_shown_encryption,
        sent=_sent_encryption,
    ),
    Setting("Logging", "GetBucketLogging", "PutBucketLogging", "BucketLoggingStatus", sent=_sent_logging),
    Setting(
        "Lifecycle",
        "GetBucketLifecycleConfiguration",
        "PutBucketLifecycleConfiguration",
        "LifecycleConfiguration",
        delete="DeleteBucketLifecycle",
        absent="NoSuchLifecycleConfiguration",
        shown=_shown_lifecycle,
        sent=_sent_lifecycle,
        beside=("TransitionDefaultMinimumObjectSize",),
    ),
    Setting(
        "Cors", "GetBucketCors", "PutBucketCors", "CORSConfiguration", "DeleteBucketCors", "NoSuchCORSConfiguration"
    ),
    Setting(
        "Website",
        "GetBucketWebsite",
        "PutBucketWebsite",
        "WebsiteConfiguration",
        delete="DeleteBucketWebsite",
        absent="NoSuchWebsiteConfiguration",
        sent=_sent_website,
    ),
    Setting(
        "Notification",
        "GetBucketNotificationConfiguration",
        "PutBucketNotificationConfiguration",
        "NotificationConfiguration",
        only=tuple(f"{sort}Configurations" for sort in _TARGETS),
        sent=lambda value, change: value | pick(change.observed.facts["Notification"], ("EventBridgeConfiguration",)),
    ),
    Setting(
        "Accelerate",
        "GetBucketAccelerateConfiguration",
        "PutBucketAccelerateConfiguration",
        "AccelerateConfiguration",
        shown=lambda reply: {"Status": "Suspended", **reply},
        in_some_regions=True,
    ),
    Setting("RequestPayment", "GetBucketRequestPayment", "PutBucketRequestPayment", "RequestPaymentConfiguration"),
    # Once it is on, the tags decide who has access.
    Setting(
        "Abac",
        "GetBucketAbac",
        "PutBucketAbac",
        "AbacStatus",
        shown=lambda reply: {"Status": "Disabled", **reply.get("AbacStatus", {})},
        in_some_regions=True,
        follows=(TAGS,),
    ),
    *BY_ID,
)
FACETS = tuple(part.facet for part in _PARTS)
RULES = {
    **{part.field: part.rule for part in _PARTS},
    "Encryption.Rules": Rule(
        only=("ApplyServerSideEncryptionByDefault", "BucketKeyEnabled"),
        default=[{"ApplyServerSideEncryptionByDefault": {"SSEAlgorithm": "AES256"}}],
        required=False,
    ),
    "Encryption.Rules.BucketKeyEnabled": Rule(default=lambda spec: is_directory(spec.get("Bucket", ""))),
    "Logging.LoggingEnabled": Rule(only=("TargetBucket", "TargetGrants", "TargetPrefix")),
    "Logging.LoggingEnabled.TargetPrefix": Rule(required=False),
    "Logging.LoggingEnabled.TargetGrants.Grantee.URI": Rule(name="uRI"),
    # S3 takes and shows every permission of an ACL here, although its model lists only three.
    "Logging.LoggingEnabled.TargetGrants.Permission": Rule(type=one_of(*GRANTS.values())),
    "Lifecycle.Rules": Rule(closed=True, required=False),
    "Lifecycle.Rules.ID": Rule(default=KEEP),
    f"Lifecycle.Rules.Expiration.{_MARKER}": Rule(default=False),
    # The first rule that matches a request is the one that applies.
    "Cors.CORSRules": Rule(closed=True, ordered=True, required=False),
    "Website.RoutingRules": Rule(closed=True, ordered=True),
    "Accelerate.Status": Rule(default="Suspended"),
    "RequestPayment.Payer": Rule(default="BucketOwner", required=False),
    "Abac.Status": Rule(default="Disabled"),
    "Analytics.StorageClassAnalysis": Rule(required=False),
    "Inventory.Destination.S3BucketDestination.Encryption": Rule(only=("SSEKMS",)),
    "Inventory.Destination.S3BucketDestination.Encryption.SSEKMS": Rule(name="sseKMS"),
    **{
        f"Notification.{sort}Configurations{path}": rule
        for sort, reference in _TARGETS.items()
        for path, rule in {
            "": Rule(closed=True),
            ".Id": Rule(default=KEEP),
            f".{sort}Arn": Rule(pattern=ARN, reference=reference),
            ".Filter.Key.FilterRules.Name": Rule(type=_FILTER_NAME),
        }.items()
    },
}
