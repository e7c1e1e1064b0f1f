"""A real Chromium, which opens only files that the tests write."""

import pytest
from browser import start_chromium


@pytest.fixture(scope="session")
def chromium():
    with start_chromium() as driver:
        yield driver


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
