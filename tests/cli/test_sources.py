"""Source lines, inlined functions and unnamed addresses in saved profiles."""

import pytest
from pages import at_frame, press, texts, tooltip
from profiles import convert, lines, merged, window
from support import error_of, spanbpf
from test_pages import colour_at

FRAME = {"kind": "frame", "samples": 1}
OWN = [
    {"file": "a.c", "line": 7, "runningNanos": 30},
    {"file": "a.c", "line": 9, "runningNanos": 10},
]
PATHS = {
    "main": (0, 4000, {**FRAME, "file": "a.c", "line": 5, "lines": OWN}),
    "main>a": (0, 2000, {**FRAME, "inlined": True, "callLines": OWN[:1]}),
    "main>b": (0, 2000, {**FRAME, "kernel": True}),
    "main>c.so+0x1a40": (0, 2000, {**FRAME, "buildId": "00ff", "address": "0x1a40"}),
}
MODULES = [{"path": "/lib/c.so", "buildId": "00ff"}]


def test_sources_come_back_as_they_were_saved_and_lines_add_up():
    saved = window(PATHS, modules=MODULES)
    result = merged(lines(saved))
    assert result["modules"] == MODULES
    for field in ("file", "line", "lines", "callLines", "inlined", "kernel", "buildId", "address"):
        assert [span.get(field) for span in result["spans"]] == [
            span.get(field) for span in saved["spans"]
        ]
    twice = merged(lines(saved, window(PATHS, 1)))
    assert [line["runningNanos"] for line in twice["spans"][0]["lines"]] == [60, 20]


@pytest.mark.parametrize(
    "fields, hint",
    [
        ({"inlined": "yes"}, "inlined"),
        ({"buildId": "../../etc", "address": "0x1"}, "buildId"),
        ({"buildId": "00ff", "address": "main"}, "address"),
        ({"file": "a.c", "line": -1}, "line"),
        ({"lines": [{"line": 3}]}, "file"),
        ({"lines": 3}, "lines"),
    ],
)
def test_a_wrong_field_is_named(fields, hint):
    text = lines(window({"main": (0, 1, {**FRAME, **fields})}))
    assert hint in error_of(spanbpf("format", input=text, status=1))


def test_the_page_colours_such_frames_and_shares_time_among_lines(browse):
    page = browse("profile.html", convert(lines(window(PATHS)), "-f", "html"))
    inlined, kernel, plain = (colour_at(page, share, 2)[:3] for share in (0.1, 0.3, 0.5))
    assert [colour.index(max(colour)) for colour in (inlined, kernel, plain)] == [1, 2, 0]
    at_frame(page, 0.1, 2).perform()
    assert tooltip(page)["name"] == "a [inlined]"
    press(page, "6")
    assert texts(page, ".line") == ["3.00 µs30.0%maina.c:7", "1.00 µs10.0%maina.c:9"]
