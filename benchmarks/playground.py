"""Time the playground's presets in Chromium, on the built site: `python -m benchmarks.playground`."""

import sys
import time

from flatlib.widgets.playground import PRESETS
from tools import browser, pages

# A timer that is always due measures the longest time for which the page could not answer.
WATCH = """() => {
  let last = performance.now();
  setInterval(() => {
    window.longest = Math.max(window.longest ?? 0, performance.now() - last);
    last = performance.now();
  });
}"""
DONE = "/^(Finished|Challenge|Rescaled by)/.test(document.querySelector('.flat-message').textContent)"


def main() -> None:
    print("| Preset | Seconds | Longest stall (ms) |\n|---|--:|--:|")
    with browser.served(pages.SITE) as site, browser.chromium() as chromium:
        path = browser.page_path(pages.SITE, "playground")
        tab = browser.Tab(chromium)
        page = tab.visit(site + path)
        page.evaluate(WATCH)
        for name, _ in PRESETS.values():
            page.evaluate("window.longest = 0")
            start = time.perf_counter()
            page.get_by_role("button", name=name, exact=True).click()
            page.wait_for_function(DONE, polling=50, timeout=600_000)
            print(f"| {name} | {time.perf_counter() - start:.1f} | {page.evaluate('window.longest'):.0f} |")
    sys.exit("\n".join(tab.problems) or None)


if __name__ == "__main__":
    main()
