"""Which run each is based on, and whether their objectives can be compared."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Self

import numpy as np
import pandas as pd
import yaml

from assay_audit.analysis.evidence import available
from assay_audit.analysis.methods.used import used
from assay_audit.analysis.summary.data import limits_used, marked_bql
from assay_audit.core.arrays import Bools, Floats
from assay_audit.core.errors import InputError
from assay_audit.core.files import MEGABYTE, read_text
from assay_audit.data.records import Records
from assay_audit.data.times import times
from assay_audit.result import Result

_BASED_ON = re.compile(r"(?im)^\s*;+\s*(?:\d+\.\s*)?Based on\s*:[ \t]*([^\s;]+)")


def named_parent(path: Path) -> str | None:
    """From PsN's and Pirana's comment, or bbr's file."""
    if not path.is_file() or path.stat().st_size > 50 * MEGABYTE:
        return None
    try:
        if (notes := path.with_suffix(".yaml")).is_file():
            found = yaml.load(read_text(notes, MEGABYTE), yaml.BaseLoader)  # It builds only text.
            based_on = found.get("based_on") if isinstance(found, dict) else None
            first = based_on[0] if based_on and isinstance(based_on, list) else based_on
            if first and isinstance(first, str):
                return first
        return next(iter(_BASED_ON.findall(read_text(path))), None)
    except InputError, yaml.YAMLError, RecursionError:
        return None


def parent_among(path: Path, written: str, by_folder: Mapping[Path, list[Path]]) -> Path | None:
    """`12` stands for run12.mod or run012.ctl, and `../base/100` for a model in that folder."""
    wanted = path.parent.joinpath(*PureWindowsPath(written).parts)
    beside = [each for each in by_folder.get(wanted.parent.resolve(), ()) if each != path]
    numbered = re.compile(
        rf"(?i){re.escape(re.split(r'\d', path.stem)[0])}0*{re.escape(wanted.name.lstrip('0'))}"
    )
    named = (x for x in beside if wanted.name.lower() in (x.name.lower(), x.stem.lower()))
    return next(named, None) or next((x for x in beside if numbered.fullmatch(x.stem)), None)


@dataclass(frozen=True)
class Footing:
    """What an objective is the likelihood of. Records stand as digests."""

    samples: str
    values: str
    limits: str | None
    exact_data: str
    """What the exact likelihood takes in: dropped BQL records too."""
    bql_method: str | None
    scale: str
    estimation: str

    @classmethod
    def of(cls, result: Result) -> Self:
        evidence, records = result.evidence, result.evidence.records
        fit, scoring = evidence.fit, available(used, evidence)
        subject, time = map(records.column, ("subject", "time"))
        keys = {
            "subject": subject.keyed.map(str, object) if subject else "",
            "time": times(time) if time else 0.0,
        }

        def digest(chosen: Bools, numbers: Floats) -> str:
            rounded = np.where(np.isnan(numbers), np.inf, numbers).astype(np.float32)
            frame = pd.DataFrame({**keys, "number": rounded})[chosen]
            hashes = pd.util.hash_pandas_object(frame, index=False).to_numpy()
            return hashlib.sha256(np.sort(hashes).tobytes()).hexdigest()

        bql, limits = marked_bql(records), limits_used(evidence)
        values = np.where(bql, np.nan, records.number.values)
        dropped = scoring.left_out if scoring else False
        right = np.where(bql, records.known_limit, values)
        method = fit.run.conventions.method if fit.run else None
        return cls(
            samples=digest(records.in_fit, np.zeros(len(records))),
            values=digest(records.in_fit, values),
            limits=digest(records.in_fit & bql, _scored_at(records, limits)) if scoring else None,
            exact_data=digest(records.in_fit | dropped, right),
            bql_method=result.fit.bql_method if result.fit else None,
            scale=records.scale,
            estimation=f"{fit.tool}'s {method.value if method else fit.method or 'own'}",
        )

    def differences(self, parent: Self) -> Iterator[str]:
        if self.samples != parent.samples or (
            self.scale == parent.scale and self.values != parent.values
        ):
            yield "the records that they fit"
        if self.bql_method != parent.bql_method and self.bql_method and parent.bql_method:
            yield f"the BQL method ({self.bql_method} against {parent.bql_method})"
        elif (
            self.samples == parent.samples
            and self.scale == parent.scale
            and self.limits != parent.limits
            and self.limits
            and parent.limits
        ):
            yield "the limits"
        if self.scale != parent.scale:
            yield f"the scale ({self.scale} against {parent.scale})"
        if self.estimation != parent.estimation:
            yield f"the estimation method ({self.estimation} against {parent.estimation})"


def _scored_at(records: Records, limits: Floats) -> Floats:
    """The limit, or else its stand-in. Three digits are what a typed logarithm gives."""
    at = np.where(np.isnan(limits), records.to_concentration(records.number.values), limits)
    distinct, index = np.unique(at, return_inverse=True)
    return np.array([float(f"{each:.3g}") for each in distinct])[index]
