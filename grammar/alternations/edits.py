"""Edit graphs: one acyclic graph per input, with exactly one path per candidate.

Each input position has one node per number of segments already inserted in the preceding gap,
followed by the inner nodes of multi-segment edits. An arc emits one symbol: a segment, epsilon or
the final word edge. A bundle is the set of arcs between two nodes; equal bundles are stored once.
"""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import pairwise
from math import inf
from typing import NamedTuple

import numpy as np
from attrs import evolve, frozen

from phonlang.grammar.alternations.contexts import (
    RuleContextMatcher,
    SlotMasks,
    compile_context_variants,
)
from phonlang.grammar.alternations.faithfulness import (
    MAX_INPUT_LENGTH,
    EditRule,
    Faithfulness,
    UnderlyingForm,
    get_agreeing_segments,
)
from phonlang.grammar.arrays import Bools, Floats, Ints, list_set_bits, unpack_masks
from phonlang.grammar.counterparts import get_substitution_mask
from phonlang.grammar.errors import LimitError, WordError
from phonlang.grammar.inventory import Inventory
from phonlang.grammar.rules import RewriteRule
from phonlang.grammar.syllables import build_syllabifier
from phonlang.grammar.words import EDGE, Words

# Column indices of epsilon and of the final word edge, which follow the segment columns.
EPSILON, FINAL_EDGE = -2, -1
NO_ARC = -1
_MAX_INNER_NODES = 64

# Maps each replacement of an input substring to the bitmask of the constraints that it violates.
type Edits = dict[tuple[int, ...], int]


@frozen(eq=False)
class EditGraphs:
    """The edit graphs of a batch of inputs.

    `bundles[t, j, b]` is the bundle from node t of input b to node t + `jumps[j]`; bundle 0 is
    empty. `arcs[bundle, symbol]` is a row index into `profiles`, the faithfulness violation
    vectors, or `NO_ARC`. Paths run from node 0 to `final_nodes[b]`. Input position p starts at node
    p · `stride`.

    Graphs with hidden structure have no stride. They have the `marks` of each profile, and no arc
    joins two nodes between consecutive `layer_offsets`.
    """

    bundles: Ints
    jumps: tuple[int, ...]
    final_nodes: Ints
    arcs: Ints
    profiles: Floats
    stride: int = 0
    marks: tuple[str, ...] = ()
    layer_offsets: Ints | None = None
    # An upper bound on the number of segments of a candidate.
    max_output_length: int = 0

    def __len__(self) -> int:
        return len(self.final_nodes)

    def take(self, rows: Ints) -> EditGraphs:
        node_count = int(self.final_nodes[rows].max(initial=0)) + 1
        return evolve(
            self, bundles=self.bundles[:node_count, :, rows], final_nodes=self.final_nodes[rows]
        )

    def split_into_blocks(self, costs: Ints, block_cost: int) -> Iterator[Ints]:
        """Split the rows, sorted by length, into blocks whose `costs` sum to about `block_cost`."""
        order = np.argsort(self.final_nodes, kind="stable")
        block_indices = np.cumsum(costs[order]) // block_cost
        return iter(
            np.split(order, np.flatnonzero(np.diff(block_indices)) + 1) if len(order) else ()
        )

    @cached_property
    def bundle_groups(self) -> list[tuple[int, int, int, Ints]]:
        """Tuples (source, target, bundle, input rows), in descending order of source node."""
        groups = []
        for node, jump_index in np.argwhere(self.bundles.any(axis=2))[::-1].tolist():
            input_bundles = self.bundles[node, jump_index]
            order = np.argsort(input_bundles, kind="stable")
            boundaries = [
                0,
                *(np.flatnonzero(np.diff(input_bundles[order])) + 1).tolist(),
                len(order),
            ]
            for start, stop in pairwise(boundaries):
                if bundle := int(input_bundles[order[start]]):
                    groups.append((node, node + self.jumps[jump_index], bundle, order[start:stop]))
        return groups


class _RuleVariant(NamedTuple):
    constraint: int
    named_edits: EditRule
    rule: RewriteRule
    # For a rule with a `context`, the bindings under which this variant applies.
    bindings: Sequence[SlotMasks] = ()

    @property
    def read_slots(self) -> list[int]:
        """The indices of the slots whose segments determine the rule's output."""
        sources = {piece.source for piece in self.rule.output if piece.source is not None}
        return sorted({*range(self.rule.start, self.rule.end), *sources})


def _compile_variants(
    constraint_index: int, named_edits: EditRule, inventory: Inventory
) -> list[_RuleVariant]:
    rule = named_edits.rule
    if rule.context:
        return [
            _RuleVariant(constraint_index, named_edits, variant.rule, variant.bindings)
            for variant in compile_context_variants(rule, inventory)
        ]
    return [_RuleVariant(constraint_index, named_edits, part) for part in rule.compile(inventory)]


class _ConcatenatedInputs:
    """The concatenated inputs. An index denotes both a symbol and the gap before it."""

    def __init__(self, inputs: Sequence[UnderlyingForm], inventory: Inventory) -> None:
        self._inventory = inventory
        self.words = words = Words.from_sequences(form.segments for form in inputs)
        self._get_roles = cache(
            lambda syllables: build_syllabifier(syllables, inventory).assign_roles(words)
        )
        self.input_index = words.compute_symbol_rows()
        self.position = np.arange(len(self.input_index)) - words.starts[self.input_index]
        self.remaining_count = words.lengths[self.input_index] - self.position
        self.is_boundary = np.zeros(len(self.input_index), bool)
        self.in_root = np.ones(len(self.input_index), bool)
        for start, form in zip(words.starts.tolist(), inputs, strict=True):
            if form.boundaries:
                self.is_boundary[[start + boundary for boundary in form.boundaries]] = True
                self.in_root[start : start + len(form.segments)] = [
                    morpheme == form.root for morpheme in form.list_segment_morphemes()
                ]

    def get_symbols(self, indices: Ints, offset: int) -> Ints:
        return self.words.symbols[indices + offset]

    @cached_property
    def _context_matcher(self) -> RuleContextMatcher:
        return RuleContextMatcher(self.words, self.is_boundary, self._get_roles, self._inventory)

    def find_matches(self, variant: _RuleVariant, symbol_count: int) -> Ints:
        """Return the indices at which the target of `variant` can start."""
        named_edits, rule = variant.named_edits, variant.rule
        trailing_slot_count = len(named_edits.rule.slots) - rule.start
        in_bounds = (self.position + 1 >= rule.start) & (
            self.remaining_count + 1 >= trailing_slot_count
        )
        indices = np.flatnonzero(in_bounds & (self.remaining_count >= rule.end - rule.start))
        for boundary in named_edits.rule.boundaries:
            gaps = np.clip(indices + boundary - rule.start, 0, len(self.is_boundary) - 1)
            indices = indices[
                self.is_boundary[gaps] & (self.input_index[gaps] == self.input_index[indices])
            ]
        if named_edits.in_root is not None:
            # An insertion has no target, so the segments on both sides of its gap are checked.
            target_offsets = range(rule.end - rule.start) if rule.end > rule.start else (-1, 0)
            for offset in target_offsets:
                is_edge = self.get_symbols(indices, offset) == EDGE
                indices = indices[is_edge | (self.in_root[indices + offset] == named_edits.in_root)]
        if context := named_edits.rule.context:
            is_match = self._context_matcher.find_matches(context, variant.bindings)
            return indices[is_match[indices + context.start - rule.start]]
        for offset, slot in enumerate(named_edits.rule.slots, -rule.start):
            if slot.position:
                roles = self._get_roles(slot.position.syllables)
                required_roles = int(slot.roles)
                indices = indices[roles[indices + offset] & required_roles == required_roles]
        # One table per slot, of shape [symbol, patterns packed as bits].
        slot_tables = [
            np.packbits(unpack_masks(masks, symbol_count).T, axis=1)
            for masks in zip(*rule.patterns, strict=True)
        ]
        if not slot_tables:
            return indices
        matches = []
        for block in np.array_split(
            indices, 1 + len(indices) * slot_tables[0].shape[1] // 4_000_000
        ):
            rows = [
                table[self.get_symbols(block, slot - rule.start)]
                for slot, table in enumerate(slot_tables)
            ]
            matches.append(block[np.bitwise_and.reduce(rows).any(axis=1)])
        return np.concatenate(matches)


class EditGraphBuilder:
    """Builds edit graphs from faithfulness constraints, excluding edits that violate a hard one."""

    def __init__(
        self, inventory: Inventory, constraints: Sequence[Faithfulness], insertions: int
    ) -> None:
        self.inventory = inventory
        self.constraints = tuple(constraints)
        self._variants: dict[int, list[_RuleVariant]] = {0: [], 1: []}
        for constraint_index, constraint in enumerate(constraints):
            for named_edits in constraint.edits:
                try:
                    variants = _compile_variants(constraint_index, named_edits, inventory)
                except LimitError as error:
                    raise LimitError(str(error), [constraint], error.hint) from None
                self._variants.setdefault(named_edits.rule.width, []).extend(variants)
        self.max_insertions = insertions if self._variants[0] else 0
        self.hard_constraint_mask = sum(
            1 << index for index, constraint in enumerate(constraints) if constraint.weight == inf
        )
        rules = [edits.rule for constraint in constraints for edits in constraint.edits]
        ratios = [-(-len(rule.output) // rule.width) for rule in rules if rule.width]
        # The most output segments for one input segment and the gap before it.
        self._growth = max([1, *ratios]) + self.max_insertions
        self._max_input_length = MAX_INPUT_LENGTH
        self._get_outputs = cache(self._compute_outputs)

    def find_sites(self, inputs: Sequence[UnderlyingForm]) -> dict[int, tuple[Ints, list[Edits]]]:
        """Map each target width to (site index of each input symbol, edits of each site)."""
        return self._find_sites(_ConcatenatedInputs(inputs, self.inventory))

    def _find_sites(self, text: _ConcatenatedInputs) -> dict[int, tuple[Ints, list[Edits]]]:
        """Group the input symbols into sites with identical edits, for each target width."""
        symbol_count = len(self.inventory) + 1
        sites_by_width = {}
        for width, variants in self._variants.items():
            site_keys = (
                text.words.symbols + 1 if width == 1 else np.zeros(len(text.input_index), np.intp)
            )
            applies = np.zeros((len(variants), len(site_keys)), bool)
            for variant_index, variant in enumerate(variants):
                indices = text.find_matches(variant, symbol_count)
                applies[variant_index, indices] = True
                columns = [
                    text.get_symbols(indices, slot - variant.rule.start)
                    for slot in variant.read_slots
                ]
                for column in columns or [np.zeros(len(indices), np.intp)]:
                    if site_keys.max(initial=0) > 2**40:
                        site_keys = np.unique(site_keys, return_inverse=True)[1]
                    site_keys = site_keys * (symbol_count + 1)
                    site_keys[indices] += column % symbol_count + 1
            _, first_indices, site_indices = np.unique(
                site_keys, return_index=True, return_inverse=True
            )
            site_edits = [
                self._collect_edits(text, index, width, applies[:, index])
                for index in first_indices.tolist()
            ]
            sites_by_width[width] = site_indices, site_edits
        return sites_by_width

    def _collect_edits(
        self, text: _ConcatenatedInputs, index: int, width: int, applies: Bools
    ) -> Edits:
        """Return the edits of `width` segments at `index`, from the variants in `applies`."""
        symbols = text.words.symbols
        target = tuple(symbols[index : index + width].tolist())
        edits: Edits = {}
        ident_variants = []
        for variant_index in np.flatnonzero(applies).tolist():
            variant = self._variants[width][variant_index]
            if variant.named_edits.features:
                ident_variants.append(variant)
                continue
            read_segments = tuple(
                int(symbols[index + slot - variant.rule.start]) for slot in variant.read_slots
            )
            for output in self._get_outputs(width, variant_index, read_segments):
                edits[output] = edits.get(output, 0) | 1 << variant.constraint
        if ident_variants:
            changeable = frozenset(
                feature for variant in ident_variants for feature in variant.named_edits.features
            )
            for segment in list_set_bits(
                get_substitution_mask(self.inventory, target[0], changeable)
            ):
                edits.setdefault((segment,), 0)
            for variant in ident_variants:
                identical_mask = get_agreeing_segments(
                    self.inventory, target[0], variant.named_edits.features
                )
                for output in edits:
                    if len(output) == 1 and not identical_mask >> output[0] & 1:
                        edits[output] |= 1 << variant.constraint
        return {
            output: constraint_mask
            for output, constraint_mask in edits.items()
            if constraint_mask and output != target
        }

    def _compute_outputs(
        self, width: int, variant_index: int, read_segments: tuple[int, ...]
    ) -> list[tuple[int, ...]]:
        variant = self._variants[width][variant_index]
        segment_by_slot = dict(zip(variant.read_slots, read_segments, strict=True))
        slot_masks = tuple(
            1 << segment_by_slot.get(slot, 0) for slot in range(len(variant.named_edits.rule.slots))
        )
        try:
            return list(variant.rule.generate_outputs(slot_masks, self.inventory))
        except LimitError as error:
            raise LimitError(str(error), [self.constraints[variant.constraint]]) from None

    def list_orders(self, form: UnderlyingForm) -> list[UnderlyingForm]:
        """Return the orders of the segments of `form` to which edits apply."""
        return [form]

    def limit_output_length(self, max_length: int) -> None:
        """Lower the limit on inputs so that no candidate has more than `max_length` segments."""
        self._max_input_length = (max_length - self.max_insertions) // self._growth

    def check_lengths(self, inputs: Sequence[UnderlyingForm]) -> None:
        """Raise `WordError` for an input that is too long."""
        for row, form in enumerate(inputs):
            if len(form.segments) > self._max_input_length:
                title = (
                    f"this input has {len(form.segments):,} segments, which exceeds the limit of "
                    f"{self._max_input_length}"
                )
                raise WordError("limit-exceeded", title, row)

    def build_graphs(self, inputs: Sequence[UnderlyingForm]) -> EditGraphs:
        """Build the edit graphs of `inputs`.

        Raise `WordError` for an input longer than `MAX_INPUT_LENGTH`, and `LimitError` if a
        position needs more than `_MAX_INNER_NODES` nodes.
        """
        self.check_lengths(inputs)
        text = _ConcatenatedInputs(inputs, self.inventory)
        sites = self._find_sites(text)
        allowed_edits = {
            width: [
                {
                    output: mask
                    for output, mask in edits.items()
                    if not mask & self.hard_constraint_mask
                }
                for edits in site_edits
            ]
            for width, (_, site_edits) in sites.items()
        }
        site_indices = sites[1][0]
        first_indices = np.unique(site_indices, return_index=True)[1]
        for edits, symbol in zip(
            allowed_edits[1], text.words.symbols[first_indices].tolist(), strict=True
        ):
            edits[(symbol,)] = 0
        layout = _GraphLayout(allowed_edits, self.max_insertions, len(self.inventory) + 2)
        if layout.stride > _MAX_INNER_NODES:
            title = (
                f"these rules exceed the limit of {_MAX_INNER_NODES} multi-segment replacements "
                "at one position"
            )
            raise LimitError(
                title,
                self.constraints,
                "narrow the classes in their outputs, or let each rule output one segment",
            )
        ends = text.words.lengths * layout.stride + self.max_insertions + 1
        shape = (int(ends.max(initial=0)) + 1, len(layout.jumps), len(inputs))
        bundles = np.zeros(shape, np.intp)
        for (width, node, jump), bundle_by_site in layout.links.items():
            symbol_bundles = bundle_by_site[sites[width][0]]
            used_indices = np.flatnonzero(symbol_bundles)
            nodes = text.position[used_indices] * layout.stride + node
            bundles[nodes, layout.jumps.index(jump), text.input_index[used_indices]] = (
                symbol_bundles[used_indices]
            )
        profiles = unpack_masks(list(layout.profiles), len(self.constraints)).astype(float)
        return EditGraphs(
            bundles,
            layout.jumps,
            ends,
            layout.build_arc_table(),
            profiles,
            layout.stride,
            max_output_length=int(text.words.lengths.max(initial=1)) * self._growth
            + self.max_insertions,
        )


class _GraphLayout:
    """The nodes and bundles of one input position.

    `links[width, node, jump]` holds the bundle index of each site. Node indices are relative to the
    first node of the position, and `stride` is the number of nodes per position.
    """

    def __init__(self, sites: dict[int, list[Edits]], insertions: int, symbol_count: int) -> None:
        self.profiles = {0: 0}
        self._bundles: dict[frozenset[tuple[int, int]], int] = {frozenset(): 0}
        self._symbol_count = symbol_count
        self.links: dict[tuple[int, int, int], Ints] = {}
        suffixes = {
            width: list(map(_collect_suffixes, site_edits)) for width, site_edits in sites.items()
        }
        inner_node_counts = {
            width: max(map(len, site_edits), default=0) for width, site_edits in suffixes.items()
        }
        self.stride = insertions + 1 + sum(inner_node_counts.values())
        first_inner_node = insertions + 1
        for width, site_edits in sites.items():
            for site, edits in enumerate(site_edits):
                nodes = {
                    suffix: first_inner_node + offset
                    for offset, suffix in enumerate(suffixes[width][site])
                }
                nodes[()] = width * self.stride
                if width:
                    arcs = self._build_replacement_arcs(edits, nodes, insertions)
                else:
                    arcs = self._build_insertion_arcs(edits, insertions)
                for (node, target), bundle in arcs.items():
                    if (key := (width, node, target - node)) not in self.links:
                        self.links[key] = np.zeros(len(site_edits), np.intp)
                    bundle_index = self._bundles.setdefault(
                        frozenset(bundle.items()), len(self._bundles)
                    )
                    self.links[key][site] = bundle_index
                    for constraint_mask in bundle.values():
                        self.profiles.setdefault(constraint_mask, len(self.profiles))
            first_inner_node += inner_node_counts[width]
        self.jumps = tuple(sorted({jump for _, _, jump in self.links}))

    @staticmethod
    def _build_insertion_arcs(
        edits: Edits, max_insertions: int
    ) -> dict[tuple[int, int], dict[int, int]]:
        """Map (source, target) to {symbol: constraint bitmask} for the insertions in one gap."""
        arcs: dict[tuple[int, int], dict[int, int]] = {}
        for node in range(max_insertions):
            arcs[node, node + 1] = {output[0]: mask for output, mask in edits.items()}
            arcs.setdefault((node, max_insertions), {})[EPSILON] = 0
        return arcs

    @staticmethod
    def _build_replacement_arcs(
        edits: Edits, nodes: dict[tuple[int, ...], int], start_node: int
    ) -> dict[tuple[int, int], dict[int, int]]:
        """Map (source, target) to {symbol: constraint bitmask} for edits that consume input."""
        if (EDGE,) in edits:
            return {(start_node, start_node + 1): {FINAL_EDGE: 0}}
        arcs = {
            (node, nodes[suffix[1:]]): {suffix[0]: 0} for suffix, node in nodes.items() if suffix
        }
        for output, mask in edits.items():
            symbol = output[0] if output else EPSILON
            arcs.setdefault((start_node, nodes[output[1:]]), {})[symbol] = mask
        return arcs

    def build_arc_table(self) -> Ints:
        """Return the profile index of each arc [bundle, symbol], or `NO_ARC`."""
        table = np.full((len(self._bundles), self._symbol_count), NO_ARC)
        for index, bundle in enumerate(self._bundles):
            table[index, [symbol for symbol, _ in bundle]] = [
                self.profiles[mask] for _, mask in bundle
            ]
        return table


def _collect_suffixes(edits: Edits) -> list[tuple[int, ...]]:
    """Return the non-empty proper suffixes of the outputs of `edits`, longest first."""
    suffixes = {output[start:] for output in edits for start in range(1, len(output))}
    return sorted(suffixes, key=lambda suffix: (-len(suffix), suffix))
