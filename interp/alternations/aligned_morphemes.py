"""Warns of an `Align` constraint that names a morpheme which no input has."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain

from phonlang.alternations.reader import Forms, read_expect_pairs
from phonlang.dsl.diagnostics import PhonError, collect_diagnostics, report_warning
from phonlang.grammar.alternations.faithfulness import UnderlyingForm
from phonlang.grammar.morphology import MorphemeAlignment, MorphemeKind, group_segments
from phonlang.grammar.wording import format_list
from phonlang.specs.spec import Spec
from phonlang.words.morphemes import ROOT_MARK

# The most specific kind of a morpheme, and the names of its segments.
type Morpheme = tuple[MorphemeKind, tuple[str, ...]]

_MORPHEME_FORMATS = {
    MorphemeKind.PREFIX: "`{}-`",
    MorphemeKind.SUFFIX: "`-{}`",
    MorphemeKind.ROOT: "`{}`",
}


def check_aligned_morphemes(
    spec: Spec,
    forms: Forms,
    derive_inputs: Callable[[int], Iterable[UnderlyingForm]] | None = None,
) -> None:
    """Check the `Align` constraints of each level against `forms` and the `expect` lines.

    An earlier level can change a morpheme, so `derive_inputs` gives a level's inputs by its index.
    It is called only if no underlying form has the morpheme.
    """
    levels = [*spec.earlier_levels, spec]
    for index, level in enumerate(levels):
        for constraint in level.grammar.morpheme_constraints:
            if not isinstance(constraint, MorphemeAlignment) or not constraint.segments:
                continue
            if _warn_of_unmarked_root(constraint, forms, levels, index):
                continue
            inputs = chain(forms.inputs, _read_expect_inputs(levels[index:]))
            morphemes = _list_morphemes(inputs, levels, index)
            if index and derive_inputs and not _is_matched(constraint, morphemes):
                morphemes |= _list_morphemes(derive_inputs(index), levels, index)
            if not _is_matched(constraint, morphemes):
                _warn_of_unknown_morpheme(level, constraint, morphemes)


def _read_expect_inputs(specs: Sequence[Spec]) -> Iterator[UnderlyingForm]:
    """Yield the inputs of the `expect` lines. Their problems are left to `phon lint`."""
    for spec in specs:
        inputs = []
        if words := spec.list_expect_pair_words():
            with suppress(PhonError), collect_diagnostics():
                forms = read_expect_pairs(words, spec.grammar.inventory, spec.earlier_inventories)
                inputs = forms.inputs
        yield from inputs


def _list_morphemes(
    inputs: Iterable[UnderlyingForm], levels: Sequence[Spec], index: int
) -> dict[Morpheme, None]:
    """Return the distinct morphemes of `inputs` that have attached by level `index`, in order."""
    morphemes: dict[Morpheme, None] = {}
    for form in inputs:
        for morpheme, segments in group_segments(form).items():
            if (level := form.levels[morpheme] if form.levels else index) <= index:
                kind = next(k for k in _MORPHEME_FORMATS if k.includes(morpheme, form.root))
                names = levels[level].grammar.inventory.segments
                morphemes[kind, tuple(names[segment] for segment in segments)] = None
    return morphemes


def _is_matched(constraint: MorphemeAlignment, morphemes: dict[Morpheme, None]) -> bool:
    kinds = [constraint.kind]
    if constraint.kind is MorphemeKind.AFFIX:
        kinds = [MorphemeKind.PREFIX, MorphemeKind.SUFFIX]
    return any((kind, constraint.segments) in morphemes for kind in kinds)


def _warn_of_unmarked_root(
    constraint: MorphemeAlignment, forms: Forms, levels: Sequence[Spec], index: int
) -> bool:
    """Warn, and return True, if the affix is the first morpheme of an input with no `√`."""
    if constraint.kind is MorphemeKind.ROOT:
        return False
    as_root = MorphemeKind.ROOT, constraint.segments
    for row, (form, text) in enumerate(zip(forms.inputs, forms.input_texts, strict=True)):
        is_unmarked = form.boundaries and ROOT_MARK not in text
        if is_unmarked and as_root in _list_morphemes([form], levels, index):
            title = (
                f"`{''.join(constraint.segments)}` is read as the root of `{text}`, so "
                "`Align` does not apply to it"
            )
            hint = f"mark the root with `{ROOT_MARK}`, as in `um+{ROOT_MARK}sulat`"
            report_warning("unmarked-root", title, forms.get_span(row), hint)
            return True
    return False


def _warn_of_unknown_morpheme(
    spec: Spec, constraint: MorphemeAlignment, morphemes: Iterable[Morpheme]
) -> None:
    is_root = constraint.kind is MorphemeKind.ROOT
    labels = [
        _MORPHEME_FORMATS[kind].format("".join(names))
        for kind, names in morphemes
        if (kind is MorphemeKind.ROOT) == is_root
    ]
    title = (
        f"no input has the {constraint.kind} `{''.join(constraint.segments)}`, so this constraint "
        "is never violated"
    )
    hint = f"the inputs have no affix; separate one with `+`, as in `um+{ROOT_MARK}sulat`"
    if labels:
        hint = f"the {'roots' if is_root else 'affixes'} of the inputs are {format_list(labels)}"
    hint += ". If it is correct, add an `expect` line whose input has it"
    report_warning("unknown-morpheme", title, spec.get_span(constraint), hint)
