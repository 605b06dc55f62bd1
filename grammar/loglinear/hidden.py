"""The conditional logit with hidden structure: P(form | input) = Σ P(structure | input).

Shapes: N structures, contiguous by overt form and by input; K weights.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from phonlang.grammar.arrays import Bools, Floats, Ints
from phonlang.grammar.loglinear.choices import ChoiceLikelihood, Choices
from phonlang.grammar.loglinear.likelihood import (
    LogLikelihood,
    compute_saturated_log_likelihood,
    make_positive_semidefinite,
)

# Log odds are clipped here, since `exp` is slow where it underflows.
_MIN_LOG_ODDS = -200.0
# A row whose expected count is below this changes no sum by more than rounding error.
_NEGLIGIBLE_COUNT = 1e-20


class _Expectation(NamedTuple):
    """`counts` [N] are expected counts. `posteriors` are P(structure | form), if it is observed."""

    log_likelihood: float
    counts: Floats
    posteriors: Floats


def create_choice_likelihood(choices: Choices, units: Ints | None = None) -> ChoiceLikelihood:
    """Return the likelihood of the overt forms of `choices`, with or without hidden structure."""
    if choices.form_starts is None:
        return ChoiceLikelihood(choices, units)
    return HiddenChoiceLikelihood(choices, units)


class HiddenChoiceLikelihood(ChoiceLikelihood):
    """L = Σ count · (log Σ over the form's structures of exp(−harmony) − log Z(input))."""

    has_hidden_structure = True

    def __init__(self, choices: Choices, units: Ints | None = None) -> None:
        super().__init__(choices, units)
        form_starts, form_indices = choices.get_form_starts(), choices.form_indices
        form_counts = choices.counts[form_starts]
        is_observed = form_counts > 0
        sizes = np.diff(form_starts, append=len(choices.counts))[is_observed]
        self._observed_rows = rows = np.flatnonzero(is_observed[form_indices])
        # A tableau for each observed form, whose candidates are its structures.
        self._observed = Choices(
            choices.violations[rows], np.cumsum(sizes) - sizes, choices.counts[rows]
        )
        self._observed_inputs = choices.input_indices[rows]
        self._cached_expectation: tuple[bytes, _Expectation] | None = None
        self.is_concave = bool((sizes == 1).all())
        self.upper_bound = compute_saturated_log_likelihood(choices.counts, choices.input_indices)

    def _get_expectation(self, weights: Floats) -> _Expectation:
        if self._cached_expectation is None or self._cached_expectation[0] != weights.tobytes():
            self._cached_expectation = weights.tobytes(), self._compute_expectation(weights)
        return self._cached_expectation[1]

    def _compute_expectation(self, weights: Floats) -> _Expectation:
        choices, observed, inputs = self.choices, self._observed, self._observed_inputs
        penalties = choices.violations @ weights
        minima = np.minimum.reduceat(penalties, choices.starts)
        masses = np.exp(np.maximum(minima.repeat(choices.sizes) - penalties, _MIN_LOG_ODDS))
        sums = choices.sum_by_input(masses)
        counts = masses * (choices.totals[choices.starts] / sums).repeat(choices.sizes)
        log_probabilities = minima[inputs] - penalties[self._observed_rows] - np.log(sums)[inputs]
        form_logs = np.logaddexp.reduceat(log_probabilities, observed.starts)
        posteriors = np.exp(log_probabilities - form_logs.repeat(observed.sizes))
        return _Expectation(float(observed.counts[observed.starts] @ form_logs), counts, posteriors)

    def compute_observed_violations(self, weights: Floats) -> Floats:
        observed = self._observed
        return (observed.totals * self._get_expectation(weights).posteriors) @ observed.violations

    def evaluate(self, weights: Floats) -> tuple[float, Floats]:
        log_likelihood, counts, _ = self._get_expectation(weights)
        expected_violations = counts @ self.choices.violations
        return log_likelihood, expected_violations - self.compute_observed_violations(weights)

    def compute_negative_hessian(self, weights: Floats, min_count: float = 0.0) -> Floats:
        """Return the covariance of the violations given the input, less that given the form.

        The former omits the rows whose expected count is below `min_count`, which are most rows.
        """
        choices, observed = self.choices, self._observed
        _, counts, posteriors = self._get_expectation(weights)
        rows = np.flatnonzero(counts > max(min_count, _NEGLIGIBLE_COUNT))
        starts = np.flatnonzero(np.diff(choices.input_indices[rows], prepend=-1))
        probable = Choices(choices.violations.take(rows, axis=0), starts, counts[rows])
        totals = probable.totals
        within_inputs = probable.compute_covariance(probable.counts / totals, totals)
        return within_inputs - observed.compute_covariance(posteriors, observed.totals)

    def compute_information(self, weights: Floats) -> Floats:
        return make_positive_semidefinite(self.compute_negative_hessian(weights))

    def approximate_information(
        self, weights: Floats, min_count: float, active_mask: Bools
    ) -> Floats:
        # At a maximum on a bound, the whole matrix can be indefinite. Flipping its eigenvalues
        # would overstate the curvature of the other weights, so the two blocks are separated.
        is_same_block = active_mask[:, None] == active_mask
        negative_hessian = self.compute_negative_hessian(weights, min_count)
        return make_positive_semidefinite(negative_hessian * is_same_block)

    @cached_property
    def information_at_origin(self) -> Floats:
        """The Fisher information of the overt forms at generic weights near the origin.

        At the origin itself, a form's structures are equally probable, which can hide an effect.
        """
        choices = self.choices
        weights = np.random.default_rng(0).uniform(0, 2, self.size) / self.scales
        probabilities = np.exp(choices.compute_log_probabilities(weights))
        form_starts = choices.get_form_starts()
        form_probabilities = np.add.reduceat(probabilities, form_starts)
        mean_violations = (
            np.add.reduceat(choices.violations * probabilities[:, None], form_starts)
            / np.maximum(form_probabilities, 1e-300)[:, None]
        )
        forms = choices.merge_structures(mean_violations)
        return forms.compute_covariance(form_probabilities, forms.totals)

    def binarize_counts(self) -> HiddenChoiceLikelihood:
        """Return `self`: whether a structure's probability tends to 0 depends on the counts."""
        return self

    def score_units(self, weights: Floats, fitted_to: LogLikelihood) -> Floats:
        choices = self.choices
        form_logs = choices.compute_form_log_probabilities(weights)[choices.form_indices]
        log_likelihoods = choices.sum_by_input(choices.counts * form_logs)
        return np.asarray(np.bincount(self.units, log_likelihoods), float)
