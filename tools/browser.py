"""Serve a built site under a URL prefix and open its pages in Chromium, for the screenshots and the tests."""

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Literal

from playwright.sync_api import Browser, FloatRect, Page, Route, sync_playwright

from .chapters import BookError

PREFIX = "/some/prefix"
DESK = 1280
PHONE = 360
HEIGHT = 900
# Without the last flag, each new window spends a second of processor time on an address bar that is never shown.
_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup"]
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
    names = (
        [os.environ["CHROMIUM"]] if os.environ.get("CHROMIUM") else ["chromium", "google-chrome", "chromium-browser"]
    )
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
        if self.path == "/favicon.ico":  # the host's own icon: Chromium may ask for it while the root page redirects
            self.send_response(HTTPStatus.NO_CONTENT)
            self.end_headers()
        else:
            super().do_GET()

    def translate_path(self, path: str) -> str:
        return super().translate_path(path.removeprefix(PREFIX) if path.startswith(f"{PREFIX}/") else "/outside")

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def served(folder: Path) -> Iterator[str]:
    """Serve ``folder`` on a free loopback port, and give the address of its root."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, directory=str(folder))) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{PREFIX}/"
        finally:
            server.shutdown()


def page_path(folder: Path, name: str) -> str:
    for path in (f"chapters/{name}.html", f"docs/{name}.html", f"{name}.html"):
        if (folder / path).is_file():
            return path
    raise BookError(f"{folder} has no page named {name!r}")


def visit(
    browser: Browser,
    site: str,
    path: str,
    problems: list[str],
    *,
    width: int,
    theme: Literal["light", "dark"],
    height: int = HEIGHT,
    touch: bool = False,
) -> Page:
    """Open a page and wait for its maths and live figures. Errors and outside requests are added to ``problems``."""
    page = browser.new_page(viewport={"width": width, "height": height}, color_scheme=theme, has_touch=touch)
    page.set_default_navigation_timeout(120_000)

    def refuse(route: Route) -> None:
        problems.append(f"outside request: {route.request.url}")
        route.abort()

    page.route(lambda url: url.startswith("http") and not url.startswith(site.removesuffix(f"{PREFIX}/")), refuse)
    page.on("pageerror", lambda error: problems.append(f"exception: {error.stack or error}"))
    page.on("console", lambda m: problems.append(f"{m.text} at {m.location['url']}") if m.type == "error" else None)
    page.goto(site + path)
    for _ in range(600):
        if problems or page.evaluate(_DRAWN):
            break
        page.wait_for_timeout(100)
    else:
        problems.append("a live figure was never drawn")
    page.evaluate(_READY)
    return page


def screenshots(folder: Path, name: str, out: Path) -> tuple[list[Path], list[str]]:
    """Save a page in slices, light, dark and at phone width. Returns the files and the page's problems."""
    shutil.rmtree(out, ignore_errors=True)
    files: list[Path] = []
    problems: list[str] = []
    views: list[tuple[str, int, Literal["light", "dark"]]]
    views = [("light", DESK, "light"), ("dark", DESK, "dark"), ("phone", PHONE, "light")]
    with served(folder) as site, chromium() as browser:
        for view, width, theme in views:
            found: list[str] = []
            page = visit(browser, site, page_path(folder, name), found, width=width, theme=theme)
            if page.evaluate("document.documentElement.scrollWidth") > width:
                found.append("the page is wider than the window")
            box = page.locator("article.bd-article").bounding_box()
            assert box is not None
            left, right = (0, width) if width == PHONE else (box["x"], box["x"] + box["width"])
            for top in range(0, int(box["y"] + box["height"]), 1800):
                files.append(out / f"{view}-{top // 1800 + 1:02}.png")
                clip = FloatRect(x=left, y=top, width=right - left, height=1800)
                page.screenshot(path=files[-1], full_page=True, clip=clip, timeout=120_000)
            problems += [f"{view}: {problem}" for problem in found]
            page.close()
    return files, problems
