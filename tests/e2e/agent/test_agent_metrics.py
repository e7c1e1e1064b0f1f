"""What /metrics says, checked with promtool."""

import http.client
import re
import urllib.parse

import pytest
from agents import PROMETHEUS, WITH_ALLOC, Metrics
from processes import eventually
from receivers import Receiver
from support import PATIENCE, command, summed
from timing import measured_time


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


def test_every_cause_of_loss_is_there_at_zero_before_the_first_window(agent):
    running = agent(targets=[{"name": "api", "process": "none-such"}])
    losses = checked_metrics(running).matching("losses_total", target="api")
    assert {"paths", "lateAttach", "slowCalls"} < {each.labels["cause"] for each in losses}
    assert {each.value for each in losses} == {0}


def test_each_scraper_sees_a_new_path_at_zero_once(agent, service):
    def calls(name):
        metrics = Metrics(running.get("/metrics", **{"User-Agent": name}).decode())
        return [
            each.value
            for family in ("span_calls_total", "span_duration_seconds_count")
            for each in metrics.matching(family, path="request")
        ]

    process = service()
    running = agent("-p", process.pid).has(process.pid)
    assert calls("first") == calls("second") == []
    process.do("requests", 5)
    running.settle()
    assert [calls(name) for name in ("first", "first", "second", "second", "newcomer")] == [
        [0, 0],
        [5, 5],
        [0, 0],
        [5, 5],
        [5, 5],
    ]


def test_no_call_is_in_a_bucket_whose_bound_is_below_it(agent, service):
    """Each sleeps just past a bound. A window knows only three calls exactly, and bins the others."""
    process = service()
    running = agent("-p", process.pid, "--syscalls", window="1s", collect={"timing": "exact"})
    running.has(process.pid)
    for micros, count in ((100_500, 5), (25_100, 8), (10_010, 10), (5_001, 10)):
        for _ in range(count):
            process.do("long_request", micros)
    running.settle()
    metrics = checked_metrics(running)
    for path in ("request;store", "request;store;clock_nanosleep"):
        below = [
            metrics("span_duration_seconds_bucket", path=path, le=bound)
            for bound in ("0.005", "0.01", "0.025", "0.1", "+Inf")
        ]
        assert (
            below[0] == 0 and below[1] <= 10 and below[2] <= 20 and below[3] <= 28 < below[4] == 33
        )
        # On a busy machine a few of the sleeps really last past the next bound.
        with measured_time():
            assert below == pytest.approx([0, 10, 20, 28, 33], abs=3)
