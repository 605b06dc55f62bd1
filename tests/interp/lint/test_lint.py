"""The `phon lint` command and its rules. tests/dsl/snapshots has each rule's message."""

import json
import re
from pathlib import Path

import pytest
from conftest import ROOT
from diagnostic_codes import get_codes
from random_specs import PRELUDE

import phonlang
from phonlang.languages import get_bundled_paths
from phonlang.lint import check
from phonlang.lint.rules import RULES

VALID_SPEC = PRELUDE + "template = Syllable*1-2\nconstraint 1 on vowels = *i i\n"


@pytest.fixture
def run_lint(tmp_path):
    """Return a function that lints spec text and returns the rule of each finding."""

    def list_rules(text, words=None, name="x.phon", level=("error", "warning")):
        (tmp_path / name).write_text(text, "utf-8")
        return [row["rule"] for row in check(tmp_path / name, words) if row["level"] in level]

    return list_rules


def test_warnings_fail_only_when_strict_and_notes_never_do(phon):
    Path("note.phon").write_text(VALID_SPEC + "constraint = *p", "utf-8")
    Path("warning.phon").write_text(VALID_SPEC + "class X = p", "utf-8")
    Path("error.phon").write_text(VALID_SPEC + "class X = q", "utf-8")
    codes = [
        [phon("lint", f"{name}.phon", *options).exit_code for options in ([], ["--strict"])]
        for name in ("note", "warning", "error", "absent")
    ]
    assert codes == [[0, 0], [0, 1], [1, 1], [1, 1]]
    assert phon("lint", "warning.phon", "--strict", "--allow", "unused-class").exit_code == 0
    assert "warning.phon" in phon("lint", "absent.phon", "warning.phon").stdout


def test_missing_on_demand_lexicon_is_a_warning(run_lint):
    assert "missing-lexicon" in run_lint(VALID_SPEC + 'lexicon from "absent.txt" { on demand }')


def test_json_has_the_location_and_rule_of_each_finding(phon):
    Path("x.phon").write_text(VALID_SPEC + "constraint 1 = *[+vioce]", "utf-8")
    row = json.loads(phon("lint", "x.phon", "--format", "json").stdout)[0]
    assert "`vioce`" in row.pop("message")
    assert "`voice`" in row.pop("hint")
    assert row == {
        "file": "x.phon",
        "line": 14,
        "column": 19,
        "end_line": 14,
        "end_column": 24,
        "level": "error",
        "rule": "unknown-name",
    }


def test_no_findings_are_an_empty_table(phon):
    Path("t.tsv").write_text("\tvoice\np\t-\nb\t+\n")
    assert phon("lint", "t.tsv").stdout == "no problems\n"
    assert json.loads(phon("lint", "t.tsv", "--format", "json").stdout) == []
    assert phon("lint", "t.tsv", "--format", "csv").stdout.startswith("file,line,column,")


def test_repeated_findings_are_truncated_unless_all_is_set(phon):
    Path("x.phon").write_text(VALID_SPEC + "".join(f"class X{n} = p\n" for n in range(25)), "utf-8")
    output = phon("lint", "x.phon").stdout
    assert get_codes(output).count("unused-class") == 10
    assert re.search(r"(?m)^.*\b15\b.*\[unused-class\].*--all", output)
    assert get_codes(phon("lint", "x.phon", "--all").stdout).count("unused-class") == 25


def test_one_run_reports_syntax_and_semantic_findings(run_lint):
    text = VALID_SPEC + "class A = [+voice\nconstraint 1 = *[+vioce]\nclass B = p\ntier T = ("
    assert run_lint(text) == ["syntax", "unknown-name", "syntax", "unused-class"]


def test_allow_silences_a_warning_but_no_error(run_lint):
    assert run_lint(VALID_SPEC + "class X = p\nallow unused-class") == []
    assert run_lint(VALID_SPEC + "constraint 1 = *q\nallow unknown-name") == ["unknown-name"]


def test_name_in_an_unparsable_declaration_counts_as_used(run_lint):
    assert run_lint(VALID_SPEC + "class X = p\nconstraint 1 = X") == ["syntax"]


def test_warnings_and_expectations_of_imported_specs_are_not_reported(run_lint):
    assert run_lint(VALID_SPEC + "class X = p\nexpect illegal pa", name="base.phon") == [
        "unused-class",
        "failed-expectation",
    ]
    assert run_lint('import "base.phon"\nexpect legal pa') == []
    assert run_lint('import "base.phon"\nconstraint 2 on vowels = *i i') == ["repeated-constraint"]


def test_satisfied_expectations_produce_no_findings(run_lint):
    text = VALID_SPEC + "constraint hard = *b\nexpect legal pa, p i a\nexpect illegal ba, p\n"
    assert run_lint(text + "expect pipa beats pipi beats ba") == []


@pytest.mark.parametrize("text", ["expect legal qa", "constraint = *p\nexpect a beats pa"])
def test_expectation_that_cannot_be_checked_fails(run_lint, text):
    assert run_lint(VALID_SPEC + text) == ["failed-expectation"]


def test_words_are_checked_against_the_grammar(tmp_path):
    (tmp_path / "x.phon").write_text(VALID_SPEC + "constraint NoB hard = *b", "utf-8")
    (tmp_path / "w.txt").write_text("p a\nb a\np a p\nq a\np i\n")
    rows = {
        (row["rule"], row["line"]): row["message"]
        for row in check(tmp_path / "x.phon", tmp_path / "w.txt")
    }
    assert "`NoB`" in rows["impossible-word", 2]
    assert "`p a p`" in rows["impossible-word", 3]
    assert "`NoB`" not in rows["impossible-word", 3]
    assert "`q`" in rows["unknown-segment", 4]
    assert re.findall("`(.*?)`", rows["unused-segment", 4]) == ["?", "t͡ʃ"]


def test_missing_word_list_is_an_error(phon):
    result = phon("lint", "english_onsets", "--words", "absent.txt")
    assert (result.exit_code, get_codes(result.stdout)[0]) == (1, "unreadable-file")
    assert "absent.txt" in result.stdout


def test_invalid_experiment_is_an_error(run_lint):
    assert run_lint(VALID_SPEC + "experiment X {\n  nonsense = 1\n}")[0] in (
        "invalid",
        "unknown-name",
    )


def test_reader_warning_is_reported_as_doubtful_input(run_lint):
    table = "\tvoice\tnasal\np\t-\t-\nb\t+\t-\nm\t+\t+\nsee the notes\n"
    assert run_lint(table, name="t.tsv") == ["doubtful-input"]


def test_labials_may_be_anterior_as_in_spe(run_lint):
    table = "\tcor\tant\tvoice\np\t-\t+\t-\nb\t-\t+\t+\nt\t+\t+\t-\nk\t-\t-\t-\n"
    assert run_lint(table, name="t.tsv") == []


def test_exception_that_removes_nothing_is_reported(run_lint):
    assert "vacuous-exception" in run_lint("features ipa { p t a }\ntemplate = {p t except a}")


def test_aligned_affix_must_be_an_affix_of_an_expect_line(run_lint):
    spec = "features ipa { u m a }\nconstraint 1 = Align(affix um, left)\n"
    assert run_lint(spec + "expect a -> a\nexpect um+√a -> uma") == []
    assert run_lint(spec + "expect mu+√a -> mua") == ["unknown-morpheme"]
    assert run_lint(spec + "expect um+a -> uma") == ["unmarked-root"]


ERRORS = [
    (PRELUDE + "class C = p", "redeclared"),
    (PRELUDE + "length { 0 = 1 }", "invalid"),
    ("features ipa { p ☃ }", "unknown-symbol"),
    ("\tvoice\np\t-\nb\t+\nd\tx\n", "unknown-value"),
]


def test_every_rule_is_triggered_by_a_test():
    """A rule must appear in a snapshot or in an assertion of this file, not merely in a comment."""
    snapshots = (ROOT / "tests" / "dsl" / "snapshots").glob("*")
    messages = "".join(path.read_text("utf-8") for path in snapshots)
    fired = set(re.findall(r"(?m)^(?:warning|note)\[([a-z-]+)\]:", messages))
    asserted = r'(?m)^ +assert (?:"([a-z-]+)" in run_lint|.*(?:== |rows)\["([a-z-]+)")'
    fired |= set(map("".join, re.findall(asserted, Path(__file__).read_text("utf-8"))))
    assert set(RULES) - fired - {rule for _, rule in ERRORS} == set()


@pytest.mark.parametrize(("text", "rule"), ERRORS)
def test_errors_are_reported_with_a_rule(run_lint, text, rule):
    assert run_lint(text, name="x.phon" if "features" in text else "t.tsv")[0] == rule


def test_word_list_interpretation_is_reported_as_a_note(run_lint, tmp_path):
    (tmp_path / "w.txt").write_text("papa\tp a p a\npipi\tp i p i\nzoo\tb i\n")
    assert "input-reading" in run_lint(VALID_SPEC, tmp_path / "w.txt", level=["note"])


@pytest.mark.parametrize("name", get_bundled_paths())
def test_bundled_language_has_no_warning(name):
    assert [row for row in phonlang.check(name) if row["level"] != "note"] == []


@pytest.mark.parametrize(
    ("language", "notes"),
    [
        ("english", ["predictable-feature"]),
        ("english_onsets", ["predictable-feature"]),
        ("polish_onsets", ["predictable-feature", "duplicate-feature"]),
        ("quechua", ["predictable-feature"]),
        *((name, []) for name in ("linzen_gallagher", "russian", "shona", "turkish", "wargamay")),
    ],
)
def test_published_table_gets_only_notes_until_a_row_is_copied(
    data_directory, run_lint, language, notes
):
    path = data_directory / language / "features.tsv"
    assert [(row["level"], row["rule"]) for row in check(path)] == [("note", n) for n in notes]
    lines = path.read_text("utf-8").splitlines()
    copy = "Ж\t" + lines[-1].partition("\t")[2]
    assert "same-features" in run_lint("\n".join([*lines, copy]), name="t.tsv")


def test_copied_row_is_a_warning_and_a_conflicting_row_is_an_error(phon):
    table = "\tvoice\tnasal\np\t-\t-\nb\t+\t-\nm\t+\t+\n"
    Path("valid.tsv").write_text(table)
    Path("copied.tsv").write_text(table + "n\t+\t+\n")
    Path("conflicting.tsv").write_text(table + "b\t-\t+\n")
    assert phon("lint", "valid.tsv", "--strict").exit_code == 0
    result = phon("lint", "copied.tsv")
    assert (result.exit_code, get_codes(result.stdout)) == (0, ["same-features"])
    assert all(value in result.stdout for value in ("`m`", "`n`"))
    result = phon("lint", "conflicting.tsv")
    assert (result.exit_code, get_codes(result.stdout)) == (1, ["duplicate-segment"])
    assert all(value in result.stdout for value in ("`b`", ".tsv:3:", ".tsv:5:"))


def test_unedited_published_tables_load_unless_a_segment_is_duplicated(phon, data_directory):
    results = {path.name: phon("lint", path) for path in data_directory.glob("as_found/*features*")}
    navajo = results.pop("navajo_features.txt")
    assert (navajo.exit_code, get_codes(navajo.stdout)[0]) == (1, "duplicate-segment")
    assert all(text in navajo.stdout for text in ("`ɮ`", ".txt:22:", ".txt:39:"))
    assert [result.exit_code for result in results.values()] == [0] * 7
    assert re.search(r"\[same-features\]: .*`ŋ`.*`ɴ`", results["mongolian_features.txt"].stdout)


def test_misspelt_override_of_the_ipa_is_found_and_a_new_feature_is_not(run_lint):
    assert run_lint("features ipa { p [+vioce] t a }") == ["misspelt-feature"]
    assert run_lint("features ipa { p [+fortis] t a aɪ ja ɓ ǀ ᵐb á }") == []
