"""Real programs give the same output with every function patched, however they were built."""

import shutil

import pytest
from harness import SOURCES, profile_command
from processes import eventually
from support import BUILD, ROOT, command, parse_windows, summed

EVERYTHING = ["--func", "*:*", "--patch", "--no-bpf"]
FETCHED = BUILD / "sources"
BUILDS = pytest.mark.parametrize(
    "build", [[cc, f"-O{n}"] for cc in ("gcc", "clang") for n in range(4)], ids="".join
)
QUERIES = """CREATE TABLE t(a, b); CREATE INDEX i ON t(b);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000) INSERT INTO t SELECT i, i * 7919 % 101 / 3.0 FROM n;
SELECT b, sum(a), printf('%.9f', avg(b) OVER (ORDER BY b)), json_group_array(a % 3) FROM t GROUP BY b;"""


def calls_of(windows):
    return sum(summed(windows).values())


def same_output(*words):
    windows, done = profile_command(*words, flags=EVERYTHING)
    assert done.stdout and done.stdout == command(*words).stdout
    return windows


@BUILDS
def test_duktape(build, tmp_path):
    sources = [ROOT / "examples/javascript.c", "/usr/share/duktape/duktape.c"]
    command(*build, "-I/usr/share/duktape", *sources, "-lm", "-o", tmp_path / "program")
    assert calls_of(same_output(tmp_path / "program", 20)) > 100_000


@BUILDS
def test_sqlite(build, tmp_path):
    directory = FETCHED / "sqlite3"
    command(
        *build,
        "-w",
        directory / "sqlite3.c",
        directory / "shell.c",
        "-lm",
        "-o",
        tmp_path / "program",
    )
    assert calls_of(same_output(tmp_path / "program", ":memory:", QUERIES)) > 100_000


@BUILDS
def test_a_program_that_throws(build, tmp_path):
    compiler = {"gcc": "g++", "clang": "clang++"}[build[0]]
    command(compiler, build[1], SOURCES / "unmarked.cpp", "-pthread", "-o", tmp_path / "program")
    assert calls_of(same_output(tmp_path / "program")) > 100


def session_with_redis(start, directory, *words):
    socket = directory / "socket"
    server = start(
        *words,
        "--port",
        0,
        "--unixsocket",
        socket,
        "--dir",
        directory,
        "--logfile",
        "log",
        "--save",
        "",
        "--enable-debug-command",
        "yes",
    )
    eventually(socket.exists)
    command(
        "redis-benchmark",
        "-s",
        socket,
        "-n",
        300,
        "-c",
        3,
        "-q",
        "-t",
        "set,incr,lpush,sadd,zadd,hset",
    )
    orders = [
        "eval \"pcall(error); return redis.call('llen', 'mylist')\" 0",
        "debug reload",
        "debug digest",
        "dbsize",
        "incrbyfloat x 1.1",
    ]
    answers = command("redis-cli", "-s", socket, input="\n".join(orders)).stdout
    command("redis-cli", "-s", socket, "shutdown")
    assert server.wait() == 0
    return answers


@BUILDS
def test_redis(build, tmp_path, start):
    tree = shutil.copytree(FETCHED / "redis", tmp_path / "redis", symlinks=True)
    settings = [
        f"CC={build[0]}",
        f"OPTIMIZATION={build[1]}",
        "USE_SYSTEM_JEMALLOC=yes",
        "USE_SYSTEM_LUA=no",
        "USE_SYSTEM_HIREDIS=no",
    ]
    command("make", "-s", "-j2", "-C", tree / "src", *settings, "redis-server")
    server, output = tree / "src/redis-server", tmp_path / "profile.json"
    patched = [BUILD / "spanbpf", "run", *EVERYTHING, "-o", output, server]
    answers = session_with_redis(start, tmp_path, *patched)
    (tmp_path / "dump.rdb").unlink()  # the second server would load it
    assert answers == session_with_redis(start, tmp_path, server)
    assert calls_of(parse_windows(output.read_text())) > 100_000
