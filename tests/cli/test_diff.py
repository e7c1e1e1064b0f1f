"""Comparing profiles, and telling a regression from noise."""

import json
import random

import pytest
from profiles import HOSTILE_NAMES, HOSTILE_TEXT, lines, window
from support import command, error_of, flamegraph_pl, spanbpf
from test_format import frames_of


@pytest.fixture
def diff(tmp_path):
    def compare(old, new, *flags, status=0):
        (tmp_path / "old").write_text(old)
        (tmp_path / "new").write_text(new)
        return spanbpf("diff", tmp_path / "old", tmp_path / "new", *flags, status=status)

    return compare


def run_of(seed, nanos, spread, windows=10, paths=1):
    """Windows of 1,000 calls, whose mean varies by `spread` of `nanos`."""
    chance = random.Random(seed)
    return lines(
        *(
            window(
                {
                    f"p{n}": (1000, round(1000 * nanos * chance.gauss(1, spread)))
                    for n in range(paths)
                },
                index,
            )
            for index in range(windows)
        )
    )


def with_stalls(stalls):
    """Windows of 10,000 calls of 1 us, of which some take 16 us."""
    fields = {
        "maxNanos": 16384 if stalls else 1024,
        "histogram": [[1024, 10_000 - stalls], [16384, stalls]],
    }
    nanos = 1024 * (10_000 - stalls) + 16384 * stalls
    return lines(*(window({"get": (10_000, nanos, fields)}, index) for index in range(5)))


OLD = lines(window({"a": (10, 1000), "a>same": (10, 500), "a>gone": (1, 300), "b": (4, 4000)}))
NEW = lines(window({"b": (8, 2000), "a": (10, 3000), "a>same": (10, 500), "a>fresh": (2, 100)}))


def paths_of(done):
    return {path["name"]: path for path in json.loads(done.stdout)["paths"]}


def test_json_has_each_path_per_call_and_in_total(diff):
    paths = paths_of(diff(OLD, NEW))
    assert {name: path["verdict"] for name, path in paths.items()} == {
        "a": "slower",
        "same": "same",
        "gone": "removed",
        "b": "faster",
        "fresh": "added",
    }
    b = paths["b"]
    assert (b["old"]["perCallNanos"], b["new"]["perCallNanos"]) == (1000, 250)
    assert (b["perCallChangePercent"], b["netChangePercent"]) == (-75, -50)
    assert (
        paths["fresh"]["perCallChangePercent"] is None
        and paths["fresh"]["parentId"] == paths["a"]["id"]
    )


def test_the_table_puts_the_largest_change_first(diff):
    rows = [line.split() for line in diff(OLD, NEW, "-f", "tree").stdout.splitlines()[3:]]
    assert [row[0] for row in rows] == ["b", "a", "gone", "fresh", "same"]
    assert rows[0] == "b 4 8 1.00us 250ns -75.0% 0.0% 4.00us 2.00us -50.0% faster".split()


def test_flamegraph_pl_reads_the_two_columns(diff):
    folded = diff(OLD, NEW, "-f", "folded").stdout
    assert folded == "a 1000 3000\na;fresh 0 100\na;gone 300 0\na;same 500 500\nb 4000 2000\n"
    titles = frames_of(command("perl", flamegraph_pl(), input=folded).stdout)
    assert "b (2,000 samples, 35.71%; -35.71%)" in titles


def test_the_flame_graph_is_red_for_more_and_blue_for_less(diff):
    frames = frames_of(diff(OLD, NEW, "-f", "svg").stdout)
    colours = {
        title.split(" (")[0]: bytes.fromhex(box["fill"][1:]) for title, box in frames.items()
    }
    assert [name for name, (red, _, blue) in colours.items() if red > blue] == ["a", "fresh"]
    assert [name for name, (red, _, blue) in colours.items() if red < blue] == ["gone", "b"]


def test_each_side_is_normalized_and_selected_alike(diff):
    assert diff(OLD, NEW, "-f", "folded", "-n", "b", "--focus", "b").stdout == "b 1000 250\n"
    assert (
        diff(OLD, NEW, "-f", "folded", "--min-percent", "20").stdout == "a 1800 3600\nb 4000 2000\n"
    )


def test_a_clear_regression_fails_and_is_named(diff):
    done = diff(run_of(1, 1000, 0.02), run_of(2, 1150, 0.02), "--fail-above", "10%", status=1)
    assert (
        "regression: the mean of p0 went from" in done.stderr and paths_of(done)["p0"]["regression"]
    )


@pytest.mark.parametrize("nanos", [1060, 700])
def test_a_change_under_the_threshold_passes(diff, nanos):
    assert not diff(run_of(1, 1000, 0.01), run_of(2, nanos, 0.01), "--fail-above", "10%").stderr


def test_noise_is_not_called_a_regression(diff):
    old, new = (run_of(seed, 1000, 0.25, paths=200) for seed in (3, 4))
    paths = paths_of(diff(old, new, "--fail-above", "10%"))
    assert sum(path["perCallChangePercent"] > 10 for path in paths.values()) > 20


def test_the_noise_is_students_t_of_the_windows(diff):
    # Standard errors of 10 and 0, with 2 degrees of freedom: t is 9.925 at 0.5%.
    step = 10 * 3**0.5
    old = lines(*(window({"a": (1, 1000 + (index - 1) * step)}, index) for index in range(3)))
    new = lines(*(window({"a": (1, 1000)}, index) for index in range(3)))
    assert paths_of(diff(old, new))["a"]["noisePercent"] == pytest.approx(9.925, abs=0.005)


def test_a_rare_stall_fails_on_p999_but_not_on_the_mean(diff):
    assert diff(with_stalls(0), with_stalls(30), "--fail-above", "10%")
    assert diff(with_stalls(0), with_stalls(30), "--fail-above", "10%", "--statistic", "p99")
    done = diff(
        with_stalls(0), with_stalls(30), "--fail-above", "10%", "--statistic", "p999", status=1
    )
    assert paths_of(done)["get"]["perCallChangePercent"] == 1500


def test_a_percentile_on_the_edge_of_a_tail_or_a_bin_is_noise(diff):
    flags = ["--fail-above", "10%", "--statistic", "p99.9"]
    assert paths_of(diff(with_stalls(10), with_stalls(11), *flags))["get"]["verdict"] == "same"
    old, new = (
        lines(window({"a": (9999, 1, {"histogram": [[nanos, 9999]]})})) for nanos in (1024, 1152)
    )
    assert paths_of(diff(old, new, *flags))["a"]["verdict"] == "same"


def test_one_window_gets_a_warning(diff):
    assert "one window" in diff(OLD, NEW, "--fail-above", "10", status=1).stderr


def test_a_gate_with_nothing_to_judge_does_not_pass(diff):
    done = diff(
        run_of(1, 1000, 0), run_of(1, 1000, 0), "--fail-above", "10", "--statistic", "p99", status=1
    )
    assert "histograms" in error_of(done)


def requests(count, queries, **fields):
    return lines(
        window(
            {"request": (count, 1000 * count, fields), "request>query": (queries, 100 * queries)}
        )
    )


@pytest.mark.parametrize("flags", [["--statistic", "calls"], ["-m", "count"]])
def test_more_calls_for_each_request_fail_and_a_longer_run_does_not(diff, flags):
    flags = [*flags, "--fail-above", "10%", "-n", "request"]
    assert not diff(requests(100, 300), requests(700, 2100), *flags).stderr
    assert not diff(requests(100, 300), requests(100, 330), *flags).stderr
    done = diff(requests(100, 300), requests(50, 200), *flags, status=1)
    assert "the calls of request.query went from 3 to 4 (+33.3%)" in done.stderr
    query = paths_of(done)["query"]
    assert (query["new"]["value"], query["new"]["perCallNanos"]) == (4, 100)


def test_calls_are_for_each_run_without_a_unit(diff):
    flags = ["--statistic", "calls", "--fail-above", "10%"]
    done = diff(requests(100, 300) * 2, requests(100, 300) * 5, *flags)
    assert (json.loads(done.stdout)["newRuns"], paths_of(done)["query"]["new"]["value"]) == (5, 300)
    assert diff(requests(100, 300) * 5, requests(100, 400) * 2, *flags, status=1)


def test_calls_that_differ_between_runs_are_noise(diff):
    old, new = ("".join(requests(100, n) for n in runs) for runs in ([0, 9, 30], [0, 25, 40]))
    done = diff(old, new, "--statistic", "calls", "--fail-above", "10%", "-n", "request")
    assert paths_of(done)["query"]["perCallChangePercent"] > 60


def test_a_new_path_is_named_but_passes(diff):
    old = lines(window({"request": (100, 100_000)}))
    done = diff(old, requests(100, 300), "--statistic", "calls", "--fail-above", "10%")
    assert "there are 1, such as request.query" in done.stderr


def test_the_gate_is_on_the_chosen_metric(diff):
    flags = ["-m", "allocations", "--fail-above", "10%"]
    old = requests(100, 1, allocations=200)
    assert diff(old, requests(500, 1, allocations=1000), *flags)
    done = diff(old, requests(100, 1, allocations=300), *flags, status=1)
    assert "the allocations of request went from 2 to 3" in done.stderr
    assert "collect it with --alloc" in error_of(diff(old, requests(100, 1), *flags, status=1))


def runs_of(*means):
    """Runs that are each steady in themselves, and differ from each other."""
    return "".join(run_of(seed, mean, 0.001) for seed, mean in enumerate(means))


def test_the_spread_between_runs_is_noise_however_steady_their_windows(diff):
    old = runs_of(1000, 1300, 900, 1100)
    assert not diff(old, runs_of(1400, 1000, 1350, 1250), "--fail-above", "10%").stderr
    assert not diff(old, runs_of(1400), "--fail-above", "10%").stderr
    assert diff(old, runs_of(2000, 2100, 1900, 2200), "--fail-above", "10%", status=1)
    done = diff(runs_of(1000), runs_of(1400), "--fail-above", "10%", status=1)
    assert "each side is one run" in done.stderr


def test_runs_that_were_made_in_turn_are_compared_in_pairs(diff):
    machine = [1000, 2500, 1200, 3000, 900, 1800, 2600, 1000, 1500, 2200, 1100, 2900]
    slower = [1.2 * nanos for nanos in machine]
    slower[3] *= 9
    done = diff(runs_of(*machine), runs_of(*slower), "--fail-above", "10%", status=1)
    assert paths_of(done)["p0"]["perCallChangePercent"] == pytest.approx(20, abs=0.1)
    assert diff(runs_of(*machine), runs_of(*machine[:-1], 50_000), "--fail-above", "10%")


def test_a_slow_spell_of_the_machine_is_noise(diff):
    def run(means):
        return lines(*(window({"a": (1, mean)}, index) for index, mean in enumerate(means)))

    steady = run([1000] * 40)
    assert diff(steady, run([1000] * 20 + [1400] * 20), "--fail-above", "10%")
    assert diff(steady, run([1000, 1400] * 20), "--fail-above", "10%", status=1)


def test_names_stay_text(diff):
    assert list(paths_of(diff(HOSTILE_TEXT, HOSTILE_TEXT))) == HOSTILE_NAMES
    assert (
        len(frames_of(diff(HOSTILE_TEXT, HOSTILE_TEXT, "-f", "svg").stdout))
        == len(HOSTILE_NAMES) + 1
    )
    assert "\x1b" not in diff(HOSTILE_TEXT, HOSTILE_TEXT, "-f", "tree").stdout


def test_wrong_usage(diff):
    assert "json, tree, folded, svg" in error_of(diff(OLD, NEW, "-f", "pprof", status=2))
    assert "percentage" in error_of(diff(OLD, NEW, "--fail-above", "ten", status=2))
    assert "two profiles" in error_of(spanbpf("diff", "one", status=2))
