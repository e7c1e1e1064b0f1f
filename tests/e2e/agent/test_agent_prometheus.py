"""A real Prometheus, with and without native histograms: the dashboard, first rises and exemplars."""

import json
import re

import pytest
from processes import eventually
from prometheus import Prometheus
from receivers import Receiver
from support import ROOT
from timing import measured_time

DEPLOY = ROOT / "deploy"
DURATIONS = "spanbpf_span_duration_seconds"


@pytest.fixture
def scrapers(start, tmp_path):
    """One that reads OpenMetrics, and one that reads the binary format."""

    def start_both(running):
        both = [
            Prometheus(start, tmp_path / "text", running, "exemplar-storage"),
            Prometheus(
                start, tmp_path / "binary", running, "exemplar-storage", "native-histograms"
            ),
        ]
        for each in both:
            eventually(lambda: each.number("up") == 1, 60)
        return both

    return start_both


def check_dashboard(prometheus, program):
    def ask(query):
        return prometheus.ask(
            query.replace("$__rate_interval", "3s").replace("$target", program.name)
        )

    eventually(lambda: ask("count_over_time(spanbpf_span_calls_total[3s]) > 12"), 60)
    dashboard = json.loads((DEPLOY / "dashboard.json").read_text())
    answers = {}
    for panel in dashboard["panels"]:
        for target in panel["targets"]:
            if "expr" in target:
                answers[panel["title"]] = ask(target["expr"])
                assert answers[panel["title"]], target["expr"]
                assert all(
                    key in target["expr"]
                    for key in re.findall(r"\{\{(\w+)\}\}", target["legendFormat"])
                )
    family, label = re.fullmatch(
        r"label_values\((\w+), (\w+)\)", dashboard["templating"]["list"][2]["query"]
    ).groups()
    assert list(ask(f"count by ({label}) ({family})")) == [{program.name}]
    # A request sleeps for a millisecond in `store`, and the thread then waits as long for work.
    assert 0 < answers["Calls"][frozenset({"request"})] < 550
    assert (
        answers["p99"][frozenset({"request;store"})]
        > 0.001
        < answers["Mean"][frozenset({"request"})]
    )
    with measured_time():
        assert max(answers["Time by span"], key=answers["Time by span"].get) == {"store"}
    assert (
        answers["Why slow: off a CPU, for one call"][frozenset({"request;store", "blocked"})]
        > 0.0009
    )
    split = answers["Why slow: outermost spans"]
    with measured_time():
        assert split[frozenset({"blocked"})] > split[frozenset({"on_cpu"})]


def test_every_query_of_the_dashboard_has_data(agent, service, scrapers, program, receive):
    running = agent("--exe", program, "--sched", push=receive(Receiver).url)
    running.says("waiting for a process")
    service().do("serve")
    for prometheus in scrapers(running):
        check_dashboard(prometheus, program)


def test_first_rises_native_histograms_and_exemplars(agent, service, program, scrapers):
    process = service()
    running = agent("--exe", program).has(process.pid)
    store = '{path="request;store"}'
    text, binary = scrapers(running)
    process.do("requests", 90).do("long_request", 101_000).do("odd_names")
    service().do("requests", 0)
    running.says("attached to process", 2)
    for each in (text, binary):
        eventually(lambda: each.number(f"spanbpf_span_calls_total{store}") == 91)
        assert each.number(f"increase(spanbpf_span_calls_total{store}[5m])") >= 91
        eventually(
            lambda: each.number('increase(spanbpf_losses_total{cause="lateAttach"}[5m])') >= 1
        )
        spans = {one["metric"]["span"] for one in each.results("spanbpf_span_calls_total")}
        assert {"a;b", 'quote"back\\slash', "line\nbreak\ttab"} <= spans
    assert text.number(f'{DURATIONS}_bucket{{path="request;store",le="0.1"}}') <= 90
    assert binary.number(f"histogram_count({DURATIONS}{store})") == 91
    assert binary.number(f"histogram_sum({DURATIONS}{store})") == pytest.approx(
        text.number(f"{DURATIONS}_sum{store}")
    )
    longest = (
        max(
            span["maxNanos"]
            for each in running.windows()
            for span in each["spans"]
            if span["name"] == "store"
        )
        / 1e9
    )
    (native,) = binary.results(DURATIONS + store)
    _, low, high, _ = native["histogram"][1]["buckets"][-1]
    assert float(low) < longest <= float(high) < 1.1 * float(low)
    for each, name in ((text, DURATIONS + "_bucket"), (binary, DURATIONS)):
        exemplars = [
            one
            for series in each.call("query_exemplars", name + store)
            for one in series["exemplars"]
        ]
        exemplar = max(exemplars, key=lambda one: float(one["value"]))
        assert float(exemplar["value"]) == pytest.approx(longest, rel=1e-4)
        page = json.loads(running.get("/page/data?call=" + exemplar["labels"]["call"]))["profile"]
        assert round(float(exemplar["value"]) * 1e9) in [call["nanos"] for call in page["calls"]]
        assert "level=warn" not in each.log.read_text()
    accept = (
        "application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;encoding=delimited"
    )
    assert running.get("/metrics?native=0", Accept=accept).startswith(b"# HELP")
