"""Write rows as an aligned table, TSV, CSV, JSON, LaTeX or Markdown, one block at a time."""

import json
import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import chain, repeat
from json.encoder import encode_basestring
from math import inf, isfinite, isnan
from numbers import Integral, Real
from typing import Any, Protocol, TextIO

lazy import numpy as np

from phonlang.dsl.diagnostics import measure_width
from phonlang.output import latex
from phonlang.tables.spreadsheets import escape_formula, quote_cell

type Columns = Mapping[str, Sequence[Any]]

# The first three are rounded for display. The others are machine-readable.
FORMATS = ("table", "latex", "markdown", "tsv", "csv", "json")
DISPLAY_FORMATS = FORMATS[:3]

_BLOCK_ROWS = 20_000
# A wider cell overflows its column instead of widening it, except in a tableau.
_MAX_COLUMN_WIDTH = 60
_MAX_DECIMALS = 8
_MAY_BE_FORMULA = re.compile(r"\n['=+@\s-](?<!\n\n)")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>|&$~@^]")


class NumberText(str):
    """A preformatted number, which writers align and typeset as a number."""

    __slots__ = ()


class Tabular(Protocol):
    @property
    def columns(self) -> Columns: ...
    @property
    def notes(self) -> Sequence[str]: ...


def write_rows(
    blocks: Iterable[Tabular], output_format: str, stdout: TextIO, stderr: TextIO
) -> None:
    """Write `blocks`, the consecutive parts of one table, to `stdout`.

    Notes follow on `stdout` in the "table" format, and go to `stderr` in every other format.
    """
    notes: list[str] = []

    def split_blocks() -> Iterator[Columns]:
        for block in blocks:
            notes.extend(block.notes)
            for start in range(0, max(_count_rows(block.columns), 1), _BLOCK_ROWS):
                rows = slice(start, start + _BLOCK_ROWS)
                yield {name: cells[rows] for name, cells in block.columns.items()}

    if output_format == "json":
        stdout.writelines(_format_json(split_blocks()))
    else:
        for lines in _format_lines(split_blocks(), output_format):
            if lines:
                stdout.write("\n".join(lines) + "\n")
    note_stream = stdout if output_format == "table" else stderr
    note_stream.writelines(note + "\n" for note in notes)


def _format_lines(blocks: Iterable[Columns], output_format: str) -> Iterator[list[str]]:
    """Yield the lines of `blocks` in batches, for any format except JSON."""
    match output_format:
        case "table":
            return _format_aligned(blocks)
        case "latex":
            return _format_latex(blocks)
        case "markdown":
            return _format_markdown(blocks)
        case "csv":
            return _format_delimited(blocks, ",")
        case _:
            return _format_delimited(blocks, "\t")


def format_word_lines(words: Sequence[str]) -> str:
    """Return one word per line, with no header, escaped so that the word readers round-trip it.

    A quotation mark, which is X-SAMPA's stress mark, needs quoting only at the end of a line, where
    it would close a quoted cell.
    """
    text = "".join(word + "\n" for word in words)
    if _MAY_BE_FORMULA.search("\n" + text) or '"\n' in text:
        words = [
            quote_cell(word, "\t") if word.endswith('"') else word
            for word in map(escape_formula, words)
        ]
        text = "".join(word + "\n" for word in words)
    return text


def format_delimited_line(texts: Sequence[str], separator: str) -> str:
    """Join `texts` with `separator`, with quoting and spreadsheet formula escaping."""
    return separator.join(_escape_cells(texts, separator))


def format_aligned_lines(table: Tabular) -> Iterator[str]:
    """Yield the header and rows of `table` as lines with aligned columns, without its notes."""
    return chain.from_iterable(_format_aligned([table.columns]))


def align_cells(rows: Iterable[Sequence[str]], right_aligned: Container[int] = ()) -> list[str]:
    """Return one line per row, padded by display width. `right_aligned` has column indices."""
    columns = enumerate(zip(*rows, strict=True))
    return _join_columns(
        _pad_column(texts, 0, index in right_aligned, inf)[0] for index, texts in columns
    )


def _join_columns(columns: Iterable[Sequence[str]]) -> list[str]:
    return list(map(str.rstrip, map("  ".join, zip(*columns, strict=True))))


def _count_rows(columns: Columns) -> int:
    return len(next(iter(columns.values()), ()))


def format_cell(cell: Any) -> str:
    if isinstance(cell, float):
        return f"{cell + 0.0:.8g}"
    return "" if cell is None else str(cell)


def _format_delimited(blocks: Iterable[Columns], separator: str) -> Iterator[list[str]]:
    """Yield the CSV or TSV lines of each block, preceded by the header line."""

    def format_column(cells: Sequence[Any]) -> Sequence[str]:
        cell_types = set(map(type, cells))
        if cell_types == {float}:
            return _format_floats(cells, "%.8g")
        texts = cells if cell_types == {str} else list(map(format_cell, cells))
        return _escape_cells(texts, separator)

    for block_index, block in enumerate(blocks):
        if block_index == 0 and block:
            yield [format_delimited_line(list(block), separator)]
        yield list(map(separator.join, zip(*map(format_column, block.values()), strict=True)))


def _format_floats(numbers: Sequence[float], printf_format: str) -> list[str]:
    """Format all `numbers` in a single `%` operation, which is faster than one per number."""
    # Adding 0 turns -0 into 0.
    values = tuple(map((0.0).__add__, numbers))
    return ((printf_format + "\n") * len(values) % values).split("\n")[:-1]


def _escape_cells(texts: Sequence[str], separator: str) -> Sequence[str]:
    """Escape spreadsheet formulas in `texts`, and quote the cells that need it."""
    joined = "\n" + "\n".join(texts)
    has_line_break = joined.count("\n") > len(texts) or "\r" in joined
    if _MAY_BE_FORMULA.search(joined):
        texts = list(map(escape_formula, texts))
    if has_line_break or separator in joined or '"' in joined:
        texts = list(map(quote_cell, texts, repeat(separator)))
    return texts


def _format_json(blocks: Iterable[Columns]) -> Iterator[str]:
    """Yield the chunks of a JSON array that has one object per row."""

    def format_column(cells: Sequence[Any]) -> Sequence[str]:
        cell_types = set(map(type, cells))
        if cell_types == {float} and isfinite(sum(cells)):
            return list(map(repr, cells))
        return list(map(encode_basestring if cell_types == {str} else _format_json_cell, cells))

    prefix = "[\n"
    for block in filter(_count_rows, blocks):
        keys = (encode_basestring(name).replace("%", "%%") + ": %s" for name in block)
        row_template = " {" + ", ".join(keys) + "}"
        rows = zip(*map(format_column, block.values()), strict=True)
        yield prefix + ",\n".join(map(row_template.__mod__, rows))
        prefix = ",\n"
    yield "[]\n" if prefix == "[\n" else "\n]\n"


def _format_json_cell(cell: Any) -> str:
    """Encode NaN as null, and infinities as "inf" and "-inf", which `float` and R can parse."""
    if hasattr(cell, "tolist"):
        cell = cell.tolist()
    if isinstance(cell, float):
        if isnan(cell):
            return "null"
        return repr(cell) if isfinite(cell) else f'"{cell}"'
    return json.dumps(cell, ensure_ascii=False, default=str)


def _format_aligned(blocks: Iterable[Columns]) -> Iterator[list[str]]:
    """Yield the aligned lines of each block. A column can widen in later blocks, never narrow."""
    widths: dict[str, int] = {}
    for block_index, block in enumerate(blocks):
        columns: list[Sequence[str]] = []
        for name, cells in block.items():
            texts = _format_for_display(cells)
            if block_index == 0:
                texts = [*_format_for_display([name]), *texts]
            is_numeric = _is_numeric(cells)
            is_last_column = len(columns) == len(block) - 1
            if is_numeric or not is_last_column:
                texts, widths[name] = _pad_column(texts, widths.get(name, 0), is_numeric)
            columns.append(texts)
        yield _join_columns(columns)


def _is_numeric(cells: Sequence[Any]) -> bool:
    return any(
        issubclass(cell_type, Real | NumberText) for cell_type in set(map(type, cells)) - {bool}
    )


def _format_latex(blocks: Iterable[Columns]) -> Iterator[list[str]]:
    """Yield the lines of a `tabular` that needs no package."""

    def format_column(cells: Sequence[Any]) -> Iterator[str]:
        for cell, text in zip(cells, _format_for_display(cells), strict=True):
            if isinstance(cell, Real | NumberText):
                yield latex.format_number(text)
            else:
                yield latex.escape_text(text)

    is_open = False
    for block in filter(None, blocks):
        if not is_open:
            alignments = "".join("r" if _is_numeric(cells) else "l" for cells in block.values())
            header = latex.format_row(map(latex.escape_text, block))
            yield [rf"\begin{{tabular}}{{{alignments}}}", r"\hline", header, r"\hline"]
        is_open = True
        yield list(map(latex.format_row, zip(*map(format_column, block.values()), strict=True)))
    if is_open:
        yield [r"\hline", r"\end{tabular}"]


def _format_markdown(blocks: Iterable[Columns]) -> Iterator[list[str]]:
    for block_index, block in enumerate(filter(None, blocks)):
        if block_index == 0:
            alignments = ("---:" if _is_numeric(cells) else "---" for cells in block.values())
            yield [format_markdown_row(block), format_markdown_row(alignments)]
        yield list(
            map(format_markdown_row, zip(*map(_format_for_display, block.values()), strict=True))
        )


def format_markdown_row(texts: Iterable[str]) -> str:
    return "| " + " | ".join(map(escape_markdown, texts)) + " |"


def escape_markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", _CONTROL_CHARACTER.sub(" ", text))


def _pad_column(
    texts: Sequence[str], min_width: int, align_right: bool, max_width: float = _MAX_COLUMN_WIDTH
) -> tuple[list[str], int]:
    """Pad `texts` to a common display width of at least `min_width`. Return them and the width."""
    distinct = list(set(texts))
    if len(distinct) < len(texts) / 2:
        padded, width = _pad_column(distinct, min_width, align_right, max_width)
        padded_by_text = dict(zip(distinct, padded, strict=True))
        return list(map(padded_by_text.__getitem__, texts)), width

    # A proxy is a string whose length equals the display width of its text.
    replacements = _create_width_replacements("".join(texts))
    proxies = "\n".join(texts).translate(replacements).split("\n") if replacements else texts
    cell_widths = [length for length in set(map(len, proxies)) if length <= max_width]
    width = max([min_width, *cell_widths])
    pad = str.rjust if align_right else str.ljust
    if not replacements:
        return list(map(pad, texts, repeat(width))), width
    lengths = (width + len(text) - len(proxy) for text, proxy in zip(texts, proxies, strict=True))
    return list(map(pad, texts, lengths, strict=True)), width


def _create_width_replacements(text: str) -> dict[int, str]:
    """Return a `str.translate` table from zero-width and wide characters to as many spaces."""
    if text.isascii():
        return {}
    widths = {ord(character): measure_width(character) for character in set(text)}
    return {code: " " * width for code, width in widths.items() if width != 1}


def format_number_cells(cells: Sequence[Any]) -> Sequence[Any]:
    """Return a numeric column as the texts of an aligned table, and any other column unchanged."""
    return [*map(NumberText, _format_for_display(cells))] if _is_numeric(cells) else cells


def _format_for_display(cells: Sequence[Any]) -> Sequence[str]:
    """Format a column for display, replacing control characters with spaces.

    Floats get six significant digits, with the same number of decimals throughout the column.
    """
    cell_types = set(map(type, cells))
    if cell_types == {float}:
        return _format_floats(cells, _choose_float_format(cells))
    if cell_types == {int}:
        return list(map(str, cells))
    if cell_types != {str}:
        float_mask = [isinstance(cell, Real) and not isinstance(cell, Integral) for cell in cells]
        printf_format = _choose_float_format(
            [cell for cell, is_float in zip(cells, float_mask, strict=True) if is_float]
        )
        pairs = zip(cells, float_mask, strict=True)
        cells = [
            printf_format % (cell + 0.0) if is_float else format_cell(cell)
            for cell, is_float in pairs
        ]
    if not "".join(cells).isprintable():
        return [_CONTROL_CHARACTER.sub(" ", text) for text in cells]
    return cells


def _choose_float_format(numbers: Sequence[float]) -> str:
    """Return the `%f` format with the fewest decimals that keeps six significant digits.

    Fall back to `%.6g` if that needs more than `_MAX_DECIMALS`, or a magnitude is 1e15 or more.
    """
    values = np.abs(np.array(numbers, float))
    values = values[np.isfinite(values) & (values > 0)]
    if values.max(initial=0) < 1e15:
        tolerance = 0.5 * 10 ** (np.floor(np.log10(values)) - 5)
        for decimals in range(_MAX_DECIMALS + 1):
            if (np.abs(values.round(decimals) - values) <= tolerance).all():
                return f"%.{decimals}f"
    return "%.6g"
