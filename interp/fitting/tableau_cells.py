"""The numbers of a file of tableaux, and which of its rows make up each tableau."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, count, pairwise

import numpy as np
from attrs import evolve
from numpy.typing import NDArray

from phonlang.dsl.diagnostics import create_error, report_warning
from phonlang.dsl.source import Span
from phonlang.grammar.arrays import Bools, Floats, Ints
from phonlang.tables.numbers import is_number, read_numbers
from phonlang.tables.source_table import ColumnKey, SourceTable
from phonlang.words.pair_syntax import BOOLEAN_CELLS, WINNER_MARKS

# R writes an empty cell as NA, and maxent.ot reads both as 0.
_ZERO_TEXTS = frozenset(["", "NA", "-", "–", "—", "."])
_STARS = re.compile(r"[*!\s]*\*[*!\s]*")
_MAX_MAGNITUDE = 1e12
HIDDEN_STRUCTURE_HINT = (
    "to sum over the structures of one output, name each in a column `Hidden`; if the structures "
    "are observed, give them different names as candidates"
)


def is_cell_value(text: str) -> bool:
    """Return whether `text` is valid as a frequency or as a violation count."""
    return (
        text in _ZERO_TEXTS
        or is_number(text)
        or bool(_STARS.fullmatch(text))
        or text.casefold() in BOOLEAN_CELLS.keys() | WINNER_MARKS
    )


class CellCodes:
    """Frequencies and violations, dictionary-encoded so that each distinct text is parsed once."""

    def __init__(self) -> None:
        self._codes: dict[str, int] = defaultdict(count().__next__)
        self._numeric_texts: set[str] = set()
        self._column_indices: Sequence[ColumnKey] = ()
        self._blocks: list[NDArray[np.unsignedinteger]] = []
        # The parts without their texts, and the number of rows before each.
        self._parts: list[SourceTable] = []
        self._starts = [0]
        self._source_rows: Ints | None = None

    def add(self, table: SourceTable, constraint_indices: Sequence[int]) -> None:
        """Encode the violations, and the frequencies, which are empty if they have no column."""
        column_indices: list[ColumnKey] = ["frequency", *constraint_indices]
        self._column_indices = column_indices
        for index in column_indices if table.is_frame else column_indices[:1]:
            if index != "frequency" or index in table:
                self._numeric_texts |= table.get_numeric_texts(index)
        texts = chain.from_iterable(table[index] for index in column_indices)
        codes = np.fromiter(map(self._codes.__getitem__, texts), np.uint32)
        block = codes.reshape(len(column_indices), len(table)).T
        self._blocks.append(block.astype(np.min_scalar_type(len(self._codes)), order="C"))
        self._parts.append(evolve(table, columns=[]))
        self._starts.append(self._starts[-1] + len(table))

    @property
    def first_constraint_span(self) -> Span:
        return self._parts[0].get_heading(self._column_indices[1]).span

    def remove_rows(self, rows: Sequence[int]) -> None:
        """Exclude `rows`, in the current numbering, from the row numbering of `get_span`."""
        source_rows = (
            np.arange(self._starts[-1]) if self._source_rows is None else self._source_rows
        )
        self._source_rows = np.delete(source_rows, rows)

    def get_span(self, row: int, key: ColumnKey) -> Span:
        if self._source_rows is not None:
            row = int(self._source_rows[row])
        part_index = bisect_right(self._starts, row) - 1
        return self._parts[part_index].get_span(row - self._starts[part_index], key)

    def read_numbers(self) -> tuple[Floats, Floats]:
        """Return the frequencies [N] and the violations [N, K]."""
        codes = np.vstack(self._blocks)
        counts = self._decode(codes[:, :1], self._column_indices[:1], are_counts=True).ravel()
        if counts.min() < 0:
            span = self.get_span(int(np.argmax(counts < 0)), "frequency")
            raise create_error(
                "invalid-count", f"a frequency must be >= 0, got {counts[counts < 0][0]:g}", span
            )
        return counts, self._decode(codes[:, 1:], self._column_indices[1:], are_counts=False)

    def get_missing_count_mask(self) -> Bools:
        """Return the [N] mask of the rows whose frequency is empty or `NA`."""
        codes = [code for text, code in self._codes.items() if text in _ZERO_TEXTS]
        return np.isin(np.concatenate([block[:, 0] for block in self._blocks]), codes)

    def _decode(
        self,
        codes: NDArray[np.unsignedinteger],
        column_indices: Sequence[ColumnKey],
        are_counts: bool,
    ) -> Floats:
        is_used = np.zeros(len(self._codes), bool)
        is_used[codes] = True
        values = np.zeros(len(self._codes))
        number_codes, number_texts = [], []
        for text, code in self._codes.items():
            if _STARS.fullmatch(text) and not are_counts:
                values[code] = text.count("*")
            elif text.casefold() in BOOLEAN_CELLS:
                values[code] = BOOLEAN_CELLS[text.casefold()]
            elif are_counts and text.casefold() in WINNER_MARKS:
                values[code] = 1
            elif is_used[code] and text not in _ZERO_TEXTS:
                number_codes.append(code)
                number_texts.append(text)

        def locate(index: int) -> Span:
            row, column = divmod(int((codes == number_codes[index]).argmax()), len(column_indices))
            return self.get_span(row, column_indices[column])

        values[number_codes] = read_numbers(
            number_texts, locate, are_counts=are_counts, numeric_texts=self._numeric_texts
        )
        is_too_large = np.abs(values[number_codes]) > _MAX_MAGNITUDE
        if is_too_large.any():
            title = f"this number exceeds the limit of {_MAX_MAGNITUDE:,.0f}"
            raise create_error("limit-exceeded", title, locate(int(is_too_large.argmax())))
        return np.asarray(values[codes])


def group_rows(
    inputs: list[str],
    candidates: Sequence[str],
    counts: Floats,
    violations: Floats,
    cells: CellCodes,
) -> tuple[Ints, Ints, Ints]:
    """Return the unique rows by tableau, each row's index among those, and the tableau starts.

    Empty `inputs` are filled in place from the previous row. Rows with the same input form one
    tableau, and repeated candidates are merged, as in a file with one tableau per response. A
    repeated input is a homonym, with a separate tableau, if a candidate's violations differ, or if
    its candidates differ and only its first row names it.
    """
    # R writes an empty input as NA. Where every row names its input, NA is one too.
    blank = "" if "" in inputs or any(a == b != "NA" for a, b in pairwise(inputs)) else "NA"
    starts = [0]
    continuation_rows = {row for row, name in enumerate(inputs) if name == blank and row}
    for row in range(1, len(inputs)):
        if row in continuation_rows:
            inputs[row] = inputs[row - 1]
        elif (
            inputs[row] != inputs[row - 1]
            or candidates[row] == candidates[starts[-1]]
            or row - 1 in continuation_rows
        ):
            starts.append(row)
    # A single row beside a tableau of the same input belongs to it, and is not a homonym.
    bounds = [*starts, len(inputs)]
    starts = [0] + [
        start
        for before, start, after in zip(bounds, bounds[1:], bounds[2:], strict=False)
        if inputs[start] != inputs[before]
        or min(start - before, after - start) > 1
        or start + 1 in continuation_rows
        or start - 1 in continuation_rows
    ]
    # For each input, its tableaux, each of which maps its candidates to their first rows.
    homonyms: dict[str, list[dict[str, int]]] = defaultdict(list)
    merged_into = np.arange(len(inputs))
    tableau_of = np.zeros(len(inputs), np.intp)
    conflict = None
    for start, end in zip(starts, [*starts[1:], len(inputs)], strict=True):
        rows = range(start, end)
        versions = homonyms[inputs[start]]
        for first_rows in versions:
            if start + 1 in continuation_rows and first_rows.keys() != set(candidates[start:end]):
                continue
            earlier_rows = [first_rows.get(candidates[row], row) for row in rows]
            if np.array_equal(violations[earlier_rows], violations[start:end]):
                break
        else:
            first_rows = {}
            versions.append(first_rows)
        tableau_of[start:end] = tableau_of[next(iter(first_rows.values()))] if first_rows else start
        for row in rows:
            first = first_rows.setdefault(candidates[row], row)
            if first == row:
                continue
            if np.array_equal(violations[first], violations[row]):
                merged_into[row] = first
            elif counts[first] == counts[row] > 0:
                title = (
                    f"`{candidates[row]}` is listed twice with the same frequency and different "
                    "violations, as for hidden structures"
                )
                span, first_span = (cells.get_span(index, "candidate") for index in (row, first))
                raise create_error(
                    "hidden-structure", title, span, HIDDEN_STRUCTURE_HINT, [first_span]
                )
            elif conflict is None:
                conflict = row, first
    if conflict:
        title = f"`{candidates[conflict[0]]}` is listed twice with different violations"
        spans = [cells.get_span(row, "candidate") for row in conflict]
        hint = "they count as two candidates; give them different names"
        report_warning("duplicate-candidate", title, spans[0], hint, (spans[1],))
    unique_rows = np.flatnonzero(merged_into == np.arange(len(merged_into)))
    unique_rows = unique_rows[np.argsort(tableau_of[unique_rows], kind="stable")]
    output_indices = np.zeros(len(merged_into), np.intp)
    output_indices[unique_rows] = np.arange(len(unique_rows))
    return (
        unique_rows,
        output_indices[merged_into],
        np.flatnonzero(np.diff(tableau_of[unique_rows], prepend=-1)),
    )
