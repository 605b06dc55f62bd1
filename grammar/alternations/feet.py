"""The structure machine that generates every foot parse, and counts its metrical violations.

A parse groups syllables into feet of one or two, and may leave any syllable unfooted. Each foot has
one stressed syllable, and exactly one foot has the main stress. A syllable is represented by its
nucleus: the marks `(` and `)` precede the first and the last nucleus of a foot.
"""

from functools import cache, reduce
from operator import or_
from typing import NamedTuple

from phonlang.grammar.alternations.edits import EPSILON, FINAL_EDGE
from phonlang.grammar.alternations.faithfulness import EditRule, UnderlyingForm
from phonlang.grammar.alternations.metrical import (
    CLOSING_MARK,
    OPENING_MARK,
    FootAlignment,
    FootPattern,
    Metrical,
)
from phonlang.grammar.alternations.repertoire import Edit, enumerate_edits
from phonlang.grammar.alternations.structure import EditArc, Step, StructureMachine, Violations
from phonlang.grammar.arrays import list_set_bits
from phonlang.grammar.automata.syllable_parser import (
    build_syllable_transducer,
    find_representatives,
)
from phonlang.grammar.constraints import HARD
from phonlang.grammar.errors import GrammarError
from phonlang.grammar.model import Grammar
from phonlang.grammar.slots import Role, compute_description_mask

# Bitwise operations are much faster on integers than on flags.
_LIGHT, _HEAVY, _WEAK, _STRESSED, _UNFOOTED, _FIRST, _LAST, _MAIN, _CONTINUED = map(int, Metrical)


class _Syllable(NamedTuple):
    nucleus: int
    properties: int


class _Matcher(NamedTuple):
    """The state of the syllabifier, `parser`, and of the patterns that read its syllables.

    `matches` has a bit for each slot of each pattern, which is set if the pattern matches up to
    that slot (the shift-and algorithm). `pending` is the last syllable if its weight is unknown.
    """

    matches: int
    parser: int = 0
    pending: _Syllable | None = None


class _State(NamedTuple):
    """The counts are of the syllables before and after this point.

    `open_foot` has the properties of the last syllable if its foot is unfinished, and is else 0.
    """

    preceding_count: int
    remaining_count: int
    has_main_foot: bool
    open_foot: int
    matcher: _Matcher


class FootMachine(StructureMachine):
    """Parses the output into feet, and replaces the nucleus of each head with its stressed copy.

    The constructor raises `GrammarError` if an edit can change the number of syllables.
    """

    def __init__(self, grammar: Grammar) -> None:
        assert grammar.syllabifier
        self._inventory = inventory = grammar.inventory
        self._nuclei = grammar.syllabifier.nuclei
        _check_syllable_counts(grammar, self._nuclei)
        self._transducer = build_syllable_transducer(
            grammar.syllabifier, (), Role.LIGHT | Role.HEAVY
        )
        self._alignments: list[tuple[int, FootAlignment]] = []
        # The (nucleus mask, properties) of each slot, and the constraint that ends at each slot.
        self._slots: list[tuple[int, int]] = []
        self._constraint_by_last_slot: dict[int, int] = {}
        self._first_slots = 0
        for index, constraint in enumerate(grammar.structural):
            if isinstance(constraint, FootAlignment):
                self._alignments.append((index, constraint))
            elif isinstance(constraint, FootPattern):
                self._first_slots |= 1 << len(self._slots)
                self._slots += [
                    (compute_description_mask(slot.nucleus, inventory), int(slot.properties))
                    for slot in constraint.slots
                ]
                self._constraint_by_last_slot[len(self._slots) - 1] = index
        # Syllables that no slot distinguishes share their states.
        self._representatives = find_representatives([m for m, _ in self._slots], len(inventory))
        self._used_properties = reduce(or_, (properties for _, properties in self._slots), 0)
        self._edge = _Syllable(len(inventory), 0)
        self._advance_matcher = cache(self._read_symbol)

    def list_start_states(self, form: UnderlyingForm) -> list[_State]:
        if any(segment in self._inventory.unstressed_by_copy for segment in form.segments):
            raise GrammarError(
                "stressed-input",
                "this input has a stress mark, but `stress = by feet` assigns all stress",
                hint="remove the mark from the input, and keep it in the output",
            )
        syllable_count = _count_nuclei(form.segments, self._nuclei)
        matcher = _Matcher(self._match_syllable(0, self._edge)[0])
        return [_State(0, syllable_count, False, 0, matcher)]

    def get_context(self, position: int, width: int) -> None:
        return None

    def advance(self, state: _State, arc: EditArc) -> list[Step]:
        symbol = arc.symbol
        if symbol == EPSILON:
            return [Step(state, symbol)]
        if symbol == FINAL_EDGE:
            if state.remaining_count or not state.has_main_foot:
                return []
            matcher, violations = self._advance_matcher(state.matcher, len(self._inventory), 0)
            edge_violations = self._match_syllable(matcher.matches, self._edge)[1]
            return [Step(None, symbol, violations + edge_violations)]
        if not self._nuclei >> symbol & 1:
            matcher, violations = self._advance_matcher(state.matcher, symbol, 0)
            return [Step(_State(*state[:-1], matcher), symbol, violations)]
        # A rule that outputs a vowel also outputs its stressed copies, which only a foot may add.
        if symbol in self._inventory.unstressed_by_copy or not state.remaining_count:
            return []
        return [self._parse_syllable(state, symbol, p) for p in self._list_foot_positions(state)]

    @staticmethod
    def _list_foot_positions(state: _State) -> list[int]:
        """Return the possible properties of the next syllable, apart from its weight."""
        if state.open_foot:
            stress = _WEAK if state.open_foot & _STRESSED else _STRESSED
            return [_LAST | stress | state.open_foot & _MAIN]
        positions = [_FIRST | _LAST | _STRESSED]
        if state.remaining_count > 1:
            positions += [_FIRST | _CONTINUED | _STRESSED, _FIRST | _CONTINUED | _WEAK]
        if not state.has_main_foot:
            positions += [position | _MAIN for position in positions]
        return [*positions, _UNFOOTED | _WEAK]

    def _parse_syllable(self, state: _State, nucleus: int, properties: int) -> Step:
        if properties & _STRESSED:
            primary, secondary = self._inventory.copies_by_nucleus[nucleus]
            nucleus = primary if properties & _MAIN else secondary
        matcher, violations = self._advance_matcher(state.matcher, nucleus, properties)
        for index, alignment in self._alignments:
            is_counted = properties & _MAIN or not alignment.is_main_only
            if is_counted and alignment.is_left and properties & _FIRST:
                violations += ((index, state.preceding_count),)
            elif is_counted and not alignment.is_left and properties & _LAST:
                violations += ((index, state.remaining_count - 1),)
        next_state = _State(
            preceding_count=state.preceding_count + 1,
            remaining_count=state.remaining_count - 1,
            has_main_foot=state.has_main_foot or bool(properties & _MAIN),
            open_foot=properties if properties & _CONTINUED else 0,
            matcher=matcher,
        )
        marks = OPENING_MARK if properties & _FIRST else ""
        if properties & _LAST:
            marks += CLOSING_MARK
        return Step(next_state, nucleus, violations, marks)

    def _read_symbol(
        self, matcher: _Matcher, symbol: int, properties: int
    ) -> tuple[_Matcher, Violations]:
        """Advance the syllabifier, and match each syllable whose weight that determines.

        `properties` is 0 unless `symbol` is a nucleus.
        """
        transducer = self._transducer
        column = transducer.symbol_classes[symbol]
        queue = [matcher.pending] if matcher.pending else []
        if properties:
            queue.append(
                _Syllable(self._representatives[symbol], properties & self._used_properties)
            )
        matches = matcher.matches
        violations: Violations = ()
        for _, roles in transducer.outputs[transducer.output_indices[matcher.parser, column]]:
            if roles:
                nucleus, other_properties = queue.pop(0)
                weight = _HEAVY if roles == Role.HEAVY else _LIGHT
                syllable = _Syllable(nucleus, other_properties | weight)
                matches, new_violations = self._match_syllable(matches, syllable)
                violations += new_violations
        parser = int(transducer.next[matcher.parser, column])
        return _Matcher(matches, parser, queue[0] if queue else None), violations

    def _match_syllable(self, matches: int, syllable: _Syllable) -> tuple[int, Violations]:
        """Return the partial matches after `syllable`, and the violations of the complete ones."""
        next_matches = 0
        violations = []
        for slot in list_set_bits(matches << 1 | self._first_slots):
            mask, properties = self._slots[slot]
            if mask >> syllable.nucleus & 1 and syllable.properties & properties == properties:
                if slot in self._constraint_by_last_slot:
                    violations.append((self._constraint_by_last_slot[slot], 1))
                else:
                    next_matches |= 1 << slot
        return next_matches, tuple(violations)


def _count_nuclei(segments: tuple[int, ...], nuclei: int) -> int:
    return sum(nuclei >> segment & 1 for segment in segments)


def _check_syllable_counts(grammar: Grammar, nuclei: int) -> None:
    """Raise `GrammarError` for an edit that adds or removes a nucleus and is not banned."""

    def is_context_free(edits: EditRule) -> bool:
        rule = edits.rule
        has_position = any(slot.position for slot in rule.slots)
        has_context = len(rule.slots) > rule.width or bool(rule.boundaries or rule.context)
        return not (has_position or has_context or edits.in_root is not None)

    banned_edits = set[Edit]()
    for constraint in grammar.faithfulness:
        if constraint.weight == HARD:
            for edits in filter(is_context_free, constraint.edits):
                banned_edits |= enumerate_edits(grammar, edits)
    for constraint in grammar.faithfulness:
        for edits in constraint.edits if constraint.weight != HARD else ():
            for edit in sorted(enumerate_edits(grammar, edits) - banned_edits):
                if _count_nuclei(edit[0], nuclei) != _count_nuclei(edit[1], nuclei):
                    names = grammar.inventory.segments
                    old, new = (" ".join(names[s] for s in side) or "∅" for side in edit)
                    raise GrammarError(
                        "syllable-count-edit",
                        f"the edit `{old} -> {new}` changes the number of syllables, which "
                        "`stress = by feet` does not support",
                        [constraint],
                        "restrict the constraint to edits that keep every nucleus, as in `Max(C)`",
                    )
