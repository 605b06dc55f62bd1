"""Derivation of outputs: the most probable, samples, pair scores, winners and contenders."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from math import exp, inf
from typing import Any

import numpy as np
from attrs import evolve

from phonlang.alternations.aligned_morphemes import check_aligned_morphemes
from phonlang.alternations.options import DeriveOptions
from phonlang.alternations.reader import Forms, read_forms
from phonlang.dsl.diagnostics import (
    Diagnostic,
    PhonError,
    create_error,
    report_note,
    report_warning,
)
from phonlang.dsl.source import NO_SPAN, Span
from phonlang.grammar.alternations.best import MAX_OUTPUTS
from phonlang.grammar.alternations.faithfulness import UnderlyingForm
from phonlang.grammar.alternations.mapping import Alternations
from phonlang.grammar.alternations.missing import MissingEdit, find_closest_order
from phonlang.grammar.alternations.optimality import MAX_TIES, CandidateAnalysis
from phonlang.grammar.alternations.repertoire import enumerate_edits
from phonlang.grammar.errors import WordError
from phonlang.grammar.morphology import find_infix
from phonlang.grammar.wording import format_count, format_list
from phonlang.grammar.words import Words
from phonlang.options.value_types import Integer
from phonlang.output.table import Table, make_unique_name
from phonlang.specs.faithfulness import list_constraint_labels
from phonlang.specs.spec import Spec
from phonlang.words.codec import WordCodec
from phonlang.words.display_forms import format_display_forms

MAX_DRAWS = 5_000_000
MAX_EXPLAINED_PAIRS = 5
LIST_UNREACHABLE_HINT = "`phon derive SPEC PAIRS --unreachable` lists them with their missing edits"
SKIP_UNREACHABLE_HINT = f"use `--skip-unknown` to skip such pairs; {LIST_UNREACHABLE_HINT}"


class Deriver:
    """A spec's alternation model, with errors translated to diagnostics with source spans.

    It evaluates only the spec's own level; `LevelChain` evaluates the earlier ones.
    """

    def __init__(self, spec: Spec, notation: str | None = None) -> None:
        if not spec.grammar.has_mapping:
            hint = (
                "declare a constraint for each allowed edit, such as `faithfulness Max 2 = C -> ∅`"
            )
            raise create_error(
                "no-faithfulness-constraint",
                "this spec has no `faithfulness` constraint, so it cannot map inputs to outputs",
                hint=hint,
            )
        self.spec = spec
        self.notation = notation
        self.inventory = spec.grammar.inventory
        self.codec = WordCodec(self.inventory, notation, distinct=True)
        with spec.translate_grammar_errors():
            self.model = Alternations(spec.grammar)

    def warn_of_inactive_ident(self) -> None:
        """Warn of each violable Ident constraint that no substitution violates."""
        grammar = self.spec.grammar
        for constraint in grammar.faithfulness:
            if constraint.weight == inf or not all(edits.features for edits in constraint.edits):
                continue
            with self.spec.translate_grammar_errors():
                is_active = any(enumerate_edits(grammar, edits) for edits in constraint.edits)
            if not is_active:
                names = " ".join(constraint.edits[0].features)
                title = f"`Ident({names})` allows no edit: no segment has a counterpart"
                hint = (
                    "add the resulting segments to the inventory, or list the features that "
                    "change together, as in `Ident(back round)`"
                )
                report_warning("impossible-edit", title, self.spec.get_span(constraint), hint)

    @cached_property
    def labels(self) -> list[str]:
        """A unique label for each of the model's constraints."""
        names: list[str] = []
        for label in list_constraint_labels(self.spec.grammar, self.spec.declarations):
            names.append(make_unique_name(label, names))
        return names

    @property
    def structure_noun(self) -> str:
        """What messages call the candidates that have the same output."""
        return "parses" if self.spec.grammar.has_feet else "alignments"

    @property
    def has_structure(self) -> bool:
        """Whether the candidates have feet or morphemes, which the column `parse` shows."""
        return self.spec.grammar.has_feet or bool(self.spec.grammar.morpheme_constraints)

    @property
    def is_weighted(self) -> bool:
        return all(constraint.weight is not None for constraint in self.model.constraints)

    @property
    def violable_indices(self) -> list[int]:
        return [
            k for k, constraint in enumerate(self.model.constraints) if constraint.weight != inf
        ]

    def resolve_theory(self, requested: str | None) -> str:
        """Return the `requested` theory, or the default if it is None.

        The default is "ot" if the spec has a ranking and an unweighted constraint, and otherwise
        "maxent". Raise `PhonError` for "ot" without a ranking.
        """
        ranked = bool(self.spec.grammar.ranking)
        if requested is None:
            return "ot" if ranked and not self.is_weighted else "maxent"
        if requested == "ot" and not ranked:
            hint = (
                "declare one, such as `ranking NoCoda >> Max`, or use `--contenders` to try "
                "every ranking"
            )
            raise create_error("no-ranking", "this spec has no `ranking`", hint=hint)
        return requested

    @contextmanager
    def translate_grammar_errors(
        self, forms: Forms, rows: Sequence[int] | None = None
    ) -> Iterator[None]:
        """Translate grammar errors to diagnostics. `rows` maps model rows to rows of `forms`."""
        with self.spec.translate_grammar_errors():
            try:
                yield
            except WordError as error:
                row = rows[error.row] if rows else error.row
                span, title = forms.get_span(row), str(error)
                if not span.source.name:
                    title = title.replace("this input", f"`{forms.input_texts[row][:60]}`")
                raise create_error(error.code, title, span, error.hint) from None

    def encode_words(self, words: Iterable[Sequence[int]]) -> list[str]:
        return self.codec.encode(Words.from_sequences(words))

    def format_structures(self, analyses: Sequence[CandidateAnalysis]) -> list[str]:
        """Return the outputs as a tableau shows them, with their hidden structure."""
        words = Words.from_sequences(analysis.output for analysis in analyses)
        structures = [analysis.structure for analysis in analyses]
        return format_display_forms(self.spec.grammar, self.codec, words, structures)

    def explain_unreachable_output(
        self, form: UnderlyingForm, output: tuple[int, ...], span: Span = NO_SPAN
    ) -> Diagnostic:
        """Return a diagnostic that explains why no candidate of `form` has `output`."""
        grammar = self.spec.grammar
        input_text, output_text = self.encode_words([form.segments, output])
        title = f"`{input_text}` cannot become `{output_text}`"
        order, missing = find_closest_order(self.model.graph_builder, form, output)
        if missing:
            edits = format_list((f"`{self.format_edit(order, edit)}`" for edit in missing), 4)
            reason = f"it requires the edit {edits}"
            first = missing[0]
            hint = "allow the edit by declaring a `faithfulness` constraint for it"
            related_spans = []
            if infix := find_infix(form, output):
                names = "".join(self.inventory.segments[segment] for segment in infix)
                reason = f"no `Align` constraint names `{names}`, so it cannot move"
                hint = (
                    f"to let `{names}` be an infix, add `constraint = Align(affix {names}, left)`"
                )
            elif first.banned_by is not None:
                hint = (
                    f"`{self.labels[len(grammar.constraints) + first.banned_by]}` is a hard "
                    "constraint; give it a finite weight to allow the edit"
                )
                related_spans = [self.spec.get_span(grammar.faithfulness[first.banned_by])]
            elif first.exceeds_insertion_limit:
                hint = (
                    "this exceeds the limit on insertions at one position; raise it with "
                    f"`insertions {grammar.insertions + 1}`"
                )
            return Diagnostic(
                "unreachable-output", f"{title}: {reason}", span, hint, tuple(related_spans)
            )
        reason, related = self.explain_banned_output(output)
        return Diagnostic("unreachable-output", f"{title}: {reason}", span, "", related)

    def explain_banned_output(self, output: tuple[int, ...]) -> tuple[str, tuple[Span, ...]]:
        """Return why an output that the edits reach is no candidate, and the related spans."""
        grammar = self.spec.grammar
        counts = grammar.matchers.count_violations(Words.from_sequences([output]))[0]
        for label, constraint, count in zip(self.labels, grammar.constraints, counts, strict=False):
            if count and constraint.weight == inf:
                reason = f"the output violates the hard constraint `{label}`"
                return reason, (self.spec.get_span(constraint),)
        if grammar.has_feet:
            primaries = {copies[0] for copies in self.inventory.copies_by_nucleus.values()}
            if (stress_count := sum(segment in primaries for segment in output)) != 1:
                return f"an output needs exactly one main stress `ˈ`, got {stress_count}", ()
        hard_spans = [self.spec.get_span(c) for c in grammar.structural if c.weight == inf]
        if hard_spans:
            reason = "every structure of the output violates a hard constraint"
            if grammar.templates:
                reason += ", or the output matches no template"
            return reason, tuple(hard_spans)
        return "the output matches no template", ()

    def find_unreachable_rows(self, forms: Forms) -> list[int]:
        """Return the rows of `forms` whose output is that of no candidate of their input."""
        if not forms.outputs:
            return []
        with self.translate_grammar_errors(forms):
            _, counts = self.model.analyze_pairs(forms.inputs, forms.outputs, by_ranking=True)
        return [row for row, count in enumerate(counts.tolist()) if not count]

    def format_edit(self, form: UnderlyingForm, edit: MissingEdit) -> str:
        old, new = Words.from_sequences(
            [form.segments[edit.start : edit.end], edit.output]
        ).format_words(self.inventory)
        names = ["#", *(self.inventory.segments[s] for s in form.segments), "#"]
        return f"{old or '∅'} -> {new or '∅'} / {names[edit.start]} _ {names[edit.end + 1]}"

    def raise_if_unreachable(self, forms: Forms, rows: Sequence[int]) -> None:
        """Raise a `PhonError` that explains why the outputs of `rows` are unreachable, if any."""
        if len(rows) and forms.outputs is not None:
            diagnostics = [
                self.explain_unreachable_output(
                    forms.inputs[r], forms.outputs[r], forms.get_span(r)
                )
                for r in rows[:MAX_EXPLAINED_PAIRS]
            ]
            if len(rows) > len(diagnostics):
                title = (
                    f"{len(rows) - len(diagnostics):,} more outputs cannot be derived from their "
                    "inputs"
                )
                diagnostics.append(Diagnostic("unreachable-output", title, level="note"))
            last = diagnostics.pop()
            hint = "; ".join(filter(None, [last.hint, SKIP_UNREACHABLE_HINT]))
            raise PhonError(*diagnostics, evolve(last, hint=hint))

    def sum_violations_by_stratum(self, analysis: CandidateAnalysis) -> list[int]:
        return [sum(analysis.violations[k] for k in stratum) for stratum in self.model.strata]

    def format_violations(self, violations: Sequence[int]) -> str:
        """Format the nonzero violation counts, as in `NoCoda; Max ×2`."""
        pairs = zip(self.labels, violations, strict=True)
        return "; ".join(f"{label} ×{n}" if n > 1 else label for label, n in pairs if n)


def derive_outputs(spec: Spec, options: DeriveOptions) -> Table:
    """Return a row for each output of each input, in the mode that `options` selects."""
    n = options.n
    if n is not None:
        Integer(1, MAX_DRAWS if options.sample else MAX_OUTPUTS).convert(n, "n")
    deriver = Deriver(spec, options.notation)
    deriver.warn_of_inactive_ident()
    theory = deriver.resolve_theory(options.theory)
    forms = read_forms(options.inputs, deriver.inventory, options, allows_pooling=True)
    check_aligned_morphemes(spec, forms)
    if options.score:
        return _score_pairs(deriver, forms)
    if options.unreachable:
        return list_unreachable_pairs(deriver, forms)
    # A table of pairs lists an input once for each of its outputs.
    rows = list(range(len(forms.inputs))) if forms.outputs is None else forms.get_first_rows()
    inputs = [forms.inputs[row] for row in rows]
    with deriver.translate_grammar_errors(forms, rows):
        names, results_by_input = find_outputs(deriver, inputs, theory, options)
    return create_output_table(deriver, forms, rows, names, results_by_input)


def create_output_table(
    deriver: Deriver,
    forms: Forms,
    rows: Sequence[int],
    names: Sequence[str],
    results_by_input: Sequence[Sequence[tuple[Any, ...]]],
) -> Table:
    """Tabulate the (output, *values) entries of each of `rows`. `names` label the values."""
    warn_of_no_candidates(
        forms, [row for row, entries in zip(rows, results_by_input, strict=True) if not entries]
    )
    pairs: list[tuple[int, tuple[Any, ...]]] = []
    for row, results in zip(rows, results_by_input, strict=True):
        if results:
            pairs += [(row, entry) for entry in results]
        else:
            pairs.append((row, ((), *(None for _ in names))))
    columns: dict[str, list[Any]] = {"input": [forms.input_texts[row] for row, _ in pairs]}
    columns["output"] = deriver.encode_words(entry[0] for _, entry in pairs)
    columns |= {name: [entry[index] for _, entry in pairs] for index, name in enumerate(names, 1)}
    if forms.outputs is None:
        for name, cells in forms.other_columns.items():
            columns[make_unique_name(name, columns)] = [cells[row] for row, _ in pairs]
    row_labels = (
        None if forms.row_labels is None else forms.row_labels.take([row for row, _ in pairs])
    )
    return Table(columns, row_labels=row_labels)


def find_outputs(
    deriver: Deriver, inputs: list[UnderlyingForm], theory: str, options: DeriveOptions
) -> tuple[list[str], list[Any]]:
    """Return the names of the result columns, and each input's list of (output, *values)."""
    model, n = deriver.model, options.n
    if options.sample:
        if len(inputs) * (n or 1) > MAX_DRAWS:
            title = f"{len(inputs) * (n or 1):,} samples exceed the limit of {MAX_DRAWS:,}"
            raise create_error("limit-exceeded", title, hint="reduce `n`, or give fewer inputs")
        samples = model.sample_outputs(inputs, n or 1, np.random.default_rng(options.seed))
        return [], [[(output,) for output in outputs] for outputs in samples]
    if options.contenders or theory == "ot":
        find_winners = model.find_contenders if options.contenders else model.find_ranking_winners
        winners = find_winners(inputs, n or MAX_TIES)
        _warn_of_ties(winners, n)
        return _tabulate_winners(deriver, winners, "violations", deriver.format_violations)
    if theory == "hg":
        harmonic_winners = model.find_harmonic_winners(inputs, n or MAX_TIES)
        _warn_of_ties(harmonic_winners, n)
        return _tabulate_winners(
            deriver, harmonic_winners, "penalty", lambda counts: float(model.weights @ counts)
        )
    return ["probability", "logprob"], [
        [(output, exp(logprob), logprob) for output, logprob in entries]
        for entries in model.find_best_outputs(inputs, n or 1)
    ]


def _tabulate_winners(
    deriver: Deriver,
    winners: list[list[CandidateAnalysis]],
    name: str,
    evaluate: Callable[[tuple[int, ...]], object],
) -> tuple[list[str], list[Any]]:
    """As `find_outputs`. Column `name` evaluates the violations, and `parse` has any structure."""
    if not deriver.has_structure:
        return [name], [[(e.output, evaluate(e.violations)) for e in row] for row in winners]
    parses = iter(deriver.format_structures([entry for row in winners for entry in row]))
    return ["parse", name], [
        [(entry.output, next(parses), evaluate(entry.violations)) for entry in row]
        for row in winners
    ]


def warn_of_no_candidates(forms: Forms, rows: Sequence[int]) -> None:
    if rows:
        title = f"the input `{forms.input_texts[rows[0]]}` has no candidate"
        if len(rows) > 1:
            title += f" (also true of {format_count(len(rows) - 1, 'other input')})"
        hint = (
            "an output must follow from the allowed edits, obey the hard constraints, match a "
            "template if there are any, and have a syllable if there are feet"
        )
        report_warning("no-candidate", title, forms.get_span(rows[0]), hint)


def _warn_of_ties(winners: Sequence[Sequence[CandidateAnalysis]], n: int | None) -> None:
    """Warn if a tie was truncated to `MAX_TIES` outputs, unless the user set the limit `n`."""
    if n is not None:
        return
    for analyses in winners:
        if any(
            a.violations == b.violations
            for a, b in zip(analyses, analyses[MAX_TIES - 1 :], strict=False)
        ):
            title = f"only the first {MAX_TIES:,} outputs of a tie are listed"
            report_warning("long-tie", title, hint="set `-n` to change the limit")
            return


def require_outputs(forms: Forms) -> Words:
    if forms.outputs is None:
        hint = "give a table with the columns `input` and `output`, or pairs such as `'bad -> bat'`"
        raise create_error("no-outputs", "these inputs have no outputs", hint=hint)
    return forms.outputs


def create_pair_table(deriver: Deriver, forms: Forms, results: dict[str, list[Any]]) -> Table:
    """Return the pairs and counts of `forms`, followed by `results` and the other columns."""
    columns: dict[str, list[Any]] = {
        "input": forms.input_texts,
        "output": deriver.encode_words(require_outputs(forms)),
    }
    if forms.counts is not None:
        columns["count"] = forms.counts.tolist()
    columns |= results
    for name, cells in forms.other_columns.items():
        columns[make_unique_name(name, columns)] = cells
    return Table(columns, row_labels=forms.row_labels)


def list_unreachable_pairs(deriver: Deriver, forms: Forms) -> Table:
    """Return the unreachable pairs, each with the fewest edits that would make it reachable."""
    forms = forms.take(deriver.find_unreachable_rows(forms))
    edits, reasons = [], []
    for form, output in zip(forms.inputs, require_outputs(forms), strict=True):
        form, missing = find_closest_order(deriver.model.graph_builder, form, output)
        edits.append(", ".join(deriver.format_edit(form, edit) for edit in missing))
        if not missing:
            reasons.append(deriver.explain_banned_output(output)[0])
        elif (banned_by := missing[0].banned_by) is not None:
            label = deriver.labels[len(deriver.spec.grammar.constraints) + banned_by]
            reasons.append(f"the edit violates the hard constraint `{label}`")
        elif missing[0].exceeds_insertion_limit:
            reasons.append("too many insertions at one position")
        else:
            reasons.append("no constraint lists the edit")
    return create_pair_table(deriver, forms, {"missing": edits, "reason": reasons})


def _score_pairs(deriver: Deriver, forms: Forms) -> Table:
    """Return the probability of each row's output given its input."""
    outputs = require_outputs(forms)
    with deriver.translate_grammar_errors(forms):
        log_probabilities = deriver.model.compute_log_probabilities(forms.inputs, outputs)
    impossible_rows = np.flatnonzero(log_probabilities == -inf).tolist()
    if impossible_rows:
        row = impossible_rows[0]
        diagnostic = deriver.explain_unreachable_output(
            forms.inputs[row], outputs[row], forms.get_span(row)
        )
        suffix = ""
        if len(impossible_rows) > 1:
            suffix = f"; {len(impossible_rows) - 1:,} more pairs are impossible too"
        report_note("unreachable", diagnostic.title + suffix, diagnostic.span, diagnostic.hint)
    results = {
        "probability": np.exp(log_probabilities).tolist(),
        "logprob": log_probabilities.tolist(),
    }
    return create_pair_table(deriver, forms, results)
