"""Real browsers, kept off the network: Chromium through ChromeDriver, and Firefox through its Marionette."""

import base64
import contextlib
import http.client
import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from .run import PATIENCE, wait_until

MARKUP = '<marquee>"it\'s" &amp; {{ 1 }} ${x}<!--'
"""A file name that a page would obey if it did not keep it as text."""

WIDTH, HEIGHT = 1280, 800

_CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
]
_FIREFOX_PREFERENCES = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "browser.newtabpage.enabled": False,
    "browser.startup.page": 0,
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
}
_TIMEOUTS = {"script": 1000 * PATIENCE}
_KEYS = {"Escape": "\ue00c", "Enter": "\ue007", "ArrowRight": "\ue014"}
_SETTLED = """document.readyState === 'complete' && [...document.images].every((image) => image.complete)
  && (!window.onpopstate || document.body.dataset.shows === location.hash
    || !document.getElementById('trouble').hidden)"""


class Browser:
    """What a user does. `ask` sends one of WebDriver's commands, by Marionette's name for it."""

    def ask(self, command, **body):
        raise NotImplementedError

    def resize(self):
        """Give pages WIDTH x HEIGHT."""
        self.ask("SetWindowRect", width=WIDTH, height=HEIGHT)
        width, height = self.get("[innerWidth, innerHeight]")
        self.ask("SetWindowRect", width=2 * WIDTH - width, height=2 * HEIGHT - height)
        wait_until(lambda: self.get("[innerWidth, innerHeight]") == [WIDTH, HEIGHT])

    def open(self, page, state=""):
        self.ask("Navigate", url="about:blank")
        self.errors()
        self.ask("Navigate", url=page.absolute().as_uri() + state)
        self.settle()

    def settle(self):
        """Wait until a gallery shows what its address says, and every image has loaded or failed."""
        wait_until(lambda: self.get(_SETTLED))

    def get(self, expression):
        return self.ask("ExecuteScript", script=f"return {expression}", args=[])

    def each(self, selector, expression="node.textContent.trim()"):
        return self.get(f"[...document.querySelectorAll({json.dumps(selector)})].map((node) => {expression})")

    def rectangles(self, selector):
        """Left, top, right and bottom on the screen."""
        sides = "['left', 'top', 'right', 'bottom'].map((side) => node.getBoundingClientRect()[side])"
        return self.each(selector, sides)

    def click(self, selector):
        self.ask("ElementClick", id=self._id(selector))
        self.settle()

    def type(self, selector, text):
        self.ask("ElementSendKeys", id=self._id(selector), text=_KEYS.get(text, text))
        self.settle()

    def point(self, selector):
        self._mouse(self._move(selector))

    def drag(self, first, last=None):
        """Without `last`, a click that Firefox's driver also makes on a group of shapes."""
        down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        self._mouse(self._move(first), down, self._move(last or first), up)

    @contextlib.contextmanager
    def moving(self):
        """Around an action that changes the address only a moment later."""
        before = self.get("location.href")
        yield
        wait_until(lambda: self.get("location.href") != before)
        self.settle()

    def back(self):
        with self.moving():
            self.ask("Back")

    def errors(self):
        """What a gallery complains of, which includes the errors of its scripts."""
        return self.each("#trouble:not([hidden])")

    def screenshot(self):
        return base64.b64decode(self.ask("TakeScreenshot", full=False))

    def _find(self, selector):
        return self.ask("FindElement", using="css selector", value=selector)

    def _id(self, selector):
        return next(iter(self._find(selector).values()))

    def _move(self, selector):
        return {"type": "pointerMove", "origin": self._find(selector), "x": 0, "y": 0}

    def _mouse(self, *actions):
        self.ask("PerformActions", actions=[{"type": "pointer", "id": "mouse", "actions": actions}])
        self.settle()


class _Chromium(Browser):
    _ROUTES = {  # noqa: RUF012
        "NewSession": "POST ",
        "DeleteSession": "DELETE ",
        "SetWindowRect": "POST /window/rect",
        "Navigate": "POST /url",
        "Back": "POST /back",
        "ExecuteScript": "POST /execute/sync",
        "FindElement": "POST /element",
        "ElementClick": "POST /element/{id}/click",
        "ElementSendKeys": "POST /element/{id}/value",
        "PerformActions": "POST /actions",
        "TakeScreenshot": "GET /screenshot",
        "Log": "POST /se/log",
    }

    def __init__(self, port, binary, profile):
        self._port, self._session = port, "/session"
        flags = [*_CHROMIUM_FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
        wanted = {
            "goog:chromeOptions": {"binary": binary, "args": flags},
            "goog:loggingPrefs": {"browser": "ALL"},
            "timeouts": _TIMEOUTS,
        }
        self._session += "/" + self.ask("NewSession", capabilities={"alwaysMatch": wanted})["sessionId"]

    def ask(self, command, **body):
        method, route = self._ROUTES[command].format(**body).split(" ")
        with contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", self._port, timeout=PATIENCE)
        ) as link:
            link.request(method, self._session + route, json.dumps(body) if method == "POST" else None)
            reply = link.getresponse()
            value = json.load(reply)["value"]
        assert reply.status == 200, value["message"]
        return value

    def errors(self):
        """Also the failed loads since the last call."""
        logged = self.ask("Log", type="browser")
        return super().errors() + [entry["message"] for entry in logged if entry["level"] == "SEVERE"]


class _Firefox(Browser):
    """Each message is its length, a colon and JSON."""

    def __init__(self, stream):
        self._stream = stream
        self._receive()
        self.ask("NewSession", timeouts=_TIMEOUTS)

    def ask(self, command, **body):
        message = json.dumps([0, 0, f"WebDriver:{command}", body]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert error is None, error["message"]
        return result.get("value", result)

    def _receive(self):
        length = b""
        while (digit := self._stream.read(1)).isdigit():
            length += digit
        return json.loads(self._stream.read(int(length)))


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
            browser = _Chromium(port, binary, profile)
            try:
                browser.resize()
                yield browser
            finally:
                browser.ask("DeleteSession")
        finally:
            process.terminate()


@contextlib.contextmanager
def firefox():
    if not (binary := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("firefox is not on PATH")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        lines = (f'user_pref("{key}", {json.dumps(value)});\n' for key, value in _FIREFOX_PREFERENCES.items())
        Path(profile, "user.js").write_text("".join(lines))
        command = [binary, "--headless", "--offline", "--marionette", "--no-remote", "--profile", profile]
        environment = os.environ | {"HOME": profile, "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"}
        environment.pop("XAUTHORITY", None)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, env=environment, **quiet) as process:
            try:
                announced = Path(profile, "MarionetteActivePort")
                port = int(wait_until(lambda: announced.exists() and announced.read_text()))
                with (
                    socket.create_connection(("127.0.0.1", port), PATIENCE) as link,
                    link.makefile("rwb") as stream,
                ):
                    browser = _Firefox(stream)
                    browser.resize()
                    yield browser
            finally:
                process.terminate()


BROWSERS = {"chromium": chromium, "firefox": firefox}
