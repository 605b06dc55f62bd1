"""Entailed rankings, proofs and choices of parses, against the enumeration of all rankings."""

from collections import Counter
from itertools import combinations, permutations

import numpy as np
from diagnostic_codes import raises_code

from phonlang.grammar.arrays import list_set_bits
from phonlang.grammar.loglinear.choices import Choices
from phonlang.grammar.ranking import parses
from phonlang.grammar.ranking.conditions import create_conditions
from phonlang.grammar.ranking.demotion import stratify_constraints
from phonlang.grammar.ranking.entailment import Entailments

SIZE = 5
RANKINGS = list(permutations(range(SIZE)))


def satisfies(ranking, conditions):
    """Return whether the first constraint in `ranking` of each (W, L) with an L is a W."""
    return all(
        not l_mask or next(w_mask >> k & 1 for k in ranking if (w_mask | l_mask) >> k & 1)
        for w_mask, l_mask in conditions
    )


def to_conditions(dominances):
    return [(higher, 1 << lower) for higher, lower in dominances]


def entails(rankings, higher, lower):
    return all(satisfies(ranking, [(higher, 1 << lower)]) for ranking in rankings)


def filter_rankings(conditions):
    return [ranking for ranking in RANKINGS if satisfies(ranking, conditions)]


def check_dominances(entailments, rankings):
    expected = {
        (1 << a, b) for a, b in permutations(range(SIZE), 2) if entails(rankings, 1 << a, b)
    }
    assert set(entailments.list_dominances(transitive=True)) == expected
    for higher, lower in entailments.disjunctions:
        assert entails(rankings, higher, lower)
        assert not any(entails(rankings, higher ^ 1 << k, lower) for k in list_set_bits(higher))


def test_dominances_and_proofs_match_enumeration_of_rankings():
    totals = Counter()
    for seed in range(60):
        random = np.random.default_rng(seed)
        differences = random.choice([-1, 0, 0, 1], (random.integers(1, 9), SIZE))
        conditions = create_conditions(differences)
        target = RANKINGS[seed]
        conditions = [item if satisfies(target, [item]) else item[::-1] for item in conditions]
        rankings = filter_rankings(conditions)
        entailments = Entailments(SIZE, [conditions])
        check_dominances(entailments, rankings)
        edges, disjunctions = entailments.list_dominances(False), entailments.disjunctions
        basis = to_conditions(edges + disjunctions)
        assert filter_rankings(basis) == rankings
        for item in to_conditions(disjunctions):
            assert filter_rankings(set(basis) - {item}) != rankings
        for item in to_conditions(edges):
            assert not satisfies_all(filter_rankings(set(to_conditions(edges)) - {item}), item)
        for dominance in entailments.list_dominances(True) + disjunctions:
            proof = entailments.find_proof(dominance, 0)
            assert set(proof) <= set(conditions)
            assert entails(filter_rankings(proof), *dominance)
            for smaller in combinations(conditions, len(proof) - 1):
                assert not entails(filter_rankings(smaller), *dominance)
            totals["long proofs"] += len(proof) > 1
        totals["disjunctions"] += len(disjunctions)
    assert min(totals.values()) > 20


def satisfies_all(rankings, condition):
    return all(satisfies(ranking, [condition]) for ranking in rankings)


def generate_hidden_structure(seed):
    """Return up to 4 tableaux of 6 rows, which are 3 overt forms. Some have two winning forms."""
    random = np.random.default_rng(seed)
    input_count = random.integers(1, 5)
    violations = random.integers(0, 2 + seed % 2, (6 * input_count, SIZE)).astype(float)
    starts = 6 * np.arange(input_count)
    counts = np.zeros(len(violations))
    counts[starts] = 1
    if seed % 5 == 0:
        counts[3], violations[4] = 1, violations[1]
    return Choices(violations, starts, counts, np.add.outer(starts, [0, 3, 5]).ravel())


def selects_observed_forms(choices, ranking):
    for part in choices.get_row_slices():
        vectors = choices.violations[part][:, ranking].tolist()
        forms = choices.form_indices[part]
        if {*forms[[v == min(vectors) for v in vectors]]} != {*forms[choices.counts[part] > 0]}:
            return False
    return True


def test_hidden_structure_matches_enumeration_of_rankings():
    totals = Counter()
    for seed in range(100):
        choices = generate_hidden_structure(seed)
        rankings = [r for r in RANKINGS if selects_observed_forms(choices, r)]
        result = stratify_constraints(choices)
        assert bool(rankings) == (not len(result.conflict))
        if not rankings:
            totals["inconsistent"] += 1
            continue
        refinements = {r for r in RANKINGS if (np.diff(result.strata[list(r)]) >= 0).all()}
        assert refinements <= set(rankings)
        search = parses.ParseSearch(choices)
        cases = [
            create_conditions(search.compute_differences(search.list_pairs(selection)))
            for selection in search.generate_selections()
        ]
        assert sorted(r for case in cases for r in filter_rankings(case)) == rankings
        check_dominances(Entailments(SIZE, cases), rankings)
        totals["several choices"] += len(cases) > 1
    assert min(totals["inconsistent"], totals["several choices"]) > 10


def test_search_exceeding_the_step_limit_is_rejected(monkeypatch):
    monkeypatch.setattr(parses, "MAX_SEARCH_STEPS", 1)
    monkeypatch.setattr(parses, "MAX_SEARCH_CELLS", 1)
    with raises_code("limit-exceeded"):
        list(parses.ParseSearch(generate_hidden_structure(1)).generate_selections())
    with raises_code("limit-exceeded"):
        stratify_constraints(generate_hidden_structure(1))
