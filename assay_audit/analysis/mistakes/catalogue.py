"""Every known mistake. One that is added here is tried on records' and on subjects' values."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial

import numpy as np

from assay_audit.analysis.data.substitution import SUBSTITUTES
from assay_audit.analysis.mistakes.mistake import CENSORED, Mistake
from assay_audit.data.records import Records
from assay_audit.likelihood import Kind

_MOST_OTHER_LIMITS = 8
_measured = partial(Mistake, "substituted-density", kinds=dict.fromkeys(CENSORED, Kind.DENSITY))
_censored = partial(Mistake, "wrong-status", kinds={Kind.DENSITY: Kind.BELOW})

AT_LIMIT, AT_HALF, _AT_ROOT, _AT_ZERO = (
    _measured(f"as measured at {SUBSTITUTES[rule][1]}", share=SUBSTITUTES[rule][0])
    for rule in ("limit", "half-limit", "limit-over-sqrt2", "zero")
)
DROPPED = Mistake(
    "bql-dropped",
    "as nothing: they add no term to the likelihood",
    kinds=dict.fromkeys(CENSORED, Kind.DROPPED),
)
VARIANCE = Mistake("wrong-sd", "with the variance in the place of the SD", sd_power=2)
OTHER_TAIL = Mistake(
    "wrong-tail",
    "as the probability on the other side of the limit",
    kinds={Kind.BELOW: Kind.ABOVE, Kind.ABOVE: Kind.BELOW},
)
JACOBIAN = Mistake("jacobian-on-bql", "as a probability divided by the limit", per_limit=True)


def catalogue(
    records: Records, limits: Sequence[Mistake], dropped_before: Collection[str] = ()
) -> Iterator[Mistake]:
    """In the order of preference among those that fit alike. `limits` are the wrong limits.

    A limit that is far too high gives a probability of 1, just as leaving the record out does.
    Leaving out is preferred to the rules `dropped_before`.
    """
    yield from (AT_LIMIT, AT_HALF, _AT_ROOT, _AT_ZERO)
    yield _measured("as measured at the number in the value column", records.number.values.take)
    for divisor in (3, 4, 10):
        yield _measured(f"as measured at the limit over {divisor}", share=1 / divisor)
    yield from (each for each in limits if each.rule not in dropped_before)
    yield DROPPED
    yield from (each for each in limits if each.rule in dropped_before)
    yield from (VARIANCE, OTHER_TAIL, JACOBIAN)
    yield Mistake("wrong-sd", "with the square root of the SD", sd_power=0.5)
    yield Mistake("wrong-sd", "with an SD of 1", sd_power=0)
    yield Mistake("wrong-sd", "with an SD of zero", sd_factor=0)
    yield _censored("as censored at their limit", records.known_limit.take)
    yield _censored("as censored at their value")
    known = np.unique(records.known_limit[records.groups.first])
    for limit in known[np.isfinite(known)][::-1][:_MOST_OTHER_LIMITS]:
        how = f"as censored at {records.to_concentration(limit):.4g}, another assay's limit"
        yield _censored(how, partial(np.full_like, fill_value=limit, dtype=float))
    for power in (*range(1, 17), 20, 30):
        how = f"with 1e-{power} added to the probability"
        yield Mistake("probability-offset", how, added=10.0**-power)
