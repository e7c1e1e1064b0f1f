"""What the agent serves to pprof, a browser and `spanbpf fetch`, and to whom."""

import base64
import concurrent.futures
import contextlib
import os
import pathlib
import re
import socket
import ssl
import time

import pytest
from agents import WITH_ALLOC, get, requests
from processes import eventually, open_files
from support import PATIENCE, command, error_of, parse_windows, spanbpf, summed
from timing import measured_time

SECRET = "s3cret-w0rd"


@pytest.fixture
def secret(tmp_path):
    (tmp_path / "secret").write_text(SECRET + "\r\n")
    return str(tmp_path / "secret")


def pprof(url, tmp_path, *flags, status=0):
    """Each name's cumulative value, and all that was printed."""
    done = command(
        "go",
        "tool",
        "pprof",
        "-top",
        "-nodefraction=0",
        *flags,
        url,
        status=status,
        env={**os.environ, "PPROF_TMPDIR": str(tmp_path), "NO_PROXY": "*"},
    )
    rows = re.findall(r"^ *\S+ +\S+% +\S+% +([\d.]+)\w* +\S+% +(.+)$", done.stdout, re.MULTILINE)
    return {name: float(value) for value, name in rows}, done.stdout + done.stderr


def test_a_pull_has_just_the_time_that_it_asks_for_and_leaves_the_windows_whole(
    agent, service, tmp_path
):
    process = service()
    running = agent("-p", process.pid, window="1h").has(process.pid)
    process.do("requests", 1000)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        pull = pool.submit(running.windows, "seconds=1.5")
        time.sleep(0.5)
        first_call = time.time_ns()
        process.do("requests", 7)
        last_call = time.time_ns()
    (window,) = pull.result()
    start = window["window"]["startUnixNanos"]
    is_covered = start < first_call and last_call < start + window["window"]["durationNanos"]
    assert summed([window]) == requests(7) or not is_covered
    with measured_time():
        assert is_covered and 1.4e9 < window["window"]["durationNanos"] < 3e9
    process.do("requests", 1).process.terminate()
    running.reload(window="50ms")
    assert summed(eventually(running.windows)[:1]) == requests(1008)


def test_go_tool_pprof_reads_the_profile_and_its_siblings(agent, service, tmp_path):
    process = service(env=WITH_ALLOC)
    running = agent("-p", process.pid, "--sched", "--alloc", "--faults", "--stacks", 499).has(
        process.pid
    )
    base = running.url + "/debug/pprof/"
    process.do("slow_requests", 4).do("burn", 100)
    running.settle()
    assert pprof(base + "calls?last=1m", tmp_path)[0]["store"] == 4
    assert pprof(base + "block?last=1m", tmp_path, "-unit=ms")[0]["store"] >= 119
    process.do("serve").do("leak", 4)
    times, text = pprof(base + "profile?seconds=1", tmp_path, "-unit=ms")
    assert "Type: wall" in text and "idle" not in times
    with measured_time():
        assert re.search(r"Duration: (1(\.\d+)?s|9\d\d(\.\d+)?ms|1000ms)", text)
        assert 100 < times["store"] < 1000
    heap = pprof(base + "heap", tmp_path, "-unit=kb")[0]
    assert heap["cache_insert"] >= 1024 and "scratch" not in heap
    assert "Type: inuse_space" in pprof(base + "heap", tmp_path, "-inuse_space")[1]
    names = re.findall(r"^/debug/pprof/(\w+)", running.get("/debug/pprof/").decode(), re.MULTILINE)
    assert (
        len(
            {
                re.search(r"Type: (\w+)", pprof(base + name + "?last=1m", tmp_path)[1])[1]
                for name in names
            }
        )
        == len(names) - 1
    )


def test_pprof_is_told_which_option_a_profile_needs(agent, service, tmp_path):
    process = service().do("serve")
    running = agent("-p", process.pid).has(process.pid)
    running.settle()
    assert "--alloc" in pprof(running.url + "/debug/pprof/heap", tmp_path, status=1)[1]


def test_any_format_is_served_with_the_options_of_format(agent, service):
    process = service()
    running = agent("-p", process.pid).has(process.pid)
    process.do("routes", 8)
    running.settle()
    assert (
        running.get(
            "/profile?format=folded&metric=count&label=http.route%3D/put&no-labels&focus=store"
        )
        == b"store 2\n"
    )
    for when in ("last=1h30m", "from=1h+30m&to=now", "from=now-1w", "from=-5m"):
        assert summed(running.windows(when + "&no-labels")) == requests(8)
    for route, status, hint in [
        ("/profile?format=png", 400, "format is"),
        ("/?last=soon", 400, "not a duration"),
        ("/?from=%3Cb%3E", 400, "not a time"),
        ("/?last=30m1h", 400, "not a duration"),
        ("/?call=api", 400, "names no call"),
        ("/windows?zoom=a", 400, "no parameter 'zoom'"),
        ("/windows?lats=5m", 400, "no parameter 'lats'"),
        ("/windows?target=nobody", 404, "no target 'nobody'"),
        ("/debug/pprof/profile?seconds=601", 400, "over 600"),
        ("/debug/pprof/goroutine", 404, "try /"),
    ]:
        assert hint in running.get(route, status).decode()


def test_fetch_collects_over_tls_with_a_password_and_without_root(
    agent, service, certificate, secret, tmp_path
):
    process = service().do("serve")
    listen = {
        "address": ":0",
        "user": "ops",
        "password_file": secret,
        "cert_file": certificate[0],
        "key_file": certificate[1],
    }
    running = agent("-p", process.pid, listen=listen).has(process.pid)
    login = ["-u", "ops", "--password-file", secret]
    (window,) = parse_windows(
        spanbpf("fetch", running.url, "-d", "500ms", *login, "--ca-file", certificate[0]).stdout
    )
    assert summed([window])["request"] > 0
    with measured_time():
        assert 0.4e9 < window["window"]["durationNanos"] < 2e9
    done = spanbpf(
        "fetch",
        running.url + "/debug/pprof/profile?seconds=0.2",
        "-u",
        "ops",
        "--insecure",
        "-f",
        "folded",
        env={"SPANBPF_PASSWORD": SECRET},
    )
    assert "request;store " in done.stdout
    assert (
        len(
            parse_windows(
                spanbpf("fetch", running.url, "--last", "1m", *login, "--insecure").stdout
            )
        )
        > 2
    )
    output = tmp_path / "precious.json"
    output.write_text("precious")
    assert "is not trusted" in error_of(
        spanbpf("fetch", running.url, *login, "-o", output, status=1)
    )
    assert "answered 401" in error_of(
        spanbpf("fetch", running.url, "--insecure", "-o", output, status=1)
    )
    assert "no target 'x'" in error_of(
        spanbpf("fetch", running.url, *login, "--insecure", "--target", "x", status=1)
    )
    assert output.read_text() == "precious"
    context = ssl.create_default_context(cafile=certificate[0])
    for pair, status in (
        (f"ops:{SECRET}", 200),
        (f"ops:{SECRET}{SECRET}", 401),
        (f"op:{SECRET}", 401),
        ("ops:", 401),
    ):
        running.get(
            "/metrics",
            status,
            context=context,
            Authorization="Basic " + base64.b64encode(pair.encode()).decode(),
        )
    assert "matching pair" in running.reload(listen={**listen, "key_file": certificate[0]})
    assert SECRET not in running.stop()


def test_a_token_from_the_environment_guards_every_route_and_can_be_changed(agent, service, secret):
    process = service()
    running = agent(
        "-p", process.pid, options={"env": {**os.environ, "SPANBPF_LISTEN_TOKEN": "first-token"}}
    ).has(process.pid)
    for route in ("/", "/metrics", "/windows", "/profile", "/debug/pprof/", "/debug/pprof/wall"):
        running.get(route, 401)
        running.get(route, Authorization="Bearer first-token")
    assert b"first-token" not in pathlib.Path(f"/proc/{running.network_pid()}/environ").read_bytes()
    running.reload(listen={"address": "127.0.0.1:0", "token_file": secret})
    eventually(lambda: get(running.url + "/metrics", Authorization="Bearer first-token")[0] == 401)
    spanbpf("fetch", running.url, "--token-file", secret, "-d", "50ms")


def test_the_network_is_met_without_roots_powers(agent, service):
    process = service()
    running = agent("-p", process.pid).has(process.pid)
    running.get("/metrics")
    network = pathlib.Path(f"/proc/{running.network_pid()}")
    status = dict(line.split(":", 1) for line in (network / "status").read_text().splitlines())
    assert (
        set((status["Uid"] + status["Gid"]).split()) == {"65534"} and not status["Groups"].strip()
    )
    assert [int(status[key], 16) for key in ("CapEff", "CapPrm", "CapAmb", "NoNewPrivs")] == [
        0,
        0,
        0,
        1,
    ]
    assert (network / "mem").stat().st_uid == 0
    assert not [
        link for link in open_files(network.name) if re.search("bpf-|perf_event|pidfd|/proc/", link)
    ]
    assert not re.search(
        "curl|microhttpd|ssl|gnutls", pathlib.Path(f"/proc/{running.process.pid}/maps").read_text()
    )


def test_requests_are_limited_in_size_number_and_duration(agent, service):
    process = service()
    running = agent("-p", process.pid, listen={"address": ":0", "timeout": "1s"}).has(process.pid)
    address = "127.0.0.1", int(running.url.rsplit(":", 1)[1])

    def threads():
        return command("ps", "-L", "-o", "comm=", "-p", running.network_pid()).stdout.split("\n")[:-1]

    def first_line(request):
        with socket.create_connection(address, PATIENCE) as connection:
            connection.sendall(request)
            return connection.recv(12)

    assert (
        first_line(b"GET / HTTP/1.1\r\nHost: localhost\r\nX: " + b"x" * 16400 + b"\r\n\r\n")
        == b"HTTP/1.1 431"
    )
    assert (
        first_line(b"GET / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000000000\r\n\r\n")
        == b"HTTP/1.1 413"
    )
    assert first_line(b"GET / HTTP/1.1\r\nHost: rebound.test\r\n\r\n") == b"HTTP/1.1 403"
    running.get("/metrics", 405, method="DELETE")
    with concurrent.futures.ThreadPoolExecutor(10) as pool:
        answers = pool.map(lambda _: get(running.url + "/windows?seconds=2")[0], range(10))
    assert sorted(answers) == [200] * 8 + [503] * 2
    eventually(lambda: "MHD-connection" not in threads())
    dawdlers = [socket.create_connection(address, PATIENCE) for _ in range(40)]
    for dawdler in dawdlers:
        with contextlib.suppress(ConnectionError):
            dawdler.sendall(b"GET /met")
    time.sleep(0.3)
    assert len(threads()) <= 32 + 4
    process.do("requests", 3)
    for dawdler in dawdlers:
        with dawdler, contextlib.suppress(ConnectionResetError):
            assert dawdler.recv(1) == b""

    def has_room():
        """The server hangs up a moment before it frees the connection's place."""
        with contextlib.suppress(OSError):
            return get(running.url + "/metrics")

    eventually(has_room)
    assert running.calls() == requests(3)
    assert running.metrics()("http_refusals_total", cause="too_slow") >= 32
