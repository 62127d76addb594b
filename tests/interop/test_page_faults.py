"""What the page says when the monitor, a proxy, a token or a file is at fault."""

import signal
import time
from pathlib import Path

import requests
from selenium.webdriver.common.keys import Keys

from harness.browser import Browser
from harness.monitor import run_monitor, start_monitor
from harness.process import eventually
from harness.requirement import KEY, metric, requirement
from harness.server import Reply, Request, serve

DEPTH = metric("depth", "<", 100, "jobs", by=["pod"])
AUTH = {"read_token_file": "read", "admin_token_file": "admin"}


def write_tokens(folder: Path) -> None:
    for role in ("read", "admin"):
        (folder / role).write_text(f"{role}-secret")


def sign_in(browser: Browser, role: str, token: str) -> None:
    browser.shows(f"{role} token", "#login[open]")
    browser.type("#token", token + Keys.ENTER)


def assert_turns_grey(browser: Browser, cause: str) -> None:
    browser.shows(cause, "#trouble", seconds=9)
    browser.shows("What is shown is", "#trouble")
    assert browser.run("return getComputedStyle(document.querySelector('main')).filter") == "grayscale(1)"
    script = "scrollTo(0, 1e5); return [scrollY > 100, document.querySelector('#trouble').getBoundingClientRect().top]"
    assert browser.run(script) == [True, 0]


def test_it_turns_grey_within_seconds_whatever_the_cause(tmp_path: Path, browser: Browser) -> None:
    write_tokens(tmp_path)
    with run_monitor(tmp_path, KEY, requirement(DEPTH), auth=AUTH) as monitor:
        monitor.token = "admin-secret"
        monitor.push(f'depth{{pod="p{n}"}} 1' for n in range(30))
        browser.driver.get(monitor.page("groups"))
        browser.shows("read token", "#login[open]")
        time.sleep(4)
        sign_in(browser, "read", "read-secret")
        browser.shows("30 OK", ".counts")

        monitor.process.popen.send_signal(signal.SIGSTOP)
        assert_turns_grey(browser, "no fresh verdicts")
        age = browser.text("tr:first-child .ago")
        eventually(lambda: browser.text("tr:first-child .ago"), age.__ne__, seconds=3)
        monitor.process.popen.send_signal(signal.SIGCONT)
        browser.lacks("old", "#trouble")

        (tmp_path / "read").write_text("rotated")
        browser.shows("read token", "#login[open]")
        assert_turns_grey(browser, "no fresh verdicts")
        browser.click("#login [formnovalidate]")
        browser.click("#trouble button")
        sign_in(browser, "read", "rotated")
        browser.lacks("old", "#trouble")

        monitor.process.stop()
        assert_turns_grey(browser, "The monitor does not answer")


def test_a_slip_with_the_admin_token_signs_nobody_out_but_the_button_does(tmp_path: Path, browser: Browser) -> None:
    write_tokens(tmp_path)
    with run_monitor(tmp_path, KEY, requirement(DEPTH), auth=AUTH) as monitor:
        monitor.token = "admin-secret"
        browser.driver.get(monitor.page(f"requirements/{KEY}"))
        sign_in(browser, "read", "wrong")
        browser.shows("does not allow this", "#login[open]")
        sign_in(browser, "read", "read-secret")
        browser.click("#silence-all")
        browser.type("[name=reason]", "work" + Keys.ENTER)
        sign_in(browser, "admin", "admin-secrte")
        browser.shows("does not allow this", "#login[open]")
        browser.click("#login [formnovalidate]")
        browser.shows("This needs the admin token", "#action")
        monitor.push(['depth{pod="a"} 42'])
        browser.shows("42 jobs", ".tiles")
        assert browser.count("#login[open], main.stale") == 0

        browser.click("#action .primary")
        sign_in(browser, "admin", "admin-secret")
        browser.shows("work", "tr:has([data-silence])")
        browser.click("#sign-out")
        browser.shows("read token", "#login[open]")
        assert (browser.text("main"), browser.run("return sessionStorage.length")) == ("", 0)


def test_a_stalled_evaluation_and_a_proxy_s_error_page_are_named(tmp_path: Path, browser: Browser) -> None:
    failures: list[Reply] = []
    stalled: dict[str, str] = {}

    def relay(request: Request) -> Reply:
        if failures:
            return failures[-1]
        reply = requests.get(f"http://{monitor.http}{request.path}", timeout=30)
        own = tuple(
            (name, stalled.get(name, value)) for name, value in reply.headers.items() if name.startswith("homeostat-")
        )
        return Reply(reply.status_code, reply.content, reply.headers.get("Content-Type", "text/plain"), own)

    with run_monitor(tmp_path, KEY, requirement(DEPTH)) as monitor, serve(relay) as proxy:
        browser.driver.get(f"http://{proxy}/")
        browser.shows("No data", ".overview")
        stalled["homeostat-evaluated-at"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        browser.shows("no fresh verdicts", "#trouble", seconds=9)
        for status, words in [(502, "a proxy answers with the status 502"), (200, "not the monitor's answer")]:
            failures.append(Reply(status, b"<html><h1>Bad Gateway</h1></html>", "text/html"))
            browser.shows(words, "#trouble")
            assert "html" not in browser.text()


def test_a_fault_heads_its_own_requirement_and_no_other(tmp_path: Path, browser: Browser) -> None:
    other = "REQ-NFR-TEST-002"
    file = tmp_path / f"nfr/{KEY}.yml"
    file.parent.mkdir()
    file.write_text(requirement(DEPTH, implemented_by={"code": ["src/queue.py"]}))
    file.with_stem(other).write_text(requirement(metric("lag", "<", 5, "jobs"), id=other))
    with (
        serve(lambda _: Reply(500)) as failing,
        start_monitor(tmp_path, KEY, scrape=[{"targets": [failing], "interval": "1s"}]) as monitor,
    ):
        monitor.push(f'depth{{pod="p{n}"}} 500' for n in range(15))
        monitor.push(["backlog 1"], key="REQ-NFR-TSET-001")
        intent = eventually(lambda: monitor.get("overview")["requirements"][0]["intent"])
        file.write_text(file.read_text() + "\n  oops: [\n")
        browser.driver.get(monitor.page(f"requirements/{KEY}"))
        browser.shows("Fault", "h1")
        browser.shows(f"monitored as it last was valid: nfr/{KEY}.yml:", ".heading")
        assert browser.violations() == []
        browser.driver.get(monitor.page(f"requirements/{other}"))
        browser.shows("1 scrape target of the monitor can't be read", ".metric")
        assert not any(word in browser.text("main") for word in (KEY, "TSET", failing))

        browser.driver.get(monitor.page(f"intents/{intent}"))
        browser.shows("src/queue.py")
        browser.shows("monitored as it last was valid")
        browser.shows("counts 5 more breaches without listing them")
        browser.click("main a[href*=alerts]")
        browser.shows("15 Critical", ".counts")

        (written,) = monitor.intents.glob("runtime/*.yml")
        written.write_text(written.read_text().replace("\nstatus:", "\n status: [", 1))
        (monitor.intents / "notes.yml").write_text("colours: [red]")
        browser.driver.get(monitor.page("intents"))
        browser.shows(f"{intent}.yml can't be read", ".intents")
        assert "line" in browser.text(".intents")
        assert (browser.count("tbody tr"), "Ongoing" in browser.text()) == (1, False)
        browser.click(".intents a")
        browser.shows("can't be read", "pre.notice")
        assert browser.violations() == []
        browser.driver.get(monitor.page("requirements/REQ-NFR-TEST-009"))
        browser.shows("No file defines REQ-NFR-TEST-009", "main")


def test_the_advice_for_a_percentage_works_and_a_cured_refusal_goes(tmp_path: Path, browser: Browser) -> None:
    with run_monitor(tmp_path, KEY, requirement(metric("disk_used", "<", 80, "percent"))) as monitor:
        browser.driver.get(monitor.page(f"requirements/{KEY}"))
        browser.shows("Send a gauge named disk_used", ".metric")
        monitor.push(["disk_used_total 5"], "counter")
        browser.shows("counts events, not a percentage", ".metric")
        monitor.push(["disk_used 50"])
        browser.shows("50% 1 sample ", ".tiles")
        assert "counts events" not in browser.text("main")
