import botocore.session
import pytest
from botocore.exceptions import ReadTimeoutError

from undrift.aws import Api, Call, CallFailed, Clients


@pytest.fixture
def timing_out(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    session, sent = botocore.session.get_session(), []

    def time_out(request, **_):
        sent.append(request)
        raise ReadTimeoutError(endpoint_url=request.url)

    session.register("before-send", time_out)
    return Api(Clients(session).get("sqs", managed=True), frozenset(["GetQueueUrl"]), frozenset(["CreateQueue"])), sent


def test_the_sdk_never_repeats_a_write_and_a_lost_reply_leaves_it_in_doubt(timing_out):
    api, sent = timing_out
    with pytest.raises(CallFailed) as raised:
        api.send(Call("CreateQueue", {"QueueName": "a"}))
    assert (len(sent), raised.value.uncertain) == (1, True)


def test_the_sdk_repeats_a_read(timing_out):
    api, sent = timing_out
    with pytest.raises(CallFailed):
        api.read("GetQueueUrl", QueueName="a")
    assert len(sent) == 3


def test_an_operation_that_the_kind_does_not_declare_is_never_sent(timing_out):
    api, sent = timing_out
    with pytest.raises(LookupError, match="CreateQueue"):
        api.read("CreateQueue", QueueName="a")
    assert sent == []
