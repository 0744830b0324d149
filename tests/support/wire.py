"""From botocore to the sandbox's gateway and back, with no socket. A request that has been seen is not parsed again."""

import io
import pickle
from functools import lru_cache
from urllib.parse import urlsplit

import botocore.session
import botocore.utils
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSResponse
from botocore.config import Config
from urllib3 import HTTPResponse

import undrift_sandbox.gateway
from undrift.aws.models import LOADER
from undrift_sandbox.wire import Request, identify

# These and the signature differ between two sendings of one call, and no emulator reads them.
_PER_ATTEMPT = ("amz-sdk-invocation-id", "amz-sdk-request", "x-amz-date")
_LARGEST_KEPT = 10_000


def new_session():
    """A botocore session that uses the service models that undrift has loaded, as undrift's own session does."""
    session = botocore.session.get_session()
    session.register_component("data_loader", LOADER)
    # Otherwise botocore puts the header together twice for each call.
    session.set_default_client_config(Config(user_agent="tests"))
    session.register("before-sign", lambda request, **_: request.context.update(is_in_process=True))
    return session


def over_http(gateway, prepared):
    url = urlsplit(prepared.url)
    given = ((name.lower(), value) for name, value in prepared.headers.items())
    headers = {name: v.decode() if isinstance(v, bytes) else v for name, v in given if name not in _PER_ATTEMPT}
    if "authorization" in headers:
        headers["authorization"] = headers["authorization"].partition("Signature=")[0] + "Signature=0"
    body = prepared.body.read() if hasattr(prepared.body, "read") else prepared.body or b""
    target = url.path + (f"?{url.query}" if url.query else "")
    request = Request(prepared.method, target, {"host": url.netloc, **headers}, b"")
    response = gateway.handle(request.with_body(body.encode() if isinstance(body, str) else body))
    raw = HTTPResponse(io.BytesIO(response.body), preload_content=False)
    return AWSResponse(prepared.url, response.status, response.headers, raw)


def _identify(request):
    if len(request.body) > _LARGEST_KEPT:
        return identify(request)
    return pickle.loads(
        _identified(request.method, request.target, tuple(request.headers.items()), bytes(request.body))
    )


@lru_cache(maxsize=10_000)
def _identified(method, target, headers, body):
    """The call is kept pickled, because a behaviour may change its parameters."""
    return pickle.dumps(identify(Request(method, target, dict(headers), body)))


def _canonical_request(signer, request, in_full=SigV4Auth.canonical_request):
    """`over_http` drops the signature, so a request of `new_session` needs no right one. Others keep theirs."""
    return "" if request.context.get("is_in_process") else in_full(signer, request)


SigV4Auth.canonical_request = _canonical_request
undrift_sandbox.gateway.identify = _identify
# dateutil's parser is slow, and replies repeat the same few times.
botocore.utils._parse_timestamp_with_tzinfo = lru_cache(maxsize=1000)(botocore.utils._parse_timestamp_with_tzinfo)
