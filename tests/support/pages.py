"""Chromium, driven through ChromeDriver's own HTTP protocol."""

import base64
import contextlib
import http.client
import json
import os
import re
import shutil
import subprocess
import tempfile

import pytest

from .run import PATIENCE, wait_until

MARKUP = '<marquee>"it\'s" &amp; {{ 1 }} ${x}<!--'
"""A file name that a page would obey if it did not keep it as text."""

_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--window-size=1500,1100",
]
_KEYS = {"Escape": "\ue00c", "ArrowRight": "\ue014"}


class Browser:
    def __init__(self, port, binary, profile):
        self._port, self._session = port, "/session"
        flags = [*_FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
        wanted = {
            "goog:chromeOptions": {"binary": binary, "args": flags},
            "goog:loggingPrefs": {"browser": "ALL"},
        }
        self._session += "/" + self.ask("", capabilities={"alwaysMatch": wanted})["sessionId"]

    def ask(self, command, method="POST", **body):
        with contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", self._port, timeout=PATIENCE)
        ) as link:
            link.request(method, self._session + command, json.dumps(body) if method == "POST" else None)
            reply = link.getresponse()
            value = json.load(reply)["value"]
        assert reply.status == 200, value["message"]
        return value

    def open(self, page, state=""):
        self.ask("/url", url="about:blank")
        self.errors()
        self.ask("/url", url=page.absolute().as_uri() + state)
        self.settle()

    def settle(self):
        """Wait until a gallery shows what its address says, and every image has loaded or failed."""
        wait_until(
            lambda: self.get(
                "(!window.onhashchange || document.body.dataset.shows === location.hash"
                " || !document.getElementById('trouble').hidden)"
                " && [...document.images].every((image) => image.complete)"
            )
        )

    def get(self, expression):
        return self.ask("/execute/sync", script=f"return {expression}", args=[])

    def each(self, selector, expression="node.textContent.trim()"):
        return self.get(f"[...document.querySelectorAll({json.dumps(selector)})].map((node) => {expression})")

    def click(self, selector):
        self._act(selector, "click")

    def type(self, selector, text):
        self._act(selector, "value", text=_KEYS.get(text, text))

    def _act(self, selector, action, **body):
        (node,) = self.ask("/element", using="css selector", value=selector).values()
        self.ask(f"/element/{node}/{action}", **body)
        self.settle()

    def errors(self):
        """Script errors and failed loads since the last call."""
        return [
            entry["message"] for entry in self.ask("/se/log", type="browser") if entry["level"] == "SEVERE"
        ]

    def screenshot(self):
        return base64.b64decode(self.ask("/screenshot", "GET"))


@contextlib.contextmanager
def chromium():
    binary, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (binary and driver):
        pytest.skip("chromium and chromedriver are not on PATH")
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile,
        subprocess.Popen([driver, "--port=0"], stdout=subprocess.PIPE, text=True) as process,
    ):
        try:
            port = next(
                int(found[1]) for line in process.stdout if (found := re.search(r"on port ([1-9]\d*)", line))
            )
            browser = Browser(port, binary, profile)
            try:
                yield browser
            finally:
                browser.ask("", "DELETE")
        finally:
            process.terminate()
