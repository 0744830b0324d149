"""What the commands that read a whole fleet cost at 1,000 and at 10,000 resources, each in a process of its own."""

import json
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.clones import GROUP_SIZE, running_clones
from benchmarks.measuring import show, timed
from undrift_cli.render.yaml import as_yaml

SIZES = (1000, 10_000)
# Ten times the resources may cost ten times as much, and a little more for the noise of a shared machine.
_MEASURES = (("CPU seconds", 12), ("peak MiB", 10), ("calls", 10.5))


def run(_):
    with running_clones() as (clones, endpoint), tempfile.TemporaryDirectory() as scratch:
        small, large = (measure(clones, endpoint, size, Path(scratch)) for size in SIZES)
    for step in small:
        for (measured, at_most), few, many in zip(_MEASURES, small[step], large[step], strict=True):
            figures = " and ".join(f"{each:,.2f}" if "CPU" in measured else f"{each:,.0f}" for each in (few, many))
            # Neither size has made a call for a page that comes from memory.
            show(f"{step}: {measured}, {figures}", many / max(few, 1e-9) if many else 1.0, at_most)


def measure(clones, endpoint, size, folder):
    """By step, its CPU seconds, peak MiB and calls."""
    clones.grow_to(size)
    manifests, figures, output = folder / "fleet.yaml", folder / "figures.json", folder / "output"
    manifests.write_text("---\n".join(map(as_yaml, clones.manifests())))
    groups, steps = size // GROUP_SIZE, {}
    # Each with a text that its output must have, and how often, so that no figure is that of a command that gave up.
    for arguments, text, count in (
        (["plan", "-f", manifests], "spec.delaySeconds", groups),
        (["import", "queue"], "kind: Queue", size),
        (["history", "-A"], " repair ", 3 * groups),
        (["report", "-o", "html"], ">Open</span>", groups),
        (["ui"], "<!doctype html>", 3),
    ):
        command = [sys.executable, "-m", "benchmarks.metered", figures, output, *arguments]
        timed(command, env=os.environ | {"AWS_ENDPOINT_URL": endpoint})
        assert (found := output.read_text().count(text)) == count, f"{arguments[0]} printed {text!r} {found} times"
        steps |= json.loads(figures.read_text())
    return steps
