"""The rule on the planned treatment of BQL records."""

from assay_audit.analysis.evidence import Evidence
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
