"""The summary for a submission, and the outputs for a pipeline."""

import json
from pathlib import Path
from xml.etree import ElementTree

import docx
import pandas as pd
import pytest

import assay_audit

DATA = """
STUDY,ID,PERIOD,TIME,NTIME,AMT,DV,BLQ,MDV,WHERE_IT_IS
=A<b>,1,1,0,0,0,.,1,1,pre-dose
=A<b>,1,1,0,0,100,.,0,1,
=A<b>,1,1,0,0,0,.,1,0,leading
=A<b>,1,1,1.1,1,0,5,0,0,
=A<b>,1,1,8.2,8,0,.,1,0,trailing
=A<b>,1,1,2.1,2,0,.,1,0,embedded
=A<b>,1,1,4.1,4,0,3,0,0,
=A<b>,1,2,99,0,0,.,1,0,pre-dose
=A<b>,1,2,100,0,100,.,0,1,
=A<b>,1,2,101,1,0,.,1,0,all
B,1,1,5,0,0,.,1,0,pre-dose
B,1,1,6,0,20,.,0,1,
B,1,1,7,1.0,0,2,0,0,
"""
TOTALS = {
    ("total", "all"): (10, 7, 70.0, 1, 6),
    ("study", "=A<b>"): (8, 6, 75.0, 1, 5),
    ("study", "B"): (2, 1, 50.0, 0, 1),
    ("dose", "20"): (2, 1, 50.0, 0, 1),
    ("dose", "100"): (8, 6, 75.0, 1, 5),
    ("nominal time", "0"): (4, 4, 100.0, 1, 3),
    ("nominal time", "1"): (3, 1, 33.3, 0, 1),
    ("nominal time", "2"): (1, 1, 100.0, 0, 1),
    ("nominal time", "4"): (1, 0, 0.0, 0, 0),
    ("nominal time", "8"): (1, 1, 100.0, 0, 1),
}


def test_each_bql_record_has_its_position(write):
    records = assay_audit.check(write("data.csv", DATA), lloq=0.5).records
    expected = pd.read_csv("data.csv").query("AMT == 0").WHERE_IT_IS
    assert records.position.astype(object).fillna("").tolist() == expected.fillna("").tolist()


def test_word_csv_and_report_hold_the_numbers_of_the_json(write, run):
    write("data.csv", DATA)
    run("check data.csv --lloq '0.5 ng/mL' --summary s.docx --json r.json --report r.html")
    run("check data.csv --lloq '0.5 ng/mL' --summary s.csv")
    summary = json.loads(Path("r.json").read_text())["summary"]
    names = ("observations", "bql", "bql_percent", "excluded", "bql_in_fit")
    found = [((x["by"], x["group"]), tuple(map(x.get, names))) for x in summary["counts"]]
    assert found == list(TOTALS.items())
    word = docx.Document("s.docx")
    rows = [[cell.text for cell in row.cells] for each in word.tables[1:] for row in each.rows[1:]]
    counts = [list(map(str, each.values()))[1:] for each in summary["counts"]]
    assert rows[: len(counts)] == counts
    assert [int(each[2]) for each in rows[len(counts) :]] == [3, 1, 1, 1, 1]
    assert summary["methods"] in [each.text for each in word.paragraphs]
    assert "Of 10 observations, 7 (70.0%)" in summary["methods"]
    assert "Of 10 observations, 7 (70.0%)" in Path("r.html").read_text("utf-8")
    table = pd.read_csv("s.csv")
    assert table.bql.tolist() == [x["bql"] for x in summary["counts"] + summary["positions"]]
    assert table.group[1] == "'=A<b>"


def test_the_paragraph_claims_only_what_was_checked(write):
    text = assay_audit.check(write("data.csv", DATA)).summarised().methods
    assert "No intended limit was given" in text
    assert "could not be checked" in text
    assert not any(word in text for word in ("reproduced", "M3", "pass"))


@pytest.mark.parametrize("option", ["--summary s.pdf", "--baseline data.csv", "--junit data.csv"])
def test_a_wrong_output_is_refused_and_none_is_written(write, run, option):
    write("data.csv", DATA)
    assert run(f"check data.csv --json r.json {option}").exit_code == 2
    assert [each.name for each in Path().iterdir()] == ["data.csv"]


def test_a_baseline_shows_what_is_new_gone_and_unchanged(write, run):
    rows = "ID,TIME,DV,BLQ\n1,1,12,0\n1,4,{},0\n1,8,7,1\n1,9,{},0\n"
    write("data.csv", rows.format(0.25, 2))
    run("check data.csv --lloq 0.5 --json old.json")
    write("data.csv", rows.format(3, 0.1))
    done = run("check data.csv --lloq 0.5 --baseline old.json --json new.json --report r.html")
    found = json.loads(Path("new.json").read_text())["baseline"]
    assert [[x["rule"] for x in found[state]] for state in ("new", "gone", "unchanged")] == [
        ["quantified-below-limit"],
        ["bql-substituted"],
        ["status-conflict"],
    ]
    assert "1 new, 1 gone and 1 unchanged" in done.output


def test_every_stored_result_serves_as_a_baseline(write):
    stored = list((Path(__file__).parent / "stored").rglob("*.json"))
    assert stored
    for each in stored:
        found = assay_audit.check(write("data.csv", DATA), lloq=0.5, baseline=each).baseline
        assert len(found.gone) == len(json.loads(each.read_text("utf-8"))["findings"])


@pytest.mark.parametrize(("option", "status"), [("", 0), ("--fail-on warning", 1)])
def test_a_warning_fails_only_on_request(write, run, option, status):
    write("<a>.csv", "ID,TIME,DV\n1,1,12\n1,1,13\n1,8,<0.5\n")
    assert run(f"check '<a>.csv' --lloq 0.5 --junit j.xml {option}").exit_code == status
    root = ElementTree.parse("j.xml").getroot()
    failed = [x.get("name") for x in root.iter("testcase") if x.find("failure") is not None]
    assert (root[0].get("name"), failed) == ("<a>.csv", ["duplicate-record"] * status)


def test_init_tells_the_limits_of_several_files_apart(write, run):
    write("one.csv", "ID,TIME,DV,UNIT\n1,1,12,ng/mL\n1,8,<0.5,ng/mL\n")
    write("two.csv", "ID,TIME,DV,UNIT,ASSAY\n1,1,9,ng/mL,A\n1,8,<1,ng/mL,A\n2,8,<2,ng/mL,B\n")
    assert run("init one.csv two.csv").exit_code == 0
    text = Path("limits.csv").read_text()
    assert pd.read_csv("limits.csv").lloq.tolist() == [0.5, 1, 2]
    Path("limits.csv").write_text(text.replace("UNCONFIRMED", "report 7"))
    assert run("check --config assay-audit.toml").exit_code == 0
