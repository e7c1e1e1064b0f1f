"""The history on disk: restarts, age, size, a full disk and damage."""

import contextlib
import json
import lzma
import os
import signal
import sqlite3
import time

import pytest
from agents import requests
from processes import eventually
from support import BUILD, DATA, command, parse_windows, summed

HOUR = 3600
FOR_EVER = {"address": ":0", "history": "36500d"}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "state" / "history" / "history.db"


def kill(running):
    """Both halves at once, so that neither can tidy up."""
    network = running.network_pid()
    running.process.send_signal(signal.SIGSTOP)
    os.kill(network, signal.SIGKILL)
    running.process.kill()
    running.process.wait()


def make_past(file, text, count, seconds, mebibytes, end):
    file.parent.mkdir(parents=True)
    command(BUILD / "tests" / "past", count, seconds, mebibytes, end, input=text, cwd=file.parent)


def one_window():
    span = {"id": 1, "parentId": 0, "name": "GET", "count": 7, "histogram": [[1024, 7]]}
    times = dict.fromkeys(["totalNanos", "netNanos", "exclusiveNanos"], 7168)
    return json.dumps({"version": 1, "spans": [{**span, **times}]})


def sql(file, statement):
    with contextlib.closing(sqlite3.connect(file)) as database, database:
        return database.execute(statement).fetchall()


@pytest.mark.parametrize("ending", [kill, lambda running: running.stop()], ids=["kill", "stop"])
def test_windows_and_slow_calls_outlast_the_agent(agent, service, program, ending, file):
    process = service()
    running = agent("--exe", program, "--slow", "10ms").has(process.pid)
    process.do("requests", 50).do("slow_requests", 2)
    before = running.settle()
    ending(running)
    running = agent("--exe", program).has(process.pid)
    assert running.windows()[: len(before)] == before
    assert sum(len(each.get("slowCalls", [])) for each in before) >= 2
    process.do("requests", 1)
    assert running.calls().items() >= requests(53).items()
    assert running.metrics()("history_on_disk") == 1 and "warning" not in running.messages
    assert file.stat().st_uid == 65534 and file.parent.stat().st_mode & 0o077 == 0


def test_a_target_that_is_no_longer_watched_can_still_be_read(agent, service):
    process = service()
    running = agent(targets=[{"name": "old", "pid": process.pid}]).has(process.pid)
    process.do("requests", 4)
    running.settle()
    running.stop()
    running = agent(targets=[{"name": "new", "pid": process.pid}]).has(process.pid)
    process.do("requests", 1)
    assert running.calls("target=new") == requests(1)
    assert summed(running.windows("target=old")) == requests(4)


def test_a_week_keeps_its_size_and_its_counts_and_gets_coarser_with_age(agent, file):
    now, count = int(time.time()), 7 * 24 * 60
    make_past(file, one_window(), count, 60, 1, now)
    running = agent("--process", "none-such", listen={"address": ":0", "history_size": "1MiB"})
    windows = running.windows("last=8d")
    merged = [each["window"].get("merged", 1) for each in windows]
    assert summed(windows) == {"GET": 7 * count} and sum(merged) == count
    assert merged == sorted(merged, reverse=True) and merged[0] > 1 and set(merged[-300:]) == {1}
    assert sum(each.stat().st_size for each in file.parent.iterdir()) <= 2**20
    for start, end in [(2 * HOUR + 420, HOUR + 60), (180, 120)]:
        (whole,) = parse_windows(
            running.get(f"/profile?from={now - start}&to={now - end}").decode()
        )
        assert summed([whole]) == {"GET": 7 * (start - end) // 60}
    (whole,) = parse_windows(running.get("/profile?last=8d").decode())
    assert whole["spans"][0]["histogram"] == [[1024, 7 * count]]
    running.reload(listen={"address": ":0", "history": "1d", "history_size": "128KiB"})
    calls = eventually(
        lambda: running.metrics()("history_bytes") <= 2**17 and summed(running.windows("last=8d"))
    )
    assert 24 * 60 <= calls["GET"] / 7 <= 24 * 60 + count / 12
    running.stop()
    assert file.stat().st_size <= 2**17


def test_old_windows_are_added_together_to_stay_in_their_room(agent, service):
    process = service()
    running = agent(
        "-p", process.pid, window="10ms", listen={"address": ":0", "history_size": "64KiB"}
    ).has(process.pid)
    for _ in range(60):
        process.do("paths", 100)
        time.sleep(0.015)
    windows = running.settle()
    assert set(summed(windows).values()) == {60} and running.metrics()("history_bytes") <= 65536
    assert windows[0]["window"]["merged"] > 1 and "merged" not in windows[-1]["window"]
    assert (
        sum(each["window"].get("merged", 1) for each in windows)
        == windows[-1]["window"]["index"] + 1
    )


def test_on_a_full_disk_windows_wait_in_memory_until_there_is_room(small_disk, agent, service):
    process = service()
    running = agent(
        "-p", process.pid, window="100ms", listen={"address": ":0", "history_size": "192KiB"}
    )
    running.has(process.pid)
    with pytest.raises(OSError), open(small_disk / "filler", "wb", buffering=0) as filler:
        while filler.write(bytes(4096)):
            pass
    rounds = 0
    while running.metrics()("history_on_disk"):
        process.do("paths", 300)
        rounds += 1
    process.do("requests", 5)
    calls = running.calls()
    assert calls.items() >= requests(5).items() and sum(calls.values()) == 15 + 300 * rounds
    assert "disk is full" in running.messages and b"disk is full" in running.get("/")
    (small_disk / "filler").unlink()
    running.says("can be written again")
    kill(running)
    assert agent("-p", process.pid).has(process.pid).calls() == calls


def scribble(file):
    """Over every page but the first."""
    content = file.read_bytes()
    file.write_bytes(content[:8192] + b"\xa5" * (len(content) - 8192))


@pytest.mark.parametrize(
    "damage",
    [
        scribble,
        lambda file: file.write_bytes(b"not a database, " * 1000),
        lambda file: file.write_bytes(file.read_bytes()[:10000]),
        lambda file: sql(file, "DROP TABLE contents"),
    ],
    ids=["scribbled", "other", "cut", "table"],
)
def test_a_damaged_file_is_put_aside_and_collecting_goes_on(agent, service, file, damage):
    make_past(file, one_window(), 50, 1, 64, int(time.time()))
    damage(file)
    process = service()
    running = agent("-p", process.pid).has(process.pid)
    process.do("requests", 3)
    assert running.calls() == requests(3)
    assert "history.db is damaged" in running.messages and b"is damaged" in running.get("/")
    assert file.with_suffix(".db.damaged").stat().st_size > 0
    eventually(lambda: running.metrics()("history_on_disk"))
    assert running.metrics()("history_damages_total") == 1
    kill(running)
    assert summed(agent("-p", process.pid).windows()) == requests(3)


@pytest.mark.parametrize(
    "which, lost",
    [("level = 0 AND parent", 0), ("level = 0 AND parent IS NULL", 1), ("level = 1", 0)],
)
def test_a_damaged_window_gives_way_to_its_sum_or_its_parts(agent, file, which, lost):
    make_past(file, one_window(), 21, 1, 64, int(time.time()))
    rows = f"SELECT min(id) FROM windows WHERE {which}"
    sql(file, f"UPDATE contents SET bytes = zeroblob(length(bytes)) WHERE window = ({rows})")
    if which == "level = 1":
        sql(
            file,
            f"UPDATE contents SET checksum = 0 WHERE window IN (SELECT id FROM windows WHERE parent = ({rows}) LIMIT 1)",
        )
    running = agent("--process", "none-such")
    assert summed(running.windows()) == {"GET": 7 * (21 - lost)}
    assert ("its calls are lost" if lost else "its calls are still in") in running.messages


def test_a_later_versions_file_is_left_alone(agent, service, file):
    make_past(file, one_window(), 5, 1, 64, int(time.time()))
    sql(file, "PRAGMA user_version = 2")
    content = file.read_bytes()
    process = service()
    running = agent("-p", process.pid).has(process.pid)
    process.do("requests", 2)
    assert running.calls() == requests(2) and "of a later spanbpf" in running.stop()
    assert file.read_bytes() == content


def test_a_second_agent_on_the_same_directory_keeps_its_history_in_memory(agent, service):
    first, second = service(), service()
    owner = agent("-p", first.pid).has(first.pid)
    owner.settle()
    other = agent("-p", second.pid).has(second.pid)
    first.do("requests", 1)
    second.do("requests", 2)
    assert (owner.calls(), other.calls()) == (requests(1), requests(2))
    assert "its own --state-dir" in other.messages


def test_without_a_directory_the_history_is_kept_in_memory(agent, service, tmp_path):
    (tmp_path / "state").touch()
    process = service()
    running = agent("-p", process.pid).has(process.pid)
    process.do("requests", 2)
    assert running.calls() == requests(2) and "kept only in memory" in running.messages
    assert running.metrics()("history_on_disk") == 0


def test_a_history_of_the_first_version_opens_whole(agent, file):
    """history1.json.xz is what the agent that wrote the file served from it."""
    file.parent.mkdir(parents=True)
    file.write_bytes(lzma.decompress((DATA / "history1.db.xz").read_bytes()))
    file.chmod(0o666)
    expected = parse_windows(lzma.decompress((DATA / "history1.json.xz").read_bytes()).decode())
    running = agent("--process", "none-such", listen=FOR_EVER)
    windows = running.windows("from=2026-01-01")
    assert [each["spans"] for each in windows] == [each["spans"] for each in expected]
    for field in ("window", "losses", "calibration", "slowCalls"):
        assert [each.get(field) for each in windows] == [each.get(field) for each in expected]
    annotations = json.loads(running.get("/page/data?target=api&from=2026-01-01"))["profile"][
        "annotations"
    ]
    assert {"start", "finding", "death"} <= {each["kind"] for each in annotations}
