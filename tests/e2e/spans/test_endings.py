"""Threads that end inside spans, spans before and after main, and very many of each thing."""

import pytest
from harness import AWKWARD, profile_command
from support import BUILD, losses, summed

ENDINGS = BUILD / "tests" / "endings"
AROUND_MAIN = {"construct": 1, "destruct": 1}


@pytest.mark.parametrize("way, threads", [("exits", 100_000), ("cancels", 2000)])
def test_spans_end_with_their_thread_however_many_there_are(way, threads):
    windows, _ = profile_command(ENDINGS, way, threads)
    assert summed(windows) == {**AROUND_MAIN, "worker": threads, "worker>job": threads}
    assert summed(windows, "kernelCount") == summed(windows) and losses(windows) == {}
    assert set(summed(windows, "open").values()) == {0}


def test_spans_in_thread_local_destructors_are_counted_and_use_up_no_shards():
    windows, _ = profile_command(ENDINGS, "destructors", 5000)
    assert summed(windows) == {**AROUND_MAIN, "worker": 10_000, "worker>job": 5000}
    assert losses(windows) == {}


def test_recursion_100000_deep_is_counted_or_a_counted_loss():
    windows, _ = profile_command("prlimit", "--stack=100000000", AWKWARD, "deep", 100_000)
    calls = summed(windows)
    assert calls["after"] == 1 and sum(path.endswith("descend") for path in calls) == 511
    assert losses(windows) == {"depth": 100_000 - 511}


def test_a_million_names_are_counted_or_a_counted_loss():
    windows, _ = profile_command(AWKWARD, "many_names", 1_000_000)
    calls = summed(windows)
    assert calls.pop("users") == calls.pop("users>static name") == 1
    assert sum(calls.values()) == 1_000_000 and losses(windows) == {"names": calls["users>[other]"]}
