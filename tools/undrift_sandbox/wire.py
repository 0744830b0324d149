"""HTTP messages, and the API calls that they carry. Parsing is moto's and botocore's."""

import io
import json
import re
import sys
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Self
from urllib.parse import unquote, urlencode
from xml.sax.saxutils import escape

import botocore.session
from botocore.awsrequest import HeadersDict
from botocore.parsers import create_parser
from botocore.serialize import create_serializer
from moto.core.parse import PROTOCOL_PARSERS
from moto.core.request import Request as MotoRequest
from moto.core.request import determine_request_protocol, environ_key_for_header
from moto.core.routing import get_service_router
from moto.core.serialize import get_serializer_class
from moto.core.utils import get_service_model

from undrift_sandbox import ACCOUNT

_CREDENTIAL = re.compile(r"Credential=([^/]+)/\d+/([^/]+)/([^/]+)/aws4_request")
# moto goes by this.
_ACCOUNT_HEADER = "x-moto-account-id"
# Signing names that are not botocore's name for the service.
_SERVICES = {
    "cloudcontrolapi": "cloudcontrol",
    "elasticloadbalancing": "elbv2",
    "monitoring": "cloudwatch",
    "s3express": "s3",
    "states": "stepfunctions",
    "tagging": "resourcegroupstaggingapi",
}
_READS = (
    *("Assume", "BatchGet", "Describe", "Filter", "Get", "Head", "List", "Lookup", "Query", "Receive", "Scan"),
    *("Search", "Simulate", "Test", "TransactGet", "Validate"),
)


class Refusal(Exception):
    """An error for the caller. A behaviour raises it, and the gateway sends it."""

    def __init__(self, code: str, message: str, status: int = 400) -> None:
        super().__init__(f"{code}: {message}")
        self.code, self.message, self.status = code, message, status


@dataclass(frozen=True)
class Request:
    method: str
    # The path and query string, as sent.
    target: str
    # With names in lower case.
    headers: dict[str, str]
    body: bytes

    def with_body(self, body: bytes) -> Self:
        return replace(self, body=body, headers={**self.headers, "content-length": str(len(body))})

    @property
    def account(self) -> str:
        return self.headers.get(_ACCOUNT_HEADER, ACCOUNT)

    def within(self, account: str) -> Self:
        return replace(self, headers={**self.headers, _ACCOUNT_HEADER: account})

    def for_moto(self) -> MotoRequest:
        """From a WSGI environment that is written out here, as werkzeug's builder takes longer than most calls do."""
        path, _, query = self.target.partition("?")
        headers = {"host": "127.0.0.1", **self.headers, "content-length": str(len(self.body))}
        headers.pop("transfer-encoding", None)
        return MotoRequest(
            {
                "REQUEST_METHOD": self.method,
                "PATH_INFO": unquote(path, "latin-1"),
                "RAW_URI": path,
                "QUERY_STRING": query,
                "wsgi.url_scheme": "http",
                "wsgi.input": io.BytesIO(self.body),
                "wsgi.errors": sys.stderr,
                **{environ_key_for_header(name): value for name, value in headers.items()},
            }
        )


@dataclass(frozen=True)
class Response:
    status: int
    headers: dict[str, str]
    body: bytes

    @property
    def ok(self) -> bool:
        return self.status < 300

    def with_json(self, value: Any) -> Self:
        headers = {name: each for name, each in self.headers.items() if name not in ("content-length", "x-amz-crc32")}
        return replace(self, headers=headers, body=json.dumps(value).encode())


@dataclass(frozen=True)
class ApiCall:
    request: Request
    access_key: str
    region: str
    signing_name: str
    # botocore's names.
    service: str
    operation: str
    params: dict[str, Any] = field(default_factory=dict)
    protocol: str = ""
    # The caller's, which the gateway knows.
    account: str = ACCOUNT

    @property
    def is_write(self) -> bool:
        is_select = self.operation == "ExecuteStatement" and self.params.get("Statement", "").upper().startswith(
            "SELECT"
        )
        return not (is_select or self.operation.startswith(_READS))

    @property
    def model(self) -> Any:
        return self.model_of(self.operation)

    def model_of(self, operation: str) -> Any:
        return _service_model(self.service).operation_model(operation)

    def answer(self, reply: dict[str, Any]) -> Response:
        """The response that carries this reply."""
        sent = get_serializer_class(self.service, self.protocol)(
            _moto_operation(self.service, self.operation)
        ).serialize(reply)
        headers = {name.lower(): str(value) for name, value in sent["headers"].items()}
        body = sent["body"]
        return Response(sent["status_code"], headers, body.encode() if isinstance(body, str) else body)

    def refuse(self, refusal: Refusal) -> Response:
        if self.protocol == "ec2":
            error = f"<Error><Code>{refusal.code}</Code><Message>{escape(refusal.message)}</Message></Error>"
            return Response(
                400, {"content-type": "text/xml"}, f"<Response><Errors>{error}</Errors></Response>".encode()
            )
        if self.protocol in ("query", "rest-xml"):
            error = f"<Error><Code>{refusal.code}</Code><Message>{escape(refusal.message)}</Message></Error>"
            error = f"<ErrorResponse>{error}</ErrorResponse>" if self.protocol == "query" else error
            return Response(refusal.status, {"content-type": "application/xml"}, error.encode())
        body = json.dumps({"__type": refusal.code, "message": refusal.message}).encode()
        return Response(refusal.status, {"content-type": "application/json", "x-amzn-errortype": refusal.code}, body)

    def readdressed(self, service: str) -> "ApiCall":
        """A call by the same caller in the same region, whose `another` goes to a different service."""
        model, headers = _service_model(service), self.request.headers
        signed = headers.get("authorization", "").replace(f"/{self.signing_name}/", f"/{model.signing_name}/")
        request = replace(self.request, headers={**headers, "authorization": signed})
        return replace(
            self, request=request, service=service, signing_name=model.signing_name, protocol=model.resolved_protocol
        )

    def another(self, operation: str, params: dict[str, Any]) -> "ApiCall":
        """A call of the same service by the same caller."""
        model = self.model_of(operation)
        sent = create_serializer(self.protocol, include_validation=False).serialize_to_request(params, model)
        body = urlencode(sent["body"]).encode() if isinstance(sent["body"], dict) else sent["body"]
        headers: dict[str, str] = {
            name: self.request.headers[name] for name in ("authorization", "host") if name in self.request.headers
        }
        headers |= {name.lower(): value for name, value in sent["headers"].items()}
        target = sent["url_path"] + (f"?{urlencode(sent['query_string'], doseq=True)}" if sent["query_string"] else "")
        request = Request(sent["method"], target, headers, b"").with_body(body)
        return replace(self, request=request, operation=operation, params=params)

    def parse_reply(self, response: Response) -> dict[str, Any]:
        """As botocore would give it, or empty where it could not."""
        raw = {"status_code": response.status, "headers": HeadersDict(response.headers), "body": response.body}
        try:
            reply: dict[str, Any] = create_parser(self.protocol).parse(raw, self.model.output_shape)
        except Exception:
            return {}
        return reply


@cache
def _session() -> botocore.session.Session:
    return botocore.session.get_session()


@cache
def _service_model(service: str) -> Any:
    return _session().get_service_model(service)


def _moto_operation(service: str, operation: str) -> Any:
    return get_service_model(service).operation_model(operation)


def identify(request: Request) -> ApiCall | None:
    """None for a request that is not a signed call of an operation that the models know."""
    scope = _CREDENTIAL.search(request.headers.get("authorization") or unquote(request.target))
    if scope is None:
        return None
    access_key, region, signing_name = scope.groups()
    service = _SERVICES.get(signing_name, signing_name)
    if request.headers.get("x-amz-target", "").startswith("DynamoDBStreams"):
        service = "dynamodbstreams"
    if service == "s3" and request.target.startswith("/v20180820/"):
        service = "s3control"
    if service == "apigateway" and request.target.startswith("/v2/"):
        service = "apigatewayv2"
    if signing_name == "s3express":
        # The emulators have no directory buckets, and keep them as ordinary ones.
        signed = request.headers.get("authorization", "").replace("/s3express/", "/s3/")
        request = replace(request, headers={**request.headers, "authorization": signed})
    http = request.for_moto()
    try:
        operation, url_params = get_service_router(service).match(http)
        if operation.name in ("ListBuckets", "ListDirectoryBuckets"):
            # Only the endpoint tells these two apart, and here there is one.
            listing = "ListDirectoryBuckets" if signing_name == "s3express" else "ListBuckets"
            operation = _moto_operation(service, listing)
        protocol = determine_request_protocol(operation.service_model, http)
    except Exception:
        return None
    call = ApiCall(request, access_key, region, signing_name, service, operation.name, url_params, protocol)
    parts: Any = {"method": http.method, "values": http.values, "headers": http.headers, "url_path": http.path}
    parts.update(body=request.body, url_params=url_params)
    try:
        params = PROTOCOL_PARSERS[protocol](operation).parse(parts)
    except Exception:
        # The emulator answers a malformed request better than the sandbox could.
        return call
    return replace(call, params=dict(params or {}))
