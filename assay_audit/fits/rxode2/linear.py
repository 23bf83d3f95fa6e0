"""`linCmt()`: one to three compartments, whose form follows from the parameters' names."""

from collections.abc import Iterable

from assay_audit.fits.declared.system import System
from assay_audit.fits.declared.tree import Node
from assay_audit.model.compartments import Disposition, from_clearances, from_exponents, return_rate
from assay_audit.model.syntax import Expression, Name

_VOLUMES = "v vc v1 v2 v3 v4 vp vp1 vp2 vt vt1 vt2"
_CLEARANCES = "cl cl1 q q1 q2 q3 q4 cld cld1 cld2 cl2 cl3 cl4"
_RATES = (("k12", "k21"), ("k13", "k31"))


def add_linear_system(system: System, variables: Iterable[str], node: Node) -> Expression:
    """Add the compartments, and return the central concentration."""
    known: dict[str, Expression] = {name.lower(): Name(name) for name in variables}
    try:
        volume, (elimination, exchanges) = _disposition(known)
    except LookupError, ValueError:
        raise node.unsupported("This set of parameters for linCmt()") from None
    if "ka" in known:
        system.compartment("depot")
    system.compartment("central")
    if "ka" in known:
        system.flow("depot", "central", known["ka"] * Name("depot"))
    system.flow("central", None, elimination * Name("central"))
    for number, (outward, back) in enumerate(exchanges, 1):
        system.exchange("central", f"peripheral{number}", outward, back)
    if len(exchanges) > 1 or "cl" not in known:
        system.doubt("the parameters of linCmt()", node)
    return Name("central") / volume


def _disposition(known: dict[str, Expression]) -> tuple[Expression, Disposition]:
    """The central volume, and the rate constants."""

    def present(names: str) -> list[Expression]:
        return [known[name] for name in names.split() if name in known]

    volumes = present(_VOLUMES)
    if present("cl cl1"):
        clearance, *flows = present(_CLEARANCES)
        volume, *outer = volumes
        if "vss" in known and not outer:
            outer = [known["vss"] - volume]
        return volume, from_clearances(clearance, volume, zip(flows, outer, strict=True))
    if rates := present("k ke kel k10"):
        exchanges = [(known[a], known[b]) for a, b in _RATES if a in known]
        return volumes[0], Disposition(rates[0], exchanges)
    alpha = known["alpha"]
    if "gamma" in known:
        raise ValueError
    if "beta" not in known:
        return volumes[0] if volumes else 1 / known["a"], from_exponents([alpha], [])
    if not present("k21 aob"):
        known, volumes = {**known, "aob": known["a"] / known["b"]}, [1 / (known["a"] + known["b"])]
    back = known.get("k21") or return_rate(alpha, known["beta"], known["aob"])
    return volumes[0], from_exponents([alpha, known["beta"]], [back])
