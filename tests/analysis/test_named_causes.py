"""A finding says which mistake it is, and the result says what was recognised."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from assay_audit import audit, check
from tests.studies import LIMITS, errors, simulate


def small_study(residual="lognormal"):
    study = simulate(12, residual, subjects=12)
    return study, study.frame, study.frame.BLQ == 1


def only_error(result):
    (finding,) = (each for each in result.findings if each.severity == "error")
    return finding


@pytest.mark.parametrize(
    ("limit", "unit", "rule", "words"),
    [
        (0.0003, "mg/L", "wrong-unit", "1,000 times too low"),
        (3e5, "mg/L", "wrong-unit", "1,000,000 times too high"),
        (3e-7, "mg/L", "wrong-unit", "1,000,000 times too low"),
        (75, "mg/L", "wrong-unit", "250 times too high"),
        (1.2, "mg/L", "wrong-unit", "4 times too high"),
        (75_000, "mg/L", "wrong-unit", "250,000 times too high"),
        (3000, "mg/dL", "wrong-unit", "10,000 times too high"),
        (0.03, "mg/L", "wrong-limit", "10 times too low"),
        (30, "mg/dL", "wrong-unit", "100 times too high"),
        (0.003, "mg/dL", "wrong-unit", "100 times too low"),
        (0.7, "mg/L", "wrong-limit", "the limit of another assay"),
    ],
)
def test_a_limit_in_the_data(limit, unit, rule, words):
    limits = pd.DataFrame({"assay": ["A", "B"], "lloq": [0.3, 0.7], "unit": unit})
    frame = pd.DataFrame({"ASSAY": "A", "DV": [limit], "CENS": 1, "UNIT": unit})
    finding = only_error(check(frame, limits=limits, analytes={"drug": {"molar_mass": 250}}))
    assert finding.rule == rule
    assert words in finding.message


@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        ("sd_used", np.sqrt, "the square root of the SD"),
        ("sd_used", np.ones_like, "an SD of 1"),
        ("sd_used", lambda sd: 0.47 + 0 * sd, "an SD of about 0.47"),
        ("sd_used", lambda sd: 1.7 * sd, "about 1.7 times the SD"),
        ("scored_at", lambda limit: 0.2 + 0 * limit, "at 0.2 mg/L, one limit for all"),
        ("scored_at", lambda limit: 0.04 + 0 * limit, "the smallest limit for all"),
    ],
)
def test_a_censored_branch(column, change, words):
    study, f, bql = small_study("normal")
    f.loc[bql, column] = change(f.loc[bql, column])
    assert words in only_error(audit(study.table(), limits=LIMITS)).message


@pytest.mark.parametrize(
    ("share", "words"),
    [
        (0, "zero"),
        (2**-0.5, "square root of 2"),
        (1 / 3, "over 3"),
        (0.25, "over 4"),
        (0.1, "over 10"),
    ],
)
def test_a_substitute_scored_as_measured(share, words):
    study, f, bql = small_study("normal")
    f.loc[bql, "scored_as"] = "density"
    f.loc[bql, "scored_at"] *= share
    finding = only_error(audit(study.table(), limits=LIMITS))
    assert finding.rule == "substituted-density"
    assert words in finding.message


@pytest.mark.parametrize("floor", [-50, -100, -23.456, np.log(1e-20)])
def test_a_floor_under_the_contribution(floor):
    study, f, bql = small_study()
    f.loc[bql & (f.index % 3 == 0), "IPRED"] *= 500
    table = study.table()
    result = audit(table.assign(LOGLIK=table.LOGLIK.clip(floor)), limits=LIMITS)
    assert errors(result) == {"underflow": (np.flatnonzero(floor > table.LOGLIK) + 1).tolist()}


def test_the_cost_of_an_offset():
    study, f, bql = small_study()
    f.loc[bql & (f.index % 3 == 0), "IPRED"] *= 20
    right = study.loglik()
    printed = np.where(bql, np.logaddexp(right, np.log(1e-6)), right)
    result = audit(study.table().assign(LOGLIK=printed), limits=LIMITS)
    (note,) = (each for each in result.findings if each.rule == "probability-offset")
    assert "1e-6 added" in note.message
    cost = float(note.message.split("It takes ")[1].split()[0].replace(",", ""))
    assert cost == pytest.approx(2 * (printed - right).sum(), rel=0.005)


@pytest.mark.parametrize(("gap", "verdict"), [(5e-7, "pass"), (2e-5, "fail")])
def test_the_software_is_allowed_only_its_arithmetic(gap, verdict):
    table = small_study()[0].table()
    table.loc[3, "LOGLIK"] += gap
    assert audit(table, limits=LIMITS).verdict == verdict


def test_each_subject_has_a_status():
    table = small_study()[0].table()
    table.loc[0, "LOGLIK"] += 0.37
    table.loc[12, "IPRED"] = np.nan
    result = audit(table, limits=LIMITS)
    statuses = [each.status for each in result.likelihood.subjects]
    assert statuses == ["differs", "undetermined", *["reproduced"] * 10]
    assert result.likelihood.reported == pytest.approx(table.LOGLIK.sum())
    assert result.likelihood.reproduced == pytest.approx(table.LOGLIK.sum() - 0.37)


@pytest.mark.parametrize(
    ("residual", "convention"),
    [("normal", "log L, with 2 pi"), ("lognormal", "log L, with 2 pi, with the Jacobian")],
)
def test_what_was_recognised_is_stated(residual, convention):
    result = audit(small_study(residual)[0].table(), limits=LIMITS)
    assert result.fit.convention == convention
    assert any(each.endswith(f" as {residual}.") for each in result.assumptions)
    assert not any("The reference keeps that" in each for each in result.assumptions)


def test_minus_log_l():
    table = small_study()[0].table()
    result = audit(table.assign(LOGLIK=-table.LOGLIK), limits=LIMITS)
    assert result.verdict == "pass"
    assert result.likelihood.reference == pytest.approx(-table.LOGLIK.sum())


def test_m2_leaves_bql_records_out_on_purpose():
    study, f, bql = small_study("normal")
    truncated = study.loglik() - norm.logsf(f.LLOQ, f.IPRED, f.SD)
    result = audit(study.table().assign(LOGLIK=np.where(bql, 0, truncated)), limits=LIMITS)
    assert result.verdict == "pass"
    assert ("bql-dropped", "warning") in [(each.rule, each.severity) for each in result.findings]


def test_m4_on_bql_records_only():
    study, f, bql = small_study("normal")
    model = norm(f.IPRED, f.SD)
    event = np.log((model.cdf(f.LLOQ) - model.cdf(0)) / model.sf(0))
    result = audit(study.table().assign(LOGLIK=np.where(bql, event, study.loglik())), limits=LIMITS)
    assert result.verdict == "pass"
    assert any("M4 on BQL records only" in each for each in result.assumptions)


def test_a_bql_record_with_neither_prediction_nor_likelihood_is_dropped():
    study, _, bql = small_study()
    table = study.table()
    table.loc[bql, ["IPRED", "LOGLIK"]] = np.nan, 0
    expected = {"bql-dropped": (np.flatnonzero(bql) + 1).tolist()}
    assert errors(audit(table, limits=LIMITS)) == expected


@pytest.mark.parametrize(
    ("cells", "rule", "words"),
    [
        ([0.7, 700], "common-limit", "the largest limit for all"),
        ([0.3, 300], "common-limit", "the smallest limit for all"),
        ([0.5, 500], "common-limit", "one limit for all"),
    ],
)
def test_one_limit_for_assays_in_two_units(cells, rule, words):
    limits = pd.DataFrame({"assay": ["A", "B"], "lloq": [0.3, 0.7], "unit": "mg/L"})
    frame = pd.DataFrame({"ASSAY": ["A", "B"], "DV": cells, "CENS": 1, "UNIT": ["mg/L", "ng/mL"]})
    finding = only_error(check(frame, limits=limits))
    assert finding.rule == rule
    assert words in finding.message


@pytest.mark.parametrize("scale", ["log", "log10"])
def test_logged_values_with_the_density_of_the_concentration(scale):
    table, base = small_study()[0].table(), {"log": 1, "log10": np.log(10)}[scale]
    table[["DV", "IPRED"]] = np.log(table[["DV", "IPRED"]]) / base
    result = audit(table.assign(SD=table.SD / base), limits=LIMITS, scale=scale)
    assert result.verdict == "pass"
    assert result.fit.convention == "log L, with 2 pi, with the Jacobian"


def test_intervals_that_end_at_a_limit_column():
    study, f, bql = small_study("normal")
    model = norm(f.IPRED, f.SD)
    inside = np.log(model.cdf(f.LLOQ) - model.cdf(0.01))
    table = study.table().assign(LIMIT=0.01, LOGLIK=np.where(bql, inside, study.loglik()))
    table = table.assign(DV=f.scored_at).rename(columns={"BLQ": "CENS"})
    assert audit(table, limits=LIMITS).verdict == "pass"


def test_records_that_cannot_show_a_cause_are_listed_and_marked():
    study, f, bql = small_study()
    blind = bql & (f.index % 12 == 11)
    f.loc[bql, "IPRED"] = f.LLOQ.where(~blind, 1e-9)
    f.loc[bql, "scored_at"] *= 1000
    finding = only_error(audit(study.table(), limits=LIMITS))
    assert finding.rows == (np.flatnonzero(bql) + 1).tolist()
    assert finding.negligible_rows == (np.flatnonzero(blind) + 1).tolist()
    assert finding.uninformative == blind.sum() > 0


def test_printed_digits_can_confirm_a_limit_that_the_table_does_not_state():
    study, f, bql = small_study()
    assert audit(study.table().drop(columns="LLOQ"), limits=LIMITS).verdict == "pass"
    f.loc[bql & (f.ASSAY == "B"), "IPRED"] = 0
    result = audit(study.table().drop(columns="LLOQ"), limits=LIMITS)
    (unchecked,) = (each for each in result.checks if each.rule == "wrong-limit")
    assert (result.verdict, unchecked.status) == ("incomplete", "not-checked")
    assert "assay B" in unchecked.reason


@pytest.mark.parametrize("floor", [-100, -1000])
def test_a_round_floor_shows_on_a_single_record(floor):
    study, f, bql = small_study()
    f.loc[bql.idxmax(), "IPRED"] *= 1e12
    table = study.table()
    result = audit(table.assign(LOGLIK=table.LOGLIK.clip(floor)), limits=LIMITS)
    assert errors(result) == {"underflow": [bql.idxmax() + 1]}
