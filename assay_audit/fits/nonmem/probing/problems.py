"""The likelihood as coded, and the same with every record sent down the quantified branch."""

from dataclasses import replace

import numpy as np

from assay_audit.core.arrays import Bools, Floats, Ints, gather, inverted
from assay_audit.estimation.problem import Method, Problem
from assay_audit.fits.nonmem.control.functions import selected
from assay_audit.fits.nonmem.data.events import Study
from assay_audit.fits.nonmem.files import Files
from assay_audit.fits.nonmem.probing.bench import Bench
from assay_audit.fits.nonmem.probing.probe import Probed
from assay_audit.fits.nonmem.probing.quantified import Branch, quantified_branch
from assay_audit.fits.nonmem.probing.recording import ProbedStream, event_rows
from assay_audit.fits.run import Conventions, Run
from assay_audit.fits.treatments import Treatments, Way
from assay_audit.likelihood import Kind, Scoring
from assay_audit.model.events import Events
from assay_audit.model.model import Form, Model
from assay_audit.model.parameters import Block, BlockMatrix
from assay_audit.model.syntax import Expression, Function, Name, call

_DENSITY, _ERROR, _ZERO = "written-out density", "standard normal error", "zero prediction"
_FAR_UNDER_ANY_LOGGED_LIMIT = 1000


def run_of(files: Files, code: ProbedStream, coded_rows: Ints) -> Run:
    coded = replace(_coded(code.study, code.probed), prior=files.prior)
    template, rows = _template(code, coded)
    normal, method = code.probed.branch.normal, files.estimation.method
    two_pi = normal.two_pi if normal.densities else float(files.estimation.two_pi)
    if method is Method.LAPLACE and not (coded.scoring.kind == Kind.DENSITY).any():
        method = Method.LAPLACE_INTERACTION  # A density that is written out always has it.
    conventions = Conventions(method, two_pi_on_quantified=two_pi)
    return Run(coded, template, coded_rows, rows, code.study.names, conventions, files.reported)


def _coded(study: Study, probed: Probed) -> Problem:
    parameters = probed.bench.parameters
    if probed.branch.normal.densities:
        blocks = (*parameters.sigma.blocks, Block.single(_ERROR, 1, fixed=True))
        parameters = replace(parameters, sigma=BlockMatrix(blocks))
    kind = np.where(probed.branch.coded.seen.predicts, Kind.DENSITY, Kind.CODED)
    kind = np.where(study.counted[study.rows], kind, Kind.DROPPED)
    scoring = probed.treatments.scoring(kind, probed.events.columns["DV"], kind == Kind.DENSITY)
    coded, size = probed.bench.coded, len(study.ids)
    return Problem(
        coded.model, parameters, probed.events, scoring, size, coded.correlation, coded.mixture
    )


def _template(code: ProbedStream, coded: Problem) -> tuple[Problem, Ints]:
    """With the dropped BQL records back. The second result is each record's row in it, or -1."""
    study, probed, positions = code.study, code.probed, code.recorded.records.position
    wanted, is_record = np.zeros((2, len(study.evid)), bool)
    wanted[positions[code.dropped_as_bql]], is_record[positions] = True, True
    rows = study.with_restored(wanted) if wanted.any() else study.rows
    restored, events, branch = wanted[rows], coded.events, probed.branch
    if restored.any():
        events, branch = _with_restored(study, probed.bench, rows, restored)
    normal, origin = is_record[rows] & branch.normal.valid, event_rows(study)[rows]
    changes = {
        name: np.where(normal, new, events.columns[name]) for name, new in branch.changes.items()
    }
    model = _model(probed.bench, branch, guarded=bool(probed.zero_prediction.any()))
    if model is not coded.model:
        changes[_DENSITY] = np.where(normal, branch.normal.choice + 1.0, 0)
        changes[_ZERO] = 1.0 * (normal & gather(probed.zero_prediction, origin, False))
    changed = events.with_columns(changes) if changes else events
    others = gather(coded.scoring.kind, origin, Kind.DROPPED)
    scoring = _scoring(
        probed.treatments.take(origin), events.columns["DV"], normal, others, restored
    )
    template = replace(coded, model=model, events=changed, scoring=scoring)
    return template, inverted(np.where(normal, rows, -1), len(wanted))[positions]


def _scoring(
    found: Treatments, value: Floats, normal: Bools, others: Ints, restored: Bools
) -> Scoring:
    """Censored rows keep the code's limit, for want of a better one."""
    unknown = restored | (normal & (found.way > Way.MEASURED))
    at = np.select([found.censored & normal, unknown], [found.limit, np.nan], value)
    # M2 truncates at the limit in place of the BQL records, which are now back or never left.
    is_m2 = np.isin(
        found.lowest.astype(np.float32), found.limit[found.way == Way.BELOW].astype(np.float32)
    )
    is_m2 |= restored.any() & (found.lowest != 0)
    kind = np.where(normal, found.kind, others)
    return found.scoring(kind, at, (kind != Kind.CODED) & ~(normal & is_m2))


def _with_restored(
    study: Study, bench: Bench, rows: Ints, restored: Bools
) -> tuple[Events, Branch]:
    events = bench.coded.events(study, rows)
    events = events.with_columns(
        {name: np.where(restored, 0, events.columns[name]) for name in ("MDV", "EVID")}
    )
    with np.errstate(all="ignore"):  # Code is tried on purpose where it has no finite value.
        wider = Bench(bench.coded, bench.parameters, events, bench.typical)
        return events, quantified_branch(wider, study.counted[rows] | restored)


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
