"""The tableau of an input: its best candidates, user-specified outputs, and a remainder row."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import exp, inf
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve

from phonlang.alternations.aligned_morphemes import check_aligned_morphemes
from phonlang.alternations.deriving import Deriver, warn_of_no_candidates
from phonlang.alternations.foot_parses import FootParse, analyze_foot_parse, read_foot_parse
from phonlang.alternations.options import DeriveOptions
from phonlang.alternations.reader import Forms, read_forms
from phonlang.dsl.diagnostics import PhonError, collect_diagnostics, create_error, report_diagnostic
from phonlang.grammar.alternations.faithfulness import UnderlyingForm
from phonlang.grammar.alternations.optimality import CandidateAnalysis
from phonlang.grammar.arrays import Floats
from phonlang.grammar.words import Words
from phonlang.options.value_types import Integer
from phonlang.output.table import Table, make_unique_name
from phonlang.output.tableau import HAND, MAX_ROWS, REMAINDER_LABEL, Tableau
from phonlang.specs.spec import Spec
from phonlang.words.options import ReaderOptions

DEFAULT_ROW_COUNT = 5
MAX_TABLEAUX = 1_000
_TOTAL_COLUMNS = {
    "maxent": ["penalty", "exp(-penalty)", "other ways", "probability"],
    "hg": ["penalty"],
    "ot": [],
}
_OTHER_ALIGNMENTS_KEY = "exp(-penalty), summed over the other {} that give the same output"

type Outputs = list[tuple[int, ...]]
type Totals = Sequence[float | None]


class _Candidates(NamedTuple):
    """The rows of one input's tableau. An output is shown by its best alignment.

    `totals` follow `_TOTAL_COLUMNS`, and `remainder` has those of the unlisted candidates.
    """

    analyses: list[CandidateAnalysis]
    totals: Sequence[Totals]
    costs: Floats | None = None
    remainder: Totals | None = None


def derive_tableaux(spec: Spec, options: DeriveOptions) -> Table:
    """Return a table that is displayed as one tableau for each distinct input."""
    row_count = Integer(1, MAX_ROWS).convert(options.n or DEFAULT_ROW_COUNT, "n")
    deriver = Deriver(spec, options.notation)
    deriver.warn_of_inactive_ident()
    if options.contenders and options.theory is None and not deriver.is_weighted:
        theory = "ot"
    else:
        theory = deriver.resolve_theory(options.theory)
    forms = read_forms(options.inputs, deriver.inventory, options, allows_pooling=True)
    check_aligned_morphemes(spec, forms)
    outputs, parses = collect_specified_outputs(deriver, forms, options, theory)
    outputs_by_row = {row: outputs[forms.inputs[row]] for row in forms.get_first_rows()}
    return draw_derivations(
        deriver,
        forms,
        outputs_by_row,
        theory=theory,
        row_count=row_count,
        contenders=options.contenders,
        parses=parses,
    )


def collect_specified_outputs(
    deriver: Deriver, forms: Forms, options: DeriveOptions, theory: str
) -> tuple[dict[UnderlyingForm, Outputs], list[FootParse]]:
    """Return, for each input, `options.candidates` and then its observed outputs in `forms`.

    Also return the candidates that have feet, except under MaxEnt, where a row sums over parses.
    """
    extra_outputs: Outputs = []
    parses = []
    if options.candidates:
        reader_options = ReaderOptions(notation=options.notation)
        with collect_diagnostics() as diagnostics:
            candidates = read_forms(options.candidates, deriver.inventory, reader_options)
        extra_outputs = [form.segments for form in candidates.inputs]
        for diagnostic in diagnostics:
            if diagnostic.code == "feet-ignored" and theory != "maxent":
                pairs = zip(candidates.input_texts, extra_outputs, strict=True)
                parses = [
                    read_foot_parse(deriver, text, output, reader_options)
                    for text, output in pairs
                    if "(" in text
                ]
            else:
                report_diagnostic(diagnostic)
    outputs = {form: list(extra_outputs) for form in forms.inputs}
    for form, output in zip(forms.inputs, forms.outputs or (), strict=False):
        outputs[form].append(output)
    return outputs, parses


def draw_derivations(
    deriver: Deriver,
    forms: Forms,
    outputs_by_row: Mapping[int, Outputs],
    *,
    theory: str,
    row_count: int = DEFAULT_ROW_COUNT,
    contenders: bool = False,
    parses: Sequence[FootParse] = (),
) -> Table:
    """Draw a tableau for each row of `forms` that is a key of `outputs_by_row`.

    It lists the best `row_count` outputs and those in `outputs_by_row`. With `contenders`, it lists
    the outputs that win under some ranking instead of the next best. Each of `parses` replaces one
    occurrence of its output in `outputs_by_row`.
    """
    if len(outputs_by_row) > MAX_TABLEAUX:
        title = f"{len(outputs_by_row):,} tableaux exceed the limit of {MAX_TABLEAUX:,}"
        hint = "give fewer inputs, or write the tableaux to a file with `phon export`"
        raise create_error("limit-exceeded", title, hint=hint)
    order = deriver.violable_indices
    if theory == "ot":
        order = [
            k for stratum in deriver.model.strata for k in stratum if k in deriver.violable_indices
        ]
    rows: list[Sequence[Any]] = []
    display_tableaux, empty_rows = [], []
    for row, specified_outputs in outputs_by_row.items():
        form, name = forms.inputs[row], forms.input_texts[row]
        row_parses = [parse for parse in parses if parse.output in specified_outputs]
        outputs = [*(Counter(specified_outputs) - Counter(parse.output for parse in row_parses))]
        with deriver.translate_grammar_errors(forms, [row]):
            contender_analyses = (
                deriver.model.find_contenders([form], row_count)[0] if contenders else None
            )
            if theory == "ot":
                candidates = _list_ranked_candidates(
                    deriver, form, row_count, outputs, contender_analyses
                )
            else:
                candidates = _list_weighted_candidates(
                    deriver, theory, form, row_count, outputs, contender_analyses
                )
            for parse in row_parses:
                candidates = _append_parse(deriver, theory, form, parse, candidates)
        tableau = _create_tableau(deriver, name, theory, order, candidates)
        display_tableaux.append(_explain_winners(tableau, bool(deriver.spec.grammar.ranking)))
        texts = deriver.encode_words(analysis.output for analysis in candidates.analyses)
        candidate_rows = zip(
            tableau.rows, texts, candidates.analyses, candidates.totals, strict=False
        )
        for (wins, structure, _), text, analysis, totals in candidate_rows:
            violations = [analysis.violations[k] for k in order]
            rows.append([name, text, structure, wins, *violations, *totals])
        if candidates.remainder is not None:
            blanks = [None] * len(order)
            rows.append([name, REMAINDER_LABEL, None, False, *blanks, *candidates.remainder])
        if not tableau.rows:
            empty_rows.append(row)
    warn_of_no_candidates(forms, empty_rows)
    names = ["input", "output", "parse", "wins"]
    if not deriver.has_structure:
        names.remove("parse")
        rows = [[*cells[:2], *cells[3:]] for cells in rows]
    for k in order:
        names.append(make_unique_name(deriver.labels[k], names + _TOTAL_COLUMNS[theory]))
    return Table(
        Table.from_rows(names + _TOTAL_COLUMNS[theory], rows).columns,
        display_tableaux=display_tableaux,
    )


def _append_parse(
    deriver: Deriver, theory: str, form: UnderlyingForm, parse: FootParse, candidates: _Candidates
) -> _Candidates:
    """Return `candidates` with a row for `parse` under "ot" or "hg", unless it has one."""
    analysis = analyze_foot_parse(deriver, form, parse, theory)
    analyses, totals, costs, remainder = candidates
    if analysis in analyses:
        return candidates
    penalties = [float(deriver.model.weights @ analysis.violations)] if theory == "hg" else []
    costs = None if costs is None else np.append(costs, penalties)
    return _Candidates([*analyses, analysis], [*totals, penalties], costs, remainder)


def _create_tableau(
    deriver: Deriver, name: str, theory: str, order: list[int], candidates: _Candidates
) -> Tableau:
    """Create one input's tableau. `order` has the indices of the constraints to show."""
    model, analyses = deriver.model, candidates.analyses
    violations = [[analysis.violations[k] for k in order] for analysis in analyses]
    totals, remainder = {}, []
    for index, heading in enumerate(_TOTAL_COLUMNS[theory]):
        values = [row[index] for row in candidates.totals]
        if heading != "other ways" or any(values):
            totals[heading] = list(map(_format_total, values))
            remainder_total = candidates.remainder[index] if candidates.remainder else None
            remainder.append(_format_total(remainder_total))
    strata = {k: rank for rank, stratum in enumerate(model.strata) for k in stratum}
    return Tableau(
        title=f"/{name.strip('/')}/",
        candidates=deriver.format_structures(analyses),
        constraints=[deriver.labels[k] for k in order],
        violations=np.array(violations, float).reshape(len(analyses), len(order)),
        strata=[strata[k] for k in order] if theory == "ot" else None,
        weights=[] if theory == "ot" else [f"{model.weights[k]:.6g}" for k in order],
        costs=candidates.costs,
        totals=totals,
        remainder=None if candidates.remainder is None else remainder,
        key=[("other ways", _OTHER_ALIGNMENTS_KEY.format(deriver.structure_noun))]
        if "other ways" in totals
        else [],
    )


def _explain_winners(tableau: Tableau, has_ranking: bool) -> Tableau:
    """Add a key to `tableau` if different rankings select its winners.

    If there is no ranking and every row wins, the marks distinguish nothing and are omitted.
    """
    winner_cells = {tuple(row.cells) for row in tableau.rows if row.is_winner}
    if tableau.strata is None or len(winner_cells) < 2:
        return tableau
    if has_ranking:
        return evolve(tableau, key=[(HAND, "wins under some order within the strata")])
    if all(row.is_winner for row in tableau.rows):
        key = [("No ranking", "each candidate wins under some ranking")]
        return evolve(tableau, key=key, has_marks=False)
    return evolve(tableau, key=[(HAND, "wins under some ranking")])


def _format_total(value: Any) -> str:
    return "" if value is None else f"{value:.4g}"


def _analyze_outputs(
    deriver: Deriver, form: UnderlyingForm, outputs: Outputs, by_ranking: bool
) -> tuple[list[CandidateAnalysis], list[float]]:
    """Return each output's best alignment and alignment count. Raise if one is unreachable."""
    if not outputs:
        return [], []
    analyses, alignment_counts = deriver.model.analyze_pairs(
        [form] * len(outputs), Words.from_sequences(outputs), by_ranking
    )
    if not alignment_counts.all():
        unreachable_outputs = [outputs[index] for index in np.flatnonzero(alignment_counts == 0)]
        raise PhonError(
            *(deriver.explain_unreachable_output(form, output) for output in unreachable_outputs)
        )
    return analyses, alignment_counts.tolist()


def _list_weighted_candidates(
    deriver: Deriver,
    theory: str,
    form: UnderlyingForm,
    row_count: int,
    extra_outputs: Outputs,
    contenders: list[CandidateAnalysis] | None,
) -> _Candidates:
    """Return the tableau rows of `form` under "maxent" or "hg", in order of increasing cost.

    They are the best `row_count` outputs, or the best and the `contenders`, plus `extra_outputs`.
    """
    model = deriver.model
    best_count = row_count if contenders is None else 1
    best = [output for output, _ in model.find_best_outputs([form], best_count)[0]]
    winners = []
    if theory == "hg":
        winners = [winner.output for winner in model.find_harmonic_winners([form], row_count)[0]]
    contender_outputs = [analysis.output for analysis in contenders or ()]
    outputs = list(dict.fromkeys([*winners, *best, *contender_outputs, *extra_outputs]))
    analyses, alignment_counts = _analyze_outputs(deriver, form, outputs, by_ranking=False)
    if not outputs:
        return _Candidates([], [])
    log_weights = model.compute_log_weights(
        [form] * len(outputs), Words.from_sequences(outputs)
    ).tolist()
    log_z = float(model.compute_log_z([form])[0])
    penalties = [float(model.weights @ entry.violations) for entry in analyses]
    remaining_mass = 1 - sum(exp(log_weight - log_z) for log_weight in log_weights)
    totals: list[Totals] = []
    remainder: Totals
    if theory == "hg":
        costs = sort_keys = np.array(penalties)
        totals, remainder = [[penalty] for penalty in penalties], [None]
    else:
        costs = -np.array(log_weights)
        sort_keys = costs.round(9)
        for penalty, log_weight, alignment_count in zip(
            penalties, log_weights, alignment_counts, strict=True
        ):
            other_mass = None
            if alignment_count > 1:
                total_mass = _compute_saturating_exp(log_weight)
                other_mass = max(total_mass - _compute_saturating_exp(-penalty), 0)
            totals.append(
                [penalty, _compute_saturating_exp(-penalty), other_mass, exp(log_weight - log_z)]
            )
        remainder = [None, remaining_mass * _compute_saturating_exp(log_z), None, remaining_mass]
    order = np.argsort(sort_keys, kind="stable")
    return _Candidates(
        [analyses[index] for index in order],
        [totals[index] for index in order],
        costs[order],
        remainder if remaining_mass > 1e-12 else None,
    )


def _compute_saturating_exp(value: float) -> float:
    return exp(value) if value < 700 else inf


def _list_ranked_candidates(
    deriver: Deriver,
    form: UnderlyingForm,
    row_count: int,
    extra_outputs: Outputs,
    alternatives: list[CandidateAnalysis] | None,
) -> _Candidates:
    """Return the tableau rows of `form` under the spec's ranking, winners first.

    The other rows are `extra_outputs` and `alternatives`, which default to the best losers, up to
    `row_count` rows with the winners.
    """
    model, get_sort_key = deriver.model, deriver.sum_violations_by_stratum
    winners = model.find_ranking_winners([form], row_count)[0]
    if alternatives is None:
        losers = [
            analysis
            for analysis in model.find_representative_contenders(form)
            if analysis not in winners
        ]
        alternatives = sorted(losers, key=get_sort_key)[: max(row_count - len(winners), 0)]
    included_outputs = {analysis.output for analysis in [*winners, *alternatives]}
    new_outputs = [
        output for output in dict.fromkeys(extra_outputs) if output not in included_outputs
    ]
    extra_analyses, _ = _analyze_outputs(deriver, form, new_outputs, by_ranking=True)
    analyses = list(
        dict.fromkeys([*winners, *sorted([*alternatives, *extra_analyses], key=get_sort_key)])
    )
    has_more = model.count_candidates([form])[0] > len(analyses)
    return _Candidates(analyses, [()] * len(analyses), remainder=() if has_more else None)
