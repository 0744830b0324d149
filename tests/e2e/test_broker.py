"""The example broker, which is built on openbrokerapi, driven by the deployed stack over real HTTP."""

import json
import subprocess
import sys
from http.client import HTTPConnection

import pytest

from tests.support.catalog import get_secret, put_secret
from tests.support.data import ROOT

pytestmark = pytest.mark.xdist_group("sandbox")
EXAMPLE = ROOT / "examples/broker"


@pytest.fixture
def address():
    command = [sys.executable, EXAMPLE / "broker.py", "--port", "0", "--password", "open-sesame"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield process.stdout.readline().strip().rpartition("/")[2]
        finally:
            process.terminate()


def test_the_life_of_a_database(sandbox, address):
    def run(command, text, expect=0):
        return sandbox.cli(command, "-f", "-", "--wait", "--timeout", "90", stdin=text, expect=expect).stdout

    def at_the_broker():
        connection = HTTPConnection(address)
        headers = {"X-Broker-API-Version": "2.17", "Authorization": "Basic dW5kcmlmdDpvcGVuLXNlc2FtZQ=="}
        connection.request("GET", f"/v2/service_instances/{status['externalID']}", headers=headers)
        return json.load(connection.getresponse()).get("plan_id")

    secrets = sandbox.aws("secretsmanager")
    put_secret(secrets, "login", "_cluster", username="undrift", password="open-sesame")
    login = f"{address}\n  authInfo: {{basic: {{secretRef: {{name: login}}}}}}"
    text = (EXAMPLE / "database.yaml").read_text().replace("127.0.0.1:8765", login)
    run("apply", text)
    status = json.loads(sandbox.cli("get", "serviceinstance/shop", "-o", "json").stdout)["status"]
    secret = get_secret(secrets, "shop-database")
    assert secret["url"] == f"postgres://{secret['username']}:{secret['password']}@databases.example/shop"
    assert at_the_broker() == "postgres-small"
    (listed,) = json.loads(sandbox.cli("get", "clusterservicebrokers", "-o", "json").stdout)["items"]
    assert (listed["metadata"], listed["status"]["classes"]) == (
        {"name": "databases"},
        {"postgres": ["small", "large"]},
    )

    assert "the choices are large, small" in run("apply", text.replace("small", "tiny"), expect=3)
    run("apply", text.replace("small", "large"))
    assert at_the_broker() == "postgres-large"
    stored = str(sandbox.aws("dynamodb").scan(TableName=sandbox.outputs["StateTable"])["Items"])
    stored += (sandbox.folder / "sandbox.log").read_text()
    assert (secret["password"] in stored, "open-sesame" in stored) == (False, False)

    run("delete", text)
    assert (at_the_broker(), get_secret(secrets, "shop-database")) == (None, None)
