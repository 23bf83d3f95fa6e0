"""The code without its compartments, to be evaluated at chosen amounts, etas and parameters."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from assay_audit.core.arrays import Bools, Floats
from assay_audit.fits.nonmem.assembly import Coded
from assay_audit.fits.nonmem.probing.sites import CDFS, LOGS, Sites
from assay_audit.model import flow
from assay_audit.model.events import Events
from assay_audit.model.model import Form, Model
from assay_audit.model.parameters import BlockMatrix, Parameters
from assay_audit.model.syntax import Assign, Call, Function, Name, call
from assay_audit.model.trace import Step, Trace, trace

Changes = Mapping[str, Floats]
"""Columns that take the place of the data's."""

GAIN, SHIFT, NUDGED = "gain of z", "shift of z", "nudged logarithm"
"""Columns that reach into the code: a CDF gets GAIN * z + SHIFT, and one logarithm gets 1 more."""

_SETTINGS = 4
_FIRST_WITH_OTHER_PARAMETERS = 2


@dataclass(frozen=True, eq=False)
class Setting:
    parameters: Parameters
    etas: Floats
    amounts: Changes


@dataclass(frozen=True, eq=False)
class Seen:
    """The code's values at some settings. Arrays are (settings, rows)."""

    traces: list[Trace]
    paths: Seen | None = None
    """Another run, which shows better what feeds the response."""

    @cached_property
    def steps(self) -> list[dict[str, Step]]:
        return [{step.statement.name: step for step in each.steps} for each in self.traces]

    @cached_property
    def response(self) -> Floats:
        return np.array([each.response for each in self.traces])

    @cached_property
    def sd(self) -> Floats:
        return np.array([each.sd for each in self.traces])

    @cached_property
    def predicts(self) -> Bools:
        """The rows whose response is a prediction."""
        return np.asarray(self.traces[0].form == Form.PREDICTION)

    @cached_property
    def likelihood(self) -> Floats:
        """Of the rows whose response is no prediction."""
        logged = self.traces[0].form == Form.MINUS_2_LOG_LIKELIHOOD
        return np.where(logged, np.exp(-self.response / 2), self.response)

    @cached_property
    def minus2ll(self) -> Floats:
        logged = self.traces[0].form == Form.MINUS_2_LOG_LIKELIHOOD
        return np.where(logged, self.response, -2 * np.log(self.response))

    def value(self, site: str) -> Floats:
        absent = np.full(self.response.shape[1], np.nan)
        return np.array([each[site].value if site in each else absent for each in self.steps])

    def feeds(self, site: str) -> Bools:
        step = (self.paths or self).steps[0].get(site)
        return step.feeds if step else np.zeros(self.response.shape[1], bool)


def same(first: Floats, second: Floats | float, tolerance: float = 1e-7) -> Bools:
    """The rows on which two values agree at every setting."""
    close = np.isclose(first, second, rtol=tolerance, atol=1e-12)
    return np.asarray(np.atleast_2d(close).all(axis=0))


class Bench:
    """Settings differ in amounts and etas, and the later ones in the parameters too.

    Their amounts are near `typical` on every row, so that a record before the first dose shows
    as much of the code as any other.
    """

    def __init__(
        self, coded: Coded, parameters: Parameters, events: Events, typical: Mapping[str, float]
    ) -> None:
        self.coded, self.parameters, self.typical = coded, parameters, typical
        self.sites = Sites(coded.model, coded.translator.span)
        self.logs = [site.name for site in self.sites.late if site.function in LOGS]
        rows = len(events)
        fixed = {GAIN: 1.0, SHIFT: 0.0, NUDGED: -1.0} | {
            s.passed: 0.0 for s in coded.model.switches
        }
        columns = {
            **events.columns,
            **{name: np.full(rows, value) for name, value in fixed.items()},
        }
        self.events = Events(events.subject, events.time, columns)
        model = self.sites.model
        observation = flow.rewritten((*model.dynamics, *model.observation), self._reachable)
        self._model = Model(
            model.response,
            flow.rewritten(model.setup, self._reachable),
            (),
            observation,
            form=model.form,
            time=model.time,
        )
        generator = np.random.default_rng(0)
        self.settings = [self._setting(each, generator) for each in range(_SETTINGS)]

    def _reachable(self, statement: Assign) -> Assign:
        match value := statement.expression:
            case Call(function, (z,)) if function in CDFS:
                value = call(function, z * Name(GAIN) + Name(SHIFT))
            case _ if statement.name in self.logs:
                value += call(Function.EQUAL, Name(NUDGED), self.logs.index(statement.name))
        return replace(statement, expression=value)

    def _setting(self, number: int, generator: np.random.Generator) -> Setting:
        parameters, rows = self.parameters, len(self.events)
        if number >= _FIRST_WITH_OTHER_PARAMETERS:
            parameters = _moved(parameters, generator)
        spread = 0.3 * np.sqrt(np.diag(parameters.omega.matrix).clip(0, 1))
        etas = spread * generator.standard_normal((int(self.events.subject[-1]) + 1, len(spread)))
        amounts = {
            name: size * generator.lognormal(0, 0.3, rows) for name, size in self.typical.items()
        }
        for name in self.coded.unknowns:
            amounts[name] = np.ones(rows) if name == "MIXEST" else generator.uniform(0.5, 1, rows)
        return Setting(parameters, etas, amounts)

    def run(
        self, changes: Changes, settings: Iterable[Setting] = (), names: Iterable[str] = ()
    ) -> Seen:
        """At the given settings, else at all of the bench's own."""
        return Seen([self._trace(changes, each, names) for each in settings or self.settings])

    def _trace(self, changes: Changes, setting: Setting, names: Iterable[str]) -> Trace:
        events = self.events.with_columns({**setting.amounts, **changes})
        found = trace(self._model, setting.parameters, events, setting.etas, names)
        # Many traces are kept, and a view would keep every intermediate value with it.
        return replace(
            found,
            response=found.response.copy(),
            sd=found.sd.copy(),
            steps=tuple(s for s in found.steps if s.statement.name in self.sites.by_name),
            cdfs=tuple(replace(cdf, slope=cdf.slope.copy()) for cdf in found.cdfs),
        )

    def run_once(self, changes: Changes, names: Iterable[str] = ()) -> Seen:
        return self.run(changes, self.settings[:1], names)

    @cached_property
    def links(self) -> flow.Links:
        return flow.sources((*self._model.setup, *self._model.observation))

    @cached_property
    def values_from(self) -> flow.Links:
        return flow.sources(
            (*self._model.setup, *self._model.observation), through_conditions=False
        )

    def can_show(self, name: str) -> bool:
        """False for a variable that only serves tables, and needs what the likelihood does not."""
        inputs = flow.reachable(self.links, [name]) - self.links.keys()
        return inputs <= {
            *self.coded.inputs,
            *self.events.columns,
            *self.typical,
            *self._parameter_names,
        }

    @cached_property
    def _parameter_names(self) -> list[str]:
        given = self.parameters
        return [*(each.name for each in given.theta), *given.omega.names, *given.sigma.names]

    @cached_property
    def is_discrete(self) -> bool:
        """Counts or categories alone, which hold no normal distribution to be found."""
        cdfs = (x.name for x in self.sites.by_name.values() if x.function in CDFS)
        has_normal = not self.upstream.isdisjoint([*cdfs, *self.parameters.sigma.names])
        return not has_normal and not (self.events.columns["DV"] % 1).any()

    @cached_property
    def deciding(self) -> set[str]:
        """The names that decide which statements give the response."""
        conditions = (
            condition
            for each, under in flow.assignments(self._model.observation)
            if each.name in self.upstream
            for condition in under
        )
        return flow.reachable(self.links, flow.names_in(self._model.form, *conditions))

    @cached_property
    def upstream(self) -> set[str]:
        return flow.reachable(self.links, flow.names_in(self._model.form, self._model.response))


def _moved(parameters: Parameters, generator: np.random.Generator) -> Parameters:
    """So that no two variables agree by chance. Fixed values stay: one may be a limit."""

    def factor() -> float:
        return generator.uniform(0.9, 0.97)

    theta = []
    for each in parameters.theta:
        value = each.value * factor()
        value = value if each.lower < value < each.upper else each.value / factor()
        inside = each.lower < value < each.upper
        theta.append(replace(each, value=value) if inside and not each.fixed else each)
    blocks = parameters.sigma.blocks
    sigma = (b if b.fixed else replace(b, covariance=b.covariance * factor()) for b in blocks)
    return replace(parameters, theta=tuple(theta), sigma=BlockMatrix(tuple(sigma)))
