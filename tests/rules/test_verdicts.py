"""From findings and gaps to each check's status and the verdict, with and without waivers."""

import pandas as pd
import pytest

from assay_audit import audit, check
from assay_audit.rules import RULES
from tests.studies import LIMITS, errors, simulate

LIMIT_RULES = ("common-limit", "wrong-scale", "wrong-unit", "wrong-limit")
LOW = "quantified-below-limit"


def statuses(result):
    return {each.rule: each.status for each in result.checks}


def waiver(rule, **scope):
    return {"rule": rule, "reason": "Agreed.", **scope}


def test_a_rule_passes_only_where_the_input_could_show_its_fault():
    result = check(pd.DataFrame({"ID": [1, 2], "DV": [2, 3]}), lloq=1)
    status = statuses(result)
    assert status[LOW] == status["bql-substituted"] == "passed"
    inapplicable = ("unit-unknown", "unit-incompatible", "limit-missing", "limit-unmapped")
    inapplicable += ("quantified-above-limit", "source-mismatch", "nonpositive-on-log-scale")
    assert {status[rule] for rule in (*inapplicable, "wrong-sd")} == {"not-applicable"}
    assert all((each.reason is None) == (each.status == "passed") for each in result.checks)
    assert result.verdicts == {"data": "pass"}


def test_rules_apply_where_some_records_have_a_limit():
    limits = pd.DataFrame({"assay": ["A", "B"], "lloq": [1, "none"], "uloq": [9, None]})
    frame = pd.DataFrame({"ASSAY": list("AAB"), "DV": [0.83, 12.5, 3], "UNIT": "ng/mL"})
    status = statuses(check(frame, limits=limits.assign(unit="ng/mL")))
    assert status[LOW] == status["quantified-above-limit"] == "failed"
    assert status["limit-conflict"] == status["limit-unmapped"] == "passed"


def test_a_rule_passes_if_it_applies_to_one_of_two_files(write):
    files = [write("a.csv", "ID,DV,LLOQ\n1,2,1\n"), write("b.csv", "ID,DV\n2,3\n")]
    assert statuses(check(files, lloq=1, unit="mg/L"))["limit-missing"] == "passed"


def test_a_warning_does_not_fail_an_error_rule():
    result = check(pd.DataFrame({"DV": [0.83, 2.25], "EVID": 0, "MDV": [1, 0]}), lloq=1)
    assert [(each.rule, each.severity) for each in result.findings] == [(LOW, "warning")]
    assert (result.verdict, statuses(result)[LOW]) == ("pass", "passed")


def test_an_excluded_record_hides_no_fault_in_the_others():
    frame = pd.DataFrame({"DV": [0.83, 0.84, 0.85], "EVID": 0, "MDV": [1, 0, 0]})
    result = check(frame, lloq=1)
    assert errors(result) == {LOW: [2, 3]}
    assert "Of these, 1 are excluded" in result.findings[0].message


def test_errors_come_first_and_waived_findings_last():
    frame = pd.DataFrame({"ID": [1, 1, 2, 3], "TIME": 1, "DV": ["2", "2", "0.83", "5..1"]})
    result = check(frame, lloq=1, waivers=[waiver(LOW)])
    assert [each.rule for each in result.findings] == ["value-unreadable", "duplicate-record", LOW]
    assert [each.subjects for each in result.findings] == [["3"], ["1"], ["2"]]
    assert all(each.remedy for each in result.findings)


def test_without_intended_limits_neither_data_nor_fit_passes():
    result = audit(simulate(1, subjects=6).table())
    assert result.verdicts == {"data": "incomplete", "fit": "incomplete"}


def test_a_fault_in_the_fit_leaves_the_data_passed():
    study = simulate(1, subjects=6)
    study.frame.loc[study.frame.BLQ == 1, "scored_at"] = 0.43
    assert audit(study.table(), limits=LIMITS).verdicts == {"data": "pass", "fit": "fail"}


def test_a_fit_that_cannot_be_checked_leaves_the_data_passed():
    table = simulate(1, subjects=6).table()
    table.loc[0, "IPRED"] = None
    assert audit(table, limits=LIMITS).verdicts == {"data": "pass", "fit": "incomplete"}


@pytest.mark.parametrize("scope", [{"file": "data.csv"}, {"rows": [2]}, {"subjects": ["1"]}])
def test_a_waiver_of_records_accepts_no_unchecked_rule(write, scope):
    waivers = [waiver(rule, **scope) for rule in LIMIT_RULES]
    assert check(write("data.csv", "ID,DV\n1,2\n"), waivers=waivers).verdict == "incomplete"


def test_a_waiver_by_subject_accepts_nothing_in_data_without_subjects():
    result = check(pd.DataFrame({"DV": [0.83]}), lloq=1, waivers=[waiver(LOW, subjects=["1"])])
    assert errors(result) == {LOW: [1]}


def test_a_waiver_holds_for_its_own_file(write, tmp_path):
    for study in ("one", "two"):
        (tmp_path / study).mkdir()
        write(f"{study}/pk.csv", f"ID,DV\n{study},0.83\n")
    result = check(
        ["one/pk.csv", "two/pk.csv"],
        lloq="1 mg/L",
        waivers=[waiver(LOW, file="two/pk.csv", count=1)],
    )
    assert [(each.file, each.waived) for each in result.findings] == [
        ("one/pk.csv", None),
        ("two/pk.csv", "Agreed."),
    ]


@pytest.mark.parametrize(
    ("scope", "outcome"),
    [
        ({}, "It accepted 2 records."),
        ({"rows": [9]}, "It matched nothing."),
        ({"count": 3}, "Not applied: it expects 3 records, and there are 2."),
        ({"count": 0, "rows": [1]}, "Not applied: it expects 0 records, and there is 1."),
    ],
)
def test_the_result_says_what_a_waiver_did(scope, outcome):
    result = check(pd.DataFrame({"DV": [0.83, 0.91]}), lloq=1, waivers=[waiver(LOW, **scope)])
    assert [each.outcome for each in result.waivers] == [outcome]


@pytest.mark.parametrize(
    ("scope", "waived"),
    [
        ({}, True),
        ({"count": 1, "file": "limits.csv"}, True),
        ({"rows": [3, 4]}, True),
        ({"rows": [3]}, False),
        ({"subjects": ["1"]}, False),
        ({"file": "data.csv"}, False),
    ],
)
def test_waiving_rows_of_the_limits_table(write, scope, waived):
    limits = write("limits.csv", "assay,lloq,unit\nA,1,mg/L\nB,2,mg/L\nC,3,mg/L\n")
    data = write("data.csv", "ID,ASSAY,DV\n1,A,5\n")
    (finding,) = check(data, limits=limits, waivers=[waiver("limit-unused", **scope)]).findings
    assert (finding.rows, bool(finding.waived)) == ([3, 4], waived)


def test_an_unused_row_is_reported_once_and_only_if_no_file_uses_it(write):
    limits = write("limits.csv", "assay,lloq,unit\nA,1,mg/L\nB,2,mg/L\nC,3,mg/L\n")
    files = [write(f"{assay}.csv", f"ID,ASSAY,DV\n{assay},{assay},5\n") for assay in "AB"]
    (finding,) = check(files, limits=limits).findings
    assert (finding.rule, finding.severity, finding.rows) == ("limit-unused", "warning", [4])


def test_a_fault_in_the_data_fails_the_data_and_has_its_remedy():
    result = check(pd.DataFrame({"DV": [0.83, 2.25], "UNIT": ["mg/L", ""]}), lloq="1 mg/L")
    assert result.verdicts == {"data": "fail"}
    remedies = {each.rule: each.remedy for each in result.findings}
    assert remedies[LOW] == RULES[LOW].remedy
    assert remedies["unit-unknown"].startswith("Fill in the unit")


def test_a_faithfully_scored_fault_of_the_data_fails_the_fit_too():
    study = simulate(1, subjects=6)
    study.frame.loc[study.frame.BLQ == 1, ["LLOQ", "scored_at"]] = 0.43
    assert audit(study.table(), limits=LIMITS).verdicts == {"data": "fail", "fit": "fail"}


def test_a_waiver_for_another_file_counts_no_record(write):
    limits = write("limits.csv", "assay,lloq,unit\nA,1,mg/L\nB,2,mg/L\n")
    waivers = [waiver("limit-unused", file="other.csv")]
    result = check(write("data.csv", "ID,ASSAY,DV\n1,A,5\n"), limits=limits, waivers=waivers)
    assert [each.outcome for each in result.waivers] == ["It matched nothing."]
    assert "assay 'B'" in result.findings[0].message


def test_an_unused_row_is_a_note_where_only_some_records_are_looked_at(write):
    limits = write("limits.csv", "assay,lloq,unit\nA,1,mg/L\nB,2,mg/L\n")
    write("one.csv", "ID,ASSAY,DV\n1,A,5\n2,B,5\n")
    write("two.csv", "ID,ASSAY,DV\n3,A,5\n")
    files = [{"path": "one.csv", "where": {"assay": "A"}}, {"path": "two.csv"}]
    (finding,) = check(files=files, limits=limits).findings
    assert (finding.rule, finding.severity) == ("limit-unused", "note")


def test_a_missing_limit_is_named_by_the_column_that_lacks_it():
    frame = pd.DataFrame({"DV": [None, 2], "CENS": [1, 0], "LLOQ": 1})
    assert check(frame, lloq=1).findings[0].message.startswith("DV holds no limit")
    frame = pd.DataFrame({"DV": [None, 2], "BLQ": [1, 0], "LLOQ": [None, 1]})
    assert check(frame, lloq=1).findings[0].message.startswith("LLOQ holds no limit")
