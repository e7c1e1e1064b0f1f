"""The limits on paths, names and labels follow what is alive."""

import time

from harness import profile_command
from support import BUILD, by_path, losses, spanbpf, summed

TURNOVER = BUILD / "tests" / "turnover"
NAMES_MAX = 16_384


def assert_generation(windows, step):
    calls = {path for path, count in summed(windows).items() if count}
    assert calls == {
        *(f"request {{tenant={1000 * step + tenant}}}" for tenant in range(256)),
        *(f"job {100_000 * step + job}" for job in range(NAMES_MAX)),
        "request {tenant=[other]}",
        "[other]",
    }
    assert losses(windows) == {"labels": 1, "names": 1}


def test_short_threads_with_more_paths_than_the_limit_lose_nothing():
    done = spanbpf("run", "-f", "tsv", "--", TURNOVER, "short_threads", 130)
    counts = [int(line.split("\t")[6]) for line in done.stdout.splitlines()[1:]]
    assert sum(counts) == len(counts) == 130 * 2001
    # A kernel that is short of memory for a moment refuses some of the ledger's entries.
    warnings = [line for line in done.stderr.splitlines() if "warning" in line]
    assert all(line.endswith("(kernelMapFull)") for line in warnings)


def test_a_later_attach_has_the_whole_of_each_limit(start, attach):
    subject = start(TURNOVER, "generations", NAMES_MAX).reach_checkpoint()
    for step in range(2):
        loader = attach(subject.pid)
        subject.step()
        assert_generation(loader.stop(), step)


def test_names_and_values_that_have_gone_out_of_use_make_room_in_a_later_window(start, attach):
    subject = start(TURNOVER, "generations", 10).reach_checkpoint()
    loader = attach(subject.pid, "-w", "200ms")
    subject.step()
    time.sleep(1.5)
    loader.settle()
    subject.step()
    calls = summed(loader.stop())
    assert all(calls[f"request {{tenant={tenant}}}"] == 1 for tenant in range(1000, 1256))


def test_labels_have_a_limit_and_a_loss_of_their_own():
    windows, _ = profile_command(TURNOVER, "labels_after_names", NAMES_MAX + 5)
    assert losses(windows) == {"names": 5, "labels": 300 - 256}


def test_a_call_that_is_open_while_its_thread_changes_arenas_stays_one_call():
    (window,), _ = profile_command(TURNOVER, "growing", 10_000)
    outer = by_path(window)["outer"]
    assert (outer["count"], outer["kernelCount"], outer["open"]) == (1, 1, 0)
    assert 20e6 <= outer["maxNanos"] and abs(outer["totalNanos"] - outer["maxNanos"]) < 1000
    assert str(outer["slowest"][0]["id"]) == "7" and losses([window]) == {}
