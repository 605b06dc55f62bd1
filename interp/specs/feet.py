"""Compiles `stress = by feet`: the stressed vowels that it adds, and the metrical constraints."""

from collections.abc import Sequence

from attrs import evolve

from phonlang.dsl import tree
from phonlang.dsl.diagnostics import PhonError, create_error
from phonlang.dsl.source import Span
from phonlang.grammar.alternations.contexts import list_context_slots
from phonlang.grammar.alternations.faithfulness import Faithfulness
from phonlang.grammar.alternations.metrical import (
    METRICAL_FORMS,
    FootAlignment,
    FootPattern,
    Metrical,
    SyllableSlot,
)
from phonlang.grammar.arrays import list_set_bits
from phonlang.grammar.constraints import Side
from phonlang.grammar.inventory import Inventory
from phonlang.grammar.slots import Role, Slot, compute_description_mask, list_agreements
from phonlang.specs.morphology import parse_alignment, split_morpheme_marks
from phonlang.specs.position_keywords import (
    FOOT_END,
    FOOT_KEYWORDS,
    FOOT_START,
    GAP_MARKS,
    SYLLABLE_BOUNDARY,
    SYLLABLE_TIER,
    UNFOOTED,
)
from phonlang.specs.positions import compile_pattern_slots, get_keyword, is_mark
from phonlang.specs.scope import Scope
from phonlang.words.notations import ARPABET

_STRESS, _SECONDARY = "stress", "secondary"
# Maps the first argument of `Align` to whether it is the main foot.
_FOOT_ARGUMENTS = {("foot",): False, ("main", "foot"): True}
_PROPERTIES_BY_ROLE = {
    Role(0): Metrical(0),
    Role.NUCLEUS: Metrical(0),
    Role.LIGHT: Metrical.LIGHT,
    Role.HEAVY: Metrical.HEAVY,
}


def add_stressed_nuclei(inventory: Inventory, nuclei: int) -> Inventory:
    """Return `inventory` with a primary and a secondary stressed copy of each of `nuclei`.

    The copies of `a` are `ˈa` and `ˌa`, and those of ARPAbet `AA` are `AA1` and `AA2`.
    """
    rows = {
        name: dict(zip(inventory.features, values, strict=True)) | {_STRESS: "-", _SECONDARY: "-"}
        for name, values in zip(inventory.segments, inventory.values, strict=True)
    }
    is_arpabet = ARPABET.issuperset(inventory.segments)
    for name in inventory.get_segment_names(nuclei):
        primary, secondary = (name + "1", name + "2") if is_arpabet else ("ˈ" + name, "ˌ" + name)
        rows[primary] = rows[name] | {_STRESS: "+"}
        rows[secondary] = rows[name] | {_STRESS: "+", _SECONDARY: "+"}
    return evolve(Inventory.from_rows(rows), stressable_nuclei=tuple(list_set_bits(nuclei)))


def is_metrical(scope: Scope, node: tree.ConstraintNode) -> bool:
    """Return whether `node` is a named metrical form, aligns feet, or has a pattern with feet."""
    if not node.form:
        return any(is_mark(scope, slot, FOOT_KEYWORDS) for slot in node.slots)
    keyword, arguments = node.form.keyword.text, node.form.arguments
    if keyword.capitalize() == "Align" and arguments:
        words = tuple(map(get_keyword, arguments[0]))
        return words in _FOOT_ARGUMENTS and is_mark(scope, arguments[0][-1], ["foot"])
    return keyword in METRICAL_FORMS and not scope.is_declared(node.form.keyword)


def compile_metrical_constraint(
    scope: Scope, node: tree.ConstraintNode
) -> FootPattern | FootAlignment:
    """Return a constraint with no name or weight."""
    if not (scope.syllables and scope.syllables.has_feet):
        raise create_error(
            "no-feet",
            "this constraint refers to feet, but the spec has none",
            (node.form or node).span,
            "declare `syllables { stress = by feet }`",
        )
    if node.tier and node.tier.text != SYLLABLE_TIER:
        title = f"a constraint on feet counts syllables, and cannot be on `{node.tier.text}`"
        raise create_error(
            "invalid-foot-constraint", title, node.tier.span, f"remove `on {node.tier.text}`"
        )
    return _compile_form(node.form) if node.form else _compile_pattern(scope, node.slots)


def _compile_form(node: tree.FormNode) -> FootPattern | FootAlignment:
    keyword = node.keyword.text
    if keyword in METRICAL_FORMS:
        if node.arguments:
            raise _create_constraint_error(f"`{keyword}` takes no arguments", node.span, "")
        return METRICAL_FORMS[keyword][0]
    target, side = parse_alignment(node)
    words = tuple(get_keyword(part) or "" for part in target)
    return FootAlignment(side is Side.LEFT, _FOOT_ARGUMENTS[words])


def _compile_pattern(scope: Scope, nodes: Sequence[tree.SlotNode]) -> FootPattern:
    """Compile a pattern of syllables, in which `<` and `>` are the edges of a foot.

    A `<` and the next `>` enclose one foot.
    """
    if morpheme_marks := split_morpheme_marks(scope, nodes)[1]:
        title = "one pattern cannot refer to both feet and morphemes"
        hint = "refer to the resulting stress instead, as in `*[+stress] in affix`"
        raise _create_constraint_error(title, morpheme_marks[0].span, hint)
    # The nodes of each syllable, and the properties that its marks require.
    groups: list[list[tree.SlotNode]] = []
    properties: list[Metrical] = []
    # A `<` that awaits its syllable, and the index of the first syllable after an unclosed `<`.
    foot_start = first_index = None
    for previous, node in zip([None, *nodes], nodes, strict=False):
        follows_in = previous is not None and is_mark(scope, previous, ["in"])
        if is_mark(scope, node, [FOOT_START]):
            if foot_start:
                raise _create_edge_error(node)
            foot_start, first_index = node, len(groups)
        elif is_mark(scope, node, [FOOT_END]):
            if foot_start or not groups:
                raise _create_edge_error(node)
            properties[-1] |= Metrical.LAST
            if first_index is not None and len(groups) - first_index > 2:
                raise _create_constraint_error("a foot has at most two syllables", node.span, "")
            if first_index == len(groups) - 2:
                properties[-2] |= Metrical.CONTINUED
            first_index = None
        elif groups and (follows_in or is_mark(scope, node, ["in"])):
            if is_mark(scope, node, [UNFOOTED]):
                groups[-1].pop()
                properties[-1] |= Metrical.UNFOOTED
            else:
                groups[-1].append(node)
        else:
            properties.append(Metrical.FIRST if foot_start else Metrical(0))
            foot_start = None
            if is_mark(scope, node, [UNFOOTED]):
                properties[-1] |= Metrical.UNFOOTED
                node = evolve(node, description=tree.MatrixNode(span=node.span))
            groups.append([node])
    if foot_start:
        raise _create_edge_error(foot_start)
    return FootPattern(
        tuple(_compile_syllable(scope, *pair) for pair in zip(groups, properties, strict=True))
    )


def _compile_syllable(
    scope: Scope, nodes: list[tree.SlotNode], properties: Metrical
) -> SyllableSlot:
    assert scope.syllables
    span, inventory = nodes[0].span.extend_to(nodes[-1].span), scope.inventory
    hint = "each slot matches a syllable by its nucleus, as in `*< [+heavy +stress] σ >`"
    if is_mark(scope, nodes[0], [SYLLABLE_BOUNDARY, *GAP_MARKS]):
        raise _create_constraint_error(f"a pattern with feet cannot have `{span.text}`", span, hint)
    (slot,) = compile_pattern_slots(scope, nodes)
    if slot.index or slot.unlike or list_agreements(slot.description):
        raise _create_constraint_error("a pattern with feet cannot have variables", span, hint)
    matchable_mask = compute_description_mask(scope.syllables.nuclei, inventory)
    if not properties:
        matchable_mask |= inventory.edge
    mask = compute_description_mask(slot.description, inventory)
    if slot.roles not in _PROPERTIES_BY_ROLE or not mask & matchable_mask:
        raise _create_constraint_error(f"`{span.text}` matches no syllable", span, hint)
    if properties & Metrical.UNFOOTED and properties != Metrical.UNFOOTED:
        raise _create_constraint_error("a foot cannot contain an unfooted syllable", span, "")
    return SyllableSlot(properties | _PROPERTIES_BY_ROLE[slot.roles], slot.description)


def _create_edge_error(node: tree.SlotNode) -> PhonError:
    side = "precede" if node.span.text == FOOT_START else "follow"
    title = f"`{node.span.text}` must directly {side} a syllable of its foot"
    return _create_constraint_error(title, node.span, "example: `*< σ >`, or `*σ > #`")


def _create_constraint_error(title: str, span: Span, hint: str) -> PhonError:
    return create_error("invalid-foot-constraint", title, span, hint)


def reject_stress_in_faithfulness(
    inventory: Inventory, constraint: Faithfulness, span: Span
) -> None:
    """Raise `stress-in-faithfulness` if `constraint` refers to stress, which no input has."""

    def refers_to_stress(slot: Slot) -> bool:
        if agreements := list_agreements(slot.description):
            return any(term.feature in (_STRESS, _SECONDARY) for term in agreements)
        mask = compute_description_mask(slot.description, inventory)
        return any(
            mask >> copy & 1 != mask >> nucleus & 1
            for copy, nucleus in inventory.unstressed_by_copy.items()
        )

    for edits in constraint.edits:
        slots = (*edits.rule.slots, *edits.rule.output, *list_context_slots(edits.rule))
        if {_STRESS, _SECONDARY} & set(edits.features) or any(map(refers_to_stress, slots)):
            raise create_error(
                "stress-in-faithfulness",
                "faithfulness cannot refer to stress: it is matched on the input, which has none",
                span,
                "allow the edit everywhere, and restrict it with a constraint on the output, "
                "such as `*ˈə`",
            )
