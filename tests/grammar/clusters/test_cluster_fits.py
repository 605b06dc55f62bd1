"""All responses here are simulated. Set PHON_RUNS for more runs, and `-s` to see the rates."""

import math
import os

import numpy as np
import pandas
import pytest
from attrs import evolve
from cluster_specs import (
    CLUSTERS,
    EPENTHESIS,
    GRAMMAR,
    WEIGHT_NAMES,
    fit_clusters,
    load_cluster_spec,
    map_column,
    predict_with_weights,
)
from scipy import optimize, stats

import phonlang
from phonlang import clusters
from phonlang.grammar.clusters.model import EXPONENT_INDEX
from phonlang.grammar.loglinear.fitting import WeightSpace
from phonlang.grammar.loglinear.inference import compute_profile_interval, run_nested_test
from phonlang.grammar.loglinear.model import fit_logit, run_encompassing_test

RUNS = int(os.environ.get("PHON_RUNS", "200"))
TRUE_WEIGHTS = (-2.0, 0.8, 0.6, 0.4)


@pytest.fixture(scope="module")
def responses():
    return predict_with_weights(*TRUE_WEIGHTS).simulate(80, seed=1)


@pytest.fixture(scope="module")
def result(responses):
    return fit_clusters(EPENTHESIS, responses)


def test_posterior_matches_hand_calculation():
    grammar = """features { f [-syl -son], n [-syl +son], ə [+syl] }
        template = [] [] []
        constraint 2 = *# [-syl] [-syl]"""
    result = fit_clusters(
        """stimuli = fn, ff
        candidate epenthesis {
          rule = ∅ -> ə / [] _ []
          cue formants = [+son]
        }
        weights {
          epenthesis base = -1.5
          epenthesis formants = 0.5
        }""",
        grammar=grammar,
    )
    # Of the 27 words, 12 begin with two consonants. Three begin with fn, and one is fən.
    z = 15 + 12 * math.exp(-2)
    faithful, split = 3 * math.exp(-2) / z, 1 / z
    assert np.exp(result.candidates["log_prior"]) == pytest.approx([faithful, split] * 2)
    expected = [faithful / (faithful + math.exp(cues) * split) for cues in (-1.0, -1.5)]
    assert result.predictions["predicted"] == pytest.approx(expected)
    assert expected == pytest.approx([0.52463, 0.64534], abs=1e-5)


def fit_with_scipy(result, **bound_overrides):
    """Return the weights and log-likelihood of the same logistic regression, fitted by SciPy."""
    ranks = {s: rank for rank, group in enumerate(["pbfvm", "tdszn", "kg"]) for s in group}
    cues = [[1, ranks[a] < ranks[b], b in "mn", a in "vz" or b in "mn"] for a, b in CLUSTERS]
    x = np.column_stack([cues, np.diff(np.reshape(result.candidates["log_prior"], (-1, 2)))])
    error_counts = 80 - np.round(80 * np.array(result.predictions["human"]))
    bounds = [(None, 0), (0, None), (0, None), (0, None), (1, 1)]
    for key, limits in bound_overrides.items():
        bounds[["base", "order", "formants", "voiced", "exponent"].index(key)] = limits
    optimum = optimize.minimize(
        lambda w: 80 * np.logaddexp(0, x @ w).sum() - error_counts @ x @ w,
        np.zeros(5),
        method="SLSQP",
        jac=lambda w: x.T @ (80 / (1 + np.exp(-x @ w)) - error_counts),
        bounds=bounds,
        tol=1e-13,
    )
    return optimum.x, -optimum.fun


def test_weights_intervals_and_tests_match_scipy(result):
    weights, max_log_likelihood = fit_with_scipy(result)
    assert result.weights["estimate"] == pytest.approx(weights, abs=1e-4)
    full = result.models[0]
    assert (full["loglik"], full["aic"]) == pytest.approx(
        (max_log_likelihood, 8 - 2 * max_log_likelihood)
    )
    rates = result.predictions
    tau = stats.kendalltau(np.round(rates["predicted"], 9), rates["human"]).statistic
    assert full["tau"] == pytest.approx(tau)
    for limit in (result.weights[2]["low"], result.weights[2]["high"]):
        drop = max_log_likelihood - fit_with_scipy(result, formants=(limit, limit))[1]
        assert 2 * drop == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-3)
    statistic = 2 * (max_log_likelihood - fit_with_scipy(result, voiced=(0, 0))[1])
    test = result.tests[2]
    assert (test["null"], test["method"]) == ("no epenthesis voiced", "nested")
    assert test["statistic"] == pytest.approx(statistic, abs=1e-5)
    assert test["p"] == pytest.approx(stats.chi2.sf(statistic, 1) / 2, rel=1e-4)


def test_cue_with_a_negative_effect_is_estimated_at_its_bound():
    source = predict_with_weights(*TRUE_WEIGHTS).best
    probabilities = np.exp(
        source.model.compute_log_probabilities(np.array([-1.0, 0.8, 0.6, -1.0, 1.0]))
    )
    counts = np.round(80 * probabilities[:, 0])
    result = fit_clusters(
        EPENTHESIS, phonlang.Table({"cluster": CLUSTERS, "n": [80] * 24, "correct": counts})
    )
    assert result.weights["estimate"] == pytest.approx(fit_with_scipy(result)[0], abs=1e-4)
    voiced = result.weights[3]
    assert (voiced["estimate"], voiced["low"], voiced["status"]) == (0, 0, "on its bound")
    assert map_column(result.tests, "null", "p")["no epenthesis voiced"] == 1
    statistic = 2 * (fit_with_scipy(result)[1] - fit_with_scipy(result, order=(0, 0))[1])
    null_weights = fit_with_scipy(result, order=(0, 0))[0]
    full_weights = fit_with_scipy(result)[0]
    assert (abs(null_weights) < 1e-9).sum() == (abs(full_weights) < 1e-9).sum() + 2
    assert result.tests[0]["method"] == "nested, conditional"
    assert result.tests[0]["statistic"] == pytest.approx(statistic, rel=1e-3)
    # Dropping `order` also moves another weight to its bound, which adds a degree of freedom.
    assert result.tests[0]["p"] == pytest.approx(stats.chi2.sf(statistic, 2), rel=1e-3)


def test_dropping_the_prior_is_nested_only_if_the_exponent_is_fitted(result, responses):
    pair = result.tests[3:]
    assert (pair["null"], pair["method"]) == (["no prior", "full"], ["not nested"] * 2)
    assert pair["p"][0] < 1e-10 < 0.05 < pair["p"][1]
    assert "Models that are not nested" in result.table.notes[-2]
    fitted = fit_clusters(EPENTHESIS + "exponent = fitted", responses)
    assert fitted.tests[3:]["method"] == ["nested"]
    assert fitted.tests[3]["statistic"] == pytest.approx(pair[0]["statistic"])
    assert fitted.weights[-1]["low"] < 1 < fitted.weights[-1]["high"]


def test_prior_that_shifts_the_base_beyond_its_bound_is_tested():
    grammar = GRAMMAR[: GRAMMAR.index("constraint")] + "constraint 1 = *# C C"
    counts = phonlang.Table({"cluster": ["fk", "vd"], "n": [80, 80], "correct": [20, 20]})
    result = fit_clusters(
        "candidate split { rule = ∅ -> ə / C _ C }", counts, grammar + "\nconstraint 3 = *ə"
    )
    assert result.weights[0]["status"] == "on its bound"
    rate, test = result.predictions[0]["predicted"], result.tests[1]
    statistic = 2 * (40 * math.log(0.25 / rate) + 120 * math.log(0.75 / (1 - rate)))
    assert (test["null"], test["statistic"]) == ("full", pytest.approx(statistic))
    assert test["p"] == pytest.approx(stats.chi2.sf(statistic, 1) / 2, rel=1e-4)


def test_data_frame_gives_the_same_fit(result, responses):
    assert fit_clusters(EPENTHESIS, pandas.DataFrame(responses)).weights == result.weights


def test_notes_label_simulated_responses(result):
    assert "1,920 simulated responses to 24 clusters." in result.table.notes


def simulate_counts(model, weights, runs):
    """Return an iterator over `runs` simulated count tables with 80 responses per cluster."""
    random, posterior = (
        np.random.default_rng(7),
        np.exp(model.compute_log_probabilities(np.array(weights))),
    )
    return (random.multinomial(80, posterior).astype(float) for _ in range(runs))


def test_fit_recovers_the_weights_with_nominal_interval_coverage(result):
    model, runs = result.best.model, RUNS // 2
    fits = [fit_logit(model, counts) for counts in simulate_counts(model, [*TRUE_WEIGHTS, 1], runs)]
    estimates = np.array([fit.weights[:4] for fit in fits])
    limits = np.array(
        [
            [compute_profile_interval(fit.estimate, weight_index) for weight_index in range(4)]
            for fit in fits
        ]
    )
    covered = ((limits[..., 0] <= TRUE_WEIGHTS) & (limits[..., 1] >= TRUE_WEIGHTS)).mean(axis=0)
    print(
        WEIGHT_NAMES,
        "mean",
        estimates.mean(axis=0),
        "sd",
        estimates.std(axis=0),
        "covered",
        covered,
    )
    assert estimates.mean(axis=0) == pytest.approx(TRUE_WEIGHTS, abs=0.05)
    assert covered == pytest.approx([0.95] * 4, abs=3 * math.sqrt(0.05 * 0.95 / runs))


@pytest.mark.parametrize(
    ("case", "weights", "weight_index", "exponent"),
    [
        ("a cue", (-2, 0, 0.6, 0.4, 1), 1, 1),
        ("a cue, with another cue on its bound", (-2, 0.8, 0, 0, 1), 2, 1),
        ("a cue, with every other weight on its bound", (0, 0, 0, 0, 1), 3, 1),
        ("the prior, nested", (-1, 0.8, 0.6, 0.4, 0), 4, None),
        ("the prior, not nested, when it has no effect", (-1, 0.8, 0.6, 0.4, 0), 4, 0),
        ("the prior, not nested, when it has its effect", (*TRUE_WEIGHTS, 1), 4, 1),
    ],
)
def test_significance_tests_have_the_nominal_error_rate(
    result, case, weights, weight_index, exponent
):
    full = result.best.model
    if exponent is None:
        space = WeightSpace(np.append(full.space.lower[:-1], 0), np.array([0, *[np.inf] * 4]))
        full = evolve(full, space=space)
    rejection_count = 0
    for counts in simulate_counts(full, weights, RUNS):
        if "not nested" in case:
            spaces = (full.space.fix_weights(EXPONENT_INDEX, e) for e in (exponent, 1 - exponent))
            null, alternative = (fit_logit(evolve(full, space=space), counts) for space in spaces)
            test = run_encompassing_test(null, alternative, weight_index)
        else:
            test = run_nested_test(fit_logit(full, counts).estimate, weight_index)
        rejection_count += test.p < 0.05
    print(f"{case}: {rejection_count / RUNS:.4f} of {RUNS} runs")
    assert rejection_count / RUNS == pytest.approx(0.05, abs=3 * math.sqrt(0.05 * 0.95 / RUNS))


def test_held_out_cluster_is_excluded_from_training():
    table = phonlang.Table({"cluster": ["fk", "ft", "fp"], "n": [10] * 3, "correct": [9, 8, 6]})
    result = fit_clusters("exponent = 0\ncandidate split { rule = ∅ -> ə / C _ C }", table)
    rates = {correct: (23 - correct + 1) / 22 for correct in (9, 8, 6)}
    expected = sum(k * np.log(p) + (10 - k) * np.log(1 - p) for k, p in rates.items())
    assert result.models[0]["heldout"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("n", [80, 10**9])
def test_fit_is_stable_for_large_counts_and_weights(n):
    source = predict_with_weights(*TRUE_WEIGHTS).simulate(n, seed=2)
    reference, shifted = (
        fit_clusters(EPENTHESIS, source, f"{GRAMMAR}constraint {weight} = *# C C")
        for weight in (30, 1000)
    )
    assert shifted.predictions["predicted"] == pytest.approx(reference.predictions["predicted"])
    assert shifted.weights[0]["high"] == pytest.approx(reference.weights[0]["high"] - 970, abs=1e-3)
    assert shifted.tests["p"][:3] == pytest.approx(reference.tests["p"][:3], rel=1e-3)


def test_priors_are_compared_on_the_same_responses(responses, tmp_path):
    (tmp_path / "words.txt").write_text("\n".join(phonlang.loads(GRAMMAR).sample(1500, seed=1)))
    (tmp_path / "same.phon").write_text(GRAMMAR.replace("features {", "features { x [+new]"))
    spec = load_cluster_spec(
        f"""{EPENTHESIS}compare = gain 6, oe 6, bigram, attested, flat
        prior same from "{tmp_path / "same.phon"}" """,
        f'{GRAMMAR}lexicon from "{tmp_path / "words.txt"}"',
    )
    result = clusters.fit(spec, responses, jobs=1)
    scores = map_column(result.models, "model", "loglik")
    assert scores["flat"] == pytest.approx(scores["no prior"])
    assert scores["same"] == pytest.approx(scores["full"], abs=1)
    assert scores["full"] > max(scores[name] for name in ("gain 6", "oe 6", "bigram", "attested"))
    assert scores["attested"] >= scores["flat"]
    assert map_column(result.models, "model", "parameters")["attested"] == 5
    assert map_column(result.tests, "null", "p")["bigram"] < 0.001
    assert len(result.predictions) == 7 * 24
    assert clusters.fit(spec, responses, jobs=2).predictions == result.predictions
