"""Single calls and blame in saved profiles: merging, the views, findings and traces."""

import json
from unittest.mock import ANY

import pytest
from profiles import HOSTILE_NAMES, START, convert, lines, merged, window
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait
from support import DATA, PATIENCE, by_path, error_of, spanbpf
from test_exports import speedscope_rows
from pages import press, rows, text_of

MILLI = 10**6
BEHIND = [{"path": ["PUT", "flush"], "state": "blocked", "syscall": "fsync", "nanos": 8 * MILLI}]


def step(kind, path, offset, millis, **more):
    fields = {"offsetNanos": offset * MILLI, "durationNanos": millis * MILLI, "count": 1}
    return {"path": path, "kind": kind, **fields, **more}


def service(index=0, name="GET", id=7):
    """One GET of 10 ms, of which 8 were behind the lock. Its child's start is 3 ns too early."""
    start = START + index * 10**9
    call = {
        "startUnixNanos": start + 5 * MILLI,
        "durationNanos": (10 + index) * MILLI,
        "tid": 43,
        "id": id,
    }
    inner = {**call, "startUnixNanos": start + 6 * MILLI - 3, "durationNanos": 9 * MILLI}
    split = {
        "onCpuNanos": (2 + index) * MILLI,
        "blockedNanos": 8 * MILLI,
        "runQueueNanos": 0,
        "blockedBy": BEHIND,
    }
    stuck = {
        "open": 1,
        "openCalls": [{"startUnixNanos": START, "ageNanos": (index + 1) * 10**9, "tid": 44}],
    }
    lock = [name, "lock"]
    steps = [
        step("span", [name, "row"], 0, 1, count=500),
        step("span", lock, 1, 9),
        step("syscall", lock, 1, 9, syscall="futex"),
        step("blocked", lock, 1, 8, syscall="futex", heldUp=True),
    ]
    common = {"pid": 42, "thresholdNanos": MILLI, **split}
    paths = {
        (name,): (100, 2 * MILLI, {**split, "maxNanos": call["durationNanos"], "slowest": [call]}),
        (name, "lock"): (100, 9 * MILLI, {**split, "slowest": [inner]}),
        "stuck": (0, 1000, stuck),
    }
    slow = [
        {"path": [name], "spanId": 1, **call, **common, "steps": steps},
        {"path": lock, "spanId": 2, **inner, **common, "onCpuNanos": MILLI, "steps": []},
    ]
    return window(paths, index, slowCalls=slow)


TEXT = lines(service())
WHY = "80% blocked in GET > lock, behind PUT > flush in fsync; 20% on a CPU"


def test_calls_and_blame_come_back_as_they_were_saved():
    result = merged(TEXT)
    assert result["slowCalls"] == service()["slowCalls"]
    for field in ("slowest", "openCalls", "blockedBy"):
        assert [span.get(field) for span in result["spans"]] == [
            span.get(field) for span in service()["spans"]
        ]


def test_a_saved_window_of_the_tutorial_opens_whole():
    text = (DATA / "why.json").read_text()
    saved, result = json.loads(text), merged(text)
    assert result["slowCalls"] == saved["slowCalls"] and by_path(result) == by_path(saved)


def test_a_merge_keeps_the_three_slowest_the_last_open_and_every_slow_call():
    result = merged(lines(*(service(index, id=index) for index in (3, 0, 4, 1, 2))))
    spans = by_path(result)
    assert [call["id"] for call in spans["GET"]["slowest"]] == [4, 3, 2]
    assert [call["ageNanos"] for call in spans["stuck"]["openCalls"]] == [5 * 10**9]
    assert spans["GET"]["blockedBy"][0]["nanos"] == 40 * MILLI and len(result["slowCalls"]) == 10


def test_selecting_keeps_blame_and_takes_calls_with_their_paths():
    result = merged(TEXT, "--focus", "lock", "-n", "2")
    assert result["spans"][0]["blockedBy"] == [{**BEHIND[0], "nanos": 4 * MILLI}]
    assert [(call["spanId"], call["path"]) for call in result["slowCalls"]] == [
        (1, ["GET", "lock"])
    ]
    assert by_path(merged(TEXT, "--no-labels"))["GET"]["blockedBy"] == BEHIND


def test_an_id_too_large_for_a_double_is_a_string():
    assert merged(lines(service(id=str(2**64 - 1))))["slowCalls"][0]["id"] == str(2**64 - 1)


def test_blame_is_a_column(tmp_path):
    title, get, *_ = convert(TEXT, "-f", "tree").splitlines()[1:]
    assert title.endswith("  blocked by") and get.endswith("  100% PUT > flush in fsync")
    header, get, *_ = (line.split("\t") for line in convert(TEXT, "-f", "tsv").splitlines())
    assert (header[-2:], get[-2:]) == (
        ["blockedBy", "blockedByNanos"],
        ["PUT > flush in fsync", "8000000"],
    )
    (tmp_path / "a").write_text(TEXT)
    assert (
        "100% PUT > flush in fsync"
        in spanbpf("diff", "-f", "tree", tmp_path / "a", tmp_path / "a").stdout
    )
    assert (
        json.loads(spanbpf("diff", tmp_path / "a", tmp_path / "a").stdout)["paths"][0]["old"][
            "blockedBy"
        ]
        == BEHIND
    )


def test_calls_as_text():
    sections = convert(TEXT, "-f", "calls").split("\n\n")
    assert sections[1].splitlines()[1] == "   1.00s  stuck, at 07:00:00.000000, thread 44"
    assert sections[2].splitlines()[1:] == [
        "  10.0ms  GET, at 07:00:00.005000, thread 43, id 7",
        f"          {WHY}, mostly in GET > lock",
        "             8.00ms  behind PUT > flush in fsync",
        "       +0ns  1.00ms  row x500",
        "    +1.00ms  9.00ms  lock",
        "    +1.00ms  9.00ms    [syscall futex]",
        "    +1.00ms  8.00ms      [blocked]",
    ]


def test_a_flood_of_one_paths_slow_calls_leaves_anothers_in_the_page():
    call = {"pid": 1, "tid": 2, "steps": []}
    waits = [
        {
            **call,
            "path": ["queued"],
            "spanId": 1,
            "startUnixNanos": START,
            "durationNanos": 10**9 + n,
        }
        for n in range(3000)
    ]
    real = {**call, "path": ["GET"], "spanId": 2, "startUnixNanos": START, "durationNanos": 7654321}
    paths = {"queued": (3000, 0, {"kind": "record"}), "GET": (1, 7654321)}
    slow = [*waits, {**real, "id": 987123456}]
    assert "987123456" in convert(lines(window(paths, slowCalls=slow)), "-f", "html")


def test_a_tail_too_small_to_matter_is_no_finding():
    profile = json.loads(TEXT)
    del profile["spans"][2]
    profile["spans"][0].update(totalNanos=10**10, onCpuNanos=10**10 - 8 * MILLI)
    assert "\nnothing stands out" in convert(lines(profile), "-f", "tree", "--why")


def test_findings_are_largest_first_and_go_where_they_do_not_spoil_the_data():
    findings = convert(TEXT, "-f", "tree", "--why").split("largest first:\n")[1].splitlines()
    assert findings[0].startswith("1. stuck: a call has been open for 1.00s")
    assert findings[1].startswith("2. GET: 1 slow call of 100 took 10.0ms") and WHY in findings[1]
    assert findings[2].startswith("On a CPU") and len(findings) == 3
    done = spanbpf("format", "--why", input=TEXT)
    assert json.loads(done.stdout) and done.stderr.splitlines()[1:] == findings
    assert "collect it with --why" in convert(lines(window({"a": (1, 5)})), "-f", "tree", "--why")


@pytest.mark.parametrize(
    "spoil, words",
    [
        (lambda profile: profile["slowCalls"][0].update(spanId=9), '"spanId" 9 is no span'),
        (
            lambda profile: profile["slowCalls"][1].update(path="GET"),
            'slow call 2: "path" is a string',
        ),
        (lambda profile: profile["slowCalls"][0]["steps"][0].update(kind="new"), "upgrade"),
        (lambda profile: profile["slowCalls"][0].update(durationNanos=2**63 - 1), "too large"),
        (lambda profile: profile.update(slowCalls={}), '"slowCalls" is an object'),
        (lambda profile: profile["spans"][0]["slowest"][0].update(id="x"), '"id" must be'),
        (lambda profile: profile["spans"][0].update(labels={"a": 1}), "must hold strings"),
        (lambda profile: profile["spans"][0].update(blockedBy=[1]), "must hold objects"),
    ],
)
def test_a_fault_names_its_field(spoil, words):
    profile = service()
    spoil(profile)
    assert words in error_of(spanbpf("format", input=lines(profile), status=1))


def test_the_page_lists_calls_and_opens_their_steps(browse):
    page = browse("profile.html", convert(TEXT, "-f", "html", "--why"))
    assert WHY in text_of(page, "findings")
    press(page, "2")
    assert rows(page)[0][-1] == "8.00 ms PUT > flush in fsync"
    press(page, "5")
    assert "still open: stuck" in text_of(page, "calls") and WHY in text_of(page, "calls")
    page.find_element(By.TAG_NAME, "summary").click()
    bars = WebDriverWait(page, PATIENCE).until(
        lambda page: page.find_elements(By.CSS_SELECTOR, ".step [data-kind]")
    )
    assert [bar.value_of_css_property("width") != "0px" for bar in bars] == 4 * [True]
    assert bars[3].size["width"] == pytest.approx(8 * bars[0].size["width"], abs=8)
    press(page, "/", "stuck")
    assert text_of(page, "status") == "1 call"


def test_names_in_calls_stay_text(browse):
    text = lines(*(service(name=name) for name in HOSTILE_NAMES))
    page = browse("profile.html", convert(text, "-f", "html", "--why"))
    press(page, "5")
    for summary in page.find_elements(By.TAG_NAME, "summary"):
        summary.click()
    assert (
        HOSTILE_NAMES[4] in text_of(page, "calls")
        and page.execute_script("return window.ran") is None
    )
    assert "\x1b" not in convert(text, "-f", "calls", "--why")
    assert set(HOSTILE_NAMES) < {
        event["name"] for event in json.loads(convert(text, "-f", "trace"))["traceEvents"]
    }


def test_a_trace_nests_in_speedscope(chromium, tmp_path):
    """It adds an event's arguments to its name."""
    profile = service()
    del profile["spans"][2]
    spanbpf("format", "-o", tmp_path / "a.trace.json", input=lines(profile))
    shown = speedscope_rows(chromium, tmp_path / "a.trace.json")
    assert {name.split(" {")[0]: times for name, times in shown.items()} == {
        "GET": ("10.00ms", "1.00ms"),
        "lock": ("9.00ms", ANY),
        "[syscall futex]": ("9.00ms", "1.00ms"),
        "[blocked]": ("8.00ms", "8.00ms"),
    }
    assert any(WHY in name and "row x500: 1.00ms" in name for name in shown)


def test_the_slices_of_a_real_trace_never_overlap(chromium, tmp_path):
    spanbpf("format", "-i", DATA / "why.json", "-o", tmp_path / "a.trace.json")
    text = (tmp_path / "a.trace.json").read_text()
    ends = {}
    for event in (event for event in json.loads(text)["traceEvents"] if event["ph"] == "X"):
        start, stack = round(event["ts"] * 1000), ends.setdefault(event["tid"], [])
        end = start + round(event["dur"] * 1000)
        while stack and stack[-1] <= start:
            stack.pop()
        assert not stack or end <= stack[-1]
        stack.append(end)
    assert len(ends) == 4 and speedscope_rows(chromium, tmp_path / "a.trace.json")


def test_a_path_that_is_always_held_up_gets_its_share_of_the_whole_call():
    def span(number, name, total, own, waiting):
        times = {"totalNanos": total, "netNanos": total, "exclusiveNanos": own}
        split = {"onCpuNanos": total - waiting, "blockedNanos": 0, "runQueueNanos": waiting}
        return {"id": number, "parentId": number - 1, "name": name, "count": 100} | times | split

    spans = [
        span(1, "job", 10**9, 4 * 10**8, 4 * 10**8),
        span(2, "step", 6 * 10**8, 6 * 10**8, 0),
    ]
    assert ": 40% waiting for a CPU" in convert(lines({"spans": spans}), "-f", "tree", "--why")
