"""Chooses how to refer to a set of segments: by a name, a name with exceptions, or its members."""

import re
from functools import cached_property, lru_cache
from itertools import combinations
from string import digits
from typing import NamedTuple

from phonlang.grammar.descriptive_classes import (
    SEGMENT_COST,
    WORD_COST,
    DescriptiveClass,
    find_descriptive_classes,
    list_letter_masks,
)
from phonlang.grammar.feature_names import find_standard_features, get_feature_sort_key
from phonlang.grammar.inventory import Inventory
from phonlang.grammar.model import Grammar
from phonlang.grammar.slots import compute_description_mask

# A larger set is hard to read as a list of segments.
MAX_ENUMERATED_SEGMENTS = 8
VOWEL_CLASS_NAME = "Vowel"
# Three words, a raw feature value, a negation or a disjunction say less than a few segments do.
_OBSCURE_NAME = re.compile(r" .* |\[|^non|^short|terior")
_MAX_SEGMENTS_REPLACING_OBSCURE_NAME = 3
_MAX_EXCEPTION_CLASSES = 3
# Only this many of the cheapest classes are combined with `except`, which bounds the search time.
_MAX_COMBINED_CLASSES = 300


class ClassPhrase(NamedTuple):
    """The segments of the mask `base` that are in none of the masks `exceptions`."""

    base: int
    exceptions: tuple[int, ...] = ()


def find_vowel_mask(grammar: Grammar) -> int:
    """Return the `+syllabic` segments, or else the class `Vowel`, or else the nuclei, or else 0."""
    inventory = grammar.inventory
    descriptions = [c.description for c in grammar.classes if c.name == VOWEL_CLASS_NAME]
    if grammar.syllables:
        descriptions.append(grammar.syllables.nuclei)
    masks = [compute_description_mask(description, inventory) for description in descriptions]
    if feature := find_standard_features(inventory).get("syllabic"):
        masks.insert(0, inventory.get_value_mask(feature, "+"))
    return next((mask for mask in masks if 0 < mask < inventory.all_segments_mask), 0)


def get_class_names(grammar: Grammar) -> ClassNames:
    return create_class_names(grammar.inventory, find_vowel_mask(grammar))


@lru_cache(maxsize=8)
def create_class_names(inventory: Inventory, vowel_mask: int) -> ClassNames:
    return ClassNames(inventory, vowel_mask)


class ClassNames:
    """The names of the classes of one inventory. No result depends on the order of the table."""

    def __init__(self, inventory: Inventory, vowel_mask: int) -> None:
        self.inventory = inventory
        self.vowel_mask = vowel_mask
        self.consonant_mask = inventory.all_segments_mask & ~vowel_mask if vowel_mask else 0
        self.major_masks = {inventory.all_segments_mask, vowel_mask, self.consonant_mask} - {0}
        self._phrases: dict[int, ClassPhrase] = {}

    @cached_property
    def classes(self) -> dict[int, DescriptiveClass]:
        return find_descriptive_classes(_sort_features(self.inventory), self.vowel_mask)

    @cached_property
    def _names(self) -> dict[int, str]:
        names = {
            mask: descriptive.name
            for mask, descriptive in self.classes.items()
            if descriptive.name and not self._prefers_enumeration(mask, descriptive.name)
        }
        if self.vowel_mask:
            names |= {self.vowel_mask: "vowel", self.consonant_mask: "consonant"}
        return names

    def _prefers_enumeration(self, mask: int, name: str) -> bool:
        if mask in self.major_masks:
            return False
        if _OBSCURE_NAME.search(name) and mask.bit_count() <= _MAX_SEGMENTS_REPLACING_OBSCURE_NAME:
            return True
        return mask in self._letters

    def get_name(self, mask: int) -> str | None:
        """Return a noun phrase such as "voiced stop", or None if the members are clearer."""
        return self._names.get(mask)

    def list_letters(self, mask: int) -> list[str]:
        """Return the sorted segments of `mask`, with only the shortest of each complete letter."""
        letters = []
        for letter_mask, letter in self._letters.items():
            if mask & letter_mask == letter_mask:
                letters.append(letter)
                mask ^= letter_mask
        return sorted([*letters, *self.inventory.get_segment_names(mask)])

    @cached_property
    def _letters(self) -> dict[int, str]:
        """The shortest spelling of each letter that has several segments, by mask."""
        letters = {}
        for mask in list_letter_masks(self.inventory, self.vowel_mask):
            if 1 < mask.bit_count() <= MAX_ENUMERATED_SEGMENTS:
                shortest = min(sorted(self.inventory.get_segment_names(mask)), key=len)
                # Digits mark stress or tone, as in {a0 a1 a2}.
                letters[mask] = shortest.rstrip(digits) or shortest
        return letters

    def find_phrase(self, mask: int) -> ClassPhrase:
        """Return the cheapest phrase for the segments `mask`, which may be `mask` itself."""
        if mask in self._names or mask in self.classes or not mask:
            return ClassPhrase(mask)
        if mask not in self._phrases:
            self._phrases[mask] = self._search_phrases(mask)
        return self._phrases[mask]

    def find_union(self, mask: int) -> tuple[int, ...]:
        """Return two named classes whose union is `mask`, or () if it has a name or no pair."""
        if mask in self._names:
            return ()
        subsets = [other for other in self._costs if other in self._names and not other & ~mask]
        pairs = (pair for pair in combinations(subsets, 2) if pair[0] | pair[1] == mask)
        return next(pairs, ()) if mask.bit_count() > _MAX_SEGMENTS_REPLACING_OBSCURE_NAME else ()

    def _search_phrases(self, mask: int) -> ClassPhrase:
        best_phrase, best_cost = ClassPhrase(mask), SEGMENT_COST * len(self.list_letters(mask))
        if union := self.find_union(mask):
            best_cost = min(best_cost, WORD_COST + sum(self._costs[other] for other in union))
        disjoint_masks = [other for other in self._costs if not other & mask]
        for base, base_cost in self._costs.items():
            if mask & ~base or base not in self._names or base_cost + 2 * WORD_COST >= best_cost:
                continue
            if exceptions := _cover_mask(base & ~mask, disjoint_masks):
                cost = base_cost + WORD_COST + sum(self._costs[other] for other in exceptions)
                if cost < best_cost:
                    best_phrase, best_cost = (
                        ClassPhrase(base, self._merge_unnamed_exceptions(exceptions, base)),
                        cost,
                    )
        return best_phrase

    def _merge_unnamed_exceptions(self, exceptions: list[int], base: int) -> tuple[int, ...]:
        """Merge the `exceptions` that have no name into one mask within `base`."""
        unnamed_mask = 0
        for mask in exceptions:
            unnamed_mask |= 0 if mask in self._names else mask & base
        return tuple(filter(None, [*(m for m in exceptions if m in self._names), unnamed_mask]))

    @cached_property
    def _costs(self) -> dict[int, float]:
        """The costs of the classes that phrases combine, in ascending order."""
        ranked = sorted(
            self.classes.values(),
            key=lambda c: (
                c.cost,
                c.name or " ".join(sorted(self.inventory.get_segment_names(c.mask))),
            ),
        )
        return {c.mask: c.cost for c in ranked[:_MAX_COMBINED_CLASSES]}


def _cover_mask(target_mask: int, masks: list[int]) -> list[int]:
    """Return a greedy set cover of `target_mask` by `masks`, or [] if it needs too many."""
    cover: list[int] = []
    for remaining_count in range(_MAX_EXCEPTION_CLASSES, 0, -1):
        overlaps = [(mask & target_mask).bit_count() for mask in masks]
        if not target_mask or remaining_count * max(overlaps, default=0) < target_mask.bit_count():
            break
        cover.append(masks[overlaps.index(max(overlaps))])
        target_mask &= ~cover[-1]
    return [] if target_mask else cover


def _sort_features(inventory: Inventory) -> Inventory:
    """Return `inventory` with the standard features first, and the others alphabetically."""
    columns = sorted(
        range(len(inventory.features)), key=lambda c: get_feature_sort_key(inventory.features[c])
    )
    return Inventory(
        inventory.segments,
        tuple(inventory.features[column] for column in columns),
        tuple(tuple(row[column] for column in columns) for row in inventory.values),
    )
