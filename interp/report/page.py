"""Assemble the sections of the `phon report` page, and render it."""

from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
from attrs import frozen

from phonlang.dsl import tree
from phonlang.dsl.diagnostics import report_warning
from phonlang.grammar.distribution import Distribution
from phonlang.grammar.errors import GrammarError
from phonlang.grammar.learning.interface import LearningResult
from phonlang.grammar.model import Grammar
from phonlang.grammar.words import Lexicon
from phonlang.options.value_types import FilePath
from phonlang.output.files import check_suffix, write_text
from phonlang.output.markup import get_template_environment, render_notebook_html
from phonlang.output.table import Table
from phonlang.report import overview
from phonlang.report.options import ReportOptions
from phonlang.report.page_sections import (
    MAX_HEAT_MAP_SYMBOLS,
    compute_violation_rates,
    create_constraint_rows,
    create_heat_maps,
    find_examples,
    format_samples,
    list_suppressed_sequences,
    run_experiments,
    score_stimuli,
)
from phonlang.report.pairs import (
    BIN_COLOURS,
    SAMPLE_SIZE,
    sample_if_large,
)
from phonlang.specs.comments import NOTE_MARKER
from phonlang.specs.spec import Spec
from phonlang.tables.files import PathLike
from phonlang.words.codec import WordCodec
from phonlang.words.lists import Stimuli, read_stimuli

_DISPLAYED_SAMPLE_SIZE = 60
# Without a word list, violating words are taken from a sample of this size.
_EXAMPLE_SAMPLE_SIZE = 5_000


@frozen(repr=False)
class Report:
    """A self-contained HTML page. A notebook displays it in an iframe."""

    html: str

    def save(self, path: PathLike) -> None:
        check_suffix(FilePath().convert(path, "path"), "a report", [".html", ".htm"])
        write_text(path, self.html)

    def __repr__(self) -> str:
        return f"<Report of {len(self.html):,} characters>"

    def _repr_html_(self) -> str:
        return render_notebook_html("render_frame", self.html)


def create_report(
    spec: Spec,
    distribution: Distribution,
    learned: LearningResult,
    lexicon: Lexicon | None,
    options: ReportOptions,
) -> Report:
    """Render the report. Counts come from the weighted `lexicon`, or else from `learned`."""
    grammar = spec.grammar
    declarations = spec.declarations
    stimuli: Iterable[Stimuli] = ()
    if options.stimuli is not None:
        stimuli = read_stimuli(options.stimuli, grammar.inventory, options)
    codec = WordCodec(grammar.inventory, options.notation, distinct=True)
    omissions: list[str] = []

    def record_omission(omission: str) -> None:
        if omission not in omissions:
            omissions.append(omission)
            report_warning("report-omission", omission)

    def try_compute[Part](
        description: str, compute: Callable[..., Part], *arguments: Any
    ) -> Part | None:
        """Return `compute(*arguments)`, or record an omission and return `None` if it fails."""
        options.progress(description)
        try:
            return compute(*arguments)
        except GrammarError as error:
            record_omission(f"the report omits {description}: {error}")
            return None

    scores, stimulus_count, tableaux, scatter = score_stimuli(distribution, stimuli, codec)
    sample = distribution.sample(_EXAMPLE_SAMPLE_SIZE, np.random.default_rng(options.seed))
    lexicon_constraints = None
    if lexicon:
        lexicon_constraints = try_compute(
            "observed counts", overview.count_constraint_violations, grammar, lexicon
        )
    constraints = lexicon_constraints or overview.ConstraintTable(grammar, learned.evidence)
    for note in constraints.notes:
        record_omission(note)
    predicted = sample_if_large(distribution)
    estimation_sample = predicted if isinstance(predicted, Lexicon) else None
    rates = try_compute("predicted counts", compute_violation_rates, grammar, predicted)
    suppressed_sequences = try_compute(
        "sequences suppressed by the smooth layer", list_suppressed_sequences, grammar, predicted
    )
    examples = find_examples(grammar, constraints, lexicon, sample)
    heat_maps = {}
    # Without any of these, every O/E ratio is 1.
    if grammar.constraints or grammar.smooth or grammar.templates or lexicon:
        for tier in [None, *(tier.name for tier in grammar.tiers)]:
            options.progress(f"segment pairs on {tier or 'all segments'}")
            heat_maps[tier] = create_heat_maps(distribution, estimation_sample, tier, lexicon)
    experiment_results = []
    if options.experiments and any(isinstance(node, tree.SectionNode) for node in declarations):
        experiment_results = list(run_experiments(spec, options.jobs, options.progress))
    return _render_report(
        spec,
        learned,
        omissions=omissions,
        constraints=list(create_constraint_rows(grammar, constraints, learned, rates, examples)),
        structural=overview.create_structural_table(grammar, declarations),
        suppressed_sequences=suppressed_sequences or [],
        estimate_sample_size=SAMPLE_SIZE if estimation_sample else 0,
        scatter=scatter,
        has_lexicon_counts=bool(lexicon_constraints),
        has_evidence="observed" in constraints.columns,
        word_count=len(lexicon) if lexicon else 0,
        example_sample_size=_EXAMPLE_SAMPLE_SIZE,
        heat_maps=heat_maps,
        max_heat_map_symbols=MAX_HEAT_MAP_SYMBOLS,
        scores=scores,
        stimulus_count=stimulus_count,
        tableaux=tableaux,
        samples=format_samples(
            sample.take(np.arange(_DISPLAYED_SAMPLE_SIZE)), grammar.inventory, options.notation
        ),
        seed=options.seed,
        experiment_results=experiment_results,
    )


def is_mapping_only(grammar: Grammar) -> bool:
    """Return whether `grammar` maps inputs to outputs, but has no distribution over words."""
    is_unweighted = any(constraint.weight is None for constraint in grammar.constraints)
    return grammar.has_feet or (grammar.has_mapping and is_unweighted)


def create_declaration_report(spec: Spec, learned: LearningResult) -> Report:
    """Render the declarations of a spec for which `is_mapping_only` is true."""
    grammar = spec.grammar
    markedness = overview.ConstraintTable(grammar, {})
    structural = overview.create_structural_table(grammar, spec.declarations)
    columns = {name: [*markedness[name], *structural[name]] for name in structural.columns}
    return _render_report(
        spec,
        learned,
        structural=Table(columns),
        omissions=[],
        word_count=0,
        stimulus_count=0,
        constraints=[],
        heat_maps={},
        tableaux=[],
        experiment_results=[],
        samples=[],
    )


def _render_report(spec: Spec, learned: LearningResult, **sections: Any) -> Report:
    """Render `sections`, together with those that depend only on the declarations."""
    grammar, declarations = spec.grammar, spec.declarations
    # An imported spec's name is never among the declarations.
    name_nodes = [node for node in declarations if isinstance(node, tree.LanguageNode)]
    source = (name_nodes or declarations)[-1].span.source
    template = get_template_environment().get_template("page.jinja")
    html = template.render(
        title=grammar.name or Path(source.name).stem,
        grammar=grammar,
        previous_levels=[n.path.text for n in declarations if isinstance(n, tree.InputsNode)],
        description=_get_description(learned.notes, source.text),
        faithfulness=overview.create_faithfulness_table(grammar, declarations),
        bin_colours=BIN_COLOURS,
        templates=overview.create_template_table(grammar),
        definitions=overview.create_definition_table(grammar),
        features=overview.create_feature_table(grammar),
        **sections,
    )
    return Report(html)


def _get_description(notes: Sequence[str], text: str) -> str:
    """Return the learner's summary, which is the first of `notes`, or else the opening comment."""
    if notes:
        return notes[0]
    lines = takewhile(lambda line: line.startswith("//"), text.split("\n"))
    return " ".join(line.removeprefix(NOTE_MARKER).lstrip("/ ") for line in lines)
