from pathlib import Path

import pytest
from diagnostic_codes import get_codes, raises_code

import phonlang

pytestmark = pytest.mark.filterwarnings("ignore::phonlang.PhonWarning")

EDGES = """features ipa { t a ˈa }
syllables { }
constraint L 1 on syllables = Align([+stress], left)
constraint R 0.5 on syllables = Align([+stress], right)
"""
PRELUDE = """features ipa { t k s m l j a i u e }
class C = [-syllabic]
class V = [+syllabic]
syllables { onsets = C }
"""
INFIX = PRELUDE + "constraint NoCoda 2 = *coda\nconstraint Um 0.7 = Align(um, left)\n"
HIATUS = PRELUDE + "constraint Hiatus 2 = *V + V\nfaithfulness Dep 1 = ∅ -> j / V _ V\n"


def test_alignment_counts_syllables_from_either_edge():
    assert phonlang.loads(EDGES).score(["ˈtatatata", "tatataˈta"])["penalty"] == [1.5, 3]


def test_word_of_100_segments_is_exact_and_a_longer_one_is_rejected():
    language = phonlang.loads(EDGES)
    assert language.score(["a" * 99 + "ˈa"])["penalty"] == [99]
    with raises_code("limit-exceeded", "101"):
        language.score(["a" * 100 + "ˈa"])
    with raises_code("limit-exceeded", "101"):
        language.fit(["ˈta", "a" * 100 + "ˈa"])
    with raises_code("limit-exceeded", "120"):
        phonlang.loads(EDGES + "template = (t a)*60").sample(1)


def test_fit_is_rejected_if_states_times_length_exceed_the_limit():
    with raises_code("limit-exceeded", "2,000,000"):
        phonlang.loads(EDGES).fit(["ˈta", "taˈta", "ta" * 45 + "ˈa"])


def test_input_is_rejected_if_its_candidates_can_exceed_the_counter():
    language = phonlang.loads(EDGES + "faithfulness 9 = Dep(a)")
    assert language.derive(["a" * 48 + "ˈa", "ˈata"], theory="hg")["penalty"] == [48, 0.5]
    with raises_code("limit-exceeded", "49"):
        language.derive("a" * 50)


@pytest.mark.parametrize(
    ("rule", "form", "parse"),
    [
        ("t -> ∅", "at+ka", "a-ka"),
        ("∅ -> j / a _ i", "a+i", "a-j-i"),
        ("t k -> k t", "at+ka", "a-k-t-a"),
        ("a i -> e", "ta+im", "tem"),
    ],
)
def test_boundary_follows_the_morphemes_of_the_output_segments(rule, form, parse):
    language = phonlang.loads(f"{PRELUDE}constraint 0 = *V +\nfaithfulness -1 = {rule}")
    (actual,) = language.derive(form, theory="hg")["parse"]
    assert actual.replace(".", "") == parse


def test_declared_plus_is_a_segment():
    language = phonlang.loads('features { a [+low], "+" [-low] }\nconstraint 2 = *a + a')
    assert language.score(["a + a"])["penalty"] == [2]


def test_tagalog_infix_lands_after_the_first_onset():
    inputs = ["um+√sulat", "um+√ɡradwet", "um+√abot"]
    parses = phonlang.load("tagalog_infixation").derive(inputs)["parse"]
    assert parses == ["s-um-ulat", "ɡr-um-adwet", "um-abot"]


def test_only_an_aligned_affix_moves():
    language = phonlang.loads(INFIX)
    assert language.derive(["im+√sula", "i+um+√sula+t"], theory="hg")["parse"] == [
        "im-sula",
        "i-s-um-ula-t",
    ]


@pytest.mark.parametrize(
    ("source", "inputs", "weights"),
    [
        (INFIX, ["um+√sulat", "um+√ata", "um+√klasa"], {"NoCoda": 2, "Um": 0.7}),
        (HIATUS, ["ta+i", "tai+ma", "kia+u"], {"Hiatus": 2, "Dep": 1}),
    ],
    ids=["infix", "hiatus"],
)
def test_fit_to_exact_probabilities_recovers_and_writes_the_weights(source, inputs, weights):
    language = phonlang.loads(source)
    pairs = [
        (row["input"], row["output"], 1000 * row["probability"])
        for row in language.derive(inputs, 100)
    ]
    fitted = language.fit(pairs)
    assert fitted.weights == pytest.approx(weights, abs=1e-3)
    rewritten = phonlang.loads(fitted.text())
    assert rewritten.derive(inputs)["logprob"] == pytest.approx(
        language.derive(inputs)["logprob"], abs=1e-3
    )


def test_surface_word_ignores_morpheme_constraints_with_a_note(phon):
    Path("s.phon").write_text(HIATUS, "utf-8")
    result = phon("run", "s.phon", "tai")
    assert get_codes(result.stderr) == ["no-morphemes"]
    assert phonlang.loads(HIATUS).score(["tai"])["penalty"] == [0]


def test_aligned_affix_that_is_read_as_the_root_gives_a_warning(phon):
    assert get_codes(phon("derive", "tagalog_infixation", "um+sulat").stderr) == ["unmarked-root"]


@pytest.mark.parametrize("target", ["mu", "affix mu", "suffix um"])
@pytest.mark.parametrize(
    "command", ["derive", "derive --tableau", "fit --theory ot", "fit --sigma 1"]
)
def test_aligned_affix_that_no_input_has_gives_a_warning(phon, target, command):
    Path("s.phon").write_text(INFIX.replace("(um,", f"({target},"), "utf-8")
    Path("p.csv").write_text("input,output\num+√ata+i,umatai\n", "utf-8")
    stderr = phon(*command.split(), "s.phon", "p.csv").stderr
    assert get_codes(stderr).count("unknown-morpheme") == 1
    assert "`um-` and `-i`" in stderr


def test_affix_in_an_expect_line_need_not_be_in_the_inputs(phon):
    assert not phon("derive", "tagalog_infixation", "sulat", "in+√sulat").stderr


@pytest.mark.parametrize(
    ("form", "codes"),
    [
        ("im+√sula", []),
        ("um++√sula", []),
        ("im++√sula", ["unknown-morpheme"]),
        ("um++sula", ["unmarked-root"]),
    ],
)
def test_aligned_affix_is_checked_against_the_inputs_of_its_level(phon, form, codes):
    stem = "constraint I = *i\nfaithfulness F = i -> u\nranking I >> F"
    Path("stem.phon").write_text(PRELUDE + stem, "utf-8")
    Path("word.phon").write_text(INFIX + 'inputs from "stem.phon"', "utf-8")
    assert get_codes(phon("derive", "word.phon", form).stderr) == codes


def test_too_many_affix_positions_are_rejected():
    language = phonlang.loads(PRELUDE + "constraint 1 = Align(affix, left)")
    with raises_code("limit-exceeded", "10,000"):
        language.derive("sulat" + "+ka" * 20)


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("Align(affix)", "invalid-alignment"),
        ("Align(affix, up)", "invalid-alignment"),
        ("Align(C V, left)", "invalid-alignment"),
        ("Align(V in root, left)", "invalid-alignment"),
        ("Align(#, left)", "invalid-alignment"),
        ("Align(Vowel, left)", "unknown-name"),
        ("Aling(affix, left)", "unknown-form"),
        ("*+", "invalid-position"),
        ("*in root V", "invalid-position"),
        ("*V + in root", "invalid-position"),
        ("*V in root in affix", "invalid-position"),
        ("V", "syntax"),
    ],
)
def test_invalid_declaration_has_a_code(body, code):
    with raises_code(code):
        phonlang.loads(f"{PRELUDE}constraint = {body}")


def test_report_of_an_unweighted_spec_has_its_constraints_and_ranking():
    html = phonlang.load("tagalog_infixation").report().html
    assert "Align(affix um, left)" in html
    assert "Max, Dep ≫ NoCoda ≫ AlignUm" in html


def test_report_names_the_previous_level():
    assert "<code>yokuts_word" in phonlang.load("yokuts").report().html
