"""Choosing windows, paths and the metric."""

import os

import pytest
from profiles import SERVER_TEXT, START, convert, lines, merged, window
from support import by_path, error_of, spanbpf, summed

# Window N has 2**N calls, so a sum says which windows it has.
MINUTE = lines(*(window({"a": (2**index, 1)}, index) for index in range(6)))


def exclusive_millis(*flags):
    result = merged(SERVER_TEXT, *flags)
    return {path: nanos / 1e6 for path, nanos in summed([result], "exclusiveNanos").items()}


@pytest.mark.parametrize(
    "flags, expected",
    [
        (["--max-depth", "1"], {"request": 10, "compact": 15}),
        (
            ["--ignore", "read"],
            {"request": 1, "request>parse": 2, "request>db.query": 7, "compact": 15},
        ),
        (
            ["--ignore", "request.db.query", "--ignore", "comp*"],
            {"request": 8, "request>parse": 2, "[pruned]": 15},
        ),
        (
            ["--min-percent", "10"],
            {"request": 3, "request>db.query": 7, "compact": 10, "compact>read": 5},
        ),
        (["--min-percent", "50%"], {"compact": 15, "[pruned]": 10}),
        (
            ["--min-percent", "20", "-m", "count"],
            {"request": 3, "request>db.query": 7, "[pruned]": 15},
        ),
    ],
)
def test_pruned_time_goes_to_the_parent_so_totals_hold(flags, expected):
    assert exclusive_millis(*flags) == expected and sum(expected.values()) == 25


def test_pruning_leaves_the_parents_own_figures():
    before, after = (
        by_path(merged(SERVER_TEXT, *flags))["request"] for flags in ([], ["--max-depth", "1"])
    )
    assert after == {**before, "exclusiveNanos": before["netNanos"]}


def test_focus_makes_matching_spans_the_outermost_and_joins_them():
    assert exclusive_millis("--focus", "db.query") == {"db.query": 6, "db.query>read": 1}
    assert summed([merged(SERVER_TEXT, "--focus", "read")]) == {"read": 75}
    assert summed([merged(SERVER_TEXT, "--focus", "read", "--ignore", "compact")]) == {"read": 25}
    assert exclusive_millis("--focus", "request", "--max-depth", "1") == {"request": 10}


def test_a_span_can_be_normalized_by_one_outside_the_focus():
    assert summed([merged(SERVER_TEXT, "--focus", "read", "-n", "request")]) == {"read": 0.75}


def test_a_focus_that_matches_nothing_suggests_near_names():
    assert "did you mean 'compact'" in error_of(
        spanbpf("format", "--focus", "compcat", input=SERVER_TEXT, status=1)
    )


def test_the_metric_chooses_what_a_stack_weighs():
    text = lines(window({"a": (3, 10, {"totalNanos": 100}), "a>b": (7, 20, {"totalNanos": 25})}))
    assert convert(text, "-f", "folded") == "a 10\na;b 20\n"
    assert convert(text, "-f", "folded", "-m", "total") == "a 75\na;b 25\n"
    assert convert(text, "-f", "folded", "--metric", "count") == "a 3\na;b 7\n"


@pytest.mark.parametrize(
    "flags, calls",
    [
        (["--from", "2s", "--to", "4s"], 4 + 8),
        (["--to", "1400ms"], 1),
        (["--from", "2026-12-25T07:00:04Z"], 16 + 32),
        (["--from", "2026-12-25 07:00:04 UTC"], 16 + 32),
        (["--from", "2026-12-25T08:00:03.9+01:00"], 16 + 32),
        (["--to", "2026-12-25 02:00:02"], 1 + 2),
        (["--from", f"@{START // 10**9 + 5}"], 32),
    ],
)
def test_windows_are_chosen_by_their_middle(flags, calls):
    done = spanbpf(
        "format",
        "-f",
        "folded",
        "-m",
        "count",
        *flags,
        input=MINUTE,
        env={**os.environ, "TZ": "EST5"},
    )
    assert done.stdout == f"a {calls}\n"


def test_a_range_with_no_window_is_an_error():
    assert "no window lies" in error_of(spanbpf("format", "--from", "1h", input=MINUTE, status=1))
    assert "when it was taken" in error_of(
        spanbpf("format", "--from", "1s", input="a 1\n", status=1)
    )
    assert "not a time" in error_of(
        spanbpf("format", "--from", "12/25/2026", input=MINUTE, status=2)
    )
