"""The `ini`/`model` language. Its dosing and error models are held against real fits elsewhere."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm
from scipy.special import ndtri
from scipy.stats import norm, yeojohnson

from assay_audit.core.errors import InputError
from assay_audit.data.formats import read_table
from assay_audit.data.options import DataOptions
from assay_audit.estimation.exact import exact
from assay_audit.fits.declared.assembly import declared_scoring
from assay_audit.fits.declared.tree import Unsupported
from assay_audit.fits.rxode2.build import build
from assay_audit.fits.rxode2.errors import Dialect
from assay_audit.fits.rxode2.events import event_sheet, read_observations
from assay_audit.fits.rxode2.ini import read_ini
from assay_audit.fits.rxode2.source import ModelFile

DATA = "ID,TIME,AMT,DV,wt,SEX\n1,0,100,NA,35,F\n1,2,0,3,35,F\n"


@pytest.fixture
def source(tmp_path):
    def write(model, ini=""):
        (tmp_path / "m.R").write_text(
            f"f <- function() {{ ini({{{ini}}})\nmodel({{\n{model}\n}}) }}"
        )
        return ModelFile.read(tmp_path / "m.R")

    return write


@pytest.fixture
def assemble(tmp_path, source):
    def make(model, ini="", data=DATA):
        (tmp_path / "data.csv").write_text(data)
        file = source(model, ini)
        rows = read_observations(
            event_sheet(read_table(tmp_path / "data.csv"), DataOptions()), file
        )
        scoring = declared_scoring(rows, [each.lognormal for each in file.observed], truncates=True)
        return build(file, read_ini(file), rows, scoring, Dialect())

    return make


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("y <- -2^2 + 2**-1 * 3 / 4 - 7 %% 4", -6.625),
        ("y = 1 +\n 2 # one statement\n", 3),
        ("y <- (1\n + 2); y <- y * 2L", 6),
        ("x ~ time; y <- ifelse(!(x > 3) & x != 1 || FALSE, pi, 0)", math.pi),
        ("if (t > 5)\n y <- 1\nelse if (t > 1) {\n y <- 2\n}\nelse y <- 3", 2),
        ("WT <- WT / 70; y <- WT", 0.5),
        ('y <- (SEX == "F") + 2 * ("M" != SEX)', 3),
        ("y <- 0; i <- 0; while (i < 4) { i <- i + 1; y <- y + i }", 10),
        ("y <- expit(logit(3, 1, 5), 0, 2) + probitInv(0) + max(1, 2, 3)", 4.5),
        ("y <- tad() + podo()", 102),
        ("y <- gamma(4) + erf(0.3) + log2(8) + ceiling(0.2)", 10 + math.erf(0.3)),
    ],
)
def test_code(assemble, code, expected):
    assert assemble(f"{code}\ny ~ add(1)").predict()[0][1] == pytest.approx(expected)


@pytest.mark.parametrize(
    "parameters",
    [
        "cl <- 2; v <- 10; q <- 5; vp <- 20",
        "CL <- 2; V2 <- 10; Q <- 5; V3 <- 20",
        "Cl <- 2; Vc <- 10; Cld <- 5; Vss <- 30",
        "kel <- 0.2; V <- 10; k12 <- 0.5; k21 <- 0.25",
        "alpha <- (0.95 + sqrt(0.7025)) / 2; beta <- 0.95 - alpha; k21 <- 0.25; v <- 10",
    ],
)
def test_each_form_of_a_two_compartment_model(assemble, parameters):
    expected = 10 * expm(2 * np.array([[-0.7, 0.25], [0.5, -0.25]]))[0, 0]
    assert assemble(f"{parameters}\nlinCmt() ~ add(1)").predict()[0][1] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("error", "density"),
    [
        ("add(0.25) + prop(0.01) + var()", norm.pdf(3, 4, 0.41**0.5)),
        ("propF(0.1, wt)", norm.pdf(3, 4, 3.5)),
        ("lnorm(NA) + propT(0.5)", norm.pdf(np.log(3), np.log(4), 0.5 * np.log(4)) / 3),
        ("add(1) + yeoJohnson(0.5)", norm.pdf(np.diff(yeojohnson([3.0, 4.0], 0.5))[0]) / 2),
        ("probitNorm(1, 0, 10)", norm.pdf(ndtri(0.3) - ndtri(0.4)) / norm.pdf(ndtri(0.3)) / 10),
    ],
)
def test_error_models(assemble, error, density):
    found = exact(assemble(f"y <- 4\ny ~ {error}").problem).minus2ll
    assert found == pytest.approx(-2 * np.log(density))


def test_fixed_effects(source):
    ini = """a <- 1/4; label('A'); b = c(0, 2); c <- log(c(0, 1, 100))
             d <- fix(3); e <- c(1, 2, 3, fixed)"""
    theta = read_ini(source("y ~ add(a)", ini)).theta
    found = {name: (p.lower, p.value, p.upper, p.fixed) for name, p in theta.items()}
    assert found == {
        "a": (-math.inf, 0.25, math.inf, False),
        "b": (0, 2, math.inf, False),
        "c": (-math.inf, 0, math.log(100), False),
        "d": (-math.inf, 3, math.inf, True),
        "e": (1, 2, 3, True),
    }


@pytest.mark.parametrize(
    "ini",
    [
        "a + b ~ c(4, 3, 9)",
        "a ~ 4; b ~ c(3, 9)",
        "a + b ~ fix(sd(2, 3, 3))",
        "a + b ~ cor(4, 0.5, 9)",
        "a + b ~ sd(cor(2, 0.5, 3)) | id",
    ],
)
def test_each_form_of_a_covariance_matrix(source, ini):
    omega, _ = read_ini(source("y ~ add(1)", ini)).random.omega({})
    assert_allclose(omega.matrix, [[4, 3], [3, 9]])


def test_occasions_have_their_own_effects(assemble):
    data = "ID,TIME,DV,OCC\n1,0,1,5\n1,1,2,8\n"
    found = exact(assemble("y <- k\ny ~ add(4)", "k ~ 9 | occ", data).problem).minus2ll
    assert found == pytest.approx(-2 * norm.logpdf([1, 2], 0, 5).sum())


@pytest.mark.parametrize(
    ("code", "scale"),
    [
        ("y ~ add(1)", None),
        ("y ~ lnorm(1)", "linear"),
        ("x <- log(c + 1e-6); y <- x; y ~ add(1)", "log"),
        ("y <- log10(c) - log10(v); y ~ add(1)", "log10"),
        ("y <- y; y ~ add(1)", None),
    ],
)
def test_the_scale_of_the_value_column(source, code, scale):
    assert source(code).scale == scale


@pytest.mark.parametrize(
    ("code", "named"),
    [
        ("y <- 1\ny ~ add(1) + dt(3)", r"error model dt\(\) is not supported \(m.R, line 4\)"),
        ("y <- 1\ny ~ add(1) + dnorm()", r"error model dnorm\(\)"),
        ("ll(y) ~ -DV^2", r"ll\(\)"),
        ("y <- mix(1, 0.5, 2)\ny ~ add(1)", r"'mix\(\)'"),
        ("y <- AGE\ny ~ add(1)", r"reads 'AGE' \(m.R, line 3\)"),
        ("y <- SEX\ny ~ add(1)", "Text in SEX"),
        ("linear(wt)\ny <- wt\ny ~ add(1)", "The statement 'linear'"),
        ("y <- 1\nif (wt > 1) y ~ add(1)", "inside a condition"),
        ("cl <- 1\nlinCmt() ~ add(1)", "This set of parameters"),
    ],
)
def test_what_is_not_supported_is_named(assemble, code, named):
    with pytest.raises(Unsupported, match=named):
        assemble(code)


@pytest.mark.parametrize(
    ("code", "ini", "message"),
    [
        ("y <- 1 +* 2", "", r"line 3: '\*' cannot stand here"),
        ("y <- 1", "", "no model.* with an error model"),
        ("y ~ add(1)", "a + b ~ c(1, 2)", "2 random effects cannot have 2 covariances"),
        ("y ~ add(1)", "a <- log(-1)", "not a number"),
        ("y <- " + "exp(" * 5000 + "1" + ")" * 5000, "", "nests more than 150"),
        ("if (1) {" * 5000 + "}" * 5000, "", "nests more than 150"),
        ("#" * 1_100_000, "", "the limit is 1 MB"),
    ],
    ids=range(7),
)
def test_bad_text_is_refused(assemble, code, ini, message):
    with pytest.raises(InputError, match=message):
        assemble(code, ini)
