"""Small requirement files."""

import yaml

KEY = "REQ-NFR-TEST-001"


class Quoting(yaml.SafeDumper):
    """Quotes every string, so that YAML 1.1 and 1.2 read the file alike."""


Quoting.add_representer(str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, style='"'))


def metric(name: str, operator: str, value: float, unit: str, /, **telemetry: object) -> dict[str, object]:
    threshold = {"operator": operator, "value": value, "unit": unit}
    return {"name": name, "threshold": threshold} | ({"telemetry": telemetry} if telemetry else {})


def requirement(
    *metrics: dict[str, object],
    title: str = "A requirement under test",
    warning: str | None = None,
    response: dict[str, list[str]] | None = None,
    applies_to: list[str] | None = None,
    **fields: object,
) -> str:
    target = {"metrics": list(metrics)} | ({"acceptable_range": {"warning": warning}} if warning else {})
    model = {"target_state": target, "deviation_response": response or {"on_critical": ["Page someone"]}}
    file = {"id": KEY, "title": title, "priority": "high", "status": "approved"} | fields
    scope = {"applies_to": applies_to} if applies_to else {}
    return yaml.dump(file | {"non_functional": {"homeostasis": model, **scope}}, Dumper=Quoting)


LOGIN_METRICS = (
    metric("login_response_time_p95", "<", 500, "milliseconds"),
    metric("login_response_time_p99", "<", 1000, "milliseconds"),
    metric("login_success_rate", ">=", 99.5, "percent"),
)
LOGIN = requirement(*LOGIN_METRICS)
