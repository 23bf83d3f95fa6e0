"""The concentration records of a run, as its code shows them to be."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from assay_audit.core.arrays import Bools, Ints, gather
from assay_audit.core.wording import count
from assay_audit.data.column import Column, text_array
from assay_audit.data.options import DataOptions, Known, Scale
from assay_audit.data.reading import read_records
from assay_audit.data.records import Records
from assay_audit.data.scales import to_scale
from assay_audit.data.table import Table
from assay_audit.estimation.problem import AT_ZERO, Method
from assay_audit.fits.nonmem.data.events import Study
from assay_audit.fits.nonmem.data.naming import misplaced_flags, role_of
from assay_audit.fits.nonmem.files import Files
from assay_audit.fits.nonmem.probing.probe import Probed
from assay_audit.fits.nonmem.probing.sites import CDFS
from assay_audit.fits.nonmem.probing.statuses import StatusReader, marked
from assay_audit.fits.nonmem.probing.transformed import transformation
from assay_audit.fits.treatments import ProbedCode, Treatments, Way
from assay_audit.model.model import Form

_SCALES: tuple[Scale, ...] = ("linear", "log", "log10")


@dataclass(frozen=True, eq=False)
class Recorded:
    records: Records
    event_rows: Ints
    """Each record's row among those that NONMEM gets, or -1."""
    options: DataOptions
    notes: tuple[str, ...] = ()
    unchecked: str = ""
    transformed_back: bool = False
    """The records' values are not on the scale of the code."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ProbedStream(ProbedCode):
    """With all that it takes to find the line behind a record's treatment."""

    study: Study
    probed: Probed
    recorded: Recorded


def probed_code(files: Files, recorded: Recorded, probed: Probed | None, unread: str) -> ProbedCode:
    study, records = files.study, recorded.records
    dropped = _dropped_as_bql(study, records)
    misplaced = tuple(misplaced_flags(study.dataset, files.coded.inputs))
    if probed is None:
        return ProbedCode(Treatments.left_out(len(dropped)), dropped, unread, misplaced=misplaced)
    later = study.dataset.control.other_estimations
    gaps = [recorded.unchecked, *(x.unsupported("A second problem that estimates") for x in later)]
    sites, seen = probed.bench.sites.by_name.values(), probed.branch.coded.seen
    cdfs = [x.name for x in sites if x.function in CDFS and x.name in probed.bench.upstream]
    unnamed = probed.treatments.way == Way.MISMATCH
    by_flag = files.estimation.form is Form.PREDICTION
    flagged = by_flag and (~seen.predicts & study.counted[study.rows]).any()
    is_population = bool(files.parameters.omega.names and files.parameters.sigma.names)
    return ProbedStream(
        probed.treatments.take(recorded.event_rows),
        dropped,
        " ".join(filter(None, gaps)),
        idle_branch=bool(cdfs)
        and not probed.treatments.uses_cdf.any()
        and bool(probed.branch.coded.valid.any()),
        combines_probabilities=bool(np.any(sum(seen.feeds(x) & unnamed for x in cdfs) > 1)),
        # Printed results show that NONMEM accepted it.
        lacks_laplace=bool(flagged and is_population and not files.results.paths)
        and files.estimation.method in (*AT_ZERO, Method.FOCE, Method.FOCEI),
        misplaced=misplaced,
        study=study,
        probed=probed,
        recorded=recorded,
    )


def event_rows(study: Study) -> Ints:
    """For each row of the data set."""
    return np.where(study.dataset.retained, np.cumsum(study.dataset.retained) - 1, -1)


def record(study: Study, table: Table, options: DataOptions, probed: Probed | None) -> Recorded:
    at = event_rows(study)
    observation = study.samples | ((study.evid == 2) & marked(table, options))
    observation &= study.dataset.retained | ~table[next(iter(table.columns))].starts_with("#")
    roles = {"value": "DV", **({"subject": study.id_name} if study.has(study.id_name) else {})}
    if len(set(study.ids)) < len(study.ids):
        names = text_array(["", *study.names])
        table = table.with_columns([Column.merged("individual", study.individual + 1, names)])
        roles["subject"] = "individual"
    known = Known(roles=roles, observation=observation, in_fit=study.counted)
    notes, unchecked = list[str](), ""
    if probed:
        treatments = probed.treatments.take(at)
        scale, aside, unchecked = _scale(probed, treatments, at, marked(table, options))
        if scale in (None, "linear") and _looks_logged(study, treatments):
            scale = "log"
            notes += [
                "DV and the code's limit are negative, so DV was taken for a natural logarithm."
            ] * (not options.scale)
        known = _with_statuses(known, study, table, options, probed, notes)
        flagged = marked(table, options)[study.rows]
        known = _with_limit(replace(known, scale=scale), study, table, probed, flagged)
        if aside.any() and (study.counted & ~aside).any():
            known = replace(known, observation=observation & ~aside)
            notes.append(
                f"{count(int(aside.sum()), 'observation')} of another end point, with a likelihood"
                " or a scale of its own, counted in the objective but not as concentrations."
            )
        table = _with_zeros(
            table,
            (treatments.way == Way.MEASURED) | bool(known.value_is_limit) & treatments.censored,
        )
    if transformed := probed and transformation(probed):
        table = transformed.with_concentrations(table, study.dataset.numbers("DV"))
        known = replace(known, scale="linear")
    records = read_records(table, options, known)
    return Recorded(
        records, at[records.position], options, tuple(notes), unchecked, bool(transformed)
    )


def _scale(
    probed: Probed, treatments: Treatments, at: Ints, flagged: Bools
) -> tuple[Scale | None, Bools, str]:
    """The scale of the concentrations, the rows that are none, and why some go unchecked."""
    scales = gather(probed.scale, at, "")
    told = scales != ""
    deciding = told & treatments.censored if (told & treatments.censored).any() else told
    logged = deciding & (scales != "linear")
    words = pd.Series(scales[logged if logged.any() else deciding]).mode()
    scale = next((each for each in _SCALES if each in list(words)), None)
    other_scale = told & (scales != scale)
    unchecked = ""
    if lost := int((other_scale & (treatments.censored | flagged)).sum()):
        unchecked = f"{count(lost, 'censored record')} on a second scale were not checked."
    elif lost := int(probed.doubtful.sum()):
        unchecked = (
            f"The likelihood of {count(lost, 'record')} uses PHI, but not at a limit. If they are"
            " censored, name their flag with --map status=NAME."
        )
    # $PRED may write a logged prediction without any logarithm.
    is_open = scale == "linear" and not probed.bench.typical
    return (
        None if is_open else scale,
        other_scale | (treatments.way == Way.OTHER_END_POINT),
        unchecked,
    )


def _looks_logged(study: Study, found: Treatments) -> bool:
    """A model may predict a logarithm without taking one."""
    measured = study.dataset.numbers("DV")[found.way == Way.MEASURED]
    return bool((found.limit[found.way == Way.BELOW] < 0).any() and (measured < 0).any())


def _with_statuses(
    known: Known, study: Study, table: Table, options: DataOptions, probed: Probed, notes: list[str]
) -> Known:
    at = event_rows(study)
    decider = gather(probed.branch.decider, at, "")
    low, high = (gather(each, at, False) for each in (probed.low_values, probed.high_values))
    found, tested = (
        probed.treatments.take(at),
        probed.bench.deciding & study.dataset.positions.keys(),
    )
    statuses = StatusReader(study, table, options, found, decider, low, high, tested).read()
    notes += statuses.notes
    roles = {**known.roles, **({} if statuses.role is None else {"status": statuses.role})}
    return replace(
        known,
        roles=roles,
        bql=statuses.bql,
        above=statuses.above,
        censored_by_value=statuses.by_value,
    )


def _with_limit(known: Known, study: Study, table: Table, probed: Probed, flagged: Bools) -> Known:
    """Where the code takes its limits from: DV, or a column of any name."""
    found, columns = probed.treatments, probed.bench.events.columns
    named = [name for name in table.columns if role_of(name) == "limit"]
    if named and all(_is_unused_filler(table, name, probed) for name in named):
        known, named = replace(known, roles={**known.roles, "limit": ""}), []
    if not found.censored.any():
        return known
    rows = found.way == Way.BELOW if (found.way == Way.BELOW).any() else found.censored
    in_value = np.allclose(found.limit[rows], columns["DV"][rows], rtol=1e-6)
    known = replace(known, value_is_limit=bool(in_value and probed.reads_value[rows].any()))
    for name in sorted(probed.bench.upstream & study.dataset.positions.keys() - {"DV"}):
        values = columns[name][rows]
        forms = (values, to_scale(values, known.scale or "linear"))
        holds = any(np.allclose(found.limit[rows], each, rtol=1e-6, atol=0) for each in forms)
        is_free = not named and not role_of(name) and name not in probed.branch.decider
        if (
            holds
            and (found.way == Way.BELOW).any()
            and (name in named or (is_free and _feeds(probed, name, rows)))
        ):
            # Where BQL results are measured over it, the code's bound is a limit of detection.
            lowest = np.fmin(columns[name], to_scale(columns[name], known.scale or "linear"))
            over = (columns["DV"] > lowest)[flagged & (found.way == Way.MEASURED)]
            detects = is_free and len(over) and over.all()
            return replace(known, roles={**known.roles, "limit": "" if detects else name})
    return known


def _is_unused_filler(table: Table, name: str, probed: Probed) -> bool:
    return name not in probed.bench.upstream and bool(table[name].has_key("0", "").all())


def _feeds(probed: Probed, column: str, rows: Bools) -> bool:
    sites = (site for site in probed.bench.sites.by_name.values() if column in site.reads)
    return any(probed.censored_view.feeds(site.name)[rows].all() for site in sites)


def _with_zeros(table: Table, read: Bools) -> Table:
    """NONMEM reads an empty DV as 0, which the data rules must see where the model uses it."""
    value = table["DV"]
    if not (empty := value.blank & read).any():
        return table
    codes = np.where(empty, len(value.labels), value.codes.astype(np.int64))
    return table.with_columns([Column.merged("DV", codes, text_array([*value.labels, "0"]))])


def _dropped_as_bql(study: Study, records: Records) -> Bools:
    """The BQL records that are left out, unless it is with doses or with mostly other records."""
    bql = np.zeros(len(study.evid), bool)
    bql[records.position[records.bql]] = True
    other = np.zeros_like(bql)
    other[records.position[~records.bql]] = True
    dropped = bql & ~study.counted
    for exclusion in study.dataset.exclusions:
        codes = exclusion.column.codes if exclusion.column else study.individual + 1
        size = int(codes.max()) + 1
        doses, others, own = (
            np.bincount(codes[exclusion.rows & rows], minlength=size)
            for rows in (study.is_dose, other, bql)
        )
        dropped &= ~(exclusion.rows & ((doses > 0) | (others > own))[codes])
    return dropped[records.position]
