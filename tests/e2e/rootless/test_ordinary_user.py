"""Every command as `nobody`, on that user's own processes."""

import os
import pathlib
import re
import signal

import agents
import pytest
from harness import CAUSES, FORKING, LABELLED, LEAKS, NOTICE, WORK, profile_command, requests
from processes import eventually
from support import BUILD, by_path, command, losses, summed
from test_top import Screen, rows
from timing import measured_time
from users import AS_NOBODY

CONTAINER = [BUILD / "tests" / "without_bpf"]


def assert_exact(windows, calls):
    assert summed(windows) == calls and losses(windows) == {}
    assert not any("kernelCount" in span for window in windows for span in window["spans"])


@pytest.fixture
def under_yama(tmp_path):
    """Gives a loader what ptrace_scope 1 gives it on any kernel: no access to /proc/PID/mem."""
    (tmp_path / "denied").touch(0)
    script = 'mount --bind "$0" "/proc/$1/mem" && shift && exec "$@"'
    return lambda pid: ["unshare", "--mount", "sh", "-c", script, tmp_path / "denied", pid]


@pytest.mark.parametrize("wrapper", [[], CONTAINER])
def test_run_counts_exactly_and_says_in_one_line_what_root_would_add(home, wrapper):
    windows, done = home.profile(WORK, "threads", 2000, wrapper=wrapper, flags=["-w", "3ms"])
    assert_exact(windows, requests(16_000))
    assert re.fullmatch(f"{NOTICE}.*root would add.*\n", done.stderr)


def test_root_can_ask_for_it_and_is_told_nothing():
    windows, done = profile_command(WORK, "quick", 1000, flags=["--no-bpf"])
    assert_exact(windows, requests(1000))
    assert done.stderr == ""


def test_times_are_those_of_the_programs_own_clock(home):
    (window,), done = home.profile(WORK, "long_span", 100, input="\n")
    with measured_time():
        assert (
            100e6 <= by_path(window)["flush"]["totalNanos"] <= int(done.stdout.split()[1]) * 1.001
        )


@pytest.mark.parametrize("limit", ["none", "container", "yama"])
def test_attach_counts_exactly_and_leaves_the_program_idle(
    start_own, attach_own, under_yama, limit
):
    subject = start_own(WORK, "batches", 1000).reach_checkpoint()
    wrapper = {"none": [], "container": CONTAINER, "yama": under_yama(subject.pid)}[limit]
    for _ in range(2):
        loader = attach_own(subject.pid, wrapper=wrapper)
        subject.step()
        subject.step()
        assert_exact(loader.stop(), {"loop": 0, **requests(2000, "loop>")})
        subject.step()
        assert loader.messages.startswith(NOTICE) and subject.is_idle()


def test_under_yama_threads_that_start_later_are_counted(start_own, attach_own, under_yama):
    subject = start_own(WORK, "threads", 1000).reach_checkpoint()
    loader = attach_own(subject.pid, wrapper=under_yama(subject.pid))
    subject.step()
    assert_exact(loader.stop(), requests(8000))


def test_under_yama_a_killed_loader_leaves_the_program_idle(start_own, attach_own, under_yama):
    subject = start_own(WORK, "busy", 1).reach_checkpoint()
    loader = attach_own(subject.pid, "-w", "50ms", wrapper=under_yama(subject.pid))
    loader.until(lambda windows: summed(windows).get("loop>request"))
    loader.process.send_signal(signal.SIGKILL)
    eventually(subject.is_idle)


def test_it_composes_with_roots_loader(start_own, attach_own, attach):
    subject = start_own(WORK, "batches", 1000).reach_checkpoint()
    own = attach_own(subject.pid)
    subject.step()
    roots = attach(subject.pid)
    subject.step()
    assert_exact(own.stop(), {"loop": 0, **requests(2000, "loop>")})
    subject.step()
    windows = roots.stop()
    assert summed(windows) == {"loop": 0, **requests(2000, "loop>")} and losses(windows) == {}


def test_run_counts_every_short_child_and_each_program_of_a_script(home):
    windows, _ = home.profile(FORKING, "per_request", 650, flags=["--follow-forks"], input="")
    assert_exact(windows, {"request": 650})
    windows, _ = home.profile("/bin/sh", "-c", '"$0" quick 3; "$0" quick 4', home.copy(WORK))
    assert_exact(windows, requests(7))


@pytest.mark.parametrize("limit", ["none", "yama"])
def test_attach_counts_every_short_child(start_own, attach_own, under_yama, limit):
    subject = start_own(FORKING, "per_request", 650).reach_checkpoint()
    wrapper = under_yama(subject.pid) if limit == "yama" else []
    loader = attach_own(subject.pid, "--follow-forks", wrapper=wrapper)
    subject.step()
    assert_exact(loader.stop(), {"request": 650})


def test_compiler_hooks_labels_and_allocations_are_as_with_root(home, unmarked):
    for words, flags, field in (
        ([unmarked("gcc", "-finstrument-functions"), "calls", 200], ["--include", "f_*"], "count"),
        ([LABELLED, "routes", 400], [], "count"),
        ([LEAKS, "drip", 1], ["--alloc"], "allocatedBytes"),
    ):
        own, roots = (run(*words, flags=flags)[0] for run in (home.profile, profile_command))
        assert summed(own, field) == summed(roots, field) != {} and losses(own) == {}


@pytest.mark.parametrize("wrapper", [[], CONTAINER])
def test_a_slow_call_has_its_id_labels_and_children(home, wrapper):
    windows, _ = home.profile(CAUSES, "requests", 3, flags=["--slow", "40ms"], wrapper=wrapper)
    calls = [call for window in windows for call in window.get("slowCalls", [])]
    calls = [
        call for call in calls if call["path"] == ["request"] and call["id"] in (100, 200, 300)
    ]
    assert len(calls) == 3 and losses(windows) == {}
    for call in calls:
        assert call["labels"] == {"route": "/even"}
        assert sum(step["count"] for step in call["steps"] if step["path"][-1] == "row") == 3


def test_top_shows_the_tree(home, start_own):
    subject = start_own(WORK, "busy", 1).reach_checkpoint()
    screen = Screen(
        home.directory, *AS_NOBODY, home.loader, "top", "-p", subject.pid, "-w", "100ms"
    )
    try:
        screen.until(lambda text: "token" in rows(text))
    finally:
        screen.tmux("kill-server")


def test_the_agent_finds_a_service_and_serves_it(home, agent, program):
    service = agents.Service(home.copy(program), user=65534, group=65534, extra_groups=[])
    try:
        options = {"prefix": AS_NOBODY, "loader": home.loader, "directory": home.directory}
        running = agent("--process", program.name, options=options)
        running.has(service.pid)
        service.do("requests", 50)
        assert_exact(running.settle(), agents.requests(50))
        assert running.metrics()("span_calls_total") == 150
        assert running.messages.count(NOTICE) == 1
    finally:
        service.process.kill()
        service.wait()


def test_one_user_neither_reads_nor_switches_anothers_process(home, start):
    subject = start(home.copy(WORK), "batches", 1, user=4242, group=4242).reach_checkpoint()
    done = home.spanbpf("attach", "-p", subject.pid, "-d", "1s", status=1)
    assert done.stdout == "" and "sudo" in done.stderr.splitlines()[-1]
    files = list(pathlib.Path(f"/proc/{subject.pid}/fd").iterdir())
    assert sum("spanbpf" in os.readlink(file) for file in files) == 3
    for file in files:
        command(*AS_NOBODY, "head", "-c1", file, status=1)
    assert subject.is_idle() and not subject.leases()


def test_a_program_that_keeps_no_descriptors_is_left_to_root(home, start_own, attach):
    environment = {**os.environ, "SPANBPF_DESCRIPTORS": "none"}
    subject = start_own(WORK, "batches", 10, env=environment).reach_checkpoint()
    assert sorted(os.listdir(f"/proc/{subject.pid}/fd")) == ["0", "1", "2"]
    assert "descriptor" in home.spanbpf("attach", "-p", subject.pid, status=1).stderr
    loader = attach(subject.pid)
    subject.step()
    assert summed(loader.stop())["loop>request"] == 10


@pytest.mark.parametrize("flags", [["--func", "main"], ["--every-event"]])
def test_what_needs_root_says_so(home, flags):
    done = home.spanbpf("run", *flags, "--", home.copy(WORK), "quick", 1, status=1)
    assert re.fullmatch(f"spanbpf: {flags[0]} needs BPF.*sudo.*\n", done.stderr)


def test_doctor_has_a_table_of_what_works_as_this_user(home):
    table = home.spanbpf("doctor").stdout.partition("As this user:")[2]
    assert re.search(r"yes +run, attach, top and agent", table) and re.search("yes +--sched", table)
    assert re.search(r"no +--func.*needs root", table)
    table = home.spanbpf("doctor", wrapper=CONTAINER).stdout.partition("As this user:")[2]
    assert re.search(r"no +--sched.*needs root", table)
