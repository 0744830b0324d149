"""The working state of one pass, which its steps share."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from undrift.aws import Api, Call, CallFailed, Place
from undrift.engine.runtime import Runtime
from undrift.ids import ResourceId
from undrift.kind import BaseKind
from undrift.outcome import Outcome, Setback, Waiting
from undrift.status import Findings, build_status
from undrift.tables.desired import Row
from undrift.tables.dynamo import Write
from undrift.tables.lease import Lease
from undrift.tables.record import Identity, Incarnation, Record
from undrift.tables.state import StoredStatus
from undrift.values import Doc, digest

# Long enough for one call to time out, and for the pass to finish in order after it.
RESERVE_SECONDS = 35
# How long after its caller has given up, or died, a request may still land.
IN_FLIGHT_SECONDS = 30


class Halt(Exception):
    """Ends the pass's work early, with this outcome."""

    def __init__(self, *setbacks: Setback) -> None:
        super().__init__(setbacks)
        self.setbacks = setbacks


@dataclass
class Run:
    runtime: Runtime
    lease: Lease
    row: Row | None
    stored: StoredStatus | None
    # When the invocation will be killed. The lease lasts longer.
    deadline: float
    findings: Findings = field(default_factory=Findings)
    # This pass is the first to see a `sync`.
    asked_again: bool = False
    # See `StoredStatus.takes`.
    takes: dict[str, str] = field(default_factory=dict)
    # The operations that AWS has accepted.
    written: list[str] = field(default_factory=list)

    @property
    def key(self) -> str:
        return self.lease.key

    @property
    def record(self) -> Record:
        return self.lease.record

    @property
    def resource(self) -> Incarnation:
        return self.lease.record.resource

    @property
    def now(self) -> float:
        return self.runtime.clock()

    @property
    def kind(self) -> BaseKind | None:
        resource_id = ResourceId.parse(self.key)
        return self.runtime.kinds.get(resource_id.kind) if resource_id else None

    @property
    def out_of_time(self) -> bool:
        return self.now > self.deadline - RESERVE_SECONDS

    def need_time(self, seconds: float) -> None:
        """This also fences a holder that was suspended: its lease may have passed to another by now."""
        if self.now > self.deadline - seconds:
            raise Halt(Waiting("OutOfTime", "the pass ran out of time, and the next will go on", ceiling=1))

    def resource_metadata(self, place: Place | None = None, **more: str) -> Doc:
        place = place or self.runtime.home
        owner = {"ownerAccountID": place.account, "partition": place.partition, "region": place.region}
        return {"ackResourceMetadata": more | owner}

    def api(self, kind: BaseKind, identity: Identity) -> Api:
        return kind.api(self.runtime.clients, identity.place)

    def note(self, **findings: Any) -> None:
        self.findings = replace(self.findings, **findings)

    def look_once_more(self, seconds: float) -> None:
        """Have the sweep come back after so long, even if the resource has settled."""
        self.record.last_look_at = max(self.record.last_look_at, self.now + seconds)

    def status_for(self, outcome: Outcome) -> StoredStatus:
        previous = self.stored.status if self.stored else {}
        status = build_status(previous, self.record.version, outcome, self.findings, self.now)
        return StoredStatus(status, self.record.sync, digest(self.record.offer.values), self.takes)

    def record_intent(self, calls: Sequence[Call], outcome: Outcome, *writes: Write) -> None:
        """Store the calls before any is sent. Synced is cleared in the same transaction."""
        state, stored = self.runtime.state, self.status_for(outcome)
        offer = self.record.offer
        self.record.offer = replace(offer, ready=False)
        self.record.has_intent = True
        self.lease.commit(state.put_intent(self.key, calls), state.put_status(self.key, stored), *writes)
        self.stored = stored

    def send(self, api: Api, call: Call) -> Doc:
        self.need_time(RESERVE_SECONDS)
        try:
            reply = api.send(call)
        except CallFailed as failure:
            if failure.uncertain and self.kind:
                # It may yet land, on top of a later write, and our own events are dropped.
                self.look_once_more(IN_FLIGHT_SECONDS + self.kind.service.lag)
            raise
        self.written.append(call.operation)
        return reply
