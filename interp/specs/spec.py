"""A compiled spec: its grammar and the source location of each grammar object."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from attrs import evolve, field, frozen

from phonlang.dsl import tree
from phonlang.dsl.diagnostics import Diagnostic, PhonError, report_diagnostic
from phonlang.dsl.source import NO_SPAN, Span
from phonlang.grammar.errors import GrammarError, WordError
from phonlang.grammar.inventory import Inventory
from phonlang.grammar.model import Grammar
from phonlang.grammar.words import Lexicon
from phonlang.specs.feature_tables import FeatureTable
from phonlang.specs.imports import resolve_relative_path
from phonlang.specs.lexicon_files import LexiconFile
from phonlang.specs.notation import Notation
from phonlang.specs.scope import Scope
from phonlang.specs.spelling import attach_acceptor
from phonlang.words.lists import WordList
from phonlang.words.orthography import get_orthography

_MAX_SOURCE_OBJECTS = 4


@frozen(eq=False)
class Spec:
    """A compiled grammar with its declarations.

    `declarations` includes the imported ones. `origins` pairs each grammar object with its
    declaration. `document` is the syntax tree of the root file. `source_words` are the words that
    were read to determine the inventory, if any. A lexicon is either `word_list`, which is part of
    the grammar, or `lexicon_file`, which is read on demand.
    """

    grammar: Grammar
    scope: Scope
    table: FeatureTable
    declarations: tuple[tree.Declaration, ...] = ()
    origins: list[tuple[object, tree.Declaration]] = field(factory=list)
    word_list: WordList | None = None
    document: tree.Document = field(default=tree.Document(()))
    source_words: WordList | None = None
    lexicon_file: LexiconFile | None = None
    # The spec that `inputs from` names.
    previous_level: Spec | None = None

    @property
    def earlier_levels(self) -> list[Spec]:
        """The levels of a derivation before this spec's own, in order."""
        previous = self.previous_level
        return [*previous.earlier_levels, previous] if previous else []

    @property
    def earlier_inventories(self) -> list[Inventory]:
        return [level.grammar.inventory for level in self.earlier_levels]

    def with_grammar(self, grammar: Grammar) -> Spec:
        """Return a copy with the learned `grammar`, whose new tiers and parts are in scope."""
        grammar = attach_acceptor(grammar)
        notation = Notation(grammar)
        # The original declarations come last, so they take precedence and keep their spans.
        nodes = [
            *notation.create_class_and_tier_nodes(),
            *notation.create_named_part_nodes(),
            *self.declarations,
        ]
        return evolve(
            self, grammar=grammar, scope=Scope(grammar.inventory, nodes, grammar.syllables)
        )

    def with_lexicon(self, word_list: WordList) -> Spec:
        """Return a copy whose lexicon is a reference to the file of `word_list`.

        Words that have no file replace a lexicon that is part of the grammar, and else are omitted.
        """
        notation = word_list.request[1].notation if word_list.request else None
        if notation == "spelling" and not get_orthography(self.grammar.inventory):
            # These words were pronounced by the current dictionary, so they cannot replace it.
            return self
        declarations = self.declarations
        if word_list is not self.word_list:
            declarations = tuple(n for n in declarations if not isinstance(n, tree.LexiconNode))
        file = LexiconFile.from_word_list(word_list, self.grammar.inventory)
        is_inline = file is None and self.word_list is not None
        return evolve(
            self,
            grammar=evolve(self.grammar, lexicon=word_list.lexicon if is_inline else None),
            declarations=declarations,
            word_list=word_list if is_inline else None,
            lexicon_file=file,
        )

    @property
    def has_lexicon(self) -> bool:
        return self.word_list is not None or self.lexicon_file is not None

    def load_word_list(self, keeps_rare_segments: bool = False) -> WordList | None:
        """Return the declared lexicon, if any. Raise `missing-lexicon` if its file has moved."""
        if self.lexicon_file is None:
            return self.word_list
        return self.lexicon_file.load_words(self.grammar.inventory, keeps_rare_segments)

    def load_lexicon(self, missing_ok: bool = False) -> Lexicon | None:
        """As `load_word_list`. With `missing_ok`, a moved file gives a warning and None."""
        if missing_ok and self.lexicon_file and not self.lexicon_file.is_available:
            report_diagnostic(self.lexicon_file.describe_absence("warning"))
            return None
        word_list = self.load_word_list()
        return word_list.lexicon if word_list else self.grammar.lexicon

    def list_sections(self, kind: str) -> list[tree.SectionNode]:
        return [n for n in self.declarations if isinstance(n, tree.SectionNode) and n.kind == kind]

    def list_expect_pair_words(self) -> list[tree.WordNode]:
        """Return the alternating inputs and outputs of all `expect … -> …` lines."""
        return [
            word
            for node in self.declarations
            if isinstance(node, tree.ExpectNode) and node.claim == "->"
            for word in node.words
        ]

    @property
    def files(self) -> set[Path]:
        """The paths of the spec, its imports, its levels, and every table that they reference."""
        spec_paths = {Path(node.span.source.name) for node in self.declarations}
        if self.lexicon_file:
            spec_paths.add(self.lexicon_file.path)
        if self.previous_level:
            spec_paths |= self.previous_level.files
        return spec_paths | set(_iterate_referenced_paths(self.declarations))

    def get_span(self, compiled: object) -> Span:
        """Return the span of the declaration of the grammar object `compiled`, or `NO_SPAN`."""
        identical = [node for origin, node in self.origins if origin is compiled]
        matches = identical or [node for origin, node in self.origins if origin == compiled]
        return matches[0].span if matches else NO_SPAN

    @contextmanager
    def translate_grammar_errors(self, words: WordList | None = None) -> Iterator[None]:
        """Translate a `GrammarError` into a `PhonError` with spans in the spec or in `words`."""
        try:
            yield
        except GrammarError as error:
            spans = [self.get_span(source) for source in error.source_objects[:_MAX_SOURCE_OBJECTS]]
            if words and isinstance(error, WordError):
                spans.insert(0, words.locate_word(error.row))
            first, *related_spans = [span for span in spans if span.source.name] or [NO_SPAN]
            raise PhonError(
                Diagnostic(error.code, str(error), first, error.hint, tuple(related_spans))
            ) from None


def _iterate_referenced_paths(nodes: Iterable[tree.Node]) -> Iterator[Path]:
    for node in nodes:
        if isinstance(node, tree.FeaturesNode | tree.LexiconNode | tree.SettingNode) and node.path:
            yield resolve_relative_path(node.path)
        if isinstance(node, tree.SectionNode | tree.SettingNode):
            yield from _iterate_referenced_paths(node.settings or ())
