"""Results beside a control stream, and whether they belong to it."""

import pytest

import assay_audit
from tests.fits.nonmem.runs import fit_of
from tests.fits.nonmem.studies import IDIOMS, results, samples

MODEL = IDIOMS["limit column"]
TEXT = MODEL.text.replace("MAXEVAL=0", "MAXEVAL=99\n$TABLE DV CWRES NOAPPEND NOHEADER FILE=sdtab")
LISTING = """Mon Jan 1 12:00
{control}
NM-TRAN MESSAGES
1NONLINEAR MIXED EFFECTS MODEL PROGRAM (NONMEM) VERSION 7.5.0
 PROBLEM NO.:         1
 NO. OF DATA RECS IN DATA SET:       48
 TOT. NO. OF OBS RECS:       42
 TOT. NO. OF INDIVIDUALS:        6
 #METH: Laplacian Conditional Estimation with Interaction
 NPARAMETR:  6.0001E+00  2.0000E+01  3.0000E-01  2.0000E-02
             9.0000E-02
 #TERM:
0MINIMIZATION SUCCESSFUL
 NO. OF FUNCTION EVALUATIONS USED:       99

 #OBJV:********************      {total:.3f}       ********************
 FINAL PARAMETER ESTIMATE
 THETA - VECTOR OF FIXED EFFECTS PARAMETERS   *********
         6.00E+00  2.00E+01  3.00E-01  2.00E-02
 OMEGA - COV MATRIX FOR RANDOM EFFECTS - ETAS  ********
+        9.00E-02
 SIGMA - COV MATRIX FOR RANDOM EFFECTS - EPSILONS  ****
1
+        1.00E+00
"""


@pytest.fixture
def run(tmp_path):
    path = MODEL.write(tmp_path, TEXT)
    MODEL.write_results(tmp_path)
    total = sum(objective for _, objective in results(MODEL.logged))
    (tmp_path / "run.lst").write_text(LISTING.format(control=TEXT, total=total))
    values = [row.split(",")[3].strip(".") or 0 for row in MODEL.data().splitlines()[1:]]
    rows = (f" {float(value):.4E} {line:.4E}\n" for line, value in enumerate(values, 2))
    (tmp_path / "sdtab").write_text("".join(rows))
    return path


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_everything_beside_the_control_stream_is_read(run):
    fit = fit_of(run)
    assert [each.name for each in fit.inputs] == [
        "run.mod",
        "data.csv",
        "run.lst",
        "run.ext",
        "run.phi",
        "sdtab",
    ]
    assert (fit.stale, fit.termination) == ((), "MINIMIZATION SUCCESSFUL")
    assert fit.residuals["CWRES"].tolist() == [sample.line for sample in samples()]


@pytest.mark.parametrize("given", ["run.mod", "run.lst"])
def test_a_listing_alone(given, run):
    for suffix in (".ext", ".phi", *[".mod"] * (given == "run.lst")):
        run.with_suffix(suffix).unlink()
    fit = fit_of(run.with_name(given))
    assert (fit.run.coded.parameters.theta[0].value, fit.run.reported.parameter_digits) == (
        6.0001,
        5,
    )
    assert (
        assay_audit.audit(run.with_name(given), limits=run.with_name("limits.csv")).verdicts["fit"]
        == "pass"
    )


@pytest.mark.parametrize(
    ("file", "old", "new", "reason"),
    [
        ("run.mod", "V = THETA(2)", "V = 2*THETA(2)", "they differ in $PK"),
        ("run.mod", "LAPLACE", "", "the method of $ESTIMATION"),
        ("run.mod", "IGNORE=@", "IGNORE=@ IGNORE=(ID.EQ.9)", "the filters of $DATA"),
        ("run.mod", "(0,0.02)", "(0,0.02) 1", "$THETA has the size 5, but 4"),
        ("run.mod", "(0,20)", "(0,25) FIX", "THETA2 is held at 25, but is 20"),
        ("data.csv", "1,0,100,.,1,1,0,0\n", "", "47 data records"),
        ("data.csv", "4.0509", "4.151", "line 3 has 4.151"),
        ("run.phi", " 6 6 ", " 6 7 ", "different IDs"),
        ("run.lst", "********      -", "********      -1", "The objective is"),
    ],
)
def test_stale_files(file, old, new, reason, run):
    edit(run.with_name(file), old, new)
    result = assay_audit.audit(run, limits=run.with_name("limits.csv"))
    (finding,) = (each for each in result.findings if each.severity == "error")
    assert finding.rule == "stale-files"
    assert reason in finding.message


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("(0,6)", "(0,5.5) ; CL\n"),
        ("S1 = V", "s1=v\nHALF = LOG(2)*V/CL"),
        ("FILE=sdtab", "FILE=other"),
    ],
)
def test_edits_that_leave_the_results_valid(old, new, run):
    edit(run, old, new)
    assert fit_of(run).stale == ()


def test_a_run_that_did_not_end_has_no_results(run):
    edit(run.with_suffix(".ext"), "-1000000000", "5")
    edit(run.with_suffix(".lst"), "#OBJV", "")
    assert fit_of(run).run.reported is None


def test_saem_is_said_to_be_incomparable(tmp_path):
    MODEL.write_results(tmp_path)
    result = MODEL.audit(tmp_path, MODEL.text.replace("METHOD=1", "METHOD=SAEM"))
    assert result.verdict == "incomplete"
    assert any("SAEM's objective" in (check.reason or "") for check in result.checks)


def test_results_from_simulated_data_are_not_called_stale(run):
    edit(run, "$ESTIMATION", "$SIMULATION (1)\n$ESTIMATION")
    edit(run.with_name("data.csv"), "4.0509", "4.151")
    fit = fit_of(run)
    assert fit.stale is None
    assert "simulates" in fit.unsupported[0]


def test_a_half_written_ext_is_named_and_not_blamed_on_the_data(tmp_path):
    model = IDIOMS["limit column"]
    model.write_results(tmp_path)
    (tmp_path / "run.ext").write_text((tmp_path / "run.ext").read_text()[:-30])
    result = model.audit(tmp_path)
    assert (result.verdict, result.findings) == ("incomplete", [])
    assert any("run.ext ends before the final results" in each for each in result.assumptions)


def test_the_listings_echo_stands_in_for_a_control_stream_that_does_not_parse(run):
    run.write_text(run.read_text().replace("S1 = V", "S1 = = V"))
    result = assay_audit.audit(run, limits=run.with_name("limits.csv"))
    assert result.verdict == "pass"
    assert any("run.lst shows it, was audited" in each for each in result.assumptions)
