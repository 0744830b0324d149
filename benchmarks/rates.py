"""The resync against AWS's rate limits: each service at its full budget, and a million resources in 100 accounts."""

import math
from collections import defaultdict

from benchmarks.fleet_model import PERIOD, Fleet, calls_of
from benchmarks.measuring import show
from tests.examples import EXAMPLES
from undrift.drivers.services import SERVICES
from undrift.triggers.budgets import MAX_CAPACITY, ROWS_PER_INVOCATION

ACCOUNTS = 100
# By example, the 10,000 resources of each account.
ACCOUNT = {
    "zip_function": 4000,
    "function_alias": 500,
    "standard_queue": 1200,
    "role": 800,
    "log_group": 700,
    "security_group": 300,
    "subnet": 100,
    "plain_bucket": 300,
    "metric_alarm": 400,
    "state_machine": 200,
    "parameter": 200,
    "record_set": 200,
    "standard_topic": 200,
    "on_demand_table": 150,
    "api_route": 150,
    "event_rule": 150,
    "stored_secret": 100,
    "repository": 100,
    "kms_key": 50,
    "certificate": 50,
    "scalable_target": 50,
    "controlled_stream": 40,
    "db_instance": 20,
    "nodegroup": 20,
    "endpoint": 10,
    "instance": 10,
}
# The default, and the least that gives a tick its greatest capacity.
CONCURRENCIES = (4, math.ceil(MAX_CAPACITY / ROWS_PER_INVOCATION))


def at_full_budget(example, minutes):
    """One account that has more of the example than the budget reaches, and every resync is the daily read."""
    size = 15 * calls_of(example).kind.service.checks_per_minute * minutes
    fleet = Fleet({example: size}, drifts_a_minute=0, daily_read_at=0)
    fleet.live(minutes / 60)
    return fleet


def busiest(fleet, seconds):
    """The highest share of a limit that was used, in percent, with that limit's name."""
    shares = (
        (100 * each.used / (each.limit.per_second * seconds), name + ("" if each.limit.is_published else ", assumed"))
        for (_, name), each in fleet.buckets.items()
    )
    return max(shares, default=(0, ""))


def throttled(fleet):
    return sum(each.throttled for each in fleet.buckets.values())


def each_service():
    examples, minutes, refused = defaultdict(list), 5, 0
    for name in EXAMPLES:
        examples[calls_of(name).kind.service].append(name)
    for service in SERVICES:
        fleets = [at_full_budget(name, minutes) for name in examples[service]]
        refused += sum(map(throttled, fleets))
        share, limit = max(busiest(fleet, 60 * minutes) for fleet in fleets)
        what = f"{service.label}, {service.checks_per_minute} a minute"
        if limit:
            show(f"{what}: % of {limit.partition(' ')[2]}", round(share), 50)
        else:
            most = max(len(calls_of(name).daily) for name in examples[service])
            show(f"{what}: no known limit; calls a second", most * service.checks_per_minute / 60)
    show(f"calls throttled, with each of {len(EXAMPLES)} examples at its full budget", refused, 0)


def a_million(concurrency, hours=2):
    fleet = Fleet(ACCOUNT, accounts=ACCOUNTS, concurrency=concurrency, drifts_a_minute=60)
    fleet.live(hours)
    sizes = fleet.sizes
    rounds = {label: hours * size / fleet.checks[label] for label, size in sizes.items()}
    late = sorted((label for label in rounds if rounds[label] > 1.1 * PERIOD / 3600), key=rounds.get, reverse=True)
    print(f"  {len(fleet.resources):,} resources in {ACCOUNTS} accounts for {hours} hours, concurrency {concurrency}")
    show("  resyncs a minute", fleet.checks.total() // (60 * hours))
    show(f"  services that keep to the hour, of {len(sizes)}", len(sizes) - len(late))
    for label in late[:3]:
        show(f"  {label}: hours for a round of {sizes[label]:,}, at that pace", rounds[label])
    if not late:
        show("  the longest between two checks of a resource, hours", max(map(max, fleet.gaps.values())) / 3600)
    share, limit = busiest(fleet, hours * 3600)
    show(f"  the busiest limit, {limit}: % used", share, 50)
    calls = sum(each.used for each in fleet.buckets.values())
    show(f"  % of {calls:,} limited calls throttled", 100 * throttled(fleet) / calls, 1)
    # The model verifies in the second after the write, at the soonest.
    show(f"  the longest that a limit held up any of {len(fleet.repairs):,} repairs, seconds", max(fleet.repairs) - 1)
    show("  the longest wait in the request queue, seconds", fleet.longest_wait)
    show("  the longest that a tick took to choose its rows, CPU seconds", fleet.longest_tick)


def run(_):
    each_service()
    for concurrency in CONCURRENCIES:
        a_million(concurrency)
