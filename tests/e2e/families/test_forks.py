"""A family is one target: each child counts from its first span to its last, and never waits."""

import os
import signal

import pytest
from harness import AWKWARD, FORKING, Loader, checked, profile_command
from processes import eventually
from support import BUILD, SPANBPF, by_path, command, losses, summed
from timing import measured_time

FOLLOW = ["--follow-forks"]
RESTRICTED = BUILD / "tests" / "restricted"


def served(subject, loader):
    subject.step()
    subject.go()
    windows = loader.wait()
    assert subject.wait() == 0
    return windows


def assert_exact(windows, calls):
    assert summed(windows) == summed(windows, "kernelCount") == calls and losses(windows) == {}


@pytest.mark.parametrize("without_handlers", [0, 1])
def test_a_forked_child_adds_nothing_to_its_parent(without_handlers):
    windows, _ = profile_command(AWKWARD, "forks", without_handlers)
    assert summed(windows) == {"parent": 1, "parent>before": 1, "parent>after": 1}
    assert summed(windows, "kernelCount") == summed(windows) and losses(windows) == {}


def test_a_forked_child_can_be_attached_to_by_itself(start, attach):
    subject = start(AWKWARD, "daemonizes", 10)
    child = int(subject.read())
    subject.reach_checkpoint()
    loader = attach(child)
    subject.go()
    assert summed(loader.wait()) == {"service": 1, "service>work": 10}


@pytest.mark.parametrize("without_handlers", [0, 1])
def test_a_childs_spans_start_at_the_root_and_its_parents_are_counted_once(without_handlers):
    windows, _ = profile_command(AWKWARD, "forks", without_handlers, flags=FOLLOW)
    assert summed(windows) == {"parent": 1, "parent>before": 1, "parent>after": 1, "child": 1000}
    assert losses(windows) == {}


def test_a_span_that_is_open_across_a_fork_gets_none_of_the_childs_time():
    (window,), _ = profile_command(FORKING, "background_save", 200, flags=FOLLOW)
    assert_exact([window], {"bgsave": 1, "save": 1})
    parent, child = by_path(window)["bgsave"], by_path(window)["save"]
    assert parent["totalNanos"] == pytest.approx(parent["maxNanos"], abs=2) and not parent["open"]
    assert child["totalNanos"] >= 200e6


@pytest.mark.parametrize("flags", [[], ["--every-event"], ["--timing", "sampled"], ["--why"]])
def test_run_counts_every_short_child(flags):
    windows, _ = profile_command(FORKING, "per_request", 650, flags=[*FOLLOW, *flags], input="")
    assert_exact(windows, {"request": 650})


@pytest.mark.parametrize("multi_links", ["with", "without"])
def test_attach_counts_every_short_child_through_one_link(start, attach, monkeypatch, multi_links):
    if multi_links == "without":
        monkeypatch.setenv("SPANBPF_NO_MULTI_UPROBES", "1")
    subject = start(FORKING, "per_request", 650).reach_checkpoint()
    assert_exact(served(subject, attach(subject.pid, *FOLLOW)), {"request": 650})


def test_the_agent_counts_every_short_child(start, agent):
    subject = start(FORKING, "per_request", 650).reach_checkpoint()
    running = agent("-p", subject.pid).has(subject.pid)
    subject.step()
    running.settle()
    assert summed(running.windows()) == {"request": 650} and losses(running.windows()) == {}


def test_a_child_that_was_forked_without_handlers_is_counted(start, attach):
    subject = start(FORKING, "without_handlers", 100).reach_checkpoint()
    assert_exact(served(subject, attach(subject.pid, *FOLLOW)), {"request": 100})


def test_the_calls_of_a_bare_clone_are_a_counted_loss(start, attach):
    subject = start(FORKING, "cloning", 100).reach_checkpoint()
    windows = served(subject, attach(subject.pid, *FOLLOW))
    assert summed(windows) == {} and losses(windows) == {"threads": 100}


def test_only_the_loader_that_follows_forks_sees_a_daemons_children(start, attach):
    subject = start(FORKING, "daemon_per_request", 200)
    daemon = int(subject.read())
    subject.reach_checkpoint()
    alone, following = attach(daemon), attach(daemon, *FOLLOW)
    assert_exact(served(subject, following), {"request": 200})
    assert_exact(alone.wait(), {})


def test_children_neither_wait_for_a_stopped_loader_nor_lose_their_counts(start, attach):
    subject = start(FORKING, "per_request", 300).reach_checkpoint()
    loader = attach(subject.pid, *FOLLOW)
    loader.process.send_signal(signal.SIGSTOP)
    subject.step()
    loader.process.send_signal(signal.SIGCONT)
    subject.go()
    assert_exact(loader.wait(), {"request": 300})


def test_a_killed_child_keeps_its_counts_and_its_open_span_ends_with_it():
    (window,), _ = profile_command(FORKING, "killed_children", 50, flags=FOLLOW)
    assert_exact([window], {"request": 500, "doomed": 0})
    assert by_path(window)["doomed"]["open"] == 50
    with measured_time():
        assert by_path(window)["doomed"]["totalNanos"] < 50 * 1e6


def test_the_memory_of_dead_children_is_given_back(start, attach):
    subject = start(FORKING, "per_request", 3000).reach_checkpoint()
    loader = attach(subject.pid, *FOLLOW)
    subject.step()
    with open(f"/proc/{subject.pid}/maps", encoding="utf-8") as maps:
        pools = {line.split()[0] for line in maps if "memfd:spanbpf (" in line}

    def resident_bytes():
        files = (os.stat(f"/proc/{subject.pid}/map_files/{pool}") for pool in pools)
        return sum({file.st_ino: file.st_blocks * 512 for file in files}.values())

    # All 3,000 would hold 36 MiB.
    eventually(lambda: 0 < resident_bytes() < 8 << 20)
    subject.go()
    assert_exact(loader.wait(), {"request": 3000})


def test_a_child_that_overwrites_all_it_shares_cannot_harm_its_parent():
    windows, _ = profile_command(FORKING, "scribbling_child", 1000, flags=FOLLOW)
    calls = summed(windows)
    assert (calls["parent"], calls["parent>request"]) == (1, 2000)
    assert calls.get("later child", 0) + losses(windows).get("threads", 0) >= 10 or (
        "corruptArena" in losses(windows)
    )


def test_children_that_are_kept_apart_share_nothing_that_they_can_write(start):
    apart = {**os.environ, "SPANBPF_CHILDREN": "apart"}
    windows, _ = profile_command(FORKING, "scribbling_child", 1000, flags=FOLLOW, env=apart)
    assert summed(windows) == {"parent": 1, "parent>request": 2000, "later child": 10}


def test_the_kernels_columns_cover_short_children_too():
    windows, _ = profile_command(FORKING, "sleeping_children", 40, flags=[*FOLLOW, "--sched"])
    assert_exact(windows, {"nap": 40})
    assert summed(windows, "voluntarySwitches") == {"nap": 40}
    with measured_time():
        assert summed(windows, "blockedNanos")["nap"] >= 0.9 * 40 * 5e6


def test_attach_follows_the_workers_that_are_there_already(start, attach):
    subject = start(AWKWARD, "has_a_worker", 1000).reach_checkpoint()
    alone, following = attach(subject.pid), attach(subject.pid, "--follow-forks")
    subject.go()
    windows = following.wait()
    assert summed(windows) == {"work": 1000} and losses(windows) == {}
    assert summed(alone.wait()) == {}


def test_waiting_workers_show_their_own_spans_and_not_their_masters(start, attach):
    subject = start(FORKING, "prefork", 5).reach_checkpoint()
    (window,) = attach(subject.pid, *FOLLOW, "-d", "200ms").wait()
    assert summed([window], "open") == {"master": 1, "accept": 5}
    with measured_time():
        assert by_path(window)["accept"]["totalNanos"] == pytest.approx(
            5 * window["window"]["durationNanos"], rel=0.1
        )


def attach_under_limit(subject, processes, descriptors, *flags):
    """Returns the windows of all the work of a prefork server."""
    loader = Loader(subject.pid, [*FOLLOW, *flags], ["prlimit", f"--nofile={descriptors}"])
    processes.append(loader.process)
    return served(subject, loader)


def test_workers_take_none_of_the_loaders_descriptors(start, processes):
    subject = start(FORKING, "prefork", 300).reach_checkpoint()
    windows = attach_under_limit(subject, processes, 64)
    assert summed(windows) == {"master": 1, "accept": 300, "request": 30_000}
    assert losses(windows) == {}


@pytest.mark.parametrize("flags", [[], ["--sched"], ["--stacks", "19"]])
def test_100_workers_of_either_runtime_fit_in_1024_descriptors(start, processes, released, flags):
    for program in (FORKING, released("forking")):
        subject = start(program, "prefork", 100).reach_checkpoint()
        windows = attach_under_limit(subject, processes, 1024, *flags)
        calls = {path.split(">")[-1]: count for path, count in summed(windows).items()}
        assert calls["request"] == 10_000 and "missedProcesses" not in losses(windows)


def test_workers_that_get_no_descriptors_are_counted_and_explained(start, processes, released):
    subject = start(released("forking"), "prefork", 40).reach_checkpoint()
    windows = attach_under_limit(subject, processes, 128)
    # A worker that ends leaves its descriptors to one that is still running.
    missed, late = losses(windows)["missedProcesses"], losses(windows).get("lateAttach", 0)
    requests = summed(windows)["master>request"]
    assert 100 * (40 - missed - late) <= requests <= 100 * (40 - missed)


def test_each_short_child_of_a_released_runtime_that_attach_misses_is_counted(
    start, attach, released
):
    """There are more of them than the ring of events holds."""
    subject = start(released("awkward"), "forks_many", 8000).reach_checkpoint()
    loader = attach(subject.pid, *FOLLOW)
    loader.process.send_signal(signal.SIGSTOP)
    subject.step()
    loader.process.send_signal(signal.SIGCONT)
    subject.go()
    assert losses(loader.wait()) == {"missedProcesses": 8000}


def test_attach_follows_a_daemon_after_its_parents_have_gone(start, attach):
    subject = start(AWKWARD, "detaches", 1000).reach_checkpoint()
    loader = attach(subject.pid, *FOLLOW, "-w", "50ms")
    subject.step()
    assert subject.wait() == 0
    loader.settle()
    subject.go()
    windows = loader.wait()
    assert summed(windows) == {"work": 1000} and losses(windows) == {}


def test_where_stubs_are_forbidden_children_count_and_only_the_ledger_lacks_them(start, attach):
    subject = start(RESTRICTED, "no_stubs", FORKING, "per_request", 100).reach_checkpoint()
    loader = attach(subject.pid, *FOLLOW)
    windows = served(subject, loader)
    assert summed(windows) == {"request": 100} and losses(windows) == {}
    assert "missing from kernelCount" in loader.messages


@pytest.mark.parametrize("policy", ["no_stubs", "no_memfd"])
def test_under_such_a_policy_the_first_process_keeps_its_ledger(policy):
    windows, _ = profile_command(RESTRICTED, policy, AWKWARD, "forks", 0)
    assert_exact(windows, {"parent": 1, "parent>before": 1, "parent>after": 1})


def test_without_a_memfd_short_children_are_counted_or_reported():
    words = [RESTRICTED, "no_memfd", FORKING, "per_request", 100]
    windows, _ = profile_command(*words, flags=FOLLOW, input="")
    assert summed(windows).get("request", 0) + sum(losses(windows).values()) >= 100


def test_the_prefork_example_counts_what_it_says_it_served(tmp_path):
    output = tmp_path / "profile.json"
    example = BUILD / "examples" / "prefork_server"
    done = command(SPANBPF, "run", *FOLLOW, "-o", output, "--", example, 4, 2000)
    windows = checked(output.read_text())
    assert summed(windows)["request"] == int(done.stdout.split()[1]) == 2000
    assert losses(windows) == {}
