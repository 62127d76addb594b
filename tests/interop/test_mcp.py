"""The Python SDK of the Model Context Protocol drives `homeostat mcp`, from a breach to a submitted fix."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any, Literal

import jsonschema
import pytest
import requests
import yaml
from mcp import Client, MCPError, StdioServerParameters

from harness.monitor import Monitor, run_monitor
from harness.process import eventually
from harness.requirement import KEY, metric, requirement

TOKEN = "reader-5d0c1f9e7b3a"
SHOP = f"# Implements: {KEY}\ndef lookups(cart):\n    return len(cart)\n"
TEST = f"import shop\n\n\n# Validates: {KEY}\ndef test_one_lookup():\n    assert shop.lookups(['tea'] * 20) == 1\n"


async def call(client: Client, tool: str, *, is_error: bool = False, **arguments: object) -> dict[str, Any]:
    result = await client.call_tool(tool, arguments)
    (text,) = (block.text for block in result.content if block.type == "text")
    assert (result.is_error, TOKEN in text) == (is_error, False), text
    return dict(json.loads(text))


async def take_up_the_intent(client: Client, monitor: Monitor, project: Path) -> None:
    tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    for tool in tools.values():
        jsonschema.Draft202012Validator.check_schema(tool.input_schema)
        assert tool.annotations
        assert tool.annotations.read_only_hint == (tool.name != "submit_phase")

    (listed,) = (await call(client, "list_intents"))["intents"]
    read = await call(client, "read_intent", id=listed["id"])
    (group,) = read["live"]["breached_groups"]
    assert (group["state"], group["value"], read["links"][0]["code"]) == ("critical", 20, ["shop.py:1"])
    explained, series = await asyncio.gather(
        call(client, "explain", requirement=KEY), call(client, "series", match="lookups")
    )
    assert explained["metrics"][0]["live"]["series_count"] == series["metrics"][0]["series"] == 1
    async with asyncio.timeout(30):
        while not (events := (await call(client, "history", requirement=KEY, since="5m"))["events"]):
            await asyncio.sleep(0.2)
    assert events[0]["what"] == "critical"

    draft = requirement(metric("lookups", "<", 2, "lookups", select='lookups{job="shop"}'))
    tests = [{"name": "pages", "series": {'lookups{job="shop"}': "3x5"}, "expect": [{"at": "4m", "alert": "critical"}]}]
    trial = await call(client, "try_requirement", yaml=draft, tests=json.dumps(tests))
    assert (trial["arriving"][0]["series_count"], trial["tests"]["passed"]) == (1, 1)
    assert (project / trial["replaces"]).read_text() != draft

    # A person starts the workflow, in the mode that would pass its gates by itself.
    command = [os.environ["HOMEOSTAT_BIN"], "workflow", "start", listed["id"], "--mode=vibe"]
    subprocess.run(command, cwd=project, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    (workflow,) = (await call(client, "workflow_status"))["workflows"]
    (tasks,) = (await call(client, "workflow_status", id=workflow["id"]))["artifacts"]
    (project / tasks).write_text("- [R] TASK-001: Look each distinct item up only once\n  - Files: shop.py\n")
    failing = await call(client, "submit_phase", id=workflow["id"])
    assert (failing["gate"], "test_one_lookup" in str(failing["findings"])) == ("blocked", True)
    (project / "shop.py").write_text(SHOP.replace("len(cart)", "len(set(cart))"))
    held = await call(client, "submit_phase", id=workflow["id"])
    assert (held["status"], held["phase"], held["gate"]) == ("active", "validation", "blocked")
    assert yaml.safe_load(monitor.intent())["status"] == "in_progress"

    with pytest.raises(MCPError, match="no such tool"):
        await client.call_tool("approve", {"id": workflow["id"]})
    assert "INT-404" in (await call(client, "read_intent", id="INT-404", is_error=True))["error"]
    monitor.process.stop()
    assert (await call(client, "read_intent", id=listed["id"]))["live"]["summary"].startswith("No monitor answers")


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_an_agent_takes_up_an_intent_and_stops_at_the_gate(tmp_path: Path, mode: Literal["auto", "legacy"]) -> None:
    """`legacy` begins with the handshake of the protocol's older versions."""
    (tmp_path / "tests").mkdir()
    (tmp_path / "shop.py").write_text(SHOP)
    (tmp_path / "tests/test_shop.py").write_text(TEST)
    (tmp_path / "token").write_text(TOKEN)
    settings = {
        "workflow": {"test_command": [sys.executable, "-B", "-m", "pytest", "-q", "--junitxml={junit}"]},
        "intents": {"dir": "intents"},
        "auth": {"read_token_file": "token", "allow_anonymous": True},
    }
    with run_monitor(
        tmp_path, KEY, requirement(metric("lookups", "<", 5, "lookups", select="lookups")), **settings
    ) as monitor:
        url = f"http://{monitor.http}"
        requests.put(f"{url}/metrics/job/shop", data="lookups 20\n", timeout=10).raise_for_status()
        eventually(monitor.intent)
        server = StdioServerParameters(
            command=os.environ["HOMEOSTAT_BIN"],
            args=["mcp", str(tmp_path), "--url", url],
            env={"HOMEOSTAT_TOKEN": TOKEN},
        )

        async def drive() -> None:
            async with Client(server, mode=mode, read_timeout_seconds=60) as client:
                await take_up_the_intent(client, monitor, tmp_path)

        asyncio.run(drive())
