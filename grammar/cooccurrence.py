"""Finds pairs of segments in words, and counts them by class. Tables are [first, second]."""

import numpy as np
from attrs import frozen

from phonlang.grammar.arrays import Bools, Floats, Ints, sum_by_index
from phonlang.grammar.slots import Role
from phonlang.grammar.words import Words

SYLLABLE_ROLES = (Role.ONSET, Role.NUCLEUS, Role.CODA)
_SCALING_ITERATIONS = 1_000


@frozen(eq=False)
class SymbolPairs:
    """For each pair, the index of its word and its two members: segment or class indices."""

    word_indices: Ints
    firsts: Ints
    seconds: Ints

    def __len__(self) -> int:
        return len(self.word_indices)

    def select(self, keep_mask: Bools) -> SymbolPairs:
        return SymbolPairs(
            self.word_indices[keep_mask], self.firsts[keep_mask], self.seconds[keep_mask]
        )

    def classify(self, class_indices: Ints) -> SymbolPairs:
        """Replace each segment with its class. Drop a pair if either class index is -1."""
        firsts, seconds = class_indices[self.firsts], class_indices[self.seconds]
        return SymbolPairs(self.word_indices, firsts, seconds).select(
            (firsts >= 0) & (seconds >= 0)
        )

    def sum_by_cell(self, values: Floats, class_count: int) -> Floats:
        """Return [first, second], the sum of `values`, which has an element for each pair."""
        cell_indices = self.firsts * class_count + self.seconds
        return sum_by_index(cell_indices, values, class_count**2).reshape(class_count, -1)


def find_pairs_at_distance(words: Words, is_on_tier: Bools, distance: int) -> SymbolPairs:
    """Return the pairs that are `distance` apart on the tier. `is_on_tier` excludes the edge."""
    keep_mask = is_on_tier[words.symbols]
    segments, word_indices = words.symbols[keep_mask], words.compute_symbol_rows()[keep_mask]
    pairs = SymbolPairs(word_indices[distance:], segments[:-distance], segments[distance:])
    return pairs.select(word_indices[:-distance] == word_indices[distance:])


def find_pairs_at_positions(
    words: Words, is_on_tier: Bools, first: int, second: int
) -> SymbolPairs:
    """Return one pair for each word in which tier position `first` precedes position `second`.

    Position 1 is the first segment on the tier, and -1 is the last.
    """
    keep_mask = is_on_tier[words.symbols]
    segments, ends = words.symbols[keep_mask], np.cumsum(keep_mask)[words.ends]
    starts = np.append(0, ends[:-1])
    firsts, seconds = (starts + n - 1 if n > 0 else ends + n for n in (first, second))
    rows = np.flatnonzero((starts <= firsts) & (firsts < seconds) & (seconds < ends))
    return SymbolPairs(rows, segments[firsts[rows]], segments[seconds[rows]])


def find_pairs_in_syllables(
    words: Words, is_on_tier: Bools, roles: Ints, first: Role, second: Role
) -> SymbolPairs:
    """Pair each tier segment in the role `first` with each in the next constituent `second`.

    That constituent is in the same syllable if it follows `first` in `SYLLABLE_ROLES`, and
    otherwise in the next syllable. `roles` has the flags of each of `words.symbols`.
    """
    # A word edge counts as an empty syllable, so no pair spans two words.
    syllable_indices = np.cumsum(roles & Role.INITIAL != 0)
    keep_mask = is_on_tier[words.symbols]
    firsts, seconds = (np.flatnonzero(keep_mask & (roles & role != 0)) for role in (first, second))
    offset = int(SYLLABLE_ROLES.index(second) <= SYLLABLE_ROLES.index(first))
    targets = syllable_indices[firsts] + offset
    starts = np.searchsorted(syllable_indices[seconds], targets, "left")
    sizes = np.searchsorted(syllable_indices[seconds], targets, "right") - starts
    shifts = starts - (np.cumsum(sizes) - sizes)
    seconds = seconds[np.repeat(shifts, sizes) + np.arange(sizes.sum())]
    firsts = np.repeat(firsts, sizes)
    word_indices = words.compute_symbol_rows()[firsts]
    return SymbolPairs(word_indices, words.symbols[firsts], words.symbols[seconds])


def compute_quasi_independent_counts(
    pairs: SymbolPairs, word_weights: Floats, class_indices: Ints, class_count: int
) -> Floats:
    """Return the table by class that is expected if segments combine freely but never repeat.

    The model of the segment pairs is u[i]·v[j] for i ≠ j and 0 for i = j. Iterative proportional
    fitting matches its margins to those of `pairs`, which are segments that all have a class.
    """
    weights, size = word_weights[pairs.word_indices], len(class_indices)
    first_totals = sum_by_index(pairs.firsts, weights, size)
    second_totals = sum_by_index(pairs.seconds, weights, size)

    def fit_factors(totals: Floats, other_factors: Floats) -> Floats:
        return np.divide(
            totals, other_factors.sum() - other_factors, out=np.zeros(size), where=totals > 0
        )

    def sum_by_class(values: Floats) -> Floats:
        return sum_by_index(class_indices + 1, values, class_count + 1)[1:]

    second_factors = np.ones(size)
    for _ in range(_SCALING_ITERATIONS):
        first_factors = fit_factors(first_totals, second_factors)
        second_factors = fit_factors(second_totals, first_factors)
    counts = np.outer(sum_by_class(first_factors), sum_by_class(second_factors))
    return np.maximum(counts - np.diag(sum_by_class(first_factors * second_factors)), 0)
