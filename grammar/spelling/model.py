"""A joint-sequence model (Bisani & Ney 2008): n-grams over graphones, for spelling and reading."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from itertools import batched, chain, compress
from math import exp
from typing import Any

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from phonlang.grammar.arrays import Ints
from phonlang.grammar.errors import GrammarError
from phonlang.grammar.evaluation.kneser_ney import KneserNey, Level
from phonlang.grammar.spelling.alignment import MAX_LETTERS, align_words
from phonlang.grammar.spelling.beam import Arcs, search_paths
from phonlang.grammar.words import Lexicon, Words

ORDER, DISCOUNT = 6, 0.9
# This many spellings of a word are tested for reading back.
REVERSIBLE_CANDIDATE_COUNT = 3
_BATCH_SIZE = 256

type _Word = tuple[int, ...]


def train_spelling_model(
    words: Words, spellings: Sequence[str], segment_count: int
) -> SpellingModel:
    """Learn from `words` and their `spellings`. Raise `GrammarError` if none can be aligned."""
    alignment = align_words(words, spellings, segment_count) if len(words) else None
    if alignment is None or not len(alignment.words):
        raise GrammarError(
            "no-spelling",
            f"no dictionary entry has a spelling of at most {MAX_LETTERS} letters per segment",
        )
    lexicon = Lexicon(alignment.words, np.ones(len(alignment.words)))
    ngrams = KneserNey.from_lexicon(lexicon, len(alignment.letters), ORDER, DISCOUNT)
    return SpellingModel(alignment.segments.tolist(), alignment.letters, ngrams)


@frozen(eq=False)
class SpellingModel:
    """Symbol g of `ngrams` is the graphone that writes `segments[g]` as `letters[g]`."""

    segments: list[int]
    letters: list[str]
    ngrams: KneserNey

    def spell(self, words: Words, count: int) -> list[list[str]]:
        """Return up to `count` spellings of each word, best first."""

        def join_letters(path: list[int]) -> str:
            return "".join(map(self.letters.__getitem__, path))

        ranked = self._decode(list(words), self._graphones_by_segment, 1, join_letters)
        return [spellings[:count] for spellings in ranked]

    def read(self, texts: Sequence[str]) -> list[_Word]:
        """Return the best reading of each of `texts`, or () if it has none."""

        def list_segments(path: list[int]) -> _Word:
            return tuple(map(self.segments.__getitem__, path))

        ranked = self._decode(texts, self._graphones_by_letters, MAX_LETTERS, list_segments)
        return [readings[0] if readings else () for readings in ranked]

    def spell_reversibly(self, words: Words) -> list[str]:
        """Return the best spelling of each word that `read` maps back to it, or else ""."""
        candidates = self.spell(words, REVERSIBLE_CANDIDATE_COUNT)
        expected, results = list(words), [""] * len(words)
        for rank in range(REVERSIBLE_CANDIDATE_COUNT):
            rows = [r for r, texts in enumerate(candidates) if len(texts) > rank and not results[r]]
            readings = self.read([candidates[row][rank] for row in rows])
            for row, reading in zip(rows, readings, strict=True):
                if reading == expected[row]:
                    results[row] = candidates[row][rank]
        return results

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        arrays = {"segments": np.array(self.segments), "letters": np.array(self.letters)}
        for order, level in enumerate(self.ngrams.levels):
            arrays |= {f"{name}_{order}": array for name, array in level._asdict().items()}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> SpellingModel:
        segments, letters = arrays["segments"].tolist(), arrays["letters"].tolist()
        levels = [
            Level(*(arrays[f"{name}_{order}"] for name in Level._fields)) for order in range(ORDER)
        ]
        return cls(segments, letters, KneserNey(len(letters) + 1, levels))

    @cached_property
    def _graphones_by_segment(self) -> dict[Hashable, list[int]]:
        return _group_indices([(segment,) for segment in self.segments])

    @cached_property
    def _graphones_by_letters(self) -> dict[Hashable, list[int]]:
        return _group_indices(self.letters)

    def _decode[Output: (str, _Word)](
        self,
        inputs: Sequence[str] | Sequence[_Word],
        graphones: Mapping[Hashable, list[int]],
        max_size: int,
        format_path: Callable[[list[int]], Output],
    ) -> list[list[Output]]:
        """Return the outputs for each input, by descending probability summed over alignments.

        `graphones` maps each slice of an input, of up to `max_size` positions, to its graphones.
        """
        empty_graphones: Ints = np.array(graphones.get("", []), np.intp)
        results: list[list[Output]] = [[] for _ in inputs]
        order = sorted(compress(range(len(inputs)), inputs), key=lambda row: len(inputs[row]))
        for rows in batched(order, _BATCH_SIZE, strict=False):
            batch = [inputs[row] for row in rows]
            lengths = np.array(list(map(len, batch)))
            arcs = [
                _create_arcs(batch, position, graphones, max_size)
                for position in range(lengths.max())
            ]
            hypotheses = search_paths(self.ngrams, lengths, arcs, empty_graphones)
            best_scores = np.full(len(rows), -np.inf)
            np.maximum.at(best_scores, hypotheses.inputs, hypotheses.scores)
            scores = hypotheses.scores - best_scores[hypotheses.inputs]
            totals: list[dict[Output, float]] = [defaultdict(float) for _ in rows]
            for index, score, path in zip(
                hypotheses.inputs.tolist(),
                scores.tolist(),
                hypotheses.paths.T.tolist(),
                strict=True,
            ):
                if output := format_path([graphone for graphone in path if graphone >= 0]):
                    totals[index][output] += exp(score)
            for row, probabilities in zip(rows, totals, strict=True):
                results[row] = sorted(probabilities, key=probabilities.__getitem__, reverse=True)
        return results


def _group_indices(keys: Sequence[Hashable]) -> dict[Hashable, list[int]]:
    groups: dict[Hashable, list[int]] = {}
    for index, key in enumerate(keys):
        groups.setdefault(key, []).append(index)
    return groups


def _create_arcs(
    inputs: Sequence[str | _Word],
    position: int,
    graphones: Mapping[Hashable, list[int]],
    max_size: int,
) -> Arcs:
    """Return the arcs that consume from 1 to `max_size` positions of each input at `position`."""
    groups = [
        graphones.get(sequence[position:end], []) if end <= len(sequence) else []
        for sequence in inputs
        for end in range(position + 1, position + max_size + 1)
    ]
    counts = np.array(list(map(len, groups)))
    return Arcs(
        bounds=np.append(0, counts.cumsum())[::max_size],
        graphones=np.fromiter(chain.from_iterable(groups), np.intp),
        sizes=np.tile(np.arange(1, max_size + 1), len(inputs)).repeat(counts),
    )
