"""The agent finds its targets, follows them, keeps its schedule and reloads."""

import json
import os
import select
import shutil
import signal
import struct
import time

import pytest
from agents import WITH_ALLOC, requests
from harness import WORK, checked
from processes import eventually
from support import SPANBPF, command, error_of, losses, spanbpf, summed
from timing import measured_time


def in_one_piece(windows):
    """Numbered from 0, with no gap between them, and each adding up."""
    return checked("\n".join(map(json.dumps, windows)))


@pytest.mark.parametrize("flag", ["--process", "--exe"])
def test_counts_go_on_through_restarts_and_leave_other_programs_out(agent, service, program, flag):
    other = service(shutil.copy(program, program.parent / "other"))
    running = agent(flag, program if flag == "--exe" else program.name)
    running.says("waiting for a process")
    for _ in range(3):
        process = service()
        running.has(process.pid)
        process.do("requests", 100).process.kill()
        other.do("requests", 7)
    running.has(service().pid)
    assert running.calls() == requests(300)
    assert losses(running.windows()) == {"lateAttach": 4}
    assert running.metrics()("span_calls_total", target=program.name, path="request") == 300
    assert other.probes() == set()


def test_many_processes_make_one_tree_and_each_target_has_its_own(agent, service, program):
    first, second = (
        [service() for _ in range(5)],
        service(shutil.copy(program, f"{program}-with-a-long-name")),
    )
    running = agent(
        targets=[
            {"name": "many", "exe": str(program)},
            {"name": "long", "process": f"{program.name}-with-a-long-name"},
        ]
    )
    for process in [*first, second]:
        running.has(process.pid)
        process.do("requests", 10)
    assert summed(in_one_piece(running.settle("target=many"))) == requests(50)
    assert running.calls("target=long") == requests(10)
    assert losses(running.windows()) == {}
    eventually(lambda: running.metrics()("target_attached_processes", target="many") == 5)


@pytest.mark.parametrize("flag", ["-p", "--process"])
@pytest.mark.parametrize("forks_first", [False, True])
def test_a_forked_worker_is_followed_under_another_name(agent, service, program, flag, forks_first):
    master = service()
    worker = master.fork() if forks_first else None
    running = agent(flag, master.pid if flag == "-p" else program.name).has(master.pid)
    running.has(worker or master.do("requests", 0).fork())
    master.do("requests", 1000)
    assert running.calls() == requests(1000)
    assert set(losses(running.windows())) <= {"lateAttach"}


def test_a_pid_is_followed_through_exec_and_its_history_outlasts_it(agent, service):
    process = service()
    running = agent("-p", process.pid).has(process.pid)
    process.do("requests", 5).do("exec")
    eventually(lambda: losses(running.windows()).get("lateAttach"))
    process.do("requests", 6).process.terminate()
    running.says("its last process has ended")
    eventually(lambda: summed(running.windows()) == requests(11))
    assert running.reload() == "reloaded"


def test_an_exe_is_followed_through_a_link_that_a_deployment_moves(agent, service, program):
    link, old = program.parent / "current", service()
    link.symlink_to(program)
    running = agent("--exe", link).has(old.pid)
    link.unlink()
    link.symlink_to(shutil.copy(program, program.parent / "release2"))
    running.has(service(link).pid)


@pytest.mark.parametrize("spelling", [str, lambda directory: directory.name])
def test_a_process_that_joins_a_cgroup_becomes_its_target(agent, service, cgroup, spelling):
    directory = cgroup("pids", "pids.max", 100, "pids.max", 100)
    inside, outside = service(), service()
    running = agent("--cgroup", spelling(directory))
    running.says("waiting for a process")
    (directory / "cgroup.procs").write_text(str(inside.pid))
    running.has(inside.pid)
    inside.do("requests", 3)
    outside.do("requests", 100)
    assert running.calls() == requests(3)


def test_it_works_inside_a_pid_namespace(tmp_path, program):
    script = """
        "$0" agent --exe "$1" --dump-dir "$2" 2>"$2.log" & agent=$!
        until grep -q waiting "$2.log"; do sleep 0.05; done
        { until grep -q attached "$2.log"; do sleep 0.05; done; echo crash 6; } | "$1"
        until grep -q wrote "$2.log"; do sleep 0.05; done
        kill $agent; wait $agent
    """
    command(
        "unshare",
        "--pid",
        "--fork",
        "--kill-child",
        "--mount-proc",
        "sh",
        "-c",
        script,
        SPANBPF,
        program,
        tmp_path / "dumps",
    )
    (reason,) = (tmp_path / "dumps").glob("*/reason.json")
    assert json.loads(reason.read_text())["suspect"]["path"] == ["request", "decode"]


def test_a_process_without_spans_is_explained_and_a_missing_one_refused(agent, start):
    idle = start("sleep", "60")
    agent("-p", idle.pid).says(f"process {idle.pid} has no spans")
    idle.process.kill()
    idle.wait()
    assert "no process has PID" in error_of(
        spanbpf("agent", "-p", idle.pid, "--listen", ":0", status=1)
    )


def test_a_duty_cycle_detaches_between_its_turns(agent, service):
    process = service().do("serve")
    running = agent("-p", process.pid, "--duty", "600ms/1.5s", "-w", "10s").has(process.pid)
    for is_on in (False, True, False, True, False):
        eventually(lambda: (process.probes() != set()) == is_on)
    first, second, third = (
        each["window"]
        for each in eventually(lambda: running.windows()[2:] and running.windows())[:3]
    )
    for earlier, later in (first, second), (second, third):
        with measured_time():
            assert (
                later["startUnixNanos"] - earlier["startUnixNanos"] > 2 * later["durationNanos"] > 0
            )


def clock(offset):
    return time.strftime("%H:%M:%S", time.gmtime(time.time() + offset + 5.5 * 3600))


def test_the_times_of_day_are_local_and_may_go_round_the_clock(agent, service):
    process = service()
    options = {"env": {**os.environ, "TZ": "IST-5:30"}}
    # On for all but three seconds of the day, so that midnight is in it.
    running = agent(
        "-p", process.pid, "--start-time", clock(6), "--end-time", clock(3), options=options
    ).has(process.pid)
    eventually(lambda: process.probes() == set())
    process.do("requests", 100)
    eventually(lambda: running.metrics()("target_on") == 0)
    eventually(lambda: running.metrics()("target_attached_processes") == 1)
    process.do("requests", 2)
    assert running.calls() == requests(2)


def test_reloads_lose_no_window_and_no_call(agent, service, program):
    process, late = service(), service(shutil.copy(program, program.parent / "late"))
    targets = [{"name": "first", "pid": process.pid}]
    running = agent(targets=targets).has(process.pid)
    for window in ("100ms", "100ms", "50ms"):
        process.tell("slow_requests", 5)
        assert (
            running.reload(window=window, targets=targets + [{"name": "second", "pid": late.pid}])
            == "reloaded"
        )
        process.reach_checkpoint()
    running.has(late.pid)
    windows = in_one_piece(running.settle("target=first"))
    assert summed(windows) == requests(15) and losses(windows) == {}
    assert running.reload(targets=targets) == "reloaded"
    eventually(lambda: late.probes() == set())


def test_a_reload_can_add_columns_and_move_the_port(agent, service):
    process = service()
    running = agent("-p", process.pid).has(process.pid)
    old_url = running.url
    process.do("requests", 10)
    assert running.reload(collect={"sched": True}, listen="localhost:0") == "reloaded"
    assert running.url != old_url
    eventually(lambda: [lease.serial for lease in process.leases()] == [2])
    process.do("slow_requests", 2)
    windows = running.settle()
    assert summed(windows) == requests(12) and losses(windows) == {}
    assert [each["window"]["index"] for each in windows] == list(range(len(windows)))
    assert (
        running.metrics()("span_sched_seconds_total", path="request;store", state="blocked")
        >= 0.059
    )


@pytest.mark.parametrize(
    "line, hint",
    [
        ("window: soon", "line 3: window: 'soon' is not a duration"),
        ("push: ftp://127.0.0.1", "line 3: url: that is not an http or https URL"),
        ("targets: [{pid: 2147483647}]", "line 3: targets: no process has PID"),
        ("run_as: daemon", "line 3: run_as: that cannot change"),
        ("\twindow: 1s", "line 3: found"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_the_old_settings_stay(agent, service, line, hint):
    process = service()
    running = agent("-p", process.pid).has(process.pid)
    assert hint in running.reload(
        f"listen: {{address: '127.0.0.1:0'}}\nstate_directory: {running.dumps.parent}\n{line}\n"
    )
    process.do("requests", 4)
    assert summed(in_one_piece(running.settle())) == requests(4)
    eventually(lambda: running.metrics()("agent_reloads_total", outcome="refused") == 1)


def test_a_killed_agent_leaves_its_target_idle_and_nothing_running(agent, service):
    process = service()
    running = agent("-p", process.pid).has(process.pid)
    running.get("/metrics")
    network = os.pidfd_open(running.network_pid())
    running.process.kill()
    running.process.wait()
    eventually(lambda: process.do("requests", 1).is_idle())
    assert select.select([network], [], [], 30)[0]
    os.close(network)


def test_the_networks_side_is_started_again_and_windows_that_it_missed_are_counted(agent, service):
    process = service().do("serve")
    running = agent("-p", process.pid, window="20ms").has(process.pid)
    running.settle()
    os.kill(running.network_pid(), signal.SIGKILL)
    indexes = running.says("starting another") and [
        each["window"]["index"] for each in running.settle()
    ]
    metrics = running.metrics()
    assert metrics("agent_network_restarts_total") == 1
    assert indexes[0] == 0
    assert 0 < metrics("agent_lost_windows_total") <= indexes[-1] + 1 - len(indexes)


def test_the_paths_of_processes_that_are_gone_are_forgotten(agent, service, program):
    steady = service()
    running = agent("--exe", program).has(steady.pid)
    steady.do("requests", 1)
    running.settle()
    for _ in range(2):
        process = service()
        running.has(process.pid)
        process.do("fresh_paths", 2500).process.kill()
    eventually(lambda: [lease.serial for lease in steady.leases()] == [2])
    steady.do("requests", 1)
    calls = running.calls()
    assert calls["request"] == 2 and sum(calls.values()) == 6 + 2 * 2501
    assert losses(running.windows()) == {"lateAttach": 2}


def test_no_call_is_dropped_or_counted_twice_while_sessions_are_renewed(agent, start):
    subject = start(WORK, "batches", 20_000).reach_checkpoint()
    running = agent("-p", subject.pid, window="1s").has(subject.pid)
    batches = 0
    for serial, sched in enumerate([True, False, True], start=2):
        running.file.write_text(json.dumps({**running.settings, "collect": {"sched": sched}}))
        running.process.send_signal(signal.SIGHUP)
        while [lease.serial for lease in subject.leases()] != [serial]:
            subject.step()
            batches += 1
    windows = running.settle()
    assert summed(windows)["loop>request"] == 20_000 * batches and losses(windows) == {}


def test_what_another_loader_asked_of_a_released_runtime_ends_with_that_loader(
    agent, service, attach, released
):
    process = service(released("service"), env=WITH_ALLOC)
    running = agent("-p", process.pid).has(process.pid)

    with open(f"/proc/{process.pid}/maps", encoding="utf-8") as maps:
        arena = next(int(line.split("-")[0], 16) for line in maps if "memfd:spanbpf" in line)

    def asked():
        """long_call_cycles and alloc_generation, from the arena's control block."""
        with open(f"/proc/{process.pid}/mem", "rb", buffering=0) as memory:
            memory.seek(arena + 65536 + 48)
            return struct.unpack("<2Q", memory.read(16))

    loader = attach(process.pid, "--sched", "--alloc")
    running.settle()
    assert all(asked())
    loader.stop()
    eventually(lambda: not any(asked()))
