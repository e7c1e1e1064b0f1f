"""Triggers and deaths, and the dumps and reports that follow."""

import json
import os
import signal
import time

import pytest
from agents import WITH_ALLOC, requests
from processes import eventually
from receivers import Receiver
from support import by_path, parse_windows, spanbpf, summed
from timing import measured_time

QUICK = {"interval": "100ms", "burst": "500ms"}


def rule(watch, **more):
    return {"watch": watch, "warm_up": "300ms", **more}


def windows_in(directory, name):
    return parse_windows((directory / name).read_text())


def limit_memory(cgroup, mebibytes):
    directory = cgroup(
        "memory", "memory.limit_in_bytes", mebibytes << 20, "memory.max", mebibytes << 20
    )
    for name in ("memory.swappiness", "memory.swap.max"):
        if (directory / name).exists():
            (directory / name).write_text("0")
    return directory


def test_a_service_leaks_until_it_is_killed_and_each_dump_names_the_guilty_span(
    agent, service, cgroup, receive
):
    hook, process = receive(Receiver), service(env=WITH_ALLOC)
    (limit_memory(cgroup, 128) / "cgroup.procs").write_text(str(process.pid))
    hook.script = [503]
    running = agent(
        "-p",
        process.pid,
        "--alloc",
        triggers=[rule("rss", abs="25%")],
        dumps={**QUICK, "webhook": hook.url + "/hook"},
    ).has(process.pid)
    process.do("leak", 32)
    assert process.wait() == -signal.SIGKILL
    (warned, warning), (died, death) = sorted((running.dump(1), running.dump(2)))
    assert (warning["rule"], warning["by"], warning["limit"], warning["pid"]) == (
        "rss",
        "abs",
        128 << 20,
        process.pid,
    )
    assert warning["value"] > 32 << 20
    # The service leaks 32 MiB a second.
    seconds_to_notice = warning["value"] / (32 << 20) - 1
    with measured_time():
        assert seconds_to_notice < 1
    assert (death["rule"], death["signal"]) == ("oom", 9)
    assert warning["suspect"]["path"] == death["suspect"]["path"] == ["request", "cache_insert"]
    before, (burst,) = windows_in(warned, "before.json"), windows_in(warned, "burst.json")
    assert before[0]["window"]["index"] == 0 and len(before) > 3
    assert (
        before[-1]["window"]["startUnixNanos"]
        < warning["unixNanos"]
        < burst["window"]["startUnixNanos"]
    )
    assert {"samples", "minorFaults", "inUseBytes", "blockedNanos"} <= set(
        by_path(burst)["request"]
    )
    # A window may end while the kernel is still freeing the process's memory.
    last = [window for window in windows_in(died, "before.json") if window["spans"]][-1]
    assert by_path(last)["request>cache_insert"]["inUseBytes"] > 110 << 20
    assert (
        "cache_insert"
        in spanbpf("format", died / "before.json", "-f", "folded", "-m", "in-use").stdout
    )
    eventually(lambda: running.metrics()("reports_total", outcome="sent") == 2)
    reports = sorted(
        (json.loads(request.body) for request in hook.requests[1:]), key=lambda each: each["dump"]
    )
    assert [(each["dump"], each["suspect"]) for each in reports] == [
        (str(warned), warning["suspect"]),
        (str(died), death["suspect"]),
    ]


def test_without_the_interposer_the_bursts_page_faults_name_the_leak(agent, service):
    process = service()
    running = agent(
        "-p", process.pid, triggers=[rule("rss", min="8MiB", diff="50%")], dumps=QUICK
    ).has(process.pid)
    time.sleep(0.5)
    process.do("leak", 16)
    _, reason = running.dump()
    assert reason["by"] == "diff" and reason["value"] > max(8 << 20, 1.5 * reason["mean"])
    assert reason["suspect"]["path"] == ["request", "cache_insert"]


def test_cpu_is_a_share_of_the_cgroups_quota_over_all_its_processes(
    agent, service, program, cgroup
):
    directory, pair = (
        cgroup("cpu", "cpu.cfs_quota_us", 40000, "cpu.max", "40000 100000"),
        (service(), service()),
    )
    for process in pair:
        (directory / "cgroup.procs").write_text(str(process.pid))
    running = agent(
        "--exe",
        program,
        "--trigger",
        "watch: cpu, abs: 75%, warm_up: 0",
        dumps={**QUICK, "interval": "500ms"},
    )
    for process in pair:
        running.has(process.pid)
    for process in pair:
        process.do("serve").do("burn", 5000)
    _, reason = running.dump()
    assert reason["limit"] == 0.4
    with measured_time():
        assert 0.3 < reason["value"] < 0.55
    assert reason["suspect"]["path"] == ["batch", "compress"] and reason["findings"]


def test_threads_are_a_share_of_the_cgroups_limit(agent, service, cgroup):
    process = service()
    (cgroup("pids", "pids.max", 40, "pids.max", 40) / "cgroup.procs").write_text(str(process.pid))
    running = agent(
        "-p", process.pid, triggers=[rule("threads", abs="50%")], dumps={**QUICK, "burst": 0}
    ).has(process.pid)
    process.do("hang", 19)
    time.sleep(0.8)
    assert running.finished_dumps() == []
    process.do("hang", 1)
    directory, reason = running.dump()
    assert (reason["value"], reason["suspect"]["path"]) == (21, ["job", "connect", "resolve"])
    assert sorted(os.listdir(directory)) == ["before.json", "reason.json"]


def test_a_p99_fires_once_and_then_cools_down(agent, service):
    process = service()
    running = agent(
        "-p",
        process.pid,
        triggers=[rule("p99", name="slow-store", span="request.store", min="25ms", diff="300%")],
        dumps={"burst": 0},
    ).has(process.pid)
    for _ in range(3):
        process.do("requests", 200)
        running.settle()
    process.do("slow_requests", 20)
    directory, reason = running.dump()
    assert (reason["rule"], reason["suspect"]["path"]) == ("slow-store", ["request", "store"])
    with measured_time():
        assert reason["value"] > 28e6
    assert summed(windows_in(directory, "before.json"))["request"] > 600
    running.reload()
    running.settle()
    assert running.finished_dumps() == [directory]


def test_an_open_spans_age_fires_and_the_command_gets_the_dump_with_no_shell(
    agent, service, tmp_path
):
    process, script = service(), tmp_path / "tell me"
    script.write_text(
        '#!/bin/sh\n{ printf "%s\\n" "$@" "$SPANBPF_RULE" "${SECRET:-none}"; cat; } > "$0.new" && mv "$0.new" "$0.out"\n'
    )
    script.chmod(0o755)
    dumps = {"burst": 0, "command": [str(script), "$(touch x); *"]}
    running = agent(
        "-p",
        process.pid,
        triggers=[rule("age", span="conn*", abs="500ms")],
        dumps=dumps,
        options={"env": {**os.environ, "SECRET": "kept"}},
    ).has(process.pid)
    process.do("hang", 1)
    directory, reason = running.dump()
    assert reason["value"] > 500e6 and reason["suspect"]["path"] == ["job", "connect"]
    eventually((tmp_path / "tell me.out").exists)
    *words, report = (tmp_path / "tell me.out").read_text().splitlines()
    assert (
        words == ["$(touch x); *", str(directory), "age", "none"]
        and json.loads(report)["text"] == reason["text"]
    )


def test_a_command_that_hangs_is_ended_and_counted(agent, service):
    process = service()
    running = agent(
        "-p",
        process.pid,
        dumps={"command": ["tail", "-f", "/dev/null", "{dump}"], "command_timeout": "300ms"},
    ).has(process.pid)
    process.process.kill()
    running.says("tail was killed by signal 9")
    eventually(lambda: running.metrics()("command_failures_total") == 1)


def test_above_the_cpu_ceiling_a_dump_waits_and_has_no_burst(agent, service):
    process = service()
    share = 100 / os.cpu_count()
    running = agent(
        "-p",
        process.pid,
        triggers=[rule("cpu", abs=f"{share / 4}%", warm_up=0)],
        dumps={"interval": "300ms", "cpu_ceiling": share / 5},
    ).has(process.pid)
    started = time.time_ns()
    process.do("burn", 2000)
    directory, reason = running.dump()
    with measured_time():
        assert (
            reason["unixNanos"] < started + 1.5e9
            and (directory / "before.json").stat().st_mtime_ns > started + 1.9e9
        )
    assert "ceiling" in reason["noBurst"] and not (directory / "burst.json").exists()


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGABRT])
def test_a_crash_names_the_span_of_the_thread_at_fault(agent, service, number):
    process = service()
    running = agent("-p", process.pid, window="1h", dumps={}).has(process.pid)
    process.do("hang", 2).do("requests", 3).tell("crash", int(number))
    directory, reason = running.dump()
    assert (reason["rule"], reason["signal"], reason["tid"]) == ("crash", number, process.pid)
    assert reason["suspect"]["path"] == ["request", "decode"]
    assert requests(3).items() <= summed(windows_in(directory, "before.json")).items()


def test_an_orderly_end_is_no_crash_and_a_crash_loop_is_one_dump(agent, service, program):
    running = agent("--exe", program, dumps={"crash_cool_down": "1h"})
    for end in ("terminate", None, "kill", "kill", "kill"):
        process = service()
        running.has(process.pid)
        if end:
            getattr(process.process, end)()
        else:
            process.tell("an order that makes it exit with status 1")
        process.wait()
    eventually(lambda: running.metrics()("dumps_total", outcome="skipped") == 2)
    assert running.dump()[1]["signal"] == 9 and len(running.finished_dumps()) == 1


def test_dumps_are_rotated_by_size_and_age_and_other_files_are_left(
    agent, service, program, tmp_path
):
    dumps = tmp_path / "state" / "dumps"
    for name in ("20200101T000000.000Z-old-crash-1", ".20200101T000000.000Z-half-crash-1", "notes"):
        (dumps / name).mkdir(parents=True)
        (dumps / name / "reason.json").write_text("{}")
        os.utime(dumps / name, (0, 0))
    running = agent(
        "--exe",
        program,
        window="1h",
        dumps={"crash_cool_down": 0, "max_size": "100KiB", "before": "1ms"},
    )
    eventually(lambda: os.listdir(dumps) == ["notes"])
    made = []
    for number in range(1, 6):
        process = service()
        running.has(process.pid)
        process.do("paths", 100).process.kill()
        made.append(running.dump(number)[0])
    sizes = [
        sum(file.stat().st_size for file in each.iterdir()) for each in running.finished_dumps()
    ]
    assert (
        running.finished_dumps() == made[-len(sizes) :]
        and 102400 - sizes[0] * 1.1 < sum(sizes) <= 102400
    )


def test_a_dump_appears_whole_and_stopping_cuts_its_burst_short(agent, service):
    process = service().do("serve")
    running = agent(
        "-p", process.pid, triggers=[rule("threads", abs=1)], dumps={**QUICK, "burst": "1h"}
    ).has(process.pid)
    eventually(lambda: "slow" in process.probes())
    assert running.finished_dumps() == []
    running.stop()
    (directory,) = running.dumps.iterdir()
    assert sorted(os.listdir(directory)) == ["before.json", "burst.json", "reason.json"]


def test_a_full_disk_leaves_no_part_of_a_dump_and_the_report_says_so(
    small_disk, agent, service, program, receive
):
    hook = receive(Receiver)
    running = agent(
        "--exe",
        program,
        window="1h",
        dumps={"webhook": hook.url, "crash_cool_down": 0, "before": "1ms"},
    )
    process = service()
    running.has(process.pid)
    process.do("paths", 5000).tell("crash", 6)
    report = json.loads(eventually(lambda: hook.requests)[0].body)
    assert (
        "No space left" in report["error"]
        and "dump" not in report
        and report["suspect"]["path"] == ["request", "decode"]
    )
    assert os.listdir(running.dumps) == []
    eventually(lambda: running.metrics()("dumps_total", outcome="failed") == 1)
    process = service()
    running.has(process.pid)
    process.process.kill()
    assert running.dump()[1]["pid"] == process.pid
