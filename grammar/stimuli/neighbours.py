"""Generation and counting of the words at edit distance 1."""

from math import isqrt

import numpy as np
from numpy.typing import NDArray

from phonlang.grammar.arrays import Ints
from phonlang.grammar.words import EDGE, Words

type _Hashes = NDArray[np.uint64]

# Knuth's multiplicative hash constant, ⌊2⁶⁴ / φ⌋, which is odd.
_HASH_MULTIPLIER = np.uint64((isqrt(5 << 128) - (1 << 64)) // 2)


class NeighbourIndex:
    """Counts the distinct words of `lexicon` at edit distance 1, in time linear in the query.

    The index stores 64-bit hashes of each word, of the word with one segment deleted, and of the
    word with one segment replaced by a wildcard.
    """

    def __init__(self, lexicon: Words) -> None:
        self._words, rows = np.unique(_hash_words(lexicon), return_index=True)
        edits = _EditHashes(lexicon.take(rows))
        self._wildcards = np.sort(edits.wildcards)
        self._deletions = np.sort(edits.deletions)

    def count_neighbours(self, words: Words) -> Ints:
        edits = _EditHashes(words)
        substitutions = _count_occurrences(self._wildcards, edits.wildcards)
        deletions = _count_occurrences(self._words, edits.deletions)
        counts = (
            np.bincount(edits.wildcard_rows, substitutions, len(words))
            + np.bincount(edits.deletion_rows, deletions, len(words))
            + _count_occurrences(self._deletions, edits.words)
            # A word of the lexicon matches each of its own wildcards.
            - words.lengths * _count_occurrences(self._words, edits.words)
        )
        return np.asarray(counts, np.intp)


class _EditHashes:
    """Zobrist hashes of words and their edits. A hash is a sum over (position, segment) pairs."""

    def __init__(self, words: Words) -> None:
        rows = words.compute_symbol_rows()
        positions = np.arange(len(rows)) - words.starts[rows]
        terms = _hash_pairs(positions, words.symbols)
        sums = terms.cumsum() - terms
        prefixes = sums - sums[words.starts][rows]
        # The segments after a deletion move one position to the left.
        shifted_sums = _hash_pairs(positions - 1, words.symbols).cumsum()
        suffixes = shifted_sums[words.ends][rows] - shifted_sums
        self.words = prefixes[words.ends]
        is_segment = words.symbols != EDGE
        self.wildcard_rows = rows[is_segment]
        wildcard_terms = _hash_pairs(positions, np.full(len(rows), EDGE - 1))
        self.wildcards = (self.words[rows] - terms + wildcard_terms)[is_segment]
        # Deleting any segment of a run gives the same word, so only the first is deleted.
        is_deleted = is_segment & (np.diff(words.symbols, prepend=EDGE) != 0)
        self.deletion_rows = rows[is_deleted]
        self.deletions = (prefixes + suffixes)[is_deleted]


def _hash_words(words: Words) -> _Hashes:
    positions = np.arange(len(words.symbols)) - words.starts.repeat(words.lengths + 1)
    sums = _hash_pairs(positions, words.symbols).cumsum()
    return np.diff(sums[words.ends], prepend=np.uint64(0))


def _hash_pairs(positions: Ints, symbols: Ints) -> _Hashes:
    """Return a pseudorandom value for each pair, or 0 for `EDGE`. Both arguments can be -1."""
    values = ((positions + 2) << 32 | (symbols + 3)).astype(np.uint64)
    for _ in range(3):
        values *= _HASH_MULTIPLIER
        values ^= values >> np.uint64(31)
    values[symbols == EDGE] = 0
    return values


def _count_occurrences(sorted_hashes: _Hashes, queries: _Hashes) -> Ints:
    # Binary search is several times faster on sorted queries.
    order = np.argsort(queries)
    sorted_queries = queries[order]
    counts = np.empty(len(queries), np.intp)
    upper_bounds = sorted_hashes.searchsorted(sorted_queries, "right")
    counts[order] = upper_bounds - sorted_hashes.searchsorted(sorted_queries)
    return counts


def generate_substitutions(words: Words, segment_count: int) -> tuple[Ints, Words]:
    """Return (source rows, words) for each segment at each position, including identities."""
    rows, positions, symbols = _enumerate_edits(words.lengths, segment_count)
    copies = words.take(rows)
    edited_symbols = copies.symbols.copy()
    edited_symbols[copies.starts + positions] = symbols
    return rows, Words(edited_symbols)


def generate_insertions(words: Words, segment_count: int) -> tuple[Ints, Words]:
    rows, positions, symbols = _enumerate_edits(words.lengths + 1, segment_count)
    copies = words.take(rows)
    return rows, Words(np.insert(copies.symbols, copies.starts + positions, symbols))


def generate_deletions(words: Words, segment_count: int) -> tuple[Ints, Words]:
    rows, positions, _ = _enumerate_edits(words.lengths, 1)
    copies = words.take(rows)
    return rows, Words(np.delete(copies.symbols, copies.starts + positions))


def _enumerate_edits(position_counts: Ints, segment_count: int) -> tuple[Ints, Ints, Ints]:
    """Return parallel arrays that enumerate all (row, position, segment) triples."""
    edit_counts = position_counts * segment_count
    rows = np.repeat(np.arange(len(position_counts)), edit_counts)
    return rows, *np.divmod(
        np.arange(len(rows)) - (np.cumsum(edit_counts) - edit_counts)[rows], segment_count
    )
