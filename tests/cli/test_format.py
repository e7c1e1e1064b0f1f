"""Merging, -n and -e, and the text formats."""

import csv
import io
import re
import subprocess
from xml.etree import ElementTree

import pytest
from profiles import (
    HOSTILE_NAMES,
    HOSTILE_TEXT,
    SERVER_FOLDED,
    SERVER_TEXT,
    START,
    convert,
    lines,
    merged,
    window,
)
from support import by_path, command, error_of, flamegraph_pl, spanbpf, summed

SVG = "{http://www.w3.org/2000/svg}"


def test_windows_and_files_add_up(tmp_path):
    first, second = tmp_path / "first.json", tmp_path / "second.json"
    first.write_text(
        lines(
            window({"a": (1, 10, {"maxNanos": 10, "open": 3})}, 0, losses={"depth": 1}),
            window({"b": (5, 7), "a": (2, 2**60 + 1, {"maxNanos": 99, "open": 1})}, 1),
        )
    )
    second.write_text(lines(window({"a": (4, 0, {"open": 2})}, 1, pid=43, losses={"depth": 2})))
    result = merged("", "-i", first, "-i", second)
    a = by_path(result)["a"]
    assert (a["count"], a["netNanos"], a["maxNanos"]) == (7, 2**60 + 11, 99)
    assert a["open"] == 1 + 2
    assert result["window"] == {
        "index": 0,
        "startUnixNanos": START,
        "durationNanos": 2e9,
        "merged": 3,
    }
    assert result["losses"] == {"depth": 3} and "pid" not in result
    assert merged(lines(result)) == result


def test_percentiles_come_from_the_merged_histogram():
    fast = window({"a": (990, 0, {"maxNanos": 1024, "histogram": [[1024, 990]]})}, 0)
    slow = window({"a": (10, 0, {"maxNanos": 70000, "histogram": [[4096, 8], [65536, 2]]})}, 1)
    a = by_path(merged(lines(fast, slow)))["a"]
    assert (a["p50Nanos"], a["p99Nanos"], a["p999Nanos"]) == (1024, 1024, 65536)


def test_empty_paths_are_kept_only_on_request():
    assert "unused" not in by_path(merged(SERVER_TEXT))
    assert "unused" in by_path(merged(SERVER_TEXT, "-e"))


@pytest.mark.parametrize(
    "unit, divisor",
    [
        ("4", 4),
        ("0.5", 0.5),
        ("request", 100),
        ("request.db.query", 300),
        ("request;db.query;read", 25),
        ("parse", 100),
    ],
)
def test_normalizing_divides_by_a_number_or_a_spans_count(unit, divisor):
    compact = by_path(merged(SERVER_TEXT, "-n", unit))["compact"]
    assert compact["count"] == pytest.approx(2 / divisor)
    assert compact["netNanos"] == pytest.approx(15_000_000 / divisor)


def test_a_span_called_less_than_once_a_unit_keeps_its_time():
    assert "compact 100000\n" in convert(SERVER_TEXT, "-n", "request", "-f", "folded")


@pytest.mark.parametrize(
    "unit, words",
    [
        ("request.prase", "did you mean 'request.parse'"),
        ("read", "'request;db.query;read' or 'compact;read'"),
        ("unused", "no call of 'unused'"),
        ("0", "above 0"),
    ],
)
def test_a_unit_that_is_not_there_gets_help(unit, words):
    assert words in error_of(spanbpf("format", "-n", unit, input=SERVER_TEXT, status=1))


def test_tsv_starts_with_mongodbs_columns():
    header, first, *_ = convert(SERVER_TEXT, "-f", "tsv").splitlines()
    assert header == "id\tname\tparentId\ttotalNanos\tnetNanos\texclusive_nanos\tcount"
    assert first == "1\trequest\t0\t10000000\t10000000\t1000000\t100"


@pytest.mark.parametrize(
    "cause, line",
    [
        ("depth", "1 call went to [other]: it was nested too deeply (depth)"),
        ("ofALaterRelease", "1 event was lost (ofALaterRelease)"),
    ],
)
def test_a_single_loss_is_in_the_singular(cause, line):
    text = convert(lines(window({"a": (1, 1)}, losses={cause: 1})), "-f", "tree")
    assert text.splitlines()[-1] == f"lost: {line}"


def test_tree_puts_the_largest_first_and_shows_losses():
    text = convert(
        lines(window({"a": (1000, 1500), "b": (4, 2e6), "b>c": (1, 2e6)}, losses={"depth": 7})),
        "-f",
        "tree",
    )
    assert text.splitlines() == [
        "server (PID 42), 1.00s from 2026-12-25 07:00:00 UTC",
        "span  calls   total     net    excl   net%    mean",
        "b         4  4.00ms  4.00ms  2.00ms  100.0  1.00ms",
        "  c       1  2.00ms  2.00ms  2.00ms   50.0  2.00ms",
        "a     1,000  1.50us  1.50us  1.50us    0.0  1.50ns",
        "lost: 7 calls went to [other]: they were nested too deeply (depth)",
    ]


def frames_of(svg):
    """Maps each tooltip to its frame's rectangle."""
    groups = ElementTree.fromstring(svg).iter(f"{SVG}g")
    return {
        group.find(f"{SVG}title").text: group.find(f"{SVG}rect").attrib
        for group in groups
        if group.find(f"{SVG}title") is not None
    }


def test_flamegraph_pl_reads_the_folded_stacks():
    folded = convert(SERVER_TEXT, "-f", "folded")
    assert folded == SERVER_FOLDED
    titles = frames_of(command("perl", flamegraph_pl(), input=folded).stdout)
    assert {"all (25,000,000 samples, 100%)", "db.query (7,000,000 samples, 28.00%)"} <= set(titles)


def test_svg_frames_are_as_wide_as_their_time_and_sit_on_their_parents():
    frames = {
        title.split(" (")[0]: box
        for title, box in frames_of(convert(SERVER_TEXT, "-f", "svg")).items()
    }
    whole, request, query = (frames[name] for name in ("all", "request", "db.query"))
    assert float(query["width"]) / float(whole["width"]) == pytest.approx(7 / 25)
    assert float(request["x"]) == pytest.approx(float(whole["x"]) + float(whole["width"]) * 15 / 25)
    assert query["x"] == request["x"] and float(query["y"]) < float(request["y"]) < float(
        whole["y"]
    )


def test_names_stay_text_in_json():
    text = convert(HOSTILE_TEXT)
    assert command("jq", "-j", ".spans[].name", input=text.encode()).stdout.decode() == "".join(
        HOSTILE_NAMES
    )
    assert list(summed([merged(text)])) == HOSTILE_NAMES


@pytest.mark.parametrize(
    "name", ["json", "tree", "tsv", "folded", "svg", "html", "callgrind", "speedscope", "grafana"]
)
def test_no_format_carries_a_control_character(name):
    output = convert(HOSTILE_TEXT.encode(), "-f", name).decode()
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028]", output)


def test_names_stay_text_in_a_spreadsheet():
    rows = list(csv.reader(io.StringIO(convert(HOSTILE_TEXT, "-f", "tsv")), delimiter="\t"))
    assert len(rows) == 1 + len(HOSTILE_NAMES) and {len(row) for row in rows} == {7}
    assert not any(row[1].startswith(("=", "@", '"')) for row in rows)


def test_names_stay_single_frames_for_flamegraph_pl():
    done = subprocess.run(
        ["perl", flamegraph_pl()],
        input=convert(HOSTILE_TEXT.encode(), "-f", "folded"),
        capture_output=True,
        check=True,
    )
    share = f"(1,000 samples, {100 / len(HOSTILE_NAMES):.2f}%)</title>".encode()
    assert done.stdout.count(share) == len(HOSTILE_NAMES)


def test_names_stay_text_in_svg():
    svg = convert(HOSTILE_TEXT, "-f", "svg")
    assert len(list(ElementTree.fromstring(svg).iter(f"{SVG}script"))) == 1
    assert any(title.startswith(HOSTILE_NAMES[4] + " (") for title in frames_of(svg))
