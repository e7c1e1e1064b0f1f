"""Counts are exact, and the kernel's ledger agrees with them."""

import os

import pytest
from harness import WORK, profile_command, requests
from support import BUILD, by_path, losses, summed
from timing import measured_time


def test_ten_million_calls_on_eight_threads_add_up_over_windows(start, attach):
    subject = start(WORK, "threads", 250_000).reach_checkpoint()
    loader = attach(subject.pid, "-w", "10ms")
    subject.step()
    windows = loader.stop()
    assert summed(windows) == requests(8 * 250_000)
    assert sum(summed(windows).values()) == 10_000_000
    assert sum(1 for window in windows if window["spans"]) > 1
    assert summed(windows, "kernelCount") == summed(windows)
    assert losses(windows) == {}


def test_every_event_rebuilds_the_same_tree_in_the_kernel(start, attach):
    subject = start(WORK, "threads", 50_000).reach_checkpoint()
    loader = attach(subject.pid, "--every-event", "-w", "500ms")
    subject.step()
    windows = loader.stop()
    assert summed(windows) == summed(windows, "kernelCount") == requests(8 * 50_000)
    assert losses(windows) == {}


def test_every_event_ledgers_are_equal_on_a_process_that_never_rests(start, attach):
    subject = start(WORK, "busy", 4).reach_checkpoint()
    for _ in range(3):
        windows = attach(subject.pid, "--every-event", "-d", "200ms").wait()
        assert summed(windows)["loop>request>reply"] > 0
        assert summed(windows, "kernelCount") == summed(windows)
        assert losses(windows) == {}


def test_kernel_count_lags_but_never_leads_on_a_busy_process(start, attach):
    subject = start(WORK, "busy", 4).reach_checkpoint()
    for _ in range(3):
        windows = attach(subject.pid, "-d", "500ms", "-w", "20ms").wait()
        calls, in_kernel = summed(windows), summed(windows, "kernelCount")
        for path in requests(1, "loop>"):
            assert 0.8 * calls[path] < in_kernel[path] <= calls[path]
        assert losses(windows) == {}


def test_every_leave_reaches_the_kernel_while_the_budget_lasts(start, attach):
    subject = start(WORK, "unhurried", 30).reach_checkpoint()
    loader = attach(subject.pid)
    subject.step()
    assert summed(loader.stop(), "kernelCount") == {"tick": 30}


def test_a_hot_path_does_not_starve_a_rare_one(start, attach):
    subject = start(WORK, "rare_path", 1_000_000).reach_checkpoint()
    loader = attach(subject.pid)
    subject.step()
    windows = loader.stop()
    assert summed(windows, "kernelCount")["rare"] == 1
    assert sum(summed(windows, "kernelCount").values()) < sum(summed(windows).values())


def test_threads_that_have_exited_still_count():
    windows, _ = profile_command(WORK, "short_threads", 5000)
    assert summed(windows) == summed(windows, "kernelCount") == requests(5000 * 2)
    assert losses(windows) == {}


def test_only_the_chosen_process_of_a_binary_is_touched(start, attach):
    chosen, other = (start(WORK, "batches", 100).reach_checkpoint() for _ in range(2))
    loader = attach(chosen.pid, "--every-event")
    other.step()
    chosen.step()
    assert (chosen.probes(), other.probes()) == ({"enter", "leave"}, set())
    assert summed(loader.stop(), "kernelCount") == {"loop": 0, **requests(100, "loop>")}


def test_mock_clock_gives_mongodbs_published_values():
    (window,), _ = profile_command(
        BUILD / "tests" / "mock_clock",
        flags=["--overhead", "5ms"],
        env={**os.environ, "SPANBPF_CLOCK": "monotonic"},
    )
    seconds = {"doZ": (9, 6.75, 2.25), "doY": (3, 2.25, 1.5), "doX": (1, 0.75, 0.75)}
    assert len(window["spans"]) == 2 + 4 + 4
    for span in window["spans"]:
        times = (span["totalNanos"], span["netNanos"], span["exclusiveNanos"])
        assert times == tuple(value * 1e9 for value in seconds[span["name"][:3]])
        assert span["count"] == span["kernelCount"] == 100


@pytest.mark.parametrize("clock", ["counter", "monotonic"])
def test_percentiles_are_within_a_tenth_of_the_programs_own_timings(clock):
    (window,), done = profile_command(
        WORK, "durations", 2000, env={**os.environ, "SPANBPF_CLOCK": clock}
    )
    inside, outside = (
        sorted(int(line.split()[column]) for line in done.stdout.splitlines()) for column in (0, 1)
    )
    call = by_path(window)["call"]
    ranks = {"p50Nanos": 1000, "p90Nanos": 1800, "p99Nanos": 1980, "p999Nanos": 1998}
    for field, rank in ranks.items():
        with measured_time():
            assert 0.9 * inside[rank - 1] <= call[field] <= 1.1 * outside[rank - 1]
    with measured_time():
        assert 0.999 * inside[-1] <= call["maxNanos"] <= 1.001 * outside[-1]
        assert 0.999 * sum(inside) <= call["totalNanos"] <= 1.001 * sum(outside)
    assert (window["calibration"]["cyclesPerSecond"] == 1e9) == (clock == "monotonic")
