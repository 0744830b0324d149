"""What the steps of one reconcile share: the row, its state under the lease, and what has been found so far."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from undrift.aws.api import Api
from undrift.aws.secret_values import SecretValues
from undrift.manifest.reading import Manifest
from undrift.model.environment import Environment
from undrift.model.ids import namespace_of
from undrift.model.outcome import Outcome, Stop, Synced, Waiting, not_allowed
from undrift.model.policy import ManagementPolicy
from undrift.model.state import External, ExternalRef, ResourceState
from undrift.model.status import OBSERVED, Findings, build_status
from undrift.model.values import Doc, Json, digest, pick, timestamp
from undrift.reconciler.consistency import Consistency
from undrift.reconciler.driver import Driver, Kind, Plan, Replacement
from undrift.reconciler.runtime import Runtime
from undrift.store.desired import DesiredTable, Row
from undrift.store.dynamo import Write
from undrift.store.history import lane_of, list_lane, put_entry
from undrift.store.lease import Lease
from undrift.store.pauses import Pause
from undrift.store.state import StateTable, StoredStatus

if TYPE_CHECKING:
    from undrift.reconciler.decide import Start

# Long enough for one call to time out, and for the reconcile to finish in order after it.
RESERVE_SECONDS = 35
OUT_OF_TIME = Waiting("OutOfTime", "the reconcile ran out of time, and the next will go on", ceiling=1)


@dataclass(frozen=True)
class PlannedTarget:
    """What a preview has found that an apply would do to a resource, as far as its dependants care."""

    status: Doc
    # The members that would be written.
    written: frozenset[str] = frozenset()
    # It would be replaced by a resource with another name or id, or by one with the same name.
    is_renamed: bool = False
    is_recreated: bool = False
    existed: bool = True

    @property
    def is_replaced(self) -> bool:
        return self.is_renamed or self.is_recreated

    def may_change(self, members: Collection[str] | None) -> bool:
        """Whether a value may change, given the members on which it depends. None stands for all of them."""
        return self.is_replaced or bool(self.written if members is None else self.written.intersection(members))


@dataclass(frozen=True)
class DryRun:
    """Makes a reconcile a preview. It saves nothing, and sees the state that the earlier previews would have left."""

    # Maps the key of a moved manifest to the key of its old row.
    moved_from: Mapping[str, str]
    # For `undrift recover`: take back whatever an administrator could confirm. The moves have then been made already.
    recovers: bool = False
    states: dict[str, ResourceState] = field(default_factory=dict)
    planned: dict[str, PlannedTarget] = field(default_factory=dict)
    # By claim, the first manifest that has wanted it.
    wanted_by: dict[str, str] = field(default_factory=dict)

    @cached_property
    def moved_to(self) -> dict[str, str]:
        return {} if self.recovers else {old: new for new, old in self.moved_from.items()}


@dataclass
class ReconcileContext:
    runtime: Runtime
    lease: Lease
    row: Row | None
    stored: StoredStatus | None
    # When the invocation will be killed. The lease lasts longer.
    deadline: float
    pause: Pause | None = None
    dry_run: DryRun | None = None
    # The manifest that is being followed, as the deployment has admitted it.
    manifest: Manifest | None = None
    # This is the first reconcile since someone ran `sync`.
    sync_requested: bool = False
    # The resource that has been found is being taken back after a loss of state.
    recovering: bool = False

    # The resource can be used, although the outcome is not Synced: only its predecessors are left to delete.
    is_serving: bool = False
    # The position in `state.retiring` of the resource that is being worked on, if it is not the current one.
    retiring: int | None = None

    findings: Findings = field(default_factory=Findings)
    # See `StoredStatus.target_digests`.
    target_digests: dict[str, str] = field(default_factory=dict)
    # The names of the operations that the service has accepted.
    written: list[str] = field(default_factory=list)
    last_round: "tuple[Plan, Start | Replacement | Outcome] | None" = None
    # Entries for the history.
    unsaved: list[Doc] = field(default_factory=list)
    saved: list[Doc] = field(default_factory=list)
    # The next reconcile must come within this many seconds.
    requeue_in: float = math.inf
    # When the sweep must come back to try a refused call again. No wait loop runs meanwhile.
    retry_at: float = math.inf
    _driver: tuple[Kind, Driver[Any]] | None = field(default=None, init=False)

    @property
    def key(self) -> str:
        return self.lease.key

    @property
    def namespace(self) -> str:
        return namespace_of(self.key)

    @property
    def now(self) -> float:
        return self.runtime.clock()

    @property
    def state(self) -> ResourceState:
        return self.lease.state

    @property
    def external(self) -> External:
        return self.state.current if self.retiring is None else self.state.retiring[self.retiring]

    @external.setter
    def external(self, external: External) -> None:
        if self.retiring is None:
            self.state.current = external
        else:
            self.state.retiring[self.retiring] = external

    @contextmanager
    def working_on(self, uid: str) -> Iterator[None]:
        """Have `external` be a retiring resource. What is learnt of that resource stays out of the row's status."""
        findings, last_round = self.findings, self.last_round
        self.retiring = [each.uid for each in self.state.retiring].index(uid)
        try:
            yield
        finally:
            self.retiring, self.findings, self.last_round = None, findings, last_round

    def update(self, **changes: Any) -> None:
        """Change fields of `external`. Like the rest of the state, that is stored by the next commit."""
        self.external = replace(self.external, **changes)

    def note(self, **findings: Any) -> None:
        self.findings = replace(self.findings, **findings)

    @cached_property
    def _kind_of_row(self) -> Kind | None:
        return self.runtime.kind_of(self.key)

    @property
    def known_kind(self) -> Kind | None:
        """For a kind with several types: the declaration for the manifest's, or else for the resource's."""
        if self.manifest and isinstance(self.manifest.kind, Kind):
            return self.manifest.kind
        return self._kind_of_row and self._kind_of_row.for_subtype(self.external.subtype)

    @property
    def kind(self) -> Kind:
        assert self.known_kind
        return self.known_kind

    @property
    def driver(self) -> Driver[Any]:
        if self._driver is None or self._driver[0] is not self.kind:
            self._driver = self.kind, self.kind.driver(self)
        return self._driver[1]

    @cached_property
    def secrets(self) -> SecretValues:
        return SecretValues(self.runtime.clients, self.runtime.hub, self.namespace)

    @property
    def consistency(self) -> Consistency:
        return Consistency(self.now, self.known_kind.service.lag if self.known_kind else 0)

    @property
    def policy(self) -> ManagementPolicy:
        return self.manifest.policy if self.manifest else ManagementPolicy()

    @property
    def held_back(self) -> Synced | None:
        """If nothing may be written, the outcome for a resource that has work to do."""
        if self.dry_run:
            return Synced(synced=False)
        if self.pause:
            # A pause of many resources may be lifted with no reconcile request for this row.
            return Synced("Paused", f"there is work to do, and {self.pause}", recheck=120, synced=False)
        if self.runtime.policy.read_only or self.policy.observe:
            why = " (undrift:readOnly)" if self.runtime.policy.read_only else ""
            differs = ", ".join(self.findings.drifted or ["the manifest"])
            return Synced(OBSERVED, f"it is only observed{why}, and differs from {differs}", synced=False)
        return None

    # The tables, and other rows.

    @property
    def state_table(self) -> StateTable:
        return self.runtime.state_table

    @property
    def desired_table(self) -> DesiredTable:
        return self.runtime.desired_table

    def commit(self, *writes: Write) -> None:
        """Store the state and make the writes, all or nothing. Raises LeaseLost."""
        if not self.dry_run:
            self.lease.commit(*writes)

    def commit_with_history(self, *writes: Write) -> None:
        """If the transaction is refused, its history entries are kept for the next one."""
        unsaved, saved = self.unsaved, list(self.saved)
        try:
            self.commit(*writes, *self.history_writes())
        except Exception:
            self.unsaved, self.saved = unsaved, saved
            raise

    def states_of(self, keys: Iterable[str]) -> dict[str, ResourceState]:
        keys, planned = list(keys), self.dry_run.states if self.dry_run else {}
        stored = self.state_table.states(key for key in keys if key not in planned)
        return stored | {key: planned[key] for key in keys if key in planned}

    def enqueue(self, key: str) -> bool:
        """Ask for a reconcile of another row. False means that the request could not be sent."""
        self.lease.require()
        return bool(self.dry_run) or self.runtime.enqueue(key)

    # AWS.

    def environment_of(self, manifest: Manifest) -> Environment:
        return self.runtime.policy.environment_for(manifest, self.runtime.hub)

    def require_account(self, ref: ExternalRef) -> None:
        """Raises Stop if the namespace now maps to another account, where a read would show the resource as gone."""
        account = self.runtime.policy.environment_of(self.namespace, self.runtime.hub).account
        if self.kind.in_aws_account and ref.environment.account != account:
            moved = f"it is in the account {ref.environment.account}, and undrift:namespaceRoles now leads to {account}"
            raise Stop(not_allowed(f"{moved}; put that back, or delete it with the deletion policy retain"))

    def api(self, ref: ExternalRef) -> Api:
        self.require_account(ref)
        return self.kind.api(self.runtime.clients_for(self.namespace, self.kind.service.role_group), ref.environment)

    # Time.

    @property
    def out_of_time(self) -> bool:
        return self.now > self.deadline - RESERVE_SECONDS

    def need_time(self, seconds: float) -> None:
        """Raises Stop if less time is left. This also stops a suspended reconcile, which may have lost its lease."""
        if self.now > self.deadline - seconds:
            raise Stop(OUT_OF_TIME)

    def requeue_within(self, seconds: float) -> None:
        self.requeue_in = min(self.requeue_in, seconds)

    def read_again_after(self, seconds: float) -> None:
        """Have the sweep ask for a reconcile after this long, even if the resource is synced or terminal."""
        self.state.final_read_at = max(self.state.final_read_at, self.now + seconds)

    # Status and history.

    def status_for(self, outcome: Outcome, *, in_flight: bool = False) -> StoredStatus:
        previous, fields = self.stored.status if self.stored else {}, self.findings.fields
        if fields:
            fields = self.secrets.hide(fields) | pick(fields, ["ackResourceMetadata"])
        findings = replace(self.findings, fields=fields, in_flight=in_flight)
        status = build_status(previous, self.state.version, outcome, findings, self.now)
        for each in status["conditions"]:
            each["message"] = self.secrets.hide(each["message"])
        return StoredStatus(status, self.state.sync, digest(self.state.outputs.values), self.target_digests)

    def record_event(self, type_: str, **details: Json) -> None:
        self.unsaved.append({"type": type_, "id": self.key, "time": timestamp(self.now), **details})

    def history_writes(self) -> list[Write]:
        """The writes of the entries that are not saved yet. The caller must commit them."""
        expires, writes = self.now + float(self.runtime.settings.history_days) * 86_400, []
        for raw in self.unsaved:
            entry = raw | self.secrets.hide(pick(raw, ["message"]))
            self.state.entries += 1
            position = f"{self.now:015.3f} {self.state.entries:09} {self.lease.holder}"
            if not self.dry_run:
                self.lease.require()
                list_lane(self.state_table, lane_of(entry["id"]), expires, self.runtime.listed_lanes)
            writes.append(put_entry(self.state_table, entry["id"], position, entry, expires))
            self.saved.append(entry)
        self.unsaved = []
        return writes
