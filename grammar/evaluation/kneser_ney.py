"""Segment n-gram models with interpolated Kneser-Ney smoothing."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from attrs import frozen

from phonlang.grammar.arrays import Floats, Ints, find_keys, sum_by_index
from phonlang.grammar.words import EDGE, Lexicon, Words

DISCOUNT = 0.75

_MAX_DENSE_CELLS = 4_000_000


class Level(NamedTuple):
    """The n-grams of one order, in sorted arrays.

    A history's key combines the index of its suffix, in the level below, with its first symbol. An
    n-gram's key combines the index of its history with its last symbol.
    """

    history_keys: Ints
    backoff_weights: Floats
    ngram_keys: Ints
    discounted_probabilities: Floats


@frozen(eq=False)
class KneserNey:
    """An interpolated Kneser-Ney model with discount D.

        P(s | h) = (max(c(h s) − D, 0) + Σ_t min(c(h t), D) · P(s | h[1:])) / c(h)

    Below the highest order, c is the continuation count: the number of distinct preceding symbols.
    The word edge is the last of `symbol_count` symbols, so the model includes word length.
    """

    symbol_count: int
    levels: Sequence[Level]

    @classmethod
    def from_lexicon(
        cls, lexicon: Lexicon, segment_count: int, order: int, discount: float = DISCOUNT
    ) -> KneserNey:
        symbol_count = segment_count + 1
        lexicon = lexicon.take(np.flatnonzero(lexicon.counts))
        symbols, contexts = _extract_contexts(lexicon.words, symbol_count, order)
        history_keys, ngram_keys, counts = [], [], []
        history = lower_order_indices = np.zeros_like(symbols)
        for history_length, column in enumerate(contexts):
            # Histories are renumbered at each order so that their keys cannot overflow.
            unique_histories, history = np.unique(
                history * (symbol_count + 1) + column, return_inverse=True
            )
            keys, first_indices, inverse = np.unique(
                history * symbol_count + symbols, return_index=True, return_inverse=True
            )
            if history_length:
                counts.append(np.bincount(lower_order_indices[first_indices]).astype(float))
            history_keys.append(unique_histories)
            ngram_keys.append(keys)
            lower_order_indices = inverse
        token_counts = lexicon.symbol_counts / _estimate_token_unit(lexicon.counts)
        counts.append(sum_by_index(lower_order_indices, token_counts, 0))
        levels = []
        for histories, keys, level_counts in zip(history_keys, ngram_keys, counts, strict=True):
            history = keys // symbol_count
            discounts = np.minimum(level_counts, discount)
            totals = sum_by_index(history, level_counts, 0)
            backoff_weights = sum_by_index(history, discounts, 0) / totals
            probabilities = (level_counts - discounts) / totals[history]
            levels.append(Level(histories, backoff_weights, keys, probabilities))
        return cls(symbol_count, levels)

    def compute_log_probabilities(self, words: Words) -> Floats:
        symbols, contexts = _extract_contexts(words, self.symbol_count, len(self.levels))
        probabilities = self.predict_symbols(contexts, np.arange(len(symbols)), symbols)
        return np.add.reduceat(np.log(probabilities), words.starts)

    def create_initial_contexts(self, count: int) -> Ints:
        """Return `count` contexts at the start of a word, with shape [order, context]."""
        _, contexts = _extract_contexts(
            Words(np.array([EDGE])), self.symbol_count, len(self.levels)
        )
        return contexts.repeat(count, axis=1)

    def extend_contexts(self, contexts: Ints, symbols: Ints) -> Ints:
        return np.vstack([contexts[0], symbols, contexts[1:-1]])

    def predict_symbols(self, contexts: Ints, context_indices: Ints, symbols: Ints) -> Floats:
        """Return the probability of each of `symbols` after its column of `contexts`."""
        histories = self._find_histories(contexts)
        # Row k is the product of the backoff weights of levels k and above.
        backoff_products = np.ones((len(self.levels) + 1, contexts.shape[1]))
        for index in reversed(range(len(self.levels))):
            weights = self.levels[index].backoff_weights[histories[index]]
            weights[histories[index] < 0] = 1
            backoff_products[index] = weights * backoff_products[index + 1]
        probabilities: Floats = (backoff_products[0] / self.symbol_count)[context_indices]
        # An n-gram is attested only if its suffix is, so each level has fewer rows.
        rows = np.arange(len(symbols))
        for index, level in enumerate(self.levels):
            keys = histories[index][context_indices] * self.symbol_count + symbols
            table = self._dense_tables[index]
            ngrams = find_keys(level.ngram_keys, keys) if table is None else table[keys]
            hits = np.flatnonzero(ngrams >= 0)
            rows, context_indices, symbols = rows[hits], context_indices[hits], symbols[hits]
            probabilities[rows] += (
                level.discounted_probabilities[ngrams[hits]]
                * backoff_products[index + 1][context_indices]
            )
        return probabilities

    def _find_histories(self, contexts: Ints) -> list[Ints]:
        """Return each context's history index at each level, or −1 if it is unattested."""
        histories = [np.zeros(contexts.shape[1], np.intp)]
        for level, column in zip(self.levels, contexts, strict=True):
            # The history −1 gives a negative key at every higher level.
            keys = histories[-1] * (self.symbol_count + 1) + column
            histories.append(find_keys(level.history_keys, keys))
        return histories[1:]

    @cached_property
    def _dense_tables(self) -> list[Ints | None]:
        """Each level's n-gram index by key, or −1. A table that would be too large is None."""
        tables: list[Ints | None] = []
        for level in self.levels:
            # The extra row is that of the history −1.
            size = (len(level.history_keys) + 1) * self.symbol_count
            tables.append(table := np.full(size, -1) if size <= _MAX_DENSE_CELLS else None)
            if table is not None:
                table[level.ngram_keys] = np.arange(len(level.ngram_keys))
        return tables


def _extract_contexts(words: Words, symbol_count: int, order: int) -> tuple[Ints, Ints]:
    """Return the symbols, and their contexts with shape [order, symbol].

    Row 0 is all zeros (the empty history). Row k holds the symbol k positions earlier, or the
    padding symbol `symbol_count` before the initial word edge.
    """
    symbols = words.symbols % symbol_count
    rows = [np.zeros_like(symbols), np.roll(symbols, 1)]
    while len(rows) < order:
        rows.append(np.where(rows[-1] >= symbol_count - 1, symbol_count, np.roll(rows[-1], 1)))
    return symbols, np.array(rows[:order])


def _estimate_token_unit(counts: Floats) -> float:
    """Return the count that represents one token, the unit of `DISCOUNT`.

    For integer counts this is 1. For proportions or rates it is the 10th percentile, so that a few
    very small counts cannot disable smoothing.
    """
    return float(np.quantile(counts, 0.1, method="lower")) if (counts % 1).any() else 1.0
