"""Templates whose copies are too large for a machine, which would need one state per stem.

Each shape is a factor graph. Variable elimination gives log Z and the conditional probability of
each variable given the preceding ones. These define an automaton whose arcs are computed on demand.
"""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import cached_property
from itertools import chain
from math import inf, log, prod
from typing import NamedTuple

import numpy as np

from phonlang.grammar.arrays import Bools, Floats, FloatType, Ints, draw_categorical, sum_by_index
from phonlang.grammar.automata.arc_tables import split_row_blocks
from phonlang.grammar.automata.factors import (
    CellBudget,
    ShapeGraph,
    check_elimination_cost,
    collapse_constant_axes,
    eliminate_variables,
    find_last_variable,
    gather_arcs,
    index_factor,
    log_sum_exp,
    marginalize_to,
)
from phonlang.grammar.automata.machine import Machine, multiply_finite
from phonlang.grammar.automata.template_builder import build_template_machine
from phonlang.grammar.errors import LimitError
from phonlang.grammar.inventory import Inventory
from phonlang.grammar.shapes import enumerate_shapes
from phonlang.grammar.templates import Template
from phonlang.grammar.words import EDGE, Words

# A state is one 64-bit integer, and the size of a table of states must be valid in NumPy.
_MAX_PREFIXES = 2**59


class ShapeAutomaton:
    """The words of one shape, each with weight exp(`log_scale` + its factors − its costs).

    A state encodes a whole prefix as a mixed-radix integer: its length, then the values of its
    variables. Weights are pushed to the closing edge, so the suffixes of every state have the total
    log weight `log_z`.
    """

    def __init__(
        self,
        graph: ShapeGraph,
        log_scale: float = 0,
        machines: Sequence[Machine] = (),
        arcs: Sequence[Sequence[Ints]] = (),
    ) -> None:
        """`arcs[i]` is the output of `ShapeGraph.iterate_arcs` for `machines[i]`."""
        self.graph = graph
        self.length = len(graph)
        self.symbol_count = graph.symbol_count
        self._log_scale = log_scale
        self._power = 1.0
        self._maximize = False
        self._machines, self._arcs = machines, arcs
        self._eliminate_variables()

    @cached_property
    def _strides(self) -> Ints:
        if prod(self.graph.sizes) * (self.length + 1) > _MAX_PREFIXES:
            raise LimitError(
                "this template exceeds the limit of about 10¹⁶ words of one shape, which applies "
                "to conditions and best words under a large copy",
                [self.graph.template],
                "allow fewer repeats, or use narrower classes",
            )
        return np.cumprod([self.length + 1, *self.graph.sizes])

    @property
    def size(self) -> int:
        return int(self._strides[-1])

    def _eliminate_variables(self) -> None:
        factors = list(self.graph.factors)
        for machine, machine_arcs in zip(self._machines, self._arcs, strict=True):
            factors += [-gather_arcs(machine.cost, arcs) for arcs in machine_arcs]
        if self._power != 1:
            factors = [multiply_finite(factor, self._power) for factor in factors]
        identities = np.ix_(*map(np.zeros, self.graph.sizes))
        budget = CellBudget(self.graph.template)
        total, steps = eliminate_variables(
            factors, np.add, _max_over_axis if self._maximize else log_sum_exp, identities, budget
        )
        self.log_z: float = total + self._log_scale * self._power
        self._conditionals = [table - np.nan_to_num(message, neginf=0) for table, message in steps]

    def _copy_with(
        self, machines: Sequence[Machine], power: float, maximize: bool
    ) -> ShapeAutomaton:
        other = copy(self)
        other._machines, other._power, other._maximize = machines, power, maximize
        other._eliminate_variables()
        return other

    def reweight(self, machines: Sequence[Machine]) -> ShapeAutomaton:
        return self._copy_with(machines, self._power, self._maximize)

    def raise_to_power(self, power: float) -> ShapeAutomaton:
        return self._copy_with(self._machines, self._power * power, self._maximize)

    def to_max_plus(self) -> ShapeAutomaton:
        """Return a copy with equal word weights, whose `log_z` is the best word's log weight."""
        return self._copy_with(self._machines, self._power, maximize=True)

    def get_support_factors(self) -> list[Bools]:
        """Return Boolean factors whose conjunction is true exactly for words of nonzero weight."""
        return [collapse_constant_axes(conditional > -inf) for conditional in self._conditionals]

    def _get_log_conditionals(self, variable: int, values: Sequence[Ints]) -> Floats:
        """Return [word, value] log probabilities of `variable`, given the preceding `values`."""
        rows = index_factor(self._conditionals[variable], values[:variable])
        return rows.reshape(-1, self.graph.sizes[variable])

    def draw_segments(self, count: int, uniform: Callable[[int], Floats]) -> Ints:
        """Sample `count` words exactly, as [word, position]. `uniform` gives numbers in [0, 1)."""
        values: list[Ints] = []
        for variable in range(len(self._conditionals)):
            probabilities = np.exp(self._get_log_conditionals(variable, values))
            values.append(draw_categorical(probabilities, uniform(count)))
        return np.column_stack([self.graph.domains[n][values[n]] for n in self.graph.variable_at])

    def get_arcs(self, states: Ints) -> tuple[Ints, Floats]:
        """Return the same as `Automaton.get_arcs`. All `states` must be prefixes of one length."""
        graph = self.graph
        depth = int(states[0] % (self.length + 1)) if len(states) else 0
        weights = np.full((len(states), self.symbol_count), -inf)
        targets = np.repeat((states[:, None] + 1) % self.size, self.symbol_count, axis=1)
        if depth == self.length:
            weights[:, -1] = self.log_z
            return targets, weights
        variable = graph.variable_at[depth]
        domain = graph.domains[variable]
        values = [states // self._strides[n] % graph.sizes[n] for n in range(variable + 1)]
        if graph.first_positions[variable] == depth:
            weights[:, domain] = self._get_log_conditionals(variable, values)
            targets[:, domain] += np.arange(len(domain)) * self._strides[variable]
        else:
            weights[np.arange(len(states)), domain[values[variable]]] = 0
        return targets, weights

    def compute_prefix_log_weights(self, prefixes: Ints) -> Floats:
        """Return [prefix, n]: the log weight of all words that start with its first n segments."""
        graph = self.graph
        values = list[Ints]()
        steps = np.full((prefixes.shape[1] + 1, len(prefixes)), self.log_z)
        for position, segments in enumerate(prefixes.T):
            variable = graph.variable_at[position]
            value_indices = graph.values[variable, segments]
            if variable == len(values):
                values.append(value_indices)
                log_probabilities = index_factor(self._conditionals[variable], values).ravel()
                steps[position + 1] = np.where(value_indices < 0, -inf, log_probabilities)
            else:
                steps[position + 1] = np.where(value_indices == values[variable], 0, -inf)
        return steps.cumsum(axis=0).T

    def compute_log_weights(self, words: Words) -> Floats:
        rows, indices = locate_words_of_length(words, self.length)
        weights = np.full(len(words), -inf)
        weights[rows] = self.compute_prefix_log_weights(words.symbols[indices[:, :-1]])[:, -1]
        return weights

    def accumulate_arc_counts(self, word_count: float, counts: Sequence[Floats]) -> None:
        """Add each machine's expected arc counts for `word_count` words to `counts`, in place."""
        # For each variable, its joint marginal with its parents, times `word_count`. The parents
        # all occur in the table of the last parent.
        joints = {-1: np.full((1,) * len(self._conditionals), word_count)}
        for variable, conditional in enumerate(self._conditionals):
            parents = conditional.take([0], variable)
            joints[variable] = np.exp(conditional) * marginalize_to(
                joints[find_last_variable(parents)], parents
            )
        for machine_arcs, total in zip(self._arcs, counts, strict=True):
            marginals = [
                marginalize_to(joints[find_last_variable(arcs)], arcs).ravel()
                for arcs in machine_arcs
            ]
            cells = np.concatenate([arcs.ravel() for arcs in machine_arcs])
            total += sum_by_index(cells, np.concatenate(marginals), total.size).reshape(total.shape)


def _max_over_axis(table: Floats, axis: int) -> Floats:
    return np.asarray(table.max(axis, keepdims=True))


def locate_words_of_length(words: Words, length: int) -> tuple[Ints, Ints]:
    """Return the rows of the words of `length`, and their indices in `words.symbols`.

    The indices have shape [word, length + 1], including the closing edge.
    """
    rows = np.flatnonzero(words.lengths == length)
    return rows, words.starts[rows, None] + np.arange(length + 1)


class CopyingBase:
    """The base distribution b(w) of a template with a copy, used instead of its machine."""

    def __init__(
        self, template: Template, inventory: Inventory, frequencies: Floats, large: bool
    ) -> None:
        self.large = large
        self.template, self._inventory, self._frequencies = template, inventory, frequencies
        # Each satisfiable shape, with log(shape probability / total weight of its words).
        self.graphs: list[tuple[ShapeGraph, float]] = []
        budget = CellBudget(template)
        for shape, probability in enumerate_shapes(template).items():
            graph = ShapeGraph(shape, template, inventory, frequencies) if shape else None
            if probability and graph and all(graph.sizes):
                check_elimination_cost(graph.factors, graph.sizes, budget)
                log_z = ShapeAutomaton(graph).log_z
                if log_z > -inf:
                    self.graphs.append((graph, log(probability) - log_z))

    @cached_property
    def machine(self) -> Machine:
        """The template's explicit machine. Raises `LimitError` if the copy is too large."""
        return build_template_machine(self.template, self._inventory, self._frequencies)

    @cached_property
    def _unconstrained(self) -> CopyAutomaton:
        return CopyAutomaton([], self)

    def compute_costs(self, words: Words) -> Floats:
        """Return −log b(w) for each word."""
        total = np.full(len(words), -inf)
        for shape in self._unconstrained.shapes:
            total = np.logaddexp(total, shape.compute_log_weights(words))
        return -total


class CopyForwardPass(NamedTuple):
    """The interface of `ForwardPass`, for `CopyAutomaton`."""

    log_z: Floats
    compute_arc_counts: Callable[[Floats], list[Floats]]


class CopyAutomaton:
    """The product of a `CopyingBase` and some machines, used instead of an `Automaton`."""

    def __init__(self, machines: Sequence[Machine], base: CopyingBase) -> None:
        self.base, self._machines = base, machines
        budget = CellBudget(base.template)
        arcs = [[list(graph.iterate_arcs(m, budget)) for m in machines] for graph, _ in base.graphs]
        for (graph, _), shape_arcs in zip(base.graphs, arcs, strict=True):
            check_elimination_cost(chain(graph.factors, *shape_arcs), graph.sizes, budget)
        pairs = zip(base.graphs, arcs, strict=True)
        self.shapes = [ShapeAutomaton(*graph, machines, shape_arcs) for graph, shape_arcs in pairs]
        self.cell_count = budget.cell_count
        # The state count of an automaton with similar run time. Each shape has a fixed overhead.
        self.size = self.cell_count // 10 + 1_000 * len(self.shapes) * len(machines)

    def reweight(self, machines: Sequence[Machine]) -> CopyAutomaton:
        other = copy(self)
        other._machines = machines
        other.shapes = [shape.reweight(machines) for shape in self.shapes]
        return other

    def compute_log_z(self, max_length: int) -> Floats:
        """Return the total log weight of each length from 0 to `max_length`."""
        log_z = np.full(max_length + 1, -inf)
        for shape in self.shapes:
            if shape.length <= max_length:
                log_z[shape.length] = np.logaddexp(log_z[shape.length], shape.log_z)
        return log_z

    def forward(self, max_length: int, dtype: FloatType = np.float64) -> CopyForwardPass:
        """Return the pass. It runs in float64 for any `dtype`."""
        return CopyForwardPass(self.compute_log_z(max_length), self.compute_arc_counts)

    def iterate_shape_probabilities(self, length: int) -> Iterator[tuple[ShapeAutomaton, float]]:
        """Yield each possible shape of `length` with its probability given that length."""
        shapes = [s for s in self.shapes if s.length == length and s.log_z > -inf]
        total = np.logaddexp.reduce([shape.log_z for shape in shapes], initial=-inf)
        return ((shape, float(np.exp(shape.log_z - total))) for shape in shapes)

    def draw(self, lengths: Ints, uniform: Callable[[int], Floats]) -> Words:
        """Sample one word for each of `lengths`. `uniform` gives numbers in [0, 1)."""
        ends = np.cumsum(lengths + 1) - 1
        symbols = np.full(int((lengths + 1).sum()), EDGE, np.intp)
        for length in np.unique(lengths).tolist():
            starts = ends[lengths == length] - length
            shapes, probabilities = zip(*self.iterate_shape_probabilities(length), strict=True)
            chosen = draw_categorical(np.array(probabilities), uniform(len(starts)))
            for shape_index in np.unique(chosen).tolist():
                shape_starts, shape = starts[chosen == shape_index], shapes[shape_index]
                for block in split_row_blocks(len(shape_starts), shape.symbol_count):
                    indices = shape_starts[block, None] + np.arange(length)
                    symbols[indices] = shape.draw_segments(len(indices), uniform)
        return Words(symbols)

    def compute_arc_counts(self, word_counts: Floats) -> list[Floats]:
        """As `ForwardPass.compute_arc_counts`. The last array, for the base, is empty."""
        counts = [np.zeros(machine.next.shape) for machine in self._machines]
        for length in np.flatnonzero(word_counts).tolist():
            for shape, probability in self.iterate_shape_probabilities(length):
                shape.accumulate_arc_counts(word_counts[length] * probability, counts)
        return [*counts, np.zeros(0)]


def count_unaccepted_words(
    copies: Sequence[CopyAutomaton],
    acceptors: Sequence[Machine],
    min_length: int,
    max_length: float,
) -> int:
    """Count the distinct words that any of `copies` allows and none of `acceptors` accepts."""
    total = 0
    counted_graphs: list[ShapeGraph] = []
    for product in copies:
        for shape in product.shapes:
            if min_length <= shape.length <= max_length and shape.log_z > -inf:
                graph = shape.graph
                budget = CellBudget(product.base.template)
                excluded = [
                    graph.compute_acceptance_factor(acceptor, budget) for acceptor in acceptors
                ]
                excluded += [
                    graph.compute_overlap_factor(other, budget) for other in counted_graphs
                ]
                allowed = [
                    *shape.get_support_factors(),
                    *(~factor for factor in excluded if factor.any()),
                ]
                dtype = np.int64 if prod(graph.sizes) < 2**63 else object
                ones = np.ix_(*(np.ones(size, dtype) for size in graph.sizes))
                total += eliminate_variables(allowed, np.multiply, _sum_over_axis, ones, budget)[0]
                counted_graphs.append(graph)
    return total


def _sum_over_axis(table: Ints, axis: int) -> Ints:
    return np.asarray(table.sum(axis, keepdims=True))
