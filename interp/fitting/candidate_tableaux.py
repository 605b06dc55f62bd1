"""Tableaux whose candidates and violations are found from a spec, for ranking and for export."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from attrs import evolve

from phonlang.alternations.deriving import Deriver, warn_of_no_candidates
from phonlang.alternations.pairs import aggregate_pairs, prepare_pairs
from phonlang.alternations.reader import Forms, read_expect_pairs, read_forms
from phonlang.dsl.diagnostics import (
    PhonError,
    create_error,
    report_note,
    report_warning,
)
from phonlang.fitting.tableau_reader import TableauSet
from phonlang.fitting.theories import check_counts
from phonlang.grammar.alternations.faithfulness import UnderlyingForm
from phonlang.grammar.alternations.likelihood import PairLikelihood
from phonlang.grammar.alternations.mapping import MAX_ENUMERATED_CANDIDATES
from phonlang.grammar.alternations.optimality import CandidateAnalysis
from phonlang.grammar.arrays import Floats, sum_by_index
from phonlang.grammar.errors import LimitError, WordError
from phonlang.grammar.loglinear.choices import Choices
from phonlang.grammar.loglinear.fitting import WeightSpace
from phonlang.grammar.ranking.demotion import stratify_constraints
from phonlang.grammar.ranking.parses import ParseSearch
from phonlang.grammar.words import Words
from phonlang.specs.spec import Spec
from phonlang.words.codec import WordCodec
from phonlang.words.options import ReaderOptions, WordInput

MAX_CANDIDATES = 2_000_000
MAX_DEMOTION_ITERATIONS = 200
_CONTENDERS_NOTE = (
    "each tableau lists only the observed outputs and the candidates that win under some ranking"
)


def read_forms_or_expect_lines(
    spec: Spec, source: WordInput | None, options: ReaderOptions
) -> Forms:
    """Read the forms of `source`, or the pairs of the spec's `expect` lines if it is None."""
    if source is not None:
        return read_forms(source, spec.grammar.inventory, options, earlier=spec.earlier_inventories)
    if not (words := spec.list_expect_pair_words()):
        hint = "give a table with the columns `input` and `output`, or add `expect bad -> bat`"
        raise create_error("missing-input", "there are no inputs", hint=hint)
    inventory = spec.grammar.inventory
    forms = read_expect_pairs(words, inventory, spec.earlier_inventories)
    if spec.previous_level:
        return forms
    codec = WordCodec(inventory, options.notation, distinct=True)
    if not codec.script.orthography and codec.script.notation in (None, "ipa"):
        return forms
    # The lines name segments, which this notation would read as other words.
    encoded = codec.encode(Words.from_sequences(form.segments for form in forms.inputs))
    names = [
        f"[{typed}]" if form.boundaries else text
        for form, typed, text in zip(forms.inputs, forms.input_texts, encoded, strict=True)
    ]
    return evolve(forms, input_texts=names)


def build_ranking_tableaux(
    spec: Spec, source: WordInput | None, options: ReaderOptions
) -> TableauSet:
    """Build a tableau of contenders and observed outputs for each input of `source`."""
    return _build_contender_tableaux(*_read_ranking_pairs(spec, source, options))


def build_demotion_tableaux(
    spec: Spec, source: WordInput | None, options: ReaderOptions
) -> tuple[TableauSet, PhonError | None]:
    """Build tableaux that determine a ranking: of all contenders, or else of generated losers.

    Also return the error for the limit that the contenders exceed, or None if all are listed.
    """
    deriver, forms = _read_ranking_pairs(spec, source, options)
    try:
        return _build_contender_tableaux(deriver, forms), None
    except PhonError as error:
        if error.code != "limit-exceeded":
            raise
        limit_error = error
    tableaux = _generate_losers(deriver, forms)
    title = (
        "there are too many contenders to list, so each tableau has only the observed outputs and "
        "the losers that error-driven demotion generates"
    )
    hint = "the ranking is checked against all candidates"
    report_note("generated-losers", title, hint=hint)
    return tableaux, limit_error


def _read_ranking_pairs(
    spec: Spec, source: WordInput | None, options: ReaderOptions
) -> tuple[Deriver, Forms]:
    deriver = Deriver(spec, options.notation)
    forms = read_forms_or_expect_lines(spec, source, options)
    return deriver, prepare_pairs([deriver], forms, options.skip_unknown, "ot")


def _build_contender_tableaux(deriver: Deriver, forms: Forms) -> TableauSet:
    tableaux = _build_tableaux(deriver, forms, complete=False)
    hint = (
        "other candidates can win under weighted constraints; `phon derive` and `phon fit` sum "
        "over all candidates"
    )
    report_note("contenders-only", _CONTENDERS_NOTE, hint=hint)
    return tableaux


def _generate_losers(deriver: Deriver, forms: Forms) -> TableauSet:
    """Build tableaux by error-driven demotion: rank, add the ranking's winners, and repeat.

    The result is inconsistent, or its strata select the observed outputs among all candidates.
    """
    model, violable = deriver.model, deriver.violable_indices
    first_rows = forms.get_first_rows()
    inputs = [forms.inputs[row] for row in first_rows]
    with deriver.translate_grammar_errors(forms, first_rows):
        initial_lists = model.find_rotation_winners(inputs, [violable])
    warn_of_no_candidates(
        forms, [row for row, winners in zip(first_rows, initial_lists, strict=True) if not winners]
    )
    candidates = dict(zip(inputs, initial_lists, strict=True))
    if forms.outputs is not None:
        with deriver.translate_grammar_errors(forms):
            parse_lists = model.find_contending_parses(forms.inputs, forms.outputs)
        _add_candidates(candidates, forms.inputs, parse_lists)
    for _ in range(MAX_DEMOTION_ITERATIONS):
        tableaux = _assemble_tableaux(deriver, forms, candidates, complete=False)
        check_counts(tableaux)
        with deriver.translate_grammar_errors(forms, first_rows):
            result = stratify_constraints(tableaux.choices)
            if len(result.conflict):
                return tableaux
            strata = [
                [violable[column] for column in np.flatnonzero(result.strata == level)]
                for level in range(result.strata.max() + 1)
            ]
            winner_lists = model.find_rotation_winners(inputs, strata)
        if not _add_candidates(candidates, inputs, winner_lists):
            return tableaux
    title = f"error-driven demotion exceeds the limit of {MAX_DEMOTION_ITERATIONS:,} iterations"
    raise create_error("limit-exceeded", title, hint="remove some constraints, or make some hard")


def _add_candidates(
    candidates: dict[UnderlyingForm, list[CandidateAnalysis]],
    inputs: Sequence[UnderlyingForm],
    analysis_lists: Sequence[list[CandidateAnalysis]],
) -> bool:
    """Append each input's new analyses to `candidates`, and return whether there were any."""
    has_new_analysis = False
    for form, analyses in zip(inputs, analysis_lists, strict=True):
        existing_analyses = set(candidates[form])
        new_analyses = [analysis for analysis in analyses if analysis not in existing_analyses]
        candidates[form] += new_analyses
        has_new_analysis |= bool(new_analyses)
    return has_new_analysis


def build_export_tableaux(
    spec: Spec, source: WordInput | None, complete: bool, options: ReaderOptions
) -> TableauSet:
    """Build a tableau for each input, with all candidates if `complete`, else the contenders."""
    deriver = Deriver(spec, options.notation)
    forms = read_forms_or_expect_lines(spec, source, options)
    forms = prepare_pairs([deriver], forms, options.skip_unknown, "maxent" if complete else "ot")
    tableaux = _build_tableaux(deriver, forms, complete)
    if not complete:
        tableaux = evolve(tableaux, choices=_select_alignments(tableaux.choices))
        hint = (
            "for a MaxEnt analysis, in which every candidate has a probability, add "
            "`--all-candidates`"
        )
        report_note("contenders-only", _CONTENDERS_NOTE, hint=hint)
    return tableaux


class _ObservedOutput(NamedTuple):
    """An observed output: its first table row, total count, and listed alignments (best first)."""

    row: int
    total_count: float
    alignments: list[CandidateAnalysis]


def _build_tableaux(deriver: Deriver, forms: Forms, complete: bool) -> TableauSet:
    """Build a tableau for each input, with all candidates if `complete`, else the contenders."""
    deriver.warn_of_inactive_ident()
    model, violable = deriver.model, deriver.violable_indices
    first_rows = forms.get_first_rows()
    if not violable:
        raise create_error("no-constraints", "a tableau needs a constraint that is not hard")
    inputs = [forms.inputs[row] for row in first_rows]
    with deriver.translate_grammar_errors(forms, first_rows):
        if complete:
            _check_candidate_counts(model.count_candidates(inputs))
        candidate_lists = (
            model.list_candidates(inputs) if complete else model.find_contenders(inputs)
        )
    candidates = dict(zip(inputs, candidate_lists, strict=True))
    warn_of_no_candidates(forms, [row for row in first_rows if not candidates[forms.inputs[row]]])
    return _assemble_tableaux(deriver, forms, candidates, complete)


def _assemble_tableaux(
    deriver: Deriver,
    forms: Forms,
    candidates: dict[UnderlyingForm, list[CandidateAnalysis]],
    complete: bool,
) -> TableauSet:
    """Build the tableaux of `candidates`, whose lists are extended with the observed outputs.

    Hard constraints have no column, since no candidate violates one. Unless `complete`, the lists
    are sorted in place, and the alignments of an output are grouped as one overt form.
    """
    model, violable = deriver.model, deriver.violable_indices
    first_rows = forms.get_first_rows()
    candidate_lists = [candidates[forms.inputs[row]] for row in first_rows]
    observed = _collect_observed_outputs(deriver, forms, candidates)
    if not complete:
        best_analyses = {(forms.inputs[entry.row], entry.alignments[0]) for entry in observed}
        for form, analyses in candidates.items():
            positions = {entry.output: index for index, entry in [*enumerate(analyses)][::-1]}
            analyses.sort(key=lambda a: (positions[a.output], (form, a) not in best_analyses))
    row_indices: dict[tuple[UnderlyingForm, CandidateAnalysis], int] = {}
    names, starts, form_starts = [], [], []
    rows: list[tuple[int, ...]] = []
    for row, analyses in zip(first_rows, candidate_lists, strict=True):
        if not analyses:
            continue
        names.append(forms.input_texts[row])
        starts.append(len(rows))
        for index, analysis in enumerate(analyses):
            if not index or analysis.output != analyses[index - 1].output:
                form_starts.append(len(rows))
            row_indices.setdefault((forms.inputs[row], analysis), len(rows))
            rows.append(analysis.violations)
    if not rows:
        raise create_error("no-candidates", "no input has a candidate")
    violations = np.array(rows, float)[:, violable]
    alignment_rows = [
        [row_indices[forms.inputs[entry.row], analysis] for analysis in entry.alignments]
        for entry in observed
    ]
    choices = Choices(violations, np.array(starts), np.zeros(len(rows)))
    if complete and any(len(indices) > 1 for indices in alignment_rows):
        choices = _distribute_counts(deriver, forms, choices, observed, alignment_rows)
    else:
        best_rows = np.array([indices[0] for indices in alignment_rows], np.intp)
        counts = np.array([entry.total_count for entry in observed])
        choices = evolve(choices, counts=sum_by_index(best_rows, counts, len(rows)))
    if not complete and len(form_starts) < len(rows):
        choices = evolve(choices, form_starts=np.array(form_starts))
    all_analyses = [entry for entries in candidate_lists for entry in entries]
    # Two alignments of one output are two candidates, so they need distinct names.
    texts = _number_repeats(deriver.encode_words(entry.output for entry in all_analyses), choices)
    display_forms = _number_repeats(deriver.format_structures(all_analyses), choices)
    abbreviations = [model.constraints[k].name or f"C{k + 1}" for k in violable]
    labels = [deriver.labels[k] for k in violable]
    return TableauSet(
        name=deriver.spec.grammar.name or "the spec",
        constraints=labels,
        abbreviations=abbreviations,
        inputs=names,
        candidates=texts,
        choices=choices,
        structures=display_forms if any(entry.structure for entry in all_analyses) else None,
        display_forms=display_forms,
    )


def _number_repeats(texts: Sequence[str], choices: Choices) -> list[str]:
    """Append `(2)`, `(3)` and so on to the repeats of a text within each tableau."""
    occurrences = Counter[tuple[int, str]]()
    names = []
    for key in zip(choices.input_indices.tolist(), texts, strict=True):
        occurrences[key] += 1
        names.append(key[1] if occurrences[key] == 1 else f"{key[1]} ({occurrences[key]})")
    return names


def _check_candidate_counts(candidate_counts: Floats) -> None:
    """Raise `GrammarError` if one input, or all together, have too many candidates to list."""
    hint = (
        "a MaxEnt fit needs every candidate; restrict the edits with contexts, as in "
        "`Max(C) / _ #`, or use `phon fit`, which sums over the candidates without listing them"
    )
    row = int(candidate_counts.argmax())
    if candidate_counts[row] > MAX_ENUMERATED_CANDIDATES:
        title = f"this input has more than the limit of {MAX_ENUMERATED_CANDIDATES:,} candidates"
        raise WordError("limit-exceeded", title, row, hint=hint)
    if candidate_counts.sum() > MAX_CANDIDATES:
        title = f"these inputs have more than the limit of {MAX_CANDIDATES:,} candidates"
        raise LimitError(title, hint=hint)


def _distribute_counts(
    deriver: Deriver,
    forms: Forms,
    choices: Choices,
    observed: Sequence[_ObservedOutput],
    alignment_rows: Sequence[list[int]],
) -> Choices:
    """Divide each output's count among its alignments, by their fitted probabilities.

    The maximum-likelihood weights are a fixed point of expectation-maximization, so a tool that
    treats each alignment as an observed candidate fits the same weights to these counts.
    """
    constraint_count = len(deriver.model.constraints)
    space = WeightSpace(np.zeros(constraint_count), np.full(constraint_count, np.inf))
    with deriver.spec.translate_grammar_errors():
        weights = PairLikelihood(aggregate_pairs(deriver, forms)).find_maximum(space).weights
    penalties = choices.violations @ weights[deriver.violable_indices]
    counts = np.zeros(len(penalties))
    for entry, rows in zip(observed, alignment_rows, strict=True):
        masses = np.exp(penalties[rows].min() - penalties[rows])
        # Alignments with equal violations share a row index, which must receive both parts.
        np.add.at(counts, rows, entry.total_count * masses / masses.sum())
    row = next(entry.row for entry in observed if len(entry.alignments) > 1)
    title = (
        f"an output of `{forms.input_texts[row]}` has several alignments, so its count is divided "
        "among them by their fitted probabilities"
    )
    hint = "a fit without a prior gives the same weights; for intervals and tests, use `phon fit`"
    report_note("alignments", title, forms.get_span(row), hint)
    return evolve(choices, counts=counts)


def _select_alignments(choices: Choices) -> Choices:
    """Move each form's count to one alignment, such that a ranking exists if that is possible."""
    search = ParseSearch(choices)
    try:
        selection = search.find_selection() if search.is_ambiguous else None
    except LimitError:
        selection = None
        title = (
            "an observed output has several alignments, and its count is assigned to the best one"
        )
        hint = "fit the spec to the pairs with `phon fit` to sum over all alignments"
        report_warning("alignments", title, hint=hint)
    if selection is None:
        return evolve(choices, form_starts=None)
    return choices.move_counts(selection)


def _collect_observed_outputs(
    deriver: Deriver, forms: Forms, candidates: dict[UnderlyingForm, list[CandidateAnalysis]]
) -> list[_ObservedOutput]:
    """Return the observed outputs with a nonzero count.

    An output that is missing from `candidates` is appended to it, with its best alignment.
    """
    if forms.outputs is None:
        return []
    with deriver.translate_grammar_errors(forms):
        best_analyses, alignment_counts = deriver.model.analyze_pairs(
            forms.inputs, forms.outputs, by_ranking=not deriver.is_weighted
        )
    counts = np.ones(len(alignment_counts)) if forms.counts is None else forms.counts
    deriver.raise_if_unreachable(
        forms, np.flatnonzero((alignment_counts == 0) & (counts > 0)).tolist()
    )
    observed: dict[tuple[UnderlyingForm, tuple[int, ...]], _ObservedOutput] = {}
    for row in np.flatnonzero(alignment_counts).tolist():
        form, output = pair = forms.inputs[row], forms.outputs[row]
        if pair not in observed:
            best_analysis = best_analyses[row]
            alignments = [entry for entry in candidates[form] if entry.output == output]
            if not alignments:
                candidates[form].append(best_analysis)
                alignments = [best_analysis]
            alignments.sort(key=lambda entry: (entry != best_analysis, sum(entry.violations)))
            observed[pair] = _ObservedOutput(row, 0, alignments)
        observed[pair] = observed[pair]._replace(
            total_count=observed[pair].total_count + counts[row]
        )
    return [entry for entry in observed.values() if entry.total_count]
