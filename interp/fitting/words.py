"""A spec's own constraints, fitted to a word list over a baseline."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from attrs import evolve
lazy from matplotlib.axes import Axes

from phonlang.dsl.diagnostics import create_error
from phonlang.fitting.options import SpecFitOptions, WeightOptions
from phonlang.fitting.plots import compute_weight_plot_size, plot_weight_intervals
from phonlang.fitting.results import HARD, IN_BASELINE, Fitted, Hypothesis, create_weight_space
from phonlang.fitting.spec_table import SpecTable
from phonlang.grammar.constraints import HARD as HARD_WEIGHT
from phonlang.grammar.inventory import Inventory
from phonlang.grammar.learning.baseline import LexiconLikelihood, WordLikelihood
from phonlang.grammar.learning.counts import (
    Counting,
    apply_counting,
    has_corpus_counts,
    infer_counting,
)
from phonlang.grammar.learning.interface import LearningResult
from phonlang.grammar.learning.likelihood import check_words_possible
from phonlang.grammar.loglinear.fitting import WeightSpace, maximize_likelihood
from phonlang.grammar.loglinear.inference import Z95, compute_standard_errors
from phonlang.grammar.model import Grammar
from phonlang.grammar.wording import format_count, format_list
from phonlang.grammar.words import Lexicon
from phonlang.learning.training import read_training_words
from phonlang.options.value_types import FilePath
from phonlang.output.table import make_unique_name
from phonlang.specs.notation import Notation
from phonlang.specs.spec import Spec
from phonlang.specs.word_inventory import reindex_lexicon
from phonlang.tables.files import PathLike
from phonlang.words.lists import WordList
from phonlang.words.options import WordInput
lazy from phonlang.grammar.learning.smooth_baseline import SmoothedLikelihood
lazy from phonlang.specs.writer import format_spec

# The choice between types and tokens matters if this fraction of the tokens are repeats, and a
# weight changes by this fraction, as well as beyond its 95% margin of error.
_MIN_REPEAT_FRACTION = 0.1
_MAX_RELATIVE_CHANGE = 0.2
_MAX_INITIAL_WEIGHT = 8.0
_SMOOTH_NOTE = (
    "The log-likelihood includes the smooth layer's log prior, and the parameter count excludes "
    "that layer. Compare them only with other fits that use the smooth baseline."
)
_BASELINES = {
    "simple": "lengths, segment frequencies, and triples of consonant, vowel and edge",
    "smooth": "lengths, segment frequencies, and the smooth layer over triples of segments",
}


class SpecFit(Fitted, SpecTable):
    """The constraints' rows. `grammar` has their weights, and `save` writes it."""

    grammar: Grammar

    def text(self, folder: PathLike = ".") -> str:
        """Return the fitted grammar as a spec, with paths relative to the directory `folder`."""
        learned = LearningResult(self.grammar, notes=(f"Fitted to {self.notes[1]}",))
        return format_spec(learned, self._spec, FilePath().convert(folder, "folder"))


class LexiconFit(SpecFit):
    """A fit to a word list. Its `grammar` includes the baseline."""

    def __init__(
        self, spec: Spec, words: WordInput | None, options: SpecFitOptions, other: Spec | None
    ) -> None:
        word_list = read_training_words(spec, words, options)
        inventory = spec.grammar.inventory
        counting = options.counts or infer_counting(inventory, word_list.lexicon)
        lexicon = apply_counting(inventory, word_list.lexicon, counting)
        if not spec.grammar.constraints and other is None:
            hint = "declare the constraints to test, or learn some with `phon learn`"
            raise create_error("no-constraints", "this spec has no constraints to fit", hint=hint)
        specs = [spec, other] if other else [spec]
        if unshared := {*inventory.segments} ^ {*specs[-1].grammar.inventory.segments}:
            title = (
                "only one of the two specs has "
                f"{format_list((f'`{s}`' for s in sorted(unshared)), 8)}"
            )
            raise create_error(
                "incomparable-analyses", title, hint="import the same feature table in both specs"
            )
        aliases = {name: name for source in specs for name in get_constraint_labels(source.grammar)}
        first, *alternatives = (
            _fit_hypothesis(
                source,
                word_list=word_list,
                inventory=inventory,
                lexicon=lexicon,
                options=options,
                aliases=aliases,
                baseline=options.baseline,
                counting=counting,
            )
            for source in specs
        )
        if options.counts is None and counting == "type":
            _check_repeats_are_irrelevant(spec, first, word_list.lexicon, options, aliases)
        alternative = (
            evolve(alternatives[0], name=make_unique_name(alternatives[0].name, [first.name]))
            if alternatives
            else None
        )
        with spec.translate_grammar_errors():
            super().__init__(
                first, options, alternative, lambda: _create_joint_likelihood(specs, lexicon)
            )
        likelihood = self.best.likelihood
        assert isinstance(likelihood, WordLikelihood)
        self._spec = (
            spec.with_lexicon(word_list) if words is not None and spec.has_lexicon else spec
        )
        self.grammar = evolve(
            likelihood.build_grammar(self.best.weights), lexicon=self._spec.grammar.lexicon
        )

    @property
    def figure_size(self) -> tuple[float, float]:
        """The width and height that `plot` needs, in inches."""
        return compute_weight_plot_size(len(self))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot each weight with its 95% interval, and return the axes."""
        return plot_weight_intervals(self, ax)


def get_constraint_labels(grammar: Grammar) -> list[str]:
    notation = Notation(grammar)
    labels: list[str] = []
    for constraint in grammar.constraints:
        labels.append(
            make_unique_name(constraint.name or notation.format_pattern(constraint), labels)
        )
    return labels


def get_spec_name(spec: Spec) -> str:
    """Return the spec's file stem, or else its grammar's name, which two analyses may share."""
    path = Path(spec.declarations[-1].span.source.name if spec.declarations else "")
    return path.stem if path.suffix else spec.grammar.name or "the spec"


def _fit_hypothesis(
    spec: Spec,
    *,
    word_list: WordList,
    inventory: Inventory,
    lexicon: Lexicon,
    options: WeightOptions,
    aliases: Mapping[str, str],
    baseline: str,
    counting: Counting,
) -> Hypothesis:
    """Fit the constraints of `spec` together with the baseline.

    `lexicon` is `word_list` after `counting` is applied. Both index the segments of `inventory`,
    which may belong to the other spec of a comparison.
    """
    grammar, labels = spec.grammar, get_constraint_labels(spec.grammar)
    lexicon = reindex_lexicon(lexicon, inventory, grammar.inventory)
    options.progress(f"fitting {get_spec_name(spec)}")
    with spec.translate_grammar_errors(word_list):
        raw_lexicon = reindex_lexicon(word_list.lexicon, inventory, grammar.inventory)
        checked_lexicon = raw_lexicon
        if counting == "type":
            checked_lexicon = evolve(raw_lexicon, counts=np.ones(len(raw_lexicon)))
        check_words_possible(evolve(grammar, frequencies=None), checked_lexicon)
        simple = LexiconLikelihood(grammar, lexicon)
        space = _create_constraint_space(grammar, options, aliases)
        likelihood: WordLikelihood = simple
        best = maximize_likelihood(simple, simple.create_weight_space(space))
        if baseline == "smooth":
            options.progress("fitting the smooth layer")
            likelihood = SmoothedLikelihood(grammar, lexicon, simple.residual_structure)
            start = (
                np.clip(best.weights[: len(labels)], -_MAX_INITIAL_WEIGHT, _MAX_INITIAL_WEIGHT)
                + 1e-3
            )
            best = maximize_likelihood(likelihood, likelihood.create_weight_space(space), start)
    statuses = dict.fromkeys(np.flatnonzero(likelihood.redundant_mask).tolist(), IN_BASELINE)
    statuses |= dict.fromkeys(np.flatnonzero(likelihood.hard_mask).tolist(), HARD)
    description = format_count(len(lexicon), "word")
    if counting == "type":
        description += " as types"
    else:
        description += f" with a total weight of {lexicon.counts.sum():,.0f}"
    components = _BASELINES[baseline].replace(
        "lengths", "templates" if grammar.templates else "lengths"
    )
    return Hypothesis(
        name=get_spec_name(spec),
        constraints=labels,
        best=best,
        observed=likelihood.observed,
        unit_sizes=lexicon.counts,
        unit="word",
        data_description=f"{description}, over a baseline of {components}.",
        unfitted_statuses=statuses,
        extra_parameter_count=likelihood.length_parameter_count,
        spans=[spec.get_span(constraint) for constraint in grammar.constraints],
        notes=[_SMOOTH_NOTE] if baseline == "smooth" else [],
    )


def _create_constraint_space(
    grammar: Grammar, options: WeightOptions, aliases: Mapping[str, str]
) -> WeightSpace:
    declared_weights = [constraint.weight for constraint in grammar.constraints]
    return create_weight_space(options, get_constraint_labels(grammar), aliases, declared_weights)


def _check_repeats_are_irrelevant(
    spec: Spec,
    type_fit: Hypothesis,
    entries: Lexicon,
    options: WeightOptions,
    aliases: Mapping[str, str],
) -> None:
    """Raise `ambiguous-counts` if counting the repeats in `entries` changes a weight materially.

    Repeats are evidence in a list of independent samples or responses, and are not evidence in a
    corpus. A list of distinct words with skewed frequencies is taken to come from a corpus.
    """
    grammar = spec.grammar
    tokens = apply_counting(grammar.inventory, entries, "token")
    has_repeated_rows = len(tokens) < (1 - _MIN_REPEAT_FRACTION) * len(entries)
    has_repeats = len(tokens) < (1 - _MIN_REPEAT_FRACTION) * tokens.counts.sum()
    if not has_repeats or (has_corpus_counts(entries) and not has_repeated_rows):
        return
    with spec.translate_grammar_errors():
        likelihood = LexiconLikelihood(grammar, tokens)
        space = likelihood.create_weight_space(_create_constraint_space(grammar, options, aliases))
        token_weights = maximize_likelihood(likelihood, space).weights
    errors = compute_standard_errors(type_fit.best)
    for index, name in enumerate(type_fit.constraints):
        type_weight, token_weight = type_fit.best.weights[index], token_weights[index]
        tolerance = max(Z95 * errors[index], _MAX_RELATIVE_CHANGE * abs(type_weight))
        if index not in type_fit.unfitted_statuses and abs(token_weight - type_weight) > tolerance:
            title = (
                f"the list has {tokens.counts.sum():,.0f} tokens of {len(tokens):,} words, and the "
                f"weight of `{name}` is {token_weight:.2f} if every token counts, but "
                f"{type_weight:.2f} if each word counts once"
            )
            hint = (
                "use `--counts token` for independent samples or responses, or `--counts type` for "
                "a corpus or a dictionary"
            )
            raise create_error("ambiguous-counts", title, hint=hint)


def _create_joint_likelihood(specs: list[Spec], lexicon: Lexicon) -> LexiconLikelihood | None:
    """Return the likelihood with the constraints of both `specs`.

    Return None if they differ in more than their weighted constraints.
    """

    def get_structure(grammar: Grammar) -> object:
        hard = {evolve(c, name=None) for c in grammar.constraints if c.weight == HARD_WEIGHT}
        return grammar.inventory.segments, grammar.templates, hard

    def get_features(grammar: Grammar) -> set[tuple[str, tuple[str, ...]]]:
        columns = zip(*grammar.inventory.values, strict=True)
        return set(zip(grammar.inventory.features, columns, strict=True))

    first, second = (spec.grammar for spec in specs)
    # One spec may have additional features, for example if it uses `place`.
    superset = first if get_features(first) >= get_features(second) else second
    all_features = get_features(first) | get_features(second)
    if get_structure(first) != get_structure(second) or get_features(superset) != all_features:
        return None
    joint_grammar = evolve(
        first, inventory=superset.inventory, constraints=first.constraints + second.constraints
    )
    return LexiconLikelihood(joint_grammar, lexicon)
