"""Evaluates the levels before a spec's own, which give the inputs of its last level."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from math import inf
from typing import NamedTuple

import numpy as np
from attrs import evolve

from phonlang.alternations.deriving import Deriver
from phonlang.alternations.reader import Forms
from phonlang.dsl.diagnostics import PhonError, create_error
from phonlang.grammar.alternations.faithfulness import UnderlyingForm
from phonlang.grammar.alternations.levels import EarlierLevel, Outcomes, attach_affixes, list_parts
from phonlang.grammar.words import Words
from phonlang.words.morphemes import ROOT_MARK, ZERO_MORPHEME
from phonlang.words.orthography import get_stress_syllabifier

MAX_DERIVATIONS = 20_000
MAX_TOTAL_DERIVATIONS = 1_000_000
_BLOCK_SIZE = {"maxent": 20, "hg": 2_000, "ot": 2_000}


class Derivation(NamedTuple):
    """The `outputs` of the levels so far for one `row`, and the `inputs` of those and the next."""

    row: int
    inputs: tuple[UnderlyingForm, ...]
    outputs: tuple[UnderlyingForm, ...] = ()
    log_probability: float = 0.0


def sum_by_last_input(derivations: Sequence[Derivation]) -> Outcomes:
    totals: Outcomes = {}
    for derivation in derivations:
        form = derivation.inputs[-1]
        totals[form] = float(np.logaddexp(totals.get(form, -inf), derivation.log_probability))
    return totals


def format_forms(deriver: Deriver, forms: Iterable[UnderlyingForm]) -> dict[UnderlyingForm, str]:
    """Map each of `forms` to its text with boundaries, in the notation of `deriver`."""
    parts_by_form = {form: list_parts(form) for form in dict.fromkeys(forms)}
    words = list({word: None for parts in parts_by_form.values() for _, word in parts if word})
    if get_stress_syllabifier(deriver.inventory):
        # The codec would give each morpheme a stress of its own.
        word_texts = Words.from_sequences(words).format_words(deriver.inventory)
    else:
        word_texts = deriver.encode_words(words)
    text_by_word = {(): ZERO_MORPHEME, **dict(zip(words, word_texts, strict=True))}
    results = {}
    for form, parts in parts_by_form.items():
        texts = [text_by_word[word] for _, word in parts]
        if root_index := [morpheme for morpheme, _ in parts].index(form.root):
            texts[root_index] = ROOT_MARK + texts[root_index]
        results[form] = " + ".join(texts)
    return results


def format_form(deriver: Deriver, form: UnderlyingForm) -> str:
    return format_forms(deriver, [form])[form]


class LevelChain:
    """The levels of `last.spec`, for a derivation of `forms` under `theory`.

    A level before the last uses OT if it has a ranking and an unweighted constraint, and MaxEnt if
    `theory` is OT and it has no ranking. Probabilities and ties cannot be combined, so such a level
    must have one output if either its theory or `theory` is MaxEnt.
    """

    def __init__(self, last: Deriver, forms: Forms, theory: str) -> None:
        self.forms = forms
        self.theory = theory
        self.derivers = [Deriver(spec, last.notation) for spec in last.spec.earlier_levels]
        self.levels = []
        for deriver in self.derivers:
            deriver.warn_of_inactive_ident()
            level_theory = theory
            if deriver.resolve_theory(None) == "ot":
                level_theory = "ot"
            elif theory == "ot" and not deriver.spec.grammar.ranking:
                level_theory = "maxent"
            self.levels.append(EarlierLevel(deriver.model, level_theory))
        self.derivers.append(last)
        if sum(deriver.spec.grammar.has_feet for deriver in self.derivers) > 1:
            title = "only one level can have `stress = by feet`, because an input cannot have feet"
            hint = "remove it from the later level, and list stressed vowels such as `ˈa` there"
            raise create_error("stressed-input", title, hint=hint)
        # The index of each segment of a level in the next level's inventory, or None.
        self._next_indices = [
            [following.spec.scope.segmenter.find_segment(name) for name in level.inventory.segments]
            for level, following in zip(self.derivers, self.derivers[1:], strict=False)
        ]

    def list_derivations(
        self, rows: Sequence[int], is_determinate: bool = False
    ) -> list[list[Derivation]]:
        """Return all derivations of each of the distinct `rows`, up to the last level's input.

        With `is_determinate`, raise `PhonError` if a level has several outputs.
        """
        results = {row: [self.start_derivation(row)] for row in rows}
        for index in range(len(self.levels)):
            derivations = [derivation for group in results.values() for derivation in group]
            outcomes = self._find_outcomes(index, derivations, is_determinate)
            results = {row: [] for row in rows}
            total_count = 0
            for derivation in derivations:
                outputs = outcomes[derivation.inputs[-1]]
                total_count += len(outputs)
                self._check_size(derivation.row, len(results[derivation.row]) + len(outputs))
                self._check_total_size(total_count)
                results[derivation.row] += [
                    self._extend_derivation(derivation, output, log_probability)
                    for output, log_probability in outputs.items()
                ]
        return list(results.values())

    def sample_derivations(
        self, rows: Sequence[int], count: int, random: np.random.Generator
    ) -> list[Derivation]:
        """Return `count` samples for each of `rows`, less those that reach no candidate."""
        self._check_total_size(len(rows) * count)
        derivations = [start for row in rows for start in [self.start_derivation(row)] * count]
        for index, level in enumerate(self.levels):
            inputs = [derivation.inputs[-1] for derivation in derivations]
            if level.theory == "maxent":
                error_rows = [derivation.row for derivation in derivations]
                with self.derivers[index].translate_grammar_errors(self.forms, error_rows):
                    outputs = level.sample_outcomes(inputs, random)
            else:
                outcomes = self._find_outcomes(index, derivations, is_determinate=True)
                outputs = [next(iter(outcomes[form]), None) for form in inputs]
            derivations = [
                self._extend_derivation(derivation, output, 0.0)
                for derivation, output in zip(derivations, outputs, strict=True)
                if output
            ]
        return derivations

    def resolve_inputs(self) -> Forms:
        """Return the forms with the last level's inputs, or raise `indeterminate-level`."""
        forms, rows = self.forms, self.forms.get_first_rows()
        inputs = {}
        for row, derivations in zip(rows, self.list_derivations(rows, True), strict=True):
            if not derivations:
                title = f"`{forms.input_texts[row]}` has no candidate at a level before the last"
                raise create_error("no-candidates", title, forms.get_span(row))
            inputs[forms.inputs[row]] = derivations[0].inputs[-1]
        texts = format_forms(self.derivers[-1], inputs.values())
        return evolve(
            forms,
            inputs=[inputs[form] for form in forms.inputs],
            input_texts=[texts[inputs[form]] for form in forms.inputs],
        )

    def derive_level_inputs(self, index: int) -> list[UnderlyingForm]:
        """Return the inputs of level `index`, or none if a derivation fails."""
        with suppress(PhonError):
            groups = self.list_derivations(self.forms.get_first_rows())
            return [derivation.inputs[index] for group in groups for derivation in group]
        return []

    def start_derivation(self, row: int) -> Derivation:
        return Derivation(row, (attach_affixes(None, self.forms.inputs[row], 0),))

    def _extend_derivation(
        self, derivation: Derivation, output: UnderlyingForm, log_probability: float
    ) -> Derivation:
        """Append a level's `output`, and the input that it gives the next level."""
        index, row = len(derivation.outputs), derivation.row
        segments = []
        for segment in output.segments:
            if (next_segment := self._next_indices[index][segment]) is None:
                raise self._create_segment_error(index, row, output, segment)
            segments.append(next_segment)
        stem = output._replace(segments=tuple(segments))
        return Derivation(
            row,
            (*derivation.inputs, attach_affixes(stem, self.forms.inputs[row], index + 1)),
            (*derivation.outputs, output),
            derivation.log_probability + log_probability,
        )

    def _find_outcomes(
        self, index: int, derivations: Sequence[Derivation], is_determinate: bool
    ) -> dict[UnderlyingForm, Outcomes]:
        """Evaluate level `index` once on each distinct last input of `derivations`."""
        level, deriver = self.levels[index], self.derivers[index]
        is_determinate |= (level.theory == "maxent") != (self.theory == "maxent")
        row_by_input = {derivation.inputs[-1]: derivation.row for derivation in derivations}
        all_inputs, block_size = list(row_by_input), _BLOCK_SIZE[level.theory]
        results: dict[UnderlyingForm, Outcomes] = {}
        total_count = 0
        for start in range(0, len(all_inputs), block_size):
            inputs = all_inputs[start : start + block_size]
            rows = [row_by_input[form] for form in inputs]
            with deriver.translate_grammar_errors(self.forms, rows):
                if is_determinate and level.theory == "maxent":
                    best_lists = deriver.model.find_best_outputs(inputs, 2)
                    for row, best in zip(rows, best_lists, strict=True):
                        self._check_determinate(index, row, [UnderlyingForm(o) for o, _ in best])
                outcome_lists = level.list_outcomes(inputs)
            for form, row, outcomes in zip(inputs, rows, outcome_lists, strict=True):
                if is_determinate:
                    self._check_determinate(index, row, list(outcomes))
                results[form] = outcomes
                total_count += len(outcomes)
            self._check_total_size(total_count)
        return results

    def _check_determinate(self, index: int, row: int, outputs: Sequence[UnderlyingForm]) -> None:
        if len(outputs) < 2:
            return
        first, second = (format_form(self.derivers[index], form) for form in outputs[:2])
        title = (
            f"level {index + 1} must have one output for `{self.forms.input_texts[row]}`, but has "
            f"both `{first}` and `{second}`"
        )
        if self.levels[index].theory == "maxent":
            hint = (
                "under MaxEnt, all its candidates are outputs; give that level a `ranking` and no "
                "weights. `phon derive --theory maxent` sums over the outputs instead"
            )
        else:
            hint = "they are tied; rank that level's constraints further, or add one that decides"
        raise create_error("indeterminate-level", title, self.forms.get_span(row), hint)

    def _check_size(self, row: int, count: int) -> None:
        if count > MAX_DERIVATIONS:
            title = (
                f"`{self.forms.input_texts[row]}` exceeds the limit of {MAX_DERIVATIONS:,} "
                "sequences of intermediate forms"
            )
            hint = "use `--sample` or `--theory hg`, or restrict the edits with contexts"
            raise create_error("limit-exceeded", title, self.forms.get_span(row), hint)

    @staticmethod
    def _check_total_size(count: int) -> None:
        if count > MAX_TOTAL_DERIVATIONS:
            title = f"these inputs exceed the limit of {MAX_TOTAL_DERIVATIONS:,} intermediate forms"
            raise create_error("limit-exceeded", title, hint="give fewer inputs, or reduce `n`")

    def _create_segment_error(
        self, index: int, row: int, output: UnderlyingForm, segment: int
    ) -> PhonError:
        deriver = self.derivers[index]
        name = deriver.inventory.segments[segment]
        title = (
            f"level {index + 1} gives `{format_form(deriver, output)}` for "
            f"`{self.forms.input_texts[row]}`, but level {index + 2} has no segment `{name}`"
        )
        hint = (
            f"add it to the `features` of level {index + 2}, with `constraint hard = *{name}` if "
            "that level must change it"
        )
        return create_error("unknown-segment", title, self.forms.get_span(row), hint)
