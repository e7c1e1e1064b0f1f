"""System calls as leaves; the slowest, slow and open calls; and --why."""

import re
import time

import pytest
from harness import CAUSES, profile_command
from processes import eventually
from support import by_path, losses, spanbpf, summed
from timing import measured_time

REQUEST = "request {route=/even}"


def slow_calls(windows, *path):
    calls = (call for window in windows for call in window.get("slowCalls", []))
    return [call for call in calls if call["path"] == list(path)]


def in_steps(call, field, kind, name):
    return sum(
        step[field]
        for step in call["steps"]
        if step["kind"] == kind and name in (step["path"][-1], step.get("syscall"))
    )


@pytest.mark.parametrize("flags", [[], ["--sched", "-w", "9ms"], ["--per-thread"]])
def test_system_calls_are_counted_exactly_under_their_spans(flags):
    windows, _ = profile_command(CAUSES, "system_calls", 5000, flags=["--syscalls", *flags])
    counts, totals = (
        {
            re.sub(r"^\[thread.*?]>", "", path): value
            for path, value in summed(windows, field).items()
        }
        for field in ("count", "totalNanos")
    )
    assert losses(windows) == {} and {path: count for path, count in counts.items() if count} == {
        "outer": 1,
        "outer>inner": 5000,
        "outer>inner>getppid [syscall]": 10000,
        "outer>getuid [syscall]": 1,
        "outer>syscall_1000 [syscall]": 1,
        "outer>clock_nanosleep [syscall]": 1,
    }
    sleep = "outer>clock_nanosleep [syscall]"
    assert 50e6 <= totals[sleep] <= totals["outer"]
    if "--sched" in flags:
        with measured_time():
            assert 0.95 * 50e6 <= summed(windows, "blockedNanos")[sleep] <= totals[sleep]


def test_a_system_call_from_before_the_attach_is_in_every_window(start, attach):
    subject = start(CAUSES, "hang", 7).reach_checkpoint()
    time.sleep(0.1)
    for window in attach(subject.pid, "--syscalls", "-w", "100ms", "-d", "300ms").wait():
        spans = by_path(window)
        read = spans["request>stuck>read [syscall]"]
        with measured_time():
            assert read["totalNanos"] == pytest.approx(spans["request"]["totalNanos"], abs=100e3)
        assert (read["count"], read["open"]) == (0, 1)


@pytest.mark.native
def test_a_full_map_is_a_counted_loss():
    windows, done = profile_command(CAUSES, "too_many_span_addresses", flags=["--syscalls"])
    counted = sum(count for path, count in summed(windows).items() if "syscall" in path)
    assert losses(windows) == {"kernelEvents": 16000 * 17 - counted} and counted < 16000 * 17
    assert "kernelEvents" in done.stderr


def test_a_plain_profile_keeps_the_slowest_calls_and_suggests_why():
    before = time.time_ns()
    (window,), done = profile_command(CAUSES, "requests", 1)
    for path in (REQUEST, f"{REQUEST}>db.query"):
        span = by_path(window)[path]
        assert len(span["slowest"]) == 3
        with measured_time():
            assert [call["id"] for call in span["slowest"]] == [300, 200, 100]
        assert span["slowest"][0]["durationNanos"] == span["maxNanos"] >= 125e6
        starts = [call["startUnixNanos"] for call in span["slowest"]]
        with measured_time():
            assert before < starts[2] < starts[1] - 45e6 < starts[0] - 130e6 < time.time_ns()
        assert {call["tid"] for call in span["slowest"]} == {window["pid"]}
    assert (
        "slowCalls" not in window and "request {route=/even}" in done.hint and "--why" in done.hint
    )


def test_each_window_has_its_own_slowest_calls(start, attach):
    subject = start(CAUSES, "speeding_up").reach_checkpoint()
    loader = attach(subject.pid, "-w", "50ms")
    subject.step()
    loader.settle()
    subject.step()
    spans = [by_path(window).get("step") for window in loader.stop()]
    assert all(len(span.get("slowest", [])) == min(3, span["count"]) for span in spans if span)
    assert (
        len(
            {call["id"] for span in spans if span for call in span.get("slowest", [])}
            & {4, 5, 6, 7}
        )
        >= 3
    )


@pytest.mark.parametrize(
    "children, flags", [(3, []), (100_000, ["-w", "20ms"]), (3, ["--every-event"])]
)
def test_a_slow_call_has_its_children_its_split_and_its_system_calls(children, flags):
    windows, _ = profile_command(CAUSES, "requests", children, flags=["--slow", "40ms", *flags])
    calls = [call for call in slow_calls(windows, "request") if call["id"] in (100, 200, 300)]
    assert losses(windows) == {} and len(calls) == 3
    assert not any("syscall" in path for path in summed(windows))
    for call in calls:
        asleep = 400e3 * call["id"]
        assert call["labels"] == {"route": "/even"} and call["thresholdNanos"] == 40e6
        assert (
            in_steps(call, "count", "span", "row")
            == in_steps(call, "count", "span", "field")
            == children
        )
        query = in_steps(call, "durationNanos", "span", "db.query")
        syscall = in_steps(call, "durationNanos", "syscall", "clock_nanosleep")
        with measured_time():
            assert (
                0.95 * asleep
                <= call["blockedNanos"]
                <= syscall
                <= query - 5e6
                <= call["durationNanos"]
            )
        blocked = in_steps(call, "durationNanos", "blocked", "db.query")
        assert 0 < blocked <= call["blockedNanos"] and "blockedBy" not in call
        with measured_time():
            # A page fault elsewhere in the call may block too.
            assert blocked == call["blockedNanos"]
            assert call["onCpuNanos"] + call["runQueueNanos"] >= 5e6


def test_a_threshold_for_one_path_comes_before_the_one_for_all():
    flags = ["--slow", "request.db.query=110ms", "--slow", "40ms", "--slow", "db.qeury=1s"]
    windows, done = profile_command(CAUSES, "requests", 1, flags=flags)
    queries = slow_calls(windows, "request", "db.query")
    assert queries[-1]["id"] == 300 and {call["thresholdNanos"] for call in queries} == {110e6}
    assert all(call["durationNanos"] >= 110e6 for call in queries)
    with measured_time():
        assert queries[0]["durationNanos"] >= 125e6 and queries[0] is queries[-1]
    assert {100, 200, 300} <= {call["id"] for call in slow_calls(windows, "request")}
    assert "--slow: no span is at 'db.qeury'; did you mean 'request.db.query'" in done.stderr


def test_two_loaders_each_have_their_own_threshold(start, attach):
    subject = start(CAUSES, "speeding_up").reach_checkpoint()
    high, low = attach(subject.pid, "--slow", "55ms"), attach(subject.pid, "--slow", "step=900us")
    subject.step()
    subject.step()
    assert [call["id"] for call in slow_calls(low.stop(), "step")] == list(range(8))
    over_high = slow_calls(high.stop(), "step")
    assert [call["id"] for call in over_high[:4]] == list(range(4))
    assert all(call["durationNanos"] >= 55e6 for call in over_high)
    with measured_time():
        assert [call["durationNanos"] for call in over_high[4:]] == []


def test_a_slow_call_says_what_blocked_it():
    windows, _ = profile_command(CAUSES, "convoy_asleep", 5, flags=["--slow", "victim=10ms"])
    calls = slow_calls(windows, "victim")
    assert calls and not slow_calls(windows, "holder")
    # A victim that was kept from its CPU has waited less, or not at all, for the lock.
    waited = [call for call in calls if call["blockedNanos"] > 20e6]
    assert {tuple(call["blockedBy"][0]["path"]) for call in waited} <= {("holder", "doze")}
    with measured_time():
        assert sum(call["blockedNanos"] for call in waited) >= 18 * 25e6


def test_every_call_over_a_tiny_threshold_is_kept_or_counted():
    windows, _ = profile_command(CAUSES, "requests", 100_000, flags=["--slow", "row=0"])
    kept, lost = len(slow_calls(windows, "request", "row")), losses(windows)["slowCalls"]
    assert kept > 10_000 and kept + lost == 3 * 100_000 + 997


@pytest.mark.parametrize("scenario", ["hang", "hang_later"])
def test_a_hung_call_is_shown_with_its_age(start, attach, scenario):
    subject = start(CAUSES, scenario, 7).reach_checkpoint()
    loader = attach(subject.pid, "--why", "-w", "400ms")
    if scenario == "hang_later":
        subject.step()
    time.sleep(1.3)
    eventually(lambda: len(loader.so_far()) >= 3)
    windows = loader.stop()
    calls = [by_path(window)["request>stuck"]["openCalls"][0] for window in windows]
    with measured_time():
        assert calls[2]["ageNanos"] - calls[1]["ageNanos"] == pytest.approx(
            windows[2]["window"]["durationNanos"], abs=100e3
        )
    assert calls[-1]["ageNanos"] >= 1.3e9 and calls[-1]["tid"] == subject.pid
    assert calls[-1].get("id") == (7 if scenario == "hang_later" else None)
    assert re.search(r"request > stuck: a call has been open for [\d.]+s, in read", loader.messages)
    tree = spanbpf("format", "-f", "tree", loader.output.name).stdout
    assert " age " in tree and re.search(r"stuck +0 +1 +[\d.]+s", tree)
