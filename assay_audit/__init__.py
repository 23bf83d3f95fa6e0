"""Check censored concentration data, and audit the likelihood that a fit gave them."""

from importlib import import_module
from typing import TYPE_CHECKING

from assay_audit.core.version import __version__

if TYPE_CHECKING:
    from assay_audit.api import check
    from assay_audit.auditing import audit
    from assay_audit.core.errors import InputError
    from assay_audit.data.schemas import limits_schema, records_schema
    from assay_audit.estimation.marginal import marginal
    from assay_audit.fixing import fix
    from assay_audit.likelihood import contributions, residual_sd
    from assay_audit.result import Result
    from assay_audit.runs.overview import Runs

__all__ = [
    "InputError",
    "Result",
    "Runs",
    "__version__",
    "audit",
    "check",
    "contributions",
    "fix",
    "limits_schema",
    "marginal",
    "records_schema",
    "residual_sd",
]

# Each is imported on first use, so that `assay-audit --help` loads no pandas.
_MODULES = {
    "InputError": "core.errors",
    "Result": "result",
    "Runs": "runs.overview",
    "audit": "auditing",
    "check": "api",
    "contributions": "likelihood",
    "fix": "fixing",
    "limits_schema": "data.schemas",
    "marginal": "estimation.marginal",
    "records_schema": "data.schemas",
    "residual_sd": "likelihood",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
