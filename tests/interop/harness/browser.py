"""Headless Chromium."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from selenium import webdriver
from selenium.common.exceptions import ElementClickInterceptedException, StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.remote.webelement import WebElement

from harness.process import eventually

QUIET = ("gpu", "quic", "background-networking", "component-update", "sync", "dev-shm-usage")
AXE = Path(__file__).parents[2] / "page/node_modules/axe-core/axe.min.js"
WIDTHS = {"desktop": 1280, "phone": 375}


@dataclass
class Browser:
    driver: webdriver.Chrome

    def find(self, selector: str) -> WebElement:
        return eventually(lambda: self.driver.find_elements(By.CSS_SELECTOR, selector))[0]

    def click(self, selector: str) -> None:
        """The page may be redrawn between finding and clicking."""

        def attempt() -> bool:
            try:
                self.centred(selector).click()
            except (StaleElementReferenceException, ElementClickInterceptedException):
                return False
            return True

        eventually(attempt)

    def run(self, script: str, *arguments: object) -> Any:  # noqa: ANN401
        return self.driver.execute_script(script, *arguments)

    def centred(self, selector: str) -> WebElement:
        element = self.find(selector)
        self.run("arguments[0].scrollIntoView({block: 'center'})", element)
        return element

    def text(self, within: str = "body") -> str:
        """With single spaces, so that it is the same in a table and in a phone's cards."""
        script = (
            "return [...document.querySelectorAll(arguments[0])].map(it => it.checkVisibility() ? it.innerText : '')"
        )
        return " ".join(" ".join(self.run(script, within)).split())

    def shows(self, text: str, within: str = "body", seconds: float = 30) -> None:
        eventually(lambda: self.text(within), lambda shown: text in shown, seconds)

    def lacks(self, text: str, within: str = "body") -> None:
        eventually(lambda: self.text(within), lambda shown: text not in shown)

    def count(self, selector: str) -> int:
        return len(self.driver.find_elements(By.CSS_SELECTOR, selector))

    def type(self, selector: str, text: str) -> None:
        """In place of what the field holds."""
        self.find(selector).send_keys(Keys.CONTROL + "a" + Keys.NULL + Keys.DELETE + text)

    def point(self, selector: str, share: float = 0.5) -> dict[str, float]:
        """In the middle of its height, and that far across it."""
        box = self.run("return arguments[0].getBoundingClientRect().toJSON()", self.centred(selector))
        return {"x": box["x"] + box["width"] * share, "y": box["y"] + box["height"] / 2}

    def double_click(self, selector: str) -> None:
        """Slowly enough for the page to be redrawn in between."""
        place = self.point(selector)
        for count in (1, 2):
            for kind in ("mousePressed", "mouseReleased"):
                event = {"type": kind, "button": "left", "clickCount": count}
                self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", event | place)
            time.sleep(0.4)

    def touch(self, selector: str, *fingers: tuple[float, float]) -> None:
        """Each finger moves from one share of the element's width to another."""
        left, right = self.point(selector, 0), self.point(selector, 1)
        for step in range(7):
            shares = [start + (end - start) * min(step, 5) / 5 for start, end in fingers]
            points = [left | {"id": n, "x": left["x"] + (right["x"] - left["x"]) * it} for n, it in enumerate(shares)]
            kind = {0: "touchStart", 6: "touchEnd"}.get(step, "touchMove")
            self.driver.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points * (step < 6)})

    def violations(self) -> list[str]:
        """What axe-core finds serious in either theme, and a page that is wider than the screen."""
        self.run(f"if (!window.axe) {{ {AXE.read_text(encoding='utf-8')} }}")
        found = ["too wide"] * self.run("return document.documentElement.scrollWidth > innerWidth")
        for theme in ("dark", "light"):
            self.run("document.documentElement.dataset.theme = arguments[0]", theme)
            results = self.driver.execute_async_script("axe.run({resultTypes: ['violations']}).then(arguments[0])")
            serious = (it for it in results["violations"] if it["impact"] in ("serious", "critical"))
            found += [
                f"{theme}: {it['id']}: {it['nodes'][0]['html']}: {it['nodes'][0]['failureSummary']}" for it in serious
            ]
        return found

    def errors(self) -> list[str]:
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]  # type: ignore[no-untyped-call]


@contextmanager
def run_browser(folder: Path, screen: str) -> Iterator[Browser]:
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or "chromium"
    flags = ["--headless", "--no-first-run", "--window-size=1280,900", f"--user-data-dir={folder / 'chromium'}"]
    # As root, Chromium starts only without its sandbox.
    flags += [f"--disable-{it}" for it in QUIET] + ["--no-sandbox"] * (os.geteuid() == 0)
    for flag in flags:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        size = {"width": WIDTHS[screen], "height": 800, "deviceScaleFactor": 1, "mobile": False}
        driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        driver.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": True, "maxTouchPoints": 2})
        driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "America/New_York"})
        driver.execute_cdp_cmd("Emulation.setLocaleOverride", {"locale": "en-US"})
        yield Browser(driver)
