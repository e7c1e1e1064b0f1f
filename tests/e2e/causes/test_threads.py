"""--per-thread, and selecting while collecting."""

import os

import pytest
from harness import WORK, profile_command, requests
from support import by_path, losses, parse_windows, spanbpf, summed


def by_thread(windows):
    threads = {}
    for path, calls in summed(windows).items():
        thread, _, rest = path.partition(">")
        if rest:
            threads.setdefault(thread, {})[rest] = calls
    return threads


@pytest.mark.parametrize("flags", [[], ["--every-event"]])
def test_short_threads_that_follow_each_other_are_kept_apart(flags):
    windows, _ = profile_command(WORK, "short_threads", 300, flags=["--per-thread", *flags])
    assert list(by_thread(windows).values()) == [requests(2)] * 300
    assert losses(windows) == {}


def test_live_threads_have_their_ids_and_names_and_add_up(start, attach):
    subject = start(WORK, "in_flight", 5).reach_checkpoint()
    (hung,) = set(os.listdir(f"/proc/{subject.pid}/task")) - {str(subject.pid)}
    loader = attach(subject.pid, "--per-thread")
    subject.step()
    (window,) = loader.stop()
    assert by_thread([window]) == {
        f"[thread {subject.pid} work]": {
            "loop": 0,
            "loop>in flight": 1,
            **requests(5, "loop>in flight>"),
        },
        f"[thread {hung} work]": {"worker": 0, "worker>table 7": 0, "worker>table 7>lock": 0},
    }
    thread, worker = (by_path(window)[f"[thread {hung} work]{rest}"] for rest in ("", ">worker"))
    assert (thread["netNanos"], thread["exclusiveNanos"]) == (worker["netNanos"], 0) and worker[
        "netNanos"
    ] > 0


def test_threads_in_another_pid_namespace_are_named():
    words = ["unshare", "--pid", "--fork", WORK, "unhurried", 60]
    windows, _ = profile_command(*words, flags=["--per-thread"])
    assert by_thread(windows) == {"[thread 1 work]": {"tick": 60}}


def test_paths_can_be_selected_while_collecting():
    done = spanbpf("run", "--per-thread", "--focus", "parse", "--", WORK, "short_threads", 10)
    assert summed(parse_windows(done.stdout)) == {"parse": 20, "parse>token": 20}
