"""$ESTIMATION: the method whose objective NONMEM prints last."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from assay_audit.estimation.problem import Method
from assay_audit.fits.nonmem.control.refusals import named_options
from assay_audit.fits.nonmem.control.stream import Control, Record, abbreviates
from assay_audit.fits.nonmem.control.text import upper
from assay_audit.model.model import Form

_SAMPLING = ("IMP", "IMPMAP", "DIRECT")
_NOT_LIKELIHOODS = {
    "SAEM": "SAEM's objective is no marginal likelihood",
    "BAYES": "The objective of a Bayesian analysis is no marginal likelihood",
    "NUTS": "The objective of a Bayesian analysis is no marginal likelihood",
    "ITS": "The objective of the iterative two-stage method is not defined at its final estimates",
}
_METHODS = (*_SAMPLING, *_NOT_LIKELIHOODS, "ZERO", "CONDITIONAL", "HYBRID", "CHAIN")
_CLASSIC = {
    (False, False): Method.FOCE,
    (False, True): Method.FOCEI,
    (True, False): Method.LAPLACE,
    (True, True): Method.LAPLACE_INTERACTION,
}
_SWITCHES = ("INTERACTION", "LAPLACIAN", "LNTWOPI", "CENTERING", "FO", "STIELTJES", "PRIORC")
_SYNONYMS = {"LAPLACE": "LAPLACIAN", "NOLAPLACE": "NOLAPLACIAN", "MAXEVALUATIONS=": "MAXEVALS="}
_FORMS = {
    "PREDICTION": Form.PREDICTION,
    "LIKELIHOOD": Form.LIKELIHOOD,
    "-2LOGLIKELIHOOD": Form.MINUS_2_LOG_LIKELIHOOD,
    "-2LLIKELIHOOD": Form.MINUS_2_LOG_LIKELIHOOD,
}


@dataclass(frozen=True)
class Estimation:
    name: str | None
    """None where nothing is estimated."""
    method: Method | None
    form: Form
    evaluates_only: bool
    """No step moves the initial estimates."""
    has_em_step: bool
    """Such a step may move a fixed variance."""
    two_pi: bool
    uses_prior: bool
    incomparable: str
    unsupported: tuple[str, ...]


@dataclass
class _Settings:
    """The options as they stand, which hold from one $ESTIMATION to the next."""

    values: dict[str, str] = field(default_factory=lambda: {"METHOD": "ZERO"})
    places: dict[str, int] = field(default_factory=dict)
    """Of the options that were given and not turned off again."""
    form: Form = Form.PREDICTION

    def take(self, record: Record) -> None:
        for written, option in named_options(record):
            word = _SYNONYMS.get(written, written)
            if word.endswith("="):
                value = option.value or record.value(upper(option.key)) or ""
                self.values[word[:-1]] = _method_name(value) if word == "METHOD=" else value
            if word in _SWITCHES or word.removeprefix("NO") in _SWITCHES:
                self.places.pop(word[2:] if word.startswith("NO") else f"NO{word}", None)
            self.places[word.rstrip("=")] = option.place
            self.form = _FORMS.get(word, self.form)


def _method_name(written: str) -> str:
    word = {"0": "ZERO", "1": "CONDITIONAL"}.get(written, upper(written))
    return next((name for name in _METHODS if abbreviates(word, name)), word)


def steps_of(control: Control) -> list[Record]:
    return [record for record in control.all("ESTIMATION") if not record.find("OMITTED")]


def read_estimation(control: Control, title: str = "") -> Estimation:
    """`title` is NONMEM's name of the last step."""
    steps, settings, history = steps_of(control), _Settings(), []
    for record in steps:
        settings.take(record)
        history.append((settings.values["METHOD"], settings.values.get("MAXEVALS")))
    name, on = settings.values["METHOD"], set(settings.places)
    has_em_step = any(each in (*_SAMPLING, *_NOT_LIKELIHOODS) for each, _ in history)
    if has_em_step and re.search("Conditional|First Order", title):
        # The sampling methods set options of their own, which the later steps may inherit.
        on = on - {*_SWITCHES[:2]} | {each for each in _SWITCHES[:2] if each in upper(title)}
    laplace = "LAPLACIAN" in on or (name == "CONDITIONAL" and settings.values.get("ETADER") == "3")
    method = _method(name, laplace, "INTERACTION" in on)
    reason = _NOT_LIKELIHOODS.get(name)
    uses_prior = bool(control.all("PRIOR")) and settings.values.get("NOPRIOR") != "1"
    return Estimation(
        name=(name if name in _SAMPLING or method is None else method.value) if steps else None,
        method=method if steps else Method.LAPLACE_INTERACTION,
        form=settings.form,
        evaluates_only=bool(steps)
        and all(each in ("ZERO", "CONDITIONAL") and most == "0" for each, most in history),
        has_em_step=has_em_step,
        two_pi="LNTWOPI" in on,
        uses_prior=uses_prior,
        incomparable=f"{reason}. Add $ESTIMATION METHOD=IMP EONLY=1 after it." if reason else "",
        unsupported=tuple(_unsupported(control, settings, method, uses_prior)) if steps else (),
    )


def _method(name: str, laplace: bool, interaction: bool) -> Method | None:
    if name in _SAMPLING:
        return Method.EXACT
    if name == "CONDITIONAL" or (name == "ZERO" and laplace):  # LAPLACE implies the former.
        return _CLASSIC[laplace, interaction]
    return (Method.FO_INTERACTION if interaction else Method.FO) if name == "ZERO" else None


def _unsupported(
    control: Control, settings: _Settings, method: Method | None, uses_prior: bool
) -> Iterator[str]:
    name, places = settings.values["METHOD"], settings.places
    refused = {
        **{word: word for word in ("CENTERING", "FO", "STIELTJES")},
        "PRIORC": "PRIORC" * uses_prior,
        "FNLETA": "FNLETA=2" * (settings.values.get("FNLETA") == "2"),
        "NOINTERACTION": f"NOINTERACTION with METHOD={name}" * (name in _SAMPLING),
    }
    for word, feature in refused.items():
        if feature and word in places:
            yield control.source.unsupported(places[word], feature)
    if method is None and name not in _NOT_LIKELIHOODS:
        yield steps_of(control)[-1].unsupported(f"METHOD={name}")
    if simulation := control.first("SIMULATION"):
        yield simulation.unsupported("Estimation from data that NONMEM simulates")
