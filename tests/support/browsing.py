"""The viewer as a process of its own, with Chromium on it."""

import re
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import pytest
from playwright.sync_api import sync_playwright
from support.viewing import MARKER

IN_CHROMIUM = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not on the PATH."),
]


@contextmanager
def serving(user, command):
    """Gives the address that it prints. It must print nothing else, and stop on Ctrl-C."""
    as_in_the_background = ("sh", "-c", 'trap "" INT; exec "$@"', "sh")
    with subprocess.Popen(
        [*as_in_the_background, *command, "--no-browser", "--port", "0"],
        cwd=user.root,
        env=user.env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as server:
        try:
            address = server.stdout.readline().strip()
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{40,}", address), address
            yield address
        finally:
            server.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                server.wait(30)
            server.kill()
        assert (server.stdout.read(), server.wait()) == ("", 0)


@contextmanager
def viewing(user, command, profile):
    """With a real profile, so that whatever Chromium keeps lies where it is looked for."""
    with serving(user, command) as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch_persistent_context(
            profile, executable_path=shutil.which("chromium"), env=user.env
        )
        page = browser.new_page()
        seen = SimpleNamespace(addresses=[], errors=[])
        page.on("request", lambda request: seen.addresses.append(request.url))
        page.on("console", lambda message: seen.errors.append(message.text))
        page.on("pageerror", lambda error: seen.errors.append(str(error)))
        page.goto(address)
        yield page
        browser.close()
    # Chromium reports a refused save as a resource that failed to load.
    assert [error for error in seen.errors if "status of 400" not in error] == []
    assert all(url.startswith(address.split("?")[0]) for url in seen.addresses)
    assert not any(MARKER in url for url in seen.addresses)


def visit(page, address):
    page.goto(re.match(r"http://[^/]+", page.url)[0] + address)


def press(page, *keys):
    """The last of them leads to a new page."""
    with page.expect_navigation():
        for key in keys:
            page.keyboard.press(key)


def go(page, name):
    """Waits for the page's script, without which keys do nothing."""
    with page.expect_navigation():
        page.get_by_role("link", name=name).first.click()
