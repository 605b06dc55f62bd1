"""The expected count per word of a segment sequence in a given context.

The backward tables come from the automaton. The forward tables are computed here in log space,
because `ForwardPass` underflows the mass of a heavily penalized context to 0, and that mass may be
the quantity requested.
"""

from collections.abc import Sequence
from itertools import islice

import numpy as np
lazy from scipy.special import logsumexp

from phonlang.grammar.arrays import Floats, Ints, list_set_bits, log, sum_by_index
from phonlang.grammar.automata.automaton import Automaton
from phonlang.grammar.automata.backward import log_matmul
from phonlang.grammar.errors import LimitError

MAX_CELLS = 30_000_000
_TABLES_PER_BATCH = 16


def compute_log_occurrences(
    automaton: Automaton,
    scale: Floats,
    horizon: int,
    before: Sequence[int],
    after: Sequence[int],
    forms: Sequence[Sequence[int]],
) -> Floats:
    """Return log Σ forward · form · backward for each form, over all start states and positions.

    `before` and `after` are the context's segment masks, with an edge only outermost. `scale[n]` is
    the log factor that converts weights of length n to probabilities. Tables are [segments read,
    state]. Raise `LimitError` above `MAX_CELLS`.
    """
    edge = 1 << automaton.symbol_count - 1
    left, right = ([mask for mask in side if mask != edge] for side in (before, after))
    position_count = 1 if edge in before else horizon + 1
    row_count = position_count + len(left) + max(map(len, forms)) + len(right)
    if automaton.size * max(row_count, automaton.symbol_count) > MAX_CELLS:
        raise LimitError(
            "this grammar is too complex for this frame: its states times the segments or word "
            f"lengths exceed the limit of {MAX_CELLS:,}",
            hint="use the frame `# _`, which has no such limit, or a simpler grammar",
        )
    targets, weights = automaton.get_arcs(np.arange(automaton.size))

    forward = np.full((position_count, automaton.size), -np.inf)
    forward[0, 0] = 0
    for position in range(1, position_count):
        forward[position] = _advance_forward(
            forward[position - 1], targets[:, :-1], weights[:, :-1]
        )
    for mask in left:
        arcs = targets[:, list_set_bits(mask)], weights[:, list_set_bits(mask)]
        forward = np.array([_advance_forward(row, *arcs) for row in forward])

    backward = np.full((row_count, automaton.size), -np.inf)
    suffix_tables = islice(automaton.backward(), 1 if edge in after else horizon + 1)
    lengths = np.arange(row_count)[:, None]
    while block := [table[:] for table in islice(suffix_tables, _TABLES_PER_BATCH)]:
        scales = scale[lengths + np.arange(len(block))]
        backward = np.logaddexp(backward, log_matmul(scales[None], np.array(block)[None])[0])
        lengths += len(block)
    for mask in reversed(right):
        arcs = targets[:, list_set_bits(mask)], weights[:, list_set_bits(mask)]
        backward = np.array([logsumexp(row[arcs[0]] + arcs[1], 1) for row in backward[1:]])

    reachable_states = np.flatnonzero(np.isfinite(forward).any(axis=0))
    forward = forward[:, reachable_states]
    totals = []
    for form in forms:
        states = reachable_states
        weight = np.zeros(len(reachable_states))
        for segment in form:
            states, weight = targets[states, segment], weight + weights[states, segment]
        suffix_weights = backward[len(left) + len(form) :][:position_count, states]
        totals.append(
            logsumexp(forward + weight + suffix_weights) if len(reachable_states) else -np.inf
        )
    return np.array(totals)


def _advance_forward(log_mass: Floats, targets: Ints, weights: Floats) -> Floats:
    """Return the log mass of each state after one more segment."""
    flow = log_mass[:, None] + weights
    is_finite = np.isfinite(flow)
    reached, flow = targets[is_finite], flow[is_finite]
    maximum = np.full(len(log_mass), -np.inf)
    np.maximum.at(maximum, reached, flow)
    return np.asarray(
        maximum + log(sum_by_index(reached, np.exp(flow - maximum[reached]), len(log_mass)))
    )
