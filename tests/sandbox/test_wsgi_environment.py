"""The sandbox writes moto's requests by hand, and must give what moto's own builder does."""

import pytest
from moto.core.request import Request as MotoRequest

from undrift_sandbox.wire import Request

FORM = {"content-type": "application/x-www-form-urlencoded; charset=utf-8"}


def as_moto_reads_it(request):
    parts = request.method, request.url, request.path, request.raw_url, request.host
    return *parts, dict(request.headers), request.get_data(), request.values.to_dict(flat=False)


@pytest.mark.parametrize(
    ("method", "target", "headers", "body"),
    [
        ("POST", "/", FORM, b"Action=GetRole&RoleName=caf%C3%A9"),
        ("POST", "/", {"content-type": "application/x-amz-json-1.0", "x-amz-target": "AmazonSQS.ListQueues"}, b"{}"),
        ("GET", "/tags/arn%3Aaws%3Aeks%3A%3A1%3Acluster%2Fone?key=a%20b&key=%C3%A9", {}, b""),
        ("PUT", "/bucket/caf%C3%A9%20100%25?tagging", {"transfer-encoding": "chunked"}, b"<Tagging/>"),
    ],
)
def test_moto_reads_a_request_as_it_would_one_that_it_had_built(method, target, headers, body):
    headers = {"host": "127.0.0.1:9", **headers}
    built = MotoRequest.from_primitives(method, f"http://127.0.0.1:9{target}", headers, body)
    assert as_moto_reads_it(Request(method, target, headers, body).for_moto()) == as_moto_reads_it(built)
