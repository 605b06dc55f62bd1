"""The results of `derive` for a spec with several levels: tables and a tableau for each level."""

from collections.abc import Sequence
from math import exp, inf
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve

from phonlang.alternations.aligned_morphemes import check_aligned_morphemes
from phonlang.alternations.derivations import (
    DEFAULT_ROW_COUNT,
    MAX_TABLEAUX,
    collect_specified_outputs,
    draw_derivations,
)
from phonlang.alternations.deriving import (
    Deriver,
    create_output_table,
    create_pair_table,
    find_outputs,
    list_unreachable_pairs,
    require_outputs,
)
from phonlang.alternations.levels import (
    Derivation,
    LevelChain,
    format_form,
    format_forms,
    sum_by_last_input,
)
from phonlang.alternations.options import DeriveOptions
from phonlang.alternations.reader import read_forms
from phonlang.dsl.diagnostics import create_error, report_note, report_warning
from phonlang.grammar.alternations.best import MAX_OUTPUTS
from phonlang.grammar.alternations.faithfulness import UnderlyingForm
from phonlang.grammar.alternations.levels import (
    Word,
    sample_one_output_each,
)
from phonlang.grammar.alternations.mixtures import (
    compute_joint_log_probabilities,
    shortlist_outputs,
)
from phonlang.grammar.wording import format_count
from phonlang.grammar.words import Words
from phonlang.options.value_types import Integer
from phonlang.output.table import Table
from phonlang.output.tableau import MAX_ROWS, Tableau
from phonlang.specs.spec import Spec
from phonlang.words.display_forms import format_display_forms


class ChainOutput(NamedTuple):
    """An output of the last level, a `derivation` that gives it, and its result columns."""

    derivation: Derivation
    output: Word
    values: Sequence[Any] = ()


def derive_through_levels(spec: Spec, options: DeriveOptions) -> Table:
    """Return the table that `options` selects, with the output of each earlier level."""
    deriver = Deriver(spec, options.notation)
    deriver.warn_of_inactive_ident()
    theory = deriver.resolve_theory(options.theory)
    if options.sample or options.score:
        theory = "maxent"
    elif options.contenders and (not options.draws_tableaux or not deriver.is_weighted):
        theory = "ot"
    forms = read_forms(
        options.inputs,
        deriver.inventory,
        options,
        allows_pooling=True,
        earlier=spec.earlier_inventories,
    )
    chain = LevelChain(deriver, forms, theory)
    check_aligned_morphemes(spec, forms, chain.derive_level_inputs)
    if options.unreachable:
        return list_unreachable_pairs(deriver, chain.resolve_inputs())
    if options.score:
        return _score_pairs(chain)
    if options.draws_tableaux:
        return _draw_level_tableaux(chain, options)
    rows = list(range(len(forms.inputs))) if forms.outputs is None else forms.get_first_rows()
    names, results = find_chain_outputs(chain, rows, options)
    level_names = [f"level {index + 1}" for index in range(len(chain.levels))]
    level_texts = [
        format_forms(level, (entry.derivation.outputs[index] for row in results for entry in row))
        for index, level in enumerate(chain.derivers[:-1])
    ]
    entries = [
        [
            (output, *map(getitem, level_texts, derivation.outputs, strict=True), *values)
            for derivation, output, values in row_results
        ]
        for row_results in results
    ]
    table = create_output_table(deriver, forms, rows, [*level_names, *names], entries)
    columns = {name: table[name] for name in ["input", *level_names, *table.columns]}
    return Table(columns, row_labels=table.row_labels)


def find_chain_outputs(
    chain: LevelChain, rows: Sequence[int], options: DeriveOptions
) -> tuple[list[str], list[list[ChainOutput]]]:
    """Return the names of the result columns, and the outputs of each of `rows`."""
    deriver = chain.derivers[-1]
    if options.sample:
        return [], _sample_outputs(chain, rows, options)
    count = Integer(1, MAX_OUTPUTS).convert(options.n or 1, "n")
    derivation_lists = chain.list_derivations(rows)
    # Only an input with several derivations needs a sum over them.
    mixed = [group for group in derivation_lists if chain.theory == "maxent" and len(group) > 1]
    mixed_results = _find_best_outputs(chain, mixed, count)
    results = {group[0].row: best for group, best in zip(mixed, mixed_results, strict=True)}
    derivations = [d for group in derivation_lists for d in group if d.row not in results]
    row_by_input = {derivation.inputs[-1]: derivation.row for derivation in derivations}
    with deriver.translate_grammar_errors(chain.forms, list(row_by_input.values())):
        names, entry_lists = find_outputs(deriver, list(row_by_input), chain.theory, options)
    entries = dict(zip(row_by_input, entry_lists, strict=True))
    for derivation in derivations:
        results.setdefault(derivation.row, []).extend(
            ChainOutput(derivation, output, _scale_values(chain, derivation, values))
            for output, *values in entries[derivation.inputs[-1]]
        )
    return names, [results.get(row, []) for row in rows]


def _scale_values(chain: LevelChain, derivation: Derivation, values: list[Any]) -> Sequence[Any]:
    """Multiply the last level's probability, if any, by that of `derivation`."""
    if chain.theory != "maxent":
        return values
    log_probability = values[1] + derivation.log_probability
    return exp(log_probability), log_probability


def _find_best_outputs(
    chain: LevelChain, groups: Sequence[Sequence[Derivation]], count: int
) -> list[list[ChainOutput]]:
    """Return the `count` most probable outputs of each group, the derivations of one input."""
    deriver = chain.derivers[-1]
    with deriver.translate_grammar_errors(chain.forms, [group[0].row for group in groups]):
        shortlists = shortlist_outputs(deriver.model, [*map(sum_by_last_input, groups)], count)
    return [
        sorted(entries, key=lambda entry: (-round(entry.values[1], 9), entry.output))[:count]
        for entries in _score_outputs(chain, groups, shortlists)
    ]


def _score_outputs(
    chain: LevelChain, groups: Sequence[Sequence[Derivation]], outputs: Sequence[Sequence[Word]]
) -> list[list[ChainOutput]]:
    """Return each group's `outputs` with their probabilities and most probable derivations."""
    deriver, mixtures = chain.derivers[-1], [*map(sum_by_last_input, groups)]
    with deriver.translate_grammar_errors(chain.forms, [group[0].row for group in groups]):
        joints = compute_joint_log_probabilities(deriver.model, mixtures, outputs)
    results = []
    for group, mixture, words, joint in zip(groups, mixtures, outputs, joints, strict=True):
        columns = {form: index for index, form in enumerate(mixture)}
        indices = [columns[derivation.inputs[-1]] for derivation in group]
        offsets = np.array([d.log_probability - mixture[d.inputs[-1]] for d in group])
        entries = []
        for word, values in zip(words, joint, strict=True):
            total = min(float(np.logaddexp.reduce(values)), 0.0)
            best = group[int((values[indices] + offsets).argmax())]
            entries.append(ChainOutput(best, word, (exp(total), total)))
        results.append(entries)
    return results


def _sample_outputs(
    chain: LevelChain, rows: Sequence[int], options: DeriveOptions
) -> list[list[ChainOutput]]:
    """Sample each level in turn, and warn of the samples that reach a form with no candidate."""
    deriver, random = chain.derivers[-1], np.random.default_rng(options.seed)
    derivations = chain.sample_derivations(rows, options.n or 1, random)
    with deriver.translate_grammar_errors(chain.forms, [entry.row for entry in derivations]):
        inputs = [derivation.inputs[-1] for derivation in derivations]
        outputs = sample_one_output_each(deriver.model, inputs, random)
    results: dict[int, list[ChainOutput]] = {row: [] for row in rows}
    for derivation, output in zip(derivations, outputs, strict=True):
        if output:
            results[derivation.row].append(ChainOutput(derivation, output))
    sizes = [len(samples) for samples in results.values() if samples]
    if missing_count := len(sizes) * (options.n or 1) - sum(sizes):
        title = (
            f"omitted {format_count(missing_count, 'sample')} whose intermediate form has no "
            "candidate at the next level"
        )
        report_warning("no-candidate", title)
    return list(results.values())


def _score_pairs(chain: LevelChain) -> Table:
    forms, deriver = chain.forms, chain.derivers[-1]
    outputs, first_rows = require_outputs(forms), forms.get_first_rows()
    mixtures = {
        forms.inputs[row]: sum_by_last_input(group)
        for row, group in zip(first_rows, chain.list_derivations(first_rows), strict=True)
    }
    with deriver.translate_grammar_errors(forms):
        joints = compute_joint_log_probabilities(
            deriver.model, [mixtures[form] for form in forms.inputs], [[word] for word in outputs]
        )
    totals = np.minimum([np.logaddexp.reduce(joint[0]) for joint in joints], 0)
    if impossible_rows := np.flatnonzero(totals == -inf).tolist():
        row = impossible_rows[0]
        (text,) = deriver.encode_words([outputs[row]])
        title = f"no derivation of `{forms.input_texts[row]}` gives `{text}`"
        if len(impossible_rows) > 1:
            title += f"; {len(impossible_rows) - 1:,} more pairs are impossible too"
        report_note("unreachable", title, forms.get_span(row))
    results = {"probability": np.exp(totals).tolist(), "logprob": totals.tolist()}
    return create_pair_table(deriver, forms, results)


def _draw_level_tableaux(chain: LevelChain, options: DeriveOptions) -> Table:
    """Draw each level's tableaux for the derivations that `_select_steps` selects."""
    forms, last = chain.forms, chain.derivers[-1]
    row_count = Integer(1, MAX_ROWS).convert(options.n or DEFAULT_ROW_COUNT, "n")
    rows = forms.get_first_rows()
    if len(rows) * len(chain.derivers) > MAX_TABLEAUX:
        title = f"these inputs exceed the limit of {MAX_TABLEAUX:,} tableaux"
        raise create_error("limit-exceeded", title, hint="give fewer inputs")
    outputs, parses = collect_specified_outputs(last, forms, options, chain.theory)
    theories = [*(level.theory for level in chain.levels), chain.theory]
    records: list[dict[str, Any]] = []
    tableaux: list[Tableau] = []
    for row, derivations in zip(rows, chain.list_derivations(rows), strict=True):
        steps = _select_steps(chain, row, derivations, outputs[forms.inputs[row]])
        if len(tableaux) + len(steps) > MAX_TABLEAUX:
            title = f"these derivations exceed the limit of {MAX_TABLEAUX:,} tableaux"
            raise create_error("limit-exceeded", title, forms.get_span(row))
        for (index, form), step_outputs in steps.items():
            deriver = chain.derivers[index]
            text = _format_input(deriver, form)
            table = draw_derivations(
                deriver,
                evolve(forms.take([row]), inputs=[form], input_texts=[text], outputs=None),
                {0: step_outputs},
                theory=theories[index],
                row_count=row_count,
                contenders=options.contenders and deriver is last,
                parses=parses if deriver is last else (),
            )
            for tableau in table.display_tableaux or ():
                tableaux.append(evolve(tableau, title=f"Level {index + 1}: {tableau.title}"))
            source = {"underlying": forms.input_texts[row], "level": index + 1}
            records += [source | dict(record) for record in table]
    names = dict.fromkeys(name for record in records for name in record)
    columns = {name: [record.get(name) for record in records] for name in names}
    return Table(columns, display_tableaux=tableaux)


def _format_input(deriver: Deriver, form: UnderlyingForm) -> str:
    """Return `form` without spaces, unless its segments or its notation require them."""
    grammar = evolve(deriver.spec.grammar, syllables=None)
    (word,) = format_display_forms(grammar, deriver.codec, Words.from_sequences([form.segments]))
    text = format_form(deriver, form)
    return text if " " in word else text.replace(" ", "")


def _select_steps(
    chain: LevelChain, row: int, derivations: Sequence[Derivation], outputs: Sequence[Word]
) -> dict[tuple[int, UnderlyingForm], list[Word]]:
    """Map the (level index, input) of each tableau of `row` to outputs that it must include.

    Under MaxEnt, only the most probable derivations of the best output and of `outputs` are shown.
    """
    last = chain.derivers[-1]
    if not derivations:
        return {(0, chain.start_derivation(row).inputs[0]): []}
    if chain.theory == "maxent" and len(derivations) > 1:
        (best,) = _find_best_outputs(chain, [derivations], 1)
        outputs = [*(entry.output for entry in best), *outputs]
        (scored,) = _score_outputs(chain, [derivations], [outputs])
        selected = [entry.derivation for entry in scored]
        derivations = selected or derivations[:1]
    steps: dict[tuple[int, UnderlyingForm], list[Word]] = {}
    for index in range(len(chain.derivers)):
        for derivation in derivations:
            level_outputs = [form.segments for form in derivation.outputs[index : index + 1]]
            steps.setdefault((index, derivation.inputs[index]), []).extend(level_outputs)
    inputs = list(dict.fromkeys(derivation.inputs[-1] for derivation in derivations))
    for output in outputs:
        with last.translate_grammar_errors(chain.forms, [row] * len(inputs)):
            words = Words.from_sequences([output] * len(inputs))
            counts = last.model.analyze_pairs(inputs, words, by_ranking=True)[1]
        # An output that no input reaches goes to the first tableau, which reports the missing edit.
        for input_index in np.flatnonzero(counts).tolist() or [0]:
            steps[len(chain.levels), inputs[input_index]].append(output)
    return steps
