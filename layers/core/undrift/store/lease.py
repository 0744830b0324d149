"""The lease on a resource's control item. Its holder alone may act on the resource or write its state."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from typing import Self

from botocore.exceptions import BotoCoreError, ClientError

from undrift.model.state import External, ResourceState
from undrift.model.values import Doc, canonical
from undrift.store import dynamo
from undrift.store.codec import FORMAT, dump_state
from undrift.store.dynamo import ConditionFailed, Item, ItemTooLarge, Write, encode, text, values
from undrift.store.state import CONTROL, UNSETTLED, StateTable, checked, stored_state

# A request that the SDK repeats after a lost reply finds the lease already its own.
_FREE = "(attribute_not_exists(holder) OR held_until < :now OR holder = :holder)"
_KNOWN_FORMAT = "(attribute_not_exists(#format) OR #format <= :format)"
_IS_HOLDER = "holder = :holder"
_CLEAN = "attribute_not_exists(dirty)"
# The most events that are kept for the next reconcile. Any more would tell the history nothing.
_MOST_CAUSES = 20
_WRITE_FAILURES = (BotoCoreError, ClientError, ConditionFailed, ItemTooLarge)


class Trigger(Enum):
    """Why a reconcile is requested. RECHECK and EVENT are skipped when another reconcile makes them needless."""

    ALWAYS = auto()
    # Runs only if the row is still due. The due time is left until the release, which saves a write to the index.
    RECHECK = auto()
    # Does not run during an event burst, when the wait loop is about to reconcile the row anyway.
    EVENT = auto()


_TRIGGER_CONDITIONS = {
    Trigger.ALWAYS: (),
    Trigger.RECHECK: ("due <= :now",),
    Trigger.EVENT: ("(attribute_not_exists(quiet_until) OR quiet_until < :now)",),
}


class Held(Exception):
    """Another reconcile has the lease, or is about to take it."""


class Superseded(Exception):
    """The resource has another wait loop now, or needs none, or is no longer due."""


class LeaseLost(Exception):
    """The lease ran out and another reconcile has taken it. Nothing was written."""


class LeaseNeeded(Exception):
    """A reconcile that has not taken the lease has found something to write. Nothing was written."""


class Dirty(Exception):
    """A request came during the reconcile, so what the reconcile read may be old. Nothing was written."""

    def __init__(self, causes: list[Doc]) -> None:
        super().__init__("a request came during the reconcile")
        self.causes = causes


@dataclass(frozen=True)
class Due:
    lane: str
    at: float
    # Until then, events are left to the wait loop.
    quiet_until: float | None = None
    # For a row in a resync lane: when it was put there.
    settled_at: float | None = None


def mark_dirty(table: StateTable, key: str, now: float, causes: Sequence[Doc]) -> bool:
    """Tell the lease's holder that a request has come. False means that the lease has ended meanwhile."""
    update: Doc = table.key(key, CONTROL) | {
        "UpdateExpression": "SET dirty = :yes" + (" ADD causes :causes" if causes else ""),
        "ConditionExpression": "(held_until >= :now OR quiet_until >= :now)"
        + (" AND (attribute_not_exists(causes) OR size(causes) < :most)" if causes else ""),
        "ExpressionAttributeValues": values(yes=True, now=now),
    }
    if causes:
        new = {"SS": sorted({canonical(each) for each in causes[:5]})}
        update["ExpressionAttributeValues"] |= {":causes": new, **values(most=_MOST_CAUSES)}
    try:
        dynamo.write(table.client, [Write("Update", update)])
    except ConditionFailed as failed:
        return len(_causes(failed.item)) >= _MOST_CAUSES and bool(causes) and mark_dirty(table, key, now, ())
    return True


def make_due(table: StateTable, key: str, now: float, cause: Doc | None = None) -> None:
    """Have the sweep ask for a reconcile of another row, unless one begins first. A failure is ignored."""
    update: Doc = table.key(key, CONTROL) | {
        # A holder's release would replace the due time, so the lease is marked dirty as well.
        "UpdateExpression": "SET due = :now, lane = :lane, dirty = :yes" + (" ADD causes :causes" if cause else ""),
        "ConditionExpression": f"attribute_exists(due) AND {_KNOWN_FORMAT}",
        "ExpressionAttributeNames": {"#format": "format"},
        "ExpressionAttributeValues": values(now=now, lane=UNSETTLED, yes=True, format=FORMAT),
    }
    update["ExpressionAttributeValues"] |= {":causes": {"SS": [canonical(cause)]}} if cause else {}
    with suppress(*_WRITE_FAILURES):
        dynamo.write(table.client, [Write("Update", update)])


def replace_unleased(table: StateTable, key: str, control: Item, state: ResourceState, now: float) -> Write:
    """Replace another row's state, and make that row due. `control` is its item as it was read, or empty.

    The transaction raises Held if a reconcile has the lease, or has changed the state since.
    """
    unchanged = "#record = :was" if "record" in control else "attribute_not_exists(#record)"
    stored: Doc = _stored(state) | {"format": FORMAT, "lane": UNSETTLED, "due": now}
    update = table.key(key, CONTROL) | {
        "UpdateExpression": f"SET {', '.join(f'#{name} = :{name}' for name in stored)} REMOVE holder, held_until",
        "ConditionExpression": f"{unchanged} AND (attribute_not_exists(holder) OR held_until < :due)",
        "ExpressionAttributeNames": {f"#{name}": name for name in stored},
        "ExpressionAttributeValues": values(**stored) | ({":was": control["record"]} if "record" in control else {}),
    }
    return Write("Update", update, lambda _: Held())


@dataclass
class Lease:
    table: StateTable
    key: str
    holder: str
    state: ResourceState
    # Events that arrived while the lease was last held, and that its holder did not take in.
    causes: Sequence[Doc] = ()

    def __post_init__(self) -> None:
        self._uid_as_taken = self.state.current.uid

    @classmethod
    def take(
        cls,
        table: StateTable,
        key: str,
        new_id: Callable[[], str],
        now: float,
        until: float,
        loop: str | None,
        trigger: Trigger = Trigger.ALWAYS,
    ) -> Self:
        """Take the lease. Raises Held, or Superseded if the wait loop `loop` or the recheck is no longer wanted.

        The resource falls due when the lease ends, so the sweep picks up after a holder that dies.
        """

        def refusal(item: Item) -> Exception:
            # Even a holder whose time is up may have started this loop, and may yet record it.
            is_held = "holder" in checked(item) or trigger is Trigger.EVENT
            return Held() if is_held and trigger is not Trigger.RECHECK else Superseded()

        holder, is_recheck = new_id(), trigger is Trigger.RECHECK
        conditions = [_FREE, _KNOWN_FORMAT, *["wait_loop = :loop"] * bool(loop), *_TRIGGER_CONDITIONS[trigger]]
        given = values(holder=holder, until=until, now=now, format=FORMAT) | (values(loop=loop) if loop else {})
        update = table.key(key, CONTROL) | {
            "UpdateExpression": "SET holder = :holder, held_until = :until, #format = :format"
            + ("" if is_recheck else ", due = :until, lane = :lane")
            + " REMOVE dirty, quiet_until",
            "ConditionExpression": " AND ".join(conditions),
            "ExpressionAttributeNames": {"#format": "format"},
            "ExpressionAttributeValues": given | ({} if is_recheck else values(lane=UNSETTLED)),
            "ReturnValues": "ALL_NEW",
        }
        item = dynamo.write(table.client, [Write("Update", update, refusal)])
        return cls(table, key, holder, stored_state(item) or ResourceState(External(new_id())), _causes(item))

    def require(self) -> None:
        """Call this before work that is of use only if it can be committed. See `Unleased`."""

    def commit(self, *writes: Write) -> None:
        """Save the state and make the writes, all or nothing."""
        self.table.ahead.clear()
        stored = _stored(self.state)
        update = self._if(_IS_HOLDER) | {"ExpressionAttributeNames": {f"#{name}": name for name in stored}}
        update["UpdateExpression"] = "SET " + ", ".join(f"#{name} = :{name}" for name in stored)
        update["ExpressionAttributeValues"] |= values(**stored)
        dynamo.write(self.table.client, [Write("Update", update, self._refusal), *writes])

    def revert(self) -> None:
        """Go back to what is stored. It is read again, because a commit that seemed to fail may have landed."""
        self.state = self.table.states([self.key]).get(self.key) or ResourceState(External(self._uid_as_taken))

    def release(self, due: Due | None, *writes: Write, even_if_dirty: bool = False) -> None:
        """Commit, and release the lease. Without `due`, the sweep will never come back to the resource."""
        item = encode(id=self.key, part=CONTROL, format=FORMAT, **_stored(self.state))
        item |= encode(lane=due.lane, due=due.at, quiet_until=due.quiet_until, settled_at=due.settled_at) if due else {}
        put = self._if(_IS_HOLDER if even_if_dirty else f"{_IS_HOLDER} AND {_CLEAN}")
        del put["Key"]
        dynamo.write(self.table.client, [Write("Put", put | {"Item": item}, self._refusal), *writes])

    def erase(self, *writes: Write) -> None:
        """Release the lease, and delete the row's state."""
        dynamo.write(
            self.table.client, [Write("Delete", self._if(f"{_IS_HOLDER} AND {_CLEAN}"), self._refusal), *writes]
        )

    def abandon(self, now: float) -> None:
        """Release the lease without saving, and make the row due now. If this fails, the lease runs out by itself."""
        update: Doc = self._if(_IS_HOLDER) | {
            "UpdateExpression": "SET due = :now, lane = :lane REMOVE holder, held_until"
        }
        update["ExpressionAttributeValues"] |= values(now=now, lane=UNSETTLED)
        with suppress(*_WRITE_FAILURES):
            dynamo.write(self.table.client, [Write("Update", update)])

    def _if(self, condition: str) -> Doc:
        return self.table.key(self.key, CONTROL) | {
            "ConditionExpression": condition,
            "ExpressionAttributeValues": values(holder=self.holder),
        }

    def _refusal(self, item: Item) -> Exception:
        return Dirty(_causes(item)) if text(item, "holder") == self.holder else LeaseLost()


class Unleased(Lease):
    """Stands in for the lease while a resync only reads. Whatever would change an item raises LeaseNeeded."""

    def __init__(self, table: StateTable, control: Item, state: ResourceState) -> None:
        super().__init__(table, text(control, "id"), "", state)
        self._lane, self._as_read = text(control, "lane"), _stored(state)

    def require(self) -> None:
        raise LeaseNeeded

    def commit(self, *writes: Write) -> None:
        raise LeaseNeeded

    def revert(self) -> None:
        raise LeaseNeeded

    def release(self, due: Due | None, *writes: Write, even_if_dirty: bool = False) -> None:
        if writes or due is None or due.lane != self._lane or _stored(self.state) != self._as_read:
            raise LeaseNeeded

    def erase(self, *writes: Write) -> None:
        raise LeaseNeeded


def _stored(state: ResourceState) -> Doc:
    """The attributes to store: the state, and the two facts from it that other reconciles' conditions test."""
    resource = state.current
    return {
        "record": dump_state(state),
        "wait_loop": state.loop.name if state.loop else "",
        "offered": resource.uid if state.outputs.values and not resource.is_deleting else "",
    }


def _causes(item: Item) -> list[Doc]:
    return [json.loads(each) for each in item.get("causes", {}).get("SS", ())]
