"""The lease that turns spans on, and programs that no loader may stall or kill."""

import json
import signal
import time

import pytest
from harness import FORKING, SHARED, WORK, checked, profile_command, requests
from processes import eventually
from support import BUILD, SPANBPF, error_of, losses, spanbpf, summed
from timing import measured_time

HUGE_TEXT = BUILD / "tests" / "huge_text"
BATCH = {"loop": 0, **requests(1000, "loop>")}


def is_on(subject):
    subject.go()
    return subject.read() == "on\n"


def test_a_stopped_loader_lets_a_family_go_idle_and_says_so_when_it_goes_on(start, attach):
    subject = start(FORKING, "child_reports")
    assert not is_on(subject)
    loader = attach(subject.pid, "--follow-forks", "-w", "50ms")
    assert is_on(subject)
    loader.process.send_signal(signal.SIGSTOP)
    stopped = time.monotonic()
    eventually(lambda: not is_on(subject))
    with measured_time():
        assert time.monotonic() - stopped < 4
    loader.process.send_signal(signal.SIGCONT)
    loader.until(lambda windows: losses(windows))
    loader.settle()
    before = summed(loader.so_far())["request"]
    assert is_on(subject)
    windows = loader.stop()
    assert summed(windows) == {"request": before + 1} and losses(windows) == {"stalledLoader": 1}


def test_a_loader_that_is_blocked_on_its_output_keeps_its_lease(start):
    subject = start(WORK, "batches", 1000).reach_checkpoint()
    loader = start(SPANBPF, "attach", "-p", subject.pid, "-w", "1ms")
    eventually(subject.probes)
    time.sleep(3.5)
    subject.step()
    loader.process.send_signal(signal.SIGINT)
    windows = checked(loader.process.stdout.read())
    assert summed(windows) == BATCH and losses(windows) == {}


def test_the_entries_of_killed_loaders_are_used_again(start, attach):
    subject = start(WORK, "batches", 1000).reach_checkpoint()
    for _ in range(3):
        loader = attach(subject.pid)
        subject.step()
        assert len(subject.leases()) == 1
        loader.process.kill()
        loader.process.wait()
    loader = attach(subject.pid)
    subject.step()
    windows = loader.stop()
    assert summed(windows) == BATCH and losses(windows) == {}


def test_a_program_that_starts_under_a_stopped_run_goes_on_and_is_reported(start, tmp_path):
    output = tmp_path / "profile.json"
    script = 'echo ready; read -r _; "$0" quick 1; echo ready'
    loader = start(SPANBPF, "run", "-o", output, "--", "sh", "-c", script, WORK).reach_checkpoint()
    loader.process.send_signal(signal.SIGSTOP)
    started = time.monotonic()
    loader.step()
    with measured_time():
        assert time.monotonic() - started < 1
    loader.process.send_signal(signal.SIGCONT)
    assert loader.wait() == 0
    assert json.loads(output.read_text())["losses"] == {"missedProcesses": 1}


@pytest.mark.parametrize("flags", [[], ["--every-event"], ["--why"]])
@pytest.mark.parametrize("copies_first", [0, 1])
def test_a_program_that_copies_its_code_lives_and_is_counted(start, attach, copies_first, flags):
    subject = start(HUGE_TEXT, "copies", copies_first).reach_checkpoint()
    loader = attach(subject.pid, *flags)
    subject.go()
    assert subject.read() == "survived\n"
    windows = loader.wait()
    assert summed(windows)["work"] == summed(windows, "kernelCount")["work"] == 50


def test_func_refuses_a_program_that_may_copy_its_code(start):
    done = spanbpf("run", "--func", "burn", "--", HUGE_TEXT, "copies", 0, input="", status=1)
    assert "survived" in done.stdout and "may copy its code" in done.stderr
    subject = start(HUGE_TEXT, "copies", 0).reach_checkpoint()
    refusal = spanbpf("attach", "-p", subject.pid, "--func", "burn", status=1)
    assert "may copy its code" in error_of(refusal)


def test_a_released_runtime_gets_no_uprobe_that_it_would_copy(released):
    windows, done = profile_command(released("huge_text"), "copies", 0, input="")
    assert "survived" in done.stdout and "may copy its code" in done.stderr
    assert losses(windows) == {"missedProcesses": 1}


@pytest.mark.parametrize("library", [(), tuple(SHARED)], ids=["its own", "today's"])
@pytest.mark.parametrize("flags", [[], ["--every-event"], ["--timing", "sampled"], ["--why"]])
def test_a_released_header_is_counted_with_either_library(start, attach, released, library, flags):
    subject = start(released("work", *library), "batches", 1000).reach_checkpoint()
    first = attach(subject.pid, *flags)
    subject.step()
    second = attach(subject.pid)
    subject.step()
    for loader, batches in ((second, 1), (first, 2)):
        windows = loader.stop()
        calls = {path: count for path, count in summed(windows).items() if "[" not in path}
        assert calls == {"loop": 0, **requests(1000 * batches, "loop>")} and losses(windows) == {}


def test_the_probes_of_a_released_runtime_outlive_its_main_thread(start, attach, released):
    subject = start(released("awkward"), "main_exits", 1).reach_checkpoint()
    loader = attach(subject.pid, "-w", "50ms")
    subject.step()
    loader.until(lambda windows: "lateAttach" in losses(windows))
    subject.go()
    windows = loader.wait()
    assert summed(windows) == summed(windows, "kernelCount") == {"work": 100}


def test_run_holds_each_child_of_a_released_runtime(released):
    windows, _ = profile_command(released("awkward"), "forks", 0, flags=["--follow-forks"])
    calls = {"parent": 2, "parent>before": 1, "parent>after": 1, "parent>child": 1000}
    assert summed(windows) == summed(windows, "kernelCount") == calls and losses(windows) == {}
