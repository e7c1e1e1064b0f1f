"""The agent's page in each browser, used as at the start of an incident."""

import os
import re
import signal
import time
import urllib.parse

import pytest
from browser import BROWSERS, CATCH_ERRORS
from pages import choose, drag, press, table, text_of, texts, value_of
from processes import eventually
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By

EAST = {"env": {**os.environ, "TZ": "XYZ-9"}}


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request):
    with BROWSERS[request.param]() as driver:
        yield driver


@pytest.fixture
def visit(browser):
    def check():
        assert not browser.execute_script("return window.errors")

    def open_page(url):
        check()
        browser.get(url)
        assert browser.execute_script(CATCH_ERRORS + "return typeof viewer") == "object"
        return browser

    yield open_page
    check()
    browser.get("about:blank")


def address(page):
    return dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(page.current_url).query))


def calls_of(page, name):
    return table(page).get(name, {}).get("calls")


def fill(page, id, text):
    page.find_element(By.ID, id).clear()
    page.find_element(By.ID, id).send_keys(text)


def boundary(running, query=""):
    """A time, in Unix milliseconds, inside a window that has no calls."""
    millis = running.settle(query)[-1]["window"]["startUnixNanos"] // 10**6 + 1
    running.settle(query)
    return millis


def test_the_page_follows_keeps_its_view_and_can_be_paused(agent, service, visit):
    process = service()
    running = agent("-p", process.pid).has(process.pid)
    process.do("requests", 5).do("paths", 200)
    running.settle()
    page = visit(running.url + "/?zoom=request&search=store")
    press(page, Keys.DOWN)
    selected = text_of(page, "status").split(":")[0]
    process.do("requests", 2).do("odd_names")
    choose(page, "metric", "count")
    eventually(lambda: text_of(page, "status").startswith(f"{selected}: 7, "))
    assert (
        "The bars are of request" in text_of(page, "range") and value_of(page, "search") == "store"
    )

    page = visit(running.url + "/?view=paths&metric=count")
    page.execute_script("viewer.table.box.scrollTop = 2400")
    windows = text_of(page, "range")
    eventually(lambda: text_of(page, "range") != windows)
    assert page.execute_script("return viewer.table.box.scrollTop") == 2400
    page.execute_script("viewer.table.box.scrollTop = 0")
    press(page, "p")
    eventually(lambda: text_of(page, "follow") == "Follow")
    process.do("requests", 10)
    running.settle()
    time.sleep(1.2)
    assert calls_of(page, "request") == "7" == calls_of(visit(page.current_url), "request")
    press(page, "p")
    eventually(lambda: calls_of(page, "request") == "17")
    press(page, "/", "<img")
    assert any("<img src=x" in name for name in table(page)) and texts(page, "img") == []


def test_a_link_and_back_show_the_same_service_and_range(agent, service, visit):
    first, second = service(), service()
    targets = [{"name": "api", "pid": first.pid}, {"name": "db", "pid": second.pid}]
    running = agent(targets=targets, options=EAST).has(first.pid).has(second.pid)
    first.do("requests", 3)
    second.do("requests", 40)
    between = boundary(running, "target=db")
    second.do("requests", 500)
    running.settle("target=db")
    running.settle("target=api")
    page = visit(running.url + "/?view=paths")
    assert (address(page)["target"], calls_of(page, "request")) == ("api", "3")
    choose(page, "target", "db")
    eventually(lambda: calls_of(page, "request") == "540")

    # The agent is nine hours east, and the form takes a time as the page shows it.
    date = time.strftime("%F %T", time.gmtime(between // 1000)) + f".{between % 1000:03}"
    fill(page, "from", date)
    fill(page, "to", "now" + Keys.ENTER)
    eventually(lambda: calls_of(page, "request") == "500")
    link = page.current_url
    fill(page, "last", "1h30m" + Keys.ENTER)
    eventually(lambda: calls_of(page, "request") == "540")
    assert (value_of(page, "from"), "from" in address(page)) == ("", False)
    fill(page, "last", "soon" + Keys.ENTER)
    eventually(lambda: "'soon' is not a duration" in text_of(page, "notice"))
    assert calls_of(page, "request") == "540"
    page.back()
    for _ in ("back", "link"):
        eventually(lambda: calls_of(page, "request") == "500")
        assert [value_of(page, id) for id in ("target", "last", "from", "to")] == [
            "db",
            "",
            date,
            "now",
        ]
        visit(link)
    assert calls_of(visit(link + "&last=5m"), "request") == "540"


def test_every_empty_page_says_why(agent, service, visit):
    process = service().do("serve")
    running = agent(
        targets=[{"name": "api", "pid": process.pid}, {"name": "gone", "process": "none-such"}]
    )
    running.has(process.pid).settle("target=api")
    for query, reason in [
        ("metric=off-cpu", "has no off-cpu. Collect it with --sched"),
        ("target=gone&metric=off-cpu&view=latency", "no process is running"),
        ("from=2020-01-01&to=2020-01-02&view=compare", "no window in this range"),
        ("view=compare", "no window just before"),
        ("target=nobody", "no target 'nobody'"),
        ("last=%3Cb%3E", "'<b>' is not a duration"),
    ]:
        page = visit(f"{running.url}/?{query}")
        eventually(lambda: reason in text_of(page, "empty"))
    fill(page, "last", "5m" + Keys.ENTER)
    eventually(lambda: text_of(page, "empty") == text_of(page, "notice") == "")


def test_the_timeline_shows_what_happened(agent, service, program, visit):
    process = service()
    running = agent("--exe", program, dumps={"burst": 0}).has(process.pid)
    process.do("requests", 1)
    page = visit(running.url + "/?last=1m")
    process.tell("crash", signal.SIGSEGV.value)
    eventually(lambda: "no process is running" in text_of(page, "notice"))
    time.sleep(0.5)
    again = service()
    running.has(again.pid).settle()
    eventually(lambda: text_of(page, "notice") == "")

    def annotations(kind):
        return " ".join(texts(page, f"#annotation-list [data-kind={kind}]"))

    eventually(lambda: "the dump is " in annotations("dump") and "lost: " in annotations("loss"))
    assert f"process {process.pid} was killed by SIGSEGV" in annotations("death")
    assert f"restarted as process {again.pid}" in annotations("start")
    assert annotations("gap").count("no data") == 2
    running.stop()
    eventually(lambda: "the agent does not answer" in text_of(page, "notice"))
    agent("--exe", program, listen=running.url.split("//")[1]).has(again.pid)
    eventually(
        lambda: text_of(page, "notice") == ""
        and "attached to" in annotations("start").split("restarted")[0]
    )
    assert "did not answer" in annotations("unreachable") and "SIGSEGV" in annotations("death")


def test_ranges_are_compared_and_a_slow_call_is_found_from_the_heat_map(agent, service, visit):
    process = service()
    running = agent("-p", process.pid, "--why").has(process.pid)
    process.do("paths", 2000).do("requests", 200)
    between = boundary(running)
    process.do("slow_requests", 4).do("long_request", 150_000)
    for _ in range(12):
        process.do("paths", 2000)
        running.settle()
    page = visit(f"{running.url}/?from={between}&view=compare&search=store")
    changes = eventually(
        lambda: page.execute_script("return viewer.panes.compare.table.rows.length")
        and table(page, "differences")
    )
    assert changes["store"]["for each"] == "call of request" and re.match(
        r"\+\d+\.\d ms", changes["store"]["change"]
    )

    page = visit(f"{running.url}/?last=1m&view=latency&path=request;store")
    script = "return [viewer.panes.latency.known.latency.columns.length, viewer.model.data.slices.length]"
    fine, coarse = page.execute_script(script)
    assert fine > coarse and text_of(page, "latency-figures").startswith("205 calls")
    press(page, Keys.UP)
    (longest, *_) = texts(page, "#patch-calls .call > :first-child")
    assert float(longest.split()[0]) >= 150 and "request" in longest

    call = page.execute_script("return viewer.model.data.calls[0]")
    exemplar = f"{address(page)['target']}:{int(call['startMillis'] * 1000 + call['nanos'] / 1000)}:{call['tid']}"
    page = visit(f"{running.url}/?call={exemplar}")
    assert texts(page, "#calls .call b")[0].split()[0] == f"{call['nanos'] / 1e6:.0f}"


def test_findings_follow_the_range_and_outlast_the_agent(agent, service, program, visit):
    def has_finding():
        return "blocked in request > store in clock_nanosleep" in text_of(page, "findings")

    process = service()
    running = agent("--exe", program, "--why").has(process.pid)
    running.settle()
    between = boundary(running)
    page = visit(running.url + "/?last=30s")
    assert not has_finding()
    process.do("requests", 200).do("long_request", 150_000)
    eventually(has_finding)
    running.stop()
    running = agent("--exe", program, "--why").has(process.pid)
    running.settle()
    page = visit(f"{running.url}/?from={between - 200}")
    assert has_finding()
    drag(page, "slices", (0.001, 0.5), (0.02, 0.5))
    eventually(lambda: "to" in address(page))
    assert not has_finding() and text_of(page, "follow") == "Follow"
    page.back()
    eventually(has_finding)
