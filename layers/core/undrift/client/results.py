"""What `Client` returns. These classes are public, from `undrift`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from undrift.model.status import DRIFTED, SYNCED, TERMINAL, UNDECLARED, holds


@dataclass(frozen=True)
class Condition:
    type: str
    # None is Unknown.
    status: bool | None
    reason: str
    message: str
    since: datetime


@dataclass(frozen=True)
class Resource:
    """A stored manifest with its status, as they were when they were read."""

    # `<namespace>/<kind>/<name>`. The namespace and the kind are empty for a row whose id is malformed.
    id: str
    namespace: str
    # Such as `sqs.Queue`.
    kind: str
    name: str
    ready: bool
    # Those of the Ready condition.
    reason: str
    message: str
    # As `Client.apply` takes it.
    manifest: dict[str, Any] = field(repr=False, hash=False)
    # As `undrift get -o json` shows it.
    status: dict[str, Any] = field(repr=False, hash=False)
    conditions: Mapping[str, Condition] = field(repr=False, hash=False)
    # Its delete has been asked for, and has not finished. Applying `manifest` would call the delete off.
    deleting: bool = False

    @property
    def arn(self) -> str | None:
        arn: str | None = self.status.get("ackResourceMetadata", {}).get("arn")
        return arn

    @property
    def synced(self) -> bool:
        return holds(self.status, SYNCED)

    @property
    def terminal(self) -> bool:
        return holds(self.status, TERMINAL)

    @property
    def drifted(self) -> bool:
        return holds(self.status, DRIFTED)

    @property
    def has_undeclared_change(self) -> bool:
        return holds(self.status, UNDECLARED)


@dataclass(frozen=True)
class Removed:
    """A manifest whose removal has been asked for, and what that does to its resource."""

    id: str
    action: Literal["delete", "retain"]
    holds_data: bool
    message: str


@dataclass(frozen=True)
class Applied:
    """The result of an apply. It is also a sequence of its resources, in the order of the manifests."""

    resources: tuple[Resource, ...]
    pruned: tuple[Removed, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def ready(self) -> bool:
        return all(each.ready for each in self.resources)

    def __iter__(self) -> Iterator[Resource]:
        return iter(self.resources)

    def __len__(self) -> int:
        return len(self.resources)

    def __getitem__(self, index: int) -> Resource:
        return self.resources[index]


@dataclass(frozen=True)
class Change:
    field: str
    before: Any
    after: Any
    widens_access: bool = False


@dataclass(frozen=True)
class PlanItem:
    id: str
    # One of the actions of `undrift plan -o json`, such as `none`, `create`, `update` or `delete`.
    action: str
    changes: tuple[Change, ...]
    # The fields whose values are not known until the apply.
    unknown: tuple[str, ...]
    holds_data: bool
    message: str


@dataclass(frozen=True)
class Plan:
    """What an apply would do. It is also a sequence of its items."""

    items: tuple[PlanItem, ...]
    warnings: tuple[str, ...] = ()
    # With any of these, the apply would raise Refused.
    errors: tuple[str, ...] = ()

    @property
    def has_changes(self) -> bool:
        return any(each.action != "none" for each in self.items)

    @property
    def failures(self) -> tuple[PlanItem, ...]:
        """The items that could not be read, or would be terminal. An apply would store them all the same."""
        return tuple(each for each in self.items if each.action in ("error", "conflict", "terminal"))

    def __iter__(self) -> Iterator[PlanItem]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> PlanItem:
        return self.items[index]


@dataclass(frozen=True)
class HistoryEntry:
    # The resource's.
    id: str
    type: str
    time: datetime
    # Who may have caused it, the likeliest first.
    principals: tuple[str, ...]
    changes: tuple[Change, ...]
    message: str
    # The whole entry, as `undrift history -o json` shows it.
    details: dict[str, Any] = field(repr=False, hash=False)
