"""The construct that puts together the whole deployment in the hub."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version

from aws_cdk import Annotations, CfnOutput, Stack, Token
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from constructs import Construct

from undrift.config.names import ResourceNames
from undrift.config.settings import LAYER_LABELS, HandlerSettings
from undrift.model.environment import Environment
from undrift.model.values import canonical
from undrift_cdk.access import Access
from undrift_cdk.code_bucket import CodeBucket
from undrift_cdk.drift_rules import DriftRules
from undrift_cdk.group_policies import GroupPolicies
from undrift_cdk.handlers import RECONCILE_TIMEOUT, Handlers
from undrift_cdk.monitoring import Monitoring
from undrift_cdk.namespace_roles import NamespaceRoles
from undrift_cdk.parts import Parts
from undrift_cdk.quotas import check_quotas
from undrift_cdk.reconciler_policies import ReconcilerPolicies
from undrift_cdk.request_queues import RequestQueues
from undrift_cdk.settings import Settings, SettingsError, key_of
from undrift_cdk.statements import environment_of, mark, numbered
from undrift_cdk.tables import Tables
from undrift_cdk.trail import Trail
from undrift_cdk.triggers import Triggers
from undrift_cdk.type_patterns import left_out
from undrift_cdk.user_policies import UserPolicies
from undrift_cdk.wait_loop import WaitLoop, wait_loop_arn


class Undrift(Construct):
    """A deployment of undrift. A stack can hold only one, because the command finds it by the stack's outputs."""

    desired_table: dynamodb.ITable
    state_table: dynamodb.ITable
    reader_policy: iam.IManagedPolicy
    planner_policy: iam.IManagedPolicy
    # A planner needs all of these. The first is `planner_policy`, and only a large deployment has more.
    planner_policies: Sequence[iam.IManagedPolicy]
    # By namespace, for each of `Settings.writers`.
    writer_policies: Mapping[str, iam.IManagedPolicy]

    def __init__(self, scope: Construct, construct_id: str, *, settings: Settings | None = None) -> None:
        super().__init__(scope, construct_id)
        self._settings = settings = _for_stack(self, settings or Settings())
        self._names = names = ResourceNames(settings, _hub(Stack.of(self), settings))
        key = kms.Key.from_key_arn(self, "Key", settings.kms_key_arn) if settings.kms_key_arn else None
        tables = Tables(self, "Tables", names=names, key=key)
        requests = RequestQueues(self, "Hints", handler_timeout=RECONCILE_TIMEOUT, key=key)
        code = CodeBucket(self, "Code", key=key).bucket
        told = self._handler_settings(tables, requests)
        handlers = Handlers(self, "Handlers", settings=settings, names=names, key=key, told=told)
        loop = WaitLoop(self, "WaitLoop", settings=settings, names=names, wake=handlers.wake, requests=requests.queue)
        DriftRules(self, "DriftRules", names=names, queue=requests.events)
        alarms = Monitoring(
            self, "Alarms", settings=settings, names=names, requests=requests, loop=loop.machine, handlers=handlers
        )
        parts = Parts(
            desired=tables.desired.table_arn,
            state=tables.state.table_arn,
            stream=str(tables.desired.table_stream_arn),
            requests=requests.queue.queue_arn,
            events=requests.events.queue_arn,
            dead_letters=requests.dead_letters.queue_arn,
            wait_loop=wait_loop_arn(names),
            executions=f"{wait_loop_arn(names, 'execution')}:*",
            code=code.bucket_arn,
        )
        triggers = Triggers(
            self, "Triggers", names=names, parts=parts, handlers=handlers, concurrency=settings.concurrency
        )
        # No request is taken before the reconciler has all its rights and denials, and can start its wait loop.
        triggers.node.add_dependency(loop, *self._authorise(parts, handlers))
        people = UserPolicies(self, "People", settings=settings, names=names, parts=parts)
        self._publish(tables, people)
        self._output("CodeBucket", code.bucket_name, "Functions' packages go here")
        found_by = {
            "deadLetters": requests.dead_letters.queue_url,
            "alarms": alarms.labels,
            "resyncSeconds": settings.resync_seconds,
            "functions": {each.node.id.lower(): each.function_name for each in handlers.functions},
        }
        self._output("Parts", canonical(found_by), "For the undrift command")
        self._output("Install", settings.dumps(), "For the undrift command")
        self._output("HistoryDays", str(settings.history_days), "How long the history is kept")
        self._output("Version", version("undrift"), "The release of undrift")
        for why in left_out(settings.cloud_control_types):
            Annotations.of(self).add_info(f"undrift:cloudControlTypes leaves out a type. {why}")
        mark(self, settings)
        check_quotas(self)

    def _handler_settings(self, tables: Tables, requests: RequestQueues) -> HandlerSettings:
        settings, names, hub = self._settings, self._names, self._names.hub
        return HandlerSettings(
            partition=hub.partition,
            account=hub.account,
            region=hub.region,
            desired_table=tables.desired.table_name,
            state_table=tables.state.table_name,
            request_queue=requests.queue.queue_url,
            event_queue=requests.events.queue_url,
            dead_letter_queue=requests.dead_letters.queue_url,
            wait_loop=wait_loop_arn(names),
            own_role=names.role_arn("reconciler", hub.account),
            resync_seconds=str(settings.resync_seconds),
            plain_http_brokers=",".join(settings.plain_http_brokers),
            unverified_tls_brokers=",".join(settings.unverified_tls_brokers),
            break_glass_roles=",".join(each.rpartition("/")[2] for each in settings.break_glass_roles),
            history_days=str(settings.history_days),
            revisions=str(settings.revisions),
            concurrency=str(settings.concurrency),
            policy=settings.dumps(),
        )

    def _authorise(self, parts: Parts, handlers: Handlers) -> tuple[Construct, ...]:
        settings, names = self._settings, self._names
        trails = [Trail(self, "Trail", name=names.wide_name("trail"))] if settings.trail == "create" else []
        layers = (
            f"arn:{{partition}}:lambda:{names.hub.region}:{{account}}:layer:{names.name(each)}" for each in LAYER_LABELS
        )
        own = {
            "dynamodb": [parts.desired, parts.state],
            # With the star, versions and aliases are covered too.
            "lambda": [arn for each in handlers.functions for arn in (each.function_arn, f"{each.function_arn}:*")],
            "layer": [arn for each in layers for arn in (each, f"{each}:*")],
            "s3": [parts.code, *(each.bucket_arn for each in trails)],
            "sqs": [parts.requests, parts.events, parts.dead_letters],
            "states": [parts.wait_loop, f"{parts.wait_loop}:*"],
        }
        mapped = NamespaceRoles(self, "Namespaces", settings=settings, names=names)
        mapped.keep_out_of(parts.desired, parts.state)
        roles = [handlers.reconciler_role, *mapped.roles]
        return (
            Access(self, "Access", settings=settings, names=names, parts=parts, handlers=handlers),
            ReconcilerPolicies(self, "Managing", settings=settings, roles=roles, own=own),
            GroupPolicies(self, "Groups", settings=settings, names=names, roles=mapped.further, own=own),
        )

    def _publish(self, tables: Tables, people: UserPolicies) -> None:
        def policy(name: str, arn: str, description: str) -> iam.IManagedPolicy:
            self._output(name, arn, description)
            return iam.ManagedPolicy.from_managed_policy_arn(people, name, arn)

        self.desired_table, self.state_table = tables.desired, tables.state
        self._output("DesiredTable", tables.desired.table_name, "Push manifests here")
        self._output("StateTable", tables.state.table_name, "Read status here")
        self.reader_policy = policy("ReaderPolicy", people.reader, "To see status and history, and to run doctor")
        self.planner_policies = [
            policy(numbered("PlannerPolicy", number), arn, "To plan and to import")
            for number, arn in enumerate(people.planners, 1)
        ]
        self.planner_policy = self.planner_policies[0]
        self.writer_policies = {
            namespace: policy(f"WriterPolicy{_word(namespace)}", arn, f"To change the namespace {namespace}")
            for namespace, arn in people.writers.items()
        }

    def _output(self, name: str, value: str, description: str) -> None:
        CfnOutput(self, f"{name}Output", key=name, value=value, description=description)


def _word(namespace: str) -> str:
    """Letters and digits that no other namespace gives: `team-a` is `TeamA`, and `team-1` is `TeamX1`."""
    if namespace.startswith("_"):
        return namespace[1:].upper()
    return re.sub(r"(?:^|-)([a-wyz])|-", lambda found: (found[1] or "x").upper(), namespace)


def _for_stack(construct: Undrift, settings: Settings) -> Settings:
    stack = Stack.of(construct)
    if Token.is_unresolved(stack.stack_name):
        raise SettingsError("Undrift names its tables and roles for its stack, so it cannot be in a nested one")
    if any(isinstance(each, Undrift) and each is not construct for each in stack.node.find_all()):
        raise SettingsError(f"The stack {stack.stack_name} has an Undrift already; give each a stack of its own")
    if settings.stack_name not in (Settings.stack_name, stack.stack_name):
        raise SettingsError(f"undrift:stackName: it is {settings.stack_name}, but the stack is {stack.stack_name}")
    return replace(settings, stack_name=stack.stack_name)


def _hub(stack: Stack, settings: Settings) -> Environment:
    if settings.needs_environment and Token.is_unresolved(stack.account + stack.region):
        raise SettingsError(
            "With the IAM kinds, further roles, other regions or namespaces' roles, "
            "the stack needs an account and a region in its env"
        )
    for name in () if Token.is_unresolved(stack.region) else ("alarm_topic_arn", "kms_key_arn"):
        if (
            (arn := getattr(settings, name)).startswith("arn:")
            and not Token.is_unresolved(arn)
            and arn.split(":")[3] != stack.region
        ):
            raise SettingsError(f"{key_of(name)}: it must be in the stack's region, {stack.region}")
    return environment_of(stack)
