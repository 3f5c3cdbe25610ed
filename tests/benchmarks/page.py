"""How long the explorer takes to open and to answer, in headless Chromium: `python -m tests.benchmarks.page`.

The browser's own clock runs from the start of the navigation, or from an input, until the next frame has been drawn.
"""

import argparse
import shutil
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

import opmap
from opmap.render.html import render, render_diff
from tests.benchmarks import relay
from tests.explorer.support import LAPTOP, profiled

_DRAWN = "new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
# The page's script is a module, so it has run by the time of this event.
_OPENED = f'window.opened = new Promise((done) => addEventListener("DOMContentLoaded", () => done({_DRAWN})))'
_TIMED = "async () => { const start = performance.now(); %s; return (await %s) - start; }"
_TYPE = 'const box = document.getElementById("search"); box.value = "%s"; box.dispatchEvent(new Event("input"))'
_ACTIONS = {
    "Search": _TYPE % "relu",
    "Clear": _TYPE % "",
    "Filter": '[...document.querySelectorAll("#filters button:has(.target)")].at(-1).click()',
    "Choose": 'document.querySelector("#source [role=option], #both [role=option]").click()',
}


def measure(browser, path):
    """For each step in a new tab, the milliseconds that passed and those that the page's thread worked."""
    page = browser.new_page(viewport=LAPTOP)
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    page.add_init_script(_OPENED)
    page.goto(path.as_uri())
    scripts = ["window.opened", *(_TIMED % (action, _DRAWN) for action in _ACTIONS.values())]
    times, before = [], 0
    for script in scripts:
        passed = page.evaluate(script)
        metrics = {metric["name"]: metric["value"] for metric in session.send("Performance.getMetrics")["metrics"]}
        times.append((passed, (metrics["TaskDuration"] - before) * 1000))
        before = metrics["TaskDuration"]
    assert page.inner_text("#matches"), "the filter did not apply"
    assert page.inner_text("#details"), "nothing was chosen"
    page.close()
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--operators", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()
    small = opmap.report(*relay.pair("regions", 100))
    regions, chain, fanout = (
        opmap.report(*relay.pair(shape, options.operators)) for shape in ("regions", "chain", "fanout")
    )
    timed = profiled(options.operators // 3)
    pages = [
        ("Small report", render(small), small),
        ("A region in every block", render(regions), regions),
        ("One wide fan-out", render(fanout), fanout),
        ("Layers and a profile", render(timed), timed),
        ("Diff, a fifth moved", render_diff(opmap.diff(chain, regions)), regions),
    ]
    columns = ["Page", "Operators", "File", "Open", *_ACTIONS]
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        path = Path(folder, "page.html")
        for name, html, report in pages:
            written = path.write_bytes(html.encode())
            cells = [name, f"{len(report.operators):,}", f"{written / 1e6:.1f} MB"]
            for step in zip(*(measure(browser, path) for _ in range(options.runs)), strict=True):
                passed, worked = map(median, zip(*step, strict=True))
                cells.append(f"{passed:.0f} ({worked:.0f})")
            print("|", " | ".join(cells), "|")
        print(f"\nMilliseconds (of which CPU), medians of {options.runs} runs in Chromium {browser.version}.")


if __name__ == "__main__":
    main()
