"""--timing sampled on the real kernel. tests/unit/test_sampling.c has the statistics."""

import re
import tarfile
import time

import pytest
from harness import SHARED, STATIC, AWKWARD, SOURCES, WORK, profile_command, requests
from processes import eventually
from support import DATA, ROOT, by_path, command, error_of, losses, spanbpf, summed

SAMPLED = ["--timing", "sampled"]
MANY = 3_000_000


def untimed(windows, path=None):
    spans = [(name, span) for window in windows for name, span in by_path(window).items()]
    return sum(span.get("untimedCount", 0) for name, span in spans if path in (None, name))


def sampled_runs(*words, flags=()):
    """Yields the windows and the process of each run, until one has left some calls untimed.

    On a busy machine calls stall, and every call is then timed. The counts of such a run must be
    right too, so the caller checks every run.
    """
    deadline = time.monotonic() + 30
    while True:
        windows, done = profile_command(*words, flags=[*SAMPLED, "-w", "50ms", *flags])
        yield windows, done
        if untimed(windows):
            return
        assert time.monotonic() < deadline, "no run had an untimed call"


def build(program, include, *flags, compiler="gcc"):
    words = ["-O2", "-D_GNU_SOURCE", f"-I{include}", SOURCES / "work.c", *flags, "-pthread"]
    command(compiler, *words, "-o", program)
    return program


@pytest.fixture
def busy(start):
    return start(WORK, "busy", 1).reach_checkpoint()


def test_counts_stay_exact_in_bpf_too_and_times_add_up():
    for windows, _ in sampled_runs(WORK, "threads", MANY):
        assert summed(windows) == summed(windows, "kernelCount") == requests(8 * MANY)
        assert losses(windows) == {}
        for span in (span for window in windows for span in window["spans"]):
            assert (
                span.get("sampled", False) == (span["untimedCount"] > 0)
                and span["stdErrorNanos"] >= 0
            )


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("clang", STATIC),
        ("gcc", SHARED),
        ("gcc", ["-O0", *STATIC]),
        ("gcc", ["-fPIC", *SHARED]),
        ("gcc", ["-DSPANBPF_COMPACT", *STATIC]),
        ("gcc", ["-flto", *STATIC]),
    ],
)
def test_every_build_counts_its_untimed_calls(tmp_path, compiler, flags):
    program = build(tmp_path / "work", ROOT / "include", *flags, compiler=compiler)
    for windows, _ in sampled_runs(program, "quick", MANY):
        assert summed(windows) == requests(MANY) and losses(windows) == {}


def test_hooked_functions_are_sampled(unmarked):
    program, only = unmarked("gcc", "-finstrument-functions"), ["--include", "f_*"]
    for windows, _ in sampled_runs(program, "calls", MANY // 3, flags=only):
        assert summed(windows) == summed(
            profile_command(program, "calls", MANY // 3, flags=only)[0]
        )


def test_a_signal_handler_in_an_untimed_call_is_counted_or_a_counted_loss():
    for windows, done in sampled_runs(AWKWARD, "signals", 30_000_000):
        calls, lost = summed(windows), losses(windows)
        in_handlers = sum(calls.pop(path) for path in list(calls) if path.endswith("handler"))
        assert calls == {"outer": 30_000_000, "outer>inner": 30_000_000}
        assert in_handlers + lost.pop("interrupted", 0) == int(done.stdout) > 100 and lost == {}


@pytest.mark.parametrize("without_handlers", [0, 1])
def test_a_child_forked_in_an_untimed_call_adds_nothing_to_its_parent(without_handlers):
    for windows, _ in sampled_runs(AWKWARD, "forks_when_hot", without_handlers):
        assert summed(windows) == {"hot": 10_000_000} and losses(windows) == {}


def test_an_exact_loader_wins_and_sampling_resumes_when_it_leaves(busy, attach):
    def is_sampling():
        return untimed(attach(busy.pid, *SAMPLED, "-d", "300ms").wait())

    sampling = attach(busy.pid, *SAMPLED, "-w", "100ms")
    eventually(is_sampling)
    exact = attach(busy.pid, "-w", "100ms")
    assert not is_sampling()
    windows = exact.stop()
    assert untimed(windows[1:]) == 0 and summed(windows[1:])["loop>request"] > 0
    eventually(is_sampling)
    assert losses(sampling.stop()) == losses(windows) == {}


@pytest.mark.parametrize("flags", [["--slow", "1ms"], ["--why"]])
def test_the_search_for_slow_calls_times_every_call(busy, attach, flags):
    windows = attach(busy.pid, *SAMPLED, *flags, "-d", "500ms").wait()
    assert untimed(windows) == 0 and summed(windows)["loop>request"] > 10_000


def test_the_scheduler_split_covers_estimated_time():
    for windows, _ in sampled_runs(WORK, "quick", 5 * MANY, flags=["--sched"]):
        for span in (span for window in windows for span in window["spans"]):
            parts = span["onCpuNanos"] + span["blockedNanos"] + span["runQueueNanos"]
            assert abs(parts - span["totalNanos"]) <= 2


def test_the_agent_samples_but_not_what_a_trigger_watches(agent, busy):
    rule = {"watch": "p99", "span": "request.reply", "abs": "1s"}
    running = agent("-p", busy.pid, triggers=[rule]).has(busy.pid)
    eventually(lambda: len(windows := running.windows()) > 5 and untimed(windows[3:]))
    windows = running.windows()[3:]
    assert untimed(windows, "loop>request>reply") == 0 < summed(windows)["loop>request>reply"]
    metrics, path = running.metrics(), {"path": "loop;request;parse"}
    assert 0 < metrics("span_untimed_calls_total", **path) < metrics("span_calls_total", **path)
    assert 0 < metrics("span_variance_total", **path) < metrics("span_net_seconds_total") ** 2


def test_the_agent_can_be_exact(agent, busy):
    running = agent("-p", busy.pid, "--timing", "exact").has(busy.pid)
    eventually(lambda: len(running.windows()) > 3)
    assert untimed(running.windows()) == 0 and not running.metrics().matching("span_variance_total")


def test_an_unknown_timing_names_the_known_ones():
    assert re.search("exact.*sampled", error_of(spanbpf("run", "--timing", "x", "true", status=2)))


@pytest.fixture(scope="module")
def first_runtime(tmp_path_factory):
    """The header and the runtime's source as they were at arena version 1."""
    directory = tmp_path_factory.mktemp("arena1")
    with tarfile.open(DATA / "arena1-runtime.tar.xz") as archive:
        archive.extractall(directory)
    return directory


@pytest.mark.parametrize("flags", [[], SAMPLED])
def test_a_program_with_the_first_runtime_is_timed_in_full(first_runtime, flags):
    sources = sorted((first_runtime / "user" / "runtime").glob("*.c"))
    program = build(first_runtime / "whole", first_runtime / "include", *sources)
    windows, _ = profile_command(program, "threads", 100_000, flags=flags)
    assert summed(windows) == summed(windows, "kernelCount") == requests(800_000)
    assert untimed(windows) == 0 and losses(windows) == {}


def test_a_program_with_the_first_header_is_sampled_by_todays_library(first_runtime):
    program = build(first_runtime / "linked", first_runtime / "include", *SHARED)
    for windows, _ in sampled_runs(program, "quick", MANY):
        assert summed(windows) == requests(MANY) and losses(windows) == {}
