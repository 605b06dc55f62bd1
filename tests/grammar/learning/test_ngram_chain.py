"""The approximations in the smooth layer's fit, compared with the exact float64 automaton."""

import numpy as np
import pytest

import phonlang
from phonlang.grammar.automata.automaton import Automaton
from phonlang.grammar.learning.likelihood import Likelihood, TrainingData, fold_length_counts
from phonlang.grammar.learning.ngram_chain import evaluate_chain
from phonlang.grammar.smooth import NgramLayer
from phonlang.grammar.words import Lexicon, Words


@pytest.mark.parametrize("order", [2, 3, 4])
@pytest.mark.parametrize("conditions_on_length", [True, False])
def test_chain_matches_the_automaton(order, conditions_on_length):
    layer = NgramLayer(3, [0b001, 0b010, 0b100], order)
    costs = np.random.default_rng(0).normal(1.5, 1, layer.size)
    length_counts = np.array([0.0, 3, 0, 5, 2, 1])
    total_log_z, counts = evaluate_chain(
        np.exp(-costs, dtype=np.float32).reshape(4, -1, 4),
        length_counts,
        conditions_on_length=conditions_on_length,
    )

    forward = Automaton(layer.build_machines(costs)).forward(5)
    log_z = forward.log_z
    if not conditions_on_length:
        log_z = np.full(6, np.logaddexp.reduce(log_z))
        length_counts = length_counts.sum() * np.exp(forward.log_z - log_z)
    assert total_log_z == pytest.approx(length_counts @ log_z, abs=1e-4)
    assert counts == pytest.approx(
        layer.compute_totals(forward.compute_arc_counts(length_counts)), abs=1e-4
    )


def test_folded_lengths_preserve_word_count_total_length_and_parity():
    length_counts = np.array([0.0, 0, 20, 50, 90, 99, 80, 60, 40, 20, 9, 5, 0, 2, 0, 0, 0, 1])
    folded = fold_length_counts(length_counts)
    assert len(folded) == 11
    assert folded.min() >= 0
    assert folded @ np.arange(11) == length_counts @ np.arange(18)
    assert folded[::2].sum() == length_counts[::2].sum()
    assert folded[1::2].sum() == length_counts[1::2].sum()


def test_lengths_are_not_folded_into_negative_counts():
    length_counts = np.bincount([20, 20, 21]).astype(float)
    assert fold_length_counts(length_counts).tolist() == length_counts.tolist()


@pytest.mark.parametrize("weight", [2.0, 150.0])
def test_float32_likelihood_matches_float64_even_if_it_underflows(weight):
    grammar = phonlang.loads(
        "features { p [-syl] a [+syl] }\nlength { 2 = 1, 3 = 1 }\nconstraint 1 = *{p a} #"
    ).grammar
    data = TrainingData(grammar, Lexicon(Words.from_sequences([(0, 1), (1, 0, 1)]), np.ones(2)))
    actual, expected = (
        Likelihood(data, [grammar.matchers], dtype)(np.array([weight]))
        for dtype in (np.float32, np.float64)
    )
    assert actual.log_normaliser == pytest.approx(expected.log_normaliser, abs=1e-4)
    assert actual.expected == pytest.approx(expected.expected, abs=1e-4)
