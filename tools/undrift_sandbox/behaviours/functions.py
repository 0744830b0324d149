"""Lambda's function states, as its developer guide describes them under "Lambda function states".

- A new function is `Pending`. During an update it stays `Active`, and its `LastUpdateStatus` is `InProgress`.
- Meanwhile another update, or publishing a version, fails with ResourceConflictException.
- An update can fail after it was accepted, and the previous code then stays. Here that happens to an image whose URI
  contains `will-not-start`.
- Each update gives a new `RevisionId`, and a call that names an older one fails.
- A function cannot be created from a package that is not in S3.
"""

import json
import threading
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from undrift_sandbox.wire import ApiCall, Request, Response

BUSY_SECONDS = 0.8
FAILING_IMAGE = "will-not-start"
_UPDATES = ("UpdateFunctionCode", "UpdateFunctionConfiguration")
_EXCLUSIVE = (*_UPDATES, "PublishVersion")
_SHOWN = ("CreateFunction", "GetFunction", "GetFunctionConfiguration", *_UPDATES)
_NO_PACKAGE = "Error occurred while GetObject. S3 Error Code: NoSuchKey."
_FAILURE = "The image manifest, config or layer media type for the source image is not supported."


@dataclass(frozen=True)
class _Operation:
    creating: bool
    ends: float
    fails: bool
    revision: str = field(default_factory=lambda: str(uuid.uuid4()))

    def fields(self, now: float) -> dict[str, str]:
        if self.creating and now < self.ends:
            return {"State": "Pending", "StateReason": "The function is being created.", "StateReasonCode": "Creating"}
        if self.creating and self.fails:
            return {"State": "Failed", "StateReason": _FAILURE, "StateReasonCode": "InvalidImage"}
        if now < self.ends:
            return {"State": "Active", "LastUpdateStatus": "InProgress"}
        if self.fails:
            reason = {"LastUpdateStatusReason": _FAILURE, "LastUpdateStatusReasonCode": "InvalidImage"}
            return {"State": "Active", "LastUpdateStatus": "Failed", **reason}
        return {"State": "Active", "LastUpdateStatus": "Successful"}


class Functions:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._latest: dict[tuple[str, str], _Operation] = {}

    def __call__(self, call: ApiCall, forward: Callable[[Request], Response]) -> Response:
        name, _, qualifier = str(call.params.get("FunctionName")).split(":function:")[-1].partition(":")
        qualifier = call.params.get("Qualifier") or qualifier
        if call.operation not in (*_SHOWN, *_EXCLUSIVE, "DeleteFunction") or qualifier not in ("", "$LATEST"):
            return forward(call.request)
        key = (call.region, name)
        with self._lock:
            response = self._change(call, key, forward) if call.is_write else forward(call.request)
            latest = self._latest.get(key)
        return self._show(response, latest) if latest and response.ok and call.operation in _SHOWN else response

    def _change(self, call: ApiCall, key: tuple[str, str], forward: Callable[[Request], Response]) -> Response:
        request, latest = call.request, self._latest.get(key)
        fails = FAILING_IMAGE in ((call.params.get("Code") or call.params).get("ImageUri") or "")
        if latest and call.operation in _EXCLUSIVE:
            if self._clock() < latest.ends:
                message = f"The operation cannot be performed at this time. An update is in progress for {key[1]}."
                return Response.error(409, "ResourceConflictException", message)
            body = json.loads(request.body or b"{}")
            if body.pop("RevisionId", latest.revision) != latest.revision:
                message = "The Revision Id provided does not match the latest Revision Id."
                return Response.error(412, "PreconditionFailedException", message)
            request = request.with_body(json.dumps(body).encode())
        if fails and call.operation == "UpdateFunctionCode":
            request = Request("GET", f"/2015-03-31/functions/{key[1]}/configuration", request.headers, b"").with_body(
                b""
            )
        response = forward(request)
        if response.ok and "S3Key" in (call.params.get("Code") or {}) and not json.loads(response.body)["CodeSha256"]:
            forward(Request("DELETE", f"/2015-03-31/functions/{key[1]}", request.headers, b"").with_body(b""))
            return Response.error(400, "InvalidParameterValueException", _NO_PACKAGE)
        if response.ok and call.operation == "DeleteFunction":
            self._latest.pop(key, None)
        elif response.ok and call.operation != "PublishVersion":
            self._latest[key] = _Operation(call.operation == "CreateFunction", self._clock() + BUSY_SECONDS, fails)
        return response

    def _show(self, response: Response, latest: _Operation) -> Response:
        reply = json.loads(response.body)
        config: dict[str, Any] = reply.get("Configuration", reply)
        for name in [name for name in config if name.startswith(("State", "LastUpdateStatus"))]:
            del config[name]
        config.update(latest.fields(self._clock()), RevisionId=latest.revision)
        return response.with_json(reply)
