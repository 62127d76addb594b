"""Scraping prometheus_client in multiprocess mode, where totals have no start time and workers die."""

from pathlib import Path

from harness.gunicorn import run_gunicorn
from harness.logins import assert_metrics, default_bucket, degraded, healthy, logins
from harness.monitor import Monitor, run_monitor
from harness.process import eventually
from harness.requirement import KEY, LOGIN_METRICS, metric, requirement

FILE = requirement(*LOGIN_METRICS, metric("signed_in", "<", 1e6, "logins"))


def await_scrape(monitor: Monitor, signed_in: int) -> None:
    eventually(monitor.values, lambda now: now["signed_in"] == signed_in)


def test_a_killed_worker_keeps_its_counts_and_loses_its_gauge(tmp_path: Path) -> None:
    with (
        run_gunicorn(tmp_path, workers=2) as app,
        run_monitor(tmp_path, KEY, FILE, scrape=[app.scrape_job()]) as monitor,
    ):
        monitor.await_baselines()
        first = app.record(degraded())
        await_scrape(monitor, len(app.recorded()))
        # No scrape need have seen these before their worker dies.
        dead = app.record(healthy(300))
        app.kill(dead)
        assert app.record(healthy(2000)) != dead
        recorded = app.recorded()
        await_scrape(monitor, 2000 if first == dead else 3200)
        metrics = eventually(
            lambda: {name: it for name, it in monitor.metrics().items() if name != "signed_in"},
            lambda now: all(it["samples"] >= len(recorded) for it in now.values()),
        )
        assert_metrics(metrics, recorded, default_bucket)


def test_totals_that_lose_a_dead_workers_share_do_not_bring_back_an_old_outage(tmp_path: Path) -> None:
    with run_gunicorn(tmp_path, workers=1, DELETE_FILES="1") as app:
        # The first worker's files are kept, under another's id.
        old = app.record(logins(3000, 2000, 4000, "failure") + healthy(3000))
        for kind in ("counter", "histogram"):
            (tmp_path / "multiprocess" / f"{kind}_0.db").hardlink_to(tmp_path / "multiprocess" / f"{kind}_{old}.db")
        app.kill(old)
        worker = app.record(logins(5, 2000, 4000, "failure"))
        with run_monitor(tmp_path, KEY, FILE, scrape=[app.scrape_job()]) as monitor:
            monitor.await_baselines()
            app.record(healthy(400))
            await_scrape(monitor, 405)
            assert {it["state"] for it in monitor.metrics().values()} == {"ok"}
            app.kill(worker)
            await_scrape(monitor, 0)
            # Further scrapes give a false breach the time to page.
            for signed_in in (100, 200):
                app.record(healthy(100))
                await_scrape(monitor, signed_in)
            metrics = monitor.metrics()
            assert [name for name, it in metrics.items() if it["state"] not in ("ok", "warning")] == []
            assert [line for line in monitor.alerts() if "alert=critical" in line] == []
            # In truth, every login since the first scrape was a quick success.
            assert metrics["login_success_rate"]["high"] == 100
            assert metrics["login_response_time_p95"]["low"] <= 240
