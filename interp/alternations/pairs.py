"""Input-output pairs as training data, shared by `phon fit` and `phon learn`."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from attrs import evolve

from phonlang.alternations.aligned_morphemes import check_aligned_morphemes
from phonlang.alternations.deriving import LIST_UNREACHABLE_HINT, MAX_EXPLAINED_PAIRS, Deriver
from phonlang.alternations.reader import Forms
from phonlang.dsl.diagnostics import create_error, report_diagnostic, report_note, report_warning
from phonlang.grammar.alternations.faithfulness import UnderlyingForm
from phonlang.grammar.alternations.likelihood import PairSums
from phonlang.grammar.wording import format_count
from phonlang.grammar.words import Words
from phonlang.specs.spec import Spec
lazy from phonlang.alternations.levels import LevelChain


def create_pair_deriver(spec: Spec, notation: str | None = None) -> Deriver:
    if not spec.grammar.has_mapping:
        raise create_error(
            "no-faithfulness-constraint",
            "this table has an `input` column, but the spec has no `faithfulness` constraint",
            hint=(
                "declare one, such as `faithfulness Ident = Ident(voice)`, or add `--column "
                "output` to read the outputs as a word list"
            ),
        )
    deriver = Deriver(spec, notation)
    deriver.warn_of_inactive_ident()
    return deriver


def skip_unreachable_pairs(derivers: Sequence[Deriver], forms: Forms) -> Forms:
    """Return `forms` without the observed pairs that one of `derivers` cannot derive, and warn.

    An input that loses all of its observed outputs loses its rows of count 0 too.
    """
    if forms.outputs is None:
        return forms
    observed_rows = {
        row for row in range(len(forms.inputs)) if forms.counts is None or forms.counts[row]
    }
    deriver_by_row = {
        row: deriver
        for deriver in reversed(derivers)
        for row in deriver.find_unreachable_rows(forms)
        if row in observed_rows
    }
    if not deriver_by_row:
        return forms
    for row in sorted(deriver_by_row)[:MAX_EXPLAINED_PAIRS]:
        diagnostic = deriver_by_row[row].explain_unreachable_output(
            forms.inputs[row], forms.outputs[row], forms.get_span(row)
        )
        report_diagnostic(evolve(diagnostic, level="warning"))
    remaining_inputs = {forms.inputs[row] for row in observed_rows.difference(deriver_by_row)}
    if not remaining_inputs:
        title = "the spec cannot derive any of these pairs"
        raise create_error("unreachable-output", title, hint=LIST_UNREACHABLE_HINT)
    title = (
        f"skipped {len(deriver_by_row):,} of {format_count(len(observed_rows), 'pair')}, "
        "which the spec cannot derive"
    )
    report_warning("skipped-pairs", title, hint=LIST_UNREACHABLE_HINT)
    skipped_inputs = {forms.inputs[row] for row in deriver_by_row} - remaining_inputs
    return forms.take(
        [
            row
            for row, form in enumerate(forms.inputs)
            if row not in deriver_by_row and form not in skipped_inputs
        ]
    )


def prepare_pairs(
    derivers: Sequence[Deriver], forms: Forms, skip_unknown: bool, theory: str = "maxent"
) -> Forms:
    """Return the forms that the specs of `derivers` are fitted to, evaluated on or exported for.

    With levels, the inputs are those of the last level, which the earlier ones must determine.
    """
    first, *other_levels = ([level.grammar for level in d.spec.earlier_levels] for d in derivers)
    if any(other != first for other in other_levels):
        title = "the two specs do not have the same earlier levels"
        hint = "give both the same `inputs from`"
        raise create_error("incomparable-analyses", title, hint=hint)
    chain = LevelChain(derivers[0], forms, theory) if first else None
    for deriver in derivers:
        check_aligned_morphemes(deriver.spec, forms, chain.derive_level_inputs if chain else None)
    if chain:
        forms = chain.resolve_inputs()
        title = f"only level {len(first) + 1} is used, with the inputs that the earlier levels give"
        report_note("last-level", title)
    return skip_unreachable_pairs(derivers, forms) if skip_unknown else forms


def aggregate_pairs(deriver: Deriver, forms: Forms) -> PairSums:
    """Merge duplicate pairs and sort them, so that the result is independent of row order."""
    if forms.outputs is None:
        hint = "a table of pairs has the columns `input`, `output` and, optionally, `count`"
        raise create_error(
            "missing-column",
            "this table has inputs, but no column `output`",
            forms.get_span(0),
            hint,
        )
    counts = [1.0] * len(forms.inputs) if forms.counts is None else forms.counts.tolist()
    rows: dict[tuple[UnderlyingForm, tuple[int, ...]], list[int]] = defaultdict(list)
    for row, pair in enumerate(zip(forms.inputs, forms.outputs, strict=True)):
        if counts[row]:
            rows[pair].append(row)
    if not rows:
        raise create_error("no-words", "no pair has a count above 0")
    pairs = sorted(rows)
    first_rows = [rows[pair][0] for pair in pairs]
    totals = np.array([sum(counts[row] for row in rows[pair]) for pair in pairs])
    by_input = list({form: row for (form, _), row in zip(pairs, first_rows, strict=True)}.values())
    with deriver.translate_grammar_errors(forms, by_input):
        inputs = [form for form, _ in pairs]
        outputs = Words.from_sequences(output for _, output in pairs)
        sums = PairSums(deriver.model, inputs, outputs, totals)
    deriver.raise_if_unreachable(
        forms, sorted(first_rows[n] for n in np.flatnonzero(sums.alignment_counts == 0))
    )
    return sums
