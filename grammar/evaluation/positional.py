"""Positional segment and biphone probability (Vitevitch & Luce 2004)."""

import numpy as np

from phonlang.grammar.arrays import Floats, Ints, find_keys, sum_by_index
from phonlang.grammar.ngrams import Ngrams, create_full_tier_mask
from phonlang.grammar.words import Lexicon, Words


class PositionalProbability:
    """Scores a word as the sum over its n-grams of P(n-gram | position) in the lexicon.

    Positions are counted from the start of the word. N-grams that contain an edge are excluded.
    """

    def __init__(self, lexicon: Lexicon, segment_count: int, order: int) -> None:
        self._segment_count, self._order = segment_count, order
        rows, positions, keys = self._extract_ngrams(lexicon.words)
        counts = lexicon.counts[rows]
        self._keys, inverse = np.unique(keys, return_inverse=True)
        probabilities = counts / sum_by_index(positions, counts, 0)[positions]
        self._probabilities = sum_by_index(inverse, probabilities, 0)

    def score_words(self, words: Words) -> Floats:
        rows, _, keys = self._extract_ngrams(words)
        return sum_by_index(
            rows, _look_up_values(self._keys, self._probabilities, keys), len(words)
        )

    def _extract_ngrams(self, words: Words) -> tuple[Ints, Ints, Ints]:
        """Return the word row, position and position-specific integer key of each n-gram."""
        ngrams = Ngrams.from_words(words, create_full_tier_mask(self._segment_count), self._order)
        rows = words.compute_symbol_rows()
        positions = ngrams.end_indices - words.starts[rows]
        is_interior = (positions >= self._order - 1) & (positions < words.lengths[rows])
        keys = positions * int(np.prod(ngrams.shape)) + ngrams.cells
        return rows[is_interior], positions[is_interior], keys[is_interior]


def _look_up_values(keys: Ints, values: Floats, queries: Ints) -> Floats:
    """Return the value of each of `queries` in the sorted `keys`, or 0 if it is absent."""
    if not len(keys):
        return np.zeros(len(queries))
    indices = find_keys(keys, queries)
    return np.where(indices >= 0, values[indices], 0)
