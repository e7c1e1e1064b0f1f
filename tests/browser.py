"""Starts a headless Chromium or Firefox that can reach no host but this one."""

import os
import pathlib
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.firefox.service import Service as FirefoxService

GECKODRIVER = pathlib.Path(__file__).parents[1] / "build/consumers/gecko/bin/geckodriver"
CATCH_ERRORS = """window.errors = [];
    for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"])
        addEventListener(kind, (event) => errors.push(`${kind}: ${event.message ?? event.reason}`));"""
OFFLINE = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--allow-file-access-from-files",
    "--window-size=1300,800",
]


def start_chromium() -> webdriver.Chrome:
    options = webdriver.ChromeOptions()
    for argument in OFFLINE + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    service = Service(shutil.which("chromedriver") or "chromedriver")
    return webdriver.Chrome(service=service, options=options)


def start_firefox() -> webdriver.Firefox:
    """Its proxy is a closed port, which Firefox uses for everything but this host."""
    options = webdriver.FirefoxOptions()
    for argument in ("-headless", "--width=1300", "--height=900"):
        options.add_argument(argument)
    options.set_preference("network.proxy.type", 1)
    for scheme in ("http", "ssl"):
        options.set_preference(f"network.proxy.{scheme}", "127.0.0.1")
        options.set_preference(f"network.proxy.{scheme}_port", 1)
    options.set_preference("network.proxy.failover_direct", False)
    options.set_preference("network.proxy.allow_bypass", False)
    options.set_preference("network.dns.disabled", True)
    driver = shutil.which("geckodriver") or str(GECKODRIVER)
    return webdriver.Firefox(service=FirefoxService(driver, log_path=os.devnull), options=options)


BROWSERS = {"chromium": start_chromium, "firefox": start_firefox}
