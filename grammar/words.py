"""Words packed into one array, and a lexicon of words with counts."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain

import numpy as np
from attrs import cmp_using, field, frozen

from phonlang.grammar.arrays import Floats, Ints, sum_by_index
from phonlang.grammar.inventory import Inventory

# As an index, -1 selects the last column, which is the edge in every table.
EDGE = -1
_ARRAY_EQUALITY = cmp_using(eq=np.array_equal)


@frozen
class Words:
    """A flat array of segment indices, with `EDGE` after each word."""

    symbols: Ints = field(eq=_ARRAY_EQUALITY, hash=False)

    @classmethod
    def from_sequences(cls, words: Iterable[Sequence[int]]) -> Words:
        return cls(np.fromiter(chain.from_iterable((*word, EDGE) for word in words), np.intp))

    @cached_property
    def ends(self) -> Ints:
        return np.flatnonzero(self.symbols == EDGE)

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.ends, prepend=-1) - 1

    @cached_property
    def starts(self) -> Ints:
        return self.ends - self.lengths

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, row: int) -> tuple[int, ...]:
        return tuple(self.symbols[self.starts[row] : self.ends[row]].tolist())

    def __iter__(self) -> Iterator[tuple[int, ...]]:
        symbols = self.symbols.tolist()
        for start, end in zip(self.starts.tolist(), self.ends.tolist(), strict=True):
            yield tuple(symbols[start:end])

    def take(self, rows: Ints) -> Words:
        sizes = self.lengths[rows] + 1
        shifts = self.starts[rows] - (np.cumsum(sizes) - sizes)
        return Words(self.symbols[np.repeat(shifts, sizes) + np.arange(sizes.sum())])

    def compute_symbol_rows(self) -> Ints:
        """Return the index of the word to which each of `symbols` belongs."""
        return np.repeat(np.arange(len(self)), self.lengths + 1)

    @cached_property
    def descending_length_order(self) -> Ints:
        return np.argsort(-self.lengths, kind="stable")

    @cached_property
    def columns(self) -> list[Ints]:
        """Column i is symbol i, including the closing edge, of each word of length >= i.

        Rows are ordered by `descending_length_order`, so each column's words are a prefix of the
        previous column's.
        """
        starts = self.starts[self.descending_length_order]
        column_sizes = np.cumsum(np.bincount(self.lengths)[::-1])[::-1]
        return [self.symbols[starts[:count] + i] for i, count in enumerate(column_sizes)]

    def format_words(self, inventory: Inventory) -> list[str]:
        """Format each word as space-separated segment names."""
        tokens = np.array([*(name + " " for name in inventory.segments), "\n"], object)
        text = "".join(tokens[self.symbols].tolist())
        return text.replace(" \n", "\n").split("\n")[:-1]


def concatenate_words(blocks: Iterable[Words]) -> Words:
    return Words(np.concatenate([np.zeros(0, np.intp), *(words.symbols for words in blocks)]))


@frozen
class Lexicon:
    words: Words
    counts: Floats = field(eq=_ARRAY_EQUALITY, hash=False)

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def symbol_counts(self) -> Floats:
        """For each of `words.symbols`, the count of its word."""
        return np.repeat(self.counts, self.words.lengths + 1)

    def take(self, rows: Ints) -> Lexicon:
        return Lexicon(self.words.take(rows), self.counts[rows])

    def merge_duplicates(self, *, sort: bool = True) -> Lexicon:
        """Return the unique words, with summed counts. Drop words with count 0.

        The words are sorted, or without `sort`, which is faster, in order of first occurrence.
        """
        packed = self.words.symbols.astype(">i2").tobytes()
        bounds = zip((2 * self.words.starts).tolist(), (2 * self.words.ends).tolist(), strict=True)
        keys = [packed[start:end] for start, end in bounds]
        row_by_key: dict[bytes, int] = {}
        first_rows = np.fromiter(
            map(row_by_key.setdefault, keys, range(len(keys)), strict=True), np.intp
        )
        counts = sum_by_index(first_rows, self.counts, len(keys))
        rows = np.flatnonzero(counts > 0)
        if sort:
            rows = np.array(sorted(rows.tolist(), key=keys.__getitem__), np.intp)
        return Lexicon(self.words.take(rows), counts[rows])
