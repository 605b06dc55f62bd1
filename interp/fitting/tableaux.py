"""MaxEnt weights for tableaux whose violations are given."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from attrs import evolve
lazy from matplotlib.axes import Axes

from phonlang.dsl.diagnostics import create_error, report_warning
from phonlang.fitting.options import WeightOptions
from phonlang.fitting.predictions import Predictions, predict
from phonlang.fitting.results import Fitted, Hypothesis, assess_frequencies, create_weight_space
from phonlang.fitting.tableau_reader import TableauSet, read_tableaux
from phonlang.fitting.theories import check_counts, report_unused_fixed_rankings
from phonlang.fitting.weight_tables import read_constraint_values
from phonlang.grammar.arrays import Floats, Ints
from phonlang.grammar.loglinear.choices import ChoiceLikelihood
from phonlang.grammar.loglinear.hidden import create_choice_likelihood
from phonlang.grammar.loglinear.restarts import search_maximum
from phonlang.grammar.wording import format_count, format_list
from phonlang.output.table import Table

type _RowKey = tuple[str, str, int]


class TableauFit(Fitted):
    """A row for each fitted weight, with predictions for these tableaux or for new ones."""

    def __init__(
        self, tableaux: TableauSet, options: WeightOptions, other: TableauSet | None
    ) -> None:
        check_counts(tableaux)
        report_unused_fixed_rankings(tableaux)
        self._tableaux = tableaux
        aliases = _get_aliases(tableaux)
        if other is None:
            super().__init__(_fit_hypothesis(tableaux, options, aliases), options)
            return
        other, has_same_rows = _align_rows(tableaux, other)
        aliases = _get_aliases(other) | aliases

        def create_joint_likelihood() -> ChoiceLikelihood | None:
            if not has_same_rows:
                return None
            violations = np.hstack([tableaux.choices.violations, other.choices.violations])
            return ChoiceLikelihood(evolve(tableaux.choices, violations=violations))

        first, second = (
            _fit_hypothesis(tableau_set, options, aliases) for tableau_set in (tableaux, other)
        )
        super().__init__(first, options, second, create_joint_likelihood)

    @cached_property
    def predictions(self) -> Predictions:
        return predict(self._tableaux, self.best.weights)

    @property
    def structures(self) -> Table:
        """The probability of each hidden structure; see `Predictions.structures`."""
        return self.predictions.structures

    def tableaux(self, inputs: str | Iterable[str] | None = None) -> Table:
        """Draw the tableaux of `inputs` (None: all), with weights, harmonies and probabilities."""
        return self.predictions.tableaux(inputs)

    def plot(self, ax: Axes | None = None) -> Axes:
        return self.predictions.plot(ax)

    def apply(self, tableaux: Any, temperature: float | str = 1.0) -> Predictions:
        """Return the predictions for new `tableaux`. `temperature` is a number, or "fit"."""
        target = read_tableaux(tableaux)
        aliases = _get_aliases(self._tableaux)
        weights = self.weights
        names = zip(target.constraints, target.abbreviations, strict=True)
        fitted_names = {full: aliases.get(full) or aliases.get(short) for full, short in names}
        if unused := [name for name in weights if name not in fitted_names.values()]:
            title = (
                f"`{target.name}` has no column for {format_list(f'`{name}`' for name in unused)}"
            )
            report_warning(
                "missing-constraint-column",
                title,
                hint="its candidates are treated as not violating those constraints",
            )
        matched_weights = {
            full: weights[name] for full, name in fitted_names.items() if name is not None
        }
        return predict(target, read_weights(target, matched_weights, negative=True), temperature)


def read_weights(tableaux: TableauSet, source: Any, negative: bool) -> Floats:
    """Read a weight for each constraint of `tableaux`, in order.

    `source` is a mapping, or a file or data frame with the columns `constraint` and `weight`.
    """
    weights = read_constraint_values(source, ["weight"], _get_aliases(tableaux), negative)
    if missing := [f"`{name}`" for name in tableaux.constraints if name not in weights]:
        raise create_error(
            "missing-weight",
            f"missing weight for {format_list(missing)} in `{tableaux.name}`",
        )
    return np.array([weights[name][0] for name in tableaux.constraints])


def _get_aliases(tableaux: TableauSet) -> dict[str, str]:
    """Map each constraint's name, and its abbreviation if that is unique, to its name."""
    counts = Counter(tableaux.abbreviations)
    pairs = zip(tableaux.abbreviations, tableaux.constraints, strict=True)
    by_abbreviation = {short: full for short, full in pairs if counts[short] == 1}
    return by_abbreviation | {name: name for name in tableaux.constraints}


def _fit_hypothesis(
    tableaux: TableauSet, options: WeightOptions, aliases: Mapping[str, str]
) -> Hypothesis:
    choices = tableaux.choices
    # Numbered by name, so that the folds do not depend on the order of the rows.
    unit_indices = {name: index for index, name in enumerate(sorted(set(tableaux.inputs)))}
    units = np.array([unit_indices[name] for name in tableaux.inputs], np.intp)
    options.progress(f"fitting {tableaux.name}")
    likelihood = create_choice_likelihood(choices, units)
    space = create_weight_space(options, tableaux.constraints, aliases)
    best = search_maximum(likelihood, space, options.starts, options.seed)
    totals = choices.sum_by_input(choices.counts)
    sizes = np.asarray(np.bincount(units, totals), float)
    noun = "observation" if totals.sum() == 1 else "observations"
    description = f"{totals.sum():,.12g} {noun}"
    description += f" of {format_count(int(np.count_nonzero(sizes)), 'input')}."
    has_sample_size, notes = assess_frequencies(choices.counts, totals)
    if not likelihood.is_concave:
        notes.append("`observed` is the mean over each form's structures under the fitted weights.")
    observed = likelihood.compute_observed_violations(best.weights)
    return Hypothesis(
        name=tableaux.name,
        constraints=tableaux.constraints,
        best=best,
        observed=observed,
        unit_sizes=sizes,
        has_sample_size=has_sample_size,
        unit="input",
        data_description=description,
        notes=notes,
    )


def _index_rows(tableaux: TableauSet, rows: Ints, names: Sequence[str]) -> dict[_RowKey, int]:
    """Map the input, name and occurrence number of each of `rows` to the row."""
    occurrences: Counter[tuple[str, str]] = Counter()
    indices = {}
    for row, input_index in zip(rows.tolist(), tableaux.choices.input_indices[rows], strict=True):
        pair = tableaux.inputs[input_index], names[row]
        indices[*pair, occurrences[pair]] = row
        occurrences[pair] += 1
    return indices


def _align_rows(tableaux: TableauSet, other: TableauSet) -> tuple[TableauSet, bool]:
    """Return `other`, and whether it has the same rows as `tableaux`; if so, in the same order.

    Only hidden structures may differ. Raise `PhonError` if the overt candidates or their counts
    do, since the likelihoods are then incomparable.
    """
    rows, other_rows = (
        _index_rows(source, source.choices.get_form_starts(), source.candidates)
        for source in (tableaux, other)
    )
    hint = "both analyses must have the same inputs, candidates and frequencies"
    if unshared_keys := rows.keys() ^ other_rows.keys():
        name, form, _ = min(unshared_keys)
        raise create_error(
            "incomparable-analyses",
            f"only one of the analyses has the candidate `{form}` of `{name}`",
            hint=hint,
        )
    order = [other_rows[key] for key in rows]
    counts = tableaux.choices.counts[list(rows.values())]
    has_same_count = np.isclose(other.choices.counts[order], counts)
    if not has_same_count.all():
        name, form, _ = list(rows)[int(np.argmin(has_same_count))]
        raise create_error(
            "incomparable-analyses",
            f"the analyses differ in the frequency of `{form}` for `{name}`",
            hint=hint,
        )
    if other.name == tableaux.name:
        other = evolve(other, name=other.name + "′")
    if tableaux.structures or other.structures:
        rows, other_rows = map(_index_structures, (tableaux, other))
        if rows.keys() != other_rows.keys():
            return other, False
        order = [other_rows[key] for key in rows]
    aligned = evolve(
        other,
        inputs=tableaux.inputs,
        candidates=tableaux.candidates,
        structures=tableaux.structures,
        choices=evolve(tableaux.choices, violations=other.choices.violations[order]),
    )
    return aligned, True


def _index_structures(tableaux: TableauSet) -> dict[_RowKey, int]:
    pairs = zip(tableaux.candidates, tableaux.structures or tableaux.candidates, strict=True)
    return _index_rows(tableaux, np.arange(len(tableaux.candidates)), list(map(" ".join, pairs)))
