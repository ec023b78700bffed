"""Serve a built site under a URL prefix and open its pages in Chromium, for the screenshots and the tests."""

import os
import re
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Literal
from urllib.parse import urljoin, urlsplit

from playwright.sync_api import Browser, ConsoleMessage, FloatRect, Page, Request, sync_playwright

from .chapters import BookError

PREFIX = "/some/prefix"
DESK = 1280
PHONE = 360
HEIGHT = 900
LOOPBACK = "127.0.0.1"
BROWSERS = ["chromium-headless-shell", "chromium", "google-chrome", "chromium-browser"]  # the first is the quickest
Theme = Literal["light", "dark"]
_BLANK = "/blank"  # an empty page of the same origin, on which the browser keeps its process
# Without the last flag, each new window spends a second of processor time on an address bar that is never shown.
_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup"]
_FLAGS += [f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}"]  # so no outside request leaves the machine
_LIGHT = "X-Light"  # a request with this header gets a page without its maths, its code and its still figures
_HEAVY = re.compile(rb"<svg style=.*?</svg>|<pre>.*?</pre>|<script[^>]*/mathjax/[^>]*></script>", re.DOTALL)
_READY = """async () => {
  await document.fonts.ready;
  await window.MathJax?.startup?.promise;
  await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
}"""
_DRAWN = """() => document.querySelectorAll('script[type="application/vnd.jupyter.widget-view+json"]').length ===
  [...document.querySelectorAll('.widget-subarea')].filter((area) => area.querySelector('[role=group], canvas')).length
"""


def chromium_path() -> str | None:
    """The browser named by ``CHROMIUM``, or else the first Chromium or Chrome on PATH."""
    names = [os.environ["CHROMIUM"]] if os.environ.get("CHROMIUM") else BROWSERS
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium() -> Iterator[Browser]:
    if not (path := chromium_path()):
        raise BookError("Chromium was not found: put it on PATH, or set CHROMIUM to it")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


class _Handler(SimpleHTTPRequestHandler):
    def do_GET(self) -> None:
        file = Path(self.translate_path(self.path))
        if self.path in (_BLANK, "/favicon.ico"):  # Chromium may ask for the host's icon while the root page redirects
            self._send(b"")
        elif self.headers[_LIGHT] and file.suffix == ".html" and file.is_file():
            self._send(_HEAVY.sub(b"", file.read_bytes()))
        else:
            super().do_GET()

    def _send(self, html: bytes) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(html)

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-store" if ".html" in self.path else "max-age=3600")
        super().end_headers()

    def translate_path(self, path: str) -> str:
        return super().translate_path(path.removeprefix(PREFIX) if path.startswith(f"{PREFIX}/") else "/outside")

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def served(folder: Path) -> Iterator[str]:
    """Serve ``folder`` on a free loopback port, and give the address of its root."""
    with ThreadingHTTPServer((LOOPBACK, 0), partial(_Handler, directory=str(folder))) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_port}{PREFIX}/"
        finally:
            server.shutdown()


def page_path(folder: Path, name: str) -> str:
    for path in (f"chapters/{name}.html", f"docs/{name}.html", f"{name}.html"):
        if (folder / path).is_file():
            return path
    raise BookError(f"{folder} has no page named {name!r}")


class Tab:
    """One tab for many visits. Errors and outside requests are added to its ``problems``."""

    def __init__(self, browser: Browser, *, touch: bool = False) -> None:
        self.problems: list[str] = []
        self.page = page = browser.new_page(has_touch=touch)
        page.set_default_navigation_timeout(120_000)
        page.on("request", self._note_request)
        page.on("pageerror", lambda error: self.problems.append(f"exception: {error.stack or error}"))
        page.on("console", self._note_message)

    def _note_request(self, request: Request) -> None:
        if request.url.startswith("http") and urlsplit(request.url).hostname != LOOPBACK:
            self.problems.append(f"outside request: {request.url}")

    def _note_message(self, message: ConsoleMessage) -> None:
        if message.type == "error":
            self.problems.append(f"{message.text} at {message.location['url']}")

    def visit(
        self, address: str, *, width: int = DESK, height: int = HEIGHT, theme: Theme = "light", whole: bool = True
    ) -> Page:
        """Open a page, and wait for its maths and live figures. Unless ``whole``, it is a light copy."""
        self.page.set_extra_http_headers({} if whole else {_LIGHT: "yes"})
        self.page.set_viewport_size({"width": width, "height": height})
        self.page.emulate_media(color_scheme=theme, reduced_motion="no-preference")
        self.page.goto(address)
        for _ in range(1200):
            if self.problems or self.page.evaluate(_DRAWN):
                break
            self.page.wait_for_timeout(50)
        else:
            self.problems.append("a live figure was never drawn")
        self.page.evaluate(_READY)
        return self.page

    def leave(self) -> list[str]:
        """Stop the page, forget all that it stored, and hand over its problems."""
        if self.page.url.startswith("http"):
            self.page.goto(urljoin(self.page.url, _BLANK))
            self.page.evaluate("localStorage.clear(); sessionStorage.clear()")
            self.page.mouse.move(0, 0)
        found, self.problems = self.problems, []
        return found


def screenshots(folder: Path, name: str, out: Path) -> tuple[list[Path], list[str]]:
    """Save a page in slices, light, dark and at phone width. Returns the files and the page's problems."""
    shutil.rmtree(out, ignore_errors=True)
    files: list[Path] = []
    problems: list[str] = []
    views: list[tuple[str, int, Theme]] = [("light", DESK, "light"), ("dark", DESK, "dark"), ("phone", PHONE, "light")]
    with served(folder) as site, chromium() as browser:
        tab = Tab(browser)
        for view, width, theme in views:
            page = tab.visit(site + page_path(folder, name), width=width, theme=theme)
            if page.evaluate("document.documentElement.scrollWidth") > width:
                tab.problems.append("the page is wider than the window")
            box = page.locator("article.bd-article").bounding_box()
            assert box is not None
            left, right = (0, width) if width == PHONE else (box["x"], box["x"] + box["width"])
            for top in range(0, int(box["y"] + box["height"]), 1800):
                files.append(out / f"{view}-{top // 1800 + 1:02}.png")
                clip = FloatRect(x=left, y=top, width=right - left, height=1800)
                page.screenshot(path=files[-1], full_page=True, clip=clip, timeout=120_000)
            problems += [f"{view}: {problem}" for problem in tab.leave()]
    return files, problems
