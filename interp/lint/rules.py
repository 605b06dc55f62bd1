"""Stable lint rule codes, their severity levels, and shared message formatting."""

from collections.abc import Iterable

from phonlang.dsl import printer, tree
from phonlang.dsl.diagnostics import Diagnostic, Level
from phonlang.dsl.source import Span
from phonlang.grammar.wording import format_list
from phonlang.words.characters import format_visible_text

_RULES_BY_LEVEL: dict[Level, str] = {
    # These prevent a spec from compiling, and cannot be silenced.
    "error": """
        syntax unknown-name unknown-symbol unknown-value redeclared invalid
    """,
    # Probably a mistake.
    "warning": """
        duplicate-segment same-features lone-blank contradiction ipa-mismatch look-alike
        invisible-character misspelt-feature
        empty-class unused-class unused-part unused-tier class-hides-segment lone-variable
        never-violated repeated-constraint off-tier empty-template ignored-lengths
        failed-expectation unknown-rule impossible-edit free-edit no-faithfulness
        unknown-segment impossible-word doubtful-input omitted-stress vacuous-exception
        assigned-stress missing-lexicon unknown-morpheme unmarked-root
    """,
    # Also reported for many valid analyses.
    "note": """
        inseparable-segment constant-feature unused-feature duplicate-feature predictable-feature
        lone-exception needless-feature idle-constraint unweighted-constraint unused-segment
        input-reading unranked-constraint orthographic-symbol
    """,
}
RULES = {rule: level for level, rules in _RULES_BY_LEVEL.items() for rule in rules.split()}

# The rule, by level, for compiler and reader diagnostics whose code is not in `RULES`.
_FALLBACK_RULES = {"error": "invalid", "warning": "doubtful-input", "note": "input-reading"}


def get_rule(diagnostic: Diagnostic) -> str:
    """Return the rule that a diagnostic falls under, which is its code if that names a rule."""
    return diagnostic.code if diagnostic.code in RULES else _FALLBACK_RULES[diagnostic.level]


def create_finding(
    rule: str, title: str, span: Span, hint: str, *related_spans: Span
) -> Diagnostic:
    """Return a diagnostic with the code `rule` and that rule's severity level."""
    return Diagnostic(rule, title, span, hint, related_spans, level=RULES[rule])


def format_quoted_names(names: Iterable[str], max_items: int = 8, conjunction: str = "and") -> str:
    return format_list((f"`{format_visible_text(name)}`" for name in names), max_items, conjunction)


def format_value_matrix(*values: tuple[str, str]) -> str:
    """Format (feature, value) pairs as a feature matrix."""
    terms = tuple(tree.ValueTerm(tree.Name(feature), value) for feature, value in values)
    return printer.format_description(tree.MatrixNode(terms))
