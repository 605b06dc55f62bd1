"""Comparative tableaux, entailed rankings, Hasse diagrams and ranked specs."""

import json
from itertools import combinations
from pathlib import Path

import pytest
from attrs import evolve
from diagnostic_codes import raises_code
from matplotlib.figure import Figure

import phonlang
from phonlang.fitting import rankings
from phonlang.fitting.tableau_reader import read_tableaux

# A or B ≫ C, and D ≫ A, B. Together they entail D ≫ C.
DISJUNCTION = """\
Input,Output,Frequency,A,B,C,D,E
x,x1,1,0,0,1,0,0
x,x2,0,1,1,0,0,0
y,y1,1,1,2,0,0,0
y,y2,0,0,1,0,1,0
"""
CODAS = """\
// Codas are deleted.
features ipa { p t a }
constraint 1 = *[-syllabic] #  // The coda ban.
faithfulness Dep 0.5 = ∅ -> a
// Deletion.
faithfulness 9 = [-syllabic] -> ∅
constraint NoHiatus hard = *a a
// The old ranking.
ranking Dep
expect pat -> pa
"""
# The deleted d may belong to either morpheme.
GEMINATES = """\
features ipa { b d a }
constraint NoGeminate = *d d
faithfulness MaxRoot = d -> ∅ in root
faithfulness MaxAffix = d -> ∅ in affix
expect bad+da -> bada
"""


@pytest.fixture
def ranking(phon):
    Path("t.csv").write_text(DISJUNCTION, "utf-8")
    return phonlang.Tableaux("t.csv").ranking()


def test_arguments_have_disjunctions_and_proofs_by_several_pairs(ranking, phon):
    assert [(row["higher"], row["lower"], row["loser"]) for row in ranking.arguments] == [
        ("D", "A", "y2"),
        ("D", "B", "y2"),
        ("D", "C", "y2"),
        ("D", "C", "x2"),
        ("A or B", "C", "x2"),
    ]
    printed = phon("fit", "t.csv", "--show", "arguments", "--format", "json").stdout
    assert json.loads(printed) == list(ranking.arguments)


def test_comparative_tableaux_have_w_and_l_in_every_format(ranking):
    table = ranking.comparative("y")
    pair = {"input": "y", "winner": "y1", "loser": "y2"}
    assert list(table) == [pair | {"D": "W", "E": "", "A": "L", "B": "L", "C": ""}]
    assert str(table).splitlines()[2].split() == ["y2", "*W", "L", "*L"]
    assert r"& y2 & *W &  & L & *L &" in table.latex()
    assert r"| y2 | \*W |  | L | \*L |" in table.markdown()
    assert ">*L</td>" in table._repr_html_()


@pytest.mark.parametrize("output_format", ["table", "latex", "markdown", "csv"])
def test_blank_tableaux_do_not_depend_on_the_winner(ranking, phon, output_format):
    Path("u.csv").write_text(
        DISJUNCTION.replace("x1", "x3").replace("x2", "x1").replace("x3", "x2")
    )
    first, second = (
        phon("fit", name, "--theory", "ot", "--blank", "--format", output_format).stdout
        for name in ("t.csv", "u.csv")
    )
    assert first == second
    assert "x2" in first
    assert not {"*", "☞", "!"} & set(first)


def test_diagram_puts_dominant_constraints_higher_without_overlap(ranking):
    figure = Figure(ranking.figure_size, layout="constrained")
    ax = ranking.plot(figure.add_subplot())
    figure.draw_without_rendering()
    boxes = {text.get_text(): text.get_window_extent() for text in ax.texts}
    assert boxes["D"].y0 > boxes["A"].y1
    assert boxes.keys() == {*"ABCD", "A or B ≫ C", "Not ranked: E"}
    assert not any(a.overlaps(b) for a, b in combinations(boxes.values(), 2))
    assert [line.get_linestyle() for line in ax.lines] == ["-"] * 3
    ax = phonlang.Tableaux("t.csv", where={"Input": "x"}).ranking().plot(figure.add_subplot())
    assert [line.get_linestyle() for line in ax.lines] == ["--"] * 3


def test_inconsistent_data_have_no_arguments_diagram_or_spec():
    ranking = phonlang.loads(CODAS).rank([("pat", "pa"), ("tap", "tapa")])
    for operation in (lambda: ranking.arguments, ranking.plot, ranking.text):
        with raises_code("inconsistent-data"):
            operation()


def test_ranked_spec_derives_the_winners_and_keeps_comments(phon):
    Path("codas.phon").write_text(CODAS, "utf-8")
    result = phon("fit", "codas.phon", "--theory", "ot", "-o", "ranked.phon")
    assert "weights-replaced" in result.stderr
    language = phonlang.load("ranked.phon")
    assert language.grammar.ranking == (("C1", "Dep"), ("C4",))
    assert list(language.derive("pat")["output"]) == ["p a"]
    text = Path("ranked.phon").read_text("utf-8")
    assert "#  // The coda ban.\n" in text
    assert "// Deletion.\nfaithfulness C4 =" in text
    assert "// The old ranking.\nranking C1, Dep >> C4\n" in text
    assert "NoHiatus hard" in text
    assert phonlang.loads(language.rank().text()).grammar == language.grammar


def test_ranking_is_entailed_only_if_every_alignment_requires_it(monkeypatch):
    arguments = phonlang.loads(GEMINATES).rank().arguments
    assert set(arguments["ranking"]) == set()
    monkeypatch.setattr(rankings, "MAX_SELECTIONS", 1)
    ranking = phonlang.loads(GEMINATES).rank()
    assert ranking.consistent
    with raises_code("limit-exceeded"):
        ranking.plot()


def test_fixed_rankings_are_premises_of_arguments(ranking):
    tableaux = evolve(read_tableaux("t.csv"), fixed_rankings=[(2, 1)])
    arguments = phonlang.Tableaux(tableaux).ranking().arguments
    assert [*dict.fromkeys(arguments["ranking"])] == ["D ≫ A", "A ≫ C", "C ≫ B"]
    proof = [row["input"] for row in arguments if row["ranking"] == "A ≫ C"]
    assert sorted(proof) == ["(fixed ranking)", "x"]


def test_proof_has_a_case_for_each_parse_that_can_win():
    columns = {
        "input": ["x"] * 3,
        "output": ["x1", "x1", "x2"],
        "hidden": ["(x)1", "(x1)", "(x2)"],
        "frequency": [1, 1, 0],
        "A": [0, 0, 1],
        "B": [1, 1, 0],
        "C": [1, 0, 1],
        "D": [0, 1, 0],
    }
    ranking = phonlang.Tableaux(columns).ranking()
    rows = [row for row in ranking.arguments if row["ranking"] == "A or C ≫ B"]
    assert {row["winner"]: row["case"] for row in rows} == {"(x)1": 1, "(x1)": 2}
    assert "A ≫ B" not in ranking.arguments["ranking"]


@pytest.mark.parametrize("name", ["tagalog_infixation", "latin_stress", "english_plural"])
def test_ranked_bundled_spec_derives_its_expected_outputs(name):
    ranking = phonlang.load(name).rank()
    pairs = {(row["input"], row["candidate"]) for row in ranking.tableaux() if row["count"]}
    derived = phonlang.loads(ranking.text()).derive([form for form, _ in pairs])
    assert set(zip(derived["input"], derived["output"], strict=True)) == pairs


def test_ranked_tableau_has_each_structure_and_the_count_on_the_winning_one():
    tableaux = {
        "Input": ["tatata"] * 3,
        "Output": ["tatáta", "tatáta", "tátata"],
        "Hidden": ["(tatá)ta", "ta(táta)", "(táta)ta"],
        "Frequency": [7, 7, 0],
        "Trochee": [1, 0, 0],
        "Right": [1, 0, 1],
    }
    table = phonlang.Tableaux(tableaux).ranking().tableaux()
    assert table["structure"] == tableaux["Hidden"]
    assert table["count"] == [0, 7, 0]
