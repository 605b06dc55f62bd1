"""Hidden structure: edit graphs composed with nondeterministic structure machines.

The output machine sees only overt segments. A `StructuralConstraint` also sees structure, such as
morphemes or feet, so its violations are counted on the arcs of the edit graph. The composed graph
has one path for each combination of an alignment and a structure, and is packed as `EditGraphs`.
Every sum and search then treats structures as it treats alignments.

To add a kind of structure:

1. Subclass `StructuralConstraint`, and compile its declarations into `Grammar.structural`.
2. Subclass `StructureMachine`, and append it in `mapping.create_structure_machines`. The machines
   run in sequence: each reads the symbols that the previous one emits.
3. In `advance`, report violations by index into `Grammar.structural`, and emit marks for printing.
   The marks of a candidate become its `CandidateAnalysis.structure`.

Each structure must have exactly one accepting run, or its weight is counted several times. A
machine may guess, and later reject a wrong guess by returning no step: dead states are removed.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import product
from math import inf
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve
from numpy.typing import NDArray

from phonlang.grammar.alternations.edits import (
    EPSILON,
    FINAL_EDGE,
    NO_ARC,
    EditGraphBuilder,
    EditGraphs,
)
from phonlang.grammar.alternations.faithfulness import UnderlyingForm
from phonlang.grammar.arrays import Floats
from phonlang.grammar.constraints import MAX_ALIGNED_LENGTH
from phonlang.grammar.errors import GrammarError, LimitError, WordError
from phonlang.grammar.model import Grammar

MAX_STRUCTURE_STEPS = 1_000_000
MAX_GRAPH_CELLS = 200_000_000
# An input's orders take similar numbers of steps. It is rejected early if the total, extrapolated
# from the first orders, exceeds the limit by this factor.
_PROJECTION_MARGIN = 2

# Pairs of an index into `Grammar.structural` and a count. Counts of the same index are summed.
type Violations = tuple[tuple[int, int], ...]
# The (symbol, profile) of each arc of a bundle.
type _BundleArcs = tuple[tuple[int, int], ...]
# The target node and the bundle of a link in a composed graph.
type _Link = tuple[int, int]
# A bundle of an edit graph, followed by the last three fields of its `EditArc`s.
type _EditBundle = tuple[int, int, int, int]
# The state of each machine, or () after the final edge.
type _States = tuple[Any, ...]
# The next states' numbers, each with a bundle that leads to it, and the number of steps.
type _Transitions = tuple[list[tuple[int, int]], int]


class EditArc(NamedTuple):
    """An arc of an edit graph, which emits `symbol`: a segment, `EPSILON` or `FINAL_EDGE`.

    Its edit replaces the input segments `position : position + width`, and emits `remaining_count`
    more segments after this one. With `width` 0, the arc is in the gap before `position`: an
    insertion, an `EPSILON` that ends the gap's insertions, or the final edge.
    """

    symbol: int
    position: int
    width: int
    remaining_count: int


class Step(NamedTuple):
    """A transition to `state` that emits `symbol`, after `marks`, each of one character."""

    state: Any
    symbol: int
    violations: Violations = ()
    marks: str = ""


class StructureMachine:
    """A nondeterministic transducer over the arcs of an edit graph. States must be hashable."""

    def list_orders(self, form: UnderlyingForm) -> Sequence[UnderlyingForm]:
        """Return the orders of the segments of `form`. Its candidates are those of every order.

        Faithfulness contexts and `EditArc.position` refer to the reordered form. Its `morphemes`
        field identifies the parts of a morpheme that an infix splits.
        """
        return [form]

    def list_start_states(self, form: UnderlyingForm) -> Iterable[Any]:
        """Return the start states for `form`, one of the orders.

        This is called before the calls of `advance` for `form`, and after those for other forms.
        """
        raise NotImplementedError

    def get_context(self, position: int, width: int) -> Hashable:
        """Return all that `advance` reads of the current input for an arc with this location.

        Transitions are cached by it, across positions and inputs.
        """
        raise NotImplementedError

    def advance(self, state: Any, arc: EditArc) -> Iterable[Step]:
        """Return the transitions from `state` on `arc`. A step on `FINAL_EDGE` accepts."""
        raise NotImplementedError


class _Profile(NamedTuple):
    """`edit_profile` is a row index into the `profiles` of the graphs before composition."""

    edit_profile: int = 0
    violations: Violations = ()
    marks: str = ""


class StructureGraphBuilder(EditGraphBuilder):
    """Builds graphs whose profiles have the faithfulness, then the structural violations."""

    def __init__(self, grammar: Grammar, machines: Sequence[StructureMachine]) -> None:
        super().__init__(grammar.inventory, grammar.faithfulness, grammar.insertions)
        if grammar.slot_alignments:
            self.limit_output_length(MAX_ALIGNED_LENGTH)
        self.machines = machines
        self._structural = grammar.structural

    def build_graphs(self, inputs: Sequence[UnderlyingForm]) -> EditGraphs:
        """Raise `WordError` if a machine rejects an input, or above `MAX_STRUCTURE_STEPS` steps."""
        self.check_lengths(inputs)
        orders_by_form = {}
        for form in dict.fromkeys(inputs):
            with _attribute_errors(form, inputs):
                orders_by_form[form] = self.list_orders(form)
        orders = [order for form_orders in orders_by_form.values() for order in form_orders]
        edit_graphs = super().build_graphs(orders)
        hard_indices = {k for k, other in enumerate(self._structural) if other.weight == inf}
        composer = _Composer(edit_graphs, self.machines, hard_indices, self.max_insertions)
        graphs = []
        first_row = 0
        for form, form_orders in orders_by_form.items():
            with _attribute_errors(form, inputs):
                graphs.append(composer.compose_orders(form_orders, first_row))
            first_row += len(form_orders)
        profiles = list(composer.profiles)
        structural_counts = np.zeros((len(profiles), len(self._structural)))
        for row, profile in enumerate(profiles):
            for index, count in profile.violations:
                structural_counts[row, index] += count
        edit_counts = edit_graphs.profiles[[profile.edit_profile for profile in profiles]]
        packed_graphs = _pack_graphs(
            graphs,
            composer.bundles.arcs,
            symbol_count=edit_graphs.arcs.shape[1],
            profiles=np.hstack([edit_counts, structural_counts]),
            marks=tuple(profile.marks for profile in profiles),
        )
        packed_graphs = evolve(packed_graphs, max_output_length=edit_graphs.max_output_length)
        if len(graphs) == len(inputs):
            return packed_graphs
        rows = {form: row for row, form in enumerate(orders_by_form)}
        return packed_graphs.take(np.array([rows[form] for form in inputs]))

    def list_orders(self, form: UnderlyingForm) -> list[UnderlyingForm]:
        orders = [form]
        for machine in self.machines:
            orders = [order for previous in orders for order in machine.list_orders(previous)]
        return orders


@contextmanager
def _attribute_errors(form: UnderlyingForm, inputs: Sequence[UnderlyingForm]) -> Iterator[None]:
    """Convert a `GrammarError` to a `WordError` at the row of `form` in `inputs`."""
    try:
        yield
    except GrammarError as error:
        raise WordError(error.code, str(error), list(inputs).index(form), hint=error.hint) from None


class _Bundles:
    """Numbers the bundles of the composed graphs. A bundle has at most one arc per symbol."""

    def __init__(self) -> None:
        self.arcs: list[_BundleArcs] = []
        self._indices: dict[_BundleArcs, int] = {}
        self.get_index(())
        self.free_epsilon = self.get_index(((EPSILON, 0),))
        self.get_union = cache(self._compute_union)

    def get_index(self, arcs: _BundleArcs) -> int:
        index = self._indices.setdefault(arcs, len(self.arcs))
        if index == len(self.arcs):
            self.arcs.append(arcs)
        return index

    def _compute_union(self, first: int, second: int) -> int | None:
        """Return the bundle with the arcs of both, or None if they have a symbol in common."""
        arcs = self.arcs[first] + self.arcs[second]
        return self.get_index(tuple(sorted(arcs))) if len(dict(arcs)) == len(arcs) else None


class _Graph:
    """An acyclic graph, built from its final node 0 backward. The last node is the start.

    Nodes with the same outgoing links are merged, which preserves the paths.
    """

    def __init__(self, bundles: _Bundles) -> None:
        self.nodes: dict[tuple[_Link, ...], int] = {(): 0}
        self._bundles = bundles

    def add_node(self, links: list[_Link]) -> int:
        """Return the node with the outgoing `links`.

        Links with the same target are united. If they have a symbol in common, one is moved behind
        an epsilon arc.
        """
        bundle_by_target: dict[int, int] = {}
        parallel_links = []
        for target, bundle in links:
            if target not in bundle_by_target:
                bundle_by_target[target] = bundle
            elif union := self._bundles.get_union(bundle_by_target[target], bundle):
                bundle_by_target[target] = union
            else:
                parallel_links.append((target, bundle))
        if parallel_links:
            detour = self.add_node(parallel_links), self._bundles.free_epsilon
            return self.add_node([*bundle_by_target.items(), detour])
        return self.nodes.setdefault(tuple(bundle_by_target.items()), len(self.nodes))

    def merge_prefixes(self) -> _Graph:
        """Return a graph with the same paths, in which nodes with equal incoming links are merged.

        The n positions of an infix then share the segments before it, so n² nodes become about n.
        """
        # Merged nodes are numbered from the start. An incoming link has a source and a bundle.
        merged_nodes: dict[tuple[_Link, ...], int] = {}
        incoming: dict[int, list[_Link]] = defaultdict(list)
        for links, node in reversed(self.nodes.items()):
            key = tuple(sorted(incoming.pop(node, ())))
            source = merged_nodes.setdefault(key, len(merged_nodes))
            for target, bundle in links:
                incoming[target].append((source, bundle))
        graph = _Graph(self._bundles)
        outgoing: dict[int, list[_Link]] = defaultdict(list)
        for links, node in reversed(merged_nodes.items()):
            target = graph.add_node(outgoing.pop(node, []))
            for source, bundle in links:
                outgoing[source].append((target, bundle))
        return graph


class _Composer:
    """Composes rows of `graphs` with `machines`. All results share `profiles` and `bundles`."""

    def __init__(
        self,
        graphs: EditGraphs,
        machines: Sequence[StructureMachine],
        hard_indices: set[int],
        max_insertions: int,
    ) -> None:
        self.profiles = {_Profile(): 0}
        self.bundles = _Bundles()
        self._graphs = graphs
        self._machines = machines
        self._hard_indices = hard_indices
        self._max_insertions = max_insertions
        self._step_count = 0
        self._get_bundle_arcs = cache(self._list_bundle_arcs)
        self._get_profile_index = cache(self._index_profile)
        # States are numbered, since their nested tuples are slow to hash. 0 follows the final edge.
        self._states: list[_States] = [()]
        self._state_numbers: dict[_States, int] = {(): 0}
        self._transition_tables: dict[Hashable, dict[int, _Transitions]] = defaultdict(dict)

    def _get_state_number(self, states: _States) -> int:
        number = self._state_numbers.setdefault(states, len(self._states))
        if number == len(self._states):
            self._states.append(states)
        return number

    def _get_transition_table(self, edit_bundle: _EditBundle) -> dict[int, _Transitions]:
        """Return the transitions so far on `edit_bundle` in its context, by state number."""
        bundle, position, width, remaining_count = edit_bundle
        contexts = [machine.get_context(position, width) for machine in self._machines]
        return self._transition_tables[bundle, remaining_count, *contexts]

    def compose_orders(self, orders: Sequence[UnderlyingForm], first_row: int) -> _Graph:
        """Return the union of the composed graphs of `orders`, the rows from `first_row`."""
        graph = _Graph(self.bundles)
        self._step_count = 0
        start_links = []
        for index, form in enumerate(orders):
            start_links += self._compose_row(first_row + index, form, graph)
            projected_count = self._step_count * len(orders) / (index + 1)
            if projected_count > _PROJECTION_MARGIN * MAX_STRUCTURE_STEPS:
                raise _create_step_limit_error()
        if start_links:
            graph.add_node(start_links)
        return graph.merge_prefixes() if len(orders) > 1 else graph

    def _compose_row(self, row: int, form: UnderlyingForm, graph: _Graph) -> list[_Link]:
        """Add the composition's live states to `graph`. Return the links of its start states."""
        start_states = list(product(*(m.list_start_states(form) for m in self._machines)))
        # Maps each edit graph node and machine states to their index. Index 0 is the final node.
        indices: dict[int, dict[int, int]] = defaultdict(dict)
        for index, states in enumerate(start_states, 1):
            indices[0][self._get_state_number(states)] = index
        indices[int(self._graphs.final_nodes[row])] = {0: 0}
        state_count = len(start_states) + 1
        outgoing: dict[int, list[_Link]] = defaultdict(list)
        for node, edit_links in self._list_edit_links(row):
            sources = indices.pop(node, {})
            for target_node, edit_bundle in edit_links:
                targets, table = indices[target_node], self._get_transition_table(edit_bundle)
                for number, source in sources.items():
                    if number not in table:
                        table[number] = self._list_transitions(self._states[number], edit_bundle)
                    transitions, step_count = table[number]
                    self._step_count += step_count
                    if self._step_count > MAX_STRUCTURE_STEPS:
                        raise _create_step_limit_error()
                    links = outgoing[source]
                    for next_number, bundle in transitions:
                        target = targets.setdefault(next_number, state_count)
                        state_count += target == state_count
                        links.append((target, bundle))
        live_nodes = {0: 0}
        start_links = []
        for source, links in reversed(outgoing.items()):
            live_links = [(live_nodes[t], bundle) for t, bundle in links if t in live_nodes]
            if source <= len(start_states):
                start_links += live_links
            elif live_links:
                live_nodes[source] = graph.add_node(live_links)
        return start_links

    def _list_transitions(self, states: _States, edit_bundle: _EditBundle) -> _Transitions:
        edit_bundle_index, *location = edit_bundle
        # A state has several bundles if several arcs to it have the same symbol.
        bundles_by_states: dict[_States, list[dict[int, int]]] = defaultdict(list)
        step_count = 0
        for edit_symbol, edit_profile in self._get_bundle_arcs(edit_bundle_index):
            arc = EditArc(edit_symbol, *location)
            for next_states, symbol, violations, marks in self._advance(states, arc):
                step_count += 1
                profile = self._get_profile_index(edit_profile, violations, marks)
                if profile != NO_ARC:
                    bundles = bundles_by_states[() if symbol == FINAL_EDGE else next_states]
                    if not bundles or symbol in bundles[-1]:
                        bundles.append({})
                    bundles[-1][symbol] = profile
        transitions = [
            (
                self._get_state_number(next_states),
                self.bundles.get_index(tuple(sorted(bundle.items()))),
            )
            for next_states, bundles in bundles_by_states.items()
            for bundle in bundles
        ]
        return transitions, step_count

    def _advance(self, states: _States, arc: EditArc) -> list[tuple[Any, ...]]:
        """Return the fields of each `Step` of the sequence of machines."""
        steps: list[tuple[Any, ...]] = [((), arc.symbol, (), "")]
        for machine, state in zip(self._machines, states, strict=True):
            steps = [
                ((*previous, step.state), step.symbol, counts + step.violations, marks + step.marks)
                for previous, symbol, counts, marks in steps
                for step in machine.advance(
                    state, arc if symbol == arc.symbol else arc._replace(symbol=symbol)
                )
            ]
        return steps

    def _index_profile(self, edit_profile: int, violations: Violations, marks: str) -> int:
        """Return the index of a profile, or `NO_ARC` if it violates a hard constraint."""
        totals = Counter[int]()
        for index, count in violations:
            totals[index] += count
        totals = +totals
        if not self._hard_indices.isdisjoint(totals):
            return NO_ARC
        profile = _Profile(edit_profile, tuple(sorted(totals.items())), marks)
        return self.profiles.setdefault(profile, len(self.profiles))

    def _list_bundle_arcs(self, bundle: int) -> list[tuple[int, int]]:
        """Return the (symbol, profile) of each arc of `bundle`."""
        profiles = self._graphs.arcs[bundle].tolist()
        symbols = [*range(len(profiles) - 2), EPSILON, FINAL_EDGE]
        return [pair for pair in zip(symbols, profiles, strict=True) if pair[1] != NO_ARC]

    def _list_edit_links(self, row: int) -> list[tuple[int, list[tuple[int, _EditBundle]]]]:
        """Return each node of `row` in order, with its outgoing (target node, bundle) pairs."""
        graphs, stride = self._graphs, self._graphs.stride
        bundles = graphs.bundles[: graphs.final_nodes[row], :, row]
        links_by_node: dict[int, list[tuple[int, _EditBundle]]] = defaultdict(list)
        # Maps an inner node of an edit to the edit's end position and its remaining segment count.
        edit_ends: dict[int, tuple[int, int]] = {}
        for node, jump_index in np.argwhere(bundles)[::-1].tolist():
            target = node + graphs.jumps[jump_index]
            position, offset = divmod(node, stride)
            end, remaining_count = edit_ends.get(target, (target // stride, 0))
            if offset > self._max_insertions:
                edit_ends[node] = end, remaining_count + 1
            width = 0 if target == graphs.final_nodes[row] else end - position
            bundle = int(bundles[node, jump_index])
            links_by_node[node].append((target, (bundle, position, width, remaining_count)))
        return list(reversed(links_by_node.items()))


def _create_step_limit_error() -> LimitError:
    return LimitError(
        f"the feet or morphemes of this input exceed the limit of {MAX_STRUCTURE_STEPS:,} steps",
        hint="shorten the input, or allow fewer edits",
    )


def _pack_graphs(
    graphs: Sequence[_Graph],
    bundles: Sequence[_BundleArcs],
    symbol_count: int,
    profiles: Floats,
    marks: tuple[str, ...],
) -> EditGraphs:
    """Number the nodes by their depth, so that each depth has the same node range in all graphs.

    Raise `LimitError` if the table of bundles exceeds `MAX_GRAPH_CELLS`.
    """
    # The depth of each node of all graphs, and its index among its graph's nodes of that depth.
    depths: list[int] = []
    ranks: list[int] = []
    final_indices = []
    links = []
    for row, graph in enumerate(graphs):
        # A graph with no path has a start node with no arcs.
        nodes = list(graph.nodes) if len(graph.nodes) > 1 else [(), ()]
        first_index = len(depths)
        node_depths = [1] * (len(nodes) - 1) + [0]
        for source in range(len(nodes) - 1, 0, -1):
            for target, bundle in nodes[source]:
                node_depths[target] = max(node_depths[target], node_depths[source] + 1)
                links += [row, first_index + source, first_index + target, bundle]
        node_counts = [0] * len(nodes)
        for depth in node_depths:
            ranks.append(node_counts[depth])
            node_counts[depth] += 1
        depths += node_depths
        final_indices.append(first_index)
    widths = np.ones(max(depths, default=0) + 1, np.intp)
    np.maximum.at(widths, np.array(depths, np.intp), np.array(ranks, np.intp) + 1)
    layer_offsets = np.concatenate([[0], np.cumsum(widths)])
    node_numbers = layer_offsets[depths] + np.array(ranks, np.intp)
    rows, sources, targets, link_bundles = np.array(links, np.intp).reshape(-1, 4).T
    link_jumps = node_numbers[targets] - node_numbers[sources]
    jumps = np.union1d(link_jumps, [1])
    shape = (int(layer_offsets[-1]), len(jumps), len(graphs))
    if shape[0] * shape[1] * shape[2] > MAX_GRAPH_CELLS:
        raise LimitError(
            f"the feet or morphemes of these inputs exceed the limit of {MAX_GRAPH_CELLS:,} cells",
            hint="give fewer or shorter inputs, or allow fewer edits",
        )
    # Bundles that lead only to dead states are dropped, but bundle 0 remains the empty one.
    used_bundles = np.union1d(link_bundles, [0])
    table: NDArray[Any] = np.zeros(shape, np.int32)
    table[node_numbers[sources], np.searchsorted(jumps, link_jumps), rows] = np.searchsorted(
        used_bundles, link_bundles
    )
    arcs = np.full((len(used_bundles), symbol_count), NO_ARC)
    for bundle_index, bundle in enumerate(used_bundles.tolist()):
        for symbol, profile in bundles[bundle]:
            arcs[bundle_index, symbol] = profile
    return EditGraphs(
        bundles=table,
        jumps=tuple(jumps.tolist()),
        final_nodes=node_numbers[final_indices],
        arcs=arcs,
        profiles=profiles,
        marks=marks,
        layer_offsets=layer_offsets,
    )
