"""$MIX: how many subpopulations there are, and the share of each."""

from assay_audit.estimation.problem import Mixture
from assay_audit.fits.nonmem.control.expressions import Translator
from assay_audit.fits.nonmem.control.statements import read_code
from assay_audit.fits.nonmem.control.stream import Control
from assay_audit.model import flow
from assay_audit.model.model import ZERO, Model

_MOST_SUBPOPULATIONS = 100


def read_mixture(control: Control, translator: Translator) -> tuple[Mixture | None, set[str]]:
    """With the names that its code reads and does not set. None if NSPOP is no constant."""
    statements = read_code(control.all("MIX"), translator).statements
    counts = {
        flow.constant(x.expression) for x, _ in flow.assignments(statements) if x.name == "NSPOP"
    }
    if len(counts) != 1 or not 1 <= (count := counts.pop()) <= _MOST_SUBPOPULATIONS:
        return None, set()
    links = flow.sources(statements)
    array = "MIXP" if "MIXP(1)" in links else "P"
    shares = tuple(f"{array}({at + 1})" for at in range(int(count)))
    model = Model(ZERO, observation=tuple(statements))
    return Mixture("MIXNUM", model, shares), flow.reachable(links, shares) - links.keys()
