"""Reconcile requests: messages that only name a row to reconcile. They may be lost, doubled or reordered."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from undrift.aws.parallel import parallel_map
from undrift.config.event_rules import DETAIL_TYPE
from undrift.config.roles import assumed_roles
from undrift.model.ids import ResourceId, is_reserved
from undrift.model.values import Doc, canonical
from undrift.reconciler.runtime import Runtime
from undrift.store.dynamo import text
from undrift.store.pauses import SUFFIX, Pause, pause_id
from undrift.store.state import claim_id, rows_in
from undrift.triggers.health import canary_in, receive_canary
from undrift.triggers.routing import attribution, describe_event, role_of, touched_claims, touched_secrets

if TYPE_CHECKING:
    from undrift.triggers.creations import Occurrence

# The member that marks a recheck's message. Queued messages outlive an upgrade, so it keeps its name.
_RECHECK = "resync"


@dataclass(frozen=True)
class ReconcileRequest:
    key: str
    # For the log. Nothing is decided by it.
    cause: str
    # The event that it comes from, for the history.
    event: Doc | None = None
    delay: int = 0
    # That event was a break-glass role's.
    break_glass: bool = False
    # The request was sent because the row's due time has come, and is dropped if the row is no longer due.
    recheck: bool = False
    # The request was sent because a settled row's slot has come round. See `reconciler.resync`.
    resync: bool = False


@dataclass(frozen=True)
class ResyncMessage:
    """One message that asks for the resync of several rows."""

    keys: list[str]
    delay: int


class Unparsable(Exception):
    pass


def read_requests(runtime: Runtime, body: str) -> list[ReconcileRequest]:
    """The requests in one message, which undrift has sent or which holds an event from an EventBridge rule."""
    try:
        message = json.loads(body)
        if "detail-type" not in message:
            return _own_requests(message)
        if message["account"] not in runtime.policy.accounts(runtime.hub.account):
            return []
        canary = canary_in(runtime, message)
        is_own = bool(canary) or _is_by_assumed_role(runtime, message["detail"])
        claims = [] if is_own else touched_claims(message, runtime.kinds, runtime.settings.own_role)
        secrets = touched_secrets(message)
        occurrences = [] if is_own else _occurrences_in(runtime, message)
        ids = {*map(claim_id, claims), *secrets, *(name for each in occurrences for name in each.item_ids)}
        aliases = [] if is_own else _touched_aliases(runtime, message, len(ids))
        is_of_interest = claims or aliases or secrets
        cause, event = (describe_event(message), attribution(message)) if is_of_interest else ("", None)
        glass = role_of(message["detail"]).rpartition("/")[2] in filter(
            None, runtime.settings.break_glass_roles.split(",")
        )
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise Unparsable(f"{type(error).__name__}: {error}") from error
    if canary:
        receive_canary(runtime, canary)
    routes = dict.fromkeys([*map(claim_id, [*claims, *aliases]), *secrets])
    items = runtime.state_table.partitions([*routes, *sorted(ids)])
    found = rows_in((each for each in items if text(each, "id") in routes), secrets)
    if occurrences:
        from undrift.triggers.creations import note_occurrences

        note_occurrences(runtime, occurrences, items)
    if glass and aliases:
        from undrift.triggers.break_glass import only_mentioned

        found |= dict.fromkeys(only_mentioned(runtime.state_table, message, list(found), claims), False)
    return [ReconcileRequest(key, cause, event, break_glass=glass and by_claim) for key, by_claim in found.items()]


def _own_requests(message: Doc) -> list[ReconcileRequest]:
    cause, ids = str(message["cause"]), message["ids"] if "ids" in message else [message["id"]]
    if not (isinstance(ids, list) and all(each and isinstance(each, str) for each in ids)):
        raise ValueError("the id is not text")
    keys = {given: given.removesuffix(SUFFIX) for given in ids}
    return [
        ReconcileRequest(key, cause, recheck=message.get(_RECHECK) is True, resync="ids" in message)
        for given, key in keys.items()
        if not is_reserved(key) and (key == given or ResourceId.parse(key))
    ]


def _occurrences_in(runtime: Runtime, event: Doc) -> list["Occurrence"]:
    record = event["detail"]
    if event["detail-type"] != DETAIL_TYPE or record.get("errorCode") or role_of(record) == runtime.settings.own_role:
        return []
    from undrift.triggers.creations import occurrences_in

    return occurrences_in(runtime, event)


def _touched_aliases(runtime: Runtime, event: Doc, other_lookups: int) -> list[str]:
    if not runtime.policy.cloud_control_types or role_of(event["detail"]) == runtime.settings.own_role:
        return []
    from undrift.triggers.aliases import touched_aliases

    return touched_aliases(event, other_lookups)


def _is_by_assumed_role(runtime: Runtime, record: Doc) -> bool:
    """Whether the call was made by undrift's own session in a namespace's role, or in a further role."""
    policy, role = runtime.policy, role_of(record)
    if not (role and str(record["userIdentity"].get("arn")).endswith(f"/{policy.session_name}")):
        return False
    # A further role's name ends in its group, so no kind has to be loaded to find the groups.
    groups = role.split("+")[1:]
    return role in assumed_roles(policy, runtime.settings.own_role, groups)


def honour_break_glass(runtime: Runtime, request: ReconcileRequest) -> None:
    """Pause a resource that a break-glass role has changed. Nothing else is decided from a request.

    If the event is lost, or a resync comes first, the change is undone.
    """
    if request.break_glass and request.event:
        reason = f"a break-glass role made a change ({request.event['eventName']})"
        runtime.desired_table.put_pause(
            Pause(pause_id(request.key), request.event["at"], None, reason, request.event["principal"])
        )


def send_requests(
    runtime: Runtime, requests: Sequence[ReconcileRequest], resyncs: Iterable[ResyncMessage] = ()
) -> None:
    messages = [(each.delay, _body(each)) for each in requests]
    messages += [(each.delay, canonical({"ids": each.keys, "cause": "sweep: resync"})) for each in resyncs]

    def send(start: int) -> None:
        entries = [
            {"Id": str(number), "MessageBody": body, "DelaySeconds": delay}
            for number, (delay, body) in enumerate(messages[start : start + 10])
        ]
        sqs = runtime.clients.get("sqs")
        if failed := sqs.send_message_batch(QueueUrl=runtime.settings.request_queue, Entries=entries).get("Failed"):
            raise RuntimeError(f"SQS refused {len(failed)} reconcile requests: {failed[0].get('Code')}")

    list(parallel_map(send, range(0, len(messages), 10), runtime.workers))


def _body(request: ReconcileRequest) -> str:
    return canonical({"id": request.key, "cause": request.cause} | ({_RECHECK: True} if request.recheck else {}))


def dead_letter(runtime: Runtime, body: str) -> None:
    runtime.clients.get("sqs").send_message(QueueUrl=runtime.settings.dead_letter_queue, MessageBody=body)
