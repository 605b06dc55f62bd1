"""Tables of the surprisal of each segment, and of the distribution of the next symbol."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from attrs import evolve
lazy from matplotlib.axes import Axes

from phonlang.dsl.diagnostics import create_error
from phonlang.grammar.arrays import Ints
from phonlang.grammar.distribution import Distribution
from phonlang.grammar.inventory import Inventory
from phonlang.grammar.slots import StressRule
from phonlang.grammar.surprisal import compute_incremental_surprisals, compute_next_surprisals
from phonlang.grammar.words import EDGE, Words
from phonlang.options.value_types import Integer
from phonlang.output.column_formats import create_fixed_format
from phonlang.output.table import Table
from phonlang.scoring.options import PrefixOptions
from phonlang.scoring.scores import create_input_table
from phonlang.tables.frames import is_collection
from phonlang.words.characters import STRESS_MARKS
from phonlang.words.codec import WordCodec
from phonlang.words.lists import read_stimuli, read_words
from phonlang.words.notations import to_x_sampa
from phonlang.words.options import ReaderOptions, WordsOptions
from phonlang.words.orthography import WrittenInventory, get_stress_syllabifier
lazy from phonlang.output.figures import create_axes
lazy from phonlang.scoring.plots import (
    compute_surprisal_figure_size,
    plot_next_symbols,
    plot_surprisals,
)

_EDGE_LABEL = "#"
_FORMATS = {"surprisal": create_fixed_format(4), "probability": create_fixed_format(6)}


class SurprisalTable(Table):
    """A row for each segment and each word end: the input's columns, then the results.

    The results are `position` (from 1), `segment` (`#` for the end) and `surprisal` (in nats).
    `forms` has the text of each word.
    """

    def __init__(self, table: Table, forms: Sequence[str]) -> None:
        formats = {"surprisal": _FORMATS["surprisal"]}
        super().__init__(table.columns, formats=formats, row_labels=table.row_labels)
        self.forms = forms

    @classmethod
    def from_blocks(cls, blocks: Iterable[SurprisalTable]) -> SurprisalTable:
        tables = list(blocks)
        return cls(Table.concatenate(tables), [form for table in tables for form in table.forms])

    @property
    def figure_size(self) -> tuple[float, float]:
        """The width and height of the plot, in inches."""
        return compute_surprisal_figure_size(len(self.forms), self["position"])

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw a bar for each segment or, for more than 10 words, a box for each position.

        Args:
            ax: The matplotlib axes to draw on, or `None` for new axes.

        Returns:
            The axes.

        Example:
            >>> import phonlang
            >>> phonlang.load("kelumi").surprisal("kelumi").plot().get_ylabel()
            'surprisal (nats)'
        """
        ax = ax or create_axes(*self.figure_size)
        return plot_surprisals(self.forms, self["position"], self["segment"], self["surprisal"], ax)


class NextSymbolTable(Table):
    """A row for each symbol, most probable first: `prefix`, `segment`, `probability`, `surprisal`.

    `prefix` has the segments as they were read, and the `segment` `#` is the end of the word.
    """

    figure_size = (9, 3.5)

    def plot(self, ax: Axes | None = None, top: int = 30) -> Axes:
        """Draw a bar for the probability of each possible symbol.

        Args:
            ax: The matplotlib axes to draw on, or `None` for new axes.
            top: The maximum number of symbols. The others are summed in one more bar.

        Returns:
            The axes.

        Example:
            >>> import phonlang
            >>> phonlang.load("kelumi").predict_next("ke").plot().get_ylabel()
            'probability'
        """
        top = Integer(1).convert(top, "top")
        ax = ax or create_axes(*self.figure_size)
        return plot_next_symbols(self["prefix"][0], self["segment"], self["probability"], top, ax)


def tabulate_surprisals(
    distribution: Distribution, options: WordsOptions
) -> Iterator[SurprisalTable]:
    """Yield a table for each block of the input."""
    inventory = distribution.grammar.inventory
    for stimuli in read_stimuli(options.words, inventory, options):
        words = stimuli.words
        word_indices = words.compute_symbol_rows()
        input_table = create_input_table(stimuli)
        columns = {
            name: np.fromiter(cells, object, len(cells))[word_indices].tolist()
            for name, cells in input_table.columns.items()
        }
        row_labels = input_table.row_labels
        table = Table(columns, row_labels=None if row_labels is None else row_labels[word_indices])
        results = {
            "position": (np.arange(len(word_indices)) - words.starts[word_indices] + 1).tolist(),
            "segment": _format_symbols(words.symbols, inventory, options.notation),
            "surprisal": compute_incremental_surprisals(distribution, words).tolist(),
        }
        yield SurprisalTable(table.append_results(results), stimuli.forms)


def tabulate_next_symbols(distribution: Distribution, options: PrefixOptions) -> NextSymbolTable:
    """Raise `impossible-prefix` if no word starts with `options.prefix`."""
    inventory = distribution.grammar.inventory
    prefix = _read_prefix(inventory, options)
    labels = _format_symbols(np.array(prefix, np.intp), inventory, options.notation)
    surprisals = compute_next_surprisals(distribution, prefix)
    if np.isinf(surprisals).all():
        log_masses = distribution.compute_log_prefix_masses(Words.from_sequences([prefix]))
        index = int(np.isfinite(log_masses[1:]).sum())
        context = f"follow `{' '.join(labels[:index])}`" if index else "start a word"
        title = f"no word starts with `{' '.join(labels)}`: `{labels[index]}` cannot {context}"
        hint = "a hard constraint, the templates or the lengths exclude it; shorten the prefix"
        raise create_error("impossible-prefix", title, hint=hint)
    # Rounding keeps tied symbols in the order of the inventory.
    order = np.argsort(surprisals.round(10), kind="stable")
    symbols = np.append(np.arange(len(inventory)), EDGE)[order]
    columns = {
        "prefix": [" ".join(labels)] * len(symbols),
        "segment": _format_symbols(symbols, inventory, options.notation),
        "probability": np.exp(-surprisals[order]).tolist(),
        "surprisal": surprisals[order].tolist(),
    }
    return NextSymbolTable(columns, formats=_FORMATS)


def _read_prefix(inventory: Inventory, options: PrefixOptions) -> tuple[int, ...]:
    prefix = list(options.prefix) if is_collection(options.prefix) else options.prefix
    if prefix == [] or (isinstance(prefix, str) and prefix.strip() in ("", _EDGE_LABEL)):
        return ()
    text = "".join(map(str, prefix))
    is_x_sampa = _resolve_notation(inventory, options.notation) == "x-sampa"
    typed_marks = {
        mark: (is_x_sampa and to_x_sampa(mark, tied=False)) or mark for mark in STRESS_MARKS
    }
    syllabifier = get_stress_syllabifier(inventory)
    if syllabifier and syllabifier.stress is not StressRule.INITIAL and typed_marks["ˈ"] in text:
        title = f"the prefix `{text}` has a stress mark, but stress depends on the end of the word"
        raise create_error("incomplete-prefix", title, hint="omit the mark")

    words = read_words([prefix], inventory, ReaderOptions(notation=options.notation))
    if len(words) != 1:
        title = f"expected one prefix, got {len(words)} in `{prefix}`"
        raise create_error("several-forms", title, hint="give the start of a single word")
    # The reader drops a stress mark that has no vowel after it.
    transcription = words.format_words(inventory)[0]
    for mark, typed_mark in typed_marks.items():
        is_contrastive = mark in "".join(inventory.segments)
        if is_contrastive and text.count(typed_mark) > transcription.count(mark):
            title = f"the stress mark `{typed_mark}` has no vowel after it in the prefix `{text}`"
            hint = "omit the mark; each stressed vowel is predicted as a separate segment"
            raise create_error("incomplete-prefix", title, hint=hint)
    return words[0]


def _resolve_notation(inventory: Inventory, notation: str | None) -> str | None:
    """Return the notation of single segments, which have no spelling outside a word."""
    if notation in (None, "spelling") and isinstance(inventory, WrittenInventory):
        return inventory.notation
    return notation


def _format_symbols(symbols: Ints, inventory: Inventory, notation: str | None) -> list[str]:
    labels = np.array([*inventory.segments, _EDGE_LABEL], object)
    notation = _resolve_notation(inventory, notation)
    if notation in ("arpabet", "x-sampa"):
        if isinstance(inventory, WrittenInventory):
            # A stress rule would mark each vowel, as it is encoded as a word of its own.
            inventory = evolve(inventory, stress_syllabifier=None)
        segments = np.unique(symbols[symbols != EDGE])
        codec = WordCodec(inventory, notation, distinct=True)
        labels[segments] = codec.encode(Words.from_sequences(segments[:, None].tolist()))
    return list(labels[symbols])
