"""Finding the group that somebody was paged for, and acting on its alert."""

import time
from itertools import count
from pathlib import Path

from selenium.webdriver.common.keys import Keys

from harness.browser import Browser
from harness.monitor import run_monitor, start_monitor
from harness.process import eventually
from harness.requirement import KEY, metric, requirement
from harness.server import Reply, serve
from harness.webhook import run_webhook

OTHER = "REQ-NFR-TEST-002"
THIRD = "REQ-NFR-TEST-003"
DEPTH = metric("depth", "<", 100, "jobs", by=["queue"], clear_after="1s")


def store(folder: Path, key: str, *metrics: dict[str, object], **fields: object) -> None:
    (folder / "nfr").mkdir(exist_ok=True)
    (folder / f"nfr/{key}.yml").write_text(requirement(*metrics, id=key, title=f"About {key[-3:]}", **fields))


def test_the_link_of_an_alert_opens_its_group_during_the_breach_and_after(tmp_path: Path, browser: Browser) -> None:
    others = [f'depth{{queue="q{n}",pod="a"}} {1000 + n}' for n in range(120)]
    own = ['depth{queue="a&b c",pod="hot"} 150', 'depth{queue="a&b c",pod="calm"} 1']
    with (
        run_webhook() as hook,
        run_monitor(
            tmp_path, KEY, requirement(DEPTH), receivers=[{"name": "ops", "webhook": {"url": hook.url}}]
        ) as monitor,
    ):
        monitor.push(own)
        (alert,) = eventually(lambda: hook.bodies)[0]["alerts"]
        monitor.push(own + others)
        link = monitor.page(alert["generatorURL"].split("#/")[1])
        browser.driver.get(link)
        browser.shows('depth queue="a&b c" Critical', "h1")
        browser.shows("Value 150 jobs", ".tiles")
        browser.shows("Critical for", ".tiles")
        browser.shows('pod="hot"', ".present")
        browser.shows("150 jobs", ".present")
        browser.shows("Value, in jobs", "figcaption")
        assert 'pod="calm"' not in browser.text(".present")

        monitor.push(['depth{queue="a&b c",pod="hot"} 7', *others])
        browser.shows("The alert of this link is over", ".linked")
        browser.shows("It ended as: recovered", ".linked")
        browser.shows("pod=hot 150 jobs", ".linked .past")
        browser.shows("7 jobs", ".tiles")
        assert browser.violations() == []
        assert "q119" not in browser.text("main")
        browser.driver.get(monitor.page(f"requirements/{KEY}?metric=depth&group.queue=gone&at=never"))
        browser.shows("This group has no verdict now")
        assert "jobs" not in browser.text("main")

        # The first alert is the last of 122 changes and their deliveries.
        browser.driver.get(monitor.page(f"requirements/{KEY}?log=100"))
        browser.shows("101 to ", ".pager")
        eventually(lambda: "depth is 150 jobs" in browser.text("main") or browser.click("a[rel=next][href*='log=125']"))
        assert browser.errors() == []


def test_search_sees_every_group_and_back_keeps_the_place(tmp_path: Path, browser: Browser) -> None:
    by_team = metric("depth", "<", 100, "jobs", by=["team", "queue"])
    store(tmp_path, KEY, by_team, owner="payments", labels={"tier": "gold"})
    store(tmp_path, OTHER, DEPTH, owner="search", metadata={"tags": ["Night shift"]})
    amber = [f'depth{{team="amber",queue="q{n:02}"}} {200 + n if n < 65 else 1}' for n in range(70)]
    with start_monitor(tmp_path, KEY) as monitor:
        monitor.push([*amber, 'depth{team="blue",queue="worst"} 9000'])
        monitor.push(['depth{queue="calm"} 1'], key=OTHER)
        browser.driver.get(monitor.page())
        browser.shows("66 of 72 groups in breach", ".summary")
        browser.shows("1 Critical 1 OK", ".counts")
        for typed, title in [("owner=search", "002"), ("tier=gold", "001"), ("night", "002"), ("q69", "001")]:
            browser.type("[type=search]", typed)
            eventually(lambda: browser.text(".title"), f"About {title}".__eq__)
        browser.shows("1 OK", ".counts")
        browser.type("[type=search]", "nothing like it")
        browser.shows("No requirement matches")
        browser.find("h1").click()
        browser.find("body").send_keys("/")
        browser.type(":focus", "team=amber")
        browser.shows("65 of 70 groups in breach", ".summary")
        browser.shows("queue=q64, team=amber", ".overview")
        assert browser.text(".counts") == "1 Critical"

        browser.click(".summary a[href*=groups]")
        browser.shows("65 Critical 5 OK", ".counts")
        browser.click("[data-state=critical]")
        browser.shows("1 to 50 of 65", ".pager")
        for first in ("queue=q64", "queue=q00"):
            browser.click("[data-sort=value]")
            browser.shows(first, "tbody tr:first-child")
            browser.find(f"th[aria-sort={'descending' if first == 'queue=q64' else 'ascending'}] [data-sort=value]")
        browser.click("[data-sort=name]")
        browser.find("th[aria-sort] [data-sort=name]")
        browser.shows("queue=q00", "tbody tr:first-child")
        browser.click("a[rel=next]")
        browser.shows("51 to 65 of 65", ".pager")
        browser.shows("queue=q50", "tbody tr:first-child")
        place = browser.driver.current_url
        assert place.endswith("#/groups?q=team%3Damber&state=critical&sort=name&offset=50")
        browser.centred("tbody tr:last-child a")
        scrolled = browser.run("return scrollY")
        browser.click("tbody tr:last-child a")
        browser.shows("264 jobs", ".tiles")
        browser.driver.back()
        eventually(lambda: browser.run("return scrollY"), lambda now: now == scrolled > 100)
        assert (browser.driver.current_url, browser.find("[type=search]").get_property("value")) == (
            place,
            "team=amber",
        )


def test_a_row_is_of_one_group(tmp_path: Path, browser: Browser) -> None:
    store(tmp_path, KEY, DEPTH)
    store(tmp_path, OTHER, metric("replicas", "==", 3, "pods", by=["zone"]))
    store(tmp_path, THIRD, metric("lag", "<", 5, "jobs", window="2s"))
    first, second, third = (f"tr:has(.title[href*='{key}'])" for key in (KEY, OTHER, THIRD))
    with start_monitor(tmp_path, KEY) as monitor:
        monitor.post("silences", match='{queue="old"}', reason="known", ends_at="2200-01-01T00:00:00Z")
        monitor.push(['depth{queue="old",env="prod"} 900'])
        monitor.push(['replicas{zone="a"} 4', 'replicas{zone="b"} 0'], key=OTHER)
        monitor.push(["lag 9"], key=THIRD)
        browser.driver.get(monitor.page())
        browser.shows("silenced", first)
        browser.shows("zone=b", second)
        browser.shows("Critical for", third)
        monitor.push([], key=THIRD)
        browser.shows("no data now", third)
        browser.shows("3 Critical", ".counts")

        monitor.push(
            [
                'depth{queue="old",env="prod"} 900',
                'depth{queue="new",env="prod"} 101',
                'depth{queue="x",env="staging"} 5000',
            ]
        )
        browser.shows("environment=prod, queue=new", first)
        browser.shows("101 jobs", first)
        browser.shows("3 of 3 groups in breach", first)
        assert "silenced" not in browser.text(first)
        oldest, own = browser.run(
            "return [...document.querySelectorAll(arguments[0])].map(it => it.dateTime)", f"{first} .ago"
        )[:2]
        assert oldest < own


def test_a_row_has_its_own_group_s_budget(tmp_path: Path, browser: Browser) -> None:
    def report(bad: dict[str, int], good: int) -> None:
        lines = [f'login_total{{route="{route}",outcome="failure"}} {n}' for route, n in bad.items()]
        monitor.push(
            lines + [f'login_total{{route="{it}",outcome="success"}} {good - n}' for it, n in bad.items()], "counter"
        )

    errors = metric("login_error_rate", "<", 10, "percent", by=["route"], window="4s", clear_after="1s")
    with run_monitor(tmp_path, KEY, requirement(errors)) as monitor:
        report({"spent": 0, "failing": 0}, 0)
        report({"spent": 900, "failing": 0}, 1000)
        browser.driver.get(monitor.page())
        browser.shows("route=spent", ".overview")
        rounds = count(1)

        def fail_a_fifth() -> str:
            time.sleep(0.5)
            done = next(rounds)
            report({"spent": 900, "failing": 2 * done}, 1000 + 10 * done)
            return browser.text(".overview")

        # The other route's budget stays overspent all the while.
        shown = eventually(fail_a_fifth, lambda row: "route=failing" in row and "20%" in row)
        assert "\N{MINUS SIGN}" not in shown
        assert monitor.get("groups?sort=budget")["groups"][0]["budget"]["remaining"] < -4


def test_an_alert_is_acknowledged_silenced_and_closed_from_its_row(tmp_path: Path, browser: Browser) -> None:
    store(tmp_path, KEY, DEPTH, owner="payments")
    store(tmp_path, OTHER, metric("wait", "<", 5, "jobs"), related_requirements={"depends_on": [KEY]})
    answer = [503]
    row = {
        name: f"tr:has(a.place[href$='{end}'])"
        for name, end in [("a", "=a"), ("b", "=b"), ("all", "=depth"), ("wait", "=wait")]
    }
    with run_webhook() as hook, serve(lambda _: Reply(answer[0])) as down, serve(lambda _: Reply(400)) as refusing:
        receivers = [
            {"name": "chat", "webhook": {"url": hook.url}},
            {"name": "pager", "webhook": {"url": f"http://{down}/"}},
            {"name": "strict", "webhook": {"url": f"http://{refusing}/"}},
        ]
        with start_monitor(tmp_path, KEY, receivers=receivers) as monitor:
            monitor.push(['depth{queue="a"} 150', 'depth{queue="b"} 160', "depth 170"])
            browser.driver.get(monitor.page("alerts"))
            browser.shows("depth is 150 jobs, which misses the target", row["a"])
            browser.shows("payments", row["a"])
            browser.shows("Delivered chat", row["a"])
            browser.shows("Waiting pager for", row["a"])
            browser.shows("503", row["a"])
            browser.shows("Refused strict", row["a"])
            assert browser.violations() == []
            browser.run("arguments[0].focus()", browser.find(f"{row['a']} [data-action=Close]"))
            monitor.push(["wait 9"], key=OTHER)
            browser.shows(f"in the incident of its cause, {KEY}", row["wait"])
            assert browser.count(f"{row['a']} [data-action=Close]:focus") == 1
            answer[0] = 200
            browser.shows("Delivered pager", row["a"], seconds=60)

            browser.click(f"{row['a']} [data-action=Acknowledge]")
            browser.type("[name=author]", "on-call" + Keys.ENTER)
            browser.shows("Acknowledged by on-call", row["a"])
            # Its group has no labels, and so would be a part of every other.
            browser.click(f"{row['all']} [data-action=Silence]")
            browser.type("[name=reason]", "known" + Keys.ENTER)
            browser.shows("Silenced by on-call: known", row["all"])
            rows = monitor.get(f"groups?requirement={KEY}&sort=name")["groups"]
            assert [(it["silenced"], bool(it["acknowledged"])) for it in rows] == [
                (True, False),
                (False, True),
                (False, False),
            ]

            browser.click(f"{row['b']} [data-action=Close]")
            browser.shows("queue=b", "#action")
            browser.type("[name=reason]", "moved" + Keys.ENTER)
            browser.shows("The alert was closed", "#outcome")
            (closed,) = eventually(lambda: [it for it in monitor.alerts() if "closed" in it])
            assert 'queue="b"' in closed.replace("\\", "")


def test_a_double_click_acts_once_and_its_message_goes(tmp_path: Path, browser: Browser) -> None:
    with run_monitor(tmp_path, KEY, requirement(DEPTH)) as monitor:
        for reason in ("first", "second"):
            monitor.post("silences", requirement=KEY, reason=reason, ends_at="2200-01-01T00:00:00Z")
        browser.driver.get(monitor.page(f"requirements/{KEY}"))
        browser.click("#silence-all")
        browser.type("[name=reason]", "third")
        browser.double_click("#action .primary")
        browser.shows("A silence was added", "#outcome")
        browser.shows("third", "main")
        browser.double_click("[data-silence]")
        browser.shows("The silence was ended", "#outcome")
        browser.lacks("silence", "#outcome")
        assert [it["reason"] for it in monitor.get("silences")["silences"]] == ["second", "third"]


def test_a_link_outlasts_a_rise_and_its_requirement(tmp_path: Path, browser: Browser) -> None:
    store(tmp_path, KEY, DEPTH, warning="depth > 50")
    with (
        run_webhook() as hook,
        start_monitor(tmp_path, KEY, receivers=[{"name": "ops", "webhook": {"url": hook.url}}]) as monitor,
    ):
        monitor.push(['depth{queue="a"} 60'])
        (alert,) = eventually(lambda: hook.bodies)[0]["alerts"]
        monitor.post("silences", match='{priority="high"}', reason="known", ends_at="2200-01-01T00:00:00Z")
        time.sleep(3)
        monitor.push(['depth{queue="a"} 150'])
        browser.driver.get(monitor.page(alert["generatorURL"].split("#/")[1]))
        browser.shows("as warning; the silence holds back the change", ".handling")
        assert browser.count(".linked") == 0

        browser.click("[data-silence]")
        assert "every requirement that matches" in browser.driver.switch_to.alert.text
        browser.driver.switch_to.alert.accept()
        browser.shows("Its alert is now critical", ".linked")
        browser.lacks("as warning", ".handling")

        eventually(lambda: any(monitor.get(f"history/{KEY}?metric=depth&group.queue=a")["curves"][0]["most"]))
        store(tmp_path, KEY, DEPTH, warning="depth > 50", status="deprecated")
        browser.shows("is deprecated", ".heading")
        browser.shows("The alert of this link is over", ".linked")
        browser.shows("Value, in jobs", "figcaption")
