"""What the stack tells its handlers, through their environment variables."""

import importlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Self

from undrift.config.policy import IAM_PATH, STACK_TAG
from undrift.model.observed import Observed
from undrift.model.tags import TAGS
from undrift.model.values import canonical, mapping_in

# A deployment's layers: what their names end in, and what their descriptions begin with.
LAYER_LABELS = ("core", "policy")
LAYER_MARK = "undrift's "


@dataclass(frozen=True)
class HandlerSettings:
    partition: str
    account: str
    region: str
    desired_table: str
    state_table: str
    request_queue: str
    dead_letter_queue: str
    wait_loop: str
    # The role that changes managed resources. Events that it caused are dropped.
    own_role: str
    resync_seconds: str
    # Hosts, with commas between them.
    plain_http_brokers: str = ""
    unverified_tls_brokers: str = ""
    # Names of roles, with commas between them.
    break_glass_roles: str = ""
    history_days: str = "90"
    # How many revisions a row keeps.
    revisions: str = "10"
    # How many invocations may work on the request queue at once.
    concurrency: str = "4"
    event_queue: str = ""
    # See `DeploymentPolicy.dumps`.
    policy: str = ""
    # If the policy is too large for the environment: a module in a layer, whose `POLICY` has the rest of it.
    policy_module: str = ""

    def is_own(self, observed: Observed) -> bool:
        """Whether a resource is part of any deployment, by its tag or path, or of this one, whatever its tags."""
        if STACK_TAG in mapping_in(observed.spec, TAGS) or observed.spec.get("Path") == IAM_PATH:
            return True
        if ":layer:" in observed.arn:
            # A layer has no tags.
            return str(observed.spec.get("Description")).startswith(LAYER_MARK)
        variables = mapping_in(mapping_in(observed.spec, "Environment"), "Variables")
        head = f"arn:{self.partition}:dynamodb:{self.region}:{self.account}:table/"
        arns = (self.own_role, self.wait_loop, head + self.desired_table, head + self.state_table)
        return (
            self.is_own_queue(observed.arn) or observed.arn in filter(None, arns) or "UNDRIFT_STATE_TABLE" in variables
        )

    def is_own_queue(self, arn: str) -> bool:
        urls = filter(None, (self.request_queue, self.event_queue, self.dead_letter_queue))
        return arn in (
            f"arn:{self.partition}:sqs:{self.region}:{self.account}:{url.rpartition('/')[2]}" for url in urls
        )

    def to_environment(self) -> dict[str, str]:
        return {f"UNDRIFT_{name.upper()}": value for name, value in asdict(self).items() if value}

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> Self:
        names = {each.name: f"UNDRIFT_{each.name.upper()}" for each in fields(cls)}
        given = cls(**{name: environment[variable] for name, variable in names.items() if variable in environment})
        if not given.policy_module:
            return given
        rest = json.loads(importlib.import_module(given.policy_module).POLICY)
        return replace(given, policy=canonical(rest | json.loads(given.policy)))
