"""Finds and reads the column of counts, in a lexicon or a table of pairs."""

import re
from collections.abc import Sequence
from itertools import compress

from phonlang.dsl.diagnostics import create_error, report_note
from phonlang.tables.numeric_columns import find_numeric_columns, report_unused_numbers
from phonlang.tables.source_table import SourceTable, normalize_heading
from phonlang.words.columns import COUNT_HEADING
from phonlang.words.pair_syntax import FREQUENCY_HEADING, PROPORTION_HEADING

MAX_COUNT = 1e100


def find_count_column(table: SourceTable, word_index: int, has_pairs: bool = False) -> int | None:
    """Return the column headed as counts, or with no header, the first numbers after the word.

    A table of pairs with no such heading can have one that tableaux use, such as `probability`.
    """
    indices = find_numeric_columns(table, word_index)
    if table.has_header:
        keys = [normalize_heading(cell.text) for cell in table.header]
        exact = [index for index, key in enumerate(keys) if key == "count" and index != word_index]
        indices = (
            exact
            or [index for index in indices if COUNT_HEADING.fullmatch(keys[index])]
            or [index for index in indices if has_pairs and _has_frequencies(table, index)]
        )
        if not indices:
            report_unused_numbers(table, word_index)
    else:
        if word_index > 1 and _are_probabilities(table[1]):
            indices = [index for index in indices if index > word_index]
        if len(indices) > 1:
            _reject_decimal_comma(table, indices[0], indices[1])
    if not indices:
        return None
    index = indices[0]
    if (len(indices) > 1 or index < word_index) and normalize_heading(
        table.names[index]
    ) != "count":
        name = f"`{table.names[index]}`" if table.has_header else str(index + 1)
        title = f"the counts are read from column {name}"
        hint = "to use another column, give it the heading `count`"
        report_note("count-column", title, table.get_span(0, index), hint)
    return index


def read_counts(table: SourceTable, index: int, max_count: float = MAX_COUNT) -> list[float]:
    """Parse the column at `index`, and raise `invalid-count` outside 0 to `max_count`."""
    counts = table.read_numbers(index, are_counts=True)
    if counts and not 0 <= min(counts) <= max(counts) <= max_count:
        row = next(row for row, count in enumerate(counts) if not 0 <= count <= max_count)
        title = f"a count must be a number from 0 to {max_count:g}, got `{table[index][row]}`"
        raise create_error("invalid-count", title, table.get_span(row, index))
    return counts


def read_word_counts(table: SourceTable, word_index: int) -> list[float]:
    """Return each row's count: 1 with no count column, or for an empty cell with no header."""
    index = find_count_column(table, word_index)
    if index is None:
        return [1.0] * len(table)
    if not table.has_header:
        table = table.replace_column(index, (text or "1" for text in table[index]))
    return read_counts(table, index)


def _has_frequencies(table: SourceTable, index: int) -> bool:
    """Whether the numeric column `index` gives the frequency of each output for its input."""
    key = normalize_heading(table.names[index])
    # `p` may also number the participants.
    if key == "p":
        return _are_probabilities(table[index])
    return bool(re.fullmatch(f"{FREQUENCY_HEADING}|{PROPORTION_HEADING}|%", key))


def _are_probabilities(texts: Sequence[str]) -> bool:
    """Whether all `texts` are in [0, 1], as in a forced aligner's pronunciation probabilities."""
    return all(re.fullmatch(r"0?\.[0-9]+|1(\.0*)?|0", text) for text in set(texts) - {""})


def _reject_decimal_comma(table: SourceTable, first_index: int, second_index: int) -> None:
    """Raise `ambiguous-number` if two columns could be one number with a comma, like `1,5`."""
    row = next(compress(range(len(table)), table[second_index]))
    integer_part, fraction = table[first_index][row], table[second_index][row]
    span = table.get_span(row, first_index).extend_to(table.get_span(row, second_index))
    if (integer_part + fraction).isdecimal() and span.text == f"{integer_part},{fraction}":
        title = f"ambiguous number `{span.text}`: it could be one count or two columns"
        hint = "write the count with a decimal point and no commas, or add a header `form,count,…`"
        raise create_error("ambiguous-number", title, span, hint)
