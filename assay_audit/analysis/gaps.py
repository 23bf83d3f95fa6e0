"""The gap between reproduced and reference, split among its owners.

A record's own difference goes to its owner. What a subject's gap holds beyond those, since its
mode and curvature move too, is shared among its owners in proportion to their differences.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from assay_audit.analysis import phrases
from assay_audit.analysis.cause import Cause
from assay_audit.analysis.evidence import Evidence, NotApplicable, analysis, available
from assay_audit.analysis.methods.used import used
from assay_audit.analysis.mistakes.mistake import NEGLIGIBLE
from assay_audit.analysis.records.causes import compared
from assay_audit.analysis.records.recognition import recognised
from assay_audit.analysis.reference import reference_scoring
from assay_audit.analysis.subjects.agreement import agreement
from assay_audit.analysis.subjects.likelihoods import reference
from assay_audit.analysis.subjects.problems import individual, reference_problem, run_of
from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.core.wording import number
from assay_audit.estimation.problem import AT_ZERO, Method
from assay_audit.likelihood import Kind

_DENSITY_CONSTANT = 5e-3
"""In -2 log L: a density that code writes out may have pi to three digits."""
_NO_COST = 5e-7
_SUBJECT_GAP = 0.05
"""In -2 log L: what the search for a mode, and an approximate CDF's curvature, may leave."""
_ARITHMETIC = "The software's normal CDF, its guards against 0, and rounding"
_WITHOUT_INTERACTION = "Without interaction, the code's probability still has its SD at the etas"


@dataclass(frozen=True, eq=False)
class Differences:
    """Reproduced less reference, as -2 log L. A table's records each stand for a subject."""

    of_records: Floats
    """At the conditional modes of the model as coded."""
    tolerated: Bools
    """No more than arithmetic and guards explain."""
    subject: Ints
    of_subjects: Floats
    doubt: Floats
    """How far each subject's gap may be the engine's own."""
    to_scale: float
    """The factor that takes a cost to the software's scale."""
    residue: str = _ARITHMETIC
    """The convention that owns the gaps of subjects whose records agree."""


@analysis
def differences(evidence: Evidence) -> Differences:
    if evidence.fit.run is None:
        return _of_table(evidence)
    run, size = run_of(evidence), len(evidence.records)
    rows = np.where(run.template_rows >= 0, run.template_rows, 0)
    subject, nothing = run.template.events.subject[rows], np.zeros(len(run.subjects))
    if reference_problem(evidence) is run.coded:
        return Differences(np.zeros(size), np.ones(size, bool), subject, nothing, nothing, 1)
    each, found, right = individual(evidence), agreement(evidence), reference(evidence)
    with np.errstate(invalid="ignore", over="ignore"):  # Two infinities have no difference.
        own = np.where(each.coded == each.reference, 0, 2 * (each.reference - each.coded))
        gaps = found.computed.values - right.values
    own[np.isnan(each.reference)] = 0
    tolerated = _hardly_moved(evidence, each.coded, each.reference)
    tolerated |= np.abs(own) <= _DENSITY_CONSTANT
    doubt = _SUBJECT_GAP + found.computed.errors + right.errors
    for modes in (found.computed.at_modes, right.at_modes):
        doubt[modes.near_singular | modes.unsettled] = np.inf
    if evidence.fit.code and found.conventions.method in (Method.LAPLACE, Method.FOCE, *AT_ZERO):
        return Differences(own, tolerated, subject, gaps, doubt + np.inf, 1, _WITHOUT_INTERACTION)
    return Differences(own, tolerated, subject, gaps, doubt, 1)


def _of_table(evidence: Evidence) -> Differences:
    found, result = recognised(evidence), compared(evidence)
    if not found.established:
        raise NotApplicable("The convention of the printed likelihood was not recognised.")
    with np.errstate(invalid="ignore"):  # Two infinities have no difference.
        own = 2 * (result.reference - np.where(evidence.records.in_fit, result.reproduced, 0))
    own[np.isnan(own)] = 0
    multiplier = found.comparison.convention.multiplier or 1
    index = np.arange(len(own))
    tolerated = _hardly_moved(evidence, result.reproduced, result.reference)
    tolerated |= np.abs(own) <= NEGLIGIBLE
    return Differences(own, tolerated, index, own, np.zeros(len(own)), multiplier / -2)


def _hardly_moved(evidence: Evidence, first: Floats, second: Floats) -> Bools:
    """The censored records whose two log probabilities differ by a harmless constant at most."""
    with np.errstate(invalid="ignore", over="ignore"):  # A density may be of any size.
        moved = np.abs(np.exp(first) - np.exp(second))
    return np.asarray(reference_scoring(evidence).censored & (moved <= NEGLIGIBLE))


@analysis
def rescored(evidence: Evidence) -> Bools:
    """The records that the reference scores in another way than the fit does."""
    right, theirs = reference_scoring(evidence), used(evidence).scoring
    same = (right.censored == theirs.censored) & np.isclose(right.bound, theirs.bound, 1e-4, 0)
    changed = ~same & (right.scored | theirs.scored)
    found = available(differences, evidence)
    return np.asarray(changed | ~found.tolerated if found else changed)


def _conventions(evidence: Evidence) -> dict[str, Bools]:
    """What a fit may do otherwise than the reference without a finding, and where it does."""
    records, theirs = evidence.records, used(evidence)
    kind, right = theirs.scoring.kind, reference_scoring(evidence)
    rounding = np.fmax(records.stated_limit.rounding, NEGLIGIBLE * np.abs(right.bound))
    with np.errstate(invalid="ignore"):  # Both may be infinite.
        off = np.abs(theirs.limit - right.bound)
    truncated = (kind == Kind.DENSITY) & theirs.scoring.truncated & theirs.left_out.any()
    return {
        "BQL records that the fit leaves out": (kind == Kind.DROPPED) & right.censored,
        "Densities that are truncated in the place of the BQL records (M2)": truncated,
        "Limits as the data or the code round them": (off > 0) & (off <= rounding),
    }


@dataclass(frozen=True)
class Share:
    owner: int | str
    """A place among the claims, or a convention."""
    records: int
    cost: float


def _owners(evidence: Evidence, claims: Sequence[Ints]) -> tuple[Ints, list[int | str]]:
    """Each record's owner, as a place in the list. The last is the residue's."""
    conventions = _conventions(evidence)
    names: list[int | str] = [*range(len(claims)), *conventions, differences(evidence).residue]
    owner = np.full(len(evidence.records), len(names) - 1)
    for place, rows in reversed(list(enumerate([*claims, *conventions.values()]))):
        owner[rows] = place
    return owner, names


def remainder(evidence: Evidence, claims: Sequence[Ints]) -> Cause | None:
    """The gap that no finding and no convention owns."""
    found, records = differences(evidence), evidence.records
    owner, names = _owners(evidence, claims)
    unowned, size = owner == len(names) - 1, len(found.of_subjects)
    left = unowned & ~found.tolerated & ~used(evidence).unknown
    with np.errstate(invalid="ignore"):  # Infinite values are their records' matter.
        rest = found.of_subjects - np.bincount(found.subject, found.of_records, size)
    quiet = (
        np.bincount(found.subject, ~unowned | (np.abs(found.of_records) > NEGLIGIBLE), size) == 0
    )
    if not records.options.where:
        left |= (quiet & (np.abs(rest) > found.doubt))[found.subject] & records.in_fit
    if not len(index := np.flatnonzero(left)):
        return None
    worst = index[np.nan_to_num(np.abs(found.of_records[index]), nan=np.inf).argmax()]
    message = (
        f"The likelihood of {phrases.some_records(records, index)} differs from the reference, and"
        f" no finding or convention accounts for it. On {records.table.row_word}"
        f" {records.table.rows[worst]} the difference in -2 log L is"
        f" {number(found.of_records[worst], 3)}."
    )
    return Cause(message, index)


def shares(evidence: Evidence, claims: Sequence[Ints]) -> list[Share]:
    """`claims` are the records of the findings. A record goes to the first that has it."""
    found = differences(evidence)
    if evidence.fit.run and evidence.records.options.where:
        raise NotApplicable("The reference is not that of the whole fit.")
    if not np.isfinite([found.of_subjects.sum(), found.of_records.sum()]).all():
        raise NotApplicable("The gap is not finite.")
    owner, names = _owners(evidence, claims)
    size, residue = len(found.of_subjects), len(names) - 1
    weight = np.where(owner == residue, 0, np.abs(found.of_records) + np.finfo(float).eps)
    weights = np.bincount(found.subject, weight, size)
    rest = found.of_subjects - np.bincount(found.subject, found.of_records, size)
    per_weight = np.divide(rest, weights, out=np.zeros(size), where=weights > 0)
    costs = np.bincount(owner, found.of_records + weight * per_weight[found.subject], len(names))
    costs[residue] += rest[weights == 0].sum()
    counts = np.bincount(owner, (owner != residue) | (found.of_records != 0), len(names))
    return [
        Share(name, int(records), float(cost * found.to_scale))
        for name, records, cost in zip(names, counts, costs, strict=True)
        if abs(cost) > _NO_COST or (records and isinstance(name, int))
    ]
