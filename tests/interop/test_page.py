"""The web page in a real browser, and its API beside the OpenAPI document."""

from pathlib import Path

import jsonschema
import openapi_spec_validator
import requests
from selenium.webdriver.common.keys import Keys

from harness.browser import run_browser
from harness.monitor import Monitor, run_monitor
from harness.process import eventually
from harness.requirement import KEY, metric, requirement

MARKUP = "<script>document.title='broken'</script><img src=x>"
REQUIREMENT = requirement(metric("login_error_rate", "<", 1, "percent", by=["route"]), title="Logins <b>work</b>")


def push(monitor: Monitor, good: int, bad: int) -> None:
    """The bad logins all come from one pod."""
    lines = [
        "# TYPE login_total counter",
        f'login_total{{route="{MARKUP}",pod="calm",outcome="success"}} {good}',
        f'login_total{{route="{MARKUP}",pod="{MARKUP}",outcome="failure"}} {bad}\n',
    ]
    url = f"http://{monitor.http}/metrics/job/shop/requirement/{KEY}"
    requests.put(url, data="\n".join(lines), timeout=10).raise_for_status()


def test_a_breach_from_the_first_run_to_a_silence(tmp_path: Path) -> None:
    with run_monitor(tmp_path, KEY, REQUIREMENT) as monitor, run_browser(tmp_path) as browser:
        browser.driver.get(f"http://{monitor.http}/#/?since=6h")
        browser.shows("Nothing has been measured yet")
        browser.shows("No data", ".overview")
        push(monitor, 0, 0)
        push(monitor, 900, 100)
        browser.shows("Critical", ".overview")

        browser.find("body").send_keys("/")
        browser.driver.switch_to.active_element.send_keys("nothing like it")
        browser.shows("No requirement matches")
        browser.driver.switch_to.active_element.send_keys(Keys.BACKSPACE * 15)
        browser.shows(f"route={MARKUP}", ".overview")

        browser.click(".overview a[href*=intents]")
        browser.shows(f"pod={MARKUP}\t")
        browser.click("main a[href*=requirements]")
        browser.shows("Logins <b>work</b>", "h1")
        browser.shows(f"pod={MARKUP}\t", ".metric")
        browser.find(".chart canvas")
        assert browser.driver.current_url.endswith(f"{KEY}?since=6h")

        browser.find("[name=maintenance]").click()
        browser.find("[name=reason]").send_keys(MARKUP + Keys.ENTER)
        browser.shows("Silenced", ".metric")
        (silence,) = monitor.get("silences")["silences"]
        assert (silence["reason"], silence["maintenance"]) == (MARKUP, True)
        assert browser.driver.execute_script("return document.querySelector('main :is(script, img)')") is None
        browser.click("[data-silence]")
        browser.shows("The silence has ended")
        assert (browser.driver.title, browser.errors()) == (f"{KEY} · Homeostat", [])

        loaded = browser.driver.execute_script("return performance.getEntriesByType('resource').map(it => it.name)")
        assert {url.split("/")[2] for url in loaded} == {monitor.http}
        monitor.process.stop()
        browser.shows("The monitor does not answer")
        browser.find("main.stale")


def test_the_link_of_an_alert_opens_its_metric_and_group_at_its_time(tmp_path: Path) -> None:
    metrics = [metric(name, "<", 100, "jobs", by=["queue"]) for name in ("first", "depth", "unfed")]
    lines = [f'{name}{{queue="q{n}",pod="a"}} {1000 + n}' for name in ("first", "depth") for n in range(60)]
    lines += ['depth{queue="a&b c",pod="hot"} 150', 'depth{queue="a&b c",pod="calm"} 1']
    with run_monitor(tmp_path, KEY, requirement(*metrics)) as monitor, run_browser(tmp_path) as browser:
        url, text = f"http://{monitor.http}", "\n".join(["# TYPE first gauge", "# TYPE depth gauge", *lines, ""])
        requests.put(f"{url}/metrics/job/shop/requirement/{KEY}", data=text, timeout=10).raise_for_status()
        eventually(lambda: monitor.metrics()["depth"]["alert"])
        order = {"requirement": KEY, "metric": "depth", "group": {"queue": "a&b c"}, "author": "ada"}
        requests.post(f"{url}/api/v1/alerts/ack", json=order, timeout=10).raise_for_status()
        order = {"match": '{metric="first"}', "reason": "work", "author": "bob", "ends_at": "2200-01-01T00:00:00Z"}
        requests.post(f"{url}/api/v1/silences", json=order, timeout=10).raise_for_status()

        page = f"{url}/#/requirements/{KEY}?metric=depth"
        browser.driver.get(f"{page}&group.queue=a%26b%20c&at=2026-03-02T10:00:00Z")
        card = ".metric:has(code[aria-current])"
        browser.shows("queue=a&b c", "tr:has(code[aria-current])")
        browser.shows("150 jobs", f"{card} .tiles")
        browser.shows("pod=hot", f"{card} .findings")
        browser.shows("Acknowledged by ada", card)
        script = "return [scrollY, document.querySelector(arguments[0]).getBoundingClientRect().top]"
        scrolled, top = browser.driver.execute_script(script, card)
        assert scrolled > 900
        assert abs(top) < 2
        loaded = browser.driver.execute_script("return performance.getEntriesByType('resource').map(it => it.name)")
        assert any("from=2026-03-02T09%3A30%3A00.000Z&to=2026-03-02T10%3A30" in it for it in loaded)
        browser.click(".segments a[href*='since=1h']")
        browser.shows("1h", ".segments [aria-current]")
        browser.shows("150 jobs", f"{card} .tiles")

        browser.shows('{metric="first"}\twork\tbob')
        browser.click("option[value=unfed]")
        browser.find("[name=author]").send_keys("eve")
        browser.find("[name=reason]").send_keys("later" + Keys.ENTER)
        browser.shows("unfed\tlater\teve")
        browser.driver.get(f"{page}&group.queue=gone&at=never")
        browser.shows("The group queue=gone has no verdict now")
        assert browser.errors() == []


def test_the_page_asks_for_each_token_when_it_needs_it(tmp_path: Path) -> None:
    for role in ("read", "admin"):
        (tmp_path / role).write_text(f"{role}-secret")
    auth = {"read_token_file": "read", "admin_token_file": "admin"}
    with run_monitor(tmp_path, KEY, REQUIREMENT, auth=auth) as monitor, run_browser(tmp_path) as browser:
        browser.driver.get(f"http://{monitor.http}/#/requirements/{KEY}")
        browser.shows("read token", "dialog[open]")
        browser.find("#token").send_keys("wrong" + Keys.ENTER)
        browser.shows("does not allow this", "dialog[open]")
        browser.find("#token").send_keys("read-secret" + Keys.ENTER)
        browser.shows("No data", "h1")
        browser.find("[name=reason]").send_keys("work" + Keys.ENTER)
        browser.shows("admin token", "dialog[open]")
        browser.find("#token").send_keys("admin-secret" + Keys.ENTER)
        browser.shows("The silence is in force")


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
            body, query = (orders[path], None) if method == "post" else (None, gate if path == "/api/v1/gate" else None)
            reply = requests.request(method, url, params=query, json=body, timeout=10)
            if path == "/api/v1/gate/flagger":
                assert (reply.status_code, reply.text[:7]) == (412, "failed:")
                continue
            schema = operation["responses"][str(reply.status_code)]["content"]["application/json"]["schema"]
            jsonschema.validate(reply.json(), schema | {"components": document["components"]})
        assert len(calls) == 21
