from collections import Counter
from functools import lru_cache

import numpy as np
import pytest
from diagnostic_codes import raises_code
from random_grammars import FEATURES, enumerate_grammar, generate_spec
from scipy.stats import chisquare

import phonlang
from phonlang.grammar.words import Words

pytestmark = pytest.mark.filterwarnings("ignore::phonlang.PhonWarning")


@lru_cache(maxsize=1)
def enumerate_random_spec(seed):
    """Cached, as consecutive test cases share a seed."""
    return enumerate_grammar(phonlang.loads(generate_spec(seed)).grammar)


@pytest.mark.parametrize("reachable_only", [False, True])
@pytest.mark.parametrize("seed", range(60))
def test_automaton_agrees_with_enumeration(seed, reachable_only, monkeypatch):
    if reachable_only:
        monkeypatch.setattr("phonlang.grammar.automata.automaton.MAX_PAIRED_STATES", 0)
    language = phonlang.loads(generate_spec(seed))
    all_words, counts, probabilities = enumerate_random_spec(seed)
    words = Words.from_sequences(all_words)
    assert language.grammar.matchers.count_violations(words).tolist() == counts
    if not any(probabilities):
        with raises_code("empty-language"):
            language.sample()
        return
    distribution = language.distribution
    assert np.exp(distribution.compute_log_probabilities(words)) == pytest.approx(
        probabilities, abs=1e-12
    )
    assert distribution.compute_expected_violations() == pytest.approx(
        np.dot(probabilities, counts)
    )
    prefixes = all_words[:40]
    expected = [
        sum(
            p
            for word, p in zip(all_words, probabilities, strict=True)
            if word[: len(start)] == start
        )
        for start in prefixes
    ]
    assert np.exp(
        distribution.compute_log_prefix_probabilities(Words.from_sequences(prefixes))
    ) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(20))
def test_score_follows_its_definition(seed):
    language = phonlang.loads(generate_spec(seed, weights=("0.4", "3", "7", "-0.6")))
    all_words, _, probabilities = enumerate_grammar(language.grammar)
    prefix_masses_by_length = Counter()
    for word, probability in zip(all_words, probabilities, strict=True):
        for size in range(len(word) + 1):
            prefix_masses_by_length[len(word), word[:size]] += probability

    def compute_score(word, probability):
        if not probability:
            return -np.inf
        surprisals = -np.diff(
            np.log(
                [prefix_masses_by_length[len(word), word[:size]] for size in range(len(word) + 1)]
            )
        )
        excess_surprisal = np.maximum(surprisals - 6, 0).sum()
        return np.log(probability) - excess_surprisal / 2

    expected = list(map(compute_score, all_words, probabilities, strict=True))
    assert language.distribution.compute_scores(Words.from_sequences(all_words)) == pytest.approx(
        expected
    )


@pytest.mark.parametrize("seed", range(60))
def test_grammar_round_trips_through_text(seed):
    language = phonlang.loads(generate_spec(seed))
    reloaded = phonlang.loads(language.text())
    assert reloaded.grammar == language.grammar
    assert reloaded.text() == language.text()


def test_penalties_match_hayes_and_wilson(data_directory, examples_directory):
    language = phonlang.load(examples_directory / "hayes_wilson_2008.phon")
    table = language.score(data_directory / "english_onsets" / "hayes_wilson_scores.tsv")
    assert len(table) == 14_424
    assert table["penalty"] == pytest.approx(list(map(float, table["published"])), abs=1e-3)


def test_samples_follow_the_exact_distribution(toy_path):
    language = phonlang.load(toy_path)
    words, _, probabilities = enumerate_grammar(language.grammar)
    forms = Words.from_sequences(words).format_words(language.grammar.inventory)
    exact = {form: p for form, p in zip(forms, probabilities, strict=True) if p}
    samples = Counter(language.sample(50_000, seed=1))
    assert len(exact) == 108
    assert samples.keys() == exact.keys()
    assert (
        chisquare([samples[w] for w in exact], [50_000 * p for p in exact.values()]).pvalue > 0.001
    )


def test_default_lengths_are_geometric_with_a_mean_of_five():
    table = phonlang.loads(FEATURES).score(["p", "p a p", "p a " * 100])
    expected = [np.log(0.2) + (n - 1) * np.log(0.8) - n * np.log(5) for n in (1, 3, 200)]
    assert table["logprob"] == pytest.approx(expected)


def test_large_weight_common_to_all_words_cancels_out():
    unweighted = phonlang.loads(FEATURES).score("p a p")
    weighted = phonlang.loads(FEATURES + "constraint 1000 = *[]").score("p a p")
    assert weighted["penalty"] == [3000]
    assert weighted["logprob"] == pytest.approx(unweighted["logprob"])


def test_product_automaton_omits_unreachable_state_pairs(monkeypatch):
    spec = """features ipa { p t k b d s z m n l r i e a o u }
    class C = [-syllabic]
    class V = [+syllabic]
    tier vowels = V
    template = ((C) V (V) (C))*1-4
    constraint 2 on vowels = *[αround][-αround]
    constraint 2 = *C$1 V C$1"""
    unpruned = phonlang.loads(spec)
    words = unpruned.sample(50, seed=1)
    monkeypatch.setattr("phonlang.grammar.automata.automaton._FEW_PAIRS", 0)
    pruned = phonlang.loads(spec)
    sizes = [language.distribution.components[0].automaton.size for language in (pruned, unpruned)]
    assert sizes[0] < sizes[1] / 4
    assert pruned.score(words)["score"] == pytest.approx(unpruned.score(words)["score"])


def test_language_is_usable_after_a_keyboard_interrupt(monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    language = phonlang.loads(FEATURES)
    with monkeypatch.context() as patch:
        patch.setattr(
            "phonlang.grammar.automata.backward.BackwardPass._try_linear_step", raise_interrupt
        )
        with pytest.raises(KeyboardInterrupt):
            language.score("p a p")
    assert language.score("p a p")["logprob"] == pytest.approx([np.log(0.2 * 0.8**2 / 5**3)])


def test_two_specs_with_the_same_probabilities_have_the_same_scores():
    start = "features ipa { p t a i }\nlength { 3 = 1 }\n"
    one = phonlang.loads(start + "constraint 12 = *p t").score(["a p t", "a t p"])
    two = phonlang.loads(start + "constraint 6 = *p t\nconstraint 6 = *[+labial] t").score(
        ["a p t", "a t p"]
    )
    assert one["score"] == pytest.approx(two["score"])
    assert one["score"][0] < one["logprob"][0] - 3
    assert one["score"][1] == one["logprob"][1]
