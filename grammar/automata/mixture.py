"""A weighted sum of automata, one per template, with a weight for each word length."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
from attrs import evolve

from phonlang.grammar.arrays import Floats
from phonlang.grammar.automata.automaton import Automaton
from phonlang.grammar.automata.backward import SuffixTable
from phonlang.grammar.automata.copies import CopyAutomaton, ShapeAutomaton
from phonlang.grammar.automata.machine import multiply_finite
from phonlang.grammar.automata.sampler import Sampler, Term
from phonlang.grammar.errors import LimitError
from phonlang.grammar.words import Words, concatenate_words

MAX_TABLE_CELLS = 120_000_000


class Mixture:
    """A word of length n has the weight Σ_c exp(scales[c][n]) · its weight in automaton c.

    The last machine of each automaton is the one that distinguishes it from the others. A large
    copy contributes one automaton per shape.
    """

    def __init__(self, automata: Sequence[Term | CopyAutomaton], scales: Iterable[Floats]) -> None:
        self.automata: list[Term] = []
        self.scales: list[Floats] = []
        for source, row in zip(automata, scales, strict=True):
            for automaton in source.shapes if isinstance(source, CopyAutomaton) else [source]:
                length_mask = row > -np.inf
                if isinstance(automaton, ShapeAutomaton):
                    length_mask &= (np.arange(len(row)) == automaton.length) & (
                        automaton.log_z > -np.inf
                    )
                if length_mask.any():
                    self.automata.append(automaton)
                    self.scales.append(
                        np.where(length_mask, row, -np.inf)[: length_mask.nonzero()[0][-1] + 1]
                    )
        self.has_copies = any(isinstance(automaton, ShapeAutomaton) for automaton in self.automata)
        pairs = zip(self.automata, self.scales, strict=True)
        cell_count = sum(a.size * len(row) for a, row in pairs if isinstance(a, Automaton))
        if cell_count > MAX_TABLE_CELLS:
            raise LimitError(
                f"these conditions are too complex: they exceed the limit of {MAX_TABLE_CELLS:,} "
                "states, summed over all word lengths",
                hint="set a maximum `length`, or remove a condition",
            )

    def raise_to_power(self, power: float) -> Mixture:
        """Raise each automaton's word weights to `power`. Zero weights remain zero."""

        def exponentiate(automaton: Term) -> Term:
            if isinstance(automaton, ShapeAutomaton):
                return automaton.raise_to_power(power)
            costs = ((m, multiply_finite(np.asarray(m.cost), power)) for m in automaton.machines)
            return automaton.reweight([evolve(m, cost=cost) for m, cost in costs])

        return Mixture(
            [*map(exponentiate, self.automata)], (multiply_finite(s, power) for s in self.scales)
        )

    def split_by_length(self) -> list[Mixture]:
        """Return one mixture for each length with a finite scale, shortest first."""
        lengths = sorted({n for row in self.scales for n in np.flatnonzero(row > -np.inf).tolist()})
        return [
            Mixture(
                self.automata, (np.where(np.arange(len(s)) == n, s, -np.inf) for s in self.scales)
            )
            for n in lengths
        ]

    @cached_property
    def total_suffix_tables(self) -> list[tuple[Term, list[Floats]]]:
        """Each automaton with its [depth][state] total log weight of all suffixes."""
        pairs = zip(self.automata, self.scales, strict=True)
        return [(a, _compute_suffix_tables(a, scales, best_only=False)) for a, scales in pairs]

    @cached_property
    def best_suffix_tables(self) -> list[tuple[Term, list[Floats]]]:
        """Each automaton with its [depth][state] log weight of the best suffix."""
        automata = (a.to_max_plus() if isinstance(a, ShapeAutomaton) else a for a in self.automata)
        pairs = zip(automata, self.scales, strict=True)
        return [(a, _compute_suffix_tables(a, scales, best_only=True)) for a, scales in pairs]

    @property
    def log_mass(self) -> float:
        return float(np.logaddexp.reduce([tables[0][0] for _, tables in self.total_suffix_tables]))


def _compute_suffix_tables(automaton: Term, scales: Floats, best_only: bool) -> list[Floats]:
    """Return the [depth][state] log weight of all suffixes, or of the best one."""
    if isinstance(automaton, ShapeAutomaton):
        # All its states have the same suffix weight, so the table is a broadcast scalar.
        return [np.broadcast_to(automaton.log_z + scales[-1], automaton.size)] * len(scales)
    return [table[:] for table in iterate_suffix_tables(automaton, scales, best_only)][::-1]


def iterate_suffix_tables(
    automaton: Automaton, scales: Floats, best_only: bool = False
) -> Iterator[SuffixTable]:
    """Yield the [state] suffix log weights of each depth, deepest first. `scales[-1]` is finite."""
    backward_pass = automaton.create_backward_pass()
    deepest_table = backward_pass.edge_table + scales[-1]
    yield deepest_table
    iterate_tables = backward_pass.iterate_maxima if best_only else backward_pass.iterate_sums
    yield from iterate_tables(deepest_table, iter(scales[-2::-1]))


class MixtureSampler:
    """Samples independently and exactly from the words of `mixture`, except `excluded`."""

    def __init__(self, mixture: Mixture, excluded: Words) -> None:
        self._samplers = []
        for (automaton, suffix_tables), scales in zip(
            mixture.total_suffix_tables, mixture.scales, strict=True
        ):
            if isinstance(automaton, ShapeAutomaton):
                accepted_mask = np.isfinite(automaton.compute_log_weights(excluded))
            else:
                accepted_mask = np.isfinite(automaton.machines[-1].compute_costs(excluded))
            accepted_mask &= excluded.lengths < len(scales)
            self._samplers.append(
                Sampler(automaton, scales, suffix_tables, excluded.take(accepted_mask.nonzero()[0]))
            )
        self._log_masses = np.array([sampler.log_mass for sampler in self._samplers])
        self.log_mass = float(np.logaddexp.reduce(self._log_masses))

    def draw(self, count: int, random: np.random.Generator) -> Words:
        probabilities = np.exp(self._log_masses - self.log_mass)
        counts = random.multinomial(count, probabilities[probabilities > 0] / probabilities.sum())
        samplers = [self._samplers[index] for index in np.flatnonzero(probabilities)]
        samples = [
            sampler.draw(sample_count, random)
            for sampler, sample_count in zip(samplers, counts, strict=True)
        ]
        return concatenate_words(samples).take(random.permutation(count))
