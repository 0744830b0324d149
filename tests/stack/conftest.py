import json
import os
import shlex
import subprocess
import sys

import pytest

from tests.support.data import ROOT


@pytest.fixture(scope="session")
def assembly(tmp_path_factory):
    """The checkout's app, run as the CDK command would run it."""
    settings, folder = json.loads((ROOT / "cdk.json").read_text()), tmp_path_factory.mktemp("cdk.out")
    environment = os.environ | {"CDK_OUTDIR": str(folder), "CDK_CONTEXT_JSON": json.dumps(settings["context"])}
    subprocess.run([sys.executable, *shlex.split(settings["app"])[1:]], cwd=ROOT, env=environment, check=True)
    return folder


@pytest.fixture(scope="session")
def template(assembly):
    return json.loads((assembly / "Undrift.template.json").read_text())


@pytest.fixture(scope="session")
def resources(template):
    def of(type_, named=""):
        found = template["Resources"].items()
        return [each["Properties"] for name, each in found if each["Type"] == f"AWS::{type_}" and named in name]

    return of


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker takes all the tests that need the assembly, so that it is made once."""
    for item in items:
        if "assembly" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("stack"))
