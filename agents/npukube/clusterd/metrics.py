"""ClusterD's own metrics. Only the leader has those of the picture."""

from collections.abc import Iterator, Mapping

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from npukube.clusterd.gathering import Gathering
from npukube.clusterd.receiver import Outcome, Receiver
from npukube.wire.clusterinfo import FAMILIES


def collect(receiver: Receiver, gathering: Gathering | None) -> Iterator[Metric]:
    calls = {outcome.name: receiver.outcomes[outcome] for outcome in Outcome}
    yield _by("outcome", CounterMetricFamily, "fault_reports", "Calls that report storage faults.", calls)
    if gathering is None:
        return
    picture = gathering.picture
    entries = {family.name: picture.count(family) for family in FAMILIES}
    yield _by("family", GaugeMetricFamily, "entries", "Nodes that have an entry.", entries)
    discarded = {family.name: gathering.discarded[family.name] for family in FAMILIES}
    yield _by("family", CounterMetricFamily, "discarded_reports", "Updates that failed a check.", discarded)
    bad = {family.name: sum(of is family for of, _ in picture.problems) for family in FAMILIES}
    yield _by("family", GaugeMetricFamily, "bad_reports", "Nodes whose latest report is ignored.", bad)
    silent = {reporter.name: len(reporter.silence.dead) for reporter in gathering.reporters}
    yield _by("reporter", GaugeMetricFamily, "silent_nodes", "Nodes whose reporter has died.", silent)
    cut = {"abridged": picture.digest.abridged, "left_out": picture.digest.left_out}
    yield _by("how", GaugeMetricFamily, "cut_entries", "Entries too many for the node ConfigMap.", cut)


def _by(
    label: str,
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    meaning: str,
    values: Mapping[str, int],
) -> Metric:
    metric = kind(f"npukube_clusterd_{name}", meaning, labels=[label])
    for text, value in values.items():
        metric.add_metric([text], value)
    return metric
