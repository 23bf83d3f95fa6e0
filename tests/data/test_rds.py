"""tibble.rds was saved by R: a tibble with a factor, a date, a local time and missing values."""

from pathlib import Path

import pytest
import rdata

import assay_audit
from assay_audit.data.formats import read_table

TIBBLE = Path(__file__).with_name("tibble.rds")


def test_each_kind_of_column_reads_as_r_prints_it():
    table = read_table(TIBBLE)
    cells = {name: [table[name][row] for row in range(3)] for name in table.columns}
    assert cells["ASSAY"] == ["Å", "Å", "B"]
    assert cells["DATE"] == ["2025-03-04", "", "2025-03-05"]
    assert (cells["AT"][0], cells["WT"]) == ("2025-03-04T23:30:00", ["70.5", "", "61"])
    findings = assay_audit.check(TIBBLE, lloq=0.5).findings
    assert [(each.rule, each.rows) for each in findings] == [("bql-substituted", [2])]


def test_another_object_and_a_cut_file_are_refused(tmp_path):
    rdata.write_rds(tmp_path / "list.rds", {"a": 1.0})
    (tmp_path / "cut.rds").write_bytes(TIBBLE.read_bytes()[:100])
    for name, cause in (("list", "no data frame"), ("cut", "cannot be read as")):
        with pytest.raises(assay_audit.InputError, match=cause):
            read_table(tmp_path / f"{name}.rds")
