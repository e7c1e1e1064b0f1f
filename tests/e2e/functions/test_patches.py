"""run --func --patch: the counts are exact, and the program behaves as it does without."""

import collections
import functools
import os
import re

import pytest
from harness import JAVASCRIPT, profile_command
from processes import eventually
from support import BUILD, ROOT, by_path, command, error_of, losses, parse_windows, spanbpf, summed
from test_functions import callgrind_calls, calls, unharmed
from timing import measured_time

ALL = ["--func", "f_*", "--patch", "--no-bpf"]
EVERYTHING = ["--func", "*:*", "--patch", "--no-bpf"]


@pytest.fixture(scope="module")
def patched(tmp_path_factory):
    @functools.cache
    def build(compiler="gcc", *flags):
        program = tmp_path_factory.mktemp("patched") / "program"
        words = ["-O2", "-D_GNU_SOURCE", f"-I{ROOT}/include", "-rdynamic", "-Wl,-rpath,$ORIGIN"]
        command(compiler, *words, *flags, ROOT / "tests/e2e/programs/patched.c", "-o", program)
        return program

    return build


def left_out(program, glob="f_*"):
    listed = parse_windows(spanbpf("list", "-f", "json", "--func", glob, "--patch", program).stdout)
    return {each["name"]: each["leftOut"] for each in listed if "leftOut" in each}


def by_name(windows):
    counts = collections.Counter()
    for path, count in summed(windows).items():
        counts[path.rsplit(">", 1)[-1]] += count
    return counts


@pytest.mark.parametrize(
    "build, flags",
    [
        (["gcc"], []),
        (["gcc", "-O0"], ["--timing", "sampled"]),
        (["gcc", "-no-pie", "-fno-pie", "-fcf-protection"], ["--why"]),
        (["clang", "-Os", "-fuse-ld=lld"], ["--no-bpf", "--sched"]),
    ],
)
def test_counts_are_exact_through_recursion_tail_calls_and_switches(unmarked, build, flags):
    program = unmarked(*build)
    windows = unharmed(program, "calls", 3000, flags=["--func", "f_*", "--patch", *flags])
    refused = left_out(program)
    assert set(refused) <= {"f_loop", "f_indirect", "f_fiber"}
    expected = collections.Counter()
    for path, count in calls(3000).items():
        if path not in refused:
            expected[">".join(name for name in path.split(">") if name not in refused)] += count
    assert summed(windows) == expected and losses(windows) == {}


@pytest.mark.parametrize("level", ["-O0", "-O1", "-O2", "-O3"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_values_backtraces_and_cancellation_are_as_before(patched, compiler, level):
    program = patched(compiler, level, *(["-fexceptions"] if level in ("-O1", "-O3") else []))
    counts = by_name(unharmed(program, "values", 100, flags=ALL))
    assert counts["f_many"] == counts["f_extended"] == counts["f_variadic"] == 100
    assert by_name(unharmed(program, "nested", 3, flags=ALL))["f_asks_where"] == 4
    assert by_name(unharmed(program, "cancels", 5, flags=ALL))["f_blocks"] == 5
    assert left_out(program)["f_where"] == "it looks at its caller"


def test_first_instructions_of_each_kind_move_and_no_register_changes(patched):
    windows, done = profile_command(patched(), "entries", 300, flags=ALL)
    assert done.stdout == 300 * "0 1 2 3 2 4 4 5 8 8 8\n"
    once = ["f_keeps", "f_relative", "f_padded", "f_calls", "f_calls_pointer"]
    assert by_name(windows) == dict.fromkeys(once, 300) | {"f_branches": 1200}
    assert left_out(patched()) == {
        "f_short": "it is shorter than a jump",
        "f_shared": "a jump lands in its first five bytes",
        "f_table": "a jump lands in its first five bytes",
        "f_where": "it looks at its caller",
    }
    assert "4 of the functions" in done.stderr


def test_the_functions_that_are_left_alone_can_have_uprobes(patched):
    windows = unharmed(patched(), "entries", 30, flags=["--func", "f_*", "--unpatched"])
    assert summed(windows) == dict.fromkeys(["f_short", "f_shared", "f_table"], 30)


def test_a_call_from_generated_code_keeps_its_return_address_and_is_a_loss(patched):
    windows, done = profile_command(patched(), "generated", 20, flags=ALL)
    assert done.stdout == 20 * "9\n" and losses(windows) == {"generatedCallers": 20}
    assert summed(windows) == {"f_branches": 21}


def test_node_collects_garbage_with_its_own_functions_patched():
    script = "let all = []; while (all.length < 3e5) all.push({}); gc(); console.log(all.length)"
    flags = ["--func", "*:v8::internal::Runtime_*", "--func", "*:v8::internal::Heap::Collect*"]
    windows, done = profile_command("node", "--expose-gc", "-e", script, flags=[*flags, *ALL[2:]])
    assert done.stdout == "300000\n" and losses(windows)["generatedCallers"] > 0
    assert by_name(windows)["v8::internal::Heap::CollectGarbage"] > 0


@pytest.mark.parametrize("flags", [["-O0"], ["-O2"], ["-Os", "-static-libgcc", "-static-libstdc++"]])
def test_a_signal_handler_can_unwind_from_every_instruction_of_a_patched_call(tmp_path, flags):
    program, source = tmp_path / "program", ROOT / "tests/e2e/programs/interrupted.cpp"
    command("g++", *flags, "-fnon-call-exceptions", source, "-o", program)
    windows, done = profile_command(program, flags=ALL)
    assert done.stdout == "caught outside, and inside: -2\nstepped: 1; cut stacks: 0\n"
    assert by_name(windows) == {"f_loads": 4, "f_catches": 1, "f_calls": 3, "f_branches": 6}


def test_a_function_can_be_a_wait(unmarked):
    flags = ["--func", "f_pair", "--func", "f_leaf", "--patch", "--idle", "f_leaf"]
    assert summed(unharmed(unmarked(), "calls", 1, flags=flags))["f_pair>f_leaf [wait]"] == 6


def test_a_circle_of_tail_calls_does_not_grow(patched):
    windows = unharmed(patched(), "circle", 99_999, flags=ALL)
    assert summed(windows) == {"f_even": 50_000, "f_even>f_odd": 50_000} and losses(windows) == {}


def test_signals_and_fibers_that_share_a_stack_do_no_harm(patched):
    windows = unharmed(patched(), "interrupted", 3000, flags=ALL)
    counts = by_name(windows)
    assert counts["f_many"] == counts["f_extended"] > 0
    assert counts["f_handler"] + losses(windows).get("interrupted", 0) >= 3000
    unharmed(patched(), "shared_stack", 20, flags=ALL)


def test_a_patched_call_takes_little_of_a_small_stack(patched):
    windows, done = profile_command(patched(), "small_stack", 0, flags=ALL)
    assert summed(windows) == {"f_shallow": 1} and int(done.stdout) < 1536


def test_a_library_is_patched_before_its_constructor_each_time_that_it_is_opened(patched):
    source = """volatile int n; __attribute__((noinline)) int plugin_run(void) { return ++n; }
    __attribute__((constructor)) static void plugin_start(void) { n += plugin_run(); }"""
    library = patched().with_name("libplugin.so")
    command("cc", "-O2", "-shared", "-fPIC", "-xc", "-", "-o", library, input=source)
    windows = unharmed(patched(), "plugins", 3, flags=[*ALL, "--func", "libplugin:plugin_*"])
    paths = ["f_opens", "plugin_start", "plugin_start>plugin_run", "plugin_run"]
    assert summed(windows) == dict.fromkeys(paths, 3) and losses(windows) == {}


def program_with_a_constructor(directory, compiler="gcc", *flags):
    """Its library has the runtime inside, and a constructor that calls `f_early` 3 times."""
    library = """#include <errno.h>
    #include <spanbpf.h>
    #include <stdio.h>
    #include <stdlib.h>
    __attribute__((noinline)) void f_early(void) { puts(program_invocation_short_name); }
    __attribute__((constructor)) static void start(void)
    { SPANBPF_SPAN("start"); for (int n = 0; n < 3; n++) f_early(); puts(getenv("PATH")); }"""
    words = ["-O1", "-D_GNU_SOURCE", f"-I{ROOT}/include", "-xc", "-", "-xnone"]
    shared = ["-shared", "-fPIC", "-o", directory / "libearly.so"]
    runtime = "-DSPANBPF_DISABLE" if flags else BUILD / "libspanbpf.a"
    command(compiler, *words, runtime, *shared, input=library)
    main = "void f_early(void); int main(void) { f_early(); return 0; }"
    command(compiler, *flags, *words, shared[-1], "-o", directory / "program", input=main)
    return directory / "program"


def test_the_libraries_that_a_program_starts_with_are_patched_before_their_constructors(tmp_path):
    windows = unharmed(program_with_a_constructor(tmp_path), flags=[*ALL, "--alloc"])
    assert summed(windows) == {"start": 1, "start>f_early": 3, "f_early": 1}


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_sanitizer_starts_before_the_patches_go_in(tmp_path, compiler, sanitizer):
    program = program_with_a_constructor(tmp_path, compiler, f"-fsanitize={sanitizer}")
    windows, done = profile_command("setarch", "-R", program, flags=ALL)
    assert done.stdout.count("program\n") == 4 and summed(windows) == {"f_early": 1}


def test_longjmp_and_deep_recursion_leave_the_tree_right(unmarked):
    windows = unharmed(unmarked(), "jumps", 100, flags=ALL)
    paths = ("f_land", "f_land>f_jump", "f_land>f_jump>f_jump", "f_land>f_leaf")
    assert summed(windows) == dict.fromkeys(paths, 100) and losses(windows) == {"unbalanced": 200}
    assert losses(unharmed(unmarked(), "recurse", 2000, flags=ALL)) == {"depth": 2000 - 511}


@pytest.mark.parametrize(
    "build", [["g++"], ["clang++", "-O1"], ["g++", "-O0", "-static-libstdc++", "-static-libgcc"]]
)
def test_exceptions_pass_through_and_end_calls_at_the_catch(unmarked, build):
    flags = ["--func", "shop::*", "--exclude", "quit", "--patch", "--no-bpf"]
    (window,) = unharmed(unmarked(*build), flags=flags)
    spans = {re.sub(r"\.[a-z]+\.\d+", "", path): span for path, span in by_path(window).items()}
    order = "shop::serve>shop::order<int>"
    find, lock = f"{order}>shop::Table<int>::find", ">shop::Lock::~Lock"
    assert [spans[path]["count"] for path in (order, order + lock, find, find + lock)] == 4 * [10]
    assert window["losses"] == {}
    with measured_time():
        assert spans["shop::serve"]["exclusiveNanos"] >= 50e6 > spans[order]["totalNanos"]
    unharmed(unmarked(*build), flags=EVERYTHING)


@pytest.mark.parametrize("library", [[], [f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lspanbpf"]])
def test_marked_spans_are_in_the_same_tree(unmarked, library):
    program = unmarked("gcc", "-DMARKED", "-Wl,--no-as-needed", *library)
    counts = summed(unharmed(program, "mixed", 2, flags=ALL))
    assert [
        count for path, count in counts.items() if re.match("outer>f_marked>inner.*>f_nap", path)
    ] == [2]


def test_sampled_stacks_hang_under_the_patched_function(unmarked):
    flags = ["--func", "f_sort", "--patch", "--stacks", 499]
    windows = unharmed(unmarked(), "burns", 0, flags=flags)
    assert any(
        re.match("f_sort>.*compare_slowly.*f_work", path) for path in summed(windows, "samples")
    )


def test_a_real_programs_counts_are_callgrinds(tmp_path):
    assert left_out(JAVASCRIPT, "duk*") == {}
    command("valgrind", "--tool=callgrind", f"--callgrind-out-file={tmp_path}/out", JAVASCRIPT, 2)
    windows = unharmed(JAVASCRIPT, 2, flags=["--func", "duk*", "--patch"])
    theirs = collections.Counter()
    for (_, callee), count in callgrind_calls(tmp_path / "out").items():
        if callee.startswith("duk") and not callee.endswith(".cold"):
            theirs[callee] += count
    assert len(theirs) > 150 and by_name(windows) == theirs and losses(windows) == {}


def test_an_ordinary_user_patches_every_function_of_every_library(home):
    script = (
        "import json, sqlite3; print(sqlite3.connect(':memory:').execute('select 6*7').fetchall())"
    )
    done = home.spanbpf(
        "run", *EVERYTHING[:3], "-o", "profile.json", "/usr/bin/python3", "-Sc", script
    )
    counts = by_name(parse_windows((home.directory / "profile.json").read_text()))
    assert done.stdout == "[(42,)]\n" and counts["sqlite3_open_v2"] == 1 and counts["malloc"] > 100


def test_redis_answers_as_before(start, tmp_path):
    socket, output = tmp_path / "socket", tmp_path / "profile.json"
    server = ["redis-server", "--port", 0, "--unixsocket", socket, "--dir", tmp_path]
    loader = start(BUILD / "spanbpf", "run", *EVERYTHING, "-o", output, *server, "--logfile", "log")
    eventually(socket.exists)
    command("redis-benchmark", "-s", socket, "-n", 500, "-c", 3, "-q", "-t", "incr")
    script = "pcall(error); return redis.call('get', 'counter:__rand_int__')"
    assert command("redis-cli", "-s", socket, "eval", script, 0).stdout == "500\n"
    command("redis-cli", "-s", socket, "shutdown")
    loader.wait()
    assert by_name(parse_windows(output.read_text()))["incrCommand"] == 500


def test_what_cannot_be_patched_is_explained(unmarked):
    words = ["run", "-o", os.devnull, "--patch"]
    assert "add --func" in error_of(spanbpf(*words, "true", status=2))
    assert "need uprobes" in error_of(spanbpf(*words, "--preset", "python", "true", status=2))
    failed = spanbpf(*words, "--func", "f_leef", unmarked(), "calls", 1, status=1)
    assert "did you mean 'f_leaf'" in failed.stderr
    failed = spanbpf(*words, "--func", "f_*", unmarked("gcc", "-static"), "calls", 1, status=1)
    assert "a static" in failed.stderr
