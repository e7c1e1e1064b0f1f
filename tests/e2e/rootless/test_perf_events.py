"""--sched, --faults and --stacks from perf events, against BPF's figures for the same process."""

import os
import re

import pytest
from harness import WAITS
from support import BUILD, losses, summed
from stack_paths import under
from timing import measured_time

PARTS = ("onCpuNanos", "blockedNanos", "runQueueNanos")


@pytest.fixture
def both(start_own, attach_own, attach):
    """Profiles one run of a program twice over: as `nobody`, and as root."""

    def profile(program, *words, flags):
        subject = start_own(program, *words, env={**os.environ, "CHECKPOINT_FIRST": "1"})
        subject.reach_checkpoint()
        loaders = [attach_own(subject.pid, *flags), attach(subject.pid, *flags)]
        subject.go()
        return [loader.wait() for loader in loaders]

    return profile


@pytest.mark.parametrize(
    "scenario, path",
    [(["spin_and_sleep", 10], "round"), (["one_cpu", 3], "spin"), (["one_mutex", 3], "wait")],
)
def test_the_split_of_a_spans_time_is_bpfs(both, scenario, path):
    own, roots = both(WAITS, *scenario, flags=["--sched", "-w", "70ms"])
    assert summed(own) == summed(roots) and losses(own) == {}
    for span in (span for window in own for span in window["spans"]):
        assert sum(span[part] for part in PARTS) == span["totalNanos"]
    whole = summed(roots, "totalNanos")[path]
    for part in PARTS:
        with measured_time():
            assert abs(summed(own, part)[path] - summed(roots, part)[path]) < 0.05 * whole
    for field in ("voluntarySwitches", "involuntarySwitches"):
        assert summed(own, field)[path] == pytest.approx(
            summed(roots, field)[path], abs=3, rel=0.05
        )


def test_a_thousand_fresh_pages_are_a_thousand_minor_faults(home):
    windows, _ = home.profile(WAITS, "fresh_pages", 1000, flags=["--faults"])
    assert summed(windows, "minorFaults")["outer>touch"] == 1000


@pytest.mark.parametrize("build, above", [([], "main>burns>f_sort"), (["-DMARKED"], "^sorting>.*")])
def test_the_samples_are_bpfs(both, unmarked, build, above):
    own, roots = both(unmarked("gcc", *build), "burns", flags=["--stacks", "199"])
    for ending in (f"{above}>.*qsort.*>compare_slowly>f_burn", "^_start>.*>main>burns>f_burn"):
        assert under(own, ending) > 0
        with measured_time():
            assert under(own, ending) == pytest.approx(under(roots, ending), rel=0.15)
    assert losses(own) == {}


def test_where_perf_events_are_refused_spans_are_still_counted(home):
    container = [BUILD / "tests" / "without_bpf"]
    windows, done = home.profile(WAITS, "many_naps", 5, flags=["--sched"], wrapper=container)
    assert summed(windows)["naps"] == 1 and "blockedNanos" not in windows[0]["spans"][0]
    assert re.search("--sched.* left out.*seccomp", done.stderr)
    done = home.spanbpf("run", "--stacks", 99, "true", wrapper=container, status=1)
    assert "seccomp" in done.stderr
