"""A spec's markedness and faithfulness constraints, fitted to inputs, outputs and counts."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from math import exp, inf

import numpy as np
from attrs import evolve
lazy from matplotlib.axes import Axes

from phonlang.alternations.derivations import DEFAULT_ROW_COUNT, draw_derivations
from phonlang.alternations.deriving import Deriver
from phonlang.alternations.pairs import aggregate_pairs, create_pair_deriver, prepare_pairs
from phonlang.dsl.diagnostics import create_error, create_unknown_name_error
from phonlang.fitting.candidate_tableaux import read_forms_or_expect_lines
from phonlang.fitting.options import SpecFitOptions, WeightOptions
from phonlang.fitting.plots import plot_proportions
from phonlang.fitting.results import HARD, Hypothesis, assess_frequencies, create_weight_space
from phonlang.fitting.words import SpecFit, get_spec_name
from phonlang.grammar.alternations.likelihood import PairLikelihood, PairSums
from phonlang.grammar.alternations.mapping import Alternations, replace_weights
from phonlang.grammar.arrays import sum_by_index
from phonlang.grammar.wording import format_count
from phonlang.options.value_types import StringList
from phonlang.output.column_formats import create_statistics_formats
from phonlang.output.table import Table, make_unique_name
from phonlang.specs.spec import Spec
from phonlang.words.options import WordInput


class PairFit(SpecFit):
    """A fit to input-output pairs, with their `predictions` and `tableaux`."""

    def __init__(
        self, spec: Spec, pairs: WordInput | None, options: SpecFitOptions, other: Spec | None
    ) -> None:
        specs = [spec, other] if other else [spec]
        derivers = [create_pair_deriver(source, options.notation) for source in specs]
        if other and other.grammar.inventory.segments != spec.grammar.inventory.segments:
            hint = "import the same feature table in both specs"
            raise create_error(
                "incomparable-analyses",
                "the two specs do not have the same segments, in the same order",
                hint=hint,
            )
        forms = read_forms_or_expect_lines(spec, pairs, options)
        self._forms = forms = prepare_pairs(derivers, forms, options.skip_unknown)
        aliases = {name: name for deriver in derivers for name in deriver.labels}
        sums = [aggregate_pairs(deriver, forms) for deriver in derivers]
        first, *alternatives = (
            _fit_hypothesis(*pair, options, aliases) for pair in zip(derivers, sums, strict=True)
        )
        alternative = (
            evolve(alternatives[0], name=make_unique_name(alternatives[0].name, [first.name]))
            if alternatives
            else None
        )
        with spec.translate_grammar_errors():
            super().__init__(first, options, alternative, lambda: _create_joint_likelihood(*sums))
        self.grammar = replace_weights(spec.grammar, self.best.weights)
        self._spec = spec
        self._sums = sums[0]
        self._notation = options.notation

    @cached_property
    def predictions(self) -> Table:
        """Each pair's `count`, and its `observed` and `predicted` probability given the input."""
        sums = self._sums
        typed = {
            self._forms.inputs[row]: self._forms.input_texts[row]
            for row in self._forms.get_first_rows()
        }
        totals = sum_by_index(sums.input_indices, sums.counts, 0)[sums.input_indices]
        columns = {
            "input": [typed[sums.inputs[index]] for index in sums.input_indices],
            "output": self._deriver.codec.encode(sums.outputs),
            "count": sums.counts.tolist(),
            "observed": (sums.counts / totals).tolist(),
            "predicted": np.exp(sums.compute_log_probabilities(self.best.weights)).tolist(),
        }
        return Table(columns, formats=create_statistics_formats(columns))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot observed proportions against predicted probabilities, and return the axes.

        Each input's most probable outputs are included even if their count is 0. Without them, an
        input that occurs once would contribute only a proportion of 1.
        """
        sums, model = self._sums, self._deriver.model
        indices = sums.input_indices.tolist()
        # Both use the grammar's rounded weights, so that equal predictions share a point.
        with self._spec.translate_grammar_errors():
            best_outputs = model.find_best_outputs(sums.inputs, DEFAULT_ROW_COUNT)
            log_probabilities = model.compute_log_probabilities(
                [sums.inputs[index] for index in indices], sums.outputs
            )
        # Maps (input index, output) to (predicted probability, count).
        cells = {
            (index, output): (exp(log_probability), 0.0)
            for index, outputs in enumerate(best_outputs)
            for output, log_probability in outputs
        }
        values = zip(np.exp(log_probabilities), sums.counts, strict=True)
        cells.update(zip(zip(indices, sums.outputs, strict=True), values, strict=True))
        predicted, counts = np.array([*cells.values()]).T
        totals = sum_by_index(sums.input_indices, sums.counts, 0)[[index for index, _ in cells]]
        return plot_proportions(predicted, counts, totals, ax)

    def tableaux(self, inputs: str | Iterable[str] | None = None) -> Table:
        """Draw the tableaux of `inputs` (None: all), with fitted weights and observed outputs."""
        names = StringList().convert(inputs, "inputs")
        forms, sums = self._forms, self._sums
        for name in names:
            if name not in forms.input_texts:
                raise create_unknown_name_error("input", name, dict.fromkeys(forms.input_texts))
        first_rows = {forms.inputs[row]: row for row in forms.get_first_rows()}
        outputs_by_row: dict[int, list[tuple[int, ...]]] = {}
        for input_index, output in zip(sums.input_indices, sums.outputs, strict=True):
            row = first_rows[sums.inputs[input_index]]
            if not names or forms.input_texts[row] in names:
                outputs_by_row.setdefault(row, []).append(output)
        return draw_derivations(self._deriver, forms, outputs_by_row, theory="maxent")

    @cached_property
    def _deriver(self) -> Deriver:
        """A deriver with the fitted weights."""
        return Deriver(evolve(self._spec, grammar=self.grammar), self._notation)


def _fit_hypothesis(
    deriver: Deriver, sums: PairSums, options: WeightOptions, aliases: Mapping[str, str]
) -> Hypothesis:
    spec, constraints = deriver.spec, deriver.model.constraints
    options.progress(f"fitting {get_spec_name(spec)}")
    likelihood = PairLikelihood(sums)
    with spec.translate_grammar_errors():
        declared_weights = [constraint.weight for constraint in constraints]
        space = create_weight_space(options, deriver.labels, aliases, declared_weights)
        best = likelihood.find_maximum(space, start_count=options.starts, seed=options.seed)
    totals = sum_by_index(sums.input_indices, sums.counts, 0)
    has_sample_size, notes = assess_frequencies(sums.counts, totals)
    if ambiguous_count := int((sums.alignment_counts > 1).sum()):
        notes += [
            f"For {format_count(ambiguous_count, 'pair')} with several {deriver.structure_noun}, "
            "`observed` is their mean under the fitted weights."
        ]
    return Hypothesis(
        name=get_spec_name(spec),
        constraints=deriver.labels,
        best=best,
        observed=likelihood.compute_totals(best.weights).observed,
        unit_sizes=totals,
        has_sample_size=has_sample_size,
        unit="input",
        data_description=(
            f"{sums.counts.sum():,.10g} observations of {format_count(len(sums.inputs), 'input')}."
        ),
        unfitted_statuses={
            k: HARD for k, constraint in enumerate(constraints) if constraint.weight == inf
        },
        spans=[spec.get_span(constraint) for constraint in constraints],
        notes=notes,
    )


def _create_joint_likelihood(first: PairSums, second: PairSums) -> PairLikelihood | None:
    """Return the likelihood with both specs' constraints, or None if their candidates differ."""
    left, right = first.model.grammar, second.model.grammar
    if (
        left.inventory.masks != right.inventory.masks
        or left.inventory.segments != right.inventory.segments
        or left.templates != right.templates
        or left.insertions != right.insertions
    ):
        return None
    joint_grammar = evolve(
        left,
        constraints=left.constraints + right.constraints,
        faithfulness=left.faithfulness + right.faithfulness,
        structural=left.structural + right.structural,
    )
    model = Alternations(joint_grammar)
    joint_counts, *counts = (
        m.count_candidates(first.inputs) for m in (model, first.model, second.model)
    )
    if not np.allclose(counts, joint_counts, rtol=1e-11, atol=0):
        return None
    sizes = [
        len(getattr(grammar, group))
        for group in ("constraints", "faithfulness", "structural")
        for grammar in (left, right)
    ]
    groups = np.split(np.arange(len(model.constraints)), np.cumsum(sizes[:-1]))
    return PairLikelihood(first.with_model(model), order=np.concatenate(groups[::2] + groups[1::2]))
