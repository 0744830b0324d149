"""A bulk apply of 1,000 and of 10,000 queues, each in a new sandbox, with drift in another queue meanwhile."""

import json
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from statistics import median

from benchmarks.measuring import show
from tests.support.manifests import queue
from tests.support.sandbox import eventually, running_sandbox

SIZES = (1000, 10_000)
# One for each drift, so that none is contested.
PROBES = 40


def run(_):
    found = {size: _apply(size) for size in SIZES}
    (small, small_memory), (large, large_memory) = found.values()
    show("time for each resource, 10,000 over 1,000", large / small, 1.3)
    show("a handler's peak memory, 10,000 over 1,000", large_memory / small_memory, 1.1)


def _apply(size):
    with tempfile.TemporaryDirectory() as scratch, running_sandbox(Path(scratch), timeout=7200) as sandbox:
        sandbox.apply(*(queue(f"probe-{n}", delaySeconds="5") for n in range(PROBES)))
        probes = (f"probe-{n % PROBES}" for n in count())
        idle = [_drift(sandbox, next(probes)) for _ in range(9)]
        (file := Path(scratch, "bulk.json")).write_text("\n".join(json.dumps(queue(f"bulk-{n}")) for n in range(size)))
        busy, memory = [], 0
        with ThreadPoolExecutor() as pool:
            began, stored = time.time(), pool.submit(sandbox.cli, "apply", "-f", file)
            while not (stored.done() and stored.result() and _waiting(sandbox) == 0):
                # Not while the command is still reading its file.
                if _waiting(sandbox):
                    busy.append(_drift(sandbox, next(probes)))
                memory = max(memory, _handler_memory(sandbox))
                time.sleep(size / 1000)
        eventually(lambda: len(sandbox.calls(began, by="undrift", operation="CreateQueue")) == size, 600)
        eventually(lambda: not _waiting(sandbox))
        idle, busy = _with_durations(sandbox, idle), _with_durations(sandbox, busy)
        creates = sandbox.calls(began, by="undrift", operation="CreateQueue")
        seconds = creates[-1]["time"] - began
        listed = time.perf_counter()
        table = sandbox.cli("get").stdout
        listed = time.perf_counter() - listed
        assert len(creates) == size == sum(line.split()[1] == "True" for line in table.splitlines() if "bulk-" in line)
    show(f"{size:,}: ms for each resource", 1000 * seconds / size)
    show(f"{size:,}: a handler's peak MiB", memory)
    show(f"{size:,}: undrift get, seconds", listed)
    (idle_repair, idle_call), (busy_repair, busy_call) = (map(median, zip(*each, strict=True)) for each in (idle, busy))
    show(f"{size:,}: seconds to undo a drift when idle", idle_repair)
    show(f"{size:,}: and during the apply, the median of {len(busy)}", busy_repair)
    show(f"{size:,}: the slowest of them", max(busy)[0])
    show(f"{size:,}: ms for the sandbox to answer anyone's read when idle", 1000 * idle_call)
    show(f"{size:,}: and during the apply", 1000 * busy_call)
    show(f"{size:,}: a repair over a read, when idle", idle_repair / idle_call)
    show(f"{size:,}: and during the apply", busy_repair / busy_call, round(idle_repair / idle_call, 2))
    return seconds / size, memory


def _drift(sandbox, name):
    """Gives the queue's name, the time of the change, and the median seconds of the reads until it is undone."""
    sqs = sandbox.aws("sqs")
    located = {"QueueUrl": sqs.get_queue_url(QueueName=name)["QueueUrl"]}
    began, reads = time.time(), []
    sqs.set_queue_attributes(**located, Attributes={"DelaySeconds": "9"})
    while True:
        asked = time.perf_counter()
        found = sqs.get_queue_attributes(**located, AttributeNames=["DelaySeconds"])["Attributes"]
        reads.append(time.perf_counter() - asked)
        if found["DelaySeconds"] == "5":
            return name, began, median(reads)
        time.sleep(0.05)


def _with_durations(sandbox, drifts):
    """The seconds from each change to undrift's write, by the call log, and the seconds of a read."""
    writes = sandbox.calls(operation="SetQueueAttributes")

    def first(by, name, since):
        return next(e["time"] for e in writes if (e["by"], e["target"]) == (by, name) and e["time"] >= since)

    return [(first("undrift", name, at) - first("user", name, at), read) for name, at, read in drifts]


def _waiting(sandbox):
    (url,) = sandbox.aws("sqs").list_queues(QueueNamePrefix="Undrift-HintsQueue")["QueueUrls"]
    found = sandbox.aws("sqs").get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"]
    return int(found["ApproximateNumberOfMessages"]) + int(found["ApproximateNumberOfMessagesNotVisible"])


def _handler_memory(sandbox):
    listing = subprocess.check_output(["ps", "-A", "-ww", "-o", "rss=,args="], text=True).splitlines()
    return max(
        (int(each.split()[0]) / 1024 for each in listing if str(sandbox.folder) in each and "Handlers" in each),
        default=0,
    )
