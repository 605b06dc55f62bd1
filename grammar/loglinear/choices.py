"""The conditional logit: P(candidate | input) = exp(−violations · weights) / Z(input).

Shapes: I inputs; N candidates in total, contiguous by input; K weights.
"""

from functools import cached_property
from itertools import pairwise

import numpy as np
from attrs import evolve, frozen

from phonlang.grammar.arrays import Bools, Floats, Ints
from phonlang.grammar.loglinear.likelihood import LogLikelihood

_BLOCK_CELLS = 100_000
_MANY_CELLS = 2_000_000


@frozen(eq=False)
class Choices:
    """Tableaux as arrays: `violations` [N, K], each input's first row [I], and `counts` [N].

    With hidden structure, a row is a structure, and `form_starts` [F] has the first row of each
    overt form. A form's rows are contiguous; its count is in the first, and the others have 0.
    """

    violations: Floats
    starts: Ints
    counts: Floats
    form_starts: Ints | None = None

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.starts, append=len(self.counts))

    @cached_property
    def input_indices(self) -> Ints:
        return np.repeat(np.arange(len(self.starts)), self.sizes)

    @cached_property
    def totals(self) -> Floats:
        """The total count of the input of each candidate, as [N]."""
        return self.sum_by_input(self.counts)[self.input_indices]

    @property
    def has_hidden_structure(self) -> bool:
        """Whether some overt form has several structures."""
        return self.form_starts is not None and len(self.form_starts) < len(self.counts)

    def get_form_starts(self) -> Ints:
        """Return each overt form's first row. Without hidden structure, each row is a form."""
        return np.arange(len(self.counts)) if self.form_starts is None else self.form_starts

    @cached_property
    def form_indices(self) -> Ints:
        """The overt form of each row, as [N]."""
        form_sizes = np.diff(self.get_form_starts(), append=len(self.counts))
        return np.repeat(np.arange(len(form_sizes)), form_sizes)

    def move_counts(self, rows: Ints) -> Choices:
        """Return tableaux with no overt forms, in which each of `rows` has its form's count."""
        first_rows = self.get_form_starts()[self.form_indices[rows]]
        counts = self.counts.copy()
        counts[first_rows] = 0
        counts[rows] = self.counts[first_rows]
        return Choices(self.violations, self.starts, counts)

    def merge_structures(self, violations: Floats) -> Choices:
        """Return tableaux with a row for each overt form, which has the `violations` [F, K]."""
        counts = self.counts[self.get_form_starts()]
        return Choices(violations, self.form_indices[self.starts], counts)

    def compute_form_log_probabilities(self, weights: Floats) -> Floats:
        """Return log P(overt form | input), summed over the form's structures, as [F]."""
        log_probabilities = self.compute_log_probabilities(weights)
        return np.logaddexp.reduceat(log_probabilities, self.get_form_starts())

    def sum_by_input(self, values: Floats) -> Floats:
        """Sum `values` [N] over the candidates of each input, giving [I]."""
        return np.add.reduceat(values, self.starts)

    def get_row_slices(self) -> list[slice]:
        return [slice(*bounds) for bounds in pairwise([*self.starts.tolist(), len(self.counts)])]

    def compute_log_probabilities(self, weights: Floats) -> Floats:
        penalties = self.violations @ weights
        scores = np.minimum.reduceat(penalties, self.starts)[self.input_indices] - penalties
        return np.asarray(scores - np.log(self.sum_by_input(np.exp(scores)))[self.input_indices])

    def compute_covariance(self, probabilities: Floats, totals: Floats) -> Floats:
        """Return the [K, K] covariance of the violations, summed over observations.

        Inputs are processed in blocks, so that no temporary array is as large as `violations`.
        """
        covariance = np.zeros((self.violations.shape[1],) * 2)
        bounds = np.append(self.starts, len(probabilities))
        inputs_per_block = max(_BLOCK_CELLS * len(self.starts) // max(self.violations.size, 1), 1)
        for first_input in range(0, len(self.starts), inputs_per_block):
            block_bounds = bounds[first_input : first_input + inputs_per_block + 1]
            rows = slice(block_bounds[0], block_bounds[-1])
            violations, block_probabilities = self.violations[rows], probabilities[rows, None]
            means = np.add.reduceat(
                violations * block_probabilities, block_bounds[:-1] - block_bounds[0]
            )
            deviations = violations - np.repeat(means, np.diff(block_bounds), axis=0)
            deviations *= np.sqrt(block_probabilities * totals[rows, None])
            covariance += deviations.T @ deviations
        return covariance


class ChoiceLikelihood(LogLikelihood):
    """`units` [I] is the cross-validation unit of each input; by default, one unit per input."""

    tolerance = 1e-11
    max_profile_distance = 1e5
    has_exact_information = True

    def __init__(self, choices: Choices, units: Ints | None = None) -> None:
        self.choices = choices
        self.size = choices.violations.shape[1]
        self.units = np.arange(len(choices.starts)) if units is None else units
        self.is_expensive = choices.violations.size > _MANY_CELLS

    def evaluate(self, weights: Floats) -> tuple[float, Floats]:
        choices = self.choices
        log_probabilities = choices.compute_log_probabilities(weights)
        residuals = choices.totals * np.exp(log_probabilities) - choices.counts
        return float(choices.counts @ log_probabilities), residuals @ choices.violations

    def compute_observed_violations(self, weights: Floats) -> Floats:
        """Return each constraint's violations in the data; with hidden structure, their mean."""
        return self.choices.counts @ self.choices.violations

    def _replace_counts(self, counts: Floats) -> ChoiceLikelihood:
        likelihood = type(self)(evolve(self.choices, counts=counts), self.units)
        likelihood._scales = self._scales
        return likelihood

    def select_units(self, keep_mask: Bools) -> ChoiceLikelihood:
        return self._replace_counts(
            self.choices.counts * keep_mask[self.units][self.choices.input_indices]
        )

    def binarize_counts(self) -> ChoiceLikelihood:
        return self._replace_counts((self.choices.counts > 0).astype(float))

    def score_units(self, weights: Floats, fitted_to: LogLikelihood) -> Floats:
        choices = self.choices
        log_likelihoods = choices.counts * choices.compute_log_probabilities(weights)
        return np.asarray(np.bincount(self.units, choices.sum_by_input(log_likelihoods)), float)

    @cached_property
    def _scales(self) -> Floats:
        violations = self.choices.violations
        max_magnitudes = np.maximum(violations.max(axis=0), -violations.min(axis=0))
        return np.where(max_magnitudes > 0, max_magnitudes, 1.0)

    @property
    def scales(self) -> Floats:
        return self._scales

    @property
    def information_cost(self) -> int:
        return 2 + self.size // 10 if self.is_expensive else 0

    def compute_information(self, weights: Floats) -> Floats:
        return self.choices.compute_covariance(
            np.exp(self.choices.compute_log_probabilities(weights)), self.choices.totals
        )

    @property
    def variance_floor(self) -> Floats:
        return np.asarray(1e-8 * self.choices.counts.sum() * self.scales**2 + 1e-300)
