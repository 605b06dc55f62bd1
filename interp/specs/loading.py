"""Loads a compiled spec from a spec file, a feature table or a bundled language name."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from attrs import evolve

from phonlang.dsl import tree
from phonlang.dsl.diagnostics import (
    Diagnostic,
    PhonError,
    collect_diagnostics,
    create_error,
    report_diagnostic,
    report_note,
)
from phonlang.dsl.parser import parse
from phonlang.dsl.source import Source
from phonlang.grammar.inventory import Inventory
from phonlang.grammar.wording import format_count
from phonlang.grammar.words import Lexicon
from phonlang.specs.compiler import compile_document
from phonlang.specs.feature_tables import FeatureTable
from phonlang.specs.features import build_feature_table
from phonlang.specs.imports import locate_spec, parse_file
from phonlang.specs.spec import Spec
from phonlang.specs.syllables import find_stress_setting
from phonlang.tables.decoding import use_encoding
from phonlang.tables.files import PathLike, is_input, read_source
from phonlang.tables.spreadsheets import is_workbook
from phonlang.words.codec import WordCodec
from phonlang.words.notations import NOTATIONS
from phonlang.words.options import DEFAULT_READER_OPTIONS, ReaderOptions, WordInput
from phonlang.words.orthography import get_stress_syllabifier
from phonlang.words.unknown_segments import UnknownSegments
lazy from phonlang.specs.word_inventory import (
    collect_word_segments,
    declares_mapping,
    list_referenced_segments,
    reindex_lexicon,
)
lazy from phonlang.words.entries import Entries
lazy from phonlang.words.lists import WordList, build_word_list, read_lexicon
lazy from phonlang.words.pair_tables import INPUT, OUTPUT, is_pair_table, read_pair_table
lazy from phonlang.words.summary import count_words_by_segment

# Every spec declares or imports its features, in words that no row of a table starts with.
_SPEC_PATTERN = re.compile(
    r"(?m)^[ \t]*(features[ \t]*(\{|from[ \t]+\S|ipa[ \t]*(\{|from))"
    r'|import +\S+ *(//.*)?$|import +"'
    r"|(class|tier|template|constraint|faithfulness) [^\t,;\n]*=)"
)
# Segment counts above which a table is filtered: if the words use under half, or unconditionally.
_UNIVERSAL_TABLE_SIZE = 100
_ALWAYS_UNIVERSAL_SIZE = 200


def load_spec(
    source: PathLike,
    segments_in: str | None = None,
    words: WordInput | None = None,
    reader_options: ReaderOptions = DEFAULT_READER_OPTIONS,
) -> Spec:
    """Load `source`: a spec file, a feature table or the name of a bundled language.

    `words`, if provided, define the inventory of `ipa` and of `features ipa from words`, and select
    the segments of a universal table. For a spec with faithfulness they may be pairs.
    """
    if not isinstance(source, str | os.PathLike):
        hint = "give the path of a spec or a feature table, or the name of a bundled language"
        raise create_error(
            "invalid-option",
            f"expected a path or a language name for the spec, got `{type(source).__name__}`",
            hint=hint,
        )
    with use_encoding(reader_options.encoding):
        if str(source) == "ipa" and words is not None and not is_input(source):
            ipa = tree.Document((tree.FeaturesNode(ipa=True, from_words=True),))
            return _WordDrivenCompiler(words, reader_options).compile_spec(ipa, [])
        document, errors = read_document(locate_spec(source), segments_in)
        if words is None:
            return require_valid_spec(*compile_document(document, errors))
        return _WordDrivenCompiler(words, reader_options).compile_spec(document, errors)


def compile_source(source: Source) -> Spec:
    return require_valid_spec(*compile_document(*parse(source)))


def require_valid_spec(spec: Spec | None, errors: Sequence[Diagnostic]) -> Spec:
    if spec is None or errors:
        raise PhonError(*errors)
    return spec


def is_spec_file(path: Path) -> bool:
    """Return whether `path` is a spec, by its suffix or else by its declarations."""
    if path.suffix.lower() == ".phon":
        return True
    return not is_workbook(path) and bool(_SPEC_PATTERN.search(read_source(path).text))


def read_document(
    path: Path, segments_in: str | None = None
) -> tuple[tree.Document, list[Diagnostic]]:
    """Parse the spec at `path`. Wrap a feature table in a `features from` declaration."""
    if not is_workbook(path):
        source = read_source(path)
        if path.suffix.lower() == ".phon" or _SPEC_PATTERN.search(source.text):
            return parse_file(source)
    empty_span = Source(str(path), "").get_line_span(0)
    features = tree.FeaturesNode(
        path=tree.Name(path.name, span=empty_span), segments_in=segments_in, span=empty_span
    )
    return tree.Document((features,), span=empty_span), []


class _WordDrivenCompiler:
    """Compiles a spec against its training words, which are read once and cached."""

    def __init__(self, words: WordInput, reader_options: ReaderOptions) -> None:
        self.words = words
        self.reader_options = reader_options
        self.symbols: list[str] | None = None
        self.entries: list[Entries] | None = None
        self._has_mapping = False
        self._cached: tuple[WordList, Inventory] | None = None

    def compile_spec(self, document: tree.Document, errors: list[Diagnostic]) -> Spec:
        """Compile `document`, deriving or filtering its inventory from the words if applicable."""
        spec = require_valid_spec(
            *compile_document(document, errors, self._build_table, self._read_words)
        )
        inventory = spec.grammar.inventory
        is_open = self.symbols is not None
        if self._has_pair_input(inventory):
            return (
                self._compile_open(spec, document, errors, self.symbols) if self.symbols else spec
            )
        from_file = any(isinstance(n, tree.FeaturesNode) and n.path for n in spec.declarations)
        if not is_open and not (from_file and len(inventory) > _UNIVERSAL_TABLE_SIZE):
            return evolve(spec, source_words=self._cached[0]) if self._cached else spec
        word_list = self._read_words(inventory)
        counts = count_words_by_segment(word_list.lexicon.words, len(inventory))
        used = [name for name, count in zip(inventory.segments, counts, strict=True) if count]
        if used and is_open:
            spec = self._compile_open(spec, document, errors, used)
        elif used and (len(inventory) > _ALWAYS_UNIVERSAL_SIZE or 2 * len(used) < len(inventory)):
            table = _filter_table(spec, used)
            spec = require_valid_spec(
                *compile_document(document, errors, lambda *_: table, self._read_words)
            )
        return evolve(spec, source_words=self._read_words(spec.grammar.inventory))

    def _compile_open(
        self, spec: Spec, document: tree.Document, errors: list[Diagnostic], segments: list[str]
    ) -> Spec:
        """Compile `document` again, with `segments` as its inventory and a `notation`."""
        declarations = (*document.declarations, *self._build_notation_nodes(spec))
        build_table = partial(build_feature_table, word_symbols=segments)
        extended = evolve(document, declarations=declarations)
        spec = require_valid_spec(
            *compile_document(extended, errors, build_table, self._read_words)
        )
        return evolve(spec, document=document)

    def _has_pair_input(self, inventory: Inventory) -> bool:
        if not self._has_mapping:
            return False
        script = WordCodec(inventory, self.reader_options.notation).script
        return is_pair_table(self.words, self.reader_options, script)

    def _read_words(self, inventory: Inventory) -> WordList:
        """Return the words indexed by `inventory`, which must have every segment that they use."""
        if self._cached is None and self._has_pair_input(inventory):
            return self._read_surface_forms(inventory)
        if self._cached is None:
            if self.entries is None:
                word_list = read_lexicon(self.words, inventory, self.reader_options)
            else:
                word_list = build_word_list(
                    self.words, self.entries, inventory, self.reader_options
                )
            syllabifier = get_stress_syllabifier(inventory)
            if syllabifier and not syllabifier.stress:
                # The stress marks were not validated, so the words must be read again.
                return word_list
            self._cached = word_list, inventory
        word_list, first_inventory = self._cached
        return evolve(
            word_list, lexicon=reindex_lexicon(word_list.lexicon, first_inventory, inventory)
        )

    def _read_surface_forms(self, inventory: Inventory) -> WordList:
        """Return the outputs of pairs, for the onsets of `syllables`.

        Diagnostics and unknown segments are ignored here, as the pairs are read again later.
        """
        codec = WordCodec(inventory, self.reader_options.notation)
        with collect_diagnostics():
            table = read_pair_table(self.words, codec.script, self.reader_options)
            role = OUTPUT if OUTPUT in table else INPUT
            locate_row = partial(table.get_span, key=role)
            words, _ = codec.decode_known(table[role], locate_row, UnknownSegments(inventory))
        return WordList(Lexicon(words, np.ones(len(words))), lambda _: table.header_span)

    def _build_table(
        self, node: tree.FeaturesNode, declarations: Sequence[tree.Declaration]
    ) -> FeatureTable:
        self._has_mapping = declares_mapping(declarations)
        if node.from_words:
            self.symbols, self.entries = collect_word_segments(
                node, declarations, self.words, self.reader_options
            )
            if find_stress_setting(declarations):
                self.symbols = [*dict.fromkeys(name.lstrip("ˈˌ") for name in self.symbols)]
        elif node.ipa and all(row.matrix for row in node.rows):
            self._open_if_overrides(node, declarations)
        return build_feature_table(node, declarations, self.symbols)

    def _open_if_overrides(
        self, node: tree.FeaturesNode, declarations: Sequence[tree.Declaration]
    ) -> None:
        """Take the inventory from the words if they have over twice as many symbols as `node`."""
        with collect_diagnostics() as diagnostics, suppress(PhonError):
            symbols, entries = collect_word_segments(
                node, declarations, self.words, self.reader_options
            )
            if len(symbols) > 2 * len(node.rows):
                self.symbols, self.entries = symbols, entries
        if self.symbols is not None:
            title = "the inventory is taken from the words; these rows only override feature values"
            hint = "to make this explicit, write `features ipa from words { … }`"
            report_note("open-inventory", title, node.span, hint)
            for diagnostic in diagnostics:
                report_diagnostic(diagnostic)

    def _build_notation_nodes(self, spec: Spec) -> list[tree.Declaration]:
        """Return a `notation` node if `spec` has none, so the learned spec reads words alike."""
        if any(isinstance(node, tree.NotationNode) for node in spec.declarations):
            return []
        notation = self.reader_options.notation
        return [tree.NotationNode(tree.Name(notation if notation in NOTATIONS else "ipa"))]


def _filter_table(spec: Spec, used: Sequence[str]) -> FeatureTable:
    """Return the table restricted to `used` and the segments that `spec` refers to."""
    inventory = spec.grammar.inventory
    named = [
        spec.scope.segmenter.find_segment(name)
        for name in list_referenced_segments(spec.declarations)
    ]
    examples = (
        n for node in spec.declarations for n in tree.walk(node) if type(n) is tree.WordNode
    )
    named += [segment for word in examples for segment in spec.scope.parse_word(word.pieces)]
    if spec.word_list:
        named += (
            count_words_by_segment(spec.word_list.lexicon.words, len(inventory))
            .nonzero()[0]
            .tolist()
        )
    in_use = {*used, *(inventory.segments[segment] for segment in named if segment is not None)}
    title = (
        f"keeping the {len(in_use):,} in use of the table's "
        f"{format_count(len(inventory), 'segment')}"
    )
    report_note("universal-table", title)
    return evolve(spec.table, rows=tuple(r for r in spec.table.rows if r.segment.text in in_use))
