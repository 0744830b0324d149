"""The alarms and the dashboard. docs/guides/operations.md says what to do for each alarm."""

from typing import NamedTuple

from aws_cdk import Duration
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_stepfunctions as sfn
from constructs import Construct

from undrift.config.names import ResourceNames
from undrift.store.canaries import SILENT_SECONDS
from undrift_cdk.handlers import Handlers
from undrift_cdk.request_queues import RequestQueues
from undrift_cdk.settings import Settings

_PERIOD = Duration.minutes(5)
_Comparison, _Missing = cloudwatch.ComparisonOperator, cloudwatch.TreatMissingData


class _Watch(NamedTuple):
    label: str
    description: str
    metric: cloudwatch.Metric
    threshold: int = 0
    periods: int = 1
    comparison: cloudwatch.ComparisonOperator = _Comparison.GREATER_THAN_THRESHOLD
    # How missing data counts. For a metric that the sweep reports every minute, it must not count as healthy.
    missing: cloudwatch.TreatMissingData = _Missing.NOT_BREACHING


class Monitoring(Construct):
    def __init__(
        self,
        scope: Construct,
        construct_id: str,
        *,
        settings: Settings,
        names: ResourceNames,
        requests: RequestQueues,
        loop: sfn.StateMachine,
        handlers: Handlers,
    ) -> None:
        super().__init__(scope, construct_id)
        self._stack_name = settings.stack_name
        watches = self._watches(requests, loop)
        self.labels = [each.label for each in watches]
        actions = [settings.alarm_topic_arn] if settings.alarm_topic_arn else None
        for each in watches:
            alarm = cloudwatch.Alarm(
                self,
                each.label.title().replace("-", ""),
                alarm_name=names.name(each.label),
                alarm_description=f"undrift: {each.description}. Run `undrift doctor --stack {settings.stack_name}`.",
                metric=each.metric,
                threshold=each.threshold,
                comparison_operator=each.comparison,
                evaluation_periods=each.periods,
                treat_missing_data=each.missing,
            ).node.default_child
            assert isinstance(alarm, cloudwatch.CfnAlarm)
            alarm.alarm_actions = alarm.ok_actions = actions
        if settings.dashboard:
            self._dashboard(names, watches, requests, handlers)

    def _watches(self, requests: RequestQueues, loop: sfn.StateMachine) -> list[_Watch]:
        dead = requests.dead_letters.metric_approximate_number_of_messages_visible(period=_PERIOD)
        age, events_age = (
            each.metric_approximate_age_of_oldest_message(period=_PERIOD) for each in (requests.queue, requests.events)
        )
        ticks = self._own("Silence", "SampleCount")
        fewer, breaching, unknown = _Comparison.LESS_THAN_THRESHOLD, _Missing.BREACHING, _Missing.MISSING
        return [
            _Watch("dead-letters", "reconcile requests were given up", dead),
            _Watch("stale-sweep", "the sweep is not running", ticks, 1, 2, fewer, breaching),
            # A request that has failed once is hidden for twelve minutes.
            _Watch("queue-age", "reconcile requests are waiting too long", age, 900, 2),
            _Watch("event-age", "events are waiting too long", events_age, 900, 2),
            _Watch("failed-wait-loops", "a wait loop has failed", loop.metric_failed(period=_PERIOD)),
            _Watch("terminal", "a resource needs a person", self._own("Terminal", "Minimum"), missing=unknown),
            _Watch("failing", "a resource's calls keep failing", self._own("Failing"), missing=unknown),
            _Watch("contested", "something keeps undoing a repair", self._own("Contested"), missing=unknown),
            _Watch(
                "silent-events",
                "drift events do not arrive",
                self._own("Silence"),
                SILENT_SECONDS,
                2,
                missing=breaching,
            ),
        ]

    def _dashboard(
        self, names: ResourceNames, watches: list[_Watch], requests: RequestQueues, handlers: Handlers
    ) -> None:
        graphs = {each.label.replace("-", " ").capitalize(): [each.metric] for each in watches}
        graphs["Sweeps"] = graphs.pop("Stale sweep")
        handled = [
            each.metric_number_of_messages_deleted(label=each.node.id) for each in (requests.queue, requests.events)
        ]
        graphs["Requests and writes"] = [*handled, self._own("Writes", "Sum")]
        for title, name, statistic in (("Errors", "Errors", "Sum"), ("Milliseconds, p95", "Duration", "p95")):
            graphs[title] = [each.metric(name, statistic=statistic, label=each.node.id) for each in handlers.functions]
        alarms = [each for each in self.node.children if isinstance(each, cloudwatch.Alarm)]
        widgets: list[cloudwatch.IWidget] = [cloudwatch.AlarmStatusWidget(alarms=alarms, width=24, height=3)]
        widgets += [cloudwatch.GraphWidget(title=title, left=metrics, width=8) for title, metrics in graphs.items()]
        cloudwatch.Dashboard(self, "Dashboard", dashboard_name=names.wide_name("health"), widgets=[widgets])

    def _own(self, name: str, statistic: str = "Maximum") -> cloudwatch.Metric:
        dimensions = {"stack": self._stack_name}
        return cloudwatch.Metric(
            namespace="Undrift", metric_name=name, dimensions_map=dimensions, statistic=statistic, period=_PERIOD
        )
