"""The annotations that say how far undrift may go with a resource."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from undrift.aws.secret_store import json_object
from undrift.manifest.inventory import AdoptionKeys, Inventory
from undrift.manifest.kind import KindInfo
from undrift.model.ids import ResourceId
from undrift.model.policy import Adoption, DeletionPolicy, ManagementPolicy, UpdatePolicy
from undrift.model.problems import Invalid, Problem, suggestion
from undrift.model.values import Doc, Json
from undrift.schema.ignoring import Ignored, read_paths
from undrift.schema.reading import SpecReader

GROUP = "services.k8s.aws"
REGION, DELETION_POLICY, ADOPTION_POLICY, ADOPTION_FIELDS, READ_ONLY, IGNORE = (
    f"{GROUP}/{name}"
    for name in ("region", "deletion-policy", "adoption-policy", "adoption-fields", "read-only", "ignore-field-drift")
)
MODE, PROTECT, MOVED_FROM = "undrift/mode", "undrift/protect", "undrift/moved-from"
UPDATE_POLICY, UNDECLARED = "undrift/update-policy", "undrift/undeclared"
KNOWN = (
    *(REGION, DELETION_POLICY, ADOPTION_POLICY, ADOPTION_FIELDS, READ_ONLY, IGNORE),
    *(MODE, PROTECT, MOVED_FROM, UPDATE_POLICY, UNDECLARED),
)
ANNOTATIONS = ("metadata", "annotations")
_RESERVED = re.compile(r"^undrift/|services\.k8s\.aws/|^deletion-policy$")
# ACK writes these itself.
_INERT = (f"{GROUP}/adopted", f"sagemaker.{GROUP}/last-endpoint-config-for-update")


_CHOICES = {
    DELETION_POLICY: tuple(DeletionPolicy),
    ADOPTION_POLICY: tuple(Adoption),
    UPDATE_POLICY: tuple(UpdatePolicy),
    UNDECLARED: ("report", "ignore"),
    MODE: ("enforce", "observe"),
    READ_ONLY: ("true", "false"),
    PROTECT: ("true", "false"),
}


def check_annotations(annotations: Doc, kind: KindInfo | None) -> Iterator[Problem]:
    known = (*KNOWN, *(kind.annotation_names if kind else ()))
    for key, value in annotations.items():
        at = (*ANNOTATIONS, key)
        if key == REGION:
            if not (isinstance(value, str) and re.fullmatch(r"[a-z]{2,4}(-[a-z]+)+-\d+", value)):
                yield Problem(at, "expected a region such as eu-west-1")
        elif key in _CHOICES:
            if _word(key, value) not in _CHOICES[key]:
                yield Problem(at, f"must be {' or '.join(_CHOICES[key])}")
        elif _RESERVED.search(key) and key not in (*known, *_INERT):
            yield Problem(at, f"unknown annotation{suggestion(key, known)}")


def observes(annotations: Doc) -> bool:
    return annotations.get(MODE) == "observe" or _word(READ_ONLY, annotations.get(READ_ONLY)) == "true"


def protects(annotations: Doc) -> bool:
    return _word(PROTECT, annotations.get(PROTECT)) == "true"


def read_policy(kind: KindInfo, annotations: Doc) -> ManagementPolicy:
    """Raises Invalid."""
    unless_given = UpdatePolicy.REPLACE if kind.is_versioned else UpdatePolicy.IN_PLACE
    replaces = annotations.get(UPDATE_POLICY, unless_given) == UpdatePolicy.REPLACE
    if kind.inventory is None:
        if replaces:
            raise _invalid(UPDATE_POLICY, "does not apply to this kind, which is never replaced")
        advice = {REGION: "its secrets are in the stack's region", IGNORE: "leave the parameter out instead"}
        for name in sorted(annotations.keys() & {REGION, ADOPTION_POLICY, ADOPTION_FIELDS, IGNORE}):
            raise _invalid(name, f"does not apply to this kind; {advice.get(name, 'set spec.externalID instead')}")
        return ManagementPolicy(observes(annotations))
    adoption = next((each for each in Adoption if each == annotations.get(ADOPTION_POLICY)), None)
    read_identifier = _primary_identifier if kind.subtype else _identifier
    given = read_identifier(kind.inventory, annotations[ADOPTION_FIELDS]) if ADOPTION_FIELDS in annotations else ""
    if given and not (adoption or observes(annotations)):
        raise _invalid(ADOPTION_FIELDS, f"needs {ADOPTION_POLICY} beside it")
    return ManagementPolicy(
        observes(annotations),
        adoption,
        kind.inventory.key(given) if given else None,
        # A part of a compound identifier may well name something in another account or region.
        () if kind.subtype and "|" in given else _where(given),
        _ignored(kind, annotations.get(IGNORE, "")),
        replaces,
        _options(kind, annotations),
        watches_undeclared=annotations.get(UNDECLARED) != "ignore",
    )


def _options(kind: KindInfo, annotations: Doc) -> Doc:
    reader = SpecReader("", ())
    options = {
        name: reader.read(kind.annotations[name], annotations[key], (*ANNOTATIONS, key))
        for key, name in kind.annotation_names.items()
        if key in annotations
    }
    if reader.problems:
        raise Invalid(*(replace(each, unknown=False) for each in reader.problems))
    return options


def read_moved_from(resource: ResourceId, kind: KindInfo, annotations: Doc) -> ResourceId | None:
    """The id that the manifest had before it was renamed. Raises Invalid."""
    if (given := annotations.get(MOVED_FROM)) is None:
        return None
    if not kind.movable:
        raise _invalid(MOVED_FROM, f"does not apply to a {kind.name}, whose name its instances depend on")
    namespace, _, name = str(given).rpartition("/")
    source = ResourceId.parse(f"{namespace or resource.namespace}/{resource.kind}/{name}")
    if source is None or not isinstance(given, str):
        raise _invalid(MOVED_FROM, "must be the manifest's former NAME, or NAMESPACE/NAME")
    # One folder can serve several namespaces, and in one of them this may be the manifest itself.
    return None if source == resource else source


def _where(identifier: str) -> tuple[str, ...]:
    if identifier.startswith("arn:"):
        return tuple(filter(None, identifier.split(":")[3:5]))
    if "://" not in identifier:
        # A name may have an account's id between slashes, as a log group's or a partner's bus's often has.
        return ()
    return (*re.findall(r"//sqs\.([a-z0-9-]+)\.", identifier), *re.findall(r"/(\d{12})/", identifier))


def _identifier(inventory: Inventory, given: Json) -> str:
    fields = {name.lower(): value for name, value in (json_object(given) or {}).items()}
    if inventory.keys and "arn" not in fields:
        return _from_several(inventory, inventory.keys, fields)
    first = fields.pop(inventory.field.lower() if inventory.field.lower() in fields else "arn", None)
    parts = [first, *filter(None, [fields.pop((inventory.qualifier or "").lower(), None)])]
    identifier = "" if fields or not all(isinstance(each, str) for each in parts) else ":".join(map(str, parts))
    if not re.fullmatch(r"[!-~]([ -~]*[!-~])?", inventory.key(identifier)):
        raise _invalid(ADOPTION_FIELDS, f"must be like {inventory.example}")
    return identifier


def _primary_identifier(inventory: Inventory, given: Json) -> str:
    """Cloud Control's identifier. Its JSON form is refused, as a resource is claimed under one spelling."""
    fields = {name.lower(): value for name, value in (json_object(given) or {}).items()}
    text = fields.pop(inventory.field, None)
    if fields or not (isinstance(text, str) and text.strip() and text.isprintable()) or json_object(text) is not None:
        raise _invalid(ADOPTION_FIELDS, f"must be like {inventory.example}, with | between the identifier's parts")
    return text


def _from_several(inventory: Inventory, keys: AdoptionKeys, fields: Doc) -> str:
    given = {name: fields[name.lower()] for name in keys.names if isinstance(fields.get(name.lower()), str)}
    with suppress(KeyError):
        if len(given) == len(fields) and inventory.key(identifier := keys.identifier(given)):
            return identifier
    raise _invalid(ADOPTION_FIELDS, f"must be like {inventory.example}")


def _ignored(kind: KindInfo, text: Json) -> tuple[Ignored, ...]:
    if text == "":
        return ()
    try:
        paths = read_paths(kind.schema, text if isinstance(text, str) else ",".join(map(str, text or ())))
    except (TypeError, ValueError) as error:
        raise _invalid(IGNORE, str(error)) from None
    for path in paths:
        if path[1:] and path[0] in kind.compared_whole:
            raise _invalid(IGNORE, f"spec.{kind.schema.spell(path[0])} can only be ignored as a whole")
    return tuple(paths)


def _word(key: str, value: Json) -> str:
    return str(value).lower() or "false" if key in (READ_ONLY, PROTECT) else str(value)


def _invalid(key: str, message: str) -> Invalid:
    return Invalid(Problem((*ANNOTATIONS, key), message))
