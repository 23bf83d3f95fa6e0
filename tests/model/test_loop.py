"""The compiled loop: when it is loaded, and that lanes and threads do not disturb each other."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from assay_audit.estimation.objective import objective
from assay_audit.estimation.problem import Method
from assay_audit.model.syntax import Number
from assay_audit.model.trace import trace
from tests.model.builders import amount, one_subject, oral_study, parameters, system


def test_check_does_not_load_it():
    data = Path(__file__).parents[1] / "fits" / "nonmem" / "example" / "data.csv"
    code = "import sys, assay_audit; assay_audit.check(sys.argv[1]); print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, data], text=True) == "False\n"


@pytest.mark.parametrize("nonlinear", [False, True])
def test_a_subject_has_one_value_alone_and_among_many(nonlinear):
    study = oral_study(500, nonlinear=nonlinear)
    together = objective(study, Method.FOCEI).minus2ll
    for subject in (0, 17, 499):
        alone = objective(study.only(np.arange(500) == subject), Method.FOCEI).minus2ll
        assert alone[subject] == pytest.approx(together[subject], abs=1e-9)


def test_many_infusions_run_at_once():
    starts = np.arange(100.0)
    events = one_subject([*starts, 100], [*np.ones(100), 0], duration=1000)
    found = trace(system(1, [(0, None, Number(0.1))], amount(0)), parameters(), events)
    expected = (0.001 / 0.1 * (1 - np.exp(-0.1 * (100 - starts)))).sum()
    assert found.response[-1] == pytest.approx(expected, rel=1e-12)
