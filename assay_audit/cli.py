"""The command line. Commands import what they need, so that `--help` is instant."""

import gc
import io
import os
import shlex
import signal
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from assay_audit.core.errors import InputError
from assay_audit.core.version import __version__

if TYPE_CHECKING:
    from assay_audit.result import Result
    from assay_audit.runs.overview import Runs

type Command = Callable[..., Any]
type Decorator = Callable[[Command], Command]
BAD_INPUT, INTERRUPTED, TERMINATED = 2, 130, 143
PATH = click.Path(path_type=Path, readable=False)


def _say(text: str, *, err: bool = False) -> None:
    """Names and cells may hold characters that a terminal would obey."""
    click.echo("".join(c if c.isprintable() or c == "\n" else "?" for c in text), err=err)


class _Terminated(BaseException):
    """SIGTERM, as an exception, so that unfinished outputs are removed on the way out."""


def _terminate(*_: object) -> None:
    raise _Terminated


@contextmanager
def _failures_worded() -> Iterator[None]:
    """Turn every failure into one message, and an exit status that no verdict has."""
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except click.ClickException, click.exceptions.Exit:
        raise
    except KeyboardInterrupt:
        message, status = "Interrupted.", INTERRUPTED
    except _Terminated:
        message, status = "Terminated.", TERMINATED
    except InputError as error:
        message, status = f"Error: {error}", BAD_INPUT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        message, status = "Error: the output was closed before its end.", BAD_INPUT
    except MemoryError:
        message, status = "Error: out of memory.\nSplit the input, or use --where.", BAD_INPUT
    except OSError as error:
        message, status = f"Error: {error}.\nCheck the disk and its permissions.", BAD_INPUT
    except Exception as error:
        if os.environ.get("ASSAY_AUDIT_DEBUG"):
            raise
        status = BAD_INPUT
        message = (
            f"Error: assay-audit failed on this input, and has no verdict ({error!r:.300}).\n"
            "This is its own fault. ASSAY_AUDIT_DEBUG=1 shows the traceback for a bug report."
        )
    else:
        return
    _say(message, err=True)
    raise click.exceptions.Exit(status)


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Of an option that takes one value and is given two, click would keep the last."""
        _, _, order = self.make_parser(ctx).parse_args([*args])
        for option, times in Counter(order).items():
            if (
                times > 1
                and isinstance(option, click.Option)
                and not (option.multiple or option.is_flag)
            ):
                raise click.UsageError(f"{option.opts[0]} is given twice. Give it once.", ctx)
        return super().parse_args(ctx, args)


class _Program(click.Group):
    command_class = _Command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["command"] = shlex.join(["assay-audit", *args])
        with _failures_worded():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _failures_worded():
            return super().invoke(ctx)


@click.group(cls=_Program, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="assay-audit")
def main() -> None:
    """Check data below the limit of quantification (BQL), and audit a fit's likelihood.

    Exit status: 0 pass, 1 fail, 2 bad input, 3 incomplete.
    """


def run() -> None:
    """The program, with the settings that only a whole process may choose."""
    # Collecting garbage during imports and at the exit would take a fifth of a small run.
    gc.set_threshold(200_000)
    # NumPy can then use again the memory that Arrow has freed.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    signal.signal(signal.SIGTERM, _terminate)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console may lack a character, such as µ or −.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        main(prog_name="assay-audit")
    finally:
        gc.freeze()


def _pairs(_: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    pairs: dict[str, list[str]] = {}
    for each in given:
        name, equals, value = each.partition("=")
        if not (name and equals):
            raise click.BadParameter(f"write {option.metavar}, not {each!r}.")
        name = name.strip() if option.name == "where" else name.strip().lower()
        pairs.setdefault(name, []).append(value)
    return {k: v if len(v) > 1 or option.name == "where" else v[0] for k, v in pairs.items()}


def _options(
    *options: Decorator,
) -> Decorator:
    def apply(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def _file(name: str, text: str, metavar: str = "FILE") -> Decorator:
    return click.option(name, type=PATH, metavar=metavar, help=text)


def _pair(name: str, metavar: str, text: str) -> Decorator:
    return click.option(name, metavar=metavar, multiple=True, callback=_pairs, help=text)


def _choice(name: str, choices: str, text: str) -> Decorator:
    return click.option(name, type=click.Choice(choices.split(), case_sensitive=False), help=text)


_reading = _options(
    _pair("--map", "ROLE=NAME", "The column that plays a role, such as value=CONC. Repeatable."),
    _pair("--where", "NAME=VALUE", "Look only at these records. Repeatable."),
    click.option("--unit", metavar="UNIT", help="The unit of a file that has none."),
    _choice("--scale", "linear log log10", "The scale of the value column."),
    click.option("--sheet", metavar="NAME", help="The sheet with the data."),
    _choice("--decimal", "point comma", "The decimal mark, where 1,177 leaves it open."),
    _choice("--date-order", "dmy mdy", "The order in dates such as 03/04/2025."),
)
_checking = _options(
    _file("--limits", "The table of intended limits."),
    click.option("--limits-sheet", metavar="NAME", help="The sheet with the limits."),
    click.option("--lloq", metavar="LIMIT", help='One limit for all: "0.05 ng/mL", or none.'),
    _reading,
    click.option(
        "--source",
        type=PATH,
        metavar="FILE",
        multiple=True,
        help="The laboratory's own results. Repeatable.",
    ),
    click.option("--key", metavar="NAME", multiple=True, help="Joins the source. Repeatable."),
    click.option(
        "--method",
        "bql_method",
        type=click.Choice(["M1", "M2", "M3", "M4", "M5", "M6", "M7", "M7+"], case_sensitive=False),
        metavar="NAME",
        help="The planned BQL method: M1 to M7, or M7+.",
    ),
    _file("--config", "Settings and waivers, in TOML."),
    _file("--report", "Write the HTML report.", "FILE.html"),
    _file("--json", "Write the JSON; - prints it, and nothing else."),
    _file("--records", "Write one row per record.", "FILE.csv"),
    _file("--summary", "Write the BQL tables and methods paragraph; .csv too.", "FILE.docx"),
    _file("--junit", "Write the rules as JUnit XML."),
    _file("--baseline", "Compare the findings with an earlier --json.", "OLD.json"),
    _choice("--fail-on", "error warning", "The lightest finding that exits 1. [default: error]"),
)


def _set(options: dict[str, Any]) -> dict[str, Any]:
    """The options that were given, so that the others do not override the config."""
    return {name: value for name, value in options.items() if value not in (None, (), {})}


def _run(function: Callable[..., Result | Runs], target: object, options: dict[str, Any]) -> None:
    from assay_audit.core.provenance import command_line
    from assay_audit.core.runs import Overview
    from assay_audit.report.console import console, progress_bar
    from assay_audit.report.terminal import print_overview, print_summary

    context = click.get_current_context()
    context.call_on_close(partial(command_line.reset, command_line.set(context.meta["command"])))
    only_json = str(options["json"]) == "-" and options.pop("json")
    with progress_bar():
        result = function(target, **_set(options))
    if only_json:
        click.echo(result.to_json().encode(), nl=False)
    elif isinstance(result, Overview):
        print_overview(result, console())
    else:
        print_summary(result, console())
    context.exit(result.exit_status)


@main.command()
@click.argument("data", nargs=-1, type=PATH)
@_checking
def check(data: tuple[Path, ...], **options: Any) -> None:
    """Check data against their intended limits.

    DATA is CSV or other delimited text, xlsx, SAS XPT or sas7bdat, Dataset-JSON, Parquet or rds.
    Several files give one result, with the checks across them.
    """
    from assay_audit import api

    _run(api.check, data, options)


@main.command()
@click.argument("fit", nargs=-1, required=True, type=PATH)
@_checking
@_file("--data", "The data, where FIT does not hold or name them.")
@_choice("--residual", "normal lognormal", "The observation model, where FIT does not hold it.")
@click.option("--sd", type=float, metavar="NUMBER", help="The residual SD, likewise.")
@_file("--model", "A model in nlmixr2's syntax, with the final estimates.")
@click.option("--sample", type=int, metavar="N", help="Records to work step by step. [default: 12]")
@click.option("--seed", type=int, metavar="S", help="Seeds the sample. [default: 0]")
@click.option("--by", metavar="NAME", multiple=True, help="A grouping for diagnostics. Repeatable.")
@click.option("--before-run", is_flag=True, default=None, help="Audit data and code alone.")
@click.option("--exact", is_flag=True, default=None, help="Add the exact marginal likelihood.")
@click.option("--impact", is_flag=True, default=None, help="Add the corrected estimates.")
@click.option("--sensitivity", is_flag=True, default=None, help="Refit under each BQL method.")
def audit(fit: tuple[Path, ...], **options: Any) -> None:
    """Check a fit's data, then its likelihood.

    FIT is a table with a prediction and a log-likelihood per record, a NONMEM control stream, a
    Monolix project, a folder exported from nlmixr2, CmdStan or ArviZ draws with --data, or a
    table of subject log-likelihoods with --data and --model.

    Several runs, or a folder of them, give one result. --report then writes an index.
    """
    from assay_audit import auditing

    _run(auditing.audit, fit if len(fit) > 1 else fit[0], options)


@main.command()
@click.argument("path", metavar="INPUT", type=PATH)
@click.option("--into", type=PATH, required=True, metavar="DIR", help="Where to write the copies.")
@_checking
@_file("--data", "The data, where INPUT does not hold or name them.")
@_file("--model", "The model, where INPUT does not hold or name it.")
def fix(path: Path, **options: Any) -> None:
    """Write corrected copies of data and code, and audit them.

    INPUT is a data file, a NONMEM control stream, a Monolix project or a folder exported from
    nlmixr2. With --method, a NONMEM run is converted to that BQL method. No input is changed.
    """
    from assay_audit import fixing

    _run(fixing.fix, path, options)


@main.command()
@click.option("--residual", type=click.Choice(["normal", "lognormal"]), required=True)
@click.option(
    "--prediction", required=True, metavar="C", help="The mean; the median, if lognormal."
)
@click.option(
    "--sd", metavar="NUMBER", help="The SD, or its additive part; of log Y, if lognormal."
)
@click.option("--proportional-sd", type=float, help="The part proportional to the prediction.")
@_choice("--combine", "variances sds", "What adds up in a combined error. [default: variances]")
@click.option("--value", multiple=True, metavar="C", help="A quantified result. Repeatable.")
@click.option("--bql", multiple=True, metavar="C", help="A result below this limit. Repeatable.")
@click.option("--above", multiple=True, metavar="C", help="A result above this limit. Repeatable.")
@click.option("--between", multiple=True, nargs=2, metavar="C C", help="A result in an interval.")
@click.option("--floor", metavar="C", help="Truncate the distribution below, as M4 does at 0.")
@click.option("--ceiling", metavar="C", help="Truncate it above.")
@_file("--json", "Write the JSON; - prints it, and nothing else.")
def calc(json: Path | None, **options: Any) -> None:
    """Work a few records by hand.

    Each C is a concentration, such as "0.4 mg/L". Bare numbers share one unit.
    """
    from json import dumps

    from assay_audit.calculation import as_text, calculate
    from assay_audit.core.files import write_together

    result = calculate(**_set(options))
    content = dumps(result, indent=2) + "\n"
    if json and str(json) != "-":
        write_together({json: content.encode()})
    click.echo(content if str(json) == "-" else as_text(result), nl=False)


@main.command()
@click.argument("data", nargs=-1, required=True, type=PATH)
@click.option("--into", type=PATH, default=".", metavar="DIR", help="Where to write. [default: .]")
@_reading
def init(data: tuple[Path, ...], into: Path, **options: Any) -> None:
    """Draft assay-audit.toml and limits.csv, for a person to confirm.

    DATA is one or more data files, or a run.
    """
    from assay_audit.drafting import draft

    config, limits, lacking, command = draft(data, into, **_set(options))
    empty = (
        f" {lacking} of them the data do not show: fill in lloq, or write none." if lacking else ""
    )
    _say(
        f"Wrote {config} and {limits}.\n\n"
        f"1. Compare the limits in {limits} with the laboratory's report.{empty}\n"
        "2. In each row, put that report's name in the place of UNCONFIRMED.\n"
        f"3. Run: assay-audit {command} --config {shlex.quote(str(config))}"
    )


@main.command()
@click.argument("rule", required=False)
def explain(rule: str | None) -> None:
    """Say what a rule checks, why it matters, and how to mend it."""
    from assay_audit.report import explanations

    click.echo(explanations.explain(rule))


@main.command()
@click.argument("folder", metavar="[DIR]", type=PATH, default="assay-audit-demo")
def demo(folder: Path) -> None:
    """Write a small study with planted faults into DIR, and audit it."""
    from assay_audit.demo import PLANTED, audited
    from assay_audit.report.console import console
    from assay_audit.report.terminal import print_summary

    outputs = {"report": "report.html", "json": "result.json", "records": "records.csv"}
    result = audited(folder, **{name: folder / file for name, file in outputs.items()})
    print_summary(result, console())
    planted = "".join(f"  - {each}\n" for each in PLANTED)
    _say(f"\nThese faults were planted:\n{planted}The report is {folder / 'report.html'}")
