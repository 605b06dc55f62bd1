"""The conditions that keep real words out of a list of nonwords, in sound and in spelling."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
from attrs import evolve

from phonlang.dsl.diagnostics import create_error
from phonlang.grammar.arrays import Bools
from phonlang.grammar.distribution import Distribution
from phonlang.grammar.stimuli.conditions import Conditions
from phonlang.grammar.stimuli.design import TooFewWordsError
from phonlang.grammar.stimuli.selection import Selection
from phonlang.grammar.words import Words, concatenate_words
from phonlang.specs.dictionaries import has_dictionary
from phonlang.specs.english import is_english
from phonlang.specs.spec import Spec
from phonlang.stimuli.options import ConditionOptions
from phonlang.words.characters import normalize_spelling
from phonlang.words.lists import read_words
from phonlang.words.orthography import Orthography, get_orthography
lazy from phonlang.stimuli.english_novelty import compute_english_novel_mask
lazy from phonlang.words.spelling_reader import SpellingReader


def compile_novelty(spec: Spec, options: ConditionOptions) -> Conditions:
    """Return the conditions of `exclude` and `novel`.

    `novel` covers the spec's lexicon, the English dictionary, and `neighbours` if `options` has it.
    """
    inventory = spec.grammar.inventory
    blocks = [read_words(options.exclude, inventory, options)]
    spellings: list[str] = []
    predicates = []
    if options.novel:
        neighbours = getattr(options, "neighbours", None)
        if neighbours is None and not has_dictionary(spec):
            raise create_error(
                "no-lexicon",
                "`novel` requires a lexicon, but this spec has none",
                hint="declare a `lexicon`, or give the words to omit with `exclude`",
            )
        blocks.append(read_words(neighbours, inventory, options))
        if word_list := spec.load_word_list(keeps_rare_segments=True):
            blocks.append(word_list.lexicon.words)
            if get_orthography(inventory):
                spellings = word_list.read_spellings() or []
        if is_english(spec):
            predicates.append(partial(compute_english_novel_mask, inventory))
    conditions = Conditions(predicates=tuple(predicates))
    return exclude_words(spec, conditions, concatenate_words(blocks), spellings)


def exclude_words(
    spec: Spec, conditions: Conditions, words: Words, spellings: Iterable[str] = ()
) -> Conditions:
    """Return `conditions` without `words`.

    If `spec` declares a `spelling`, their homographs and the readings of `spellings` are excluded.
    """
    conditions = evolve(conditions, excluded=concatenate_words([conditions.excluded, words]))
    orthography = get_orthography(spec.grammar.inventory)
    if not orthography or not len(words):
        return conditions
    texts = dict.fromkeys([*map(orthography.write, words), *map(normalize_spelling, spellings)])
    reader, excluded_words = SpellingReader(evolve(orthography, acceptor=None)), set(words)
    # A predicate prevents counting on the automaton, so it is added only if it can reject a word.
    readings = map(reader.read, filter(None, texts))
    if all(
        len(transcriptions) < 2 and excluded_words.issuperset(transcriptions)
        for transcriptions in readings
    ):
        return conditions
    predicate = _create_spelling_predicate(orthography, set(texts))
    return evolve(conditions, predicates=(*conditions.predicates, predicate))


def _create_spelling_predicate(
    orthography: Orthography, excluded_spellings: set[str]
) -> Callable[[Words], Bools]:
    return lambda words: np.array(
        [orthography.write(word) not in excluded_spellings for word in words], bool
    )


def sample_distinct_spellings(
    distribution: Distribution,
    conditions: Conditions,
    orthography: Orthography,
    word_count: int,
    random: np.random.Generator,
) -> Words:
    """Sample words without replacement, and skip each homograph of an earlier word.

    Raise `TooFewWordsError` if the qualifying words have fewer than `word_count` spellings.
    """
    words_by_spelling: dict[str, tuple[int, ...]] = {}
    batch_size = word_count
    while len(words_by_spelling) < word_count:
        words = Selection(distribution, conditions).sample_unique_words(batch_size, random)
        for word in words:
            words_by_spelling.setdefault(orthography.write(word), word)
        missing_count = word_count - len(words_by_spelling)
        if missing_count > 0 and len(words) < batch_size:
            raise TooFewWordsError(len(words_by_spelling), word_count)
        conditions = evolve(conditions, excluded=concatenate_words([conditions.excluded, words]))
        # The batch grows with the number of homographs so far, which bounds the number of rounds.
        batch_size = min(max(2 * missing_count, len(conditions.excluded) // 4), word_count)
    return Words.from_sequences(list(words_by_spelling.values())[:word_count])
