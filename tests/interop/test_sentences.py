"""Sentences from outside the project, against the readings that `faults/sentences.tsv` gives in words."""

import csv
import json
import os
import re
import subprocess
from pathlib import Path

import yaml

LIMIT = re.compile(r"([<>]=?) (\d+(?:\.\d+)?)")
# What a reading may say, and what the file must then hold.
MARKS = {
    r"load test only": r'"alert": false',
    r"uptime": r"_uptime",
    r"summed": r'"aggregate": "sum"',
    r"\b(p9\d)\b": r"_{0}",
    r"(?<!its )\bmax\b": r"_max",
    r"not its max": r"^(?!.*_max)",
    r"window (\d+) days": r'"measurement_window": "(?:{0} days|1 week)"',
    r"per (minute|customer)": r"per[ _]{0}",
    r"^(logging|disk|refund|retr|frame)": r'"name": "\w*{0}',
}


def model(folder: Path, sentence: str) -> dict | None:
    """The model that the sentence gives, or None if it is refused."""
    folder.mkdir()
    arguments = ["req", "new", "--type", "NFR", "--domain", "PERF", "--format", "json", "--ears", sentence]
    environment = {**os.environ, "HOMEOSTAT_AUTHOR": "tester"}
    command = [os.environ["HOMEOSTAT_BIN"], *arguments]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, encoding="utf-8", check=False)
    if done.returncode != 0:
        assert "can't be monitored" in done.stdout + done.stderr
        return None
    text = (folder / json.loads(done.stdout)["file"]).read_text(encoding="utf-8")
    return yaml.safe_load(text)["non_functional"]["homeostasis"]["target_state"]


def test_each_sentence_is_read_as_labelled(reference: Path, tmp_path: Path) -> None:
    lines = (reference / "faults/sentences.tsv").read_text(encoding="utf-8").splitlines()
    rows = list(csv.reader(lines[1:], delimiter="\t", quoting=csv.QUOTE_NONE))
    assert rows
    for index, (sentence, reading, _) in enumerate(rows):
        found = model(tmp_path / str(index), sentence)
        assert (found is None) == reading.startswith("REFUSE"), sentence
        if found is None:
            continue
        limits = [(it["threshold"]["operator"], it["threshold"]["value"]) for it in found["metrics"]]
        wanted = [(operator, float(value)) for operator, value in LIMIT.findall(reading)]
        assert not wanted or limits == wanted, sentence
        for said, held in MARKS.items():
            for mark in re.finditer(said, reading):
                assert re.search(held.format(*mark.groups()), json.dumps(found)), (sentence, said)
