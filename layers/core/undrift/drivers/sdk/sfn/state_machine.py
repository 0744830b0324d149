"""`sfn.StateMachine`.

Publishing rides on the create or update call, so a version holds exactly what was sent. A separate publish is made
only when the machine already matches and has no such version, and it names the revision that was read.
"""

from collections.abc import Iterator

from undrift.aws.api import Api, Call
from undrift.aws.errors import CallFailed
from undrift.config.permissions import using_keys_through
from undrift.diff.compare import Difference, compare, project
from undrift.drivers.sdk import key_aliases, sfn
from undrift.drivers.sdk.declaration import Change, Facet, SdkKind, View
from undrift.drivers.sdk.error_rules import OnError, Verdict
from undrift.drivers.sdk.facets import passing_roles_to
from undrift.drivers.sdk.identity import Named
from undrift.drivers.sdk.kms import key_id
from undrift.drivers.sdk.origin import Origin
from undrift.drivers.sdk.sfn import encryption
from undrift.drivers.services import SFN
from undrift.manifest.inventory import listed
from undrift.manifest.kind import Events
from undrift.model.observed import Available, Busy, Observed, Unreadable
from undrift.model.problems import Problem
from undrift.model.tags import TAGS
from undrift.model.values import Doc, compact, pick
from undrift.reconciler.driver import Kind
from undrift.schema.shapes import Rule
from undrift.schema.types import ARN, Document, Reference, whole_number

_MISSING = ("StateMachineDoesNotExist",)
_CONTENT = ("definition", "roleArn", "loggingConfiguration", "tracingConfiguration", "encryptionConfiguration")
_VERSION = "stateMachineVersionArn"
# Deleting versions is limited to one call a second, after a burst of 100.
_PRUNED_AT_ONCE = 10


def _read(api: Api, name: str, _: Doc) -> Observed | None:
    arn = api.arn(f"stateMachine:{name}")
    machine = api.find("DescribeStateMachine", _MISSING, stateMachineArn=arn)
    if machine is None:
        return None
    return Observed(
        arn=arn,
        handle={"stateMachineArn": arn},
        spec={**machine, TAGS: sfn.TAGGING.read(api, arn)},
        status=compact({"creationDate": machine["creationDate"], "revisionID": machine.get("revisionId")}),
        phase=Busy("Deleting") if machine.get("status") == "DELETING" else Available(),
        creation_id=machine["creationDate"],
        # A machine that has never been updated has no revision id, and the API calls that one INITIAL.
        revision=machine.get("revisionId") or "INITIAL",
    )


def _publishing(spec: Doc) -> Doc:
    """AWS refuses a description without a version to put it on."""
    return compact(pick(spec, ("publish", "versionDescription"))) if spec.get("publish") else {}


def _create(spec: Doc) -> Doc:
    return compact(pick(spec, ("name", "type", *_CONTENT))) | _publishing(spec) | sfn.TAGGING.parameter(spec[TAGS])


def _read_content(api: Api, view: View) -> Doc:
    """Read the last published version, and find out whether a declared key alias means the key that AWS shows."""
    found = _probe_version(api, view)
    try:
        machine = encryption.with_declared_alias(api, view.spec, view.observed.spec)
        if found.get("version"):
            found["version"] = encryption.with_declared_alias(api, view.spec, found["version"])
    except CallFailed as failure:
        why = f"the key's alias could not be resolved, as kms:DescribeKey failed with {failure.code}"
        return found | {encryption.FIELD: Unreadable(why)}
    return found | pick(machine, [encryption.FIELD])


def _probe_version(api: Api, view: View) -> Doc:
    if not (view.spec.get("publish") and view.memo):
        return {}
    try:
        # For a version that is gone this answers StateMachineDoesNotExist, though the machine is there.
        return {"version": api.find("DescribeStateMachine", _MISSING, stateMachineArn=view.memo[_VERSION])}
    except CallFailed as failure:
        return {"publish": Unreadable(f"its version could not be checked: {failure}")}


def _compare(change: Change) -> Iterator[Difference]:
    yield from (each for each in change.differences if each.field != "publish")
    if change.spec.get("publish") and not _is_published(change):
        yield Difference(("publish",), True, change.memo.get(_VERSION))


def _is_published(change: Change) -> bool:
    version = change.observed.facts.get("version")
    if version is None:
        return False
    if version.get("revisionId") == change.observed.facts.get("revisionId"):
        return True
    # The machine has changed since that version, which matters only if a declared field has changed.
    return not compare(KIND.schema, _CONTENT, change.spec, project(KIND.schema, version), ()).differences


def _write(change: Change) -> Iterator[Call]:
    if set(change.changed).isdisjoint(_CONTENT):
        description = compact({"description": change.spec.get("versionDescription")})
        yield change.call("PublishStateMachineVersion", revisionId=change.observed.revision, **description)
        return
    # The API wants the definition even when only a setting changes.
    params = compact(pick(change.target, {"definition", *change.changed} - {"publish"}))
    if params.get("encryptionConfiguration", {}).get("type") == "AWS_OWNED_KEY":
        params["encryptionConfiguration"] = {"type": "AWS_OWNED_KEY"}
    publishing = _publishing(change.spec)
    yield Call("UpdateStateMachine", change.observed.handle | params | publishing, once=bool(publishing))


def _read_surplus(api: Api, view: View) -> Doc:
    """Read the versions to prune, oldest first: those that no alias uses, beyond the number of newest to keep."""
    machine, keep = view.observed.handle, view.spec.get("keepLastVersions")
    if not keep:
        return {}
    versions = [each[_VERSION] for each in api.read_all("ListStateMachineVersions", "stateMachineVersions", **machine)]
    if (published := view.observed.facts.get("version")) and published["stateMachineArn"] not in versions:
        return {"keepLastVersions": Unreadable("the list of versions does not have the newest yet")}
    old = sorted(versions, key=lambda arn: int(arn.rpartition(":")[2]))[:-keep]
    for alias in api.read_all("ListStateMachineAliases", "stateMachineAliases", **machine) if old else ():
        found = api.find("DescribeStateMachineAlias", ("ResourceNotFound",), **pick(alias, ["stateMachineAliasArn"]))
        used = [route[_VERSION] for route in found["routingConfiguration"]] if found else []
        old = [arn for arn in old if arn not in used]
    return {"surplus": old}


def _compare_surplus(change: Change) -> Iterator[Difference]:
    if surplus := change.observed.facts.get("surplus"):
        yield Difference(("keepLastVersions",), [], surplus)


def _prune(change: Change) -> Iterator[Call]:
    for arn in change.observed.facts["surplus"][:_PRUNED_AT_ONCE]:
        yield Call("DeleteStateMachineVersion", {_VERSION: arn}, removes=True)


def _check(spec: Doc) -> Iterator[Problem]:
    logging = spec.get("loggingConfiguration", {})
    if (
        logging.get("level") not in (None, "", "OFF")
        and "destinations" in logging
        and len(logging["destinations"]) != 1
    ):
        yield Problem(("loggingConfiguration", "destinations"), "must have exactly one entry, unless the level is OFF")


KIND: Kind = SdkKind(
    service=SFN,
    name="StateMachine",
    identity=Named("name"),
    arns=("stateMachine:*",),
    origin=Origin(create_repeats=True),
    inventory=listed("arn", "ListStateMachines", "stateMachines", "name"),
    read=_read,
    reads=("DescribeStateMachine", "ListTagsForResource"),
    creates="CreateStateMachine",
    create=_create,
    deletes=("DeleteStateMachine",),
    facets=(
        sfn.TAGGING.facet,
        Facet(
            "definition",
            (*_CONTENT, "publish"),
            _write,
            ("UpdateStateMachine", "PublishStateMachineVersion"),
            _read_content,
            options=("versionDescription",),
            compare=_compare,
            # An update that does not publish has no version in its reply, and so clears this.
            remember=lambda _, reply: pick(reply, [_VERSION]),
            report=lambda view: compact({"stateMachineVersionARN": view.memo.get(_VERSION)}),
        ),
        Facet(
            "old versions",
            ("keepLastVersions",),
            _prune,
            ("DeleteStateMachineVersion",),
            _read_surplus,
            ("ListStateMachineVersions", "ListStateMachineAliases", "DescribeStateMachineAlias"),
            at_create=False,
            compare=_compare_surplus,
            reports_drift=False,
        ),
    ),
    rules={
        "name": sfn.NAME,
        "type": Rule(default="STANDARD", create_only=True),
        "definition": Rule(type=Document()),
        "roleArn": Rule(pattern=ARN, reference=Reference("roleRef", "iam.Role")),
        "loggingConfiguration.level": Rule(default="OFF"),
        "loggingConfiguration.includeExecutionData": Rule(default=False),
        "tracingConfiguration.enabled": Rule(default=False),
        "encryptionConfiguration.type": Rule(default="AWS_OWNED_KEY"),
        "encryptionConfiguration.kmsKeyId": Rule(normalize=key_id),
        "encryptionConfiguration.kmsDataKeyReusePeriodSeconds": Rule(default=300),
        "keepLastVersions": Rule(type=whole_number(1, 999)),
    },
    errors=(
        # A role that was made or changed a moment ago may not work yet.
        OnError(
            ("AccessDeniedException",),
            Verdict.RETRY,
            message_contains=("assume the provided role", "log destination", "managed-rule"),
            retry_for=600,
        ),
        OnError(("StateMachineAlreadyExists",), Verdict.WAIT),
        *sfn.ERRORS,
    ),
    # An alias that moves or goes may leave a version to prune.
    events=Events(sfn.named_in_arns("stateMachine"), also=("UpdateStateMachineAlias", "DeleteStateMachineAlias")),
    grants=(
        passing_roles_to("states"),
        using_keys_through("states", "Decrypt", "DescribeKey", "GenerateDataKey", to_read=True),
        key_aliases.RESOLVING,
    ),
    check=_check,
    exports=("stateMachineVersionARN",),
    changed_by={"creationDate": (), "stateMachineVersionARN": (*_CONTENT, "publish")},
)
