"""The backward pass of an `Automaton`: the weight of all suffixes, or the best one, by state.

Sums are computed in linear space, which is several times faster, for as long as no term can
underflow or overflow. After that they are computed in log space, which is valid for any weights.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from attrs import frozen

from phonlang.grammar.arrays import Floats, Ints, log
from phonlang.grammar.automata.arc_tables import ArcTable, split_row_blocks

# A sum of scaled terms below this threshold may have lost its largest term to underflow.
_UNDERFLOW_THRESHOLD = 1e-280
# In linear space, every term is within exp(±this), so the ratio of any two is a normal float64.
_MAX_LOG_MAGNITUDE = 300

type _Operation = Callable[[Floats, Floats], Floats]


@frozen(eq=False)
class ScaledTable:
    """A [state] table of log weights, log(values) + log_scale, computed for the indexed states."""

    values: Floats
    log_scale: float

    def __getitem__(self, states: Any) -> Floats:
        return log(self.values[states]) + self.log_scale


type SuffixTable = Floats | ScaledTable


class BackwardPass:
    """Computes each table from the previous one, for suffixes that are one segment longer.

    The arguments are the arrays of an `Automaton`. A method that takes `log_edge_scales` yields one
    table for each, in which the empty suffix has that log factor; −∞ excludes it.
    """

    def __init__(
        self, targets: Ints, members: Ints, first_cost: ArcTable[np.float64], rest_cost: Floats
    ) -> None:
        self._targets = np.ascontiguousarray(targets[..., :-1])
        self._members = members
        self._first_cost = first_cost
        self._rest_cost = rest_cost
        group_count, width = members.shape
        self._group_blocks = list(split_row_blocks(group_count, width * rest_cost.shape[1]))
        edge_costs = [
            first_cost[members[block]][:, None, :, -1].copy() for block in self._group_blocks
        ]
        # The log weight of the empty suffix.
        self.edge_table: Floats = (-np.concatenate(edge_costs) - rest_cost[:, -1:]).ravel()

    def iterate_maxima(self, table: Floats, log_edge_scales: Iterator[float]) -> Iterator[Floats]:
        """Yield the tables after `table`, with the log weight of each state's best suffix."""
        return self._iterate_in_log_space(table, log_edge_scales, _max_plus_matmul, np.maximum)

    def iterate_sums(
        self, table: SuffixTable, log_edge_scales: Iterator[float]
    ) -> Iterator[SuffixTable]:
        """Yield the tables after `table`, with the log weight of all suffixes of each state."""
        for log_edge_scale in log_edge_scales:
            next_table = self._try_linear_step(table, log_edge_scale)
            if next_table is None:
                remaining_scales = chain([log_edge_scale], log_edge_scales)
                yield from self._iterate_in_log_space(
                    table[:], remaining_scales, log_matmul, np.logaddexp
                )
                return
            table = next_table
            yield table

    def _try_linear_step(self, table: SuffixTable, log_edge_scale: float) -> ScaledTable | None:
        """Return the table after `table`, or None if a term could underflow or overflow."""
        if not isinstance(table, ScaledTable):
            log_scale = float(np.nan_to_num(table.max(), neginf=0))
            if _compute_max_magnitude(table - log_scale) > self._log_margin:
                return None
            table = ScaledTable(np.exp(table - log_scale), log_scale)
        relative_scale = log_edge_scale - table.log_scale
        min_value = table.values.min(where=table.values > 0, initial=1)
        if -np.log(min_value) > self._log_margin or self._log_margin < abs(relative_scale) < np.inf:
            return None
        first_weights, rest_weights, edge_weights = self._linear_weights
        flow = table.values.take(self._targets)
        flow *= rest_weights
        values = (flow @ first_weights).ravel()
        if relative_scale > -np.inf:
            values += np.exp(relative_scale) * edge_weights
        max_value = values.max() or 1.0
        values /= max_value
        return ScaledTable(values, table.log_scale + np.log(max_value))

    @cached_property
    def _log_margin(self) -> float:
        """The largest log magnitude that a table may have for a step in linear space."""
        # Weights that are too many to store would need an exponential at each step anyway.
        if not isinstance(self._first_cost, np.ndarray):
            return -np.inf
        first_magnitude = _compute_max_magnitude(self._first_cost)
        return _MAX_LOG_MAGNITUDE - first_magnitude - _compute_max_magnitude(self._rest_cost)

    @cached_property
    def _linear_weights(self) -> tuple[Floats, Floats, Floats]:
        """The [G, V, K] weights of `first`, the [T, V] weights of `rest`, and the edge weights."""
        first_weights = np.exp(self._get_first_log_weights(slice(None)))
        return first_weights, np.exp(-self._rest_cost[:, :-1]), np.exp(self.edge_table)

    def _get_first_log_weights(self, groups: slice) -> Floats:
        costs = self._first_cost[self._members[groups]][..., :-1]
        return np.asarray(np.negative(costs.transpose(0, 2, 1), order="C"))

    def _iterate_in_log_space(
        self, table: Floats, log_edge_scales: Iterator[float], matmul: _Operation, add: _Operation
    ) -> Iterator[Floats]:
        for log_edge_scale in log_edge_scales:
            block_tables = [
                matmul(
                    table.take(self._targets[block]) - self._rest_cost[:, :-1],
                    self._get_first_log_weights(block),
                )
                for block in self._group_blocks
            ]
            table = np.concatenate(block_tables).ravel()
            if log_edge_scale > -np.inf:
                table = add(table, self.edge_table + log_edge_scale)
            yield table


def _compute_max_magnitude(log_values: Floats) -> float:
    """Return the largest absolute value among the finite `log_values`, or 0 if there is none."""
    return float(np.abs(log_values).max(where=np.isfinite(log_values), initial=0))


def _max_plus_matmul(left: Floats, right: Floats) -> Floats:
    """Return the max-plus product: `log_matmul` with the maximum instead of the sum."""
    best = np.full((*left.shape[:2], right.shape[2]), -np.inf)
    for symbol in range(left.shape[2]):
        np.maximum(best, left[:, :, symbol, None] + right[:, None, symbol], out=best)
    return best


def log_matmul(left: Floats, right: Floats) -> Floats:
    """Return log(exp(left) @ exp(right)) for stacks of matrices, without overflow or underflow."""
    left_max = np.nan_to_num(left.max(axis=2, keepdims=True), neginf=0)
    right_max = np.nan_to_num(right.max(axis=1, keepdims=True), neginf=0)
    scaled = np.exp(left - left_max) @ np.exp(right - right_max)
    result: Floats = log(scaled) + left_max + right_max
    underflow_mask = scaled < _UNDERFLOW_THRESHOLD
    if underflow_mask.any():
        underflow_mask &= (
            np.isfinite(left).astype(np.float32) @ np.isfinite(right).astype(np.float32) > 0
        )
        cells = np.argwhere(underflow_mask)
        for start in range(0, len(cells), 50_000):
            stack, row, column = cells[start : start + 50_000].T
            terms = left[stack, row] + right[stack, :, column]
            result[stack, row, column] = np.logaddexp.reduce(terms, axis=1)
    return result
