"""Direct ingest and backend mode agree on the same OTLP, in each of the shapes that stores give it."""

import math
import time
from pathlib import Path

import pytest

from harness import fleet
from harness.agreement import Truth, allows, assert_agree, judge, rows, stored
from harness.exports import SCALE, STEPS, WINDOW, Instrument, Sender, counter, exponential, histogram, summary, total
from harness.monitor import run_monitor
from harness.process import eventually
from harness.requirement import KEY, metric, requirement
from harness.stores import STORES, stores

BOTH = ["prometheus-promoted", "victoria-promoted"]
SHOP = {"service.name": "shop", "service.instance.id": "a", "requirement": KEY}


@pytest.mark.parametrize("store", STORES)
def test_every_kind_of_objective_agrees_and_staging_pages_nobody(tmp_path: Path, store: str) -> None:
    metrics, truths = fleet.every_kind()
    direct, queried, events = judge(tmp_path, store, fleet.senders(KEY), requirement(*metrics))
    assert_agree(direct, queried, truths)
    for side in (direct, queried):
        alerts = {key: row["alert"] for key, row in side.items() if row["alert"]}
        assert alerts == {key: "critical" for key in truths if "edge" in key}
    assert {event["group"]["environment"] for event in events} == {"edge"}


@pytest.mark.parametrize("store", stores("prometheus-target_info", "victoria-dotted"))
def test_a_running_monitor_agrees_too(tmp_path: Path, store: str) -> None:
    metrics, truths = fleet.every_kind()
    file = requirement(*metrics)
    with stored(tmp_path, store, fleet.senders(KEY), file) as (direct, server, end):
        # Every window that ends in the history's last four minutes has the same events.
        delay = f"{int(time.time()) - end + 240}s"
        asking = {
            "url": f"http://{server.address}",
            "default": True,
            "interval": "3s",
            "timeout": "30s",
            "delay": delay,
        }
        with run_monitor(tmp_path, KEY, file, backend=asking) as monitor:
            queried = eventually(
                lambda: rows(monitor.get("status")), lambda now: all(it["value"] is not None for it in now.values())
            )
    assert_agree(rows(direct), queried, truths)


@pytest.mark.parametrize("store", stores("victoria-promoted", "victoria-target_info", "victoria-dotted"))
def test_thirty_keys_fit_the_16_kib_that_victoria_metrics_allows_a_query(tmp_path: Path, store: str) -> None:
    keys = [f"REQ-F-{domain}-{number:03}" for domain in ("CHECKOUT", "CATALOGUE", "ACCOUNT") for number in range(1, 11)]
    metrics, truths = fleet.every_kind()
    # A hold adds to the query.
    file = requirement(*metrics, applies_to=keys, warning="http_server_request_duration_p95 > 400ms for 2 minutes")
    direct, queried, _ = judge(tmp_path, store, fleet.senders(keys[-1]), file)
    assert_agree(direct, queried, truths)


def as_exponential(pod: fleet.Pod) -> list[Instrument]:
    return [exponential("http.server.request.duration", seconds, labels) for seconds, labels in pod.requests()]


def in_both_forms(pod: fleet.Pod) -> list[Instrument]:
    edges = [2 ** (index / 2**SCALE) for index in range(-5 * 2**SCALE, 2**SCALE + 1)]
    classic = [histogram("http.server.request.duration", seconds, edges, labels) for seconds, labels in pod.requests()]
    return as_exponential(pod) + classic


@pytest.mark.parametrize(
    "store",
    stores("prometheus-promoted", "prometheus-target_info", "prometheus-pair", "victoria-promoted", "victoria-dotted"),
)
def test_exponential_histograms_agree_as_native_histograms_and_as_vmrange_buckets(tmp_path: Path, store: str) -> None:
    file = requirement(*(kind.metric for kind in fleet.OF_HISTOGRAMS))
    direct, queried, _ = judge(tmp_path, store, fleet.senders(KEY, as_exponential), file)
    assert_agree(direct, queried, fleet.truths(fleet.OF_HISTOGRAMS))


@pytest.mark.parametrize("store", ["prometheus-promoted", "prometheus-pair"])
def test_a_histogram_that_is_stored_as_native_and_as_classic_counts_once(tmp_path: Path, store: str) -> None:
    file = requirement(*(kind.metric for kind in fleet.OF_HISTOGRAMS))
    direct, queried, _ = judge(tmp_path, store, fleet.senders(KEY, in_both_forms), file)
    assert_agree(direct, queried, fleet.truths(fleet.OF_HISTOGRAMS))


@pytest.mark.parametrize("store", stores(*BOTH, "prometheus-target_info", "victoria-dotted"))
def test_a_bad_label_that_no_series_has_is_a_fault(tmp_path: Path, store: str) -> None:
    counts = {"200": 90, "503": 10}
    shop = Sender(SHOP, [counter("http.requests", count, {"http.status_code": it}) for it, count in counts.items()])
    file = requirement(
        metric("absent", ">=", 99, "percent", select="http_requests", bad='{http_response_status_code=~"5.."}'),
        metric("present", ">=", 99, "percent", select="http_requests", bad='{http_status_code=~"5.."}'),
        metric("never_met", ">=", 99, "percent", select="http_requests", bad='{http_status_code="500"}'),
        metric("on_failure", ">=", 99, "percent", select="http_requests", bad='{error_type="timeout"}'),
    )
    direct, queried, _ = judge(tmp_path, store, [shop], file)
    for absent in (direct.pop(("absent",)), queried.pop(("absent",))):
        assert (absent["state"], absent["value"]) == ("no_data", None)
        assert "http_status_code" in " ".join(absent["notes"])
    flawless = Truth("ok", 100, 100 * WINDOW)
    truths = {"present": Truth("critical", 90, 100 * WINDOW), "never_met": flawless, "on_failure": flawless}
    assert_agree(direct, queried, {(name,): truth for name, truth in truths.items()})


@pytest.mark.parametrize("store", BOTH)
def test_a_summary_without_events_has_no_say(tmp_path: Path, store: str) -> None:
    # Without events, some libraries give NaN, some give 0, and some keep their last quantiles.
    routes = {
        "idle": [(200, 0.125), (0, math.nan)],
        "zeroed": [(200, 0.9), (0, 0)],
        "frozen": [(200, 0.125), (0, 0.9)],
        "stopped": [(0, 0.9)],
    }
    summaries = [
        summary(name, events, p99, {"http.route": f"/{number}"})
        for name, series in routes.items()
        for number, (events, p99) in enumerate(series)
    ]
    file = requirement(*(metric(f"{name}_p99", "<", 200, "ms") for name in routes))
    direct, queried, events = judge(tmp_path, store, [Sender(SHOP, summaries, has_start_time=False)], file)
    stopped = {side.pop(("stopped_p99",))["state"] for side in (direct, queried)}
    truths = {"idle_p99": Truth("ok", 125), "zeroed_p99": Truth("critical", 900), "frozen_p99": Truth("ok", 125)}
    assert_agree(direct, queried, {(name,): truth for name, truth in truths.items()})
    assert stopped in ({"no_data"}, {"insufficient_data"})
    assert {event["metric"] for event in events if event["alert"] == "critical"} == {"zeroed_p99"}


@pytest.mark.parametrize("store", stores(*BOTH, "victoria-dotted"))
def test_the_overflow_series_may_hold_any_events(tmp_path: Path, store: str) -> None:
    series = [
        (999, {"http.route": "/pay", "http.status_code": "200"}),
        (1, {"http.route": "/pay", "http.status_code": "503"}),
        (250, {"otel.metric.overflow": "true"}),
    ]
    shop = Sender(SHOP, [counter("http.requests", count, labels) for count, labels in series])
    bad = '{http_status_code=~"5.."}'
    file = requirement(
        metric("all", ">=", 99, "percent", select="http_requests", bad=bad),
        metric("paying", ">=", 99, "percent", select='http_requests{http_route="/pay"}', bad=bad),
        metric("errors", "<", 100, "errors", select=f"http_requests{bad}", aggregate="count"),
        metric("lenient", ">=", 70, "percent", select="http_requests", bad=bad),
    )
    direct, queried, _ = judge(tmp_path, store, [shop], file)
    # If all of the overflow's events are bad, and if none is.
    shares = (100 * 999 / 1250, 100 * 1249 / 1250)
    for name, extremes in {"all": shares, "paying": shares, "errors": (WINDOW, 251 * WINDOW)}.items():
        own, other = direct[name,], queried[name,]
        assert (other["state"], other["certain"], own["certain"]) == (own["state"], False, False), (own, other)
        assert own["state"] in ("ok", "warning")
        assert all(allows(row, value) for row in (own, other) for value in extremes), (own, other)
        assert other["value"] == pytest.approx(own["value"])
    assert [(side["lenient",]["state"], side["lenient",]["certain"]) for side in (direct, queried)] == [
        ("ok", True)
    ] * 2


@pytest.mark.parametrize("store", BOTH)
def test_a_total_that_loses_a_dead_workers_share_is_not_critical(tmp_path: Path, store: str) -> None:
    """An outage lies far back. Read as a restart, the fall would put all of it into the window."""
    death = STEPS - WINDOW // 2
    totals = [
        total("login.attempts", lambda step: 100_000 + 100 * step - 900 * (step >= death), {"outcome": "success"}),
        total("login.attempts", lambda step: 50_000 - 5 * (step >= death), {"outcome": "failure"}),
    ]
    file = requirement(
        metric("login_success_rate", ">=", 99, "percent"),
        metric("failures", "<", 100, "logins", select='login_attempts{outcome="failure"}', aggregate="count"),
    )
    direct, queried, events = judge(tmp_path, store, [Sender(SHOP, totals, has_start_time=False)], file, since="4m")
    assert [event for event in events if event["alert"] == "critical"] == []
    for name, truth in {"login_success_rate": 100, "failures": 0}.items():
        own, other = direct[name,], queried[name,]
        # VictoriaMetrics itself takes so small a fall for no restart, which leaves nothing in doubt.
        state = "ok" if store.startswith("victoria") else "warning"
        assert (own["state"], other["state"]) == ("warning", state), (own, other)
        assert (allows(own, truth), allows(other, truth)) == (True, True), (own, other)
