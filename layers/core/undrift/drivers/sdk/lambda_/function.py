"""`lambda.Function`.

Lambda takes one code or configuration update at a time, and either can fail after it was accepted. So they are two
slow facets, and a version is published by a third, once both have been read back.
"""

from collections.abc import Iterator, Mapping

from undrift.aws.api import Api, Call
from undrift.aws.errors import CallFailed
from undrift.config.permissions import using_keys_through
from undrift.diff.compare import Difference
from undrift.drivers.sdk import lambda_
from undrift.drivers.sdk.declaration import PHASE, Change, Facet, Refused, SdkKind, View
from undrift.drivers.sdk.error_rules import OnError, Verdict
from undrift.drivers.sdk.facets import passing_roles_to, setting
from undrift.drivers.sdk.identity import Named
from undrift.drivers.sdk.lambda_ import network_interfaces, permissions
from undrift.drivers.sdk.lambda_.function_checks import SOURCE, check, pinned_sha256
from undrift.drivers.sdk.lambda_.function_watch import WATCH
from undrift.drivers.sdk.origin import Effects, Origin, PartTest
from undrift.drivers.sdk.tagging import Tagging
from undrift.drivers.services import LAMBDA
from undrift.manifest.inventory import listed
from undrift.manifest.kind import Events, Grant
from undrift.model.observed import Available, Observed, UpdateFailure
from undrift.model.outcome import Terminal
from undrift.model.tags import TAGS
from undrift.model.values import Doc, Json, blob_in_words, blob_sha256, compact, digest, pick
from undrift.schema.naming import ack_spelling
from undrift.schema.shapes import Rule
from undrift.schema.types import ARN, KEEP, TEXT, Pattern, Reference

_CODE = ("Code", "Architectures")
_CONFIGURATION = (
    *("DeadLetterConfig", "Description", "DurableConfig", "Environment", "EphemeralStorage", "FileSystemConfigs"),
    *("Handler", "ImageConfig", "KMSKeyArn", "Layers", "LoggingConfig", "MemorySize", "Role", "Runtime", "SnapStart"),
    *("Timeout", "TracingConfig", "VpcConfig"),
)
_LOG_LEVELS = ("ApplicationLogLevel", "SystemLogLevel")
_STATUS = (
    *("CodeSha256", "CodeSize", "ImageConfigResponse", "LastModified", "LastUpdateStatus", "LastUpdateStatusReason"),
    *("LastUpdateStatusReasonCode", "MasterArn", "RevisionId", "SigningJobArn", "SigningProfileVersionArn", "State"),
    *("StateReason", "StateReasonCode"),
)


def _read(api: Api, name: str, _: Doc) -> Observed | None:
    reply = api.find("GetFunction", lambda_.MISSING, FunctionName=name)
    if reply is None:
        return None
    if error := reply.get("TagsError"):
        # Without the tags, undrift cannot tell who owns this function.
        raise CallFailed("GetFunction", error["ErrorCode"], error["Message"])
    config = reply["Configuration"]
    image, layers = config.get("ImageConfigResponse", {}), config.get("Layers", [])
    hidden = {"Environment": config.get("Environment", {}).get("Error"), "ImageConfig": image.get("Error")}
    failure = UpdateFailure(
        config.get("LastUpdateStatusReasonCode") or "UpdateFailed", config.get("LastUpdateStatusReason", "")
    )
    return Observed(
        arn=config["FunctionArn"],
        handle={"FunctionName": name},
        spec={
            **config,
            **reply.get("Concurrency", {}),
            "Code": pick(reply.get("Code", {}), ["ImageUri"]),
            **pick(reply.get("Code", {}), ["SourceKMSKeyArn"]),
            "ImageConfig": image.get("ImageConfig"),
            "Layers": [layer["Arn"] for layer in layers],
            TAGS: reply.get("Tags", {}),
        },
        status=ack_spelling(compact({**pick(config, _STATUS), "LayerStatuses": layers})),
        phase=lambda_.function_phase(config, redo=("configuration",)),
        revision=config.get("RevisionId"),
        update_failure=failure if config.get("LastUpdateStatus") == "Failed" else None,
        unreadable={field: error.get("Message", "") for field, error in hidden.items() if error},
    )


def _create(spec: Doc) -> Doc:
    # An environment variable or a tag may be empty.
    params: Doc = compact(spec) | pick(spec, ["Environment", TAGS])
    params["Code"] = pick(params["Code"], SOURCE)
    return {"PackageType": "Image", **params} if "ImageUri" in params["Code"] else params


def _remember_code(spec: Doc, reply: Doc) -> Doc:
    """Lambda never says where code came from, so the source is kept with the hash that it produced."""
    return {"source": digest(spec["Code"]), "sha256": reply.get("CodeSha256")}


def _is_deployed(change: Change) -> bool:
    code, live = change.spec["Code"], change.observed.status.get("codeSHA256")
    if code.get("ZipFile") and not code.get("Sha256"):
        return blob_sha256(code["ZipFile"]) == live
    if not change.memo and live and pinned_sha256(code) == live and not change.again:
        # undrift did not deploy this code, but its hash is the one that the manifest pins.
        return True
    if not change.memo and code.get("ImageUri") and not code.get("Sha256"):
        return bool(code["ImageUri"] == change.observed.spec["Code"].get("ImageUri"))
    if change.memo.get("source") != digest(code):
        return False
    if code.get("ImageUri"):
        return bool(code["ImageUri"] == change.observed.spec["Code"].get("ImageUri"))
    return bool(change.memo["sha256"] == live)


def _compare_code(change: Change) -> Iterator[Difference]:
    yield from (each for each in change.differences if each.field == "Architectures")
    code, live = change.spec.get("Code"), change.observed.status.get("codeSHA256")
    if code and (not _is_deployed(change) or pinned_sha256(code) not in (None, live)):
        yield Difference(("Code",), _described(code), live)


def _described(code: Doc) -> str:
    if code.get("ZipFile"):
        return blob_sha256(code["ZipFile"])
    return " ".join(str(code[name]) for name in (*SOURCE, "Sha256") if code.get(name))


def _describe_code(difference: Difference, spec: Doc, function: Observed | None) -> tuple[Json, Json]:
    if difference.field != "Code" or function is None:
        return difference.have, difference.want
    deployed = f"sha256 {difference.have}, {function.status.get('codeSize', 0):,} bytes"
    package = spec["Code"].get("ZipFile")
    return function.spec["Code"].get("ImageUri", deployed), blob_in_words(package) if package else difference.want


def _write_code(change: Change) -> Iterator[Call]:
    if "Code" not in change.spec:
        raise Refused(Terminal("CodeRequired", "Lambda changes the architecture only along with spec.code"))
    code, live = change.spec["Code"], change.observed.status.get("codeSHA256")
    if change.changed == ["Code"] and _is_deployed(change) and not change.again:
        message = f"spec.code.sha256 is {code['Sha256']}, but the deployed package hashes to {live}"
        raise Refused(Terminal("CodeMismatch", message))
    source = compact({**pick(code, SOURCE), **pick(change.target, ["Architectures"]), **_revision(change)})
    # Lambda goes back to a key of its own for a package that is sent without one.
    key = compact(pick(change.observed.facts, ["SourceKMSKeyArn"]))
    yield change.call("UpdateFunctionCode", slow=True, **source, **key)


def _revision(change: Change) -> Doc:
    """The parameter that makes a write fail if anyone has changed the function since it was read."""
    return {"RevisionId": change.observed.revision} if change.observed.revision else {}


def _has_ended(reply: Doc) -> bool:
    return reply.get("LastUpdateStatus") == "Successful"


def _write_configuration(change: Change) -> Iterator[Call]:
    # What Lambda could not decrypt must be sent anew, or a change of key would fail.
    resent = change.spec if change.again else [name for name in change.observed.unreadable if name in change.spec]
    params = pick(change.target, [*change.changed, *resent])
    if (logging := params.get("LoggingConfig")) and logging.get("LogFormat") != "JSON":
        # Lambda refuses log levels with the text format, so those that are only carried along must go.
        declared = change.spec.get("LoggingConfig", {})
        params["LoggingConfig"] = {k: v for k, v in logging.items() if k not in _LOG_LEVELS or k in declared}
    yield change.call("UpdateFunctionConfiguration", slow=True, **params, **_revision(change))


def _remember_version(spec: Doc, reply: Doc) -> Doc:
    content = digest([pick(spec, (*_CODE, *_CONFIGURATION)), reply.get("CodeSha256") or None])
    # With SnapStart, a version is Pending until Lambda has made its snapshot, and that can fail.
    pending = {"pending": True} if reply.get("State", "Active") != "Active" else {}
    return {"content": content, "version": reply.get("Version"), **pending}


def _read_version(api: Api, view: View) -> Doc:
    """Read the state of the last published version, unless it was active from the start."""
    if not (view.spec.get("Publish") and view.memo.get("pending")):
        return {}
    reply = api.find("GetFunction", lambda_.MISSING, Qualifier=view.memo["version"], **view.observed.handle)
    phase = lambda_.function_phase(reply["Configuration"]) if reply else Available()
    return {PHASE: phase, "VersionIsUnusable": not isinstance(phase, Available)}


def _report_version(view: View) -> Doc:
    """While there is no usable version, none is reported, so that an alias which follows it stays where it is."""
    if not view.spec.get("Publish"):
        return {"version": "$LATEST"}
    return {} if view.observed.facts.get("VersionIsUnusable") else pick(view.memo, ["version"])


def _compare_version(change: Change) -> Iterator[Difference]:
    wanted = _remember_version(change.spec, {"CodeSha256": change.observed.status.get("codeSHA256")})["content"]
    if change.spec.get("Publish") and change.memo.get("content") != wanted:
        yield Difference(("Publish",), wanted, change.memo.get("content"))


def _write_version(change: Change) -> Iterator[Call]:
    if change.differences:
        verified = compact({"CodeSha256": change.observed.status.get("codeSHA256"), **_revision(change)})
        yield change.call("PublishVersion", **verified)


def _read_signing(api: Api, view: View) -> Doc:
    function = view.observed
    if function.spec.get("PackageType") == "Image":
        return {}
    return api.read("GetFunctionCodeSigningConfig", **function.handle)


def _event_keys(request: Doc, _: Doc) -> list[str]:
    """The function is given as a name, a partial ARN or a full one, each with or without a qualifier."""
    given = str(request.get("functionName") or request.get("resource") or request.get("resourceArn", ""))
    return [] if ":event-source-mapping:" in given else [lambda_.short_name(given).partition(":")[0]]


def _effects(operation: str, request: Doc, _: Doc) -> Effects | None:
    """With a qualifier, DeleteFunction deletes only a version."""
    is_qualified = request.get("qualifier") or ":" in lambda_.short_name(str(request.get("functionName")))
    return () if operation == "DeleteFunction" and is_qualified else None


def _published(_api: Api, _key: str, memos: Mapping[str, Doc]) -> PartTest:
    """The versions up to the last that `publish` has made."""
    last = str(memos.get("version", {}).get("version"))
    return lambda kind, key: kind == "lambda.Version" and last.isdigit() and int(key.partition(":")[2]) <= int(last)


KIND = SdkKind(
    service=LAMBDA,
    name="Function",
    identity=Named("FunctionName"),
    arns=("function:*",),
    origin=Origin(effects=_effects, own_parts=_published),
    inventory=listed("name", "ListFunctions", "Functions", "FunctionName"),
    read=_read,
    reads=("GetFunction", "ListFunctions"),
    creates="CreateFunction",
    create=_create,
    deletes=("DeleteFunction",),
    cleanup=network_interfaces.CLEANUP,
    facets=(
        Tagging(arn_as="Resource", is_map=True).facet,
        setting(
            "concurrency",
            "ReservedConcurrentExecutions",
            "PutFunctionConcurrency",
            "DeleteFunctionConcurrency",
            at_create=False,
        ),
        lambda_.INVOCATION,
        setting(
            "code signing",
            "CodeSigningConfigArn",
            "PutFunctionCodeSigningConfig",
            "DeleteFunctionCodeSigningConfig",
            read=_read_signing,
            reads=("GetFunctionCodeSigningConfig",),
        ),
        # A change of permissions gives a new revision. The facets below each start from a fresh read, and so send it.
        permissions.FUNCTION_FACET,
        Facet(
            "code",
            _CODE,
            _write_code,
            ("UpdateFunctionCode",),
            compare=_compare_code,
            remember=_remember_code,
            describe=_describe_code,
            has_ended=_has_ended,
        ),
        Facet(
            "configuration",
            _CONFIGURATION,
            _write_configuration,
            ("UpdateFunctionConfiguration",),
            has_ended=_has_ended,
        ),
        Facet(
            "version",
            ("Publish",),
            _write_version,
            ("PublishVersion",),
            _read_version,
            at_create=False,
            compare=_compare_version,
            remember=_remember_version,
            report=_report_version,
            follows=(*_CODE, *_CONFIGURATION),
            reports_drift=False,
        ),
    ),
    rules={
        "FunctionName": Rule(
            name="name", pattern=Pattern(r"[\w-]{1,64}", "up to 64 letters, digits, - and _"), create_only=True
        ),
        "PackageType": Rule(default=KEEP, create_only=True),
        "TenancyConfig": Rule(create_only=True),
        "Architectures": Rule(default=["x86_64"]),
        "Code": Rule(only=(*SOURCE, "Sha256")),
        "Code.Sha256": Rule(type=TEXT),
        "Code.S3Bucket": Rule(reference=Reference("s3BucketRef", "s3.Bucket", "key")),
        "CodeSigningConfigArn": Rule(reference=Reference("codeSigningConfigRef", "lambda.CodeSigningConfig")),
        "DurableConfig.ExecutionTimeout": Rule(default=KEEP),
        "DurableConfig.RetentionPeriodInDays": Rule(default=14),
        "EphemeralStorage.Size": Rule(default=512),
        **lambda_.INVOCATION_RULES,
        "Handler": Rule(default=KEEP),
        "ImageConfig.Command": Rule(ordered=True),
        "ImageConfig.EntryPoint": Rule(ordered=True),
        "KMSKeyArn": Rule(reference=Reference("kmsKeyRef", "kms.Key")),
        "Layers": Rule(pattern=ARN, ordered=True, reference=Reference("layerRefs", "lambda.LayerVersion")),
        "LoggingConfig.ApplicationLogLevel": Rule(default="INFO"),
        "LoggingConfig.LogFormat": Rule(default="Text"),
        "LoggingConfig.LogGroup": Rule(default=lambda spec: f"/aws/lambda/{spec['FunctionName']}"),
        "LoggingConfig.SystemLogLevel": Rule(default="INFO"),
        "MemorySize": Rule(default=128),
        permissions.FIELD: permissions.FUNCTION_RULE,
        "ReservedConcurrentExecutions": Rule(shape="PutFunctionConcurrency.ReservedConcurrentExecutions"),
        "Role": Rule(pattern=ARN, reference=Reference("roleRef", "iam.Role")),
        "Runtime": Rule(default=KEEP),
        "SnapStart.ApplyOn": Rule(default="None"),
        "Timeout": Rule(default=3),
        "TracingConfig.Mode": Rule(default="PassThrough"),
        "VpcConfig.Ipv6AllowedForDualStack": Rule(default=False),
        "VpcConfig.SecurityGroupIds": Rule(reference=Reference("securityGroupRefs", "ec2.SecurityGroup", "key")),
        "VpcConfig.SubnetIds": Rule(reference=Reference("subnetRefs", "ec2.Subnet", "key")),
    },
    errors=(
        # IAM is eventually consistent, and a pipeline may push the manifest before the image.
        OnError(
            ("InvalidParameterValueException",),
            Verdict.RETRY,
            message_contains=("execution role does not have permission", "KMS key", "Source image"),
            retry_for=600,
        ),
        OnError(("InvalidParameterValueException",), Verdict.RETRY, message_contains=("throttled by EC2",)),
        *lambda_.RACES,
        lambda_.CONFLICTS,
        OnError(
            (
                *("CodeSigningConfigNotFoundException", "CodeVerificationFailedException", "ValidationException"),
                *("InvalidCodeSignatureException", "InvalidParameterValueException", "RequestEntityTooLargeException"),
                "PolicyLengthExceededException",
            ),
            Verdict.TERMINAL,
        ),
    ),
    events=Events(_event_keys, also=("UpdateFunctionEventInvokeConfig",), versioned=True),
    grants=(
        lambda_.READING_TAGS,
        network_interfaces.GRANT,
        Grant(("lambda:GetLayerVersion",), ("arn:{partition}:lambda:*:*:layer:*",)),
        Grant(
            ("lambda:GetCodeSigningConfig", "lambda:PutFunctionCodeSigningConfig"),
            ("arn:{partition}:lambda:*:{account}:code-signing-config:*",),
        ),
        passing_roles_to("lambda"),
        # Lambda fetches the package and checks the network and the file system with the caller's permissions.
        Grant(("s3:GetObject", "s3:GetObjectVersion"), ("arn:{partition}:s3:::*/*",)),
        Grant(
            ("ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer", "ecr:GetRepositoryPolicy"),
            ("arn:{partition}:ecr:*:*:repository/*",),
        ),
        Grant(
            (
                *("ec2:DescribeSecurityGroups", "ec2:DescribeSubnets", "ec2:DescribeVpcs"),
                *("ec2:GetSecurityGroupsForVpc", "elasticfilesystem:DescribeMountTargets", "s3files:ListMountTargets"),
            )
        ),
        using_keys_through(
            "lambda", "CreateGrant", "Decrypt", "DescribeKey", "Encrypt", "GenerateDataKey", to_read=True
        ),
    ),
    check=check,
    watch=WATCH,
    package_field="code",
    exports=("version",),
    changed_by={"codeSHA256": ("Code",), "codeSize": ("Code",), "version": (*_CODE, *_CONFIGURATION, "Publish")},
)
