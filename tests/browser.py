"""Driving the explorer in a real Chromium."""

import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

_NAMES = ("chromium", "chromium-browser", "google-chrome")


@contextmanager
def serving(folder, *options, port=0):
    """The explorer's address, as the command prints it."""
    program = Path(sys.executable).with_name("topology-recovery")
    command = [program, "explore", folder, "--port", str(port)]
    with subprocess.Popen([*command, *options], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[1]
        finally:
            server.terminate()


def launch_chromium(playwright):
    program = next(filter(None, map(shutil.which, _NAMES)), None)
    return playwright.chromium.launch(executable_path=program)


def settled(page):
    page.wait_for_selector("main[aria-busy=false]", state="attached")
    return page


@contextmanager
def browsing(url, expected=()):
    """A page on the explorer. A request to any other address fails, and so does a console error
    that holds none of the `expected` texts."""
    problems, origin = [], "/".join(url.split("/")[:3])
    with sync_playwright() as playwright:
        browser = launch_chromium(playwright)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.on(
            "console", lambda message: message.type == "error" and problems.append(message.text)
        )
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on(
            "request",
            lambda r: (
                r.url.removeprefix("blob:").startswith((origin, "data:")) or problems.append(r.url)
            ),
        )
        page.goto(url)
        yield settled(page)
    assert not [problem for problem in problems if not any(text in problem for text in expected)]
