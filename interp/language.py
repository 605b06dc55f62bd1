"""The `Language` class, which is the public interface to a grammar, and its loaders."""

import os
from collections.abc import Iterable, Iterator
from copy import replace
from functools import cached_property

from phonlang.alternations.options import DeriveOptions
from phonlang.cooccurrence.options import CooccurrenceOptions
from phonlang.dsl.diagnostics import report_note, report_warning
from phonlang.evaluation.options import EvaluateOptions, NeighbourOptions
from phonlang.fitting.options import LanguageFitOptions, RankOptions
from phonlang.grammar.distribution import Distribution
from phonlang.grammar.learning.interface import Learner, LearningResult, Progress, ignore_progress
from phonlang.grammar.model import Grammar
from phonlang.grammar.wording import format_count
from phonlang.grammar.words import Lexicon, Words
from phonlang.learning.options import RelearnOptions
from phonlang.options.common import JobOptions
from phonlang.options.signatures import expand_method_options, expand_options
from phonlang.options.value_types import FilePath, String
from phonlang.output.markup import render_notebook_html
from phonlang.output.table import Table
from phonlang.report.options import ConstraintTableOptions, PairTableOptions, ReportOptions
from phonlang.scoring.options import ExplainOptions, PrefixOptions, ScoreOptions, TableauOptions
from phonlang.specs.dictionary_spelling import attach_speller
from phonlang.specs.loading import compile_source, load_spec
from phonlang.specs.options import LoadOptions
from phonlang.specs.spec import Spec
from phonlang.stimuli.options import (
    BandOptions,
    BestOptions,
    BlockOptions,
    ConditionOptions,
    ContrastOptions,
    NonwordOptions,
    SampleOptions,
)
from phonlang.tables.files import PathLike, create_source, is_input
from phonlang.words.options import ReaderOptions, WordInput, WordsOptions
lazy from phonlang.alternations.derivations import derive_tableaux
lazy from phonlang.alternations.deriving import derive_outputs
lazy from phonlang.alternations.level_tables import derive_through_levels
lazy from phonlang.cooccurrence.tabulation import CooccurrenceTable, tabulate_cooccurrences
lazy from phonlang.evaluation.baselines import score_with_baselines
lazy from phonlang.evaluation.measurement import Evaluation, evaluate
lazy from phonlang.evaluation.neighbourhoods import count_neighbours
lazy from phonlang.experiments.fit_dispatch import fit_spec_or_experiment, require_grammar
lazy from phonlang.experiments.response_fit import ResponseFit
lazy from phonlang.experiments.sections import StudyResult, run_studies
lazy from phonlang.fitting.dispatch import rank_spec
lazy from phonlang.fitting.rankings import SpecRanking
lazy from phonlang.fitting.results import Fitted
lazy from phonlang.learning.training import apply_learner_counting, train_spec
lazy from phonlang.report.overview import (
    ConstraintTable,
    create_feature_table,
    create_template_table,
    tabulate_constraints,
)
lazy from phonlang.report.page import (
    Report,
    create_declaration_report,
    create_report,
    is_mapping_only,
)
lazy from phonlang.report.pairs import PairTable
lazy from phonlang.scoring.explanation import Explanation
lazy from phonlang.scoring.scores import create_transcription_codec, read_transcribed_words
lazy from phonlang.scoring.surprisal import (
    NextSymbolTable,
    SurprisalTable,
    tabulate_next_symbols,
    tabulate_surprisals,
)
lazy from phonlang.scoring.word_tableau import create_word_tableau
lazy from phonlang.specs.class_queries import tabulate_classes
lazy from phonlang.specs.writer import format_spec, save_spec
lazy from phonlang.stimuli.balanced import BalancedSets, build_band_table, build_nonword_table
lazy from phonlang.stimuli.matching import build_contrast_table
lazy from phonlang.stimuli.sampling import (
    count_qualifying_words,
    create_codec,
    find_best_words,
    generate_word_blocks,
    sample_word_blocks,
)
lazy from phonlang.words.lists import read_lexicon


@expand_options(LoadOptions)
def load(options: LoadOptions) -> Language:
    """Load a grammar from a spec, a feature table or the name of a bundled language.

    Returns:
        The `Language` that the spec declares.

    Raises:
        PhonError: If the file cannot be read or the spec is invalid.

    Example:
        >>> import phonlang
        >>> phonlang.load("kelumi")
        <Language Kelumi: 18 segments, 4 templates, 9 constraints>
    """
    reader_options = ReaderOptions(encoding=options.encoding)
    return Language(load_spec(options.spec, options.segments_in, reader_options=reader_options))


def loads(text: str) -> Language:
    """Load a grammar from the text of a spec.

    Args:
        text: The source of the spec. Relative paths in it are resolved against the working
            directory.

    Returns:
        The `Language` that the spec declares.

    Raises:
        PhonError: If the spec is invalid.

    Example:
        >>> import phonlang
        >>> phonlang.loads("import kelumi_sounds\\nconstraint NoFinalConsonant 2 = *C #")
        <Language without a name: 18 segments, 0 templates, 1 constraint>
    """
    return Language(compile_source(create_source("<text>", String().convert(text, "text"))))


class Language:
    """An immutable grammar, with methods to score, sample, explain and learn words.

    Create one with `load`, `loads`, `learn` or `import_grammar`. A parameter that takes words
    accepts a file path, one word, an iterable of words, a mapping from words to counts, or a data
    frame. Every method raises `PhonError` for invalid input or an invalid option.

    Example:
        >>> import phonlang
        >>> kelumi = phonlang.load("kelumi")
        >>> kelumi.score("lerumi")["violations"]
        ['TwoLiquids']
    """

    def __init__(
        self, spec: Spec, learned: LearningResult | None = None, learner: Learner | None = None
    ) -> None:
        self.spec = attach_speller(spec)
        self.learned = learned or LearningResult(spec.grammar)
        self._learner = learner

    @property
    def grammar(self) -> Grammar:
        """The immutable `Grammar`: the inventory, tiers, constraints and templates.

        Example:
            >>> import phonlang
            >>> kelumi = phonlang.load("kelumi")
            >>> kelumi.grammar.constraints[0].name
            'Harmony'
        """
        return self.spec.grammar

    @cached_property
    def distribution(self) -> Distribution:
        """The probability distribution over words, compiled on first access and then cached.

        Example:
            >>> import phonlang
            >>> kelumi = phonlang.load("kelumi")
            >>> kelumi.distribution.grammar.name
            'Kelumi'
        """
        with self.spec.translate_grammar_errors():
            distribution = Distribution(self.grammar)
        for template in distribution.empty_templates:
            title = "this template allows no word, so it is ignored"
            span = self.spec.get_span(template)
            report_warning("empty-template", title, span)
        if constraints := self.grammar.morpheme_constraints:
            title = "a surface word has no morphemes, so the constraints on them are not applied"
            hint = "`phon derive` applies them to inputs such as `um+√sulat`"
            report_note("no-morphemes", title, self.spec.get_span(constraints[0]), hint)
        return distribution

    def _get_distribution(self) -> Distribution:
        """Return `distribution`. Passed as a callback, so that callees compile only on demand."""
        return self.distribution

    @expand_method_options(ScoreOptions)
    def score(self, options: ScoreOptions) -> Table:
        """Score words under the grammar.

        Returns:
            A table with one row per word. It has the input's columns, then `penalty` (the weighted
            constraint violations), `smooth` (the smooth layer's term, if the spec has one),
            `logprob` (the natural log of the probability), `score` (the predicted acceptability, at
            most `logprob`), a column for each baseline, and `violations` (the violated constraints,
            as text).

        Raises:
            PhonError: If a word has an unknown segment and `skip_unknown` is false.

        Example:
            >>> import phonlang
            >>> kelumi = phonlang.load("kelumi")
            >>> scores = kelumi.score(["kelumi", "lerumi", "kelo"])
            >>> scores["penalty"]
            [0.0, 1.5, inf]
            >>> scores["violations"]
            ['', 'TwoLiquids', 'Harmony']
        """
        return Table.concatenate(self._score_blocks(options))

    @expand_method_options(ScoreOptions)
    def score_in_blocks(self, options: ScoreOptions) -> Iterator[Table]:
        """Score words one block at a time, for input that does not fit in memory.

        Yields:
            Tables with the columns of `score`, in input order.

        Example:
            >>> import phonlang
            >>> kelumi = phonlang.load("kelumi")
            >>> blocks = kelumi.score_in_blocks(["kelumi", "lerumi"])
            >>> sum(len(block) for block in blocks)
            2
        """
        return self._score_blocks(options)

    def _score_blocks(self, options: ScoreOptions) -> Iterator[Table]:
        is_file = isinstance(options.words, str | os.PathLike) and is_input(options.words)
        if is_file and not options.baselines:
            require_grammar(self.spec)
        with self.spec.translate_grammar_errors():
            yield from score_with_baselines(self.spec, self.distribution, options)

    @expand_method_options(WordsOptions)
    def surprisal(self, options: WordsOptions) -> SurprisalTable:
        """Compute −ln of each segment's probability, given only the preceding segments.

        Returns:
            A table with a `plot` method, and a row for each segment and each word end. It has the
            input's columns, then `position` (from 1), `segment` (`#` for the end) and `surprisal`.
            A word's surprisals sum to −`logprob`, and are infinite from its first impossible
            symbol onward.

        Raises:
            PhonError: If a word has an unknown segment and `skip_unknown` is false.

        Example:
            >>> import phonlang
            >>> table = phonlang.load("kelumi").surprisal("kelo")
            >>> table["segment"]
            ['k', 'e', 'l', 'o', '#']
            >>> table[3]["surprisal"]
            inf
        """
        return SurprisalTable.from_blocks(self._compute_surprisal_blocks(options))

    @expand_method_options(WordsOptions)
    def surprisal_in_blocks(self, options: WordsOptions) -> Iterator[SurprisalTable]:
        """Compute surprisals one block of words at a time, for input that does not fit in memory.

        Yields:
            Tables with the columns of `surprisal`, in input order.

        Example:
            >>> import phonlang
            >>> blocks = phonlang.load("kelumi").surprisal_in_blocks(["kelumi", "lerumi"])
            >>> sum(len(block) for block in blocks)
            14
        """
        return self._compute_surprisal_blocks(options)

    def _compute_surprisal_blocks(self, options: WordsOptions) -> Iterator[SurprisalTable]:
        require_grammar(self.spec)
        with self.spec.translate_grammar_errors():
            yield from tabulate_surprisals(self.distribution, options)

    @expand_method_options(PrefixOptions)
    def predict_next(self, options: PrefixOptions) -> NextSymbolTable:
        """Compute the distribution of the symbol that follows the start of a word.

        Returns:
            A table with a `plot` method, and a row for each segment and for the end of the word
            (`#`), most probable first: `prefix`, `segment`, `probability` and `surprisal`.

        Raises:
            PhonError: If no word starts with `prefix`.

        Example:
            >>> import phonlang
            >>> table = phonlang.load("kelumi").predict_next("ke")
            >>> round(sum(table["probability"]), 9)
            1.0
        """
        require_grammar(self.spec)
        with self.spec.translate_grammar_errors():
            return tabulate_next_symbols(self.distribution, options)

    @expand_method_options(DeriveOptions)
    def derive(self, options: DeriveOptions) -> Table:
        """Map inputs to outputs under the markedness and faithfulness constraints.

        Returns:
            A table with `input` and `output`. MaxEnt adds `probability` and `logprob`, Harmonic
            Grammar adds `penalty`, and OT and `contenders` add `violations`. With `tableau` or
            `candidates`, it has one row per candidate and a column per constraint, and prints as
            tableaux. A spec with `inputs from` adds each earlier level's output, as `level 1` etc.

        Example:
            >>> import phonlang
            >>> german = phonlang.load("final_devoicing")
            >>> german.derive("hʊnd")["output"]
            ['h ʊ n t']
        """
        if self.spec.previous_level:
            return derive_through_levels(self.spec, options)
        if options.draws_tableaux:
            return derive_tableaux(self.spec, options)
        return derive_outputs(self.spec, options)

    @expand_method_options(SampleOptions)
    def sample(self, options: SampleOptions) -> list[str]:
        """Draw random words from the grammar's exact distribution, given the conditions.

        Returns:
            A list of `n` words. They are written in `notation` if it is given, else in the spec's
            spelling if it has one, else as segments separated by spaces.

        Raises:
            PhonError: If no word meets the conditions.

        Example:
            >>> import phonlang
            >>> kelumi = phonlang.load("kelumi")
            >>> words = kelumi.sample(3, seed=1, length=4)
            >>> [len(word.split()) for word in words]
            [4, 4, 4]
        """
        codec = create_codec(self.spec, options)
        blocks = sample_word_blocks(self.spec, self._get_distribution, options)
        return [word for words in blocks for word in codec.encode(words)]

    @expand_method_options(BlockOptions)
    def sample_in_blocks(self, options: BlockOptions) -> Iterator[Words]:
        """Generate the words of `sample`, or of `best`, one block at a time.

        Yields:
            `Words` objects, which store each word as indices into `grammar.inventory.segments`.

        Example:
            >>> import phonlang
            >>> kelumi = phonlang.load("kelumi")
            >>> sum(len(block) for block in kelumi.sample_in_blocks(100, seed=1))
            100
        """
        return generate_word_blocks(self.spec, self._get_distribution, options)

    @expand_method_options(BestOptions)
    def best(self, options: BestOptions) -> list[str]:
        """Find the most probable words that meet the conditions.

        Returns:
            A list of `n` words in order of decreasing probability, written as by `sample`.

        Raises:
            PhonError: If fewer than `n` words meet the conditions.

        Example:
            >>> import phonlang
            >>> kelumi = phonlang.load("kelumi")
            >>> kelumi.best(3)
            ['a', 'i', 'e']
        """
        codec = create_codec(self.spec, options)
        return codec.encode(find_best_words(self.spec, self._get_distribution, options.n, options))

    @expand_method_options(ConditionOptions)
    def count(self, options: ConditionOptions) -> int | float:
        """Count the possible words that meet the conditions.

        Returns:
            The exact number of words, or `math.inf` if there are infinitely many.

        Example:
            >>> import phonlang
            >>> kelumi = phonlang.load("kelumi")
            >>> kelumi.count(length=2)
            60
        """
        return count_qualifying_words(self.spec, self._get_distribution, options)

    @expand_method_options(ContrastOptions)
    def matched(self, options: ContrastOptions) -> BalancedSets:
        """Generate `n` sets of words that differ in `contrast` and are otherwise matched.

        Returns:
            A table with one row per word: `set`, `condition`, `form`, `length`, `edits` (the
            distance from the set's control word), `other_penalty` (the penalty from the
            constraints that are not contrasted), and the columns of `score`. Its `balance` has the
            means of each condition.

        Example:
            >>> import phonlang
            >>> kelumi = phonlang.load("kelumi")
            >>> kelumi.matched("Harmony", n=2, seed=1)["condition"]
            ['control', 'Harmony', 'control', 'Harmony']
        """
        return build_contrast_table(self.spec, self._get_distribution, options)

    @expand_method_options(BandOptions)
    def banded(self, options: BandOptions) -> BalancedSets:
        """Generate `n` matched sets, each with one word from every band of log probability.

        Several ranges of `density` are crossed with the bands. With neither, there are 3 bands.

        Returns:
            A table with one row per word. Its columns include `set`, `condition` (the band),
            `form`, `length`, `syllables` and those of `score`. Its attribute `balance` is a table
            of the means of each condition.

        Example:
            >>> import phonlang
            >>> kelumi = phonlang.load("kelumi")
            >>> kelumi.banded(bands=2, n=1, seed=1)["condition"]
            ['band 1', 'band 2']
        """
        return build_band_table(self.spec, self._get_distribution, options)

    @expand_method_options(NonwordOptions)
    def nonwords_for(self, options: NonwordOptions) -> BalancedSets:
        """Generate `n` matched nonwords for each real word, or for each word and band.

        A nonword has its word's length and stress pattern, and is similar in log probability,
        neighbourhood density and apparent affixes.

        Returns:
            A table with a row for each word and each nonword. Its columns include `set`,
            `condition`, `form`, `length`, `syllables` and those of `score`. Its attribute `balance`
            is a table of the means of each condition.

        Example:
            >>> import phonlang
            >>> kelumi = phonlang.load("kelumi")
            >>> kelumi.nonwords_for(["kelumi"], seed=1)["condition"]
            ['word', 'nonword']
        """
        return build_nonword_table(self.spec, self._get_distribution, options)

    @expand_method_options(NeighbourOptions)
    def neighbours(self, options: NeighbourOptions) -> Table:
        """Count each word's neighbours: the words of `lexicon` at edit distance 1.

        Returns:
            A table with the input's columns and `neighbours`.

        Example:
            >>> import phonlang
            >>> kelumi = phonlang.load("kelumi")
            >>> kelumi.neighbours(["tama"], lexicon=["tampa", "kama", "kelumi"])["neighbours"]
            [2]
        """
        return count_neighbours(self.spec, options)

    def run(
        self, jobs: int | None = None, progress: Progress = ignore_progress
    ) -> list[StudyResult]:
        """Run the experiments and cluster models that the spec declares.

        Args:
            jobs: The number of parallel workers, or `None` to choose it automatically. Results do
                not depend on it.
            progress: A function that is called with a short status message at each stage of the
                work.

        Returns:
            One result per experiment or cluster model, in spec order. Its `table` has the columns
            `model`, `group`, `condition`, `predicted` and `human`.

        Raises:
            PhonError: If the spec declares no experiment or cluster model.

        Example:
            >>> import phonlang
            >>> (result,) = phonlang.load("farsi").run()
            >>> list(result.table.columns)
            ['model', 'group', 'condition', 'predicted', 'human']
        """
        return run_studies(self.spec, JobOptions(jobs=jobs).jobs, progress)

    @expand_method_options(ExplainOptions)
    def explain(self, options: ExplainOptions) -> Explanation:
        """Locate each word's constraint violations, and list the templates that it fits.

        Returns:
            A table with the columns `form`, `kind`, `name`, `pattern`, `where`, `penalty`,
            `smooth` (if the spec has a smooth layer), `logprob`, `share` and `score`. `kind` is
            "syllables", "violates", "smooth", "fits", "impossible" or "total". The rows include
            every violation. Printing the table shows the `top` violations of each word, or all of
            them if `top` is `None`.

        Raises:
            PhonError: If a word has an unknown segment and `skip_unknown` is false.

        Example:
            >>> import phonlang
            >>> kelumi = phonlang.load("kelumi")
            >>> row = kelumi.explain("lerumi")[0]
            >>> row["name"], row["where"], row["penalty"]
            ('TwoLiquids', '# ‹l e r› u m i #', 1.5)
        """
        words, forms, row_labels = read_transcribed_words(self.grammar.inventory, options)
        with self.spec.translate_grammar_errors():
            return Explanation(self.distribution, words, forms, options.top, row_labels)

    @expand_method_options(TableauOptions)
    def tableau(self, options: TableauOptions) -> Table:
        """Compare words in a tableau of the constraints that they violate.

        The `top` constraints that best distinguish the words get columns, or all violated
        constraints if `top` is `None`.

        Returns:
            A table that prints as a tableau. Its columns are `form`, a violation count per
            constraint, `penalty`, `harmony` (the sum of all costs), `logprob` and `share` (the
            probability normalized over these words). Where they apply, it also has `others` (part
            of `penalty`) and the costs `smooth`, `frequencies`, and `length` or `template`.

        Raises:
            PhonError: If there are more than 10,000 words.

        Example:
            >>> import phonlang
            >>> kelumi = phonlang.load("kelumi")
            >>> tableau = kelumi.tableau(["kelumi", "lerumi"])
            >>> tableau["TwoLiquids"]
            [0, 1]
            >>> [round(share, 2) for share in tableau["share"]]
            [0.92, 0.08]
        """
        words, forms, row_labels = read_transcribed_words(self.grammar.inventory, options)
        codec = create_transcription_codec(self.grammar.inventory, options.notation)
        with self.spec.translate_grammar_errors():
            return create_word_tableau(
                self.distribution, words, forms, codec, options.top, row_labels
            )

    def features(self) -> Table:
        """List the feature values of every segment.

        Returns:
            A table with one row per segment: `segment`, then a column per feature.

        Example:
            >>> import phonlang
            >>> kelumi = phonlang.load("kelumi")
            >>> row = kelumi.features()[0]
            >>> row["segment"], row["voice"]
            ('p', '-')
        """
        return create_feature_table(self.grammar)

    def templates(self) -> Table:
        """List the grammar's word templates.

        Returns:
            A table with one row per template: `name`, `weight` and `shape`.

        Example:
            >>> import phonlang
            >>> kelumi = phonlang.load("kelumi")
            >>> kelumi.templates()["name"]
            ['Noun', 'Verb', 'Echo', 'Particle']
        """
        return create_template_table(self.grammar)

    @expand_method_options(ConstraintTableOptions)
    def constraints(self, options: ConstraintTableOptions) -> ConstraintTable:
        """List the constraints, with their observed and expected violations in a word list.

        If `words` is omitted, the counts are from the training words of `learn`, or else from the
        spec's lexicon.

        Returns:
            A table with `name`, `pattern`, `segments`, `weight` and `gloss`, and a `plot` method.
            With a word list, it also has `observed`, `expected` (without that constraint), `exact`
            (false if `expected` is an estimate), `ratio` (O/E), `gain` (in nats), `exceptions` and,
            if it was estimated, `stability`. Faithfulness constraints come last, without counts.

        Example:
            >>> import phonlang
            >>> kelumi = phonlang.load("kelumi")
            >>> row = kelumi.constraints(["kelumi", "lerumi"])[-1]
            >>> row["name"], row["weight"], row["observed"]
            ('TwoLiquids', 1.5, 1.0)
        """
        lexicon = self._read_weighted_lexicon(options.words, options)
        has_weights = all(constraint.weight is not None for constraint in self.grammar.constraints)
        if lexicon is None and has_weights and not self.learned.evidence:
            lexicon = self._apply_counting(self.spec.load_lexicon(missing_ok=True))
        return tabulate_constraints(self.spec, self.learned, lexicon)

    @expand_method_options(PairTableOptions)
    def pairs(self, options: PairTableOptions) -> PairTable:
        """Count adjacent segment pairs on a tier, under the grammar or in `words`.

        Returns:
            A table with `first`, `second`, `per_word` (the mean count per word) and `ratio` (that
            count over the count expected if the two were independent). `ratio` is NaN if a segment
            never occurs, or if an estimating sample lacks a possible pair. `#` is the word
            boundary. The table's `plot` method draws a heat map.

        Raises:
            PhonError: If the spec does not declare `tier`.

        Example:
            >>> import phonlang
            >>> kelumi = phonlang.load("kelumi")
            >>> row = kelumi.pairs("mid")[1]
            >>> row["first"], row["second"], row["ratio"]
            ('e', 'o', 0.0)
        """
        source = self._read_weighted_lexicon(options.words, options) or self.distribution
        with self.spec.translate_grammar_errors():
            return PairTable(source, self.grammar, options.tier)

    @expand_method_options(CooccurrenceOptions)
    def cooccur(self, options: CooccurrenceOptions) -> CooccurrenceTable:
        """Count pairs of classes in a word list, and compare each count with chance (O/E).

        Returns:
            A table with a row for each pair of classes: `first`, `second`, `observed`, `expected`
            (the product of the margins over the total), `ratio`, `low` and `high` (its 95%
            interval) and `sparse`. `exclude_identical` adds `chance_ratio`. The table's `matrix`
            has the ratios as rows and columns, and its `plot` method draws a heat map.

        Raises:
            PhonError: If the classes overlap, or the words have no such pair.

        Example:
            >>> import phonlang
            >>> kelumi = phonlang.load("kelumi")
            >>> table = kelumi.cooccur(["kele", "kolo", "lolo"], by="e,o", tier="mid")
            >>> table["observed"]
            [1, 0, 0, 2]
        """
        return tabulate_cooccurrences(self.spec, options)

    @expand_method_options(ReportOptions)
    def report(self, options: ReportOptions) -> Report:
        """Describe the grammar in a self-contained HTML page, with scores for any stimuli.

        Returns:
            A `Report`, with the attribute `html` and the method `save(path)`.

        Example:
            >>> import phonlang
            >>> kelumi = phonlang.load("kelumi")
            >>> report = kelumi.report(["kelumi", "lerumi"])
            >>> report.save("kelumi-report.html")
            >>> "TwoLiquids" in report.html
            True
        """
        reader_options = options if options.stimuli is None else replace(options, column=None)
        lexicon = self._read_weighted_lexicon(
            options.words, reader_options
        ) or self._apply_counting(self.spec.load_lexicon())
        with self.spec.translate_grammar_errors():
            if is_mapping_only(self.grammar) and options.words is None and options.stimuli is None:
                return create_declaration_report(self.spec, self.learned)
            return create_report(self.spec, self.distribution, self.learned, lexicon, options)

    def _read_weighted_lexicon(
        self, words: WordInput | None, reader_options: ReaderOptions
    ) -> Lexicon | None:
        if words is None:
            return None
        return self._apply_counting(
            read_lexicon(words, self.grammar.inventory, reader_options).lexicon
        )

    def _apply_counting(self, lexicon: Lexicon | None) -> Lexicon | None:
        """Return `lexicon` weighted by the learner's `counts` mode, or `None` for `None`."""
        if lexicon is None:
            return None
        return apply_learner_counting(lexicon, self._learner, self.grammar.inventory)

    def classes(self, query: str | Iterable[str] | None = None) -> Table:
        """Look up a natural class, or list all natural classes.

        Args:
            query: A feature matrix, to find its segments; segments, to find their shortest matrix;
                or `None`, to list every natural class.

        Returns:
            A table with one row per class: `matrix`, `size` and `segments`.

        Example:
            >>> import phonlang
            >>> kelumi = phonlang.load("kelumi")
            >>> kelumi.classes("[+nasal]")["segments"]
            ['m n ŋ']
            >>> kelumi.classes(["m", "n"])["matrix"]
            ['[+nasal -dorsal]']
        """
        with self.spec.translate_grammar_errors():
            return tabulate_classes(self.spec.scope, query)

    @expand_method_options(RelearnOptions)
    def learn(self, options: RelearnOptions) -> Language:
        """Learn from words or input-output pairs, starting from this grammar.

        Returns:
            A new `Language` that keeps this one's declarations and comments.

        Raises:
            PhonError: If there are no training words, or the options conflict.

        Example:
            >>> import phonlang
            >>> kelumi = phonlang.load("kelumi")
            >>> words = kelumi.sample(100, seed=1)
            >>> phonlang.load("kelumi_sounds").learn(words, max_constraints=2)
            <Language without a name: 18 segments, 0 templates, 2 constraints>
        """
        return Language(*train_spec(self.spec, options.words, options))

    @expand_method_options(LanguageFitOptions)
    def fit(self, options: LanguageFitOptions) -> Fitted | ResponseFit:
        """Fit the weights of the spec's constraints to data, and test each constraint.

        For a spec with an experiment, fit its models to participants' responses instead.

        Returns:
            A table with one row per constraint: `constraint`, `weight`, `low` and `high` (the 95%
            interval), `observed`, `expected` (in a fit without the constraint), `statistic` and `p`
            (the likelihood-ratio test) and `status`. `phonlang.fit` describes its other attributes.

        Example:
            >>> import phonlang
            >>> german = phonlang.load("final_devoicing")
            >>> weights = german.fit(sigma=10).weights
            >>> weights["FinalVoice"] > weights["Ident"] > weights["NoVoiced"]
            True
        """
        return fit_spec_or_experiment(self.spec, options.data, options)

    @expand_method_options(RankOptions)
    def rank(self, options: RankOptions) -> SpecRanking:
        """Find a strict ranking under which each input's most frequent output wins.

        Returns:
            The table of `Tableaux.ranking`, whose `text` and `save` write the ranked spec.

        Example:
            >>> import phonlang
            >>> german = phonlang.load("final_devoicing")
            >>> "FinalVoice ≫ Ident" in german.rank().arguments["ranking"]
            True
        """
        return rank_spec(self.spec, options.data, options)

    @expand_method_options(EvaluateOptions)
    def evaluate(self, options: EvaluateOptions) -> Evaluation:
        """Evaluate the grammar and baseline models on held-out words, ratings or labels.

        Returns:
            An `Evaluation`, with a `plot` method and a `table`. The table's columns are `model`,
            `group`, `measure`, `value`, `low` and `high` (the bootstrap interval) and `items`. With
            baselines, `lead`, `lead_low` and `lead_high` give the grammar's advantage over each.

        Example:
            >>> import phonlang
            >>> kelumi = phonlang.load("kelumi")
            >>> items = {"form": ["kelumi", "lerumi", "wumu", "wamu"], "rating": [6, 3, 2, 5]}
            >>> row = kelumi.evaluate(items, baselines="none", bootstrap=0).table[0]
            >>> row["measure"], round(row["value"], 2)
            ('spearman', 0.8)
        """
        if options.folds is None and options.train is None:
            require_grammar(self.spec)
        return evaluate(self.spec, self._get_distribution, options)

    def text(self, folder: PathLike = ".") -> str:
        """Format the grammar as a spec without imports.

        Args:
            folder: The directory in which the spec will be saved. File paths in the spec are
                written relative to it.

        Returns:
            The source of the spec, including the author's comments.

        Example:
            >>> import phonlang
            >>> kelumi = phonlang.load("kelumi")
            >>> phonlang.loads(kelumi.text())
            <Language Kelumi: 18 segments, 4 templates, 9 constraints>
        """
        return format_spec(self.learned, self.spec, FilePath().convert(folder, "folder"))

    def save(self, path: PathLike) -> None:
        """Write the grammar as a spec without imports, replacing any existing file atomically.

        Args:
            path: The output file, conventionally with the extension `.phon`.

        Raises:
            PhonError: If the file cannot be written.

        Example:
            >>> import phonlang
            >>> kelumi = phonlang.load("kelumi")
            >>> kelumi.save("copy.phon")
            >>> phonlang.load("copy.phon")
            <Language Kelumi: 18 segments, 4 templates, 9 constraints>
        """
        save_spec(path, self.text(FilePath().convert(path, "path").parent), self.spec)

    def __repr__(self) -> str:
        grammar = self.grammar
        counts = {
            "segment": len(grammar.inventory),
            "template": len(grammar.templates),
            "constraint": len(grammar.constraints) + len(grammar.structural),
        }
        if grammar.faithfulness:
            counts["faithfulness constraint"] = len(grammar.faithfulness)
        parts = (format_count(count, kind) for kind, count in counts.items())
        return f"<Language {grammar.name or 'without a name'}: {', '.join(parts)}>"

    def _repr_html_(self) -> str:
        constraints = tabulate_constraints(self.spec, self.learned, None)
        tables = [self.templates().truncate_rows(20), constraints.truncate_rows(20)]
        return render_notebook_html("render_language", repr(self)[1:-1], tables)
