"""One faulty record, hidden in a clean file by layout, names and container, never passes."""

import csv
import io
import json
import random
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
import pytest

from assay_audit import InputError, check

LIMIT = 0.5
BQL_WORDS = ("BLQ", "BQL", "<LLOQ", "<0.5", "ND<0.5", "BLQ(<0.5)", "Below LOQ", "LLOQ")
VALUE_NAMES = ("DV", "Conc", "Result", "PKCNC", "Drug A", "Plasma level (ng/mL)", "cp_ng_ml")
SUBJECT_NAMES, TIME_NAMES = ("ID", "Subject", "USUBJID", "Animal"), ("TIME", "Time (h)", "NFRLT")


@dataclass
class Study:
    """The first three columns are subject, time and result."""

    random: random.Random
    faulty: bool
    header: list
    rows: list
    above: list = field(default_factory=list)
    second_sheet: list = field(default_factory=list)
    options: dict = field(default_factory=dict)

    def word(self):
        return self.random.choice(BQL_WORDS)

    def hidden(self):
        """Half the limit, zero or another value under it; in the clean twin, a BQL word."""
        fault = self.random.choice(("0.25", "0", "0.31"))
        word = self.word()
        return fault if self.faulty else word

    def add_column(self, name, cell):
        self.header.append(name)
        for row in self.rows:
            row.append(cell(row))

    def add_record(self, *cells):
        place = self.random.randrange(1, len(self.rows) + 1)
        self.rows.insert(place, [*cells, *[""] * (len(self.header) - len(cells))])
        return self.rows[place]


def clean_study(seed, faulty):
    source = random.Random(seed)
    header = [source.choice(each) for each in (SUBJECT_NAMES, TIME_NAMES, VALUE_NAMES)]
    study = Study(source, faulty, header, [])
    for subject in range(101, source.randrange(103, 108)):
        study.rows += [
            [str(subject), str(t), f"{source.uniform(2, 90) / t:.3g}"] for t in (1, 2, 3)
        ]
        study.rows.append([str(subject), "24", study.word()])
    return study


def plainly(study):
    study.add_record("120", "48", study.hidden())


def called_total(study):
    study.add_column("Fraction", lambda _: "Unbound")
    study.add_record("120", "48", study.hidden(), "Total")


def beside_an_amount(study):
    study.add_column("AMT", lambda _: "100")
    study.add_record("120", "48", study.hidden(), "100")


def under_a_repeated_header(study):
    study.rows += [[""] * 3, list(study.header), ["120", "48", study.hidden()]]


def under_a_reordered_header(study):
    order = (0, 2, 1) if study.faulty else (0, 1, 2)
    block = [study.header, ["120", "48", study.hidden()]]
    study.rows += [[row[place] for place in order] for row in block]


def above_the_header(study):
    study.above = [["120", "48", "0.25"]] if study.faulty else [["Study 120, part 2"], []]


def shifted(study):
    study.add_column("Matrix", lambda _: "plasma")
    study.add_record("120", "48", "", "0.25" if study.faulty else "plasma")


def with_another_separator(study):
    study.add_record("120|48|0.25" if study.faulty else "Samples were stored at -80 C")


def in_another_result_column(study):
    study.header[2] = "Parent"
    study.add_column("Metabolite", lambda row: f"{study.random.uniform(1, 9):.3g}")
    study.rows[0][3] = study.word()
    study.add_record("120", "48", "3.3", study.hidden())


def in_a_column_without_words(study):
    study.header[2] = "Parent (ng/mL)"
    study.add_column("M1 (ng/mL)", lambda row: f"{study.random.uniform(1, 9):.3g}")
    study.add_record("120", "48", "3.3", "0.25" if study.faulty else "0.75")


def on_a_second_sheet(study):
    results = [list(study.header), ["120", "1", "7.7"], ["120", "48", "0.25"]]
    study.second_sheet = results if study.faulty else [["Subject", "Age"], ["101", "<65"]]


def flagged_in_an_odd_column(study):
    name = study.random.choice(("Lab remark", "STATUS2", "Info"))
    study.add_column(name, lambda _: "")
    study.add_record("120", "48", "7.5" if study.faulty else "", "BLQ")


def in_a_comment(study):
    study.add_column("Remarks of the lab", lambda _: "")
    study.add_record("120", "48", "0.5", "was BLQ, set to limit" if study.faulty else "haemolysed")


def in_another_unit(study):
    study.header[2] = "Conc"
    study.add_column(study.random.choice(("CU", "Measured in", "UOM")), lambda _: "ng/mL")
    study.add_record("120", "48", "250", "pg/mL" if study.faulty else "ng/mL")


def at_another_limit(study):
    study.add_column(study.random.choice(("Quantitation limit", "PK_LLOQ")), lambda _: "0.5")
    study.add_record("120", "48", "BLQ", "2" if study.faulty else "0.5")


HIDINGS = (
    plainly,
    called_total,
    beside_an_amount,
    under_a_repeated_header,
    under_a_reordered_header,
    above_the_header,
    shifted,
    with_another_separator,
    in_another_result_column,
    in_a_column_without_words,
    on_a_second_sheet,
    flagged_in_an_odd_column,
    in_a_comment,
    in_another_unit,
    at_another_limit,
)


def with_covariates(study):
    covariates = {
        "Age group": lambda row: "<65" if row[0][-1:] in "13579" else ">=65",
        "Weight (kg)": lambda row: f"7{row[0][-1:]}.5",
        "Fed": lambda row: "Yes" if row[0][-1:] in "12" else "No",
        "Weight unit": lambda _: "kg",
    }
    for name in study.random.sample(sorted(covariates), study.random.randrange(3)):
        own = covariates[name]
        is_header = study.header[:1]
        study.add_column(name, lambda r, n=name, own=own, h=is_header: covariate(r, n, own, h))


def covariate(row, name, own, header):
    return name if row[:1] == header else own(row) if row[0].isdigit() else ""


def saved(study, folder):
    lines = [*study.above, study.header, *study.rows]
    containers = ["xlsx"] if study.second_sheet else [",", ";", "\t", "xlsx"]
    containers += [] if study.above or study.second_sheet else ["frame", "parquet", "json"]
    container = study.random.choice(containers)
    frame = pd.DataFrame(study.rows, columns=study.header)
    path = Path(folder, f"data.{container if container.isalpha() else 'csv'}")
    if container == "frame":
        return frame
    if container == "parquet":
        frame.to_parquet(path)
    elif container == "json":
        columns = [{"name": name} for name in study.header]
        path.write_text(json.dumps({"columns": columns, "rows": study.rows}))
    elif container == "xlsx":
        with pd.ExcelWriter(path) as book:
            for name, cells in (("Results", lines), ("More", study.second_sheet)):
                padded = [[*row, *[""] * (len(study.header) - len(row))] for row in cells]
                pd.DataFrame(padded).to_excel(book, sheet_name=name, header=False, index=False)
    else:
        text = io.StringIO()
        csv.writer(text, delimiter=container).writerows(lines)
        path.write_text(text.getvalue(), study.random.choice(("utf-8-sig", "utf-16")), newline="")
    return path


def outcome(seed, hide, folder, *, faulty):
    study = clean_study(f"{hide.__name__} {seed}", faulty)
    hide(study)
    with_covariates(study)
    try:
        result = check(
            saved(study, folder), limits=pd.DataFrame({"lloq": [LIMIT], "unit": "ng/mL"})
        )
    except InputError as error:
        return "asked", str(error)
    return result.verdict, [study.header, result.findings, [c.reason for c in result.checks]]


@pytest.mark.parametrize("hide", HIDINGS, ids=lambda each: each.__name__)
def test_the_fault_never_passes_and_its_clean_twin_does(hide, tmp_path):
    for seed in range(12):
        verdict, details = outcome(seed, hide, tmp_path, faulty=True)
        assert verdict != "pass", (seed, details)
        verdict, details = outcome(seed, hide, tmp_path, faulty=False)
        assert verdict == "pass", (seed, details)
