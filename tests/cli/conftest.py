"""A real Chromium, which opens only files that the tests write."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

OFFLINE = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--allow-file-access-from-files",
    "--window-size=1300,800",
]


@pytest.fixture(scope="session")
def chromium():
    options = webdriver.ChromeOptions()
    for argument in OFFLINE + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
    yield driver
    driver.quit()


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
