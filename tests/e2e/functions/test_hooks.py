"""-finstrument-functions."""

import collections
import re

import pytest
from harness import JAVASCRIPT, profile_command
from support import BUILD, by_path, command, losses, summed
from test_functions import calls, unharmed

HOOKED = ("-finstrument-functions",)
ONLY = ["--include", "f_*"]


@pytest.mark.parametrize(
    "build, flags",
    [
        (["gcc"], ["-w", "5ms"]),
        (["clang", "-O0", "-static"], []),
        (
            ["gcc", "-O3", f"-L{BUILD}", "-Wl,--no-as-needed", "-lspanbpf", f"-Wl,-rpath,{BUILD}"],
            ["--every-event"],
        ),
    ],
)
def test_each_function_is_a_span(unmarked, build, flags):
    windows = unharmed(unmarked(*build, *HOOKED), "calls", 2000, flags=[*ONLY, *flags])
    assert summed(windows) == calls(2000) and losses(windows) == {}


def test_inlined_functions_are_spans_too_and_an_excluded_one_joins_its_caller(unmarked):
    windows = unharmed(unmarked("gcc", *HOOKED), "calls", 1, flags=["--exclude", "f_[irlst]*"])
    above = "main>run_scenario>calls"
    assert summed(windows) == {"main": 1, "main>run_scenario": 1, above: 1, f"{above}>f_pair": 3}


def test_longjmp_thread_exit_and_deep_recursion_leave_the_tree_right(unmarked):
    program = unmarked("gcc", *HOOKED)
    windows = unharmed(program, "jumps", 100, flags=ONLY)
    assert summed(windows)["f_land>f_jump>f_jump"] == summed(windows)["f_land"] == 100
    assert losses(windows) == {"unbalanced": 200}
    assert summed(unharmed(program, "thread_exits", 20, flags=ONLY)) == {
        "f_thread": 20,
        "f_thread>f_exit": 20,
    }
    windows = unharmed(program, "recurse", 2000, flags=[])
    assert set(summed(windows).values()) == {1} and losses(windows) == {"depth": 2000 + 2 - 511}


def test_cpp_names_are_demangled_and_exceptions_end_calls(unmarked):
    windows = unharmed(
        unmarked("g++", *HOOKED), flags=["--include", "shop::*", "--exclude", "~Lock"]
    )
    assert (
        summed(windows)["shop::serve>shop::order<int>>shop::Table<int>::find"] == 10
        and losses(windows) == {}
    )


def test_functions_from_before_the_attach_are_named_and_macros_nest_with_them(
    unmarked, start, attach
):
    subject = start(unmarked("gcc", "-DMARKED", *HOOKED), "held_up", 0).reach_checkpoint()
    (window,) = attach(subject.pid, "-d", "200ms", "--sched").wait()
    spans = by_path(window)
    assert spans["main>run_scenario>held_up>checkpoint"]["open"] == 1
    assert spans["f_take_lock>request"]["blockedNanos"] > 150e6


def test_a_stripped_program_has_offsets_for_names(unmarked):
    names = {
        span["name"]
        for span in unharmed(unmarked("gcc", "-s", *HOOKED), "naps", 1, flags=[])[0]["spans"]
    }
    assert len(names) == 4 and all(re.fullmatch(r"program\+0x[0-9a-f]{4}", name) for name in names)


def test_a_real_programs_counts_are_uftraces(tmp_path):
    """The same objects, linked without our hooks."""
    objects = [BUILD / "examples" / f"{name}_hooked.o" for name in ("javascript", "duktape")]
    command("cc", *objects, "-lm", "-o", tmp_path / "program")
    command(
        "uftrace",
        "record",
        "--no-libcall",
        "--no-event",
        "-d",
        tmp_path / "data",
        tmp_path / "program",
        3,
    )
    report = command("uftrace", "report", "-f", "call", "-d", tmp_path / "data").stdout
    theirs = {
        name: int(count) for count, name in re.findall(r"^ *(\d+) +(\S+)$", report, re.MULTILINE)
    }
    windows, _ = profile_command(f"{JAVASCRIPT}_hooked", 3)
    ours = collections.Counter()
    for span in windows[0]["spans"]:
        ours[span["name"]] += span["count"]
    assert len(ours) > 500 and ours == theirs and losses(windows) == {}
