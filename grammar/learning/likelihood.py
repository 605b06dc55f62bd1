"""The exact log-likelihood of a lexicon and the expected counts, as functions of the weights."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from attrs import evolve

from phonlang.grammar.arrays import Floats, FloatType, log, sum_by_index
from phonlang.grammar.automata.bases import WeightedAutomaton, build_automaton, reweight_automaton
from phonlang.grammar.automata.layers import Layer, Layers
from phonlang.grammar.automata.machine import Machine, iterate_word_arcs
from phonlang.grammar.automata.matcher import Matchers
from phonlang.grammar.constraints import HARD, MAX_ALIGNED_LENGTH, Constraint, check_aligned_lengths
from phonlang.grammar.distribution import check_declared_lengths
from phonlang.grammar.errors import WordError
from phonlang.grammar.inventory import Inventory
from phonlang.grammar.learning import constants
from phonlang.grammar.model import Grammar
from phonlang.grammar.ngrams import count_ngrams, create_full_tier_mask
from phonlang.grammar.words import Lexicon

# log Z is far from linear in the length below this value.
_MIN_FOLDED_LENGTH = 8


class TrainingData:
    """The weight-independent statistics of a lexicon under a grammar's templates or lengths.

    `fold_lengths` approximates the likelihood of the longest words by `fold_length_counts`.
    """

    def __init__(self, grammar: Grammar, lexicon: Lexicon, *, fold_lengths: bool = False) -> None:
        self.grammar = grammar
        self.lexicon = lexicon
        self.length_counts = sum_by_index(lexicon.words.lengths, lexicon.counts, 0)
        check_declared_lengths(grammar)
        check_aligned_lengths(lexicon.words.lengths, grammar.slot_alignments)
        # Under `Align`, log Z is not linear in the length.
        if fold_lengths and not grammar.slot_alignments:
            self.length_counts = fold_length_counts(self.length_counts)
        self.max_lengths = [len(self.length_counts) - 1]
        if grammar.templates:
            self.max_lengths = [template.max_length for template in grammar.templates]
            # Group the words with equal rows of log(π_t · b_t). The shape is [group, template].
            unique_rows, inverse = np.unique(
                compute_log_bases(grammar, lexicon), axis=0, return_inverse=True
            )
            self._unique_log_bases = unique_rows
            self._group_counts = sum_by_index(inverse.ravel(), lexicon.counts, 0)

    @cached_property
    def segment_counts(self) -> Floats:
        tier_mask = create_full_tier_mask(len(self.grammar.inventory))
        return count_ngrams(self.lexicon, tier_mask, 1)[:-1]

    def allocate_word_counts(self, log_z: Sequence[Floats]) -> tuple[float, list[Floats]]:
        """Return the log-likelihood excluding penalties, and the expected word counts.

        `log_z` and the counts are indexed [template][length]. Without templates, the counts are the
        observed length histogram.
        """
        if not self.grammar.templates:
            is_attested = self.length_counts > 0
            total_log_z = float(self.length_counts[is_attested] @ log_z[0][is_attested])
            return -total_log_z, [self.length_counts]
        log_totals = np.array([np.logaddexp.reduce(template_log_z[1:]) for template_log_z in log_z])
        log_totals[np.isneginf(log_totals)] = np.inf
        log_joint = self._unique_log_bases - log_totals
        log_marginal = np.logaddexp.reduce(log_joint, axis=1)
        template_counts = self._group_counts @ np.exp(log_joint - log_marginal[:, None])
        word_counts = [
            count * np.exp(template_log_z - log_total)
            for count, template_log_z, log_total in zip(
                template_counts, log_z, log_totals, strict=True
            )
        ]
        return float(self._group_counts @ log_marginal), word_counts

    def count_observed(self, layer: Layer) -> Floats:
        """Return the observed count in the lexicon for each weight of `layer`."""
        return layer.compute_totals(
            [self._count_arcs(m) for m in layer.build_machines(np.zeros(layer.size))]
        )

    def _count_arcs(self, machine: Machine) -> Floats:
        state_count, symbol_count = machine.next.shape
        words = self.lexicon.words
        counts = self.lexicon.counts[words.descending_length_order]
        arcs = [
            state * symbol_count + symbol % symbol_count
            for state, symbol in iterate_word_arcs(machine.next, words)
        ]
        weights = np.concatenate([counts[: len(position_arcs)] for position_arcs in arcs])
        return sum_by_index(np.concatenate(arcs), weights, state_count * symbol_count).reshape(
            state_count, symbol_count
        )


def fold_length_counts(length_counts: Floats) -> Floats:
    """Return a shorter length histogram with the same word count and the same total length.

    log Z and the expected counts are nearly linear in the length of a long word, so length n is
    replaced by 2 × (n − 2) minus (n − 4). The stride of 2 preserves parity, which matters if
    consonants and vowels alternate. No count becomes negative, so the loss remains convex.
    """
    counts = length_counts.copy()
    quantile = np.searchsorted(counts.cumsum(), constants.EXACT_LENGTH_QUANTILE * counts.sum())
    for length in range(len(counts) - 1, max(int(quantile), _MIN_FOLDED_LENGTH), -1):
        counts[length - 2] += 2 * counts[length]
        counts[length - 4] -= counts[length]
        if counts[:length].min() >= 0:
            length_counts = counts[:length].copy()
    return length_counts


def compute_log_bases(grammar: Grammar, lexicon: Lexicon) -> Floats:
    """Return log(π_t · b_t) as [word, template], with unnormalized template weights π."""
    weights = log(np.array([template.weight for template in grammar.templates] or [1.0]))
    return np.asarray(
        weights - np.array([base.compute_costs(lexicon.words) for base in grammar.bases]).T
    )


def check_words_possible(grammar: Grammar, lexicon: Lexicon) -> None:
    """Raise `WordError` if a word with a positive count has probability 0 under all weights."""
    hard_grammar = evolve(
        grammar, constraints=tuple(c for c in grammar.constraints if c.weight == HARD)
    )
    impossible = np.isneginf(compute_log_bases(grammar, lexicon)).all(axis=1)
    if hard_grammar.constraints:
        for machine in hard_grammar.matchers.build_machines(hard_grammar.weights):
            impossible |= np.isinf(machine.compute_costs(lexicon.words))
    rows = np.flatnonzero(impossible & (lexicon.counts > 0))
    if not len(rows):
        return
    form = lexicon.words.take(rows[:1]).format_words(grammar.inventory)[0]
    violated_constraints = [
        hard_grammar.constraints[n]
        for n, _ in hard_grammar.matchers.locate_violations(lexicon.words[rows[0]])[:1]
    ]
    if violated_constraints:
        cause = "violates a hard constraint"
    elif grammar.templates:
        cause = "fits no template"
    else:
        cause = "has a segment with frequency 0"
    raise WordError(
        "impossible-word",
        f"`{form}` {cause}",
        int(rows[0]),
        violated_constraints,
        f"the spec gives probability 0 to {len(rows):,} of the words; correct the spec or remove "
        "those words",
    )


class Expectation(NamedTuple):
    """`log_normaliser` − weights · observed is the log-likelihood, up to a constant."""

    log_normaliser: float
    expected: Floats
    word_counts: list[Floats]


def compute_max_length(grammar: Grammar, lexicon: Lexicon) -> int:
    """Return the length of the longest word over which the likelihood of `lexicon` sums."""
    template_lengths = (template.max_length for template in grammar.templates)
    return max([int(lexicon.words.lengths.max(initial=1)), *template_lengths])


class ConstraintLayer(Matchers):
    """A constraint layer in which hard constraints ignore the weight passed for them."""

    def __init__(
        self,
        inventory: Inventory,
        constraints: Sequence[Constraint],
        max_length: int = MAX_ALIGNED_LENGTH,
    ) -> None:
        super().__init__(inventory, constraints, max_length)
        self._hard = np.array([HARD if c.weight == HARD else 0.0 for c in constraints])

    def build_machines(self, weights: Floats) -> list[Machine]:
        return super().build_machines(weights + self._hard)


class Likelihood:
    """The likelihood of `data` as a function of the layers' concatenated weights.

    The passes run in `dtype`, and are repeated in float64 if that overflows or underflows.
    """

    def __init__(
        self, data: TrainingData, layers: Sequence[Layer], dtype: FloatType = np.float64
    ) -> None:
        self._dtype = dtype
        self.data = data
        self.layers = Layers(layers)
        self._automata: list[WeightedAutomaton] = []

    def build_automata(self, weights: Floats) -> list[WeightedAutomaton]:
        """Return one automaton per template, or a single one if there are no templates."""
        machines = self.layers.build_machines(weights)
        if self._automata:
            return [reweight_automaton(automaton, machines) for automaton in self._automata]
        self._automata = [build_automaton(machines, base) for base in self.data.grammar.bases]
        return self._automata

    @property
    def evaluation_cost(self) -> int:
        """The estimated cost of one evaluation, in arbitrary units. Valid after the first."""
        pairs = zip(self._automata, self.data.max_lengths, strict=True)
        return sum((automaton.size + 1_000) * (max_length + 10) for automaton, max_length in pairs)

    def __call__(self, weights: Floats) -> Expectation:
        if self._dtype is not np.float64:
            with np.errstate(all="ignore"):
                expectation = self._compute_expectation(weights, self._dtype)
                if np.isfinite(expectation.log_normaliser + expectation.expected.sum()):
                    return expectation
        return self._compute_expectation(weights, np.float64)

    def _compute_expectation(self, weights: Floats, dtype: FloatType) -> Expectation:
        pairs = zip(self.build_automata(weights), self.data.max_lengths, strict=True)
        passes = [automaton.forward(max_length, dtype) for automaton, max_length in pairs]
        log_normaliser, word_counts = self.data.allocate_word_counts(
            [forward.log_z for forward in passes]
        )
        template_arc_counts = [
            forward.compute_arc_counts(length_counts)[:-1]
            for forward, length_counts in zip(passes, word_counts, strict=True)
        ]
        arc_counts = [sum(parts[1:], parts[0]) for parts in zip(*template_arc_counts, strict=True)]
        return Expectation(log_normaliser, self.layers.compute_totals(arc_counts), word_counts)
