"""Recursive Constraint Demotion and harmonic bounding.

A winner–loser pair is a row of preferences: 1 where a constraint prefers the winner, −1 where it
prefers the loser. A ranking explains the pair if its highest-ranked nonzero entry is 1.
"""

from bisect import bisect_left

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from phonlang.grammar.arrays import Bools, Floats, Ints
from phonlang.grammar.loglinear.choices import Choices
from phonlang.grammar.ranking.parses import ParseSearch

_BLOCK_CELLS = 5_000_000


@frozen(eq=False)
class Stratification:
    """The result of Recursive Constraint Demotion.

    `strata` [K] holds each constraint's stratum, with 0 the highest, or −1 if it cannot be ranked.
    `conflict` [pair, 2] holds the (winner, loser) rows of a minimal inconsistent set of pairs, and
    is empty if the data are consistent. `selection` has a winning row of each input with a winner.
    """

    strata: Ints
    conflict: Ints
    selection: Ints


def stratify_constraints(choices: Choices, search: ParseSearch | None = None) -> Stratification:
    """Rank each constraint as high as possible such that exactly the winners are optimal.

    One parse of each winner must be optimal. Raise `LimitError` if the search for them is too long.
    """
    search = search or ParseSearch(choices)
    selection = search.find_selection() if search.is_ambiguous else None
    if selection is None:
        selection = np.array([rows[0] for rows in search.options], np.intp)
        pairs = search.list_overt_pairs(selection)
    else:
        pairs = search.list_pairs(selection)
    violations = choices.violations
    preferences = np.zeros((len(pairs), violations.shape[1]), np.int8)
    for column, column_violations in enumerate(violations.T):
        preferences[:, column] = np.sign(
            column_violations[pairs[:, 1]] - column_violations[pairs[:, 0]]
        )
    strata, unexplained = _demote_constraints(preferences)
    conflict = pairs[unexplained[_find_minimal_conflict(preferences[unexplained])]]
    return Stratification(strata, conflict, selection)


def _demote_constraints(preferences: NDArray[np.int8]) -> tuple[Ints, Ints]:
    """Return each constraint's stratum and the indices of the unexplained pairs."""
    strata = np.full(preferences.shape[1], -1, np.intp)
    unexplained = np.arange(len(preferences))
    while (is_rankable := (strata < 0) & ~(preferences[unexplained] < 0).any(axis=0)).any():
        strata[is_rankable] = strata.max() + 1
        unexplained = unexplained[~preferences[unexplained][:, is_rankable].any(axis=1)]
    return strata, unexplained


def _find_minimal_conflict(preferences: NDArray[np.int8]) -> Ints:
    """Return the row indices of a minimal inconsistent subset of `preferences`.

    The last row of the shortest inconsistent prefix is required. Binary search finds it, then
    repeats on the preceding rows together with the required rows.
    """
    conflict_rows: list[int] = []

    def is_inconsistent(prefix_length: int) -> bool:
        subset = np.vstack([preferences[conflict_rows], preferences[:prefix_length]])
        _, unexplained = _demote_constraints(subset)
        return len(unexplained) > 0

    end = len(preferences)
    while end := bisect_left(range(end), True, key=is_inconsistent):
        end -= 1
        conflict_rows.append(end)
    return np.array(sorted(conflict_rows), np.intp)


def find_bounded_candidates(violations: Floats) -> tuple[Bools, Ints]:
    """Find the harmonically bounded candidates of one input, given `violations` [C, K].

    Return a mask [C] of the candidates that win under no ranking, and for each candidate the index
    of a rival that beats it under every ranking, or −1.
    """
    candidate_count = len(violations)
    is_bounded = np.zeros(candidate_count, bool)
    bounding_candidates = np.full(candidate_count, -1, np.intp)
    block_size = max(_BLOCK_CELLS // max(violations.size, 1), 1)
    for start in range(0, candidate_count, block_size):
        block = slice(start, start + block_size)
        # [candidate, rival, K]
        better, worse = violations[block, None] < violations, violations[block, None] > violations
        unexplained = np.asarray(worse.any(axis=2))
        dominates = unexplained & ~better.any(axis=2)
        bounding_candidates[block] = np.where(dominates.any(axis=1), dominates.argmax(axis=1), -1)
        while True:
            is_rankable = ~(worse & unexplained[..., None]).any(axis=1, keepdims=True)
            if not (explained := unexplained & (better & is_rankable).any(axis=2)).any():
                break
            unexplained &= ~explained
        is_bounded[block] = unexplained.any(axis=1)
    return is_bounded, bounding_candidates
