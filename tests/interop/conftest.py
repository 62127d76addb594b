import os
import re
from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness.alertmanager import Alertmanager, run_alertmanager  # noqa: E402
from harness.browser import WIDTHS, Browser, run_browser  # noqa: E402

# Everything here is on loopback, whatever proxy the environment names.
os.environ["no_proxy"] = os.environ["no_grpc_proxy"] = "127.0.0.1,localhost"  # noqa: SIM112


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Slow tests start first, and the rest run while they wait."""
    items.sort(key=lambda item: item.get_closest_marker("slow") is None)


@pytest.fixture
def reference() -> Path:
    folder = os.environ.get("HOMEOSTAT_REFERENCE")
    if not folder:
        pytest.skip("set HOMEOSTAT_REFERENCE to the folder that holds specs/ and samples/")
    return Path(folder)


@pytest.fixture
def spec_files(reference: Path) -> dict[str, str]:
    """The requirement files in sections 8.1 and 8.2 of the specification, unedited, by their keys."""
    spec = (reference / "specs/requirements-stage.md").read_text(encoding="utf-8")
    blocks = re.findall(r"^### 8\.[12] .*?^```yaml\n(.*?)^```$", spec, re.MULTILINE | re.DOTALL)
    return dict(zip(["REQ-F-AUTH-001", "REQ-NFR-PERF-001"], blocks, strict=True))


@pytest.fixture
def spec_example(spec_files: dict[str, str]) -> str:
    return spec_files["REQ-NFR-PERF-001"]


@pytest.fixture
def alertmanager(tmp_path: Path) -> Iterator[Alertmanager]:
    with run_alertmanager(tmp_path) as running:
        yield running


@pytest.fixture(params=WIDTHS)
def browser(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[Browser]:
    """A test that takes it runs at each width."""
    with run_browser(tmp_path, request.param) as running:
        yield running
