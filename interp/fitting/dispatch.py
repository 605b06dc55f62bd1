"""Dispatches a fit by input type: a spec with words or pairs, or tableaux."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, cast

from phonlang.dsl.diagnostics import (
    create_error,
    report_warning,
)
from phonlang.fitting import theories
from phonlang.fitting.options import (
    FitOptions,
    NoisyGrammarOptions,
    ResponseOptions,
    SpecFitOptions,
    TableauxFitOptions,
    WeightOptions,
)
from phonlang.fitting.results import Fitted
from phonlang.fitting.tableau_praat import is_praat_file, read_praat_pairs
from phonlang.fitting.tableau_reader import read_tableaux
from phonlang.fitting.tableaux import TableauFit, read_weights
from phonlang.grammar.errors import GrammarError
from phonlang.options.fields import get_option_names
from phonlang.options.signatures import expand_method_options
from phonlang.output.table import Table
from phonlang.tables.files import is_input
from phonlang.tables.options import TableOptions, Where
from phonlang.words.options import ReaderOptions, WordInput
lazy from phonlang.alternations.reader import has_inputs
lazy from phonlang.fitting.candidate_tableaux import (
    build_demotion_tableaux,
    build_export_tableaux,
    build_ranking_tableaux,
)
lazy from phonlang.fitting.frequency_tables import apply_frequencies
lazy from phonlang.fitting.pairs import PairFit
lazy from phonlang.fitting.predictions import Predictions, predict
lazy from phonlang.fitting.rankings import Ranking, SpecRanking
lazy from phonlang.fitting.words import LexiconFit
lazy from phonlang.specs.dictionary_spelling import attach_speller
lazy from phonlang.specs.loading import load_spec
lazy from phonlang.specs.options import HasSpec
lazy from phonlang.specs.spec import Spec

_WORD_LIST_OPTIONS = ("baseline", "counts")
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")


class Tableaux:
    """Inputs with their candidates, frequencies and violations.

    The methods analyse them under MaxEnt, classic Optimality Theory or Noisy Harmonic Grammar.

    Args:
        source: The path of an OTSoft, maxent.ot or Praat OTGrammar file, or a data frame or
            mapping of columns. Each row has an input, a candidate, its frequency, and its
            violations of each constraint. A column `hidden` or `parse` gives hidden structures.
        encoding: The file's text encoding. By default it is detected.
        where: Read only the rows that have these values in these columns. With `pairs`, it
            applies to that table.
        pairs: The frequencies, if `source` has none: a table of inputs, outputs and counts, or
            the path of a Praat PairDistribution.

    Attributes:
        data: The parsed tableaux, with the lists `inputs`, `candidates` and `constraints`.

    Raises:
        PhonError: If `source` cannot be read as tableaux.

    Example:
        >>> import phonlang
        >>> tableaux = phonlang.Tableaux(
        ...     {
        ...         "input": ["pat", "pat"],
        ...         "output": ["pat", "pa"],
        ...         "frequency": [0, 1],
        ...         "NoCoda": [1, 0],
        ...         "Max": [0, 1],
        ...     }
        ... )
        >>> tableaux.ranking().strata
        [['NoCoda'], ['Max']]
    """

    def __init__(
        self,
        source: Any,
        encoding: str | None = None,
        where: Where | None = None,
        pairs: Any = None,
    ) -> None:
        options = TableOptions(encoding=encoding, where=where)
        if pairs is None:
            self.data = read_tableaux(source, options)
            return
        tableaux = read_tableaux(source, TableOptions(encoding=encoding), has_frequency_table=True)
        if tableaux.choices.counts.any():
            title = (
                f"the frequencies in `{tableaux.name}` are replaced by those of the second table"
            )
            report_warning("replaced-frequencies", title)
        self.data = apply_frequencies(tableaux, pairs, options)

    @expand_method_options(TableauxFitOptions)
    def fit(self, options: TableauxFitOptions) -> TableauFit:
        """Fit MaxEnt weights by maximum likelihood, with intervals and tests.

        Returns:
            The table that `phonlang.fit` returns for tableaux, with a row for each constraint.
        """
        other = None if options.against is None else read_tableaux(options.against)
        with _translate_errors_without_span():
            return TableauFit(self.data, options, other)

    def predict(
        self, weights: Any, temperature: float | str = 1.0, negative: bool = False
    ) -> Predictions:
        """Compute each candidate's MaxEnt probability under fixed weights.

        Args:
            weights: A mapping from constraint names to weights, or a file or data frame with the
                columns `constraint` and `weight`.
            temperature: The divisor of each harmony, or "fit" for its maximum-likelihood estimate.
            negative: Whether negative weights are rewards even if no weight is positive. By
                default, a table of such weights is read as penalties with the opposite sign.

        Returns:
            A table with the columns `input`, `candidate`, `count`, `observed` (a proportion),
            `harmony` and `predicted` (a probability).
        """
        with _translate_errors_without_span():
            return predict(self.data, read_weights(self.data, weights, negative), temperature)

    def ranking(self) -> Ranking:
        """Rank the constraints by Recursive Constraint Demotion.

        Each input's most frequent candidate is its winner.

        Returns:
            A table with the columns `constraint` and `stratum` (1 is highest). Its `strata` lists
            the constraints of each stratum. If no ranking exists, `consistent` is false and
            `conflict` has the winner–loser pairs that are inconsistent. Otherwise `arguments` has
            the entailed rankings with their proofs, and `plot` draws their Hasse diagram.
        """
        return Ranking(self.data)

    def bounded(self) -> Table:
        """List the harmonically bounded candidates, which win under no strict ranking.

        Returns:
            A table with the columns `input`, `candidate`, `count`, `bounded` ("simply" or
            "collectively") and `by` (the candidate that simply bounds it).
        """
        return theories.tabulate_bounded_candidates(self.data)

    def typology(self) -> Table:
        """Compute the factorial typology: every set of winners that a strict ranking selects.

        Returns:
            A table with the columns `language` (a number), `share` (the proportion of rankings
            that generate it), `ranking` (the top of one such ranking), and one for each input.
        """
        return theories.tabulate_typology(self.data)

    @expand_method_options(NoisyGrammarOptions)
    def noisy_hg(self, options: NoisyGrammarOptions) -> theories.NoisyGrammar:
        """Learn a Noisy Harmonic Grammar with the gradual learner.

        Returns:
            A table with the columns `constraint` and `weight`. Its `predictions` has each
            candidate's probability, estimated from noisy evaluations.
        """
        if self.data.choices.has_hidden_structure:
            title = f"Noisy HG cannot learn from `{self.data.name}`, which has hidden structure"
            hint = "use MaxEnt, or make each structure a candidate with its own frequency"
            raise create_error("hidden-structure", title, hint=hint)
        return theories.NoisyGrammar(self.data, options)

    def __repr__(self) -> str:
        data = self.data
        sizes = len(data.inputs), len(data.candidates), len(data.constraints)
        return "<Tableaux: {:,} inputs, {:,} candidates, {:,} constraints>".format(*sizes)


def fit_tableaux(options: FitOptions) -> Fitted:
    tableaux = load_tableaux(options)
    options.reject_options(_WORD_LIST_OPTIONS, "to tableaux")
    other = options.against
    if other is not None and options.data is not None:
        other = Tableaux(other, options.encoding, options.where, options.data)
    return tableaux.fit(other, **options.get_changed_values(WeightOptions))


def load_source_spec(options: FitOptions) -> Spec:
    """Return the spec of `options.source`: a path, a bundled name or a `Language`."""
    return _resolve_spec(options.source, _convert_praat_pairs(options.data, options), options)


def fit_spec(spec: Spec, data: WordInput | None, options: SpecFitOptions) -> Fitted:
    """Fit the weights of a spec to words or to input-output pairs."""
    data = _convert_praat_pairs(data, options)
    other = None if options.against is None else _resolve_spec(options.against, data, options)
    if _are_pairs(spec, data, options):
        options.reject_options(_WORD_LIST_OPTIONS, "to a table of inputs and outputs")
        return PairFit(spec, data, options, other)
    if spec.grammar.has_feet:
        title = "a spec with `stress = by feet` is fitted to inputs and outputs, not to words"
        hint = "give a table with the columns `input`, without stress, and `output`, with it"
        raise create_error("feet-need-inputs", title, hint=hint)
    if spec.grammar.faithfulness or spec.grammar.morpheme_constraints:
        kind = "faithfulness" if spec.grammar.faithfulness else "morphological"
        if spec.grammar.faithfulness and spec.grammar.morpheme_constraints:
            kind += " and morphological"
        title = f"the data are words without inputs, so the {kind} constraints are not fitted"
        report_warning("no-inputs", title, hint="pairs need a header with `input` and `output`")
    return LexiconFit(spec, data, options, other)


def load_tableaux(options: FitOptions, all_candidates: bool = False) -> Tableaux:
    """Read the tableaux of `options.source`, or derive them if it is a spec."""
    if not is_spec(options.source, options.data):
        options.reject_options(["column", "notation", "skip_unknown"], "to tableaux")
        options.reject_options(get_option_names(ResponseOptions), "to tableaux")
        return Tableaux(options.source, options.encoding, options.where, options.data)
    data = _convert_praat_pairs(options.data, options)
    spec = _resolve_spec(options.source, data, options)
    _check_mapping(spec)
    if all_candidates:
        return Tableaux(build_export_tableaux(spec, data, True, options))
    return Tableaux(build_ranking_tableaux(spec, data, options))


def rank_source(options: FitOptions) -> Ranking:
    """Rank the constraints of `options.source`, which is a spec or tableaux."""
    if is_spec(options.source, options.data):
        return rank_spec(load_source_spec(options), options.data, options)
    return load_tableaux(options).ranking()


def rank_spec(spec: Spec, data: WordInput | None, options: ReaderOptions) -> SpecRanking:
    _check_mapping(spec)
    data = _convert_praat_pairs(data, options)
    tableaux, limit_error = build_demotion_tableaux(spec, data, options)
    return SpecRanking(tableaux, spec, limit_error)


def _check_mapping(spec: Spec) -> None:
    if not spec.grammar.has_mapping:
        title = "rankings, typologies and predictions from fixed weights require tableaux"
        hint = (
            "a word list has no competing candidates; give tableaux, or a spec with "
            "`faithfulness` constraints"
        )
        raise create_error("tableaux-required", title, hint=hint)


def is_spec(source: Any, data: Any = None) -> bool:
    """Return whether `source` is a spec. A suffixless name of no file is a bundled language."""
    if not isinstance(source, str | PathLike):
        return hasattr(source, "spec")
    suffix = Path(source).suffix.lower()
    if data is not None:
        return suffix not in _TABLE_SUFFIXES and not is_praat_file(source)
    return suffix == ".phon" or not (suffix or is_input(source))


def _convert_praat_pairs(data: Any, options: ReaderOptions) -> Any:
    """Return the columns of `data` if it is a Praat PairDistribution, or else `data` itself."""
    if not is_praat_file(data):
        return data
    inputs, outputs, counts = zip(*read_praat_pairs(data, options.encoding), strict=True)
    return {"input": list(inputs), "output": [cell.text for cell in outputs], "count": list(counts)}


def _are_pairs(spec: Spec, data: Any, options: ReaderOptions) -> bool:
    """Return whether to fit input-output pairs rather than a word list.

    If `data` is None, a spec with faithfulness and no lexicon is fitted to its `expect` lines.
    """
    if data is not None:
        return has_inputs(data, options, spec.grammar)
    return spec.grammar.has_mapping and not spec.has_lexicon


def _resolve_spec(source: Any, words: WordInput | None, options: ReaderOptions) -> Spec:
    if hasattr(source, "spec"):
        return cast(HasSpec, source).spec
    return attach_speller(load_spec(source, None, words, options))


@contextmanager
def _translate_errors_without_span() -> Iterator[None]:
    """Convert `GrammarError` to a diagnostic without a source span."""
    try:
        yield
    except GrammarError as error:
        raise create_error(error.code, str(error), hint=error.hint) from None
