"""The rules on the treatment of BQL records: against the plan, and against a parent run."""

from assay_audit.analysis.evidence import Evidence, NotApplicable
from assay_audit.core.findings import Severity
from assay_audit.rules.rule import Outcomes, rule


@rule(
    "method-mismatch",
    source="fit",
    finds="A treatment of BQL records that is not the planned one. It needs --method.",
    why="The analysis plan names a method, and the report will say that it was used. Methods that"
    " differ by one line of code give other estimates and objectives.",
    remedy="Write the planned method, or amend the plan and say why.",
)
def method_mismatch(evidence: Evidence) -> Outcomes:
    from assay_audit.analysis.methods.plan import departures_from_plan

    return departures_from_plan(evidence)


@rule(
    "not-comparable",
    source="fit",
    severity=Severity.WARNING,
    finds="A run and its parent that differ in their records, BQL method, limits, scale or"
    " estimation method. It needs both runs in one audit.",
    why="The difference of their objectives is then no likelihood ratio, and cannot choose"
    " between the models.",
    remedy="Run the parent again on the same footing, or choose by other evidence.",
)
def not_comparable(_: Evidence) -> Outcomes:
    raise NotApplicable("It compares a run with its parent: audit both together.")
