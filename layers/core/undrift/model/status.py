"""The status document, in ACK's shape. Conditions are derived from an outcome here and nowhere else."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from undrift.model.environment import Environment
from undrift.model.outcome import Outcome, Retrying, Synced, Terminal, Waiting, unfinished
from undrift.model.values import Doc, canonical, timestamp

READY = "Ready"
SYNCED = "ACK.ResourceSynced"
TERMINAL = "ACK.Terminal"
RECOVERABLE = "ACK.Recoverable"
REFERENCES = "ACK.ReferencesResolved"
DRIFTED = "Drifted"
PAUSED = "Paused"
CONTESTED = "Contested"
UNDECLARED = "UndeclaredChange"
# Its reason, if any of the changes may let someone do more than before.
WIDENS_ACCESS = "WidensAccess"
# The reason for which an observed resource is not synced.
OBSERVED = "Observed"
# The terminal reasons for which the resource in AWS is left alone.
ALREADY_EXISTS, ALREADY_MANAGED, OWNERSHIP_LOST = NOT_OWNED = ("AlreadyExists", "AlreadyManaged", "OwnershipLost")
# Shown instead of the drifted paths when the whole resource has gone.
DELETED = "the resource was deleted"
# The names of the fields that are left out of a status, as DynamoDB's 400 KB for an item would not hold them.
OMITTED = "omittedFields"
_MAX_MESSAGE, _MAX_BYTES = 2000, 380 * 1024


@dataclass(frozen=True)
class Condition:
    # None is Unknown.
    holds: bool | None
    reason: str
    message: str = ""


@dataclass(frozen=True)
class Findings:
    """What a reconcile has learnt besides its outcome. A field that is None was not checked, and keeps its value."""

    # The kind's own status fields and `ackResourceMetadata`.
    fields: Doc | None = None
    references: Condition | None = None
    # The fields whose references have no value yet.
    unknown: Sequence[str] = ()
    # The paths that differ now, and those that differed at any time during the reconcile.
    drifted: Sequence[str] | None = None
    drift_seen: Sequence[str] = ()
    paused: Condition | None = None
    contested: Condition | None = None
    undeclared: Condition | None = None
    # The status is for calls that are about to be sent.
    in_flight: bool = False


def build_status(previous: Doc, version: str, outcome: Outcome, findings: Findings, now: float) -> Doc:
    conditions = {
        **_from_outcome(outcome),
        REFERENCES: findings.references or _recalled(previous, REFERENCES) or Condition(None, "NotChecked"),
        DRIFTED: _drift(_recalled(previous, DRIFTED), findings, outcome),
        PAUSED: findings.paused or Condition(False, "NotPaused"),
    }
    # A retry is recorded as an update. The failure is kept until the retry's result is known, or its age would reset.
    if findings.in_flight and (failing := _recalled(previous, RECOVERABLE)) and failing.holds:
        conditions[RECOVERABLE] = failing
    if (contested := findings.contested or _recalled(previous, CONTESTED)) and contested.holds:
        conditions[CONTESTED] = contested
    if undeclared := findings.undeclared or _recalled(previous, UNDECLARED):
        conditions[UNDECLARED] = undeclared
    written = [_written(type_, each, condition(previous, type_), now) for type_, each in conditions.items()]
    fields = previous if findings.fields is None else findings.fields
    return _storable({**fields, "observedVersion": version, "conditions": written})


def _storable(status: Doc) -> Doc:
    """Leave out the longest fields until the rest fits, and name them. A security group can have 4,000 rules."""
    while len(canonical(status)) > _MAX_BYTES:
        sizes = {name: len(canonical(value)) for name, value in status_fields(status).items() if name != OMITTED}
        longest = max(sizes, key=sizes.__getitem__)
        status = {name: value for name, value in status.items() if name != longest}
        status[OMITTED] = sorted([*status.get(OMITTED, ()), longest])
    return status


def resource_metadata(environment: Environment, **more: str) -> Doc:
    owner = {"ownerAccountID": environment.account, "partition": environment.partition, "region": environment.region}
    return {"ackResourceMetadata": more | owner}


def status_fields(status: Doc) -> Doc:
    """The fields that describe the resource, and not undrift's work on it."""
    return {name: value for name, value in status.items() if name not in ("conditions", "observedVersion")}


def behind(status: Doc, now: float) -> Doc:
    """The status to show when the row has changed since the status was stored: Pending, and not Ready or Synced."""
    pending = _from_outcome(Waiting("Pending", "the reconciler has not seen this version yet"))
    kept = [each for each in status.get("conditions", []) if each["type"] not in pending]
    fresh = [_written(type_, each, condition(status, type_), now) for type_, each in pending.items()]
    return {**status, "conditions": fresh + kept}


def condition(status: Doc, type_: str) -> Doc:
    return next((each for each in status.get("conditions", []) if each["type"] == type_), {})


def holds(status: Doc, type_: str) -> bool:
    return condition(status, type_).get("status") == "True"


def _from_outcome(outcome: Outcome) -> dict[str, Condition]:
    said = Condition(False, outcome.reason, outcome.message)
    retrying = unfinished(outcome)
    return {
        READY: replace(said, holds=isinstance(outcome, Synced) and outcome.usable and outcome.synced),
        SYNCED: Condition(True, "Synced") if isinstance(outcome, Synced) and outcome.synced else said,
        TERMINAL: replace(said, holds=True) if isinstance(outcome, Terminal) else Condition(False, "NoError"),
        RECOVERABLE: (
            Condition(True, retrying.reason, retrying.message)
            if isinstance(retrying, Retrying)
            else Condition(False, "NoError")
        ),
    }


def _drift(previous: Condition | None, findings: Findings, outcome: Outcome) -> Condition:
    if findings.drifted:
        return Condition(True, "Differs", ", ".join(findings.drifted))
    if findings.drift_seen:
        previous = Condition(True, "Differs", ", ".join(findings.drift_seen))
    if previous is None:
        return Condition(False, "NoDrift")
    # While AWS is busy it may show a repair that will yet fail.
    if previous.holds and findings.drifted is not None and not isinstance(outcome, Waiting):
        return Condition(False, "Repaired", previous.message)
    return previous


def _recalled(status: Doc, type_: str) -> Condition | None:
    found = condition(status, type_)
    if not found:
        return None
    return Condition({"True": True, "False": False}.get(found["status"]), found["reason"], found["message"])


def _written(type_: str, each: Condition, previous: Doc, now: float) -> Doc:
    value = "Unknown" if each.holds is None else str(each.holds)
    return {
        "type": type_,
        "status": value,
        "reason": each.reason,
        "message": each.message[:_MAX_MESSAGE],
        "lastTransitionTime": previous["lastTransitionTime"] if previous.get("status") == value else timestamp(now),
    }
