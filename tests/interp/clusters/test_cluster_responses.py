"""Pooled rows, proportions, foreign segments, other responses and priors from a word list."""

import itertools

import numpy as np
import pytest
from cluster_specs import GRAMMAR, fit_clusters, map_column, write_table
from diagnostic_codes import raises_code, warns_code

EPENTHESIS = "candidate epenthesis { rule = ∅ -> ə / C _ C }\n"
OTHER = "candidate change { rule = other }\n"
FIXED = "weights { epenthesis base = -1 }\n"

pytestmark = pytest.mark.usefixtures("working_directory")


@pytest.mark.parametrize("cell", ["vd fn sp", "vd, fn, sp", "v d; f n; s p"])
def test_pooled_row_is_fitted_as_the_mean_of_its_clusters(cell):
    result = fit_clusters(EPENTHESIS, write_table(f"clusters|n|correct/{cell}|100|90"))
    rates = result.candidates["posterior"][::2]
    assert len(set(rates)) == 3
    assert np.mean(rates) == pytest.approx(0.9)
    assert result.predictions["condition"] == [cell]
    assert result.predictions["predicted"] == pytest.approx([0.9])
    refitted = fit_clusters(EPENTHESIS, result.simulate(10**8))
    assert refitted.weights["estimate"] == pytest.approx(result.weights["estimate"], abs=0.01)


def test_spaced_segments_are_not_a_pool():
    result = fit_clusters(EPENTHESIS, write_table("clusters|n|correct/v d|100|70"))
    assert result.candidates["cluster"] == ["v d", "v d"]


@pytest.mark.parametrize("values", [".6|.6|.2", "60%|60%|20%"])
def test_errors_that_sum_to_over_one_are_scaled(values):
    path = write_table(f"cluster|faithful|epenthesis|change/vd|{values}")
    result = fit_clusters(EPENTHESIS + OTHER, path)
    assert result.predictions["human"] == pytest.approx([0.6, 0.3, 0.1])
    assert result.predictions["predicted"] == pytest.approx([0.6, 0.3, 0.1])
    assert (len(result.tests), set(result.weights["low"])) == (0, {None})


def test_proportions_with_totals_equal_counts():
    results = [
        fit_clusters(EPENTHESIS, write_table(f"cluster|n|correct/vd|20|{first}/fn|40|{second}"))
        for first, second in [(0.25, 0.5), (5, 20)]
    ]
    assert results[0].models["loglik"] == pytest.approx(results[1].models["loglik"])


def test_incomplete_or_excessive_proportions_are_reported():
    with warns_code("unassigned-responses"):
        fit_clusters(EPENTHESIS, write_table("cluster|faithful|epenthesis/vd|.4|.3"))
    with raises_code("counts-exceed-total"):
        fit_clusters(EPENTHESIS + OTHER, write_table("cluster|faithful|epenthesis/vd|.7|.6"))


def test_blank_measurement_requires_a_default():
    path = write_table("cluster|burst|n|correct/vd|NA|100|80/vd|10|100|50")
    candidate = "candidate epenthesis {{\nrule = ∅ -> ə / C _ C\ncue burst = column burst {}\n}}"
    result = fit_clusters(candidate.format("or 0"), path)
    assert result.weights["estimate"][1] == pytest.approx(np.log(4) / 10)
    with raises_code("expected-number"):
        fit_clusters(candidate.format(""), path)


def test_held_out_rows_are_predicted_from_the_other_rows():
    path = write_table("cluster|burst|n|correct/vd|1|100|80/vd|2|100|70/vd|3|100|60")
    candidate = "candidate epenthesis {\nrule = ∅ -> ə / C _ C\ncue burst = column burst\n}"
    scores = map_column(fit_clusters(candidate, path).models, "model", "heldout_rows")
    correct = np.array([80, 70, 60])
    rates = (correct.sum() - correct + 1) / 202
    expected = correct @ np.log(rates) + (100 - correct) @ np.log(1 - rates)
    assert scores["no cues"] == pytest.approx(expected, abs=1e-3)


def test_foreign_segment_has_the_predictions_of_its_native_one():
    mapping = f"{EPENTHESIS}foreign = θ -> f, ɲ -> n\n"
    for result in [
        fit_clusters(f"{mapping}{FIXED}stimuli = θɲ, fn, sn"),
        fit_clusters(mapping, write_table("cluster|n|correct/θɲ|9|3/fn|9|5/sn|9|8")),
    ]:
        rates = map_column(result.predictions, "condition", "predicted")
        assert rates["θɲ"] == pytest.approx(rates["fn"])
        assert rates["fn"] < rates["sn"]


def test_foreign_segment_is_mapped_to_the_native_spelling():
    grammar = GRAMMAR + "spelling { f -> ph }\n"
    path = write_table("cluster|n|correct/θn|9|3/phn|9|5")
    result = fit_clusters(f"{EPENTHESIS}foreign = θ -> f", path, grammar)
    assert result.candidates["forms"][::2] == ["phn", "phn"]


@pytest.mark.parametrize(
    ("mapping", "code"),
    [
        ("θ f", "invalid-setting"),
        ("v -> f", "invalid-setting"),
        ("θ -> f, θ -> s", "duplicate-setting"),
        ("θ -> x", "unknown-segment"),
    ],
)
def test_invalid_foreign_mapping_is_an_error(mapping, code):
    with raises_code(code):
        fit_clusters(f"{EPENTHESIS}{FIXED}stimuli = fn\nforeign = {mapping}")


def test_every_unknown_segment_is_counted():
    with raises_code("unknown-segment") as caught:
        fit_clusters(EPENTHESIS, write_table("cluster|n|correct/kl|9|3/bl|9|5/θl|9|8"))
    first, second = (diagnostic.title.split() for diagnostic in caught.value.diagnostics)
    assert {"`l`", "3"} <= set(first)
    assert {"`θ`", "1"} <= set(second)


def test_prior_is_learned_from_the_types_of_a_word_list(tmp_path):
    onsets = [*"ptkbdgfsvzmn", "sp", "st", "sk", "sm", "sn"]
    words = ["".join(p) for p in itertools.product(onsets, "aə", "ptkbdgfsvzmn", "aə")]
    path = tmp_path / "words.tsv"
    rows = [f"{word}\t{1000 if word[0] == 'z' else 1}\n" for word in words]
    path.write_text("".join(["word\tfrequency\n", *rows]), "utf-8")
    settings = f"{EPENTHESIS}{FIXED}stimuli = sp, vd\n"
    from_file = fit_clusters(f'{settings}prior from "{path.as_posix()}"')
    grammar = f"{GRAMMAR}lexicon {{ {', '.join(words)} }}"
    from_lexicon = fit_clusters(f"{settings}prior from lexicon", grammar=grammar)
    rates = from_file.predictions["predicted"]
    assert rates == pytest.approx(from_lexicon.predictions["predicted"])
    assert rates[0] > 0.8 > 0.2 > rates[1]
    with raises_code("no-lexicon"):
        fit_clusters(f"{settings}prior from lexicon")


def test_prior_from_a_spec_replaces_the_grammar(tmp_path):
    path = tmp_path / "other.phon"
    path.write_text(GRAMMAR + "constraint 3 = *# s p", "utf-8")
    settings = f"{EPENTHESIS}{FIXED}stimuli = sp, vd\n"
    result = fit_clusters(f'{settings}prior from "{path.as_posix()}"')
    expected = fit_clusters(settings, grammar=path.read_text("utf-8"))
    assert result.predictions["predicted"] == pytest.approx(expected.predictions["predicted"])
