"""A stack is whole wherever its thread is caught, or else is marked as cut."""

import functools
import pathlib
import re

import pytest
from harness import profile_command
from processes import eventually
from stack_paths import STACKS, build, frames, stacks, under
from support import by_path, command, losses

MAIN = "_start>[^>]*libc_start_main[^>]*>([^>]*>)?main"
STUB = "gnu_get_libc_version[@$]plt"
BUILDS = [
    "gcc",
    "gcc -fuse-ld=mold -fcf-protection",
    "gcc -g -fno-asynchronous-unwind-tables -fno-inline",
    "gcc -fno-asynchronous-unwind-tables -fno-omit-frame-pointer",
    "clang -fuse-ld=lld -no-pie",
]
SLEEPER = """#include <unistd.h>
__attribute__((noipa)) void inner(int n) { char b[n]; pause(); __asm__ volatile("" :: "r"(b)); }
__attribute__((noipa)) void outer(int n) { inner(n); __asm__ volatile(""); }
int main(int n, char **v) { outer(n * BYTES); __asm__ volatile(""); }"""


@pytest.fixture(scope="module")
def caught(tmp_path_factory):
    @functools.cache
    def built(flags="gcc"):
        return build(tmp_path_factory.mktemp("caught"), "caught.c", *flags.split())

    return built


def callers(windows, name):
    """The paths at which that function was sampled."""
    found = {path for path in stacks(windows) if path.split(">")[-1] == name}
    assert found
    return found


def assert_all_match(paths, *patterns):
    assert all(any(re.fullmatch(pattern, path) for pattern in patterns) for path in paths), paths
    assert all(any(re.fullmatch(pattern, path) for path in paths) for pattern in patterns), paths


@pytest.mark.parametrize("flags", BUILDS)
def test_stubs_prologues_handlers_and_assembly_keep_their_callers(caught, flags):
    places = ["in_prologue", "in_handler", "in_assembly", "never_returning"]
    windows, _ = profile_command(caught(flags), *places, flags=STACKS)
    assert_all_match(callers(windows, "brief"), f"{MAIN}>in_prologue>brief")
    assert_all_match(callers(windows, "bare_leaf"), f"{MAIN}>in_assembly>bare_leaf")
    assert_all_match(callers(windows, "realigning"), f"{MAIN}>in_assembly>realigning")
    assert_all_match(
        callers(windows, "burn"),
        f"{MAIN}>in_handler>[^>]*raise>.*>handler>burn",
        f"{MAIN}>in_assembly>bare_framed>burn",
        f"{MAIN}>in_assembly>bare_pushing>burn",
        f"{MAIN}>never_returning>last_words>burn",
    )
    assert losses(windows) == {}

    def sampled_stubs():
        """At some load addresses, the CPU takes next to no interrupt on the stub's one jump."""
        windows, _ = profile_command(caught(flags), "in_stub", flags=STACKS)
        assert losses(windows) == {}
        return {path for path in stacks(windows) if re.search(f"{STUB}$", path)}

    assert_all_match(eventually(sampled_stubs), f"{MAIN}>in_stub>{STUB}")


def test_a_handler_on_its_own_stack_is_marked_as_cut(caught):
    windows, _ = profile_command(caught(), "on_signal_stack", flags=STACKS)
    assert_all_match(callers(windows, "burn"), r"\[truncated]>.*handler>burn")
    assert losses(windows) == {"deepStacks": stacks(windows, "samples")["[truncated]"]}


def test_a_fibers_stack_ends_at_its_entry(caught):
    windows, _ = profile_command(caught(), "in_fiber", flags=STACKS)
    assert_all_match(callers(windows, "burn"), "[^>]*context[^>]*>fiber>burn")


@pytest.mark.parametrize("size, above", [(64, f"{MAIN}>outer>"), (50_000, r"\[truncated]>")])
def test_a_thread_asleep_before_the_attach_is_unwound_through_frame_pointers(
    tmp_path, start, attach, size, above
):
    program = tmp_path / "sleeper"
    command("gcc", "-O2", f"-DBYTES={size}", "-xc", "-", "-o", program, input=SLEEPER)
    subject = start(program)
    eventually(
        lambda: re.search("pause|poll", pathlib.Path(f"/proc/{subject.pid}/wchan").read_text())
    )
    windows = attach(subject.pid, "--kernel-stacks", "--sched", "-d", "100ms").wait()
    assert_all_match(callers(windows, "pause"), f"{above}inner>pause")
    assert under(windows, "pause>.*sys_(pause|ppoll)", "blockedNanos") > 0


def test_the_kernels_frames_are_below_the_users_on_the_cpu_and_off_it(caught):
    (window,), _ = profile_command(
        caught(), "in_kernel", flags=[*STACKS, "--kernel-stacks", "--sched"]
    )
    assert under([window], f"{MAIN}>in_kernel>[^>]*read>.*>vfs_read", "samples") > 0
    asleep = under([window], "in_kernel>usleep>.*>do_nanosleep>.*schedule", "blockedNanos")
    assert asleep >= 90e6 and not any(
        "bpf" in span["name"] for span in window["spans"] if span["blockedNanos"]
    )
    assert all(span["kernel"] for span in frames(window, "vfs_read"))
    is_kernel = {span["id"]: span.get("kernel", False) for span in window["spans"]}
    assert all(span.get("kernel") for span in window["spans"] if is_kernel.get(span["parentId"]))
    (window,), _ = profile_command(caught(), "in_kernel", flags=STACKS)
    assert not any("kernel" in span for span in by_path(window).values())


def test_without_root_the_kernels_frames_are_left_out_with_a_warning(caught, home):
    windows, done = home.profile(caught(), "in_prologue", flags=["--kernel-stacks"])
    assert "--kernel-stacks is left out" in done.stderr
    assert_all_match(callers(windows, "in_prologue"), f"{MAIN}>in_prologue")
