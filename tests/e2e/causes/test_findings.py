"""What --why says of services with a planted cause. Findings rank measured times."""

import json
import os
import pathlib
import re
import tempfile

import pytest
from harness import profile_command
from processes import descriptor_infos, eventually
from support import BUILD, error_of, losses, spanbpf, summed
from timing import measured_time, stolen_nanos

PLANTED = BUILD / "tests" / "planted"
THREAD = r"\(PID \d+, thread ID, id 70\d\d\)"
FLUSH = rf"blocked in NAME, behind flush in clock_nanosleep {THREAD}"
# For each scenario, its cause in the JSON and its words. ID stands for the culprit's thread.
CAUSES = {
    "busy_thread": ("cpuTaken", rf"waiting for a CPU, taken by compact {THREAD}"),
    "unmarked_thread": ("cpuTaken", r"waiting for a CPU, taken by .*, thread ID named scrubber\)"),
    "busy_process": ("cpuTaken", r"waiting for a CPU, taken by process neighbour \(PID ID\)"),
    "herd": ("cpuTaken", r"waiting for a CPU, taken by refresh "),
    "mutex": ("thread", FLUSH),
    "rwlock": ("thread", FLUSH),
    "condition": ("thread", FLUSH),
    "library_spinlock": ("spinning", r"spinning on a lock in NAME, at .*pthread_spin_lock"),
    "own_spinlock": ("spinning", r"spinning on a lock in NAME, at .*enter_gate"),
    "file_lock": ("process", r"blocked in NAME in flock, behind process backup \(PID ID\)"),
    "slow_server": ("process", r"blocked in NAME in read, behind process database \(PID ID\)"),
    "rare_span": ("cpu", r"on a CPU, mostly in NAME > resize"),
    "rare_function": ("cpu", r"on a CPU, running rebuild_index > hash_keys, which ordinary calls"),
    "large_input": ("cpu", r"on a CPU, running .*parse_body > hash_keys, for longer than ordinary"),
    "fresh_pages": (
        "minorFaults",
        r"in minor page faults \([\d.]+m?s\), in NAME, at .*touch_pages",
    ),
    "cold_file": ("majorFaults", r"in major page faults \([\d.]+m?s\), in NAME"),
    "slow_disk": ("blocked", r"blocked in NAME in fdatasync"),
    "mmap_lock": ("thread", r"blocked in NAME in m(un)?map, behind protect "),
}
NO_FINDING = {"text": "", "cause": "", "share": 0}


@pytest.fixture(autouse=True)
def on_a_disk(monkeypatch):
    """/tmp may be in memory."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        monkeypatch.chdir(directory)
        yield


def findings(text):
    return "\n".join(re.findall(r"^\d\. (.*)", text, re.MULTILINE))


def first_of(window, span):
    return next((each for each in window["findings"] if each["span"] == span), NO_FINDING)


def explain(scenario, size=4, why="--why=light", flags=(), **variables):
    """Returns the only window, and the finished command."""
    words = [f"{name}={value}" for name, value in variables.items()]
    (window,), done = profile_command("env", *words, PLANTED, scenario, size, flags=[why, *flags])
    return window, done


def wanted(scenario, name, done):
    words = CAUSES[scenario][1].replace("NAME", name).replace(" ID", " " + done.stdout.strip())
    return rf"{name}: .*?\): \d+% {words}"


@pytest.mark.native
@pytest.mark.parametrize("why, name", [("--why", "request"), ("--why=light", "GET /cart")])
@pytest.mark.parametrize("scenario", CAUSES)
def test_the_cause_its_culprit_and_the_gain_are_named_and_saved(scenario, why, name):
    window, done = explain(scenario, why=why, NAME=name)
    assert summed([window])[name] == 1000 and losses([window]) == {}
    assert any("[syscall]" in path for path in summed([window])) <= (why == "--why")
    assert all(span.get("kind") != "frame" for span in window["spans"])
    assert findings(done.stderr) == "\n".join(each["text"] for each in window["findings"])
    again = json.loads(spanbpf("format", input=json.dumps(window)).stdout)
    assert again["slowCalls"] == window["slowCalls"]
    finding = first_of(window, name)
    with measured_time():
        assert re.match(wanted(scenario, name, done), finding["text"]), done.stderr
        assert finding["cause"] == CAUSES[scenario][0] == first_of(again, name)["cause"]
        assert finding["share"] > 0.3 and f"Without this, {name}'s p99" in finding["text"]


@pytest.mark.native
@pytest.mark.parametrize("scenario", ["mutex", "condition", "rare_function", "fresh_pages"])
def test_the_cause_is_the_same_with_more_threads_and_another_size(scenario):
    window, done = explain(scenario, 7, NAME="put", THREADS=4)
    with measured_time():
        assert re.match(wanted(scenario, "put", done), first_of(window, "put")["text"])


def test_a_blockers_ids_are_fields_of_the_finding_and_of_each_slow_call():
    window, done = explain("mutex", 20)
    blamed = [item for call in window["slowCalls"] for item in call.get("blockedBy", [])]
    asleep = [item for item in blamed if item.get("syscall") == "clock_nanosleep"]
    ids = [item["id"] for item in asleep if item["path"] == ["flush"]]
    assert ids and ids == sorted(ids) and 7000 <= ids[0] < ids[-1]
    finding = first_of(window, "request")
    with measured_time():
        assert (finding.get("pid"), finding.get("tid")) == (window["pid"], int(done.stdout))
        assert finding.get("id") in ids
        assert finding["gain"]["predictedNanos"] < finding["gain"]["nowNanos"] / 4


@pytest.mark.native
def test_two_causes_are_two_findings():
    window, _ = explain("two_causes")
    shares = {each["cause"]: each["share"] for each in window["findings"]}
    with measured_time():
        assert shares.get("thread", 0) > 0.2 and shares.get("cpu", 0) > 0.2
        assert "running evict_entries" in json.dumps(window["findings"])


@pytest.mark.native
@pytest.mark.parametrize("scenario", ["healthy", "healthy_sleeper", "event_loop", "connection"])
@pytest.mark.parametrize("why", ["--why", "--why=light"])
def test_a_healthy_service_and_a_wait_for_work_are_no_findings(scenario, why):
    window, done = explain(scenario, why=why)
    is_quiet = window["findings"] == [] and "nothing stands out" in done.stderr
    with measured_time():
        assert not any("blocked in" in finding["text"] for finding in window["findings"])
        # Calls whose CPU the hypervisor took were really slow.
        assert is_quiet or stolen_nanos() > 0


@pytest.mark.native
@pytest.mark.parametrize("scenario", ["rare_function", "own_spinlock"])
def test_what_slow_calls_ran_is_known_without_bpf(scenario):
    window, done = explain(scenario, flags=["--no-bpf"])
    with measured_time():
        assert re.match(wanted(scenario, "request", done), first_of(window, "request")["text"])


def test_each_window_has_its_own_findings_and_standard_error_those_of_all():
    windows, done = profile_command(PLANTED, "mutex", 8, flags=["--why=light", "-w", "100ms"])
    assert len(windows) > 1 and all("findings" in window for window in windows)
    with measured_time():
        assert re.search("^request: .* of 1,000 took", findings(done.stderr), re.M)
        assert "of 1,000" not in first_of(windows[1], "request")["text"]


def test_light_puts_no_program_on_system_calls(start, attach):
    subject = start(PLANTED, "healthy", env={**os.environ, "CHECKPOINT_FIRST": "1"})
    pid = subject.reach_checkpoint().pid
    for why, has_them in (("--why", True), ("--why=light", False)):
        infos = "".join(descriptor_infos(attach(pid, why).process.pid))
        assert "sched_switch" in infos and ("sys_enter" in infos) == has_them
    assert "--why=light" in error_of(spanbpf("attach", "-p", pid, "--why=heavy", status=2))


def test_the_agent_can_keep_light_on(start, agent):
    subject = start(PLANTED, "rare_function", 20, env={**os.environ, "CHECKPOINT_FIRST": "1"})
    running = agent("-p", subject.reach_checkpoint().pid, "--why=light").has(subject.pid)
    assert "sys_enter" not in "".join(descriptor_infos(running.process.pid))
    subject.go()
    subject.wait()
    eventually(lambda: summed(running.windows()).get("request") == 1000)
    with measured_time():
        assert "running rebuild_index" in str([window["findings"] for window in running.windows()])


def explain_in(group, *words):
    script = f'echo $$ > {group}/cgroup.procs; exec "$0" "$@"'
    (window,), _ = profile_command("sh", "-c", script, PLANTED, *words, flags=["--why=light"])
    return window


def test_throttling_is_named_with_its_quota(cgroup):
    group = cgroup("cpu", "cpu.cfs_quota_us", 30_000, "cpu.max", "30000 100000")
    finding = first_of(explain_in(group, "healthy"), "request")
    with measured_time():
        assert "% throttled by its cgroup's quota of 30.0ms in every 100ms" in finding["text"]
        assert finding["cause"] == "throttled"


@pytest.mark.native
def test_reclaim_at_a_memory_limit_is_named(cgroup):
    group = cgroup("memory", "memory.limit_in_bytes", 32 << 20, "memory.max", 32 << 20)
    window = explain_in(group, "page_cache", 64)
    with measured_time():
        assert "in memory reclaim" in str(window["findings"])


@pytest.mark.native
@pytest.mark.parametrize(
    "scenario, size, words",
    [
        ("backlog", 100, "job > queued .* busy in job > encode"),
        ("housekeeping", 10, "queued .* busy in checkpoint"),
        ("housekeeping", 30, "queued .* busy in checkpoint"),
    ],
)
def test_a_queue_is_blamed_on_what_kept_its_consumer_busy(scenario, size, words):
    window, done = explain(scenario, size)
    with measured_time():
        assert re.match(words, findings(done.stderr)) and window["findings"][0]["cause"] == "queue"


@pytest.mark.parametrize("why, threads", [("--why", 2), ("--why=light", 5)])
def test_a_deadlock_from_before_the_attach_is_shown_with_its_cycle(start, why, threads):
    subject = start(PLANTED, "deadlock", threads)
    tids = {int(subject.read()) for _ in range(threads)}
    eventually(lambda: len(threads_in_futex(subject.pid)) == threads)
    done = spanbpf("attach", "-p", subject.pid, "-d", "300ms", why)
    (finding,) = json.loads(done.stdout)["findings"]
    assert finding["cause"] == "deadlock" and finding["text"].endswith(": a deadlock.")
    cycle = [int(tid) for tid in re.findall(r"(?:Thread|that thread) (\d+)", finding["text"])]
    assert set(cycle) == tids and len(cycle) == threads + 1 and cycle[0] == cycle[-1]
    assert findings(spanbpf("format", "--why", input=done.stdout).stderr) == finding["text"]


def threads_in_futex(pid):
    tasks = pathlib.Path(f"/proc/{pid}/task").iterdir()
    return [task for task in tasks if "futex" in (task / "wchan").read_text()]


def test_a_hang_names_the_holder_and_what_it_waits_for(start):
    subject = start(PLANTED, "hang")
    holder = int(subject.read())
    eventually(lambda: threads_in_futex(subject.pid))
    done = spanbpf("attach", "-p", subject.pid, "-d", "1200ms", "--why=light")
    words = f"waits for a mutex that thread {holder} holds in reload, blocked in read."
    assert re.search(
        f"^request: a call has been open .*, in futex .*{words}", findings(done.stderr), re.M
    )


def test_a_kernel_worker_is_in_no_span_of_the_thread_that_started_it():
    windows, _ = profile_command(PLANTED, "kernel_worker", 5, flags=["--stacks", 499, "--sched"])
    assert summed(windows)["read"] == 5 and losses(windows) == {}
    blame = [item for span in windows[0]["spans"] for item in span.get("blockedBy", [])]
    assert all(item["path"] == [] for item in blame)
    with measured_time():
        assert summed(windows, "samples")["read"] < 10
        assert summed(windows, "blockedNanos")["read"] > 50e6


def test_no_system_call_is_longer_than_its_span_in_any_window(start):
    subject = start(PLANTED, "hang")
    subject.read()
    pid = subject.pid
    text = spanbpf("attach", "-p", pid, "-d", "150ms", "-w", "20ms", "--syscalls").stdout
    ending, _ = profile_command(PLANTED, "mutex", 50, flags=["--syscalls", "-w", "20ms"])
    leaves = 0
    for window in [*map(json.loads, text.splitlines()), *ending]:
        totals = {span["id"]: span["totalNanos"] for span in window["spans"]}
        for span in window["spans"]:
            if span.get("kind") == "syscall":
                leaves += 1
                assert span["totalNanos"] <= totals[span["parentId"]]
    assert leaves
