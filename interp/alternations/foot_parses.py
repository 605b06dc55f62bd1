"""Reads a candidate that is written with its feet, and finds its violations."""

import re
from typing import NamedTuple

from phonlang.alternations.deriving import Deriver
from phonlang.alternations.reader import read_forms
from phonlang.dsl.diagnostics import PhonError, collect_diagnostics, create_error
from phonlang.grammar.alternations.faithfulness import UnderlyingForm
from phonlang.grammar.alternations.metrical import CLOSING_MARK, OPENING_MARK
from phonlang.grammar.alternations.optimality import CandidateAnalysis
from phonlang.grammar.words import Words
from phonlang.words.options import ReaderOptions

_PARSE_HINT = (
    "a foot has one or two syllables, exactly one of which is stressed; every stressed syllable is "
    "in a foot; and no hard constraint may be violated"
)


class FootParse(NamedTuple):
    """`marks` has each parenthesis of `text`, with the index in `output` of its nucleus."""

    text: str
    output: tuple[int, ...]
    marks: list[tuple[int, str]]


def read_foot_parse(
    deriver: Deriver, text: str, output: tuple[int, ...], options: ReaderOptions
) -> FootParse:
    """Read the parentheses of `text`, whose segments are `output`."""
    body = text.strip("[]/")
    if not re.fullmatch(r"[^()]*(\([^()]+\)[^()]*)+", body):
        title = f"the parentheses of `{text}` must enclose feet, as in `(ˈma.ɡis).ter`"
        raise create_error("invalid-parse", title)
    # The pieces at odd indices are feet. A stress mark can precede its foot.
    pieces = [piece.strip(" .+-") for piece in re.split(r"[()]", re.sub(r"([ˈˌ])\(", r"(\1", body))]
    texts = [piece if body == text else f"[{piece}]" for piece in pieces if piece]
    with collect_diagnostics():
        forms = iter(read_forms(texts, deriver.inventory, options).inputs)
    nuclei = {
        s for base, copies in deriver.inventory.copies_by_nucleus.items() for s in (base, *copies)
    }
    marks, start = [], 0
    for index, piece in enumerate(pieces):
        stop = start + (len(next(forms).segments) if piece else 0)
        if index % 2:
            indices = [i for i, s in enumerate(output[start:stop], start) if s in nuclei] or [-1]
            marks += [(indices[0], OPENING_MARK), (indices[-1], CLOSING_MARK)]
        start = stop
    return FootParse(text, output, marks)


def analyze_foot_parse(
    deriver: Deriver, form: UnderlyingForm, parse: FootParse, theory: str
) -> CandidateAnalysis:
    """Return the best candidate of `form` with the output and the feet of `parse`."""
    model = deriver.model
    (analyses,) = model.list_candidates([form], Words.from_sequences([parse.output]))
    if not analyses:
        raise PhonError(deriver.explain_unreachable_output(form, parse.output))
    matches = [
        analysis
        for analysis in analyses
        if [m for m in analysis.structure if m[1] in (OPENING_MARK, CLOSING_MARK)] == parse.marks
    ]
    if not matches:
        title = f"no candidate has the feet of `{parse.text}`"
        raise create_error("invalid-parse", title, hint=_PARSE_HINT)
    if theory == "hg":
        return min(matches, key=lambda match: float(model.weights @ match.violations))
    return min(matches, key=deriver.sum_violations_by_stratum)
