"""The results of `phon fit`: a row for each weight, a summary, and a model comparison."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from math import inf, log
from typing import Any

import numpy as np
from attrs import field, frozen

from phonlang.dsl.diagnostics import create_error, report_warning
from phonlang.dsl.source import NO_SPAN, Span
from phonlang.fitting.options import WeightOptions
from phonlang.fitting.weight_tables import read_constraint_values
from phonlang.grammar.arrays import Floats
from phonlang.grammar.folds import assign_folds
from phonlang.grammar.loglinear.comparison import (
    compare_nested_models,
    compute_held_out_log_likelihoods,
    compute_paired_difference,
)
from phonlang.grammar.loglinear.fitting import Maximum, WeightSpace
from phonlang.grammar.loglinear.inference import WeightInference, compute_weight_inferences
from phonlang.grammar.loglinear.likelihood import LogLikelihood
from phonlang.grammar.wording import format_count, format_list
from phonlang.output.column_formats import create_statistics_formats, format_p_value
from phonlang.output.table import Table

DEFAULT_FOLD_COUNT = 10
HARD = "hard"
IN_BASELINE = "in the baseline"
_COLUMNS = (
    "constraint",
    "weight",
    "low",
    "high",
    "observed",
    "expected",
    "statistic",
    "p",
    "status",
)


def create_weight_space(
    options: WeightOptions,
    names: Sequence[str],
    aliases: Mapping[str, str],
    declared_weights: Sequence[float | None] = (),
) -> WeightSpace:
    """Return the bounds and priors of the weights of the constraints `names`.

    `aliases` maps each name that a prior may use, for either analysis, to the constraint's own.
    A weight that is negative in `declared_weights` has no lower bound.
    """
    lower = np.full(len(names), -inf if options.negative else 0.0)
    for index, weight in enumerate(declared_weights):
        if weight is not None and weight < 0:
            lower[index] = -inf
    default_prior = [options.mu or 0.0, inf if options.sigma is None else options.sigma]
    priors = {}
    if options.prior is not None:
        has_rewards = bool((lower < 0).any())
        priors = read_constraint_values(options.prior, ["mu", "sigma"], aliases, has_rewards)
    means, sigmas = np.array([priors.get(name, default_prior) for name in names]).reshape(-1, 2).T
    for name, sigma in zip(names, sigmas, strict=True):
        if sigma < 1e-6:
            title = f"the `sigma` of `{name}` must be at least 0.000001, got {sigma:g}"
            raise create_error("invalid-option", title)
    return WeightSpace(lower, np.full(len(names), inf), means, sigmas**-2.0)


@frozen(eq=False)
class Hypothesis:
    """Named constraints at their fitted weights, with the `observed` violations of each.

    `unit_sizes` is the observation count of each `unit`, and `data_description` describes the
    observations. `unfitted_statuses` maps the index of each unfitted constraint to its status.
    `extra_parameter_count` is the number of parameters fitted outside the likelihood. Without
    `has_sample_size`, the data are proportions, which support no interval or test.
    """

    name: str
    constraints: Sequence[str]
    best: Maximum
    observed: Floats
    unit_sizes: Floats
    unit: str
    data_description: str
    unfitted_statuses: Mapping[int, str] = field(factory=dict)
    extra_parameter_count: float = 0
    spans: Sequence[Span] = ()
    notes: Sequence[str] = ()
    has_sample_size: bool = True

    def summarize_fit(self) -> dict[str, Any]:
        parameters = self.best.parameter_count + self.extra_parameter_count
        log_likelihood = self.best.log_likelihood
        observations = float(self.unit_sizes.sum())
        summary = {
            "analysis": self.name,
            "n": observations,
            "parameters": parameters,
            "loglik": log_likelihood,
            "aic": 2 * parameters - 2 * log_likelihood,
            "bic": parameters * log(observations) - 2 * log_likelihood,
        }
        if search := self.best.search:
            summary |= {"starts": search.start_count, "best_starts": search.best_count}
        return summary


def _create_rounded_table(columns: Mapping[str, Sequence[Any]], notes: Sequence[str] = ()) -> Table:
    return Table(columns, notes, formats=create_statistics_formats(columns))


def assess_frequencies(frequencies: Floats, input_totals: Floats) -> tuple[bool, list[str]]:
    """Return whether `frequencies` are counts and not proportions, and a note if it is unclear."""
    totals = input_totals[input_totals > 0]
    has_fractions = bool((frequencies % 1).any())
    # The tolerance allows for rounding.
    if has_fractions and any(np.allclose(totals, total, rtol=0.03) for total in (1, 100)):
        return False, []
    if has_fractions or (len(input_totals) > 1 and (totals == 100).all()):
        return True, [
            "The intervals and tests assume that the frequencies are counts, not proportions or "
            "percentages."
        ]
    return True, []


class Fitted(Table):
    """Fitted weights, with a row for each constraint.

    The column `expected` is the constraint's violation count in a fit without it. `summary` has a
    row for each analysis, and `comparison` one for each test between `analysis` and `alternative`.
    `joint` returns the likelihood with the constraints of both, or None if they cannot be nested.
    """

    def __init__(
        self,
        analysis: Hypothesis,
        options: WeightOptions,
        alternative: Hypothesis | None = None,
        joint: Callable[[], LogLikelihood | None] = lambda: None,
    ) -> None:
        names, progress = analysis.constraints, options.progress
        self.best, inferences = compute_weight_inferences(
            analysis.best, lambda k: progress(f"testing {names[k]}")
        )
        rows = [_create_row(analysis, index, inferences.get(index)) for index in range(len(names))]
        analyses = [analysis, alternative] if alternative else [analysis]
        summaries = [hypothesis.summarize_fit() for hypothesis in analyses]
        held_out = []
        if alternative or options.folds:
            held_out = [_cross_validate(hypothesis, options) for hypothesis in analyses]
            for summary, scores in zip(summaries, held_out, strict=True):
                summary["heldout"] = float(scores.sum())
        self.summary = _create_rounded_table(
            {name: [s.get(name) for s in summaries] for summary in summaries for name in summary}
        )
        self.log_likelihood: float = summaries[0]["loglik"]
        self.aic: float = summaries[0]["aic"]
        self.bic: float = summaries[0]["bic"]
        self.comparison = _compare_analyses(analyses, held_out, joint() if alternative else None)
        notes = ["", analysis.data_description]
        for hypothesis, summary in zip(analyses, summaries, strict=True):
            notes += _format_summary(hypothesis, summary, options, show_name=bool(alternative))
        notes += [*self.comparison.notes, *analysis.notes, *_describe_methods(analysis, inferences)]
        columns = Table.from_rows(_COLUMNS, rows).columns
        super().__init__(columns, notes, formats=create_statistics_formats(columns))
        _warn_of_undetermined_weights(analysis, inferences)

    @property
    def weights(self) -> dict[str, float]:
        return {row["constraint"]: row["weight"] for row in self if row["weight"] is not None}


def _create_row(analysis: Hypothesis, index: int, inference: WeightInference | None) -> list[Any]:
    name, observed = analysis.constraints[index], float(analysis.observed[index])
    if inference is None:
        status = analysis.unfitted_statuses[index]
        weight = inf if status == HARD else None
        cells = {"constraint": name, "weight": weight, "observed": observed, "status": status}
        return [cells.get(column) for column in _COLUMNS]
    expected = (
        None if inference.wald or not inference.test else observed + inference.excess_violations
    )
    flags = {"unbounded": inference.unbounded, "unidentified": inference.unidentified}
    status = ", ".join(flag for flag, is_set in flags.items() if is_set)
    test = inference.test
    if not (test and analysis.has_sample_size):
        return [name, inference.weight, None, None, observed, expected, None, None, status]
    return [
        name,
        inference.weight,
        inference.low,
        inference.high,
        observed,
        expected,
        test.statistic,
        test.p,
        status,
    ]


def _get_fold_count(analysis: Hypothesis, options: WeightOptions) -> int:
    return min(options.folds or DEFAULT_FOLD_COUNT, int(np.count_nonzero(analysis.unit_sizes)))


def _cross_validate(analysis: Hypothesis, options: WeightOptions) -> Floats:
    """Return the cross-validated log-likelihood of each unit that has observations."""
    has_data = analysis.unit_sizes > 0
    fold_count = _get_fold_count(analysis, options)
    if fold_count < 2:
        raise create_error(
            "too-few-words",
            f"cross-validation requires data for at least 2 {analysis.unit}s, got {fold_count}",
        )
    folds = np.full(len(has_data), -1, np.intp)
    folds[has_data] = assign_folds(int(has_data.sum()), fold_count, options.seed)

    def report_fold(index: int) -> None:
        options.progress(f"cross-validating {analysis.name}: fold {index + 1} of {fold_count}")

    return compute_held_out_log_likelihoods(analysis.best, folds, report_fold)[has_data]


def _format_summary(
    analysis: Hypothesis, summary: Mapping[str, Any], options: WeightOptions, show_name: bool
) -> Iterator[str]:
    label = f"{analysis.name}: " if show_name else ""
    parameters = format_count(round(summary["parameters"]), "parameter")
    criteria = f"AIC {summary['aic']:.2f}, BIC {summary['bic']:.2f}"
    yield f"{label}log-likelihood {round(summary['loglik'], 4) + 0.0:.4f}, {parameters}, {criteria}"
    if search := analysis.best.search:
        verdict = "no model can exceed it" if search.is_global else "a higher maximum may exist"
        if search.best_count <= 2 and not search.is_global:
            verdict += ", so try more with `--starts`"
        starts = f"{search.best_count:,} of {search.start_count:,}"
        yield f"{label}starts that reached this value: {starts}; {verdict}"
    if "heldout" in summary:
        folds = f"{_get_fold_count(analysis, options)} folds of {analysis.unit}s"
        yield f"{label}held-out log-likelihood {summary['heldout']:.2f}, over {folds}"


def _compare_analyses(
    analyses: Sequence[Hypothesis], held_out: Sequence[Floats], joint: LogLikelihood | None
) -> Table:
    """Compare two analyses by cross-validation and, if they are nested, by likelihood ratio.

    The table is empty if there is only one analysis.
    """
    columns = ("test", "favours", "value", "low", "high", "df", "p")
    if len(analyses) < 2:
        return _create_rounded_table({name: [] for name in columns})
    first, second = names = [analysis.name for analysis in analyses]
    rows: list[Sequence[Any]] = []
    if any(analysis.best.space.precision.any() for analysis in analyses):
        note = "With a prior, there is no likelihood-ratio test between the analyses."
    elif not analyses[0].has_sample_size:
        note = "Without counts, there is no likelihood-ratio test between the analyses."
    elif joint is None:
        note = (
            "The analyses differ in more than weighted constraints, so there is no "
            "likelihood-ratio test."
        )
    elif not (nested := compare_nested_models((analyses[0].best, analyses[1].best), joint)):
        note = "Neither analysis is nested in the other, so there is no likelihood-ratio test."
    else:
        larger, smaller = names[nested.larger_index], names[1 - nested.larger_index]
        favoured = larger if nested.p < 0.05 else None
        rows.append(
            ("likelihood ratio", favoured, nested.statistic, None, None, nested.df, nested.p)
        )
        # A smaller p is formatted as an inequality.
        equals = "= " if nested.p > 1e-300 else ""
        note = (
            f"{smaller} is nested in {larger}: likelihood-ratio statistic {nested.statistic:.2f} "
            f"on {nested.df} df, p {equals}{format_p_value(nested.p)}."
        )
    difference, low, high = compute_paired_difference(*held_out)
    # Two notations for one analysis differ by rounding error, which the margin ignores.
    if low > 0.005:
        favoured = first
    elif high < -0.005:
        favoured = second
    else:
        favoured = None
    rows.append(("cross-validation", favoured, difference, low, high, None, None))
    verdict = (
        f"The held-out log-likelihood of {first} minus that of {second} is {difference:.2f} "
        f"(95% interval {low:.2f} to {high:.2f}), "
        f"which favours {favoured or 'neither'}."
    )
    return _create_rounded_table(Table.from_rows(columns, rows).columns, [note, verdict])


def _describe_methods(
    analysis: Hypothesis, inferences: Mapping[int, WeightInference]
) -> Iterator[str]:
    if not analysis.has_sample_size:
        yield "The frequencies are proportions or percentages; intervals and tests need counts."
        return
    if not all(inference.test for inference in inferences.values()):
        reason = "the data are too large to repeat the search for each weight"
        if not analysis.best.likelihood.is_expensive:
            reason = "some weights are infinite; `--sigma` makes them finite"
        yield (
            "Intervals and tests are omitted, because the likelihood can have several maxima and "
            f"{reason}."
        )
        return
    if analysis.best.space.precision.any():
        yield "The weights, intervals and tests include the prior; the log-likelihood does not."
    conditional_names = [
        analysis.constraints[index]
        for index, inference in inferences.items()
        if inference.test and inference.test.conditional
    ]
    if conditional_names:
        yield (
            f"p is adjusted upwards for {format_list(conditional_names, 8)}, because other weights "
            "are held at 0 in the fit without that constraint."
        )
    if wald_count := sum(inference.wald for inference in inferences.values()):
        yield (
            "Because the sample is large, Wald intervals and tests are used for "
            f"{format_count(wald_count, 'weight')}."
        )


def _warn_of_undetermined_weights(
    analysis: Hypothesis, inferences: Mapping[int, WeightInference]
) -> None:
    has_intervals = all(inference.test for inference in inferences.values())
    suggestion = "report the finite limit of its interval, or add" if has_intervals else "add"
    warnings = [
        (
            [index for index, inference in inferences.items() if inference.unbounded],
            "unbounded: the maximum-likelihood weight of {} is infinite",
            "the weight shown is only large enough to reproduce the data; "
            f"{suggestion} a prior with `--sigma`",
        ),
        (
            [index for index, inference in inferences.items() if inference.unidentified],
            "unidentified: other weights for {} make the same predictions",
            "the predictions are valid; to identify the weights, add data or a prior, or remove "
            "a constraint",
        ),
        (
            [
                index
                for index, status in analysis.unfitted_statuses.items()
                if status == IN_BASELINE
            ],
            "in the baseline: the baseline already expresses {}, so it cannot be tested",
            "compare the observed count with those of similar patterns, or narrow the constraint",
        ),
    ]
    for indices, title, hint in warnings:
        if indices:
            names = format_list((f"`{analysis.constraints[index]}`" for index in indices), 30)
            span = analysis.spans[indices[0]] if analysis.spans else NO_SPAN
            report_warning("undetermined-weight", title.format(names), span, hint)
