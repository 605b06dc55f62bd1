from pathlib import Path

import pytest
from diagnostic_codes import get_codes, raises_code

import phonlang
from phonlang.dsl.formatter import format_source
from phonlang.dsl.source import Source

pytestmark = [
    pytest.mark.filterwarnings("ignore::phonlang.PhonWarning"),
    pytest.mark.usefixtures("working_directory"),
]

STEM = """features ipa { b p d t a }
constraint Final = *[-sonorant +voice] #
faithfulness Ident = Ident(voice)
ranking Final >> Ident
"""
WEIGHTED_STEM = STEM.replace("Final =", "Final 3 =").replace("Ident =", "Ident 1 =")
WORD = """inputs from "stem.phon"
features ipa { ə a t d p b }
constraint Cluster = *[-syllabic][-syllabic]
faithfulness Dep = ∅ -> ə / _ +
ranking Cluster >> Dep
"""
PAIRS = [("bad++ta", "batəta", 3), ("bad++ta", "batta", 1), ("bad+a", "bada", 2)]


def load_levels(stem=STEM, word=WORD):
    Path("stem.phon").write_text(stem, "utf-8")
    Path("word.phon").write_text(word, "utf-8")
    return phonlang.load("word.phon")


@pytest.mark.parametrize(
    ("text", "intermediate", "output"),
    [
        ("bad+a", "b a d + a", "b a d a"),
        ("bad++a", "b a t", "b a t a"),
        ("bad--ə+ta", "b a t", "b a t ə t a"),
        ("bad+∅+a", "b a d + a", "b a d a"),
        ("bad+ta", "b a d + t a", "b a d ə t a"),
        ("ad++b+√ad", "b + √a t", "a d ə b a t"),
    ],
)
def test_affixes_attach_at_their_levels(text, intermediate, output):
    (row,) = load_levels().derive(text)
    assert (row["level 1"], row["output"]) == (intermediate, output)


def test_infix_and_stress_reach_the_next_level():
    stem = """features ipa { s m l t u o a }
    constraint Initial = *# [+syllabic]
    constraint Left = Align(affix, left)
    ranking Initial >> Left
    """
    word = """inputs from "stem.phon"
    features ipa { s m l t u o a }
    constraint High = *u
    faithfulness Lower = u -> o in affix
    ranking High >> Lower
    """
    assert load_levels(stem, word).derive("um+√sulat")["output"] == ["s o m u l a t"]
    word = """inputs from latin_stress
    features ipa { p t r e a ˈa ə }
    constraint Low = *{a ˈa}
    faithfulness Reduce = a -> ə
    ranking Low >> Reduce
    """
    assert phonlang.loads(word).derive("pat+a")["output"] == ["p ˈa t ə"]


def test_yokuts_tableaux_show_each_level():
    table = phonlang.load("yokuts").derive("ʔuːt+hin", candidates="ʔoːthun")
    winners = [(row["level"], row["output"].replace(" ", "")) for row in table if row["wins"]]
    assert winners == [(1, "ʔuːthun"), (2, "ʔoːthun"), (3, "ʔothun")]
    assert len(table.display_tableaux) == 3


@pytest.mark.parametrize(
    ("stem", "word", "text", "code"),
    [
        (STEM, WORD, "bad+++a", "unknown-level"),
        (STEM, WORD, "bad+ə", "unknown-segment"),
        (STEM, WORD.replace("a t d", "a d"), "bad", "unknown-segment"),
        (STEM + 'inputs from "word.phon"', WORD, "ba", "circular-definition"),
        (STEM + "class X = [+vioce]", WORD, "ba", "unknown-name"),
        ("features ipa { b a }", WORD, "ba", "no-faithfulness-constraint"),
        ("bad\ntab\n", WORD, "ba", "not-a-spec"),
        (WEIGHTED_STEM.partition("ranking")[0], WORD, "bad", "indeterminate-level"),
    ],
)
def test_invalid_levels(stem, word, text, code):
    with raises_code(code):
        load_levels(stem, word).derive(text)


def test_sum_above_the_limit_is_refused_but_sampled():
    word = WORD.replace("Cluster =", "Cluster 1 =").replace("Dep =", "Dep 1 =")
    language = load_levels(WEIGHTED_STEM, word)
    with raises_code("limit-exceeded"):
        language.derive("bada" * 8)
    assert len(language.derive("bada" * 8 + "+ta", 3, sample=True, seed=1)) == 3


def test_fit_uses_the_last_level_and_keeps_the_declaration(phon):
    load_levels()
    Path("pairs.tsv").write_text(
        "input\toutput\tcount\n" + "".join("{}\t{}\t{}\n".format(*pair) for pair in PAIRS), "utf-8"
    )
    Path("fits").mkdir()
    assert phon("fit", "word.phon", "pairs.tsv", "-o", "fits/word.phon").exit_code == 0
    scores = phonlang.load("fits/word.phon").derive(PAIRS[:1], score=True)
    assert scores["probability"] == pytest.approx([0.75], abs=1e-3)
    for arguments in (
        ["evaluate", "fits/word.phon", "pairs.tsv"],
        ["learn", "word.phon", "pairs.tsv", "-o", "learned.phon", "--max-constraints", "1"],
        ["export", "word.phon", "pairs.tsv", "--to", "otsoft", "-o", "tableaux.txt"],
    ):
        assert get_codes(phon(*arguments).stderr)[0] == "last-level"
    assert phonlang.load("learned.phon").derive("bad")["level 1"] == ["b a t"]


@pytest.mark.parametrize("stem", [WEIGHTED_STEM, STEM.replace(" >> ", ", ")])
def test_fit_refuses_several_intermediate_forms(stem):
    with raises_code("indeterminate-level"):
        load_levels(stem).fit(PAIRS)


def test_expect_lines_test_the_whole_derivation(phon):
    load_levels(word=WORD + "expect bad++a -> bata, bad+a -> bata, bad++a -> bada\n")
    assert get_codes(phon("lint", "word.phon").stdout).count("failed-expectation") == 2


def test_declaration_is_formatted_and_inputs_remains_a_name():
    text = 'inputs from "my stem.phon"\n'
    assert format_source(Source("word.phon", text.replace(" from", "   from"))) == text
    assert phonlang.loads("features ipa { a }\nclass inputs = a\nconstraint 1 = *inputs")
