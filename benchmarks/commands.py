"""How long the command takes to start, to validate many manifests, and to plan a change to many rules."""

import json
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks import fleet
from benchmarks.measuring import medians, show
from tests.support.manifests import bucket
from tests.support.sandbox import UNDRIFT, running_sandbox
from undrift_cli.render.yaml import as_yaml

# libyaml through PyYAML, in a new process, keeping nothing. `load_all` gives values, and `parse` only events.
LIBYAML = "import sys, yaml\nfor _ in yaml.{}(open(sys.argv[1], 'rb'), Loader=yaml.CSafeLoader): pass"


def run(_):
    found = medians({"help": [UNDRIFT, "--help"], "boto3": [sys.executable, "-c", "import boto3"]}, 21)
    show("undrift --help, ms", round(found["help"] * 1000))
    show("import boto3, ms", round(found["boto3"] * 1000))
    show("the one over the other", found["help"] / found["boto3"], 1)
    for measure in (_validate, _plan):
        with tempfile.TemporaryDirectory() as scratch:
            measure(Path(scratch))


def _validate(folder):
    file = folder / "all.yaml"
    file.write_text("---\n".join(map(as_yaml, fleet.manifests("ours", functions=3999, others=2000))))
    parsers = {name: [sys.executable, "-c", LIBYAML.format(name), file] for name in ("load_all", "parse")}
    found = medians({"validate": [UNDRIFT, "validate", "-f", file], **parsers}, 5)
    show("undrift validate, 10,000 manifests, seconds", found["validate"])
    show("yaml.load_all of them with CSafeLoader, seconds", found["load_all"])
    show("the one over the other", found["validate"] / found["load_all"], 6)
    show("validate over libyaml's events alone (yaml.parse)", found["validate"] / found["parse"])


def _plan(folder):
    with running_sandbox(folder) as sandbox:
        sandbox.apply(_bucket(50, days=30), _bucket(500, days=30))
        rounds = [[_seconds_to_plan(sandbox, _bucket(rules, days=60)) for rules in (50, 500)] for _ in range(6)]
    few, many = map(median, zip(*rounds[1:], strict=True))
    show("undrift plan, a bucket with 50 changed lifecycle rules, seconds", few)
    show("with 500, seconds", many)
    show("the one over the other", many / few, 3)


def _bucket(count, days):
    rules = [
        {"id": f"rule-{n}", "status": "Enabled", "filter": {"prefix": f"{n}/"}, "expiration": {"days": days}}
        for n in range(count)
    ]
    return bucket(f"rules-{count}", lifecycle={"rules": rules})


def _seconds_to_plan(sandbox, document):
    began = time.perf_counter()
    sandbox.cli("plan", "-f", "-", stdin=json.dumps(document), expect=2)
    return time.perf_counter() - began
