"""`fix` on data alone, and on the data of nlmixr2 and Monolix."""

import json
from pathlib import Path

import pandas as pd
import pytest

import assay_audit

LIMITS = "assay,lloq,unit\nA,0.5,ng/mL\nB,2,ng/mL\n"


@pytest.fixture
def fixed(write):
    def fixed(text, encoding="utf-8", **options):
        write("limits.csv", LIMITS)
        Path("data.csv").write_bytes(text.encode(encoding))
        options = {"limits": "limits.csv"} | options
        result = assay_audit.fix("data.csv", into="out", **options)
        assay_audit.fix("out/data.csv", into="again", **options)
        assert Path("again/data.csv").read_bytes() == Path("out/data.csv").read_bytes()
        return result.verdict, Path("out/data.csv").read_bytes().decode(encoding)

    return fixed


def test_text_keeps_its_style(fixed):
    start = 'Subject;Time;Assay;Conc;Note\r\n1;1;A;12,50;"a;ü"\r\n'
    given = f"{start}1;8;A;0,25;\r\n1;9;A;<2;\r\n2;1;B;9,10;\r\n2;8;B;<2;"
    right = f"{start}1;8;A;<0,5;\r\n1;9;A;<0,5;\r\n2;1;B;9,10;\r\n2;8;B;<2;"
    assert fixed(given, "cp1252") == ("pass", right)
    assert pd.read_csv("out/changes.csv").to_numpy().tolist() == [
        [3, "Conc", "0,25", "<0,5", "bql-substituted"],
        [4, "Conc", "<2", "<0,5", "common-limit"],
    ]


def test_an_event_file_gets_a_flag(fixed):
    given = "ID,TIME,AMT,DV,ASSAY\n1,0,100,.,A\n1,1,0,12,A\n1,8,0,0.3536,A\n1,9,0,0,A\n"
    right = "ID,TIME,AMT,DV,ASSAY,BLQ\n1,0,100,.,A,0\n1,1,0,12,A,0\n1,8,0,.,A,1\n1,9,0,.,A,1\n"
    assert fixed(given) == ("pass", right)


def test_two_limits_that_disagree_are_left_without_a_limits_table(fixed):
    given = "ID,TIME,DV,CENS,LLOQ\n1,1,12,0,0.5\n1,8,2,1,0.5\n"
    assert fixed(given, limits=None) == ("fail", given)


def test_a_workbook_comes_out_as_csv_unless_a_sheet_would_be_lost(write):
    write("limits.csv", LIMITS)
    frame = pd.DataFrame({"Subject": [1, 1], "Time": [1, 8], "Assay": "A", "Conc": [12, 0.25]})
    with pd.ExcelWriter("data.xlsx") as book:
        for name in ("PC", "PC part 2"):
            frame.to_excel(book, sheet_name=name, index=False)
    with pytest.raises(assay_audit.InputError, match="would lose what was not read"):
        assay_audit.fix("data.xlsx", into="out", limits="limits.csv")
    assert not Path("out").exists()
    result = assay_audit.fix("data.xlsx", into="out", limits="limits.csv", sheet="PC")
    assert (result.verdict, pd.read_csv("out/data.csv").Conc.tolist()) == ("pass", ["12", "<0.5"])


def test_the_command_gives_the_status_and_json_of_its_output(write, run):
    write("data.csv", "ID,TIME,DV,BLQ\n1,1,12,0\n1,4,0.25,0\n1,8,7,1\n")
    done = run("fix data.csv --lloq 0.5 --into out --json result.json")
    findings = json.loads(Path("result.json").read_text())["findings"]
    errors = [(x["rule"], x["rows"]) for x in findings if x["severity"] == "error"]
    assert (done.exit_code, errors) == (1, [("status-conflict", [4])])


@pytest.mark.parametrize("fault", ["half-lloq", "max-lloq", "wrong-unit"])
def test_an_nlmixr2_fit_gets_the_data_of_the_right_one(corpus, fault, tmp_path):
    faulty, right = (corpus / "fits" / f"nlmixr2-focei-{each}" for each in (fault, "correct"))
    result = assay_audit.fix(faulty, into=tmp_path, limits=faulty / "assay_limits.csv")
    assert result.verdict == "pass"
    assert (tmp_path / "data.csv").read_bytes() == (right / "data.csv").read_bytes()


def test_a_monolix_project_declares_its_new_column(write):
    rows = "".join(f"{x},0,100,.\n{x},1,.,4.{x}\n{x},24,.,0.25\n" for x in (1, 2, 3))
    write("data.csv", f"ID,TIME,AMT,Y\n{rows}")
    write("run.mlxtran", PROJECT)
    result = assay_audit.fix("run.mlxtran", into="out", lloq=0.5)
    assert (result.verdict, result.fit.bql_method, result.counts.bql) == ("pass", "M3", 3)
    assert pd.read_csv("out/data.csv").iloc[2].tolist() == [1, 24, ".", "0.5", 1]
    project = Path("out/run.mlxtran").read_text()
    assert "header = {ID, TIME, AMT, Y, CENS}" in project
    assert "CENS = {use=censored}" in project


PROJECT = """
<DATAFILE>
[FILEINFO]
file = 'data.csv'
delimiter = comma
header = {ID, TIME, AMT, Y}
[CONTENT]
ID = {use=identifier}
TIME = {use=time}
AMT = {use=amount}
Y = {use=observation, name=Y, type=continuous}
<MODEL>
[INDIVIDUAL]
input = {V_pop, Cl_pop, omega_Cl}
DEFINITION:
V = {distribution=logNormal, typical=V_pop, no-variability}
Cl = {distribution=logNormal, typical=Cl_pop, sd=omega_Cl}
[LONGITUDINAL]
input = {a}
file = 'lib:bolus_1cpt_VCl.txt'
DEFINITION:
Y = {distribution=normal, prediction=Cc, errorModel=constant(a)}
<FIT>
data = Y
model = Y
<PARAMETER>
V_pop = {value=20, method=MLE}
Cl_pop = {value=3, method=MLE}
omega_Cl = {value=0.3, method=MLE}
a = {value=0.3, method=MLE}
"""
