"""Small Monolix projects, written for a test."""

import numpy as np

from assay_audit.data.options import DataOptions
from assay_audit.fits import monolix
from assay_audit.fits.declared.endpoints import PREDICTION
from assay_audit.fits.fit import FitOptions
from assay_audit.model.trace import trace

USES = {
    "ID": "identifier",
    "TIME": "time",
    "AMT": "amount",
    "Y": "observation, name=y, type=continuous",
    "CENS": "censored",
    "LIMIT": "limit",
    "ADM": "administration",
    "EVID": "eventidentifier",
    "MDV": "missingdependentvariable",
    "SKIP": "ignoredline",
    "RATE": "rate",
    "TINF": "infusiontime",
    "II": "interdoseinterval",
    "ADDL": "additionaldose",
    "SS": "steadystate, nbdoses=5",
    "OCC": "occasion",
    "WT": "covariate, type=continuous",
    "SEX": "covariate, type=categorical",
    "REG": "regressor",
    "DATE": "date",
}
TIMES = np.array([0.5, 1.0, 3.0, 8.0, 20.0])
SINGLE_DOSE = "ID,TIME,AMT,Y\n1,0,100,.\n" + "".join(f"1,{time},.,1\n" for time in TIMES)


def write_project(
    folder,
    model="EQUATION:\nCc = pkmodel(V, k)",
    values=None,
    data=SINGLE_DOSE,
    *,
    statistics="",
    error="distribution=normal, errorModel=constant(a)",
    results=None,
):
    """`model` is the text of the structural model, or the name of a library model."""
    values = {"a": 0.5, **(values or {"V": 10, "k": 0.2})}
    header = data.split("\n")[0].split(",")
    content = "\n".join(f"{name} = {{use={USES[name]}}}" for name in header if name in USES)
    parameters = "\n".join(f"{name} = {{value={x}, method=MLE}}" for name, x in values.items())
    files = {
        "data.csv": data,
        "model.txt": f"DESCRIPTION: a test\nNOTE: free text\n[LONGITUDINAL]\n{model}\n",
        "run.mlxtran": f"""<DATAFILE>
[FILEINFO]
file = 'data.csv'
delimiter = comma
header = {{{", ".join(header)}}}
[CONTENT]
{content}
<MODEL>
{statistics}
[LONGITUDINAL]
file = '{model if model.startswith("lib:") else "model.txt"}'
DEFINITION:
y = {{prediction=Cc, {error}}}
<FIT>
data = y
model = y
<PARAMETER>
{parameters}
""",
    }
    if results is not None:
        estimates = "".join(f"{name},{value}\n" for name, value in values.items())
        results = {"populationParameters.txt": f"parameter,value\n{estimates}", **results}
        files |= {f"run/{name}": text for name, text in results.items()}
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder / "run.mlxtran"


def read(path, **options):
    return monolix.read(path, FitOptions(data_options=DataOptions(), **options))


def evaluate(fit, etas=None):
    """The prediction and the SD of each record in the fit. `etas` go by name, for all subjects."""
    assert not fit.unsupported
    problem = fit.run.coded
    names = problem.parameters.omega.names
    assert set(etas or {}) <= set(names)
    at = np.tile([(etas or {}).get(name, 0.0) for name in names], (problem.subjects, 1))
    traced = trace(problem.model, problem.parameters, problem.events, at, [PREDICTION])
    rows = fit.run.coded_rows[fit.records.in_fit]
    return traced.values[PREDICTION][rows], traced.sd[rows]


def predictions(*arguments, etas=None, **options):
    return evaluate(read(write_project(*arguments, **options)), etas)[0]
