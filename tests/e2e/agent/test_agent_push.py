"""Pushing to a stand-in for Pyroscope: every window arrives, or is counted as lost."""

import base64
import gzip
import json
import re
import shutil
import time

import pytest
from agents import WITH_ALLOC, requests
from processes import eventually
from receivers import Pyroscope, Receiver, profile_class
from support import DATA, ROOT, error_of, spanbpf, summed
from timing import measured_time

SECRET = "s3cret-w0rd"


@pytest.fixture
def server(receive):
    return receive(Pyroscope)


@pytest.fixture
def pushing(agent, service, server):
    """Starts an agent that pushes each window of one service by itself, however short it is."""
    process = service()

    def start_pushing(window="100ms", flags=(), **push):
        running = agent(
            "-p",
            process.pid,
            *flags,
            window=window,
            push={"url": server.url, "interval": "1ms", **push},
        )
        return running.has(process.pid), process

    return start_pushing


def outcomes(running):
    """What became of the windows, which must be all of them."""
    metrics = running.metrics()
    counts = {
        each.labels["outcome"]: each.value
        for each in metrics.matching("push_windows_total")
        if each.value
    }
    assert sum(counts.values()) + metrics("push_pending_windows") == metrics("windows_total")
    counts.pop("empty", None)
    return counts


def label_names(profiles):
    return {
        each.strings[label.key]
        for each in profiles
        for sample in each.samples
        for label in sample.labels
    }


def one_request_a_window(running, process, count):
    """Each comes just after a window has begun, so that none straddles two."""
    running.settle()
    for _ in range(count):
        process.do("requests", 1)
        running.settle()


def test_a_profile_arrives_with_its_name_tags_labels_and_headers(agent, service, server, tmp_path):
    process = service()
    (tmp_path / "secret").write_text(SECRET)
    flags = [
        "--push",
        server.url + "/prefix/",
        "--app-name",
        "shop.api",
        "--tag",
        "env=prod & test",
        "--tenant",
        "team-1",
    ]
    flags += [
        "--push-user",
        "ops",
        "--push-password-file",
        tmp_path / "secret",
        "--push-header",
        "X-Region: north",
        "--push-interval",
        "200ms",
    ]
    running = agent(*flags, targets=[{"name": "api", "pid": process.pid}]).has(process.pid)
    process.do("routes", 100).do("odd_names")
    eventually(lambda: server.summed().get("a>b"))
    common = {
        "service_name": "shop.api",
        "env": "prod & test",
        "target": "api",
        "span_service_name": "inner",
    }
    assert server.summed(**common) == requests(100)
    assert server.summed("wall", **common) == {
        re.sub(r" \{.*?\}", "", path): nanos
        for path, nanos in summed(running.windows("no-labels"), "exclusiveNanos").items()
        if "request" in path
    }
    assert server.summed()["stray\\xff"] == 1 and server.refusals == []
    assert running.metrics()("push_dropped_labels_total") >= 6
    pulled = profile_class().FromString(
        gzip.decompress(running.get("/debug/pprof/wall?last=1m&pyroscope=1"))
    )
    assert label_names([pulled]) == label_names(server.profiles) > {"http_route"}
    request = server.requests[0]
    assert request.path.startswith("/prefix/ingest?")
    assert (request.headers["X-Scope-OrgID"], request.headers["X-Region"]) == ("team-1", "north")
    assert (
        request.headers["Authorization"]
        == "Basic " + base64.b64encode(f"ops:{SECRET}".encode()).decode()
    )

    (target,) = next(
        panel
        for panel in json.loads((ROOT / "deploy" / "dashboard.json").read_text())["panels"]
        if panel["type"] == "flamegraph"
    )["targets"]
    profile = server.profiles[0]
    kinds = [
        profile.strings[index]
        for each in (profile.sample_types[-1], profile.period_type)
        for index in (each.type, each.unit)
    ]
    assert target["profileTypeId"] == ":".join(["wall", *kinds]) and target[
        "labelSelector"
    ].startswith("{target=")


def test_tls_with_a_certificate_on_each_side_and_a_token(agent, service, receive, certificate):
    server, process = receive(Pyroscope, tls=certificate), service()
    push = {
        "url": server.url,
        "interval": "200ms",
        "token_env": "TOKEN",
        "cert_file": certificate[0],
        "key_file": certificate[1],
    }
    running = agent("-p", process.pid, push=push, options={"env": {"TOKEN": SECRET}}).has(
        process.pid
    )
    process.do("requests", 5)
    running.says("is not trusted")
    running.reload(push={**push, "ca_file": certificate[0]})
    eventually(lambda: server.summed() == requests(5))
    assert server.requests[0].headers["Authorization"] == f"Bearer {SECRET}"


def test_windows_are_added_up_for_the_interval_and_the_last_are_sent_at_the_end(pushing, server):
    running, process = pushing(window="50ms", interval="1h")
    one_request_a_window(running, process, 3)
    process.do("requests", 1)
    assert server.requests == []
    running.stop()
    assert server.summed() == requests(4) and len(server.requests) == 1


def test_a_large_profile_goes_in_parts_that_add_up(pushing, server):
    running, process = pushing(window="1s", interval="1h")
    process.do("paths", 16000).do("fresh_paths", 16000).do("routes", 4)
    server.script = [None, 500]
    running.reload(push={"url": server.url, "interval": "1s"})
    eventually(lambda: sum(server.summed().values()) == 32001 + 12)
    assert len(server.profiles) >= 3 and server.refusals == []
    assert sum(len(each.samples) for each in server.profiles) < 32001 + 12 + 300


@pytest.mark.parametrize(
    "trouble", [500, 429, 401, 2.0, (422, "resource_exhausted: push rate limit")]
)
def test_every_window_arrives_in_the_end_and_none_is_held_up(pushing, server, trouble, tmp_path):
    (tmp_path / "secret").write_text(SECRET)
    running, process = pushing(
        timeout="500ms", token_file="secret", header_files={"X-Key": "secret"}
    )
    server.script = [trouble] * 3
    one_request_a_window(running, process, 5)
    windows = running.windows()
    eventually(lambda: server.summed() == requests(5) and outcomes(running).get("sent", 0) >= 5)
    assert set(outcomes(running)) == {"sent"} and running.metrics()("push_failures_total") == 3
    first, second, third, fourth = (each.time for each in server.requests[:4])
    assert fourth - third >= 1 and second - first >= 0.25
    with measured_time():
        assert max(each["window"]["durationNanos"] for each in windows) <= 0.45e9
    assert "pushing works again" in running.messages and SECRET[:6] not in running.messages


def test_cpu_time_and_memory_arrive_under_their_standard_types(agent, service, server):
    process = service(env=WITH_ALLOC)
    flags = ["--sched", "--alloc", "--stacks", 499]
    running = agent("-p", process.pid, *flags, push={"url": server.url, "interval": "1ms"})
    running.has(process.pid)
    process.do("burn", 100).do("leak", 4).do("requests", 3)
    eventually(
        lambda: server.summed("samples", __name__="process_cpu") and server.summed("inuse_space")
    )
    running.stop()
    assert server.type_ids() >= {
        "process_cpu:cpu:nanoseconds:cpu:nanoseconds",
        "process_cpu:samples:count:cpu:nanoseconds",
        "memory:alloc_objects:count:space:bytes",
        "memory:alloc_space:bytes:space:bytes",
        "memory:inuse_objects:count:space:bytes",
        "memory:inuse_space:bytes:space:bytes",
        "wall:wall:nanoseconds:wall:nanoseconds",
        "wall:inUseBytes:bytes:wall:nanoseconds",
    }
    assert "wall:cpu:nanoseconds:wall:nanoseconds" not in server.type_ids()
    for standard, own in (("cpu", "onCpuNanos"), ("alloc_space", "allocatedBytes")):
        assert sum(server.summed(standard).values()) == sum(server.summed(own).values()) > 0
    assert server.summed()["request>parse"] == 3 and server.refusals == []


@pytest.mark.parametrize(
    "refusal",
    [
        "resource_exhausted: Maximum active series limit exceeded (5001/5000)",
        "something unheard of",
    ],
)
def test_a_service_that_is_refused_does_not_hold_up_another(agent, service, server, refusal):
    crowded, other = service(), service().do("serve")
    server.refuses["crowded"] = refusal
    running = (
        agent(
            targets=[{"name": "crowded", "pid": crowded.pid}, {"name": "other", "pid": other.pid}],
            push={"url": server.url, "interval": "1ms"},
        )
        .has(crowded.pid)
        .has(other.pid)
    )
    crowded.do("requests", 1)
    eventually(lambda: outcomes(running).get("refused"))
    other.do("paths", 1)
    eventually(lambda: len(server.summed(service_name="other")) > 4)
    assert refusal in running.messages and server.summed(service_name="crowded") == {}


@pytest.mark.parametrize(
    "outage", ["at least 2 live replicas required, could only find 1", "something unheard of"]
)
def test_no_upload_is_given_up_during_an_outage(pushing, server, outage):
    server.usual = (422, outage)
    running, process = pushing()
    one_request_a_window(running, process, 1)
    while len(server.requests) < 12:
        running.reload()  # which ends the wait before the next try
    server.usual = None
    running.reload()
    eventually(lambda: server.summed() == requests(1))
    assert "refused" not in outcomes(running)


def test_retry_after_is_heeded(pushing, server):
    server.script = [(429, "slow down", ("Retry-After", "2"))]
    _, process = pushing()
    process.do("requests", 1)
    eventually(lambda: server.summed().get("request"))
    assert server.requests[1].time - server.requests[0].time >= 2


@pytest.mark.parametrize(
    "refusal", [(400, "bad name"), (413, "too large"), (422, "invalid_argument: too many samples")]
)
def test_what_the_server_will_never_take_is_counted_and_holds_nothing_up(pushing, server, refusal):
    server.script = [refusal]
    running, process = pushing()
    one_request_a_window(running, process, 3)
    eventually(lambda: outcomes(running) == {"refused": 1, "sent": 2})
    assert refusal[1] in running.messages and server.summed() == requests(2)


@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_the_spool_outlasts_the_agent_while_the_server_is_down(pushing, server, ending, tmp_path):
    server.stop()
    running, process = pushing()
    one_request_a_window(running, process, 4)
    getattr(running.process, ending)()
    running.process.wait()
    eventually(lambda: "pushed 0 windows; 0 were lost, and 4 wait" in running.messages)
    damaged = min((tmp_path / "state" / "spool").iterdir())
    damaged.write_bytes(damaged.read_bytes()[:-1])
    server.start()
    running, _ = pushing()
    eventually(lambda: running.metrics()("push_windows_total", outcome="sent") == 3)
    assert (
        server.summed() == requests(3)
        and running.metrics()("push_windows_total", outcome="damaged") == 1
    )
    assert list(damaged.parent.iterdir()) == []


@pytest.mark.parametrize(
    "limit, outcome", [({"spool_size": "1KiB"}, "spool_full"), ({"max_age": "600ms"}, "expired")]
)
def test_the_spool_is_bounded_and_the_oldest_go(pushing, server, limit, outcome, tmp_path):
    server.stop()
    running, process = pushing(**limit)
    one_request_a_window(running, process, 8)
    if "spool_size" in limit:
        assert (
            0
            < sum(file.stat().st_size for file in (tmp_path / "state" / "spool").iterdir())
            <= 1024
        )
    server.start()
    running.reload()
    counts = eventually(lambda: sum(outcomes(running).values()) >= 8 and outcomes(running))
    assert set(counts) == {"sent", outcome} and server.summed() == requests(counts["sent"])
    assert f"{counts[outcome]:.0f} were lost" in running.stop()


def test_with_a_full_disk_uploads_wait_in_memory_and_then_are_counted(small_disk, pushing, server):
    server.stop()
    running, process = pushing(window="5ms")
    with pytest.raises(OSError), open(small_disk / "filler", "wb", buffering=0) as filler:
        while filler.write(bytes(4096)):
            pass
    process.do("serve")
    eventually(lambda: outcomes(running).get("unwritten"))
    assert "No space left" in running.messages
    server.start()
    running.reload()
    eventually(lambda: outcomes(running).get("sent", 0) > 300)
    assert server.refusals == []


def test_a_spool_has_one_agent(pushing, server, tmp_path):
    running, process = pushing()
    done = spanbpf(
        "agent",
        "-p",
        process.pid,
        "--push",
        server.url,
        "--state-dir",
        tmp_path / "state",
        status=1,
    )
    assert "another agent is using" in error_of(done)


def test_a_spool_of_the_first_version_is_still_sent(pushing, receive, tmp_path):
    server = receive(Receiver)
    (tmp_path / "state" / "spool").mkdir(parents=True)
    shutil.copy(
        DATA / "version1.upload",
        tmp_path / "state" / "spool" / f"{time.time_ns()}-0000000000-1.upload",
    )
    pushing(url=server.url)
    (request,) = eventually(lambda: server.requests)
    assert (
        "name=api%7b" in request.path.lower()
        and request.body == (DATA / "version1.upload").read_bytes().split(b"\n", 1)[1]
    )
