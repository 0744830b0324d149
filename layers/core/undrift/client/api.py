"""`Client`, the public Python API. It runs the same checks and guards as the command, and prints nothing."""

import builtins
import logging
import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime, timedelta
from types import SimpleNamespace
from typing import Any, Literal, Protocol, TypeAlias, get_args, overload

from undrift.client import actions, to_results
from undrift.client.aws_errors import explained
from undrift.client.changes import ChangeSet, Options, work_out_changes
from undrift.client.changes.stored import PendingDelete
from undrift.client.delete import work_out_removals
from undrift.client.deployment import Deployment
from undrift.client.documents import declared, named_by
from undrift.client.errors import Refused, UserError, refusal
from undrift.client.get import Filter, find_all, find_one
from undrift.client.history import fleet_history, matching, parse_since, types_named, why_incomplete
from undrift.client.naming import checked_namespace, key_named, kind_named, kind_or_type, names_one, not_found
from undrift.client.plan import plan
from undrift.client.results import Applied, HistoryEntry, Plan, Removed, Resource
from undrift.client.revisions import numbered_history
from undrift.client.selectors import parse_selectors, with_labels
from undrift.client.wait import Goal
from undrift.model.ids import CLUSTER, DEFAULT_NAMESPACE, ResourceId, namespace_of

Manifest: TypeAlias = Mapping[str, Any]
Manifests: TypeAlias = Manifest | Iterable[Manifest]
# `queue/orders`, an id such as `shop/sqs.Queue/orders`, a Resource, or a manifest.
Target: TypeAlias = str | Resource | Manifest

DEFAULT_TIMEOUT = 600
# The shared messages name the command's options. These are the arguments that stand for them.
_ARGUMENTS = {"--stack": "stack=", "--set": "set_name", "--prune": "prune", "--max-prune": "max_prune"}
_PENDING_DELETES = {
    PendingDelete.CALLED_OFF: "has a pending delete, which the apply calls off unless AWS has only just accepted it",
    PendingDelete.TOO_LATE: "is being deleted, and the apply creates it anew afterwards",
}
_log = logging.getLogger("undrift")
_log.addHandler(logging.NullHandler())


class Session(Protocol):
    """What is needed of a `boto3.Session`."""

    def client(self, *args: Any, **kwargs: Any) -> Any: ...


class Client:
    """A deployed undrift stack. No call is made until the first method needs one.

    `stack` defaults to $UNDRIFT_STACK, or Undrift. `namespace` is the default for every method, as `-n` is for the
    command. Without a `session`, the credentials, region and endpoint come from the usual AWS settings.
    """

    def __init__(
        self, stack: str | None = None, *, namespace: str | None = None, session: Session | None = None
    ) -> None:
        if not isinstance(stack, str | None):
            raise UserError("The first argument is the stack's name; give a boto3.Session as session=.")
        if session is not None and not hasattr(session, "client"):
            raise UserError(f"session must be a boto3.Session, not a {type(session).__name__}.")
        self._stack = stack or os.environ.get("UNDRIFT_STACK") or "Undrift"
        self._namespace = None if namespace is None else checked_namespace(namespace)
        self._session = session and SimpleNamespace(create_client=session.client)
        self._deployment: Deployment | None = None

    def apply(
        self,
        manifests: Manifests,
        *,
        namespace: str | None = None,
        set_name: str | None = None,
        prune: bool = False,
        max_prune: int = 10,
        wait: bool = False,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> Applied:
        """Check the manifests, and store them as the desired state. With `wait`, return once they are ready.

        Raises InvalidManifest or Refused before anything is written.
        """
        namespace, ends = self._chosen(namespace), time.monotonic() + _checked_timeout(timeout)
        given = declared(manifests, namespace)
        with self._connected() as deployment:
            changes = work_out_changes(deployment, given, _options(set_name, prune, max_prune, namespace))
            if forbidden := actions.forbidden(deployment, changes):
                raise Refused(*forbidden, "Nothing was written.")
            if changes.errors:
                raise refusal(changes.errors)
            actions.store(deployment, changes)
            pruned = actions.remove(deployment, changes.removals)
            versions = {store.key: store.version for store in changes.stores}
            if wait:
                actions.wait_for(deployment, [*versions], "ready", timeout, versions)
                actions.wait_for(deployment, [each.id for each in pruned], "deleted", max(0, ends - time.monotonic()))
            resources = tuple(map(to_results.resource, deployment.read(versions)))
        return Applied(resources, tuple(pruned), _warnings(changes))

    def plan(
        self,
        manifests: Manifests,
        *,
        namespace: str | None = None,
        set_name: str | None = None,
        prune: bool = False,
        max_prune: int = 10,
    ) -> Plan:
        """What `apply` would do with the same arguments. It reads AWS with your credentials, and writes nothing."""
        namespace = self._chosen(namespace)
        given = declared(manifests, namespace)
        with self._connected() as deployment:
            changes = work_out_changes(deployment, given, _options(set_name, prune, max_prune, namespace))
            items = tuple(map(to_results.plan_item, plan(deployment, changes.stores, changes.removals)))
            errors = (*actions.forbidden(deployment, changes), *map(_with_arguments, changes.errors))
        return Plan(items, _warnings(changes), errors)

    def get(self, target: Target, *, namespace: str | None = None) -> Resource:
        """One resource, such as `queue/orders`. Raises NotFound."""
        key = self._key(target, namespace)
        with self._connected() as deployment:
            found = find_one(deployment, key)
            _log_if_stale(deployment)
        return to_results.resource(found)

    def list(
        self,
        kind: str | None = None,
        *,
        namespace: str | None = None,
        all_namespaces: bool = False,
        selector: str | Mapping[str, str] = "",
        drifted: bool = False,
        undeclared: bool = False,
    ) -> builtins.list[Resource]:
        """The resources of a namespace, by id. `selector` is as for `get -l`, or a dict of labels."""
        if kind and names_one(kind):
            raise UserError(f"list takes a kind; for one resource, call get({kind!r}).")
        if not isinstance(selector, str | Mapping):
            raise UserError(f"selector must be text such as team=shop, or a dict of labels, not {selector!r}.")
        (kind_id, typed), scope = kind_or_type(kind), self._scope(namespace, all_namespaces)
        required = parse_selectors([selector]) if isinstance(selector, str) else with_labels(selector)
        with self._connected() as deployment:
            found = Filter(required, drifted, undeclared).select(find_all(deployment, kind_id, scope, typed))
            _log_if_stale(deployment)
        return [to_results.resource(each) for each in found]

    @overload
    def wait(
        self,
        target: Target,
        until: Literal["ready", "synced"] = ...,
        *,
        namespace: str | None = ...,
        timeout: float = ...,
    ) -> Resource: ...

    @overload
    def wait(
        self, target: Target, until: Literal["deleted"], *, namespace: str | None = ..., timeout: float = ...
    ) -> None: ...

    def wait(
        self, target: Target, until: Goal = "ready", *, namespace: str | None = None, timeout: float = DEFAULT_TIMEOUT
    ) -> Resource | None:
        """Wait until a resource is ready, synced or deleted. Raises WaitTimeout or TerminalError.

        An observed resource that differs from its manifest is returned at once, and is not ready.
        """
        if until not in get_args(Goal):
            raise UserError(f"until must be ready, synced or deleted, not {until!r}; give seconds as timeout=.")
        key, timeout = self._key(target, namespace), _checked_timeout(timeout)
        with self._connected() as deployment:
            actions.wait_for(deployment, [key], until, timeout)
            return None if until == "deleted" else to_results.resource(find_one(deployment, key))

    def history(
        self,
        target: Target | None = None,
        *,
        namespace: str | None = None,
        all_namespaces: bool = False,
        since: str | datetime | timedelta | None = None,
        types: str | Iterable[str] = (),
    ) -> builtins.list[HistoryEntry]:
        """The entries of a resource, a kind or a namespace, the oldest first. They outlive their resources."""
        start, wanted = _start(since), types_named([types] if isinstance(types, str) else types or ())
        if target is None or (isinstance(target, str) and not names_one(target)):
            kind, scope = kind_named(target) if target else None, self._scope(namespace, all_namespaces)
            with self._connected() as deployment:
                entries = fleet_history(deployment, since=start, namespace=scope, types=wanted, kind=kind)
                if why := why_incomplete(deployment):
                    _log.warning("%s", why)
        elif all_namespaces:
            raise UserError("A name belongs to one namespace; give namespace instead of all_namespaces.")
        else:
            key = self._key(target, namespace)
            with self._connected() as deployment:
                entries = matching(numbered_history(deployment, key)[0], start, wanted)
        return [to_results.history_entry(each) for each in entries]

    def delete(
        self,
        target: Target | Iterable[Target],
        *,
        namespace: str | None = None,
        wait: bool = False,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> builtins.list[Removed]:
        """Delete resources, as their deletion policy says. Nobody is asked to confirm.

        Raises Refused if a guard objects, and NotFound for a single name that has no manifest. Otherwise, what is gone
        already is left out of the result. A manifest that says `retain` is honoured, even if the stored one does not.
        """
        targets = [*target] if isinstance(target, Iterable) and not isinstance(target, str | Mapping) else [target]
        manifests = [each for each in targets if isinstance(each, Mapping)]
        given = named_by(manifests, self._chosen(namespace)) if manifests else []
        keys = [self._key(each, namespace) for each in targets if not isinstance(each, Mapping)]
        keys += [str(each.id) for each in given]
        timeout = _checked_timeout(timeout)
        with self._connected() as deployment:
            removals = work_out_removals(deployment, keys, given)
            if isinstance(target, str | Resource) and not removals:
                raise not_found(keys[0])
            removed = actions.remove(deployment, removals)
            if wait:
                actions.wait_for(deployment, [each.id for each in removed], "deleted", timeout)
        return removed

    @contextmanager
    def _connected(self) -> Iterator[Deployment]:
        try:
            with explained():
                self._deployment = self._deployment or Deployment.find(self._stack, self._session)
                yield self._deployment
        except UserError as error:
            error.args = tuple(map(_with_arguments, error.args))
            raise

    def _chosen(self, namespace: str | None) -> str | None:
        return self._namespace if namespace is None else checked_namespace(namespace)

    def _scope(self, namespace: str | None, all_namespaces: bool) -> str | None:
        if all_namespaces and namespace:
            raise UserError("Give either namespace or all_namespaces.")
        return None if all_namespaces else self._chosen(namespace) or DEFAULT_NAMESPACE

    def _key(self, target: Target, namespace: str | None) -> str:
        if isinstance(target, Mapping):
            return str(named_by(target, self._chosen(namespace))[0].id)
        if not isinstance(target, str | Resource):
            raise UserError(f"Name one resource, such as queue/orders, not a {type(target).__name__}.")
        if isinstance(target, str) and not ResourceId.parse(target):
            return key_named(target, self._chosen(namespace) or DEFAULT_NAMESPACE)
        key = target if isinstance(target, str) else target.id
        if namespace and namespace_of(key) not in (namespace, CLUSTER):
            raise UserError(f"{key} is not in the namespace {namespace}.")
        return key


def _with_arguments(message: str) -> str:
    return re.sub(r"(?<!\S)--[a-z-]+", lambda option: _ARGUMENTS.get(option[0], option[0]), message)


def _options(set_name: str | None, prune: bool, max_prune: int, namespace: str | None) -> Options:
    """These decide what is deleted, so nothing is taken for what it resembles: the text "false" would be true."""
    if not isinstance(set_name, str | None):
        raise UserError(f"set_name must be text, not {set_name!r}.")
    if not isinstance(prune, bool):
        raise UserError(f"prune must be True or False, not {prune!r}.")
    if not (isinstance(max_prune, int) and max_prune >= 0):
        raise UserError(f"max_prune must be a whole number, 0 or more, not {max_prune!r}.")
    return Options(set_name, prune, False, max_prune, namespace)


def _warnings(changes: ChangeSet) -> tuple[str, ...]:
    why = f"is in the set {changes.options.set_name} too, and is left, as the prune does not reach its namespace"
    deletes = (f"{each.key} {_PENDING_DELETES[each.pending_delete]}" for each in changes.stores if each.pending_delete)
    return *changes.warnings, *(f"{key} {why}" for key in changes.left), *deletes


def _checked_timeout(timeout: float) -> float:
    if not (isinstance(timeout, int | float) and timeout >= 0):
        raise UserError(f"timeout must be a number of seconds, not {timeout!r}.")
    return timeout


def _start(since: str | datetime | timedelta | None) -> float:
    if isinstance(since, timedelta):
        return parse_since(f"{since.total_seconds():f}s", time.time())
    if isinstance(since, datetime):
        # As everywhere in Python, one without a time zone is local.
        return parse_since(since.astimezone().isoformat(), time.time())
    return 0 if since is None else parse_since(str(since), time.time())


def _log_if_stale(deployment: Deployment) -> None:
    if why := deployment.why_stale():
        _log.warning("%s, so a status may be out of date; run `undrift doctor`", why)
