"""Several sources, codes, and the account of each source's results."""

from dataclasses import asdict

import pytest

from assay_audit import InputError, check
from tests.studies import errors

POOLED = """
    STUDY,ID,TIME,CMT,EVID,MDV,DV,BLQ
    101,1,0,1,1,1,,0
    101,1,1,2,0,0,50,0
    101,1,2,2,0,1,31,0
    101,1,24,2,0,0,,1
    102,1,1,2,0,0,70,0
    102,1,24,2,0,0,,1
    """
SDTM = """
    STUDYID,SUBJID,PCTPTNUM,PCTESTCD,PCSTRESC,PCSTRESN,PCSTRESU
    ABC-101,1,1,ABC,50,50,ng/mL
    ABC-101,1,2,ABC,31,31,ng/mL
    ABC-101,1,24,ABC,<1,,ng/mL
    ABC-101,1,1,MET,4,4,ng/mL
    ABC-101,1,2,MET,3,3,ng/mL
    """
CONFIG = """
    limits = "limits.csv"
    unit = "ng/mL"
    key = ["subject", "time"]
    files = [{ path = "pooled.csv" }]
    codes = { CMT = { 2 = "ABC" } }

    [[source]]
    path = "pc.csv"

    [[source]]
    path = "lab.csv"
    unit = "ug/mL"
    constants = { study = "ABC-102" }
    """


@pytest.fixture
def pooled(write):
    write("pooled.csv", POOLED)
    write("pc.csv", SDTM)
    write("limits.csv", "study,analyte,lloq,unit\nABC-101,ABC,1,ng/mL\nABC-102,ABC,2,ng/mL\n")

    def pooled(more="", **options):
        write("lab.csv", f"Subject,Time,Result\nS-01,1,0.07\nS-01,24,<0.002\n{more}")
        return check(config=write("c.toml", CONFIG), **options)

    return pooled


def test_a_pooled_file_against_its_sources_as_they_came(pooled):
    result = pooled()
    assert (result.verdict, result.findings) == ("pass", [])
    assert result.records["intended_limit"].tolist() == [1, 1, 1, 2, 2]
    not_held = [{"role": "analyte", "label": "MET", "results": 2}]
    assert [list(asdict(each).values()) for each in result.sources] == [
        ["pc.csv", 5, 2, 1, 0, not_held],
        ["lab.csv", 2, 2, 0, 0, []],
    ]
    assert {each.file for each in result.ledger} == {"pooled.csv", "pc.csv", "lab.csv"}


def test_a_lost_subject_is_an_error(pooled):
    result = pooled("S-02,1,0.09\nS-02,24,<0.002\n")
    assert errors(result) == {"source-mismatch": [4]}
    assert result.sources[1].lost == 2


def test_what_where_leaves_out_is_not_lost(pooled):
    result = pooled(where={"TIME": "1", "CMT": "ABC"})
    assert (result.verdict, result.sources[0].excluded) == ("pass", 2)


def test_a_source_that_matches_nothing_is_not_passed(write):
    data, other = write("data.csv", "ID,DV\n1,5\n"), write("other.csv", "ID,DV\n9,5\n")
    result = check(data, source=[write("lab.csv", "ID,DV\n1,5\n"), other], key="ID", lloq=1)
    assert (result.verdict, result.findings) == ("incomplete", [])


def test_an_unread_row_of_a_source_is_not_passed(write):
    source = write("lab.csv", "ID,DV,Matrix\n1,5,plasma\n2,,7.5\n")
    result = check(write("data.csv", "ID,DV\n1,5\n"), source=source, key="ID", lloq=1)
    assert result.verdict == "incomplete"


def test_a_number_that_two_labels_share_matches_neither(write):
    limits = write("limits.csv", "assay,lloq\nLCMS-1,1\nELISA-1,5\n")
    assert errors(check(write("data.csv", "Assay,DV\n1,7\n"), limits=limits)) == {
        "limit-unmapped": [2]
    }


def test_a_waiver_that_could_name_two_files_is_refused(write, tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        write(f"{folder}/data.csv", "ID,DV\n1,0.5\n")
    waivers = [{"rule": "bql-substituted", "reason": "Planned.", "file": "data.csv"}]
    with pytest.raises(InputError, match=r"may be a/data\.csv or b/data\.csv"):
        check(["a/data.csv", "b/data.csv"], lloq=1, waivers=waivers)
    assert check("a/data.csv", lloq=1, waivers=waivers).verdict == "pass"
