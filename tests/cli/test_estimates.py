"""What --timing sampled has estimated says so, with its error, in every view."""

import csv
import io
import json

import pytest
from profiles import convert, lines, merged, window
from support import by_path, command, spanbpf
from pages import at_frame, press, rows, text_of, tooltip

CALLS = 1_000_000


def sampled(nanos=100, error=300_000, **more):
    fields = {"untimedCount": CALLS * 99 // 100, "stdErrorNanos": error, "maxNanos": nanos}
    return CALLS, CALLS * nanos, {**fields, "histogram": [[nanos, CALLS]], **more}


def profile(index=0, hot=None, **fields):
    paths = {"main": (1, 0, {"maxNanos": 10**8, "histogram": [[10**8, 1]]})}
    return window({**paths, "main>hot": hot or sampled(**fields)}, index)


TWO_WINDOWS = lines(profile(0, error=600_000), profile(1, error=800_000))


def test_errors_of_windows_add_as_squares_and_scale_with_the_rest():
    spans = by_path(merged(TWO_WINDOWS))
    assert (spans["main>hot"]["stdErrorNanos"], spans["main>hot"]["untimedCount"]) == (1e6, 1.98e6)
    assert spans["main>hot"]["sampled"] and "errorMayBeLow" not in spans["main>hot"]
    assert "sampled" not in spans["main"]
    assert by_path(merged(TWO_WINDOWS, "-n", 4))["main>hot"]["stdErrorNanos"] == 250_000


@pytest.mark.parametrize(
    "fields",
    [{"maxNanos": 50_000}, {"untimedCount": CALLS - 29}, {"gapNanos": 2_000_000}],
    ids=["a tail", "few timed", "unseen time"],
)
def test_an_error_that_may_be_too_low_says_so(fields):
    text = lines(profile(**fields))
    assert by_path(merged(text))["main>hot"]["errorMayBeLow"]
    assert "0.3%?" in convert(text, "-f", "tree") and "1 (?) may be off" in convert(
        text, "-f", "tree"
    )


def test_the_tree_tsv_and_svg_have_the_error():
    tree = convert(TWO_WINDOWS, "-f", "tree")
    assert " error" in tree and " 0.5%" in next(row for row in tree.splitlines() if "hot" in row)
    assert "percentiles and max are sampled" in tree
    table = list(csv.DictReader(io.StringIO(convert(TWO_WINDOWS, "-f", "tsv")), delimiter="\t"))
    assert [row["stdErrorNanos"] for row in table] == ["0", "1000000"]
    svg = convert(TWO_WINDOWS, "-f", "svg")
    assert svg.count("sampled, with a standard error of 0.5%") == 1 and "are estimates" in svg


def test_pprof_and_callgrind_annotate_tell_of_the_sampling(tmp_path):
    for kind, reader in (
        ("pprof", ["go", "tool", "pprof", "-comments"]),
        ("callgrind", ["callgrind_annotate"]),
    ):
        convert(TWO_WINDOWS, "-f", kind, "-o", tmp_path / kind)
        assert (
            "1 path was timed on a share of the calls" in command(*reader, tmp_path / kind).stdout
        )


def test_the_page_has_the_error_of_the_range(browse):
    page = browse("profile.html", convert(TWO_WINDOWS, "-f", "html"))
    assert "1 path was timed on a share of the calls" in text_of(page, "facts")
    at_frame(page, 0.5, 2).perform()
    assert tooltip(page)["error"] == "0.5%" and "from 1.0% of the calls" in text_of(page, "tooltip")
    press(page, "2")
    assert [row[-2:] for row in rows(page)] == [["100 ms", "–"], ["~100 ns", "0.5%"]]
    page.execute_script("viewer.model.choose(1, 1); viewer.update()")
    assert rows(page)[1][-1] == "0.8%"


@pytest.mark.parametrize("error, verdict", [(100_000, "slower"), (2_000_000, "same")])
def test_diff_takes_the_error_for_noise(tmp_path, error, verdict):
    for name, nanos in (("old", 100), ("new", 104)):
        (tmp_path / name).write_text(lines(profile(nanos=nanos, error=error)))
    report = json.loads(spanbpf("diff", "-f", "json", "old", "new", cwd=tmp_path).stdout)
    assert report["paths"][1]["verdict"] == verdict
