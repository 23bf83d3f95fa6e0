"""Evidence to findings. Importing a rule module registers its rules.

A rule about a fit imports its analysis when it runs, so that `check` loads no model engine.
"""

from assay_audit.rules import causes, code, data, diagnostics, limits, methods, population, reading
from assay_audit.rules.rule import RULES

__all__ = [
    "RULES",
    "causes",
    "code",
    "data",
    "diagnostics",
    "limits",
    "methods",
    "population",
    "reading",
]
