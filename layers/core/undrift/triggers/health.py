"""What the alarms go by. The sweep measures it once a minute.

The canary is a write to a parameter. Its event comes back only if the trail, the rules, the queue and `reconcile` work.
"""

import logging
from dataclasses import dataclass

from botocore.exceptions import BotoCoreError, ClientError

from undrift.aws.errors import CallFailed
from undrift.aws.parallel import parallel_map
from undrift.model.environment import Environment
from undrift.model.values import Doc
from undrift.reconciler.runtime import Runtime
from undrift.store.canaries import PERIOD_SECONDS, note_failure, note_received, note_sent, read_canaries
from undrift.store.state import TROUBLES

_log = logging.getLogger(__name__)
_CANARY_VALUE = "undrift writes this again and again, to see the event come back"
# Resources in trouble are counted up to this many.
MOST = 1000
# Enough for 250 environments to keep to the period. In more, fewer lost canaries count as silence.
_CANARIES_PER_TICK = 50


@dataclass(frozen=True)
class Health:
    terminal: int
    contested: int
    failing: int
    # The longest time, in seconds, for which any environment's canary has not come back.
    silence: float


def measure(runtime: Runtime) -> Health:
    state, now = runtime.state_table, runtime.clock()
    canaries = read_canaries(state, runtime.names.environments)
    due = [environment for environment, canary in canaries.items() if canary.sent_at + PERIOD_SECONDS <= now]
    oldest = sorted(due, key=lambda each: canaries[each].sent_at)[:_CANARIES_PER_TICK]
    list(parallel_map(lambda environment: _send(runtime, environment, now), oldest, runtime.workers))
    terminal, contested, failing = (len(state.due(lane, now, MOST)) for lane in TROUBLES)
    return Health(terminal, contested, failing, max(each.silence(now) for each in canaries.values()))


def canary_in(runtime: Runtime, event: Doc) -> Environment | None:
    record = event["detail"]
    is_write = event["source"] == "aws.ssm" and record.get("eventName") == "PutParameter"
    if is_write and (record.get("requestParameters") or {}).get("name") == runtime.names.canary:
        return Environment(runtime.hub.partition, event["account"], event["region"])
    return None


def receive_canary(runtime: Runtime, environment: Environment) -> None:
    note_received(runtime.state_table, environment, runtime.clock())


def _send(runtime: Runtime, environment: Environment, now: float) -> None:
    """Write the canary. No stack owns the parameter, as a spoke would fail to deploy if this had created it first."""
    # This is noted before the call, because the event may be back before the call has returned.
    note_sent(runtime.state_table, environment, now)
    names, clients = runtime.names, runtime.clients
    try:
        if environment.account != runtime.hub.account:
            role = names.role_arn("canary", environment.account)
            clients = clients.assuming(role, names.wide_name("canary"), runtime.policy.session_name)
        ssm = clients.get("ssm", environment.region)
        ssm.put_parameter(Name=names.canary, Value=_CANARY_VALUE, Type="String", Overwrite=True)
    except (BotoCoreError, CallFailed, ClientError) as error:
        _log.warning("the canary in %s, %s cannot be written: %s", environment.account, environment.region, error)
        note_failure(runtime.state_table, environment, str(error))
