"""How quickly the HTML page answers with 50,000 paths."""

import pathlib
import statistics
import tempfile
import time

from browser import BROWSERS
from common import SPANBPF, Verdict, output_of, print_table
from formats import window

PATHS = 50_000
ROUNDS = 7
# Reading a pixel back makes the browser finish its drawing, and the height its layout.
TIMED = """const round = arguments[0], start = performance.now();
    %s;
    for (const canvas of document.querySelectorAll("canvas"))
        if (canvas.clientWidth) canvas.getContext("2d").getImageData(0, 0, 1, 1);
    document.body.offsetHeight;
    return performance.now() - start"""
ACTIONS = {
    "zoom": ("flame", "viewer.flame.zoom(round % 2)"),
    "tooltip": ("flame", "viewer.flame.explain(1 + round, 50, 50)"),
    "search": ("flame", "viewer.go({search: round % 2 ? 'module_1' : ''})"),
    "choose a range": ("flame", "viewer.timeline.select(round % 2, 3)"),
    "sort paths": ("paths", "viewer.table.sortBy('net', round % 2)"),
    "sort paths by p99": ("paths", "viewer.table.sortBy('p99', round % 2)"),
    "scroll paths": ("paths", "viewer.table.box.scrollTop = round * 99999; viewer.table.draw()"),
    "sort names": ("names", "viewer.table.sortBy('net', round % 2)"),
    "choose a range, in the paths": ("paths", "viewer.timeline.select(round % 2, 3)"),
    "change the metric, in the names": ("names", "viewer.go({metric: round % 2 ? '' : 'count'})"),
    "the latency of another path": (
        "latency",
        "viewer.go({path: viewer.model.tree.keyOf(1 + round)})",
    ),
    "a patch": (
        "latency",
        "viewer.panes.latency.heat.select({column: 0, row: 0}, {column: round % 4, row: 1}, true)",
    ),
    "compare another range": ("compare", "viewer.timeline.select(2 + round % 2, 3)"),
    "zoom in a comparison": ("compare", "viewer.panes.compare.flame.zoom(round % 2)"),
}


def time_actions(browser: str, html: pathlib.Path) -> dict[str, float]:
    with BROWSERS[browser]() as page:
        start = time.perf_counter()
        page.get(html.as_uri())
        millis = {"open": 1000 * (time.perf_counter() - start)}
        for action, (view, script) in ACTIONS.items():
            page.execute_script("viewer.show(arguments[0])", view)
            millis[action] = statistics.median(
                page.execute_script(TIMED % script, round) for round in range(ROUNDS)
            )
    return millis


def run() -> list[Verdict]:
    with tempfile.TemporaryDirectory() as name:
        profile, html = pathlib.Path(name) / "profile.json", pathlib.Path(name) / "profile.html"
        profile.write_text("".join(window(PATHS, index) for index in range(4)))
        output_of(SPANBPF, "format", profile, "-o", html)
        millis = {browser: time_actions(browser, html) for browser in BROWSERS}
    print_table(
        f"The HTML page, with {PATHS:,} paths in each of 4 windows",
        [
            ["", *millis],
            *(
                [action, *(f"{each[action]:.0f} ms" for each in millis.values())]
                for action in ("open", *ACTIONS)
            ),
        ],
    )
    return [
        Verdict(
            f"the page's slowest answer, {browser}",
            max(each[action] for action in ACTIONS),
            100,
            " ms",
        )
        for browser, each in millis.items()
    ]
