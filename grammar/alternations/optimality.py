"""Optimality Theory: the candidates that win under some ranking of each stratum."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from phonlang.grammar.alternations.paths import CandidatePaths, Structure, find_true_cells
from phonlang.grammar.arrays import Bools, Ints
from phonlang.grammar.errors import WordError

MAX_TIES = 1_000
MAX_RANKING_STEPS = 200_000_000
# Overhead of visiting one survivor set, per level of its graph, as an equivalent number of arcs.
_STEPS_PER_LEVEL = 1_000
# The number of arcs times constraints that are evaluated at once.
_BLOCK_CELLS = 1_000_000
_RANKING_HINT = "shorten the input, make some constraints hard, or rank more of them"
_CONTENDERS_HINT = "shorten or omit the input, remove some constraints, or make some hard"


class CandidateAnalysis(NamedTuple):
    """An output and the violations [K] and hidden structure of one of its candidates."""

    output: tuple[int, ...]
    violations: tuple[int, ...]
    structure: Structure = ()


def list_first_analyses(paths: CandidatePaths) -> list[CandidateAnalysis]:
    """Return the analysis of each input's first path. Its output is empty if there is no path."""
    violations = map(tuple, paths.compute_first_path_violations().astype(int).tolist())
    outputs, structures = paths.list_first_outputs(), paths.list_first_structures()
    return list(map(CandidateAnalysis, outputs, violations, structures, strict=True))


def list_tied_outputs(paths: CandidatePaths, max_ties: int) -> list[list[CandidateAnalysis]]:
    """Return the first `max_ties` outputs of each input.

    All paths of an input must have the same violations.
    """
    has_one_path = paths.count_candidates() == 1
    # Only ties need a search of the graph, which is much slower than reading a single path.
    tied_paths = paths.filter_arcs(~has_one_path[paths.arc_rows])
    results = []
    for row, first in enumerate(list_first_analyses(paths)):
        if has_one_path[row]:
            results.append([first])
        else:
            ties = islice(tied_paths.generate_outputs(row), max_ties)
            results.append(
                [CandidateAnalysis(output, first.violations, marks) for output, marks in ties]
            )
    return results


def find_winners(
    paths: CandidatePaths,
    strata: Sequence[Sequence[int]],
    max_ties: int,
    limit_hint: str = _RANKING_HINT,
) -> list[list[CandidateAnalysis]]:
    """Return the winners of each input over all orders within each stratum.

    At most `max_ties` outputs are returned per violation vector. Raise `WordError`, with
    `limit_hint`, if an input exceeds `MAX_RANKING_STEPS`.
    """
    for stratum_index, stratum in enumerate(strata):
        costs = np.stack([paths.get_arc_violations(k) for k in stratum], axis=1)
        is_optimal = paths.find_optimal_arcs(costs.sum(axis=1, keepdims=True))[:, 0]
        # Candidates that are optimal on every constraint of a stratum win under any order of it.
        if len(stratum) > 1 and not paths.find_optimal_arcs(costs)[is_optimal].all():
            return _RankingSearch(paths, strata[stratum_index:], limit_hint).find_winners(max_ties)
        paths = paths.filter_arcs(is_optimal)
    return list_tied_outputs(paths, max_ties)


def find_contenders(
    paths: CandidatePaths, constraint_count: int, max_ties: int
) -> list[list[CandidateAnalysis]]:
    """Return the candidates of each input that win under at least one ranking."""
    strata = [range(constraint_count)] if constraint_count else []
    return find_winners(paths, strata, max_ties, _CONTENDERS_HINT)


def find_rotation_winners(
    paths: CandidatePaths, strata: Sequence[list[int]], max_ties: int
) -> list[list[CandidateAnalysis]]:
    """Return the winners of each input under the rotations of the order within each stratum.

    Each constraint is first in its stratum in some rotation. A candidate that wins under all of
    them is therefore optimal on each constraint of each stratum, and wins under every order.
    """
    winners: list[list[CandidateAnalysis]] = [[] for _ in range(len(paths.graphs))]
    for offset in range(max(map(len, strata))):
        order = [[k] for stratum in strata for k in np.roll(stratum, -offset).tolist()]
        for row, analyses in enumerate(find_winners(paths, order, max_ties)):
            winners[row] += analyses
    return [list(dict.fromkeys(analyses)) for analyses in winners]


class _SurvivorSets(NamedTuple):
    """A batch of survivor sets, each of which is one input of `paths`.

    `rows` and `arcs` hold the original index of each input and arc. `columns` holds the constraints
    that may still eliminate a survivor.
    """

    paths: CandidatePaths
    rows: Ints
    arcs: Ints
    columns: Ints

    def copy_subsets(self, keep_mask: Bools) -> _SurvivorSets:
        """Return a set for each non-empty (set, column) of `keep_mask` [arc, column]."""
        paths, arcs = self.paths.copy_subgraphs(keep_mask)
        rows = np.zeros(len(paths.graphs), np.intp)
        rows[paths.arc_rows] = self.rows[self.paths.arc_rows[arcs]]
        return _SurvivorSets(paths, rows, self.arcs[arcs], self.columns)


class _RankingSearch:
    """Depth-first search over rankings, on batches of survivor sets.

    Each set branches on the constraints that eliminate some of its survivors, within the highest
    stratum that has any. Later steps depend only on the survivors, so each set is visited once. A
    set is identified by the sum of a random 64-bit key for each arc (Zobrist hashing).
    """

    def __init__(
        self, paths: CandidatePaths, strata: Sequence[Sequence[int]], limit_hint: str
    ) -> None:
        self.paths = paths
        self.limit_hint = limit_hint
        self.ranks = np.array([rank for rank, stratum in enumerate(strata) for _ in stratum])
        self.costs = np.stack(
            [paths.get_arc_violations(k).astype(np.float32) for stratum in strata for k in stratum],
            axis=1,
        )
        self.arc_keys = np.random.default_rng(0).integers(2**64, size=len(paths), dtype=np.uint64)
        self.visited_keys: set[int] = set()
        self.step_counts = np.zeros(len(paths.graphs), np.intp)

    def find_winners(self, max_ties: int) -> list[list[CandidateAnalysis]]:
        """Return the winners of each input, sorted by their violations."""
        rows = np.arange(len(self.paths.graphs))
        outcomes: list[dict[tuple[int, ...], list[CandidateAnalysis]]] = [{} for _ in rows]
        root = _SurvivorSets(
            self.paths, rows, np.arange(len(self.paths)), np.arange(len(self.ranks))
        )
        for final_sets in self._generate_final_sets(root):
            tie_lists = list_tied_outputs(final_sets.paths, max_ties)
            for row, ties in zip(final_sets.rows.tolist(), tie_lists, strict=True):
                outcomes[row][ties[0].violations] = ties
        return [
            [winner for key in sorted(ties_by_violations) for winner in ties_by_violations[key]]
            for ties_by_violations in outcomes
        ]

    def _generate_final_sets(self, sets: _SurvivorSets) -> Iterator[_SurvivorSets]:
        """Yield the subsets of `sets` in which no constraint eliminates a survivor."""
        arc_rows = sets.paths.arc_rows
        is_optimal = sets.paths.find_optimal_arcs(
            self.costs.take(sets.arcs, axis=0).take(sets.columns, axis=1)
        )
        # Shapes from here: [set] and [set, column].
        arc_counts = np.bincount(arc_rows, minlength=len(sets.rows))
        optimal_counts = np.zeros((len(sets.rows), len(sets.columns)), np.intp)
        keys = np.zeros(optimal_counts.shape, np.uint64)
        arcs, columns = find_true_cells(is_optimal)
        cells = arc_rows[arcs] * np.intp(len(sets.columns)) + columns
        np.add.at(optimal_counts.ravel(), cells, 1)
        np.add.at(keys.ravel(), cells, self.arc_keys[sets.arcs[arcs]])
        is_decisive = optimal_counts < arc_counts[:, None]
        ranks = np.where(is_decisive, self.ranks[sets.columns], len(self.ranks))
        is_branch = is_decisive & (ranks == ranks.min(axis=1, keepdims=True))
        is_branch[is_branch] = list(map(self._visit_key, keys[is_branch].tolist()))
        self._count_steps(sets, arc_counts * (len(sets.columns) + is_branch.sum(axis=1)))
        if (final_mask := ~is_decisive.any(axis=1)[arc_rows]).any():
            yield sets.copy_subsets(final_mask[:, None])
        sets = sets._replace(columns=sets.columns[is_decisive.any(axis=0)])
        cell_counts = optimal_counts * is_branch * len(sets.columns)
        blocks = np.cumsum(cell_counts).reshape(is_branch.shape) // _BLOCK_CELLS
        for block in np.unique(blocks[is_branch]):
            keep_mask = is_optimal & (is_branch & (blocks == block)).take(arc_rows, axis=0)
            yield from self._generate_final_sets(sets.copy_subsets(keep_mask))

    def _visit_key(self, key: int) -> bool:
        """Record `key` as visited, and return whether it is new."""
        is_new = key not in self.visited_keys
        self.visited_keys.add(key)
        return is_new

    def _count_steps(self, sets: _SurvivorSets, step_counts: Ints) -> None:
        """Add each set's steps to its input. Raise `WordError` above `MAX_RANKING_STEPS`."""
        # A level is one node of the edit graph, or a layer of many if there is hidden structure.
        level_counts = np.minimum(sets.paths.graphs.final_nodes, len(sets.paths.level_offsets))
        overheads = _STEPS_PER_LEVEL * level_counts
        np.add.at(self.step_counts, sets.rows, step_counts + overheads)
        if self.step_counts.max() > MAX_RANKING_STEPS:
            raise WordError(
                "limit-exceeded",
                "evaluating this input under every ranking exceeds the limit of "
                f"{MAX_RANKING_STEPS:,} steps",
                int(self.step_counts.argmax()),
                hint=self.limit_hint,
            )
