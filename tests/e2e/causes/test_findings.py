"""What --why says of services with a planted cause. Findings rank measured times."""

import json
import os
import re

import pytest
from harness import profile_command
from processes import descriptor_infos
from support import BUILD, error_of, losses, spanbpf, summed
from timing import measured_time

PLANTED = BUILD / "tests" / "planted"
CAUSES = {
    "busy_thread": r"waiting for a CPU, taken by compact \(PID \d+, thread ID\)",
    "busy_process": r"waiting for a CPU, taken by process neighbour \(PID ID\)",
    "mutex": r"blocked in request, behind flush in clock_nanosleep \(PID \d+, thread ID\)",
    "file_lock": r"blocked in request, behind process backup \(PID ID\)",
    "slow_server": r"blocked in request, behind process database \(PID ID\)",
    "rare_work": r"on a CPU, mostly in request > resize",
}


def findings(text):
    return "\n".join(re.findall(r"^\d\. (.*)", text, re.MULTILINE))


def as_text(windows):
    return "".join(json.dumps(window) + "\n" for window in windows)


@pytest.mark.parametrize("why", ["--why", "--why=light"])
@pytest.mark.parametrize("cause", CAUSES)
def test_the_cause_its_culprit_and_the_gain_are_named_and_saved(cause, why):
    windows, done = profile_command(PLANTED, cause, 4, flags=[why, "-w", "100ms"])
    assert summed(windows)["request"] == 1000 and losses(windows) == {}
    assert any("[syscall]" in path for path in summed(windows)) <= (why == "--why")
    wanted = rf"^request: .*?\): \d+% {CAUSES[cause].replace(' ID', ' ' + done.stdout.strip())}"
    saved = spanbpf("format", "--why", input=as_text(windows)).stderr
    with measured_time():
        assert re.search(wanted + ".* Without this, request's p99", findings(done.stderr), re.M)
        assert re.search(wanted, findings(saved), re.M)


def test_light_puts_no_program_on_system_calls(start, attach):
    subject = start(PLANTED, "healthy", env={**os.environ, "CHECKPOINT_FIRST": "1"})
    pid = subject.reach_checkpoint().pid
    for why, has_them in (("--why", True), ("--why=light", False)):
        infos = "".join(descriptor_infos(attach(pid, why).process.pid))
        assert "sched_switch" in infos and ("sys_enter" in infos) == has_them
    assert "--why=light" in error_of(spanbpf("attach", "-p", pid, "--why=heavy", status=2))


def test_the_agent_can_keep_light_on(start, agent):
    subject = start(PLANTED, "rare_work", 4, env={**os.environ, "CHECKPOINT_FIRST": "1"})
    running = agent("-p", subject.reach_checkpoint().pid, "--why=light").has(subject.pid)
    assert "sys_enter" not in "".join(descriptor_infos(running.process.pid))
    subject.go()
    subject.wait()
    running.says("has ended|exited")
    with measured_time():
        assert sum(len(window.get("slowCalls", [])) for window in running.windows()) >= 10


def test_throttling_is_named_with_its_quota(cgroup):
    group = cgroup("cpu", "cpu.cfs_quota_us", 30_000, "cpu.max", "30000 100000")
    script = f'echo $$ > {group}/cgroup.procs; exec "$0" healthy'
    _, done = profile_command("sh", "-c", script, PLANTED, flags=["--why=light"])
    with measured_time():
        assert "% throttled by its cgroup's quota of 30.0ms in every 100ms" in done.stderr


def test_a_backlog_is_blamed_on_the_consumers_work():
    _, done = profile_command(PLANTED, "backlog", 100, flags=["--why=light"])
    with measured_time():
        assert re.match(
            r"job > queued.*: work waited in a queue .* in job > encode", findings(done.stderr)
        )


@pytest.mark.parametrize("why", ["--why", "--why=light"])
def test_a_deadlock_from_before_the_attach_is_shown_with_its_cycle(start, why):
    subject = start(PLANTED, "deadlock")
    other = int(subject.read())
    done = spanbpf("attach", "-p", subject.pid, "-d", "1200ms", why)
    waits = "waits for a mutex that thread"
    cycle = f"It {waits} {other} holds in refund, which {waits} {subject.pid} holds: a deadlock."
    assert re.search(f"^transfer: .*{cycle}$", findings(done.stderr), re.M)


def test_a_kernel_worker_is_in_no_span_of_the_thread_that_started_it():
    windows, _ = profile_command(PLANTED, "kernel_worker", 5, flags=["--stacks", 499, "--sched"])
    assert summed(windows)["read"] == 5 and losses(windows) == {}
    with measured_time():
        assert (
            summed(windows, "samples")["read"] < 10
            and summed(windows, "blockedNanos")["read"] > 50e6
        )
