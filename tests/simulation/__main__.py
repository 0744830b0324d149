"""`make simulate`: many seeds, or the trace of one."""

import argparse
import sys
import warnings
from collections import Counter
from multiprocessing import get_context

import tests.conftest  # noqa: F401 - it cuts off real AWS
from tests.simulation.story import simulate

warnings.filterwarnings("ignore", "No application metrics to publish")
# How much of a failure's trace is shown among many seeds. A replay shows it all.
TRACE_LINES = 40


def summary(seed):
    report = simulate(seed)
    report.trace = report.trace[-TRACE_LINES:] if report.broken else []
    report.broken = report.broken and str(report.broken)
    return report


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--replay", type=int)
    arguments = parser.parse_args()
    if arguments.replay is not None:
        print(report := simulate(arguments.replay))
        return bool(report.broken)
    reports = []
    with get_context("spawn").Pool() as pool:
        for report in pool.imap(summary, range(arguments.first, arguments.first + arguments.seeds), chunksize=5):
            reports.append(report)
            if report.broken:
                print(report, flush=True)
            if len(reports) % 100 == 0:
                print(f"{len(reports)} of {arguments.seeds}", file=sys.stderr, flush=True)
    failed, struck = sum(bool(each.broken) for each in reports), sum((each.struck for each in reports), Counter())
    print(f"{len(reports) - failed} of {len(reports)} seeds pass, with {struck.total()} faults:")
    print(*(f"{count:8} {name}" for name, count in struck.most_common()), sep="\n")
    passes, seconds = max(each.passes for each in reports), max(each.seconds for each in reports)
    print(f"Once healed, a resource took at most {passes} passes, and all was at rest within {seconds:.0f} s.")
    return bool(failed)


if __name__ == "__main__":
    # By its own name, so that the worker processes can find `summary`.
    from tests.simulation.__main__ import main as named_main

    sys.exit(named_main())
