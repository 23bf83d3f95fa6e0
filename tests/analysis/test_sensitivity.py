"""Each method's estimates and exposure, against SciPy on a model without random effects."""

from dataclasses import astuple, replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import norm

import assay_audit
from assay_audit.estimation import refit
from assay_audit.likelihood import Kind
from assay_audit.model.errors import ModelError
from tests.fits.nonmem.studies import DOSE, IDIOMS, TIMES, samples

METHODS = ("M1", "M3", "M4", "M5", "M6", "M7", "M7+")
SDS = {
    "SQRT((THETA(3)*IPRED)**2 + THETA(4)**2)": np.hypot,
    "THETA(3)*IPRED + THETA(4)": np.add,
}
TIME, VALUE, LIMIT = np.array([(x.time, x.latent, x.limit) for x in samples()]).T
BQL = VALUE < LIMIT
ADDITIVE = 0.1


def minus2ll(theta, method, combine):
    clearance, volume = np.exp(theta[0]), theta[1]
    mean = DOSE / volume * np.exp(-clearance / volume * TIME)
    sd = combine(theta[2] * mean, ADDITIVE + (method == "M7+") * BQL * LIMIT)
    law, first = norm(mean, sd), BQL & ~np.roll(BQL, 1)
    with np.errstate(divide="ignore"):
        censored = {
            "M1": 0,
            "M3": law.logcdf(LIMIT),
            "M4": np.log(law.cdf(LIMIT) - law.cdf(0)),
            "M5": law.logpdf(LIMIT / 2),
            "M6": first * law.logpdf(LIMIT / 2),
        }.get(method, law.logpdf(0))
    return -2 * (np.where(BQL, censored, law.logpdf(VALUE)) - (method == "M4") * law.logsf(0)).sum()


def optimum(method, combine):
    options = {"xatol": 1e-5, "fatol": 1e-8}
    return minimize(minus2ll, [1.8, 20, 0.3], (method, combine), "Nelder-Mead", options=options).x


def exposure(theta):
    left = np.exp(-np.exp(theta[0]) / theta[1] * TIMES[-1])
    return DOSE * np.array([(1 - left) / np.exp(theta[0]), 1 / theta[1], left / theta[1]])


def audited(folder, sd, **options):
    model = IDIOMS["limit column"]
    model = replace(model, error=model.error.replace(next(iter(SDS)), sd))
    text = model.text.replace("THETA(1)*EXP(ETA(1))", "EXP(THETA(1) + ETA(1))")
    thetas = f"1.8\n(0,20) ; 2. volume (L)\n(0,0.3) ({ADDITIVE} FIX) ; both errors"
    text = text.replace("(0,6) (0,20) (0,0.3) (0,0.02)", thetas).replace("0.09", "0 FIX")
    path = model.write(folder, text.replace("MAXEVAL=0", "MAXEVAL=999"))
    found = optimum("M3", SDS[sd])
    objective = minus2ll(found, "M3", SDS[sd]) - np.log(2 * np.pi) * (~BQL).sum()
    (folder / "run.ext").write_text(
        "TABLE NO.     1: Laplacian Conditional Estimation: Problem=1 Subproblem=0\n"
        " ITERATION THETA1 THETA2 THETA3 THETA4 SIGMA(1,1) OMEGA(1,1) OBJ\n"
        f" -1000000000 {' '.join(f'{x:.5E}' for x in (*found, ADDITIVE, 1, 0))} {objective}\n"
    )
    return assay_audit.audit(path, limits=folder / "limits.csv", sensitivity=True, **options)


@pytest.mark.parametrize("sd", SDS)
def test_each_method_has_its_own_maximum_and_exposure(sd, tmp_path):
    result = audited(tmp_path, sd)
    assert tuple(each.method for each in result.sensitivity) == METHODS
    basis = exposure(optimum("M3", SDS[sd]))
    for each in result.sensitivity:
        right = optimum(each.method, SDS[sd])
        for found, expected in zip(each.parameters, right, strict=False):
            assert found.estimate == pytest.approx(expected, abs=0.03 * found.standard_error)
        ours = exposure([x.estimate for x in each.parameters])
        assert astuple(each.exposure) == pytest.approx(ours / basis, rel=1e-4)


def test_parameters_are_in_the_modellers_terms(tmp_path):
    result = audited(tmp_path, next(iter(SDS)), impact=True)
    first, second, *_ = parameters = result.sensitivity[0].parameters
    labels = ["CL", "volume (L)", "THETA(3) in W", "THETA(4) in W"]
    assert [x.label for x in parameters] == [x.label for x in result.impact] == labels
    assert (first.parameter, second.back_transformed) == ("THETA(1)", None)
    assert first.back_transformed == pytest.approx(np.exp(first.estimate))
    assert astuple(result.impact_exposure) == (1, 1, 1)
    moved = [(x, each.method) for each in result.sensitivity for x in each.parameters[:3]]
    most, method = max(moved, key=lambda pair: abs(pair[0].change_in_standard_errors))
    page = result.to_html()
    assert f"{most.label} under {method}: {most.change_percent:+.1f}%" in page
    assert "objectives cannot be compared" in page


def test_a_method_that_fails_leaves_the_others(tmp_path, monkeypatch):
    real = refit.refit

    def failing_at_zero(problem, *rest):
        if (problem.scoring.upper[problem.scoring.kind == Kind.DENSITY] == 0).any():
            raise ModelError("The search found no minimum.")
        return real(problem, *rest)

    monkeypatch.setattr(refit, "refit", failing_at_zero)
    result = audited(tmp_path, next(iter(SDS)))
    assert [x.method for x in result.sensitivity if not x.converged] == ["M7", "M7+"]
    assert "M7 and M7+ did not converge." in result.to_html()


def test_the_log_scale_has_four_methods(tmp_path):
    model = IDIOMS["constants, logged"]
    model.write_results(tmp_path)
    found = model.audit(tmp_path, sensitivity=True).sensitivity
    assert [(x.method, x.converged) for x in found] == [(x, True) for x in ("M1", "M3", "M5", "M6")]


def test_more_parameters_than_records_are_not_refitted(corpus):
    result = assay_audit.audit(corpus / "nonmem/m3-transit-iov/Executable_Rif_PK.mod", impact=True)
    assert result.impact is None
    assert any("23 parameters cannot be estimated" in each for each in result.assumptions)
