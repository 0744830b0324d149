"""Everything that the console reads from AWS, with the caller's credentials."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from undrift.aws.clients import shared_session
from undrift.client.aws_errors import explained
from undrift.client.deployment import Deployment
from undrift.client.errors import UserError
from undrift.client.get import find_all
from undrift.client.report import History, Subject, report_history
from undrift.client.revisions import numbered_history
from undrift.model.values import Doc
from undrift.store.history import read_history
from undrift.store.snapshot import Snapshot
from undrift_cli.console.fleet import Fleet, Member
from undrift_cli.options import connected


@dataclass(frozen=True)
class Detail:
    """One resource. Its history outlives its row."""

    snapshot: Snapshot
    entries: list[Doc]


class Source:
    """Each method raises UserError if AWS cannot be read."""

    def __init__(self, stack: str | None, namespace: str | None) -> None:
        deployment = _connect(stack)
        self.subject = Subject.of(deployment, namespace)
        self._deployment: Deployment | None = deployment
        self._members: dict[str, Member] = {}

    def fleet(self) -> Fleet:
        with self._connected() as deployment:
            snapshots, now = find_all(deployment, None, self.subject.namespace), time.time()
            self._members = {
                each.key: Member.of(each, now, deployment.environment_of, self._members.get(each.key))
                for each in snapshots
            }
            return Fleet(self._members.values(), deployment.why_stale())

    def detail(self, key: str) -> Detail:
        with self._connected() as deployment:
            (snapshot,) = deployment.read([key])
            if snapshot.row is None:
                return Detail(snapshot, read_history(deployment.state_table, key, time.time()))
            return Detail(snapshot, numbered_history(deployment, key)[0])

    def history(self, seconds: int) -> History:
        with self._connected() as deployment:
            return report_history(deployment, time.time() - seconds, self.subject.namespace)

    @contextmanager
    def _connected(self) -> Iterator[Deployment]:
        try:
            deployment = self._deployment = self._deployment or self._reconnect()
            with explained():
                yield deployment
        except UserError:
            # A session keeps its credentials. A new one finds those that the user has signed in for since.
            self._deployment = None
            shared_session.cache_clear()
            raise

    def _reconnect(self) -> Deployment:
        deployment = _connect(self.subject.stack)
        if Subject.of(deployment, self.subject.namespace) != self.subject:
            raise UserError("Your credentials are now for another account or region; start `undrift ui` again.")
        return deployment


def _connect(stack: str | None) -> Deployment:
    with connected(stack) as deployment:
        # A read in the background shows no progress in the terminal.
        return replace(deployment, track=Deployment.track)
