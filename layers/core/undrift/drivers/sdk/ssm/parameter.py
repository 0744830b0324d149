"""`ssm.Parameter`. Its value is written and never read, because people keep secrets in parameters of every type."""

import re
from collections.abc import Iterator
from contextlib import suppress

from undrift.aws.api import Api, Call
from undrift.config.permissions import using_keys_through
from undrift.config.policy import CANARY_PATH
from undrift.diff.compare import Difference
from undrift.drivers.sdk import secret_stores
from undrift.drivers.sdk.declaration import Change, Facet, Refused, SdkKind
from undrift.drivers.sdk.error_rules import OnError, Verdict
from undrift.drivers.sdk.identity import Named
from undrift.drivers.sdk.kms import stacks_key, without_arn
from undrift.drivers.sdk.origin import Effect, Effects, Origin
from undrift.drivers.sdk.tagging import Tagging
from undrift.drivers.services import SSM
from undrift.manifest.inventory import listed
from undrift.manifest.kind import Events, Grant, Request
from undrift.model.observed import Observed
from undrift.model.outcome import Terminal
from undrift.model.problems import Problem
from undrift.model.secret_references import PARAMETER_STORE, secret_paths
from undrift.model.tags import TAGS, tag_map
from undrift.model.templates import DYNAMIC
from undrift.model.values import Doc, canonical, compact, parse_json, pick
from undrift.schema.shapes import Rule
from undrift.schema.types import KEEP, Pattern, Reference, Scalar, one_of

_SECURE, _ADVANCED, _AUTOMATIC = "SecureString", "Advanced", "Intelligent-Tiering"
# A colon would select a version or a label. AWS's own names include `/aws/reference/`, which leads to any secret.
_NAMES = Pattern(
    r"(?!/?([Aa][Ww][Ss]|[Ss][Ss][Mm]))([\w.-]+|(/[\w.-]+){1,15})",
    "a word or a path like /app/level, of letters, digits and _.-, that does not begin with aws or ssm",
)


def _rooted(name: str) -> str:
    """`a` and `/a` are one parameter."""
    return f"/{name.removeprefix('/')}"


def _key(identifier: str) -> str:
    name = _rooted(re.sub(r"^arn:[^:]+:ssm:[^:]*:[^:]*:parameter/", "", identifier.strip()))
    return name if re.fullmatch(_NAMES.regex, name, re.ASCII) else ""


def _event_keys(request: Doc, _: Doc) -> list[str]:
    """Systems Manager's other resources are tagged by the same calls."""
    tagged = [request.get("resourceId", "")] if request.get("resourceType") == "Parameter" else []
    return [_key(name) for name in (request.get("name", ""), *request.get("names", ()), *tagged)]


def _tagged_as(name: str) -> Doc:
    return {"ResourceType": "Parameter", "ResourceId": name}


def _read(api: Api, key: str, _: Doc) -> Observed | None:
    spellings = [key] if "/" in key[1:] else [key, key[1:]]
    filters = [{"Key": "Name", "Option": "Equals", "Values": spellings}]
    described = api.read_all("DescribeParameters", "Parameters", ParameterFilters=filters, MaxResults=50)
    if (found := next((each for each in described if each["Name"] in spellings), None)) is None:
        return None
    # The listing may still have a parameter that has been deleted.
    if (tags := api.find("ListTagsForResource", ("InvalidResourceId",), **_tagged_as(found["Name"]))) is None:
        return None
    policies = [parse_json(each["PolicyText"]) for each in found.get("Policies", ())]
    parts = {"Policies": canonical(policies) if policies else "", TAGS: tag_map(tags.get("TagList", []))}
    spec, version = {"DataType": "text", "Tier": "Standard"} | found | parts, found["Version"]
    return Observed(
        api.arn(f"parameter{key}"), pick(found, ["Name"]), spec, {"version": version}, revision=str(version)
    )


def _policies(text: str) -> list[Doc] | None:
    """None if the text is not a JSON array of objects. `[{}]` is how AWS spells no policy."""
    with suppress(ValueError):
        if isinstance(parsed := parse_json(text or "[]"), list) and all(isinstance(each, dict) for each in parsed):
            return sorted(filter(None, parsed), key=canonical)
    return None


def _adds_expiry(declared: str | None, found: str | None) -> bool:
    """Whether the declared policies have SSM delete the parameter at a time when those that were found do not."""
    present = _policies(found or "") or []
    return any(each.get("Type") == "Expiration" and each not in present for each in _policies(declared or "") or ())


def _without_placeholders(spec: Doc) -> Doc:
    spec = {name: value for name, value in spec.items() if value != "" or name not in ("DataType", "KeyId", "Tier")}
    return spec | {"Policies": ""} if "Policies" in spec and _policies(spec["Policies"] or "") == [] else spec


def _compare(change: Change) -> Iterator[Difference]:
    if "Value" in change.spec:
        version = change.observed.status["version"]
        yield from secret_stores.unless_written("Value", change.spec["Value"], version, change.memo)
    for each in change.differences:
        # Intelligent-Tiering reads back as the tier that it chose.
        if each.field != "Value" and (each.field, each.want) != ("Tier", _AUTOMATIC):
            yield each


def _write(change: Change) -> Iterator[Call]:
    target, found = change.target, change.observed.spec
    if "Value" not in change.spec:
        why = "a parameter's settings can be written only together with a value, and spec.value is absent or ignored"
        raise Refused(Terminal("ValueRequired", why))
    if (change.spec.get("Tier"), found["Tier"]) == ("Standard", _ADVANCED):
        raise Refused(Terminal("CannotDowngrade", f"an advanced parameter stays so; set spec.tier to {_ADVANCED}"))
    # AWS keeps some of the settings that a call omits, and resets others.
    params = compact(pick(target, ("AllowedPattern", "DataType", "Description", "Value"))) | pick(
        target, change.changed
    )
    params |= {"Tier": _ADVANCED} if found["Tier"] == _ADVANCED else {}
    params |= pick(change.spec, ["Tier"])
    if "Policies" in params:
        params["Policies"] = params["Policies"] or "[{}]"
    # Without a type, the call cannot create the parameter if it has just been deleted. A key goes only with its type.
    if found["Type"] == _SECURE:
        params |= {"Type": _SECURE, **pick(target, ["KeyId"])}
    yield Call("PutParameter", change.observed.handle | params | {"Overwrite": True}, once=True)


def _check_storable(spec: Doc) -> Iterator[Problem]:
    if spec.get("Type") == _SECURE and spec.get("Value") and not list(secret_paths(spec["Value"])):
        advice = "give {{resolve:secretsmanager:...}} or {{resolve:ssm-secure:...}}"
        yield Problem(("value",), f"a manifest is stored as it is, so it cannot hold a {_SECURE}'s value; {advice}")


def _check(spec: Doc) -> Iterator[Problem]:
    value, is_secure = spec["Value"], spec.get("Type") == _SECURE
    if re.search(r"\{\{.*\}\}", DYNAMIC.sub("", value)):
        yield Problem(("value",), "Parameter Store refuses {{...}} in a value")
    if secret_stores.refers_to_itself(value, PARAMETER_STORE, spec["Name"]):
        yield Problem(("value",), "is taken from this very parameter")
    if "KeyId" in spec and not is_secure:
        yield Problem(("keyID",), f"needs the type {_SECURE}")
    if (policies := _policies(spec.get("Policies", ""))) is None:
        yield Problem(("policies",), "expected a JSON array of objects, as text")
    elif policies and spec.get("Tier") == "Standard":
        yield Problem(("policies",), f"need the tier {_ADVANCED} or {_AUTOMATIC}")


def _reserved(request: Request) -> Iterator[Problem]:
    yield from secret_stores.outside_namespace(request)
    if any(secret_stores.is_under(name, CANARY_PATH) for name in secret_stores.names_in(request)):
        yield Problem(("spec", "name"), f"the path {CANARY_PATH} is for undrift's own stacks")
    yield from stacks_key(request, request.spec.get("KeyId"), "keyID")


_TAGGING = Tagging("AddTagsToResource", "RemoveTagsFromResource", address=lambda each: _tagged_as(each.handle["Name"]))


def _effects(operation: str, request: Doc, response: Doc) -> Effects | None:
    """A parameter's first version is 1, and only `overwrite` lets a call succeed for one that exists."""
    if operation != "PutParameter" or (request.get("overwrite") and "version" not in response):
        return None
    return [(_key(request.get("name", "")), Effect.CREATED)] if response.get("version", 1) == 1 else ()


KIND = SdkKind(
    service=SSM,
    name="Parameter",
    identity=Named(lambda spec: _rooted(spec["Name"]) if spec.get("Name") else None),
    arns=("parameter/*",),
    origin=Origin(also_deletes=("DeleteParameters",), effects=_effects),
    inventory=listed("name", "DescribeParameters", "Parameters", "Name", key=_key, MaxResults=50),
    read=_read,
    reads=("DescribeParameters", "ListTagsForResource"),
    creates="PutParameter",
    create=lambda spec: {"Type": "String"} | _TAGGING.params(spec),
    deletes=("DeleteParameter",),
    facets=(
        _TAGGING.facet,
        Facet(
            "value",
            ("Value", "AllowedPattern", "DataType", "Description", "KeyId", "Policies", "Tier"),
            _write,
            ("PutParameter",),
            compare=_compare,
            remember=lambda spec, reply: secret_stores.memo_of(spec.get("Value"), reply.get("Version")),
        ),
    ),
    rules={
        "Name": Rule(pattern=_NAMES, normalize=_rooted, create_only=True),
        "Type": Rule(name="type", default="String", create_only=True),
        "Value": Rule(type=Scalar("string", maximum=8192), default=KEEP),
        "DataType": Rule(type=one_of("text", "aws:ec2:image", "aws:ssm:integration"), default="text"),
        "KeyId": Rule(default="alias/aws/ssm", normalize=without_arn, reference=Reference("keyRef", "kms.Key")),
        "Policies": Rule(normalize=lambda text: canonical(_policies(text)), disruptive=_adds_expiry),
        "Tier": Rule(default=KEEP),
    },
    errors=(
        OnError(("ParameterAlreadyExists", "TooManyUpdates"), Verdict.WAIT),
        # The key may have been made a moment ago.
        OnError(("InvalidKeyId",), Verdict.RETRY, retry_for=120),
        OnError(("ParameterMaxVersionLimitExceeded",), Verdict.RETRY, advice="move the label off its oldest version"),
        OnError(
            (
                *("HierarchyLevelLimitExceededException", "HierarchyTypeMismatchException", "TooManyTagsError"),
                *("IncompatiblePolicyException", "InvalidAllowedPatternException", "InvalidPolicyAttributeException"),
                *("InvalidPolicyTypeException", "ParameterPatternMismatchException", "PoliciesLimitExceededException"),
                *("UnsupportedParameterType", "ValidationException"),
            ),
            Verdict.TERMINAL,
        ),
    ),
    events=Events(_event_keys, also=("DeleteParameters",)),
    grants=(
        using_keys_through("ssm", "Encrypt", "GenerateDataKey"),
        # Parameter Store checks a value of the type aws:ec2:image as the caller.
        Grant(("ec2:DescribeImages",)),
    ),
    reserved=_reserved,
    check=_check,
    check_storable=_check_storable,
    drop_placeholders=_without_placeholders,
    holds_data=True,
)
