"""The HTML page and the SVG flame graph, used as a person would, in real browsers."""

import json
import re

import pytest
from pages import FRAME_HEIGHT, at_frame, names, pointing, press, rows, text_of, tooltip
from profiles import (
    HOSTILE_NAMES,
    HOSTILE_TEXT,
    SERVER,
    SERVER_TEXT,
    convert,
    lines,
    merged,
    window,
)
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from support import DATA, by_path

CALIBRATION = {"cyclesPerSecond": 2.5e9, "narrowNanos": 23.5, "wideNanos": 25, "trapNanos": 900}


@pytest.fixture
def view(browse_each):
    return lambda text, *flags: browse_each(convert(text, "-f", "html", *flags))


def colour_at(page, share, depth):
    script = """const canvas = document.getElementById("flame-canvas");
        return [...canvas.getContext("2d").getImageData(canvas.width * arguments[0], arguments[1], 1, 1).data]"""
    return tuple(page.execute_script(script, share, depth * FRAME_HEIGHT + 3))


def test_a_tooltip_has_a_paths_figures(view):
    fields = {"totalNanos": 7_100_000, "maxNanos": 90_000, "histogram": [[20480, 294], [81920, 6]]}
    page = view(lines(window({**SERVER, "request>db.query": (300, 6_000_000, fields)})))
    at_frame(page, 0.7, 2).perform()
    assert tooltip(page) == {
        "name": "db.query",
        "share": "28.0%",
        "calls": "300",
        "total": "7.10 ms",
        "net": "7.00 ms",
        "exclusive": "6.00 ms",
        "mean": "23.3 µs",
        "p50": "20.5 µs",
        "p90": "20.5 µs",
        "p99": "81.9 µs",
        "p99.9": "81.9 µs",
        "max": "90.0 µs",
    }


def test_a_click_zooms_and_escape_zooms_out(view):
    page = view(SERVER_TEXT)
    at_frame(page, 0.7, 1).click().perform()
    at_frame(page, 0.1, 2).perform()
    assert tooltip(page)["name"] == "db.query"
    press(page, Keys.ESCAPE)
    at_frame(page, 0.11, 2).perform()
    assert tooltip(page)["name"] == "read"


def test_search_colours_matches_and_gives_their_share(view):
    page = view(SERVER_TEXT)
    before = colour_at(page, 0.1, 2)
    press(page, "/", "READ")
    assert text_of(page, "matched") == "2 paths, 24.0%"
    assert before != colour_at(page, 0.1, 2) != colour_at(page, 0.1, 1)
    press(page, Keys.ENTER, "2")
    assert names(page) == ["compact", "read", "request", "db.query", "read"]


def test_the_metric_changes_the_widths(view):
    page = view(SERVER_TEXT)
    Select(page.find_element(By.ID, "metric")).select_by_value("count")
    at_frame(page, 0.2, 1).perform()
    assert (tooltip(page)["name"], tooltip(page)["share"]) == ("request", f"{100 * 525 / 577:.1f}%")


def test_the_keyboard_alone_walks_the_flame_graph(view):
    page = view(SERVER_TEXT)
    press(page, Keys.DOWN, Keys.RIGHT, Keys.DOWN)
    assert text_of(page, "status") == "request › db.query: 7.00 ms, 28.0%"
    press(page, Keys.ENTER)
    at_frame(page, 0.05, 3).perform()
    assert tooltip(page)["calls"] == "25"


def test_the_table_of_paths_sorts_and_folds(view):
    page = view(SERVER_TEXT)
    press(page, "2")
    assert names(page) == ["compact", "read", "request", "db.query", "read", "parse"]
    press(page, Keys.LEFT)
    assert names(page) == ["compact", "request", "db.query", "read", "parse"]
    page.find_element(By.XPATH, "//button[text()='calls']").click()
    assert names(page)[0] == "request"
    page.find_element(By.XPATH, "//button[text()='calls']").click()
    assert names(page) == ["compact", "request", "parse", "db.query", "read"]


def test_the_table_of_names_joins_paths_and_counts_recursion_once(view):
    page = view(lines(window({"f": (1, 100), "f>g": (2, 20), "f>g>f": (4, 3), "g": (5, 700)})))
    press(page, "3")
    assert [row[:5] for row in rows(page)] == [
        ["g", "7", "723 ns", "723 ns", "720 ns"],
        ["f", "5", "123 ns", "123 ns", "103 ns"],
    ]


def test_callers_are_listed_bottom_up(view):
    page = view(SERVER_TEXT)
    press(page, "/", "read", Keys.ENTER, "4", Keys.RIGHT, Keys.END, Keys.RIGHT)
    assert [(row[0], row[1], row[3]) for row in rows(page)] == [
        ("read", "75", "6.00 ms"),
        ("compact", "50", "5.00 ms"),
        ("db.query", "25", "1.00 ms"),
        ("request", "25", "1.00 ms"),
    ]


def test_dragging_on_the_timeline_chooses_the_windows(view):
    page = view(lines(*(window({"a": (2**index, 1000)}, index) for index in range(8))))
    press(page, "2")
    assert rows(page)[0][1] == "255"
    two_bars = page.find_element(By.ID, "slices").size["width"] // 4
    pointing(page, "slices", 2.5 / 8, 20).click_and_hold().move_by_offset(
        two_bars, 0
    ).release().perform()
    assert rows(page)[0][1] == str(4 + 8 + 16)
    assert text_of(page, "range").startswith("3 windows, 3.00 s from 2026-12-25 07:00:02.000 UTC")
    ActionChains(page).key_down(Keys.SHIFT).send_keys(Keys.RIGHT).key_up(Keys.SHIFT).perform()
    assert rows(page)[0][1] == str(4 + 8 + 16 + 32)
    page.find_element(By.ID, "all-time").click()
    assert rows(page)[0][1] == "255"


def test_the_timeline_follows_the_zoom(view):
    page = view(
        lines(
            *(
                window({"a": (1, 900 * index), "b": (1, 1000 - 900 * index)}, index)
                for index in (0, 1)
            )
        )
    )
    script = "return viewer.model.amountsUnder(viewer.timeline.path)"
    assert page.execute_script(script) == [1000, 1000]
    at_frame(page, 0.9, 1).click().perform()
    assert page.execute_script(script) == [1000, 100] and "The bars are of b" in text_of(
        page, "range"
    )


def test_many_windows_of_two_processes_share_a_bounded_timeline(view):
    page = view(
        lines(*(window({"a": (1, 1000)}, index, pid) for pid in (1, 2) for index in range(1000)))
    )
    assert page.execute_script("return viewer.model.data.slices.length") == 240
    press(page, "2")
    assert rows(page)[0][1] == "2,000" and text_of(page, "range").startswith(
        "2,000 windows, 1000 s"
    )


@pytest.mark.parametrize(
    "flags", [[], ["--min-percent", "10", "-n", "report"], ["--focus", "prepare"]]
)
def test_the_pages_figures_are_those_of_the_json(view, flags):
    text = (DATA / "version1.json").read_text()
    script = """const model = viewer.model;
        return JSON.stringify(model.parentOf.map((_, path) => [model.spell(path), model.figures([path])]))"""
    in_page = dict(json.loads(view(text, *flags).execute_script(script)))
    for path, span in by_path(merged(text, *flags)).items():
        figures = in_page[path.replace(">", " › ")]
        assert figures["count"] == pytest.approx(span["count"])
        for name in ("total", "net", "exclusive", "max", "p50", "p90", "p99", "p999"):
            assert (figures[name] or 0) == pytest.approx(span[name + "Nanos"])


def test_losses_and_calibration_are_visible(view):
    page = view(lines(window(SERVER, losses={"depth": 1200}, calibration=CALIBRATION)))
    assert "Lost: 1,200 calls went to [other]" in text_of(page, "losses")
    assert "23.5 ns a span" in text_of(page, "facts") and "900 ns" in text_of(page, "facts")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_theme_follows_the_system_and_can_be_switched(browse, chromium, scheme):
    chromium.execute_cdp_cmd(
        "Emulation.setEmulatedMedia",
        {"features": [{"name": "prefers-color-scheme", "value": scheme}]},
    )
    page = browse("profile.html", convert(SERVER_TEXT, "-f", "html"))

    def is_dark():
        colour = page.find_element(By.TAG_NAME, "body").value_of_css_property("background-color")
        return int(re.findall(r"\d+", colour)[0]) < 128

    assert is_dark() == (scheme == "dark")
    press(page, "t")
    assert is_dark() != (scheme == "dark")


def test_names_stay_text_and_the_page_asks_for_nothing(view):
    page = view(HOSTILE_TEXT)
    for position in range(len(HOSTILE_NAMES)):
        at_frame(page, (position + 0.5) / len(HOSTILE_NAMES), 1).perform()
    for key in "234":
        press(page, key)
        assert set(HOSTILE_NAMES[3:6]) < set(names(page)) and len(names(page)) == len(HOSTILE_NAMES)
    assert page.execute_script("return window.ran") is None
    assert page.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_fifty_thousand_paths_put_only_a_screenful_in_the_page(view):
    folded = "".join(f"a{n // 2500};b{n // 50};c{n} {n + 1}\n" for n in range(50_000))
    page = view(folded)
    press(page, "2", Keys.END)
    assert len(rows(page)) < 50 and names(page)[-1] == "c0"
    press(page, Keys.ENTER)
    assert text_of(page, "status").startswith("a0 › b0 › c0: 1 ns")


def test_the_svg_zooms_and_searches(browse):
    page = browse("profile.svg", convert(SERVER_TEXT, "-f", "svg"))
    frames = {
        group.get_attribute("textContent").split(" (")[0]: group
        for group in page.find_elements(By.CLASS_NAME, "frame")
    }
    frames["request"].click()
    assert frames["db.query"].size["width"] == pytest.approx(
        0.7 * frames["all"].size["width"], abs=2
    )
    assert not frames["compact"].is_displayed()
    page.execute_script("window.prompt = () => 'read'")
    press(page, Keys.ESCAPE, "/")
    assert frames["compact"].is_displayed() and "24.0%" in text_of(page, "search")


def test_names_do_not_run_in_the_svg(browse):
    page = browse("names.svg", convert(HOSTILE_TEXT, "-f", "svg"))
    page.find_elements(By.CLASS_NAME, "frame")[-1].click()
    assert len(page.find_elements(By.CLASS_NAME, "frame")) == len(HOSTILE_NAMES) + 1
    assert page.execute_script("return window.ran") is None
