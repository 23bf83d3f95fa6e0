"""The options, from keywords, flags or TOML. All three use the same names."""

import datetime
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import pandas as pd
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
)
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import ErrorDetails

from assay_audit.core.errors import InputError
from assay_audit.core.files import MEGABYTE, read_text
from assay_audit.core.findings import BqlMethod
from assay_audit.core.wording import listing, quoted, suggestion
from assay_audit.data.names import ROLES
from assay_audit.data.settings import DateOrder, Decimal, Meaning, Scale, Substitution
from assay_audit.data.units import parse_unit
from assay_audit.fits.fit import Residual
from assay_audit.rules import RULES

MAX_CONFIG_BYTES = 10 * MEGABYTE


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", ""), path)


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str | int | float) else value


def _in_capitals(value: object) -> object:
    return value.strip().upper() if isinstance(value, str) else value


def _one_of(choices: Mapping[str, object] | tuple[str, ...], kind: str) -> AfterValidator:
    def check(name: str) -> str:
        if name not in choices:
            hint = suggestion(name, choices) or f"They are {listing(choices, 40)}."
            raise ValueError(f"{quoted(name)} is no {kind}.\n{hint}")
        return name

    return AfterValidator(check)


def _known_unit(text: str) -> str:
    if not parse_unit(text):
        raise ValueError(f"the unit {quoted(text)} is not recognised.\nWrite it like ng/mL.")
    return text


def _one_column_each(roles: dict[str, str | list[str]]) -> dict[str, str | list[str]]:
    for role, names in roles.items():
        if not isinstance(names, str) and len(set(names)) != 1 and (role != "value" or not names):
            raise ValueError(f"the role {role} is given {len(names)} columns.\nGive it one.")
    return roles


def _as_sections(value: object) -> object:
    each = value if isinstance(value, list | tuple) else [value]
    return [one if isinstance(one, Mapping | BaseModel) else {"path": one} for one in each]


File = Annotated[Path, AfterValidator(_beside_config)]
Texts = Annotated[list[str], BeforeValidator(_as_list)]
Unit = Annotated[str, AfterValidator(_known_unit)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Roles = Annotated[
    dict[Annotated[str, _one_of(ROLES, "role")], str | list[str]], AfterValidator(_one_column_each)
]


class _Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        arbitrary_types_allowed=True,
        coerce_numbers_to_str=True,
        str_strip_whitespace=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )


class AnalyteSection(_Section):
    unit: Unit | None = None
    """The unit of this analyte's records, where the file gives none."""
    molar_mass: Positive | None = None
    """In g/mol. It converts between mass and molar units."""


class AssaySection(_Section):
    bias: Positive = 1.0
    """The factor by which this assay reads high: 1.1 for 10%."""
    sd: Positive | None = None
    """This assay's residual SD, or its additive part."""
    proportional_sd: Positive | None = None
    """The part of its SD that is proportional to the prediction."""
    combine: Literal["variances", "sds"] = "variances"
    """What adds up where there are both parts."""
    residual: Residual | None = None
    """This assay's observation model."""


class WaiverSection(_Section):
    rule: Annotated[str, _one_of(RULES, "rule")]
    """The rule whose finding, or whose failure to run, is accepted."""
    reason: str = Field(min_length=1)
    """Why. It stands in the report."""
    file: str | None = None
    """Only findings in this one file, by its path from the config."""
    rows: list[int] | None = None
    """Only these rows, numbered as in the finding."""
    subjects: Texts | None = None
    """Only these subjects."""
    count: Annotated[int, Field(ge=0)] | None = None
    """The number of records expected. With any other number the waiver does not apply."""
    author: str | None = None
    """Who accepts it."""
    date: datetime.date | str | None = None
    """When."""


class ReadingSettings(_Section):
    """How one file is read."""

    map: Roles = {}
    """The column or variable for each role, or "" for none. For value it may be a list."""
    where: dict[str, Texts] = {}
    """Look only at records with one of these values in each column or role."""
    constants: dict[str, str] = {}
    """Columns that the file lacks, each with one value: { assay = "A" }."""
    unit: Unit | None = None
    """The unit of a file that has none."""
    scale: Scale | None = None
    """The scale of the value column."""
    sheet: str | None = None
    """The sheet with the data, in a workbook with several."""
    decimal: Decimal | None = None
    """The decimal mark, where numbers such as 1,177 leave it open."""
    date_order: DateOrder | None = None
    """Whether day or month comes first in dates such as 03/04/2025."""
    status_codes: dict[str, Meaning] = {}
    """What flag codes and result words mean: { "2" = "bql", ND = "missing" }."""
    codes: dict[str, dict[str, str]] = {}
    """By column or role, the label that each code stands for: { CMT = { 2 = "ABC" } }."""


class SourceSection(ReadingSettings):
    path: File | SkipJsonSchema[pd.DataFrame]
    """The laboratory's file. The keys from map to codes may stand here too, for it alone."""
    key: Texts = []
    """As key, for this source."""


_SOURCES = BeforeValidator(_as_sections, Path | list[Path | SourceSection])


class DataSettings(ReadingSettings):
    """What may be set for all files, and again for one."""

    limits: File | SkipJsonSchema[pd.DataFrame] | None = None
    """The table of intended limits."""
    limits_sheet: str | None = None
    """Its sheet, in a workbook with several."""
    lloq: str | None = None
    """One intended limit for all records, such as "0.05 ng/mL", or "none"."""
    substitution: Annotated[list[Substitution], BeforeValidator(_as_list)] = []
    """The declared rules by which numbers were put on flagged records, as for NCA."""
    bql_by_value: bool | None = None
    """Whether a value under its limit is a BQL result, as where a model tests DV against LLOQ."""
    analytes: dict[str, AnalyteSection] = {}
    """Unit and molar mass, by the analyte's name in the data."""
    source: Annotated[list[SourceSection], _SOURCES] = []
    """The laboratory's own results: a path, a list of paths, or [[source]] sections."""
    key: Texts = []
    """The columns or roles that join them to the data; DATA=SOURCE where the names differ."""
    source_map: Roles = {}
    """As map, for each source."""
    source_sheet: str | None = None
    """As sheet, for each source."""

    def overridden_by(self, other: DataSettings) -> Self:
        """Tables are merged key by key; anything else that `other` sets replaces this one's."""
        update = {name: getattr(other, name) for name in other.model_fields_set - {"path"}}
        for name, value in update.items():
            if isinstance(value, dict):
                update[name] = {**getattr(self, name), **value}
        if {"limits", "lloq"} & set(update):
            update = {"limits": None, "lloq": None, **update}
        return self.model_copy(update=update)


class FileSection(DataSettings):
    path: File
    """The data file. Its other keys are those above, for this file alone."""


class Config(DataSettings):
    """The settings of assay-audit. Paths are relative to this file, and flags override it."""

    version: Literal[1] = 1
    """The version of this format."""
    files: list[FileSection] = []
    """Data files with settings of their own. `check` reads them all if it is given none."""
    data: File | None = None
    """For an audit: the data, where the fit does not hold or name them."""
    residual: Residual | None = None
    """The observation model of the value column, where the fit does not hold it."""
    sd: Positive | None = None
    """The residual SD, where the fit does not hold it."""
    assays: dict[str, AssaySection] = {}
    """Bias and residual model by assay, for a fit that gives a prediction per record."""
    model: File | None = None
    """A model in nlmixr2's syntax whose ini holds the final estimates."""
    sample: Annotated[int, Field(ge=0, le=1000)] = 12
    """How many records the report works step by step."""
    seed: Annotated[int, Field(ge=0)] = 0
    """The seed of that sample, and of every simulation."""
    by: Texts = []
    """Further groupings for the diagnostics."""
    bql_method: Annotated[BqlMethod | None, BeforeValidator(_in_capitals)] = Field(
        default=None, validation_alias=AliasChoices("bql_method", "method")
    )
    """The planned treatment of BQL records (`--method`)."""
    before_run: bool = False
    """Audit data and code alone, at the initial estimates."""
    exact: bool = False
    """Add the exact marginal likelihood."""
    impact: bool = False
    """Add the estimates under the right likelihood."""
    sensitivity: bool = False
    """Add the estimates under each BQL method."""
    report: File | None = None
    """Where to write the HTML report."""
    json_file: File | None = Field(default=None, alias="json")
    """Where to write the JSON."""
    records: File | None = None
    """Where to write the records as CSV."""
    summary: File | None = None
    """Where to write the BQL tables and the methods paragraph: .docx, or .csv for the tables."""
    junit: File | None = None
    """Where to write the rules as JUnit XML."""
    baseline: File | None = None
    """An earlier JSON result, with which the findings are compared."""
    fail_on: Literal["error", "warning"] = "error"
    """The lightest finding that gives the exit status 1."""
    waivers: list[WaiverSection] = []
    """Known deviations, and checks that cannot run."""
    title: str | None = None
    """The report's title."""
    preparer: str | None = None
    """The name beside the report's first signature line."""
    reviewer: str | None = None
    """The name beside its second."""

    @property
    def outputs(self) -> dict[str, Path | None]:
        names = ("report", "records", "summary", "junit")
        return {"json": self.json_file} | {name: getattr(self, name) for name in names}


def load_config(path: Path | None, keywords: Mapping[str, object]) -> tuple[Config, Config]:
    """The file's settings and the caller's. A keyword that is None is not set."""
    given = _validated({k: v for k, v in keywords.items() if v is not None}, None)
    if path is None:
        return Config(), given
    try:
        written = tomllib.loads(read_text(path, MAX_CONFIG_BYTES))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        remedy = "Put text in quotes, and write a Windows path in single quotes."
        raise InputError(path, "", f"this is not valid TOML: {error}.", remedy) from error
    return _validated(written, path), given


def _validated(values: Mapping[str, Any], path: Path | None) -> Config:
    try:
        return Config.model_validate(values, context={"folder": path.parent if path else ""})
    except ValidationError as errors:
        # A misspelt key also makes the right one seem to be missing.
        first = min(errors.errors(), key=lambda error: error["type"] != "extra_forbidden")
        raise _worded(first, path) from None


def _worded(error: ErrorDetails, path: Path | None) -> InputError:
    steps = [step for step in error["loc"] if isinstance(step, int) or "[" not in step]
    place = "".join(f"[{s + 1}]" if isinstance(s, int) else f".{s}" for s in steps).lstrip(".")
    cause, remedy = f"{error['msg']}, not {quoted(str(error['input']))}.", "Correct the value."
    if error["type"] == "extra_forbidden":
        keys = _keys_of_section(str(steps[0]) if len(steps) > 1 else "")
        cause = "there is no such setting."
        remedy = suggestion(str(steps[-1]), keys) or f"The settings are {listing(keys, 40)}."
    elif error["type"] == "missing":
        cause, remedy = "this setting is required.", "Add it."
    elif error["type"] == "value_error":
        cause, _, remedy = str(error["ctx"]["error"]).partition("\n")
    cause = cause.replace("Input should", "it should")
    if path is None:
        return InputError(f"--{str(steps[0]).replace('_', '-')}", "", cause, remedy.strip())
    return InputError(path, f"key {place}", cause, remedy.strip())


def _keys_of_section(name: str) -> list[str]:
    section = get_args(Config.model_fields[name].annotation)[-1] if name else Config
    return [field.alias or key for key, field in section.model_fields.items()]
