"""A model file, its estimates and its data, put together."""

import numpy as np

from assay_audit.core.arrays import Floats
from assay_audit.data.numbers import read_numbers
from assay_audit.fits.declared.assembly import Assembled, assemble
from assay_audit.fits.declared.endpoints import SIGMA
from assay_audit.fits.declared.random_effects import number_occasions
from assay_audit.fits.declared.study import Observations
from assay_audit.fits.declared.system import require_defined
from assay_audit.fits.rxode2.errors import Dialect
from assay_audit.fits.rxode2.events import column_named, read_dosing
from assay_audit.fits.rxode2.ini import Estimates
from assay_audit.fits.rxode2.model_block import Code
from assay_audit.fits.rxode2.source import ModelFile
from assay_audit.likelihood import Scoring
from assay_audit.model.parameters import Parameters
from assay_audit.model.syntax import Assign, Name


def build(
    source: ModelFile, estimates: Estimates, data: Observations, scoring: Scoring, dialect: Dialect
) -> Assembled:
    code = Code(source, estimates.theta, dialect)
    table, random = data.sheet.table, estimates.random
    free = code.system.free_names(code.endpoints)
    parameters = {*estimates.theta, *random.effects}
    covariates = [name for name in free if name not in parameters and not name.startswith("<")]
    tested = [column for column, _ in code.text_tests.values()]
    wanted = {name: free.get(name, 0) for name in (*covariates, *tested, *random.levels)}
    found = {name: column for name in wanted if (column := column_named(table, name))}
    require_defined(wanted, found, source.path)

    columns = {f"<{name}>": _covariate(data, found[name]) for name in covariates}
    for name, (column, text) in code.text_tests.items():
        cells = table[found[column]]
        columns[name] = np.where(cells.blank, np.nan, cells.map(text.__eq__, bool))
    occasions = {
        level: number_occasions(data.subject, table[found[level]].codes) for level in random.levels
    }
    omega, picks = random.omega(occasions)
    columns |= {f"<occasion {level}>": numbers for level, numbers in occasions.items()}
    # The code runs twice on a row, and may assign to a covariate: each run starts from the data.
    first = [
        *(Assign(level, Name(f"<occasion {level}>")) for level in occasions),
        *picks,
        *(Assign(name, Name(f"<{name}>")) for name in covariates),
    ]
    values = Parameters(tuple(estimates.theta.values()), omega, SIGMA)
    dosing = read_dosing(data, source, code)
    return assemble(data, dosing, scoring, code.system, code.endpoints, values, columns, first)


def _covariate(data: Observations, name: str) -> Floats:
    sheet = data.sheet
    column = sheet.table[name]
    values = read_numbers(sheet.table, column, sheet.options.decimal).values
    values = np.select([column.is_in(["TRUE"]), column.is_in(["FALSE"])], [1, 0], values)
    sheet.unsupported(np.isnan(values) & ~column.blank, f"Text in {name}, read as a number,")
    return values
