"""botocore's clients, made on first use and shared between threads."""

import os
import threading
import time
from collections import OrderedDict
from functools import cache, partial
from typing import Any

import botocore.session
from botocore.config import Config

from undrift.aws.deadline import CLOSING_SECONDS, CONNECT_SECONDS, READ_SECONDS, limit_attempt
from undrift.aws.errors import as_call_failed
from undrift.aws.models import LOADER

_CONFIG = Config(
    connect_timeout=CONNECT_SECONDS,
    read_timeout=READ_SECONDS,
    retries={"mode": "standard", "total_max_attempts": 3},
    user_agent_extra="undrift",
    # A directory bucket's sessions are for its objects, which undrift never touches.
    s3={"disable_s3_express_session_auth": True},  # type: ignore[arg-type]
)
# botocore's clients are thread-safe, but its sessions are not.
_SESSION_LOCK = threading.Lock()
# A role's session lasts an hour.
_SESSION_USE_SECONDS = 45 * 60
# A client with its connection takes nearly 1 MiB, and a deployment may use every service in a hundred accounts.
MOST_ROLE_CLIENTS = 150
_Kept = OrderedDict[tuple["Clients", str, str | None, bool], Any]


@cache
def shared_session() -> botocore.session.Session:
    """One session for the process. It shares its loader with the schemas, so each service model is loaded once."""
    session = botocore.session.get_session()
    session.register_component("data_loader", LOADER)
    # The AWS CLI and the CDK read AWS_REGION first. botocore alone does not, and would pick another region.
    if region := os.environ.get("AWS_REGION"):
        session.set_config_variable("region", region)
    return session


class Clients:
    def __init__(self, session: Any, role_clients: _Kept | None = None, **keys: str) -> None:
        """The clients of all assumed roles are kept together in `role_clients`, the least recently used first."""
        self._session, self._keys = session, keys
        self._assumed: dict[tuple[str, str], tuple[float, Clients]] = {}
        self._role_clients: _Kept = OrderedDict() if role_clients is None else role_clients
        self._clients: _Kept = OrderedDict() if role_clients is None else role_clients

    def get(self, service: str, region: str | None = None, *, managed: bool = False) -> Any:
        """A `managed` client never repeats a write: without a token, a repeat could create a second resource."""
        key = (self, service, region, managed)
        with _SESSION_LOCK:
            if key not in self._clients:
                client = self._session.create_client(service, region_name=region, config=_CONFIG, **self._keys)
                client.meta.events.register(
                    "request-created", partial(limit_attempt, CLOSING_SECONDS if managed else 0)
                )
                if managed:
                    event = f"needs-retry.{client.meta.service_model.service_id.hyphenize()}"
                    client.meta.events.register_first(event, _retry_reads_only)
                self._clients[key] = client
            self._clients.move_to_end(key)
            while len(self._role_clients) > MOST_ROLE_CLIENTS:
                self._role_clients.popitem(last=False)
            return self._clients[key]

    def assuming(self, role_arn: str, external_id: str, session_name: str) -> "Clients":
        """Clients that act as a role, with credentials that last at least 15 more minutes. Raises CallFailed."""
        until, clients = self._assumed.get((role_arn, external_id), (0.0, self))
        if time.time() > until:
            asked = {"RoleArn": role_arn, "ExternalId": external_id, "RoleSessionName": session_name}
            with as_call_failed("AssumeRole"):
                given = self.get("sts").assume_role(**asked)["Credentials"]
            clients = Clients(
                self._session,
                self._role_clients,
                aws_access_key_id=given["AccessKeyId"],
                aws_secret_access_key=given["SecretAccessKey"],
                aws_session_token=given["SessionToken"],
            )
            self._assumed[role_arn, external_id] = (time.time() + _SESSION_USE_SECONDS, clients)
        return clients


def _retry_reads_only(operation: Any, **_: Any) -> bool | None:
    return None if operation.name.startswith(("Describe", "Get", "Head", "List")) else False
