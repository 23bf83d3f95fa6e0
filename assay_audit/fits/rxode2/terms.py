"""The words of the model language, from the code that gives them a meaning."""

from assay_audit.fits.coverage import Terms, function_names
from assay_audit.fits.rxode2 import errors, events, functions, model_block

ALL = (
    Terms(
        "Statements",
        f"d/dt if else while mtime {' '.join(model_block.MODIFIERS)} cmt locf",
        harmless="param params printf print",
        unsupported="nocb linear midpoint df/dy break dvid levels",
    ),
    Terms(
        "Functions and constants",
        f"{function_names(functions.FUNCTIONS)} linCmt transit {' '.join(model_block.DOSE_FACTS)}"
        f" {' '.join(functions.CONSTANTS)}",
        unsupported="mix lag lead diff first last rnorm rxnorm",
    ),
    Terms("Error models", " ".join(errors.TERMS), unsupported="ll dt dcauchy dpois dbinom ar"),
    Terms(
        "Data items",
        " ".join(events.NAMES.values()),
        note="`EVID` may be 0 to 4 or 7, and `SS` 0 to 2. A negative `CMT` is unsupported.",
    ),
)
