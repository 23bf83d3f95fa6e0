"""Subject-level causes, on tables of likelihoods that a dense grid computes here."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

import assay_audit
from assay_audit.analysis.evidence import Evidence, NotApplicable, NotChecked, Request
from assay_audit.analysis.refits.impact import impact
from assay_audit.analysis.subjects.likelihoods import likelihood
from assay_audit.analysis.subjects.problems import individual
from assay_audit.analysis.subjects.reproduction import subject_diagnosis
from assay_audit.data.limits import read_limits
from assay_audit.data.options import DataOptions
from assay_audit.estimation.objective import objective
from assay_audit.estimation.problem import Method
from assay_audit.fits import subjects
from assay_audit.fits.fit import FitOptions
from assay_audit.fits.run import Allowance, Conventions, Reported
from assay_audit.rules import population

MODEL = """
ini({
  b0 <- 1
  b1 <- -0.15
  sigma <- 0.3
  eta ~ 0.25
})
model({
  cp <- exp(b0 + eta + b1 * TIME)
  cp ~ lnorm(sigma)
})
"""
LIMITS = {"A": 0.2, "B": 0.35, "C": 0.6}
ETA = np.linspace(-4, 4, 1601)[:, None]


def simulate(count=24, times=(1, 4, 8, 12, 16)):
    generator = np.random.default_rng(5)
    data = pd.DataFrame(
        {"ID": np.arange(1, count + 1).repeat(len(times)), "TIME": np.tile(times, count)}
    )
    data["ASSAY"] = np.array(list(LIMITS))[data.ID % 3]
    data["LLOQ"] = data.ASSAY.map(LIMITS)
    etas = generator.normal(0, 0.5, count + 1)[data.ID]
    value = np.exp(1 + etas - 0.15 * data.TIME + generator.normal(0, 0.3, len(data))).round(4)
    return data.assign(CENS=1 * (value < data.LLOQ), DV=np.maximum(value, data.LLOQ), UNIT="mg/L")


DATA = simulate()
BQL = DATA.CENS.to_numpy() == 1
MEAN, LOG_DV = 1 + ETA - 0.15 * DATA.TIME.to_numpy(), np.log(DATA.DV.to_numpy())
OF_A = DATA.ASSAY.to_numpy() == "A"
OF_B = DATA.ASSAY.to_numpy() == "B"


def below(log_limit):
    return norm.logcdf(log_limit, MEAN, 0.3)


def density(log_value):
    return norm.logpdf(log_value, MEAN, 0.3) - log_value


def integrated(of_bql=None, one_by_one=False):
    """Each subject's log-likelihood."""
    records = np.where(BQL, below(LOG_DV) if of_bql is None else of_bql, density(LOG_DV))
    records, prior = records.reshape(len(ETA), 24, -1), norm.logpdf(ETA, 0, 0.5) + np.log(0.005)
    if one_by_one:
        return logsumexp(records + prior[..., None], axis=0).sum(axis=1)
    return logsumexp(records.sum(axis=2) + prior, axis=0)


@pytest.fixture
def audit(tmp_path):
    def evidence_of(logliks, data=DATA, **request):
        data.to_csv(tmp_path / "data.csv", index=False)
        pd.DataFrame({"ID": np.arange(1, 25), "LOGLIK": logliks}).to_csv(
            tmp_path / "fit.csv", index=False
        )
        (tmp_path / "model.txt").write_text(MODEL)
        table = pd.DataFrame({"assay": list(LIMITS), "lloq": list(LIMITS.values()), "unit": "mg/L"})
        options = FitOptions(
            data_options=DataOptions(limits=read_limits(table, DataOptions())),
            data=tmp_path / "data.csv",
            model=tmp_path / "model.txt",
        )
        fit = subjects.read(tmp_path / "fit.csv", options)
        return Evidence(fit.records, fit, Request(**request))

    return evidence_of


def with_run(evidence, **changes):
    run = replace(evidence.fit.run, other_conventions=(), **changes)
    return Evidence(evidence.records, replace(evidence.fit, run=run), evidence.request)


def causes(evidence):
    found = subject_diagnosis(evidence).causes
    return {rule: [each.index.tolist() for each in of_rule] for rule, of_rule in found.items()}


def statuses(evidence):
    return [each.status for each in likelihood(evidence).subjects]


def test_a_right_table_is_reproduced(audit):
    evidence = audit(integrated(), exact=True)
    found = likelihood(evidence)
    assert not causes(evidence)
    assert not subject_diagnosis(evidence).unchecked
    assert set(statuses(evidence)) == {"reproduced"}
    assert abs(found.exact.minus2ll + 2 * integrated().sum()) <= found.exact.error + 1e-6
    assert found.reference == found.reproduced
    assert not list(population.approximation(evidence))


PLANTED = {
    "largest limit": ("common-limit", below(np.log(0.6)), BQL & (OF_A | OF_B)),
    "log10": ("wrong-scale", below(LOG_DV / np.log(10)), BQL),
    "unit of one assay": ("wrong-unit", below(LOG_DV - np.log(1000) * OF_B), BQL & OF_B),
    "limit of another assay": (
        "wrong-limit",
        below(np.where(OF_A, np.log(0.6), LOG_DV)),
        BQL & OF_A,
    ),
    "half the limit": ("substituted-density", density(LOG_DV - np.log(2)), BQL),
    "the limit as a value": ("substituted-density", density(LOG_DV), BQL),
    "left out": ("bql-dropped", 0 * MEAN, BQL),
    "upper tail": ("wrong-tail", norm.logsf(LOG_DV, MEAN, 0.3), BQL),
    "jacobian": ("jacobian-on-bql", below(LOG_DV) - LOG_DV, BQL),
    "variance": ("wrong-sd", norm.logcdf(LOG_DV, MEAN, 0.3**2), BQL),
}


@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_mistake_gives_its_rule_and_its_records(audit, name):
    rule, of_bql, affected = PLANTED[name]
    assert causes(audit(integrated(of_bql))) == {rule: [np.flatnonzero(affected).tolist()]}


def test_two_mistakes_are_both_named(audit):
    of_bql = np.where(OF_A, density(LOG_DV - np.log(2)), below(LOG_DV - np.log(1000) * OF_B))
    assert set(causes(audit(integrated(of_bql)))) == {"substituted-density", "wrong-unit"}


def test_records_integrated_one_by_one(audit):
    evidence = audit(integrated(one_by_one=True))
    assert set(causes(evidence)) == {"integration-order"}
    assert len(list(population.integration_order(evidence))) == 1


@pytest.mark.parametrize(
    ("gap", "status"), [(0.002, "reproduced"), (0.02, "undetermined"), (0.3, "differs")]
)
def test_one_subject_that_is_off(audit, gap, status):
    evidence = audit(integrated() + gap * (np.arange(24) == 6))
    assert statuses(evidence) == ["reproduced"] * 6 + [status] + ["reproduced"] * 17
    expected = {"not-reproduced": [list(range(30, 35))]} if status == "differs" else {}
    assert causes(evidence) == expected
    assert bool(subject_diagnosis(evidence).unchecked) == (status == "undetermined")


def test_an_infinite_subject_is_underflow(audit):
    evidence = audit(np.where(np.arange(24) == 1, -np.inf, integrated()))
    assert set(causes(evidence)) == {"underflow"}


@pytest.mark.parametrize(
    ("gap", "error", "status"),
    [
        (0.01, None, "reproduced"),
        (1, None, "differs"),
        (0.5, 0.2, "reproduced"),
        (9, 0.2, "differs"),
    ],
)
def test_a_total_alone(audit, gap, error, status):
    reported = Reported(total=-2 * integrated().sum() + gap, monte_carlo_error=error)
    evidence = with_run(audit(integrated()), reported=reported)
    assert causes(evidence) == ({"not-reproduced": [[]]} if status == "differs" else {})
    assert ("reproduced" in statuses(evidence)) == (status == "reproduced")


@pytest.mark.parametrize("reported", [None, Reported(total=1, incomparable="It is no likelihood.")])
def test_nothing_to_compare_is_not_checked(audit, reported):
    evidence = with_run(audit(integrated()), reported=reported)
    assert [type(each) for each in population.not_reproduced(evidence)] == [NotChecked]
    assert set(statuses(evidence)) == {"not-compared"}
    assert (likelihood(evidence).exact is None) == (reported is None)


def grid_modes(of_bql):
    joint = np.where(BQL, of_bql, density(LOG_DV)).reshape(len(ETA), 24, -1).sum(axis=2)
    joint += norm.logpdf(ETA, 0, 0.5)
    top = joint.argmax(axis=0)
    left, middle, right = (joint[top + step, np.arange(24)] for step in (-1, 0, 1))
    return ETA[top] + (0.0025 * (left - right) / (left - 2 * middle + right))[:, None]


@pytest.mark.parametrize(
    ("of_bql", "rules"), [(below(LOG_DV), set()), (density(LOG_DV), {"substituted-density"})]
)
def test_modes_alone_show_the_likelihood(audit, of_bql, rules):
    reported = Reported(modes=grid_modes(of_bql), modes_are_evidence=True)
    evidence = with_run(audit(integrated()), reported=reported)
    assert set(causes(evidence)) == rules
    assert not subject_diagnosis(evidence).unchecked


def test_each_record_at_the_modes(audit):
    found = individual(audit(integrated()))
    mean = 1 + grid_modes(below(LOG_DV))[DATA.ID - 1, 0] - 0.15 * DATA.TIME
    np.testing.assert_allclose(found.mean, mean, atol=1e-4)
    np.testing.assert_allclose(found.coded[BQL], norm.logcdf(LOG_DV, mean, 0.3)[BQL], atol=1e-3)


def test_the_bridge_leads_from_the_exact_value_to_the_reported_one(audit):
    """The data hold the largest limit, and the software scored them faithfully."""
    faulty = DATA.assign(DV=np.where(BQL, 0.6, DATA.DV), LLOQ=0.6)
    evidence = audit(integrated(), faulty, exact=True)
    conventions = Conventions(Method.FOCEI_AS_MEASURED, two_pi_on_quantified=0)
    ours = objective(evidence.fit.run.coded, conventions.method).minus2ll.sum()
    constant = (~BQL).sum() * np.log(2 * np.pi)
    evidence = with_run(evidence, conventions=conventions, reported=Reported(total=ours - constant))
    found = likelihood(evidence)
    terms = {each.term: each.value for each in found.bridge}
    assert found.exact.minus2ll == pytest.approx(-2 * integrated().sum(), abs=0.01)
    assert found.exact.minus2ll + sum(terms.values()) == pytest.approx(found.reported)
    assert terms["2 pi on quantified records"] == pytest.approx(-constant)
    assert terms["Records as the fit scores them, against the reference"] < -5


def test_a_poor_approximation_is_a_warning(audit, monkeypatch):
    monkeypatch.setattr(population, "FAR_FROM_EXACT", 0.3)
    evidence = with_run(
        audit(integrated(), exact=True), conventions=Conventions(Method.FOCEI_AS_MEASURED)
    )
    (cause,) = population.approximation(evidence)
    assert DATA.groupby("ID").CENS.sum()[DATA.ID[cause.index]].min() >= 2
    with pytest.raises(NotApplicable):
        list(population.approximation(audit(integrated())))


def test_the_impact_of_a_right_fit_is_nothing(audit):
    rows = impact(audit(integrated(), impact=True)).rows
    assert [each.corrected for each in rows] == [1, -0.15, 0.3, 0.25]


def test_a_limit_that_is_too_high_hides_some_of_the_fall(audit):
    faulty = DATA.assign(DV=np.where(BQL, 600, DATA.DV), LLOQ=600)
    slope = impact(audit(integrated(), faulty, impact=True)).rows[1]
    assert slope.corrected < slope.reported
    assert slope.corrected_standard_error < 1.1 * slope.standard_error


def test_the_exact_value_keeps_a_limit_at_which_the_code_censors_again(corpus):
    run = corpus / "nonmem" / "m3-logdv-laplace" / "ad3tr4_loqb_lap.ctl"
    found = assay_audit.audit(run, exact=True).likelihood
    assert found.exact.minus2ll == pytest.approx(608.68, abs=0.3)
    assert found.reference == pytest.approx(found.reproduced, abs=0.01)
    assert [each.id for each in found.subjects if each.range] == ["10"]


def test_measurements_censored_at_the_highest_limit_are_named_from_subjects(audit):
    censored = ~BQL & (np.log(0.6) >= LOG_DV)
    records = np.where(BQL, below(LOG_DV), np.where(censored, below(np.log(0.6)), density(LOG_DV)))
    prior = norm.logpdf(ETA, 0, 0.5) + np.log(0.005)
    logliks = logsumexp(records.reshape(len(ETA), 24, -1).sum(axis=2) + prior, axis=0)
    assert causes(audit(logliks)) == {"wrong-status": [np.flatnonzero(censored).tolist()]}


def test_a_constant_on_the_probability_is_named_from_subjects(audit):
    data = DATA.copy()
    flagged = BQL | (DATA["TIME"].to_numpy() == 1) & (DATA["ID"].to_numpy() <= 6)
    limit = np.log(data["ASSAY"].map(LIMITS).to_numpy())
    data.loc[flagged, ["DV", "CENS"]] = np.column_stack([np.exp(limit), flagged])[flagged]
    records = np.where(flagged, np.logaddexp(below(limit), np.log(1e-3)), density(LOG_DV))
    prior = norm.logpdf(ETA, 0, 0.5) + np.log(0.005)
    logliks = logsumexp(records.reshape(len(ETA), 24, -1).sum(axis=2) + prior, axis=0)
    assert list(causes(audit(logliks, data))) == ["probability-offset"]


def test_the_result_lists_the_allowance_that_each_subject_needed(audit):
    logliks = integrated() + 0.04 * (np.arange(24) == 2)
    evidence = audit(logliks)
    reported = evidence.fit.run.reported.allowing(Allowance(0.1, "a loose solver", 0.1))
    (used,) = likelihood(with_run(evidence, reported=reported)).allowances
    assert (used.reason, used.largest, used.subjects) == ("a loose solver", 0.1, ["3"])
