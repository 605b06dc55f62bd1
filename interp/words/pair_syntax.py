"""Recognizes input-output pairs by their headings, an arrow, or two columns of similar forms."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from statistics import fmean

from phonlang.dsl.diagnostics import PhonError, create_error
from phonlang.dsl.source import Span
from phonlang.tables.source_table import SourceTable, normalize_heading
from phonlang.tables.tokenizer import OPENING_ROWS
from phonlang.words.alphabets import Alphabet, compute_match_rate, is_delimited, is_spaced
from phonlang.words.columns import is_word_heading

# These are headings as `normalize_heading` returns them.
INPUT_HEADINGS = ("input", "inputs", "underlying", "underlyingform", "ur")
OUTPUT_HEADINGS = ("output", "outputs", "surface", "surfaceform", "sr", "candidate", "overt")
# These head the outputs of pairs, or the words of a list that also gives underlying forms.
WORD_HEADINGS = ("form", "word")
# Regular expressions for the headings of the outputs' frequencies and hidden structures.
FREQUENCY_HEADING = "freq(uency|uencies)?|counts?|tokens|obs(erved)?|winners?|opt(imum|imal)?"
PROPORTION_HEADING = "(obs(erved)?)?(prob(ability)?|prop(ortion)?|percent(age)?|share)"
STRUCTURE_HEADING = (
    r"hidden.*|\w*(pars(e|ing)|structure)s?|(full)?structuraldescription|footing|feet|analysis|hr"
)
# Cell texts that mark a winner, or a constraint that is violated once.
BOOLEAN_CELLS = {"true": 1, "false": 0, "yes": 1, "no": 0, "☞": 1, "→": 1, "->": 1}
WINNER_MARKS = frozenset(["+", "x", "y", "✓", "✔", "☛", "👉"])
ARROW = re.compile(r"\s*(?:->|→)\s*")
# An arrow between two forms. Within one pair of slashes or brackets, it is notation.
_ARROW_PAIR = re.compile(r"(?!/[^/]*/$|\[[^]]*\]$).+(?:->|→).")
_MORPHEME_MARKS = re.compile(r"[-+√∅]")
# The mean fraction of the shorter form's characters that the other form of a pair has too.
_MIN_OVERLAP = 0.5


def find_arrow_pair(texts: Sequence[str], letters: frozenset[str]) -> int | None:
    """Return the index of the first text such as `bad -> bat`. `letters` are never an arrow."""
    joined = "".join(texts)
    if not any(arrow in joined and not letters.issuperset(arrow) for arrow in ("->", "→")):
        return None
    return next((row for row, text in enumerate(texts) if _ARROW_PAIR.match(text)), None)


def has_pair_headings(headings: Iterable[str]) -> bool:
    keys = set(map(normalize_heading, headings))
    return not keys.isdisjoint(INPUT_HEADINGS) and not keys.isdisjoint(OUTPUT_HEADINGS)


def is_form(text: str, alphabet: Alphabet) -> bool:
    """Whether `text` can be segmented, ignoring arrows and morpheme boundaries."""
    return alphabet.can_read(text) or alphabet.can_read(
        _MORPHEME_MARKS.sub(" ", ARROW.sub(" ", text))
    )


def has_unnamed_pairs(grid: SourceTable, alphabet: Alphabet) -> bool:
    """Whether the first two columns have no header, and are similar forms in the same notation.

    In a dictionary, the spelling cannot be segmented, or lacks the spaces or slashes of the phones.
    """
    if len(grid.columns) < 2:
        return False
    inputs, outputs = grid[0][:OPENING_ROWS], grid[1][:OPENING_ROWS]
    if is_word_heading(inputs[0]) or is_word_heading(outputs[0]) or not all(outputs):
        return False
    overlaps = []
    for left, right in zip(inputs, outputs, strict=True):
        left_characters, right_characters = set(left) - set(" /[]"), set(right) - set(" /[]")
        if left_characters and right_characters:
            shorter_length = min(len(left_characters), len(right_characters))
            overlaps.append(len(left_characters & right_characters) / shorter_length)
    can_read = partial(is_form, alphabet=alphabet)
    return (
        fmean(overlaps or [0]) >= _MIN_OVERLAP
        and min(compute_match_rate(inputs, can_read), compute_match_rate(outputs, can_read)) > 0.8
        and (is_spaced(inputs, alphabet) or not is_spaced(outputs, alphabet))
        and (is_delimited(inputs) or not is_delimited(outputs))
    )


def create_pairs_error(span: Span, has_output_column: bool) -> PhonError:
    hint = "`phon derive`, `phon fit` and `phon learn` accept pairs"
    if has_output_column:
        hint += "; to read the outputs as words, add `--column output`"
    return create_error("pairs-as-words", "expected words, got input-output pairs", span, hint)
