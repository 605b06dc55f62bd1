import csv
import math
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from diagnostic_codes import get_codes, raises_code, warns_code

import phonlang
from phonlang.dsl.formatter import format_source
from phonlang.dsl.source import Source

BASE_SPEC = """features ipa { p b t d a ə }
class C = [-syllabic]
class V = [+syllabic]
"""
DEVOICING = (
    BASE_SPEC
    + """
constraint Final 3 = *[-sonorant +voice] #
faithfulness Ident 1 = [-sonorant +voice] -> [-voice], [-sonorant -voice] -> [+voice]
faithfulness Onset 2 = [-sonorant +voice] -> [-voice] / _ V
faithfulness Max 2.5 = C -> ∅
faithfulness Dep 1.7 = ∅ -> ə
"""
)
IDENT_SPEC = (
    BASE_SPEC + "constraint Final = *[-sonorant +voice] #\nfaithfulness Ident = Ident(voice) of C\n"
)
BUNDLED = ["final_devoicing", "nasal_assimilation", "turkish_harmony", "english_plural"]


def derive_outputs(spec, underlying, **options):
    rows = phonlang.loads(spec).derive(underlying, 50, **options)
    return {row["output"].replace(" ", "") for row in rows}


def write_file(text, name="spec.phon"):
    Path(name).write_text(text, "utf-8")
    return name


def test_probabilities_match_hand_calculation():
    spec = DEVOICING.replace("faithfulness Max", "// ").replace("faithfulness Dep", "// ")
    rows = phonlang.loads(spec + "length { 1 = 9 }\nfrequency { t = 50 }").derive("bad", 9)
    penalties = {"b a t": 1, "b a d": 3, "p a t": 4, "p a d": 6}
    z = sum(math.exp(-penalty) for penalty in penalties.values())
    assert rows["output"] == list(penalties)
    assert rows["probability"] == pytest.approx([math.exp(-p) / z for p in penalties.values()])


@pytest.mark.parametrize(
    ("rules", "underlying", "expected"),
    [
        ("Ident(voice)", "pa", "pa ba"),
        ("Ident(voice), Ident(labial coronal)", "p", "p b t d"),
        ("Ident(voice) / _ #", "bab", "bab bap"),
        ("Ident(voice) in affix", "b+d", "bd bt"),
        ("Ident(voice) in affix", "b-√d", "bd pd"),
        ("Max", "pa", "pa p a"),
        ("max(V)", "/pa/", "pa p"),
        ("Dep(a ə) / # _", "p", "p ap əp"),
        ("∅ -> ə / + _", "p+t+a", "pta pəta ptəa pətəa"),
        ("∅ -> ə / p _ t", "p + t", "pt pət"),
        ("0 → ə / _ #\ninsertions 2", "p", "p pə pəə"),
        ("∅ -> V$1 / C _ C V$1", "pta", "pta pata"),
        ("Linearity(C)", "apta", "apta atpa"),
        ("t -> [αlabial βcoronal] / _ [αlabial βcoronal]", "tb", "tb pb"),
        ("p -> b,\n  t -> d  // a comment", "pt", "pt bt pd bd"),
    ],
)
def test_each_edit_generates_the_expected_outputs(rules, underlying, expected):
    assert derive_outputs(f"{BASE_SPEC}faithfulness 1 = {rules}", underlying) == set(
        expected.split()
    )


def test_hard_constraint_or_template_removes_candidates():
    spec = BASE_SPEC + "faithfulness 1 = Max\n"
    assert derive_outputs(spec + "template 0 = C V\ntemplate = V", "pat") == {"pa", "a"}
    assert derive_outputs(spec + "faithfulness hard = Max(V)", "pa") == {"pa", "a"}
    with warns_code("no-candidate", "`pt`"):
        (row,) = phonlang.loads(spec + "constraint hard = *C #").derive("pt")
    assert (row["output"], row["probability"]) == ("", None)


def test_alternation_keywords_are_valid_names():
    spec = """features { ranking [+a] insertions [-a] in [0a] Max [+b] "+" [-b] }
class faithfulness = {ranking in}
constraint ranking 1 = *faithfulness
faithfulness faithfulness 2 = Max -> in / + _
ranking ranking >> faithfulness
"""
    assert derive_outputs(spec, "+ Max") == {"+Max", "+in"}


def test_alternation_declarations_survive_formatting_and_saving():
    lines = [
        'faithfulness "Ident(voice)" 1.5 = Ident(voice) of C / _ V in root, Max(C)',
        "faithfulness Dep hard = ∅ -> V$1 / V$1 C + _  // a copy",
        "insertions 2",
        'ranking "Ident(voice)" >> Dep',
        "expect ba+d -> bat, p a -> pa",
    ]
    unformatted = "\n".join(lines).replace(" = ", "=").replace("Max(", "Max (").replace(">>", "≫")
    assert (
        format_source(Source("a.phon", BASE_SPEC + unformatted))
        == BASE_SPEC + "\n".join(lines) + "\n"
    )
    language = phonlang.loads(BASE_SPEC + unformatted)
    assert set(lines) <= set(language.text().splitlines())
    assert phonlang.loads(language.text()).grammar.faithfulness == language.grammar.faithfulness


@pytest.mark.parametrize(
    ("line", "code", "values"),
    [
        ("faithfulness 1 = p b", "invalid-rule", [":4:18"]),
        ("faithfulness 1 = Idnet(voice)", "invalid-rule", ["`Ident`"]),
        ("faithfulness 1 = Ident(vioce)", "unknown-name", ["`vioce`", "`voice`"]),
        ("faithfulness 1 = Ident", "invalid-rule", ["Ident(voice)"]),
        ("faithfulness 1 = Ident(voice, labial)", "syntax", [":4:29", "Ident(back round)"]),
        ("faithfulness 1 = *p", "syntax", [":4:18", "`constraint`"]),
        ("faithfulness 1 = p -> b / V", "invalid-context", ["`_`"]),
        ("faithfulness 1 = ∅ -> a ə", "invalid-rule", ["insertions 2"]),
        ("faithfulness 1 = p -> [αvoice]", "invalid-rule", [":4:23", "`α`"]),
        ("faithfulness 1 = Max in stem", "invalid-rule", ["`root`", "`affix`"]),
        ("insertions 9", "expected-integer", [" 5"]),
        ("faithfulness A = Max\nranking A >> B", "unknown-name", ["`B`"]),
        ("faithfulness A = Max\nranking A >> A", "duplicate-constraint", ["`A`", ":5:9", ":5:14"]),
        ("faithfulness A = Max\nconstraint A = *p", "redeclared", ["`A`", ":4:14", ":5:12"]),
    ],
)
def test_invalid_declaration_is_rejected(line, code, values):
    with raises_code(code, *values):
        phonlang.loads(BASE_SPEC + line)


@pytest.mark.parametrize(
    ("lines", "rule", "line_number", "values"),
    [
        ("faithfulness 1 = V -> [-voice]", "impossible-edit", 4, []),
        ("faithfulness 1 = Ident(nasal)", "impossible-edit", 4, []),
        ("faithfulness 1 = C -> ∅ / _ # V", "impossible-edit", 4, []),
        ("faithfulness 1 = Max(C)\nfaithfulness hard = Max", "impossible-edit", 4, []),
        ("faithfulness 1 = Dep(ə)\nconstraint hard = *ə", "impossible-edit", 4, []),
        ("faithfulness 0 = Max(C)", "free-edit", 4, []),
        ("faithfulness 0 = Max(C)\nfaithfulness 1 = Max(C) / _ V", "free-edit", 4, []),
        ("faithfulness 0 = Max(C)\nfaithfulness 1 = Max", None, None, []),
        ("faithfulness 1 = Max\nexpect pa -> p", "failed-expectation", 5, ["`p a`", "0.576"]),
        ("faithfulness 1 = Max\nexpect pa -> ba", "failed-expectation", 5, ["`p -> b / # _ a`"]),
        ("faithfulness M = Max\nranking M\nexpect pa -> a", "failed-expectation", 6, ["`p a`"]),
        ("expect pa -> pa", "failed-expectation", 4, ["`faithfulness`"]),
        ("constraint M 1 = *p\nranking M", "no-faithfulness", 5, []),
    ],
)
def test_lint_reports_alternation_problems(phon, lines, rule, line_number, values):
    """tests/dsl/snapshots/causes.txt distinguishes the causes that share a rule."""
    rows = phonlang.check(write_file(BASE_SPEC + lines + "\nallow unused-class"))
    findings = [row for row in rows if row["level"] != "note"]
    assert [(row["rule"], row["line"]) for row in findings] == [(rule, line_number)] * bool(rule)
    for value in values:
        assert value in findings[0]["message"] + findings[0]["hint"]


@pytest.mark.parametrize("name", [*BUNDLED, "cv_typology", "farsi_repairs", "tagalog_infixation"])
def test_bundled_analyses_meet_their_expectations(name):
    assert [row for row in phonlang.check(name) if row["level"] != "note"] == []


@pytest.mark.filterwarnings("ignore:.*contenders-only")
def test_cv_typology_has_nine_languages(phon):
    assert "9 languages" in phon("fit", "cv_typology", "--show", "typology").stdout


def test_tableau_penalties_and_probabilities_are_consistent():
    rows = list(phonlang.loads(DEVOICING).derive("badd", 3, candidates=["pa"]))
    assert [row["output"] for row in rows[-2:]] == ["p a", "all others"]
    weights = {"Final": 3, "Ident": 1, "Onset": 2, "Max": 2.5, "Dep": 1.7}
    for row in rows[:-1]:
        assert row["penalty"] == pytest.approx(sum(row[c] * w for c, w in weights.items()))
    masses = np.array([row["exp(-penalty)"] + (row["other ways"] or 0) for row in rows])
    assert masses / masses.sum() == pytest.approx([row["probability"] for row in rows])
    assert [row["wins"] for row in rows] == [True, False, False, False, False]


@pytest.mark.parametrize(
    "text",
    [
        "input\toutput\tcount\nbad\tbat\t7\nbad\tbad\t3\n",
        "\ufeffUR;SR;Frequency\r\n/bad/;[bat];7\r\n;[bad];3\r\n;[pat];\r\n",
        "Final devoicing\ncount,Output,Input\n7,b a t,b a d\n3,b a d,b a d\n\n",
        "input,output,Token count\nbad,bat,7\nbad,bad,3\n",
        "input output\n" + "bad bat\n" * 7 + "bad bad\n" * 3,
    ],
)
def test_pair_files_are_read_in_common_formats(phon, text):
    Path("pairs.csv").write_bytes(text.encode())
    spec = write_file(IDENT_SPEC.replace("of C", "of C / _ #"))
    with warns_code("undetermined-weight", "`Final`", "`Ident`"):
        fit = phonlang.fit(spec, "pairs.csv")
    assert fit["status"] == ["unidentified"] * 2
    assert fit.log_likelihood == pytest.approx(7 * math.log(0.7) + 3 * math.log(0.3))


RATES = [("ad", "at", 70), ("ad", "ad", 30), ("ada", "ata", 5), ("ada", "ada", 95)]


def test_fit_reproduces_the_rate_of_each_input(phon):
    frame = pd.DataFrame(RATES, columns=["input", "output", "count"])
    fit = phonlang.loads(IDENT_SPEC).fit(frame)
    assert sorted(fit.predictions["predicted"]) == pytest.approx([0.05, 0.3, 0.7, 0.95], abs=1e-5)
    assert fit.weights["Ident"] == pytest.approx(math.log(19), abs=1e-4)
    fit.save("fitted.phon")
    assert phonlang.load("fitted.phon").derive("ad")["probability"] == pytest.approx([0.7], 1e-4)


def test_nested_analyses_are_compared(phon):
    smaller = write_file(IDENT_SPEC.replace("constraint Final", "//"), "smaller.phon")
    fit = phonlang.fit(write_file(IDENT_SPEC), RATES, against=smaller, sigma=None)
    assert fit.comparison[0]["df"] == 1
    assert fit.comparison[0]["value"] == pytest.approx(fit[0]["statistic"])


@pytest.mark.parametrize("command", [["fit"], ["learn", "-o", "out.phon"]])
def test_unexplained_input_output_pairs_are_an_error(phon, command):
    write_file("input\toutput\nad\tat\n\nad\tada\n", "pairs.tsv")
    result = phon(*command, write_file(BASE_SPEC + "constraint = *d #"), "pairs.tsv")
    assert (result.exit_code, get_codes(result.stderr)) == (1, ["no-faithfulness-constraint"])
    result = phon(*command, write_file(IDENT_SPEC), "pairs.tsv")
    assert (result.exit_code, get_codes(result.stderr)) == (1, ["unreachable-output"])
    assert "`∅ -> a / d _ #`" in result.stderr
    assert "pairs.tsv:4" in result.stderr


def simulate_pairs(language, inputs, sample_count, seed):
    rows = language.derive(inputs, sample_count, sample=True, seed=seed)
    counts = Counter(zip(rows["input"], rows["output"], strict=True))
    return [(*pair, count) for pair, count in counts.items()]


def test_weights_are_recovered_with_nominal_interval_coverage():
    """benchmarks/alternations.py repeats this check with more runs."""
    language, covered = phonlang.loads(DEVOICING), []
    for seed in range(8):
        fit = language.fit(
            simulate_pairs(language, ["bad", "tab", "ada", "pat", "badd"], 400, seed)
        )
        true_weights = [3, 1, 2, 2.5, 1.7]
        assert fit["weight"] == pytest.approx(true_weights, abs=0.6)
        covered += [row["low"] < w < row["high"] for row, w in zip(fit, true_weights, strict=True)]
    assert sum(covered) >= 34


@pytest.mark.parametrize("to", ["otsoft", "maxent.ot"])
def test_fit_matches_the_fit_to_exported_tableaux(phon, to):
    # With both deletion and insertion of different segments, each output has one alignment.
    language = phonlang.loads(
        DEVOICING.replace("C -> ∅", "C -> ∅ / _ #").replace("-> ə", "-> ə / C _ V")
    )
    pairs = simulate_pairs(language, ["bad", "tab", "ada", "pat"], 300, 0)
    phonlang.export(language, to, "tableaux.txt", pairs, all_candidates=to == "otsoft")
    actual, expected = language.fit(pairs), phonlang.fit("tableaux.txt")
    assert actual.log_likelihood == pytest.approx(expected.log_likelihood)
    for column in ("weight", "low", "high", "observed", "statistic"):
        assert actual[column] == pytest.approx(expected[column], abs=2e-3)


@pytest.mark.filterwarnings("ignore:.*alignments")
def test_export_with_several_alignments_gives_the_same_weights(phon):
    language = phonlang.loads(DEVOICING)
    pairs = simulate_pairs(language, ["badd", "tab", "adda"], 300, 0)
    phonlang.export(language, "maxent.ot", "tableaux.csv", pairs)
    counts = phonlang.Tableaux("tableaux.csv").data.choices.counts
    assert counts.sum() == pytest.approx(900)
    assert (counts % 1).any()
    assert phonlang.fit("tableaux.csv")["weight"] == pytest.approx(
        language.fit(pairs)["weight"], abs=2e-3
    )


def test_export_for_maxent_never_omits_candidates(phon):
    with pytest.raises(phonlang.PhonError, match="limit-exceeded"):
        phonlang.export(phonlang.loads(DEVOICING), "maxent.ot", "t.csv", [("badabadabad", "bat")])


@pytest.mark.parametrize(
    ("segments", "rule", "word", "expected"),
    [
        ("p t k m n ŋ a", "Ident(place)", "n", "m ŋ"),
        ("p t k pʲ tʲ kʷ", "Ident(place)", "k", "p t"),
        ("p t k pʲ tʲ kʷ", "Ident(place)", "p", "t k"),
        ("p t s h ʔ", "Ident(place)", "s", "h"),
        ("d m i u", "Ident(round)", "i", "u"),
        ("p k kʷ i u", "Ident(round)", "p", ""),
        ("m i e a o u", "Ident(round)", "a", "o"),
        ("m i e a o u", "Ident(round)", "o", "e"),
        ("m i y ɯ u e ø ɑ o", "Ident(back)", "e", "ɑ"),
        ("m i y ɯ u e ø ɑ o", "Ident(round)", "o", "ɑ"),
        ("m i y ɯ u e ø ɑ o", "Ident(back), Ident(round)", "i", "y ɯ u"),
        ("m i e a o u", "Ident(high)", "a", ""),
        ("p t k m n ŋ a ã", "Ident(nasal)", "k", "ŋ"),
        ("b d ɡ β ð ɣ m", "Ident(continuant)", "d", "ð"),
        ("b d ɡ β̞ ð̞ ɣ̞ m", "Ident(continuant)", "b", "β̞"),
        ("t t͡ʃ s ʃ", "Ident(anterior)", "t", "t͡ʃ"),
        ("t n l", "Ident(lateral)", "n", "l"),
        ("m iː ɪ aː a", "Ident(long)", "iː", "ɪ"),
        ("p b t k n h a", "Ident(voice)", "n", ""),
        ("p b t k n h a", "Ident(voice)", "k", ""),
        ("p b t k n h a", "Ident(voice)", "a", ""),
        ("m i u e o", "[+syllabic] -> [+round]", "e", "o"),
        ("p k m n ŋ", "[+nasal] -> [αplace] / _ [αplace]", "n k", "ŋ.k"),
    ],
)
def test_ipa_feature_change_gives_the_nearest_segment(segments, rule, word, expected):
    language = phonlang.loads(
        f"features ipa {{ {segments} }}\nconstraint 0 = *[αplace][αplace]\nfaithfulness 1 = {rule}"
    )
    outputs = set(language.derive([word], n=20)["output"])
    assert outputs == {word, *(output.replace(".", " ") for output in expected.split())}


def test_nearest_segments_survive_saving_a_fit():
    language = phonlang.loads("features ipa { m i u }\nfaithfulness Round = Ident(round)")
    saved = phonlang.loads(language.fit([("mi", "mi", 3), ("mi", "mu", 1)]).text())
    assert saved.derive("mi", n=2)["probability"] == pytest.approx([0.75, 0.25], abs=1e-4)


def test_ident_without_edits_warns():
    language = phonlang.loads("features ipa { p a }\nfaithfulness 1 = Ident(voice)")
    with warns_code("impossible-edit", "Ident(voice)"):
        assert language.derive("pa", n=5)["output"] == ["p a"]


@pytest.mark.filterwarnings("ignore:.*contenders-only")
@pytest.mark.parametrize(
    ("expectations", "order"), [("ta -> ta, atpa -> apa", "ATB"), ("ta -> a, atpa -> atpa", "BTA")]
)
def test_ranking_search_considers_every_alignment(phon, expectations, order):
    """Either p of /appa/ could be deleted; the other expectations determine which."""
    spec = f"""{BASE_SPEC}constraint G = *p p
constraint T = *t
faithfulness A = Max(C) / _ V
faithfulness B = Max(C) / _ C
expect appa -> apa, {expectations}
"""
    result = phon("fit", write_file(spec), "--theory", "ot", "--format", "tsv")
    strata = dict(line.split("\t") for line in result.stdout.splitlines()[1:])
    assert [strata[name] for name in order] == ["1", "2", "3"]


def test_learning_from_words_preserves_faithfulness_constraints():
    start = phonlang.loads(DEVOICING + "ranking Final >> Ident\ninsertions 2")
    reloaded = phonlang.loads(start.learn(["pat", "bat", "data"], max_constraints=1).text()).grammar
    assert reloaded.faithfulness == start.grammar.faithfulness
    assert (reloaded.ranking, reloaded.insertions) == (start.grammar.ranking, 2)


def test_generating_constraint_is_learned_from_simulated_pairs():
    segments = "features ipa { p b t d k ɡ s z m a i }\n"
    edits = "faithfulness Ident 3 = Ident(voice)\n"
    source = phonlang.loads(segments + edits + "constraint 6 = *[+voice -sonorant] #")
    inputs = [f"{a} a {b}{end}" for a in "pdkz" for b in "pbtdkɡszm" for end in ("", " i")]
    learned = phonlang.loads(segments + edits).learn(
        simulate_pairs(source, inputs, 40, 0), tiers="none"
    )
    assert len(learned.grammar.constraints) == 1
    actual, expected = (language.derive(["tiɡ", "tizi"], 2) for language in (learned, source))
    assert actual["output"][::2] == expected["output"][::2] == ["t i k", "t i z i"]
    assert actual["probability"] == pytest.approx(expected["probability"], abs=0.03)


def list_farsi_pairs(cluster):
    """Return the input and output of each candidate for `cluster`, by the name of its repair."""
    first, second = cluster.split()
    underlying = f"{first} {second} a"
    return {
        "faithful": (underlying, underlying),
        "epenthesis": (underlying, f"{first} e {second} a"),
        "prothesis": (underlying, f"e {underlying}"),
    }


def assert_prothesis_only_before_s(language, clusters):
    pairs = [pair for cluster in clusters for pair in list_farsi_pairs(cluster).values()]
    probabilities = np.reshape(language.derive(pairs, score=True)["probability"], (-1, 3))
    prefers_prothesis = (probabilities[:, 2] > probabilities[:, 1]).tolist()
    assert prefers_prothesis == [cluster.startswith("s") for cluster in clusters]


def test_farsi_has_prothesis_before_s_and_epenthesis_elsewhere():
    clusters = [f"{first} {second}" for first in "pbtdkɡfθs" for second in "lrjw"]
    clusters += [f"s {second}" for second in "ptkmn"]
    assert_prothesis_only_before_s(phonlang.load("farsi_repairs"), clusters)


@pytest.mark.filterwarnings("ignore:.*undetermined-weight")
def test_published_farsi_counts_give_the_same_repairs(data_directory):
    with (data_directory / "clusters" / "farsi_counts.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    pairs = [
        (*pair, int(row[repair]))
        for row in rows
        for repair, pair in list_farsi_pairs(row["cluster"]).items()
    ]
    fitted = phonlang.loads(phonlang.load("farsi_repairs").fit(pairs).text())
    assert_prothesis_only_before_s(fitted, [row["cluster"] for row in rows])


def test_long_input_is_exact_and_input_above_the_limit_is_rejected():
    language = phonlang.loads(
        DEVOICING.replace(" 1.7", " 5").replace(" 2.5", " 4") + "constraint 9 = *C C"
    )
    best = language.derive("abba" * 40, 3)
    scored = language.derive([("abba" * 40, output) for output in best["output"]], score=True)
    assert best["logprob"] == pytest.approx(scored["logprob"])
    with raises_code("limit-exceeded", "200"):
        language.derive("ab" * 101)


def test_result_does_not_depend_on_the_other_inputs():
    language = phonlang.loads(DEVOICING)
    inputs = [a + b + c for a in "pda" for b in "bta" for c in ("", "d", "ad")]
    together = language.derive(inputs, 4)
    assert together["output"] == [o for one in inputs for o in language.derive(one, 4)["output"]]


def test_pair_count_with_an_ambiguous_thousands_separator_is_rejected(tmp_path):
    (tmp_path / "pairs.csv").write_text("input;output;count\nad;at;1.200\nad;ad;3\n")
    language = phonlang.loads("features ipa { a t d }\nfaithfulness Ident = d -> t")
    with raises_code("ambiguous-number", "1200", "pairs.csv:2"):
        phonlang.fit(language, tmp_path / "pairs.csv")


def test_homographic_outputs_remain_distinct(tmp_path):
    spec = tmp_path / "spelled.phon"
    spec.write_text(
        "features ipa { k t d a }\nspelling { k -> c, d -> t / _ # }\n"
        "constraint 2 = *d #\nfaithfulness 1 = d -> t\nfaithfulness 3 = d -> ∅\n",
        encoding="utf-8",
    )
    language = phonlang.load(spec)
    best = language.derive("/kad/", n=3)
    assert best["output"] == ["[k a t]", "[k a d]", "ca"]
    rescored = language.derive([("/kad/", output) for output in best["output"]], score=True)
    assert rescored["probability"] == pytest.approx(best["probability"])
    # As a spelling, `tat` would first be read with a final d.
    assert language.derive(["/tat/", "/ta+t/", "ca"], n=3)["output"] == ["[t a t]", "[t a t]", "ca"]


def test_derivations_keep_the_index_of_a_data_frame():
    language = phonlang.loads(DEVOICING)
    frame = pd.DataFrame({"input": ["bad", "ba"], "output": ["bat", "ba"]}, index=[7, 3])
    assert list(language.derive(frame[["input"]], n=2).to_pandas().index) == [7, 7, 3, 3]
    assert list(language.derive(frame, score=True).to_pandas().index) == [7, 3]


@pytest.mark.parametrize("text", ["UR\nbad\n", "UR,gloss\nbad,bath\n"])
def test_heading_ur_needs_no_column_of_outputs(tmp_path, text):
    (tmp_path / "inputs.csv").write_text(text, "utf-8")
    assert phonlang.load("final_devoicing").derive(tmp_path / "inputs.csv")["output"] == ["b a t"]


def test_standalone_tableau_equals_that_of_python(phon):
    expected = phonlang.load("final_devoicing").derive("bad", tableau=True).latex(standalone=True)
    assert phon("derive", "final_devoicing", "bad", "--tableau", "--standalone").stdout == expected
