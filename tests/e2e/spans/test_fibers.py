"""Fibers and coroutines, with SPANBPF_RESUME and SPANBPF_SUSPEND and without."""

import pytest
from harness import SHARED, SOURCES, STATIC, STRICT, profile_command
from support import BUILD, ROOT, by_path, command, losses, summed
from timing import measured_time

SWITCHING = BUILD / "tests" / "switching"
EXAMPLES = [("gcc", "fibers.c"), ("g++", "coroutines.cpp"), ("clang++", "coroutines.cpp")]


def calls(requests, under=""):
    """Of switching.c's eight fibers, four on each side."""
    each = {"": 1, ">request": requests, ">request>read": requests, ">request>parse": requests}
    return {
        f"{under}connection {{side={side}}}{path}": 4 * count
        for side in ("odd", "even")
        for path, count in each.items()
    }


def example(tmp_path, compiler, name, *flags):
    language = ["-std=c++20", "-xc++"] if "++" in compiler else ["-xc"]
    source = (ROOT / "examples" / name).read_text()
    if "undeclared" in flags:
        source, flags = source.replace("SPANBPF_RESUME", "(void)"), ()
        source = source.replace("SPANBPF_SUSPEND", "(void)")
    words = [*STRICT, "-O2", *flags, *language, "-", "-xnone", *STATIC, "-o", tmp_path / "example"]
    command(compiler, *words, input=source)
    return tmp_path / "example"


@pytest.mark.parametrize("compiler, name", EXAMPLES)
def test_a_call_has_its_own_fibers_time_and_is_counted_once(tmp_path, compiler, name):
    (window,), _ = profile_command(example(tmp_path, compiler, name), flags=["--sched"])
    assert summed([window]) == {"request": 60, "request>query": 60} and not window["losses"]
    query = by_path(window)["request>query"]
    # Each sleeps twice for 1 ms, while the two other fibers would add 2 ms more at the least.
    assert 120e6 <= query["totalNanos"] <= window["window"]["durationNanos"]
    with measured_time():
        assert 0.93 * 2e6 <= query["p50Nanos"] < 4e6 and query["blockedNanos"] > 0.8 * 120e6


@pytest.mark.parametrize("compiler, name", EXAMPLES)
def test_without_the_macros_every_call_is_a_counted_loss(tmp_path, compiler, name):
    windows, done = profile_command(example(tmp_path, compiler, name, "undeclared"))
    assert summed(windows) == {} and losses(windows)["fibers"] == 120
    assert losses(windows).keys() == {"fibers", "unbalanced"} and "SPANBPF_RESUME" in done.stderr


@pytest.mark.parametrize("compiler, name", EXAMPLES)
def test_disabled_they_need_no_library(tmp_path, compiler, name):
    program = example(tmp_path, compiler, name, "-DSPANBPF_DISABLE")
    assert "spanbpf_resume" not in command("nm", program).stdout


@pytest.mark.parametrize(
    "flags", [[], ["--every-event"], ["--timing", "sampled"], ["-w", "5ms"], ["--slow", "1h"]]
)
@pytest.mark.parametrize("scenario, threads", [("migrating", 3), ("on_the_schedulers_stack", 1)])
def test_counts_are_exact_wherever_a_fiber_runs(scenario, threads, flags):
    windows, _ = profile_command(SWITCHING, scenario, 3000, flags=flags)
    expected = {"scheduler": threads, **calls(3000, "scheduler>")}
    assert summed(windows) == summed(windows, "kernelCount") == expected and losses(windows) == {}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_fibers_move_between_threads_in_a_shared_library_too(tmp_path, compiler):
    words = ["-D_GNU_SOURCE", f"-I{ROOT}/include", "-O3", "-fPIC", SOURCES / "switching.c"]
    command(compiler, *words, *SHARED, "-o", tmp_path / "program")
    windows, _ = profile_command(
        tmp_path / "program", "migrating", 20_000, flags=["--timing", "sampled"]
    )
    assert summed(windows) == {"scheduler": 3, **calls(20_000, "scheduler>")}
    assert losses(windows) == {}


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_a_span_that_ends_on_another_thread_adopts_nothing_and_is_a_loss(tmp_path, compiler):
    words = [*STRICT, "-std=c++20", "-O2", SOURCES / "hop.cpp", *STATIC]
    command(compiler, *words, "-o", tmp_path / "hop")
    windows, _ = profile_command(tmp_path / "hop")
    assert summed(windows) == {"worker": 1} and losses(windows)["fibers"] == 1 + 5


def test_spans_that_were_suspended_before_the_attach_are_still_parents(start, attach):
    subject = start(SWITCHING, "paused", 100).reach_checkpoint()
    loader = attach(subject.pid)
    subject.go()
    windows = loader.wait()
    assert summed(windows) == {**calls(98), "plain": 100} and losses(windows) == {}


def test_a_thread_that_mixes_fibers_spares_the_others(start, attach):
    subject = start(SWITCHING, "undeclared", 100).reach_checkpoint()
    loader = attach(subject.pid)
    subject.go()
    windows = loader.wait()
    assert summed(windows) == {"plain": 100} and losses(windows)["fibers"] >= 8 * 3 * 97
