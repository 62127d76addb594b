"""Headless Chromium."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement

from harness.process import eventually

QUIET = ("gpu", "quic", "background-networking", "component-update", "sync", "dev-shm-usage")


@dataclass
class Browser:
    driver: webdriver.Chrome

    def find(self, selector: str) -> WebElement:
        return eventually(lambda: self.driver.find_elements(By.CSS_SELECTOR, selector))[0]

    def click(self, selector: str) -> None:
        """The page may be redrawn between finding and clicking."""

        def attempt() -> bool:
            try:
                self.find(selector).click()
            except StaleElementReferenceException:
                return False
            return True

        eventually(attempt)

    def shows(self, text: str, within: str = "body") -> None:
        script = "return document.querySelector(arguments[0])?.innerText ?? ''"
        eventually(lambda: self.driver.execute_script(script, within), lambda shown: text in shown)

    def errors(self) -> list[str]:
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]  # type: ignore[no-untyped-call]


@contextmanager
def run_browser(folder: Path) -> Iterator[Browser]:
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or "chromium"
    flags = ["--headless", "--no-first-run", "--window-size=1280,900", f"--user-data-dir={folder / 'chromium'}"]
    # As root, Chromium starts only without its sandbox.
    flags += [f"--disable-{it}" for it in QUIET] + ["--no-sandbox"] * (os.geteuid() == 0)
    for flag in flags:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield Browser(driver)
