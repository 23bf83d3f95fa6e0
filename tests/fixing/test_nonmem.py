"""`fix` on NONMEM runs: planted mistakes, conversions, and what it must leave alone."""

import csv
from dataclasses import replace

import numpy as np
import pytest

import assay_audit
from tests.fits.nonmem.studies import IDIOMS, errors, flag, lines, results, samples
from tests.fits.nonmem.test_idioms import PLAIN, PLANTED

METHODS = ("M1", "M3", "M4", "M5", "M6", "M7", "M7+")
CONVERSIONS = [
    *((idiom, method) for idiom in ("limit column", "CENS") for method in METHODS),
    *(("LIKE with indicators", method) for method in ("M4", "M6", "M7+")),
    *((idiom, "M5") for idiom in ("constants, logged", "by value", "misleading names")),
    *(("-2LL", method) for method in ("M1", "M4", "M5")),
]


def fixed(path, into, **options):
    limits = next(each for each in path.parents if (each / "limits.csv").exists()) / "limits.csv"
    return assay_audit.fix(path, into=into, limits=limits, **options)


def changes(folder):
    with (folder / "changes.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def assert_right_and_stable(model, result, folder):
    assert (result.verdict, errors(result)) == ("pass", [])
    expected = sum(objective for _, objective in results(model.logged))
    assert result.likelihood.reproduced == pytest.approx(expected, abs=1e-2)
    fixed(folder / "run.mod", folder / "again")
    assert (changes(folder / "again"), (folder / "again" / "changes.diff").read_text()) == ([], "")


@pytest.mark.parametrize(("idiom", "right", "wrong"), [each[:3] for each in PLANTED])
def test_a_planted_mistake_is_fixed_to_the_right_likelihood(idiom, right, wrong, tmp_path):
    model = IDIOMS[idiom]
    path = model.write(tmp_path, model.text.replace(right, wrong, 1))
    assert_right_and_stable(model, fixed(path, tmp_path / "out"), tmp_path / "out")


@pytest.mark.parametrize(("idiom", "method"), CONVERSIONS)
def test_each_conversion_is_its_method_and_leads_back_to_m3(idiom, method, tmp_path):
    model = IDIOMS[idiom]
    path, there, back = model.write(tmp_path), tmp_path / "there", tmp_path / "back"
    if model.logged and method in ("M4", "M7", "M7+"):
        with pytest.raises(assay_audit.InputError, match="not defined on the log scale"):
            fixed(path, there, method=method)
        assert not there.exists()
        return
    result = fixed(path, there, method=method)
    assert (result.verdict, result.fit.bql_method) == ("pass", method)
    assert_right_and_stable(model, fixed(there / "run.mod", back, method="M3"), back)


@pytest.mark.parametrize(
    "model",
    [
        replace(PLAIN, mdv=flag),
        replace(PLAIN, filters="IGNORE=(ID.EQ.99, BLQ.EQ.1)"),
        replace(PLAIN, filters="ACCEPT=(BLQ.EQ.0)"),
        replace(PLAIN, columns={}, stand_in=lambda sample: sample.limit / 2),
        replace(PLAIN, columns={}, stand_in=lambda sample: 0),
        replace(PLAIN, error="E = F*EPS(1)\nY = F + E + EPS(2)", sigma=(0.09, 0.0004), mdv=flag),
        replace(PLAIN, error="Y = F*EXP(EPS(1)) + EPS(2)", sigma=(0.09, 0.0004), mdv=flag),
    ],
)
def test_a_run_without_censoring_gets_it_with_its_own_sd(model, tmp_path):
    path = model.write(tmp_path, model.text.replace(" LAPLACE", ""))
    result = fixed(path, tmp_path / "out", method="M3")
    assert_right_and_stable(model, result, tmp_path / "out")


def test_comments_and_line_ends_survive_and_inputs_stay(tmp_path):
    model = replace(PLAIN, stand_in=lambda sample: sample.limit / 2)
    text = model.text.replace("$ERROR", "$ERROR ; µ as before").replace("EPS(1)", "EPS(1) ; mine")
    path = model.write(tmp_path)
    path.write_bytes(before := text.replace("\n", "\r\n").encode("cp1252"))
    fixed(path, tmp_path / "out")
    after = (tmp_path / "out" / "run.mod").read_bytes()
    assert path.read_bytes() == before
    assert set(before.split(b"\r\n")) <= set(after.split(b"\r\n"))
    assert after.count(b"\n") == after.count(b"\r\n")
    assert "+  F_FLAG = 1\n" in (tmp_path / "out" / "changes.diff").read_text("utf-8")
    found = [(int(x["row"]), x["column"], float(x["new"])) for x in changes(tmp_path / "out")]
    assert found == [(each.line, "DV", each.limit) for each in samples() if each.bql]


def test_no_file_is_overwritten(tmp_path):
    path = PLAIN.write(tmp_path)
    before = {each: each.read_bytes() for each in tmp_path.iterdir()}
    with pytest.raises(assay_audit.InputError, match="would be overwritten"):
        fixed(path, tmp_path)
    assert {each: each.read_bytes() for each in tmp_path.iterdir()} == before


def test_a_conflict_of_flag_and_value_is_listed_and_left(tmp_path):
    model = IDIOMS["limit column"]
    model = replace(model, columns=model.columns | {"BLQ": lambda s: s.bql or s.line == 3})
    model = replace(model, stand_in=lambda sample: sample.limit)
    result = fixed(model.write(tmp_path), tmp_path / "out")
    assert [(each.rule, each.rows) for each in errors(result)] == [("status-conflict", [3])]
    assert changes(tmp_path / "out") == []


def test_a_suggested_line_keeps_m4(tmp_path):
    model = IDIOMS["limit column"]
    text = model.text.replace("Y = CUMD", "P0 = PHI(-IPRED/W)\nY = (CUMD - P0)/(1 + P0)")
    (finding,) = errors(model.audit(tmp_path, text))
    assert (finding.rows, finding.code.corrected) == (lines(flag), None)
    result = fixed(tmp_path / "run.mod", tmp_path / "out")
    assert (result.verdict, result.fit.bql_method) == ("pass", "M4")
    assert np.isfinite(result.likelihood.reproduced)


def test_new_items_stand_before_a_remark_with_blanks(tmp_path):
    model = replace(PLAIN, filters="IGNORE=(BLQ.EQ.1)", columns={"BLQ": flag})
    path, data = model.write(tmp_path), tmp_path / "data.csv"
    header, *rows = data.read_text().splitlines()
    data.write_text("\n".join([f"{header},REMARK", *(f"{row},as planned" for row in rows)]))
    result = fixed(path, tmp_path / "out", method="M3")
    assert_right_and_stable(model, result, tmp_path / "out")
    header, _, first = (tmp_path / "out" / "data.csv").read_text().splitlines()[:3]
    assert (header.split(",")[-2:], first.split(",")[-2:]) == (
        ["LLOQ", "REMARK"],
        ["0.05", "as planned"],
    )


def test_m3_code_whose_cens_records_are_all_left_out_gets_them_back(tmp_path):
    model = replace(IDIOMS["CENS"], mdv=flag)
    assert [each.rule for each in errors(model.audit(tmp_path))] == ["bql-dropped"]
    assert_right_and_stable(model, fixed(tmp_path / "run.mod", tmp_path / "out"), tmp_path / "out")
    assert (tmp_path / "out" / "changes.diff").read_text().count("\n+") <= 2


@pytest.mark.parametrize(
    "stream", ["focei-no-header/nonmem/xgxr033.mod", "focei-table-formats/nonmem/xgxr035.mod"]
)
def test_a_public_m1_run_becomes_m3(corpus, stream, tmp_path):
    result = assay_audit.fix(corpus / "nonmem" / stream, into=tmp_path, lloq=0.05, method="M3")
    assert (result.verdict, result.fit.bql_method, result.counts.bql) == ("pass", "M3", 595)
