"""--stacks: sampling, unwinding without frame pointers, and naming."""

import collections
import os
import re
import shutil
import time

import pytest
from harness import JAVASCRIPT, PERF, profile_command
from stack_paths import SLOWLY, STACKS, stacks, under
from support import by_path, command, error_of, losses, spanbpf, summed
from timing import measured_time, stolen_nanos


@pytest.mark.parametrize(
    "build", [["gcc"], ["gcc", "-static"], ["clang", "-no-pie", "-fuse-ld=lld"]]
)
def test_with_no_spans_it_is_a_cpu_profiler_that_unwinds_through_libc(unmarked, build):
    windows, _ = profile_command(unmarked(*build), "burns", flags=[*SLOWLY, "-w", "100ms"])
    in_sort = under(windows, "_start>.*>main>burns>f_sort>.*qsort.*>compare_slowly>f_burn")
    assert in_sort > 0
    with measured_time():
        assert 300e6 * 0.9 <= in_sort <= 300e6 * 1.3 + stolen_nanos()
        assert 18 <= under(windows, "main>burns>f_burn", "samples") <= 26
        assert under(windows, "f_work", "exclusiveNanos") > 0.9 * under(windows, "_start")
    assert losses(windows) == {} and not any(summed(windows).values())


@pytest.mark.parametrize(
    "build, flags, span",
    [(["-DMARKED"], [], "sorting>burns>f_sort"), ([], ["--func", "f_sort"], "f_sort")],
)
def test_samples_explain_a_spans_exclusive_time(unmarked, build, flags, span):
    windows, _ = profile_command(unmarked("gcc", *build), "burns", flags=[*SLOWLY, *flags])
    whole = by_path(windows[0])[span.split(">")[0]]
    assert whole["count"] == 1
    with measured_time():
        assert whole["exclusiveNanos"] < 0.5 * whole["netNanos"]
        assert under(windows, f"^{span}>[^>]*qsort.*>compare_slowly>f_burn") >= 0.9 * 300e6
        assert 90e6 <= under(windows, "^_start>.*>burns>f_burn") <= 130e6


@pytest.mark.parametrize(
    "build, above", [([], "f_take_lock"), (["-DMARKED"], "^request>f_take_lock")]
)
def test_with_sched_an_unmarked_lock_gets_a_name(unmarked, build, above):
    flags = ["--stacks", "99", "--sched", "-w", "30ms"]
    windows, _ = profile_command(unmarked("gcc", *build), "held_up", 10, flags=flags)
    blocked = under(windows, f"{above}>[^>]*pthread_mutex_lock", "blockedNanos")
    with measured_time():
        assert 0.85 * 200e6 <= blocked <= 1.1 * under(windows, "held_up", "blockedNanos")
    for span in (span for window in windows for span in window["spans"]):
        assert (
            span["onCpuNanos"] + span["blockedNanos"] + span["runQueueNanos"] == span["totalNanos"]
        )


def test_a_thread_that_was_blocked_before_the_attach_has_its_stack(unmarked, start, attach):
    subject = start(unmarked(), "held_up", 0).reach_checkpoint()
    time.sleep(0.1)
    for window in attach(
        subject.pid, *STACKS, "--sched", "--per-thread", "-w", "100ms", "-d", "300ms"
    ).wait():
        blocked = under(
            [window], r"\[thread .*>f_take_lock>[^>]*pthread_mutex_lock", "blockedNanos"
        )
        with measured_time():
            assert blocked == pytest.approx(window["window"]["durationNanos"], abs=1e6)


def test_a_stack_that_is_too_deep_is_marked_and_counted(unmarked):
    windows, _ = profile_command(unmarked(), "deep", 100, flags=STACKS)
    assert losses(windows) == {"deepStacks": stacks(windows, "samples")["[truncated]"]}
    with measured_time():
        assert under(windows, r"^\[truncated]>f_deep>.*>f_burn", "samples") >= 90


def test_a_shallow_stack_on_the_heap_is_whole(tmp_path):
    (tmp_path / "main.go").write_text(
        "package main\n//go:noinline\n"
        "func f(n int) (s int) { for ; n > 0; n-- { s = s*31 + n }; return }\n"
        "func main() { println(f(3e8)) }\n"
    )
    command("go", "build", "-o", "gopher", "main.go", cwd=tmp_path)
    windows, _ = profile_command(tmp_path / "gopher", flags=SLOWLY)
    whole = under(windows, "^runtime.goexit[^>]*>runtime.main>main.main>main.f", "samples")
    # A sample in Go's signal handler is on another stack than its callers, and does lack them.
    assert whole > 10 and losses(windows).get("deepStacks", 0) < 0.1 * whole


def sample(attach, subject):
    subject.reach_checkpoint().go()
    return attach(subject.pid, *STACKS, "-d", "400ms").wait()


@pytest.mark.native
def test_a_deleted_binary_and_the_vdso_are_unwound(unmarked, start, attach, tmp_path):
    subject = start(shutil.copy(unmarked(), tmp_path), "for_ever")
    (tmp_path / "program").unlink()
    windows = sample(attach, subject)
    in_vdso = under(
        windows, r"main>for_ever>[^>]*clock_gettime>(\[vdso]\+0x[0-9a-f]+|[^>]*clock_gettime)"
    )
    assert in_vdso > 0
    with measured_time():
        assert in_vdso > 0.5 * under(windows, "_start") > 0


def test_names_come_from_a_debug_file_by_build_id_in_another_mount_namespace(
    unmarked, start, attach, tmp_path
):
    program, build_id = unmarked("gcc", "-Wl,--build-id=0xabcdef12"), tmp_path / ".build-id" / "ab"
    build_id.mkdir(parents=True)
    command("objcopy", "--only-keep-debug", program, build_id / "cdef12.debug")
    command("strip", program, "-o", tmp_path / "stripped")
    windows = sample(attach, start(tmp_path / "stripped", "for_ever"))
    assert (
        under(windows, r"stripped\+0x[0-9a-f]{4}>[^>]*clock_gettime")
        > 0
        == under(windows, "for_ever")
    )
    script = """mount -t tmpfs none /mnt && mkdir -p /mnt/upper/debug /mnt/work && cp -r "$0/.build-id" /mnt/upper/debug &&
        cp "$0/stripped" /mnt && mount -t overlay none -o lowerdir=/usr/lib,upperdir=/mnt/upper,workdir=/mnt/work /usr/lib &&
        exec /mnt/stripped for_ever"""
    windows = sample(attach, start("unshare", "--mount", "sh", "-c", script, tmp_path))
    assert under(windows, "main>for_ever") > 0
    with measured_time():
        assert under(windows, "main>for_ever") > 0.9 * under(windows, "_start") > 0


def test_a_library_that_is_loaded_later_is_named(unmarked, plugin, start, attach):
    subject = start(unmarked(), "plugin", 300, env=plugin).reach_checkpoint()
    loader = attach(subject.pid, *STACKS)
    subject.step()
    subject.step()
    windows = loader.stop()
    assert under(windows, "main>plugin>plugin_run") > 0
    with measured_time():
        assert under(windows, "main>plugin>plugin_run") > 0.9 * under(windows, "_start") > 0


@pytest.mark.parametrize("rate", ["0", "fast", "1e9"])
def test_a_rate_that_makes_no_sense_is_refused(rate):
    assert "such as 99" in error_of(spanbpf("run", "--stacks", rate, "true", status=2))


@pytest.mark.native
def test_a_real_programs_top_functions_are_perfs(tmp_path):
    """Both watch the same run."""
    words = [
        PERF,
        "record",
        "-q",
        "-N",
        "-e",
        "cpu-clock:u",
        "-F",
        3001,
        "-o",
        tmp_path / "data",
        JAVASCRIPT,
        5000,
    ]
    windows, _ = profile_command(
        *words, flags=["--stacks", "2003"], env={**os.environ, "HOME": str(tmp_path)}
    )
    report = command(
        PERF,
        "report",
        "-i",
        tmp_path / "data",
        "--stdio",
        "--sort",
        "sym",
        "-d",
        "javascript",
        "--percentage",
        "relative",
    ).stdout
    theirs = {
        name: float(share) for share, name in re.findall(r"([\d.]+)% +\[\.] (duk\S+)", report)
    }
    ours = collections.Counter()
    for span in (span for span in windows[0]["spans"] if span["name"].startswith("duk")):
        ours[span["name"]] += span["exclusiveNanos"]
    assert not losses(windows).keys() - {"lateAttach", "deepStacks"}
    with measured_time():
        assert ours.total() > 0.3e9
    for name in {*list(theirs)[:10], *dict(ours.most_common(10))}:
        with measured_time():
            assert 100 * ours[name] / ours.total() == pytest.approx(
                100 * theirs[name] / sum(theirs.values()), abs=3
            )
