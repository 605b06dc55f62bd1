"""Evaluation of a grammar's input–output mapping."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from math import inf

import numpy as np
from attrs import evolve

from phonlang.grammar.alternations import optimality
from phonlang.grammar.alternations.best import MAX_OUTPUTS, RankedOutputs, find_best_outputs
from phonlang.grammar.alternations.edits import NO_ARC, EditGraphBuilder, EditGraphs
from phonlang.grammar.alternations.faithfulness import Faithfulness, UnderlyingForm
from phonlang.grammar.alternations.feet import FootMachine
from phonlang.grammar.alternations.lattice import (
    CandidateLattice,
    build_safe_lattices,
    split_lattice_blocks,
)
from phonlang.grammar.alternations.markedness import OutputMachine
from phonlang.grammar.alternations.optimality import MAX_TIES, CandidateAnalysis
from phonlang.grammar.alternations.paths import (
    CandidatePaths,
    build_candidate_paths,
    build_output_paths,
)
from phonlang.grammar.alternations.structure import StructureGraphBuilder, StructureMachine
from phonlang.grammar.alternations.weighting import LOG, Weighting
from phonlang.grammar.arrays import Floats, Ints
from phonlang.grammar.constraints import MAX_ALIGNED_LENGTH, Constraint, StructuralConstraint
from phonlang.grammar.errors import GrammarError, LimitError, WordError
from phonlang.grammar.model import Grammar
from phonlang.grammar.words import Words
lazy from phonlang.grammar.alternations.morphemes import MorphemeMachine

MAX_ENUMERATED_CANDIDATES = 20_000
_BLOCK_ARCS = 3_000_000
_STRUCTURE_BATCH_SEGMENTS = 8_000
_SAMPLE_BATCH_SIZE = 5_000


def create_structure_machines(grammar: Grammar) -> list[StructureMachine]:
    """Return the machines for the hidden structure of `grammar`, in the order in which they run.

    Feet come first, so that later machines see the stress that they assign.
    """
    machines: list[StructureMachine] = []
    if grammar.has_feet:
        machines.append(FootMachine(grammar))
    if grammar.morpheme_constraints:
        machines.append(MorphemeMachine(grammar))
    return machines


class Alternations:
    """Evaluates a grammar on inputs.

    Results have one row per input. The row is empty for an input with no candidates.
    """

    def __init__(self, grammar: Grammar) -> None:
        self.grammar = grammar
        self.constraints = grammar.mapping_constraints
        self.graph_builder: EditGraphBuilder
        if machines := create_structure_machines(grammar):
            self.graph_builder = StructureGraphBuilder(grammar, machines)
        else:
            self.graph_builder = EditGraphBuilder(
                grammar.inventory, grammar.faithfulness, grammar.insertions
            )
        if grammar.slot_alignments:
            self.graph_builder.limit_output_length(MAX_ALIGNED_LENGTH)
        self._machines = {} if grammar.slot_alignments else {0: OutputMachine(grammar)}

    def get_machine(self, graphs: EditGraphs) -> OutputMachine:
        """Return the machine for `graphs`. Its `Align` counters are as short as they allow."""
        max_length = graphs.max_output_length if self.grammar.slot_alignments else 0
        if max_length not in self._machines:
            self._machines[max_length] = OutputMachine(self.grammar, max_length)
        return self._machines[max_length]

    @cached_property
    def weights(self) -> Floats:
        """The weights [K], with 0 for hard constraints, which no candidate violates.

        Raises `GrammarError` if a constraint has no weight.
        """
        if unweighted := [
            constraint for constraint in self.constraints if constraint.weight is None
        ]:
            hint = (
                "write a number or `hard` before the `=`, or fit the weights to input–output "
                "pairs with `phon fit`"
            )
            raise GrammarError("missing-weight", "this constraint has no weight", unweighted, hint)
        return np.array(
            [
                0 if constraint.weight == inf else constraint.weight
                for constraint in self.constraints
            ],
            float,
        )

    @cached_property
    def strata(self) -> list[list[int]]:
        """The constraint indices of each stratum. Unranked constraints form the lowest stratum."""
        names = [constraint.name for constraint in self.constraints]
        strata = [[names.index(name) for name in stratum] for stratum in self.grammar.ranking]
        unranked = set(range(len(names))).difference(*strata)
        return [*strata, sorted(unranked)] if unranked else strata

    def _build_graph_batches(
        self, inputs: Sequence[UnderlyingForm]
    ) -> Iterator[tuple[Ints, EditGraphs]]:
        """Yield rows and their graphs. Graphs with structure are large, so they come in batches."""
        batches: list[Ints] = [np.arange(len(inputs))]
        if isinstance(self.graph_builder, StructureGraphBuilder) and inputs:
            lengths = np.array([len(form.segments) for form in inputs])
            order = np.argsort(lengths, kind="stable")
            batch_indices = np.cumsum(lengths[order]) // _STRUCTURE_BATCH_SEGMENTS
            batches = np.split(order, np.flatnonzero(np.diff(batch_indices)) + 1)
        for rows in batches:
            with remap_error_rows(rows):
                graphs = self.graph_builder.build_graphs([inputs[row] for row in rows.tolist()])
            yield rows, graphs

    def _build_lattices(
        self, inputs: Sequence[UnderlyingForm]
    ) -> Iterator[tuple[Ints, CandidateLattice, Ints]]:
        for batch_rows, graphs in self._build_graph_batches(inputs):
            weighting = Weighting(self.get_machine(graphs), graphs, self.weights)
            for rows, block in split_lattice_blocks(graphs, len(self.get_machine(graphs))):
                for block_rows, lattice, lattice_rows in build_safe_lattices(block, weighting):
                    yield batch_rows[rows[block_rows]], lattice, lattice_rows

    def compute_log_z(self, inputs: Sequence[UnderlyingForm]) -> Floats:
        log_z = np.zeros(len(inputs))
        for rows, lattice, lattice_rows in self._build_lattices(inputs):
            log_z[rows] = lattice.log_z[lattice_rows]
        return log_z

    def find_best_outputs(
        self, inputs: Sequence[UnderlyingForm], count: int
    ) -> list[RankedOutputs]:
        """Return the `count` most probable outputs of each input, with their log probabilities.

        Raise `LimitError` if `count` exceeds `MAX_OUTPUTS`.
        """
        if count > MAX_OUTPUTS:
            raise LimitError(
                f"the number of outputs per input ({count:,}) exceeds the limit of {MAX_OUTPUTS:,}"
            )
        results: list[RankedOutputs] = [[] for _ in inputs]

        def search_lattice(rows: Ints, lattice: CandidateLattice, lattice_rows: Ints) -> None:
            with remap_error_rows(rows):
                ranked = find_best_outputs(lattice, lattice_rows, count)
            lowest_scores = np.array(
                [outputs[-1][1] if len(outputs) == count else -inf for outputs in ranked]
            )
            for row, outputs, log_z in zip(
                rows, ranked, lattice.log_z[lattice_rows].tolist(), strict=True
            ):
                results[row] = [(output, min(score - log_z, 0.0)) for output, score in outputs]
            step_counts = lattice.graphs.final_nodes[lattice_rows]
            retry_mask = ~lattice.weighting.is_numerically_safe(lowest_scores, step_counts)
            if retry_mask.any():
                log_lattice = CandidateLattice(
                    lattice.graphs.take(lattice_rows[retry_mask]), lattice.weighting.log_weighting
                )
                search_lattice(rows[retry_mask], log_lattice, np.arange(retry_mask.sum()))

        for block in self._build_lattices(inputs):
            search_lattice(*block)
        return results

    def sample_outputs(
        self, inputs: Sequence[UnderlyingForm], count: int, random: np.random.Generator
    ) -> list[list[tuple[int, ...]]]:
        samples: list[list[tuple[int, ...]]] = [[] for _ in inputs]
        for rows, lattice, lattice_rows in self._build_lattices(inputs):
            indices = np.repeat(np.flatnonzero(lattice.log_z[lattice_rows] > -inf), count)
            for start in range(0, len(indices), _SAMPLE_BATCH_SIZE):
                batch = indices[start : start + _SAMPLE_BATCH_SIZE]
                for row, word in zip(
                    rows[batch].tolist(),
                    lattice.sample_outputs(lattice_rows[batch], random),
                    strict=True,
                ):
                    samples[row].append(word)
        return samples

    def build_output_paths(
        self, graphs: EditGraphs, outputs: Words
    ) -> Iterator[tuple[Ints, CandidatePaths]]:
        """Yield (rows, paths) blocks of the candidates of each input that yield its output."""
        for rows in graphs.split_into_blocks(
            graphs.final_nodes * (outputs.lengths + 1) * 2, _BLOCK_ARCS
        ):
            yield (
                rows,
                build_output_paths(graphs.take(rows), self.get_machine(graphs), outputs.take(rows)),
            )

    def compute_log_weights(self, inputs: Sequence[UnderlyingForm], outputs: Words) -> Floats:
        """Return for each pair log Σ exp(−penalty) over the candidates that yield the output."""
        log_sums = np.zeros(len(inputs))
        for batch_rows, graphs in self._build_graph_batches(inputs):
            weighting = Weighting(self.get_machine(graphs), graphs, self.weights)
            for rows, paths in self.build_output_paths(graphs, outputs.take(batch_rows)):
                log_sums[batch_rows[rows]] = paths.compute_log_sums(weighting)[0]
        return log_sums

    def compute_log_probabilities(self, inputs: Sequence[UnderlyingForm], outputs: Words) -> Floats:
        log_sums = self.compute_log_weights(inputs, outputs)
        input_indices = dict[UnderlyingForm, int]()
        rows = [input_indices.setdefault(form, len(input_indices)) for form in inputs]
        log_z = self.compute_log_z(list(input_indices))[rows]
        return np.minimum(log_sums - np.where(log_sums > -inf, log_z, 0), 0)

    def analyze_pairs(
        self, inputs: Sequence[UnderlyingForm], outputs: Words, by_ranking: bool = False
    ) -> tuple[list[CandidateAnalysis], Floats]:
        """Return the best candidate of each pair, and the pair's number of candidates."""
        graphs = self.graph_builder.build_graphs(inputs)
        analyses = dict[int, CandidateAnalysis]()
        alignment_counts = np.zeros(len(inputs))
        for rows, paths in self.build_output_paths(graphs, outputs):
            alignment_counts[rows] = paths.count_candidates()
            if by_ranking:
                for stratum in self.strata:
                    costs = sum(map(paths.get_arc_violations, stratum), np.zeros(len(paths)))
                    paths = paths.select_optimal_paths(costs)
            else:
                paths = paths.select_optimal_paths(
                    paths.compute_penalties(
                        Weighting(self.get_machine(graphs), graphs, self.weights)
                    )
                )
            analyses.update(zip(rows.tolist(), optimality.list_first_analyses(paths), strict=True))
        return [analyses[row] for row in range(len(inputs))], alignment_counts

    def estimate_max_arcs(self, graphs: EditGraphs) -> Ints:
        """Return an upper bound on the number of reachable arcs of each input."""
        out_degrees = (graphs.arcs != NO_ARC).sum(axis=1)[graphs.bundles].sum(axis=1)
        log_paths = np.cumsum(np.log(np.maximum(out_degrees, 1)), axis=0)
        state_counts = np.exp(np.minimum(log_paths, np.log(len(self.get_machine(graphs)))))
        return np.asarray(
            (out_degrees * state_counts).sum(axis=0) + len(self.get_machine(graphs)), np.intp
        )

    def _evaluate_paths[Result](
        self,
        inputs: Sequence[UnderlyingForm],
        select_candidates: Callable[[CandidatePaths], list[Result]],
    ) -> list[Result]:
        results = dict[int, Result]()
        for batch_rows, graphs in self._build_graph_batches(inputs):
            for rows in graphs.split_into_blocks(self.estimate_max_arcs(graphs), _BLOCK_ARCS):
                with remap_error_rows(batch_rows[rows]):
                    block_results = select_candidates(
                        build_candidate_paths(graphs.take(rows), self.get_machine(graphs))
                    )
                results.update(zip(batch_rows[rows].tolist(), block_results, strict=True))
        return [results[row] for row in range(len(inputs))]

    def _evaluate_output_paths[Result](
        self,
        inputs: Sequence[UnderlyingForm],
        outputs: Words,
        select_candidates: Callable[[CandidatePaths], list[Result]],
    ) -> list[Result]:
        """As `_evaluate_paths`, for the candidates of each input that yield its output."""
        results = dict[int, Result]()
        for batch_rows, graphs in self._build_graph_batches(inputs):
            for rows, paths in self.build_output_paths(graphs, outputs.take(batch_rows)):
                with remap_error_rows(batch_rows[rows]):
                    block_results = select_candidates(paths)
                results.update(zip(batch_rows[rows].tolist(), block_results, strict=True))
        return [results[row] for row in range(len(inputs))]

    def find_harmonic_winners(
        self, inputs: Sequence[UnderlyingForm], max_ties: int = MAX_TIES
    ) -> list[list[CandidateAnalysis]]:
        """Return the Harmonic Grammar winners of each input."""

        def select_candidates(paths: CandidatePaths) -> list[list[CandidateAnalysis]]:
            paths = paths.select_optimal_paths(
                paths.compute_penalties(Weighting(paths.machine, paths.graphs, weights))
            )
            return optimality.list_tied_outputs(paths, max_ties)

        weights = self.weights
        return self._evaluate_paths(inputs, select_candidates)

    def find_ranking_winners(
        self, inputs: Sequence[UnderlyingForm], max_ties: int = MAX_TIES
    ) -> list[list[CandidateAnalysis]]:
        """Return the winners under the grammar's ranking, over all orders within each stratum."""
        return self._evaluate_paths(
            inputs, lambda paths: optimality.find_winners(paths, self.strata, max_ties)
        )

    def find_contenders(
        self, inputs: Sequence[UnderlyingForm], max_ties: int = MAX_TIES
    ) -> list[list[CandidateAnalysis]]:
        """Return the candidates that win under at least one ranking."""
        return self._evaluate_paths(
            inputs, lambda paths: optimality.find_contenders(paths, len(self.constraints), max_ties)
        )

    def find_contending_parses(
        self, inputs: Sequence[UnderlyingForm], outputs: Words
    ) -> list[list[CandidateAnalysis]]:
        """Return the candidates of each pair that beat its others under at least one ranking."""
        return self._evaluate_output_paths(
            inputs,
            outputs,
            lambda paths: optimality.find_contenders(paths, len(self.constraints), MAX_TIES),
        )

    def find_rotation_winners(
        self, inputs: Sequence[UnderlyingForm], strata: Sequence[list[int]]
    ) -> list[list[CandidateAnalysis]]:
        """Return the winners with each constraint first in its stratum in turn."""
        return self._evaluate_paths(
            inputs, lambda paths: optimality.find_rotation_winners(paths, strata, MAX_TIES)
        )

    def find_representative_contenders(self, form: UnderlyingForm) -> list[CandidateAnalysis]:
        """Return a subset of the contenders of `form`.

        They are the winners with faithfulness ranked highest, and with each constraint ranked
        highest and lowest in turn.
        """
        graphs = self.graph_builder.build_graphs([form])
        paths = build_candidate_paths(graphs, self.get_machine(graphs))
        order = [k for stratum in self.strata for k in stratum]
        promoted_rankings = [[k, *order] for k in order]
        demoted_rankings = [[*(other for other in order if other != k), k] for k in order]
        faithful_ranking = sorted(
            order, key=lambda k: not isinstance(self.constraints[k], Faithfulness)
        )
        winner_lists = (
            optimality.find_winners(paths, [[k] for k in ranking], 1)[0]
            for ranking in [faithful_ranking, *promoted_rankings, *demoted_rankings]
        )
        return list(dict.fromkeys(winner for winners in winner_lists for winner in winners))

    def count_candidates(self, inputs: Sequence[UnderlyingForm]) -> Floats:
        graphs = self.graph_builder.build_graphs(inputs)
        weighting = Weighting(
            self.get_machine(graphs), graphs, np.zeros(len(self.constraints)), LOG
        )
        log_counts = np.zeros(len(inputs))
        for rows, block in split_lattice_blocks(graphs, len(self.get_machine(graphs))):
            log_counts[rows] = CandidateLattice(block, weighting).log_z
        return np.exp(np.minimum(log_counts, 700)).round()

    def list_candidates(
        self, inputs: Sequence[UnderlyingForm], outputs: Words | None = None
    ) -> list[list[CandidateAnalysis]]:
        """Return every candidate of each input, or those with its output, once per alignment.

        Raise `WordError` for an input with more than `MAX_ENUMERATED_CANDIDATES` candidates.
        """

        def enumerate_candidates(paths: CandidatePaths) -> list[list[CandidateAnalysis]]:
            oversized_rows = np.flatnonzero(paths.count_candidates() > MAX_ENUMERATED_CANDIDATES)
            if len(oversized_rows):
                title = (
                    "this input has too many candidates to list: "
                    f"the limit is {MAX_ENUMERATED_CANDIDATES:,}"
                )
                raise WordError("limit-exceeded", title, int(oversized_rows[0]))
            arc_violations = np.zeros((len(paths), len(self.constraints)), np.int16)
            for constraint in range(len(self.constraints)):
                arc_violations[:, constraint] = paths.get_arc_violations(constraint)
            return [
                [
                    CandidateAnalysis(
                        output,
                        tuple(arc_violations[list(arcs)].sum(axis=0).tolist()),
                        paths.get_structure(arcs),
                    )
                    for output, arcs in paths.generate_paths(row)
                ]
                for row in range(len(paths.graphs))
            ]

        if outputs is None:
            return self._evaluate_paths(inputs, enumerate_candidates)
        return self._evaluate_output_paths(inputs, outputs, enumerate_candidates)


def replace_weights(grammar: Grammar, weights: Floats) -> Grammar:
    """Return `grammar` with `weights` rounded for serialization. Hard constraints stay hard."""
    rounded = (float(f"{weight:.6g}") for weight in weights.round(6) + 0.0)

    def assign_weights[Weighted: (Constraint, Faithfulness, StructuralConstraint)](
        constraints: tuple[Weighted, ...],
    ) -> tuple[Weighted, ...]:
        pairs = zip(constraints, rounded, strict=False)
        return tuple(
            constraint if constraint.weight == inf else evolve(constraint, weight=weight)
            for constraint, weight in pairs
        )

    return evolve(
        grammar,
        constraints=assign_weights(grammar.constraints),
        faithfulness=assign_weights(grammar.faithfulness),
        structural=assign_weights(grammar.structural),
    )


@contextmanager
def remap_error_rows(rows: Ints) -> Iterator[None]:
    """Convert the row of a `WordError` from an index within a block to `rows[index]`."""
    try:
        yield
    except WordError as error:
        error.row = int(rows[error.row])
        raise
