"""A service broker to try undrift with. Its databases exist only in memory, and each change takes two seconds."""

import argparse
import logging
import secrets
import time
from dataclasses import dataclass, field
from typing import Any

from flask import Flask
from openbrokerapi import api, errors
from openbrokerapi import service_broker as osb
from openbrokerapi.catalog import ServicePlan
from werkzeug.serving import make_server

SECONDS = 2


@dataclass
class Database:
    plan_id: str
    parameters: dict[str, Any]
    busy_until: float = 0
    deleted: bool = False
    # Credentials, by the binding's id.
    users: dict[str, dict[str, str]] = field(default_factory=dict)

    @property
    def busy(self) -> bool:
        return time.monotonic() < self.busy_until

    def begin(self) -> None:
        if self.busy:
            raise errors.ErrConcurrentInstanceAccess
        self.busy_until = time.monotonic() + SECONDS


class Databases(osb.ServiceBroker):
    def __init__(self) -> None:
        self._databases: dict[str, Database] = {}

    def catalog(self) -> osb.Service:
        plans = [ServicePlan(f"postgres-{name}", name, f"A {name} database") for name in ("small", "large")]
        flags = {"plan_updateable": True, "instances_retrievable": True, "bindings_retrievable": True}
        return osb.Service("postgres-id", "postgres", "A pretend database", True, plans, **flags)

    def provision(self, instance_id: str, details: osb.ProvisionDetails, **_: Any) -> osb.ProvisionedServiceSpec:
        asked = (details.plan_id, details.parameters or {})
        if (database := self._find(instance_id)) is None:
            database = self._databases[instance_id] = Database(*asked)
            database.begin()
        if (database.plan_id, database.parameters) != asked:
            raise errors.ErrInstanceAlreadyExists
        state = osb.ProvisionState.IS_ASYNC if database.busy else osb.ProvisionState.IDENTICAL_ALREADY_EXISTS
        return osb.ProvisionedServiceSpec(state, f"https://databases.example/{instance_id}", "provision")

    def update(self, instance_id: str, details: osb.UpdateDetails, **_: Any) -> osb.UpdateServiceSpec:
        database = self._get(instance_id)
        database.begin()
        database.plan_id = details.plan_id or database.plan_id
        database.parameters = database.parameters if details.parameters is None else details.parameters
        return osb.UpdateServiceSpec(is_async=True, operation="update")

    def deprovision(self, instance_id: str, **_: Any) -> osb.DeprovisionServiceSpec:
        database = self._get(instance_id)
        if not database.deleted:
            database.begin()
        database.deleted = True
        return osb.DeprovisionServiceSpec(is_async=True, operation="deprovision")

    def last_operation(self, instance_id: str, **_: Any) -> osb.LastOperation:
        busy = self._get(instance_id).busy
        return osb.LastOperation(osb.OperationState.IN_PROGRESS if busy else osb.OperationState.SUCCEEDED)

    def get_instance(self, instance_id: str, **_: Any) -> osb.GetInstanceDetailsSpec:
        if (database := self._get(instance_id)).busy:
            raise errors.ErrConcurrentInstanceAccess
        return osb.GetInstanceDetailsSpec("postgres-id", database.plan_id, parameters=database.parameters)

    def bind(self, instance_id: str, binding_id: str, **_: Any) -> osb.Binding:
        users = self._get(instance_id).users
        state = osb.BindState.IDENTICAL_ALREADY_EXISTS if binding_id in users else osb.BindState.SUCCESSFUL_BOUND
        new = {"host": "databases.example", "username": f"u{binding_id[:8]}", "password": secrets.token_hex(12)}
        return osb.Binding(state, users.setdefault(binding_id, new))

    def get_binding(self, instance_id: str, binding_id: str, **_: Any) -> osb.GetBindingSpec:
        return osb.GetBindingSpec(self._users_with(instance_id, binding_id)[binding_id])

    def unbind(self, instance_id: str, binding_id: str, **_: Any) -> osb.UnbindSpec:
        del self._users_with(instance_id, binding_id)[binding_id]
        return osb.UnbindSpec(is_async=False)

    def _find(self, instance_id: str) -> Database | None:
        database = self._databases.get(instance_id)
        return None if database is None or (database.deleted and not database.busy) else database

    def _get(self, instance_id: str) -> Database:
        if (database := self._find(instance_id)) is None:
            raise errors.ErrInstanceDoesNotExist
        return database

    def _users_with(self, instance_id: str, binding_id: str) -> dict[str, dict[str, str]]:
        if (database := self._find(instance_id)) is None or binding_id not in database.users:
            raise errors.ErrBindingDoesNotExist
        return database.users


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8765, help="0 takes any free one")
    parser.add_argument("--password", help="ask for basic authentication, as the user `undrift`")
    arguments = parser.parse_args()
    credentials = api.BrokerCredentials("undrift", arguments.password) if arguments.password else None
    app = Flask(__name__)
    app.register_blueprint(api.get_blueprint(Databases(), credentials, logging.getLogger("broker")))
    server = make_server("127.0.0.1", arguments.port, app)
    print(f"The broker is at http://127.0.0.1:{server.port}", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
