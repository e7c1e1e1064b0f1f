"""--alloc with --stacks: sampled allocations carry their stacks."""

import json
import os
import re

import pytest
from harness import STATIC, profile_command
from stack_paths import build, frames, line_of, lines_of, stacks, under
from support import BUILD, command, losses, packaged_file, spanbpf

FLAGS = ["--alloc", "--stacks", "99"]
FIELDS = ("allocations", "allocatedBytes", "inUseBytes")
SERVED = (200, 100 * 51_000, 100 * 51_000)
LEAK, LARGE, DRIP = (line_of("heap.c", mark) for mark in ("leak", "large", "drip"))


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    flags = ["-g", "-DSPANBPF_DISABLE", "-Wl,--enable-new-dtags,-rpath,$ORIGIN/plugins"]
    return build(tmp_path_factory.mktemp("plain"), "heap.c", "gcc", *flags)


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    return build(tmp_path_factory.mktemp("marked"), "heap.c", "gcc", "-g", *STATIC)


def figures(windows, ending):
    return tuple(under(windows, ending, field) for field in FIELDS)


@pytest.mark.parametrize("preload", [None, "libjemalloc.so.2"])
def test_a_leak_in_a_program_with_no_spans_has_its_line(plain, preload, tmp_path):
    environment = {
        **os.environ,
        "LD_PRELOAD": packaged_file("libjemalloc2", preload) if preload else "",
    }
    (window,), _ = profile_command(plain, flags=FLAGS, input="\n", env=environment)
    assert figures([window], "^_start>.*>main>serve>leak") == SERVED and losses([window]) == {}
    assert lines_of(frames(window, "leak"), amount="inUseBytes") == {
        LEAK: 100_000,
        LARGE: 5_000_000,
    }
    spanbpf("format", "-m", "in-use", "-o", tmp_path / "heap.pb.gz", input=json.dumps(window))
    listing = command(
        "go", "tool", "pprof", "-unit=B", "-list=leak", tmp_path / "heap.pb.gz"
    ).stdout
    assert re.search(rf"100000B +100000B +{LEAK}:", listing)


def test_stacks_are_below_the_open_span_in_threads_and_children(marked):
    windows, _ = profile_command(marked, "in_family", flags=[*FLAGS, "--follow-forks"])
    assert figures(windows, "^serve>leak") == tuple(2 * each for each in SERVED)
    assert figures(windows, "^serve") == figures(windows, "^serve>leak")


def test_patched_functions_are_the_spans_and_their_detours_are_no_frames(plain):
    windows, _ = profile_command(plain, flags=[*FLAGS, "--patch", "--func", "serve"], input="\n")
    assert figures(windows, "^serve>leak") == SERVED


def test_the_interposer_is_not_patched_with_everything_else(plain):
    windows, _ = profile_command(plain, flags=[*FLAGS, "--patch", "--func", "*:*"], input="\n")
    assert "interrupted" not in losses(windows) and under(windows, "serve>leak>malloc", "count") > 0


def test_small_blocks_are_estimated_and_the_sums_stay_exact(plain):
    windows, _ = profile_command(plain, "many", flags=FLAGS)
    churn, drip = figures(windows, "main>churn"), figures(windows, "main>drip")
    assert 1_000_000 <= under(windows, "^[^>]*", "allocations") < 1_000_020
    # 4,000 samples fall a quarter on one line, so five standard errors are 14%.
    assert drip == pytest.approx((250_000, 16e6, 16e6), rel=0.14)
    assert churn == pytest.approx((750_000, 48e6, 0), rel=0.05)
    assert lines_of(frames(windows[0], "drip"), amount="inUseBytes") == {DRIP: drip[2]}


def test_every_way_to_allocate_is_counted(plain):
    windows, _ = profile_command(plain, "every_way", flags=FLAGS)
    assert under(windows, "main>every_way", "inUseBytes") == 100 + 200 + 200 + 400 + 800
    assert under(windows, "every_way>[^>]*asprintf", "allocations") > 0


def test_stacks_that_are_too_deep_or_too_many_are_marked_and_counted(plain):
    windows, _ = profile_command(plain, "deep", flags=FLAGS)
    assert stacks(windows, "allocatedBytes")["[truncated]"] == 16384
    assert losses(windows) == {"deepStacks": 1}
    windows, _ = profile_command(plain, "branches", flags=FLAGS)
    cut = stacks(windows, "allocations")["[truncated]"]
    assert 0 < cut == 40_000 - under(windows, "main>branch", "allocations")
    assert losses(windows).keys() == {"deepStacks"}


def test_a_running_program_is_attached_to_and_its_lines_follow_each_window(plain, start, attach):
    libraries = f"{BUILD}/libspanbpf_alloc.so:{BUILD}/libspanbpf.so.1"
    subject = start(plain, env={**os.environ, "LD_PRELOAD": libraries}).reach_checkpoint()
    for _ in range(2):
        loader = attach(subject.pid, *FLAGS, "-w", "50ms")
        subject.step()
        loader.settle()
        subject.step()
        windows = loader.stop()
        assert under(windows, "serve>leak", "allocations") == 400
        assert lines_of(frames(windows[-1], "leak"), amount="inUseBytes")[LEAK] == 200_000
    loader = attach(start(plain).reach_checkpoint().pid, *FLAGS)
    loader.stop()
    assert "LD_PRELOAD=libspanbpf_alloc.so:libspanbpf.so.1" in loader.messages


def test_a_loader_that_wants_no_stacks_sees_none_of_anothers(marked, start, attach):
    subject = start(marked, env={**os.environ, "LD_PRELOAD": str(BUILD / "libspanbpf_alloc.so")})
    subject.reach_checkpoint()
    loaders = attach(subject.pid, *FLAGS), attach(subject.pid, "--alloc")
    subject.step()
    with_stacks, without = (loader.stop() for loader in loaders)
    assert figures(with_stacks, "^serve>leak") == figures(without, "^serve") == SERVED
    assert list(stacks(without)) == ["serve"]


def test_a_released_runtime_counts_and_says_why_it_has_no_stacks(released):
    windows, done = profile_command(released("leaks"), "every_function", flags=FLAGS)
    assert under(windows, "kept", "inUseBytes") == 101_013 and "is too old" in done.stderr


def test_a_library_that_bypasses_the_interposer_is_a_loss_and_dlopen_keeps_its_caller(plain):
    (plain.parent / "plugins").mkdir()
    command("cc", "-shared", "-xc", "/dev/null", "-o", plain.parent / "plugins" / "p.so")
    assert losses(profile_command(plain, "plugin", "p.so", flags=FLAGS)[0]) == {}
    windows, done = profile_command(plain, "plugin", "p.so", "deep", flags=FLAGS)
    assert losses(windows) == {"hiddenAllocations": 1} and "RTLD_DEEPBIND" in done.stderr
