"""The structure machine that assigns morphemes to output segments and evaluates them.

A segment's label is the bitmask of its morphemes: none if it is inserted, and several after
coalescence. A boundary separates two successive labelled segments that share no morpheme, and
segments inserted between them have a boundary on each side.

The machine guesses what depends on later arcs, and rejects a wrong guess: whether an insertion is
at a boundary, how many left-aligned morphemes have a segment in the output, which segment of a
right-aligned morpheme is its last, and the labels within an edit that spans morphemes.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import lru_cache, reduce
from itertools import accumulate, product
from operator import or_
from typing import NamedTuple

from phonlang.grammar.alternations.edits import EPSILON, FINAL_EDGE
from phonlang.grammar.alternations.faithfulness import UnderlyingForm
from phonlang.grammar.alternations.morpheme_matcher import Affiliation, MatchState, MorphemeMatcher
from phonlang.grammar.alternations.structure import EditArc, Step, StructureMachine
from phonlang.grammar.arrays import list_set_bits
from phonlang.grammar.constraints import Side, compute_tier_mask
from phonlang.grammar.model import Grammar
from phonlang.grammar.morphology import (
    MorphemeAlignment,
    MorphemeKind,
    MorphemePattern,
    list_affix_orders,
)

BOUNDARY_MARK = "-"
_MAX_CACHED_STEPS = 200_000

# A segment and its label.
type _Labelled = tuple[int, int]


class _Layout(NamedTuple):
    """An input's root index, and the bitmask of the morphemes that each alignment evaluates."""

    root: int
    aligned_masks: tuple[int, ...]


class _State(NamedTuple):
    """`counts` has, per alignment, the number of morphemes that the next unit would misalign.

    Those are the morphemes that have not started (left), or that have ended (right). `started`,
    `unfinished` and `finished` are bitmasks of aligned morphemes. `previous_label` is the last
    nonzero label. `is_at_boundary` is the guess for the insertions since then, or None if there is
    none. `edit_prefix` is the output so far of an edit that spans morphemes.
    """

    matches: tuple[MatchState, ...]
    counts: tuple[int, ...]
    started: int = 0
    unfinished: int = 0
    finished: int = 0
    previous_label: int = 0
    is_at_boundary: bool | None = None
    edit_prefix: tuple[_Labelled, ...] = ()


class MorphemeMachine(StructureMachine):
    def __init__(self, grammar: Grammar) -> None:
        self._inventory = inventory = grammar.inventory
        self._matchers = {
            index: MorphemeMatcher(constraint, inventory)
            for index, constraint in enumerate(grammar.structural)
            if isinstance(constraint, MorphemePattern)
        }
        self._alignments = {
            index: constraint
            for index, constraint in enumerate(grammar.structural)
            if isinstance(constraint, MorphemeAlignment)
        }
        self._tier_masks = [compute_tier_mask(c.tier, inventory) for c in self._alignments.values()]
        self._is_left = [c.side is Side.LEFT for c in self._alignments.values()]
        self._get_steps = lru_cache(_MAX_CACHED_STEPS)(self._list_steps)

    def _select_morphemes(self, form: UnderlyingForm) -> tuple[int, ...]:
        return tuple(c.select_morphemes(form, self._inventory) for c in self._alignments.values())

    def list_orders(self, form: UnderlyingForm) -> Sequence[UnderlyingForm]:
        return list_affix_orders(form, reduce(or_, self._select_morphemes(form), 0))

    def list_start_states(self, form: UnderlyingForm) -> Iterable[_State]:
        self._layout = _Layout(form.root, self._select_morphemes(form))
        labels = [1 << morpheme for morpheme in form.list_segment_morphemes()]
        self._input = list(zip(form.segments, labels, strict=True))
        # The morphemes that have a segment at or after each position.
        self._remaining_masks = [*accumulate(reversed(labels), or_, initial=0)][::-1]
        matches = tuple(matcher.start_state for matcher in self._matchers.values())
        count_ranges = [
            range(mask.bit_count() + 1 if is_left else 1)
            for mask, is_left in zip(self._layout.aligned_masks, self._is_left, strict=True)
        ]
        return [_State(matches, counts) for counts in product(*count_ranges)]

    def get_context(self, position: int, width: int) -> Hashable:
        replaced = tuple(self._input[position : position + width])
        return self._layout, self._remaining_masks[position], replaced

    def advance(self, state: _State, arc: EditArc) -> Iterable[Step]:
        if arc.symbol == EPSILON:
            return [Step(state, EPSILON)]
        remaining_mask = self._remaining_masks[arc.position]
        replaced = self._input[arc.position : arc.position + arc.width]
        labels = {label for _, label in replaced}
        if len(labels) < 2:
            return self._get_steps(self._layout, state, arc.symbol, sum(labels), remaining_mask)
        steps = []
        for label in _list_submasks(sum(labels)):
            prefix = (*state.edit_prefix, (arc.symbol, label))
            if not arc.remaining_count:
                segments, guessed_labels = zip(*prefix, strict=True)
                if list(guessed_labels) != assign_labels(replaced, segments):
                    continue
                prefix = ()
            source = state._replace(edit_prefix=prefix)
            steps += self._get_steps(self._layout, source, arc.symbol, label, remaining_mask)
        return steps

    def _list_steps(
        self, layout: _Layout, state: _State, symbol: int, label: int, remaining_mask: int
    ) -> list[Step]:
        """Return the transitions on `symbol` with `label`."""
        if state.unfinished & ~remaining_mask or state.finished & label:
            return []
        kinds = _get_kinds(label, layout.root)
        steps = []
        for source, follows_boundary in _guess_boundaries(state, symbol, label):
            affiliation = Affiliation(kinds, follows_boundary)
            matches, match_counts = [], []
            for (index, matcher), match in zip(self._matchers.items(), state.matches, strict=True):
                next_match, count = matcher.advance(match, symbol, affiliation)
                matches.append(next_match)
                match_counts.append((index, count))
            for target, counts in self._align(layout, source, symbol, label, remaining_mask):
                violations = (*match_counts, *zip(self._alignments, counts, strict=True))
                steps.append(
                    Step(
                        target._replace(matches=tuple(matches)),
                        symbol,
                        tuple(violation for violation in violations if violation[1]),
                        BOUNDARY_MARK if follows_boundary else "",
                    )
                )
        return steps

    def _align(
        self, layout: _Layout, state: _State, symbol: int, label: int, remaining_mask: int
    ) -> Iterator[tuple[_State, list[int]]]:
        """Yield each next state, with the violation count of each alignment."""
        left_mask = right_mask = 0
        counts, violation_counts = [], []
        for mask, is_left, tier_mask, count in zip(
            layout.aligned_masks, self._is_left, self._tier_masks, state.counts, strict=True
        ):
            if is_left:
                left_mask |= mask
                unstarted = mask & ~state.started
                count -= (unstarted & label).bit_count()
                if not 0 <= count <= (unstarted & remaining_mask & ~label).bit_count():
                    return
            else:
                right_mask |= mask
            counts.append(count)
            violation_counts.append(count * (symbol != FINAL_EDGE and tier_mask >> symbol & 1))
        for ended in _list_submasks(label & right_mask):
            triples = zip(counts, layout.aligned_masks, self._is_left, strict=True)
            target = state._replace(
                counts=tuple(
                    count if is_left else count + (mask & ended).bit_count()
                    for count, mask, is_left in triples
                ),
                started=(state.started | label & left_mask) & remaining_mask,
                unfinished=(state.unfinished | label & right_mask) & ~ended,
                finished=(state.finished | ended) & remaining_mask,
            )
            yield target, violation_counts


@lru_cache(_MAX_CACHED_STEPS)
def _get_kinds(label: int, root: int) -> frozenset[MorphemeKind]:
    morphemes = list_set_bits(label)
    return frozenset(k for k in MorphemeKind if any(k.includes(m, root) for m in morphemes))


def _guess_boundaries(state: _State, symbol: int, label: int) -> list[tuple[_State, bool]]:
    """Return each next state, with whether a boundary precedes `symbol`."""
    if label or symbol == FINAL_EDGE:
        is_boundary = bool(label and state.previous_label and not label & state.previous_label)
        if state.is_at_boundary not in (None, is_boundary):
            return []
        return [(state._replace(previous_label=label, is_at_boundary=None), is_boundary)]
    if state.previous_label and state.is_at_boundary is None:
        return [(state._replace(is_at_boundary=guess), guess) for guess in (False, True)]
    return [(state, False)]


def assign_labels(replaced: Sequence[_Labelled], output: Sequence[int]) -> list[int]:
    """Return the label of each segment of `output`, which one edit substitutes for `replaced`.

    An unchanged segment keeps its label. The other segments correspond in order if there are
    equally many on each side, and otherwise each has the labels of all the changed segments.
    """
    unmatched = list(replaced)
    labels: list[int | None] = []
    for segment in output:
        source = next((pair for pair in unmatched if pair[0] == segment), None)
        labels.append(source[1] if source else None)
        if source:
            unmatched.remove(source)
    changed_labels = [label for _, label in unmatched]
    if len(changed_labels) != labels.count(None):
        changed_labels = [reduce(or_, changed_labels, 0)] * len(output)
    return [changed_labels.pop(0) if label is None else label for label in labels]


def _list_submasks(mask: int) -> list[int]:
    submasks = [0]
    for bit in list_set_bits(mask):
        submasks += [submask | 1 << bit for submask in submasks]
    return submasks
