"""Random changes to right $ERROR blocks, judged by running them as plain Python."""

import math
import random
import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtr

from assay_audit import InputError
from tests.fits.nonmem.studies import ADDITIVE, CL, SD, Model, V, flag, prediction, samples

MUTANTS = 40
COLUMNS = {"BLQ": flag, "LLOQ": lambda sample: sample.limit}
LINEAR = """
F_FLAG = 0
IPRED = F
W = SQRT((THETA(3)*IPRED)**2 + THETA(4)**2)
Y = IPRED + W*EPS(1)
"""
BLOCKS = {
    "flag": Model(
        LINEAR + "Z = (LLOQ - IPRED)/W\nIF (BLQ.EQ.1) THEN\nF_FLAG = 1\nY = PHI(Z)\nENDIF", COLUMNS
    ),
    "upper tail": Model(
        LINEAR
        + "Q = PHI((IPRED - LLOQ)/W)\nP = 1 - Q\nIF (BLQ.GT.0) F_FLAG = 1\nIF (BLQ.GT.0) Y = P",
        COLUMNS,
        stand_in=lambda sample: 0,
    ),
    "logged": Model(
        "F_FLAG = 0\nIPRED = LOG(F + 1E-12)\nW = THETA(3)\nY = IPRED + W*EPS(1)\nL = LOG(LLOQ)\n"
        "IF (BLQ.EQ.1) THEN\nF_FLAG = 2\nY = -2*LOG(PHI((L - IPRED)/W) + 1E-30)\nENDIF",
        COLUMNS,
        logged=True,
    ),
}
VARIABLES = ("IPRED", "W", "LLOQ", "DV", "F", "BLQ", "TIME", "THETA(4)")
CHANGES = (
    (r" [-+] |(?<!\*)[*/](?!\*)", (" + ", " - ", "*", "/")),
    (r"(?<![\w(.-])\d+(?![\w)])|(?<=\.)\d(?=\))", ("0", "1", "2", "3")),
    (r"\.(EQ|GT)\.", (".NE.", ".GE.", ".LT.", ".LE.", ".EQ.")),
    (r"\b(IPRED|W|LLOQ|BLQ|Z|L|Q|P)\b(?! =)", VARIABLES),
    (r"\b(IPRED|W|LLOQ|Z|L|Q|P)\b(?! =)", ("({} + 0.02)", "(1.1*{})", "MAX({}, 0.1)", "ABS({})")),
    (r"\b(IPRED|W|LLOQ|Z|L|Q|P)\b(?! =)", ("(1*{})", "({} + 0)", "(2*{}/2)", "({0} + {0} - {0})")),
    (r"\b(PHI|LOG)\b", ("EXP", "LOG10", "PHI", "ABS")),
    (
        r"(?m)^(?=Z =|Q =|L =|IF)",
        (
            *("IF (BLQ.EQ.1) W = 2*W\n", "IF (DV.LE.LLOQ) W = LLOQ\n", "W = W\n"),
            *("IF (BLQ.EQ.1) IPRED = IPRED/2\n", "IF (BLQ.EQ.1.AND.TIME.GT.20) W = 1\n"),
        ),
    ),
)
COMPARISONS = {"EQ": "==", "NE": "!=", "GT": ">", "GE": ">=", "LT": "<", "LE": "<=", "AND": " and "}
FUNCTIONS = {"PHI": ndtr, "MAX": max, "ABS": abs}
FUNCTIONS |= {name: getattr(math, name.lower()) for name in ("SQRT", "LOG", "LOG10", "EXP")}


def mutated(code, generator):
    pattern, choices = generator.choice(CHANGES)
    found = generator.choice(list(re.finditer(pattern, code)))
    return code[: found.start()] + generator.choice(choices).format(found[0]) + code[found.end() :]


def as_python(code):
    lines, indent = [], ""
    for line in re.sub(r"\.([A-Z]+)\.", lambda m: COMPARISONS[m[1]], code).strip().split("\n"):
        block, single = (
            re.fullmatch(r"IF (.*) THEN", line),
            re.fullmatch(r"IF (\(.*\)) (\w+ = .*)", line),
        )
        if block or line == "ENDIF":
            lines, indent = [*lines, f"if {block[1]}:" if block else ""], " " * bool(block)
        else:
            lines.append(indent + (f"if {single[1]}: {single[2]}" if single else line))
    return compile("\n".join(lines), "mutant", "exec")


def response(program, sample, value, is_flagged, eta):
    """F_FLAG, and Y at an error of 0 and of 1."""
    found = []
    for error in (0, 1):
        names = defaultdict(float, FUNCTIONS, F=prediction(sample.time, eta), TIME=sample.time)
        names.update(DV=value, BLQ=is_flagged, LLOQ=sample.limit, EPS=lambda _, e=error: e)
        names["THETA"] = [0, CL, V, SD, ADDITIVE].__getitem__
        try:
            exec(program, {}, names)
            found.append(float(names["Y"]))
        except ArithmeticError, ValueError, TypeError:
            found.append(math.nan)
    return names["F_FLAG"], *found


def behaviour(model, code):
    """The BQL records' likelihoods, and every record's mean and SD if it were quantified."""
    program, on_scale = as_python(code), math.log if model.logged else float
    likelihoods, moments = [], []
    for sample in samples():
        for eta in (0, -0.5, 0.5):
            value = on_scale(max(sample.latent, 1.5 * sample.limit * sample.bql))
            form, mean, shifted = response(program, sample, value, 0, eta)
            moments.append((form, mean, abs(shifted - mean)))
            if sample.bql:
                form, y, _ = response(program, sample, on_scale(model.stand_in(sample)), 1, eta)
                likelihoods.append({1: y, 2: math.exp(min(-y / 2, 700))}.get(form, math.nan))
    return np.array(likelihoods), np.array(moments)


@pytest.mark.parametrize("name", BLOCKS)
def test_no_mutant_of_the_likelihood_passes_and_every_equivalent_does(name, tmp_path):
    model, kinds = BLOCKS[name], []
    right, quantified = behaviour(model, model.error)
    for seed in range(MUTANTS):
        code = mutated(model.error, random.Random(f"{name} {seed}"))
        likelihoods, moments = behaviour(model, code)
        change = np.nan_to_num(np.abs(likelihoods - right), nan=1).max()
        if not np.allclose(moments, quantified, rtol=1e-9) or 1e-9 < change < 0.002:
            continue
        try:
            verdict = replace(model, error=code).audit(tmp_path, before_run=True).verdict
        except InputError:
            verdict = "refused"
        kinds.append(change < 1e-9)
        assert (verdict == "pass") == kinds[-1], code
    assert set(kinds) == {True, False}
