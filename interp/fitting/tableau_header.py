"""Finds the header of a table of tableaux, and what each of its columns holds.

OTSoft's header is two rows of constraint names, the full and the short, above unnamed columns of
inputs, candidates and frequencies. maxent.ot's is one row that names every column.
"""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile

from phonlang.dsl.diagnostics import create_error, report_note, report_warning
from phonlang.dsl.source import Span
from phonlang.fitting.tableau_cells import is_cell_value
from phonlang.fitting.tableau_totals import is_summary_label
from phonlang.grammar.wording import format_list
from phonlang.tables.filters import is_language_heading, parse_conditions
from phonlang.tables.layout import (
    Header,
    Layout,
    count_filled,
    create_header,
    find_header_row,
    get_filled_width,
)
from phonlang.tables.numbers import is_number, is_numbering
from phonlang.tables.options import Where
from phonlang.tables.source_table import (
    Cell,
    Column,
    SourceTable,
    normalize_heading,
    resolve_column,
)
from phonlang.tables.tokenizer import OPENING_ROWS
from phonlang.words.pair_syntax import FREQUENCY_HEADING, PROPORTION_HEADING, STRUCTURE_HEADING

MAX_TABLEAUX_SIZE = 500_000_000
MAX_CONSTRAINTS = 1_000
LAYOUT_HINT = "each row has an input, a candidate, its frequency, and a column for each constraint"
END_MARKER = "[end of tableaux]"
# These patterns match headings as `normalize_heading` returns them.
_INPUT = "inputs?|ur|underlying(form)?"
_CANDIDATE = "outputs?|cand(idates?)?|sr|surface(form)?|overt(form)?"
# These are also possible constraint names, so they apply only directly after the candidates.
_POSITIONAL_COUNT = (
    rf"|n|p|%|#|wins?|\w*(freq(uency)?|counts?|tokens?|responses?"
    rf"|{PROPORTION_HEADING})(\(.*\))?"
)
_REMARK = "notes?|comments?|gloss|remarks"
_NUMBER = "#|№|no|nr|num(ber)?|id|index"
_NUMBERING = f"(cand(idate)?|input|output|row|item|tableau|c?set)({_NUMBER})|tableau"
_OVERT = "overt(form)?"
_LABEL = "source|index|item|subject|participant|speaker|trial"
_PREDICTED = f"(pred(icted)?|exp(ected)?)({FREQUENCY_HEADING}|{PROPORTION_HEADING}|p)?"
# A sheet that computes its own probabilities has these. In any other, `Harmony` is a constraint.
_COMPUTED = r"eharmony|maxentvalue|e(xp)?\^?\(?h\)?"


class TableauLayout(Layout):
    """Assigns the roles `input`, `candidate`, `structure` and `frequency`; lists constraints."""

    separators = "\t;,|"
    max_file_size = MAX_TABLEAUX_SIZE
    frame_name = "<data frame>"

    def __init__(self, where: Where | None, has_frequency_table: bool = False) -> None:
        self._has_frequency_table = has_frequency_table
        self._filter_columns = list(parse_conditions(where))
        self._roles: dict[str, int] = {}
        self._other_indices: list[int] = []
        self._short_names: list[str] = []
        self.numbering_indices: list[int] = []
        # The texts of each column in the opening rows.
        self._samples: list[list[str]] = []
        self.constraint_indices: list[int] = []
        self.constraint_names: list[str] = []
        self.abbreviations: list[str] = []

    def rewrite_text(self, text: str) -> str:
        """Remove OT-Help's comments."""
        return re.sub(r"(?m)^/\*\*.*", "", text) if "/**" in text else text

    def is_row_like(self, cells: Sequence[str], column_count: int) -> bool:
        is_candidate = any(cells[2:]) and _is_candidate_row([cell.strip() for cell in cells])
        return is_candidate or super().is_row_like(cells, column_count)

    def read_header(self, grid: SourceTable, columns: Sequence[Column]) -> Header:
        row = find_header_row(grid, lambda row: _is_header_row(_get_headings(grid, row)))
        if row is None:
            title = f"`{grid.source.name or self.frame_name}` has no row that names constraints"
            hint = LAYOUT_HINT + "; to fit a word list, give a spec as the first argument"
            raise create_error("no-constraint-column", title, grid.get_span(0, 0), hint)
        cells = [
            Cell(_remove_placeholder_heading(cell.text), cell.span)
            for cell in create_header(grid, row).cells
        ]
        cells = cells[: get_filled_width([cell.text for cell in cells])]
        first_names = [cell.text for cell in cells]
        last_row = _merge_lower_headings(grid, row, cells)
        self._samples = _sample_columns(grid, last_row + 1, len(cells))
        self._locate_columns(cells)
        self._short_names = first_names
        second_names = _get_headings(grid, row + 1) if row + 1 < len(grid) else []
        if last_row > row or self._is_second_header(first_names, second_names):
            self._short_names = second_names + [""] * len(cells)
            last_row = max(last_row, row + 1)
        return Header(range(row, last_row + 1), cells)

    def _locate_columns(self, cells: Sequence[Cell]) -> None:
        """Find the input, candidate and frequency columns by heading, or else by position."""
        keys = [normalize_heading(cell.text) for cell in cells]
        span = cells[0].span.extend_to(cells[-1].span)
        input_index, candidate_index = self._locate_labels(keys)
        last_label = max(input_index, candidate_index)
        indices = [
            index for index in range(len(cells)) if index not in (input_index, candidate_index)
        ]
        # R and pandas number the rows in a first column, which has a heading if saved twice.
        if is_numbering(self._samples[0]) and 0 in indices:
            indices.remove(0)
        self.numbering_indices = [
            index for index in indices if self._is_numbering(keys[index], index, last_label)
        ]
        indices = [index for index in indices if index not in self.numbering_indices]
        structure_index = self._locate_structures(keys, indices, candidate_index)
        indices = [index for index in indices if index != structure_index]
        next_index = next(
            (
                index
                for index in indices
                if index > last_label
                and not re.fullmatch(f"{_REMARK}|{_LABEL}|{_PREDICTED}", keys[index])
            ),
            None,
        )
        frequency_index = _find_key(keys, FREQUENCY_HEADING, PROPORTION_HEADING)
        if frequency_index is None and structure_index is not None:
            # A join of tableaux with a table of overt forms puts this column last.
            frequency_index = next((index for index in indices if cells[index].text == "p"), None)
        has_numbers_as_candidates = (
            frequency_index is None
            and keys[candidate_index]
            and not re.fullmatch(f"{_CANDIDATE}|{_NUMBERING}", keys[candidate_index])
            and all(map(is_number, filter(None, self._samples[candidate_index])))
        )
        if frequency_index in (input_index, candidate_index) or has_numbers_as_candidates:
            title = "this table lacks a column of inputs or of candidates"
            raise create_error("missing-column", title, span, LAYOUT_HINT)
        if frequency_index is None and next_index is not None:
            frequency_index = self._infer_frequency_column(cells, keys, next_index)
        self._roles = {"input": input_index, "candidate": candidate_index}
        if frequency_index is not None:
            self._roles["frequency"] = frequency_index
        if structure_index is not None:
            self._roles["structure"] = structure_index
        self._other_indices = [
            index
            for index in indices
            if index != frequency_index and (index > min(self._roles.values()) or keys[index])
        ]
        if not self._other_indices:
            title = "this table has no column for a constraint"
            hint = (
                LAYOUT_HINT
                + "; to count violations automatically, give a spec as the first argument"
            )
            raise create_error("no-constraint-column", title, span, hint)

    def _locate_labels(self, keys: Sequence[str]) -> tuple[int, int]:
        """Return the indices of the input column and the candidate column."""
        input_indices, candidate_indices = (
            [index for index, key in enumerate(keys) if re.fullmatch(pattern, key)]
            for pattern in (_INPUT, _CANDIDATE)
        )
        if input_indices and candidate_indices:
            # Beside `Output`, a column `Candidate` has numbers or letters.
            # Beside `Overt`, a column `Output` has structures.
            candidate_indices.sort(
                key=lambda index: (
                    _is_enumeration(self._samples[index]),
                    not re.fullmatch(_OVERT, keys[index]),
                )
            )
            return input_indices[0], candidate_indices[0]
        has_prefix_column = (
            is_language_heading(keys[0])
            or re.fullmatch(_NUMBERING, keys[0])
            or (is_numbering(self._samples[0]) and not keys[0] and keys[1])
            or (_is_enumeration(self._samples[0]) and self._is_text(2))
        )
        input_index = 1 if has_prefix_column else 0
        if re.fullmatch(_NUMBERING, keys[input_index + 1]) and self._is_text(input_index + 2):
            return input_index, input_index + 2
        return input_index, input_index + 1

    def _locate_structures(
        self, keys: Sequence[str], indices: Sequence[int], candidate_index: int
    ) -> int | None:
        """Return the one of `indices` that is the column of hidden structures, if any."""
        is_overt = re.fullmatch(_OVERT, keys[candidate_index])
        pattern = f"{STRUCTURE_HEADING}|{_CANDIDATE}" if is_overt else STRUCTURE_HEADING
        for index in indices:
            # In OTSoft's layout, the structures are between the candidates and the frequencies.
            is_unnamed = index == candidate_index + 1 and keys[index : index + 2] == ["", ""]
            if (is_unnamed or re.fullmatch(pattern, keys[index])) and self._is_text(index):
                return index
        return None

    def _is_numbering(self, key: str, index: int, last_label: int) -> bool:
        """Return whether a column numbers the rows. `Id` may also be a constraint."""
        if re.fullmatch(_NUMBERING, key):
            return True
        is_possible = index < last_label or bool(re.fullmatch(_NUMBER, key))
        return is_possible and _is_enumeration(self._samples[index])

    def _is_text(self, index: int) -> bool:
        """Return whether most filled cells of a column are neither numbers nor marks."""
        samples = self._samples[index] if index < len(self._samples) else []
        texts = [text for text in samples if text not in ("", "NA")]
        return 2 * sum(map(is_cell_value, texts)) < len(texts)

    def _infer_frequency_column(
        self, cells: Sequence[Cell], keys: Sequence[str], next_index: int
    ) -> int | None:
        """Return the index of the frequencies, if any, where no heading plainly names them.

        `next_index` is the column after the candidates, which is their usual position.
        """
        if re.fullmatch(_POSITIONAL_COUNT, keys[next_index]):
            return next_index
        if "n" in keys[next_index:]:
            return keys.index("n", next_index)
        if self._has_frequency_table:
            return None
        heading = cells[next_index]
        is_frequency, *later_flags = map(_has_frequency_values, self._samples[next_index:])
        if is_frequency and not any(later_flags) and not heading.text.startswith("*"):
            title = f"`{heading.text}` is read as the candidates' frequencies"
            hint = (
                "if that is correct, rename the column `Frequency`; if it is a constraint, add an "
                "empty column `Frequency`"
            )
            report_warning("frequency-column", title, heading.span, hint)
            return next_index
        title = f"this table has no column `Frequency`, so `{heading.text}` is not read as one"
        hint = "if it has the frequencies or marks the winners, rename it `Frequency`"
        report_note("no-frequency-column", title, heading.span, hint)
        return None

    def _is_second_header(self, first_names: Sequence[str], names: Sequence[str]) -> bool:
        """Return whether the row `names` is OTSoft's row of abbreviated constraint names."""
        labels = [names[index] if index < len(names) else "" for index in self._roles.values()]
        keys = list(map(normalize_heading, labels[2:]))
        return len(names) > len(labels) and (
            not any(labels)
            or _find_key(keys, FREQUENCY_HEADING, PROPORTION_HEADING) is not None
            or labels == [first_names[index] for index in self._roles.values()]
        )

    def assign_roles(self, table: SourceTable, columns: Sequence[Column]) -> dict[str, int]:
        if len(self._other_indices) > MAX_CONSTRAINTS:
            count = len(self._other_indices)
            title = f"{count:,} constraints exceed the limit of {MAX_CONSTRAINTS:,}"
            raise create_error("limit-exceeded", title)
        self.constraint_indices = self._select_constraints(table)
        if not self.constraint_indices:
            title = "this table has no column for a constraint"
            raise create_error("no-constraint-column", title, table.header[-1].span, LAYOUT_HINT)
        spans: dict[str, Span] = {}
        for index in self.constraint_indices:
            heading, short_name = table.header[index], self._short_names[index]
            # A row of weights may be above the names.
            is_weight = is_number(heading.text) and not is_cell_value(short_name)
            name = short_name if is_weight else heading.text or short_name
            if name in spans:
                title = f"duplicate constraint name `{name}`"
                raise create_error(
                    "duplicate-constraint", title, heading.span, related_spans=[spans[name]]
                )
            spans[name] = heading.span
            has_abbreviation = short_name and not is_number(short_name)
            self.abbreviations.append(short_name if has_abbreviation else name)
        self.constraint_names = list(spans)
        return self._roles

    def _select_constraints(self, table: SourceTable) -> list[int]:
        keys = [normalize_heading(cell.text) for cell in table.header]
        filter_indices = [resolve_column(table.names, name) for name in self._filter_columns]
        # A column with no name between two groups of constraints is only a gap.
        indices = [
            index
            for index in self._other_indices
            if (table.header[index].text or self._short_names[index])
            and not (index in filter_indices or is_language_heading(keys[index]))
            and not re.fullmatch(_REMARK, keys[index])
        ]
        pattern = "|".join([_LABEL, FREQUENCY_HEADING, PROPORTION_HEADING, _PREDICTED])
        harmony_index = _find_key(keys, "h|harmony")
        has_computed_harmony = (
            harmony_index is not None
            and _find_key(keys, _PREDICTED) is not None
            and _has_frequency_values(self._samples[harmony_index])
        )
        if has_computed_harmony or _find_key(keys, _COMPUTED) is not None:
            pattern += f"|{_COMPUTED}|h|harmony|score|z|p|log.*|ln.*"
        unused = [index for index in indices if re.fullmatch(pattern, keys[index])]
        unused = sorted(unused + self.numbering_indices)
        if unused:
            names = format_list(table.names[index] for index in unused)
            title = f"these columns are not read as constraints: {names}"
            report_note("unused-column", title, table.header[unused[0]].span)
        return [index for index in indices if index not in unused]


def _remove_placeholder_heading(heading: str) -> str:
    """Return "" for a name that pandas generates for an empty heading, else `heading`."""
    return "" if heading.startswith("Unnamed: ") else heading


def _get_headings(grid: SourceTable, row: int) -> list[str]:
    texts = [_remove_placeholder_heading(text) for text in grid.get_row(row)]
    return texts[: get_filled_width(texts)]


def _merge_lower_headings(grid: SourceTable, row: int, cells: list[Cell]) -> int:
    """Fill the gaps in the headings `cells` from a lower row that names the frequency column.

    Return the index of that row, or else `row`. PhoMEnt's output has these headings in its third
    row, and a spreadsheet may have them below a row of weights.
    """
    gaps = [
        index for index, cell in enumerate(cells) if not cell.text or is_summary_label(cell.text)
    ]
    for lower_row in range(row + 1, min(row + 3, len(grid))):
        lower_cells = grid.get_row_cells(lower_row)
        keys = [normalize_heading(cell.text) for cell in lower_cells]
        if (
            _find_key([keys[index] for index in gaps if 2 <= index < len(keys)], FREQUENCY_HEADING)
            is not None
        ):
            for index in gaps:
                if index < len(keys) and not is_number(lower_cells[index].text):
                    cells[index] = lower_cells[index]
            return lower_row
    return row


def _sample_columns(grid: SourceTable, first_row: int, width: int) -> list[list[str]]:
    """Return the texts of each column in the opening candidate rows, from `first_row` on."""
    rows = [grid.get_row(row) for row in range(first_row, min(len(grid), first_row + OPENING_ROWS))]
    if rows and not any(text and is_cell_value(text) for text in rows[0]):
        # OTSoft's row of abbreviations.
        del rows[0]
    rows = [
        texts + [""] * width
        for texts in takewhile(lambda texts: texts[0].casefold() != END_MARKER, rows)
        if count_filled(texts) > 1 and not any(map(is_summary_label, texts))
    ]
    return [[texts[index] for texts in rows] for index in range(width)]


def _is_enumeration(texts: Sequence[str]) -> bool:
    """Return whether `texts` number rows or tableaux: 1 2 1 2, 1 1 2 2, a b, 1.1 1.2 or 1a 1b."""
    labels = [text.strip("().") for text in texts]
    if len(set(labels)) < 2:
        return False
    if all(re.fullmatch(r"\d+([.,-]\d+|[.-]?[a-z])", label) for label in labels):
        return len(set(labels)) > len(labels) / 2
    if all(re.fullmatch("[a-z]", label) for label in labels):
        labels = [str(ord(label) - ord("a") + 1) for label in labels]
    if labels[0] != "1" or not all(label.isdecimal() for label in labels):
        return False
    return all(b in (1, a, a + 1) for a, b in pairwise(map(float, labels)))


def _has_frequency_values(texts: Sequence[str]) -> bool:
    """Return whether a column has a fraction or a number above 9, as few violation counts do."""
    small_integer = r"[-+−]?\d([.,]0*)?([eE][-+]?0+)?"
    return any(
        text == "☞" or (is_number(text) and not re.fullmatch(small_integer, text)) for text in texts
    )


def _find_key(keys: Sequence[str], *patterns: str) -> int | None:
    """Return the index of the first key that matches, trying `patterns` in order."""
    for pattern in patterns:
        for index, key in enumerate(keys):
            if re.fullmatch(pattern, key):
                return index
    return None


def _is_header_row(texts: Sequence[str]) -> bool:
    keys = list(map(normalize_heading, texts))
    if _find_key(keys, _INPUT) is not None and _find_key(keys, _CANDIDATE) is not None:
        return True
    return len(texts) > 3 and not is_number(texts[2]) and not _is_candidate_row(texts)


def _is_candidate_row(texts: Sequence[str]) -> bool:
    return bool(texts[1]) and all(is_number(text) or not text.strip("*!") for text in texts[2:])
