"""Code whose result depends on when exactly NONMEM runs it, which the engine follows in part."""

import math
from collections.abc import Iterator

from assay_audit.fits.nonmem.control.statements import Code
from assay_audit.fits.nonmem.data.events import Study
from assay_audit.model import flow
from assay_audit.model.model import Model
from assay_audit.model.syntax import Name

_DOSE_ITEMS = {"AMT", "RATE", "SS", "II", "ADDL", "CMT", "EVID", "MDV"}


def _runs_at_later_doses(model: Model, pk: Code, study: Study) -> bool:
    lags = any(flow.constant(each.lag) != 0 for each in model.inputs)
    repeats = bool((study.dataset.numbers("ADDL") > 0).any())
    return (pk.calls == -2 or bool(model.switches)) and (lags or repeats)


def modifiers_read_the_dose(model: Model, pk: Code, study: Study) -> bool:
    """Under CALLFL=-2, $PK runs at a later dose with the items of that dose's own record."""
    parts = (part for i in model.inputs for part in (i.bioavailability, i.rate, i.duration))
    read = flow.reachable(flow.sources(pk.statements), flow.names_in(*parts))
    return bool(read & _DOSE_ITEMS) and _runs_at_later_doses(model, pk, study)


def doubts(model: Model, pk: Code, des: Code, study: Study, live: set[str]) -> Iterator[str]:
    """Each completes 'The objective is not reproduced, but that proves nothing:'."""
    source = study.dataset.control.source
    moving = flow.dependents(des.statements, ["T", *(each.amount for each in model.compartments)])
    changing = flow.rewritten(des.statements, lambda x: None if x.expression == Name(x.name) else x)
    kept = live - flow.always_assigned(changing)
    for each, conditions in flow.assignments(changing):
        varies = math.isnan(flow.constant(each.expression))
        if each.name in kept and varies and flow.names_in(*conditions) & moving:
            yield (
                f"$DES keeps {each.name} from an earlier step ({source.path.name}, line"
                f" {each.line}), so the result depends on the steps of NONMEM's solver."
            )
            break
    if _runs_at_later_doses(model, pk, study):
        read = flow.reachable(flow.sources(pk.statements), live & flow.assigned(pk.statements))
        if read & _DOSE_ITEMS or study.dataset.control.first("BIND"):
            yield (
                "$PK reads a dose's items and runs again at additional or lagged doses, which the"
                " audit follows only for bioavailability, rate and duration."
            )
