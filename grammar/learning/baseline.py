"""The likelihood of a lexicon under given constraints and a jointly fitted baseline.

Against a uniform distribution over strings, a constraint's weight mostly measures what the grammar
omits. The baseline consists of the length distribution, one weight per segment, and one per trigram
over {consonant, vowel, edge}. Its weights follow the constraint weights in the weight vector.
"""

from abc import abstractmethod
from collections.abc import Sequence
from copy import copy
from functools import cached_property
from math import log

import numpy as np
from attrs import evolve

from phonlang.grammar.arrays import Bools, Floats
from phonlang.grammar.automata.layers import Layer
from phonlang.grammar.constraints import HARD
from phonlang.grammar.distribution import Distribution
from phonlang.grammar.errors import LimitError
from phonlang.grammar.learning.likelihood import (
    ConstraintLayer,
    Likelihood,
    TrainingData,
    compute_max_length,
)
from phonlang.grammar.lengths import Lengths
from phonlang.grammar.loglinear.fitting import WeightSpace
from phonlang.grammar.loglinear.likelihood import (
    SINGULAR_TOLERANCE,
    LogLikelihood,
    compute_schur_complement,
)
from phonlang.grammar.model import Grammar
from phonlang.grammar.natural_classes import infer_vowel_mask
from phonlang.grammar.smooth import NgramLayer, SmoothTable
from phonlang.grammar.words import Lexicon

# The optimal weight of an unattested n-gram is infinite. This value is numerically equivalent.
_UNATTESTED_WEIGHT = 50.0
# The limit on states times length with several `Align` constraints. A fit has hundreds of passes.
MAX_ALIGNED_CELLS = 2_000_000


class WordLikelihood(LogLikelihood):
    """Base class of both baselines. A unit is a word, and the constraints are the first layer."""

    def __init__(self, grammar: Grammar, lexicon: Lexicon, layers: Sequence[Layer]) -> None:
        self.grammar, self._layers = grammar, layers
        self.hard_mask = np.array([c.weight == HARD for c in grammar.constraints], bool)
        self._set_lexicon(lexicon)

    def _set_lexicon(self, lexicon: Lexicon) -> None:
        self.lexicon, self._data = lexicon, TrainingData(self.grammar, lexicon)
        self._likelihood = Likelihood(self._data, self._layers)
        if len(self.grammar.slot_alignments) > 1:
            self._check_lattice_size()
        self.observed = self._data.count_observed(self._likelihood.layers)
        # The length probabilities are also fitted, so they count as parameters in an information
        # criterion.
        self._constant, self.length_parameter_count = 0.0, 0
        if not self.grammar.templates:
            lengths = self._data.length_counts[self._data.length_counts > 0]
            base = lexicon.counts @ self.grammar.bases[0].compute_costs(lexicon.words)
            self._constant = float(lengths @ np.log(lengths / lengths.sum()) - base)
            self.length_parameter_count = len(lengths) - 1

    def _check_lattice_size(self) -> None:
        """Raise `LimitError` above `MAX_ALIGNED_CELLS`. Each `Align` has a state per position."""
        automata = self._likelihood.build_automata(np.zeros(self._likelihood.layers.size))
        state_count = sum(automaton.size for automaton in automata)
        max_length = max(self._data.max_lengths)
        if state_count * max_length > MAX_ALIGNED_CELLS:
            noun = "template" if self.grammar.templates else "word"
            raise LimitError(
                f"the longest {noun} is too long for a fit with these `Align` constraints: its "
                f"{max_length} segments times {state_count:,} states exceed the limit of "
                f"{MAX_ALIGNED_CELLS:,}",
                self.grammar.slot_alignments,
                f"each `Align` multiplies the states by up to that length; remove the longest "
                f"{noun}s, or one of these constraints",
            )

    def _evaluate_layers(self, weights: Floats) -> tuple[float, Floats]:
        """Return the log-likelihood and its gradient, or a log-likelihood of −inf on overflow."""
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            expectation = self._likelihood(weights)
        log_likelihood = float(
            self._constant + expectation.log_normaliser - weights @ self.observed
        )
        if templates := self.grammar.templates:
            # Normalize the template weights over the templates that generate at least one word.
            total_weight = sum(
                t.weight
                for t, word_counts in zip(templates, expectation.word_counts, strict=True)
                if word_counts.any()
            )
            log_likelihood -= self.lexicon.counts.sum() * log(total_weight or 1)
        gradient = expectation.expected - self.observed
        return log_likelihood if np.isfinite(log_likelihood + gradient.sum()) else -np.inf, gradient

    @property
    @abstractmethod
    def redundant_mask(self) -> Bools:
        """Mask of the constraints whose effect the baseline can reproduce exactly."""

    @abstractmethod
    def create_weight_space(self, constraints: WeightSpace) -> WeightSpace:
        """Extend `constraints` to all weights, fixing hard and redundant constraints at 0."""

    @abstractmethod
    def build_grammar(self, weights: Floats) -> Grammar:
        """Return the grammar with `weights`, and the baseline as frequencies and smooth layer."""

    def _apply_weights(self, weights: Floats) -> Grammar:
        grammar = self.grammar
        constraints = tuple(
            c if c.weight == HARD else evolve(c, weight=round(float(weight), 4) + 0.0)
            for c, weight in zip(grammar.constraints, weights, strict=False)
        )
        lengths = grammar.lengths if grammar.templates else Lengths.from_lexicon(self.lexicon)
        return evolve(grammar, constraints=constraints, lengths=lengths)

    def select_units(self, keep_mask: Bools) -> WordLikelihood:
        subset = copy(self)
        subset._set_lexicon(self.lexicon.take(np.flatnonzero(keep_mask)))
        return subset

    def score_units(self, weights: Floats, fitted_to: LogLikelihood) -> Floats:
        assert isinstance(fitted_to, WordLikelihood)
        log_probabilities = Distribution(
            fitted_to.build_grammar(weights)
        ).compute_log_probabilities(self.lexicon.words)
        return self.lexicon.counts * log_probabilities


class LexiconLikelihood(WordLikelihood):
    """The likelihood over the simple baseline.

    The grammar's declared lengths, frequencies and smooth layer are ignored.
    """

    def __init__(self, grammar: Grammar, lexicon: Lexicon) -> None:
        inventory = grammar.inventory
        segment_count = len(grammar.inventory)
        nuclei = infer_vowel_mask(inventory, lexicon)
        self._groups = tuple(filter(None, [inventory.all_segments_mask & ~nuclei, nuclei]))
        layers = (
            ConstraintLayer(inventory, grammar.constraints, compute_max_length(grammar, lexicon)),
            NgramLayer(segment_count, [1 << segment for segment in range(segment_count)], 1),
            NgramLayer(segment_count, self._groups, 3),
        )
        super().__init__(evolve(grammar, frequencies=None, smooth=()), lexicon, layers)
        self.size = len(self.observed)
        self.nuisance_count = self.size - len(grammar.constraints)
        self._is_unattested = (self.observed == 0) & (
            np.arange(self.size) >= len(grammar.constraints)
        )

    def evaluate(self, weights: Floats) -> tuple[float, Floats]:
        return self._evaluate_layers(weights)

    @cached_property
    def _origin(self) -> Floats:
        """Initial weights that match the segment frequencies, which saves early iterations."""
        weights = np.zeros(self.size)
        constraint_count = len(self.grammar.constraints)
        segment_slice = slice(constraint_count, constraint_count + len(self.grammar.inventory))
        weights[segment_slice] = np.log(
            self.observed[segment_slice].max() / np.maximum(self.observed[segment_slice], 1e-9)
        )
        return np.where(self._is_unattested, _UNATTESTED_WEIGHT, weights)

    @property
    def origin(self) -> Floats:
        return self._origin

    @cached_property
    def _expected_at_origin(self) -> Floats:
        return np.asarray(self.evaluate(self.origin)[1] + self.observed)

    @property
    def variance_floor(self) -> Floats:
        """The variance floor. Finite differences are accurate to 1e-10 of the expected count."""
        return np.asarray(10 * np.abs(self._expected_at_origin) + 1e-3)

    @cached_property
    def _free_baseline_mask(self) -> Bools:
        """Mask of a maximal linearly independent subset of the attested baseline weights.

        Pivots are taken in order of increasing count, so the most frequent n-grams are dropped.
        """
        residual = self.structure.copy()
        free_mask = np.zeros(self.size, bool)
        constraint_count = len(self.grammar.constraints)
        for index in constraint_count + np.argsort(self.observed[constraint_count:], kind="stable"):
            if not self._is_unattested[index] and residual[index, index] > 100 * SINGULAR_TOLERANCE:
                free_mask[index] = True
                residual -= np.outer(residual[index], residual[index]) / residual[index, index]
        return free_mask

    @cached_property
    def residual_structure(self) -> Floats:
        """The constraint block of `structure`, with the baseline weights partialled out."""
        is_constraint = np.arange(self.size) < len(self.grammar.constraints)
        included_mask = is_constraint | self._free_baseline_mask
        return compute_schur_complement(
            self.structure[included_mask][:, included_mask], ~is_constraint[included_mask]
        )

    @property
    def redundant_mask(self) -> Bools:
        return np.asarray(self.residual_structure.diagonal() < SINGULAR_TOLERANCE)

    def create_weight_space(self, constraints: WeightSpace) -> WeightSpace:
        infinite_bounds = np.full(self.nuisance_count, np.inf)
        space = WeightSpace(
            np.append(constraints.lower, -infinite_bounds),
            np.append(constraints.upper, infinite_bounds),
            np.pad(constraints.mean, (0, self.nuisance_count)),
            np.pad(constraints.precision, (0, self.nuisance_count)),
        )
        fixed_mask = ~self._free_baseline_mask
        fixed_mask[: len(self.hard_mask)] = self.hard_mask | self.redundant_mask
        return space.fix_weights(fixed_mask, self.origin[fixed_mask])

    def build_grammar(self, weights: Floats) -> Grammar:
        """Return the fitted grammar. Unattested n-grams get an expected count of about 0.5."""
        grammar = self._apply_weights(weights)
        layers = self._likelihood.layers
        _, segment_weights, trigram_weights = layers.split_weights(weights.copy())
        _, segment_counts, trigram_counts = layers.split_weights(self.observed)
        for table, counts in (
            (segment_weights[:-1], segment_counts[:-1]),
            (trigram_weights, trigram_counts),
        ):
            is_attested = counts > 0
            table[~is_attested] = np.max(table[is_attested] + np.log(counts[is_attested])) + log(2)
        shape_table = SmoothTable(
            self._groups, trigram_weights.reshape((len(self._groups) + 1,) * 3).round(4) + 0.0
        )
        if grammar.templates:
            # A template normalizes frequencies per slot, unlike the fitted model, so store the
            # segment weights as a table.
            singleton_groups = tuple(1 << segment for segment in range(len(grammar.inventory)))
            segment_table = SmoothTable(
                singleton_groups, np.tile(segment_weights.round(4), (len(segment_weights), 1))
            )
            return evolve(grammar, smooth=(shape_table, segment_table))
        frequencies = tuple(
            float(f"{f:.5g}") for f in np.exp(segment_weights[:-1].min() - segment_weights[:-1])
        )
        return evolve(grammar, smooth=(shape_table,), frequencies=frequencies)
