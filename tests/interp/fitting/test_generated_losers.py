"""Rankings by error-driven demotion, where the contenders exceed their limit."""

import random

import pytest
from diagnostic_codes import raises_code

import phonlang
from phonlang.fitting import candidate_tableaux
from phonlang.grammar.alternations.mapping import Alternations
from phonlang.grammar.errors import WordError

pytestmark = pytest.mark.filterwarnings("ignore:.*(contenders-only|generated-losers)")

HEADER = "features ipa { p t k m n ʃ a i u aː iː uː }\n"
FEET = "syllables { stress = by feet }\n"
METRICAL_FORMS = [
    *["Iambic", "Trochee", "FtBinSyllables", "Parse", "AllFeetLeft", "AllFeetRight"],
    *["MainRight", "MainLeft", "SWP", "WSP", "NonFinal"],
]
SEGMENTAL_FORMS = ["*[-syllabic] #", "*[+syllabic][+syllabic]", "*[-syllabic][-syllabic]", "*t i"]
IAMBIC_PAIRS = [
    ("pataki", "paˈtaːki"),
    ("patakimu", "paˈtaːkimu"),
    ("patakimuna", "paˌtaːkiˈmuːna"),
    ("ʃinakumitapa", "ʃiˌnaːkuˈmiːtapa"),
]


def format_spec(header, markedness_forms, faithfulness_forms):
    lines = [f"constraint M{k} = {form}\n" for k, form in enumerate(markedness_forms)]
    lines += [f"faithfulness F{k} = {form}\n" for k, form in enumerate(faithfulness_forms)]
    return header + "".join(lines)


def derive_pairs(text, inputs):
    """Return the winning pairs under every order within the strata of the spec `text`."""
    table = phonlang.loads(text).derive(inputs, theory="ot")
    return set(zip(table["input"], table["output"], strict=True))


def exceed_contender_limit(*_):
    raise WordError("limit-exceeded", "too many contenders")


def test_long_word_with_feet_has_arguments():
    language = phonlang.loads(format_spec(HEADER + FEET, METRICAL_FORMS, ["Ident(long)"]))
    long_pair = "pata" * 5 + "ki", "paˌtaː" * 4 + "paˈtaːki"
    arguments = language.rank([*IAMBIC_PAIRS, long_pair]).arguments
    # Iambic ≫ Trochee, and SWP ≫ Ident(long).
    assert {"M0 ≫ M1", "M8 ≫ F0"} <= set(arguments["ranking"])


def test_word_above_the_contender_limit_is_ranked_but_has_no_arguments(monkeypatch):
    monkeypatch.setattr(Alternations, "find_contenders", exceed_contender_limit)
    language = phonlang.loads(format_spec(HEADER + FEET, METRICAL_FORMS, ["Ident(long)"]))
    ranking = language.rank(IAMBIC_PAIRS)
    derived = derive_pairs(ranking.text(), [form for form, _ in IAMBIC_PAIRS])
    assert {(form, output.replace(" ", "")) for form, output in derived} == {
        ("pataki", "patˈaːki"),
        ("patakimu", "patˈaːkimu"),
        ("patakimuna", "patˌaːkimˈuːna"),
        ("ʃinakumitapa", "ʃinˌaːkumˈiːtapa"),
    }
    with raises_code("limit-exceeded"):
        _ = ranking.arguments


@pytest.mark.parametrize("seed", range(16))
def test_consistency_equals_that_of_all_contenders(seed, monkeypatch):
    generator = random.Random(seed)
    if seed % 2:
        forms = generator.sample(METRICAL_FORMS, 6)
        text = format_spec(HEADER + FEET, forms, ["Ident(long)"])
        inputs = ["pata", "pataːki", "patakimu"]
    else:
        text = format_spec(HEADER, SEGMENTAL_FORMS, ["Max", "Dep(i)", "Dep(t)"])
        inputs = ["pat", "atta", "paa", "tik"]
    names = [line.split()[1] for line in text.splitlines() if line.startswith(("con", "fai"))]
    pairs = []
    for index, form in enumerate(inputs):
        # In half of the cases each input has its own ranking, so the data may be inconsistent.
        if not index or seed % 4 > 1:
            generator.shuffle(names)
        pairs += sorted(derive_pairs(f"{text}ranking {' >> '.join(names)}\n", [form]))
    language = phonlang.loads(text)
    expected = language.rank(pairs)
    monkeypatch.setattr(Alternations, "find_contenders", exceed_contender_limit)
    actual = language.rank(pairs)
    assert actual.consistent == expected.consistent
    assert actual.consistent or seed % 4 > 1
    if actual.consistent:
        assert derive_pairs(actual.text(), inputs) == set(pairs)


@pytest.mark.parametrize(
    ("pairs", "code"),
    [
        ([("pata", "ˈpaka")], "unreachable-output"),
        (["pata"], "no-frequencies"),
        ([("pataki", "paˈtaki")], "limit-exceeded"),
    ],
)
def test_errors_of_error_driven_demotion(pairs, code, monkeypatch):
    monkeypatch.setattr(Alternations, "find_contenders", exceed_contender_limit)
    monkeypatch.setattr(
        candidate_tableaux, "MAX_DEMOTION_ITERATIONS", int(code != "limit-exceeded")
    )
    with raises_code(code):
        phonlang.loads(format_spec(HEADER + FEET, METRICAL_FORMS, [])).rank(pairs)
