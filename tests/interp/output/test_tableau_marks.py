from itertools import chain, permutations, product
from pathlib import Path

import numpy as np
import pytest

import phonlang
from phonlang.output.tableau import Tableau
from phonlang.output.tableau_marks import find_fatal_violations


def find_winners_by_enumeration(violations, strata):
    groups = [np.flatnonzero(np.equal(strata, stratum)) for stratum in sorted(set(strata))]
    winners = set()
    for orders in product(*map(permutations, groups)):
        profiles = violations[:, list(chain(*orders))].tolist()
        winners |= {row for row, profile in enumerate(profiles) if profile == min(profiles)}
    return winners


@pytest.mark.parametrize("seed", range(10))
def test_winners_match_enumeration_of_orders_within_strata(seed):
    random = np.random.default_rng(seed)
    for _ in range(20):
        violations = random.integers(0, 3, (6, 5)).astype(float)
        strata = sorted(random.integers(0, 3, 5).tolist())
        fatal_violations = find_fatal_violations(violations, strata)
        winners = {row for row, fatal in enumerate(fatal_violations) if fatal is None}
        assert winners == find_winners_by_enumeration(violations, strata)


def test_fatal_mark_follows_the_first_excess_violation():
    violations = np.array([[1, 1, 0], [3, 0, 0], [1, 0, 1], [1, 1, 1], [7, 0, 0]], float)
    tableau = Tableau(
        candidates="abcde", constraints="XYZ", violations=violations, strata=[0, 1, 1]
    )
    assert [(row.is_winner, row.cells) for row in tableau.rows] == [
        (True, ["*", "*", ""]),
        (False, ["**!*", "", ""]),
        (True, ["*", "", "*"]),
        (False, ["*", "*!", "*"]),
        (False, ["7!", "", ""]),
    ]


def test_derive_and_fit_render_the_same_marks_for_a_ranking(phon):
    Path("codas.phon").write_text(
        "features ipa { p t a }\n"
        "constraint NoCoda = *[-syllabic] #\n"
        "constraint NoFinalT = *t #\n"
        "faithfulness Dep = ∅ -> a\n"
        "faithfulness Max = [-syllabic] -> ∅\n"
        "ranking NoCoda, NoFinalT, Dep >> Max\n"
        "expect pat -> pa\n",
        "utf-8",
    )
    language = phonlang.load("codas.phon")
    (derived,) = language.derive("pat", theory="ot", tableau=True).display_tableaux
    expected_rows = [
        (True, "pa", ["", "", "", "*"]),
        (False, "pata", ["", "", "*!", ""]),
        (False, "pat", ["*!", "*", "", ""]),
    ]
    assert derived.rows[:3] == expected_rows
    fitted_lines = phon("fit", "codas.phon", "--theory", "ot", "--show", "tableaux").stdout
    derived_lines = derived.format_text().splitlines()[1:4]
    assert [line.split() for line in fitted_lines.splitlines()[1:]] == [
        line.split() for line in derived_lines
    ]


def test_marks_stay_under_their_constraint_beside_a_long_candidate():
    violations = np.array([[0.0], [1.0]])
    tableau = Tableau(
        candidates=["a", "a" * 90], constraints="X", violations=violations, strata=[0]
    )
    header, _, loser = tableau.format_text().splitlines()
    assert header.index("X") == loser.index("!")
