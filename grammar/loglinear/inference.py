"""Likelihood-ratio tests of one weight, and the profile-likelihood intervals that invert them.

All fits respect the weights' bounds. If other weights are on their bounds in the null fit, the
usual ½χ²₁ distribution can reject several times too often, because those weights cannot compensate
for the tested one. The reference distribution is then χ², with one degree of freedom for the tested
weight and one for each weight that is on its bound in the null fit only. `benchmarks/fitting.py`
measures its error rates.
"""

from collections.abc import Callable, Sequence
from math import inf, nan, sqrt

import numpy as np
from attrs import evolve, frozen

from phonlang.grammar.arrays import Floats
from phonlang.grammar.loglinear.chi_squared import compute_chi_squared_tail, compute_critical_value
from phonlang.grammar.loglinear.fitting import Maximum, find_infinite_weights, maximize_likelihood
from phonlang.grammar.loglinear.likelihood import QuadraticLikelihood, compute_eigendecomposition
from phonlang.grammar.loglinear.restarts import (
    OBJECTIVE_TOLERANCE,
    get_differing_mask,
    search_restricted_maximum,
)

# The 97.5th percentile of the standard normal distribution.
Z95 = 1.959963984540054
# A likelihood-ratio statistic below this is rounding error.
_MIN_STATISTIC = 1e-7
# Below this standard error in log odds, the log-likelihood is treated as quadratic.
_MAX_WALD_ERROR = 0.15
# A statistic within this of its critical value is on the limit of the interval.
_PROFILE_MARGIN = 0.02
# The most log-likelihood that the choice of small weights among equivalent ones may cost.
_MAX_RIDGE_LOSS = 0.01


def compute_standard_errors(estimate: Maximum) -> Floats:
    """Return the Wald standard errors: very large for unidentifiable weights, 0 for fixed ones."""
    free = estimate.space.free
    errors = np.zeros(len(estimate.weights))
    curvature = (estimate.information + np.diag(estimate.space.precision))[free][:, free]
    deviations = np.sqrt(np.abs(curvature.diagonal())) + 1e-100
    eigenvalues, eigenvectors = compute_eigendecomposition(
        curvature / np.outer(deviations, deviations)
    )
    errors[free] = np.sqrt(eigenvectors**2 @ (1 / np.maximum(eigenvalues, 1e-14))) / deviations
    return errors


def compute_profile_interval(
    estimate: Maximum,
    index: int,
    sign: float = 0,
    null: Maximum | None = None,
    standard_error: float | None = None,
) -> tuple[float, float]:
    """Return the 95% profile-likelihood interval of weight `index`, clipped to its bounds.

    A nonzero `sign` means that the estimate is infinite with that sign, and skips the search on
    that side. `null` is the fit with the weight at 0. The critical value can rise between the
    estimate and 0, so the interval is extended to 0 if `null` is not rejected. With several local
    maxima, it spans the intervals around all those that are not rejected.
    """
    standard_error = standard_error or compute_standard_errors(estimate)[index]
    initial_step = min(Z95 * standard_error, 1 / estimate.likelihood.scales[index])
    low = -inf
    high = inf
    lower, upper = estimate.space.lower[index], estimate.space.upper[index]
    if sign >= 0:
        low = _find_outermost_limit(estimate, index, lower, initial_step)
    if sign <= 0:
        high = _find_outermost_limit(estimate, index, upper, initial_step)
    if null and run_nested_test(estimate, index, null).p > 0.05:
        return min(low, 0.0), max(high, 0.0)
    return low, high


def _get_other_maxima(estimate: Maximum) -> Sequence[Maximum]:
    return estimate.search.other_maxima if estimate.search and estimate.needs_restarts else ()


def _find_outermost_limit(
    estimate: Maximum, index: int, bound: float, initial_step: float
) -> float:
    """Return the limit nearest to `bound` over the local maxima that are not rejected.

    The profile can pass from one local maximum to another, so if there are several, a search at
    the limit checks it.
    """

    def is_inside(fit: Maximum) -> bool:
        critical_value = compute_critical_value(_count_degrees_of_freedom(estimate, fit))
        return compute_ratio_statistic(estimate, fit) < critical_value - _PROFILE_MARGIN

    other_maxima = _get_other_maxima(estimate)
    select_outermost = min if bound == estimate.space.lower[index] else max
    limit = select_outermost(
        _find_profile_limit(estimate, start, index, bound, initial_step)
        for start in [estimate, *filter(is_inside, other_maxima)]
    )
    for _ in other_maxima:
        if limit == bound or not is_inside(
            fit := search_restricted_maximum(estimate, index, limit)
        ):
            break
        limit = _find_profile_limit(estimate, fit, index, bound, initial_step)
    return limit


def _find_profile_limit(
    maximum: Maximum, start: Maximum, index: int, bound: float, initial_step: float
) -> float:
    """Return the limit of the 95% interval between the local maximum `start` and `bound`.

    Uses Newton's method on the z-score, in which the profile is nearly linear, with bisection as a
    fallback. The critical z-score depends on the degrees of freedom at each point.
    """
    estimate = float(start.weights[index])
    likelihood = maximum.likelihood
    sign = 1 if bound > estimate else -1
    bound_distance = abs(bound - estimate)
    max_distance = likelihood.max_profile_distance / likelihood.scales[index]
    inner_distance = 0.0
    outer_distance = inf
    distance = min(initial_step, bound_distance)
    profile_fit = inner_fit = start
    while inner_distance < bound_distance and inner_distance <= max_distance:
        # A fit beyond the limit may be at another local maximum, so it is a poor start.
        profile_fit = (
            inner_fit if maximum.needs_restarts else profile_fit
        ).refit_with_fixed_weight(
            index, bound if distance == bound_distance else estimate + sign * distance
        )
        z = sqrt(2 * max(maximum.objective - profile_fit.objective, 0))
        critical_z = sqrt(compute_critical_value(_count_degrees_of_freedom(maximum, profile_fit)))
        if z < critical_z:
            inner_distance, inner_fit = distance, profile_fit
        else:
            outer_distance = distance
        prior_gradient = profile_fit.space.precision[index] * (
            profile_fit.weights[index] - profile_fit.space.mean[index]
        )
        descent_rate = sign * (prior_gradient - profile_fit.gradient[index])
        newton_distance = (
            distance + (critical_z - z) * z / descent_rate if descent_rate > 0 and z > 1e-3 else inf
        )
        # Newton's error is about the square of its last step.
        tolerance = max(1e-3, sqrt(likelihood.tolerance))
        if (
            abs(newton_distance - distance) < tolerance * distance
            and abs(z - critical_z) < 2 * tolerance
        ):
            return estimate + sign * min(newton_distance, bound_distance)
        if (
            outer_distance - inner_distance < 1e-6 * inner_distance
            or outer_distance < 1e-12 * initial_step
        ):
            return estimate + sign * inner_distance
        if outer_distance == inf:
            distance = min(newton_distance, 4 * distance, bound_distance)
        else:
            margin = (outer_distance - inner_distance) * tolerance / 10
            distance = (
                newton_distance
                if inner_distance + margin < newton_distance < outer_distance
                else (inner_distance + outer_distance) / 2
            )
    return float(bound)


def _count_degrees_of_freedom(full: Maximum, null: Maximum) -> int:
    """Return 1 for the tested weight, plus the weights that are on a bound in `null` only."""
    return 1 + int((null.on_bound & ~full.on_bound).sum())


@frozen
class LikelihoodRatioTest:
    """`conditional` means that `p` allows for other weights on a bound in the null fit."""

    statistic: float
    p: float
    conditional: bool = False


def run_nested_test(full: Maximum, index: int, null: Maximum | None = None) -> LikelihoodRatioTest:
    """Test the null hypothesis that weight `index` is 0. `null` is the fit with it fixed at 0.

    If 0 is its bound and no other weight is on a bound, the test is one-sided: the statistic is an
    equal mixture of 0 and χ²₁.
    """
    null = null or search_restricted_maximum(full, index, 0.0)
    statistic = compute_ratio_statistic(full, null)
    if not statistic:
        return LikelihoodRatioTest(0.0, 1.0)
    p = compute_chi_squared_tail(statistic, _count_degrees_of_freedom(full, null))
    if null.on_bound.any():
        return LikelihoodRatioTest(statistic, p, conditional=True)
    is_two_sided = full.space.lower[index] < 0 < full.space.upper[index]
    return LikelihoodRatioTest(statistic, p if is_two_sided else p / 2)


def compute_ratio_statistic(full: Maximum, null: Maximum) -> float:
    """Return 2 · (`full.objective` − `null.objective`), or 0 if within numerical error."""
    statistic = 2 * (full.objective - null.objective)
    tolerance = _MIN_STATISTIC + 1e-14 * abs(full.objective) + 2 * full.likelihood.tolerance
    return statistic if statistic > tolerance else 0.0


@frozen
class WeightInference:
    """The estimate, 95% interval and test of one weight.

    `excess_violations` is the expected count with this weight at 0, less the observed one. `wald`
    means that the results come from the quadratic approximation at the maximum. Without a `test`,
    the interval and `excess_violations` are NaN.
    """

    weight: float
    low: float
    high: float
    test: LikelihoodRatioTest | None
    excess_violations: float
    unbounded: bool
    unidentified: bool
    wald: bool


def compute_weight_inferences(
    estimate: Maximum, report_progress: Callable[[int], None] = lambda index: None
) -> tuple[Maximum, dict[int, WeightInference]]:
    """Return the fit to report, and the inference for each free non-baseline weight by index.

    If the optimum is not unique, the reported fit has approximately the minimum norm. If there may
    be several maxima, intervals and tests need many searches, so they are omitted for an expensive
    likelihood, and for infinite weights, whose searches end on plateaus rather than at maxima.
    """
    likelihood, space = estimate.likelihood, estimate.space
    reported_fit = estimate
    signs = find_infinite_weights(estimate)
    unidentified_mask = estimate.confounded_mask
    if signs.any() or unidentified_mask.any():
        ridge = (
            1e-6
            * likelihood.scales**2
            * ((signs != 0) | unidentified_mask | (not likelihood.nuisance_count))
        )
        reported_fit = evolve(estimate.refit_in_space(space.add_ridge(ridge)), space=space)
        # Hidden structure can need weights so large that the ridge changes the predictions.
        while (
            estimate.needs_restarts
            and reported_fit.objective < estimate.objective - _MAX_RIDGE_LOSS
        ):
            ridge = ridge / 100
            reported_fit = evolve(estimate.refit_in_space(space.add_ridge(ridge)), space=space)
    indices = np.flatnonzero(space.free[: likelihood.size - likelihood.nuisance_count]).tolist()
    if estimate.needs_restarts and (signs.any() or likelihood.is_expensive):
        return reported_fit, {
            index: WeightInference(
                weight=float(reported_fit.weights[index]),
                low=nan,
                high=nan,
                test=None,
                excess_violations=nan,
                unbounded=bool(signs[index]),
                unidentified=bool(unidentified_mask[index]),
                wald=False,
            )
            for index in indices
        }
    for other in _get_other_maxima(estimate):
        if other.objective > estimate.objective - OBJECTIVE_TOLERANCE:
            unidentified_mask = unidentified_mask | get_differing_mask(estimate, other)
    # The copy below has no cached `information`, which may take an evaluation per weight.
    errors = compute_standard_errors(estimate)
    estimate = evolve(estimate, approximate_information=estimate.information)
    wald_mask = likelihood.is_expensive & (errors * likelihood.scales < _MAX_WALD_ERROR)
    quadratic = QuadraticLikelihood(
        estimate.weights, 0.0, estimate.gradient, estimate.approximate_information
    )
    quadratic_fit = (
        maximize_likelihood(quadratic, space, estimate.weights) if wald_mask.any() else estimate
    )
    results = {}
    for index in indices:
        report_progress(index)
        source_fit = quadratic_fit if wald_mask[index] else estimate
        null = search_restricted_maximum(source_fit, index, 0.0)
        low, high = compute_profile_interval(source_fit, index, signs[index], null, errors[index])
        # An infinite weight can make the profile of another weight flat.
        is_unbounded = signs[index] or (high - low == inf and not unidentified_mask[index])
        excess_violations = null.gradient[index]
        if not likelihood.is_concave:
            # The gradient subtracts the violations that `null` itself attributes to the data.
            excess_violations += likelihood.compute_observed_violations(null.weights)[index]
            excess_violations -= likelihood.compute_observed_violations(estimate.weights)[index]
        results[index] = WeightInference(
            weight=float(reported_fit.weights[index]),
            low=low,
            high=high,
            test=run_nested_test(source_fit, index, null),
            excess_violations=float(excess_violations),
            unbounded=bool(is_unbounded),
            unidentified=bool(unidentified_mask[index]),
            wald=bool(wald_mask[index]),
        )
    return reported_fit, results
