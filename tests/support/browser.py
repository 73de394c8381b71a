"""Debian's Chromium, which can reach loopback and nothing else."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from support.project import lacking


@contextmanager
def chromium_page():
    program = shutil.which("chromium") or lacking("needs chromium")
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=offline)
        yield browser.new_page()
        browser.close()
