"""Each way of writing M3: right, and with each mistake planted."""

from dataclasses import replace

import numpy as np
import pytest

import assay_audit
from tests.fits.nonmem.studies import IDIOMS, corrected, errors, flag, limit, lines, results


def bql(sample):
    return sample.bql


def bql_of(*assays):
    return lambda sample: sample.bql and sample.assay in assays


def by_value(threshold, assays=(1, 2, 3)):
    """The samples that are BQL, or that a wrong threshold censors."""
    return lambda s: s.assay in assays and (s.bql or np.log(s.latent) < threshold(s.limit))


# The idiom, the right and the wrong text, the rule, and the records.
PLANTED = [
    ("limit column", "(LLOQ -", "(0.5 -", "common-limit", bql_of(1, 2)),
    ("limit column", "(LLOQ -", "(LOG(LLOQ) -", "wrong-scale", bql),
    ("limit column", "(LLOQ -", "(1000*LLOQ -", "wrong-unit", bql),
    ("limit column", "IPRED)/W", "IPRED)/W**2", "wrong-sd", bql),
    ("limit column", "IPRED)/W", "IPRED)/THETA(4)", "wrong-sd", bql),
    ("limit column", "LLOQ - IPRED", "IPRED - LLOQ", "wrong-tail", bql),
    ("limit column", "Y = CUMD", "Y = 1 - CUMD", "wrong-tail", bql),
    ("limit column", "Y = CUMD", "Y = CUMD/LLOQ", "jacobian-on-bql", bql),
    ("limit column", "Y = CUMD", "Y = 1", "bql-dropped", bql),
    ("limit column", "Y = CUMD", "Y = -2*LOG(CUMD)", "unexplained-mismatch", bql),
    ("limit column", "BLQ.EQ.1", "BLQ.EQ.2", "substituted-density", bql),
    ("limit column", "BLQ.EQ.1", "DV.LT.LLOQ", "substituted-density", bql),
    ("constants, logged", "LNLOQ = LOG(LOQ)", "LNLOQ = LOG(0.5)", "common-limit", bql_of(1, 2)),
    ("constants, logged", "LNLOQ = LOG(LOQ)", "LNLOQ = LOQ", "wrong-scale", bql),
    ("constants, logged", "LOG(LOQ)", "LOG10(LOQ)", "wrong-scale", bql),
    ("constants, logged", "(LNLOQ -", "(LOQ -", "wrong-scale", bql),
    ("constants, logged", "LOQ = 0.2", "LOQ = 200", "wrong-unit", bql_of(2)),
    ("constants, logged", "LOQ = 0.2", "LOQ = 0.3", "wrong-limit", bql_of(2)),
    ("constants, logged", "SQRT(SIGMA(1,1))", "SIGMA(1,1)", "wrong-sd", bql),
    ("constants, logged", "PHI(DUM)", "1 - PHI(DUM)", "wrong-tail", bql),
    ("constants, logged", "PHI(DUM)", "PHI(-DUM)", "wrong-tail", bql),
    ("by value", "LOG(LOQ)", "LOQ", "wrong-scale", by_value(lambda each: each)),
    ("by value", "LOG(LOQ)", "LOG10(LOQ)", "wrong-scale", by_value(np.log10)),
    ("by value", "LOG(LOQ)", "LOG(LOQ*1000)", "wrong-unit", lambda sample: True),
    ("by value", "(LQ - IPRED)", "(LOG(0.5) - IPRED)", "common-limit", bql_of(1, 2)),
    ("by value", "IPRED)/W", "IPRED)/(W*W)", "wrong-sd", bql),
    ("by value", "LQ - IPRED", "IPRED - LQ", "wrong-tail", bql),
    ("misleading names", "(ipred -", "(-0.69315 -", "common-limit", bql_of(1, 2)),
    ("misleading names", "ipred = -1.6094", "ipred = 0.2", "wrong-scale", bql_of(2)),
    ("misleading names", "ipred = -1.6094", "ipred = -0.69897", "wrong-scale", bql_of(2)),
    ("misleading names", "ipred = -1.6094", "ipred = 5.2983", "wrong-unit", bql_of(2)),
    ("misleading names", "lloq)/var", "lloq)/w", "wrong-sd", bql),
    ("misleading names", "cumd = sd", "cumd = 1 - sd", "wrong-tail", bql),
    ("CENS", "(DV - F)", "(0.5 - F)", "common-limit", bql_of(1, 2)),
    ("CENS", "SQRT(F**2*SIGMA(1,1) + SIGMA(2,2))", "F**2*SIGMA(1,1) + SIGMA(2,2)", "wrong-sd", bql),
    ("CENS", "(DV - F)", "(F - DV)", "wrong-tail", bql),
    ("-2LL", "LOG(CUT)", "LOG(0.5)", "common-limit", bql_of(1, 2)),
    ("-2LL", "LOG(CUT)", "CUT", "wrong-scale", bql),
    ("-2LL", "LOG(CUT)", "LOG10(CUT)", "wrong-scale", bql),
    ("-2LL", "IPRED)/W))", "IPRED)/W**2))", "wrong-sd", bql),
    ("-2LL", "LOG(CUT) - IPRED", "IPRED - LOG(CUT)", "wrong-tail", bql),
    ("LIKE with indicators", "F - LLOQ", "F - 0.5", "common-limit", bql_of(1, 2)),
    ("LIKE with indicators", "LLOQ)/W", "LLOQ)/VAR", "wrong-sd", bql),
    ("LIKE with indicators", "1 - PHI(", "PHI(", "wrong-tail", bql),
]


def line_of(text, part):
    return text[: text.index(part)].count("\n") + 1


@pytest.mark.parametrize("idiom", IDIOMS)
def test_a_right_model_passes_and_gives_the_closed_form(idiom, tmp_path):
    model = IDIOMS[idiom]
    model.write_results(tmp_path)
    result = model.audit(tmp_path)
    assert (result.verdict, result.findings) == ("pass", [])
    assert result.counts.bql == len(lines(bql))
    assert result.fit.treatment.startswith("M3: the probability of a value under 0.05, 0.2 or 0.5")
    expected = [objective for _, objective in results(model.logged)]
    for column in ("reproduced", "reference"):
        found = [getattr(subject, column) for subject in result.likelihood.subjects]
        assert found == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(("idiom", "right", "wrong", "rule", "affected"), PLANTED)
def test_a_planted_mistake_gives_its_rule_records_and_line(
    idiom, right, wrong, rule, affected, tmp_path
):
    model = IDIOMS[idiom]
    text = model.text.replace(right, wrong, 1)
    result = model.audit(tmp_path, text)
    (finding,) = errors(result)
    assert (finding.rule, finding.source, finding.rows) == (rule, "fit", lines(affected))
    assert finding.code.line == line_of(model.text, right)
    mended = model.audit(tmp_path, corrected(text, finding))
    assert errors(mended) == []
    expected = sum(objective for _, objective in results(model.logged))
    assert mended.likelihood.reproduced == pytest.approx(expected, abs=1e-2)
    if idiom != "by value":
        assert result.likelihood.reference == pytest.approx(expected, abs=1e-2)


@pytest.mark.parametrize("idiom", ["limit column", "constants, logged", "misleading names"])
def test_a_flag_value_that_the_branch_misses(idiom, tmp_path):
    model = IDIOMS[idiom]
    name, code = next(iter(model.columns.items()))
    columns = model.columns | {name: lambda sample: code(sample) + bql_of(2)(sample)}
    model = replace(model, columns=columns)
    (finding,) = errors(model.audit(tmp_path))
    assert (finding.rule, finding.rows) == ("substituted-density", lines(bql_of(2)))
    assert name in finding.code.text.upper()
    assert errors(model.audit(tmp_path, corrected(model.text, finding))) == []


PLAIN = replace(
    IDIOMS["limit column"],
    error="IPRED = F\nW = SQRT((THETA(3)*F)**2 + THETA(4)**2)\nY = IPRED + W*EPS(1)",
)


@pytest.mark.parametrize(("share", "method"), [(0.5, "M5"), (0, "M7")])
def test_a_substitute_scored_as_measured(share, method, tmp_path):
    model = replace(PLAIN, stand_in=lambda sample: share * sample.limit)
    result = model.audit(tmp_path)
    (finding,) = (each for each in errors(result) if each.source == "fit")
    assert (finding.rule, finding.rows) == ("substituted-density", lines(bql))
    assert finding.code.text == "Y = IPRED + W*EPS(1)"
    assert result.fit.treatment.startswith(method)
    mended = model.audit(tmp_path, corrected(model.text, finding))
    assert mended.likelihood.reproduced == pytest.approx(result.likelihood.reference, abs=1e-3)


def test_m6_keeps_the_first_bql_record_at_half_the_limit(tmp_path):
    model = replace(PLAIN, stand_in=lambda s: s.limit / 2, mdv=lambda s: s.bql and s.time == 24)
    assert "M6" in model.audit(tmp_path).fit.treatment


@pytest.mark.parametrize("model", [PLAIN, IDIOMS["limit column"], IDIOMS["-2LL"]])
@pytest.mark.parametrize("by", ["mdv", "filters"])
def test_m1_is_a_warning_and_its_reference_is_m3(model, by, tmp_path):
    name = next(iter(model.columns))
    model = replace(model, **{by: {"mdv": flag, "filters": f"IGNORE=({name}.EQ.1)"}[by]})
    model = replace(model, columns=model.columns | {"BLQ": flag})
    (unplanned,) = model.audit(tmp_path).findings
    assert unplanned.severity == ("error" if "PHI" in model.error else "warning")
    result = model.audit(tmp_path, method="M1")
    (finding,) = result.findings
    assert (finding.rule, finding.severity, finding.rows) == ("bql-dropped", "warning", lines(bql))
    assert result.fit.treatment.startswith("M1")
    expected = sum(objective for _, objective in results(model.logged))
    assert result.likelihood.reference == pytest.approx(expected, abs=1e-2)


def test_bql_records_of_an_ignored_subject_are_not_dropped_ones(tmp_path):
    model = replace(IDIOMS["limit column"], filters="IGNORE=(ID.EQ.3)")
    assert model.audit(tmp_path).findings == []


@pytest.mark.parametrize(("bound", "rules"), [("LLOQ", []), ("0.05", ["common-limit"])])
def test_m2_truncates_at_each_records_own_limit(bound, rules, tmp_path):
    model = replace(PLAIN, error=f"{PLAIN.error}\nYLO = {bound}", mdv=flag)
    result = model.audit(tmp_path)
    assert result.fit.treatment.startswith("M2")
    assert [(each.rule, each.code.corrected) for each in errors(result)] == [
        (rule, "YLO = LLOQ") for rule in rules
    ]


@pytest.mark.parametrize("truncated", [True, False])
def test_m4_in_both_its_forms(truncated, tmp_path):
    model = IDIOMS["limit column"]
    text = model.text.replace("Y = CUMD", "P0 = PHI(-IPRED/W)\nY = (CUMD - P0)/(1 - P0)")
    result = model.audit(tmp_path, text.replace("F_FLAG = 0", "YLO = 0") if truncated else text)
    assert result.findings == []
    assert result.fit.treatment.startswith("M4")
    assert ("not truncated to match" in result.fit.treatment) != truncated
    assert result.likelihood.reference == pytest.approx(result.likelihood.reproduced, abs=1e-3)


def test_censoring_again_by_value_is_a_note(tmp_path):
    model = IDIOMS["by value"]
    result = model.audit(tmp_path, model.text.replace("LOG(LOQ)", "LOG(0.5)"))
    assert [(each.rule, each.severity) for each in result.findings] == [("common-limit", "note")]
    assert result.likelihood.reference == pytest.approx(result.likelihood.reproduced, abs=1e-3)


def test_a_threshold_too_low_to_censor_anything_is_still_a_wrong_limit(tmp_path):
    model = replace(IDIOMS["by value"], columns={"LOQ": limit, "BLQ": flag}, stand_in=limit)
    (finding,) = errors(model.audit(tmp_path, model.text.replace("LOG(LOQ)", "LOG(LOQ/1000)")))
    assert (finding.rule, finding.rows) == ("wrong-unit", lines(bql))


@pytest.mark.parametrize("idiom", ["limit column", "-2LL"])
def test_a_wrong_limit_in_the_data_is_reported_once(idiom, tmp_path):
    model = IDIOMS[idiom]
    model = replace(model, columns=model.columns | {[*model.columns][1]: lambda sample: 0.5})
    findings = errors(model.audit(tmp_path))
    assert {each.source for each in findings} == {"data"}
    assert [each.rule for each in findings].count("common-limit") == 1


def test_without_intended_limits_the_datas_own_serve(tmp_path):
    model = IDIOMS["limit column"]
    path = model.write(tmp_path, model.text.replace("(LLOQ -", "(0.5 -"))
    assert [each.rule for each in errors(assay_audit.audit(path))] == ["common-limit"]


def test_an_inverted_test_is_not_taken_for_the_flags_meaning(tmp_path):
    model = IDIOMS["limit column"]
    text = model.text.replace("BLQ.EQ.1", "BLQ.EQ.0")
    findings = errors(model.audit(tmp_path, text))
    assert {each.rule for each in findings} == {"substituted-density", "wrong-status"}
    assert {each.code.corrected for each in findings} == {"IF (BLQ.EQ.1) THEN"}


def test_a_forgotten_f_flag(tmp_path):
    model = IDIOMS["limit column"]
    text = model.text.replace("F_FLAG = 1", "")
    (finding,) = errors(model.audit(tmp_path, text))
    assert finding.code.corrected == "F_FLAG = 1\nY = CUMD"


def test_a_variance_of_one_does_not_hide_a_missing_sigma(tmp_path):
    model = IDIOMS["limit column"]
    text = model.text.replace("1.0 FIX", "1.0")
    (finding,) = errors(model.audit(tmp_path, text))
    assert finding.rule == "wrong-sd"
    assert errors(model.audit(tmp_path, corrected(text, finding))) == []


@pytest.mark.parametrize(("tail", "rules"), [("1 - PHI", []), ("PHI", ["wrong-tail"])])
def test_an_upper_limit(tail, rules, tmp_path):
    model = IDIOMS["limit column"]
    above = f"ELSEIF (DV.GT.3) THEN\nF_FLAG = 1\nY = {tail}((3 - IPRED)/W)\nELSE"
    result = model.audit(tmp_path, model.text.replace("ELSE", above))
    assert [each.rule for each in errors(result)] == rules
    assert rules or "a value over 3" in result.fit.treatment


def test_one_code_for_analyte_and_status(tmp_path):
    error = """
IPRED = LOG(F)
W = THETA(3)
IF (KIND.GE.3) IPRED = LOG(F/2)
IF (KIND.GE.3) W = 2*THETA(3)
Y = IPRED + W*EPS(1)
IF (KIND.EQ.2.OR.KIND.EQ.4) THEN
  F_FLAG = 1
  Y = PHI((LOG(LLOQ) - IPRED)/W)
ENDIF"""
    columns = {"KIND": lambda s: 1 + s.bql + 2 * (s.assay == 3), "LLOQ": limit}
    result = replace(
        IDIOMS["-2LL"], error=error, columns=columns, sigma=(1.0,), options="INTER"
    ).audit(tmp_path)
    assert result.findings == []
    assert result.counts.bql == len(lines(bql))


def test_a_probit_end_point_is_not_censoring(tmp_path):
    error = f"""{PLAIN.error}
P = PHI(THETA(3) + THETA(4)*F)
IF (TYPE.EQ.1) THEN
  F_FLAG = 1
  Y = DV*P + (1 - DV)*(1 - P)
ENDIF"""
    model = replace(PLAIN, error=error, columns={"TYPE": flag}, stand_in=lambda s: s.subject % 2)
    result = model.audit(tmp_path)
    assert (result.findings, result.counts.bql) == ([], 0)
    assert result.counts.observations == len(lines(lambda sample: not sample.bql))


@pytest.mark.parametrize(
    ("probability", "expected"),
    [
        ("CUMD + 1E-30", [("note", None)]),
        ("CUMD + 0.01", [("error", "Y = CUMD + 1E-30")]),
        ("CUMD/2", [("error", "Y = CUMD")]),
        ("MAX(CUMD, 1E-12)", []),
    ],
)
def test_a_constant_is_judged_by_its_size_and_a_floor_that_never_acts_is_nothing(
    probability, expected, tmp_path
):
    model = IDIOMS["limit column"]
    result = model.audit(tmp_path, model.text.replace("Y = CUMD", f"Y = {probability}"))
    assert [(each.rule, each.severity, each.code.corrected) for each in result.findings] == [
        ("probability-offset", *each) for each in expected
    ]


def test_a_floor_that_acts_is_an_underflow(tmp_path):
    columns = {"BLQ": lambda sample: sample.bql or sample.line == 3, "LLOQ": limit}
    model = replace(IDIOMS["limit column"], columns=columns)
    model.write_results(tmp_path)
    text = model.text.replace("IF (BLQ", "IF (CUMD.LT.0.0009) CUMD = 0.0009\nIF (BLQ")
    (finding,) = (each for each in model.audit(tmp_path, text).findings if each.rule == "underflow")
    assert (finding.rows, finding.code.text) == ([3], "IF (CUMD.LT.0.0009) CUMD = 0.0009")


def test_a_density_written_out_at_half_the_limit(tmp_path):
    model = IDIOMS["limit column"]
    text = model.text.replace("Y = CUMD", "Y = EXP(-0.5*((LLOQ/2 - IPRED)/W)**2)/W")
    (finding,) = errors(model.audit(tmp_path, text))
    assert (finding.rule, finding.rows) == ("substituted-density", lines(bql))
    assert "at 0.025, 0.1 or 0.25 mg/L" in finding.message
    assert finding.code.corrected == "Y = PHI((LLOQ - IPRED)/W)"


@pytest.mark.parametrize(
    ("guard", "warns"), [("0.04", True), ("1E-12", False), ("THETA(4)", False)]
)
def test_a_guard_near_the_limit_is_a_warning_and_a_baseline_is_not(guard, warns, tmp_path):
    model = IDIOMS["by value"]
    text = model.text.replace("LOG(F)", f"LOG(F + {guard})")
    findings = model.audit(tmp_path, text).findings
    assert [each.rule for each in findings] == ["prediction-guard"] * warns
    assert not warns or model.audit(tmp_path, corrected(text, findings[0])).findings == []


def test_a_likelihood_that_cannot_be_read_is_not_passed(tmp_path):
    model = IDIOMS["limit column"]
    model.write_results(tmp_path)
    text = model.text.replace("PHI((LLOQ - IPRED)/W)", "1/(1 + EXP(1.7*(IPRED - LLOQ)/W))")
    checks = {check.rule: check for check in model.audit(tmp_path, text).checks}
    assert checks["wrong-sd"].status == "not-checked"
    assert "normal CDF" in checks["wrong-sd"].reason


@pytest.mark.parametrize(
    "guarded",
    [
        "CUMD = PHI((LLOQ - IPRED)/W)\nIF (CUMD.LT.1E-10) CUMD = 1E-10",
        "Z = (LLOQ - IPRED)/W\nIF (Z.LT.-8) Z = -8\nIF (Z.GT.8) Z = 8\nCUMD = PHI(Z)",
        "CUMD = PHI(MAX(-7.5, (LLOQ - IPRED)/W))",
    ],
)
def test_a_floor_or_a_clamp_does_not_hide_the_limit(guarded, tmp_path):
    model = IDIOMS["limit column"]
    text = model.text.replace("CUMD = PHI((LLOQ - IPRED)/W)", guarded)
    text = text.replace("(0,0.3) (0,0.02)", "(0,0.001) (0,0.02)")
    assert model.audit(tmp_path, text).findings == []
    (finding,) = model.audit(tmp_path, text.replace("(LLOQ -", "(0.5 -")).findings
    assert (finding.rule, finding.rows) == ("common-limit", lines(bql_of(1, 2)))


@pytest.mark.parametrize("columns", [{"LLOQ": limit}, {"LLOQ": limit, "BLQ": flag}])
def test_a_value_that_holds_the_limit_needs_an_inclusive_test(columns, tmp_path):
    model = replace(IDIOMS["limit column"], columns=columns)
    right = model.audit(tmp_path, model.text.replace("BLQ.EQ.1", "DV.LE.LLOQ"))
    assert right.findings == []
    assert right.likelihood.reference == pytest.approx(right.likelihood.reproduced, abs=1e-3)
    text = model.text.replace("BLQ.EQ.1", "DV.LT.LLOQ")
    (finding,) = errors(model.audit(tmp_path, text))
    assert (finding.rule, finding.rows) == ("substituted-density", lines(bql))
    assert errors(model.audit(tmp_path, corrected(text, finding))) == []


def test_one_assays_unit_censors_all_its_values(tmp_path):
    model = IDIOMS["by value"]
    text = model.text.replace("LQ = LOG(LOQ)", "LQ = LOG(LOQ)\nIF (ASSAY.EQ.2) LQ = LOG(200)")
    (finding,) = errors(model.audit(tmp_path, text))
    assert (finding.rule, finding.rows) == ("wrong-unit", lines(lambda sample: sample.assay == 2))
    assert finding.code.corrected == "IF (ASSAY.EQ.2) LQ = LOG(LOQ)"


def test_a_logged_prediction_that_takes_no_logarithm(tmp_path):
    model = IDIOMS["constants, logged"]
    text = model.text.replace("LOG(F)", "THETA(2)/12.4 - CL/V*TIME")
    result = model.audit(tmp_path, text)
    assert (result.findings, result.readings[0].scale) == ([], "log")


@pytest.mark.parametrize("logged", [False, True])
def test_an_empty_limit_cell_is_reported_once(logged, tmp_path):
    model = IDIOMS["constants, logged" if logged else "limit column"]
    model = replace(model, columns=model.columns | {"LLOQ": lambda s: s.limit * (s.assay != 2)})
    result = model.audit(tmp_path, model.text.replace("LOG(LOQ)", "LOG(LLOQ)"))
    assert [(each.rule, each.rows) for each in errors(result)] == [
        ("limit-missing", lines(bql_of(2)))
    ]
