"""Data against the laboratory's results."""

import pandas as pd
import pytest

from assay_audit import check
from tests.rules.cases import SUBSTITUTED, found

MISMATCH = "source-mismatch"
AGAIN = {"limits": pd.DataFrame({"lloq": [1], "analysis_lloq": 4, "unit": "ng/mL"}), "lloq": None}
NOTE = {"common-limit note": [2]}


@pytest.fixture
def compare(write):
    """Check results, parted by blanks, against the laboratory's for the same subjects."""

    def table(name, header, cells):
        rows = (f"{n},ng/mL,{cell}" for n, cell in enumerate(cells.split(), 1))
        return write(name, "\n".join([f"ID,UNIT,{header}", *rows, ""]))

    def compare(ours, theirs, header="DV", **options):
        data, source = table("data.csv", header, ours), table("lab.csv", header, theirs)
        return check(data, source=source, key="subject", **{"lloq": "1 ng/mL", **options})

    return compare


@pytest.mark.parametrize(
    ("ours", "theirs", "options", "expected"),
    [
        ("12.3 45.678", "12.345 45.7", {}, {}),
        ("12.4 45.678", "12.345 45.678", {}, {MISMATCH: [2]}),
        ("BLQ 5", "2.5 5", {}, {MISMATCH: [2]}),
        ("BLQ 5", "0.7 5", {}, {MISMATCH: [2]}),
        ("60 5", ">50 5", {}, {MISMATCH: [2]}),
        ("0.83 2.25", "<1 2.25", {}, {MISMATCH: [2]}),
        ("BLQ 5", "<0.5 5", {}, {MISMATCH: [2]}),
        ("<4 5", "2.5 5", AGAIN, NOTE),
        ("<4 5", "<1 5", AGAIN, NOTE),
        ("<4 5", "4 5", AGAIN, NOTE | {MISMATCH: [2]}),
        ("<4 5", "<8 5", AGAIN, NOTE | {MISMATCH: [2]}),
        ("1.5 5", "<3 5", {}, {SUBSTITUTED: [2]}),
        ("1 5", "BLQ 5", {}, {SUBSTITUTED: [2]}),
        ("5,A 6,A 7,", "5,a 6,B 7,B", {"header": "DV,ASSAY"}, {MISMATCH: [3]}),
    ],
)
def test_differences(compare, ours, theirs, options, expected):
    result = compare(ours, theirs, **options)
    assert found(result) == expected
    assert result.verdict == ("fail" if {MISMATCH, SUBSTITUTED} & set(expected) else "pass")


def test_an_unreadable_source_result_is_not_passed(compare):
    result = compare("5 6", "5 6..1")
    assert (result.verdict, result.findings) == ("incomplete", [])


def test_a_source_in_an_unlike_unit_is_not_passed(write):
    source = write("lab.csv", "ID,DV,UNIT\n1,5,IU/mL\n")
    data = write("data.csv", "ID,DV,UNIT\n1,5,ng/mL\n")
    assert check(data, source=source, key="subject", lloq="1 ng/mL").verdict == "incomplete"


def test_the_message_quotes_both_results(compare):
    (finding,) = compare("5 2.5 7", "5 <1 BLQ").findings
    assert "line 3 has '2.5' ng/mL, and line 3 of the source a BQL result" in finding.message


def test_a_lost_result_is_reported_once_and_only_if_no_file_has_it(write):
    source = write("lab.csv", "ID,DV\n1,BLQ\n2,BLQ\n3,BLQ\n")
    files = [write(f"{n}.csv", f"ID,DV\n{n},BLQ\n") for n in (1, 2)]
    (lost,) = check(files, source=source, key="subject", lloq="1 ng/mL", unit="ng/mL").findings
    assert (lost.file, lost.rows, lost.subjects) == ("lab.csv", [4], ["3"])


def test_each_file_is_held_against_its_own_source(write):
    for study in "ab":
        write(f"{study}.csv", f"ID,DV\n{study}1,BLQ\n")
    write("lab-a.csv", "ID,DV\na1,BLQ\n")
    write("lab-b.csv", "ID,DV\nb2,BLQ\nb1,BLQ\n")
    files = [{"path": f"{study}.csv", "source": f"lab-{study}.csv"} for study in "ab"]
    (lost,) = check(files=files, key="subject", lloq="1 ng/mL", unit="ng/mL").findings
    assert (lost.file, lost.rows) == ("lab-b.csv", [2])


def test_a_record_whose_status_differs_has_been_compared(compare):
    waivers = [{"rule": MISMATCH, "reason": "Assayed again.", "rows": [2]}]
    assert compare("2.5 5", "<1 5", waivers=waivers).verdict == "pass"
