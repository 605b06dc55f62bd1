"""Lint rules for faithfulness: impossible or zero-cost edits, and expected mappings."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from math import exp, inf

from phonlang.dsl import tree
from phonlang.dsl.diagnostics import Diagnostic, PhonError
from phonlang.grammar.alternations.faithfulness import EditRule, Faithfulness
from phonlang.grammar.alternations.repertoire import enumerate_edits, generate_matchable_patterns
from phonlang.grammar.arrays import list_set_bits
from phonlang.grammar.errors import GrammarError
from phonlang.grammar.model import Grammar
from phonlang.grammar.words import Words
from phonlang.lint.rules import create_finding, format_quoted_names
from phonlang.specs.faithfulness import list_constraint_labels
from phonlang.specs.settings import merge_spans
from phonlang.specs.spec import Spec
lazy from phonlang.alternations.aligned_morphemes import check_aligned_morphemes
lazy from phonlang.alternations.deriving import Deriver
lazy from phonlang.alternations.level_tables import find_chain_outputs
lazy from phonlang.alternations.levels import LevelChain, format_form
lazy from phonlang.alternations.options import DeriveOptions
lazy from phonlang.alternations.reader import Forms, read_expect_pairs
lazy from phonlang.grammar.alternations.optimality import MAX_TIES

_TIE_TOLERANCE = 1e-9


def check_edit_rules(spec: Spec) -> Iterator[Diagnostic]:
    grammar = spec.grammar
    for compiled, node in spec.origins:
        if isinstance(node, tree.FaithfulnessNode):
            assert isinstance(compiled, Faithfulness)
            for edits, parts in zip(compiled.edits, node.rules, strict=True):
                try:
                    problem = _diagnose_edit_rule(grammar, compiled, edits)
                except GrammarError as error:
                    yield Diagnostic(error.code, str(error), merge_spans(parts), error.hint)
                else:
                    if problem:
                        rule, title, hint = problem
                        yield create_finding(rule, title, merge_spans(parts), hint)
        elif isinstance(node, tree.InsertionsNode):
            if all(
                edit_rule.rule.width
                for constraint in grammar.faithfulness
                for edit_rule in constraint.edits
            ):
                hint = "add a rule that inserts, such as `faithfulness Dep 2 = ∅ -> ə`"
                yield create_finding(
                    "no-faithfulness",
                    "`insertions` has no effect, because no rule inserts a segment",
                    node.span,
                    hint,
                )
        elif isinstance(node, tree.RankingNode):
            yield from _check_ranking(spec, node)


def _diagnose_edit_rule(
    grammar: Grammar, constraint: Faithfulness, edits: EditRule
) -> tuple[str, str, str] | None:
    """Return (code, title, hint) of the lint rule that `edits` violates, or None."""
    impossible = "impossible-edit", "this edit can never apply"
    if not any(generate_matchable_patterns(grammar, edits)):
        return (
            *impossible,
            "no input matches it: a slot matches no segment, or `#` is in a medial position",
        )
    if not (rule_edits := enumerate_edits(grammar, edits)):
        if edits.features:
            hint = (
                "no two segments differ only in these features; also list those that change "
                "with them"
            )
            return *impossible, hint
        return (
            *impossible,
            "its output is identical to its input, or is not a segment of the inventory",
        )
    if constraint.weight == inf:
        return None

    def collect_penalized_edits(include_soft: bool) -> set[object]:
        """Return the edits that hard constraints penalize in this context.

        With `include_soft`, also count constraints whose weight is positive or unset.
        """
        return {
            edit
            for other in grammar.faithfulness
            if other.weight == inf or (include_soft and (other.weight is None or other.weight > 0))
            for other_rule in other.edits
            if _covers_context(other_rule, edits)
            for edit in enumerate_edits(grammar, other_rule)
        }

    if rule_edits <= collect_penalized_edits(include_soft=False):
        return *impossible, "a hard faithfulness constraint forbids the same edit"
    banned = _find_banned_segments(grammar)
    if all(banned.intersection(new) for _, new in rule_edits):
        return *impossible, "a hard constraint bans every segment that it would produce"
    if (
        constraint.weight is not None
        and constraint.weight <= 0
        and not grammar.ranking
        and rule_edits - collect_penalized_edits(include_soft=True)
    ):
        title = f"this edit has weight {constraint.weight:g}"
        return (
            "free-edit",
            title,
            "it applies even where it repairs nothing; give it a weight above 0",
        )
    return None


def _covers_context(wider: EditRule, narrower: EditRule) -> bool:
    """Return whether `wider` has no context or the same context as `narrower`."""

    def get_context(edits: EditRule) -> tuple[object, ...]:
        rule = edits.rule
        context_slots = rule.slots[: rule.start], rule.slots[rule.end :]
        positions = tuple(slot.position for slot in rule.slots if slot.position)
        return *context_slots, positions, rule.boundaries, rule.context, edits.in_root

    no_context = ((), (), (), (), None, None)
    return get_context(wider) in (no_context, get_context(narrower))


def _find_banned_segments(grammar: Grammar) -> set[int]:
    """Return the indices of the segments that a hard one-slot constraint bans everywhere."""
    return {
        segment
        for constraint in grammar.constraints
        if constraint.weight == inf and len(constraint.slots) == 1 and constraint.is_plain
        for (mask,) in constraint.compile_patterns(grammar.inventory)
        for segment in list_set_bits(mask)
    }


def _check_ranking(spec: Spec, node: tree.RankingNode) -> Iterator[Diagnostic]:
    grammar = spec.grammar
    if not grammar.has_mapping and not any(
        isinstance(n, tree.FaithfulnessNode | tree.InvalidDeclaration) for n in spec.declarations
    ):
        hint = "add `faithfulness` declarations, which define the candidates of each input"
        yield create_finding("no-faithfulness", "this ranking has no effect", node.span, hint)
        return
    ranked = {name for stratum in grammar.ranking for name in stratum}
    labels = list_constraint_labels(grammar, spec.declarations)
    pairs = zip(labels, grammar.mapping_constraints, strict=False)
    if unranked := [
        label
        for label, constraint in pairs
        if constraint.name not in ranked and constraint.weight != inf
    ]:
        hint = "unranked constraints form the lowest stratum; add them to the ranking"
        yield create_finding(
            "unranked-constraint",
            f"this ranking omits {format_quoted_names(unranked)}",
            node.span,
            hint,
        )


def check_expected_mappings(spec: Spec) -> Iterator[Diagnostic]:
    """Check that each expected output is the unique optimum under the ranking and the weights."""
    nodes = [n for n in spec.declarations if isinstance(n, tree.ExpectNode) and n.claim == "->"]
    if not nodes:
        return
    deriver = None
    for node in nodes:
        try:
            deriver = deriver or Deriver(spec)
            forms = read_expect_pairs(node.words, spec.grammar.inventory, spec.earlier_inventories)
            with deriver.translate_grammar_errors(forms):
                check = _check_derivations if spec.previous_level else _check_mappings
                yield from check(deriver, forms, node)
        except PhonError as error:
            cause = error.diagnostics[0]
            is_on_same_line = (
                cause.span.source is node.span.source and cause.span.line == node.span.line
            )
            title = f"cannot check this expectation: {cause.title}"
            yield create_finding(
                "failed-expectation",
                title,
                cause.span if is_on_same_line else node.span,
                cause.hint,
            )
    # An error here has been reported for its own line.
    with suppress(PhonError):
        words = spec.list_expect_pair_words()
        forms = read_expect_pairs(words, spec.grammar.inventory, spec.earlier_inventories)
        chain = LevelChain(deriver, forms, "ot") if deriver and spec.previous_level else None
        check_aligned_morphemes(spec, forms, chain.derive_level_inputs if chain else None)


def _check_mappings(deriver: Deriver, forms: Forms, node: tree.ExpectNode) -> Iterator[Diagnostic]:
    """Report each pair in `node` whose output is not the unique optimum for its input."""
    model, inputs = deriver.model, forms.inputs
    assert forms.outputs is not None
    ranking_winners = model.find_ranking_winners(inputs, 3) if model.grammar.ranking else None
    best_outputs = (
        model.find_best_outputs(inputs, 2)
        if deriver.is_weighted or ranking_winners is None
        else None
    )
    alignment_counts = model.analyze_pairs(inputs, forms.outputs, True)[1]
    for row, output in enumerate(forms.outputs):
        if not alignment_counts[row]:
            hint = deriver.explain_unreachable_output(inputs[row], output).title
        elif ranking_winners and (
            winners := {winner.output for winner in ranking_winners[row]}
        ) != {output}:
            hint = f"the ranking gives {format_quoted_names(deriver.encode_words(sorted(winners)))}"
        elif best_outputs and (competitors := _list_competitors(best_outputs[row], output)):
            probability = exp(
                model.compute_log_probabilities([inputs[row]], Words.from_sequences([output]))[0]
            )
            (competitor,) = deriver.encode_words([competitors[0][0]])
            hint = (
                f"its probability is {probability:.3g}, "
                f"and that of `{competitor}` is {exp(competitors[0][1]):.3g}"
            )
        else:
            continue
        yield _create_failure(node, row, hint)


def _check_derivations(
    deriver: Deriver, forms: Forms, node: tree.ExpectNode
) -> Iterator[Diagnostic]:
    """As `_check_mappings`, through all the levels of a spec with `inputs from`."""
    theories = ["ot"] if deriver.spec.grammar.ranking else []
    if deriver.is_weighted or not theories:
        theories.append("maxent")
    assert forms.outputs is not None
    hints: dict[int, str] = {}
    for theory in theories:
        chain = LevelChain(deriver, forms, theory)
        options = DeriveOptions(forms.input_texts, 2 if theory == "maxent" else MAX_TIES)
        _, results = find_chain_outputs(chain, range(len(forms.inputs)), options)
        for row, (expected, entries) in enumerate(zip(forms.outputs, results, strict=True)):
            winners = [
                entry
                for entry in entries
                if theory == "ot" or entry.values[1] > entries[0].values[1] - _TIE_TOLERANCE
            ]
            if not winners:
                hints.setdefault(row, "it has no candidate")
            elif unexpected_winners := [entry for entry in winners if entry.output != expected]:
                outputs = unexpected_winners[0].derivation.outputs
                forms_by_level = map(format_form, chain.derivers[:-1], outputs, strict=True)
                steps = [*forms_by_level, *deriver.encode_words([unexpected_winners[0].output])]
                source = "the weights give" if theory == "maxent" else "the ranking gives"
                hints.setdefault(row, f"{source} " + ", then ".join(f"`{s}`" for s in steps))
    for row in sorted(hints):
        yield _create_failure(node, row, hints[row])


def _create_failure(node: tree.ExpectNode, row: int, hint: str) -> Diagnostic:
    input_word, output_word = node.words[2 * row : 2 * row + 2]
    title = f"`{input_word.span.text}` should become `{output_word.span.text}`, but does not"
    span = input_word.span.extend_to(output_word.span)
    return create_finding("failed-expectation", title, span, hint)


def _list_competitors[Output](
    best_outputs: Sequence[tuple[Output, float]], expected: Output
) -> list[tuple[Output, float]]:
    """Return the (output, log probability) pairs that tie with the first, except `expected`."""
    return [
        (output, log_probability)
        for output, log_probability in best_outputs
        if output != expected and log_probability > best_outputs[0][1] - _TIE_TOLERANCE
    ]
