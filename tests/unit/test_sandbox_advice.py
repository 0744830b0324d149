import fcntl
import json

import pytest
from botocore.exceptions import NoRegionError

from undrift_cli.main import run
from undrift_sandbox.advice import about_the_shell
from undrift_sandbox.control import Sandbox


@pytest.fixture
def sandbox(tmp_path, monkeypatch):
    """The default sandbox, which counts as running because its lock is held."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    default = Sandbox.at(None)
    default.folder.mkdir(parents=True)
    (default.folder / "sandbox.json").write_text(json.dumps({"port": 1}))
    with (default.folder / "sandbox.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield default


def test_a_shell_that_has_not_been_pointed_at_the_running_sandbox_is_told_how(sandbox, monkeypatch, capsys):
    def find(_):
        raise NoRegionError

    monkeypatch.setattr("undrift.client.deployment.Deployment.find", find)
    monkeypatch.delenv("AWS_ENDPOINT_URL", raising=False)
    assert run(["get"]) == 1
    assert 'run `eval "$(undrift sandbox env)"` in this shell' in capsys.readouterr().err


def test_a_shell_that_points_where_it_means_to_gets_no_advice(sandbox):
    assert about_the_shell(sandbox.settings({})) is None
    assert about_the_shell({"AWS_ENDPOINT_URL": "http://127.0.0.1:2"}) is None


def test_a_shell_that_points_at_an_earlier_run_is_told_so(sandbox, tmp_path):
    assert "new address" in about_the_shell(sandbox.settings({}) | {"AWS_ENDPOINT_URL": "http://127.0.0.1:2"})
    ended = Sandbox(tmp_path / "other")
    advice = about_the_shell({"AWS_CONFIG_FILE": str(ended.config_file)})
    assert f"has ended; run `undrift sandbox up --dir {ended.folder}`" in advice
