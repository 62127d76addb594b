"""The web page in a real browser: the first run, every view, and its API beside the OpenAPI document."""

import os
import subprocess
from pathlib import Path

import jsonschema
import openapi_spec_validator
import requests
from selenium.webdriver.common.keys import Keys

from harness.browser import Browser
from harness.monitor import Monitor, run_monitor, start_monitor
from harness.process import eventually
from harness.requirement import KEY, metric, requirement

MARKUP = "<script>document.title='broken'</script><img src=x>"
REQUIREMENT = requirement(metric("login_error_rate", "<", 1, "percent", by=["route"]), title="Logins <b>work</b>")


def push(monitor: Monitor, good: int, bad: int) -> None:
    """The bad logins all come from one pod."""
    lines = [
        f'login_total{{route="{MARKUP}",pod="calm",outcome="success"}} {good}',
        f'login_total{{route="{MARKUP}",pod="{MARKUP}",outcome="failure"}} {bad}',
        f'login_total{{route="/other",outcome="success"}} {good}',
    ]
    monitor.push(lines, "counter")


def test_the_lines_of_the_empty_page_work_as_they_are(tmp_path: Path, browser: Browser) -> None:
    def paste(selector: str) -> str:
        path = f"{Path(os.environ['HOMEOSTAT_BIN']).parent}:{os.environ['PATH']}"
        variables = {"PATH": path, "HOMEOSTAT_INGEST_TOKEN": "ingest", "HOMEOSTAT_READ_TOKEN": "read"}
        return subprocess.check_output(["sh", "-c", browser.text(selector)], cwd=tmp_path, env=variables, text=True)

    for role in ("ingest", "read"):
        (tmp_path / role).write_text(role)
    with start_monitor(tmp_path, KEY, auth={"ingest_token_file": "ingest", "read_token_file": "read"}) as monitor:
        browser.driver.get(monitor.page())
        browser.shows("read token", "#login[open]")
        assert browser.violations() == []
        browser.type("#token", "read" + Keys.ENTER)
        browser.shows("No requirement is loaded")
        assert browser.violations() == []
        paste("pre.trial")
        browser.shows("Telemetry has come")
        browser.click("main a[href*=arriving]")
        browser.shows("probe_success", ".arriving")
        browser.shows("without a requirement")
        assert "Probes succeed" in paste("pre.discover")
        browser.driver.back()
        browser.shows("homeostat req new", "pre.first")
        paste("pre.first")
        browser.shows("No data", ".overview")
        browser.shows("Send a histogram")
        paste("pre.trial")
        browser.click("header a[href*=arriving]")
        browser.shows("trial_queue_depth", ".arriving")


def test_every_view_of_a_breach_is_accessible_and_keeps_text_as_text(tmp_path: Path, browser: Browser) -> None:
    def check(text: str, within: str) -> None:
        browser.shows(text, within)
        assert browser.count(":is(main, dialog) :is(script, img, b b)") == 0
        assert browser.violations() == []

    with run_monitor(tmp_path, KEY, REQUIREMENT) as monitor:
        browser.driver.get(monitor.page("?since=6h"))
        browser.shows("Nothing has been measured yet")
        push(monitor, 0, 0)
        push(monitor, 900, 100)
        browser.shows("INT-", ".overview")
        check(f'route="{MARKUP}"', ".overview")
        browser.click(".overview a[href*=intents]")
        check(f"pod={MARKUP}", ".past")
        browser.click("main a.key[href*=requirements]")
        check("Logins <b>work</b>", "h1")
        assert browser.driver.current_url.endswith(f"{KEY}?since=6h")
        browser.click(".groups a.place")
        browser.find(".chart canvas")
        check(f"pod={MARKUP}", ".present")
        for tab, text in [("groups", "/other"), ("intents", "Ongoing"), ("arriving", "login"), ("alerts", MARKUP)]:
            browser.click(f"header a[href*={tab}]")
            check(text, f".{tab}")
        browser.click("[data-action=Silence]")
        check(MARKUP, "#action")
        browser.click("[name=maintenance]")
        browser.type("[name=reason]", MARKUP + Keys.ENTER)
        check(f"Silenced by unknown: {MARKUP}", ".alerts")
        (silence,) = monitor.get("silences")["silences"]
        assert (silence["reason"], silence["maintenance"]) == (MARKUP, True)
        assert (browser.driver.title, browser.errors()) == ("Alerts · Homeostat", [])

        loaded = browser.run("return performance.getEntriesByType('resource').map(it => it.name)")
        assert {url.split("/")[2] for url in loaded} == {monitor.http}
        monitor.process.stop()
        check("The monitor does not answer", "#trouble")


def test_every_reply_fits_the_openapi_document(tmp_path: Path) -> None:
    with run_monitor(tmp_path, KEY, REQUIREMENT) as monitor:
        document = monitor.get("openapi.json")
        openapi_spec_validator.validate(document)
        push(monitor, 0, 0)
        push(monitor, 900, 100)
        intent = eventually(lambda: monitor.get("status")["requirements"][0]["intent"])
        eventually(lambda: monitor.get(f"history/{KEY}")["curves"])
        order = {"requirement": KEY, "reason": "work"}
        orders: dict[str, object] = {
            "/api/v1/alerts/close": order,
            "/api/v1/silences": order | {"ends_at": "2200-01-01T00:00:00Z"},
        }
        orders["/api/v1/alerts/ack"] = order
        orders["/api/v1/alertmanager"] = {"alerts": []}
        gate = orders["/api/v1/gate"] = {"requirements": KEY}
        orders["/api/v1/gate/flagger"] = orders["/api/v1/gate/flagger/rollback"] = {"metadata": gate}
        calls = [(method, path, it) for path, methods in document["paths"].items() for method, it in methods.items()]
        for method, path, operation in sorted(
            calls, key=lambda call: (["post", "get", "delete"].index(call[0]), call[1])
        ):
            url = f"http://{monitor.http}" + path.format(key=KEY, id=1 if "silences" in path else intent)
            queries = {
                "/api/v1/gate": gate,
                "/api/v1/groups/{key}": {"metric": "login_error_rate", "group.route": MARKUP},
            }
            body, query = (orders[path], None) if method == "post" else (None, queries.get(path))
            reply = requests.request(method, url, params=query, json=body, timeout=10)
            if path == "/api/v1/gate/flagger":
                assert (reply.status_code, reply.text[:7]) == (412, "failed:")
                continue
            schema = operation["responses"][str(reply.status_code)]["content"]["application/json"]["schema"]
            jsonschema.validate(reply.json(), schema | {"components": document["components"]})
        assert len(calls) == 23
