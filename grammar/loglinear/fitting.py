"""Bounded maximum likelihood, and detection of infinite and unidentifiable weights."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from attrs import evolve, field, frozen

from phonlang.grammar.arrays import Bools, Floats, Ints
from phonlang.grammar.errors import GrammarError
from phonlang.grammar.loglinear.likelihood import LogLikelihood, make_positive_semidefinite

_UNDAMPED_ITERATIONS = 200
_MAX_ITERATIONS = 2_000
# The information may omit outcomes whose expected count is below this fraction of the improvement.
_INFORMATION_ERROR = 1e-8
# Below this predicted improvement, the weights whose bounds are active are expected to stay there.
_ACTIVE_SET_IMPROVEMENT = 0.01


@frozen(eq=False)
class WeightSpace:
    """The bounds and Gaussian prior of each weight. A fixed weight has equal bounds.

    `precision` is 1/σ², and 0 means no prior.
    """

    lower: Floats
    upper: Floats
    mean: Floats = field()
    precision: Floats = field()

    @mean.default
    def _create_zero_mean(self) -> Floats:
        return np.zeros(len(self.lower))

    @precision.default
    def _create_zero_precision(self) -> Floats:
        return np.zeros(len(self.lower))

    @property
    def free(self) -> Bools:
        return self.lower < self.upper

    def fix_weights(self, indices: int | Ints | Bools, value: float | Floats) -> WeightSpace:
        """Return a copy with the weights at `indices` fixed at `value`."""
        lower, upper = self.lower.copy(), self.upper.copy()
        lower[indices] = upper[indices] = value
        return evolve(self, lower=lower, upper=upper)

    def add_ridge(self, precision: Floats) -> WeightSpace:
        """Return a copy with `precision` for the free weights that have no prior."""
        unpenalised = self.free & (self.precision == 0)
        return evolve(self, precision=np.where(unpenalised, precision, self.precision))

    def compute_penalty(self, weights: Floats) -> float:
        return float(self.precision @ (weights - self.mean) ** 2) / 2


@frozen(eq=False, kw_only=True)
class Search:
    """The settings and the outcome of `restarts.search_maximum`.

    `best_count` of the `start_count` starts that ran reached the best objective. `is_global` means
    that it is the likelihood's upper bound. `other_maxima` are the best of the other local maxima.
    """

    max_start_count: int
    seed: int
    start_count: int
    best_count: int
    is_global: bool
    other_maxima: Sequence[Maximum]


@frozen(eq=False)
class Maximum:
    """The result of a fit. `weights` are always finite; see `find_infinite_weights`.

    `approximate_information` is the optimizer's matrix at `weights`, to warm-start nearby fits.
    """

    likelihood: LogLikelihood
    space: WeightSpace
    weights: Floats
    log_likelihood: float
    gradient: Floats
    approximate_information: Floats
    search: Search | None = None

    @property
    def objective(self) -> float:
        """The maximized objective: the log-likelihood minus the prior penalty."""
        return self.log_likelihood - self.space.compute_penalty(self.weights)

    @property
    def needs_restarts(self) -> bool:
        """Whether a restricted fit from these weights alone may miss its global maximum."""
        search = self.search
        return search is not None and (
            self.likelihood.has_hidden_structure or search.best_count < search.start_count
        )

    @cached_property
    def information(self) -> Floats:
        return self.likelihood.compute_information(self.weights)

    @property
    def on_bound(self) -> Bools:
        space = self.space
        is_at_bound = (self.weights == space.lower) | (self.weights == space.upper)
        return np.asarray(space.free & is_at_bound)

    @cached_property
    def parameter_count(self) -> int:
        """The number of identifiable free parameters."""
        return int(self.space.free.sum()) - len(self.likelihood.compute_null_space(self.space.free))

    @cached_property
    def confounded_mask(self) -> Bools:
        """Mask of the weights that can change, alone or jointly, at no cost to the objective."""
        null_space = self.likelihood.compute_null_space(
            self.space.free & (self.space.precision == 0)
        )
        return np.asarray((np.abs(null_space) > 1e-4).any(axis=0))

    def refit_in_space(self, space: WeightSpace, start: Floats | None = None) -> Maximum:
        """Refit the same likelihood with the bounds and priors of `space`."""
        return maximize_likelihood(
            self.likelihood,
            space,
            self.weights if start is None else start,
            self.approximate_information,
        )

    def refit_with_fixed_weight(self, index: int, value: float) -> Maximum:
        """Refit with the weight at `index` fixed at `value`."""
        space = self.space.fix_weights(index, value)
        start = self.weights.copy()
        if self.likelihood.information_cost:
            # Warm start with the first-order response of the other free weights.
            interior_mask = space.free & ~self.on_bound
            curvature = _add_damping(self.approximate_information + np.diag(space.precision), 1e-6)
            shift = np.linalg.solve(
                curvature[interior_mask][:, interior_mask], curvature[interior_mask, index]
            )
            shift *= start[index] - value
            if np.abs(shift * self.likelihood.scales[interior_mask]).max(initial=0) < 4:
                start[interior_mask] += shift
        return self.refit_in_space(space, start)


def maximize_likelihood(
    likelihood: LogLikelihood,
    space: WeightSpace,
    start: Floats | None = None,
    information: Floats | None = None,
) -> Maximum:
    """Maximize the penalized log-likelihood by Newton's method within bounds.

    BFGS updates replace the information matrix where it is expensive to compute. `information` is
    an initial approximation of it. The problems have few weights and are solved hundreds of times,
    and the hypothesis tests need to know which weights lie exactly on a bound, so a general
    optimizer would be slower and less precise. Raise `GrammarError` if the iteration does not
    converge.
    """
    lower, upper = space.lower, space.upper
    scales = likelihood.scales
    weights = np.clip(likelihood.origin if start is None else start, lower, upper)
    log_likelihood, gradient = likelihood.evaluate(weights)
    information_cost = likelihood.information_cost
    trust_radius = 4.0
    information_age = 1
    if information is None or not information_cost:
        is_at_origin = information_cost and np.array_equal(weights, likelihood.origin)
        information = (
            make_positive_semidefinite(likelihood.information_at_origin)
            if is_at_origin
            else likelihood.compute_information(weights)
        )
        information_age = 0
    is_indefinite = False
    for iteration in range(_MAX_ITERATIONS):
        objective_gradient = gradient - space.precision * (weights - space.mean)
        curvature = (information + np.diag(space.precision)) / np.outer(scales, scales)
        if is_indefinite or iteration >= _UNDAMPED_ITERATIONS:
            # If probabilities have saturated, Newton's step zigzags along directions that have no
            # curvature. Levenberg's damping limits those directions to about the trust radius.
            interior_mask = (lower < weights) & (weights < upper)
            max_gradient = np.abs(objective_gradient / scales)[interior_mask].max(initial=0)
            curvature += np.eye(len(weights)) * max_gradient / trust_radius
        step = _compute_newton_step(
            space,
            weights,
            objective_gradient / scales,
            _add_damping(curvature, 1e-9 if information_cost else 1e-13),
        )
        max_scaled_step = np.abs(step).max(initial=0)
        step /= scales
        predicted_improvement = float(objective_gradient @ step)
        # Rounding error can make a vanishing curvature negative, so retry once with damping.
        is_indefinite = not is_indefinite and predicted_improvement < -likelihood.tolerance
        if is_indefinite:
            continue
        if not predicted_improvement > likelihood.tolerance:
            break
        step_bounds = np.where(step > 0, upper, lower)
        max_step_lengths = np.divide(
            step_bounds - weights, step, out=np.full(len(step), np.inf), where=step != 0
        )
        # Curvature vanishes at probabilities near 0 or 1, so limit the step to a trust radius.
        step_length = min(1.0, trust_radius / max_scaled_step, max_step_lengths.min())
        objective = log_likelihood - space.compute_penalty(weights)
        rounding_error = 1e-15 * abs(objective)
        while True:
            trial_weights = np.where(
                max_step_lengths <= step_length, step_bounds, weights + step_length * step
            )
            trial_evaluation = likelihood.evaluate(trial_weights)
            improvement = trial_evaluation[0] - space.compute_penalty(trial_weights) - objective
            accepted = improvement >= 1e-4 * step_length * predicted_improvement - rounding_error
            if accepted:
                break
            step_length /= 2
            if step_length * predicted_improvement <= rounding_error + likelihood.tolerance / 1e3:
                break
        displacement, gradient_change = trial_weights - weights, gradient - trial_evaluation[1]
        if accepted:
            weights = trial_weights
            log_likelihood, gradient = trial_evaluation
        stalled = not accepted or (
            improvement <= rounding_error and step_length < max_step_lengths.min()
        )
        # BFGS updates can be inaccurate, so if a large predicted improvement fails, recompute the
        # information and retry.
        if stalled and (
            not information_age or predicted_improvement < max(1e-5, 100 * likelihood.tolerance)
        ):
            break
        trust_radius = max(4.0, 2 * step_length * max_scaled_step)
        if stalled or information_age >= information_cost:
            # The tolerated error vanishes at the maximum, so convergence remains quadratic.
            min_count = 0.0 if stalled else _INFORMATION_ERROR * min(predicted_improvement, 1.0)
            active_mask = (predicted_improvement < _ACTIVE_SET_IMPROVEMENT) & _get_blocked_mask(
                space, weights, gradient - space.precision * (weights - space.mean)
            )
            information = likelihood.approximate_information(weights, min_count, active_mask)
            information_age = 0
        else:
            information = _apply_bfgs_update(information, displacement, gradient_change)
            information_age += 1
    else:
        raise GrammarError(
            "no-convergence",
            f"optimization did not converge in {_MAX_ITERATIONS:,} iterations (predicted "
            f"improvement {predicted_improvement:.2g}, tolerance {likelihood.tolerance:g})",
            hint="check for constraints or predictors that are nearly collinear, and remove one",
        )
    return Maximum(
        likelihood=likelihood,
        space=space,
        weights=weights,
        log_likelihood=log_likelihood,
        gradient=gradient,
        approximate_information=information,
    )


def _apply_bfgs_update(information: Floats, step: Floats, gradient_change: Floats) -> Floats:
    """Return the nearest matrix under which `step` lowers the gradient by `gradient_change`.

    The update is skipped if the curvature condition fails.
    """
    predicted_change = information @ step
    predicted_curvature, observed_curvature = step @ predicted_change, step @ gradient_change
    if not (predicted_curvature > 0 and observed_curvature > 1e-8 * predicted_curvature):
        return information
    return (
        information
        - np.outer(predicted_change, predicted_change) / predicted_curvature
        + np.outer(gradient_change, gradient_change) / observed_curvature
    )


def _add_damping(information: Floats, damping: float) -> Floats:
    """Increase the diagonal by the fraction `damping`, so that collinear weights are solvable."""
    return information + np.diag(damping * np.abs(information.diagonal()) + 1e-13)


def _get_blocked_mask(space: WeightSpace, weights: Floats, direction: Floats) -> Bools:
    """Return the mask of the weights that a bound prevents from moving in `direction`."""
    return ((weights <= space.lower) & (direction <= 0)) | (
        (weights >= space.upper) & (direction >= 0)
    )


def _compute_newton_step(
    space: WeightSpace, weights: Floats, gradient: Floats, curvature: Floats
) -> Floats:
    """Return the Newton step for the weights with no active bound, and 0 for the others."""
    free_mask = ~_get_blocked_mask(space, weights, gradient)
    while True:
        step = np.zeros(len(weights))
        step[free_mask] = np.linalg.solve(curvature[free_mask][:, free_mask], gradient[free_mask])
        if not (blocked_mask := free_mask & _get_blocked_mask(space, weights, step)).any():
            return step
        free_mask &= ~blocked_mask


def compute_weight_drift(estimate: Maximum) -> Floats:
    """Return the change in the weights as a ridge precision falls from 1e-6 to 1e-9.

    It is near 0 unless the data are separated. Separation depends only on which outcomes occur, and
    not on fixed weights or weights with a prior. If there may be several maxima, the drift is that
    of the one at `estimate`.
    """
    likelihood = estimate.likelihood.binarize_counts()
    scales = estimate.likelihood.scales
    fixed_mask = ~estimate.space.free | (estimate.space.precision > 0)
    start = estimate.weights if estimate.needs_restarts else likelihood.origin
    space = estimate.space.fix_weights(fixed_mask, start[fixed_mask])
    ridge_estimate = maximize_likelihood(likelihood, space.add_ridge(1e-6 * scales**2), start)
    return (
        ridge_estimate.refit_in_space(space.add_ridge(1e-9 * scales**2)).weights
        - ridge_estimate.weights
    )


def get_divergence_signs(weight_drift: Floats, estimate: Maximum) -> Floats:
    """Return the sign of each weight that diverges along `weight_drift`, or 0."""
    is_unbounded = np.isinf(np.where(weight_drift > 0, estimate.space.upper, estimate.space.lower))
    return np.asarray(
        np.sign(weight_drift)
        * (is_unbounded & (np.abs(weight_drift) * estimate.likelihood.scales > 0.1))
    )


def find_infinite_weights(estimate: Maximum) -> Floats:
    """Return the sign of each weight whose maximum-likelihood estimate is infinite, or 0."""
    likelihood = estimate.likelihood
    unpenalized_mask = estimate.space.free & (estimate.space.precision == 0)
    # Separation adds a direction of zero curvature to those of the structural null space.
    scale_products = np.outer(likelihood.scales, likelihood.scales)
    eigenvalues = np.linalg.eigvalsh(
        (estimate.information / scale_products)[unpenalized_mask][:, unpenalized_mask]
    )
    relative_error = 1e-9
    if likelihood.has_hidden_structure and not likelihood.has_exact_information:
        # Forward differences have an error of the order of their step, even in a flat direction.
        relative_error = 10 * likelihood.finite_difference_step
    is_singular = eigenvalues < 1e-5 + relative_error * eigenvalues.max(initial=0)
    if is_singular.sum() <= len(likelihood.compute_null_space(unpenalized_mask)):
        return np.zeros(likelihood.size)
    return get_divergence_signs(compute_weight_drift(estimate), estimate)
