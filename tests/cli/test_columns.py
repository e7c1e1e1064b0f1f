"""The columns that --sched and --faults add, in every view."""

import pytest
from profiles import SERVER_TEXT, convert, lines, merged, window
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from support import by_path, error_of, spanbpf
from test_exports import annotate, pprof_top
from pages import at_frame, press, rows, tooltip


def split(on_cpu, blocked, faults):
    return {
        "onCpuNanos": on_cpu,
        "blockedNanos": blocked,
        "offCpuNanos": blocked,
        "minorFaults": faults,
    }


COMMIT = window(
    {"commit": (1, 2000, split(2500, 6500, 12)), "commit>fsync": (1, 7000, split(500, 6500, 2))}
)
TEXT = lines(COMMIT)


def test_on_cpu_and_off_cpu_flame_graphs():
    assert convert(TEXT, "-f", "folded", "-m", "on-cpu") == "commit 2000\ncommit;fsync 500\n"
    assert convert(TEXT, "-f", "folded", "-m", "off-cpu") == "commit 0\ncommit;fsync 6500\n"
    assert "Width is off-cpu time" in convert(TEXT, "-f", "svg", "-m", "off-cpu")


def test_a_column_that_was_not_collected_names_its_option():
    assert "--sched" in error_of(spanbpf("format", "-m", "blocked", input=SERVER_TEXT, status=1))


@pytest.mark.parametrize(
    "flags, path", [(["--max-depth", "1"], "commit"), (["--ignore", "commit"], "[pruned]")]
)
def test_columns_merge_and_survive_pruning(flags, path):
    span = by_path(merged(TEXT + TEXT, *flags))[path]
    assert (span["blockedNanos"], span["minorFaults"]) == (13000, 24)


def test_tree_and_tsv():
    title, commit, _ = convert(TEXT, "-f", "tree").splitlines()[1:]
    assert title.endswith("on cpu  blocked  minor") and commit.split()[-3:] == [
        "2.50us",
        "6.50us",
        "12",
    ]
    header, commit, _ = (line.split("\t") for line in convert(TEXT, "-f", "tsv").splitlines())
    assert dict(zip(header, commit))["blockedNanos"] == "6500"


def test_pprof_and_callgrind(tmp_path):
    spanbpf("format", "-o", tmp_path / "a.pb.gz", input=TEXT)
    assert pprof_top(tmp_path / "a.pb.gz", "-sample_index=minorFaults")[0]["commit"] == (10, 12)
    assert pprof_top(tmp_path / "a.pb.gz", "-unit=ns")[0]["fsync"] == (7000, 7000)
    spanbpf("format", "-o", tmp_path / "a.callgrind", input=TEXT)
    own, _ = annotate(tmp_path / "a.callgrind", "--show=onCpuNanos")
    assert (own["commit"], own["fsync"]) == (2000, 500)


def test_diff(tmp_path):
    (tmp_path / "old").write_text(TEXT)
    (tmp_path / "new").write_text(TEXT + TEXT)
    table = spanbpf(
        "diff", "-f", "tree", "-m", "blocked", tmp_path / "old", tmp_path / "new"
    ).stdout
    assert "old blocked" in table and table.splitlines()[3].split()[-3:] == [
        "6.50us",
        "13.0us",
        "+100.0%",
    ]


def test_html(browse):
    page = browse("profile.html", convert(TEXT, "-f", "html"))
    press(page, "2")
    assert rows(page)[0][-3:] == ["2.50 µs", "6.50 µs", "12"]
    press(page, "1")
    Select(page.find_element(By.ID, "metric")).select_by_value("on-cpu")
    at_frame(page, 0.1, 2).perform()
    assert [tooltip(page)[key] for key in ("name", "share", "on cpu")] == [
        "fsync",
        "20.0%",
        "500 ns",
    ]
