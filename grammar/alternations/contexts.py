"""Matching of rule contexts that have optional, repeated or alternative parts.

A context is a regular expression over slots. For each binding of its variables, it is evaluated at
all gaps of the inputs at once, so a match is found once however many parses it has.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import count, product
from math import prod

import numpy as np
from attrs import evolve, frozen

from phonlang.grammar.arrays import Bools, Ints, list_set_bits, unpack_masks
from phonlang.grammar.errors import LimitError
from phonlang.grammar.inventory import Inventory
from phonlang.grammar.rules import (
    Boundary,
    Context,
    ContextGroup,
    ContextPart,
    Rewrite,
    RewriteRule,
    Rule,
    build_rewrites,
)
from phonlang.grammar.shapes import compute_slot_mask
from phonlang.grammar.slots import (
    Role,
    Slot,
    Syllables,
    compute_description_mask,
    enumerate_assignments,
)
from phonlang.grammar.words import EDGE, Words

MAX_CONTEXT_BINDINGS = 2_000

# The symbols that each slot matches under one binding of the variables and indices.
type SlotMasks = dict[Slot, int]


@frozen(eq=False)
class ContextVariant:
    """A rewrite that copies only from its target, and applies under any of `bindings`."""

    rule: RewriteRule
    bindings: list[SlotMasks]


def _iterate_slots(parts: Sequence[ContextPart], is_repeated: bool = False) -> Iterator[Slot]:
    """Yield the slots of `parts`; twice inside a repetition, whose copies an index binds."""
    for part in parts:
        if isinstance(part, Slot):
            yield from [part, part] if is_repeated else [part]
        elif isinstance(part, ContextGroup):
            for option in part.options:
                yield from _iterate_slots(option, is_repeated or part.max_count != 1)


def list_context_slots(rule: Rule) -> list[Slot]:
    """Return the slots of `rule.context`, including those in its groups, or [] if it has none."""
    return list(_iterate_slots(rule.context.before + rule.context.after)) if rule.context else []


@lru_cache(maxsize=256)
def compile_context_variants(rule: Rule, inventory: Inventory) -> list[ContextVariant]:
    """Group the bindings of `rule` by their output. Raise `LimitError` if there are too many."""
    slots = list_context_slots(rule)
    sources = set(map(rule.find_source_index, range(len(rule.output))))
    copied_indices = {
        position: slot.index
        for position, slot in enumerate(rule.slots)
        if slot.index and position in sources and position not in range(rule.start, rule.end)
    }
    use_counts = Counter(slot.index or slot.unlike for slot in slots)
    # An index that occurs once restricts nothing, so its values are not enumerated.
    domains = {
        slot.index: inventory.all_segments_mask
        for slot in slots
        if slot.index and (use_counts[slot.index] > 1 or slot.index in copied_indices.values())
    }
    for slot in rule.slots:
        if slot.index in domains:
            domains[slot.index] &= compute_slot_mask(slot, inventory)
    assignments = enumerate_assignments([*slots, *rule.output], inventory)
    if len(assignments) * prod(map(int.bit_count, domains.values())) > MAX_CONTEXT_BINDINGS:
        raise LimitError(
            f"the variables and indices of this rule exceed the limit of {MAX_CONTEXT_BINDINGS:,} "
            "combinations for a context with optional or repeated parts",
            hint="use fewer indices, or narrower classes",
        )
    bindings_by_output: dict[tuple[Rewrite, ...], list[SlotMasks]] = {}
    for assignment in assignments:
        masks = {s: compute_description_mask(s.description, inventory, assignment) for s in slots}
        rewrites = [
            build_rewrites(rule, index, assignment, inventory) for index in range(len(rule.output))
        ]
        for segments in product(*map(list_set_bits, domains.values())):
            bound = {index: 1 << segment for index, segment in zip(domains, segments, strict=True)}
            binding = {s: _restrict_mask(s, mask, bound, inventory) for s, mask in masks.items()}
            copies = {position: bound[index] for position, index in copied_indices.items()}
            for output in product(*rewrites):
                resolved = tuple(_resolve_copy(rewrite, copies, inventory) for rewrite in output)
                bindings_by_output.setdefault(resolved, []).append(binding)
    return [
        ContextVariant(RewriteRule((), rule.start, rule.end, output), bindings)
        for output, bindings in bindings_by_output.items()
    ]


def _restrict_mask(slot: Slot, mask: int, bound: dict[str, int], inventory: Inventory) -> int:
    if slot.index:
        return mask & bound.get(slot.index, inventory.all_segments_mask)
    if slot.unlike in bound:
        return mask & inventory.all_segments_mask & ~bound[slot.unlike]
    return mask


def _resolve_copy(rewrite: Rewrite, copies: dict[int, int], inventory: Inventory) -> Rewrite:
    """Replace a copy of a context slot, whose mask is in `copies`, with the resulting segments."""
    if rewrite.source not in copies:
        return rewrite
    segments = evolve(rewrite, source=0).list_output_segments((copies[rewrite.source],), inventory)
    return Rewrite(sum(1 << segment for segment in segments))


class RuleContextMatcher:
    """Matches contexts on `words`, whose morpheme boundaries precede the symbols `is_boundary`.

    Each word is padded to (separator, edge, segments, edge). The separator matches no slot, so no
    match spans two words. Index g denotes the gap before padded symbol g.
    """

    def __init__(
        self,
        words: Words,
        is_boundary: Bools,
        get_roles: Callable[[Syllables], Ints],
        inventory: Inventory,
    ) -> None:
        self._get_roles = get_roles
        self._symbol_count = len(inventory) + 1
        word_indices = words.compute_symbol_rows()
        self._gaps = np.arange(len(word_indices)) + 2 * word_indices + 2
        # The index into `words.symbols` of each padded symbol; the last one is an edge.
        self._sources = np.full(len(word_indices) + 2 * len(words), EDGE)
        self._sources[self._gaps] = np.arange(len(word_indices))
        self._symbols = words.symbols[self._sources]
        self._is_symbol = np.ones(len(self._sources), bool)
        self._is_symbol[self._gaps[words.starts] - 2] = False
        self._is_boundary: Bools = is_boundary[self._sources]
        self._symbol_matches: dict[int, Bools] = {}

    def find_matches(self, context: Context, bindings: Sequence[SlotMasks]) -> Bools:
        """Return whether `context.after` can start at each symbol, under any of `bindings`."""
        all_gaps = np.ones(len(self._symbols), bool)
        matches = ~all_gaps
        for masks in bindings:
            matches |= self._advance(context.before, all_gaps, masks, 1) & self._advance(
                context.after, all_gaps, masks, -1
            )
        return matches[self._gaps]

    def _advance(
        self, parts: Sequence[ContextPart], gaps: Bools, masks: SlotMasks, direction: int
    ) -> Bools:
        """Return the gaps reached from `gaps` over `parts`, rightwards (1) or leftwards (-1)."""
        for part in parts[::direction]:
            if isinstance(part, ContextGroup):
                gaps = self._advance_group(part, gaps, masks, direction)
            elif isinstance(part, Boundary):
                gaps = gaps & self._match_boundary(part)
            elif direction > 0:
                gaps = np.roll(gaps & self._match_slot(part, masks[part]), 1)
            else:
                gaps = np.roll(gaps, -1) & self._match_slot(part, masks[part])
        return gaps

    def _advance_group(
        self, group: ContextGroup, gaps: Bools, masks: SlotMasks, direction: int
    ) -> Bools:
        """Repeat `group` until its maximum count or a fixed point, which the word length bounds."""
        for repeat_count in count() if group.max_count is None else range(group.max_count):
            reached = gaps.copy() if repeat_count >= group.min_count else np.zeros_like(gaps)
            for option in group.options:
                reached |= self._advance(option, gaps, masks, direction)
            if np.array_equal(reached, gaps):
                break
            gaps = reached
        return gaps

    def _match_boundary(self, boundary: Boundary) -> Bools:
        if boundary.syllables is None:
            return self._is_boundary
        return self._match_roles(boundary.syllables, Role.INITIAL)

    def _match_slot(self, slot: Slot, mask: int) -> Bools:
        if mask not in self._symbol_matches:
            is_member = unpack_masks([mask], self._symbol_count)[0].astype(bool)
            self._symbol_matches[mask] = is_member[self._symbols] & self._is_symbol
        matches: Bools = self._symbol_matches[mask]
        if slot.position:
            matches = matches & self._match_roles(slot.position.syllables, slot.roles)
        return matches

    def _match_roles(self, syllables: Syllables, roles: Role) -> Bools:
        return np.asarray(self._get_roles(syllables)[self._sources] & int(roles) == int(roles))
