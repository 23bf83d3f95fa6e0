"""The manual's R code, run by R."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[1] / "docs" / "r.md"
EXPORT = Path(__file__).parents[1] / "reports" / "nlmixr2-half-lloq"
# The stored export stands in for a fit, which would take nlmixr2 a minute.
ON_A_FIT = f"""
export_fit <- function(fit, folder) {{
  dir.create(folder); file.copy(list.files(fit, full.names = TRUE), folder)
}}
found <- audit_fit("{EXPORT.as_posix()}", limits = read.csv("{EXPORT.as_posix()}/assay_limits.csv"))
stopifnot("bql-substituted" %in% found$rule)
"""


def test_the_recipe_gives_findings_as_a_data_frame(tmp_path):
    probe = ["Rscript", "-e", "library(reticulate)"]
    if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("there is no Rscript with reticulate on the PATH")
    blocks = re.findall(r"(?s)```r\n(.*?)```", PAGE.read_text("utf-8"))
    (tmp_path / "recipe.R").write_text("".join(blocks) + ON_A_FIT)
    environment = os.environ | {"RETICULATE_PYTHON": sys.executable}
    done = subprocess.run(
        ["Rscript", "recipe.R"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "report.html").is_file()
