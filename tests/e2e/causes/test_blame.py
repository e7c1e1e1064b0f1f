"""Who blocked whom, and the tutorial's service."""

import collections
import re

import pytest
from harness import CAUSES, STATIC, STRICT, WAITS, profile_command
from support import BUILD, ROOT, by_path, command, losses, spanbpf, summed
from timing import measured_time


def shares(windows, path):
    """Maps what blocked a path to its share of the path's blocked time."""
    assert losses(windows) == {}
    blocked, result = summed(windows, "blockedNanos")[path], collections.Counter()
    for window in windows:
        for blame in by_path(window).get(path, {}).get("blockedBy", []):
            result[">".join(blame["path"]), blame.get("syscall")] += blame["nanos"] / blocked
    return result


@pytest.mark.parametrize("flags", [["--sched"], ["--why", "-w", "17ms"]])
def test_a_convoy_is_blamed_on_the_holders_closed_span_not_on_the_wakers(flags):
    windows, _ = profile_command(CAUSES, "convoy_asleep", 10, flags=flags)
    blame = shares(windows, "victim")
    with measured_time():
        assert blame["holder>doze", "clock_nanosleep"] > 0.85
        assert sum(blame.values()) == pytest.approx(1, abs=0.03)


def test_a_holder_that_never_leaves_its_cpu_is_blamed_span_by_span():
    windows, _ = profile_command(CAUSES, "convoy_running", 10, flags=["--sched"])
    blame = shares(windows, "victim")
    with measured_time():
        assert blame["holder>most", None] == pytest.approx(0.75, abs=0.1)
        assert blame["holder>rest", None] == pytest.approx(0.25, abs=0.1)


def test_the_chain_goes_through_a_holder_that_waits_for_a_thread_to_exit():
    windows, _ = profile_command(CAUSES, "convoy_joining", 10, flags=["--sched"])
    for path in ("victim", "holder>join", "holder"):
        with measured_time():
            assert shares(windows, path)["helper>most", None] == pytest.approx(0.75, abs=0.12)


def test_five_threads_on_one_mutex_wait_for_each_holder_in_turn():
    windows, _ = profile_command(WAITS, "one_mutex", 5, flags=["--sched"])
    with measured_time():
        assert shares(windows, "wait")["hold", "clock_nanosleep"] > 0.9
    assert not shares(windows, "hold")


def test_a_thread_that_a_timer_interrupted_is_not_the_waker():
    windows, _ = profile_command(CAUSES, "sleep_beside", 200, flags=["--sched"])
    assert summed(windows, "voluntarySwitches")["nap"] >= 190 and not shares(windows, "nap")


@pytest.mark.native
def test_one_attach_says_that_gets_tail_is_the_lock_behind_puts_fsync(start, tmp_path):
    """It flushes more often than the example does, so that even a fast disk makes a tail."""
    source = ROOT / "examples" / "kv_service.c"
    command("gcc", *STRICT, "-O2", "-DPUTS_PER_FLUSH=25", source, *STATIC, "-o", tmp_path / "kv")
    service = start(tmp_path / "kv", BUILD)
    output = spanbpf("attach", "-p", service.pid, "-d", 10, "--why", "-f", "tree").stdout
    findings = output.split("findings, largest first:\n")[1].splitlines()
    # On a busy machine, a smaller finding about waits for a CPU rightly follows.
    largest = next((line for line in findings if re.match(r"\d\. GET: ", line)), "")
    with measured_time():
        assert "% blocked in GET > lock, behind PUT > flush in fsync" in largest, output
    assert not any("next request" in line for line in findings)
