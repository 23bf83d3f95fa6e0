import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import assay_audit
from assay_audit.data.result_text import Status, Text, parse_result

WORDS = "BLQ bql <BLQ <LLOQ <LOD NQ < BLOQ BLLOQ LTR <PCLLOQ BRL"
PHRASES = ["< LOQ", "Below Quantitation Limit", "below the limit of quantification", "not detected"]


@pytest.mark.parametrize("text", [*WORDS.split(), *PHRASES])
def test_bql_words(text):
    assert parse_result(text) == Text(Status.BQL)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<0.1", Text(Status.BQL, "0.1")),
        ("< 100", Text(Status.BQL, "100")),
        ("BQL<(0.249)", Text(Status.BQL, "0.249")),
        ("BLQ (< 5 ng/mL)", Text(Status.BQL, "5", "ng/mL")),
        ("<LLOQ (0,5 µg/L)", Text(Status.BQL, "0,5", "µg/L")),
        ("BLQ<0.5", Text(Status.BQL, "0.5")),
        ("≤1e-3", Text(Status.BQL, "1e-3")),
        (">10,000", Text(Status.ABOVE_LIMIT, "10,000")),
        (">ULOQ", Text(Status.ABOVE_LIMIT)),
        ("ALQ", Text(Status.ABOVE_LIMIT)),
        *((word, Text(Status.MISSING)) for word in ("", ".", "NA", "NOT DONE", "Not Tested", "NR")),
        *(
            (word, Text(Status.UNREADABLE))
            for word in ("ND", "miissing", "5..83", "24.S", "<5 apples", "5 ng/mL")
        ),
    ],
)
def test_result_text(text, expected):
    assert parse_result(text) == expected


def values(*cells, **options):
    return assay_audit.check(pd.DataFrame({"DV": cells}), **options).records["value"].tolist()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,177.32", "1,177"], [1177.32, 1177]),
        (["0,5", "1,177"], [0.5, 1.177]),
        (["1.177,5", "2,5"], [1177.5, 2.5]),
        (["1 177,5", "1'200"], [1177.5, 1200]),
        (["1.177", "12"], [1.177, 12]),
        (["−0.5", "1.5D+2", "+.5", "1E-3"], [-0.5, 150, 0.5, 0.001]),
    ],
)
def test_numbers(cells, expected):
    assert values(*cells) == expected


@pytest.mark.parametrize("cells", [["1,177", "12"], ["1.177", "0,5"]])
def test_an_ambiguous_mark_is_asked_for(cells):
    with pytest.raises(assay_audit.InputError, match=r"(?s)observation 1.*ambiguous.*--decimal"):
        values(*cells)


def test_the_option_settles_the_mark():
    assert values("1,177", "12", decimal="comma") == [1.177, 12]
    assert values("1,177", "12", decimal="point") == [1177, 12]
    assert values("1.177", "0,5", decimal="comma") == [1177, 0.5]


PIECES = [
    "<",
    ">",
    "BLQ",
    "LLOQ",
    "(",
    ")",
    " ",
    "0",
    "1",
    "177",
    ".",
    ",",
    "e",
    "999",
    "-",
    "ng/mL",
    "=",
]


@settings(max_examples=60)
@given(
    st.lists(
        st.text(max_size=30) | st.lists(st.sampled_from(PIECES), max_size=8).map("".join),
        max_size=20,
    )
)
def test_any_cells_give_a_result_or_a_message(cells):
    try:
        records = assay_audit.check(
            pd.DataFrame({"ID": 1, "DV": ["1", *cells]}), lloq="0.5"
        ).records
    except assay_audit.InputError:
        return
    assert np.isfinite(records["value"][records["status"] == "quantified"]).all()
