"""The saved page over time: its address, latency, comparisons, findings, blame and empty states."""

import json
import math

import pytest
from pages import choose, click, drag, press, press_with_shift, table, text_of, texts, value_of
from profiles import HOSTILE_NAMES, SERVER_TEXT, START, convert, lines, window
from selenium.webdriver import Keys
from support import spanbpf
from test_calls import MILLI, service


@pytest.fixture
def view(browse_each):
    return lambda text, *flags, at="": browse_each(convert(text, "-f", "html", *flags), at)


def traffic(index, requests, query_micros, slow=(), **more):
    """Each request spends 10 us in itself. `slow` has the milliseconds of its slowest queries."""
    start = START + index * 10**9
    calls = [
        {
            "startUnixNanos": start + (1 + each) * MILLI,
            "durationNanos": millis * MILLI,
            "tid": 50 + index,
        }
        for each, millis in enumerate(slow)
    ]
    bins = [[1000 * query_micros, requests - len(slow)], *([millis * MILLI, 1] for millis in slow)]
    fields = {"histogram": sorted(bins), "slowest": calls}
    return window(
        {
            "GET": (requests, requests * 10_000),
            "GET>query": (requests, requests * query_micros * 1000, fields),
            **more,
        },
        index,
    )


def test_the_footer_gives_a_paths_own_calls(view):
    page = view(SERVER_TEXT, "--metric", "count")
    press(page, Keys.DOWN)
    assert text_of(page, "status").startswith("request: 100, ")


def test_the_mean_of_a_name_leaves_out_its_calls_whose_time_is_left_out(view):
    syscall = {"kind": "syscall"}
    paths = {
        "loop": (1, 0),
        "loop>idle": (90, 0, {"kind": "wait"}),
        "loop>idle>read": (90, 9 * MILLI, syscall),
        "loop>idle>job": (4, 2000),
        "loop>work": (10, 0),
        "loop>work>read": (10, 50_000, syscall),
        "loop>job": (1, 3000),
    }
    page = view(lines(window(paths)), at="#view=names")
    means = {
        name.strip("[]").replace("syscall ", "").split()[0]: row["mean"]
        for name, row in table(page).items()
    }
    assert (means["read"], means["job"], means["idle"]) == ("5.00 µs", "1.00 µs", "–")


def test_a_deep_path_keeps_its_arrow_and_its_whole_name_in_view(view):
    name = "storage::engine::WiredTigerRecordStore::insertRecords"
    page = view(";".join([name] * 28) + " 1\n", at="#view=paths")
    press(page, Keys.END)
    script = "return [...document.querySelectorAll('.row > :first-child')].map(cell => cell.scrollWidth - cell.clientWidth)"
    assert set(page.execute_script(script)) == {0}


@pytest.mark.parametrize(
    "text, at, reason",
    [
        (SERVER_TEXT, "#metric=off-cpu", "has no off-cpu. Collect it with --sched"),
        (SERVER_TEXT, "#metric=constructor&view=names", "has no constructor"),
        (SERVER_TEXT, "#view=paths&search=zebra", "No span matches"),
        (SERVER_TEXT, "#view=calls", "no single calls"),
        (SERVER_TEXT, "#view=lines", "no source lines"),
        (SERVER_TEXT, "#view=latency&patch=x", "no histograms"),
        (SERVER_TEXT, "#view=latency&path=zebra", "not in this range"),
        (SERVER_TEXT, "#view=compare", "spanbpf diff OLD NEW"),
        (lines(window({})), "", "No span ran"),
        (lines(window({"idle": (3, 9000, {"kind": "wait"})})), "", "waiting for work"),
    ],
    ids=range(10),
)
def test_an_empty_view_says_why(view, text, at, reason):
    assert reason in text_of(view(text, at=at), "empty")


def test_the_address_holds_the_view_and_back_returns_to_it(view):
    odd = HOSTILE_NAMES[0] + HOSTILE_NAMES[3]
    text = lines(
        *(window({(odd,): (2**index, 1000), (odd, "b"): (1, 500)}, index) for index in range(4))
    )
    page = view(text)
    press(page, Keys.DOWN, Keys.ENTER, "/", "b", Keys.ENTER)
    choose(page, "metric", "count")
    drag(page, "slices", (0.3, 0.5), (0.6, 0.5))

    def seen():
        return [text_of(page, id) for id in ("status", "range", "matched")] + [
            value_of(page, id) for id in ("metric", "search")
        ]

    before, link = seen(), page.current_url
    assert before[0].startswith(f"{odd}: 6, ")
    press(page, Keys.ESCAPE, "2")
    assert table(page)[odd]["calls"] == "15"
    page.back()
    page.back()
    assert seen() == before
    view(text, at="#" + link.split("#")[1])
    assert seen() == before


def test_a_patch_of_the_heat_map_lists_its_slow_calls(view):
    slow = {2: (50, 40), 5: (60,), 6: (2,)}
    page = view(
        lines(*(traffic(index, 100, 64, slow.get(index, ())) for index in range(8))),
        at="#view=latency",
    )
    choose(page, "path", "GET;query")
    assert text_of(page, "latency-figures").startswith("800 calls, 100 a second; p50 64.5 µs")
    labels = texts(page, "#heat-labels span")
    assert {
        "duration",
        "100 µs",
        "10 ms",
        "07:00:04",
        "time, UTC",
        "calls a second",
        "calls, 0 to 796",
    } <= set(labels)
    drag(page, "heat", (0.1, 0.01), (0.4, 0.25))
    assert texts(page, "#patch-calls b") == ["50.0 ms", "40.0 ms"]
    assert text_of(page, "status").startswith("2 calls of ") and "thread 52" in text_of(
        page, "patch-calls"
    )
    press(page, Keys.ESCAPE, Keys.LEFT)
    assert texts(page, "#patch-calls b") == ["60.0 ms"]
    press_with_shift(page, Keys.RIGHT, *[Keys.DOWN] * 40)
    assert texts(page, "#patch-calls b") == ["60.0 ms", "2.00 ms"]
    assert text_of(page, "status").startswith("200 calls of ")
    page.refresh()
    assert texts(page, "#patch-calls b") == ["60.0 ms", "2.00 ms"]


def test_durations_that_are_spread_evenly_have_a_flat_histogram(view):
    """Each of the runtime's buckets, at 2.6 GHz, has as many calls as it is wide in octaves."""
    edges = [2**power * (8 + step) / 2.6 for power in range(6, 22) for step in range(8)]
    bins = [
        [round((low + high) / 2), round(10_000 * math.log2(high / low))]
        for low, high in zip(edges, edges[1:])
    ]
    calls = sum(count for _, count in bins)
    page = view(lines(window({"a": (calls, 1, {"histogram": bins})})), at="#view=latency")
    rows = page.execute_script("return viewer.panes.latency.known.latency.smoothHistogram([0, 0])")
    assert sum(rows) == pytest.approx(calls)
    assert rows[3:-3] == pytest.approx([5000] * (len(rows) - 6), rel=0.06)


def colour_of_change(page, share, depth):
    script = """const canvas = document.getElementById("changes-canvas");
        return [...canvas.getContext("2d").getImageData(canvas.width * arguments[0], arguments[1], 1, 1).data]"""
    red, _, blue, _ = page.execute_script(script, share, depth * 20 + 3)
    return "red" if red > blue + 40 else "blue" if blue > red + 40 else "grey"


def check_changes(page):
    """The requests have trebled, a query takes twice as long, and a cache is gone."""
    changes = table(page, "differences")
    assert [
        changes["query"][key]
        for key in ("before", "after", "change", "%", "calls after", "for each")
    ] == ["50.0 µs", "100 µs", "+50.0 µs", "+100.0%", "1", "call of GET"]
    assert (changes["GET"]["own change"], changes["cache"]["%"]) == ("+0 ns", "gone")
    assert [colour_of_change(page, *at) for at in ((0.5, 1), (0.1, 2), (0.6, 2))] == [
        "grey",
        "blue",
        "red",
    ]


BEFORE = [traffic(index, 100, 50, **{"GET>cache": (100, 4 * MILLI)}) for index in range(2)]
AFTER = [traffic(index, 300, 100) for index in range(2, 6)]


def test_two_ranges_are_compared_for_each_request(view):
    page = view(lines(*BEFORE, *AFTER), at="#view=compare")
    assert "Choose a range" in text_of(page, "empty")
    drag(page, "slices", (0.4, 0.5), (0.99, 0.5))
    check_changes(page)
    choose(page, "per", "second")
    assert table(page, "differences")["query"]["%"] == "+500.0%"
    click(page, "set-baseline")
    drag(page, "slices", (0.01, 0.5), (0.05, 0.5))
    choose(page, "per", "total")
    assert [table(page, "differences")["query"][key] for key in ("before", "after")] == [
        "120 ms",
        "5.00 ms",
    ]


def test_two_saved_profiles_are_compared_in_a_page(browse_each, tmp_path):
    (tmp_path / "old.json").write_text(lines(*BEFORE))
    (tmp_path / "new.json").write_text(lines(*AFTER))
    page = browse_each(
        spanbpf("diff", "-f", "html", tmp_path / "old.json", tmp_path / "new.json").stdout
    )
    check_changes(page)
    assert table(page, "differences")["query"]["verdict"] == "slower"


def test_findings_blame_and_losses_follow_the_range(view):
    second = json.loads(json.dumps(service(1, "LIST")).replace("fsync", "fdatasync"))
    second["losses"] = {"depth": 3}
    third = json.loads(json.dumps(service(2)).replace("fsync", "msync"))
    page = view(lines(service(0), second, third), "--why", at="#view=paths")

    def seen():
        return text_of(page, "findings"), table(page), text_of(page, "losses")

    findings, _, losses = seen()
    assert "GET:" in findings and "LIST:" in findings and "Lost: 3 calls" in losses
    drag(page, "slices", (0.1, 0.5), (0.2, 0.5))
    findings, rows, losses = seen()
    assert "in fsync" in findings and "LIST" not in findings and "msync" not in findings
    assert (rows["GET"]["blocked by, in all"], losses) == ("8.00 ms PUT > flush in fsync", "")
    press(page, Keys.RIGHT)
    findings, rows, losses = seen()
    assert "LIST:" in findings and "GET" not in findings and "Lost: 3 calls" in losses
    press(page, Keys.RIGHT)
    assert seen()[1]["GET"]["blocked by, in all"] == "8.00 ms PUT > flush in msync"


def test_a_time_with_no_data_is_on_the_timeline(view):
    page = view(lines(*(traffic(index, 1, 1) for index in (0, 1, 600))))
    click(page, "annotations")
    assert text_of(page, "annotation-list") == "2026-12-25 07:00:02 to 07:10:00 UTC: no data"


def test_the_hottest_lines_are_listed(view):
    site = {"file": "<b>server.c", "line": 12}
    page = view(lines(window({"a": (1, 3000, site), "a>b": (1, 1000, {**site, "line": 30})})))
    press(page, "6")
    assert texts(page, ".line") == ["3.00 µs75.0%a<b>server.c:12", "1.00 µs25.0%b<b>server.c:30"]
