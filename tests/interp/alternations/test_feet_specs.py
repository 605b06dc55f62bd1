"""Specs with `stress = by feet`, through the public interface."""

import csv
from collections import defaultdict

import pytest
from diagnostic_codes import raises_code, warns_code

import phonlang
from phonlang.alternations.deriving import Deriver
from phonlang.alternations.reader import read_forms
from phonlang.words.codec import WordCodec
from phonlang.words.options import ReaderOptions

TESAR_SMOLENSKY_NAMES = [
    *["WSP", "FootNonFin", "Iambic", "Parse", "FtBin", "WordFootLeft", "WordFootRight"],
    *["MainLeft", "MainRight", "AllFeetLeft", "AllFeetRight", "NonFinal"],
]
TESAR_SMOLENSKY = """features { L [-long], H [+long] }
syllables {
  nucleus = {L H}
  stress = by feet
}
""" + "".join(f"constraint = {name}\n" for name in TESAR_SMOLENSKY_NAMES)
HEADER = "features ipa { p t k ʃ n ɑ i ə ɑː iː }\nsyllables { stress = by feet }\n"
CONSTRAINTS = """constraint Trochee 9 = Trochee
constraint FtBin 8 = FtBin
constraint Parse 3 = Parse
constraint Right 1 = Align(foot, right)
constraint Main 1 = Align(main foot, right)
"""
TROCHEES = HEADER + CONSTRAINTS


def derive_parses(text, inputs, **options):
    return list(phonlang.loads(text).derive(inputs, theory="hg", **options)["parse"])


def test_violations_equal_those_of_tesar_and_smolensky(data_directory):
    expected = defaultdict(dict)
    with (data_directory / "stress" / "tesar_smolensky_tableaux.tsv").open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            parse = row["parse"].replace(" ", ".")
            for weight in "LH":
                parse = parse.replace(f"{weight}1", f"ˈ{weight}").replace(
                    f"{weight}2", f"ˌ{weight}"
                )
            expected[row["input"]][parse] = tuple(int(row[name]) for name in TESAR_SMOLENSKY_NAMES)
    deriver = Deriver(phonlang.loads(TESAR_SMOLENSKY).spec)
    inputs = read_forms(list(expected), deriver.inventory, ReaderOptions()).inputs
    candidate_lists = deriver.model.list_candidates(inputs)
    assert sum(map(len, candidate_lists)) == 15_344
    for candidates, violations_by_parse in zip(candidate_lists, expected.values(), strict=True):
        pairs = zip(deriver.format_structures(candidates), candidates, strict=True)
        assert {parse: entry.violations for parse, entry in pairs} == violations_by_parse


def test_language_of_tesar_and_smolensky_is_fitted(data_directory):
    path = data_directory / "stress" / "tesar_smolensky_languages.tsv"
    fit = phonlang.loads(TESAR_SMOLENSKY).fit(path, where="language=ts7")
    assert len(fit.predictions) == 62
    assert min(fit.predictions["predicted"]) > 0.9


@pytest.mark.filterwarnings("ignore:.*contenders-only")
def test_ranked_spec_with_no_consonants_loads():
    text = phonlang.loads(TESAR_SMOLENSKY).rank([("L L", "L1 L")]).text()
    assert phonlang.loads(text).derive(["L L"])["output"] == ["ˈL L"]


def test_bundled_latin_agrees_with_the_stress_rule():
    syllables = ["ta", "taː", "tan"]
    words = [a + b + c for a in ["", "ra", *syllables] for b in syllables for c in syllables]
    text = "features ipa { t r n a aː }\nsyllables { stress = by weight }\nfaithfulness 9 = Max"
    expected = phonlang.loads(text).derive(words)["output"]
    assert phonlang.load("latin_stress").derive(words)["output"] == expected
    assert len(phonlang.check("latin_stress")) == 0


def test_probability_sums_over_parses():
    # The six parses are (ˈL) L, (ˈL L), L (ˈL), (L ˈL), (ˈL)(ˌL) and (ˌL)(ˈL).
    language = phonlang.loads(HEADER)
    pairs = [("pɑti", output) for output in ("ˈpɑti", "pˈɑ.ti", "pɑ1ti0", "ˌpɑˈti")]
    assert language.derive(pairs, score=True)["probability"] == pytest.approx([2 / 6] * 3 + [1 / 6])


def test_parentheses_in_an_output_are_reported():
    with warns_code("feet-ignored"):
        table = phonlang.loads(HEADER).derive([("pɑtiki", "(ˈpɑ.ti).ki")], score=True)
    assert table["output"] == ["p ˈɑ t i k i"]


@pytest.mark.parametrize("theory", ["ot", "hg"])
@pytest.mark.parametrize("candidate", ["(pɑ.ˈti).ki", "(pɑtˈi)ki", "[(pɑ ti1) ki]"])
def test_candidate_names_one_parse_of_its_output(theory, candidate):
    spec = "constraint Trochee 9 = Trochee\nconstraint Right 2 = Align(foot, right)\n"
    language = phonlang.loads(
        f"{HEADER}{spec}constraint P 1 = Parse\nranking Trochee >> Right >> P"
    )
    table = language.derive("pɑtiki", 1, theory=theory, candidates=candidate)
    rival = next(row for row in table if row["parse"] == "(pɑ.ˈti).ki")
    assert (rival["wins"], rival["Trochee"], rival["Right"], rival["P"]) == (False, 1, 1, 1)
    assert rival.get("penalty", 12) == 12


@pytest.mark.parametrize("candidate", ["(pɑ.ˈti.ki)", "(pɑ.ˈti", "(pɑ).ˈti.ki", "ˈ(p)ɑtiki"])
def test_candidate_with_impossible_feet_is_rejected(candidate):
    with raises_code("invalid-parse", candidate):
        phonlang.loads(HEADER).derive("pɑtiki", theory="hg", candidates=candidate)


@pytest.mark.parametrize(("heading", "cell"), [("Hidden", "ˈpɑ.ti"), ("parse", "(ˈpɑ.ti)")])
def test_column_of_structures_is_reported(heading, cell):
    pairs = {"input": ["pɑti"], "output": ["ˈpɑti"], heading: [cell]}
    with warns_code("feet-ignored"):
        table = phonlang.loads(HEADER).derive(pairs, score=True)
    assert table["probability"] == pytest.approx([2 / 6])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("heading", "cell"), [("analysis", "noun"), ("gloss", "duck (n.)")])
def test_column_of_remarks_is_not_reported(heading, cell):
    phonlang.loads(HEADER).derive({"input": ["pɑti"], "output": ["ˈpɑti"], heading: [cell]})


def test_reduction_and_lengthening_follow_stress():
    text = TROCHEES + (
        "class V = {ɑ i ɑː iː}\n"
        "constraint 4 = *{V except [+stress]}\nconstraint 4 = SWP\nconstraint hard = *{ˈə ˌə}\n"
        "faithfulness 1 = V -> ə\nfaithfulness 1 = Ident(long)\n"
    )
    assert derive_parses(text.replace("Parse 3", "Parse 0.5"), "pɑtiki") == ["pə.(ˈtiː.kə)"]


def test_weight_is_computed_on_the_output():
    text = HEADER + "constraint 5 = WSP\nconstraint 9 = NonFinal\nfaithfulness 1 = n -> ∅"
    assert derive_parses(text, "pɑtin") == ["(ˈpɑ).ti"]


@pytest.mark.parametrize(
    ("declaration", "form", "output", "parse"),
    [
        ("", "ʃɑkɑni", "ʃ ɑ k ˈɑ n i", "ʃɑ.(ˈkɑ.ni)"),
        ("notation x-sampa", "SAkAni", 'S A k "A n i', 'SA.("kA.ni)'),
        ("spelling { ʃ -> sh, ɑ -> a }", "shakani", "shaˈkani", "sha.(ˈka.ni)"),
        ("notation arpabet", "K AA N IY", "K AA1 N IY0", "(K AA1 . N IY0)"),
    ],
)
def test_outputs_are_read_back_in_each_notation(declaration, form, output, parse):
    language = phonlang.loads(TROCHEES.replace(" ɑː iː", "") + declaration)
    winners = language.derive(form, theory="hg")
    assert (winners["output"], winners["parse"]) == ([output], [parse])
    assert language.derive([(form, output)], score=True)["output"] == [output]


SPELLED_IAMBS = """
features ipa { p t k s h ʃ a i u aː }
syllables { stress = by feet }
spelling { ʃ -> sh, h -> j, aː -> ā, k -> qu / _ i, k s -> x }
constraint 9 = Iambic
constraint 9 = FtBinSyllables
constraint 4 = Parse
constraint 1 = AllFeetLeft
constraint 0.5 = MainRight
"""


@pytest.mark.parametrize(
    ("spellings", "transcription"),
    [
        (["shiˈtāku", "shi'tāku", "shi.ˈtā.ku", "Shi.’tā.ku", "shitˈāku"], "ʃ i t ˈaː k u"),
        (["shiˌtākuˈpā"], "ʃ i t ˌaː k u p ˈaː"),
        (["paˈqui", "paquˈi"], "p a k ˈi"),
        (["pasˈja", "pas.ˈja"], "p a s h ˈa"),
        (["paxˈi", "paˈxi"], "p a k s ˈi"),
    ],
)
def test_spelled_stress_precedes_its_syllable(spellings, transcription):
    inventory = phonlang.loads(SPELLED_IAMBS).grammar.inventory
    codec, words = WordCodec(inventory), WordCodec(inventory, "ipa").decode([transcription])
    assert codec.encode(words) == spellings[:1]
    for spelling in spellings:
        assert list(codec.decode([spelling])) == list(words)


@pytest.mark.parametrize("spelling", ["pasˈha", "pas.hˈa"])
def test_syllable_boundary_separates_a_digraph(spelling):
    inventory = phonlang.loads(SPELLED_IAMBS.replace("h -> j, ", "")).grammar.inventory
    expected = WordCodec(inventory, "ipa").decode(["p a s h ˈa"])
    assert list(WordCodec(inventory).decode([spelling])) == list(expected)


def test_hard_constraint_excludes_a_reading_under_feet():
    text = SPELLED_IAMBS.replace("ā", "aa")
    assert phonlang.loads(text).derive(["/pataː/"])["output"] == ["[p a t ˈaː]"]
    language = phonlang.loads(text + "constraint hard = *[+syllabic][+syllabic]")
    assert language.derive(["/pataː/"], n=1)["output"] == ["paˈtaa"]


@pytest.mark.parametrize(
    ("form", "expected"),
    [("quitāku", "(qui.ˈtā).ku"), ("paxi", "[(pak.ˈsi)]"), ("√supu+ka", "(su.ˈpu)-ka")],
)
def test_parse_is_spelled_unless_a_boundary_splits_a_rule(form, expected):
    text = SPELLED_IAMBS + "constraint 1 = Align(affix, right)"
    assert derive_parses(text, form) == [expected]


def test_feet_and_infixes_combine():
    text = TROCHEES + "constraint 1 = Align(affix, left)\nconstraint 5 = *# [+syllabic]\n"
    assert derive_parses(text, "in+√pɑtɑ") == ["p-i.(ˈn-ɑ.tɑ)"]


def test_fit_is_saved_and_reported():
    pairs = ["pɑtiki -> pɑˈtiki", "pɑtikini -> ˌpɑtiˈkini"]
    language = phonlang.loads(TROCHEES + "constraint = *< σ > unfooted")
    fit = language.fit(pairs, sigma=3, starts=2)
    saved = phonlang.loads(fit.text())
    assert saved.grammar.inventory == language.grammar.inventory
    assert saved.grammar.structural == fit.grammar.structural
    assert saved.derive(pairs, score=True)["probability"] == pytest.approx(
        fit.predictions["predicted"], abs=1e-4
    )
    assert "Align(main foot, right)" in saved.report().html


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("faithfulness 1 = Max", "syllable-count-edit"),
        ("faithfulness 1 = Dep(ə)", "syllable-count-edit"),
        ("faithfulness 1 = ɑ i -> iː", "syllable-count-edit"),
        ("faithfulness 1 = ɑ -> ∅\nfaithfulness hard = ɑ -> ∅ / _ t*1+", "syllable-count-edit"),
        ("faithfulness 1 = i -> ə / (ˈɑ t)*1+ _", "stress-in-faithfulness"),
        ("faithfulness 1 = Ident(long) of [+stress]", "stress-in-faithfulness"),
        ("faithfulness 1 = ɑ -> ə / _ t ˈi", "stress-in-faithfulness"),
        ("constraint 1 = *< >", "invalid-foot-constraint"),
        ("constraint 1 = *σ <", "invalid-foot-constraint"),
        ("constraint 1 = *< t", "invalid-foot-constraint"),
        ("constraint 1 = *< σ σ σ >", "invalid-foot-constraint"),
        ("constraint 1 = *< unfooted", "invalid-foot-constraint"),
        ("constraint 1 = *< σ$1 σ$1", "invalid-foot-constraint"),
        ("constraint 1 = *< σ … σ", "invalid-foot-constraint"),
        ("constraint 1 = *< σ in root", "invalid-foot-constraint"),
        ("constraint 1 = Parse(σ)", "invalid-foot-constraint"),
    ],
)
def test_unsupported_declaration_is_rejected(line, code):
    with raises_code(code):
        phonlang.loads(TROCHEES + line).derive("pɑti")


def test_hard_constraint_can_exclude_the_deletion_of_nuclei():
    text = TROCHEES + "faithfulness 9 = Max\nfaithfulness hard = Max([+syllabic])"
    assert derive_parses(text, "pɑti") == ["(ˈpɑ.ti)"]


def test_misuse_of_feet_is_rejected():
    with raises_code("no-feet"):
        phonlang.loads("features ipa { p ɑ }\nconstraint 1 = Parse")
    with raises_code("conflicting-stress"):
        phonlang.loads(HEADER.replace("ə", "ˈɑ"))
    language = phonlang.loads(TROCHEES)
    with raises_code("stressed-input"):
        language.derive(["pɑtikini", "ˈpɑti"])
    with raises_code("unreachable-output"):
        language.fit(["pɑti -> pɑti"])
    with raises_code("feet-need-inputs"):
        language.score(["pɑti"])


def test_keywords_remain_usable_as_names():
    text = "features ipa { p ɑ }\nclass unfooted = p\nconstraint Parse 1 = *unfooted #"
    assert len(phonlang.loads(text).grammar.constraints) == 1


def test_input_above_the_step_limit_is_rejected(monkeypatch):
    monkeypatch.setattr("phonlang.grammar.alternations.structure.MAX_STRUCTURE_STEPS", 100)
    with raises_code("limit-exceeded"):
        phonlang.loads(TROCHEES).derive("pɑtiki" * 5)
