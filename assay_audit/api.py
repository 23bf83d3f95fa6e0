"""The sequence of steps from files to a result, and `check`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from assay_audit.analysis.evidence import Evidence, Request
from assay_audit.analysis.summary import data as summary
from assay_audit.baseline import Earlier
from assay_audit.config import Config, load_config
from assay_audit.core.files import noting_reads
from assay_audit.core.provenance import describe_call, with_writable_names
from assay_audit.data.group_limits import require_one_end_point
from assay_audit.fits.dispatch import read_fit
from assay_audit.inputs import Data, Inputs
from assay_audit.result import Result
from assay_audit.rules.runner import Judgement, judge
from assay_audit.rules.waivers import Waiver, Waivers, labels_of_file
from assay_audit.saving import refuse_to_overwrite

PathLike = str | os.PathLike[str]
Input = PathLike | pd.DataFrame


def check(
    data: Input | Sequence[Input] = (), *, config: PathLike | None = None, **options: Any
) -> Result:
    """Check concentration data against their intended limits.

    `data` is a path or a DataFrame, or several for a pooled analysis. The options are those of
    the command line and of the config file, such as `limits="limits.csv"`, `lloq="0.05 ng/mL"`,
    `map={"value": "CONC"}` and `report="report.html"`. Input that cannot be used raises
    `InputError`.
    """
    several = isinstance(data, Sequence) and not isinstance(data, str)
    named = [as_data(each) for each in (data if several else [data])]  # type: ignore[arg-type,union-attr]
    inputs = inputs_of(config, options)
    earlier = baseline_of(inputs.config)
    result = run_check(named, inputs, describe_call("check", named, {"config": config, **options}))
    return delivered(result, inputs.config, earlier)


def baseline_of(config: Config) -> Earlier | None:
    return Earlier.read(config.baseline) if config.baseline else None


def delivered(result: Result, config: Config, earlier: Earlier | None) -> Result:
    """With its comparison to the baseline, and its outputs written."""
    result = replace(result, baseline=earlier.against(result)) if earlier else result
    result.write(**config.outputs)
    return result


def run_check(named: list[Data], inputs: Inputs, call: str) -> Result:
    refuse_to_overwrite(inputs.config, named)
    pooled = inputs.records(named)
    require_one_end_point(pooled)
    request = Request(method=inputs.config.bql_method)
    evidences = [Evidence(records, request=request, pooled=pooled) for records in pooled]
    return _conclude(evidences, inputs, call)


def run_audit(named: Data, inputs: Inputs, call: str, *, evaluates: bool = True) -> Result:
    settings, fit_options = inputs.config, inputs.fit_options(named)
    refuse_to_overwrite(settings, [named, *inputs.read.inputs])
    with noting_reads(inputs.read.add):
        audited = read_fit(named, fit_options)
    inputs.read.add(*([named] if isinstance(named, pd.DataFrame) else []), *audited.inputs)
    refuse_to_overwrite(settings, inputs.read.inputs)
    require_one_end_point([audited.records])
    request = Request(
        sample=settings.sample,
        seed=settings.seed,
        by=tuple(settings.by),
        exact=settings.exact,
        impact=settings.impact,
        sensitivity=settings.sensitivity,
        method=settings.bql_method,
        before_run=settings.before_run,
        evaluates=evaluates,
    )
    return _conclude([Evidence(audited.records, audited, request)], inputs, call)


def as_data(given: Input) -> Data:
    return given if isinstance(given, pd.DataFrame) else Path(given)


def inputs_of(config: PathLike | None, options: dict[str, Any]) -> Inputs:
    path = None if config is None else Path(config)
    inputs = Inputs(*load_config(path, options), folder=path.parent if path else Path())
    if path:
        inputs.read.add(path)
    return inputs


def _with_fit(result: Result, evidence: Evidence, judgement: Judgement) -> Result:
    from assay_audit.analysis.diagnostics.frequency import diagnostics
    from assay_audit.analysis.refits.impact import impact
    from assay_audit.analysis.refits.sensitivity import sensitivity
    from assay_audit.analysis.summary import fit as fit_summary

    moved, notes = fit_summary.refitted(impact, "impact", evidence, judgement.unmended)
    by_method, more = fit_summary.refitted(sensitivity, "sensitivity", evidence, judgement.unmended)
    notes = [*(note for each in (moved, by_method) if each for note in each.notes), *notes, *more]
    assumptions = [*result.assumptions, *fit_summary.assumptions(evidence), *notes]
    return replace(
        result,
        assumptions=list(dict.fromkeys(assumptions)),
        fit=fit_summary.fit_summary(evidence),
        likelihood=fit_summary.likelihood(evidence, judgement.gaps),
        impact=moved.rows if moved else None,
        impact_exposure=moved.exposure if moved else None,
        sensitivity=by_method.rows if by_method else None,
        diagnostics=diagnostics(evidence),
    )


def _waivers(evidences: list[Evidence], inputs: Inputs) -> Waivers:
    files = [each.records for each in evidences]
    files += [source.records for each in files for source in each.sources]
    tables = [each.table for each in files]
    tables += [each.limits.table for each in files if each.limits and each.limits.table]
    return Waivers(
        [
            Waiver(
                **each.model_dump(exclude={"file", "date"}),
                labels=labels_of_file(each.file, inputs.folder, tables) if each.file else None,
                date=str(each.date) if each.date else None,
            )
            for each in inputs.config.waivers
        ]
    )


def _conclude(evidences: list[Evidence], inputs: Inputs, call: str) -> Result:
    config, first = inputs.config, evidences[0]
    waivers = _waivers(evidences, inputs)
    with noting_reads(inputs.read.add):
        judgement = judge(evidences, waivers)
    result = Result(
        verdict=judgement.verdict,
        verdicts=judgement.verdicts,
        counts=summary.counts(evidences),
        findings=judgement.findings,
        checks=judgement.checks,
        readings=[summary.reading(each) for each in evidences],
        assays=[
            group
            for each in evidences
            for group in summary.assay_groups(each, judgement.at_wrong_limits(each.records))
        ],
        ledger=summary.ledger(evidences),
        sources=summary.sources(evidences),
        assumptions=summary.assumptions(evidences),
        waivers=waivers.applied(),
        provenance=inputs.read.provenance(call),
        _evidences=evidences,
        _affected=judgement.affected,
        _config=config,
        _inputs=inputs.read.inputs,
    )
    if first.audited:
        result = _with_fit(result, first, judgement)
    if config.summary:
        result = replace(result, summary=result.summarised())
    return with_writable_names(result)
