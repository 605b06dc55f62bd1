"""Reads inputs, with their morpheme boundaries, and tables of inputs, outputs and counts."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from attrs import frozen

from phonlang.dsl import tree
from phonlang.dsl.diagnostics import create_error, report_warning
from phonlang.dsl.source import Span
from phonlang.grammar.alternations.faithfulness import UnderlyingForm
from phonlang.grammar.arrays import Floats
from phonlang.grammar.inventory import Inventory
from phonlang.grammar.model import Grammar
from phonlang.grammar.words import Words
from phonlang.tables.filters import reject_pooled_languages
from phonlang.tables.source_table import Cell, SourceTable, normalize_heading
from phonlang.words.codec import WordCodec
from phonlang.words.counts import find_count_column, read_counts
from phonlang.words.entries import is_path
from phonlang.words.morphemes import Morphemes, split_morphemes
from phonlang.words.options import ReaderOptions, WordInput
from phonlang.words.pair_syntax import BOOLEAN_CELLS, STRUCTURE_HEADING, WINNER_MARKS
from phonlang.words.pair_tables import INPUT, OUTPUT, is_pair_table, read_pair_table
from phonlang.words.unknown_segments import UnknownSegments

MAX_PAIR_COUNT = 1e15


@frozen(eq=False)
class Forms:
    """Inputs, with optional outputs and counts. Each sequence has one element per source row.

    `input_texts` are the inputs as written, and `other_columns` the uninterpreted columns.
    `row_labels` is the index of the source data frame, or `None` if the source has none.
    """

    inputs: list[UnderlyingForm]
    input_texts: list[str]
    outputs: Words | None
    counts: Floats | None
    get_span: Callable[[int], Span]
    other_columns: dict[str, list[str]]
    row_labels: Any = None

    def get_first_rows(self) -> list[int]:
        """Return the first row of each input."""
        first_rows: dict[UnderlyingForm, int] = {}
        for row, form in enumerate(self.inputs):
            first_rows.setdefault(form, row)
        return list(first_rows.values())

    def take(self, rows: Sequence[int]) -> Forms:
        indices = np.array(rows, np.intp)
        return Forms(
            inputs=[self.inputs[row] for row in rows],
            input_texts=[self.input_texts[row] for row in rows],
            outputs=None if self.outputs is None else self.outputs.take(indices),
            counts=None if self.counts is None else self.counts[indices],
            get_span=lambda index: self.get_span(rows[index]),
            other_columns={
                name: [cells[row] for row in rows] for name, cells in self.other_columns.items()
            },
            row_labels=None if self.row_labels is None else self.row_labels.take(indices),
        )


def has_inputs(
    source: WordInput | None, options: ReaderOptions, grammar: Grammar | None = None
) -> bool:
    """Return whether `source` contains inputs or pairs rather than a word list.

    If `grammar` has faithfulness constraints, two columns of forms need no header to be pairs.
    """
    if grammar is None or not grammar.has_mapping:
        return is_pair_table(source, options, None)
    return is_pair_table(source, options, WordCodec(grammar.inventory, options.notation).script)


def read_forms(
    source: WordInput,
    inventory: Inventory,
    options: ReaderOptions,
    allows_pooling: bool = False,
    earlier: Sequence[Inventory] = (),
) -> Forms:
    """Read a table, a list of inputs, or pairs: as tuples, or as text such as `bad -> bat`.

    `earlier` has the inventories of the levels before that of `inventory`.
    Raise `PhonError` if the pairs belong to several languages, unless `allows_pooling` is true.
    """
    codec = WordCodec(inventory, options.notation)
    table = read_pair_table(source, codec.script, options)
    if OUTPUT in table and not allows_pooling:
        (table,) = reject_pooled_languages([table], options.where)
    if OUTPUT in table:
        _warn_of_structure_column(table)
    hint = "use `--skip-unknown` to skip rows with unknown segments" if is_path(source) else ""
    codecs = [*(WordCodec(other, options.notation) for other in earlier), codec]
    return decode_table(table, codecs, options.skip_unknown, hint)


def _warn_of_structure_column(table: SourceTable) -> None:
    """Warn if a table of pairs has a column of hidden structures, which is not interpreted.

    A heading such as `analysis` has other uses, so any but `hidden` needs a cell with brackets.
    """
    for index, heading in enumerate(table.header):
        key = normalize_heading(heading.text)
        if index in table.roles.values() or not re.fullmatch(STRUCTURE_HEADING, key):
            continue
        pattern = re.compile("." if key.startswith("hidden") else r"[(\[]")
        row = next((row for row, text in enumerate(table[index]) if pattern.search(text)), None)
        if row is not None:
            title = (
                f"the structures in the column `{heading.text}` are ignored: a form stands for "
                "all of its parses"
            )
            report_warning("feet-ignored", title, table.get_span(row, index), "remove the column")
            return


def read_expect_pairs(
    words: Sequence[tree.WordNode], inventory: Inventory, earlier: Sequence[Inventory] = ()
) -> Forms:
    """Read the pairs of `expect` lines, in whose `words` inputs and outputs alternate."""
    texts = [" ".join(piece.text for piece in word.pieces) for word in words]
    table = SourceTable(
        columns=[texts[::2], texts[1::2]],
        row_ids=range(0, len(words), 2),
        header=[Cell(INPUT), Cell(OUTPUT)],
        roles={INPUT: 0, OUTPUT: 1},
        locate=lambda start: (word.span for word in words[start : start + 2]),
    )
    codecs = [WordCodec(level, "ipa") for level in (*earlier, inventory)]
    return decode_table(table, codecs, skip_unknown=False, hint="")


def decode_table(
    table: SourceTable, codecs: Sequence[WordCodec], skip_unknown: bool, hint: str
) -> Forms:
    """Decode `table` with each level's codec. `hint` is added to an unknown segment's error."""
    table = _decode_winner_marks(table)
    count_index = _find_count_index(table)
    unknown_segments = [UnknownSegments(codec.inventory) for codec in codecs]
    forms = _decode_forms(table, codecs, unknown_segments)
    for level, unknown in enumerate(unknown_segments, 1):
        if skip_unknown:
            unknown.report_skipped()
        else:
            level_hint = f"it is read with the segments of level {level}" if codecs[1:] else ""
            unknown.raise_errors("; ".join(filter(None, [level_hint, hint])))
    rows = [row for row in range(len(table)) if all((row, role) in forms for role in table.roles)]
    table = table.take(rows)
    inputs = [forms[row, INPUT] for row in rows]
    outputs = None
    if OUTPUT in table:
        outputs = Words.from_sequences(forms[row, OUTPUT].segments for row in rows)
    other_columns = {
        table.names[index]: table[index]
        for index, heading in enumerate(table.header)
        if index not in (*table.roles.values(), count_index)
        and (heading.text or not table.has_header)
    }
    return Forms(
        inputs=inputs,
        input_texts=table[INPUT],
        outputs=outputs,
        counts=None if count_index is None else _read_pair_counts(table, count_index, inputs),
        get_span=partial(table.get_span, key=OUTPUT if OUTPUT in table else INPUT),
        other_columns=other_columns,
        row_labels=table.index,
    )


def _decode_winner_marks(table: SourceTable) -> SourceTable:
    """Return `table` with 1 and 0 for the marks, such as `☞` and `no`, of a column `winner`."""
    index = table.find_column("winner", "winners", "optimal", "optimum")
    if index is None or OUTPUT not in table:
        return table
    values = {"": 0, **BOOLEAN_CELLS, **dict.fromkeys(WINNER_MARKS, 1)}
    marks = [text.casefold() for text in table[index]]
    if not any(marks) or not values.keys() >= set(marks):
        return table
    return table.replace_column(index, (str(values[mark]) for mark in marks))


def _find_count_index(table: SourceTable) -> int | None:
    if OUTPUT not in table:
        return None
    # The outputs of arrow pairs are in a last column that the source does not have.
    is_named = bool(table.get_heading(OUTPUT).text)
    return find_count_column(table, table.roles[OUTPUT if is_named else INPUT], has_pairs=True)


def _read_pair_counts(table: SourceTable, index: int, inputs: Sequence[UnderlyingForm]) -> Floats:
    """Read column `index`. A blank is 0, or 1 if all the counts of its input are blank."""
    counted_inputs = {form for form, text in zip(inputs, table[index], strict=True) if text}
    texts = [
        text or ("0" if form in counted_inputs else "1")
        for form, text in zip(inputs, table[index], strict=True)
    ]
    return np.array(read_counts(table.replace_column(index, texts), index, MAX_PAIR_COUNT))


def _decode_forms(
    table: SourceTable, codecs: Sequence[WordCodec], unknown_segments: Sequence[UnknownSegments]
) -> dict[tuple[int, str], UnderlyingForm]:
    """Return the form of each row and role, except those with unknown segments.

    There is a codec and an `UnknownSegments` for each level. An input's morpheme is read by the
    level at which it attaches, and an output by the last level.
    """
    segment_names = {name for codec in codecs for name in codec.inventory.segments}
    keeps_slashes = any(codec.script.orthography for codec in codecs)
    cells: dict[tuple[int, str], Morphemes] = {}
    for role in table.roles:
        for row, cell in enumerate(split_morphemes(table, role, segment_names, keeps_slashes)):
            if role == OUTPUT or len(codecs) == 1:
                cells[row, role] = cell._replace(levels=[len(codecs) - 1] * len(cell.texts))
            elif max(cell.levels) < len(codecs):
                cells[row, role] = cell
            else:
                title = (
                    f"`{table[role][row]}` attaches an affix at level {max(cell.levels) + 1}, but "
                    f"the spec has {len(codecs)} levels"
                )
                hint = "`+` attaches an affix at level 1, `++` at level 2, and so on"
                raise create_error("unknown-level", title, table.get_span(row, role), hint)
    morphemes: dict[tuple[int, str], list[tuple[int, ...]]] = {
        key: [()] * len(cell.texts) for key, cell in cells.items()
    }
    skipped_keys = set()
    for level, codec in enumerate(codecs):
        owners = [
            (key, index)
            for key, cell in cells.items()
            for index, other_level in enumerate(cell.levels)
            if other_level == level
        ]
        words, skipped = codec.decode_known(
            [cells[key].texts[index] for key, index in owners],
            partial(_locate_morpheme, table, owners),
            unknown_segments[level],
        )
        skipped_keys |= {owners[index][0] for index in skipped}
        for owner, word in zip(np.delete(range(len(owners)), skipped).tolist(), words, strict=True):
            key, index = owners[owner]
            morphemes[key][index] = word
    return {
        key: UnderlyingForm(
            sum(parts, ()),
            tuple(accumulate(map(len, parts[:-1]))),
            cells[key].root_index,
            levels=tuple(cells[key].levels) if len(codecs) > 1 else (),
        )
        for key, parts in morphemes.items()
        if key not in skipped_keys
    }


def _locate_morpheme(
    table: SourceTable, owners: Sequence[tuple[tuple[int, str], int]], index: int
) -> Span:
    return table.get_span(*owners[index][0])
