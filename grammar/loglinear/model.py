"""A conditional logit whose inputs all have the same candidates, as the cluster model's do.

    P(candidate c | input i) = exp(design[i, c] · weights) / Z_i, over the possible candidates

Shapes: I inputs; C candidates; K weights; R rows of responses, which are the inputs or their pools.
"""

import numpy as np
from attrs import evolve, frozen

from phonlang.grammar.arrays import Bools, Floats, Ints
from phonlang.grammar.folds import cross_validate
from phonlang.grammar.loglinear.choices import ChoiceLikelihood, Choices
from phonlang.grammar.loglinear.fitting import (
    Maximum,
    WeightSpace,
    compute_weight_drift,
    get_divergence_signs,
    maximize_likelihood,
)
from phonlang.grammar.loglinear.inference import LikelihoodRatioTest, run_nested_test
from phonlang.grammar.loglinear.pools import PooledLikelihood, Pools

MAX_FOLDS = 50


@frozen(eq=False)
class ConditionalLogit:
    """`design` [I, C, K] holds the predictors, and `possible` [I, C] masks the candidates."""

    design: Floats
    possible: Bools
    space: WeightSpace
    pools: Pools | None = None

    @property
    def possible_responses(self) -> Bools:
        """The [R, C] mask of the responses whose probability is not 0."""
        return self.pools.average_members(self.possible) > 0 if self.pools else self.possible

    def append_predictor(self, column: Floats) -> ConditionalLogit:
        """Return a copy with the predictor `column` [I, C] appended, with a weight >= 0."""
        space = WeightSpace(np.append(self.space.lower, 0), np.append(self.space.upper, np.inf))
        return evolve(self, design=np.dstack([self.design, column]), space=space)

    def select_rows(self, rows: Bools) -> ConditionalLogit:
        if self.pools:
            return evolve(self, pools=self.pools.select_pools(rows))
        return evolve(self, design=self.design[rows], possible=self.possible[rows])

    def build_choices(self, counts: Floats) -> Choices:
        sizes = self.possible.sum(axis=1)
        starts = (np.cumsum(sizes) - sizes)[sizes > 0]
        return Choices(-self.design[self.possible], starts, counts[self.possible].astype(float))

    def compute_log_probabilities(self, weights: Floats) -> Floats:
        log_probabilities = np.full(self.possible.shape, -np.inf)
        log_probabilities[self.possible] = self.build_choices(
            np.zeros(log_probabilities.shape)
        ).compute_log_probabilities(weights)
        return log_probabilities

    def compute_log_likelihoods(self, weights: Floats, counts: Floats) -> Floats:
        """Return Σ log P(response) over the responses in each row, as [R]."""
        log_probabilities = self.compute_log_probabilities(weights)
        if self.pools:
            log_probabilities = self.pools.average_log_members(log_probabilities)
        return np.asarray((counts * np.where(counts > 0, log_probabilities, 0)).sum(axis=1))

    def distribute_counts(self, counts: Floats) -> Floats:
        """Convert `counts` [R, C] to [I, C], dividing a pool's equally among its inputs."""
        return self.pools.distribute_counts(counts) * self.possible if self.pools else counts


@frozen(eq=False)
class LogitFit:
    """`counts` is [R, C]. `estimate` excludes responses that are impossible under `model`."""

    model: ConditionalLogit
    counts: Floats
    estimate: Maximum

    @property
    def weights(self) -> Floats:
        return self.estimate.weights

    @property
    def log_likelihood(self) -> float:
        is_impossible = self.counts[~self.model.possible_responses].any()
        return -np.inf if is_impossible else self.estimate.log_likelihood

    @property
    def probabilities(self) -> Floats:
        return np.exp(self.model.compute_log_probabilities(self.weights))

    @property
    def aic(self) -> float:
        return 2 * (self.estimate.parameter_count - self.log_likelihood)

    def refit_without_weights(self, indices: int | Ints) -> LogitFit:
        """Refit with the weights at `indices` fixed at 0."""
        space = self.model.space.fix_weights(indices, 0.0)
        return LogitFit(
            evolve(self.model, space=space), self.counts, self.estimate.refit_in_space(space)
        )


def fit_logit(
    model: ConditionalLogit, counts: Floats, start: Floats | None = None, ridge: float = 0.0
) -> LogitFit:
    """Fit `model` to `counts` [R, C].

    Without pools the log-likelihood is concave, so the maximum is global. With pools it is the
    local maximum reached from the fit in which each input has the rates of its pool.
    `ridge` is the precision of an L2 penalty on the scaled weights.
    """
    likelihood = ChoiceLikelihood(model.build_choices(model.distribute_counts(counts)))
    space = model.space.add_ridge(ridge * likelihood.scales**2)
    estimate = maximize_likelihood(likelihood, space, start)
    if model.pools:
        pooled_likelihood = PooledLikelihood(model.design, model.possible, model.pools, counts)
        estimate = maximize_likelihood(pooled_likelihood, space, estimate.weights)
    return LogitFit(model, counts, estimate)


def detect_perfect_separation(logit_fit: LogitFit) -> tuple[Floats, Bools]:
    """Return the sign [K] of each infinite weight, or 0, and a response mask [I, C].

    The mask selects the responses whose probability tends to 0 as those weights diverge.
    """
    model = logit_fit.model
    counts = model.distribute_counts(logit_fit.counts)
    observed_mask = counts > 0
    unobserved_mask = model.possible & ~observed_mask & observed_mask.any(axis=1, keepdims=True)
    expected_counts = logit_fit.probabilities * counts.sum(axis=1, keepdims=True)
    if (unobserved_mask & (expected_counts < 1e-6)).any():
        weight_drift = compute_weight_drift(logit_fit.estimate)
        score_shifts = np.where(model.possible, model.design @ weight_drift, -np.inf)
        score_shifts -= score_shifts.max(axis=1, keepdims=True)
        vanishing_mask = unobserved_mask & (score_shifts < -1)
        if vanishing_mask.any() and score_shifts[observed_mask].min() > -0.05:
            return get_divergence_signs(weight_drift, logit_fit.estimate), vanishing_mask
    return np.zeros(len(logit_fit.weights)), np.zeros_like(observed_mask)


def cross_validate_groups(logit_fit: LogitFit, groups: Ints, pseudocount: float = 1.0) -> float:
    """Return the total log-likelihood under leave-one-group-out cross-validation.

    Above `MAX_FOLDS` groups, several are held out together. Each fit adds `pseudocount` per
    response type, distributed over its inputs, so that a type that occurs only in the held-out
    group does not get probability 0.
    """
    folds = groups % MAX_FOLDS
    folds[~np.isin(folds, folds[logit_fit.counts.any(axis=1)])] = -1
    weights: Floats | None = None

    def score_fold(test_mask: Bools) -> Floats:
        nonlocal weights
        training = logit_fit.model.select_rows(~test_mask)
        counts = logit_fit.counts[~test_mask]
        observed = training.possible_responses & counts.any(axis=1, keepdims=True)
        pseudocounts = pseudocount * observed / np.maximum(observed.sum(axis=0), 1)
        # The ridge makes the optimum unique, so the warm start does not affect the result.
        weights = fit_logit(training, counts + pseudocounts, weights, ridge=1e-5).weights
        return logit_fit.model.select_rows(test_mask).compute_log_likelihoods(
            weights, logit_fit.counts[test_mask]
        )

    return float(cross_validate(score_fold, folds).sum())


def run_encompassing_test(null: LogitFit, alternative: LogitFit, index: int) -> LikelihoodRatioTest:
    """Test `null` against a non-nested `alternative` that differs from it in the term at `index`.

    The null model is extended with a weight that moves it towards `alternative`, and is nested in
    the result. Run in both directions, the test can reject either model, both, or neither.
    """
    null_model, alternative_model = null.model, alternative.model
    if null_model.space.free[index] or alternative_model.space.free[index]:
        predictor = alternative_model.design[..., index] * (
            alternative_model.space.upper[index] > 0
        )
    else:
        predictor = alternative_model.design[..., index] * alternative_model.space.upper[index]
        predictor -= null_model.design[..., index] * null_model.space.upper[index]
    encompassing_fit = fit_logit(
        null_model.append_predictor(predictor), null.counts, np.append(null.weights, 0)
    )
    return run_nested_test(encompassing_fit.estimate, len(null.weights))
