"""attach --func --patch, on programs that were built with -fpatchable-function-entry."""

import os
import pathlib
import signal

import pytest
from harness import SHARED, SOURCES
from processes import eventually
from support import BUILD, ROOT, command, error_of, losses, only_child, spanbpf, summed
from test_functions import calls
from test_patches import by_name, patched  # noqa: F401

PADDING = "-fpatchable-function-entry=7,5"
LINKED = [PADDING, "-u", "spanbpf_enter", BUILD / "libspanbpf.a"]
LINKED_SHARED = [PADDING, "-Wl,--no-as-needed", *SHARED]
ALL = ["--func", "f_*", "--patch"]
WAITING = {**os.environ, "CHECKPOINT_FIRST": "1"}


def entry_of(pid, program, function):
    """The first two bytes of a function in a position-independent executable."""
    (line,) = [
        each for each in command("nm", program).stdout.splitlines() if each.endswith(" " + function)
    ]
    base = int(pathlib.Path(f"/proc/{pid}/maps").read_text().split("-")[0], 16)
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), 2, base + int(line.split()[0], 16))


@pytest.fixture
def attached_throughout(start, attach):
    """The windows of a scenario that printed what it prints without us."""

    def run(*words, flags=ALL):
        subject = start(*words, env=WAITING).reach_checkpoint()
        loader = attach(subject.pid, *flags)
        assert subject.process.communicate("\n")[0] == command(*words).stdout
        return loader.wait()

    return run


@pytest.mark.parametrize(
    "build, flags",
    [
        (["gcc", *LINKED], []),
        (
            ["gcc", "-no-pie", "-fno-pie", "-fcf-protection", *LINKED_SHARED],
            ["--timing", "sampled"],
        ),
        (["clang", "-Os", "-fuse-ld=lld", *LINKED_SHARED], ["--no-bpf"]),
        (["clang", "-static", "-fcf-protection", *LINKED], ["--why"]),
    ],
)
def test_counts_are_exact(unmarked, attached_throughout, build, flags):
    windows = attached_throughout(unmarked(*build), "calls", 3000, flags=[*ALL, *flags])
    assert summed(windows) == calls(3000) and losses(windows) == {}


def test_values_backtraces_and_dlopen_are_as_before(patched, attached_throughout):
    program = patched("gcc", "-fexceptions", *LINKED_SHARED)
    source = "int plugin_run(void) { return 7; }"
    command("cc", "-shared", "-xc", "-", "-o", program.with_name("libplugin.so"), input=source)
    assert by_name(attached_throughout(program, "values", 100))["f_variadic"] == 100
    assert by_name(attached_throughout(program, "nested", 3))["f_nested"] == 4
    assert by_name(attached_throughout(program, "cancels", 5))["f_blocks"] == 5
    assert by_name(attached_throughout(program, "plugins", 2)) == {}


def test_an_exception_ends_the_calls_that_it_leaves(tmp_path, start, attach):
    source = """#include <cstdio>
    [[gnu::noinline]] void f_throws(int n) { if (n) f_throws(n - 1); std::puts(""); throw n; }
    [[gnu::noinline]] void f_catches() { try { f_throws(1); } catch (int) {} }
    int main() { std::fputs("ready\\n", stdout); std::fflush(stdout); std::getchar(); f_catches(); f_catches(); }"""
    command("g++", "-xc++", "-", "-xnone", *LINKED, "-o", tmp_path / "program", input=source)
    subject = start(tmp_path / "program").reach_checkpoint()
    loader = attach(subject.pid, *ALL)
    subject.go()
    paths = ["f_catches", "f_catches>f_throws", "f_catches>f_throws>f_throws"]
    windows = loader.wait()
    assert (
        summed(windows) == dict.fromkeys(paths, 2) and losses(windows) == {} and subject.wait() == 0
    )


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_functions_go_on_and_off_while_threads_run_through_them(patched, start, attach, compiler):
    program = patched(compiler, *LINKED)
    subject = start(program, "busy", 4).reach_checkpoint()
    before = entry_of(subject.pid, program, "f_many")
    for ending in 4 * [signal.SIGINT, signal.SIGKILL]:
        loader = attach(subject.pid, *ALL, "--no-bpf", "-w", "20ms")
        loader.until(lambda windows: by_name(windows)["f_many"])
        assert entry_of(subject.pid, program, "f_many") != before
        loader.process.send_signal(ending)
        loader.process.wait()
        if ending == signal.SIGKILL:
            eventually(lambda: entry_of(subject.pid, program, "f_many") == before)
        assert entry_of(subject.pid, program, "f_many") == before
    attach(subject.pid, *ALL, "--no-bpf").process.send_signal(signal.SIGSTOP)
    eventually(subject.is_idle)
    subject.go()
    assert subject.read() == "0\n"


def test_each_of_several_loaders_sees_only_its_own_functions(unmarked, start, attach):
    subject = start(unmarked("gcc", *LINKED), "in_steps", 50).reach_checkpoint()
    plain, leaves = attach(subject.pid), attach(subject.pid, "--func", "f_leaf", "--patch")
    both = attach(subject.pid, "--func", "f_leaf", "--func", "f_pair", "--patch")

    def step():
        subject.go()
        subject.read()
        subject.reach_checkpoint()

    step()
    assert summed(both.stop()) == {"f_pair": 150, "f_pair>f_leaf": 300}
    step()
    assert summed(leaves.stop()) == {"f_leaf": 600} and summed(plain.stop()) == {}


def test_workers_are_patched_and_restored_too(patched, start, attach):
    program = patched("gcc", *LINKED)
    subject = start(program, "forks", 70).reach_checkpoint()
    child = only_child(subject.pid)
    before = entry_of(child, program, "f_many")
    loader = attach(subject.pid, *ALL, "--follow-forks")
    subject.step()
    assert summed(loader.stop()) == {"f_many": 140}
    assert entry_of(child, program, "f_many") == before


def test_a_child_that_inherits_patches_loses_them(patched, start, attach):
    program = patched("gcc", *LINKED)
    subject = start(program, "forks", 70, env=WAITING).reach_checkpoint()
    before = entry_of(subject.pid, program, "f_many")
    loader = attach(subject.pid, *ALL)
    subject.step()
    subject.step()
    assert summed(loader.stop()) == {"f_many": 70}
    assert entry_of(only_child(subject.pid), program, "f_many") == before


def test_a_library_that_is_opened_later_is_patched(tmp_path, start, attach):
    library, program = tmp_path / "libplugin.so", tmp_path / "program"
    command(
        "cc", "-shared", "-fPIC", PADDING, "-xc", "-", "-o", library, input="void f_late(void) {}"
    )
    source = """#include "subject.h"
    #include <dlfcn.h>
    void f_early(void) {}
    int main(int argc, char **argv) { checkpoint(); for (;;) { void *plugin = dlopen(argv[1], RTLD_NOW);
        checkpoint(); ((void (*)(void))dlsym(plugin, "f_late"))(); dlclose(plugin); } }"""
    command(
        "cc",
        f"-I{SOURCES}",
        f"-I{ROOT}/include",
        "-xc",
        "-",
        "-xnone",
        *LINKED,
        "-o",
        program,
        input=source,
    )
    subject = start(program, library).reach_checkpoint()
    loader = attach(subject.pid, "--func", "*:f_*", "--patch", "-w", "20ms")
    for opened in (1, 2, 3):
        subject.step()
        loader.until(lambda windows: losses(windows).get("lateAttach") == opened)
    assert summed(loader.stop()) == {"f_late": 2}


@pytest.mark.native
def test_an_ordinary_user_patches_a_program_of_theirs(unmarked, start_own, attach_own):
    subject = start_own(unmarked("gcc", *LINKED), "calls", 30, env=WAITING).reach_checkpoint()
    loader = attach_own(subject.pid, *ALL)
    subject.go()
    assert summed(loader.wait()) == calls(30)


def test_the_agent_patches(unmarked, start, agent):
    subject = start(unmarked("gcc", *LINKED), "in_steps", 50).reach_checkpoint()
    running = agent("-p", subject.pid, "--func", "f_pair", "--patch", "-w", "100ms").has(
        subject.pid
    )
    subject.go()
    subject.read()
    subject.reach_checkpoint()
    assert running.calls() == {"f_pair": 150}


@pytest.mark.parametrize(
    "build, cause",
    [
        (["gcc", PADDING], "has no runtime"),
        (["gcc", *LINKED[1:]], "none of the chosen functions"),
        (["gcc", "-fpatchable-function-entry=5", *LINKED[1:]], "none of the chosen functions"),
    ],
)
def test_another_build_is_told_what_to_do(unmarked, start, build, cause):
    subject = start(unmarked(*build), "in_steps", 1).reach_checkpoint()
    message = error_of(spanbpf("attach", "-p", subject.pid, *ALL, status=1))
    assert cause in message and PADDING in message
