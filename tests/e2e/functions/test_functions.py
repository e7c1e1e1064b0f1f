"""--func, on programs that have no spans."""

import collections
import os
import re

import pytest
from harness import JAVASCRIPT, profile_command
from support import by_path, command, error_of, losses, parse_windows, spanbpf, summed
from timing import measured_time

ALL = ["--func", "f_*"]
IN_ANY_PLUGIN = ["--func", "*:[fp]*_[lr][eu][an]*", "--exclude", "libc:*", "--exclude", "ld:*"]
OLD_KERNEL = {**os.environ, "SPANBPF_NO_MULTI_UPROBES": "1"}


def calls(rounds):
    """Those of unmarked.c's scenario of that name."""
    each = {"f_loop": 1, "f_switch": 1, "f_indirect": 1, "f_indirect>f_tail": 1, "f_tail": 1}
    for above in ("", "f_tail>", "f_indirect>f_tail>"):
        each |= {f"{above}f_pair": 1, f"{above}f_pair>f_leaf": 2}
    each |= {">".join(depth * ["f_recurse"]): 1 for depth in (1, 2, 3)}
    return {path: count * rounds for path, count in each.items()}


def unharmed(*words, flags=ALL, **options):
    """The windows of a run that printed what it prints without us."""
    windows, done = profile_command(*words, flags=flags, **options)
    assert done.stdout == command(*words).stdout
    return windows


@pytest.mark.parametrize(
    "build",
    [
        ["gcc"],
        ["gcc", "-O0"],
        ["gcc", "-static"],
        ["gcc", "-no-pie", "-fno-pie", "-fcf-protection"],
        ["clang", "-Os", "-fuse-ld=lld"],
    ],
)
def test_counts_are_exact_through_recursion_tail_calls_loops_and_switches(unmarked, build):
    windows = unharmed(unmarked(*build), "calls", 300, flags=[*ALL, "-w", "7ms"])
    assert summed(windows) == summed(windows, "kernelCount") == calls(300) and losses(windows) == {}


def test_a_kernel_without_multi_uprobe_links_gives_the_same(unmarked):
    windows = unharmed(unmarked(), "calls", 300, env=OLD_KERNEL)
    assert summed(windows) == calls(300) and losses(windows) == {}


def test_a_wrapper_is_seen_through_and_exclude_leaves_out(unmarked):
    words = ["sh", "-c", '"$0" calls 5; "$0" calls 7', unmarked()]
    windows = unharmed(*words, flags=["--func", "f_[pl]*", "--exclude", "f_loop"])
    assert summed(windows) == {"f_pair": 36, "f_pair>f_leaf": 72}


def test_a_process_is_attached_to_by_two_loaders_in_turn_and_at_once(unmarked, start, attach):
    subject = start(unmarked(), "in_steps", 50).reach_checkpoint()
    for _ in range(2):
        loader = attach(subject.pid, *ALL)
        subject.go()
        assert subject.read().strip().lstrip("-").isdigit()
        subject.reach_checkpoint()
        assert summed(loader.stop()) == calls(50)
    loaders = [attach(subject.pid, "--func", "f_pair") for _ in range(2)]
    subject.go()
    subject.read()
    subject.reach_checkpoint()
    for loader in loaders:
        windows = loader.stop()
        assert summed(windows)["f_pair"] + summed(windows, "open")["f_pair"] == 150


def test_the_probes_outlast_the_thread_that_they_were_put_in_through(unmarked, start, attach):
    subject = start(unmarked(), "leader_exits", 20).reach_checkpoint()
    loader = attach(subject.pid, *ALL, "-w", "50ms")
    subject.step()
    loader.until(lambda windows: "lateAttach" in losses(windows))
    subject.go()
    subject.read()
    subject.reach_checkpoint()
    assert summed(loader.stop()) == calls(20)


def test_a_tail_call_into_a_library_is_timed_to_its_end(unmarked):
    (window,) = unharmed(unmarked(), "naps", 5, flags=[*ALL, "--sched", "--syscalls"])
    nap = by_path(window)["f_nap"]
    assert nap["count"] == 5 and window["losses"] == {}
    with measured_time():
        assert 20e6 <= nap["p50Nanos"] * 1.07 <= 35e6
    assert by_path(window)["f_nap>clock_nanosleep [syscall]"]["count"] == 5
    assert nap["slowest"][0]["durationNanos"] == nap["maxNanos"]
    with measured_time():
        assert nap["blockedNanos"] > 0.95 * 100e6


@pytest.mark.native
def test_a_caller_by_pointer_is_learnt(unmarked):
    (window,) = unharmed(unmarked(), "naps_by_pointer", 15)
    nap = by_path(window)["f_nap"]
    assert nap["count"] == 15 and window["losses"].keys() <= {"tailCalls"}
    # Each nap takes 20 ms, so the naps that were missed tell how long the learning took.
    learning_nanos = 20e6 * window["losses"].get("tailCalls", 0)
    with measured_time():
        assert nap["p50Nanos"] < 30e6 and learning_nanos < 100e6


def test_deep_recursion_goes_to_other(unmarked):
    windows = unharmed(unmarked(), "recurse", 2000)
    counts = summed(windows)
    assert (
        len(counts) == 512
        and set(counts.values()) == {1}
        and max(counts, key=len).endswith(">[other]")
    )
    assert losses(windows) == {"depth": 2000 - 511}


def test_longjmp_and_thread_exit_leave_the_tree_right(unmarked):
    windows = unharmed(unmarked(), "jumps", 100)
    paths = ("f_land", "f_land>f_jump", "f_land>f_jump>f_jump", "f_land>f_leaf")
    assert summed(windows) == dict.fromkeys(paths, 100) and losses(windows) == {"unbalanced": 200}
    windows = unharmed(unmarked(), "thread_exits", 20)
    assert summed(windows) == {"f_thread": 20, "f_thread>f_exit": 20} and losses(windows) == {}


def test_a_program_that_switches_and_walks_its_stacks_is_unharmed(unmarked):
    windows = unharmed(unmarked(), "switches_stacks", 100)
    assert summed(windows)["f_trace"] == 1


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_exceptions_pass_through_and_end_calls_at_the_catch(unmarked, compiler):
    (window,) = unharmed(unmarked(compiler), flags=["--func", "shop::*", "--exclude", "price"])
    spans = {re.sub(r"\.[a-z]+\.\d+", "", path): span for path, span in by_path(window).items()}
    order = "shop::serve>shop::order<int>"
    assert {path: span["count"] for path, span in spans.items()} == {
        "shop::serve": 10,
        order: 10,
        f"{order}>shop::Lock::~Lock": 10,
        f"{order}>shop::Table<int>::find": 10,
        f"{order}>shop::Table<int>::find>shop::Lock::~Lock": 10,
        "shop::Table<long>::operator<": 1,
        "shop::quit": 1,
        "shop::quit>shop::Lock::~Lock": 1,
    }
    with measured_time():
        assert spans["shop::serve"]["exclusiveNanos"] >= 50e6 > spans[order]["totalNanos"]
    assert window["losses"] == {}


@pytest.mark.parametrize(
    "glob, names",
    [
        ("Table::find", ["shop::Table<int>::find(int) const"]),
        ("shop::Table<int>::find", ["shop::Table<int>::find(int) const"]),
        ("order", ["int shop::order<int>(int)"]),
        ("operator<", ["shop::Table<long>::operator<(int) const"]),
        ("price", ["shop::price(char const*, int)", "shop::price(int)"]),
        ("shop::price(char const*,int)", ["shop::price(char const*, int)"]),
        ("program:_ZN4shop5priceEi", ["shop::price(int)"]),
    ],
)
def test_cpp_names_match_as_people_write_them(unmarked, glob, names):
    assert (
        sorted(spanbpf("list", "--func", glob, unmarked("g++", "-O0")).stdout.splitlines()) == names
    )


def test_functions_and_spans_nest_in_one_tree(unmarked):
    (window,) = unharmed(
        unmarked("gcc", "-DMARKED"), "mixed", 3, flags=["--func", "*", "--exclude", "[_mr]*"]
    )
    inner = "outer>f_marked>inner {key=value}"
    spans = by_path(window)
    paths = ("outer", "outer>f_marked", inner, f"{inner}>f_nap", f"{inner}>queued [record]")
    assert summed([window]) == dict.fromkeys(paths, 3) and window["losses"] == {}
    assert (
        60e6
        <= spans[paths[3]]["totalNanos"]
        <= spans[paths[4]]["totalNanos"]
        <= spans["outer"]["totalNanos"]
    )


def test_a_lock_is_blamed_on_a_function_and_threads_are_kept_apart(unmarked):
    (window,) = unharmed(unmarked(), "held_up", 10, flags=[*ALL, "--why", "--per-thread"])
    (waiter,) = (span for span in window["spans"] if span["name"] == "f_take_lock")
    assert waiter["blockedBy"][0]["path"][1:] == ["f_nap"]
    with measured_time():
        assert waiter["blockedBy"][0]["nanos"] > 150e6
    assert sum(span["parentId"] == 0 for span in window["spans"]) == 2


def test_the_cost_of_traps_is_taken_out_and_warned_of(unmarked):
    assert not profile_command(unmarked(), "naps", 0, flags=ALL)[1].stderr
    (window,), done = profile_command(unmarked(), "parent", 100_000, flags=ALL)
    parent = by_path(window)["f_parent"]
    with measured_time():
        assert parent["netNanos"] < parent["totalNanos"] / 2 and parent["highOverhead"]
    assert "the most calls are of f_leaf" in done.stderr and "--exclude" in done.stderr
    assert not profile_command(unmarked(), "naps", 3, flags=ALL)[1].stderr


@pytest.mark.parametrize("glob", ["libc:usleep", "c:usleep", "libc.so.6:uslee?", "usleep"])
def test_a_distributions_library_is_probed_by_name(unmarked, glob):
    assert summed(unharmed(unmarked(), "naps", 2, flags=["--func", glob])) == {"usleep": 4}


def test_a_library_that_is_loaded_later_is_probed(unmarked, plugin, start, attach):
    subject = start(unmarked(), "plugin", 7, env=plugin).reach_checkpoint()
    assert "no library that is loaded matches 'plugin:*'" in error_of(
        spanbpf("attach", "-p", subject.pid, "--func", "plugin:*", status=1)
    )
    loader = attach(subject.pid, *IN_ANY_PLUGIN, "-w", "50ms")
    subject.step()
    loader.until(lambda windows: "lateAttach" in losses(windows))
    subject.step()
    windows = loader.stop()
    assert summed(windows) == {"plugin_run": 7} and losses(windows) == {"lateAttach": 1}


def test_what_matches_nothing_gets_near_names_or_a_remedy(unmarked, start, tmp_path):
    subject = start(unmarked(), "in_steps", 1).reach_checkpoint()
    assert "did you mean 'f_pair'" in error_of(
        spanbpf("attach", "-p", subject.pid, "--func", "f_paor", status=1)
    )
    assert "--func or --stacks" in error_of(spanbpf("attach", "-p", subject.pid, status=1))
    assert spanbpf("list", "-p", subject.pid, "--func", "f_pai*").stdout == "f_pair\n"
    done = spanbpf("run", "--func", "f_paor", "-o", os.devnull, unmarked(), "naps", 0, status=1)
    assert "did you mean 'f_pair'" in error_of(done)
    assert "--exclude leaves none" in error_of(
        spanbpf("list", *ALL, "--exclude", "*", unmarked(), status=1)
    )
    assert "is stripped; install its debug symbols" in error_of(
        spanbpf("list", *ALL, unmarked("gcc", "-s"), status=1)
    )
    assert "-finstrument-functions" in error_of(spanbpf("run", *ALL, "--alloc", "true", status=2))
    (tmp_path / "main.go").write_text("package main\nfunc main() {}\n")
    command("go", "build", "-o", "gopher", "main.go", cwd=tmp_path)
    done = spanbpf("run", "--func", "main.main", "-o", os.devnull, tmp_path / "gopher", status=1)
    assert "is a Go program, whose stacks move" in error_of(done)


def test_a_function_with_a_table_in_its_code_is_left_alone(tmp_path):
    source = """asm(".type table,@function; table: jmp 1f; .byte 0xc3, 0xb8; 1: ret; nop; nop; nop; .size table, .-table");
        void table(void); int main(void) { table(); return 0; }"""
    if os.uname().machine == "x86_64":
        command("cc", "-xc", "-", "-o", tmp_path / "program", input=source)
        windows, done = profile_command(
            tmp_path / "program", flags=["--func", "table", "--func", "main"]
        )
        assert (
            summed(windows) == {"main": 1}
            and "such as table: it is not plain machine code" in done.stderr
        )


def callgrind_calls(file):
    """Counts by caller and callee. A recursive call's name has its depth after a quote."""
    names, counts, current = {}, collections.Counter(), {}
    for line in file.read_text().splitlines():
        if match := re.match(r"(c?)fn=\((\d+)\) ?(.*)", line):
            names.setdefault(match[2], match[3])
            current[match[1]] = names[match[2]].split("'")[0]
        elif line.startswith("calls="):
            counts[current[""], current["c"]] += int(line[6:].split()[0])
    return counts


@pytest.mark.parametrize("environment", [None, OLD_KERNEL])
def test_a_real_programs_counts_are_callgrinds(tmp_path, environment):
    listed = parse_windows(spanbpf("list", "-f", "json", "--func", "duk*", JAVASCRIPT).stdout)
    assert len(listed) > 700 and not any("leftOut" in function for function in listed)
    command("valgrind", "--tool=callgrind", f"--callgrind-out-file={tmp_path}/out", JAVASCRIPT, 2)
    windows = unharmed(JAVASCRIPT, 2, flags=["--func", "duk*"], env=environment)
    names = {span["id"]: span["name"] for span in windows[0]["spans"]}
    ours, theirs, our_pairs, their_pairs = (collections.Counter() for _ in range(4))
    for span in windows[0]["spans"]:
        ours[span["name"]] += span["count"]
        our_pairs[names.get(span["parentId"]), span["name"]] += span["count"]
    for (caller, callee), count in callgrind_calls(tmp_path / "out").items():
        if callee.startswith("duk") and not callee.endswith(".cold"):  # which is only jumped to
            theirs[callee] += count
            caller = caller.removesuffix(".cold") if caller.startswith("duk") else None
            their_pairs[caller, callee] += count
    # A call has another caller than callgrind's only where a tail call was counted as lost.
    assert (our_pairs - their_pairs).total() <= losses(windows).get("tailCalls", 0), (
        our_pairs - their_pairs
    )
    assert len(ours) > 150 and ours == theirs and set(losses(windows)) <= {"tailCalls"}


@pytest.mark.parametrize("flags", [[], ["--follow-forks"]])
def test_a_function_that_ended_in_a_jump_adopts_no_later_call(unmarked, flags):
    windows = unharmed(unmarked(), "dispatch", 500, flags=[*ALL, *flags])
    assert summed(windows) == {"f_commit": 500, "f_leaf": 1000}
    assert set(losses(windows)) <= {"tailCalls"}


def test_an_indirect_function_is_said_to_be_one(unmarked):
    words = ["-o", os.devnull, unmarked(), "naps", 0]
    assert "(ifunc)" in error_of(spanbpf("run", "--func", "libc:strlen", *words, status=1))
    assert "(ifunc)" in spanbpf("run", "--func", "libc:str[lt]*", *words).stderr


def built(tmp_path, source, *words):
    command(*words, "-O2", "-o", tmp_path / "program", "-", input=source)
    return tmp_path / "program"


def test_functions_that_the_linker_folded_are_said_to_share_their_calls(tmp_path):
    source = "".join(
        f"__attribute__((noipa)) int {name}(int n) {{ return 3 * n; }}"
        for name in ("often", "seldom")
    )
    source += "int main(void) { return often(0) + seldom(0); }"
    program = built(
        tmp_path, source, "gcc", "-xc", "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all"
    )
    _, done = profile_command(program, flags=["--func", "seldom"])
    assert "seldom shares its code with often" in done.stderr


COROUTINE = """#include <coroutine>
struct task { struct promise_type {
    task get_return_object() { return { std::coroutine_handle<promise_type>::from_promise(*this) }; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {} };
    std::coroutine_handle<> handle; };
[[gnu::noipa]] task work(int) { co_return; }
int main() { work(1).handle.resume(); work(2).handle.resume(); }
"""


def test_the_body_of_gccs_coroutine_goes_by_its_functions_name(tmp_path):
    program = built(tmp_path, COROUTINE, "g++", "-xc++", "-std=c++20")
    windows, _ = profile_command(program, flags=["--func", "work"])
    assert summed(windows) == {"work": 2, "work>work.actor": 2, "work.actor": 2}


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="only x86-64 runs such programs here")
def test_a_32_bit_program_is_said_to_be_one(tmp_path, start):
    source = 'void _start(void) { __asm__("int $0x80" : : "a"(3), "b"(0), "c"(__builtin_frame_address(0)), "d"(1));'
    source += '__asm__("int $0x80" : : "a"(1), "b"(0)); }'
    program = built(tmp_path, source, "gcc", "-xc", "-m32", "-nostdlib", "-static")
    assert "32-bit" in error_of(
        spanbpf("attach", "-p", start(program).pid, "--stacks", 99, status=1)
    )
    assert "32-bit" in profile_command(program, flags=["--stacks", 99])[1].stderr
