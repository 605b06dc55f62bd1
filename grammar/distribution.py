"""A grammar's distribution over words: P(w) = Σ_t π_t · b_t(w) · exp(−cost(w)) / Z_t.

cost = penalty + smooth: the weighted constraint violations, plus the smooth layer's term. Without
templates, t ranges over word lengths.
"""

from collections.abc import Iterable, Iterator
from functools import cache, cached_property, partial, reduce

import numpy as np

from phonlang.grammar.acceptability import compute_surprisal_penalties
from phonlang.grammar.arrays import Floats, log
from phonlang.grammar.automata.bases import WeightedAutomaton
from phonlang.grammar.automata.component import Component
from phonlang.grammar.automata.copies import CopyAutomaton
from phonlang.grammar.automata.machine import Machine, multiply_finite
from phonlang.grammar.automata.sampler import draw_words_by_length
from phonlang.grammar.constraints import MAX_ALIGNED_LENGTH
from phonlang.grammar.errors import GrammarError, LimitError
from phonlang.grammar.lengths import DEFAULT_LENGTHS
from phonlang.grammar.model import Grammar
from phonlang.grammar.templates import Template
from phonlang.grammar.words import Words, concatenate_words
lazy from phonlang.grammar.automata.prefixes import PrefixWeights

MAX_FORWARD_CELLS = 200_000_000
# Expected counts omit the end of the lengths' tail, since each length takes a table of all states.
_MAX_OMITTED_PROBABILITY = 1e-12


def sum_machine_costs(machines: Iterable[Machine], words: Words) -> Floats:
    return sum((machine.compute_costs(words) for machine in machines), np.zeros(len(words)))


def check_declared_lengths(grammar: Grammar) -> None:
    """Raise `LimitError` if a template or `length` row is too long for the `Align` constraints."""
    lengths = [template.max_length for template in grammar.templates]
    max_length = max(lengths, default=len((grammar.lengths or DEFAULT_LENGTHS).weights))
    if grammar.slot_alignments and max_length > MAX_ALIGNED_LENGTH:
        raise LimitError(
            f"the templates or lengths allow {max_length:,} segments, which exceeds the limit of "
            f"{MAX_ALIGNED_LENGTH} for a grammar with `Align`",
            grammar.slot_alignments,
            "shorten the templates, or remove the longest rows of `length`",
        )


class Distribution:
    def __init__(self, grammar: Grammar) -> None:
        self.grammar = grammar
        self.lengths = grammar.lengths or DEFAULT_LENGTHS
        self.constraint_machines, *smooth_layers = [
            layer.build_machines(weights) for layer, weights in grammar.layers
        ]
        self.smooth_machines = [machine for machines in smooth_layers for machine in machines]
        self.machines = [*self.constraint_machines, *self.smooth_machines]
        self.components = [Component(self.machines, base) for base in grammar.bases]
        max_lengths = [template.max_length for template in grammar.templates]
        # The total probability of longer words is below floating-point precision.
        self.max_length = max(max_lengths, default=self.lengths.max_length)
        if grammar.slot_alignments:
            check_declared_lengths(grammar)
            self.max_length = min(self.max_length, MAX_ALIGNED_LENGTH)
        if np.isneginf(self.log_mixture_weights).all():
            hard_constraints = [c for c in grammar.constraints if c.weight == np.inf]
            raise GrammarError(
                "empty-language",
                "this grammar allows no words",
                [*hard_constraints, *grammar.templates],
                "every word of an allowed shape violates a hard constraint; relax a constraint "
                "or a template",
            )

    def __reduce__(self) -> tuple[type[Distribution], tuple[Grammar]]:
        return Distribution, (self.grammar,)

    def _compute_log_z(self, max_length: int) -> Floats:
        return np.array([component.compute_log_z(max_length) for component in self.components])

    @cached_property
    def log_mixture_weights(self) -> Floats:
        """The joint log probabilities [component, length], for lengths 0 to `max_length`."""
        if self.grammar.templates:
            log_z = self._compute_log_z(self.max_length)
            log_totals = np.logaddexp.reduce(log_z, axis=1, keepdims=True)
            weights = np.array([[template.weight] for template in self.grammar.templates])
            log_weights = log(weights) + log_z - np.nan_to_num(log_totals, neginf=0)
        else:
            log_weights = self.lengths.compute_log_probabilities(self.max_length)[None]
            if np.isinf(self.grammar.weights).any():
                log_weights[np.isneginf(self._compute_log_z(self.max_length))] = -np.inf
        return np.asarray(
            log_weights - np.nan_to_num(np.logaddexp.reduce(log_weights, None), neginf=0)
        )

    @property
    def empty_templates(self) -> list[Template]:
        """The templates with Z = 0, which are excluded from the mixture."""
        pairs = zip(self.grammar.templates, self.components, strict=False)
        return [
            t for t, component in pairs if np.isneginf(component.compute_log_z(t.max_length)).all()
        ]

    def compute_log_length_probabilities(self, max_length: int) -> Floats:
        """Return log P(length) for lengths 0 to `max_length`, in a grammar without templates.

        An entry is valid only if at least one word of that length is allowed.
        """
        modal_length = int(self.log_mixture_weights[0].argmax())
        declared = self.lengths.compute_log_probabilities(max(max_length, modal_length))
        log_offset = self.log_mixture_weights[0, modal_length] - declared[modal_length]
        return np.asarray(declared[: max_length + 1] + log_offset)

    def compute_log_scales(self, max_length: int) -> Floats:
        """Return log(π / Z) as [component, length], the factor from word weight to probability."""
        log_scales = np.full((len(self.components), max_length + 1), -np.inf)
        log_scales[:, : self.max_length + 1] = self.log_mixture_weights[:, : max_length + 1]
        if self.grammar.slot_alignments:
            max_length = min(max_length, MAX_ALIGNED_LENGTH)
        if self.grammar.templates:
            max_length = min(max_length, self.max_length)
        elif max_length > self.max_length:
            tail = slice(self.max_length + 1, max_length + 1)
            log_scales[0, tail] = self.compute_log_length_probabilities(max_length)[tail]
        log_z = self._compute_log_z(max_length)
        log_scales[:, : max_length + 1] -= np.where(np.isneginf(log_z), np.inf, log_z)
        return log_scales

    def compute_penalties(self, words: Words) -> Floats:
        """Return each word's weighted constraint violations, without the smooth layer."""
        return sum_machine_costs(self.constraint_machines, words)

    def compute_smooth_costs(self, words: Words) -> Floats:
        return sum_machine_costs(self.smooth_machines, words)

    def compute_log_joint(self, words: Words, costs: Floats | None = None) -> Floats:
        """Return log P(component, word) as [component, word]. `costs` is penalty + smooth."""
        if costs is None:
            costs = sum_machine_costs(self.machines, words)
        log_scales = self.compute_log_scales(int(words.lengths.max(initial=0)))[:, words.lengths]
        base_costs = np.array(
            [component.base.compute_costs(words) for component in self.components]
        )
        return np.asarray(log_scales - base_costs - costs)

    def compute_log_probabilities(self, words: Words, costs: Floats | None = None) -> Floats:
        return np.asarray(np.logaddexp.reduce(self.compute_log_joint(words, costs), axis=0))

    def compute_log_power_sums(self, words: Words, power: float) -> Floats:
        """Return log Σ_c p_c(w)^power per word, where P = Σ_c p_c over the mixture's automata."""
        costs = sum_machine_costs(self.machines, words)
        log_scales = self.compute_log_scales(int(words.lengths.max(initial=0)))
        terms = (
            multiply_finite(term + log_scale[words.lengths], power)
            for component, log_scale in zip(self.components, log_scales, strict=True)
            for term in component.iterate_term_log_weights(words, costs)
        )
        return reduce(np.logaddexp, terms)

    def compute_surprisals(self, words: Words) -> Floats:
        """Return −ln P(symbol | preceding segments, word length) for each of `words.symbols`.

        The value is 0 for the closing edge, and NaN after a prefix with probability 0.
        """
        log_scales = self.compute_log_scales(int(words.lengths.max(initial=0)))
        pairs = zip(self.components, log_scales, strict=True)
        log_prefix_masses = reduce(
            np.logaddexp,
            (c.compute_completion_log_weights(words, log_scale) for c, log_scale in pairs),
        )
        with np.errstate(invalid="ignore"):
            surprisals = -np.diff(log_prefix_masses, append=0)
        surprisals[words.ends] = 0
        return surprisals

    def compute_scores(self, words: Words, log_probabilities: Floats | None = None) -> Floats:
        """Return the predicted acceptability of each word, as defined in `acceptability`."""
        if log_probabilities is None:
            log_probabilities = self.compute_log_probabilities(words)
        surprisal_penalties = compute_surprisal_penalties(words, self.compute_surprisals(words))
        return np.asarray(log_probabilities - surprisal_penalties)

    def compute_log_prefix_probabilities(self, prefixes: Words) -> Floats:
        """Return the log probability that a word starts with, or equals, each of `prefixes`."""
        return self.compute_log_prefix_masses(prefixes)[prefixes.ends]

    def compute_log_prefix_masses(self, words: Words) -> Floats:
        """Return log P(a word starts with p), for the prefix p before each of `words.symbols`."""
        return reduce(
            np.logaddexp, (weights.compute_log_weights(words) for weights in self._prefix_weights)
        )

    @cached_property
    def _prefix_weights(self) -> list[PrefixWeights]:
        # A prefix can reach into the tail of the lengths, so the cutoff is relative to its depth.
        compute_scales = cache(lambda depth: self.compute_log_scales(self.max_length + depth))

        def compute_scale(index: int, depth: int) -> Floats:
            return np.asarray(compute_scales(depth)[index])

        return [
            PrefixWeights(component.weighted, partial(compute_scale, index))
            for index, component in enumerate(self.components)
        ]

    def compute_expected_violations(self) -> Floats:
        """Return the expected number of violations of each constraint per word."""
        automata = (component.weighted for component in self.components)
        arc_counts = self.compute_expected_arc_counts(automata)
        return np.asarray(sum(map(self.grammar.matchers.compute_totals, arc_counts)))

    def compute_expected_arc_counts(
        self, automata: Iterable[WeightedAutomaton]
    ) -> Iterator[list[Floats]]:
        """Yield, for each component, the expected count per word of each machine's arcs.

        `automata` must assign the same weights as the components' automata, but may have more
        states. Raise `LimitError` above `MAX_FORWARD_CELLS`, and `GrammarError` if the forward pass
        underflows or overflows.
        """
        probabilities = np.exp(self.log_mixture_weights)
        if not self.grammar.templates:
            is_omitted = probabilities[0, ::-1].cumsum()[::-1] < _MAX_OMITTED_PROBABILITY
            is_omitted[: len(self.lengths.weights) + 1] = False
            probabilities[0, is_omitted] = 0
        for automaton, component, length_probabilities in zip(
            automata, self.components, probabilities, strict=True
        ):
            if isinstance(automaton, CopyAutomaton):
                yield automaton.compute_arc_counts(length_probabilities)
                continue
            used_lengths = np.flatnonzero(length_probabilities)
            max_length = int(used_lengths.max(initial=0))
            group_count, rest_state_count, group_width = automaton.shape
            if (
                group_count * rest_state_count * (group_width + automaton.symbol_count) * max_length
                > MAX_FORWARD_CELLS
            ):
                raise LimitError(
                    "computing expected counts for this grammar exceeds the limit of "
                    f"{MAX_FORWARD_CELLS:,} steps"
                )
            with np.errstate(over="ignore", invalid="ignore"):
                forward = automaton.forward(max_length)
                # Unlike the backward pass, the forward pass is in linear space and can underflow.
                if not np.allclose(
                    forward.log_z[used_lengths],
                    component.compute_log_z(max_length)[used_lengths],
                    rtol=0,
                    atol=1e-6,
                ):
                    raise GrammarError(
                        "numerical-overflow",
                        "the weights are too extreme to compute expected counts",
                        hint="if every word violates a constraint, keep its weight between -200 "
                        "and 200",
                    )
                counts = forward.compute_arc_counts(length_probabilities[: max_length + 1])
            del forward
            yield counts

    def sample(self, count: int, random: np.random.Generator) -> Words:
        """Draw `count` independent words exactly from the distribution."""
        probabilities = np.exp(self.log_mixture_weights)
        cell_indices = random.choice(
            probabilities.size, count, p=probabilities.ravel() / probabilities.sum()
        )
        component_indices, lengths = np.divmod(cell_indices, probabilities.shape[1])
        rows = [np.flatnonzero(component_indices == index) for index in range(len(self.components))]
        samples = [
            draw_words_by_length(component.weighted, lengths[component_rows], random)
            for component, component_rows in zip(self.components, rows, strict=True)
        ]
        return concatenate_words(samples).take(np.argsort(np.concatenate(rows)))
