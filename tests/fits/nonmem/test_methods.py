"""The method that a stream uses, the plan, and the owners of the gap to the reference."""

from dataclasses import replace
from itertools import groupby

import pytest

import assay_audit
from tests.fits.nonmem.studies import LIMITS, Model, errors, flag, lines, results, samples

COLUMNS = {"BLQ": flag, "LLOQ": lambda sample: sample.limit}
HEAD = "IPRED = F\nADD = THETA(4)\n{}W = SQRT((THETA(3)*IPRED)**2 + ADD**2)\nY = IPRED + W*EPS(1)\n"
PLAIN = HEAD.format("")
CENSORED = PLAIN + "C = PHI((LLOQ - IPRED)/W)\nC0 = PHI(-IPRED/W)\nF_FLAG = 0\n"
CENSORED += "IF (BLQ.EQ.1) THEN\nF_FLAG = 1\nY = {}\nENDIF"
SERIES = groupby(samples(), lambda sample: (sample.subject, sample.bql))
FIRST_OF_SERIES = {next(own) for _, own in SERIES}
HALF, ZERO = {"stand_in": lambda sample: sample.limit / 2}, {"stand_in": lambda sample: 0}
METHODS = {
    "M1": Model(PLAIN, COLUMNS, filters="IGNORE=(BLQ.EQ.1)"),
    "M2": Model(PLAIN + "YLO = LLOQ", COLUMNS, filters="IGNORE=(BLQ.EQ.1)"),
    "M3": Model(CENSORED.format("C"), COLUMNS),
    "M4": Model(CENSORED.format("(C - C0)/(1 - C0)"), COLUMNS),
    "M5": Model(PLAIN, COLUMNS, **HALF),
    "M6": Model(PLAIN, COLUMNS, mdv=lambda x: int(x.bql and x not in FIRST_OF_SERIES), **HALF),
    "M7": Model(PLAIN, COLUMNS, **ZERO),
    "M7+": Model(HEAD.format("IF (BLQ.EQ.1) ADD = ADD + LLOQ\n"), COLUMNS, **ZERO),
}
BQL = lines(lambda sample: sample.bql)


@pytest.mark.parametrize("name", METHODS)
def test_each_method_is_named_and_passes_only_as_planned(name, tmp_path):
    planned = METHODS[name].audit(tmp_path, before_run=True, bql_method=name)
    assert (planned.verdict, planned.fit.bql_method) == ("pass", name)
    other = METHODS[name].audit(tmp_path, before_run=True, method="M4" if name == "M3" else "M3")
    assert "method-mismatch" in [each.rule for each in errors(other)]
    assert other.fit.bql_method == name


@pytest.mark.parametrize("name", ["M1", "M5", "M7+"])
def test_the_reference_is_m3_and_the_gap_has_its_owners(name, tmp_path):
    found = METHODS[name].audit(tmp_path, before_run=True).likelihood
    assert found.reference == pytest.approx(sum(value for _, value in results(False)), abs=0.01)
    assert sum(each.cost for each in found.gaps) == pytest.approx(
        found.reproduced - found.reference
    )
    assert max(found.gaps, key=lambda each: abs(each.cost)).records == len(BQL)


def test_variances_that_add_are_not_m7_plus(tmp_path):
    code = HEAD.format("IF (BLQ.EQ.1) ADD = SQRT(ADD**2 + LLOQ**2)\n")
    result = Model(code, COLUMNS, **ZERO).audit(tmp_path, before_run=True, bql_method="M7+")
    assert (result.verdict, result.fit.bql_method) == ("fail", "other")


def test_a_substitute_that_entered_the_fit_fails_the_fit(tmp_path):
    unflagged = Model(PLAIN, {"LLOQ": COLUMNS["LLOQ"]}, **HALF).audit(tmp_path, before_run=True)
    assert unflagged.verdicts == {"data": "fail", "fit": "fail"}


def test_counts_of_the_data_stand_beside_those_of_the_fit(tmp_path):
    counts = METHODS["M1"].audit(tmp_path, before_run=True).counts
    assert (counts.bql, counts.bql_in_data) == (0, len(BQL))
    assert counts.observations_in_data == counts.observations + len(BQL) == len(samples())


def test_a_branch_that_no_record_reaches(tmp_path):
    model = replace(METHODS["M3"], mdv=flag)
    assert [each.rule for each in errors(model.audit(tmp_path, before_run=True))] == ["bql-dropped"]
    assert model.audit(tmp_path, before_run=True, bql_method="M1").verdict == "pass"


@pytest.mark.parametrize(
    ("prediction", "rules"),
    [
        ("MAX(F, LLOQ)", ["prediction-floor"]),
        ("F + 0.6", ["prediction-floor"]),
        ("F + 30*THETA(4)", []),
        ("MAX(F, 1E-6)", []),
    ],
)
def test_a_floor_at_the_limit_but_no_baseline(prediction, rules, tmp_path):
    model = replace(METHODS["M3"], error=METHODS["M3"].error.replace("= F\n", f"= {prediction}\n"))
    assert [each.rule for each in errors(model.audit(tmp_path, before_run=True))] == rules


def test_an_sd_and_a_bias_by_the_assays_limit_are_right(tmp_path):
    code = METHODS["M3"].error.replace("= F\n", "= F*(1 + 0.1*LLOQ)\n")
    model = replace(METHODS["M3"], error=code.replace("ADD = THETA(4)", "ADD = 0.2*LLOQ"))
    assert model.audit(tmp_path, before_run=True).verdict == "pass"


@pytest.mark.parametrize(
    ("likelihood", "verdict"),
    [("C + 0.001", "pass"), ("C + 0.002", "fail"), ("0.99*C", "fail"), ("MAX(C, 0.005)", "fail")],
)
def test_a_constant_is_an_error_past_a_thousandth(likelihood, verdict, tmp_path):
    result = Model(CENSORED.format(likelihood), COLUMNS).audit(tmp_path, before_run=True)
    assert (result.verdict, [each.rule for each in result.findings]) == (
        verdict,
        ["probability-offset"],
    )


def test_the_limit_used_stands_with_each_record(tmp_path):
    model = replace(METHODS["M3"], error=METHODS["M3"].error.replace("LLOQ", "0.5"))
    result = model.audit(tmp_path, before_run=True)
    (finding,) = errors(result)
    assert finding.limit_used == [0.5] * len(finding.rows)
    assert set(result.records["limit_used"].dropna()) == {0.5}
    assert [group.disagrees for group in result.assays] == [each < 0.5 for each in LIMITS.values()]
    assert "Reported" not in result.to_html()


def test_under_where_there_is_no_reference_of_the_whole_fit(tmp_path):
    found = METHODS["M3"].audit(tmp_path, before_run=True, where={"ASSAY": "1"}).likelihood
    assert (found.reference, found.gaps) == (None, [])


def test_a_survival_flag_and_an_unused_limit_column_have_no_role(tmp_path):
    columns = {"CENS": lambda sample: sample.subject % 2, "LOQ": lambda sample: 0}
    model = Model(PLAIN, columns, stand_in=lambda sample: sample.latent)
    path = model.write(tmp_path)
    result = assay_audit.audit(path, lloq="none", before_run=True)
    assert (result.verdict, result.counts.bql) == ("pass", 0)
    assert not {"status", "limit"} & set(result.readings[0].roles)
