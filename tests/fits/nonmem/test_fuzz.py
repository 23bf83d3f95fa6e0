"""Damaged files give a fit or an InputError, and nothing else."""

import contextlib
import random
import re

import pytest

from assay_audit import InputError
from tests.fits.nonmem.runs import fit_of
from tests.fits.nonmem.studies import IDIOMS

CASES = 60
PIECES = (
    *"()=,;&$*/-.\"'\n\0é9",
    *("IF", "THEN", "ENDIF", "ELSE", "DO WHILE (", "ENDDO", "PHI(", "1E999", "0", "DV", "Y", "F"),
    *("BLOCK(2)", "SAME", "FIX", "x3", "DROP", "ETA(", "A(2)", "IGNORE=(", "EVID", "DATE", "CMT"),
    *("\n$DES\n", "\n$MODEL ", "\n$ABBR REPLACE ", "\n$PRED\n", "\n$PROB\n", "ADVAN5", "ADVAN13"),
)


def damaged(text, generator):
    tokens = re.findall(r"\w+|\W", text)
    for _ in range(generator.randint(1, 3)):
        at = generator.randrange(len(tokens))
        new = generator.choice([[], [generator.choice(PIECES)], [generator.choice(tokens)]])
        tokens[at : at + generator.choice((0, 1, 1, 8))] = new
    return "".join(tokens)


@pytest.mark.parametrize("file", ["run.mod", "data.csv", "run.ext"])
def test_damaged_files(file, tmp_path):
    outcomes = []
    for seed in range(CASES):
        generator = random.Random(seed)
        model = generator.choice(list(IDIOMS.values()))
        path = model.write(tmp_path)
        model.write_results(tmp_path)
        target = path.with_name(file)
        target.write_text(damaged(target.read_text(), generator), encoding="utf-8")
        with contextlib.suppress(InputError):
            outcomes.append(fit_of(path).tool)
    assert set(outcomes) == {"NONMEM"}
