"""Documents built by hand, with every optional part, for testing the renderers alone."""

from dataclasses import replace

import numpy as np
import pandas as pd

from assay_audit.core import results as r
from assay_audit.core.findings import (
    AppliedWaiver,
    Check,
    CheckStatus,
    CodeQuote,
    Finding,
    Severity,
    Verdict,
)
from assay_audit.report.document import Document

TIMES = np.array([0.5, 1, 2, 4, 8, 12, 24, 36, 48, 72])


def simulated_records(size, assays, name):
    """Ten samples a subject. The data state the largest limit, which is the last assay's."""
    rng = np.random.default_rng(1)
    subject = np.arange(size) // 10
    assay = subject % assays
    time = TIMES[np.arange(size) % 10] * np.round(rng.uniform(0.9, 1.1, size), 2)
    prediction = 2 - 0.07 * time * rng.lognormal(0, 0.3, subject[-1] + 1)[subject]
    residual = rng.normal(size=size)
    value = np.round(np.exp(prediction + 0.3 * residual), 3)
    intended = 0.25 * (assay + 1) / assays
    bql = value < intended
    wrong = bql & (assay < assays - 1)
    reference = -0.5 * residual**2
    reported = np.where(wrong, reference / 3, reference)
    return pd.DataFrame(
        {
            "file": pd.Categorical.from_codes(np.zeros(size, int), [f"{name}data.csv"]),
            "row": np.arange(size) + 2,
            f"{name}SEQ": np.arange(size) % 10 + 1,
            "subject": pd.Categorical(subject + 1).rename_categories(lambda n: f"{name}{n}"),
            "time": time,
            "assay": pd.Categorical(assay).rename_categories(lambda n: f"{name}{chr(65 + n)}"),
            "status": pd.Categorical.from_codes(bql.astype(int), ["quantified", "bql"]),
            "result": pd.Categorical(np.where(bql, -1, value)).rename_categories(
                lambda number: f"{name}BQL" if number < 0 else str(number)
            ),
            "value": np.where(bql, np.nan, value),
            "unit": pd.Categorical.from_codes(np.zeros(size, int), [f"{name}mg/L"]),
            "limit": 0.25,
            "intended_limit": intended,
            "bql": bql,
            "in_fit": True,
            "findings": pd.Categorical.from_codes(wrong.astype(int), ["", "common-limit"]),
            "reported": reported,
            "reference": reference,
            "difference": reported - reference,
            "quantile_residual": residual,
            "residual_drawn": bql,
        }
    )


def frequency_panel(title, by, labels, numeric):
    groups = [
        r.FrequencyGroup(
            label=str(label),
            position=float(label) if numeric else None,
            records=40,
            observed=30 if index == 4 else 2 * index + 1,
            predicted=2.0 * index + 2,
            low=1.5 * index,
            high=2.5 * index + 5,
            flagged=index == 4,
        )
        for index, label in enumerate(labels)
    ]
    return r.FrequencyPanel(title=title, by=by, groups=groups)


def audited(size=400, assays=3, name=""):
    """A failed audit of a model. `name` opens every text that could come from a user."""
    records = simulated_records(size, assays, name)
    file, wrong = f"{name}data.csv", records[records["findings"] != ""]
    counts = r.Counts(
        subjects=size // 10, observations=size, bql=int((records["status"] == "bql").sum())
    )
    error = Finding(
        rule="common-limit",
        severity=Severity.ERROR,
        source="fit",
        message=f"{name}{len(wrong)} BQL records were scored at 0.25 mg/L, the largest limit.",
        remedy=f"{name}Score each BQL record at the limit of its own assay and period.",
        file=file,
        rows=wrong["row"].tolist(),
        subjects=list(wrong["subject"].unique()),
        also_fits=["wrong-limit"],
        uninformative=3,
        code=CodeQuote(
            file=f"{name}run1.mod", line=31, text=f"{name}LOQ = 0.25", corrected=f"{name}LOQ = LLOQ"
        ),
    )
    waived = Finding(
        rule="duplicate-record",
        severity=Severity.WARNING,
        source="data",
        message="1 sample stands twice.",
        remedy="Remove one.",
        file=file,
        rows=[2, 3],
        subjects=[f"{name}1"],
        waived=f"{name}Assayed twice on purpose.",
    )
    no_source = f"{name}The laboratory's results were not given."
    checks = [
        Check(rule=rule, severity=Severity.ERROR, status=status, reason=reason)
        for rule, status, reason in [
            ("common-limit", CheckStatus.FAILED, None),
            ("wrong-scale", CheckStatus.PASSED, None),
            ("source-mismatch", CheckStatus.NOT_CHECKED, no_source),
            ("bql-dropped", CheckStatus.NOT_CHECKED, no_source),
            ("limit-missing", CheckStatus.NOT_APPLICABLE, "The data have no limit column."),
        ]
    ]
    totals = records.groupby("subject")[["reported", "reference"]].sum()
    labels = list(records["assay"].cat.categories)
    assessment = r.Assessment(
        verdict=Verdict.FAIL,
        verdicts={"data": Verdict.INCOMPLETE, "fit": Verdict.FAIL},
        counts=counts,
        findings=[error, waived],
        checks=checks,
        readings=[
            r.Reading(
                file=file,
                layout="plain",
                scale="linear",
                roles={"subject": f"{name}ID", "value": "DV"},
                counts=counts,
            )
        ],
        assays=[
            r.AssayGroup(
                file=file,
                keys={"assay": assay},
                intended=f"{group['intended_limit'].iloc[0] * 1000:.4g} ng/mL",
                source=f"{name}Validation report",
                unit=f"{name}mg/L",
                conversion=None,
                limits_found=[0.25],
                observations=len(group),
                bql=int((group["status"] == "bql").sum()),
            )
            for assay, group in records.groupby("assay")
        ],
        assumptions=[f"{name}The file has no unit, and was read in mg/L."],
        waivers=[
            AppliedWaiver(
                rule="duplicate-record",
                reason=waived.waived,
                author=f"{name}Data management",
                date="2026-03-02",
                outcome="Accepted 1 finding.",
            )
        ],
        fit=r.FitSummary(
            file=f"{name}run1.mod",
            tool="NONMEM",
            method="Laplace",
            treatment="M3",
            convention="-2 log L without 2 pi",
            termination=f"{name}MINIMIZATION SUCCESSFUL",
        ),
        likelihood=r.Likelihood(
            reported=-495.94,
            reproduced=-495.941,
            reference=-551.2,
            subjects=[
                r.SubjectLikelihood(
                    id=subject, reported=ours, reproduced=ours, reference=right, status="reproduced"
                )
                for subject, ours, right in totals.itertuples()
            ],
            exact=r.Exact(minus2ll=53.3, error=0.01),
            bridge=[
                r.BridgeTerm(term="2 pi on quantified records", value=-604.5),
                r.BridgeTerm(term="BQL records as coded", value=55.26),
            ],
        ),
        impact=[
            r.Impact(
                parameter=f"{name}tv",
                reported=4.0,
                corrected=3.7,
                change_percent=-7.5,
                change_in_standard_errors=-1.5,
                standard_error=0.2,
                corrected_standard_error=0.15,
            ),
            r.Impact(parameter="sd", reported=0.4, corrected=0.2, change_percent=-50),
            r.Impact(parameter="ka", reported=1.0, corrected=1.0, fixed=True),
        ],
        diagnostics=r.Diagnostics(
            basis="Predictions are integrated over the random effects.",
            frequency=[
                frequency_panel("By time", f"{name}time", TIMES, numeric=True),
                frequency_panel(f"{name}By assay", "assay", labels, numeric=False),
            ],
        ),
        provenance=r.Provenance(
            inputs=[r.InputFile(file=file, sha256="0123456789abcdef" * 4)],
            versions={"assay-audit": "0.1.0"},
            command=f"{name}assay-audit audit run1.mod",
        ),
    )
    worked = r.WorkedRecord(
        file=file,
        row=11,
        title=f"{name}Subject 1, BQL",
        why="The worst mismatch.",
        steps=[r.Step(name="z", working="(-1.204 - -0.9163) / 0.5", result="-0.5754")],
        agrees=False,
    )
    return Document(
        assessment=assessment,
        records=records,
        key_columns=(f"{name}SEQ",),
        worked=[worked],
        self_tests=[r.SelfTest(case="BQL at 0.2", expected=0.0828, computed=0.0828, agrees=True)],
        title=f"{name}Study 12",
        preparer=f"{name}Pharmacometrics",
        reviewer=None,
    )


def changed(document, **parts):
    return replace(document, assessment=replace(document.assessment, **parts))


def checked():
    """A data check that passed, with no optional part."""
    full = audited(40, 1)
    optional = ["time", "assay", "SEQ", "reported", "reference", "difference", "quantile_residual"]
    bare = replace(
        full, records=full.records.drop(columns=optional), key_columns=(), worked=[], title=None
    )
    return changed(
        bare,
        verdict=Verdict.PASS,
        verdicts={"data": Verdict.PASS},
        findings=[],
        checks=full.assessment.checks[1:2],
        assumptions=[],
        waivers=[],
        fit=None,
        likelihood=None,
        impact=None,
        diagnostics=None,
    )
