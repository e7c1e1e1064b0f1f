"""Each export, opened by the program that it is for."""

import json
import re

import pytest
from profiles import HOSTILE_NAMES, HOSTILE_TEXT, SERVER_TEXT, convert, lines, window
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait
from support import CONSUMERS, DATA, PATIENCE, command, parse_windows, spanbpf, summed

REAL = (DATA / "version1.json").read_text()
REAL_NANOS = sum(summed(parse_windows(REAL), "exclusiveNanos").values())
RECURSIVE = lines(
    window({"f": (1, 100), "f>g": (2, 20), "f>g>f": (4, 3), "open": (0, 7), "g": (5, 1000)})
)


@pytest.fixture
def export(tmp_path):
    def export_as(name, text, *flags):
        spanbpf("format", "-o", tmp_path / name, *flags, input=text)
        return tmp_path / name

    return export_as


def pprof_top(file, *flags):
    """Maps each name to its flat and cumulative value."""
    done = command("go", "tool", "pprof", "-top", "-nodefraction=0", *flags, file)
    assert not done.stderr
    rows = re.findall(
        r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)(?:ns)? +\S+%  (.*)$", done.stdout, re.MULTILINE
    )
    return {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows}, done.stdout


def test_pprof_shows_the_same_times_and_calls(export):
    file = export("profile.pb.gz", SERVER_TEXT)
    times, text = pprof_top(file, "-unit=ns")
    assert times == {
        "request": (1_000_000, 10_000_000),
        "parse": (2_000_000, 2_000_000),
        "db.query": (6_000_000, 7_000_000),
        "compact": (10_000_000, 15_000_000),
        "read": (6_000_000, 6_000_000),
    }
    assert "Type: wall" in text and "Duration: 1s" in text
    assert pprof_top(file, "-sample_index=calls")[0]["read"] == (75, 75)
    assert "Type: calls" in pprof_top(export("calls.pprof", SERVER_TEXT, "-m", "count"))[1]


def test_pprof_keeps_a_real_profiles_total_and_awkward_names(export):
    times, _ = pprof_top(export("real.pb.gz", REAL), "-unit=ns")
    assert sum(flat for flat, _ in times.values()) == REAL_NANOS
    times, text = pprof_top(export("names.pb.gz", HOSTILE_TEXT), "-unit=ns")
    assert len(times) == len(HOSTILE_NAMES) and "\x1b" not in text
    template = lines(window({("ns::f<int>(int)",): (1, 5)}, losses={"depth": 3}))
    times, text = pprof_top(export("template.pb.gz", template), "-unit=ns")
    assert list(times) == ["ns::f<int>(int)"] and "3 calls went to [other]" in text


def annotate(file, *flags):
    done = command(
        "callgrind_annotate", "--auto=no", "--threshold=100", "--show-percs=no", *flags, file
    )
    assert not done.stderr
    rows = re.findall(r"^ *([\d,]+) +(?:spans:(.*)|(PROGRAM TOTALS))$", done.stdout, re.MULTILINE)
    return {
        name or whole: int(number.replace(",", "")) for number, name, whole in rows
    }, done.stdout


def test_callgrind_annotate_shows_the_same_times_and_calls(export):
    file = export("callgrind.out.1", SERVER_TEXT)
    own, inclusive = annotate(file)[0], annotate(file, "--inclusive=yes")[0]
    assert own["PROGRAM TOTALS"] == inclusive["(all)"] == 25_000_000
    assert (own["db.query"], inclusive["db.query"], own["read"]) == (
        6_000_000,
        7_000_000,
        6_000_000,
    )
    calls = annotate(file, "--tree=calling")[1]
    assert all(
        edge in calls for edge in ("request (100x)", "db.query (300x)", "read (25x)", "read (50x)")
    )


def test_callgrind_counts_recursion_once_and_keeps_a_span_that_never_ended(export):
    file = export("profile.callgrind", RECURSIVE)
    inclusive = annotate(file, "--inclusive=yes")[0]
    assert [inclusive[name] for name in ("f", "f'2", "g", "open")] == [123, 3, 1023, 7]


def test_callgrind_keeps_a_real_profiles_total_and_awkward_names(export):
    own = annotate(export("real.callgrind", REAL))[0]
    assert own.pop("PROGRAM TOTALS") == sum(own.values()) == REAL_NANOS
    own = annotate(export("names.callgrind", HOSTILE_TEXT))[0]
    assert list(own.values()).count(1000) == len(HOSTILE_NAMES) and "(7) fn=x" in own


def speedscope_rows(chromium, file):
    """The lines of its sandwich view: total, self and name."""
    chromium.get((CONSUMERS / "node_modules/speedscope/dist/release/index.html").as_uri())
    wait = WebDriverWait(chromium, PATIENCE)
    wait.until(lambda page: page.find_elements(By.CSS_SELECTOR, "input[type=file]"))[0].send_keys(
        str(file)
    )
    wait.until(lambda page: page.find_elements(By.XPATH, "//div[text()='Sandwich']"))[0].click()
    rows = wait.until(lambda page: page.find_elements(By.CSS_SELECTOR, "tbody tr, table > tr"))
    cells = [
        [cell.get_attribute("textContent") for cell in row.find_elements(By.TAG_NAME, "td")]
        for row in rows
    ]
    return {row[2]: (row[0].split()[0], row[1].split()[0]) for row in cells if len(row) == 3}


def test_speedscope_shows_the_same_times(chromium, export):
    assert speedscope_rows(chromium, export("a.speedscope.json", SERVER_TEXT)) == {
        "compact": ("15.00ms", "10.00ms"),
        "request": ("10.00ms", "1.00ms"),
        "db.query": ("7.00ms", "6.00ms"),
        "read": ("6.00ms", "6.00ms"),
        "parse": ("2.00ms", "2.00ms"),
    }
    assert set(speedscope_rows(chromium, export("b.speedscope.json", HOSTILE_TEXT))) == set(
        HOSTILE_NAMES
    )


def grafana_tree(browse, text):
    page = browse(
        "panel.html",
        f'<meta charset="utf-8"><script src="{(CONSUMERS / "grafana.bundle.js").as_uri()}"></script>',
    )
    return json.loads(
        page.execute_script(
            "return JSON.stringify(readFrame(arguments[0]))", convert(text, "-f", "grafana")
        )
    )


def test_grafanas_panel_builds_the_same_tree(browse):
    panel = grafana_tree(browse, SERVER_TEXT)
    compact, request = panel["root"]["children"]
    assert (panel["faults"], panel["shown"]) == (None, "25 ms")
    assert (compact["label"], compact["value"], compact["self"]) == ("compact", 15e6, 10e6)
    assert [(each["label"], each["start"], each["value"]) for each in request["children"]] == [
        ("db.query", 15e6, 7e6),
        ("parse", 22e6, 2e6),
    ]
    assert grafana_tree(browse, REAL)["root"]["value"] == REAL_NANOS
    assert {
        each["label"] for each in grafana_tree(browse, HOSTILE_TEXT)["root"]["children"]
    } == set(HOSTILE_NAMES)


@pytest.mark.parametrize(
    "name", ["pprof", "callgrind", "speedscope", "grafana", "html", "svg", "tree"]
)
def test_a_profile_with_no_spans_can_be_written(export, name):
    assert export("empty", '{"spans": []}', "-f", name).stat().st_size > 0


def test_pprof_finds_its_standard_sample_types_beside_ours(export):
    memory = {"allocations": 40, "allocatedBytes": 4000, "inUseBytes": 500, "onCpuNanos": 700}
    paths = {"old": (1, 1000, memory), "new": (1, 1000, {**memory, "inUseBlocks": 2})}
    file = export("profile.pb.gz", lines(window(paths)))

    def flat(flag):
        text = command(
            "go",
            "tool",
            "pprof",
            "-top",
            "-unit=b" if re.search("space|Bytes", flag) else "-unit=ns",
            flag,
            file,
        ).stdout
        return {
            name: int(value)
            for value, name in re.findall(r"^ *(\d+)\w* .*%  (\w+)$", text, re.MULTILINE)
        }

    for flag, value in [
        ("-alloc_objects", 40),
        ("-alloc_space", 4000),
        ("-inuse_space", 500),
        ("-sample_index=inUseBytes", 500),
        ("-sample_index=cpu", 700),
        ("-sample_index=onCpuNanos", 700),
        ("-nodefraction=0", 1000),
    ]:
        assert flat(flag) == {"old": value, "new": value}
    assert flat("-inuse_objects") == {"old": 5, "new": 2}
