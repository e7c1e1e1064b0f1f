"""--sched, --faults and --counters, against programs whose truth is known and the kernel's own counts.

A hypervisor or an interrupt can take a CPU from a thread without a context switch. That counts as
on CPU here but not in the thread's CPU clock, so upper bounds allow for the time that was stolen.
"""

import json
import os
import pathlib
import re
import struct
import tempfile
import time

import pytest
from harness import BPFTOOL, PERF, WAITS, WORK, profile_command
from processes import descriptor_infos, eventually, status_of
from support import BUILD, by_path, command, losses, parse_windows, summed
from timing import measured_time, stolen_nanos

PARTS = ("onCpuNanos", "blockedNanos", "runQueueNanos")


def totals(windows, path):
    assert losses(windows) == {}
    for span in (span for window in windows for span in window["spans"]):
        assert sum(span[part] for part in PARTS) == span["totalNanos"]
        assert span["offCpuNanos"] == span["blockedNanos"] + span["runQueueNanos"]
    fields = (*PARTS, "totalNanos", "voluntarySwitches", "involuntarySwitches")
    return {field: summed(windows, field)[path] for field in fields}


@pytest.mark.parametrize("flags", [[], ["-w", "7ms"], ["--every-event"]])
def test_spinning_20_ms_and_sleeping_30_are_told_apart(flags):
    windows, done = profile_command(WAITS, "spin_and_sleep", 20, flags=["--sched", *flags])
    (own,) = parse_windows(done.stdout)
    whole, sleep = totals(windows, "round"), totals(windows, "round>sleep")
    with measured_time():
        assert 0.97 * own["cpu"] <= whole["onCpuNanos"] <= 1.25 * own["cpu"] + stolen_nanos()
        assert 0.97 * 600e6 <= sleep["blockedNanos"] <= whole["blockedNanos"] * 1.02
        assert sleep["onCpuNanos"] < 0.05 * sleep["totalNanos"]
    assert 20 <= sleep["voluntarySwitches"] <= whole["voluntarySwitches"] <= own["sleeps"]


def test_three_spinners_on_one_cpu_wait_for_it():
    windows, done = profile_command(WAITS, "one_cpu", 3, flags=["--sched"])
    own, spin = parse_windows(done.stdout), totals(windows, "spin")
    cpu, preempts = (sum(each[field] for each in own) for field in ("cpu", "preempts"))
    with measured_time():
        assert 0.97 * cpu <= spin["onCpuNanos"] <= 1.25 * cpu + stolen_nanos()
        assert spin["runQueueNanos"] > 1.5 * cpu and spin["blockedNanos"] < 0.02 * cpu
    assert preempts - 6 <= spin["involuntarySwitches"] <= preempts


def test_five_threads_on_one_mutex_are_blocked_in_turn():
    windows, _ = profile_command(WAITS, "one_mutex", 5, flags=["--sched", "-w", "30ms"])
    wait, hold = totals(windows, "wait"), totals(windows, "hold")
    with measured_time():
        assert wait["blockedNanos"] >= 0.9 * (1 + 2 + 3 + 4) * 100e6
        assert (
            wait["onCpuNanos"] < 0.02 * wait["totalNanos"] and hold["blockedNanos"] >= 0.98 * 500e6
        )


@pytest.mark.parametrize("attached_before", [False, True])
def test_a_thread_asleep_since_before_the_attach_is_blocked_in_every_window(
    start, attach, attached_before
):
    subject = start(WORK, "in_flight", 1).reach_checkpoint()
    if attached_before:
        loader = attach(subject.pid)
        subject.step()
        loader.stop()
    time.sleep(0.1)
    for window in attach(subject.pid, "--sched", "-w", "100ms", "-d", "400ms").wait():
        for path in ("loop", "worker", "worker>table 7>lock"):
            span = by_path(window)[path]
            with measured_time():
                assert span["blockedNanos"] == pytest.approx(span["totalNanos"], abs=100e3)


def test_a_thread_that_passes_no_site_is_still_split(start, attach):
    subject = start(WAITS, "unmarked_loop").reach_checkpoint()
    loader = attach(subject.pid, "--sched", "--per-thread")
    subject.go()
    switches = int(status_of(subject.pid)["voluntary_ctxt_switches"])
    eventually(lambda: int(status_of(subject.pid)["voluntary_ctxt_switches"]) > switches + 40)
    poll = totals(loader.stop(), f"[thread {subject.pid} waits]>poll")
    sleeps = poll["voluntarySwitches"]
    assert sleeps > 5
    with measured_time():
        assert poll["blockedNanos"] >= 9e6 * (sleeps - 1)
        assert poll["onCpuNanos"] >= 1e6 * (sleeps - 1)


class ThreadRecord:
    """A thread's struct watched_thread, in the map of a loader."""

    ABSENT_SINCE, WOKEN_AT, WOKE_EARLY = 64, 72, 106

    def __init__(self, loader, tid):
        ids = re.findall(r"map_id:\s*(\d+)", "".join(descriptor_infos(loader.process.pid)))
        (ours,) = {each for each in ids if self.ask("show", "id", each)["name"] == "threads"}
        self.entry = ("id", ours, "key", *struct.pack("I", tid))

    @staticmethod
    def ask(*words):
        return json.loads(command(BPFTOOL, "--json", "map", *words).stdout)

    def read(self):
        return bytearray(int(byte, 16) for byte in self.ask("lookup", *self.entry)["value"])

    def write(self, record, offset, number, size=8):
        changed = record[:offset] + number.to_bytes(size, "little") + record[offset + size :]
        self.ask("update", *self.entry, "value", *changed)


@pytest.mark.parametrize(
    "waking, part",
    [("seen", "blockedNanos"), ("missed", "blockedNanos"), ("early", "runQueueNanos")],
)
def test_what_the_kernel_did_not_report_is_made_up_for(start, attach, waking, part):
    """BPF is made to pass over a switch, by hiding the absence while the thread comes back."""
    subject = start(WAITS, "wait_then_run").reach_checkpoint()
    loader = attach(subject.pid, "--sched")
    thread = ThreadRecord(loader, subject.pid)
    subject.step()
    eventually(lambda: ") S " in pathlib.Path(f"/proc/{subject.pid}/stat").read_text())
    asleep = thread.read()
    thread.write(asleep, thread.ABSENT_SINCE, 0)
    time.sleep(0.5)
    woken = time.monotonic_ns()
    subject.step()
    if waking == "seen":
        thread.write(asleep, thread.WOKEN_AT, woken)
    else:
        thread.write(asleep, thread.WOKE_EARLY, int(waking == "early"), size=2)
    if waking == "early":
        # Ends the absence now: the loader would show one that it finds unfinished as blocked.
        for cpu in os.sched_getaffinity(0):
            os.sched_setaffinity(subject.pid, [cpu])
    time.sleep(0.5)
    subject.go()
    windows = loader.wait()
    wait, run = totals(windows, "wait"), totals(windows, "run")
    assert wait["voluntarySwitches"] == 1
    with measured_time():
        assert wait[part] > 0.9 * wait["totalNanos"]
        assert run["blockedNanos"] < 0.1 * run["totalNanos"]


def test_programs_that_follow_each_other_are_each_watched():
    script = '"$0" spin_and_sleep 2; "$0" spin_and_sleep 3'
    windows, _ = profile_command("sh", "-c", script, WAITS, flags=["-m", "off-cpu"])
    assert totals(windows, "round>sleep")["blockedNanos"] >= 0.98 * 5 * 30e6


def test_a_thousand_fresh_pages_are_a_thousand_minor_faults():
    windows, _ = profile_command(WAITS, "fresh_pages", 1000, flags=["--faults"])
    faults = summed(windows, "minorFaults")
    assert faults["outer>touch"] == 1000 and 1000 <= faults["outer"] <= 1003
    assert "onCpuNanos" not in windows[0]["spans"][0]


def test_major_faults_are_those_of_getrusage():
    with tempfile.NamedTemporaryFile(dir=BUILD) as file:
        file.write(os.urandom(50 * os.sysconf("SC_PAGESIZE")))
        file.flush()
        windows, done = profile_command(WAITS, "pages_on_disk", 50, flags=["--faults"], stdin=file)
    (own,) = parse_windows(done.stdout)
    assert summed(windows, "majorFaults") == {"touch": own["major"]}
    assert own["major"] + summed(windows, "minorFaults")["touch"] > 0


def perf_stat(events, *words, flags):
    """Runs a program under both; returns our windows and what perf counted, by event."""
    windows, done = profile_command(PERF, "stat", "-x,", "-e", events, *words, flags=flags)
    rows = (
        line.split(",") for line in done.stderr.splitlines() if not line.startswith("spanbpf: ")
    )
    return windows, {row[2]: row[0] for row in rows}, done


def test_switches_and_faults_are_those_of_perf_stat():
    """It also counts the program's start, which is outside any span."""
    windows, perf, _ = perf_stat(
        "context-switches,task-clock", WAITS, "many_naps", 500, flags=["--sched"]
    )
    naps = totals(windows, "naps")
    switches = naps["voluntarySwitches"] + naps["involuntarySwitches"]
    assert 490 <= switches <= int(perf["context-switches"]) <= switches + 30
    with measured_time():
        assert 0.9 <= naps["onCpuNanos"] / 1e6 / float(perf["task-clock"]) <= 1.25
    windows, perf, _ = perf_stat("minor-faults", WAITS, "fresh_pages", 20_000, flags=["--faults"])
    assert 0 <= int(perf["minor-faults"]) - summed(windows, "minorFaults")["outer"] < 300


def test_counters_are_those_of_perf_stat_or_are_said_to_be_missing():
    """cpu-clock is a software event, so it runs the same code on any machine."""
    windows, perf, done = perf_stat(
        "cpu-clock,instructions", WAITS, "spin_and_sleep", 20, flags=["--counters"]
    )
    # No timer fires while a CPU is stolen, but perf's clock runs on.
    clock, whole = summed(windows, "cpuClockNanos"), float(perf["cpu-clock"]) * 1e6
    with measured_time():
        assert 0.85 * whole - stolen_nanos() <= clock["round"] <= 1.15 * whole
        assert clock["round>sleep"] < 0.05 * clock["round"]
    if perf["instructions"].isdigit():
        assert summed(windows, "instructions")["round"] == pytest.approx(
            int(perf["instructions"]), rel=0.15
        )
    else:
        assert (
            "no free counter for cycles, instructions, cache-misses, branch-misses" in done.stderr
        )
        assert "instructions" not in windows[0]["spans"][0]
