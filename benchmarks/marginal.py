"""One marginal likelihood at fixed parameters, warm, beside nlmixr2's.

Run `python benchmarks/marginal.py` with an Rscript that has nlmixr2 on the PATH. Both sides start
from a table in memory and a model that is already parsed or compiled, and from etas of 0.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from assay_audit.data.formats import read_table
from assay_audit.data.options import DataOptions
from assay_audit.estimation.exact import exact
from assay_audit.estimation.objective import objective
from assay_audit.fits.declared.assembly import declared_scoring
from assay_audit.fits.nlmixr2.objective import CONVENTIONS
from assay_audit.fits.rxode2.build import build
from assay_audit.fits.rxode2.errors import Dialect
from assay_audit.fits.rxode2.events import event_sheet, read_observations
from assay_audit.fits.rxode2.ini import read_ini
from assay_audit.fits.rxode2.source import ModelFile

REPEATS = 3
MODEL = """oral <- function() {{
  ini({{
    tka <- log(1); tcl <- log(4); tv <- log(40); s <- 0.2
    eta.ka ~ 0.16; eta.cl ~ 0.09; eta.v ~ 0.04
  }})
  model({{
    ka <- exp(tka + eta.ka); cl <- exp(tcl + eta.cl); v <- exp(tv + eta.v)
    d/dt(depot) <- -ka * depot
    {equations}
    cp <- central / v
    cp ~ lnorm(s)
  }})
}}
"""
EQUATIONS = {
    "linear": "d/dt(central) <- ka * depot - cl / v * central",
    "saturable": "d/dt(central) <- ka * depot - cl / v * central * 4 / (3 + central / v)",
    "target-mediated": """binding <- 200 * central / v * target - 20 * complex
    d/dt(central) <- ka * depot - cl / v * central - v * binding
    d/dt(target) <- 0.02 - 0.2 * target - binding
    d/dt(complex) <- binding - 0.05 * complex
    target(0) <- 0.1""",
}
PEER = """suppressMessages(library(nlmixr2)); source("model.R"); model <- oral()
data <- read.csv("data.csv"); rxode2::setRxThreads(parallel::detectCores())
if (packageVersion("nlmixr2est") < "7.0.2") {{  # Its nodes lack a factor, which costs no time.
  rule <- nlmixr2est:::.agq
  mended <- function(...) {{ nodes <- rule(...); nodes$x <- sqrt(2) * nodes$x; nodes }}
  assignInNamespace(".agq", mended, "nlmixr2est")
}}
control <- list({control}maxOuterIterations = 0, covMethod = "", calcTables = FALSE, print = 0)
evaluate <- function(rows) nlmixr2(model, rows, "{method}", control = control)
warm <- evaluate(data[data$ID <= 10, ])
seconds <- Inf
for (i in 1:{repeats}) seconds <- min(seconds, system.time(fit <- evaluate(data))[["elapsed"]])
subjects <- fit$etaObf$OBJI[order(as.numeric(as.character(fit$etaObf$ID)))]
writeLines(format(c(seconds, subjects), digits = 12), "result.txt")
"""


def simulate(subjects, random=None, observe=None):
    """Nine samples a subject after 100 mg by mouth, by one of three assays."""
    random = random or np.random.default_rng(subjects)
    times = np.array([0, 0.5, 1, 2, 4, 8, 12, 24, 36, 48])
    etas = random.normal(0, [0.4, 0.3, 0.2], (subjects, 3))
    ka, clearance, volume = ([1, 4, 40] * np.exp(etas)).T[:, :, None]
    k = clearance / volume
    median = 100 / volume * ka / (ka - k) * (np.exp(-k * times) - np.exp(-ka * times))
    value = observe(median) if observe else median * np.exp(random.normal(0, 0.2, median.shape))
    limit, dose = np.resize([0.05, 0.1, 0.25], subjects)[:, None], np.tile(times == 0, subjects)
    return pd.DataFrame(
        {
            "ID": np.repeat(np.arange(1, subjects + 1), len(times)),
            "TIME": np.tile(times, subjects),
            "AMT": 100 * dose,
            "EVID": 1 * dose,
            "DV": np.where(dose, np.nan, np.maximum(value, limit).ravel().round(4)),
            "CENS": 1 * (~dose & (value < limit).ravel()),
        }
    )


def integrated(problem):
    return exact(problem).subjects + CONVENTIONS.offsets(problem)


def focei(problem):
    return objective(problem, CONVENTIONS.method).minus2ll + CONVENTIONS.offsets(problem)


def ours(folder, evaluate):
    source, table = ModelFile.read(folder / "model.R"), read_table(folder / "data.csv")
    seconds = []
    for _ in range(1 + REPEATS):
        start = time.perf_counter()
        data = read_observations(event_sheet(table, DataOptions()), source)
        scoring = declared_scoring(data, [True], truncates=True)
        value = evaluate(build(source, read_ini(source), data, scoring, Dialect(True)).problem)
        seconds.append(time.perf_counter() - start)
    return min(seconds[1:]), value


def theirs(folder, method, control):
    (folder / "peer.R").write_text(PEER.format(method=method, control=control, repeats=REPEATS))
    subprocess.run(["Rscript", "peer.R"], cwd=folder, check=True, capture_output=True)
    seconds, *subjects = np.genfromtxt(folder / "result.txt")
    return seconds, np.array(subjects)


def agreement(ours, theirs):
    gaps = np.abs(theirs - ours)
    return f"95% of the subjects are within {np.nanquantile(gaps, 0.95):.4f}"


def has_peer():
    probe = ["Rscript", "-e", "library(nlmixr2)"]
    return shutil.which("Rscript") and not subprocess.run(probe, capture_output=True).returncode


def main(wanted):
    compared = has_peer()
    if not compared:
        print("SKIPPED the comparison: there is no Rscript with nlmixr2 on the PATH.")
    for kind in wanted or EQUATIONS:
        sizes = (400, 4000) if kind == "linear" else (200, 200)
        for subjects, (title, evaluate, peer) in zip(sizes, WORK, strict=True):
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                (folder / "model.R").write_text(MODEL.format(equations=EQUATIONS[kind]))
                (data := simulate(subjects)).to_csv(folder / "data.csv", index=False)
                seconds, value = ours(folder, evaluate)
                print(f"{kind}: {title}, {subjects:,} subjects")
                print(f"  assay-audit {seconds:7.3f} s", flush=True)
                if compared:
                    other, values = theirs(folder, *peer)
                    print(f"  nlmixr2     {other:7.3f} s\n  ratio {other / seconds:.1f}")
                    if evaluate is integrated:
                        # nlmixr2 sets its nodes too close where records are BQL: 7 are too few.
                        data.query("CENS == 0 and ID <= 60").to_csv(
                            folder / "data.csv", index=False
                        )
                        value, values = ours(folder, evaluate)[1], theirs(folder, *peer)[1]
                    print(f"  {agreement(value, values)}", flush=True)


WORK = (
    ("exact, beside 7-node quadrature", integrated, ("agq", "nAGQ = 7, ")),
    ("FOCEi", focei, ("focei", "")),
)

if __name__ == "__main__":
    main(sys.argv[1:])
