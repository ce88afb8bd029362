"""Prometheus metrics. Each is read from the database when scraped, so any web process gives the same."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from django.db.models import Count
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from ledger import access, db
from ledger.integrity.verification import nightly
from ledger.jobs import kinds
from ledger.jobs.models import Job
from ledger.runtime import heartbeats
from ledger.runtime.hooks import Hook

SQL = db.queries(__file__, "metrics")
READ = access.permission("ledger.view_metrics", "Read metrics", roles=[access.OPERATOR], reads_only=True)

Source = Callable[[], Iterator[Metric]]
_sources: Hook[Source] = Hook()
# Registers metrics, from an app's `metrics` module.
source = _sources.register


class _Everything(NamedTuple):
    def collect(self) -> Iterator[Metric]:
        return (metric for collect in _sources for metric in collect())


def gauge(name: str, help_text: str, value: float | dict[str, float], *, label: str = "") -> Metric:
    """One value, or one for each value of a label."""
    metric = GaugeMetricFamily(f"modledger_{name}", help_text, labels=[label] if label else None)
    for key, number in value.items() if isinstance(value, dict) else [("", value)]:
        metric.add_metric([key] if label else [], number)
    return metric


def exposition() -> bytes:
    return generate_latest(_Everything())


@source
def _log() -> Iterator[Metric]:
    ((sealed, waiting),) = db.rows(SQL["events"])
    yield CounterMetricFamily(
        "modledger_events", "Events recorded on main. Its rate is the append rate.", sealed + waiting
    )
    yield gauge("unsealed_events", "Events that wait for the relay.", waiting)
    working = {name: float(not heartbeats.trouble(name)) for name in heartbeats.PROCESSES}
    yield gauge("process_up", "Whether a background process is doing its work.", working, label="process")


@source
def _jobs() -> Iterator[Metric]:
    for name, statuses in (("failed", [Job.Status.FAILED]), ("open", Job.OPEN)):
        counts = dict(Job.objects.filter(status__in=statuses).values_list("kind").annotate(Count("id")))
        yield gauge(
            f"{name}_jobs", f"Jobs that are {name}.", dict.fromkeys(kinds.registered, 0.0) | counts, label="kind"
        )
    if (job := nightly.latest()) and job.finished_at:
        yield gauge("verification_ok", "Whether the last verification passed.", float(job.result.get("ok", False)))
        yield gauge("verification_timestamp_seconds", "When it ended.", job.finished_at.timestamp())
