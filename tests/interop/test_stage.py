"""What the requirements stage writes, as Cucumber's parser, a JSON Schema validator and PyYAML read it."""

import difflib
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml
from gherkin.parser import Parser
from gherkin.pickles.compiler import Compiler
from jsonschema import Draft7Validator

ROOT = Path(__file__).parents[2]
AWKWARD = ["Scenario: no", "@tag", "# comment", '"""', "| a | b", "Given", "Examples:", "a\u2028Rule: b", "no", "12:30"]


def homeostat(folder: Path, *arguments: str) -> str:
    command = [os.environ["HOMEOSTAT_BIN"], *arguments]
    environment = {**os.environ, "HOMEOSTAT_AUTHOR": "tester"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def write(folder: Path, files: dict[str, str]) -> None:
    (folder / "nfr").mkdir()
    for key, text in files.items():
        (folder / f"nfr/{key}.yml").write_text(text, encoding="utf-8")


def scenarios(feature: str) -> list[dict]:
    return Compiler().compile({**Parser().parse(feature), "uri": "exported.feature"})


def errors(folder: Path, subject: str, text: str) -> list[str]:
    schema = json.loads(homeostat(folder, "export", "schema", subject))
    Draft7Validator.check_schema(schema)
    # An editor reads YAML 1.2, which has no timestamps.
    document = json.loads(json.dumps(yaml.safe_load(text), default=str))
    return [error.message for error in Draft7Validator(schema).iter_errors(document)]


@pytest.mark.parametrize("key", ["REQ-F-AUTH-001", "REQ-NFR-PERF-001"])
def test_the_specs_files_change_only_where_they_must(tmp_path: Path, spec_files: dict[str, str], key: str) -> None:
    write(tmp_path, spec_files)
    homeostat(tmp_path, "req", "refine", key, "--set", "priority=low", "--comment", "Less urgent")
    old, text = yaml.safe_load(spec_files[key]), (tmp_path / f"nfr/{key}.yml").read_text(encoding="utf-8")
    now, version = yaml.safe_load(text)["updated_at"], old["version"] + 1
    changes = [line for line in difflib.ndiff(spec_files[key].split("\n"), text.split("\n")) if line[0] in "+-"]
    assert changes == [
        f"- version: {old['version']}",
        f"+ version: {version}",
        f'- updated_at: "{old["updated_at"]}"',
        f'+ updated_at: "{now}"',
        f"+   - version: {version}",
        f'+     timestamp: "{now}"',
        "+     author: tester",
        "+     change_type: refined",
        '+     comment: "Less urgent"',
        f"- priority: {old['priority']}",
        "+ priority: low",
    ]
    assert errors(tmp_path, "requirement", text) == []
    assert homeostat(tmp_path, "ears", "check", key).splitlines()[-1].startswith("PASS")


def test_the_specs_scenarios_reach_cucumber_step_for_step(tmp_path: Path, spec_files: dict[str, str]) -> None:
    write(tmp_path, spec_files)
    expected = [
        ([f"@{key}"], it["criterion"], [line.split(" ", 1)[1] for line in it["test_scenario"].splitlines()])
        for key, text in spec_files.items()
        for it in yaml.safe_load(text)["acceptance_criteria"]
    ]
    found = scenarios(homeostat(tmp_path, "export", "gherkin"))
    assert [([t["name"] for t in it["tags"]], it["name"], [s["text"] for s in it["steps"]]) for it in found] == expected


def test_examples_make_a_scenario_of_each_row(tmp_path: Path) -> None:
    table = "| n | state |\n| 1 | open |\n| 5 | locked |"
    outline = f"Scenario Outline: x\nGiven <n> failures\nThen it is <state>\nExamples:\n{table}"
    file = {"id": "REQ-F-AUTH-001", "acceptance_criteria": [{"criterion": "Locks", "test_scenario": outline}]}
    write(tmp_path, {"REQ-F-AUTH-001": yaml.safe_dump(file)})
    found = [[step["text"] for step in it["steps"]] for it in scenarios(homeostat(tmp_path, "export", "gherkin"))]
    assert found == [["1 failures", "it is open"], ["5 failures", "it is locked"]]


@pytest.mark.parametrize("text", AWKWARD, ids=ascii)
def test_awkward_text_stays_text(tmp_path: Path, text: str) -> None:
    key = homeostat(tmp_path, "req", "new", "--type", "F", "--domain", "ODD", "--title", text).strip()
    criteria = [{"criterion": text, "test_scenario": f"{text}\nGiven a\n| x | y |\n{text}\nThen b\n{text}"}]
    changes = ["--set", f"description={text}\n{text}\n", "--set", f"acceptance_criteria={json.dumps(criteria)}"]
    homeostat(tmp_path, "req", "refine", key, *changes, "--comment", text)
    file = yaml.safe_load((tmp_path / f".ai-workspace/requirements/functional/{key}.yml").read_text(encoding="utf-8"))
    assert (file["title"], file["description"], file["acceptance_criteria"]) == (text, f"{text}\n{text}\n", criteria)
    [scenario] = scenarios(homeostat(tmp_path, "export", "gherkin"))
    assert scenario["name"] == " ".join(text.split())


def test_the_schemas_take_what_is_written_and_refuse_slips(tmp_path: Path) -> None:
    homeostat(tmp_path, "init")
    for kind in ["F", "NFR", "DATA", "BR"]:
        homeostat(tmp_path, "req", "new", "--type", kind, "--domain", "SHOP", "--title", "A draft")
    example = "REQ-NFR-EXAMPLE-001"
    homeostat(tmp_path, "req", "refine", example, "--set", "status=approved", "--comment", "Agreed")
    (tmp_path / "recording").write_text(f'checkout_latency_p95{{req="{example}"}} 650 1772445600\n# EOF')
    replay = [os.environ["HOMEOSTAT_BIN"], "replay", "recording", "--intents", ".ai-workspace/intents"]
    assert subprocess.run(replay, cwd=tmp_path, capture_output=True, check=False).returncode == 1
    [intent] = tmp_path.glob("**/INT-*.yml")
    homeostat(tmp_path, "intent", "approve", intent.stem)
    homeostat(tmp_path, "intent", "derive", intent.stem)

    for path in [*tmp_path.glob("**/REQ-*.yml"), *ROOT.glob("nfr/*[0-9].yml")]:
        assert errors(tmp_path, "requirement", path.read_text(encoding="utf-8")) == [], path
    assert errors(tmp_path, "intent", intent.read_text()) == []
    pages = "".join((ROOT / f"docs/{page}.md").read_text(encoding="utf-8") for page in ["configuration", "receivers"])
    for settings in [(tmp_path / "homeostat.yml").read_text(), *re.findall(r"```yaml\n(\w.*?)```", pages, re.DOTALL)]:
        assert errors(tmp_path, "config", settings) == [], settings

    requirement = (ROOT / "nfr/REQ-NFR-PERF-001.yml").read_text()
    assert errors(tmp_path, "requirement", requirement.replace('operator: "<"', "operator: under"))
    assert errors(tmp_path, "intent", intent.read_text().replace("status: approved", "status: done"))
    assert errors(tmp_path, "config", "recievers: []")
