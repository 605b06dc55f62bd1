"""One component of a distribution: a template, or all lengths, under a grammar's constraints."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from math import inf

import numpy as np

from phonlang.grammar.arrays import Floats
from phonlang.grammar.automata.automaton import Automaton
from phonlang.grammar.automata.bases import Base, build_automaton
from phonlang.grammar.automata.copies import CopyAutomaton, locate_words_of_length
from phonlang.grammar.automata.machine import Machine
from phonlang.grammar.words import Words


class Component:
    """A word's weight is b(w) · exp(−penalty(w)). `scale[n]` is a log factor for length n."""

    def __init__(self, constraints: Sequence[Machine], base: Base) -> None:
        self.base, self._constraints = base, constraints
        self.weighted = build_automaton(constraints, base, compact=True)
        self._log_z: list[float] = []

    @cached_property
    def automaton(self) -> Automaton:
        """The automaton with explicit states. Raises `LimitError` for a very large copy."""
        if isinstance(self.weighted, Automaton):
            return self.weighted
        return Automaton([*self._constraints, self.weighted.base.machine], compact=True)

    @property
    def arc_count(self) -> int:
        """The number of arcs or table cells, as an estimate of the cost of one step."""
        weighted = self.weighted
        return (
            weighted.cell_count
            if isinstance(weighted, CopyAutomaton)
            else weighted.size * weighted.symbol_count
        )

    @property
    def term_count(self) -> int:
        """The number of automata that this component contributes to a mixture."""
        return len(self.weighted.shapes) if isinstance(self.weighted, CopyAutomaton) else 1

    def iterate_term_log_weights(self, words: Words, penalties: Floats) -> Iterator[Floats]:
        """Yield the log weights of `words` in each automaton that `term_count` counts."""
        if isinstance(self.weighted, CopyAutomaton):
            yield from (shape.compute_log_weights(words) for shape in self.weighted.shapes)
        else:
            yield -self.base.compute_costs(words) - penalties

    def compute_log_z(self, max_length: int) -> Floats:
        """Return the total log weight of each length from 0 (always −∞) to `max_length`."""
        if isinstance(self.weighted, CopyAutomaton):
            return self.weighted.compute_log_z(max_length)
        # The generator is not cached: Ctrl-C in a notebook would terminate it permanently.
        if max_length >= len(self._log_z):
            tables = islice(self.automaton.backward(), max_length + 1)
            self._log_z = [float(table[0]) for table in tables]
        return np.array([-inf, *self._log_z[1 : max_length + 1]])

    def compute_completion_log_weights(self, words: Words, scale: Floats) -> Floats:
        """Return a log weight for the prefix before each of `words.symbols`.

        It is the scaled total over all words that have that prefix and the same length as its word.
        """
        if isinstance(self.weighted, CopyAutomaton):
            joint = np.full(len(words.symbols), -inf)
            for shape in self.weighted.shapes:
                if len(indices := locate_words_of_length(words, shape.length)[1]):
                    shape_weights = (
                        shape.compute_prefix_log_weights(words.symbols[indices[:, :-1]])
                        + scale[shape.length]
                    )
                    joint[indices] = np.logaddexp(joint[indices], shape_weights)
            return joint
        ends = words.ends[words.descending_length_order]
        lengths = words.lengths[words.descending_length_order]
        states, joint = self.automaton.trace_words(words)
        tables = self.automaton.backward()
        for remaining, (column, table) in enumerate(zip(words.columns, tables, strict=False)):
            indices = ends[: len(column)] - remaining
            joint[indices] += table[states[indices]] + scale[lengths[: len(column)]]
        return joint
