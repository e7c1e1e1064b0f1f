"""SPANBPF_LABEL, SPANBPF_WAIT and SPANBPF_RECORD."""

import time

import pytest
from harness import LABELLED, profile_command
from support import by_path, losses, summed
from timing import measured_time


@pytest.mark.parametrize("flags", [[], ["--every-event"], ["--slow", "1h"]])
def test_labels_split_the_paths_inside_them(flags):
    windows, _ = profile_command(LABELLED, "routes", 400, flags=flags)
    calls = {"accept": 400}
    for route, count in (("/a", 300), ("/b", 100)):
        for inside in ("", ">query {route=inner, tenant=t}", ">reply"):
            calls[f"accept>handle {{route={route}}}{inside}"] = count
    assert summed(windows) == summed(windows, "kernelCount") == calls and losses(windows) == {}
    assert by_path(windows[0])["accept>handle {route=/b}>reply"]["labels"] == {"route": "/b"}


def test_a_flood_of_values_goes_to_other_and_spares_other_keys():
    windows, _ = profile_command(LABELLED, "flood", 100_000)
    calls = {f"call {{region=east, user={user}}}": 1 for user in range(256)}
    calls["call {region=east, user=[other]}"] = 100_000 - 256 - 1
    calls["call {region=west, user=[other]}"] = 1
    assert summed(windows) == calls and losses(windows) == {"labels": 100_000 - 256}


def test_any_text_is_a_value():
    (window,), _ = profile_command(LABELLED, "awkward_values")
    values = [span["labels"]["key"] for span in window["spans"]]
    assert values == ["(null)", "", 'a\\xff"b=c,\n', "x" * (255 - len("key="))]
    assert window["losses"] == {"longNames": 1}


def test_a_label_and_a_wait_from_before_the_attach_hold(start, attach):
    subject = start(LABELLED, "labelled_in_flight").reach_checkpoint()
    assert summed(attach(subject.pid, "-d", "50ms").wait(), "open") == {
        "poll [wait] {route=/early}": 1
    }
    loader = attach(subject.pid)
    subject.step()
    assert summed(loader.stop()) == {
        "poll [wait] {route=/early}": 0,
        "poll [wait] {route=/early}>callback": 1,
    }


@pytest.mark.parametrize(
    "flags", [["--sched"], ["--every-event"], ["--per-thread", "--slow", "50ms"]]
)
def test_a_record_has_the_time_in_the_queue_and_leaves_its_parent_alone(flags):
    (window,), _ = profile_command(LABELLED, "hand_over", 1, flags=flags)
    spans = {span["name"]: span for span in window["spans"]}
    job, queued, wait = spans["job"], spans["queued"], spans["next job"]
    assert (queued["kind"], queued["parentId"], queued["count"]) == ("record", job["id"], 1)
    assert queued["totalNanos"] == pytest.approx(queued["maxNanos"], abs=2)
    assert queued["netNanos"] == 0
    with measured_time():
        assert queued["totalNanos"] >= wait["totalNanos"] >= 100e6
    assert job["exclusiveNanos"] == job["netNanos"] and window["losses"] == {}
    with measured_time():
        assert 4.9e6 <= job["netNanos"] < 50e6
    slow = [call["path"][-1] for call in window.get("slowCalls", [])]
    assert slow.count("queued") == ("--slow" in flags)
    with measured_time():
        assert set(slow) <= {"queued"}, "another call took as long as the threshold"


def test_a_wait_that_began_before_the_attach_is_recorded_from_the_attach(start, attach):
    subject = start(LABELLED, "queued_before_attach").reach_checkpoint()
    time.sleep(0.5)
    before = time.monotonic_ns()
    loader = attach(subject.pid)
    time.sleep(0.1)
    subject.step()
    elapsed = time.monotonic_ns() - before
    assert 100e6 <= summed(loader.stop(), "totalNanos")["queued [record]"] <= elapsed
