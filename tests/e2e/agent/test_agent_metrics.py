"""/metrics, with promtool, a real Prometheus, and the dashboard's queries."""

import http.client
import json
import re
import urllib.parse

import pytest
from agents import PROMETHEUS, WITH_ALLOC, Metrics, get
from processes import eventually
from receivers import Receiver
from support import PATIENCE, ROOT, command, summed
from timing import measured_time

DEPLOY = ROOT / "deploy"


def checked_metrics(running):
    """promtool lets a repeated series and a falling bucket pass, so those are looked for here."""
    text = running.get("/metrics")
    command(PROMETHEUS / "promtool", "check", "metrics", input=text)
    metrics = Metrics(text.decode())
    assert len({(each.name, frozenset(each.labels.items())) for each in metrics.samples}) == len(
        metrics.samples
    )
    histograms = {}
    for each in metrics.matching("span_duration_seconds_bucket"):
        labels = frozenset(each.labels.items()) - {("le", each.labels["le"])}
        histograms.setdefault(labels, []).append((float(each.labels["le"]), each.value))
    for each in metrics.matching("span_duration_seconds_count"):
        bounds, counts = map(list, zip(*histograms[frozenset(each.labels.items())]))
        assert bounds == sorted(set(bounds)) and counts == sorted(counts)
        assert (bounds[-1], counts[-1]) == (float("inf"), each.value)
    return metrics


def test_the_series_are_the_windows_added_up(agent, service, receive):
    process = service(env=WITH_ALLOC)
    running = agent(
        "-p",
        process.pid,
        "--sched",
        "--syscalls",
        "--faults",
        "--alloc",
        push=receive(Receiver).url,
    ).has(process.pid)
    process.do("requests", 90).do("slow_requests", 10)
    windows, metrics = running.settle(), checked_metrics(running)
    assert metrics("span_calls_total", path="request;store") == 100
    assert metrics("span_calls_total", path="request;store;clock_nanosleep", kind="syscall") == 10
    for name, field, labels in [
        ("net_seconds_total", "netNanos", {}),
        ("exclusive_seconds_total", "exclusiveNanos", {}),
        ("duration_seconds_sum", "totalNanos", {}),
        ("sched_seconds_total", "onCpuNanos", {"state": "on_cpu"}),
        ("sched_seconds_total", "blockedNanos", {"state": "blocked"}),
        ("sched_seconds_total", "runQueueNanos", {"state": "run_queue"}),
    ]:
        assert metrics("span_" + name, path="request", **labels) == pytest.approx(
            summed(windows, field)["request"] / 1e9, rel=1e-12
        )
    assert metrics("span_duration_seconds_bucket", path="request;store", le="0.025") == 90
    assert metrics("span_sched_seconds_total", path="request", state="blocked") >= 0.29
    assert (
        metrics("agent_cpu_seconds_total", process="collector")
        > 0
        < metrics("overhead_seconds_total")
    )


def test_open_calls_are_a_level_that_ends_with_the_process(agent, service):
    process = service()
    running = agent("-p", process.pid).has(process.pid)
    process.do("hang", 3)
    eventually(lambda: running.metrics()("span_open_calls", path="job;connect") == 3)
    process.process.terminate()
    eventually(lambda: running.metrics()("span_open_calls") == 0)


def test_names_stay_text_and_paths_stay_apart(agent, service):
    process = service()
    running = agent("-p", process.pid).has(process.pid)
    process.do("odd_names")
    running.settle()
    series = {
        each.labels["path"]: each.labels["span"]
        for each in checked_metrics(running).matching("span_calls_total")
    }
    assert series["a;b"] == "b" and series["a\\;b"] == "a;b"
    assert {'quote"back\\slash', "line\nbreak\ttab", "stray\\xff"} <= set(series.values())


def test_labels_are_added_up_unless_they_are_asked_for(agent, service):
    process = service()
    running = agent("-p", process.pid, listen={"address": ":0", "labels": ["http.route"]}).has(
        process.pid
    )
    process.do("routes", 100).do("requests", 1)
    running.settle()
    series = checked_metrics(running).matching("span_calls_total", path="request")
    assert {each.labels["label_http_route"]: each.value for each in series} == {
        "/get": 75,
        "/put": 25,
        "": 1,
    }


def test_over_the_cap_the_longest_paths_stay_and_nothing_is_lost_from_the_sums(agent, service):
    process = service()
    running = agent("-p", process.pid, "--max-series", 500, window="1s").has(process.pid)
    process.do("slow_requests", 1).do("paths", 1000)
    eventually(lambda: running.metrics()("paths_over_cap") > 900)
    windows, metrics = running.settle(), checked_metrics(running)
    assert 400 < len([each for each in metrics.samples if "path" in each.labels]) <= 500
    assert metrics("span_calls_total") == 1003 and metrics("span_calls_total", path="request") == 1
    assert metrics("span_exclusive_seconds_total") == pytest.approx(
        sum(summed(windows, "exclusiveNanos").values()) / 1e9
    )


def test_a_slow_scrape_is_of_one_moment_and_holds_nothing_up(agent, service):
    """The answer is larger than the sockets' buffers, so most of it is made after the new calls."""

    def total(text, name=b"calls_total"):
        return sum(map(int, re.findall(rb"\nspanbpf_span_" + name + rb"{.*} (\d+)", text)))

    process = service()
    running = agent("-p", process.pid, "--max-series", 200_000, window="300ms").has(process.pid)
    process.do("paths", 4000)
    eventually(lambda: total(running.get("/metrics")) == 4000)
    address = urllib.parse.urlsplit(running.url).netloc
    slow, impatient = (http.client.HTTPConnection(address, timeout=PATIENCE) for _ in range(2))
    for connection in (slow, impatient):
        connection.request("GET", "/metrics")
    answer = slow.getresponse()
    impatient.getresponse().close()
    process.do("paths", 4000)
    eventually(lambda: total(running.get("/metrics")) == 8000)
    assert answer.chunked
    text = answer.read()
    assert total(text) == total(text, b"duration_seconds_count") == 4000
    assert running.get("/metrics", method="HEAD") == b""


def test_every_query_of_the_dashboard_has_data_in_a_real_prometheus(
    agent, service, start, program, tmp_path, receive
):
    running = agent("--exe", program, "--sched", push=receive(Receiver).url)
    running.says("waiting for a process")
    service().do("serve")
    settings = (
        (DEPLOY / "prometheus.yaml")
        .read_text()
        .replace("15s", "200ms")
        .replace("127.0.0.1:7726", running.url.split("//")[1])
    )
    (tmp_path / "prometheus.yaml").write_text(settings)
    log = tmp_path / "prometheus.log"
    start(
        PROMETHEUS / "prometheus",
        f"--config.file={tmp_path}/prometheus.yaml",
        f"--storage.tsdb.path={tmp_path}/data",
        "--web.listen-address=127.0.0.1:0",
        stderr=log.open("w"),
    )
    address = eventually(lambda: re.search(r'"Listening on" address=(\S+)\n', log.read_text()))[1]

    def ask(query):
        query = query.replace("$__rate_interval", "3s").replace("$target", program.name)
        try:
            status, body = get(
                f"http://{address}/api/v1/query?" + urllib.parse.urlencode({"query": query})
            )
        except OSError:
            return {}
        assert status in (200, 503), body
        return status == 200 and {
            frozenset(each["metric"].values()): float(each["value"][1])
            for each in json.loads(body)["data"]["result"]
        }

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
