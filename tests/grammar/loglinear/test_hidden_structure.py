from math import exp, log

import numpy as np
import pytest
from attrs import evolve

import phonlang
from phonlang.grammar.loglinear.choices import ChoiceLikelihood, Choices
from phonlang.grammar.loglinear.fitting import (
    WeightSpace,
    find_infinite_weights,
    maximize_likelihood,
)
from phonlang.grammar.loglinear.hidden import HiddenChoiceLikelihood
from phonlang.grammar.loglinear.inference import compute_weight_inferences
from phonlang.grammar.loglinear.restarts import DEFAULT_START_COUNT, search_maximum


def create_choices(tableaux):
    """Convert lists of (count, violations of each structure), one list for each input."""
    rows, starts, counts, form_starts = [], [], [], []
    for forms in tableaux:
        starts.append(len(rows))
        for count, structures in forms:
            form_starts.append(len(rows))
            rows += structures
            counts += [count] + [0] * (len(structures) - 1)
    return Choices(
        np.array(rows, float), np.array(starts), np.array(counts, float), np.array(form_starts)
    )


def create_space(size):
    return WeightSpace(np.zeros(size), np.full(size, np.inf))


def enumerate_log_likelihood(tableaux, weights):
    total = 0.0
    for forms in tableaux:
        masses = [sum(exp(-np.dot(row, weights)) for row in rows) for _, rows in forms]
        total += sum(
            count * log(mass / sum(masses)) for (count, _), mass in zip(forms, masses, strict=True)
        )
    return total


def differentiate(function, point, step):
    offsets = np.eye(len(point)) * step
    return np.array([function(point + x) - function(point - x) for x in offsets]) / (2 * step)


@pytest.mark.parametrize("seed", range(6))
def test_likelihood_and_derivatives_match_enumeration(seed):
    random = np.random.default_rng(seed)
    tableaux = [
        [
            (random.integers(3), random.integers(0, 4, (random.integers(1, 4), 3)).tolist())
            for _ in range(3)
        ]
        for _ in range(4)
    ]
    # Large weights make some rows negligible.
    weights = random.uniform(-1, 3, 3) * (20 if seed % 2 else 1)
    likelihood = HiddenChoiceLikelihood(create_choices(tableaux))

    def compute_value(point):
        return enumerate_log_likelihood(tableaux, point)

    value, gradient = likelihood.evaluate(weights)
    hessian = differentiate(lambda x: differentiate(compute_value, x, 1e-3), weights, 1e-3)
    assert value == pytest.approx(compute_value(weights))
    assert gradient == pytest.approx(differentiate(compute_value, weights, 1e-5), abs=1e-6)
    assert likelihood.compute_negative_hessian(weights) == pytest.approx(-hessian, abs=1e-4)
    assert likelihood.score_units(weights, likelihood).sum() == pytest.approx(value)
    assert value <= likelihood.upper_bound


def create_two_analyses(extra_count):
    """Either weight explains the data, and their equality is the worst case.

    `extra_count` observations favour the second weight.
    """
    return [
        [(90, [[2, 0], [0, 2]]), (10, [[1, 1]])],
        [(50, [[0, 0]]), (8, [[1, 1]])],
        [(5 + extra_count, [[0, 0]]), (1, [[0, 1]])],
        [(5, [[0, 0]]), (1, [[1, 0]])],
    ]


def test_search_escapes_a_local_maximum_and_is_reproducible():
    likelihood = HiddenChoiceLikelihood(create_choices(create_two_analyses(10)))
    start = np.array([3.0, 0])
    local = maximize_likelihood(likelihood, create_space(2), start)
    best, repeated = (
        search_maximum(likelihood, create_space(2), 12, first_starts=[start]) for _ in range(2)
    )
    assert best.objective > local.objective + 1
    assert best.weights.tolist() == repeated.weights.tolist()
    assert 0 < best.search.best_count < best.search.start_count == 12
    assert best.search.other_maxima[0].weights == pytest.approx(local.weights, abs=1e-4)


@pytest.mark.parametrize("extra_count", [0, 1, 10])
def test_intervals_and_tests_match_a_grid_search(extra_count):
    tableaux = create_two_analyses(extra_count)
    best = search_maximum(HiddenChoiceLikelihood(create_choices(tableaux)), create_space(2), 12)
    grid = np.linspace(0, 4, 401)
    points = np.stack(np.meshgrid(grid, grid, indexing="ij"), axis=-1)
    surface = 0
    for forms in tableaux:
        masses = [np.exp(-points @ np.transpose(rows)).sum(axis=-1) for _, rows in forms]
        for (count, _), mass in zip(forms, masses, strict=True):
            surface += count * np.log(mass / sum(masses))
    assert best.objective == pytest.approx(surface.max(), abs=0.01)
    for index, inference in compute_weight_inferences(best)[1].items():
        statistics = 2 * (best.objective - surface.max(axis=1 - index))
        # The critical value depends on how many weights are at 0.
        inner, outer = grid[statistics < 3.84], grid[statistics < 6]
        assert outer.min() - 0.01 <= inference.low <= inner.min()
        assert inner.max() <= inference.high <= outer.max() + 0.01
        assert inference.test.statistic == pytest.approx(statistics[0], abs=0.01)
        assert inference.unidentified == (extra_count == 0)


def test_an_indefinite_initial_information_does_not_end_the_fit():
    likelihood = ChoiceLikelihood(create_choices([[(3, [[0]]), (1, [[1]])]]))
    likelihood.is_expensive = True
    fit = maximize_likelihood(likelihood, create_space(1), np.array([40.0]), np.array([[-1e-12]]))
    assert fit.weights == pytest.approx([log(3)], abs=1e-5)


def test_negative_curvature_of_a_weight_on_its_bound_does_not_affect_the_others():
    likelihood = HiddenChoiceLikelihood(create_choices(create_two_analyses(0)))
    weights = np.array([0.3, 0])
    exact = likelihood.compute_negative_hessian(weights)
    assert np.linalg.eigvalsh(exact)[0] < 0
    information = likelihood.approximate_information(weights, 0.0, np.array([False, True]))
    assert information[0] == pytest.approx([abs(exact[0, 0]), 0])


def test_infinite_weight_is_detected_despite_the_error_of_finite_differences():
    class InexactLikelihood(HiddenChoiceLikelihood):
        has_exact_information = False

        def compute_information(self, weights):
            information = super().compute_information(weights)
            return information + np.eye(2) * self.finite_difference_step * information.max()

    tableaux = [
        [(900, [[0, 0], [1, 0]]), (100, [[2, 0]])],
        [(1, [[0, 0]]), (0, [[0, 1]])],
    ]
    best = search_maximum(HiddenChoiceLikelihood(create_choices(tableaux)), create_space(2), 2)
    estimate = evolve(best, likelihood=InexactLikelihood(create_choices(tableaux)))
    assert find_infinite_weights(estimate).tolist() == [0, 1]


def test_search_stops_at_the_upper_bound():
    choices = create_choices([[(1, [[0, 1], [0, 2]]), (0, [[1, 0]])]])
    search = search_maximum(HiddenChoiceLikelihood(choices), create_space(2)).search
    assert search.is_global
    assert (search.start_count, search.max_start_count) == (1, DEFAULT_START_COUNT)


def test_unambiguous_observations_need_one_start():
    choices = create_choices([[(3, [[0, 0]]), (1, [[1, 0]]), (0, [[1, 1], [2, 0]])]])
    best = search_maximum(HiddenChoiceLikelihood(choices), create_space(2))
    plain = ChoiceLikelihood(evolve(choices, form_starts=None))
    assert best.search is None
    assert best.objective == pytest.approx(maximize_likelihood(plain, create_space(2)).objective)


def test_expected_violations_are_those_of_the_fit_without_the_constraint():
    tableaux = {
        "input": ["a"] * 3,
        "output": ["x", "x", "y"],
        "hidden": ["x1", "x2", "y1"],
        "frequency": [30, 30, 40],
        "A": [1, 0, 0],
    }
    (row,) = phonlang.fit(tableaux, sigma=1)
    # With the weight at 0, each structure has a third of the 70 observations.
    assert row["expected"] == pytest.approx(70 / 3)
