"""The total weight of the words that start with a prefix, over all lengths, in one component."""

from collections.abc import Callable, Iterable
from itertools import islice

import numpy as np

from phonlang.grammar.arrays import Floats
from phonlang.grammar.automata.automaton import Automaton
from phonlang.grammar.automata.backward import SuffixTable
from phonlang.grammar.automata.bases import WeightedAutomaton
from phonlang.grammar.automata.copies import CopyAutomaton
from phonlang.grammar.automata.mixture import iterate_suffix_tables
from phonlang.grammar.words import Words

# Depths are rounded up to a multiple of this, so that later blocks of words reuse the tables.
_DEPTH_STEP = 16
# Suffix tables with more cells than this in total are recomputed for each block of words.
_MAX_CACHED_CELLS = 20_000_000


class PrefixWeights:
    """Computes log Σ_w exp(scale[|w|]) · weight(w), over the words w that start with a prefix.

    `compute_scale(depth)` returns the log factor of each length that can contribute to a prefix of
    up to `depth` segments.
    """

    def __init__(
        self, automaton: WeightedAutomaton, compute_scale: Callable[[int], Floats]
    ) -> None:
        self._automaton = automaton
        self._compute_scale = compute_scale
        self._cached_depth = -1
        self._cached_tables: list[tuple[int, SuffixTable]] = []

    def compute_log_weights(self, words: Words) -> Floats:
        """Return the log weight of the prefix before each of `words.symbols`."""
        max_depth = int(words.lengths.max(initial=0))
        if isinstance(self._automaton, CopyAutomaton):
            return _sum_over_shapes(self._automaton, words, self._compute_scale(max_depth))
        states, path_weights = self._automaton.trace_words(words)
        starts = words.starts[words.descending_length_order]
        log_weights = np.full(len(words.symbols), -np.inf)
        for depth, table in self._load_suffix_tables(self._automaton, max_depth):
            if depth < len(words.columns):
                indices = starts[: len(words.columns[depth])] + depth
                log_weights[indices] = path_weights[indices] + table[states[indices]]
        return log_weights

    def _load_suffix_tables(
        self, automaton: Automaton, max_depth: int
    ) -> Iterable[tuple[int, SuffixTable]]:
        """Return each depth with its [state] log weights of all suffixes, deepest first.

        The depths include 0 to `max_depth`, except those that no word reaches.
        """
        if max_depth <= self._cached_depth:
            return self._cached_tables
        max_depth += -max_depth % _DEPTH_STEP
        scale = self._compute_scale(max_depth)
        lengths = np.flatnonzero(scale > -np.inf)
        if not len(lengths):
            return []
        max_length = int(lengths[-1])
        all_tables = iterate_suffix_tables(automaton, scale[: max_length + 1])
        tables = islice(
            zip(range(max_length, -1, -1), all_tables, strict=True),
            max(max_length - max_depth, 0),
            None,
        )
        if automaton.size * min(max_depth, max_length) > _MAX_CACHED_CELLS:
            return tables
        self._cached_tables = list(tables)
        self._cached_depth = max_depth
        return self._cached_tables


def _sum_over_shapes(automaton: CopyAutomaton, words: Words, scale: Floats) -> Floats:
    log_weights = np.full(len(words.symbols), -np.inf)
    for shape in automaton.shapes:
        # [word, depth]. Cells past the end of a word hold other symbols, and are masked out.
        depths = np.arange(shape.length + 1)
        indices = words.starts[:, None] + depths
        segments = words.symbols.take(indices[:, :-1], mode="clip")
        prefix_mask = depths <= words.lengths[:, None]
        shape_weights = shape.compute_prefix_log_weights(segments)[prefix_mask]
        indices = indices[prefix_mask]
        log_weights[indices] = np.logaddexp(
            log_weights[indices], shape_weights + scale[shape.length]
        )
    return log_weights
