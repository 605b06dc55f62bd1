"""Reads a table of inputs, or of inputs and outputs, and distinguishes it from a word list."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any

from attrs import evolve

from phonlang.dsl.diagnostics import PhonError, collect_diagnostics, create_error, report_note
from phonlang.tables.field_lexicons import detect_lexicon_format
from phonlang.tables.files import is_input
from phonlang.tables.frames import get_frame_headings, get_frame_index
from phonlang.tables.layout import Header, Layout, count_filled, create_header, find_header_row
from phonlang.tables.numbers import MISSING_TEXTS, is_numeric
from phonlang.tables.options import EncodingOptions
from phonlang.tables.reader import is_json_path, read_json, read_table, stream_table
from phonlang.tables.source_table import (
    Cell,
    Column,
    SourceTable,
    normalize_heading,
    resolve_column,
)
from phonlang.tables.tokenizer import get_opening_lines
from phonlang.words.alphabets import Alphabet
from phonlang.words.entries import is_path, reject_guessed_segments
from phonlang.words.objects import reject_file_name
from phonlang.words.options import ReaderOptions, WordInput
from phonlang.words.pair_syntax import (
    ARROW,
    INPUT_HEADINGS,
    OUTPUT_HEADINGS,
    WORD_HEADINGS,
    find_arrow_pair,
    has_pair_headings,
    has_unnamed_pairs,
    is_form,
)

INPUT, OUTPUT = "input", "output"
_ARROW_PAIR_HEADINGS = ("pair", "pairs", "mapping", "mappings")
_SPACED_HEADER = re.compile(r"(?i)\s*input +output( +\w+)* *")
_FINAL_COUNT = re.compile(r"(?m)(?<=\S) +(?=[0-9][0-9.,]* *$)")


class _PairLayout(Layout):
    """With an `alphabet`, two columns of similar forms are pairs even if they have no header."""

    separators = "\t;,|"
    has_free_labels = False
    # The caller checks this, because it depends on what is done with the rows.
    allows_pooling = True

    def __init__(self, column: str | int | None, alphabet: Alphabet | None) -> None:
        self._column = None if column is None else str(column)
        self._alphabet = alphabet
        self._separator = "\t"
        self._has_arrows = self._has_spaced_counts = False
        self.data_characters = alphabet.letters if alphabet else frozenset()
        self.has_unnamed_pairs = self.is_pair_table = False

    def choose_separator(self, text: str, declared: str | None) -> str:
        lines = get_opening_lines(text)
        # Spaces occur inside forms, so they separate columns only under a header that they split.
        if lines and _SPACED_HEADER.fullmatch(lines[0]):
            return " "
        self._separator = super().choose_separator(text, declared)
        self._has_arrows = bool(lines) and all(map(ARROW.search, lines))
        if self._has_arrows and self.data_characters.isdisjoint("0123456789"):
            sides = [ARROW.split(line, maxsplit=1) for line in lines]
            self._has_spaced_counts = all(
                _FINAL_COUNT.search(right) and not _FINAL_COUNT.search(left)
                for left, right in sides
            )
        return self._separator

    def rewrite_text(self, text: str) -> str:
        if self._has_arrows:
            separator = re.escape(self._separator)
            text = re.sub(f"{separator} *(?:->|→) *{separator}", " -> ", text)
        if self._has_spaced_counts and self._separator not in text:
            text = _FINAL_COUNT.sub(self._separator, text)
        return text

    def is_row_like(self, cells: Sequence[str], column_count: int) -> bool:
        return any(self._is_form(cell) for cell in cells if not cell.startswith(" "))

    def read_header(self, grid: SourceTable, columns: Sequence[Column]) -> Header:
        row = 0 if grid.is_frame else find_header_row(grid, lambda r: self._score_header(grid, r))
        if row is not None and _has_input_heading(grid.get_row(row)):
            self.is_pair_table = not _is_word_list_header(grid.get_row(row))
        elif self._has_arrows or find_arrow_pair(grid[0], self.data_characters) is not None:
            self.is_pair_table = True
        elif row is None and self._column is None and self._alphabet:
            self.has_unnamed_pairs = has_unnamed_pairs(grid, self._alphabet)
            self.is_pair_table = self.has_unnamed_pairs
            # In `stem,past,rating`, only the heading of the numbers shows that there is a header.
            if self.has_unnamed_pairs and any(
                texts[0][:1].isalpha()
                and texts[0].casefold() not in MISSING_TEXTS
                and is_numeric(texts[1:])
                for texts in grid.columns[2:]
            ):
                row = 0
        return create_header(grid, row)

    def assign_roles(self, table: SourceTable, columns: Sequence[Column]) -> dict[str, int]:
        if self._column is not None:
            input_index = resolve_column(table.names, self._column, table.header_span)
        else:
            input_index = table.find_column(*INPUT_HEADINGS, *WORD_HEADINGS) or 0
        output_index = table.find_column(*OUTPUT_HEADINGS, *WORD_HEADINGS)
        if self.has_unnamed_pairs:
            output_index = 1
        if output_index is None or output_index == input_index:
            return {INPUT: input_index}
        return {INPUT: input_index, OUTPUT: output_index}

    def _score_header(self, grid: SourceTable, row: int) -> int:
        """Return 2 if `row` is certainly a header, 1 if it probably is, and otherwise 0."""
        texts = grid.get_row(row)
        is_arrow_header = has_pair_headings(ARROW.split(texts[0]))
        if is_arrow_header or (count_filled(texts) > 1 and _has_input_heading(texts)):
            return 2
        # `ur` alone could be a word.
        headings = {*INPUT_HEADINGS, *OUTPUT_HEADINGS, *WORD_HEADINGS} - {"ur"}
        if "UR" in texts and not self._is_form("UR"):
            headings.add("ur")
        if find_arrow_pair(grid[0][row + 1 : row + 2], self.data_characters) is not None:
            headings.update(_ARROW_PAIR_HEADINGS)
        if self._column:
            headings.add(normalize_heading(self._column))
        if headings.isdisjoint(map(normalize_heading, texts)):
            return 0
        # Below a form, `input` or `word` is a form too.
        above = grid[0][:row]
        return 0 if above and (not self._alphabet or any(map(self._is_form, above))) else 1

    def _is_form(self, text: str) -> bool:
        return self._alphabet is not None and is_form(text, self._alphabet)


def is_pair_table(source: Any, options: ReaderOptions, alphabet: Alphabet | None) -> bool:
    """Whether `source` has inputs, and `options` chooses no column as the words.

    With an `alphabet`, that includes a file with no header and two columns of similar forms.
    """
    if source is None or options.column is not None:
        return False
    if not is_path(source):
        return _is_pair_object(source)
    layout = _PairLayout(None, alphabet)
    # Errors are reported later, when the file is actually read.
    with suppress(PhonError), collect_diagnostics():
        if is_json_path(source):
            return _is_pair_object(read_json(source, encoding=options.encoding))
        if detect_lexicon_format(source):
            return False
        layout.max_file_size = None
        next(stream_table(source, (), EncodingOptions(encoding=options.encoding), layout=layout))
    return layout.is_pair_table


def read_pair_table(source: WordInput, alphabet: Alphabet, options: ReaderOptions) -> SourceTable:
    """Return a table with the role `INPUT`, and with `OUTPUT` if the source has outputs."""
    layout = _PairLayout(options.column, alphabet)
    if is_path(source) and not is_json_path(source):
        table = read_table(source, options=options, layout=layout)
    else:
        value = read_json(source, encoding=options.encoding) if is_path(source) else source
        table = read_table(_convert_to_frame(value), options=options, layout=layout)
        table = evolve(table, frame_index=get_frame_index(value))
    if not len(table):
        raise create_error("missing-input", "the table contains no inputs", table.header_span)
    if layout.has_unnamed_pairs:
        title = "columns 1 and 2 are read as inputs and outputs"
        hint = "to read only one column, use `--column`"
        report_note("pair-columns", title, table.get_span(0, OUTPUT), hint)
    if OUTPUT not in table and find_arrow_pair(table[INPUT], alphabet.letters) is not None:
        table = _split_arrows(table)
    for role in table.roles:
        reject_guessed_segments(table, role, alphabet)
    # As in a tableau, a blank input is the one above it.
    inputs: list[str] = []
    for text in table[INPUT]:
        inputs.append(inputs[-1] if inputs and not text else text)
    return table.replace_column(INPUT, inputs)


def _split_arrows(table: SourceTable) -> SourceTable:
    """Move what follows the arrow of each input to a new last column, with the role `OUTPUT`."""
    pairs = [ARROW.split(text) for text in table[INPUT]]
    for row, pair in enumerate(pairs):
        if len(pair) != 2:
            title = f"expected `input -> output` as in the other rows, got `{table[INPUT][row]}`"
            raise create_error("invalid-source", title, table.get_span(row, INPUT))
    inputs, outputs = map(list, zip(*pairs, strict=True))
    table = table.replace_column(INPUT, inputs)
    return evolve(
        table,
        columns=[*table.columns, outputs],
        header=[*table.header, Cell("", table.header[-1].span)],
        roles={**table.roles, OUTPUT: len(table.columns)},
        frame_values=[*table.frame_values, outputs] if table.frame_values else None,
    )


def _has_input_heading(headings: Iterable[str]) -> bool:
    """Whether a heading is `input`, or is a synonym such as `ur` and there are outputs too."""
    keys = set(map(normalize_heading, headings))
    has_outputs = not keys.isdisjoint((*OUTPUT_HEADINGS, *WORD_HEADINGS))
    return "input" in keys or (has_outputs and not keys.isdisjoint(INPUT_HEADINGS))


def _is_word_list_header(headings: Iterable[str]) -> bool:
    """Whether there is a word heading and no output heading, as in a word list with URs."""
    keys = set(map(normalize_heading, headings))
    return keys.isdisjoint(OUTPUT_HEADINGS) and not keys.isdisjoint(WORD_HEADINGS)


def _is_pair_object(source: Any) -> bool:
    first = source[0] if isinstance(source, list | tuple) and source else source
    if isinstance(first, str):
        return find_arrow_pair([first], frozenset()) is not None and not is_input(first)
    if isinstance(first, tuple):
        # Other tuples of text are the segments of a word.
        return len(first) == 3 and isinstance(first[1], str) and isinstance(first[2], Real)
    labels = first if isinstance(first, Mapping) else getattr(source, "columns", ())
    headings = list(map(str, labels))
    return len(headings) > 1 and _has_input_heading(headings) and not _is_word_list_header(headings)


def _convert_to_frame(source: Any) -> Any:
    """Convert inputs, pairs (tuples or `a -> b`) or a mapping of inputs to outputs to columns."""
    if hasattr(source, "columns"):
        return source
    if isinstance(source, Mapping) and _has_input_heading(map(str, source)):
        return source
    if not isinstance(source, Iterable):
        title = f"cannot read inputs from a value of type `{type(source).__name__}`"
        hint = "give a file path, an input, or a list or data frame of inputs or pairs"
        raise create_error("invalid-source", title, hint=hint)
    if isinstance(source, str):
        source = [source]
    items = list(source.items() if isinstance(source, Mapping) else source)
    if get_frame_headings(items) is not None:
        return items
    rows = list(map(_split_item, items))
    width = max(map(len, rows), default=1)
    if not 1 <= width <= 3 or any(len(row) != width for row in rows):
        title = "the items must be all inputs, all (input, output), or all (input, output, count)"
        raise create_error("invalid-source", title)
    headings = [INPUT, OUTPUT, "count"][:width]
    return {heading: [row[index] for row in rows] for index, heading in enumerate(headings)}


def _split_item(item: Any) -> Sequence[Any]:
    reject_file_name(item)
    if isinstance(item, str):
        return ARROW.split(item)
    return item if isinstance(item, tuple) else (item,)
