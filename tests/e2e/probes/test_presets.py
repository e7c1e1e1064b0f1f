"""The presets, on Debian's own PostgreSQL, Redis and Python."""

import glob
import json
import re
import shutil
import signal
import subprocess
import tempfile

import pytest
from harness import profile_command
from processes import eventually
from support import PATIENCE, command, losses, summed
from timing import measured_time

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
TOOLS = max(glob.glob("/usr/lib/postgresql/*/bin"), default="")
pytestmark = pytest.mark.native


class Postgres:
    """It listens only on a socket in its own directory."""

    def __init__(self, directory):
        shutil.chown(directory, 65534)
        data = ["-D", f"{directory}/data"]
        command(
            *AS_NOBODY, f"{TOOLS}/initdb", *data, "-U", "test", "-A", "trust", "--no-sync", cwd="/"
        )
        settings = [
            "listen_addresses=",
            "shared_preload_libraries=pg_stat_statements",
            "autovacuum=off",
        ]
        words = [*AS_NOBODY, f"{TOOLS}/postgres", *data, "-k", directory]
        self.process = subprocess.Popen(
            [*words, *(f"--{each}" for each in settings)], stderr=subprocess.DEVNULL, cwd="/"
        )
        self.pid, self.address = self.process.pid, ["-h", directory, "-U", "test"]

    def psql(self, *statements):
        return [
            f"{TOOLS}/psql",
            "-XAtq",
            *self.address,
            "postgres",
            *(f"-c{each}" for each in statements),
        ]

    def ask(self, *statements, **options):
        return command(*self.psql(*statements), **options).stdout

    def has_no_session(self):
        """One that is exiting as the loader attaches would be reported as missed."""
        children = command("ps", "-o", "args=", "--ppid", self.pid).stdout
        return not re.search("local|defunct", children)

    def pgbench(self, *flags):
        command(f"{TOOLS}/pgbench", *self.address, *flags, "postgres")


@pytest.fixture(scope="module")
def postgres():
    with tempfile.TemporaryDirectory() as directory:
        server = Postgres(directory)
        try:
            eventually(
                lambda: subprocess.run([f"{TOOLS}/pg_isready", "-q", *server.address]).returncode
                == 0
            )
            server.ask("CREATE EXTENSION pg_stat_statements")
            server.pgbench("-i", "-q")
            yield server
        finally:
            server.process.send_signal(signal.SIGQUIT)
            server.process.wait(PATIENCE)


def without_parameters(statement):
    return re.sub(r"\$\d+", "?", statement).rstrip(";")


@pytest.mark.parametrize("flags", [[], ["-C"], ["-M", "prepared"]])
def test_each_statement_is_one_path_with_the_count_of_pg_stat_statements(postgres, attach, flags):
    postgres.ask("SELECT pg_stat_statements_reset()")
    eventually(postgres.has_no_session)
    loader = attach(postgres.pid, "--preset", "postgresql")
    postgres.pgbench("-n", "-c", 3, "-t", 100, *flags)
    windows = loader.stop()
    rows = postgres.ask(
        "SELECT json_object_agg(query, calls) FROM pg_stat_statements WHERE calls >= 300"
    )
    theirs = {without_parameters(query): calls for query, calls in json.loads(rows).items()}
    ours = summed(windows)
    assert len(theirs) >= 5 and {query: ours.get(query) for query in theirs} == theirs
    assert all(ours[f"{query}>execute"] == 300 for query in theirs)
    assert set(losses(windows)) <= {"longNames"}  # of a query that pgbench starts with
    assert (
        sum(
            count >= 100
            for path, count in ours.items()
            if path.startswith(("UPDATE", "INSERT", "SELECT")) and ">" not in path
        )
        == 5
    )


def test_sessions_that_were_open_before_the_attach_are_all_seen(postgres, attach, start):
    eventually(postgres.has_no_session)
    sessions = [start(*postgres.psql()) for _ in range(3)]

    def ask_each(statement):
        for session in sessions:
            print(statement, file=session.process.stdin, flush=True)
            assert session.read().strip() == "7"

    ask_each("SELECT 7;")
    loader = attach(postgres.pid, "--preset", "postgresql")
    ask_each("SELECT 3 + 4;")
    ask_each("SELECT 7;")
    assert summed(loader.stop())["SELECT ? + ?"] == 3


def test_the_other_spans_show_and_an_error_adopts_no_later_statement(postgres, attach):
    eventually(postgres.has_no_session)
    loader = attach(postgres.pid, "--preset", "postgresql")
    sort = "SELECT aid FROM pgbench_accounts ORDER BY filler, -aid LIMIT 1"
    postgres.ask(
        "SELECT 'secret'::int",
        "SELECT 1 / (aid - aid) FROM pgbench_accounts",
        sort,
        "INSERT INTO pgbench_history DEFAULT VALUES",
        "CHECKPOINT",
    )
    windows = loader.stop()
    ours, sort = summed(windows), sort.replace("1", "?")
    assert "secret" not in json.dumps(windows) and ours["SELECT ?::int"] == 1
    assert all(ours[f"{sort}>{name}"] == 1 for name in ("parse", "plan", "execute", "execute>sort"))
    assert ours["checkpoint"] == 1 and any(path.endswith("WAL flush") for path in ours)
    assert any(path.endswith("buffer read") for path in ours) and losses(windows) == {}


@pytest.mark.parametrize(
    "meanwhile, words",
    [
        ("SELECT pg_sleep(0.7)", r"SELECT pg_sleep\(\?\)"),
        # After a second, the waiter wakes by itself to look for a deadlock.
        (r"\! sleep 1.3", r".* after UPDATE pgbench_branches SET bbalance = \?"),
    ],
)
def test_why_names_the_waiting_statement_the_holders_and_its_pid(
    postgres, attach, start, meanwhile, words
):
    eventually(postgres.has_no_session)
    loader = attach(postgres.pid, "--preset", "postgresql", "--why")
    update = "UPDATE pgbench_branches SET bbalance = 0"
    holder = start(*postgres.psql("BEGIN", "SELECT pg_backend_pid()", update, meanwhile, "COMMIT"))
    pid = int(holder.read())
    eventually(
        lambda: postgres.ask(f"SELECT backend_xid FROM pg_stat_activity WHERE pid = {pid}").strip()
    )
    postgres.ask("UPDATE pgbench_branches SET filler = 'x' WHERE bid = 1")
    loader.stop()
    waiter = r"UPDATE pgbench_branches SET filler = \? WHERE bid = \? > execute > lock wait"
    with measured_time():
        assert re.search(
            rf"^\d\. {waiter}: .* behind {words}.* \(PID {pid},", loader.messages, re.M
        ), loader.messages


@pytest.fixture
def redis(start, tmp_path):
    socket = tmp_path / "socket"
    server = start(
        "redis-server",
        "--port",
        0,
        "--unixsocket",
        socket,
        "--save",
        "",
        "--dir",
        tmp_path,
        "--logfile",
        "log",
    )
    eventually(socket.exists)
    return server.pid, socket


def test_redis_has_the_counts_of_commandstats(redis, attach):
    pid, socket = redis
    loader = attach(pid, "--preset", "redis")
    tests = "set,get,incr,lpush,rpop,sadd,spop,hset,zadd,zpopmin,lrange_100,mset,ping_mbulk"
    command("redis-benchmark", "-s", socket, "-n", 500, "-c", 3, "-q", "-t", tests)
    windows = loader.stop()
    stats = command("redis-cli", "-s", socket, "info", "commandstats").stdout
    theirs = {
        name.replace("|", ""): int(calls)
        for name, calls in re.findall(r"cmdstat_(\S+):calls=(\d+)", stats)
    }
    ours = {path.removesuffix("Command").lower(): count for path, count in summed(windows).items()}
    assert len(theirs) > 12 and ours == theirs and set(losses(windows)) <= {"tailCalls"}


@pytest.mark.parametrize(
    "flags",
    [
        ["--preset", "redis"],
        ["--stacks", 99],
        ["--func", "aeProcessEvents", "--func", "libc:epoll_wait"],
    ],
)
def test_the_idle_threads_of_redis_are_no_findings(redis, attach, flags):
    loader = attach(redis[0], *flags, "--why", "-d", "1200ms")
    command("redis-cli", "-s", redis[1], "ping")
    (window,) = loader.wait()
    with measured_time():
        assert {finding["cause"] for finding in window["findings"]} <= {"cpuTaken"}


SCRIPT = """
import gc
def leaf(): pass
def branch(depth):
    leaf()
    if depth: branch(depth - 1)
def failing(): raise ValueError
def main():
    for _ in range(100):
        branch(1)
        try: failing()
        except ValueError: pass
    gc.collect()
main()
"""


def test_python_has_a_path_for_each_function():
    windows, _ = profile_command("/usr/bin/python3", "-Sc", SCRIPT, flags=["--preset", "python"])
    ours = {
        path.split("main>")[1]: count for path, count in summed(windows).items() if ">main>" in path
    }
    each = ["branch", "branch>leaf", "branch>branch", "branch>branch>leaf", "failing"]
    assert ours == dict.fromkeys(each, 100) | {"garbage collection 2": 1} and losses(windows) == {}
