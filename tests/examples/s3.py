from functools import partial

from tests.examples.example import OTHER_TAG_LIST, OTHER_TAGS, TAGS, Example, example_of, found, request
from tests.support.manifests import ACCOUNT, ROLE_ARN, manifest, policy, queue, ref

OPEN = dict.fromkeys(("blockPublicACLs", "ignorePublicACLs", "blockPublicPolicy", "restrictPublicBuckets"), False)
ENABLED = {"status": "Enabled"}
TARGET = "arn:aws:s3:::target"
_GRANTS = {
    "FullControl": "FULL_CONTROL",
    "Read": "READ",
    "ReadACP": "READ_ACP",
    "Write": "WRITE",
    "WriteACP": "WRITE_ACP",
}
# By field: the call that shows it, and the way to it in the reply.
_SHOWN = {
    "Abac": ("get_bucket_abac", "AbacStatus"),
    "Accelerate": ("get_bucket_accelerate_configuration",),
    "Analytics": ("list_bucket_analytics_configurations", "AnalyticsConfigurationList"),
    "Cors": ("get_bucket_cors",),
    "Encryption": ("get_bucket_encryption", "ServerSideEncryptionConfiguration"),
    "IntelligentTiering": ("list_bucket_intelligent_tiering_configurations", "IntelligentTieringConfigurationList"),
    "Inventory": ("list_bucket_inventory_configurations", "InventoryConfigurationList"),
    "Lifecycle": ("get_bucket_lifecycle_configuration",),
    "Logging": ("get_bucket_logging",),
    "Metrics": ("list_bucket_metrics_configurations", "MetricsConfigurationList"),
    "Notification": ("get_bucket_notification_configuration",),
    "ObjectLockConfiguration": ("get_object_lock_configuration", "ObjectLockConfiguration"),
    "OwnershipControls": ("get_bucket_ownership_controls", "OwnershipControls"),
    "Policy": ("get_bucket_policy", "Policy"),
    "PublicAccessBlock": ("get_public_access_block", "PublicAccessBlockConfiguration"),
    "Replication": ("get_bucket_replication", "ReplicationConfiguration"),
    "RequestPayment": ("get_bucket_request_payment",),
    "Tags": ("get_bucket_tagging", "TagSet"),
    "Versioning": ("get_bucket_versioning",),
    "Website": ("get_bucket_website",),
}


def bucket(name="files", annotations=None, **spec):
    return manifest("s3.Bucket", name, {"name": name, **spec}, annotations)


def tag_set(tags):
    return {"tagSet": [{"key": key, "value": value} for key, value in tags.items()]}


def retention(**period):
    return {"rule": {"defaultRetention": {"mode": "GOVERNANCE", **period}}}


def encryption(key):
    default = {"sseAlgorithm": "aws:kms", "kmsMasterKeyID": key}
    return {"rules": [{"applyServerSideEncryptionByDefault": default, "bucketKeyEnabled": True}]}


def replication(prefix="logs/", **role):
    rule = {"id": "copy", **ENABLED, "priority": 1, "deleteMarkerReplication": {"status": "Disabled"}}
    rules = [{**rule, "filter": {"prefix": prefix}, "destination": {"bucket": TARGET}}]
    return {**(role or {"role": ROLE_ARN}), "rules": rules}


def make_target(world):
    s3 = world.aws("s3")
    if not found(s3.get_bucket_location, Bucket="target"):
        s3.create_bucket(Bucket="target")
        s3.put_bucket_versioning(Bucket="target", VersioningConfiguration={"Status": "Enabled"})


def shown(s3, name, field):
    call, *way = _SHOWN[field]
    reply = found(getattr(s3, call), Bucket=name) or {}
    reply.pop("ResponseMetadata", None)
    return reply.get(way[0]) if way else reply


def _acl(s3, name):
    acl = s3.get_bucket_acl(Bucket=name)
    others = [each for each in acl["Grants"] if each["Grantee"].get("ID") != acl["Owner"]["ID"]]
    groups = "".join(each["Grantee"].get("URI", "").rpartition("/")[2] for each in others)
    grants = {
        f"Grant{header}": ",".join(f"id={e['Grantee'].get('ID')}" for e in others if e["Permission"] == permission)
        for header, permission in _GRANTS.items()
    }
    return {"ACL": {"AllUsers": "public-read", "AuthenticatedUsers": "authenticated-read"}.get(groups), **grants}


def _read(s3, name, fields):
    listed = [each for each in s3.list_buckets(Prefix=name)["Buckets"] if each["Name"] == name]
    if not listed:
        return []
    seen = {field: shown(s3, name, field) for field in ("Tags", *fields)}
    if "OwnershipControls" in fields:
        seen |= {"ObjectOwnership": seen["OwnershipControls"]["Rules"][0]["ObjectOwnership"], **_acl(s3, name)}
    seen["Tags"] = {tag["Key"]: tag["Value"] for tag in seen["Tags"] or ()}
    if lock := seen.get("ObjectLockConfiguration"):
        seen["ObjectLockEnabledForBucket"] = lock.pop("ObjectLockEnabled") == "Enabled"
    return [{"Id": str(listed[0]["CreationDate"]), "Bucket": name, **seen}]


def _drifts(s3, name):
    def call(operation, **params):
        return request(operation, Bucket=name, **params)

    def retagged(resource):
        """The call replaces every tag, so the console sends the others back."""
        return {"TagSet": [{"Key": key, "Value": value} for key, value in (resource["Tags"] | OTHER_TAGS).items()]}

    def swap_ownership(_, declared):
        other = "BucketOwnerPreferred" if "ObjectWriter" in str(declared) else "ObjectWriter"
        s3.put_bucket_ownership_controls(Bucket=name, OwnershipControls={"Rules": [{"ObjectOwnership": other}]})

    blocked = dict.fromkeys(("BlockPublicAcls", "IgnorePublicAcls", "BlockPublicPolicy", "RestrictPublicBuckets"), True)
    lock = {"ObjectLockEnabled": "Enabled", "Rule": {"DefaultRetention": {"Mode": "GOVERNANCE", "Days": 7}}}
    expiry = {"ID": "old", "Status": "Enabled", "Filter": {"Prefix": "c/"}, "Expiration": {"Days": 1}}
    return {
        "abac": call(s3.put_bucket_abac, AbacStatus={"Status": "Disabled"}),
        "accelerate": call(s3.put_bucket_accelerate_configuration, AccelerateConfiguration={"Status": "Suspended"}),
        "acl": call(s3.put_bucket_acl, ACL="private"),
        "analytics": call(s3.delete_bucket_analytics_configuration, Id="all"),
        "cors": call(s3.delete_bucket_cors),
        "encryption": call(s3.delete_bucket_encryption),
        "intelligentTiering": call(s3.delete_bucket_intelligent_tiering_configuration, Id="cold"),
        "inventory": call(s3.delete_bucket_inventory_configuration, Id="daily"),
        "lifecycle": call(s3.put_bucket_lifecycle_configuration, LifecycleConfiguration={"Rules": [expiry]}),
        "logging": call(s3.put_bucket_logging, BucketLoggingStatus={}),
        "metrics": call(s3.delete_bucket_metrics_configuration, Id="a"),
        "notification": call(s3.put_bucket_notification_configuration, NotificationConfiguration={}),
        "objectLockConfiguration": call(s3.put_object_lock_configuration, ObjectLockConfiguration=lock),
        "objectOwnership": swap_ownership,
        "ownershipControls": swap_ownership,
        "policy": call(s3.delete_bucket_policy),
        "publicAccessBlock": call(s3.put_public_access_block, PublicAccessBlockConfiguration=blocked),
        "replication": call(s3.delete_bucket_replication),
        "requestPayment": call(s3.put_bucket_request_payment, RequestPaymentConfiguration={"Payer": "BucketOwner"}),
        "tagging": call(s3.put_bucket_tagging, Tagging=retagged),
        "versioning": call(s3.put_bucket_versioning, VersioningConfiguration={"Status": "Suspended"}),
        "website": call(s3.delete_bucket_website),
        **{f"grant{header}": call(s3.put_bucket_acl, ACL="private") for header in _GRANTS},
    }


def _example(world, base, fields, values, **more):
    s3, name = world.aws("s3"), base["spec"]["name"]
    return Example(
        base,
        partial(_read, s3, name, fields.split()),
        values,
        drifts={field: change for field, change in _drifts(s3, name).items() if field in values},
        delete=request(s3.delete_bucket, Bucket=name),
        create_foreign=partial(s3.create_bucket, Bucket=name, CreateBucketConfiguration={"Tags": OTHER_TAG_LIST}),
        **more,
    )


@example_of("s3.Bucket")
def plain_bucket(world):
    return _example(
        world,
        bucket(),
        "Versioning",
        values={"tagging": [tag_set(each) for each in TAGS], "versioning": [ENABLED]},
        fixed={
            "name": "other",
            "namespace": "account-regional",
            "createBucketConfiguration": {"locationConstraint": "eu-west-1"},
        },
        defaults={"versioning": {"Status": "Suspended"}},
    )


@example_of("s3.Bucket")
def guarded_bucket(world):
    root = {"AWS": f"arn:aws:iam::{ACCOUNT}:root"}
    default = {"ApplyServerSideEncryptionByDefault": {"SSEAlgorithm": "AES256"}}
    return _example(
        world,
        bucket("guarded"),
        "Policy PublicAccessBlock OwnershipControls Encryption Abac ObjectLockConfiguration",
        values={
            "policy": [policy(f"s3:{verb}Object", Principal=root) for verb in ("Get", "Put")],
            "publicAccessBlock": [{"blockPublicACLs": False}, {"restrictPublicBuckets": False}],
            "ownershipControls": [
                {"rules": [{"objectOwnership": each}]} for each in ("ObjectWriter", "BucketOwnerPreferred")
            ],
            "encryption": [encryption("alias/first"), encryption("alias/second")],
            "abac": [ENABLED],
            "objectLockConfiguration": [retention(days=1), retention(years=1)],
            "objectLockEnabledForBucket": [True],
        },
        defaults={"encryption": {"Rules": [default]}},
        lasting=("objectLockEnabledForBucket",),
    )


@example_of("s3.Bucket")
def website_bucket(world):
    make_target(world)
    events = [{"queueRef": ref("uploads"), "events": [f"s3:Object{each}:*"]} for each in ("Created", "Removed")]
    return _example(
        world,
        bucket("site", objectOwnership="ObjectWriter", publicAccessBlock=OPEN),
        "OwnershipControls PublicAccessBlock Website Cors Accelerate RequestPayment Logging Notification",
        values={
            "acl": ["public-read", "authenticated-read"],
            "website": [
                {"indexDocument": {"suffix": "index.html"}},
                {"redirectAllRequestsTo": {"hostName": "a.example"}},
            ],
            "cors": [{"corsRules": [{"allowedMethods": [each], "allowedOrigins": ["*"]}]} for each in ("GET", "PUT")],
            "accelerate": [ENABLED],
            "requestPayment": [{"payer": "Requester"}],
            "logging": [{"loggingEnabled": {"targetBucket": "target", "targetPrefix": each}} for each in ("a/", "b/")],
            "notification": [{"queueConfigurations": [each]} for each in events],
        },
        defaults={"accelerate": {"Status": "Suspended"}},
        needs=(queue("uploads", policy=policy("sqs:SendMessage", Principal={"Service": "s3.amazonaws.com"})),),
    )


@example_of("s3.Bucket")
def archive_bucket(world):
    make_target(world)
    report = {
        "destination": {"s3BucketDestination": {"bucket": TARGET, "format": "CSV"}},
        "includedObjectVersions": "All",
        "isEnabled": True,
        "schedule": {"frequency": "Daily"},
    }
    tiering = {**ENABLED, "tierings": [{"accessTier": "ARCHIVE_ACCESS", "days": 90}]}
    expiring = {"id": "old", **ENABLED, "prefix": "a/", "expiration": {"days": 9}}
    moving = {
        "id": "old",
        **ENABLED,
        "filter": {"prefix": "b/"},
        "transitions": [{"days": 60, "storageClass": "GLACIER"}],
    }
    return _example(
        world,
        bucket("archive", versioning=ENABLED),
        "Versioning Lifecycle Replication Analytics IntelligentTiering Inventory Metrics",
        values={
            "lifecycle": [{"rules": [expiring]}, {"rules": [moving]}],
            "replication": [replication("a/"), replication("b/")],
            "analytics": [[{"id": "all"}]],
            "intelligentTiering": [[{"id": "cold", **tiering}]],
            "inventory": [[{"id": "daily", **report}]],
            "metrics": [
                [{"id": "a", "filter": {"prefix": "a/"}}, {"id": "all"}],
                [{"id": "a", "filter": {"prefix": "b/"}}],
            ],
        },
    )


@example_of("s3.Bucket")
def shared_bucket(world):
    values = {f"grant{header}": [f"id={'a' * 64}"] for header in _GRANTS}
    values["grantFullControl"].append(f"id={'b' * 64}")
    return _example(
        world,
        bucket("shared", objectOwnership="ObjectWriter"),
        "OwnershipControls",
        values={**values, "objectOwnership": ["BucketOwnerPreferred"]},
    )
