"""The driver for a broker's own row: it fetches the catalog, and stores it where instances find it."""

import math
from collections.abc import Sequence
from dataclasses import replace

from undrift.aws.api import Call
from undrift.aws.secret_store import secret_name
from undrift.drivers.broker.catalog import Malformed, read_catalog
from undrift.drivers.broker.client import Client, reason_for
from undrift.drivers.broker.declaration import authorities, seconds
from undrift.drivers.broker.listing import LISTING, Listing
from undrift.drivers.broker.transport import Request, Server
from undrift.manifest.reading import Manifest
from undrift.model.outcome import Retrying, Stop, Synced, Terminal, Waiting
from undrift.model.ownership import Released, without
from undrift.model.state import ExternalRef, Outputs
from undrift.model.status import Condition, resource_metadata
from undrift.model.values import Doc, canonical, digest, timestamp
from undrift.reconciler.context import ReconcileContext
from undrift.reconciler.driver import CallOff, Desired, Driver, Plan, Progress, Step
from undrift.reconciler.references import link_to, wake_rows
from undrift.reconciler.resolution import resolve_whole
from undrift.store.dynamo import Write
from undrift.store.state import TooLarge

_MAX_SHOWN_BYTES = 32 * 1024


def brokers_of(scope: str) -> str:
    """The target of an edge from each broker of a namespace, or of the cluster."""
    return f"#brokers/{scope}"


def waiting_in(scope: str) -> str:
    """The target of an edge from each instance that has not found its class or plan in this scope."""
    return f"#unmatched/{scope}"


def doubting(broker: str) -> str:
    """The target of an edge from each instance whose request the broker has refused for being out of date."""
    return f"#outdated/{broker}"


class CatalogDriver(Driver[Synced]):
    """The driver for a broker's row. It only reads the broker's catalog, so its plan has no steps."""

    def __init__(self, context: ReconcileContext) -> None:
        self._context = context

    def resolve(self, manifest: Manifest) -> Desired:
        context, target = self._context, brokers_of(manifest.id.namespace)
        context.update(
            ref=ExternalRef(context.runtime.hub, context.key), ownership=without(context.external.ownership, Released)
        )
        context.note(references=Condition(True, "NoReferences"))
        link_to(context, target)
        desired = resolve_whole(context, manifest.spec)
        return replace(desired, targets=desired.targets | {target})

    def observe(self, desired: Desired | None) -> Synced:
        return _relist(self._context, desired.spec) if desired else Synced()

    def plan(self, observation: Synced) -> Plan:
        return Plan(synced=observation, exists=True)

    def intend(self, observation: Synced, steps: Sequence[Step]) -> Waiting:
        raise AssertionError("a broker's row has no steps")

    def start(self, observation: Synced, step: Step, call: Call) -> Progress:
        raise AssertionError("a broker's row has no steps")

    def call_off_delete(self) -> CallOff:
        return CallOff.SUCCEEDED

    def is_named_by(self, manifest: Manifest) -> bool:
        return True

    def release(self) -> list[Write]:
        return [self._context.state_table.remove_listing(self._context.key)]


def _relist(context: ReconcileContext, spec: Doc) -> Synced:
    period = math.inf if spec.get("relistBehavior") == "Manual" else seconds(spec.get("relistDuration", ""))
    last, scope = context.external.handle, context.namespace
    is_current = context.state.outputs.values and last.get("spec") == digest(spec) and not context.sync_requested
    if (
        is_current
        and (left := last["at"] + period - context.now) > 0
        and not context.state_table.dependants(doubting(context.key))
    ):
        return Synced(recheck=None if left == math.inf else max(60, round(left)))
    # The catalog is always stored.
    context.lease.require()
    context.update(handle={})
    _keep(context, _fetch(context, Client(context), spec, scope), scope)
    context.update(handle={"spec": digest(spec), "at": context.now})
    return Synced(recheck=max(60, round(period)) if 0 < period < math.inf else None)


def _fetch(context: ReconcileContext, client: Client, spec: Doc, scope: str) -> Listing:
    references = {scheme: each["secretRef"] for scheme, each in spec.get("authInfo", {}).items()}
    auth = {scheme: secret_name(each.get("namespace") or scope, each["name"]) for scheme, each in references.items()}
    listing = Listing(Server(spec["url"], authorities(spec), not spec.get("insecureSkipTLSVerify")), auth, [])
    reply = client.ask(listing, Request("GetCatalog", "GET", "/v2/catalog"))
    if reply.status != 200 or not reply.well_formed:
        raise Stop(Retrying(reason_for(reply), client.explain("the request for its catalog", reply)))
    try:
        return replace(listing, plans=read_catalog(context.key, reply.body, spec.get("catalogRestrictions", {})))
    except Malformed as fault:
        raise Stop(Retrying("MalformedCatalog", f"the broker's catalog is malformed: {fault}")) from None


def _keep(context: ReconcileContext, listing: Listing, scope: str) -> None:
    state, stored = context.state_table, LISTING.encode(listing)
    if context.state.outputs.values != (offered := {"listing": digest(stored)}):
        try:
            write = state.put_listing(context.key, stored)
        except TooLarge:
            message = "the broker offers too many plans to keep; narrow them with catalogRestrictions"
            raise Stop(Terminal("CatalogTooLarge", message)) from None
        context.state.outputs = Outputs(offered)
        context.commit(write)
        # An instance that is missed here is reconciled anyway within minutes.
        wake_rows(context, [each.key for each in state.dependants(waiting_in(scope))])
    classes: dict[str, list[str]] = {}
    for plan in listing.plans:
        classes.setdefault(plan.class_name, []).append(plan.name)
    shown = {"classes": classes} if len(canonical(classes)) <= _MAX_SHOWN_BYTES else {}
    context.note(
        fields={**shown, "lastCatalogRetrievalTime": timestamp(context.now), **resource_metadata(context.runtime.hub)}
    )
