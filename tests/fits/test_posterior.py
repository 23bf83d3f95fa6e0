import json

import h5py
import numpy as np
import pandas as pd
import pytest

from assay_audit import InputError, audit
from tests.data.test_corpus import RULE_OF_FAULT
from tests.studies import LIMITS, errors, lines, simulate

IN_THE_FIT = {
    "scalar-lower": "substituted-density",
    "loglik-ignores-censoring": "substituted-density",
}


def brms_draws(folder, path):
    draws, data = pd.read_csv(folder / "draws.csv"), pd.read_csv(folder / "data.csv")
    own = (
        draws[[f"r_ID[{i},{term}]" for i in data.ID]].to_numpy() for term in ("Intercept", "TIME")
    )
    mu = draws[["b_Intercept"]].to_numpy() + next(own)
    mu += (draws[["b_TIME"]].to_numpy() + next(own)) * data.TIME.to_numpy()
    table(
        {"mu": mu, "log_lik": pd.read_csv(folder / "log_lik.csv").to_numpy()}, draws.sigma
    ).to_csv(path, index=False, float_format="%.8g")
    return path


def table(vectors, sigma, name="{}[{}]"):
    parts = [
        pd.DataFrame(values, columns=[name.format(key, k + 1) for k in range(values.shape[1])])
        for key, values in vectors.items()
    ]
    return pd.concat([pd.DataFrame({"sigma": sigma}), *parts], axis=1)


@pytest.mark.parametrize("tool", ["stan", "pymc", "brms"])
def test_real_fits(corpus, tmp_path, subtests, tool):
    for folder in sorted((corpus / "fits").glob(f"{tool}-*")):
        with subtests.test(folder.name):
            truth = json.loads((folder / "truth.json").read_text())
            fit = brms_draws(folder, tmp_path / "draws.csv") if tool == "brms" else folder
            result = audit(
                fit,
                data=folder / "data.csv",
                limits=folder / "assay_limits.csv",
                scale=truth["dv_scale"],
            )
            rule = (RULE_OF_FAULT | IN_THE_FIT).get(truth["fault"])
            rows = [record["REC"] + 1 for record in truth["faulty_records"]]
            assert errors(result) == ({rule: rows} if rule else {})
            assert result.verdicts["fit"] == ("fail" if rule else "pass")


@pytest.fixture
def posterior(tmp_path):
    """Six draws of a simulated study, and the options that audit them."""
    study, rng = simulate(1, subjects=12), np.random.default_rng(1)
    study.table().drop(columns=["IPRED", "SD", "LOGLIK"]).to_csv(tmp_path / "data.csv", index=False)
    mu = np.log(study.frame.IPRED.to_numpy()) + rng.normal(0, 0.05, (6, len(study.frame)))
    sigma, log_lik = rng.uniform(0.25, 0.35, 6), []
    for mean, sd in zip(mu, sigma, strict=True):
        study.frame["IPRED"], study.frame["sd_used"] = np.exp(mean), sd
        log_lik.append(study.loglik())
    options = {"data": tmp_path / "data.csv", "limits": LIMITS}
    return {"mu": mu, "log_lik": np.array(log_lik)}, sigma, options, study.frame


def write_chain(path, vectors, sigma):
    header, *draws = table(vectors, sigma, "{}.{}").to_csv(index=False, float_format="%.6g").split()
    path.write_text(
        "\n".join(
            ["# stan_version_major = 2", header, "# Step size = 0.1, or so", *draws, "# Elapsed\n"]
        )
    )
    return path


def test_every_draw_of_every_chain_counts(tmp_path, posterior):
    vectors, sigma, options, _ = posterior
    (tmp_path / "chains").mkdir()
    write_chain(tmp_path / "chains" / "1.csv", vectors, sigma)
    result = audit(tmp_path / "chains", **options)
    assert (result.verdict, result.fit.tool) == ("pass", "Stan")
    assert result.likelihood.reported == pytest.approx(vectors["log_lik"].sum(axis=1).mean(), 1e-5)
    vectors["log_lik"][5, 0] += 0.01
    write_chain(tmp_path / "chains" / "2.csv", vectors, sigma)
    assert errors(audit(tmp_path / "chains", **options)) == {"unexplained-mismatch": [2]}


def test_other_names_and_quantified_records_alone(tmp_path, posterior):
    vectors, sigma, options, frame = posterior
    kept = (frame.BLQ == 0).to_numpy()
    renamed = {"conc": np.exp(vectors["mu"][:, kept]), "ll": vectors["log_lik"][:, kept]}
    chain = write_chain(tmp_path / "draws.csv", renamed, sigma)
    with pytest.raises(InputError, match="no variable"):
        audit(chain, **options)
    result = audit(chain, map={"prediction": "conc", "loglik": "ll"}, **options)
    dropped = [(f.severity, f.rows) for f in result.findings if f.rule == "bql-dropped"]
    assert (errors(result), dropped) == ({}, [("warning", lines(~kept))])


def test_netcdf_and_its_observed_data(tmp_path, posterior):
    vectors, sigma, options, frame = posterior
    with h5py.File(tmp_path / "idata.nc", "w") as file:
        file["posterior/mu"] = vectors["mu"].reshape(2, 3, -1)
        file["posterior/sigma"] = sigma.reshape(2, 3)
        file["log_likelihood/y"] = vectors["log_lik"].reshape(2, 3, -1)
        file["observed_data/y"] = frame.scored_at.to_numpy()
    assert audit(tmp_path / "idata.nc", **options).verdict == "pass"
    with h5py.File(tmp_path / "idata.nc", "r+") as file:
        file["observed_data/y"][0] *= 2
    assert "stale-files" in errors(audit(tmp_path / "idata.nc", **options))


def test_bad_draws(tmp_path, posterior):
    vectors, sigma, options, _ = posterior
    chain = write_chain(tmp_path / "draws.csv", vectors, sigma)
    with pytest.raises(InputError, match="--data"):
        audit(chain)
    chain.write_text(chain.read_text()[:-300])
    with pytest.raises(InputError, match="cut off"):
        audit(chain, **options)
    write_chain(chain, {name: values[:, 1:] for name, values in vectors.items()}, sigma)
    with pytest.raises(InputError, match="143 elements"):
        audit(chain, **options)
