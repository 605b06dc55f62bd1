"""A table of pairs gives its frequencies under the same headings as a table of tableaux."""

from math import log

import pytest
from diagnostic_codes import get_codes

import phonlang

SPEC = "features ipa { t d a }\nconstraint Final = *d #\nfaithfulness Voice = d -> t"


def create_columns(heading, values):
    return {"input": ["ad"] * 2, "output": ["at", "ad"], heading: values}


@pytest.mark.parametrize(
    ("heading", "values", "has_interval"),
    [
        ("count", [30, 10], True),
        ("Observed", [30, 10], True),
        ("frequency", [0.75, 0.25], False),
        ("probability", [0.75, 0.25], False),
        ("p", [0.75, 0.25], False),
        ("percent", [74.25, 24.75], False),
    ],
)
def test_pairs_and_tableaux_give_the_same_fit(heading, values, has_interval):
    columns = create_columns(heading, values)
    pair_fit = phonlang.loads(SPEC).fit(columns)
    tableau_fit = phonlang.fit(columns | {"Final": [0, 1], "Voice": [1, 0]})
    for fit in (pair_fit, tableau_fit):
        assert fit.weights["Final"] - fit.weights["Voice"] == pytest.approx(log(3), abs=1e-4)
        assert (fit[0]["low"] is not None) == has_interval


@pytest.mark.parametrize("marks", [[1, 0], ["☞", ""], ["x", None], [True, False], ["Yes", "no"]])
def test_row_that_is_not_the_winner_is_not_observed(marks):
    fit = phonlang.loads(SPEC).fit(create_columns("Winner", marks), sigma=1)
    assert fit.predictions["output"] == ["a t"]


def test_participant_numbers_are_not_frequencies(phon, working_directory):
    (working_directory / "a.phon").write_text(SPEC, "utf-8")
    (working_directory / "a.csv").write_text("input,output,p\nad,at,7\nad,ad,2\n", "utf-8")
    result = phon("fit", "a.phon", "a.csv")
    assert "count-column" in get_codes(result.stderr)
    assert "2 observations" in result.stdout
