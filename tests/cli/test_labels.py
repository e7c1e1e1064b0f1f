"""Labels, waits, records and system calls in saved profiles."""

import json

import pytest
from profiles import HOSTILE_NAMES, convert, lines, merged, window
from support import by_path, command, error_of, spanbpf
from test_exports import pprof_top
from pages import press, rows

ROUTE_A, ROUTE_B = {"labels": {"route": "/a"}}, {"labels": {"route": "/b"}}


def renamed(profile):
    """`window` needs distinct paths, so a name may end in a mark."""
    for span in profile["spans"]:
        span["name"] = span["name"].split("#")[0]
    return lines(profile)


ROUTES = renamed(
    window(
        {
            "accept": (40, 1000),
            "accept>handle#a": (30, 2000, ROUTE_A),
            "accept>handle#a>query": (60, 4000, {"labels": {"route": "/a", "tenant": "t"}}),
            "accept>handle#b": (10, 8000, ROUTE_B),
            "accept>handle#b>reply": (10, 16000, ROUTE_B),
        }
    )
)
WORKER = lines(
    window(
        {
            "worker": (1, 1000, {"blockedNanos": 905_000}),
            "worker>next": (9, 100_000, {"kind": "wait", "blockedNanos": 900_000}),
            "worker>next>futex": (9, 800_000, {"kind": "syscall", "blockedNanos": 800_000}),
            "worker>next>timer": (2, 2000, {"blockedNanos": 0}),
            "worker>job": (9, 8000, {"blockedNanos": 5000}),
            "worker>job>queued": (9, 0, {"kind": "record", "totalNanos": 450_000}),
        }
    )
)


def figures(text, *flags):
    spans = by_path(merged(text, *flags))
    return {
        path: (span["count"], span["netNanos"], span["exclusiveNanos"])
        for path, span in spans.items()
    }


def test_labels_are_part_of_a_path_when_merging_and_in_titles():
    assert figures(ROUTES + ROUTES)["accept>handle {route=/b}"] == (20, 48000, 16000)
    assert "accept;handle {route=/a};query {tenant=t} 4000\n" in convert(ROUTES, "-f", "folded")
    assert convert(ROUTES, "-f", "tsv").splitlines()[3].endswith("\tspan\troute=/a, tenant=t")


def test_a_filter_keeps_the_way_to_the_spans_that_match():
    assert figures(ROUTES, "--label", "route=/b") == {
        "accept": (0, 24000, 0),
        "accept>handle {route=/b}": (10, 24000, 8000),
        "accept>handle {route=/b}>reply": (10, 16000, 16000),
    }
    either = figures(ROUTES, "--label", "route=/a", "--label", "route=/b")
    assert either == figures(ROUTES, "--label", "route=/*") and either["accept"] == (0, 30000, 0)
    assert figures(ROUTES, "--label", "route=/*", "--label", "tenant=t")["accept"] == (0, 4000, 0)
    assert "no span has" in error_of(
        spanbpf("format", "--label", "route=/c", input=ROUTES, status=1)
    )
    assert "KEY=VALUE" in error_of(spanbpf("format", "--label", "route", input=ROUTES, status=2))


def test_groups_hold_the_whole_time_once():
    grouped = figures(ROUTES, "--group-by", "route")
    assert {path: each[1] for path, each in grouped.items() if ">" not in path} == {
        "[no route]": 1000,
        "[route=/a]": 6000,
        "[route=/b]": 24000,
    }
    assert grouped["[route=/a]>accept>handle>query"] == (60, 4000, 4000)
    assert grouped["[no route]>accept"] == (40, 1000, 1000)
    both = figures(ROUTES, "--group-by", "tenant", "--group-by", "route")
    assert both["[tenant=t]>[route=/a]"] == (0, 4000, 0)


def test_labels_can_be_set_aside_and_a_unit_of_work_spans_them():
    assert figures(ROUTES, "--no-labels")["accept>handle"] == (40, 30000, 10000)
    assert merged(ROUTES, "-n", "handle")["normalizedBy"] == 40


def test_labels_are_pprof_labels(tmp_path):
    spanbpf("format", "-o", tmp_path / "a.pb.gz", input=ROUTES)
    assert pprof_top(tmp_path / "a.pb.gz", "-unit=ns")[0]["handle"] == (10000, 30000)
    assert pprof_top(tmp_path / "a.pb.gz", "-unit=ns", "-tagfocus=route=/b")[0]["handle"] == (
        8000,
        24000,
    )
    tags = command("go", "tool", "pprof", "-tags", tmp_path / "a.pb.gz").stdout
    assert "tenant" in tags and "/a" in tags


@pytest.mark.parametrize("text", HOSTILE_NAMES)
def test_a_label_stays_text(text):
    profile = lines(window({"a": (1, 1000, {"labels": {text: text}})}))
    assert merged(profile)["spans"][0]["labels"] == {text: text}
    assert convert(profile, "-f", "folded", "--group-by", text).count(";") == 1
    _, row = convert(profile, "-f", "tsv").removesuffix("\n").split("\n")
    assert row.count("\t") == 8 and row.split("\t")[-1][0] not in '=@"' and "\x1b" not in row


def test_views_leave_out_a_waits_own_time_and_json_keeps_it():
    assert convert(WORKER, "-f", "folded").splitlines() == [
        "worker 1000",
        "worker;job 8000",
        "worker;job;queued [record] 0",
        "worker;next [wait] 0",
        "worker;next [wait];[syscall futex] 0",
        "worker;next [wait];timer 2000",
    ]
    tree = convert(WORKER, "-f", "tree")
    assert "900us of waiting for work is left out; --waits shows it" in tree
    assert tree.splitlines()[2].split()[2:4] + tree.splitlines()[2].split()[-1:] == [
        "11.0us",
        "11.0us",
        "5.00us",
    ]
    assert "futex] 800000" in convert(WORKER, "-f", "folded", "--waits")
    assert figures(WORKER)["worker"] == (1, 911_000, 1000)


def test_a_record_is_in_no_sum():
    assert "worker;job 8000\n" in convert(WORKER, "-f", "folded", "-m", "total")
    (row,) = (line for line in convert(WORKER, "-f", "tree").splitlines() if "queued" in line)
    assert row.split()[2:] == ["9", "450us", "-", "-", "-", "50.0us", "-"]
    assert figures(WORKER, "--ignore", "queued")["worker>job"] == (9, 8000, 8000)
    assert "queued" in convert(WORKER, "-f", "tree", "--min-percent", "5")


def test_diff_compares_by_label_and_not_idleness(tmp_path):
    idler = json.loads(WORKER)
    for span in idler["spans"][:2]:
        for field in ("totalNanos", "netNanos"):
            span[field] += 10**9
    idler["spans"][1]["exclusiveNanos"] += 10**9
    (tmp_path / "old").write_text(WORKER + ROUTES)
    (tmp_path / "new").write_text(lines(idler) + ROUTES)
    done = spanbpf(
        "diff", "--fail-above", "1%", "--label", "route=/b", tmp_path / "old", tmp_path / "new"
    )
    assert [path.get("labels") for path in json.loads(done.stdout)["paths"]] == [
        None,
        *2 * [{"route": "/b"}],
    ]
    spanbpf("diff", "--fail-above", "1%", tmp_path / "old", tmp_path / "new")
    spanbpf("diff", "--fail-above", "1%", "--waits", tmp_path / "old", tmp_path / "new", status=1)


def test_the_page_shows_bytes_in_use_as_at_the_end(browse):
    leak = [
        window({"leak": (1, 10, {"allocatedBytes": 1024, "inUseBytes": 1024 * step})}, step)
        for step in (1, 2, 3)
    ]
    assert merged(lines(*leak))["spans"][0]["inUseBytes"] == 3072
    page = browse("profile.html", convert(lines(*leak), "-f", "html"))
    press(page, "2")
    assert rows(page)[0][-2:] == ["3.00 KiB", "3.00 KiB"]
