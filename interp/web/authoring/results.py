"""The live scores, tableaux and samples of the editor's spec, computed in the live worker.

A `compute_` function returns `None` if the spec has an error.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

from attrs import evolve, frozen
lazy from jinja2 import PackageLoader, Template

from phonlang.dsl import tree
from phonlang.dsl.diagnostics import Diagnostic, PhonError, collect_diagnostics
from phonlang.web.authoring.analysis import Snapshot, format_message, get_language, list_findings
from phonlang.web.command_lines import format_path_argument
from phonlang.web.views import TableView, create_table_view
lazy from phonlang.alternations.reader import read_forms
lazy from phonlang.grammar.words import Words
lazy from phonlang.language import Language
lazy from phonlang.output.markup import get_template_environment
lazy from phonlang.output.table import Table
lazy from phonlang.specs.word_inventory import declares_mapping
lazy from phonlang.stimuli import sampling
lazy from phonlang.stimuli.options import SampleTableOptions
lazy from phonlang.words.codec import WordCodec
lazy from phonlang.words.lists import read_words
lazy from phonlang.words.options import NotationName, ReaderOptions

MAX_WORDS = 500
MAX_INPUTS = 20
SAMPLE_COUNT = 12
_STARTER_WORD_COUNT = 8
_STARTER_INPUT_COUNT = 2


@frozen
class Result:
    """The table of `phon ARGUMENTS`, if any. `problems` are the errors, and `notes` the rest."""

    arguments: tuple[str, ...] = ()
    view: TableView | None = None
    problems: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


class Examples(NamedTuple):
    """Words to score and inputs to derive, for a spec that the user has just opened."""

    words: list[str]
    inputs: list[str]


@cache
def prepare_worker() -> None:
    """Import the modules, and load the parser and the IPA chart, that the first analysis needs."""
    snapshot = Snapshot("", "features ipa { p a }\nconstraint Final 1 = *p #")
    list_findings(snapshot)
    compute_scores(snapshot, ["ap"], None)


def split_lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def compute_scores(
    snapshot: Snapshot, words: Sequence[str], notation: NotationName | None
) -> Result | None:
    if (language := get_language(snapshot)) is None:
        return None

    def create_view(readable_words: list[str]) -> TableView:
        table = language.score(readable_words, notation=notation)
        explained_words = language.explain(readable_words, notation=notation).explained_words
        rows = zip(table["form"], explained_words, strict=True)
        return evolve(create_table_view(table), html=_render_macro("render_scores", list(rows)))

    inventory = language.grammar.inventory
    options = ReaderOptions(notation=notation)
    return _tabulate_words(
        [
            "run",
            format_path_argument(snapshot.name),
            *(["--notation", notation] if notation else []),
        ],
        words,
        max_count=MAX_WORDS,
        read=partial(read_words, inventory=inventory, options=options),
        create_view=create_view,
    )


def compute_tableaux(snapshot: Snapshot, inputs: Sequence[str]) -> Result | None:
    """The result has no `arguments` if the spec has no faithfulness constraint."""
    if (language := get_language(snapshot)) is None:
        return None
    if not declares_mapping(language.spec.declarations):
        return Result()
    inventory, earlier = language.grammar.inventory, language.spec.earlier_inventories
    return _tabulate_words(
        ["derive", format_path_argument(snapshot.name), "--tableau"],
        inputs,
        max_count=MAX_INPUTS,
        read=lambda forms: read_forms(
            forms, inventory, ReaderOptions(), allows_pooling=True, earlier=earlier
        ),
        create_view=lambda forms: create_table_view(language.derive(forms, tableau=True)),
    )


def compute_samples(snapshot: Snapshot, seed: int) -> Result | None:
    if (language := get_language(snapshot)) is None:
        return None
    spec, options = language.spec, SampleTableOptions(n=SAMPLE_COUNT, seed=seed)

    def create_view() -> TableView:
        blocks = sampling.generate_word_blocks(spec, lambda: language.distribution, options)
        tables = list(sampling.tabulate_blocks(spec, language.distribution, blocks, options))
        html = _render_macro("render_samples", Table.concatenate(tables)["form"])
        return evolve(create_table_view(*tables), html=html)

    flags = ("-n", str(SAMPLE_COUNT), "--seed", str(seed), "--format", "table")
    return _create_result(["sample", format_path_argument(snapshot.name), *flags], create_view)


def compute_examples(snapshot: Snapshot) -> Examples | None:
    """Return some words of each `expect` line of the spec, or else samples."""
    if (language := get_language(snapshot)) is None:
        return None
    nodes = [node for node in language.spec.declarations if isinstance(node, tree.ExpectNode)]
    count_per_line = max(_STARTER_WORD_COUNT // max(len(nodes), 1), 1)
    word_nodes: list[tree.WordNode] = []
    inputs: list[str] = []
    for node in nodes[:_STARTER_WORD_COUNT]:
        is_mapping = node.claim == "->"
        word_nodes += (node.words[1::2] if is_mapping else node.words)[:count_per_line]
        if is_mapping:
            inputs += map(_join_pieces, node.words[::2])
    words: list[str] = []
    with collect_diagnostics(), suppress(PhonError):
        words = _encode_words(language, word_nodes) or language.sample(_STARTER_WORD_COUNT, seed=0)
    return Examples(list(dict.fromkeys(words)), (inputs or words)[:_STARTER_INPUT_COUNT])


def _encode_words(language: Language, nodes: list[tree.WordNode]) -> list[str]:
    """Return the words of `nodes` as typed, or in the spec's spelling or notation if it has one."""
    codec = WordCodec(language.grammar.inventory, distinct=True)
    if not codec.script.orthography and codec.script.notation in (None, "ipa"):
        return list(map(_join_pieces, nodes))
    sequences = [language.spec.scope.parse_word(node.pieces) for node in nodes]
    return codec.encode(Words.from_sequences(sequences)) if sequences else []


def _join_pieces(word: tree.WordNode) -> str:
    return " ".join(piece.text for piece in word.pieces)


def _tabulate_words(
    command: list[str],
    words: Sequence[str],
    *,
    max_count: int,
    read: Callable[[list[str]], object],
    create_view: Callable[[list[str]], TableView],
) -> Result:
    """Tabulate those of the first `max_count` words that `read` accepts, and report the others."""
    readable_words = list(words[:max_count])
    with collect_diagnostics():
        errors = dict(_find_unreadable_words(readable_words, read))
    problems = [f"{word}: {format_message(error)}" for word, error in errors.items()]
    if len(words) > max_count:
        problems.append(
            f"Only the first {max_count} of {len(words):,} lines are used. "
            f"For more, give a file to `phon {command[0]}`."
        )
    readable_words = [word for word in readable_words if word not in errors]
    if not readable_words:
        return Result(tuple(command), problems=tuple(problems))
    separator = ["--"] if any(word.startswith("-") for word in readable_words) else []
    result = _create_result(
        [*command, *separator, *readable_words], partial(create_view, readable_words)
    )
    return evolve(result, problems=(*problems, *result.problems))


def _find_unreadable_words(
    words: list[str], read: Callable[[list[str]], object]
) -> Iterator[tuple[str, Diagnostic]]:
    """Yield each word that `read` rejects with its error, by bisection."""
    if not words:
        return
    try:
        read(words)
    except PhonError as error:
        if len(words) == 1:
            yield words[0], error.diagnostics[0]
        else:
            yield from _find_unreadable_words(words[: len(words) // 2], read)
            yield from _find_unreadable_words(words[len(words) // 2 :], read)


def _create_result(arguments: list[str], create_view: Callable[[], TableView]) -> Result:
    with collect_diagnostics() as diagnostics:
        try:
            view = create_view()
        except PhonError as error:
            problems = tuple(map(_format_problem, error.diagnostics))
            # A spec with feet is valid, although it has no scores or samples.
            if error.diagnostics[0].code == "feet-need-inputs":
                return Result(tuple(arguments), notes=problems)
            return Result(tuple(arguments), problems=problems)
    notes = tuple(dict.fromkeys(map(_format_problem, diagnostics)))
    return Result(tuple(arguments), view, notes=notes)


def _format_problem(diagnostic: Diagnostic) -> str:
    span = diagnostic.span
    location = f"{span.source.name}:{span.line}: " if span.source.text and span.source.name else ""
    return location + format_message(diagnostic)


def _render_macro(name: str, value: object) -> str:
    return str(getattr(_load_template().module, name)(value))


@cache
def _load_template() -> Template:
    loader = PackageLoader("phonlang.web.authoring", "")
    return get_template_environment().overlay(loader=loader).get_template("results.jinja")
