"""Prometheus metrics. Counts come from the store, and latencies from files that workers share."""

import functools
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from neuralbandit._serving.agent import Agent

CONTENT_TYPE = "text/plain; version=0.0.4"

_COUNTERS = {  # for each field of `stats()`
    "decisions": ("decisions", "Decisions recorded."),
    "held_out": ("held_out_decisions", "Decisions in the hold-out."),
    "unrecorded": ("unrecorded_decisions", "Decisions made while the store was down."),
    "dropped": ("dropped_decisions", "Decisions not learnt from, because the agent was down."),
    "rewarded": ("rewards", "Decisions that got a reward."),
    "late": ("late_rewards", "Rewards that came after their window."),
    "repeated": ("repeated_rewards", "Rewards that had been counted already."),
    "clipped": ("clipped_rewards", "Sums of parts that were held to the range."),
    "learnt": ("lessons", "Decisions learnt from."),
    "skipped": ("skipped_lessons", "Decisions that a lagging learner passed over."),
    "n_changes": ("changes", "Changes noticed."),
    "rejected": ("rejected_messages", "Messages that the learner had to set aside."),
}
_GAUGES = {
    "pending": ("pending_decisions", "Decisions that wait for a reward."),
    "sharing": ("sharing_features", "Features that have no weights of their own."),
    "lag": ("learner_lag_seconds", "How far the learner is behind."),
    "stalled": ("learner_stalled", "1 if the learner makes no progress."),
}
_BUDGETS = {
    "spent": "What a budget has spent.",
    "price": "The reward that a unit of cost must earn.",
}
_LATENCY = Histogram(
    "neuralbandit_request_seconds",
    "From a request's headers to its answer.",
    ["route", "status"],
    buckets=[0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5],
    registry=None,
)


@functools.cache
def latency(route: str, status: int) -> Histogram:
    return _LATENCY.labels(route, status)


def scrape(agent: Agent) -> bytes:
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    registry.register(_Counts(agent))
    return generate_latest(registry)


class _Counts(Collector):
    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    def collect(self) -> Iterator[Metric]:
        try:
            stats = self._agent.stats() if self._agent._health() != "degraded" else None
        except OSError:  # an outage is when the other metrics matter most
            stats = None
        yield GaugeMetricFamily("neuralbandit_store_up", "1 if the store answers.", bool(stats))
        if stats:
            for family, fields in (CounterMetricFamily, _COUNTERS), (GaugeMetricFamily, _GAUGES):
                for field, (name, meaning) in fields.items():
                    yield family(f"neuralbandit_{name}", meaning, getattr(stats, field))
            for field, meaning in _BUDGETS.items():
                gauge = GaugeMetricFamily(
                    f"neuralbandit_budget_{field}", meaning, labels=["budget"]
                )
                for name, budget in stats.budgets.items():
                    gauge.add_metric([name], getattr(budget, field))
                yield gauge
