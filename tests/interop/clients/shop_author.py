"""Writes each phase of a workflow for the shop in test_workflow.py, as a coding agent would."""

import os
import re
import sys
import time
from pathlib import Path

TEST = """import shop


def test_a_price_is_looked_up_once():
    shop.total(["tea", "tea", "tea"])
    assert shop.LOOKUPS == ["tea"]
"""


def main() -> None:
    brief, phase, artifact = sys.stdin.read(), os.environ["HOMEOSTAT_PHASE"], Path(os.environ["HOMEOSTAT_ARTIFACT"])
    text = artifact.read_text(encoding="utf-8")
    if phase == "ears_spec":
        text = re.sub(r"> TODO:.*", "> When a cart is priced, the shop shall look each price up once.", text)
    if phase == "customer_journey" and "Name the persona" in brief:
        text = re.sub(r"\*\*Persona:\*\*.*", "**Persona:** A shopper", text)
    if phase == "design_doc" and not Path(".slept").exists():
        Path(".slept").write_text(str(os.getpid()))
        time.sleep(60)
    if phase == "test_first":
        Path("tests/test_once.py").write_text(TEST)
        text = re.sub(r"\| TODO:.*\n", "", text)
        text += "| `tests/test_once.py::test_a_price_is_looked_up_once` | CP-001, CP-002 |\n"
    if phase == "code":
        text = re.sub(r"Files: TODO:.*", "Files: `shop.py`", text)
        # The first try leaves the code as it is, and hears that the test still fails.
        if "not-green" in brief:
            source = Path("shop.py").read_text().replace("def price", "@functools.cache\ndef price")
            Path("shop.py").write_text(f"import functools\n\n{source}")
    artifact.write_text(text.replace("TODO: ", "For the cart, "), encoding="utf-8")


if __name__ == "__main__":
    main()
