"""Smooth-layer penalties of words, and the sequences that the layer most strongly suppresses."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import log
from typing import NamedTuple

import numpy as np

from phonlang.grammar.arrays import Floats, list_set_bits, unpack_masks
from phonlang.grammar.constraints import Tier, compute_tier_mask
from phonlang.grammar.model import Grammar
from phonlang.grammar.ngrams import Ngrams
from phonlang.grammar.smooth import SmoothTable
from phonlang.grammar.words import EDGE, Words

# The maximum ratio of observed to expected count for a suppressed sequence.
_MAX_COUNT_RATIO = 0.25
# A deviance of five standard errors, reached by chance in fewer than 1 in 100,000 sequences.
_MIN_DEVIANCE = 25


def compute_smooth_penalties(
    tables: Sequence[SmoothTable], segment_count: int, words: Words
) -> Floats:
    """Compute each word's smooth penalty without a `Distribution` or constraint weights."""
    machines = (
        m for t in tables for m in t.build_layer(segment_count).build_machines(t.weights.ravel())
    )
    return sum((machine.compute_costs(words) for machine in machines), np.zeros(len(words)))


def compute_smooth_terms(grammar: Grammar, words: Words) -> list[dict[tuple[int, ...], float]]:
    """Decompose each word's smooth penalty into one term per tier and end position.

    A term is keyed by its sequence's positions in `# word #`, where the first `#` is position 0.
    """
    terms: list[dict[tuple[int, ...], float]] = [{} for _ in range(len(words))]
    all_rows = words.compute_symbol_rows()
    tables = sorted(grammar.smooth, key=lambda table: -table.weights.ndim)
    for tier in dict.fromkeys(table.tier for table in tables):
        tier_tables = [table for table in tables if table.tier == tier]
        tier_mask = compute_tier_mask(tier, grammar.inventory)
        on_tier = unpack_masks([tier_mask], len(grammar.inventory) + 1)[0]
        indices = np.flatnonzero(on_tier[words.symbols])
        rows = all_rows[indices]
        # [term, slot]: the window of tier symbols that ends at each one, padded with edges.
        windows = np.arange(len(indices))[:, None] + np.arange(1 - tier_tables[0].weights.ndim, 1)
        is_padding = windows < np.searchsorted(rows, rows)[:, None]
        window_indices = indices[np.maximum(windows, 0)]
        symbols = np.where(is_padding, EDGE, words.symbols[window_indices])
        positions = np.where(is_padding, 0, window_indices - words.starts[rows, None] + 1)
        costs = np.zeros(len(indices))
        for table in tier_tables:
            groups = table.build_layer(len(grammar.inventory)).group_indices[symbols]
            costs += table.weights[*groups.T[-table.weights.ndim :]]
        # A sequence includes the opening edge only once.
        offsets = np.maximum(is_padding.sum(axis=1) - 1, 0)
        for row, window, offset, cost in zip(
            rows.tolist(), positions.tolist(), offsets.tolist(), costs.tolist(), strict=True
        ):
            sequence = tuple(window[offset:])
            terms[row][sequence] = terms[row].get(sequence, 0.0) + cost
    return terms


class SuppressedSequence(NamedTuple):
    """A sequence's counts in equal-sized samples drawn without and with the smooth layer."""

    symbols: tuple[int, ...]
    tier: Tier | None
    baseline_count: float
    smooth_count: float
    deviance: float


def find_suppressed_sequences(
    grammar: Grammar, baseline_sample: Words, smooth_sample: Words
) -> Iterator[SuppressedSequence]:
    """Yield the bigrams and trigrams that the smooth layer suppresses, by descending deviance.

    The samples are drawn without and with the layer. Counts are compared instead of weights,
    because weights trade off between overlapping sequences and are largest in rare contexts. A
    trigram is reported only if it is rarer than its bigrams predict.
    """
    suppressed: list[SuppressedSequence] = []
    for tier in dict.fromkeys(table.tier for table in grammar.smooth):
        max_order = min(max(t.weights.ndim for t in grammar.smooth if t.tier == tier), 3)
        tier_mask = compute_tier_mask(tier, grammar.inventory)
        baseline_counts, smooth_counts = (
            _count_sequences(words, tier_mask, max_order)
            for words in (baseline_sample, smooth_sample)
        )
        ratios = {
            key: (smooth_counts.get(key, 0) + 1) / (count + 1)
            for key, count in baseline_counts.items()
        }
        for key, count in baseline_counts.items():
            # Factor out the change in frequency that the shorter subsequences explain.
            if len(key) == 2:
                expected_ratio = ratios[key[:1]] * ratios[key[1:]]
            elif len(key) == 3:
                expected_ratio = ratios[key[:2]] * ratios[key[1:]] / ratios[key[1:2]]
            else:
                continue
            expected = count * min(expected_ratio, 1)
            observed = smooth_counts.get(key, 0)
            if observed <= _MAX_COUNT_RATIO * expected:
                suppressed.append(
                    SuppressedSequence(
                        key, tier, count, observed, _compute_deviance(observed, expected)
                    )
                )
    suppressed = [sequence for sequence in suppressed if sequence.deviance >= _MIN_DEVIANCE]
    tier_sequences = [sequence for sequence in suppressed if sequence.tier]
    for sequence in sorted(suppressed, key=lambda other: -other.deviance):
        is_implied = not sequence.tier and any(
            _contains_on_tier(grammar, sequence, other) for other in tier_sequences
        )
        if not (is_implied or _is_banned(grammar, sequence)):
            yield sequence


def _count_sequences(words: Words, tier_mask: int, max_order: int) -> dict[tuple[int, ...], int]:
    symbols = [*list_set_bits(tier_mask)[:-1], EDGE]
    counts = {}
    for order in range(1, max_order + 1):
        ngrams = Ngrams.from_words(words, tier_mask, order)
        cells, totals = np.unique(ngrams.cells, return_counts=True)
        keys = np.transpose(np.unravel_index(cells, ngrams.shape)).tolist()
        for key, total in zip(keys, totals.tolist(), strict=True):
            if len(symbols) not in key:
                counts[tuple(symbols[index] for index in key)] = total
    return counts


def _compute_deviance(first_count: float, second_count: float) -> float:
    """Compute G² for the null hypothesis that the two counts have the same mean."""
    return 2 * sum(
        count * log(2 * count / (first_count + second_count))
        for count in (first_count, second_count)
        if count
    )


def _contains_on_tier(
    grammar: Grammar, sequence: SuppressedSequence, tier_sequence: SuppressedSequence
) -> bool:
    tier_mask = compute_tier_mask(tier_sequence.tier, grammar.inventory)
    projected = tuple(s for s in sequence.symbols if s == EDGE or tier_mask >> s & 1)
    return tier_sequence.symbols in (projected, *pairwise(projected))


def _is_banned(grammar: Grammar, sequence: SuppressedSequence) -> bool:
    """Return whether `sequence` violates a positively weighted constraint in every context."""
    word = [symbol for symbol in sequence.symbols if symbol != EDGE]
    start = int(sequence.symbols[0] != EDGE)
    sequence_positions = set(range(start, start + len(sequence.symbols)))
    return any(
        sequence_positions.issuperset(positions)
        and grammar.weights[constraint_index] > 0
        and (sequence.tier is None or grammar.constraints[constraint_index].tier is not None)
        for constraint_index, positions in grammar.matchers.locate_violations(word)
    )
