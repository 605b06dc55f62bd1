"""Determines an inventory from the training words.

The words define it for `features ipa from words`, and select its segments from a universal table.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from attrs import evolve

from phonlang.dsl import tree
from phonlang.dsl.diagnostics import (
    PhonError,
    create_error,
    filter_diagnostics,
    report_warning,
)
from phonlang.grammar.inventory import Inventory
from phonlang.grammar.wording import format_count, format_list
from phonlang.grammar.words import EDGE, Lexicon, Words
from phonlang.specs.ipa_features import build_chart, diagnose_underivable_symbol
from phonlang.specs.morphology import names_morpheme
from phonlang.specs.syllables import declares_feet
from phonlang.words.alphabets import is_delimited, is_spaced, sample_cells
from phonlang.words.characters import format_visible_text, get_variants
from phonlang.words.columns import FORM, TRANSCRIPTION
from phonlang.words.digraphs import report_spelled_words
from phonlang.words.entries import Entries, read_lexicon_entries, transcribe_tables
from phonlang.words.ipa_words import NOISE_LABELS, IpaAlphabet, UnderivableSymbol
from phonlang.words.options import ReaderOptions, WordInput
from phonlang.words.transcriptions import Script
from phonlang.words.unknown_segments import MAX_REPORTED_SYMBOLS
lazy from phonlang.words.morphemes import read_morpheme_tables
lazy from phonlang.words.pair_tables import is_pair_table

# Underivable symbols in at most this fraction of the words are typos, not another notation.
_MAX_UNKNOWN_FRACTION = 0.02
_MIN_WORDS_FOR_UNKNOWN = 20


def collect_word_segments(
    node: tree.FeaturesNode,
    declarations: Sequence[tree.Declaration],
    words: WordInput,
    reader_options: ReaderOptions,
) -> tuple[list[str], list[Entries] | None]:
    """Return the symbols of `words`, and their entries unless they are pairs or spellings."""
    alphabet = IpaAlphabet(build_chart(node, declarations), [row.segment.text for row in node.rows])
    declared = (n.name.text.casefold() for n in declarations if isinstance(n, tree.NotationNode))
    script = Script(alphabet, reader_options.notation or next(declared, None))
    spelling_nodes = [other for other in declarations if isinstance(other, tree.SpellingNode)]
    letters = [row.letters.text for other in spelling_nodes for row in other.rows]
    script.letters |= frozenset("".join(letters))
    # An apostrophe that a spelling rule uses is not a stress mark.
    spells_apostrophe = not set("".join(letters)).isdisjoint("'’")
    with filter_diagnostics(lambda item: not (spells_apostrophe and item.code == "apostrophe")):
        is_pairs = declares_mapping(declarations) and is_pair_table(words, reader_options, script)
        if is_pairs:
            tables = read_morpheme_tables(words, script, reader_options)
            parts = list(
                transcribe_tables(tables, script, reader_options.skip_unknown, split_phrases=False)
            )
        else:
            parts = read_lexicon_entries(words, script, reader_options)
    is_spelled = (
        letters
        and reader_options.notation in (None, "spelling")
        and not any(TRANSCRIPTION in p.table or _is_transcribed(p, alphabet) for p in parts)
    )
    if is_spelled:
        # A letter with no spelling rule maps to the segment of the same name.
        patterns = [
            "".join(f"[{re.escape(get_variants(character))}]" for character in text)
            for text in sorted(letters, key=len, reverse=True)
        ]
        pattern = re.compile("|".join([*filter(None, patterns), "-"]), re.IGNORECASE)
        parts = [
            evolve(p, texts=[pattern.sub("", w).lower() for w in p.table[FORM]]) for p in parts
        ]
    elif script.notation is None and TRANSCRIPTION not in parts[0].table:
        report_spelled_words(parts[0].table, script)
    segments, unknown_symbols = alphabet.collect_segments(parts)
    if unknown_symbols and not reader_options.skip_unknown:
        _report_unknown_symbols(unknown_symbols, sum(len(part.texts) for part in parts))
        segments += unknown_symbols
    if not segments and not is_spelled:
        raise create_error(
            "no-words", "cannot build an inventory: the word list has no IPA transcriptions"
        )
    return segments, None if is_spelled or is_pairs else parts


def declares_mapping(declarations: Sequence[tree.Declaration]) -> bool:
    """Return whether the spec maps inputs to outputs."""
    has_edits = any(isinstance(node, tree.FaithfulnessNode) for node in declarations)
    aligns_morphemes = any(
        isinstance(node, tree.ConstraintNode) and node.form and names_morpheme(node.form)
        for node in declarations
    )
    return has_edits or aligns_morphemes or declares_feet(declarations)


def _is_transcribed(part: Entries, alphabet: IpaAlphabet) -> bool:
    sample = sample_cells(part.table[FORM])
    return is_delimited(sample) or is_spaced(sample, alphabet)


def _report_unknown_symbols(unknown: dict[str, UnderivableSymbol], total: int) -> None:
    """Warn about symbols that cannot be derived, or raise `PhonError` if many words have them."""
    word_count = len(
        set[int]().union(
            *(unknown[symbol].word_indices for symbol in unknown.keys() - NOISE_LABELS)
        )
    )
    ranked = sorted(unknown.items(), key=lambda pair: -len(pair[1].word_indices))
    min_tolerated_count = 1 if total >= _MIN_WORDS_FOR_UNKNOWN else 0
    if word_count > max(_MAX_UNKNOWN_FRACTION * total, min_tolerated_count):
        diagnostics = [
            diagnose_underivable_symbol(symbol, usage.span, len(usage.word_indices))
            for symbol, usage in islice(ranked, MAX_REPORTED_SYMBOLS)
        ]
        advice = f"; `--skip-unknown` skips the {word_count:,} of {total:,} words with such symbols"
        if any(symbol[0].isascii() and not symbol[0].islower() for symbol in unknown):
            advice += (
                "; if the words are in spelling or X-SAMPA, pass `--column` or `--notation x-sampa`"
            )
        *earlier, last = sorted(diagnostics, key=lambda item: item.span.start)
        raise PhonError(*earlier, evolve(last, hint=last.hint + advice))
    descriptions = (
        f"`{format_visible_text(s)}` (in {format_count(len(usage.word_indices), 'word')})"
        for s, usage in ranked
    )
    first, usage = ranked[0]
    title = f"cannot derive IPA features for {format_list(descriptions, 2 * MAX_REPORTED_SYMBOLS)}"
    hint = (
        "each is kept as a segment with no features; pass `--skip-unknown` to skip those words, or "
    )
    report_warning(
        "unknown-symbol",
        title,
        usage.span,
        hint + diagnose_underivable_symbol(first, usage.span, 1).hint,
    )


def list_referenced_segments(declarations: Sequence[tree.Declaration]) -> list[str]:
    """Return the names outside `features` that may be segments, which the inventory must keep."""
    declared = {
        n.name.text for n in declarations if isinstance(n, tree.ClassNode | tree.NamedPartNode)
    }
    names: list[tree.Name] = []
    for node in declarations:
        for inner in tree.walk(node):
            names += _iterate_names(inner)
    return [*dict.fromkeys(name.text for name in names if name.quoted or name.text not in declared)]


def _iterate_names(node: tree.Node) -> Iterator[tree.Name]:
    children: Sequence[object] = ()
    match node:
        case tree.SlotNode() | tree.ClassNode() | tree.TierNode():
            children = [node.description]
        case tree.SetNode(members):
            children = members
        case tree.SpellingRow(segments):
            children = segments
        case tree.FrequenciesNode(rows):
            children = [description for description, _ in rows]
    yield from (name for name in children if isinstance(name, tree.Name))


def reindex_lexicon(lexicon: Lexicon, old: Inventory, new: Inventory) -> Lexicon:
    """Return `lexicon` reindexed from `old` to `new`, which must contain all of its segments."""
    index_map = np.array([*(new.index.get(name, EDGE) for name in old.segments), EDGE], np.intp)
    return evolve(lexicon, words=Words(index_map[lexicon.words.symbols]))
