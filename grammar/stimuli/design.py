"""A grammar's distribution restricted by conditions: exact counts and n-best search."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from math import ceil, inf, log

import numpy as np

from phonlang.grammar.arrays import Bools, Floats
from phonlang.grammar.automata.automaton import Automaton
from phonlang.grammar.automata.bases import (
    Base,
    WeightedAutomaton,
    build_automaton,
    prefer_explicit_machine,
)
from phonlang.grammar.automata.best_words import search_best_words
from phonlang.grammar.automata.copies import CopyAutomaton, CopyingBase, count_unaccepted_words
from phonlang.grammar.automata.lattice import SCORE_TOLERANCE, UNBOUNDED, Band, Lattice
from phonlang.grammar.automata.machine import Machine
from phonlang.grammar.automata.mixture import Mixture
from phonlang.grammar.constraints import HARD
from phonlang.grammar.distribution import Distribution
from phonlang.grammar.errors import MAX_STATES, MAX_WORD_LENGTH, GrammarError, LimitError
from phonlang.grammar.stimuli.conditions import (
    Conditions,
    build_constraint_acceptors,
    build_shape_acceptors,
    compute_length_log_mask,
    is_same_constraint,
)
from phonlang.grammar.words import Lexicon, Words, concatenate_words

MAX_UNIQUE_WORDS = 5_000_000


class TooFewWordsError(GrammarError):
    """The requested word count exceeds `available_count`, the number of qualifying words."""

    def __init__(self, available: float, requested_count: int) -> None:
        if available:
            qualifying = "1 word qualifies" if available == 1 else f"{available} words qualify"
            title = f"only {qualifying}, but {requested_count} were requested"
            hint = f"request at most {available}, or relax a condition"
        else:
            title = "0 words qualify"
            hint = "no word of this grammar satisfies all the conditions; relax one"
        super().__init__("too-few-words", title, hint=hint)
        self.available_count = available


def check_unique_word_limit(count: int) -> None:
    """Raise `LimitError` if `count` exceeds `MAX_UNIQUE_WORDS`."""
    if count > MAX_UNIQUE_WORDS:
        raise LimitError(
            f"the number of unique words ({count:,}) exceeds the limit of {MAX_UNIQUE_WORDS:,}"
        )


class Design:
    """The conditional distribution P(w | conditions): P(w) renormalized over qualifying words.

    In this class, a score is a log probability. `Selection` applies the acceptability band.
    """

    def __init__(self, distribution: Distribution, conditions: Conditions) -> None:
        self.distribution, self.conditions = distribution, conditions
        self.grammar, self.band = distribution.grammar, conditions.band
        self._condition_acceptors = conditions.build_acceptors(self.grammar.inventory)

    @cached_property
    def _hard_machines(self) -> list[Machine]:
        """Acceptors for the hard constraints and conditions, excluding word shape and score."""
        hard_constraints = [c for c in self.grammar.constraints if c.weight == HARD]
        return [
            *build_constraint_acceptors(
                [*hard_constraints, *self.conditions.obeyed_constraints], self.grammar.inventory
            ),
            *self._condition_acceptors,
        ]

    @cached_property
    def _bases(self) -> list[Base]:
        return list(map(prefer_explicit_machine, self.grammar.bases))

    @cached_property
    def _acceptors(self) -> list[WeightedAutomaton]:
        """Unweighted automata with the same support as `_automata` and far fewer states."""
        pairs = [
            pair
            for pair in zip(self.grammar.templates, self._bases, strict=False)
            if pair[0].weight
        ]
        copying_bases = [base for _, base in pairs if isinstance(base, CopyingBase)]
        regular_templates = [template for template, base in pairs if isinstance(base, Machine)]
        return _build_products(
            self._hard_machines,
            [*build_shape_acceptors(self.grammar, regular_templates), *copying_bases],
        )

    @cached_property
    def _automata(self) -> list[WeightedAutomaton]:
        grammar, obeyed = self.grammar, self.conditions.obeyed_constraints
        if not (obeyed or self._condition_acceptors):
            pairs = zip(self.distribution.components, self._bases, strict=True)
            return [c.weighted if c.base is base else c.automaton for c, base in pairs]
        weights = grammar.weights.copy()
        is_obeyed = [
            any(is_same_constraint(c, other) for other in obeyed) for c in grammar.constraints
        ]
        weights[is_obeyed] = HARD
        machines = [
            *grammar.matchers.build_machines(weights),
            *self.distribution.smooth_machines,
            *self._condition_acceptors,
        ]
        if extra_constraints := [
            c
            for c in obeyed
            if not any(is_same_constraint(c, declared) for declared in grammar.constraints)
        ]:
            machines += build_constraint_acceptors(extra_constraints, grammar.inventory)
        return _build_products(machines, self._bases)

    @cached_property
    def max_length(self) -> float:
        """An upper bound on word length; ∞ only if lengths are unbounded, ignoring scores."""
        lengths = self.distribution.lengths
        if self.grammar.templates:
            return min(self.distribution.max_length, self.conditions.max_length)
        if not (lengths.tail and lengths.weights[-1]):
            return min(len(lengths.weights), self.conditions.max_length)
        # The set of states that accept after exactly n more segments is eventually periodic in n.
        first_length_by_state_set: dict[bytes, int] = {}
        max_length = -1
        (acceptor,) = self._acceptors
        assert isinstance(acceptor, Automaton)
        for length, table in enumerate(acceptor.backward()):
            log_weights = table[:]
            cycle_start = first_length_by_state_set.setdefault(
                np.packbits(log_weights > -inf).tobytes(), length
            )
            if cycle_start < length or length > 2 * MAX_WORD_LENGTH:
                break
            if log_weights[0] > -inf:
                max_length = length
        is_unbounded = max_length >= min(cycle_start, MAX_WORD_LENGTH + 1)
        return min(inf if is_unbounded else max(max_length, 0), self.conditions.max_length)

    def compute_length_cutoff(self, log_tail_mass: float) -> int:
        """Return a length beyond which the total log probability is below `log_tail_mass`.

        The extrapolated length is capped at `max_length` and `MAX_WORD_LENGTH`.
        """
        if self.grammar.templates or self.max_length <= len(self.distribution.lengths.weights):
            return int(self.max_length)
        lengths = self.distribution.lengths
        explicit_length_count = len(lengths.weights)
        last_log_probability = self.distribution.compute_log_length_probabilities(
            explicit_length_count
        )[explicit_length_count]
        extra_length = (log_tail_mass - last_log_probability + log(1 - lengths.tail)) / log(
            lengths.tail
        )
        return ceil(
            min(explicit_length_count + max(extra_length, 0), self.max_length, MAX_WORD_LENGTH)
        )

    def build_mixture(self, max_length: int) -> Mixture:
        """Build the mixture of qualifying words up to `max_length`, ignoring `band`."""
        return Mixture(
            self._automata,
            self._mask_short_lengths(self.distribution.compute_log_scales(max_length)),
        )

    def _mask_short_lengths(self, log_scales: Floats) -> Floats:
        return np.where(
            np.arange(log_scales.shape[1]) < self.conditions.min_length, -inf, log_scales
        )

    def compute_qualifying_mask(self, words: Words) -> Bools:
        """Return a mask of the qualifying words, ignoring `conditions.excluded`."""
        conditions = self.conditions
        mask = (words.lengths >= conditions.min_length) & (words.lengths <= conditions.max_length)
        for machine in reversed(self._hard_machines):
            rows = np.flatnonzero(mask)
            mask[rows] = machine.compute_costs(words.take(rows)) < inf
        rows = np.flatnonzero(mask)
        mask[rows] = self.band.contains(
            self.distribution.compute_log_probabilities(words.take(rows))
        )
        return mask

    @cached_property
    def excluded(self) -> Words:
        """The unique excluded words that satisfy all other conditions."""
        words = self.conditions.excluded
        if len(words):
            words = words.take(np.flatnonzero(self.compute_qualifying_mask(words)))
        return Lexicon(words, np.ones(len(words))).merge_duplicates().words if len(words) else words

    def _count_accepted_words(self, acceptors: list[WeightedAutomaton]) -> float:
        """Return the size of the union of the languages of `acceptors`, or ∞."""
        if self.max_length == inf:
            return inf
        max_length = int(self.max_length)
        length_log_mask = np.zeros(max_length + 1)
        if not self.grammar.templates:
            length_log_mask = compute_length_log_mask(self.grammar, max_length)
        automata = [acceptor for acceptor in acceptors if isinstance(acceptor, Automaton)]
        copies = [acceptor for acceptor in acceptors if isinstance(acceptor, CopyAutomaton)]
        log_scales = self._mask_short_lengths(np.tile(length_log_mask, (len(automata), 1)))
        regular_count = Lattice(Mixture(automata, log_scales), weighted=False).count()
        base_machines = [automaton.machines[-1] for automaton in automata]
        return regular_count + count_unaccepted_words(
            copies, base_machines, self.conditions.min_length, max_length
        )

    def _count_in_band(self, band: Band) -> int:
        """Count the words in `band`, which must have a finite lower bound."""
        lattice = Lattice(self.build_mixture(self.compute_length_cutoff(band.low)), band.low)
        if len(lattice.layers) > MAX_WORD_LENGTH and self.max_length > MAX_WORD_LENGTH:
            raise LimitError(
                f"this band includes words that exceed the limit of {MAX_WORD_LENGTH:,} segments",
                hint="set a maximum `length`",
            )
        return lattice.count(band)

    def _count_above_band(self) -> int:
        return (
            self._count_in_band(Band(self.band.high + 2 * SCORE_TOLERANCE))
            if self.band.high < 0
            else 0
        )

    def count_words(self) -> float:
        """Return the exact number of qualifying words as an integer, or ∞."""
        if self.band.low > -inf:
            total: float = self._count_in_band(self.band)
        elif (total := self._count_accepted_words(self._acceptors)) < inf:
            total -= self._count_above_band()
        return total - len(self.excluded)

    def require_word_count(self, requested_count: int) -> None:
        """Raise `TooFewWordsError` if fewer than `requested_count` words qualify.

        Only a shortage that is detectable without computing scores raises the error.
        """
        required_count = requested_count + len(self.excluded)
        template_acceptors = self._acceptors if len(self._acceptors) > 1 else []
        # Counting the union of the templates is expensive, and a single template often suffices.
        if any(
            self._count_accepted_words([acceptor]) >= required_count
            for acceptor in template_acceptors
        ):
            return
        if (total := self._count_accepted_words(self._acceptors)) < required_count:
            available_count = (
                total - len(self.excluded) if self.band == UNBOUNDED else self.count_words()
            )
            raise TooFewWordsError(available_count, requested_count)

    def find_best_words(self, count: int) -> Words:
        """Return the `count` most probable qualifying words in descending order of probability."""
        self.require_word_count(count)
        check_unique_word_limit(count)
        if not count:
            return Words.from_sequences([])
        required_count = count + len(self.excluded)
        if any(isinstance(automaton, CopyAutomaton) for automaton in self._automata):
            words = search_best_words(
                self.build_mixture(int(self.max_length)), self.band, required_count
            )
        else:
            words = self._find_best_in_lattice(required_count)
        if len(words) < required_count:
            raise TooFewWordsError(len(words) - len(self.excluded), count)
        excluded = set(encode_word_keys(self.excluded))
        rows = [row for row, key in enumerate(encode_word_keys(words)) if key not in excluded]
        return words.take(np.array(rows[:count], np.intp))

    def _find_best_in_lattice(self, required_count: int) -> Words:
        above_band_count = self._count_above_band()
        # Lattice counts are floats: they are inexact above 2**52 and overflow shortly above 1e300.
        beam_width: float = required_count + above_band_count
        if above_band_count >= 1e300:
            beam_width = inf
        elif above_band_count >= 2**52:
            beam_width *= 1 + SCORE_TOLERANCE
        max_length = self.compute_length_cutoff(max(self.band.low, -log(beam_width)))
        while True:
            mixture = self.build_mixture(max_length)
            lattice = Lattice(mixture, self.band.low, beam_width)
            min_score = max(lattice.find_nth_score(required_count, self.band), self.band.low)
            if (required_length := self.compute_length_cutoff(min_score)) <= max_length:
                break
            max_length = min(required_length, 2 * max_length + 1)
        if len(mixture.automata) > 1:
            lattice = Lattice(mixture, min_score)
        cutoff_score = lattice.find_nth_score(required_count, self.band)
        if cutoff_score == -inf:
            self.check_length_limit(max_length)
            excluded_count = len(self.excluded)
            raise TooFewWordsError(
                lattice.count(self.band) - excluded_count, required_count - excluded_count
            )
        words_above_cutoff = lattice.list_words(
            Band(cutoff_score + 2 * SCORE_TOLERANCE, self.band.high), required_count
        )
        return concatenate_words(
            [
                words_above_cutoff,
                lattice.list_words(
                    Band(cutoff_score, cutoff_score), required_count - len(words_above_cutoff)
                ),
            ]
        )

    def check_length_limit(self, max_length: int) -> None:
        """Raise `LimitError` if `max_length` is `MAX_WORD_LENGTH` and longer words may qualify."""
        if max_length == MAX_WORD_LENGTH < self.max_length:
            raise LimitError(
                "too few words satisfy the conditions within the length limit of "
                f"{MAX_WORD_LENGTH:,} segments"
            )


def _build_products(machines: Sequence[Machine], bases: Sequence[Base]) -> list[WeightedAutomaton]:
    return [_build_product(machines, base) for base in bases]


def _build_product(machines: Sequence[Machine], base: Base) -> WeightedAutomaton:
    try:
        return build_automaton(machines, base, compact=True)
    except LimitError:
        if isinstance(base, CopyingBase):
            raise
        raise LimitError(
            "these conditions are too complex: with the grammar, they exceed the limit of "
            f"{MAX_STATES:,} states",
            hint="remove a condition, or write `...` in a shape for a long sequence of any "
            "segments",
        ) from None


def encode_word_keys(words: Words) -> list[str]:
    """Encode each word as a string key with one character per segment."""
    return (words.symbols + 1).astype("<u2").tobytes().decode("utf-16-le").split("\0")[:-1]


def decode_word_keys(word_keys: Iterable[str]) -> Words:
    """Decode string keys into words; the inverse of `encode_word_keys`."""
    text = "".join([key + "\0" for key in word_keys])
    return Words(np.frombuffer(text.encode("utf-16-le"), "<u2").astype(np.intp) - 1)
