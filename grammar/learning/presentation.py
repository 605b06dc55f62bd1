"""The last step of learning: names the new classes and constraints, and orders the constraints."""

from collections.abc import Iterable, Mapping

from attrs import evolve

from phonlang.grammar.class_names import (
    MAX_ENUMERATED_SEGMENTS,
    ClassNames,
    create_class_names,
    find_vowel_mask,
    get_class_names,
)
from phonlang.grammar.constraints import Constraint, Tier, compute_tier_mask
from phonlang.grammar.descriptive_classes import describe_segments
from phonlang.grammar.learning.identifiers import (
    compose_constraint_name,
    format_class_identifier,
    reserve_name,
)
from phonlang.grammar.learning.interface import Evidence
from phonlang.grammar.model import Grammar
from phonlang.grammar.outlines import Outline
from phonlang.grammar.slots import (
    AnyOf,
    Description,
    Difference,
    Matrix,
    NamedClass,
    Segment,
    compute_description_mask,
    list_agreements,
)
from phonlang.grammar.topics import classify_constraint


def present_grammar(
    grammar: Grammar, start: Grammar, evidence: Mapping[Constraint, Evidence], vowel_mask: int = 0
) -> tuple[Grammar, dict[Constraint, Evidence]]:
    """Return an equivalent of `grammar` that is easier to read, and `evidence` keyed to match.

    The constraints and tiers of `start` are unchanged. The new constraints follow them, by topic
    and then by descending gain. `vowel_mask` is used if `grammar` does not identify its vowels.
    """
    inventory, declared_count = grammar.inventory, len(start.constraints)
    declared_vowel_mask = find_vowel_mask(grammar)
    namer = _ClassNamer(grammar, create_class_names(inventory, declared_vowel_mask or vowel_mask))
    new_constraints = sorted(
        grammar.constraints[declared_count:], key=lambda constraint: -evidence[constraint].gain
    )
    if new_constraints and vowel_mask and not declared_vowel_mask:
        # The class records the vowels, so that the saved spec has the same topics and glosses.
        namer.define_class(vowel_mask)
    tiers: dict[Tier | None, Tier] = {
        tier: namer.rewrite_tier(tier) for tier in grammar.tiers if tier not in start.tiers
    }
    rewritten = [
        evolve(namer.rewrite_slots(constraint), tier=tiers.get(constraint.tier, constraint.tier))
        for constraint in new_constraints
    ]
    grammar = evolve(
        grammar,
        classes=(*grammar.classes, *sorted(namer.new_classes, key=lambda named: named.name)),
        tiers=tuple(tiers.get(tier, tier) for tier in grammar.tiers),
        smooth=tuple(evolve(t, tier=tiers.get(t.tier, t.tier)) for t in grammar.smooth),
    )
    declared = grammar.constraints[:declared_count]
    used_names = {c.name for c in declared if c.name} | {
        c.name for c in grammar.mapping_constraints[len(grammar.constraints) :] if c.name
    }
    class_names = get_class_names(grammar)
    new_evidence, ranks = {}, {}
    for original, constraint in zip(new_constraints, rewritten, strict=True):
        outline = Outline(constraint, class_names)
        named = evolve(constraint, name=reserve_name(compose_constraint_name(outline), used_names))
        new_evidence[named] = evidence[original]
        ranks[named] = classify_constraint(outline).rank
    grammar = evolve(grammar, constraints=(*declared, *sorted(ranks, key=ranks.__getitem__)))
    return grammar, {c: evidence[c] for c in declared if c in evidence} | new_evidence


class _ClassNamer:
    """Replaces descriptions by named classes, and collects the new ones in `new_classes`."""

    def __init__(self, grammar: Grammar, names: ClassNames) -> None:
        self._inventory, self._names = grammar.inventory, names
        self.new_classes: list[NamedClass] = []
        self._classes_by_mask = {
            compute_description_mask(named, grammar.inventory): named
            for named in reversed(grammar.classes)
        }
        self._used_names = {
            *grammar.inventory.segments,
            *(named.name for named in grammar.classes),
            *(tier.name for tier in grammar.tiers),
            *(part.name for part in grammar.parts),
        }

    def define_class(self, mask: int) -> NamedClass:
        """Add the class `mask`, which must have a name."""
        stem = format_class_identifier(self._names.get_name(mask) or "")
        named = NamedClass(
            reserve_name(stem, self._used_names), self._names.classes[mask].description
        )
        self.new_classes.append(named)
        self._classes_by_mask.setdefault(mask, named)
        return named

    def rewrite_tier(self, tier: Tier) -> Tier:
        """Keep any `except`, because it shows the transparent segments."""
        if isinstance(tier.description, Difference):
            return evolve(tier, description=self._rewrite_operands(tier.description))
        return evolve(tier, description=self.rewrite_description(tier.description))

    def rewrite_slots(self, constraint: Constraint) -> Constraint:
        tier_mask = compute_tier_mask(constraint.tier, self._inventory)
        slots = (
            slot
            if list_agreements(slot.description)
            else evolve(slot, description=self.rewrite_description(slot.description, tier_mask))
            for slot in constraint.slots
        )
        return evolve(constraint, slots=tuple(slots))

    def rewrite_description(self, description: Description, tier_mask: int = -1) -> Description:
        """Return a description that matches the same symbols of `tier_mask`."""
        full_mask = compute_description_mask(description, self._inventory)
        if isinstance(description, Segment) or full_mask == self._inventory.edge:
            return description
        for mask in (full_mask & tier_mask, full_mask):
            if mask == self._inventory.all_segments_mask:
                return Matrix()
            if mask in self._classes_by_mask:
                return self._classes_by_mask[mask]
            name = self._names.get_name(mask)
            if name and name.endswith("] segment"):
                # A name such as "[+f] segment" only repeats the matrix.
                return description
            if name and mask in self._names.classes:
                return self.define_class(mask)
            is_listable = (
                mask in self._names.classes and mask.bit_count() <= MAX_ENUMERATED_SEGMENTS
            )
            if is_listable and not isinstance(description, Difference):
                return describe_segments(mask, self._inventory)
        return self._rewrite_operands(description)

    def _rewrite_operands(self, description: Description) -> Description:
        match description:
            case AnyOf(members):
                return AnyOf(self._rewrite_members(members))
            case Difference(members, exceptions):
                return Difference(self._rewrite_members(members), self._rewrite_members(exceptions))
        return description

    def _rewrite_members(self, members: Iterable[Description]) -> tuple[Description, ...]:
        """Rewrite each of `members`, and flatten nested sets."""
        flattened: list[Description] = []
        for member in map(self.rewrite_description, members):
            flattened += member.members if isinstance(member, AnyOf) else [member]
        return tuple(flattened)
