"""Mixtures, priors, correlated residuals and the like, against formulas written out here."""

import numpy as np
import pytest
from scipy.integrate import quad, solve_ivp
from scipy.optimize import minimize_scalar
from scipy.stats import multivariate_normal, norm

import assay_audit
from tests.fits.nonmem.runs import predictions, write
from tests.fits.nonmem.studies import IDIOMS, errors, lines

TIME, VALUE, GROUP = (
    np.array([1, 1, 2, 4, 4.0]),
    np.array([2.6, 2.1, 1.5, 1.3, 0.8]),
    [1, 1, 2, 3, 3],
)
DATA = "ID,TIME,L2,DV\n" + "\n".join(
    f"1,{t},{g},{v}" for t, g, v in zip(TIME, GROUP, VALUE, strict=True)
)
ALONE = DATA.replace("L2", "OTHER")
CONSTANT = len(VALUE) * np.log(2 * np.pi)
DECAY = "F=THETA(1)*EXP(-0.2*EXP(ETA(1))*TIME)"
SAME_GROUP = np.equal.outer(GROUP, GROUP)


def evaluated(folder, code, data, rest, **options):
    path = write(folder, f"$PRED\n{code}", data, rest=f"$THETA 3 0.5\n$OMEGA 0.3\n{rest}")
    return assay_audit.audit(path, lloq="none", before_run=True, **options).likelihood


def mean(eta):
    return 3 * np.exp(-0.2 * np.exp(eta) * TIME)


def objective(covariance, method):
    """NONMEM's, from differences of SciPy's multivariate density."""

    def q(eta):
        return -2 * multivariate_normal(mean(eta), covariance(eta)).logpdf(VALUE) + eta**2 / 0.3

    if method == "IMP":
        area = quad(lambda eta: np.exp(-q(eta) / 2), -3, 3)[0] / np.sqrt(2 * np.pi * 0.3)
        return -2 * np.log(area) - CONSTANT
    mode, h = minimize_scalar(q, (-0.1, 0.1), tol=1e-12).x, 1e-4
    curvature = (q(mode + h) - 2 * q(mode) + q(mode - h)) / h**2 / 2
    if "LAPLACE" not in method:
        slope, change = ((f(mode + h) - f(mode - h)) / (2 * h) for f in (mean, covariance))
        inverse = np.linalg.inv(covariance(mode))
        curvature = (
            1 / 0.3
            + slope @ inverse @ slope
            + np.trace((inverse @ change) @ (inverse @ change)) / 2
        )
    return q(mode) + np.log(0.3 * curvature) - CONSTANT


@pytest.mark.parametrize("method", ["1 INTER", "1 LAPLACE INTER", "IMP"])
def test_residuals_of_a_group_are_correlated(method, tmp_path):
    def covariance(eta):
        own = np.where(np.arange(5) % 2, 0.02, 0.05)
        return 0.04 * np.outer(mean(eta), mean(eta)) * SAME_GROUP + np.diag(own)

    code = f"{DECAY}\nODD=MOD(NDREC,2)\nY=F*(1+EPS(1))+ODD*EPS(2)+(1-ODD)*EPS(3)"
    found = evaluated(tmp_path, code, DATA, f"$SIGMA 0.04 0.05 0.02\n$EST METHOD={method}")
    assert found.reproduced == pytest.approx(objective(covariance, method), abs=1e-4)


@pytest.mark.parametrize("method", ["1 INTER", "1 LAPLACE INTER"])
def test_residuals_are_correlated_in_time(method, tmp_path):
    def covariance(eta):
        apart = np.abs(np.subtract.outer(range(5), range(5)))
        return 0.04 * np.outer(mean(eta), mean(eta)) * 0.5**apart

    loop = "J=1\nDO WHILE (J.LE.NDREC)\nCORRL2(J,1)=THETA(2)**(NDREC-J)\nJ=J+1\nENDDO"
    code = f"{DECAY}\n{loop}\nY=F*(1+EPS(1))"
    found = evaluated(tmp_path, code, ALONE, f"$SIGMA 0.04\n$EST METHOD={method}")
    assert found.reproduced == pytest.approx(objective(covariance, method), abs=1e-4)


def test_fo_with_interaction_adds_the_variance_of_the_products(tmp_path):
    slope = -0.2 * TIME * mean(0)
    covariance = 0.3 * np.outer(slope, slope) + 0.04 * np.diag(mean(0) ** 2 + 0.3 * slope**2)
    found = evaluated(
        tmp_path, f"{DECAY}\nY=F*(1+EPS(1))", ALONE, "$SIGMA 0.04\n$EST METHOD=0 INTER"
    )
    expected = -2 * multivariate_normal(mean(0), covariance).logpdf(VALUE) - CONSTANT
    assert found.reproduced == pytest.approx(expected, abs=1e-8)


def linear(level):
    return multivariate_normal(np.full(5, level), 0.3 + 0.2 * np.eye(5)).pdf(VALUE)


@pytest.mark.parametrize("method", ["0", "1", "IMP"])
def test_a_mixture_weighs_its_subpopulations(method, tmp_path):
    code = "Y=THETA(MIXNUM)+ETA(1)+EPS(1)\n$MIX\nNSPOP=2\nP(1)=THETA(2)/2\nP(2)=1-P(1)"
    found = evaluated(tmp_path, code, ALONE, f"$SIGMA 0.2\n$EST METHOD={method}")
    expected = -2 * np.log(0.25 * linear(3) + 0.75 * linear(0.5)) - CONSTANT
    assert found.reproduced == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("faulty", [1, 2])
def test_each_subpopulations_code_is_audited(faulty, tmp_path):
    model = IDIOMS["limit column"]
    text = model.text.replace("$PK", "$MIX\nNSPOP=2\nP(1)=0.4\nP(2)=0.6\n$PK")
    assert model.audit(tmp_path, text, before_run=True).verdict == "pass"
    slip = f"IF (MIXNUM.EQ.{faulty}) CUMD = PHI((0.5 - IPRED)/W)\nIF (BLQ"
    (finding,) = errors(model.audit(tmp_path, text.replace("IF (BLQ", slip)))
    assert finding.rule == "common-limit"
    assert finding.rows == lines(lambda sample: sample.bql and sample.assay < 3)


@pytest.mark.parametrize("switch", ["", "NOPRIOR=1"])
def test_a_prior_is_part_of_the_total_unless_it_is_turned_off(switch, tmp_path):
    prior = "$PRIOR NWPRI\n$THETAP 2 FIX\n$THETAPV 0.25 FIX\n$OMEGAP 0.5 FIX\n$OMEGAPD 4 FIX"
    rest = f"$SIGMA 0.2\n{prior}\n$EST METHOD=1 {switch}"
    found = evaluated(tmp_path, "Y=THETA(1)+ETA(1)+EPS(1)", ALONE, rest)
    penalty = 0 if switch else (3 - 2) ** 2 / 0.25 + 4 * (0.5 / 0.3 + np.log(0.3))
    assert found.reproduced == pytest.approx(-2 * np.log(linear(3)) - CONSTANT + penalty)


@pytest.mark.parametrize(("error", "named"), [("EPS(1)+", True), ("", False)])
def test_a_bql_record_beside_a_correlated_partner(error, named, tmp_path):
    data = "ID,L2,REP,BLQ,DV\n1,1,1,0,2.5\n1,1,2,1,2\n1,2,1,1,2\n1,3,1,0,3"
    sd = "SQRT(SIGMA(1,1)+SIGMA(2,2))" if error else "SQRT(SIGMA(2,2))"
    code = (
        f"$PRED\nF=THETA(1)+ETA(1)\nY=F+{error}(2-REP)*EPS(2)+(REP-1)*EPS(3)\n"
        f"IF (BLQ.EQ.1) THEN\nF_FLAG=1\nY=PHI((2-F)/{sd})\nENDIF"
    )
    sigma = "$SIGMA 0.1\n$SIGMA BLOCK(1) 0.2\n$SIGMA BLOCK(1) SAME"
    rest = f"$THETA 3\n$OMEGA 0.3\n{sigma}\n$EST METHOD=1 LAPLACE"
    result = assay_audit.audit(write(tmp_path, code, data, rest=rest), before_run=True)
    found = [each.rows for each in result.findings if each.rule == "correlation-ignored"]
    assert found == [[3]] * named


def test_a_steady_state_cycle_runs_from_time_zero(tmp_path):
    code = (
        "$SUBROUTINES ADVAN13 TOL=9\n$MODEL COMP=(ONE)\n$PK\nK=THETA(1)/20*EXP(ETA(1))\n"
        "$DES\nSLOW=1\nIF (T.LT.3) SLOW=0.2\nDADT(1)=-K*SLOW*A(1)\n$ERROR\nY=F+EPS(1)"
    )
    path = write(tmp_path, code, "ID,TIME,AMT,SS,II,DV\n1,100,10,1,12,0\n1,102,0,0,0,1")
    kept = np.exp(-0.1 * (0.2 * 3 + 9))
    assert predictions(path) == pytest.approx([10 / (1 - kept) * np.exp(-0.2)], rel=1e-5)


def test_a_compartment_that_is_turned_off_stays_empty(tmp_path):
    code = "$SUBROUTINES ADVAN2\n$PK\nK=0.1*EXP(ETA(1))\nKA=0.3\n$ERROR\nY=F+EPS(1)"
    rows = "1,0,1,1,10,0\n1,0,1,2,5,0\n1,1,2,-2,0,0\n1,3,2,2,0,0\n1,5,0,2,0,1"
    start = [10 * np.exp(-0.9), 0]
    flow = solve_ivp(lambda _, a: [-0.3 * a[0], 0.3 * a[0] - 0.1 * a[1]], (3, 5), start, rtol=1e-9)
    path = write(tmp_path, code, f"ID,TIME,EVID,CMT,AMT,DV\n{rows}")
    assert predictions(path) == pytest.approx([flow.y[1, -1]], rel=1e-6)


def with_total(folder, code, data, total, rest):
    path = write(folder, code, data, rest=f"$THETA 1\n$OMEGA 1\n$SIGMA 1\n{rest}")
    head = "TABLE NO.     1: Method\n ITERATION THETA1 SIGMA(1,1) OMEGA(1,1) OBJ\n"
    (folder / "run.ext").write_text(f"{head} -1000000000 {'1.00000E+00 ' * 3}{total:.9f}\n")
    result = assay_audit.audit(path, lloq="none")
    return result, next(each for each in result.checks if each.rule == "not-reproduced")


@pytest.mark.parametrize(("beyond", "status"), [(0, "passed"), (2, "passed"), (7, "not-checked")])
def test_a_flat_subject_is_reproduced_within_its_range(beyond, status, tmp_path):
    """With y = 0.995, q = y**2 + 0.005 eta**2 + eta**4 / 4, whose curvature at 0 is 0.005."""
    code, at_mode = "$PRED\nY=THETA(1)*ETA(1)**2/2+EPS(1)", 0.995**2 + np.log(0.005)
    result, check = with_total(
        tmp_path, code, "ID,DV\n1,0.995", at_mode + beyond, "$EST METHOD=1 LAPLACE"
    )
    assert check.status == status
    edge = (
        np.sqrt(0.005**2 + 0.01) - 0.005
    ) * 2  # The square of the eta where q has risen by 0.01.
    low, high = result.likelihood.subjects[0].range
    assert low == pytest.approx(at_mode)
    assert high == pytest.approx(0.995**2 + 0.01 + np.log(0.005 + 1.5 * edge), abs=0.7)
    (finding,) = (each for each in result.findings if each.rule == "laplace-unstable")
    area = quad(lambda eta: norm.pdf(0.995, eta**2 / 2) * norm.pdf(eta), -8, 8)[0]
    distance = result.likelihood.reproduced + 2 * np.log(area) + np.log(2 * np.pi)
    assert f"{distance:+.1f}" == f"{float(finding.message.split('taken is ')[1].split()[0]):+.1f}"


@pytest.mark.parametrize(("tolerance", "status"), [(3, "passed"), (9, "failed")])
def test_a_loose_solver_is_allowed_its_own_error(tolerance, status, tmp_path):
    code = (
        f"$SUBROUTINES ADVAN6 TOL={tolerance}\n$MODEL COMP=(ONE)\n$PK\nK=THETA(1)\n"
        "$DES\nDADT(1)=-K*A(1)\n$ERROR\nY=F+ETA(1)+EPS(1)"
    )
    theirs = 300 * np.exp(-1) * 1.004
    total = np.log(2) + (112 - theirs) ** 2 / 2
    result, check = with_total(
        tmp_path, code, "ID,TIME,AMT,DV\n1,0,300,0\n1,1,0,112", total, "$EST METHOD=1"
    )
    assert check.status == status
    assert any("TOL=3" in note for note in result.likelihood.notes) == (status == "passed")


@pytest.mark.parametrize(("printed", "status"), [(1, "not-checked"), (1.5, "failed")])
def test_after_saem_the_tables_can_refute_but_not_confirm(printed, status, tmp_path):
    table = f"TABLE NO.  1\n ID ETA1 IPRED\n 1.0000E+00 2.0000E-01 {printed + 0.2:.4E}\n"
    (tmp_path / "tab").write_text(table)
    rest = "$EST METHOD=SAEM\n$TABLE ID ETA1 IPRED NOAPPEND FILE=tab"
    code = "$PRED\nIPRED=THETA(1)+ETA(1)\nY=IPRED+EPS(1)"
    result, check = with_total(tmp_path, code, "ID,DV\n1,1.4", -3, rest)
    assert (check.status, result.likelihood.exact) == (status, None)
    assert "EONLY=1" in check.reason
    assert ("agree with the model in IPRED" in check.reason) == (status == "not-checked")


@pytest.mark.parametrize(
    ("rest", "reason"),
    [
        ("$EST METHOD=1 GLITTER", "'GLITTER' of $ESTIMATION is not supported (run.mod, line 9)"),
        ("$EST METHOD=1 CENTERING", "CENTERING is not supported (run.mod, line 9)"),
        ("$LEVEL ID=(1)\n$EST METHOD=1", "$LEVEL is not supported (run.mod, line 9)"),
    ],
)
def test_what_is_not_implemented_is_named_and_not_blamed_on_the_run(rest, reason, tmp_path):
    result, check = with_total(
        tmp_path, "$PRED\nY=THETA(1)+ETA(1)+EPS(1)", "ID,DV\n1,1.4", 99, rest
    )
    assert result.verdict == "incomplete"
    assert reason in check.reason
