"""The factorial typology: every combination of winners that some strict ranking produces.

Breadth-first search ranks constraints from the top, and each constraint eliminates candidates.
Later steps depend only on the surviving candidates, so ranking prefixes with the same survivors are
merged, and constraints that eliminate none are skipped.

Shapes: L languages; S search states; I inputs; K constraints.
"""

from collections.abc import Sequence

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from phonlang.grammar.arrays import Floats, Ints
from phonlang.grammar.automata.machine import StateIndex
from phonlang.grammar.errors import LimitError

# Limit on states times inputs, at one search depth or in the final set of languages.
MAX_TYPOLOGY_CELLS = 60_000_000
_BLOCK_CELLS = 20_000_000
_Survivors = NDArray[np.unsignedinteger]
# Survivor set indices [S, I], fraction of all rankings [S], and one ranking prefix [S, depth].
_States = tuple[_Survivors, Floats, NDArray[np.int16]]


@frozen(eq=False)
class FactorialTypology:
    """The languages of a typology, in descending order of `ranking_fractions`.

    In language l, the winners of input i are `outcomes[i][choices[l, i]]`: one candidate, or
    several that tie. `ranking_fractions` [L] is the fraction of all rankings that produce each
    language. `ranking_prefixes` [L, depth] holds constraint indices padded with −1; every ranking
    with that prefix produces the language.
    """

    outcomes: list[list[tuple[int, ...]]]
    choices: _Survivors
    ranking_fractions: Floats
    ranking_prefixes: NDArray[np.int16]


def compute_typology(tableaux: Sequence[Floats]) -> FactorialTypology:
    """Compute the factorial typology of `tableaux`, the violations [C, K] of each input.

    Raise `LimitError` above `MAX_TYPOLOGY_CELLS`.
    """
    outcomes, transitions = zip(*map(_build_elimination_table, tableaux), strict=True)
    index_dtype = np.min_scalar_type(max(map(len, outcomes)))
    tables = [table.astype(index_dtype) for table in transitions]
    states: _States = (
        np.zeros((1, len(tables)), index_dtype),
        np.ones(1),
        np.zeros((1, 0), np.int16),
    )
    block_size = max(_BLOCK_CELLS // (len(tables) * max(tables[0].shape[1], 1)), 1)
    finished: list[_States] = []
    while len(states[1]):
        next_states: list[_States] = []
        for start in range(0, len(states[1]), block_size):
            block = slice(start, start + block_size)
            survivors, fractions, prefixes = states[0][block], states[1][block], states[2][block]
            successors = np.stack(
                [table[column] for table, column in zip(tables, survivors.T, strict=True)]
            )
            is_decisive = (successors != survivors.T[..., None]).any(axis=0)
            is_final = ~is_decisive.any(axis=1)
            finished.append((survivors[is_final], fractions[is_final], prefixes[is_final]))
            rows, constraints = np.nonzero(is_decisive)
            next_fractions = fractions[rows] / is_decisive.sum(axis=1)[rows]
            next_prefixes = np.column_stack([prefixes[rows], constraints.astype(np.int16)])
            next_states.append(
                (
                    np.ascontiguousarray(successors[:, rows, constraints].T),
                    next_fractions,
                    next_prefixes,
                )
            )
            if sum(batch[0].size for batch in next_states) > 2 * MAX_TYPOLOGY_CELLS:
                next_states = [_merge_states(next_states)]
        states = _merge_states(next_states)
        if sum(batch[0].size for batch in finished) > MAX_TYPOLOGY_CELLS:
            finished = [_merge_states(finished)]
    choices, fractions, prefixes = _merge_states(finished)
    order = np.argsort(-fractions.round(12), kind="stable")
    return FactorialTypology(list(outcomes), choices[order], fractions[order], prefixes[order])


def check_typology_size(language_count: int, input_count: int) -> None:
    if language_count * input_count > MAX_TYPOLOGY_CELLS:
        raise _create_size_error()


def _create_size_error() -> LimitError:
    return LimitError(
        "the typology is too large: its languages times its inputs exceed the limit of "
        f"{MAX_TYPOLOGY_CELLS:,}",
        hint="use fewer inputs or constraints",
    )


def _build_elimination_table(violations: Floats) -> tuple[list[tuple[int, ...]], Ints]:
    """Return the reachable survivor sets and their transition table [set, K]."""
    state_numbers = StateIndex(tuple(range(len(violations))), _create_size_error)
    transitions = []
    for survivors in state_numbers:
        counts = violations[list(survivors)]
        rows = np.array(survivors)
        transitions.append(
            [
                state_numbers(tuple(rows[keep_mask].tolist()))
                for keep_mask in (counts == counts.min(axis=0)).T
            ]
        )
    return state_numbers.states, np.array(transitions, np.intp)


def _merge_states(parts: Sequence[_States]) -> _States:
    """Deduplicate states in order of first occurrence.

    Each state gets the sum of its fractions and its first ranking prefix.
    """
    depth = max(prefixes.shape[1] for _, _, prefixes in parts)
    survivors = np.concatenate([part[0] for part in parts])
    fractions = np.concatenate([part[1] for part in parts])
    prefixes = np.vstack(
        [
            np.pad(prefix, [(0, 0), (0, depth - prefix.shape[1])], constant_values=-1)
            for *_, prefix in parts
        ]
    )
    if not len(survivors):
        return survivors, fractions, prefixes
    # Sorting by hash makes equal states adjacent; adjacent states are then compared in full.
    state_bytes = survivors.view(np.uint8)
    uint64_words = np.pad(state_bytes, [(0, 0), (0, -state_bytes.shape[1] % 8)]).view(np.uint64)
    hashes = np.zeros(len(survivors), np.uint64)
    for column in uint64_words.T:
        hashes = (hashes ^ column) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    order = np.argsort(hashes)
    sorted_words = uint64_words[order]
    starts = np.flatnonzero(np.append(True, (sorted_words[1:] != sorted_words[:-1]).any(axis=1)))
    check_typology_size(len(starts), survivors.shape[1])
    first_indices = np.minimum.reduceat(order, starts)
    discovery_order = np.argsort(first_indices)
    return (
        survivors[first_indices[discovery_order]],
        np.add.reduceat(fractions[order], starts)[discovery_order],
        prefixes[first_indices[discovery_order]],
    )
