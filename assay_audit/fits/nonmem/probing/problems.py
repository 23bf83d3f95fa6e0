"""The likelihood as coded, and the template of the right one."""

from dataclasses import replace

import numpy as np

from assay_audit.core.arrays import Bools, Ints
from assay_audit.estimation.problem import Problem
from assay_audit.fits.nonmem.control.functions import selected
from assay_audit.fits.nonmem.data.events import Study
from assay_audit.fits.nonmem.probing.bench import Bench
from assay_audit.fits.nonmem.probing.probe import Probed
from assay_audit.fits.nonmem.probing.quantified import Branch, quantified_branch
from assay_audit.fits.treatments import Treatments, Way
from assay_audit.likelihood import Kind, Scoring
from assay_audit.model.events import Events
from assay_audit.model.model import Form, Model
from assay_audit.model.parameters import Block, BlockMatrix
from assay_audit.model.syntax import Expression, Function, Name, call

_DENSITY, _ERROR, _ZERO = "written-out density", "standard normal error", "zero prediction"
_FAR_UNDER_ANY_LOGGED_LIMIT = 1000


def coded_problem(study: Study, events: Events, probed: Probed) -> Problem:
    found, parameters = probed.treatments, probed.bench.parameters
    if probed.branch.normal.densities:
        blocks = (*parameters.sigma.blocks, Block.single(_ERROR, 1, fixed=True))
        parameters = replace(parameters, sigma=BlockMatrix(blocks))
    kind = np.where(probed.branch.coded.seen.predicts, Kind.DENSITY, Kind.CODED)
    kind = np.where(study.counted[study.rows], kind, Kind.DROPPED)
    bounds = _truncation(found, kind == Kind.DENSITY)
    scoring = Scoring.of(kind, events.columns["DV"], **bounds)
    return Problem(probed.bench.coded.model, parameters, events, scoring, len(study.ids))


def _truncation(found: Treatments, rows: Bools) -> dict[str, np.ndarray]:
    return {
        "floor": np.where(rows & ~np.isnan(found.lowest), found.lowest, -np.inf),
        "ceiling": np.where(rows & ~np.isnan(found.highest), found.highest, np.inf),
    }


def reference_problem(
    study: Study, coded: Problem, probed: Probed, positions: Ints, dropped: Bools
) -> tuple[Problem, Ints]:
    """`positions` are the records' rows of the data set, and `dropped` those to bring back.

    The second result is each record's row in the problem, or -1.
    """
    wanted, is_record = np.zeros((2, len(study.evid)), bool)
    wanted[positions[dropped]], is_record[positions] = True, True
    rows = study.with_restored(wanted) if wanted.any() else study.rows
    restored, events, branch = wanted[rows], coded.events, probed.branch
    if restored.any():
        events, branch = _with_restored(study, probed.bench, rows, restored)
    normal = is_record[rows] & branch.normal.valid
    origin = np.where(study.dataset.retained[rows], np.searchsorted(study.rows, rows), -1)
    changes = {
        name: np.where(normal, new, events.columns[name]) for name, new in branch.changes.items()
    }
    model = _model(probed.bench, branch, guarded=bool(probed.zero_prediction.any()))
    if model is not coded.model:
        changes[_DENSITY] = np.where(normal, branch.normal.choice + 1.0, 0)
        changes[_ZERO] = 1.0 * (normal & np.append(probed.zero_prediction, False)[origin])
    others = np.append(coded.scoring.kind, Kind.DROPPED)[origin]
    scoring = _template(probed.treatments.take(origin), events, normal, others, restored)
    place = np.full(len(wanted), -1)
    place[rows[normal]] = np.flatnonzero(normal)
    events = events.with_columns(changes) if changes else events
    return replace(coded, model=model, events=events, scoring=scoring), place[positions]


def _with_restored(
    study: Study, bench: Bench, rows: Ints, restored: Bools
) -> tuple[Events, Branch]:
    events = study.events(rows, bench.coded.inputs)
    events = events.with_columns(
        {name: np.where(restored, 0, events.columns[name]) for name in ("MDV", "EVID")}
    )
    with np.errstate(all="ignore"):  # Code is tried on purpose where it has no finite value.
        wider = Bench(bench.coded, bench.parameters, events, bench.typical)
        return events, quantified_branch(wider, study.counted[rows] | restored)


def _template(
    found: Treatments, events: Events, normal: Bools, others: Ints, restored: Bools
) -> Scoring:
    """Censored rows keep the code's limit, for want of a better one."""
    censored = found.censored & normal
    kind = np.select(
        [censored & (found.way == Way.ABOVE), censored, normal],
        [Kind.ABOVE, Kind.BELOW, Kind.DENSITY],
        others,
    )
    at = np.where(
        censored,
        found.limit,
        np.where(restored | (normal & (found.way > Way.MEASURED)), np.nan, events.columns["DV"]),
    )
    # M2 truncates at the limit in place of the BQL records, which are now back or never left.
    limits = found.limit[found.way == Way.BELOW].astype(np.float32)
    is_m2 = (restored.any() & (found.lowest != 0)) | np.isin(
        found.lowest.astype(np.float32), limits
    )
    bounds = _truncation(found, (kind != Kind.CODED) & ~(normal & is_m2))
    return Scoring.of(kind, at, far_end=np.where(censored, found.far_end, np.nan), **bounds)


def _model(bench: Bench, branch: Branch, *, guarded: bool) -> Model:
    """The model with a prediction for each written-out density, and without its guard at 0."""
    densities = branch.normal.densities
    if not densities and not guarded:
        return bench.coded.model
    model = bench.sites.model if densities else bench.coded.model
    response, form = model.response, model.form
    if densities:
        options: dict[int, Expression] = {
            at: Name(d.mean)
            + call(Function.ABS, d.scale * Name(d.divisor)) ** d.power * Name(_ERROR)
            for at, d in enumerate(densities, 1)
        }
        response = call(Function.WHERE, Name(_DENSITY), selected(Name(_DENSITY), options), response)
        form = call(Function.WHERE, Name(_DENSITY), Form.PREDICTION, form)
    return replace(model, response=response - _FAR_UNDER_ANY_LOGGED_LIMIT * Name(_ZERO), form=form)
