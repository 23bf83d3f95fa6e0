"""Structural models and dosing, against closed forms and SciPy's solvers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.linalg import expm

from tests.fits.monolix.projects import SINGLE_DOSE, TIMES, predictions, read, write_project

VALUES = {
    "V": 10,
    "k": 0.2,
    "Cl": 2,
    "ka": 1.5,
    "Tlag": 0.7,
    "Tk0": 2,
    "F": 0.6,
    "ke0": 0.4,
    "k12": 0.5,
    "k21": 0.25,
    "k13": 0.1,
    "k31": 0.02,
    "Vm": 8,
    "Km": 3,
    "Ktr": 2,
    "Mtt": 1.5,
    "V1": 10,
    "Q": 5,
    "V2": 20,
    "Q2": 5,
    "Q3": 1,
    "V3": 50,
}


def bolus(t):
    return np.where(t >= 0, 10 * np.exp(-0.2 * t), 0)


def oral(t, ka=1.5):
    return np.where(t >= 0, 10 * ka / (ka - 0.2) * (np.exp(-0.2 * t) - np.exp(-ka * t)), 0)


def infusion(t, duration=2):
    infused = np.clip(t, 0, duration)
    return 50 / duration * (1 - np.exp(-0.2 * infused)) * np.exp(-0.2 * (t - infused))


def linear(matrix, observed=0):
    return np.array([100 * expm(np.array(matrix) * t)[observed, 0] / 10 for t in TIMES])


def solved(change):
    return solve_ivp(change, (0, 20), [100.0], t_eval=TIMES, rtol=1e-10, atol=1e-12).y[0] / 10


TWO = linear([[-0.7, 0.25], [0.5, -0.25]])
THREE = linear([[-0.8, 0.25, 0.02], [0.5, -0.25, 0], [0.1, 0, -0.02]])
SATURABLE = solved(lambda t, a: -8 * (a / 10) / (3 + a / 10))
# Mtt x Ktr = 3 transfers at the rate Ktr lead to the depot.
TRANSIT = linear(np.diag([-2, -2, -2, -1.5, -0.2]) + np.diag([2, 2, 2, 1.5], -1), 4)
CENTRAL = "PK:\ncompartment(cmt=1, volume=V, concentration=Cc)\n"
MODELS = {
    "lib:bolus_1cpt_Vk.txt": bolus(TIMES),
    "lib:oral1_1cpt_TlagkaVCl.txt": oral(TIMES - 0.7),
    "lib:oral0_1cpt_Tk0Vk.txt": infusion(TIMES),
    "lib:oral1_1cpt_KtrMttkaVCl.txt": TRANSIT,
    "lib:bolus_1cpt_VVmKm.txt": SATURABLE,
    "lib:bolus_2cpt_Vkk12k21.txt": TWO,
    "lib:bolus_2cpt_ClV1QV2.txt": TWO,
    "lib:infusion_3cpt_ClV1Q2V2Q3V3.txt": THREE,
    "lib:bolus_3cpt_Vkk12k21k13k31.txt": THREE,
    "EQUATION:\nCc = pkmodel(ka, p=F, V, k=Cl/V)": 0.6 * oral(TIMES),
    "EQUATION:\nCc = pkmodel(V, Cl, Q2, V2, Q3, V3)": THREE,
    "PK:\n{Cp, Cc} = pkmodel(V, k, ke0)": oral(TIMES, 0.4),
    CENTRAL + "iv(Tlag, p=F)\nelimination(cmt=1, Cl)": 0.6 * bolus(TIMES - 0.7),
    CENTRAL + "iv()\nelimination(Vm, Km)": SATURABLE,
    CENTRAL + "iv()\nperipheral(k12, k21)\nperipheral(k1_3=k13, k3_1=k31)\nelimination(k)": THREE,
    CENTRAL + "oral(ka, p=F)\nabsorption(Tk0, Tlag, p=1-F)\nelimination(k)": 0.6 * oral(TIMES)
    + 0.4 * infusion(TIMES - 0.7),
    "PK:\ncompartment(cmt=2, amount=Ad)\niv(cmt=2)\ncompartment(cmt=1, amount=Ac)\n"
    "transfer(from=2, to=1, kt=ka)\nelimination(k)\nEQUATION:\nCc = Ac/V": oral(TIMES),
    "PK:\ncompartment(volume=V)\niv()\nelimination(k)\neffect(cmt=1, ke0, concentration=Cc)": oral(
        TIMES, 0.4
    ),
    "PK:\ndepot(target=Ac, ka, Tlag)\nEQUATION:\nodeType = stiff\nddt_Ac = -k*Ac\nCc = Ac/V": oral(
        TIMES - 0.7
    ),
    "EQUATION:\nt_0 = -2 ; a comment\nR_0 = V\nddt_R = -k*R\nCc = R": bolus(TIMES + 2),
    "EQUATION:\nt0 = 2\nR_0 = V\nddt_R = -k*R\nCc = R": bolus(np.maximum(TIMES - 2, 0)),
    "EQUATION:\nCc = amtDose/V*exp(-k*(t - tDose))": bolus(TIMES),
    "EQUATION:\nif t < 1\n x = 1\nelseif t ~= 3 && ~(t > 10)\n x = 2\n y0 = 10\nelse\n x = 3\nend\n"
    "Cc = x + y0 - 2^2^-1*0 + max(0, -t) + rem(t, 1)": [1.5, 12, 3, 12, 3],
}


@pytest.mark.parametrize("model", MODELS)
def test_predictions(tmp_path, model):
    assert_allclose(predictions(tmp_path, model, VALUES), MODELS[model], rtol=2e-5, atol=1e-7)


def rows(header, *doses):
    blanks = ",." * (header.count(",") - 3)
    samples = (f"1,{time},.,1{blanks}" for time in TIMES)
    return "\n".join([header, *doses, *samples, ""])


DOSING = {
    rows("ID,TIME,AMT,Y,RATE", "1,0,100,.,50"): infusion(TIMES),
    rows("ID,TIME,AMT,Y,TINF", "1,0,100,.,4"): infusion(TIMES, 4),
    rows("ID,TIME,AMT,Y,ADDL,II", "1,0,100,.,2,7"): sum(bolus(TIMES - 7 * n) for n in range(3)),
    rows("ID,TIME,AMT,Y,SS,II", "1,0,100,.,1,2"): sum(bolus(TIMES + 2 * n) for n in range(6)),
    rows("ID,TIME,AMT,Y,EVID", "1,0,100,.,1", "1,5,100,.,4"): bolus(TIMES - 5 * (TIMES > 5)),
    rows("ID,TIME,AMT,Y,SKIP", "1,0,100,.,0", "1,2,100,7,1"): bolus(TIMES),
    rows("ID,TIME,AMT,Y,MDV", "1,0,100,.,1", "1,2,.,7,1"): bolus(TIMES),
    SINGLE_DOSE.replace("Y\n", "Y\n,h,mg,mg/L\n") + ",,,\n\n": bolus(TIMES),
    SINGLE_DOSE + "1,3,100,.\n": bolus(TIMES) + bolus(TIMES - 3),
    "ID,TIME,AMT,Y\nb,2,.,1\na,0,100,1\nb,1,100,.\n": bolus(np.array([1, 0])),
    "ID,TIME,AMT,Y,OCC\n1,0,100,.,1\n1,2,.,1,1\n1,0,100,.,2\n1,1,.,1,2\n": bolus(np.array([2, 1])),
    "ID,TIME,AMT,Y,OCC\n1,0,100,.,1\n1,2,.,1,1\n1,4,.,1,2\n": bolus(np.array([2, 4])),
}


@pytest.mark.parametrize("data", DOSING)
def test_dosing(tmp_path, data):
    assert_allclose(predictions(tmp_path, data=data), DOSING[data], rtol=1e-9)


def test_administration_types_feed_and_empty(tmp_path):
    model = (
        "PK:\ncompartment(amount=Ac, volume=V, concentration=Cc)\nelimination(k)\n"
        "iv(adm=1)\noral(type=2, ka)\nempty(adm=3, target=Ac)\nreset(adm=4)"
    )
    data = rows("ID,TIME,AMT,Y,ADM", "1,0,100,.,1", "1,0.8,1,.,3", "1,2,100,.,2", "1,9,1,.,4")
    expected = [bolus(0.5), 0, oral(1), oral(6), 0]
    assert_allclose(predictions(tmp_path, model, VALUES, data), expected, atol=1e-9)


def test_a_regressor_goes_by_order_and_is_carried_forward(tmp_path):
    model = "input = {V, rate}\nrate = {use=regressor}\nEQUATION:\nCc = pkmodel(V, k=rate)"
    data = "ID,TIME,AMT,Y,REG\n1,0,100,.,0.2\n1,1,.,1,.\n1,2,.,.,0.5\n1,4,.,1,.\n"
    assert_allclose(predictions(tmp_path, model, data=data), 10 * np.exp([-0.2, -1.4]))


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (
            "EQUATION:\nddt_x = -delay(x, 2)\nCc = x",
            "'delay()' in an expression is not supported (model.txt, line 5)",
        ),
        ("EQUATION:\nCc = bsmm(V, 0.5, k, 0.5)", "'bsmm()'"),
        ("EQUATION:\nCc = pkmodel(V, k, Q)", "The argument 'Q' of pkmodel()"),
        ("EQUATION:\nCc = pkmodel(V, Cl)", "The model reads 'Cl' (model.txt)"),
        ("EQUATION:\nCc = x\nx = V", "The model reads 'x' (model.txt, line 5)"),
        ("PK:\niv(cmt=2)", "Compartment 2, before it is defined,"),
        (
            "PK:\ndepot(target=A, p=1/(1+A))\nEQUATION:\nddt_A = -k*A\nCc = A",
            "depends on an amount",
        ),
        ("lib:oral1_1cpt_Vk.txt", "is not one of the PK library's"),
        ("lib:bolus_2cpt_QSS_VkintKDksynR0ClQV2_outputL.txt", "Give its text with --model"),
    ],
)
def test_what_is_not_supported_is_named(tmp_path, model, named):
    fit = read(write_project(tmp_path, model))
    assert fit.run is None
    assert named in fit.unsupported[0]
    assert len(fit.records) == len(TIMES)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"error": "distribution=normal, errorModel=constant(a), weight=2"}, "'weight'"),
        ({"statistics": "[MIXING]\nshare = 1"}, "MIXING"),
    ],
)
def test_an_unknown_word_is_named(changes, named, tmp_path):
    (reason,) = read(write_project(tmp_path, **changes)).unsupported
    assert named in reason
    assert "run.mlxtran, line" in reason
