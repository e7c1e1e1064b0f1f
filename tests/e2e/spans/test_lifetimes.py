"""Targets and loaders come and go."""

import signal
import time

import pytest
from harness import AWKWARD, WORK, profile_command, requests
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
    assert any(subject.semaphores())
    loader.process.kill()
    loader.process.wait()
    assert subject.semaphores() == (0, 0, 0)
    subject.step()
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
    assert subject.semaphores() == (0, 0, 0)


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
def test_probes_outlive_the_main_thread(start, attach, after_attach):
    subject = start(AWKWARD, "main_exits", after_attach).reach_checkpoint()
    loader = attach(subject.pid, "-w", "50ms")
    if after_attach:
        subject.step()
        loader.until(lambda windows: "lateAttach" in losses(windows))
    subject.go()
    windows = loader.wait()
    assert summed(windows) == summed(windows, "kernelCount") == {"work": 100}
    assert losses(windows) == ({"lateAttach": 1} if after_attach else {})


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


@pytest.mark.parametrize("without_handlers", [0, 1])
def test_a_forked_child_adds_nothing_to_its_parent(without_handlers):
    windows, _ = profile_command(AWKWARD, "forks", without_handlers)
    assert summed(windows) == {"parent": 1, "parent>before": 1, "parent>after": 1}
    assert summed(windows, "kernelCount") == summed(windows) and losses(windows) == {}


def test_a_forked_child_can_be_attached_to_by_itself(start, attach):
    subject = start(AWKWARD, "daemonizes", 10)
    child = int(subject.read())
    subject.reach_checkpoint()
    loader = attach(child)
    subject.go()
    assert summed(loader.wait()) == {"service": 1, "service>work": 10}


def test_run_follows_a_fork_from_the_childs_first_span():
    windows, _ = profile_command(AWKWARD, "forks", 0, flags=["--follow-forks"])
    calls = {"parent": 2, "parent>before": 1, "parent>after": 1, "parent>child": 1000}
    assert summed(windows) == summed(windows, "kernelCount") == calls and losses(windows) == {}


def test_attach_follows_the_workers_that_are_there_already(start, attach):
    subject = start(AWKWARD, "has_a_worker", 1000).reach_checkpoint()
    alone, following = attach(subject.pid), attach(subject.pid, "--follow-forks")
    subject.go()
    windows = following.wait()
    assert summed(windows) == {"work": 1000} and losses(windows) == {}
    assert summed(alone.wait()) == {}


def test_every_child_that_attach_misses_is_counted_even_if_its_event_is_lost(start, attach):
    subject = start(AWKWARD, "forks_many", 5000).reach_checkpoint()
    loader = attach(subject.pid, "--follow-forks")
    loader.process.send_signal(signal.SIGSTOP)
    subject.step()
    loader.process.send_signal(signal.SIGCONT)
    subject.go()
    assert losses(loader.wait()) == {"missedProcesses": 5000}


def test_attach_follows_a_daemon_after_its_parents_have_gone(start, attach):
    subject = start(AWKWARD, "detaches", 1000).reach_checkpoint()
    loader = attach(subject.pid, "--follow-forks", "-w", "50ms")
    subject.step()
    assert subject.wait() == 0
    loader.until(lambda windows: sum(losses(windows).values()) >= 2)
    subject.go()
    windows = loader.wait()
    assert summed(windows) == {"work": 1000}
    # The daemon, and the process between, which may have lived long enough to be attached to.
    assert set(losses(windows)) <= {"lateAttach", "missedProcesses"}
    assert sum(losses(windows).values()) == 2
