"""$ESTIMATION: the method whose objective NONMEM prints last."""

import re
from dataclasses import dataclass

from assay_audit.estimation.problem import Method
from assay_audit.fits.nonmem.control.stream import Control, abbreviates
from assay_audit.fits.nonmem.control.text import upper
from assay_audit.model.model import Form

_SAMPLING = ("IMP", "IMPMAP", "DIRECT")
_NOT_LIKELIHOODS = {
    "SAEM": "SAEM's objective is no marginal likelihood",
    "BAYES": "The objective of a Bayesian analysis is no marginal likelihood",
    "NUTS": "The objective of a Bayesian analysis is no marginal likelihood",
    "ITS": "The objective of the iterative two-stage method is not defined at its final estimates",
}
_CLASSIC = {
    (False, False): Method.FOCE,
    (False, True): Method.FOCEI,
    (True, False): Method.LAPLACE,
    (True, True): Method.LAPLACE_INTERACTION,
}
_SWITCHES = ("INTERACTION", "LAPLACIAN", "LNTWOPI", "OLNTWOPI", "CENTERING")


@dataclass(frozen=True)
class Estimation:
    name: str | None
    """None where nothing is estimated."""
    method: Method | None
    form: Form
    evaluates_only: bool
    two_pi: bool
    incomparable: str
    unsupported: tuple[str, ...]


def read_estimation(control: Control, title: str = "") -> Estimation:
    """Options hold from one $ESTIMATION to the next. `title` is NONMEM's name of the last."""
    records = control.all("ESTIMATION")
    name, form, evaluations, on = "0", Form.PREDICTION, "", dict[str, int]()
    for record in records:
        name = upper(record.value("METHOD") or name)
        evaluations = record.value("MAXEVALS", "MAXEVALUATIONS") or evaluations
        for option in record.options:
            word = upper(option.key).replace("LAPLACE", "LAPLACIAN")
            for switch in _SWITCHES:
                if abbreviates(word, switch):
                    on[switch] = option.place
                elif word.startswith("NO") and abbreviates(word[2:], switch):
                    on.pop(switch, None)
            form = _form(word, form)
    steps = sum(record.find("METHOD") is not None for record in records)
    if steps > 1 and re.search("Conditional|First Order", title):
        # The sampling methods set options of their own, which the later steps may inherit.
        on = {switch: at for switch, at in on.items() if switch not in _SWITCHES[:2]}
        on |= {switch: 0 for switch in _SWITCHES[:2] if switch in upper(title)}
    method = _method(name, "LAPLACIAN" in on, "INTERACTION" in on)
    unsupported = [control.source.unsupported(on[s], s) for s in _SWITCHES[3:] if s in on]
    if records and method is None and name not in _NOT_LIKELIHOODS:
        what = "FO with INTERACTION" if name in ("0", "ZERO") else f"METHOD={name}"
        unsupported.append(records[-1].unsupported(what))
    if records and (simulation := control.first("SIMULATION")):
        unsupported.append(simulation.unsupported("Estimation from data that NONMEM simulates"))
    reason = _NOT_LIKELIHOODS.get(name)
    sampled = name in _SAMPLING or method is None
    return Estimation(
        name=(name if sampled or method is None else method.value) if records else None,
        method=method if records else Method.LAPLACE_INTERACTION,
        form=form,
        evaluates_only=evaluations == "0" and steps <= 1 and not sampled,
        two_pi="LNTWOPI" in on,
        incomparable=f"{reason}. Add $ESTIMATION METHOD=IMP EONLY=1 after it." if reason else "",
        unsupported=tuple(unsupported),
    )


def _form(word: str, form: Form) -> Form:
    if abbreviates(word, "LIKELIHOOD"):
        return Form.LIKELIHOOD
    if abbreviates(word, "-2LLIKELIHOOD", "-2LOGLIKELIHOOD"):
        return Form.MINUS_2_LOG_LIKELIHOOD
    return Form.PREDICTION if abbreviates(word, "PREDICTION") else form


def _method(name: str, laplace: bool, interaction: bool) -> Method | None:
    if name in _SAMPLING:
        return Method.EXACT
    if name == "1" or abbreviates(name, "CONDITIONAL"):
        return _CLASSIC[laplace, interaction]
    if name == "0" or abbreviates(name, "ZERO"):
        # LAPLACE implies the conditional method. FO with interaction is another objective.
        return _CLASSIC[True, interaction] if laplace else None if interaction else Method.FO
    return None
