"""The public functions that take or return a whole grammar, apart from `load` and `loads`."""

from pathlib import Path

from phonlang.cooccurrence.options import SpecCooccurrenceOptions
from phonlang.exchange.options import ExportOptions, ImportOptions
from phonlang.fitting.options import FitOptions
from phonlang.learning.options import LearnOptions
from phonlang.options.signatures import expand_options
from phonlang.tables.decoding import use_encoding
lazy from phonlang.cooccurrence.tabulation import CooccurrenceTable, tabulate_cooccurrences
lazy from phonlang.exchange.conversion import export_spec, import_spec
lazy from phonlang.experiments.fit_dispatch import fit_spec_or_experiment
lazy from phonlang.experiments.response_fit import ResponseFit
lazy from phonlang.fitting.dispatch import fit_tableaux, is_spec, load_source_spec
lazy from phonlang.fitting.results import Fitted
lazy from phonlang.language import Language
lazy from phonlang.learning.training import train_spec
lazy from phonlang.specs.dictionary_spelling import attach_speller
lazy from phonlang.specs.loading import load_spec


@expand_options(LearnOptions)
def learn(options: LearnOptions) -> Language:
    """Learn a grammar from words or input-output pairs.

    Returns:
        The learned `Language`.

    Raises:
        PhonError: If there are no training words, or the options conflict.

    Example:
        >>> import phonlang
        >>> words = phonlang.load("kelumi").sample(100, seed=1)
        >>> phonlang.learn("ipa", words, max_constraints=2)
        <Language without a name: 18 segments, 0 templates, 2 constraints>
    """
    spec = attach_speller(load_spec(options.features, options.segments_in, options.words, options))
    return Language(*train_spec(spec, options.words, options))


@expand_options(FitOptions)
def fit(options: FitOptions) -> Fitted | ResponseFit:
    """Fit MaxEnt weights to words, input-output pairs or tableaux, and test each constraint.

    For a spec with an experiment, fit its models to participants' responses instead.

    Returns:
        A table with a row for each constraint. Its columns are `constraint`, `weight`, `low` and
        `high` (the 95% interval), `observed` (the violation count), `expected` (the count that a
        fit without the constraint predicts), `statistic` and `p` (the test against a weight of 0)
        and `status`.

        It has the attributes `weights`, `log_likelihood`, `aic` and `bic`, and the tables
        `summary` and `comparison`. The fit of a spec also has `grammar` and `text()`. A fit to
        pairs or tableaux also has `predictions` and `tableaux()`.

        A fit to responses has a row for each model, with the columns `model`, `parameters`,
        `loglik`, `heldout`, `difference` and `se`, and has `estimates`, `predictions` and `plot()`.

    Raises:
        PhonError: If the source, the data or an option is invalid.

    Example:
        >>> import phonlang
        >>> result = phonlang.fit(
        ...     {
        ...         "input": ["pat", "pat"],
        ...         "output": ["pat", "pa"],
        ...         "frequency": [10, 30],
        ...         "NoCoda": [1, 0],
        ...     }
        ... )
        >>> round(result.weights["NoCoda"], 2)
        1.1
    """
    if is_spec(options.source, options.data):
        return fit_spec_or_experiment(load_source_spec(options), options.data, options)
    return fit_tableaux(options)


@expand_options(SpecCooccurrenceOptions)
def cooccur(options: SpecCooccurrenceOptions) -> CooccurrenceTable:
    """Count pairs of classes in a word list. With `"ipa"`, the segments come from the words.

    Returns:
        The table of `Language.cooccur`.

    Raises:
        PhonError: If the classes overlap, or the words have no such pair.

    Example:
        >>> import phonlang
        >>> table = phonlang.cooccur("ipa", ["kʷaːt", "tap"], by="place", tier="[-syllabic]")
        >>> [(row["first"], row["second"]) for row in table if row["observed"]]
        [('coronal', 'labial'), ('velar', 'coronal')]
    """
    spec = attach_speller(load_spec(options.spec, options.segments_in, options.words, options))
    return tabulate_cooccurrences(spec, options)


@expand_options(ImportOptions)
def import_grammar(options: ImportOptions) -> Language:
    """Import a grammar from the UCLA Phonotactic Learner or Wilson's learner.

    If `features` is a spec, its tiers and word lengths are used too.

    Returns:
        The equivalent `Language`.

    Raises:
        PhonError: If a file cannot be read or parsed.

    Example:
        >>> import phonlang
        >>> paths = phonlang.export(phonlang.load("english_onsets"), "ucla", "onsets")
        >>> imported = phonlang.import_grammar("onsets/grammar.txt", "onsets/Features.txt")
        >>> len(imported.features())
        24
    """
    with use_encoding(options.encoding):
        return Language(*import_spec(options))


@expand_options(ExportOptions)
def export(options: ExportOptions) -> list[Path]:
    """Export a grammar for the UCLA Phonotactic Learner, OTSoft or maxent.ot.

    "ucla" writes a directory. "otsoft" and "maxent.ot" write a file of tableaux. Segment
    frequencies are converted to constraints, and only maxent.ot gets the smooth layer. If the
    grammar has faithfulness constraints, `words` are inputs or pairs.

    Returns:
        The paths of the files that were written.

    Raises:
        PhonError: If the grammar has templates and `constraints_only` is false, or the output
            cannot be written.

    Example:
        >>> import phonlang
        >>> paths = phonlang.export(phonlang.load("english_onsets"), "ucla", "onsets")
        >>> [path.name for path in paths[:3]]
        ['Features.txt', 'Projections.txt', 'grammar.txt']
    """
    return export_spec(options)
