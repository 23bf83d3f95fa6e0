"""The laboratory's source, pooled files, and waivers."""

import pandas as pd
import pytest

from assay_audit import InputError, check
from tests.studies import errors

SOURCE = """
    Subject,Time,Assay,Result (ng/mL)
    01,1.0,A,1250
    01,24.0,A,<100
    02,1.0,B,2500
    02,24.0,B,<400
    02,48.0,B,<400
    """
LIMITS = "assay,lloq,unit\nA,100,ng/mL\nB,400,ng/mL\n"


def reconciled(write, data):
    files = {"limits": write("limits.csv", LIMITS), "source": write("lab.csv", SOURCE)}
    return check(write("data.csv", data), key=["subject", "time"], unit="mg/L", **files)


def test_the_source_supplies_the_assay(write):
    result = reconciled(write, "ID,TIME,DV,BLQ\n1,1,1.25,0\n1,24,,1\n2,1,2.5,0\n2,24,,1\n2,48,,1\n")
    assert (result.verdict, result.findings) == ("pass", [])
    assert result.records["intended_limit"].tolist() == [0.1, 0.1, 0.4, 0.4, 0.4]


def test_the_source_proves_substituted_changed_and_lost_results(write):
    result = reconciled(write, "ID,TIME,DV\n1,1,1.25\n1,24,0.1\n2,1,2.6\n2,24,0.55\n")
    assert errors(result) == {"bql-substituted": [3], "source-mismatch": [4, 5]}
    (lost,) = (each for each in result.findings if each.severity == "warning")
    assert (lost.rule, lost.file, lost.rows) == ("source-mismatch", "lab.csv", [6])


def test_the_source_has_another_limit(write):
    files = {"source": write("lab.csv", SOURCE), "key": ["subject", "time"], "lloq": "100 ng/mL"}
    data = write("data.csv", "ID,TIME,DV\n1,24,BLQ\n2,24,BLQ\n1,1,1250\n2,1,2500\n")
    assert errors(check(data, **files)) == {"source-mismatch": [3]}


def test_one_bare_limit_is_refused_for_two_units(write):
    files = [write(f"{n}.csv", f"ID,DV,UNIT\n1,5,{u}\n") for n, u in enumerate(("ng/mL", "mg/L"))]
    with pytest.raises(InputError, match="it has no unit"):
        check(files, lloq=0.1)


def test_a_record_that_the_source_lacks_is_not_passed(write):
    result = reconciled(write, "ID,TIME,DV,ASSAY\n1,1,1.25,A\n2,1,2.5,B\n3,1,2,B\n")
    assert result.verdict == "incomplete"


def test_keys_must_tell_results_apart(write):
    with pytest.raises(InputError, match="same subject as line 2"):
        check(write("data.csv", "ID,DV\n1,2\n"), source=write("lab.csv", SOURCE), key="subject")


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ("5,ng/mL", []),
        ("0.005,mg/L", [("wrong-unit", "note")]),
        ("5,mg/L", [("wrong-unit", "error")]),
        ("2,ng/mL", [("limit-conflict", "warning")]),
        ("5,nM", [("unit-incompatible", "error")]),
    ],
)
def test_one_assay_in_two_studies(write, second, expected):
    one = write("one.csv", "ID,ASSAY,DV,LLOQ,UNIT\n1,A,BLQ,5,ng/mL\n")
    result = check([one, write("two.csv", f"ID,ASSAY,DV,LLOQ,UNIT\n1,A,BLQ,{second}\n")])
    assert [(each.rule, each.severity) for each in result.findings] == expected
    assert (result.counts.subjects, result.records["file"].tolist()) == (2, ["one.csv", "two.csv"])


def test_frames_are_told_apart():
    frames = [pd.DataFrame({"ASSAY": "A", "DV": values}) for values in ([0.5, 3], [3.0, 4])]
    result = check(frames, limits=pd.DataFrame({"assay": ["A", "B"], "lloq": 1}))
    assert [each.file for each in result.findings] == ["DataFrame (1)", "DataFrame (limits)"]
    assert result.records["findings"].tolist() == ["bql-substituted", "", "", ""]


def test_files_with_settings_of_their_own(write):
    write("limits.csv", LIMITS)
    write("one.csv", "ID,ASSAY,DV,UNIT\n1,A,50,ng/mL\n1,A,500,ng/mL\n")
    write("two.csv", "ID,LEVEL\n1,-1.6094\n1,1\n")
    config = """
        limits = "limits.csv"
        [[files]]
        path = "one.csv"
        [[files]]
        path = "two.csv"
        unit = "mg/L"
        scale = "log"
        map = { value = "LEVEL" }
        constants = { assay = "B" }
        """
    result = check(config=write("study.toml", config))
    assert [(each.file, each.rule, each.rows) for each in result.findings] == [
        ("one.csv", "bql-substituted", [2]),
        ("two.csv", "bql-substituted", [2]),
    ]


@pytest.mark.parametrize(
    ("scope", "remaining"),
    [
        ({}, []),
        ({"count": 2}, []),
        ({"count": 1}, [2, 3]),
        ({"rows": [2]}, [3]),
        ({"subjects": ["2"]}, [2]),
        ({"file": "data.csv"}, []),
        ({"file": "other.csv"}, [2, 3]),
    ],
)
def test_waivers(write, scope, remaining):
    waiver = {"rule": "quantified-below-limit", "reason": "Agreed.", **scope}
    result = check(write("data.csv", "ID,DV\n1,0.91\n2,0.82\n"), lloq=1, waivers=[waiver])
    assert errors(result).get("quantified-below-limit", []) == remaining
    assert result.verdict == ("fail" if remaining else "pass")
    assert sorted(row for each in result.findings for row in each.rows) == [2, 3]


def test_a_check_that_cannot_run_may_be_waived(write):
    rules = ("common-limit", "wrong-scale", "wrong-unit", "wrong-limit")
    waivers = [{"rule": rule, "reason": "The laboratory's report is lost."} for rule in rules]
    data = write("data.csv", "ID,DV\n1,2\n")
    assert check(data, waivers=waivers).verdict == "pass"
    assert check(data, waivers=waivers[1:]).verdict == "incomplete"
    assert check(data, waivers=[{**each, "count": 0} for each in waivers]).verdict == "incomplete"
