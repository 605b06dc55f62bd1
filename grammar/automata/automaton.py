"""The weighted product automaton of a grammar's machines, with exact forward and backward passes.

The first machine (the constraints on all segments) and the other local machines usually have the
most states. Their product, `first`, is stored separately from `rest`, the reachable product of the
other machines. The states of `first` are grouped by their successors, so that a step is one small
matrix product per group, shared by every state of `rest`. If few (first, rest) pairs are reachable,
all machines go into `rest`, and `first` is a single state with zero cost.

Shapes: G groups of K states; T states of `rest`; V segments, then the edge symbol. A state of the
automaton is a flat index into [G, T, K], and state 0 is the start state.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from itertools import chain, pairwise, repeat

import numpy as np

from phonlang.grammar.arrays import Floats, FloatType, Ints, log, sum_by_index
from phonlang.grammar.automata.arc_tables import ArcTable, split_row_blocks
from phonlang.grammar.automata.backward import BackwardPass, SuffixTable
from phonlang.grammar.automata.machine import Machine, build_reachable_product
from phonlang.grammar.errors import MAX_PAIRED_STATES, LimitError
from phonlang.grammar.words import Words

# Up to this many state pairs, visiting all is faster than finding the reachable ones.
_FEW_PAIRS = 100_000
# The fixed overhead of one group, as the equivalent number of additional states in a group.
_GROUP_OVERHEAD = 20
# The first backward tables are kept up to about this total size, since most operations need them.
_MAX_CACHED_CELLS = 4_000_000


class _Product:
    """The reachable product of the machines at `machine_indices`."""

    def __init__(
        self,
        machines: Sequence[Machine],
        machine_indices: Sequence[int],
        max_states: int | None = None,
    ) -> None:
        self._machine_indices = machine_indices
        self._symbol_count = machines[0].next.shape[1]
        selected = [machines[index] for index in machine_indices]
        self.next: ArcTable[np.intp] = (
            selected[0].next if selected else np.zeros((1, self._symbol_count), np.intp)
        )
        self._states = [np.arange(len(self.next))] * len(selected)
        if len(selected) > 1:
            state_tuples, self.next = build_reachable_product(selected, max_states)
            self._states = list(np.ascontiguousarray(state_tuples.T))

    def compute_costs(self, machines: Sequence[Machine]) -> ArcTable[np.float64]:
        """Return the [state, symbol] sum of the selected machines' arc costs."""
        if len(self._machine_indices) == 1:
            return machines[self._machine_indices[0]].cost
        total = np.zeros(self.next.shape)
        for index, states in zip(self._machine_indices, self._states, strict=True):
            total += machines[index].cost[states]
        return total

    def marginalize_counts(self, machines: Sequence[Machine], counts: Floats) -> dict[int, Floats]:
        """Marginalize the product's arc `counts` to each machine's arcs, keyed by machine index."""
        if len(self._machine_indices) == 1:
            return {self._machine_indices[0]: counts}
        counts_by_machine = {}
        for index, states in zip(self._machine_indices, self._states, strict=True):
            cells = states[:, None] * self._symbol_count + np.arange(self._symbol_count)
            summed = sum_by_index(
                cells.ravel(), counts.ravel(), len(machines[index]) * self._symbol_count
            )
            counts_by_machine[index] = summed.reshape(-1, self._symbol_count)
        return counts_by_machine


class Automaton:
    def __init__(self, machines: Sequence[Machine], compact: bool = False) -> None:
        """Build the product of `machines`.

        `compact` tries to reduce the state count. That is not worth its cost for a learner, which
        builds many automata.
        """
        self.symbol_count = machines[0].next.shape[1]
        local_indices = [
            index for index, machine in enumerate(machines) if machine.local or index == 0
        ]
        self._first = _Product(machines, local_indices)
        self._rest = _Product(
            machines, [index for index in range(len(machines)) if index not in local_indices]
        )
        if full_product := _try_full_product(
            machines, self._first.next, len(self._rest.next), compact
        ):
            self._first = _Product(machines, [])
            self._rest = full_product
        first_next = self._first.next
        rest_next = np.asarray(self._rest.next)

        self._members, self._member_indices = _group_states(first_next)
        group_count = len(self._members)
        rest_count = len(rest_next)
        width = len(self._members.T)
        self.shape = group_count, rest_count, width
        self.size = group_count * rest_count * width
        group, member = np.divmod(self._member_indices[first_next[self._members[:, 0]]], width)
        # [G, T, V + 1]. The edge symbol leads to an extra final state with index `size`.
        self._targets = (group[:, None] * rest_count + rest_next) * width + member[:, None]
        self._targets[..., -1] = self.size
        self._set_costs(machines)

    def _set_costs(self, machines: Sequence[Machine]) -> None:
        self.machines = tuple(machines)
        self._backward_tables: list[SuffixTable] = []
        self._first_cost = self._first.compute_costs(machines)
        self._rest_cost = np.asarray(self._rest.compute_costs(machines))

    def reweight(self, machines: Sequence[Machine]) -> Automaton:
        """Return a copy with the costs of `machines`. Forbidden arcs must remain forbidden."""
        other = copy(self)
        other._set_costs(machines)
        return other

    def get_arcs(self, states: Ints) -> tuple[Ints, Floats]:
        """Return the [state, symbol] targets and log weights. The edge symbol ends the word."""
        group, rest, member = np.unravel_index(states, self.shape)
        first_cost = self._first_cost[self._members[group, member]]
        return self._targets[group, rest], -first_cost - self._rest_cost[rest]

    def trace_words(self, words: Words) -> tuple[Ints, Floats]:
        """Return the state and the cumulative log weight before each of `words.symbols`."""
        states, weights = np.zeros(len(words.symbols), np.intp), np.zeros(len(words.symbols))
        state, weight = np.zeros(len(words), np.intp), np.zeros(len(words))
        starts = words.starts[words.descending_length_order]
        for position, (symbols, next_column) in enumerate(pairwise(words.columns), 1):
            active_count = len(next_column)
            symbols = symbols[:active_count]
            state = state[:active_count]
            weight = weight[:active_count]
            group_and_rest, member = np.divmod(state, self.shape[2])
            group, rest = np.divmod(group_and_rest, self.shape[1])
            first_cost = self._first_cost[
                self._members.take(group * self.shape[2] + member), symbols
            ]
            weight = weight - first_cost - self._rest_cost[rest, symbols]
            state = self._targets.take(group_and_rest * self.symbol_count + symbols)
            indices = starts[:active_count] + position
            states[indices] = state
            weights[indices] = weight
        return states, weights

    def create_backward_pass(self) -> BackwardPass:
        return BackwardPass(self._targets, self._members, self._first_cost, self._rest_cost)

    def backward(self) -> Iterator[SuffixTable]:
        """Yield backward tables: table k has each state's log weight of all suffixes of length k.

        Table n at state 0 is therefore log Z for length n.
        """
        tables = self._backward_tables
        index = 0
        while index < len(tables):
            yield tables[index]
            index += 1
        backward_pass = self.create_backward_pass()
        first_tables = [] if tables else [backward_pass.edge_table]
        later_tables = backward_pass.iterate_sums((first_tables or tables)[-1], repeat(-np.inf))
        for table in chain(first_tables, later_tables):
            if index == len(tables) and index * self.size < _MAX_CACHED_CELLS:
                tables.append(table)
            index += 1
            yield table

    def forward(self, max_length: int, dtype: FloatType = np.float64) -> ForwardPass:
        return ForwardPass(self, max_length, dtype)


class ForwardPass:
    """A scaled forward pass, which gives `log_z` by length and expected arc counts.

    This is the learners' hot path, so it rescales each step instead of working in log space. That
    is accurate while the dominant words of each length cost less than several hundred nats per
    segment in float64, or several dozen in float32.
    """

    def __init__(self, automaton: Automaton, max_length: int, dtype: FloatType) -> None:
        self._automaton = automaton
        group_count, rest_count, width = automaton.shape
        self._first_weights = np.exp(-automaton._first_cost[automaton._members], dtype=dtype)
        self._rest_weights = np.exp(-automaton._rest_cost, dtype=dtype)
        self._forward = np.empty((group_count, max_length + 1, rest_count, width), dtype)
        self._flow = np.empty(
            (group_count, max_length + 1, rest_count, automaton.symbol_count), dtype
        )
        self._final_mass = np.zeros(max_length + 1)
        self._scales = np.ones(max_length + 1)
        targets = automaton._targets.ravel()
        # The buffers are reused, because page faults in new arrays cost more than the arithmetic.
        flow = np.empty(automaton._targets.shape, dtype)
        mass = np.zeros(automaton.size + 1, dtype)
        mass[0] = 1
        for step in range(max_length + 1):
            self._scales[step] = mass[:-1].sum() or 1
            forward = self._forward[:, step]
            np.multiply(
                mass[:-1].reshape(automaton.shape), dtype(1 / self._scales[step]), out=forward
            )
            np.matmul(forward, self._first_weights, out=self._flow[:, step])
            np.multiply(self._flow[:, step], self._rest_weights, out=flow)
            mass.fill(0)
            np.add.at(mass, targets, flow.ravel())
            self._final_mass[step] = mass[-1]
        self.log_z = log(self._final_mass) + np.cumsum(np.log(self._scales))

    def compute_arc_counts(self, word_counts: Floats) -> list[Floats]:
        """Return each machine's expected arc counts for `word_counts[n]` words of each length n.

        One backward pass serves all lengths: length n is initialized with `word_counts[n]` / Z_n.
        It overwrites the forward pass, so call it only once.
        """
        automaton = self._automaton
        group_count, _, width = automaton.shape
        dtype = self._flow.dtype
        final_weights = np.divide(
            word_counts,
            self._final_mass,
            out=np.zeros(len(word_counts)),
            where=self._final_mass > 0,
        )
        transposed = np.ascontiguousarray(self._first_weights.transpose(0, 2, 1))
        rest_counts = np.zeros_like(self._rest_weights)
        backward = np.zeros(automaton.size + 1, dtype)
        by_state = backward[:-1].reshape(automaton.shape)
        target_mass = np.empty(automaton._targets.shape, dtype)
        max_mass = np.finfo(dtype).max ** 0.65
        for step in reversed(range(len(word_counts))):
            backward[-1] = final_weights[step]
            backward.take(automaton._targets, out=target_mass, mode="wrap")
            flow = self._flow[:, step]
            rest_counts += np.einsum("gtv,gtv->tv", flow, target_mass)
            np.matmul(
                np.multiply(target_mass, self._rest_weights, out=flow), transposed, out=by_state
            )
            backward *= 1 / float(self._scales[step])
            # Clamp: the backward mass of an unreachable state can overflow, and 0 × ∞ is NaN.
            np.minimum(backward, max_mass, out=backward)
        rest_counts *= self._rest_weights

        source_mass = self._forward.reshape(group_count, -1, width).transpose(0, 2, 1)
        first_counts = self._first_weights * (
            source_mass @ self._flow.reshape(group_count, -1, automaton.symbol_count)
        )
        first_counts = first_counts.reshape(group_count * width, -1)[automaton._member_indices]
        del self._flow
        counts = automaton._first.marginalize_counts(automaton.machines, first_counts)
        counts |= automaton._rest.marginalize_counts(automaton.machines, rest_counts)
        return [counts[index] for index in range(len(counts))]


def _try_full_product(
    machines: Sequence[Machine], first_next: ArcTable[np.intp], rest_count: int, compact: bool
) -> _Product | None:
    """Return the product of all `machines`, or None if `first` is better stored separately."""
    if len(first_next) * rest_count > MAX_PAIRED_STATES:
        return _Product(machines, range(len(machines)))
    # A long template's state nearly determines the constraint state, so few pairs are reachable.
    if compact and rest_count > len(first_next) > 1 and len(first_next) * rest_count > _FEW_PAIRS:
        with suppress(LimitError):
            return _Product(
                machines, range(len(machines)), len(_group_states(first_next)[0]) * rest_count
            )
    return None


def _group_states(next_state: ArcTable[np.intp]) -> tuple[Ints, Ints]:
    """Group states with equal successors. Return the [G, K] members and each state's flat index."""
    states_by_successors: dict[bytes, list[int]] = {}
    all_states = np.arange(len(next_state))
    for block in split_row_blocks(*next_state.shape):
        for state, row in enumerate(
            next_state[all_states[block]][:, :-1].astype(np.int32), block.start
        ):
            states_by_successors.setdefault(row.tobytes(), []).append(state)
    # Rows are padded to a common width, so large groups are split if that costs less than padding.
    sizes = np.array([*map(len, states_by_successors.values())])
    widths = np.unique(sizes)
    row_counts = (-(-sizes // widths[:, None])).sum(axis=1)
    width = int(widths[(row_counts * (widths + _GROUP_OVERHEAD)).argmin()])
    rows = [
        states[i : i + width]
        for states in states_by_successors.values()
        for i in range(0, len(states), width)
    ]
    members = np.empty((len(rows), width), np.intp)
    member_indices = np.empty(len(next_state), np.intp)
    for group, states in enumerate(rows):
        members[group] = states + states[:1] * (width - len(states))
        member_indices[states] = group * width + np.arange(len(states))
    return members, member_indices
