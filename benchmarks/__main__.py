"""`make bench`. It prints figures beside their targets, and asserts nothing: docs/performance.md has the method."""

import argparse
import importlib
import os
import platform
import warnings
from pathlib import Path

import tests.conftest  # noqa: F401 - it takes the way to real AWS away

PARTS = ("peers", "repair", "cold", "commands", "counts", "cost", "rates", "scale", "growth")

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
parser.add_argument("--tofu", type=Path, help="a conda environment with opentofu and terraform-provider-aws")
parser.add_argument("--custodian", type=Path, help="a virtual environment with c7n")
parser.add_argument("--before", type=Path, help="another checkout, whose cold start to compare with")
parser.add_argument("--rounds", type=int, default=21, help="how many cold starts of each sort (default: 21)")
options = parser.parse_args()
warnings.filterwarnings("ignore", "No application metrics to publish")
if unknown := set(options.parts) - set(PARTS):
    parser.error(f"there is no part {unknown.pop()}")
print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
for part in options.parts or PARTS:
    print(f"\n{part}")
    importlib.import_module(f"benchmarks.{part}").run(options)
