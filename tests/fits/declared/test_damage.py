"""Damaged models and results end in a result or an `InputError`, never in another error."""

import contextlib
import os
import random
import re
from pathlib import Path

import pytest

import assay_audit
from assay_audit.core.errors import InputError
from tests.fits.audits import writable_copy
from tests.fits.monolix.projects import write_project

EXPORTS = Path(__file__).parents[1] / "nlmixr2" / "exports"
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "60"))
ODD = [*"(){}=,;~|-^'\"\n\0é", "<-", "if", "else", "end", "0", "1e999", "-1", "NA", "t", "c()", ""]
STATISTICS = """[COVARIATE]
SEX = {type=categorical, categories={F, M}}
EQUATION:
lw = log(WT/70)
DEFINITION:
g = {transform=SEX, categories={A={F}, B={M}}, reference=A}
[INDIVIDUAL]
DEFINITION:
V = {distribution=logNormal, typical=V_pop, covariate={lw, g}, coefficient={b, {0, b}}, sd=w}
k = {distribution=logitNormal, max=2, typical=k_pop, varlevel={id, id*occ}, sd={w, b}}
correlation = {level=id, r(V, k)=b}"""
STRUCTURE = """PK:
compartment(cmt=1, amount=Ac, volume=V, concentration=Cp)
oral(adm=1, ka=2, Tlag=0.1)
peripheral(k12=k, k21=1)
elimination(k)
EQUATION:
t_0 = 0
if t > 1
 s = 1
else
 s = 2
end
Cc = Cp * s"""


def monolix_project(folder):
    results = {
        "predictions.txt": "id,time,y\n1,1,3\n1,2,1\n",
        "LogLikelihood/logLikelihood.txt": "criteria,linearization\nOFV,10.5\nstandardError,\n",
        "LogLikelihood/individualLL.txt": "id,linearization\n1,10.5\n",
        "IndividualParameters/estimatedRandomEffects.txt": "id,eta_V_mode\n1,0.1\n",
    }
    data = "ID,TIME,AMT,Y,WT,SEX,OCC\n1,0,100,.,60,F,1\n1,1,.,3,60,F,1\n1,2,.,1,60,F,2\n"
    values = {"V_pop": 10, "k_pop": 0.2, "w": 0.3, "b": 0.1}
    return write_project(folder, STRUCTURE, values, data, statistics=STATISTICS, results=results)


def mutated(text, generator):
    tokens = re.findall(r"[\w.]+|<-|\s+|.", text)
    for _ in range(generator.choice([1, 1, 2, 4])):
        at = generator.randrange(len(tokens))
        new = generator.choice(generator.choice([ODD, tokens]))
        tokens[at : at + generator.choice([0, 1, 1, 3])] = [new]
    return "".join(tokens)


def audit_versions(fit, path, versions):
    """How many versions of a file were refused."""
    original, accepted = path.read_text(encoding="utf-8"), 0
    for version in (versions := list(versions(original))):
        path.write_text(version, encoding="utf-8")
        with contextlib.suppress(InputError):
            assay_audit.audit(fit, lloq="none")
            accepted += 1
    path.write_text(original, encoding="utf-8")
    return len(versions) - accepted


@pytest.mark.parametrize("name", ["lincmt", "dosing", "run.mlxtran", "model.txt"])
def test_mutated_models(tmp_path, name):
    if "." in name:
        fit, path = monolix_project(tmp_path), tmp_path / name
    else:
        fit = writable_copy(EXPORTS / name, tmp_path)
        path = fit / "model.txt"
    generator = random.Random(name)
    refused = audit_versions(fit, path, lambda x: (mutated(x, generator) for _ in range(ROUNDS)))
    assert 0 < refused < ROUNDS


@pytest.mark.parametrize("tool", ["monolix", "nlmixr2"])
def test_files_that_are_cut_off(tmp_path, tool):
    monolix = tool == "monolix"
    fit = monolix_project(tmp_path) if monolix else writable_copy(EXPORTS / "lincmt", tmp_path)
    pieces = max(5, ROUNDS // 12)

    def cuts(text):
        return (text[: len(text) * n // pieces] for n in range(pieces))

    for path in assay_audit.audit(fit).provenance.inputs:
        assert audit_versions(fit, Path(path.file), cuts) >= 1


@pytest.mark.parametrize(
    "model",
    [
        "EQUATION:\nCc = " + "exp(" * 20_000 + "1" + ")" * 20_000,
        "EQUATION:\nCc = 1" + " + 1" * 20_000,
        "EQUATION:\n" + "if t > 1\n" * 5000 + "end\n" * 5000,
        "EQUATION:\nif t > 1\n" + "elseif t > 2\n" * 5000 + "end\n",
    ],
    ids=["calls", "terms", "blocks", "branches"],
)
def test_deep_nesting_is_refused(tmp_path, model):
    with pytest.raises(InputError, match="nests more than 150"):
        assay_audit.audit(write_project(tmp_path, model))


def test_nesting_within_the_limit_is_evaluated(tmp_path):
    model = "EQUATION:\nCc = " + "abs(" * 145 + "V" + ")" * 145
    result = assay_audit.audit(write_project(tmp_path, model), exact=True)
    assert result.likelihood.exact.minus2ll == pytest.approx(5 * (18**2 + 0.4515827))
