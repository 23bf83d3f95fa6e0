"""Small inputs that were once misread or misjudged, each with its command and right answer."""

import csv
import json
from pathlib import Path

import pytest

CASES = Path(__file__).parent / "cases"


def listed(folder):
    lines = (folder / "CASES.tsv").read_text("utf-8").splitlines()
    return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))


def assert_ledger_adds_up(result):
    totals = {}
    for entry in result["ledger"]:
        totals[entry["file"]] = totals.get(entry["file"], 0) + entry["count"]
    assert totals
    for file, total in totals.items():
        if file.endswith(".csv"):
            assert total == len(Path(file).read_bytes().splitlines())


@pytest.mark.parametrize("case", listed(CASES), ids=lambda case: case["case"])
def test_case(case, run, monkeypatch):
    monkeypatch.chdir(CASES / case["case"])
    outcome = run(f"{case['arguments']} --json -")
    assert str(outcome.exit_code) in case["exit"].split(","), outcome.output
    if outcome.exit_code == 2:
        return
    result = json.loads(outcome.stdout)
    raised = {each["rule"] for each in result["findings"] if each["severity"] != "note"}
    errors = {each["rule"] for each in result["findings"] if each["severity"] == "error"}
    for rule in case["findings"].replace(",", " ").split():
        assert rule[1:] not in errors if rule.startswith("!") else rule in raised
    for name in ("observations", "bql"):
        if case[name]:
            assert str(result["counts"][name]) in case[name].split(",")
    assert_ledger_adds_up(result)


def test_further_public_files(corpus, run, monkeypatch, subtests):
    for case in listed(corpus / "data-more"):
        with subtests.test(case["case"]):
            monkeypatch.chdir(corpus / "data-more" / case["case"])
            outcome = run(f"check {case['entry']} {case['options']} --json -")
            assert outcome.exit_code != 2, outcome.output
            result = json.loads(outcome.stdout)
            assert result["counts"]["bql"] == int(case["bql"])
            errors = {each["rule"] for each in result["findings"] if each["severity"] == "error"}
            assert errors <= set(case["true_errors"].split(","))
            assert_ledger_adds_up(result)
