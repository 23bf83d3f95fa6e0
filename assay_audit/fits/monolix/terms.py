"""The words of a project and its models. Those with a meaning come from the code that gives it."""

from collections.abc import Iterable

from assay_audit.core.wording import quoted
from assay_audit.fits.coverage import Terms, function_names
from assay_audit.fits.declared.tree import Node, Unsupported
from assay_audit.fits.monolix import dataset, equations, population, structure
from assay_audit.fits.monolix.document import options
from assay_audit.fits.monolix.project import Project

HEADINGS = Terms(
    "Headings under `<MODEL>`",
    implemented="COVARIATE INDIVIDUAL LONGITUDINAL INPUT PK EQUATION DEFINITION OUTPUT",
    harmless="DESCRIPTION POPULATION",
    unsupported="OBSERVATION",
    note="`POPULATION` holds priors, which are no part of the printed likelihood.",
)
COLUMNS = Terms(
    "Options of a column",
    implemented="use name type ytype yname nbdoses",
    note=f"""The uses are {", ".join(f"`{x}`" for x in (*dataset.USES, *dataset.OTHER_USES) if x)}.
A filter on the data set is unsupported.""",
)
OBSERVATIONS = Terms(
    "Options of an observation model",
    implemented="distribution prediction errormodel min max",
    harmless="type",
    unsupported="autocorrcoef",
    note=f"""The error models are {", ".join(f"`{x}`" for x in population.ERROR_MODELS)}. Counts,
categories and events are unsupported.""",
)
ALL = (
    HEADINGS,
    COLUMNS,
    Terms("Options of an individual parameter", " ".join(sorted(population.INDIVIDUAL_OPTIONS))),
    OBSERVATIONS,
    Terms("Macros", " ".join(structure.MACROS), harmless=" ".join(structure.SOLVER_SETTINGS)),
    Terms(
        "Functions and keywords",
        f"{function_names(equations.FUNCTIONS)} t t_0 ddt_ {' '.join(equations.DOSE_FACTS)}",
        unsupported="delay bsmm",
    ),
)


def require_known(project: Project) -> None:
    for part in project.document.parts:
        for heading in (part.subsection, part.label) if part.section == "MODEL" else ():
            if heading and heading not in HEADINGS.accepted and part.text.strip():
                raise Unsupported(f"The heading {heading} is not supported ({part.place}).")
    for given in project.content.values():
        _require(given.items(), COLUMNS)
    for output in project.outputs:
        if output.definition and output.continuous:
            _require(options(output.definition).items(), OBSERVATIONS)


def _require(given: Iterable[tuple[str, Node]], terms: Terms) -> None:
    for name, node in given:
        if name not in (*terms.accepted, *terms.refused):
            raise node.unsupported(f"The option {quoted(name)}")
