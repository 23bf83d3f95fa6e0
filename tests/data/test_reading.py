"""What is read without options, what is asked about, and what raises nothing."""

import pandas as pd
import pytest

from assay_audit import InputError, check
from tests.studies import errors

LLOQ = {"lloq": "0.5 ng/mL"}


def checked(write, text, **options):
    return check(write("data.csv", text.replace(" / ", "\n") + "\n"), **options)


def ledger(result):
    return {str(each.fate): each.count for each in result.ledger}


def doubt(result):
    return next(each.reason for each in result.checks if each.rule == "input-unread")


def test_every_line_has_one_fate(write):
    lines = (
        "Study 7 /  / ID,TIME,EVID,MDV,DV,BLQ / ,h,,,ng/mL, / 1,0,1,1,,0 / 1,1,0,0,4.1,0"
        " / 1,2,0,1,3.3,0 / 1,3,2,1,,0 / 1,4,2,1,,1 / 1,5,0,1,,0 / ID,TIME,EVID,MDV,DV,BLQ"
        " / 2,1,0,0,5,0 / Mean,1,,,4.5, /  / Stored at -80 C,,,,,"
    )
    result = checked(write, lines, **LLOQ)
    assert result.verdict == "pass"
    assert ledger(result) == {
        "observation": 2,
        "excluded observation": 2,
        "dose": 1,
        "other event": 1,
        "no result": 1,
        "summary": 1,
        "header": 3,
        "title or note": 2,
        "empty": 2,
    }
    selected = ledger(checked(write, lines, where={"ID": "2"}, **LLOQ))
    assert (selected["observation"], selected["left out by --where"]) == (1, 7)


WIDE_LIMITS = pd.DataFrame({"analyte": ["Parent", "M1"], "lloq": [0.5, 2], "unit": "ng/mL"})


@pytest.mark.parametrize(
    "sheet",
    [
        "ID,Time,Parent,M1 / 1,1,9.1,<2 / 1,8,<0.5,1",
        "ID,Time,Parent (ng/mL),M1 (pg/mL) / 1,1,9.1,BLQ / 1,8,BLQ,1000",
        "ID,Time,Remark,Parent,Remark,M1 / 1,1,,9.1,<,2 / 1,8,<,0.5,,1",
        "ID,Time,Parent,Code,M1,Code / 1,1,9.1,,2,U / 1,8,0.5,U,1,",
        "ID,Time,Parent,M1,Parent_BLQ,M1_BLQ / 1,1,9.1,,0,1 / 1,8,,1,1,0",
        "ID,Time,Parent,Unit,LLOQ,M1,Unit,LLOQ"
        " / 1,1,9.1,ng/mL,0.5,BLQ,pg/mL,2000 / 1,8,BLQ,ng/mL,0.5,1000,pg/mL,2000",
    ],
)
def test_each_column_of_a_wide_sheet_has_its_own(write, sheet):
    result = checked(write, sheet, limits=WIDE_LIMITS)
    assert (result.counts.observations, result.counts.bql) == (4, 2)
    assert errors(result) == {"bql-substituted": [3]}
    assert result.records["findings"].tolist() == ["", "", "", "bql-substituted"]
    assert ledger(result) == {"observation": 2, "header": 1}


def test_a_row_of_limits_under_the_header(write):
    sheet = "ID,Parent,M1 / LLOQ,0.5,4 / 1,9.1,BLQ / 2,BLQ,7"
    assert errors(checked(write, sheet, limits=WIDE_LIMITS)) == {"wrong-limit": [3, 4]}


@pytest.mark.parametrize(
    ("sheet", "role", "labels"),
    [
        ("Time,101,102,103 / 1,9,8,7 / 8,BLQ,0.6,BLQ", "subject", ["101", "102", "103"]),
        ("Subject,Predose,1 h,8 h / 1,BLQ,8,1 / 2,BLQ,7,BLQ", "time", ["Predose", "1 h", "8 h"]),
    ],
)
def test_columns_of_subjects_or_of_times(write, sheet, role, labels):
    result = checked(write, sheet, **LLOQ)
    assert (result.verdict, result.counts.observations) == ("pass", 6)
    assert result.readings[0].roles[role] == "column"


def test_map_names_the_columns_to_check(write):
    sheet = "ID,Parent,M1,Urea / 1,9.1,3,<1 / 2,0.7,1,4"
    result = checked(write, sheet, limits=WIDE_LIMITS, map={"value": ["Parent", "M1"]})
    assert errors(result) == {"bql-substituted": [3]}
    assert "The results in 'Urea' were left aside, as --map asks." in result.assumptions


@pytest.mark.parametrize(
    ("sheet", "named", "settled_by"),
    [
        ("ID,EVID,DV,MET / 1,0,5,<2 / 1,0,4,3", "'MET' (<2, 3)", {"value": "DV"}),
        ("ID,DV,BLQ,BLQ_CODE / 1,5,0,0 / 1,4,0,2", "'BLQ_CODE'", {"status": "BLQ"}),
        ("ID,DV,UNIT,Lab unit / 1,5,ng/mL,pg/mL", "another unit", {"unit": "UNIT"}),
        ("ID,DV,LLOQ,Run LLOQ / 1,5,0.5,2", "another limit", {"limit": "LLOQ"}),
        ("ID,DV,MDL / 1,5,2", "another limit", {"limit": ""}),
        ("ID,DV,Text / 1,0.5,set to LLOQ as BQL / 1,7,", "a BQL word", {"status": ""}),
        ("ID,PARAM,AVAL,AVALU / 1,Drug (pg/mL),5,ng/mL", "'PARAM'", {"unit": "AVALU"}),
    ],
)
def test_a_column_that_could_change_the_verdict_is_asked_about(write, sheet, named, settled_by):
    result = checked(write, sheet, **LLOQ)
    assert result.verdict == "incomplete"
    assert named in doubt(result)
    assert checked(write, sheet, map=settled_by, **LLOQ).verdict == "pass"


@pytest.mark.parametrize(
    "sheet",
    [
        "ID,DV,AGEGR / 1,5,<65 / 2,BLQ,>=65",
        "ID,DV,Stratum / 1,5,<65 / 1,3,<65 / 2,BLQ,65-80 / 2,9,65-80",
        "ID,DV,CRP / 1,5,<3 / 1,2,<3 / 2,BLQ,7.1 / 2,4,7.1",
        "ID,DV,CREAT,CREAT_UNIT,Fed / 1,5,1.1,mg/dL,Yes / 2,BLQ,0.9,mg/dL,No",
        "ID,DV,LOD,Licence / 1,5,0.1,1 / 2,BLQ,0.1,0",
        "ID,DV,LLOQ,LNLLOQ / 1,5,0.5,-0.6931 / 2,BLQ,0.5,-0.6931",
        "ID,DV,Category / 1,5,not BLQ / 2,,BLQ",
        "ID,DV,Detected / 1,5,Y / 2,,N",
    ],
)
def test_other_columns_raise_nothing(write, sheet):
    result = checked(write, sheet, **LLOQ)
    assert (result.verdict, result.findings, result.counts.bql) == ("pass", [], 1)


@pytest.mark.parametrize(
    "sheet",
    [
        "ID,DV,Measured in / 1,5,pg/mL",
        "ID,conc_pg_ml / 1,5",
        "ID,DV,LLOQ (pg/mL) / 1,5,500",
        "Concentrations in pg/mL / ID,DV / 1,5",
        "ID,DVID,DV / 1,Drug (pg/mL),5",
    ],
)
def test_the_unit_is_found_wherever_it_stands(write, sheet):
    assert errors(checked(write, sheet, **LLOQ)).keys() == {"quantified-below-limit"}


@pytest.mark.parametrize(
    ("sheet", "scale"),
    [
        ("ID,lnConc / 1,2", "log"),
        ("ID,Conc (log10) / 1,2", "log10"),
        ("ID,DV,DVOR / 1,2,100 / 1,1,10 / 1,3,1000", "log10"),
        ("ID,Conc,Logger / 1,2,4", "linear"),
    ],
)
def test_the_scale_that_a_name_or_a_twin_shows(write, sheet, scale):
    assert checked(write, sheet).readings[0].scale == scale


def test_logarithmic_and_linear_units_side_by_side(write):
    header = "MBTESTCD,MBORRES,MBORRESU,MBSTRESC,MBSTRESN,MBSTRESU"
    logged = "RNA,20000,copies/mL,4.301,4.301,log10 copies/mL"
    logged += " / RNA,<50,copies/mL,<1.699,,log10 copies/mL"
    for more in ("", " / RNA,300,copies/mL,300,300,copies/mL"):
        result = checked(write, f"{header} / {logged}{more}", lloq="50 copies/mL")
        assert (result.verdict, result.findings) == ("pass", [])
        assert result.records["value"][0] == pytest.approx(20000, rel=1e-3)


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("ID,Alpha,Beta / 1,2.5,31.5 / 2,0.7,12.25", r"'Alpha' \(2.5, 0.7\) and 'Beta'"),
        ("Well,Storm,Rain / A,1,20 / B,7,BLANK", "no column is known"),
        ("101,1,0.25 / 101,2,BLQ / 101,3,4", "look like a record"),
        ("ID,logConc / 1,2", "leave the scale"),
        ("ID,Time,Conc,ID,Time,Conc / 1,1,5,2,1,0.25", "side by side"),
    ],
)
def test_questions(write, sheet, message):
    with pytest.raises(InputError, match=message):
        checked(write, sheet, **LLOQ)


def test_a_blank_key_takes_the_general_row_where_no_other_differs(write):
    limits = pd.DataFrame({"assay": ["", "B"], "lloq": 0.5, "unit": "ng/mL"})
    assert checked(write, "ID,Assay,DV / 1,,5 / 2,B,4", limits=limits).verdict == "pass"


def test_a_file_with_an_empty_column_and_no_results_gets_a_message(write):
    with pytest.raises(InputError, match="no column is known to hold the results"):
        check(write("data.csv", "Name,Other\nfirst,\nsecond,\n"))
