"""What the page says of a breach: its suspects, its senders and its charts."""

import json
import re
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import parse_qs

from selenium.webdriver import ActionChains

from harness.browser import Browser
from harness.monitor import Monitor, run_monitor
from harness.process import eventually
from harness.remote_write import write
from harness.requirement import KEY, metric, requirement

ERRORS = metric("login_error_rate", "<", 1, "percent", window="6s")
DEPTH = metric("depth", "<", 100, "jobs", by=["queue"], clear_after="1s")
READOUTS = """
    const over = document.querySelector('.u-over'), {left, top, width} = over.getBoundingClientRect(), seen = new Set();
    for (let x = 1; x < width; x += 2) {
        over.dispatchEvent(new MouseEvent('mouseenter', {clientX: left + x, clientY: top + 20}));
        over.dispatchEvent(new MouseEvent('mousemove', {clientX: left + x, clientY: top + 20, movementX: 2}));
        seen.add(document.querySelector('.readout').textContent);
    }
    return [...seen].join('\\n')"""
PIXELS = """
    const canvas = document.querySelector('.chart canvas'), counts = {};
    const pixels = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data;
    for (let at = 0; at < pixels.length; at += 4) {
        const [red, , blue, alpha] = pixels.subarray(at, at + 4);
        const kind = red > blue + 100 ? `red ${alpha}` : blue > red + 100 && alpha > 200 ? 'line' : 'other';
        counts[kind] = (counts[kind] ?? 0) + 1;
    }
    return counts"""


def at(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


class Logins:
    def __init__(self, monitor: Monitor, label: str) -> None:
        self.monitor, self.label = monitor, label
        self.totals = {(place, outcome): 0 for place in ("east", "west") for outcome in ("success", "failure")}

    def report(self, failing: str) -> None:
        for place in ("east", "west"):
            self.totals[place, "failure" if place == failing else "success"] += 100
        lines = (f'login_total{{{self.label}="{place}",outcome="{it}"}} {n}' for (place, it), n in self.totals.items())
        self.monitor.push(lines, "counter")
        time.sleep(0.3)


def test_a_region_that_has_recovered_is_blamed_only_with_a_date(tmp_path: Path, browser: Browser) -> None:
    with run_monitor(tmp_path, KEY, requirement(ERRORS)) as monitor:
        logins = Logins(monitor, "region")
        browser.driver.get(monitor.page(f"requirements/{KEY}"))
        eventually(lambda: logins.report("east") or "region=east" in browser.text(".past"))
        now = eventually(
            lambda: logins.report("west") or browser.text(".present"), lambda it: "region=west 50% 100%" in it
        )
        assert "east" not in now
        assert re.match(
            r"Found at \w+ \d+, \d+, [\d:]+ E[SD]T, when the alert rose .*region=east", browser.text(".past")
        )


def test_a_label_that_is_not_shareable_is_named_as_passed_over(tmp_path: Path, browser: Browser) -> None:
    with run_monitor(tmp_path, KEY, requirement(ERRORS)) as monitor:
        logins = Logins(monitor, "account")
        browser.driver.get(monitor.page(f"requirements/{KEY}"))
        now = eventually(lambda: logins.report("east") or browser.text(".present"))
        assert now == "Evidence now account was passed over, because it is not among the shareable_labels."


def test_senders_that_stop_are_named_with_their_last_report(tmp_path: Path, browser: Browser) -> None:
    def report(*instances: str) -> str:
        labels = {"__name__": "depth", "requirement": KEY, "job": "shop"}
        write(monitor.http, [(labels | {"instance": it}, 1, int(time.time() * 1000)) for it in instances])
        time.sleep(0.5)
        return browser.text("main")

    with run_monitor(
        tmp_path, KEY, requirement(metric("depth", "<", 100, "jobs", window="20s", aggregate="last"))
    ) as monitor:
        browser.driver.get(monitor.page(f"requirements/{KEY}"))
        for _ in range(6):
            report("steady", "stopping")
        stopped_at = time.time()
        eventually(lambda: report("steady"), lambda shown: "1 late of 2 senders" in shown)
        assert re.search(r"window ends \w+ \d+, \d+, [\d:]+ E[SD]T", browser.text(".tiles"))
        eventually(lambda: report("steady"), lambda shown: "1 gone of 2 senders" in shown)
        browser.shows("shop/stopping Gone", ".senders")
        last_report = browser.run("return Date.parse(document.querySelector('.senders .ago').dateTime) / 1000")
        assert -3 < last_report - stopped_at < 0
        eventually(lambda: report("steady") and browser.violations(), [].__eq__)
        browser.click("header nav a")
        browser.shows("Was OK", ".overview")
        assert browser.text(".counts") == "1 Was OK"


def test_a_spike_between_two_steps_is_in_the_chart_and_touch_zooms(tmp_path: Path, browser: Browser) -> None:
    def chosen() -> float:
        ends = parse_qs(browser.driver.current_url.split("?")[1])
        return float(
            browser.run("return Date.parse(arguments[1]) - Date.parse(arguments[0])", *ends["from"], *ends["to"])
        )

    with run_monitor(tmp_path, KEY, requirement(DEPTH)) as monitor:
        monitor.push(['depth{queue="a"} 5', 'depth{queue="b"} 50'])
        time.sleep(11.2 - time.time() % 10)
        monitor.push(['depth{queue="a"} 900', 'depth{queue="b"} 50'])
        eventually(monitor.alerts)
        monitor.push(['depth{queue="a"} 5', 'depth{queue="b"} 50'])
        for place in ("", "metric=depth&group.queue=a"):
            browser.driver.get(monitor.page(f"requirements/{KEY}?{place}"))
            browser.find(".chart canvas")
            eventually(lambda: browser.run(READOUTS), lambda seen: "from 5 jobs to 900 jobs" in seen)
        assert "50 jobs" not in browser.run(READOUTS)
        assert re.search(r"Times in E[SD]T", browser.text("figcaption"))

        browser.click(".segments a[href*='since=15m']")
        browser.shows("15m", ".segments [aria-current]")
        browser.touch(".u-over", (0.5, 0.99))
        browser.shows(" to ", ".toolbar.end")
        assert abs(chosen() / 900e3 - 0.49) < 0.02
        shown = browser.text(".toolbar.end")
        browser.touch(".u-over", (0.8, 0.5), (0.9, 0.9))
        browser.lacks(shown, ".toolbar.end")
        assert abs(chosen() / 900e3 - 0.49 / 4) < 0.02

        browser.driver.back()
        browser.shows(shown, ".toolbar.end")
        width = browser.centred(".u-over").size["width"]
        ActionChains(browser.driver).drag_and_drop_by_offset(browser.find(".u-over"), width // 4, 0).perform()
        browser.lacks(shown, ".toolbar.end")
        assert abs(chosen() / 900e3 - 0.49 / 4) < 0.02


def test_the_past_is_drawn_however_short_the_range_and_many_the_alerts(tmp_path: Path, browser: Browser) -> None:
    start = int(time.time() - 5 * 3600) // 300 * 300
    with run_monitor(tmp_path, KEY, requirement(DEPTH)) as monitor:
        monitor.push(['depth{queue="a"} 5', 'depth{queue="b"} 5'])
        eventually(lambda: monitor.get(f"history/{KEY}")["curves"])
        with closing(sqlite3.connect(tmp_path / ".homeostat/history.db")) as history, history:
            points = "points (step, time, curve, measured, sum, least, most, low, high)"
            history.execute(f"INSERT INTO {points} SELECT 300, ?, id, 1, 60, 60, 60, 60, 60 FROM curves", [start])
            # Twenty groups are in breach for a minute, and a thousand changes follow.
            spans = [(n, start + 60, start + 120) for n in range(20)] + [
                (0, start + 400 + 2 * n, start + 401 + 2 * n) for n in range(1000)
            ]
            rows = [(KEY, json.dumps({"queue": str(n)}), since * 10**9, until * 10**9) for n, since, until in spans]
            history.executemany("INSERT INTO periods VALUES (?, 'depth', '', ?, 'critical', ?, ?)", rows)
        for seconds in (150, 3000):
            browser.driver.get(monitor.page(f"requirements/{KEY}?from={at(start + 30)}&to={at(start + seconds)}"))
            browser.find(".chart canvas")
            eventually(lambda: browser.run(READOUTS), lambda seen: "60 jobs" in seen)
            pixels = eventually(lambda: browser.run(PIXELS), lambda counts: counts.get("line", 0) > 20)
            assert max((it for it in pixels if it.startswith("red")), key=pixels.get) == "red 38"
