import csv
import io
import random
from collections import Counter
from itertools import pairwise, product
from math import isnan, log2
from pathlib import Path

import numpy as np
import pytest
from diagnostic_codes import get_codes
from matplotlib.figure import Figure

import phonlang
from phonlang.cooccurrence.plots import RATIO_COLOURS

SPEC = """features {
  p [-syllabic -voice place=labial], b [-syllabic +voice place=labial]
  t [-syllabic -voice place=coronal], d [-syllabic +voice place=coronal], h [-syllabic -voice]
  a [+syllabic +voice], i [+syllabic +voice]
}
class C = [-syllabic]
class Labial = [place=labial]
tier consonants = C
syllables { onsets = C }
"""
LANGUAGE = phonlang.loads(SPEC)
PLACES = dict(zip("pbtdh", ["labial", "labial", "coronal", "coronal", "[0place]"], strict=True))


def generate_words(seed):
    rng = random.Random(seed)
    return ["".join(rng.choices("pbtdhaai", k=rng.randint(1, 9))) for _ in range(300)]


def assert_counts_equal(table, counts):
    """Compare `table` with `counts`, which maps pairs of labels to observed counts."""
    observed = {(row["first"], row["second"]): row["observed"] for row in table if row["observed"]}
    assert observed == pytest.approx(dict(counts))
    for row in table:
        first_total = sum(n for (first, _), n in counts.items() if first == row["first"])
        second_total = sum(n for (_, second), n in counts.items() if second == row["second"])
        expected = first_total * second_total / counts.total()
        assert row["expected"] == pytest.approx(expected)
        assert isnan(row["ratio"]) == (expected == 0)
        if expected:
            assert row["ratio"] == pytest.approx(row["observed"] / expected)
            assert row["low"] - 1e-12 <= row["ratio"] <= row["high"] + 1e-12


@pytest.mark.parametrize("exclude", [False, True])
@pytest.mark.parametrize("counting", ["type", "token", "log"])
@pytest.mark.parametrize(
    ("options", "find_pairs"),
    [
        ({}, pairwise),
        ({"distance": 3}, lambda tier: zip(tier, tier[3:], strict=False)),
        ({"positions": "1,3"}, lambda tier: [(tier[0], tier[2])] if len(tier) > 2 else []),
        ({"positions": (-2, -1)}, lambda tier: [tier[-2:]] if len(tier) > 1 else []),
        ({"positions": "2,-1"}, lambda tier: [(tier[1], tier[-1])] if len(tier) > 2 else []),
    ],
)
def test_counts_equal_an_independent_count(options, find_pairs, counting, exclude):
    words, counts = generate_words(0), Counter()
    for word, count in Counter(words).items():
        for first, second in find_pairs([segment for segment in word if segment in PLACES]):
            if not exclude or (first != second and "h" not in (first, second)):
                weights = {"type": 1, "token": count, "log": log2(1 + count)}
                counts[PLACES[first], PLACES[second]] += weights[counting]
    options = options | {"counts": counting, "exclude_identical": exclude, "exclude_other": exclude}
    assert_counts_equal(LANGUAGE.cooccur(words, by="place", tier="consonants", **options), counts)


@pytest.mark.parametrize(("first", "second"), list(product(range(3), repeat=2)))
def test_syllable_positions_equal_an_independent_count(first, second):
    rng, counts = random.Random(1), Counter()

    def generate_syllable():
        onset, nucleus = rng.choice("ptd"), rng.choice("ai")
        return onset, nucleus, "".join(rng.choices("pbh", k=rng.randint(0, 2)))

    words = {tuple(generate_syllable() for _ in range(rng.randint(1, 3))) for _ in range(100)}
    for word in words:
        for left, right in zip(word, word, strict=True) if first < second else pairwise(word):
            counts.update(product(left[first], right[second]))
    names = ["onset", "nucleus", "coda"]
    forms = ["".join(map("".join, word)) for word in sorted(words)]
    table = LANGUAGE.cooccur(forms, positions=[names[first], names[second]])
    assert_counts_equal(table, counts)
    assert ("a" in table["first"], "a" in table["second"]) == (first == 1, second == 1)


@pytest.mark.parametrize(
    ("file_name", "tier", "features"),
    [
        ("quechua/train.txt", {"syllabic": "-"}, ["cg", "sg"]),
        ("quechua/train.txt", {"sonorant": "-", "continuant": "-"}, ["cg"]),
        ("turkish/train.tsv", {"syll": "+"}, ["back", "round"]),
    ],
)
def test_real_lists_equal_an_independent_count(data_directory, file_name, tier, features):
    path = data_directory / file_name
    table_path = path.with_name("features.tsv")
    labels = {
        row[""]: "[" + " ".join(row[name] + name for name in features) + "]"
        for row in csv.DictReader(table_path.read_text("utf-8").splitlines(), delimiter="\t")
        if tier.items() <= row.items()
    }
    counts = Counter()
    for word in {line.split("\t")[0] for line in path.read_text("utf-8").splitlines()}:
        counts.update(pairwise(labels[segment] for segment in word.split() if segment in labels))
    matrix = "[" + " ".join(value + name for name, value in tier.items()) + "]"
    assert_counts_equal(phonlang.load(table_path).cooccur(path, by=features, tier=matrix), counts)


@pytest.mark.parametrize("tier", ["consonants", "C", "[-syllabic]", "-syllabic", "p b t d h"])
@pytest.mark.parametrize("by", ["Labial,{t d}", ["[place=labial]", "{C except p b h}"]])
def test_equivalent_classes_and_tiers_give_equal_counts(by, tier):
    words = generate_words(2)
    table = LANGUAGE.cooccur(words, by=by, tier=tier)
    reference = LANGUAGE.cooccur(words, by="place", tier="C")
    assert sorted(table["observed"]) == sorted(reference["observed"])
    assert table["second"][2] == "other"


def test_class_that_is_never_second_has_undefined_ratios():
    table = LANGUAGE.cooccur(["bat", "pat"], by="voice", tier="C")
    assert table["observed"] == [0, 1, 0, 1]
    assert [isnan(ratio) for ratio in table["ratio"]] == [True, False, True, False]


def test_chance_ratio_equals_the_ratio_of_free_combination():
    frequencies = dict(zip("pbtdh", [1, 2, 3, 5, 7], strict=True))
    words = {f"{a}a{b}": frequencies[a] * frequencies[b] for a, b in product(frequencies, repeat=2)}
    table = LANGUAGE.cooccur(words, by="place", tier="C", counts="token", exclude_identical=True)
    assert table["chance_ratio"][:-1] == pytest.approx(table["ratio"][:-1])
    assert table["ratio"][0] < 0.9
    assert isnan(table["ratio"][-1])


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"by": "plaec"}, "unknown-name"),
        ({"by": "place,Labial"}, "invalid-option"),
        ({"by": "segment,voice"}, "invalid-option"),
        ({"by": "p,#"}, "invalid-option"),
        ({"by": "Labial,[+voice]"}, "overlapping-classes"),
        ({"by": "[αvoice]"}, "misplaced-variable"),
        ({"tier": "vowels"}, "unknown-tier"),
        ({"distance": 0}, "invalid-option"),
        ({"distance": 9}, "no-pairs"),
        ({"tier": "[+syllabic -voice]"}, "no-pairs"),
        *(({"positions": p}, "invalid-option") for p in ["2,1", "0,1", "-1,2", "1", "1,coda"]),
        ({"positions": "1,2", "distance": 2}, "conflicting-options"),
    ],
)
def test_invalid_options_are_rejected(options, code):
    with pytest.raises(phonlang.PhonError) as error:
        LANGUAGE.cooccur(["batida"], **options)
    assert error.value.code == code


def test_class_count_is_limited():
    names = [f"s{index}" for index in range(301)]
    rows = ", ".join(f"{name} [value=v{name}]" for name in names)
    language = phonlang.loads(f"features {{ {rows} }}")
    for by in ("segment", "value", names):
        with pytest.raises(phonlang.PhonError) as error:
            language.cooccur([names], by=by)
        assert error.value.code == "limit-exceeded"


def test_command_agrees_with_python(phon):
    Path("a.phon").write_text(SPEC, "utf-8")
    Path("words.txt").write_text("\n".join(generate_words(3)), "utf-8")
    table = LANGUAGE.cooccur("words.txt", by="voice", tier="C", positions=(-2, -1))
    command = ["cooccur", "a.phon", "words.txt", "--by", "voice", "--tier", "C"]
    command += ["--positions", "-2,-1"]
    assert phon(*command, "--format", "csv").stdout == table.format_rows("csv")
    assert phon(*command, "--matrix", "--format", "latex").stdout == table.matrix.latex()
    assert phon(*command, "--plot", "map.svg").stdout.endswith(f"{table.matrix}\n")
    assert "<svg" in Path("map.svg").read_text("utf-8")
    assert table.matrix["[-voice]"][0] == f"{table[1]['ratio']:.2f}"
    result = phon("cooccur", "ipa", "words.txt", "--positions", "onset,coda")
    assert get_codes(result.stderr) == ["no-syllables"]


@pytest.mark.parametrize(
    ("notation", "words"),
    [("ipa", "ʃɪθ θʊʃ"), ("spelling", "shith thush"), ("x-sampa", "SIT TUS")],
)
def test_words_are_read_in_any_notation(phon, notation, words):
    spelling = "spelling { ʃ -> sh, θ -> th, ɪ -> i, ʊ -> u }"
    Path("a.phon").write_text(f"features ipa {{ ʃ θ ɪ ʊ }}\n{spelling}\n", "utf-8")
    Path("words.txt").write_text(words.replace(" ", "\n"), "utf-8")
    flags = ["--notation", notation, "--positions", "1,2", "--format", "csv"]
    rows = csv.DictReader(io.StringIO(phon("cooccur", "a.phon", "words.txt", *flags).stdout))
    assert {r["first"] + r["second"] for r in rows if r["observed"] == "1"} == {"ʃɪ", "θʊ"}


def test_heat_map_shows_counts_and_masks_sparse_cells():
    words = ["pap", *(f"t{'a' * length}t" for length in range(1, 20))]
    table = LANGUAGE.cooccur(words, by="p,t", tier="C")
    assert table["sparse"] == [True, True, True, False]
    assert table.matrix["p"] == ["?20.00", "?0.00"]
    ax = Figure().add_subplot()
    assert table.plot(ax) is ax
    assert {"20.00", "1/0.1", "1.05", "19/18"} <= {text.get_text() for text in ax.texts}
    assert ax.collections[0].get_array().mask.ravel().tolist() == table["sparse"]
    assert ax.collections[0].norm(1) == pytest.approx(0.5)


def test_colour_scale_is_monotonic_in_greyscale():
    luma = RATIO_COLOURS(np.linspace(0, 1, 17))[:, :3] @ [0.299, 0.587, 0.114]
    assert (np.diff(luma) > 0).all()


@pytest.mark.parametrize(
    ("tier", "by", "counts"),
    [
        ("{a i}", "a,i", {("a", "a"): 1, ("a", "i"): 2}),
        ("{[+syllabic] except i}", "low", {("[+low]", "[+low]"): 1}),
        ("{a ˈa}", "a,ˈa", {("a", "ˈa"): 1}),
        ("[+syllabic]", "a,[+stress]", {("a", "[+stress]"): 2, ("[+stress]", "other"): 1}),
    ],
)
def test_named_vowel_includes_its_stressed_forms_unless_stress_is_mentioned(tier, by, counts):
    table = phonlang.cooccur("ipa", ["kaˈtati", "paˈti"], tier=tier, by=by)
    assert_counts_equal(table, Counter(counts))
