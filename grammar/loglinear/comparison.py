"""Comparison of two models of the same data, by likelihood-ratio test and cross-validation."""

from collections.abc import Callable
from math import sqrt

import numpy as np
from attrs import frozen
lazy from scipy.optimize import nnls
lazy from scipy.special import stdtrit

from phonlang.grammar.arrays import Bools, Floats, Ints
from phonlang.grammar.folds import cross_validate
from phonlang.grammar.loglinear.chi_squared import compute_chi_squared_tail
from phonlang.grammar.loglinear.fitting import Maximum, maximize_likelihood
from phonlang.grammar.loglinear.inference import compute_ratio_statistic
from phonlang.grammar.loglinear.likelihood import (
    SINGULAR_TOLERANCE,
    LogLikelihood,
    compute_eigendecomposition,
    compute_rank,
    compute_schur_complement,
)
from phonlang.grammar.loglinear.restarts import search_maximum

_SAMPLE_COUNT = 10_000


def compute_held_out_log_likelihoods(
    estimate: Maximum, folds: Ints, report_progress: Callable[[int], None] = lambda fold: None
) -> Floats:
    """Return the log-likelihood of each unit under a fit to the other folds.

    Units in fold −1 have no data.
    """
    likelihood = estimate.likelihood
    # The ridge makes the optimum unique, so the warm start does not affect the result.
    space = estimate.space.add_ridge(1e-5 * likelihood.scales**2)

    def score_fold(test_mask: Bools) -> Floats:
        report_progress(int(folds[test_mask][0]))
        training = likelihood.select_units(~test_mask)
        start = estimate
        if estimate.search and estimate.needs_restarts:
            # The test units must not choose among the maxima, so the search is repeated.
            search = estimate.search
            start = search_maximum(training, estimate.space, search.max_start_count, search.seed)
        weights = maximize_likelihood(
            training, space, start.weights, start.approximate_information
        ).weights
        return likelihood.score_units(weights, training)[test_mask]

    return cross_validate(score_fold, folds)


def compute_paired_difference(first: Floats, second: Floats) -> tuple[float, float, float]:
    """Return Σ (`first` − `second`) and the bounds of its 95% Student's t interval."""
    differences = first - second
    total = float(differences.sum())
    unit_count = len(differences)
    margin = float(stdtrit(unit_count - 1, 0.975) * differences.std(ddof=1)) * sqrt(unit_count)
    return total, total - margin, total + margin


@frozen
class NestedComparison:
    """A likelihood-ratio test. Model `larger_index`, 0 or 1, nests the other."""

    larger_index: int
    statistic: float
    df: int
    p: float


def compare_nested_models(
    fits: tuple[Maximum, Maximum], joint: LogLikelihood
) -> NestedComparison | None:
    """Test the smaller of two nested models against the larger; return None if not nested.

    A model is nested if the other can reproduce all its predictions with weights in bounds. `joint`
    has the first model's weights, then the second's, then one copy of any baseline. Names are
    ignored, so a constraint is also nested in two constraints that sum to it.
    """
    sizes = [fit.likelihood.size - fit.likelihood.nuisance_count for fit in fits]
    free = [fit.space.free[:size] for fit, size in zip(fits, sizes, strict=True)]
    structure = compute_schur_complement(joint.structure, np.arange(joint.size) >= sum(sizes))
    free_indices = [np.flatnonzero(free[0]), sizes[0] + np.flatnonzero(free[1])]
    ranks = [compute_rank(structure[indices][:, indices]) for indices in free_indices]
    for larger in (0, 1):
        full = fits[larger]
        indices = np.flatnonzero(free[larger])
        is_bounded = bool((full.space.lower[indices] == 0).all())
        required_mask = _find_spanning_weights(
            structure, free_indices[larger], free_indices[1 - larger], is_bounded
        )
        if required_mask is not None:
            df = ranks[larger] - ranks[1 - larger]
            statistic = compute_ratio_statistic(full, fits[1 - larger])
            if null_bound_count := int(fits[1 - larger].on_bound.sum()):
                # As in `run_nested_test`, weights that only the smaller fit has on a bound add df.
                full_bound_count = int(full.on_bound[indices[required_mask]].sum())
                extra_df = max(null_bound_count - full_bound_count, 0) if df else 0
                p = _compute_mixture_p_value(statistic, df + extra_df, np.ones(1))
            else:
                dropped_indices = indices[~required_mask] if is_bounded else indices[:0]
                mixture_weights = _estimate_mixture_weights(full, dropped_indices, df)
                p = _compute_mixture_p_value(statistic, df, mixture_weights)
            return NestedComparison(larger, statistic, df, p)
    return None


def _find_spanning_weights(
    structure: Floats, larger_indices: Ints, smaller_indices: Ints, is_bounded: bool
) -> Bools | None:
    """Return the mask of the `larger_indices` needed to express the `smaller_indices` weights.

    Return None if they cannot be expressed. If `is_bounded`, coefficients must be nonnegative.
    """
    eigenvalues, eigenvectors = compute_eigendecomposition(structure)
    columns = (eigenvectors * np.sqrt(np.where(eigenvalues < SINGULAR_TOLERANCE, 0, eigenvalues))).T
    basis = (
        columns[:, larger_indices]
        if is_bounded
        else np.hstack([columns[:, larger_indices], -columns[:, larger_indices]])
    )
    required_mask = np.zeros(len(larger_indices), bool)
    for column in columns[:, smaller_indices].T:
        coefficients, residual_norm = nnls(np.column_stack([basis, np.zeros(len(basis))]), column)
        if residual_norm**2 > 10 * SINGULAR_TOLERANCE:
            return None
        required_mask |= coefficients[: len(larger_indices)] > 1e-4
    return required_mask


def _estimate_mixture_weights(full: Maximum, dropped_indices: Ints, df: int) -> Floats:
    """Return the chi-bar-squared weights: P(k dropped weights are positive) under the null.

    If the dropped weights are not identifiable, all are treated as unbounded, which makes the
    p-value conservative.
    """
    free = full.space.free
    deviations = np.sqrt(full.information.diagonal()[free]) + 1e-100
    nuisance_mask = ~np.isin(np.flatnonzero(free), dropped_indices)
    partial_information = compute_schur_complement(
        full.information[free][:, free] / np.outer(deviations, deviations), nuisance_mask
    )
    dropped_count = len(dropped_indices)
    if not 0 < dropped_count <= df or compute_rank(partial_information) < dropped_count:
        return np.ones(1)
    if len(dropped_indices) == 1:
        return np.full(2, 0.5)
    cholesky_factor = np.linalg.cholesky(partial_information).T
    samples = np.random.default_rng(0).standard_normal((_SAMPLE_COUNT, len(dropped_indices)))
    positive_counts = [np.count_nonzero(nnls(cholesky_factor, sample)[0]) for sample in samples]
    return np.bincount(positive_counts, minlength=len(dropped_indices) + 1) / _SAMPLE_COUNT


def _compute_mixture_p_value(statistic: float, df: int, mixture_weights: Floats) -> float:
    """Return the upper tail of a χ² mixture whose last component has `df` degrees of freedom."""
    if not statistic or not df:
        return 1.0
    degrees = range(df - len(mixture_weights) + 1, df + 1)
    return float(mixture_weights @ [compute_chi_squared_tail(statistic, k) for k in degrees])
