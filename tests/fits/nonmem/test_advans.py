"""Each ADVAN and TRANS against the matrix exponential of its rate constants."""

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.special import lambertw

from tests.fits.nonmem.runs import predictions, write

TIMES = (0.5, 2, 7)
DATA = "ID,TIME,AMT,DV\n1,0,100,0\n" + "\n".join(f"1,{time},0,1" for time in TIMES)
K, KA, V = 0.3, 1.1, 4.0
INTO, BACK = (0.5, 0.2), (0.4, 0.05)


def rate_matrix(depot, peripherals):
    matrix = np.zeros((2 + peripherals,) * 2)
    matrix[:2, :2] = [[-KA, 0], [KA, -K]]
    for at in range(peripherals):
        matrix[np.ix_([1, 2 + at], [1, 2 + at])] += [[-INTO[at], BACK[at]], [INTO[at], -BACK[at]]]
    return matrix if depot else matrix[1:, 1:]


def expected(depot, peripherals):
    return [100 * expm(rate_matrix(depot, peripherals) * time)[depot, 0] / V for time in TIMES]


def parameters(depot, peripherals, trans):
    c, values = depot + 1, {"KA": KA}
    rates = np.sort(-np.linalg.eigvals(rate_matrix(0, peripherals)).real)[::-1]
    for at in range(peripherals):
        p, q = c + 1 + at, INTO[at] * V
        by_trans = {
            1: {f"K{c}{p}": INTO[at], f"K{p}{c}": BACK[at]},
            3: {"Q": q, "VSS": V + q / BACK[at]},
            4: {"Q" if peripherals == 1 else f"Q{p}": q, f"V{p}": q / BACK[at]},
            5: {"AOB": (rates[0] - BACK[0]) / (BACK[0] - rates[1])},
            6: {f"K{p}{c}": BACK[at]},
        }
        values |= by_trans[trans]
    if trans >= 5:
        return values | dict(zip(("ALPHA", "BETA", "GAMMA"), rates, strict=False))
    return values | ({"K": K} if trans == 1 else {"CL": K * V, f"V{c}" if trans == 4 else "V": V})


def run(folder, subroutines, pk, data=DATA, more=""):
    return predictions(
        write(folder, f"$SUB {subroutines}\n$PK\n{pk}\n{more}\n$ERROR\nY=F+EPS(1)", data)
    )


SHAPES = {1: (0, 0), 2: (1, 0), 3: (0, 1), 4: (1, 1), 11: (0, 2), 12: (1, 2)}
TRANS = {0: (1, 2), 1: (1, 3, 4, 5, 6), 2: (1, 4, 6)}


@pytest.mark.parametrize(
    ("advan", "trans"), [(a, t) for a, shape in SHAPES.items() for t in TRANS[shape[1]]]
)
def test_the_library(advan, trans, tmp_path):
    values = parameters(*SHAPES[advan], trans) | {"SC": V}
    pk = "\n".join(f"{name}={value:.15g}" for name, value in values.items())
    assert run(tmp_path, f"ADVAN{advan} TRANS{trans}", pk) == pytest.approx(
        expected(*SHAPES[advan])
    )


@pytest.mark.parametrize("advan", [5, 7])
def test_general_linear_models_take_their_defaults_from_the_names(advan, tmp_path):
    pk = f"K31={KA}\nK1T0={K}\nK12={INTO[0]}\nK2T1={BACK[0]}\nS1={V}"
    more = "$MODEL COMP=(CENTRAL) COMP=TISSUE COMP(DEPOT)"
    assert run(tmp_path, f"ADVAN{advan}", pk, more=more) == pytest.approx(expected(1, 1))


@pytest.mark.parametrize("advan", [6, 8, 9, 13])
def test_differential_equations(advan, tmp_path):
    more = "$MODEL COMP=(GUT,DEFDOSE) COMP=(BLOOD DEFOBS)\n$DES\n"
    more += f"DADT(GUT)=-P(1)*A(1)\nDADT(2)=P(1)*A(GUT)-{K}*A(2)"
    found = run(tmp_path, f"ADVAN={advan} TOL=9", f"P(1)={KA}\nS2={V}", more=more)
    assert found == pytest.approx(expected(1, 0))


def test_michaelis_menten(tmp_path):
    closed = [20 * lambertw(5 * np.exp((100 - 9 * time) / 20)).real for time in TIMES]
    assert run(tmp_path, "ADVAN10", "VM=9\nKM=20") == pytest.approx(closed, rel=1e-5)


def test_urine_collects_from_when_its_compartment_is_turned_on(tmp_path):
    rows = ["1,0,100,1,1,0", "1,1,0,2,2,0", "1,2,0,0,-2,1", "1,3,0,2,2,0", "1,5,0,0,2,1"]
    data = "\n".join(["ID,TIME,AMT,EVID,CMT,DV", *rows])
    excreted = [40 * (np.exp(-K * start) - np.exp(-K * end)) for start, end in ((1, 2), (3, 5))]
    assert run(tmp_path, "ADVAN1", f"K={K}\nF0=0.4", data) == pytest.approx(excreted)


def test_a_model_event_time_and_an_initial_amount(tmp_path):
    pk = "MTIME(1)=1\nK=0.1+0.2*MPAST(1)\nIF (A_0FLG.EQ.1) A_0(1)=50"
    closed = [150 * np.exp(-0.1 * time - 0.2 * max(time - 1, 0)) for time in TIMES]
    assert run(tmp_path, "ADVAN1", pk) == pytest.approx(closed)


def test_pk_that_is_called_once_keeps_its_first_values(tmp_path):
    closed = [100 * np.exp(-K * time) for time in TIMES]
    assert run(tmp_path, "ADVAN1", f"CALLFL=1\nK={K}+TIME") == pytest.approx(closed)
