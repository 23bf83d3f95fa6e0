"""Settings to the typed options of the layers below, reading limits and sources on the way."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from assay_audit.config import Config, DataSettings, ReadingSettings, SourceSection
from assay_audit.core.errors import InputError
from assay_audit.core.provenance import Fingerprints
from assay_audit.data.formats import read_table
from assay_audit.data.limits import Limits, read_limits, single_limit
from assay_audit.data.options import DataOptions
from assay_audit.data.reading import read_records
from assay_audit.data.records import Records
from assay_audit.data.settings import Analyte
from assay_audit.data.source import Source
from assay_audit.fits.fit import AssayModel, FitOptions

Data = Path | pd.DataFrame
_TOGETHER = "--source and --key go together."
_NAME_BOTH = "Give the laboratory's file with --source, and each column to join by with --key."


@dataclass
class Inputs:
    """The settings of one run. A table that several files share is read once."""

    from_file: Config
    given: Config
    folder: Path = Path()
    """The config's."""
    read: Fingerprints = field(default_factory=Fingerprints)
    _limits: dict[object, Limits] = field(default_factory=dict)
    _sources: dict[object, Records] = field(default_factory=dict)

    @property
    def config(self) -> Config:
        return self.from_file.overridden_by(self.given)

    def data_files(self, named: list[Data]) -> list[tuple[Data, DataSettings]]:
        """Each file with its settings. A workbook may stand in the config once for each sheet."""
        sections = self.config.files
        pairs: list[tuple[Data, DataSettings]] = [] if named else [(s.path, s) for s in sections]
        for data in named:
            own: list[DataSettings] = [
                s for s in sections if isinstance(data, Path) and s.path.resolve() == data.resolve()
            ]
            pairs += [(data, section) for section in own or [DataSettings()]]
        if not pairs:
            remedy = "Name a data file, or list it under [[files]] in the config."
            raise InputError("DATA", "", "no data were given.", remedy)
        return [
            (data, self.from_file.overridden_by(s).overridden_by(self.given)) for data, s in pairs
        ]

    def settings_for(self, path: Path) -> Config:
        """With those of the file's own section, so that they hold for a copy of it too."""
        return self.config.overridden_by(self.data_files([self.config.data or path])[0][1])

    def records(self, named: list[Data]) -> tuple[Records, ...]:
        files = self.data_files(named)
        # The data are parsed while the limits, and the libraries that validate them, are loaded.
        with ThreadPoolExecutor(1) as pool:
            tables = [pool.submit(read_table, data, _reading(each)) for data, each in files]
            options = [self._options(each, pooled=len(files) > 1) for _, each in files]
        read = [each.result() for each in tables]
        self.read.add(*(data for data, _ in files))
        paths = [table.path for table in read]
        names = (
            (each.sheet or str(place)) if paths.count(path) > 1 else ""
            for place, (path, each) in enumerate(zip(paths, options, strict=True), 1)
        )
        return tuple(
            map(
                read_records,
                (replace(t, name=n) for t, n in zip(read, names, strict=True)),
                options,
                strict=False,
            )
        )

    def fit_options(self, fit: Data) -> FitOptions:
        config = self.config
        return FitOptions(
            data_options=self._options(self.data_files([config.data or fit])[0][1], pooled=False),
            data=config.data,
            model=config.model,
            residual=config.residual,
            sd=config.sd,
            before_run=config.before_run,
            assays={name: AssayModel(**dict(each)) for name, each in config.assays.items()},
        )

    def _options(self, settings: DataSettings, *, pooled: bool) -> DataOptions:
        shared = DataOptions(
            decimal=settings.decimal,
            date_order=settings.date_order,
            status_codes=settings.status_codes,
            analytes={name: Analyte(**dict(each)) for name, each in settings.analytes.items()},
        )
        if settings.key and not settings.source:
            raise InputError("--key", "", _TOGETHER, _NAME_BOTH)
        return replace(
            _reading(settings),
            analytes=shared.analytes,
            limits=self._limits_of(settings, shared),
            sources=tuple(self._source_of(each, settings, shared) for each in settings.source),
            substitutions=tuple(settings.substitution),
            bql_by_value=settings.bql_by_value,
            pooled=pooled,
        )

    def _limits_of(self, settings: DataSettings, shared: DataOptions) -> Limits | None:
        if settings.limits is None:
            lloq = settings.lloq
            return None if lloq is None else self._limits.setdefault(lloq, single_limit(lloq))
        if settings.lloq is not None:
            raise InputError("--lloq", "", "a limits table was given too.", "Give one of them.")
        key = (_identity(settings.limits), settings.limits_sheet)
        if key not in self._limits:
            options = replace(shared, sheet=settings.limits_sheet)
            self._limits[key] = read_limits(settings.limits, options)
        self.read.add(settings.limits)
        return self._limits[key]

    def _source_of(self, own: SourceSection, settings: DataSettings, shared: DataOptions) -> Source:
        if not (keys := own.key or settings.key):
            raise InputError("--source", "", _TOGETHER, _NAME_BOTH)
        inherited = {
            "map": {**settings.source_map, **own.map},
            "sheet": own.sheet or settings.source_sheet,
            "decimal": own.decimal or settings.decimal,
            "date_order": own.date_order or settings.date_order,
            "status_codes": {**settings.status_codes, **own.status_codes},
        }
        options = replace(_reading(own.model_copy(update=inherited)), analytes=shared.analytes)
        identity = (_identity(own.path), repr(options))
        if identity not in self._sources:
            table = read_table(own.path, options)
            before = sum(each.table.path == table.path for each in self._sources.values())
            name = options.sheet or (str(before + 1) if before else "")
            table = replace(table, name=name if table.path else f"source {name}".strip())
            self._sources[identity] = read_records(table, options)
        self.read.add(own.path)
        return Source(self._sources[identity], keys)


def _reading(settings: ReadingSettings) -> DataOptions:
    columns = {
        r: [x] if isinstance(x, str) else [*dict.fromkeys(x)] for r, x in settings.map.items()
    }
    values = columns.get("value", [])
    return DataOptions(
        roles={role: names[0] for role, names in columns.items()},
        results=tuple(values) if len(values) > 1 else (),
        codes=settings.codes,
        where={name: tuple(wanted) for name, wanted in settings.where.items()},
        constants=settings.constants,
        unit=settings.unit,
        scale=settings.scale,
        sheet=settings.sheet,
        decimal=settings.decimal,
        date_order=settings.date_order,
        status_codes=settings.status_codes,
    )


def _identity(data: Data) -> object:
    return data.resolve() if isinstance(data, Path) else id(data)
