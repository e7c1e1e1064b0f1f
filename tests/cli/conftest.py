"""Real browsers, which open only files that the tests write."""

import pytest
from browser import BROWSERS, CATCH_ERRORS


@pytest.fixture(scope="session")
def browsers():
    """Starts each when it is first asked for."""
    started = {}

    def find(name):
        if name not in started:
            started[name] = BROWSERS[name]()
        return started[name]

    yield find
    for each in started.values():
        each.quit()


@pytest.fixture
def chromium(browsers):
    return browsers("chromium")


@pytest.fixture
def browse(chromium, tmp_path):
    """Opens text as a file of that name. The page must log no error."""

    def open_page(name, text):
        (tmp_path / name).write_text(text)
        chromium.get_log("browser")
        chromium.get((tmp_path / name).as_uri())
        return chromium

    yield open_page
    assert chromium.get_log("browser") == []


@pytest.fixture(params=BROWSERS)
def browse_each(request, browsers, tmp_path):
    """The same for HTML, in each browser. Firefox's driver has no log, so the page keeps one."""
    browser = browsers(request.param)

    def open_page(text, fragment=""):
        (tmp_path / "page.html").write_text(
            text.replace("<title>", f"<script>{CATCH_ERRORS}</script><title>", 1)
        )
        browser.get("about:blank")
        browser.get((tmp_path / "page.html").as_uri() + fragment)
        return browser

    yield open_page
    assert browser.execute_script("return window.errors") == []
