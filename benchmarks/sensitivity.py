"""`--sensitivity` on fresh simulated studies, beside nlmixr2's own fits.

Run `python benchmarks/sensitivity.py [SEED...]` with an Rscript that has nlmixr2 on the PATH.
nlmixr2 fits M3, which is audited, and then M1, M5 and M7. Both sides are warm, and give standard
errors. nlmixr2's time is that of its M3 fit, without compilation.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from marginal import EQUATIONS, MODEL, has_peer, simulate

import assay_audit

SUBJECTS, COMPARED = 60, ("M1", "M5", "M7")
MANUAL = Path(__file__).parents[1] / "docs" / "nlmixr2.md"
PEER = """suppressMessages(library(nlmixr2)); source("model.R")
data <- read.csv("data.csv"); rxode2::setRxThreads(parallel::detectCores())
fit <- function(rows, ...) nlmixr2(oral, rows, "focei", control = list(print = 0, ...))
warm <- fit(data, maxOuterIterations = 0)
writeLines(format(system.time(m3 <- fit(data))[["elapsed"]]), "seconds.txt")
export_fit(m3, "m3")
replaced <- function(share) transform(data, DV = ifelse(CENS == 1, share * DV, DV), CENS = 0)
rows <- list(M1 = data[data$CENS == 0, ], M5 = replaced(0.5), M7 = replaced(0))
estimates <- function(f) c(f$theta, diag(f$omega))
write.csv(sapply(rows, function(x) estimates(fit(x, covMethod = ""))), "estimates.csv")
"""


def with_combined_error(seed):
    """The study of marginal.py, with a proportional and an additive error."""
    random = np.random.default_rng(seed)

    def observe(median):
        return median + np.hypot(0.15 * median, 0.04) * random.normal(size=median.shape)

    model = MODEL.format(equations=EQUATIONS["linear"]).replace("lnorm(s)", "add(a) + prop(s)")
    return model.replace("s <- 0.2", "s <- 0.2; a <- 0.05"), simulate(SUBJECTS, random, observe)


def compare(seed, folder):
    model, data = with_combined_error(seed)
    recipe = re.search(r"```r\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    (folder / "model.R").write_text(model + recipe)
    (folder / "peer.R").write_text(PEER)
    data.to_csv(folder / "data.csv", index=False)
    subprocess.run(["Rscript", "peer.R"], cwd=folder, check=True, capture_output=True)
    assay_audit.audit(folder / "m3")
    start = time.perf_counter()
    found = assay_audit.audit(folder / "m3", sensitivity=True).sensitivity
    seconds, theirs = time.perf_counter() - start, float((folder / "seconds.txt").read_text())
    converged = sum(each.converged for each in found)
    print(f"seed {seed}: {converged} methods in {seconds:.1f} s, nlmixr2's one in {theirs:.1f} s")
    estimates = pd.read_csv(folder / "estimates.csv", index_col=0)
    for each in (each for each in found if each.method in COMPARED):
        gaps = {
            x.parameter: abs(x.estimate - estimates[each.method][x.parameter]) / x.standard_error
            for x in each.parameters
        }
        worst = max(gaps, key=gaps.get)
        print(f"  {each.method}: at most {gaps[worst]:.2f} standard errors apart, in {worst}")


if __name__ == "__main__":
    if not has_peer():
        sys.exit("SKIPPED: there is no Rscript with nlmixr2 on the PATH.")
    for seed in sys.argv[1:] or (1, 2, 3):
        with tempfile.TemporaryDirectory() as name:
            compare(int(seed), Path(name))
