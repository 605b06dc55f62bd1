"""Acceptors for syllable count, stress pattern, and syllable margins (onsets and codas)."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import product
from math import inf

import numpy as np
from attrs import frozen

from phonlang.grammar.arrays import Bools, Ints
from phonlang.grammar.automata.machine import (
    Machine,
    StateIndex,
    create_state_limit_error,
    minimize_machine,
)
from phonlang.grammar.automata.syllable_parser import build_syllable_transducer
from phonlang.grammar.slots import Role, StressRule
from phonlang.grammar.stimuli.design import decode_word_keys, encode_word_keys
from phonlang.grammar.syllables import Syllabifier, compute_stress_indices
from phonlang.grammar.words import EDGE, Words

# The wildcard in a stress pattern: matches one syllable with any stress.
ANY_STRESS = "x"

type _WeightState = tuple[int, int, bool, bool]


def build_acceptor[State: Hashable](
    start: State,
    transition: Callable[[State, int], State | None],
    is_final: Callable[[State], bool],
    segment_count: int,
) -> Machine:
    """Build an acceptor from the states reachable from `start`.

    `transition(state, segment)` returns the next state, or None to reject the segment.
    """
    state_numbers = StateIndex(start, lambda: create_state_limit_error([]))
    targets, allowed = [], []
    for state in state_numbers:
        successors = [transition(state, segment) for segment in range(segment_count)]
        targets.append(
            [0 if successor is None else state_numbers(successor) for successor in successors] + [0]
        )
        allowed.append([successor is not None for successor in successors] + [is_final(state)])
    return Machine(np.array(targets, np.intp), np.where(allowed, 0, inf))


@frozen
class Prosody:
    """The stress of each segment: "0" unstressed, "1" primary, "2" secondary, "" non-nucleus.

    If `stress_syllabifier` is set, every nucleus has "0", and its `stress` rule assigns the "1".
    """

    stresses: tuple[str, ...]
    stress_syllabifier: Syllabifier | None = None

    @property
    def has_stress(self) -> bool:
        return "1" in self.stresses or self.stress_syllabifier is not None

    @property
    def is_nucleus(self) -> Bools:
        return np.array([*map(bool, self.stresses), False])

    def get_stress_patterns(self, words: Words) -> list[str]:
        """Return each word's stress pattern, such as "010", with one character per syllable."""
        stress_by_symbol = np.array([*self.stresses, "\n"], object)
        levels = stress_by_symbol[words.symbols]
        if self.stress_syllabifier:
            levels[self.stress_syllabifier.assign_stress(words)] = "1"
        return "".join(levels.tolist()).split("\n")[:-1]

    def count_syllables(self, words: Words) -> Ints:
        return np.array([*map(len, self.get_stress_patterns(words))], np.intp)

    def build_syllable_count_acceptor(self, min_count: int, max_count: float) -> Machine:
        """Build an acceptor for words with `min_count` to `max_count` syllables, inclusive."""

        def get_next_state(count: int, segment: int) -> int | None:
            if self.stresses[segment]:
                count += 1
            if max_count == inf:
                return min(count, min_count)
            return count if count <= max_count else None

        return build_acceptor(
            0, get_next_state, lambda count: count >= min_count, len(self.stresses)
        )

    def build_stress_acceptor(self, patterns: Iterable[str]) -> Machine:
        """Build an acceptor for words that match any of the stress `patterns`.

        Each state is the set of pattern suffixes that remain to be matched.
        """
        if self.stress_syllabifier:
            return build_stress_rule_acceptor(self.stress_syllabifier, patterns)

        def get_next_state(suffixes: frozenset[str], segment: int) -> frozenset[str] | None:
            if not (stress := self.stresses[segment]):
                return suffixes
            return (
                frozenset(suffix[1:] for suffix in suffixes if suffix[:1] in (stress, ANY_STRESS))
                or None
            )

        return build_acceptor(
            frozenset(patterns), get_next_state, lambda suffixes: "" in suffixes, len(self.stresses)
        )


def build_stress_rule_acceptor(syllabifier: Syllabifier, patterns: Iterable[str]) -> Machine:
    """Build an acceptor for words to which `syllabifier.stress` assigns one of `patterns`.

    A state has the parser's state, the syllable count, and whether the penult and the last
    syllable so far are heavy.
    """
    assert syllabifier.stress
    # The accepted pairs of syllable count and whether the penult is heavy.
    accepted = set()
    for pattern, is_heavy in product(patterns, (False, True)):
        index = compute_stress_indices(
            syllabifier.stress, np.array([len(pattern)]), np.array([is_heavy])
        ).item()
        levels = ("1" if position == index else "0" for position in range(len(pattern)))
        if all(code in (level, ANY_STRESS) for code, level in zip(pattern, levels, strict=True)):
            accepted.add((len(pattern), is_heavy))
    max_count = max((count for count, _ in accepted), default=0)
    roles = (
        Role.NUCLEUS | Role.HEAVY if syllabifier.stress is StressRule.BY_WEIGHT else Role.NUCLEUS
    )
    parser = build_syllable_transducer(syllabifier, (), roles)
    weights_by_output = [
        [bool(role & Role.HEAVY) for _, role in output if role & Role.NUCLEUS]
        for output in parser.outputs
    ]

    def get_next_state(state: _WeightState, symbol_class: int) -> _WeightState | None:
        parser_state, count, is_penult_heavy, is_last_heavy = state
        for is_heavy in weights_by_output[parser.output_indices[parser_state, symbol_class]]:
            count, is_penult_heavy, is_last_heavy = count + 1, is_last_heavy, is_heavy
        target = int(parser.next[parser_state, symbol_class])
        return (target, count, is_penult_heavy, is_last_heavy) if count <= max_count else None

    edge_class = int(parser.symbol_classes[EDGE])

    def is_final(state: _WeightState) -> bool:
        final_state = get_next_state(state, edge_class)
        return final_state is not None and final_state[1:3] in accepted

    machine = build_acceptor((0, 0, False, False), get_next_state, is_final, edge_class)
    costs = np.asarray(machine.cost)
    targets, states = minimize_machine(np.asarray(machine.next), np.isinf(costs).astype(np.int32))
    return Machine(targets[:, parser.symbol_classes], costs[states][:, parser.symbol_classes])


def build_attested_margin_acceptor(
    words: Words, prosody: Prosody, min_count: int = 1, syllabifier: Syllabifier | None = None
) -> Machine:
    """Build an acceptor for words whose margins occur at least `min_count` times in `words`.

    Onsets must be attested word-initially and, if `syllabifier` is set, be licensed by it. Final
    codas must be attested word-finally. A medial cluster must be attested itself, or consist of an
    optional attested medial coda and a nonempty onset.
    """
    nuclei = np.flatnonzero(prosody.is_nucleus).tolist()
    # Encode the words as `encode_word_keys` with all nuclei mapped to one symbol, which delimits
    # clusters.
    symbols = np.where(prosody.is_nucleus[words.symbols], nuclei[0], words.symbols)
    nucleus = chr(nuclei[0] + 1)
    text = "\0" + "\0".join(encode_word_keys(Words(symbols))) + "\0"
    initial_counts, medial_counts, final_counts = Counter[str](), Counter[str](), Counter[str]()
    first, *later_parts = text.split(nucleus)
    if later_parts:
        initial_counts[first.rpartition("\0")[2]] += 1
        final_counts[later_parts.pop().partition("\0")[0]] += 1
    for cluster, count in Counter(later_parts).items():
        if "\0" in cluster:
            final_counts[cluster.partition("\0")[0]] += count
            initial_counts[cluster.rpartition("\0")[2]] += count
        else:
            medial_counts[cluster] += count

    def filter_frequent(counts: Counter[str]) -> set[str]:
        return {cluster for cluster, count in counts.items() if count >= min_count}

    onsets = filter_frequent(initial_counts)
    if syllabifier:
        test_words = decode_word_keys(onset + nucleus for onset in sorted(onsets))
        stray_flags = np.add.reduceat(
            syllabifier.assign_roles(test_words) & Role.STRAY, test_words.starts
        )
        onsets = {
            onset for onset, stray in zip(sorted(onsets), stray_flags, strict=True) if not stray
        }
    codas = Counter[str]()
    for cluster, count in medial_counts.items():
        onset_start = next((n for n in range(len(cluster)) if cluster[n:] in onsets), len(cluster))
        codas[cluster[:onset_start]] += count
    # An onsetless syllable may follow only an attested medial cluster, as in `singer` or `idea`.
    medial_codas = filter_frequent(codas) | {""}
    medial = {coda + onset for coda in medial_codas for onset in onsets - {""}}
    medial |= filter_frequent(medial_counts)
    final = filter_frequent(final_counts)
    return _build_margin_acceptor(onsets, medial, final, prosody.stresses)


def _build_margin_acceptor(
    initial: set[str], medial: set[str], final: set[str], is_nucleus: Sequence[object]
) -> Machine:
    """Build an acceptor for words made of `initial`, `medial` and `final` consonant clusters.

    Each state is a set of allowed cluster suffixes, each terminated by a nucleus sentinel or
    `EDGE`.
    """
    nucleus = EDGE - 1

    def append_terminator(clusters: set[str], terminator: int) -> frozenset[tuple[int, ...]]:
        return frozenset((*cluster, terminator) for cluster in decode_word_keys(clusters))

    after_nucleus = append_terminator(medial, nucleus) | append_terminator(final, EDGE)

    def get_next_state(
        suffixes: frozenset[tuple[int, ...]], segment: int
    ) -> frozenset[tuple[int, ...]] | None:
        if is_nucleus[segment]:
            return after_nucleus if (nucleus,) in suffixes else None
        return frozenset(suffix[1:] for suffix in suffixes if suffix[0] == segment) or None

    return build_acceptor(
        append_terminator(initial, nucleus),
        get_next_state,
        lambda suffixes: (EDGE,) in suffixes,
        len(is_nucleus),
    )
