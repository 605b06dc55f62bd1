"""Fuzz tests: any text yields a result or a diagnostic. PHON_FUZZ_RUNS sets the seed count."""

import os
from pathlib import Path

import pytest
from random_specs import FUZZ_TOKENS, SpecGenerator

import phonlang
from phonlang.dsl import printer
from phonlang.dsl.formatter import format_source
from phonlang.dsl.parser import parse
from phonlang.dsl.source import Source
from phonlang.lint.linter import tabulate_findings
from phonlang.lint.rules import RULES, get_rule
from phonlang.lsp.analysis import Analysis

SEEDS = range(int(os.environ.get("PHON_FUZZ_RUNS", "150")))


def check_source_invariants(text, random):
    """Check linting, editor queries, printing and formatting; return the syntax errors."""
    source = Source("fuzz.phon", text)
    analysis = Analysis.from_source(source)
    assert analysis.spec or analysis.findings, text
    for finding, row in zip(analysis.findings, tabulate_findings(analysis.findings), strict=True):
        assert get_rule(finding) in RULES, text
        _, start, end = finding.span
        assert 0 <= start <= end <= len(finding.span.source.text), text
        if text and finding.span.source is source:
            preceding_lines = text[:start].split("\n")
            line, column = len(preceding_lines), len(preceding_lines[-1]) + 1
            assert (row["line"], row["column"]) == (line, column), text
            assert f"--> fuzz.phon:{line}:{column}\n" in str(finding), text
    for offset in (random.randint(0, len(text)) for _ in range(4)):
        analysis.get_hover(offset)
        analysis.find_definition(offset)
        assert analysis.list_completions(offset)[0] <= offset
    document, syntax_errors = parse(source)
    if not syntax_errors:
        printed = "\n".join(map(printer.format_declaration, document.declarations))
        assert parse(Source("printed", printed)) == (document, []), text
        # `format_source` itself verifies that the syntax tree and the comments are preserved.
        formatted = format_source(source)
        assert format_source(Source("once", formatted)) == formatted, text
    return syntax_errors


pytestmark = pytest.mark.usefixtures("working_directory")


def test_well_formed_specs_parse_print_format_and_lint():
    for seed in SEEDS:
        generator = SpecGenerator(seed)
        assert check_source_invariants(generator.generate_spec(sections=True), generator) == []


def test_mutated_specs_yield_a_result_or_a_diagnostic():
    rejected_count = 0
    for seed in SEEDS:
        generator = SpecGenerator(seed)
        rejected_count += bool(
            check_source_invariants(
                generator.mutate(generator.generate_spec(sections=True)), generator
            )
        )
    assert 0 < rejected_count < len(SEEDS)


def test_random_tokens_yield_an_error():
    for seed in SEEDS:
        generator = SpecGenerator(seed)
        text = "".join(generator.choices(FUZZ_TOKENS, k=generator.randint(0, 30)))
        check_source_invariants(text, generator)
        assert "error" in [
            finding.level for finding in Analysis.from_source(Source("junk", text)).findings
        ]


def iter_command_results(language):
    """Yield the results of `score`, `sample` and `derive`, or `None` where one raises an error."""
    words = ["p a", "b i p", "a b b a", "t͡ʃ a i t͡ʃ a"]
    for command in (
        lambda: language.score(words)["logprob"],
        lambda: [len(language.sample(3, seed=1))],
        lambda: language.derive(words[:3], n=2, theory="maxent")["probability"],
        lambda: language.derive(["pa+√bi", "bi++pa"], theory="maxent")["probability"],
    ):
        try:
            yield list(command())
        except phonlang.PhonError:
            yield None


@pytest.mark.filterwarnings("ignore::phonlang.PhonWarning")
def test_saving_a_spec_preserves_its_results():
    comparison_count = 0
    for seed in SEEDS:
        text = SpecGenerator(seed).generate_spec()
        Path("first.phon").write_text(text, encoding="utf-8")
        try:
            language = phonlang.load("first.phon")
        except phonlang.PhonError:
            continue
        language.save("saved.phon")
        saved = phonlang.load("saved.phon")
        for before, after in zip(
            iter_command_results(language), iter_command_results(saved), strict=True
        ):
            assert after == (before and pytest.approx(before, abs=1e-3)), text
            comparison_count += before is not None
    assert comparison_count


def test_spec_with_feet_and_a_lexicon_is_linted_and_derived():
    text = (
        "features ipa { p a i u }\nsyllables { stress = by feet }\n"
        "lexicon { ˈpipa }\nconstraint 1 = *ˈa\n"
    )
    analysis = Analysis.from_source(Source("feet.phon", text))
    assert analysis.find_definition(text.index("ˈa")).start == text.index("a i u")
    (finding,) = [f for f in analysis.findings if f.code == "unused-segment"]
    assert finding.span.text == "u"
    assert phonlang.loads(text).derive("papi")["output"] == ["p a p ˈi"]
