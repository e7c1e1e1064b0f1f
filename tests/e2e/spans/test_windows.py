"""Paths are whole from the first window, and time goes to the window in which it passed."""

import time

import pytest
from harness import WORK, requests
from support import by_path, losses, summed
from timing import measured_time

HUNG = ["worker", "worker>table 7", "worker>table 7>lock"]


def fills(span, window):
    return span["totalNanos"] == pytest.approx(window["window"]["durationNanos"], abs=1000)


@pytest.mark.parametrize("flags", [[], ["--every-event"]])
def test_spans_entered_before_the_attach_are_still_parents(start, attach, flags):
    subject = start(WORK, "in_flight", 50).reach_checkpoint()
    loader = attach(subject.pid, *flags)
    subject.step()
    windows = loader.stop()
    assert summed(windows) == {
        "loop": 0,
        "loop>in flight": 1,
        **requests(50, "loop>in flight>"),
        **dict.fromkeys(HUNG, 0),
    }
    assert not flags or summed(windows, "kernelCount") == summed(windows)
    assert losses(windows) == {}


def test_a_thread_blocked_since_before_the_attach_fills_every_window(start, attach):
    subject = start(WORK, "in_flight", 0).reach_checkpoint()
    windows = attach(subject.pid, "-w", "100ms", "-d", "450ms").wait()
    with measured_time():
        assert len(windows) > 1
    for window in windows:
        for path in HUNG:
            span = by_path(window)[path]
            assert (span["count"], span["open"]) == (0, 1)
            with measured_time():
                assert fills(span, window)


def test_no_time_is_lost_or_doubled_when_a_blocked_thread_wakes(start, attach):
    subject = start(WORK, "in_flight", 50).reach_checkpoint()
    time.sleep(0.3)
    before = time.monotonic_ns()
    loader = attach(subject.pid, "-w", "50ms")
    time.sleep(0.2)
    subject.step()
    longest_possible = time.monotonic_ns() - before
    time.sleep(0.2)
    windows = loader.stop()
    elapsed = sum(window["window"]["durationNanos"] for window in windows)
    with measured_time():
        assert summed(windows, "totalNanos")["loop"] == pytest.approx(elapsed, rel=1e-3)
        assert 0.2e9 <= summed(windows, "maxNanos")["loop>in flight"] <= longest_possible
        assert 0.2e9 <= summed(windows, "totalNanos")["loop>in flight"] <= longest_possible


def test_a_span_longer_than_a_window_is_shared_out_and_counted_once(start, attach):
    subject = start(WORK, "long_span", 900).reach_checkpoint()
    loader = attach(subject.pid, "-w", "100ms")
    subject.go()
    own_nanos = int(subject.read())
    windows = [window for window in loader.wait() if window["spans"]]
    spans = [by_path(window)["flush"] for window in windows]
    with measured_time():
        assert len(windows) >= 4
    assert [span["count"] for span in spans] == [0] * (len(spans) - 1) + [1]
    assert [span["open"] for span in spans] == [1] * (len(spans) - 1) + [0]
    with measured_time():
        assert all(fills(span, window) for span, window in zip(spans[1:-1], windows[1:-1]))
        assert 0.9e9 <= sum(span["totalNanos"] for span in spans) <= own_nanos * 1.001
        assert 0.9e9 <= spans[-1]["maxNanos"] <= own_nanos * 1.001


def test_each_window_is_written_as_it_ends(start, attach):
    subject = start(WORK, "busy", 1).reach_checkpoint()
    loader = attach(subject.pid, "-w", "50ms")
    deadline = time.monotonic() + 30
    with open(loader.output.name, encoding="utf-8") as output:
        while not output.readline().endswith("}\n"):
            assert time.monotonic() < deadline
            time.sleep(0.01)
    assert loader.process.poll() is None


def test_a_window_says_whose_it_is_and_when(start, attach):
    subject = start(WORK, "busy", 1).reach_checkpoint()
    before = time.time_ns()
    (window,) = attach(subject.pid, "--sleep", "0.2").wait()
    assert (window["version"], window["pid"], window["command"]) == (1, subject.pid, "work")
    assert 0.2e9 <= window["window"]["durationNanos"] < time.time_ns() - before
    assert before < window["window"]["startUnixNanos"] < time.time_ns()
    calibration = window["calibration"]
    with measured_time():
        assert (
            0 < calibration["narrowNanos"] < calibration["trapNanos"] > calibration["wideNanos"] > 0
        )
        assert by_path(window)["loop>request>reply"]["highOverhead"]
