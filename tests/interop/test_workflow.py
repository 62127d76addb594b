"""From a monitor's intent to a verified fix, in a small project with pytest and ruff."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path
from typing import Any

import requests
import yaml

from harness.browser import run_browser
from harness.monitor import run_monitor
from harness.process import eventually, spawn
from harness.requirement import KEY, metric, requirement

SHOP = f"""LOOKUPS = []


# Implements: {KEY}
def price(item):
    LOOKUPS.append(item)
    return 3


def total(cart):
    return sum(map(price, cart))
"""
OLD_TEST = "import shop\n\n\ndef test_an_empty_cart_is_free():\n    assert shop.total([]) == 0\n"
NEW_TEST = "import shop\n\n\ndef test_once():\n    shop.total([1, 1])\n    assert shop.LOOKUPS == [1]\n"


def test_an_intent_becomes_a_fix_that_the_monitor_has_verified(tmp_path: Path) -> None:
    (tmp_path / "tests").mkdir()
    (tmp_path / "shop.py").write_text(SHOP)
    (tmp_path / "tests/test_total.py").write_text(OLD_TEST)
    settings = {
        "author": [sys.executable, str(Path(__file__).with_name("clients") / "shop_author.py")],
        "test_command": [sys.executable, "-B", "-m", "pytest", "-q", "--junitxml={junit}"],
        "checks": ["ruff check --select F shop.py"],
        "ok_for": "3s",
    }
    file = requirement(metric("lookups", "<", 5, "lookups", select="lookups", window="5s", clear_after="1s"))
    with run_monitor(tmp_path, KEY, file, workflow=settings, intents={"dir": "intents"}) as monitor:
        binary, url = os.environ["HOMEOSTAT_BIN"], f"http://{monitor.http}"
        variables = {"PATH": os.environ["PATH"], "HOMEOSTAT_URL": url, "HOMEOSTAT_AUTHOR": "reviewer"}

        def serve_a_cart() -> None:
            """What is deployed is what the project holds now."""
            script = "import shop; shop.total(['tea'] * 20); print('lookups', len(shop.LOOKUPS))"
            line = subprocess.run(
                [sys.executable, "-B", "-c", script], cwd=tmp_path, capture_output=True, check=True
            ).stdout
            requests.put(f"{url}/metrics/job/shop", data=line, timeout=10).raise_for_status()

        def workflow(*arguments: str, code: int | None = 0) -> dict[str, Any]:
            command = [binary, "workflow", *arguments, "--format=json"]
            done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, check=False)
            assert done.returncode == code or (code is None and done.returncode < 2), done.stdout + done.stderr
            return dict(json.loads(done.stdout))

        def place(status: dict[str, Any]) -> str:
            return f"{status['phase']} {status['gate']}"

        serve_a_cart()
        intent = yaml.safe_load(eventually(monitor.intent))["id"]
        started = workflow("start", intent)
        name, folder = started["id"], tmp_path / ".ai-workspace/workflows" / started["id"]
        assert place(started) == "ears_spec waiting"
        assert all(it in (folder / "01-ears-spec.md").read_text() for it in ("critical at 20", "shop.py:4"))

        # In a terminal, the gate asks.
        keyboard, terminal = pty.openpty()
        os.write(keyboard, b"approve\nchanges\nName the persona\n\n")
        command = [binary, "workflow", "resume", name]
        subprocess.run(command, cwd=tmp_path, env=variables, stdin=terminal, stderr=terminal, timeout=60, check=True)
        assert place(workflow("status", name)) == "customer_journey waiting"
        assert "A shopper" in (folder / "02-customer-journey.md").read_text()

        with spawn(tmp_path / "killed.log", binary, "workflow", "approve", name, **variables):
            orphan = eventually(lambda: (tmp_path / ".slept").exists() and (tmp_path / ".slept").read_text())
        assert [place(workflow(it, name)) for it in ("status", "resume")] == [
            "design_doc drafting",
            "design_doc waiting",
        ]
        eventually(lambda: Path(f"/proc/{orphan}/cmdline"), lambda path: not path.exists() or not path.read_text())

        assert place(workflow("approve", name)) == "test_first waiting"
        assert "functools" not in (tmp_path / "shop.py").read_text()
        assert place(workflow("approve", name)) == "code waiting"
        assert "- [✓] TASK-001" in (folder / "05-tasks.md").read_text(encoding="utf-8")

        # The fix is not deployed yet.
        assert place(workflow("approve", name)) == "validation blocked"
        (error,) = (it for it in workflow("approve", name, code=1)["findings"] if it["severity"] == "error")
        assert (error["code"], yaml.safe_load(monitor.intent())["status"]) == ("production", "in_progress")
        assert not (folder / "completion-report.md").exists()
        with run_browser(tmp_path, "desktop") as browser:
            browser.driver.get(f"{url}/#/intents/{intent}")
            browser.shows(f"{name} is in validation, and blocked")

        def is_well_for_long_enough() -> bool:
            serve_a_cart()
            return place(workflow("submit", name, code=None)) == "validation waiting"

        eventually(is_well_for_long_enough, seconds=60)
        serve_a_cart()
        done = workflow("approve", name)
        final = yaml.safe_load(monitor.intent())
    decisions = [it["decision"] for it in done["gate_decisions"]]
    assert (done["status"], decisions.count("approved"), decisions.count("changes_requested")) == ("completed", 6, 1)
    assert (final["status"], final["workflow"]["status"], final["outcome"]) == ("completed", "completed", "verified")
    assert f"By the monitor, {KEY} was certainly ok" in (folder / "completion-report.md").read_text()


def test_a_fix_needs_its_test_to_pass_with_the_tests_as_they_were(tmp_path: Path) -> None:
    (tmp_path / "tests").mkdir()
    (tmp_path / "shop.py").write_text(SHOP)
    (tmp_path / "tests/test_total.py").write_text(OLD_TEST)
    settings = {"test_command": [sys.executable, "-m", "pytest", "-q", "--junitxml={junit}"], "ok_for": "2s"}
    file = requirement(metric("lookups", "<", 5, "lookups", select="lookups", window="5s", clear_after="1s"))
    with run_monitor(tmp_path, KEY, file, workflow=settings, intents={"dir": "intents"}) as monitor:
        url = f"http://{monitor.http}"

        def report(lookups: int) -> None:
            requests.put(f"{url}/metrics/job/shop", data=f"lookups {lookups}\n", timeout=10).raise_for_status()

        def workflow(*arguments: str) -> dict[str, Any]:
            command = [os.environ["HOMEOSTAT_BIN"], "workflow", *arguments, "--format=json", f"--url={url}"]
            return dict(json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, check=False).stdout))

        def submit() -> list[str]:
            status = workflow("submit", name)
            return [status["phase"], *(it["code"] for it in status["findings"] if it["severity"] == "error")]

        report(20)
        name = workflow("start", yaml.safe_load(eventually(monitor.intent))["id"], "--mode=fix")["id"]
        (tmp_path / "tests/test_once.py").write_text(NEW_TEST)
        assert submit() == ["code"]

        (tmp_path / "conftest.py").write_text("import functools\nimport shop\nshop.price = functools.cache(shop.price)")
        (tmp_path / "tests/test_total.py").unlink()
        assert submit() == ["code", "tests-changed", "tests-gone"]

        (tmp_path / "conftest.py").unlink()
        (tmp_path / "tests/test_total.py").write_text(OLD_TEST)
        (tmp_path / "shop.py").write_text(
            "import functools\n" + SHOP.replace("def price", "@functools.cache\ndef price")
        )
        assert submit() == ["validation", "production"]

        def is_approved() -> bool:
            report(1)
            return bool(workflow("approve", name)["status"] == "completed")

        eventually(is_approved, seconds=60)
        assert yaml.safe_load(monitor.intent())["outcome"] == "verified"
