import math
from pathlib import Path

import numpy as np
import pytest

from assay_audit.estimation.problem import Method
from assay_audit.fits.nonmem.control.estimation import read_estimation
from assay_audit.fits.nonmem.control.parameters import read_parameters
from assay_audit.fits.nonmem.control.stream import read_control
from assay_audit.fits.nonmem.control.text import Source

INF = math.inf


def control(text):
    return read_control(Source(Path("run.mod"), text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "1 (0,2) (-INF, 3, 1E6)",
            [(1, -INF, INF, False), (2, 0, INF, False), (3, -INF, INF, False)],
        ),
        (
            "1FIX (2 FIXED) (3, FIX) (0 4 9) fix",
            [*((v, -INF, INF, True) for v in (1, 2, 3)), (4, 0, 9, True)],
        ),
        ("(0,.5D1,)x2 ; twice\n$THTA (2,2,2)", [(5, 0, INF, False)] * 2 + [(2, 2, 2, True)]),
        ("(0,,4) NUMBERPOINTS=3 NOABORT", [(2, 0, 4, False)]),
    ],
)
def test_thetas(text, expected):
    theta = read_parameters(control(f"$THETA {text}")).theta
    assert [(each.value, each.lower, each.upper, each.fixed) for each in theta] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("DIAG(2) 1 (2 SD)", [[1, 0], [0, 4]]),
        ("(3 FIX)x2", [[3, 0], [0, 3]]),
        ("BLOCK(2) 1 .5 2 FIX", [[1, 0.5], [0.5, 2]]),
        ("BLOCK(2) VALUES(2, .1)", [[2, 0.1], [0.1, 2]]),
        ("BLOCK(2) STANDARD CORRELATION 2 .5 3", [[4, 3], [3, 9]]),
        ("CORR BLOCK(2) 4 .5 9", [[4, 3], [3, 9]]),
        ("BLOCK(2) CHOLESKY 2 1 3", [[4, 2], [2, 10]]),
        ("BLOCK(2) A=1 B=.5 2", [[1, 0.5], [0.5, 2]]),
        ("BLOCK(1) 2\n$OMEGA BLOCK SAME(2)\n$OME BLOCK(1) SAME", 2 * np.eye(4)),
    ],
)
def test_matrices(text, expected):
    matrix = read_parameters(control(f"$OMEGA {text}")).omega.matrix
    assert matrix == pytest.approx(np.array(expected))


@pytest.mark.parametrize(
    ("text", "method"),
    [
        ("MAXEVAL=99", Method.FO),
        ("MET=COND", Method.FOCE),
        ("method 1 inter", Method.FOCEI),
        ("METHOD=1 LAPLACIAN", Method.LAPLACE),
        ("METHOD=ITS LAP INTER\n$EST METHOD=1", Method.LAPLACE_INTERACTION),
        ("METHOD=1 LAPLACE INTER\n$EST METHOD=1 NOLAPLACE", Method.FOCEI),
        ("METHOD=SAEM\n$EST METHOD=IMP EONLY=1", Method.EXACT),
        ("METHOD=SAEM", None),
    ],
)
def test_methods(text, method):
    estimation = read_estimation(control(f"$EST {text}"))
    assert estimation.method is method
    assert bool(estimation.incomparable) == (method is None)
