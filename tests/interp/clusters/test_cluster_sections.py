import math

import pytest
from cluster_specs import (
    EPENTHESIS,
    GRAMMAR,
    STIMULI,
    fit_clusters,
    load_cluster_spec,
    map_column,
    predict_with_weights,
    write_table,
)
from diagnostic_codes import raises_code, warns_code
from matplotlib.figure import Figure

import phonlang
from phonlang import clusters
from phonlang.clusters.compiler import compile_section

SPLIT = "candidate split {\nrule = ∅ -> ə / C _ C\n}\n"
VOICED = "candidate split {\nrule = ∅ -> ə / C _ C\ncue voiced = [+voice]\n}\n"
FLAT = "exponent = 0\n"

pytestmark = pytest.mark.usefixtures("working_directory")


@pytest.mark.parametrize(
    ("frame", "rule", "stimulus", "forms"),
    [
        ("# _", "∅ -> ə / # C _ C", "zgta", "z ə g t a"),
        ("# _", "0 → V / # _", "zg", "ə z g, a z g"),
        ("# _", "∅ -> ə / C _ C", "stk", "s t ə k, s ə t k"),
        ("# _ V", "C -> ∅ / _ V", "zg", "z"),
        ("# _", "C -> ∅ / # _ C", "zg", "g"),
        ("# _", "[+cont] -> [-voice] / # _", "zv", "s v"),
        ("# _", "z -> s, g -> k", "zg", "s g, z k"),
        ("# _", "C$1 C$2 -> C$2 C$1", "zg", "g z"),
        ("# _", "∅ -> V$1 / C _ C V$1", "zga", "z a g a"),
        ("V _ #", "∅ -> ə / _ #", "kt", "k t ə"),
        ("V _ V", "[αvoice] -> ∅ / _ [-αvoice]", "kdb", "d b"),
    ],
)
def test_rule_gives_the_forms_of_its_candidate(frame, rule, stimulus, forms):
    settings = f"stimuli = {stimulus}\nframe = {frame}\ncandidate x {{ rule = {rule} }}"
    assert fit_clusters(settings + "\nweights { x base = 0 }").candidates[1]["forms"] == forms


def test_prior_of_a_candidate_is_the_sum_over_its_forms():
    result = fit_clusters("""stimuli = zg
        candidate both { rule = ∅ -> V / C _ C }
        candidate one { rule = ∅ -> ə / C _ C }
        weights {
          both base = 0
          one base = 0
        }""")
    assert result.predictions["group"] == ["faithful", "both", "one"]
    _, both, one = result.predictions["predicted"]
    assert both == pytest.approx(2 * one)


@pytest.mark.parametrize(
    ("cue", "expected_clusters"),
    [
        ("rising place", ["fn", "zg"]),
        ("falling place", ["sp"]),
        ("[αvoice][-αvoice]", ["fn"]),
        ("# s, [+son] V", ["fn", "sp"]),
        ("{V g}", ["zg"]),
    ],
)
def test_cue_is_a_pattern_or_a_direction_on_a_scale(cue, expected_clusters):
    result = fit_clusters(f"""stimuli = fn, zg, sp, vb
        frame = # _ V
        scale place = [place=lab], [place=cor], [place=dor]
        candidate x {{
          rule = ∅ -> ə / C _ C
          cue it = {cue}
        }}
        exponent = 0
        weights {{
          x base = 0
          x it = 1
        }}""")
    assert [
        row["condition"] for row in result.predictions if row["predicted"] < 0.4
    ] == expected_clusters


def test_cue_can_be_a_measured_column():
    measured = VOICED.replace("voiced = [+voice]", 'burst = column "burst ms"')
    result = fit_clusters(
        FLAT + measured, write_table("cluster|Burst_ms|n|correct/kt|10|100|80/kt|30|300|150")
    )
    assert result.weights[1]["estimate"] == pytest.approx(math.log(4) / 20)
    assert result.predictions["predicted"] == pytest.approx([0.575])
    assert result.predictions["human"] == [0.575]
    assert result.simulate(5, seed=0)["burst ms"] == [10, 30]


@pytest.mark.parametrize(
    "text",
    [
        "cluster|n|faithful|split/fk|4|3|1/zg|4|2|2",
        "Results/Cluster;Total;Correct/f k;4;3/z g;4;2",
        "form,correct,errors/fk,1,1/zg,2,2/f k,2,0",
        "cluster|n|split/fk|4|1/zg|4|2/vd|NA|",
        "cluster|n|accuracy/fk|4|75%/zg|4|0.5",
        "cluster;n;error rate/fk;4;0,25/zg;4;0,5",
        "cluster|response" + "/fk|correct" * 3 + "/fk|Split" + "/zg|split/zg|faithful" * 2,
        "cluster|response|n/fk|correct|3/fk|split|1/zg|split|2/zg|correct|2/zg|NA|5",
        "cluster|response|Freq/fk|correct|3/fk|split|1/zg|split|2/zg|correct|2/vd|split|0",
        "cluster|response|correct/fk|split|0"
        + "/fk|correct|1" * 3
        + "/zg|split|0/zg|correct|1" * 2,
        "cluster|n|correct/fk|1|0" + "/fk|1|1" * 3 + "/zg|1|0/zg|1|1" * 2,
    ],
)
def test_all_response_table_layouts_give_the_same_fit(text):
    result = fit_clusters(FLAT + VOICED, write_table(text))
    assert result.predictions["human"][:2] == [0.75, 0.5]
    assert result.predictions["predicted"][:2] == pytest.approx([0.75, 0.5])
    assert result.models[0]["loglik"] == pytest.approx(math.log(0.75**3 * 0.25 * 0.5**4))


@pytest.mark.parametrize(
    ("text", "code", "value", "line"),
    [
        ("cluster|n|correct/fk|9|3/zg|4|5", "counts-exceed-total", "`zg`", 3),
        ("cluster|n|correct|split/fk|9|5|5", "counts-exceed-total", "10", 2),
        ("cluster|n|correct/fk|9|1.5", "invalid-count", "`1.5`", 2),
        ("cluster|n|correct/fk|9|-1", "invalid-count", "`-1`", 2),
        ("cluster|n|correct/fk|9|", "expected-number", "", 2),
        ("cluster|n|accuracy/fk|9|55", "invalid-rate", "`55`", 2),
        ("cluster|accuracy/fk|0.5", "no-responses", "", 1),
        ("cluster|correct/fk|5", "missing-column", "`split`", 1),
        ("cluster|response/fk|splat", "unknown-candidate", "`split`", 2),
        ("cluster|n|correct/fk|9|3/|4|2", "empty-word", "", 3),
        ("cluster|n|correct/fk|9|3/za|4|2", "impossible-response", "`za`", 3),
        ("cluster|n|correct", "no-stimuli", "", 1),
    ],
)
def test_invalid_responses_report_the_code_and_line(text, code, value, line):
    with raises_code(code, value) as caught:
        fit_clusters(SPLIT, write_table(text))
    assert (caught.value.file[-13:], caught.value.line) == ("responses.tsv", line)


def test_frequency_column_used_as_a_cue_is_not_read_as_counts():
    measured = VOICED.replace("voiced = [+voice]", "f = column frequency")
    rows = "cluster|frequency|response" + "/kt|9|correct/kt|9|split/pt|2|split/pt|2|correct" * 2
    assert (
        "8 responses to 2 clusters." in fit_clusters(FLAT + measured, write_table(rows)).table.notes
    )


def test_data_frame_preserves_large_counts_and_missing_values():
    pandas = pytest.importorskip("pandas")
    correct = pandas.array([123456789012, None])
    frame = pandas.DataFrame({"cluster": ["fk", "zg"], "n": [123456789013.0, None]})
    result = fit_clusters(SPLIT, frame.assign(correct=correct))
    assert result.design.counts.tolist() == [[123456789012, 1], [0, 0]]
    with raises_code("duplicate-column", "`n`"):
        fit_clusters(SPLIT, frame[["cluster", "n", "n"]])
    with raises_code("invalid-source", "`int`"):
        fit_clusters(SPLIT, 3)


def test_unassigned_responses_produce_a_warning():
    with warns_code("unassigned-responses", "3 "):
        result = fit_clusters(SPLIT, write_table("cluster|n|correct|split/fk|7|3|1"))
    assert result.predictions["human"] == [0.75]


def test_constant_cue_is_an_error():
    with raises_code("constant-cue", "`split voiced`", " 1 "):
        fit_clusters(VOICED, write_table("cluster|n|correct/zg|9|3/vd|9|4/fk||"))


@pytest.mark.parametrize(
    ("rows", "values", "estimates"),
    [
        (
            "fk|9|5/zg|9|0",
            ["`split voiced`", "faithful", "zg"],
            [None, math.inf],
        ),
        (
            "fk|9|9/zg|9|4",
            ["`split base`", "`split voiced`", "fk"],
            [-math.inf, math.inf],
        ),
        ("fk|9|9/zg|9|9", ["`split base`", "fk", "zg"], [-math.inf]),
    ],
)
def test_separation_produces_a_warning_and_infinite_weights(rows, values, estimates):
    with warns_code("separated-responses", *values):
        result = fit_clusters(FLAT + VOICED, write_table("cluster|n|correct/" + rows))
    for row, estimate in zip(result.weights, estimates, strict=False):
        assert (row["status"] == "separated") == (estimate is not None)
        assert estimate in (None, row["estimate"])
    assert result.predictions["predicted"] == pytest.approx(result.predictions["human"])
    assert all(0 <= p <= 1 for p in result.tests["p"])


def test_near_certain_prior_is_not_reported_as_separation(recwarn):
    grammar = GRAMMAR + "constraint 40 = *# s ə"
    result = fit_clusters(VOICED, write_table("cluster|n|correct/fk|9|7/zg|9|4/st|9|9"), grammar)
    assert (result.weights["status"][:2], list(recwarn)) == (["fitted", "fitted"], [])


def test_unidentifiable_exponent_produces_a_warning():
    grammar = GRAMMAR[: GRAMMAR.index("constraint")] + "constraint 5 = *# C C"
    with warns_code("undetermined-weight", "`split base`", "`exponent`"):
        result = fit_clusters(
            SPLIT + "exponent = fitted", write_table("cluster|n|correct/fk|9|7/zg|9|5"), grammar
        )
    assert result.predictions["predicted"] == pytest.approx([2 / 3] * 2)
    assert (result.weights[1]["low"], result.weights[1]["high"]) == (0, math.inf)
    assert result.models[0]["parameters"] == 1


def test_response_violating_a_hard_constraint_is_an_error():
    with raises_code("impossible-response", "`fk`", "faithful"):
        fit_clusters(
            SPLIT, write_table("cluster|n|correct/fk|9|7"), GRAMMAR + "constraint hard = *# C C"
        )


@pytest.mark.parametrize(
    ("settings", "code", "value"),
    [
        (STIMULI, "no-candidates", ""),
        (SPLIT, "no-stimuli", ""),
        (STIMULI + SPLIT, "missing-weight", "`split base`"),
        (STIMULI + SPLIT + "exponnent = 1", "unknown-setting", "`exponent`"),
        (STIMULI + SPLIT + SPLIT, "duplicate-setting", "`candidate split`"),
        (STIMULI + "candidate { rule = z -> s }", "invalid-setting", "`candidate NAME { … }`"),
        (STIMULI + "candidate n { rule = z -> s }", "reserved-name", "`n`"),
        (STIMULI + "candidate x { cue a = z }", "invalid-rule", "`x`"),
        (STIMULI + "candidate x { rule = z s }", "invalid-rule", ""),
        (STIMULI + "candidate x { rule = z -> s / # }", "invalid-context", ""),
        (STIMULI + "candidate x { rule = ∅ -> ə }", "invalid-context", ""),
        (STIMULI + "candidate x { rule = z -> # }", "invalid-rule", ""),
        (STIMULI + "candidate x { rule = z -> C$1 }", "invalid-rule", ""),
        (STIMULI + "candidate x { rule = (z) -> s }", "misplaced-part", ""),
        (STIMULI + "candidate x { rule = m -> [-voice] }", "ineffective-rule", "`x`"),
        (STIMULI + "candidate x { rule = C -> ∅ / C _ }", "ambiguous-frame", "# _ V"),
        (STIMULI + SPLIT + "frame = # V", "invalid-frame", "`_`"),
        (STIMULI + SPLIT + "frame = V # _", "invalid-frame", "`#`"),
        (STIMULI + SPLIT + "scale s = f v", "invalid-scale", ""),
        (STIMULI + VOICED.replace("[+voice]", "rising place"), "unknown-scale", "`place`"),
        (STIMULI + VOICED.replace("[+voice]", "column ms"), "missing-column", ""),
        (STIMULI + SPLIT + "weights { split base = 1 }", "invalid-weight", "`split base`"),
        (STIMULI + SPLIT + "weights { split bass = -1 }", "unknown-weight", "`split base`"),
        (STIMULI + SPLIT + "exponent = -1", "invalid-weight", "`exponent`"),
        (STIMULI + SPLIT + "exponent = free", "expected-number", "exponent = fitted"),
        (STIMULI + SPLIT + "weights { split base = 0 }\ncompare = flat", "no-responses", ""),
        (STIMULI + VOICED + "errors by type { all 0.4 = C }", "invalid-cluster-types", "2"),
        (STIMULI + SPLIT + "errors by type { all 40 = C }", "invalid-rate", ""),
        (STIMULI + SPLIT + "errors by type { all 0.4 = V }", "invalid-cluster-types", "`all`"),
        (STIMULI + SPLIT + "errors by type { }", "invalid-setting", ""),
        ("model from english_onsets", "no-cluster-model", "`english_onsets`"),
    ],
)
def test_invalid_section_fails_at_compile_time(settings, code, value):
    spec = load_cluster_spec(settings).spec
    with raises_code(code, value) as caught:
        compile_section(spec, spec.list_sections("clusters")[0])
    assert caught.value.line > GRAMMAR.count("\n")


def test_imported_model_is_refitted_with_overridden_settings(phon, tmp_path):
    weights_block = "weights {\nepenthesis base = -9\n}\n"
    (tmp_path / "a.phon").write_text(
        f"{GRAMMAR}clusters {{\n{STIMULI}{EPENTHESIS}{weights_block}}}", "utf-8"
    )
    predict_with_weights(-2, 0.8, 0.6, 0.4).simulate(80, seed=1).save(tmp_path / "counts.csv")
    lines = ['model from "a.phon"', 'stimuli from "counts.csv"', "exponent = fitted"]
    (tmp_path / "b.phon").write_text('import "a.phon"\nclusters {\n' + "\n".join(lines) + "\n}")
    result = clusters.fit(tmp_path / "b.phon")
    assert result.weights == fit_clusters(EPENTHESIS + lines[2], tmp_path / "counts.csv").weights
    assert "1,920 simulated responses" in phon("run", "b.phon").stdout


def test_plot_draws_predicted_against_observed_on_the_supplied_axes():
    result = fit_clusters(EPENTHESIS, predict_with_weights(-2, 0.8, 0.6, 0.4).simulate(80, seed=1))
    ax = Figure().add_subplot()
    assert clusters.plot(result, ax) is ax
    rates = (
        map_column(result.predictions, "condition", "predicted").values(),
        result.predictions["human"],
    )
    assert ax.collections[0].get_offsets().tolist() == list(map(list, zip(*rates, strict=True)))
    assert ax.get_ylabel() == "simulated rate of correct productions"
    assert not any(label.get_parse_math() for label in ax.texts)


SPELLED = GRAMMAR + "spelling { z -> s, s -> c }\n"
WEIGHTED_SPLIT = SPLIT + "weights { split base = -1 }\n"


def test_table_is_read_in_the_spelling_and_an_inline_stimulus_as_segments():
    from_table = fit_clusters(SPLIT, write_table("cluster|n|correct/sg|9|3/cp|9|8"), SPELLED)
    from_segments = fit_clusters(SPLIT, write_table("cluster|n|correct/zg|9|3/sp|9|8"))
    assert from_table.predictions["predicted"] == from_segments.predictions["predicted"]
    assert from_table.candidates["forms"] == ["sg", "səg", "cp", "cəp"]
    inline = fit_clusters(WEIGHTED_SPLIT + "stimuli = sp", grammar=SPELLED)
    assert inline.candidates["log_prior"] == from_table.candidates["log_prior"][2:]


@pytest.mark.parametrize(
    ("declaration", "expected"),
    [
        ("", ["səg", "zg"]),
        ("spelling { z -> s, s -> c }", ["cəg", "sg"]),
        ("spelling { z -> s }", ["[s ə g]", "[z g]"]),
        ("notation x-sampa", ["s @ g", "z g"]),
    ],
)
def test_simulated_responses_read_back_as_the_same_clusters(declaration, expected):
    grammar = GRAMMAR + declaration
    result = fit_clusters(WEIGHTED_SPLIT + "stimuli = səg, zg", grammar=grammar)
    simulated = result.simulate(50, seed=1)
    assert simulated["cluster"] == expected
    assert (
        fit_clusters(SPLIT, simulated, grammar).design.candidate_forms
        == result.design.candidate_forms
    )


def test_response_table_with_several_languages_is_rejected():
    with raises_code("pooled-languages", "Farsi", "Hindi"):
        fit_clusters(SPLIT, write_table("language|cluster|n|correct/Farsi|fk|9|3/Hindi|fk|9|5"))


def test_unused_count_column_produces_a_warning():
    with warns_code("count-column", "`reps`"):
        result = fit_clusters(SPLIT, write_table("cluster|response|reps/fk|correct|8/fk|split|2"))
    assert result.predictions["human"] == [0.5]


def test_one_of_several_sections_is_selected_by_name():
    sections = [
        f"clusters {name} {{\n{WEIGHTED_SPLIT}stimuli = {name}\n}}\n" for name in ("fk", "zg")
    ]
    spec = phonlang.loads(GRAMMAR + "".join(sections))
    assert clusters.fit(spec, name="zg").predictions["condition"] == ["zg"]
    with raises_code("ambiguous-section", "fk, zg"):
        clusters.fit(spec)
    with raises_code("unknown-cluster-model", "`vd`"):
        clusters.fit(spec, name="vd")
