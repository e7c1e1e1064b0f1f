"""Targets and loaders come and go."""

import signal
import time

import pytest
from harness import AWKWARD, WORK, requests
from processes import eventually
from support import by_path, losses, summed
from timing import measured_time

BATCH = {"loop": 0, **requests(1000, "loop>")}


@pytest.mark.parametrize("number", [0, signal.SIGSEGV, signal.SIGABRT, signal.SIGKILL])
def test_the_last_window_arrives_however_the_target_dies(start, attach, tmp_path, number):
    subject = start(WORK, "dies", int(number), cwd=tmp_path).reach_checkpoint()
    loader = attach(subject.pid)
    subject.step()
    time.sleep(0.05)
    subject.go()
    assert subject.wait() == (-number if number else 3)
    (window,) = loader.wait()
    assert summed([window]) == {**BATCH, "loop>doomed": 0}
    doomed = by_path(window)["loop>doomed"]
    assert doomed["open"] == 1
    assert 0.05e9 <= doomed["totalNanos"] <= window["window"]["durationNanos"]
    assert "has ended" in loader.messages and losses([window]) == {}


def test_a_hung_thread_shows_in_the_last_window_of_a_killed_target(start, attach):
    subject = start(WORK, "in_flight", 0).reach_checkpoint()
    loader = attach(subject.pid)
    time.sleep(0.1)
    subject.process.kill()
    (window,) = loader.wait()
    assert by_path(window)["worker>table 7>lock"]["totalNanos"] >= 0.1e9


@pytest.mark.parametrize("flags", [[], ["--every-event"]])
def test_a_killed_loader_leaves_the_target_idle_and_attachable(start, attach, flags):
    subject = start(WORK, "batches", 1000).reach_checkpoint()
    loader = attach(subject.pid, *flags)
    subject.step()
    assert not subject.is_idle()
    loader.process.kill()
    loader.process.wait()
    eventually(lambda: subject.step() or subject.is_idle())
    loader = attach(subject.pid, *flags)
    subject.step()
    windows = loader.stop()
    assert summed(windows) == BATCH and losses(windows) == {}


@pytest.mark.parametrize("works_between", [False, True])
def test_a_later_attach_sees_only_its_own_time(start, attach, works_between):
    subject = start(WORK, "batches", 1000).reach_checkpoint()
    for flags in ([], ["--every-event"], [], []):
        loader = attach(subject.pid, *flags)
        subject.step()
        (window,) = loader.stop(signal.SIGTERM)
        assert summed([window]) == BATCH and losses([window]) == {}
        assert all(span["kernelCount"] <= span["count"] for span in window["spans"])
        duration = window["window"]["durationNanos"]
        with measured_time():
            assert by_path(window)["loop"]["totalNanos"] == pytest.approx(duration, rel=1e-2)
        if works_between:
            subject.step()


@pytest.mark.parametrize("first_flags", [[], ["--every-event"]])
@pytest.mark.parametrize("second_flags", [[], ["--every-event"]])
def test_loaders_that_overlap_each_get_their_own_numbers(start, attach, first_flags, second_flags):
    subject = start(WORK, "batches", 1000).reach_checkpoint()
    first = attach(subject.pid, *first_flags)
    subject.step()
    second = attach(subject.pid, *second_flags)
    subject.step()
    first_windows = first.stop()
    subject.step()
    subject.step()
    for windows, batches, flags in (
        (first_windows, 2, first_flags),
        (second.stop(), 3, second_flags),
    ):
        assert summed(windows) == {"loop": 0, **requests(1000 * batches, "loop>")}
        assert not flags or summed(windows, "kernelCount") == summed(windows)
        assert losses(windows) == {}
    assert subject.probes() == set()


def test_loaders_coming_and_going_do_not_upset_one_that_stays(start, attach):
    subject = start(WORK, "busy", 3).reach_checkpoint()
    stays = attach(subject.pid, "-w", "30ms")
    for flags in ([], ["--every-event"], []):
        assert losses(attach(subject.pid, "-d", "100ms", *flags).wait()) == {}
    windows = stays.stop()
    elapsed = sum(window["window"]["durationNanos"] for window in windows)
    with measured_time():
        assert summed(windows, "totalNanos")["loop"] == pytest.approx(3 * elapsed, rel=1e-2)
    assert losses(windows) == {}


def test_attach_waits_for_a_program_that_has_only_just_been_started(start, attach):
    subject = start("sh", "-c", 'sleep 0.1; exec "$0" batches 1000', WORK)
    loader = attach(subject.pid)
    subject.reach_checkpoint().step()
    assert summed(loader.stop()) == BATCH


@pytest.mark.parametrize("after_attach", [0, 1])
def test_spans_outlive_the_main_thread(start, attach, after_attach):
    subject = start(AWKWARD, "main_exits", after_attach).reach_checkpoint()
    loader = attach(subject.pid, "-w", "50ms")
    if after_attach:
        subject.step()
        loader.settle()
    subject.go()
    windows = loader.wait()
    assert summed(windows) == summed(windows, "kernelCount") == {"work": 100}
    assert losses(windows) == {}


def test_attach_follows_an_exec(start, attach):
    subject = start(AWKWARD, "executes", 1).reach_checkpoint()
    loader = attach(subject.pid, "-w", "50ms")
    subject.step()
    loader.until(lambda windows: "lateAttach" in losses(windows))
    subject.go()
    windows = loader.wait()
    assert summed(windows) == {"first program": 1, "second program": 1}
    assert summed(windows, "kernelCount") == summed(windows)
    assert losses(windows) == {"lateAttach": 1}
