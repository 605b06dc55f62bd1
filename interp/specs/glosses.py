"""Generates English descriptions of constraints, as a descriptive grammar would state them."""

from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from math import exp

from phonlang.grammar.arrays import list_set_bits
from phonlang.grammar.class_names import MAX_ENUMERATED_SEGMENTS, get_class_names
from phonlang.grammar.constraints import Constraint, Side
from phonlang.grammar.feature_names import identify_feature
from phonlang.grammar.learning.interface import Evidence
from phonlang.grammar.model import Grammar
from phonlang.grammar.outlines import Outline, Restriction
from phonlang.grammar.slots import Agreement, Matrix, Role, Slot, iterate_leaves
from phonlang.grammar.violation_estimates import ViolationEstimator
from phonlang.grammar.wording import format_list

# A constraint is a ban if its observed violations are below this fraction of those expected.
_MAX_BAN_RATIO = 0.05
# The members of a named class follow its name if there are at most this many.
_MAX_DISPLAYED_MEMBERS = 5
# A large class with no name is represented by the segments with this fraction of its violations.
_COVERED_VIOLATION_FRACTION = 0.9
# Without segment frequencies there is little to rank by, so a class of this size is listed in full.
_MAX_UNRANKED_SEGMENTS = 24
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")
_CARDINALS = ("", "one", "two", "three", "four", "five", "six")
_CONDITION_ADJECTIVES = {" if they are identical": "identical", " if they differ": "different"}
_ROLE_PHRASES = {
    Role.ONSET: "in an onset",
    Role.NUCLEUS: "in a nucleus",
    Role.CODA: "in a coda",
    Role.RHYME: "in a rhyme",
    Role.STRAY: "outside a legal first onset",
    Role.LIGHT: "in a light syllable",
    Role.HEAVY: "in a heavy syllable",
    Role.INITIAL: "at the start of a syllable",
    Role.FINAL: "at the end of a syllable",
}


class _Strength(Enum):
    BAN = "no"
    TENDENCY = "avoid"
    PREFERENCE = "prefer"


def describe_constraints(grammar: Grammar, evidence: Mapping[Constraint, Evidence]) -> list[str]:
    """Return a gloss per constraint, such as `no voiced stop (b d g) at the end of a word`."""
    names, estimator = get_class_names(grammar), ViolationEstimator(grammar)
    max_segment_count = MAX_ENUMERATED_SEGMENTS if grammar.frequencies else _MAX_UNRANKED_SEGMENTS
    glosses = []
    for constraint in grammar.constraints:
        outline = Outline(constraint, names)
        strength = _classify_strength(constraint, evidence.get(constraint))
        phrases = _NounPhrases(outline, estimator, max_segment_count)
        glosses.append(_Sentence(outline, phrases, strength).format_gloss())
    return glosses


def _classify_strength(constraint: Constraint, evidence: Evidence | None) -> _Strength:
    """Classify by observed/expected. Without counts, exp(−weight) approximates that ratio."""
    if constraint.weight is None:
        return _Strength.BAN
    if constraint.weight < 0:
        return _Strength.PREFERENCE
    ratio = exp(-constraint.weight)
    if evidence and evidence.expected:
        ratio = evidence.observed / evidence.expected
    return _Strength.BAN if ratio < _MAX_BAN_RATIO else _Strength.TENDENCY


class _NounPhrases:
    """Formats the noun phrases for the masks of one constraint."""

    def __init__(
        self, outline: Outline, estimator: ViolationEstimator, max_segment_count: int
    ) -> None:
        self._outline, self._estimator = outline, estimator
        self._max_segment_count = max_segment_count
        self._names, self._inventory = outline.names, outline.names.inventory

    def format_bare(self, mask: int, plural: bool = False) -> str:
        """Return a phrase with no article."""
        if mask & self._inventory.edge:
            rest = mask & ~self._inventory.edge
            return f"{self.format_bare(rest)} or word edge" if rest else "word edge"
        base, exceptions = self._names.find_phrase(mask)
        name = self._names.get_name(base)
        if name is None:
            names = [self._names.get_name(other) for other in self._names.find_union(mask)]
            return " or ".join(f"{n}{'s' * plural}" for n in names) or self._format_set(mask)
        text = f"{name}s" if plural else name
        if exceptions:
            texts = [self._format_exception(exception, plural) for exception in exceptions]
            clause = f"except {' or '.join(texts)}"
            # Within a longer sequence, parentheses show where the exceptions end.
            is_enclosed = len(self._outline.masks) > 2
            return f"{text} ({clause})" if is_enclosed else f"{text} {clause}"
        if mask.bit_count() <= _MAX_DISPLAYED_MEMBERS and mask not in self._names.major_masks:
            return f"{text} ({' '.join(self._inventory.get_segment_names(mask))})"
        return text

    def _format_exception(self, mask: int, plural: bool) -> str:
        if name := self._names.get_name(mask):
            return f"{name}s" if plural else _add_article(name)
        return self._format_set(mask)

    def format_plural(self, mask: int) -> str:
        return self.format_bare(mask, plural=True)

    def format_indefinite(self, mask: int) -> str:
        """Return a phrase with an indefinite article, or a list of segments without one."""
        text, segment_mask = self.format_bare(mask), mask & ~self._inventory.edge
        if segment_mask and not self.has_noun(segment_mask):
            return text
        if text.startswith("segment") or self._names.find_phrase(segment_mask).exceptions:
            return f"any {text}"
        return _add_article(text)

    def has_noun(self, mask: int) -> bool:
        base = self._names.find_phrase(mask).base
        return bool(self._names.get_name(base) or self._names.find_union(base))

    def _format_set(self, mask: int) -> str:
        is_truncated = mask.bit_count() > self._max_segment_count
        names = self._inventory.get_segment_names(
            self._select_segments(mask) if is_truncated else mask
        )
        if mask.bit_count() == 1:
            return names[0]
        return "{" + " ".join([*names, "…"] if is_truncated else names) + "}"

    def _select_segments(self, mask: int) -> int:
        """Return the few segments of `mask` that carry most of the expected violations."""
        masks, tier = self._outline.masks, self._outline.constraint.tier
        segment_masks = [slot_mask & ~self._inventory.edge for slot_mask in masks]
        if mask not in segment_masks:
            masks = segment_masks = [mask]
        fractions = self._estimator.estimate_fractions(
            masks, segment_masks.index(mask), tier.name if tier else None
        ).round(9)
        ranked = sorted(list_set_bits(mask), key=lambda segment: -fractions[segment])
        selected_mask, total = 0, 0.0
        for segment in ranked[:MAX_ENUMERATED_SEGMENTS]:
            if total < _COVERED_VIOLATION_FRACTION:
                selected_mask |= 1 << segment
                total += fractions[segment]
        return selected_mask


class _Sentence:
    """Formats the gloss of one constraint."""

    def __init__(self, outline: Outline, phrases: _NounPhrases, strength: _Strength) -> None:
        self._outline, self._phrases, self._strength = outline, phrases, strength
        self._names = outline.names

    def format_gloss(self) -> str:
        outline = self._outline
        if not outline.masks:
            return "matches nothing"
        if side := outline.constraint.aligned_side:
            return self._format_alignment(side)
        if not outline.constraint.is_plain:
            conditions = _format_conditions(outline.constraint.slots)
            return self._format_positions() + conditions + self._format_tier()
        if self._strength is not _Strength.PREFERENCE:
            if outline.restriction:
                return self._format_restriction(outline.restriction)
            if outline.feature_relation and (text := self._format_feature_relation()):
                return text
        return self._format_sequence()

    def _format_opening(self, mask: int) -> str:
        """Return `no vowel`, `avoid a vowel` or `prefer a vowel`."""
        if self._strength is _Strength.BAN:
            return f"no {self._phrases.format_bare(mask)}"
        return f"{self._strength.value} {self._phrases.format_indefinite(mask)}"

    def _format_tier(self, has_explicit_class: bool = False) -> str:
        """Return the clause on what the tier skips. It omits what `has_explicit_class` implies."""
        outline, names = self._outline, self._names
        if not outline.is_on_tier:
            return ""
        skipped_mask = names.inventory.all_segments_mask & ~outline.tier_mask
        if transparent := self._list_transparent_vowels():
            return (
                f", skipping {format_list(['consonants'] * (not has_explicit_class) + transparent)}"
            )
        if outline.tier_mask == names.vowel_mask and has_explicit_class:
            return ""
        if (
            skipped_mask in names.major_masks
            or skipped_mask.bit_count() < outline.tier_mask.bit_count()
        ):
            return f", skipping {self._phrases.format_plural(skipped_mask)}"
        return f", skipping all but {self._phrases.format_plural(outline.tier_mask)}"

    def _list_transparent_vowels(self) -> list[str]:
        """Return the vowel letters that a tier of most vowels skips, or [] for any other tier."""
        names, tier_mask = self._names, self._outline.tier_mask
        if tier_mask & ~names.vowel_mask or "stressed" in (names.get_name(tier_mask) or ""):
            return []
        letters = names.list_letters(names.vowel_mask & ~tier_mask)
        return letters if len(letters) <= len(names.list_letters(tier_mask)) else []

    def _format_context(self, mask: int, is_before: bool) -> str:
        """Return a phrase such as `before a consonant or at the end of a word`."""
        outline, side = self._outline, "before" if is_before else "after"
        segment_mask = mask & ~outline.edge
        base, exceptions = self._names.find_phrase(segment_mask)
        if mask & outline.edge and base == outline.tier_mask and exceptions:
            return f"unless {side} {self._phrases.format_indefinite(base & ~mask)}"
        phrases = []
        if segment_mask:
            phrases.append(f"{side} {self._phrases.format_indefinite(segment_mask)}")
        if mask & self._outline.edge and self._outline.is_on_tier:
            phrases.append("last in a word" if is_before else "first in a word")
        elif mask & self._outline.edge:
            phrases.append(f"at the {'end' if is_before else 'start'} of a word")
        return " or ".join(phrases)

    def _format_restriction(self, restriction: Restriction) -> str:
        subject = self._phrases.format_indefinite(restriction.subject)
        is_at_edge = restriction.context == self._outline.edge
        context = self._format_rank(is_last=restriction.is_before) if is_at_edge else None
        if context is None:
            context = self._format_context(restriction.context, restriction.is_before)
            context += self._format_tier()
        if self._strength is _Strength.BAN:
            return f"{subject} only {context}"
        return f"avoid {subject} except {context}"

    def _format_feature_relation(self) -> str | None:
        """Return a statement of agreement or dissimilation between two adjacent slots, or None."""
        outline, phrases, relation = self._outline, self._phrases, self._outline.feature_relation
        assert relation
        if len(outline.masks) != 2 or identify_feature(relation.feature) == "syllabic":
            return None
        first, second = outline.masks
        verb = "agree" if relation.requires_agreement else "differ"
        is_ban = self._strength is _Strength.BAN
        if first == second:
            is_harmonic = first == outline.tier_mask and self._list_transparent_vowels()
            subject = "vowels" if is_harmonic else phrases.format_plural(first)
            if not outline.is_on_tier:
                subject = f"adjacent {subject}"
            elif not relation.requires_agreement:
                subject = f"successive {subject}"
            text = f"{subject} {verb if is_ban else f'tend to {verb}'} in [{relation.feature}]"
        else:
            predicate = f"{verb}s" if is_ban else f"tends to {verb}"
            preposition = "with" if relation.requires_agreement else "from"
            text = (
                f"{phrases.format_indefinite(first)} {predicate} in [{relation.feature}] "
                f"{preposition} a following {phrases.format_bare(second)}"
            )
        return text + self._format_tier(has_explicit_class=first == second == outline.tier_mask)

    def _format_sequence(self) -> str:
        outline, phrases = self._outline, self._phrases
        masks = outline.inner_masks
        opening = "no word" if self._strength is _Strength.BAN else f"{self._strength.value} a word"
        if not masks:
            return f"{opening} without {phrases.format_indefinite(outline.tier_mask)}"
        if masks == [outline.tier_mask] and outline.at_start and outline.at_end:
            return f"{opening} with just one {phrases.format_bare(masks[0])}"
        if (
            outline.is_on_tier
            and outline.masks == [outline.tier_mask] * 2
            and not outline.has_variables
        ):
            return f"{opening} with more than one {phrases.format_bare(masks[0])}"
        if self._is_syllabic_agreement():
            return f"{self._strength.value} two vowels or two consonants in a row"
        conditions = _format_conditions(outline.constraint.slots[outline.inner])
        if conditions == " if they differ" and not masks[0] & masks[-1]:
            conditions = ""
        if self._is_uniform(masks) and (adjective := _CONDITION_ADJECTIVES.get(conditions)):
            text, conditions = self._format_run(masks, f"{adjective} "), ""
        elif conditions == " if they differ" and len(masks) == 2 and phrases.has_noun(masks[1]):
            first, second = self._format_opening(masks[0]), phrases.format_bare(masks[1])
            text, conditions = f"{first} before a different {second}", ""
        else:
            text = self._format_neighbours()
        is_lone_slot = len(masks) == 1 and outline.at_start != outline.at_end
        if is_lone_slot and (rank := self._format_rank(is_last=outline.at_end)):
            return f"{text} {rank}"
        anchors = self._format_anchors()
        if anchors and len(masks) > 1 and (masks[0] | masks[-1]) & outline.edge:
            anchors = f", and{anchors}"
        return text + anchors + conditions + self._format_tier()

    def _is_syllabic_agreement(self) -> bool:
        outline, relation = self._outline, self._outline.feature_relation
        if not relation or outline.masks != [self._names.inventory.all_segments_mask] * 2:
            return False
        return not relation.requires_agreement and identify_feature(relation.feature) == "syllabic"

    def _is_uniform(self, masks: Sequence[int]) -> bool:
        """Return whether `masks` repeats one class that has a noun."""
        if len({*masks}) > 1 or masks[0] & self._outline.edge:
            return False
        return 1 < len(masks) < len(_CARDINALS) and self._phrases.has_noun(masks[0])

    def _format_run(self, masks: Sequence[int], adjective: str = "") -> str:
        nouns = adjective + self._phrases.format_plural(masks[0])
        return f"{self._strength.value} {_CARDINALS[len(masks)]} {nouns} in a row"

    def _format_neighbours(self) -> str:
        """State the inner slots. An outer slot that can be a word edge becomes a context."""
        outline = self._outline
        masks, contexts = list(outline.inner_masks), []
        is_plain_triple = len(outline.masks) == len(masks) == 3 and not outline.has_variables
        if (
            is_plain_triple
            and masks[0] == masks[2] == self._names.vowel_mask != masks[1]
            and not outline.is_on_tier
        ):
            return f"{self._format_opening(masks[1])} between vowels"
        if len(masks) > 1 and masks[0] & outline.edge:
            contexts.append(self._format_context(masks.pop(0), is_before=False))
        is_pair = len(outline.masks) == len(masks) == 2 and not self._is_uniform(masks)
        if is_pair or (len(masks) > 1 and masks[-1] & outline.edge):
            contexts.append(self._format_context(masks.pop(), is_before=True))
        if self._is_uniform(masks):
            text = self._format_run(masks)
        else:
            pieces = [self._format_opening(masks[0]), *map(self._phrases.format_bare, masks[1:])]
            text = " + ".join(pieces)
        return f"{text} {', and '.join(contexts)}".rstrip()

    def _format_rank(self, is_last: bool) -> str | None:
        """Return a phrase such as `as the first vowel of a word`, on a tier that has a name."""
        name = self._names.get_name(self._outline.tier_mask)
        if not (name and self._outline.is_on_tier):
            return None
        return f"as the {'last' if is_last else 'first'} {name} of a word"

    def _format_anchors(self) -> str:
        outline = self._outline
        if outline.at_start and outline.at_end:
            return " alone in a word" if outline.is_on_tier else " as the whole word"
        if outline.at_start or outline.at_end:
            return " " + self._format_context(outline.edge, is_before=outline.at_end)
        return ""

    def _format_alignment(self, side: Side) -> str:
        """State `Align`, as in `avoid a vowel before a stressed vowel, counting each one`."""
        outline = self._outline
        roles = outline.constraint.slots[0].roles
        phrases = [
            self._format_opening(outline.tier_mask),
            "anywhere before" if side is Side.LEFT else "anywhere after",
            self._phrases.format_indefinite(outline.masks[0]),
            *(words for role, words in _ROLE_PHRASES.items() if role in roles),
        ]
        return " ".join(phrases) + ", counting each one"

    def _format_positions(self) -> str:
        """State slots as in `no {b d} in a coda`, or `no l followed at any distance by l`."""
        slots = self._outline.constraint.slots
        text, after_final = "", False
        for position, (slot, mask) in enumerate(zip(slots, self._outline.masks, strict=True)):
            roles = slot.roles & ~Role.INITIAL if after_final and not slot.distant else slot.roles
            after_final = Role.FINAL in roles
            if position:
                text += " followed at any distance by " if slot.distant else " followed by "
            if mask == self._outline.edge and len(slots) > 1:
                text += (
                    "the end of a word" if position else f"{self._strength.value} start of a word"
                )
            else:
                format_mask = self._phrases.format_indefinite if position else self._format_opening
                role_phrases = [words for role, words in _ROLE_PHRASES.items() if role in roles]
                text += " ".join([format_mask(mask), *role_phrases])
        return text


def _add_article(text: str) -> str:
    return f"an {text}" if text[0] in "aeiou" else f"a {text}"


def _format_conditions(slots: Sequence[Slot]) -> str:
    conditions = " and ".join(_describe_bindings(slots))
    return f" if {conditions}" if conditions else ""


def _describe_bindings(slots: Sequence[Slot]) -> Iterator[str]:
    """Yield a clause for each condition imposed by slot indices and feature variables."""
    yield from _describe_indices(slots)
    yield from _describe_variables(slots)


def _describe_indices(slots: Sequence[Slot]) -> Iterator[str]:
    """Yield a clause for the slots that share an index, and for each that must differ from it."""
    for index in dict.fromkeys(slot.index for slot in slots if slot.index is not None):
        positions = [position for position, slot in enumerate(slots) if slot.index == index]
        if len(positions) > 1:
            yield f"{_format_subject(positions, len(slots))} are identical"
        for position in (n for n, slot in enumerate(slots) if slot.unlike == index):
            yield f"{_format_subject(sorted({positions[0], position}), len(slots))} differ"


def _describe_variables(slots: Sequence[Slot]) -> Iterator[str]:
    """Yield a clause for each agreement or disagreement that a feature variable imposes."""
    uses: dict[str, list[tuple[int, Agreement, bool]]] = {}
    for position, slot in enumerate(slots):
        parts = list(iterate_leaves(slot.description))
        for leaf in (part for part in parts if isinstance(part, Matrix)):
            # In a complement or a union, a slot can match without meeting the term.
            binding = len(parts) == 1 and not leaf.complement
            for term in (t for t in leaf.terms if isinstance(t, Agreement)):
                uses.setdefault(term.letter, []).append((position, term, binding))
    features: dict[str, list[str]] = {}
    for letter, letter_uses in uses.items():
        (first, term, _), *other_uses = sorted(letter_uses, key=lambda use: use[1].opposite)
        if not all(binding for _, _, binding in letter_uses):
            yield f"{letter} has one value throughout"
            continue
        for position, other, _ in other_uses:
            same = term.opposite == other.opposite
            if term.feature == other.feature:
                subject = _format_subject(sorted({first, position}), len(slots))
                verb = f"{subject} {'agree' if same else 'differ'} in"
                features.setdefault(verb, []).append(f"[{term.feature}]")
            else:
                relation = "equals" if same else "differs from"
                left = f"{_format_ordinal(first)}'s {term.feature}"
                right = f"{_format_ordinal(position)}'s {other.feature}"
                yield f"the {left} {relation} the {right}"
    yield from (f"{verb} {' and '.join(names)}" for verb, names in features.items())


def _format_subject(positions: Sequence[int], slot_count: int) -> str:
    if len(positions) == slot_count:
        return "they"
    return "the " + " and ".join(map(_format_ordinal, positions))


def _format_ordinal(position: int) -> str:
    return _ORDINALS[position] if position < len(_ORDINALS) else f"no. {position + 1}"
