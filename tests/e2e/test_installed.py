"""The built wheel, installed outside the checkout. Its dependencies are borrowed from this environment."""

import subprocess
import sys
import sysconfig
import time
import venv
from pathlib import Path

import pytest

from tests.support.data import ROOT
from tests.support.manifests import function
from tests.support.sandbox import eventually, running_sandbox

pytestmark = pytest.mark.xdist_group("installed")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT], check=True)
    venv.create(folder / "venv", symlinks=True)
    python = folder / "venv/bin/python"
    (wheel,) = folder.glob("*.whl")
    subprocess.run(
        [sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", wheel], check=True
    )
    # A path in a .pth file does not have its own .pth files read, so the editable checkout stays out of reach.
    (next(folder.glob("venv/lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python.with_name("cdk").symlink_to(Path(sys.executable).with_name("cdk"))
    origin = subprocess.check_output([python, "-c", "import undrift; print(undrift.__file__)"], cwd=folder, text=True)
    assert origin.startswith(str(folder))
    return python.with_name("undrift")


def test_the_wheel_has_the_consoles_templates_and_static_files(installed):
    (console,) = installed.parents[1].glob("lib/*/site-packages/undrift_cli/console")
    for folder in ("static", "templates"):
        expected = {each.name for each in (ROOT / "tools/undrift_cli/console" / folder).iterdir()}
        assert {each.name for each in (console / folder).iterdir()} == expected


def test_the_demo_shows_the_event_and_the_repair(installed, tmp_path):
    shown = subprocess.check_output([installed, "demo"], cwd=tmp_path, text=True, timeout=300)
    steps = [
        "timeout: 10 -> 900",
        "event arrived: UpdateFunctionConfiguration",
        "timeout: 900 -> 10",
        "iam.Role/orders: Deleted",
        "sandbox is gone",
    ]
    assert sorted(steps, key=shown.index) == steps
    assert list(tmp_path.iterdir()) == []


def test_with_the_rules_disabled_the_scheduled_sweep_repairs_drift(installed, tmp_path):
    with running_sandbox(tmp_path, "-c", "undrift:resyncSeconds=5", command=installed) as sandbox:
        sandbox.apply(function(timeout=9))
        rules = [each["Name"] for each in sandbox.aws("events").list_rules()["Rules"] if each.get("EventPattern")]
        assert len(rules) == 30
        for name in rules:
            sandbox.aws("events").disable_rule(Name=name)
        sandbox.quiet()
        start, client = time.time(), sandbox.aws("lambda")
        client.update_function_configuration(FunctionName="api", Timeout=1)
        eventually(lambda: client.get_function_configuration(FunctionName="api")["Timeout"] == 9, 180)
        sandbox.quiet()
        assert sandbox.writes("api", start) == ["UpdateFunctionConfiguration"]
        log = (tmp_path / "sandbox.log").read_text()
        assert ("sweep: resync" in log, "20150331v2 by" in log) == (True, False)
