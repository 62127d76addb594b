"""The files in deploy/: each passes its own tool's check, and the monitor runs with the settings that it renders.

No container is started. A folder stands for its file system, and every address is moved to loopback.
"""

import json
import os
import re
import secrets
import shlex
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest
import requests
import yaml

from harness.alertmanager import Alertmanager
from harness.process import eventually, free_address, spawn
from harness.prometheus import run_node_exporter, run_prometheus, scraping
from harness.requirement import KEY, metric, requirement

REPOSITORY = Path(__file__).parents[2]
DEPLOY = REPOSITORY / "deploy"
TOKENS = {role: secrets.token_hex(16) for role in ("ingest", "read", "admin")}
CONFIG_MAP = {"image": "example.invalid/homeostat:1", "secret": "tokens", "requirements": {"configMap": "nfr"}}
GIT = {"url": "https://example.invalid/shop.git", "image": "example.invalid/git-sync:4", "envSecret": "git"}
GIT_SYNC = CONFIG_MAP | {"requirements": {"git": GIT}}


def attempt(*command: str | Path, **options: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def run(*command: str | Path, **options: object) -> str:
    done = attempt(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def git(folder: Path, *arguments: str | Path) -> str:
    return run("git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.invalid", *arguments)


def write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def rooted(root: Path, text: str) -> str:
    """Moves the absolute paths in `text` under `root`."""
    return re.sub(r"(?<![\w/])/(etc|run|var)/", rf"{root}/\1/", text)


def swap(link: Path, target: str) -> None:
    (draft := link.with_name("..draft")).symlink_to(target)
    draft.replace(link)


def project(folder: Path, files: dict[str, str]) -> None:
    """Writes or updates a ConfigMap's or a Secret's volume, in the order that the kubelet does."""
    old = list(folder.glob("..20*"))
    version = f"..2026_01_01_00_00_00.{secrets.token_hex(4)}"
    for name, text in files.items():
        write(folder / version / name, text)
    swap(folder / "..data", version)
    for name in files:
        if not (folder / name).is_symlink():
            (folder / name).symlink_to(f"..data/{name}")
    for link in folder.iterdir():
        if not link.exists():
            link.unlink()
    for replaced in old:
        shutil.rmtree(replaced)


def sync(folder: Path, files: dict[str, str]) -> None:
    """Writes or updates a checkout as git-sync does: a new work tree, then the link."""
    old = list(folder.glob(".worktrees/*"))
    tree = f".worktrees/{secrets.token_hex(20)}"
    for name, text in files.items():
        write(folder / tree / "nfr" / name, text)
    swap(folder / "current", tree)
    for replaced in old:
        shutil.rmtree(replaced)


def queue_below(limit: int, key: str = KEY) -> dict[str, str]:
    return {f"{key}.yml": requirement(metric("queue_depth", "<", limit, "jobs", **{"for": "0s"})).replace(KEY, key)}


def bearer(token: str) -> dict[str, str]:
    return {"authorization": f"Bearer {token}"}


def status(url: str) -> dict[str, Any]:
    reply = requests.get(f"{url}/api/v1/status", headers=bearer(TOKENS["read"]), timeout=10)
    reply.raise_for_status()
    return reply.json()


def breach(url: str) -> None:
    push = f"{url}/metrics/job/shop/requirement/{KEY}"
    requests.put(push, "queue_depth 150\n", headers=bearer(TOKENS["ingest"]), timeout=10).raise_for_status()


@contextmanager
def start(root: Path, *arguments: str, **variables: str) -> Iterator[str]:
    """Yields the URL of a monitor that lets nobody in without a token."""
    loopback = ("--listen=127.0.0.1:0", "--grpc-listen=127.0.0.1:0")
    command = [os.environ["HOMEOSTAT_BIN"], *(rooted(root, it) for it in arguments), *loopback]
    with spawn(root / "homeostat.log", *command, **{k: rooted(root, v) for k, v in variables.items()}) as process:
        url = "http://" + process.logged(r"listening .*\bhttp=(\S+)\s")
        assert requests.get(f"{url}/metrics", timeout=10).status_code == 401
        assert requests.post(f"{url}/v1/metrics", json={}, timeout=10).status_code == 401
        yield url
        process.popen.terminate()
        assert process.popen.wait(30) == 0


def render(values: dict[str, Any]) -> dict[str, Any]:
    """The chart's objects, by kind."""
    text = run("helm", "template", "homeostat", DEPLOY / "helm", "--values=-", input=json.dumps(values))
    return {it["kind"]: it for it in yaml.safe_load_all(text) if it}


def mounts(root: Path, chart: dict[str, Any]) -> dict[str, Path]:
    monitor = chart["StatefulSet"]["spec"]["template"]["spec"]["containers"][0]
    return {it["name"]: root / it["mountPath"][1:] for it in monitor["volumeMounts"]}


@contextmanager
def start_pod(root: Path, chart: dict[str, Any]) -> Iterator[str]:
    monitor = chart["StatefulSet"]["spec"]["template"]["spec"]["containers"][0]
    volumes = mounts(root, chart)
    project(volumes["settings"], {name: rooted(root, text) for name, text in chart["ConfigMap"]["data"].items()})
    project(volumes["secret"], TOKENS)
    with start(root, "run", **{it["name"]: it["value"] for it in monitor["env"]}) as url:
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            assert requests.get(url + monitor[probe]["httpGet"]["path"], timeout=10).status_code == 200
        yield url
    assert any(volumes["data"].glob("data/*.db"))


def test_the_image_is_built_from_all_that_the_binary_embeds() -> None:
    kept = [REPOSITORY / it for it in re.findall(r"^!(.+)", (REPOSITORY / ".dockerignore").read_text(), re.MULTILINE)]
    embedded = [
        (source.parent / path).resolve()
        for source in REPOSITORY.glob("src/**/*.rs")
        for path in re.findall(r'include_(?:str|bytes)!\(\s*(?:concat!\()?"([^"]+)"', source.read_text())
    ]
    assert embedded
    assert [path for path in embedded if not any(map(path.is_relative_to, kept))] == []
    assert all(path.exists() for path in kept)
    (rust,) = re.findall(r'rust-version = "(.+)"', (REPOSITORY / "Cargo.toml").read_text())
    assert f"FROM rust:{rust}-" in (DEPLOY / "Dockerfile").read_text()


@pytest.mark.parametrize("values", [CONFIG_MAP, GIT_SYNC], ids=["ConfigMap", "git"])
def test_the_chart_lints_and_confines_every_container(tmp_path: Path, values: dict[str, Any]) -> None:
    values = values | {"replicas": 2, "serviceMonitor": {"enabled": True, "labels": {"release": "metrics"}}}
    write(tmp_path / "values.json", json.dumps(values))
    run("helm", "lint", "--strict", DEPLOY / "helm", "--values", tmp_path / "values.json")
    chart = render(values)
    spec = chart["StatefulSet"]["spec"]
    pod, labels = spec["template"]["spec"], spec["template"]["metadata"]["labels"]
    volumes = {it["name"] for it in pod["volumes"]} | {it["metadata"]["name"] for it in spec["volumeClaimTemplates"]}
    assert f"USER {pod['securityContext']['runAsUser']}:" in (DEPLOY / "Dockerfile").read_text()
    for container in pod["containers"] + pod.get("initContainers", []):
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert container["securityContext"]["capabilities"] == {"drop": ["ALL"]}
        assert {it["name"] for it in container["volumeMounts"]} <= volumes
    service = chart["Service"]
    assert (service["spec"]["clusterIP"], service["metadata"]["name"]) == ("None", spec["serviceName"])
    assert service["spec"]["selector"] == chart["PodDisruptionBudget"]["spec"]["selector"]["matchLabels"] == labels
    scraper = chart["ServiceMonitor"]
    assert scraper["metadata"]["labels"] == labels | {"release": "metrics"}
    assert scraper["spec"]["selector"]["matchLabels"] == service["metadata"]["labels"]
    assert scraper["spec"]["endpoints"][0]["authorization"]["credentials"] == {"name": "tokens", "key": "read"}


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"image": ""}, "set image"),
        ({"secret": ""}, "set secret"),
        ({"settings": {"statsd": {}}}, "set statsd.enabled"),
        ({"requirements": {}}, "set either"),
        ({"requirements": {"configMap": "nfr", "git": GIT}}, "set either"),
        ({"requirements": {"git": GIT | {"image": ""}}}, "set requirements.git.image"),
        ({"settings": {"listen": "127.0.0.1:1"}}, "the chart sets settings.listen"),
    ],
)
def test_the_chart_says_what_is_wrong_with_its_values(change: dict[str, Any], complaint: str) -> None:
    done = attempt("helm", "template", DEPLOY / "helm", "--values=-", input=json.dumps(CONFIG_MAP | change))
    assert done.returncode != 0
    assert complaint in done.stderr


def test_statsd_opens_a_udp_port_and_replaces_the_pods() -> None:
    without, chart = render(CONFIG_MAP), render(CONFIG_MAP | {"statsd": {"enabled": True}})
    assert "statsd" not in json.dumps(without)
    before, after = (it["StatefulSet"]["spec"]["template"] for it in (without, chart))
    assert before["metadata"]["annotations"] != after["metadata"]["annotations"]
    assert {"name": "statsd", "containerPort": 8125, "protocol": "UDP"} in after["spec"]["containers"][0]["ports"]
    assert chart["Service"]["spec"]["ports"][-1]["protocol"] == "UDP"
    settings = yaml.safe_load(chart["ConfigMap"]["data"]["homeostat.yml"])
    assert settings["statsd"] == {"listen": "0.0.0.0:8125", "allow_anonymous": True}


def test_tls_moves_probes_and_scrapes_to_https_and_replaces_the_pods() -> None:
    tls = {"settings": {"tls": {"cert_file": "a", "key_file": "b"}}, "serviceMonitor": {"enabled": True}}
    chart = render(CONFIG_MAP | tls)
    before, after = (it["StatefulSet"]["spec"]["template"] for it in (render(CONFIG_MAP), chart))
    assert before["metadata"]["annotations"] != after["metadata"]["annotations"]
    probes = [it["httpGet"]["scheme"] for name, it in after["spec"]["containers"][0].items() if "Probe" in name]
    assert probes == ["HTTPS"] * 3
    assert chart["ServiceMonitor"]["spec"]["endpoints"][0]["scheme"] == "https"


def test_only_a_setting_that_needs_a_restart_replaces_the_pods() -> None:
    def checksum(**values: object) -> object:
        return render(CONFIG_MAP | values)["StatefulSet"]["spec"]["template"]["metadata"]["annotations"]

    live = {"receivers": [], "limits": {"series": 5}, "intents": {"warning_after": "1h"}}
    assert checksum(settings=live, replicas=2) == checksum()
    for fixed in ({"history": {"keep": "7d"}}, {"shareable_labels": []}, {"intents": {"git": {"url": "a"}}}):
        assert checksum(settings=fixed) != checksum()


def test_the_pods_of_a_pair_are_peers() -> None:
    def peers(**values: object) -> object:
        return yaml.safe_load(render(CONFIG_MAP | values)["ConfigMap"]["data"]["homeostat.yml"]).get("peers")

    hosts = [f"homeostat-{pod}.homeostat.default.svc:4318" for pod in "01"]
    assert (peers(), peers(replicas=2)) == (None, {"urls": [f"http://{it}" for it in hosts]})
    secure = {"tls": {"cert_file": "a", "key_file": "b"}, "peers": {"tls": {"ca_file": "c"}}}
    assert peers(replicas=2, settings=secure) == {"urls": [f"https://{it}" for it in hosts], "tls": {"ca_file": "c"}}


@pytest.mark.parametrize(("values", "update"), [(CONFIG_MAP, project), (GIT_SYNC, sync)], ids=["ConfigMap", "git"])
def test_a_pod_loads_and_reloads_its_requirements(
    tmp_path: Path, values: dict[str, Any], update: Callable[[Path, dict[str, str]], None]
) -> None:
    chart = render(values)
    volumes = mounts(tmp_path, chart)
    update(volumes["requirements"], queue_below(100))
    with start_pod(tmp_path, chart) as url:

        def limits() -> dict[str, float]:
            return {it["id"]: it["metrics"][0]["threshold"]["value"] for it in status(url)["requirements"]}

        assert limits() == {KEY: 100}
        update(volumes["requirements"], queue_below(120) | queue_below(7, "REQ-NFR-TEST-002"))
        eventually(limits, lambda now: now == {KEY: 120, "REQ-NFR-TEST-002": 7})
        update(volumes["requirements"], queue_below(120))
        # A removal takes effect after its grace period of 30 seconds.
        eventually(limits, lambda now: now == {KEY: 120}, seconds=45)
        eventually(lambda: status(url)["problems"], lambda problems: problems == [])
        breach(url)
        eventually(lambda: list(volumes["data"].glob("intents/runtime/INT-*.yml")))

        project(volumes["secret"], TOKENS | {"read": (rotated := secrets.token_hex(16))})
        eventually(lambda: requests.get(f"{url}/metrics", headers=bearer(rotated), timeout=10).ok)


def test_a_pair_of_pods_raises_one_alert_and_writes_one_intent(tmp_path: Path, alertmanager: Alertmanager) -> None:
    git(tmp_path, "init", "--initial-branch=main", remote := tmp_path / "remote")
    git(remote, "commit", "--allow-empty", "--message=Start")
    settings = {
        "receivers": [alertmanager.receiver()],
        "intents": {"git": {"url": remote.as_uri()}},
        # Helm reads numbers as floats, and can print a large one as 2e+06.
        "limits": {"series": 2_000_000},
        # The pods' own names are a cluster's.
        "peers": {"urls": [f"http://{free_address()}"]},
    }
    chart = render(CONFIG_MAP | {"replicas": 2, "settings": settings})
    for pod in "01":
        project(mounts(tmp_path / pod, chart)["requirements"], queue_below(100))
    with start_pod(tmp_path / "0", chart) as first, start_pod(tmp_path / "1", chart) as second:
        for url in (first, second):
            breach(url)
        for url in (first, second):
            eventually(lambda url=url: status(url)["requirements"][0]["intent"])
        assert len(eventually(alertmanager.alerts)) == 1
        assert len(git(remote, "ls-tree", "-r", "--name-only", "homeostat/intents").splitlines()) == 1


def test_a_pod_is_fed_by_the_backend_in_its_settings(tmp_path: Path) -> None:
    with run_node_exporter(tmp_path) as node, run_prometheus(tmp_path, scraping({"shop": node.address})) as prometheus:
        node.expose("# TYPE queue_depth gauge\nqueue_depth 150\n")
        token = "/run/secrets/homeostat/read"
        backend = {"url": f"http://{prometheus.address}", "default": True, "tenant": "a", "bearer_token_file": token}
        chart = render(CONFIG_MAP | {"settings": {"backend": backend}})
        project(mounts(tmp_path, chart)["requirements"], queue_below(100))
        with start_pod(tmp_path, chart) as url:
            eventually(lambda: status(url)["requirements"][0]["metrics"][0], lambda it: it["value"] == 150, seconds=60)


@pytest.fixture
def compose(tmp_path: Path) -> dict[str, Any]:
    """The rendered Compose file, of a copy that has secrets of its own."""
    folder = tmp_path / "checkout/deploy/compose"
    shutil.copytree(DEPLOY / "compose", folder, ignore=shutil.ignore_patterns("secrets"))
    for name in ("nfr", "dashboards"):
        shutil.copytree(REPOSITORY / name, tmp_path / "checkout" / name)
    run(folder / "make-secrets")
    return json.loads(run("docker-compose", "config", "--format=json", cwd=folder))


def lay_out(root: Path, compose: dict[str, Any], name: str, addresses: dict[str, str]) -> None:
    """Gives `root` the files that are mounted in a service, with other services at `addresses`."""
    service = compose["services"][name]
    for secret in service.get("secrets", []):
        source = Path(compose["secrets"][secret["source"]]["file"])
        write(root / "run/secrets" / secret["source"], source.read_text())
    for volume in (it for it in service["volumes"] if it["type"] == "bind"):
        source, target = Path(volume["source"]), root / volume["target"][1:]
        if source.is_dir():
            shutil.copytree(source, target)
        else:
            text = re.sub(r"\b[a-z]+:\d{4}\b", lambda found: addresses[found[0]], source.read_text())
            write(target, rooted(root, text))


def test_compose_is_confined_and_has_secrets_of_its_own(compose: dict[str, Any]) -> None:
    for service in compose["services"].values():
        assert (service["read_only"], service["cap_drop"]) == (True, ["ALL"])
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        assert all(it["read_only"] for it in service.get("volumes", []) if it["type"] == "bind")
    files = [Path(it["file"]) for it in compose["secrets"].values()]
    made = {file.read_text() for file in files}
    assert len(made) == len(files)
    assert all(re.fullmatch(r"[0-9a-f]{48}", it) for it in made)
    assert files[0].parent.stat().st_mode & 0o077 == 0
    run(files[0].parents[1] / "make-secrets")
    assert {file.read_text() for file in files} == made
    run("shellcheck", DEPLOY / "compose/make-secrets")


def test_compose_carries_the_shop_to_prometheus_and_alerts_to_alertmanager(
    tmp_path: Path, compose: dict[str, Any], alertmanager: Alertmanager
) -> None:
    services = compose["services"]
    addresses = {"alertmanager:9093": alertmanager.url.removeprefix("http://"), "prometheus:9090": free_address()}
    lay_out(tmp_path / "homeostat", compose, "homeostat", addresses)
    with start(tmp_path / "homeostat", "run", **services["homeostat"]["environment"]) as url:
        addresses["homeostat:4318"] = url.removeprefix("http://")
        for name in ("collector", "prometheus", "alertmanager", "grafana"):
            lay_out(tmp_path / name, compose, name, addresses)

        routes = tmp_path / "alertmanager/etc/alertmanager/alertmanager.yml"
        run("amtool", "check-config", routes)
        (watchdog,) = eventually(lambda: [it for it in alertmanager.alerts() if it["labels"]["severity"] == "none"])
        for name, receiver in ((watchdog["labels"]["alertname"], "watchdog"), ("RequirementBreached", "team")):
            routed = run("amtool", "config", "routes", "test", f"--config.file={routes}", f"alertname={name}")
            assert routed.strip() == receiver

        provisioning = tmp_path / "grafana/etc/grafana/provisioning"
        (provider,) = yaml.safe_load((provisioning / "dashboards/homeostat.yml").read_text())["providers"]
        assert any(Path(provider["options"]["path"]).glob("*.json"))
        (source,) = yaml.safe_load((provisioning / "datasources/homeostat.yml").read_text())["datasources"]

        # There is no Collector here, so the shop sends to its exporter's address, with its exporter's header.
        collector = yaml.safe_load((tmp_path / "collector/etc/otelcol/config.yaml").read_text())
        (exporter,) = collector["exporters"].values()
        header = re.sub(r"\$\{file:(.+)\}", lambda it: Path(it[1]).read_text(), exporter["headers"]["authorization"])
        variables = {"OTEL_EXPORTER_OTLP_HEADERS": "authorization=" + header.replace(" ", "%20")}
        *shop, destination = services["shop"]["command"]
        assert destination == "http://collector:4318"

        run("promtool", "check", "config", jobs := tmp_path / "prometheus/etc/prometheus/prometheus.yml")
        flags = (f"--config.file={jobs}", f"--web.listen-address={addresses['prometheus:9090']}")
        with (
            spawn(tmp_path / "shop.log", os.environ["HOMEOSTAT_BIN"], *shop, exporter["endpoint"], **variables),
            spawn(tmp_path / "prometheus.log", "prometheus", *flags) as prometheus,
        ):
            prometheus.logged(r"(Server is ready)")
            query = {"query": 'homeostat_window_samples{requirement="REQ-NFR-HTTP-001"} > 0'}
            ask = f"{source['url']}/api/v1/query"
            eventually(lambda: requests.get(ask, query, timeout=10).json()["data"]["result"], seconds=90)


def test_the_systemd_unit_verifies_and_its_command_runs(tmp_path: Path) -> None:
    text = (DEPLOY / "systemd/homeostat.service").read_text()
    # systemd-analyze wants the program to exist.
    write(unit := tmp_path / "homeostat.service", text.replace("/usr/local/bin/homeostat", os.environ["HOMEOSTAT_BIN"]))
    verified = attempt("systemd-analyze", "verify", unit)
    assert verified.returncode == 0, verified.stderr
    # A misspelt key is only a warning.
    assert unit.name not in verified.stderr
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)

    folder = tmp_path / "etc/homeostat"
    write(folder / "homeostat.yml", rooted(tmp_path, (DEPLOY / "systemd/homeostat.yml").read_text()))
    for role, token in TOKENS.items():
        write(folder / "tokens" / role, token)
    write(folder / f"requirements/{KEY}.yml", *queue_below(100).values())
    (command,) = re.findall(r"^ExecStart=\S+ (.+)", text, re.MULTILINE)
    with start(tmp_path, *shlex.split(command)) as url:
        breach(url)
        eventually(lambda: list(tmp_path.glob("var/lib/homeostat/intents/runtime/INT-*.yml")))


def test_the_workflow_lints_and_its_steps_fail_when_they_should(tmp_path: Path) -> None:
    run("actionlint", file := DEPLOY / "github/requirements.yml")
    workflow = yaml.safe_load(file.read_text())
    scripts = {it["name"]: it["run"] for it in workflow["jobs"]["requirements"]["steps"] if "run" in it}
    (tmp_path / "homeostat").symlink_to(os.environ["HOMEOSTAT_BIN"])
    summary = tmp_path / "summary.md"
    env = workflow["env"] | {"PATH": f"{tmp_path}:{os.defpath}", "BASE": "HEAD", "GITHUB_STEP_SUMMARY": str(summary)}

    def step(name: str) -> int:
        assert workflow["defaults"]["run"]["shell"] == "bash"
        return attempt("bash", "-eo", "pipefail", "-c", scripts[name], cwd=tmp_path, env=env).returncode

    shutil.copytree(REPOSITORY / "nfr", tmp_path / "nfr")
    git(tmp_path, "init")
    git(tmp_path, "add", "nfr")
    git(tmp_path, "commit", "--message=Start")
    assert step("Check") == 0
    (tmp_path / "nfr/REQ-NFR-QUEUE-001.yml").unlink()
    assert step("Check") == 1

    shutil.rmtree(tmp_path / "nfr")
    write(tmp_path / f"nfr/{KEY}.yml", *queue_below(100).values())
    for depth, code in ((50, 0), (150, 1)):
        write(tmp_path / "recording", f'queue_depth{{requirement="{KEY}"}} {depth} 1767225600000\n')
        run("gzip", "--force", tmp_path / "recording")
        assert step("Gate") == code
    assert KEY in summary.read_text()
