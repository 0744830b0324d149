"""How many rows a tick may have checked, and at which second.

AWS's rate limits are for each account, so a service's `checks_per_minute` is too. A key does not tell the region, so an
account's regions share that budget. All services together must fit the tick's capacity.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from undrift.config.policy import DeploymentPolicy
from undrift.manifest.kind import Service
from undrift.model.ids import namespace_of
from undrift.triggers.requests import ResyncMessage

TICK_SECONDS = 60
# The rows in one message, which are read side by side.
ROWS_PER_MESSAGE = 10
# An invocation reads ten rows at once, in about a second. Half of its minute is kept for users' applies.
ROWS_PER_INVOCATION = 300
# A reconcile writes twice to one partition of the due index, which takes 1,000 writes a second. So this many rows still
# fit if each turns out to need a reconcile, as at the daily read of undeclared settings.
MAX_CAPACITY = 20_000


def capacity_of(concurrency: int) -> int:
    """The rows that a tick may ask for, without building a backlog in the request queue."""
    return min(concurrency * ROWS_PER_INVOCATION, MAX_CAPACITY)


@dataclass(frozen=True)
class Accounts:
    """The deployment's accounts, numbered from 0, which is the hub's."""

    count: int = 1
    by_namespace: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, policy: DeploymentPolicy, hub_account: str) -> Self:
        numbers = {account: number for number, account in enumerate(policy.accounts(hub_account))}
        return cls(len(numbers), {name: numbers[role.account] for name, role in policy.namespace_roles.items()})

    def number_of(self, key: str) -> int:
        return self.by_namespace.get(namespace_of(key), 0)


class Budget:
    """One service's rows in one tick: at most `share` in all, and at most `checks_per_minute` in any account."""

    def __init__(self, service: Service, accounts: Accounts, share: int) -> None:
        self.service, self.used = service, 0
        # One broker may serve every account.
        self._accounts = Accounts() if service.driver == "broker" else accounts
        self._total = min(share, service.checks_per_minute * self._accounts.count)
        self._taken = defaultdict[int, list[str]](list)

    @property
    def page(self) -> int:
        """How many keys to read next. It grows with use, so that few are read in vain when one account has them all."""
        return min(self._total - self.used, max(self.service.checks_per_minute, self.used))

    def take(self, key: str) -> bool:
        """False if the budget has no room for the row."""
        in_account = self._taken[self._accounts.number_of(key)]
        if self.used == self._total or len(in_account) == self.service.checks_per_minute:
            return False
        in_account.append(key)
        self.used += 1
        return True

    def paced(self, seconds: float) -> Iterator[tuple[int, list[str]]]:
        """The rows in groups, each with its delay. They are spread over `seconds`, or longer if the budget needs."""
        # Groups are only there to fill messages, which many accounts do without them.
        size = math.ceil(self.service.checks_at_once / self._accounts.count)
        for account, keys in self._taken.items():
            groups = [keys[start : start + size] for start in range(0, len(keys), size)]
            for number, group in enumerate(groups):
                interval = max(size * TICK_SECONDS / self.service.checks_per_minute, seconds / len(groups))
                # The accounts take turns within each interval.
                yield math.floor((number + account / self._accounts.count) * interval), group


def in_messages(paced: Iterable[tuple[int, Sequence[str]]]) -> list[ResyncMessage]:
    """The rows that have the same delay share messages."""
    by_delay = defaultdict[int, list[str]](list)
    for delay, keys in paced:
        by_delay[delay] += keys
    return [
        ResyncMessage(keys[start : start + ROWS_PER_MESSAGE], delay)
        for delay, keys in sorted(by_delay.items())
        for start in range(0, len(keys), ROWS_PER_MESSAGE)
    ]
