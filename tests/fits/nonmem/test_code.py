"""Abbreviated code, and what is said of the parts of it that are not supported."""

import math

import pytest

import assay_audit
from tests.fits.nonmem.runs import PARAMETERS, fit_of, predictions, write
from tests.fits.nonmem.studies import IDIOMS, errors


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("-2**2 + 2**-1 + 2**3**2", 508.5),
        ("1/2*4 - 1 - 1", 0),
        ("1.5D1 + .5E+1 + 2.", 22),
        ("dexp(1) + DLOG(2) + Log10(100) + DSQRT(4)", math.e + math.log(2) + 4),
        ("MAX(1, 5, 3) + MIN(2, -2) + MOD(-7, 3) + INT(-2.7)", 0),
        ("GAMLN(5)", math.log(24)),
        ("PHI(1)", 0.8413447),
        ("PLOG(0) + PSQRT(-1)", math.log(2.8e-103)),
        ("THETA(1) * &  ; goes on\n  THETA(2)", 6),
        ("OMEGA(1) + SIGMA(1,1)", 0.2),
    ],
)
def test_expressions(expression, value, tmp_path):
    path = write(tmp_path, f"$PRED\nY = {expression} + EPS(1)")
    assert predictions(path) == pytest.approx([value] * 3, rel=1e-6)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("X=0\nIF (1.EQ.ID.AND.TIME.GT.0.OR..NOT.DV/=3) X=1", [0, 1, 1]),
        ("IF (DV<2) THEN\nX=1\nELSE IF (DV<=2) THEN\nX=2\nELSE\nX=3\nEND IF", [1, 2, 3]),
        ("X=1\nI=0\nDO WHILE (I.LT.DV)\nI=I+1\nX=X*I\nENDDO", [1, 2, 6]),
        ("IF (NEWIND.NE.2) X=0\nX=X+DV+ETA(1)", [1, 3, 3]),
        ("IF (TIME.EQ.0) X=DV", [1, 1, 3]),
        ("IF (TIME.EQ.0) X=DV+ETA(1)", [1, 0, 3]),
        ("IF (TIME.EQ.0) THEN\nX=DV+ETA(1)\nELSE\nX=X\nENDIF", [1, 1, 3]),
        ("X=THETA(DV)", [2, 3, 5]),
        ("X=1\nIF (ICALL.EQ.4) THEN\nCALL RANDOM(2,R)\nX=R\nENDIF", [1, 1, 1]),
        ("X=1\nIF (X.LT.0) EXIT 1 100\nWRITE (50,*) X", [1, 1, 1]),
        ('"FIRST\n"  USE PRDATA, ONLY: MXSTEP\n"  MXSTEP=1000\nX=1', [1, 1, 1]),
        ("T=2\nX=T", [2, 2, 2]),
    ],
)
def test_statements(code, expected, tmp_path):
    assert predictions(write(tmp_path, f"$PRED\n{code}\nY=X+EPS(1)")) == expected


@pytest.mark.parametrize(
    ("options", "code", "expected"),
    [
        ("REPLACE THETA(CL)=THETA(2)", "X=THETA(CL)", [3, 3, 3]),
        ("REPLACE THETA(A,B)=THETA(2 TO 3)", "X=THETA(A)*THETA(B)", [15, 15, 15]),
        ("REPLACE THETA(ID_CL)=THETA(3,1)", "X=THETA(ID_CL)", [5, 5, 2]),
        ("REPLACE PI=3.14 REPLACE TVCL=THETA(1)", "X=PI*TVCL", [6.28] * 3),
        ("PROTECT", "X=SQRT(-DV)", [0, 0, 0]),
        (
            "DECLARE Z(3) DECLARE DOWHILE I",
            "I=1\nDOWHILE (I<=3)\nZ(I)=I*I\nI=I+1\nENDDO\nX=Z(DV)",
            [1, 4, 9],
        ),
    ],
)
def test_abbreviations(options, code, expected, tmp_path):
    path = write(tmp_path, f"$ABBR {options}\n$PRED\n{code}\nY=X+EPS(1)")
    assert predictions(path) == pytest.approx(expected)


def test_labels_are_subscripts(tmp_path):
    rest = "$THETA A=2 CL=(0,3)\n$OMEGA ECL=0.1\n$SIGMA PROP=0.1"
    path = write(tmp_path, "$PRED\nY=THETA(CL)+ETA(ECL)+EPS(PROP)", rest=rest)
    assert predictions(path, eta=0.5) == [3.5] * 3


@pytest.mark.parametrize(
    ("code", "place", "cause"),
    [
        ("$PRED\nY = (1 + 2", "line 5, column 11", "missing at the end"),
        ("$PRED\nY = 1 + * 2", "line 5, column 9", "'*' cannot stand"),
        ("$PRED\nY = 1 ? 2", "line 5, column 7", "'?' cannot stand"),
        ("$PRED\nY = THETA(4)", "line 5, column 5", "not among the values of $THETA"),
        ("$PRED\nY = EXP(1, 2)", "line 5, column 5", "2 arguments"),
        ("$PRED\n  IF (DV.GT.1) THEN\nY = 1", "line 5, column 3", "no ENDIF"),
        ("$PRED\nY = 1\nENDIF", "line 6, column 1", "no open IF"),
        ("$PRDE\nY = 1", "line 4, column 1", "not a record"),
        ("$PRED\nY = 1\n$OMEGA BLOCK(2) 1 1", "line 6, column 7", "needs 3 values"),
        ("$PRED\nY = 1\n$THETA 1 clearance", "line 6, column 10", "no option"),
        ("$PRED\nY = 1\n$THETA (1)x99999999", "line 6, column 11", "from 1 to 1,000"),
        ("$PRED\nY = " + "(" * 5000 + "1" + ")" * 5000, "line 5, column 1", "nests more than"),
        ("$PRED\n" + "IF (DV.GT.1) THEN\n" * 5000, "line 154, column 1", "nests more than"),
    ],
    ids=lambda each: each[:20],
)
def test_a_syntax_error_has_line_and_column(code, place, cause, tmp_path):
    with pytest.raises(assay_audit.InputError) as raised:
        fit_of(write(tmp_path, code))
    assert raised.value.place == place
    assert cause in raised.value.cause


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("X=0\nDO WHILE (X.GE.0)\nX=X+1\nENDDO", "The loop on line 6 does not end"),
        ("X=0\nDO WHILE (DV.GE.0)\nX=X+1\nENDDO", "The loop on line 6 does not end"),
        ("X=FUNCA(VECTRA)", "FUNCA is not supported (run.mod, line 5)"),
        ('X=1\n"  X=2', "Verbatim code that changes the model is not supported (run.mod, line 6)"),
        ("X=1\nCALL MINE(X)", "(run.mod, line 6)"),
        ("X=TYPO", "TYPO is neither defined nor a supported variable of NONMEM (run.mod, line 5)"),
        ("X=1\nCORRL2(1,1)=ETA(1)", "on an eta is not supported (run.mod, line 6)"),
    ],
)
def test_code_that_cannot_be_followed_is_incomplete(code, reason, tmp_path):
    result = assay_audit.audit(write(tmp_path, f"$PRED\n{code}\nY=X+EPS(1)"), lloq="none")
    assert (result.verdict, result.likelihood) == ("incomplete", None)
    assert any(reason in (check.reason or "") for check in result.checks)


@pytest.mark.parametrize(
    ("right", "unsupported", "reason"),
    [
        (
            "S1 = V",
            "S1 = V*MIXNUM\n$MIX\nNSPOP=THETA(1)\nP(1)=0.5\nP(2)=0.5",
            "no constant is not supported (run.mod, line 9)",
        ),
        ("$PK", "$PRIOR TNPRI\n$PK", "TNPRI in $PRIOR is not supported (run.mod, line 5)"),
        ("V = THETA(2)", "V = FUNCA(VECTRA)", "FUNCA is not supported (run.mod, line 7)"),
        ("METHOD=1", "METHOD=HYBRID", "METHOD=HYBRID is not supported"),
        ("$THETA (0,6) (0,20) (0,0.3) (0,0.02)", "$MSFI run.msf", "$MSFI without an .ext"),
    ],
)
def test_the_code_is_still_audited_beside_an_unsupported_feature(
    right, unsupported, reason, tmp_path
):
    model = IDIOMS["limit column"]
    text = model.text.replace(right, unsupported)
    result = model.audit(tmp_path, text)
    assert (result.verdict, result.findings) == ("incomplete", [])
    assert any(reason in (check.reason or "") for check in result.checks)
    wrong = model.audit(tmp_path, text.replace("(LLOQ -", "(0.5 -"))
    assert [each.rule for each in errors(wrong)] == ["common-limit"]


def test_a_second_problem_that_estimates_is_not_passed_over_in_silence(tmp_path):
    rest = f"{PARAMETERS}\n$PROBLEM again\n$ESTIMATION METHOD=0"
    fit = fit_of(write(tmp_path, "$PRED\nY=THETA(1)+EPS(1)", rest=rest))
    assert fit.run is not None
    assert "second problem" in fit.code.unchecked


def test_a_runaway_solution_is_named_and_the_code_is_still_audited(tmp_path):
    model = IDIOMS["limit column"]
    text = model.text.replace("ADVAN1 TRANS2", "ADVAN13 TOL=6\n$MODEL COMP=(CENTRAL)")
    text = text.replace("$ERROR", "$DES\nDADT(1) = A(1)**2\n$ERROR").replace("(LLOQ -", "(0.5 -")
    result = model.audit(tmp_path, text)
    assert [each.rule for each in errors(result)] == ["common-limit"]
    assert any("solver gave up" in (check.reason or "") for check in result.checks)
