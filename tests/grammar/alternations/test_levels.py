"""Derivations through levels, against an enumeration of every alignment at every level."""

import itertools
import math
import random
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from random_grammars import SLOTS, count_violations
from random_mappings import CONSONANTS, IDENTS, RULES, SEGMENTS, TOY_SPEC, list_edits
from scipy.stats import chi2

import phonlang
from phonlang.grammar.alternations.faithfulness import UnderlyingForm

# Rules that would give too many intermediate forms for the enumeration.
PROLIFIC_RULES = ("Dep(i t) / C _", "∅ -> a", "a -> i t i")
ROOT_RULE = "Max(C) in root"
NAMES = ["M0", "M1", "F0", "F1"]
SEEDS = range(18)

pytestmark = [
    pytest.mark.filterwarnings("ignore::phonlang.PhonWarning"),
    pytest.mark.usefixtures("working_directory"),
]


def generate_levels(seed):
    """Write a chain of specs. Return the last, each level's grammar and rules, and an input.

    The input is a list of (morpheme, level). Integer weights and shared strata give ties.
    """
    rng = random.Random(seed)
    levels = []
    level_count = 3 if seed % 3 == 0 else 2
    for index in range(level_count):
        lines = [TOY_SPEC, f'inputs from "level{index - 1}.phon"' if index else ""]
        for name in NAMES[:2]:
            pattern = " ".join(rng.choices([*SLOTS, "#"], k=rng.randint(1, 2)))
            lines.append(f"constraint {name} {rng.randint(1, 3)} = *{pattern}")
        choices = [rule for rule in [*RULES, *IDENTS] if rule not in PROLIFIC_RULES]
        rule_lists = [rng.sample(choices, 2), [rng.choice(["C -> ∅", "∅ -> a / + _", *choices])]]
        for name, rules in zip(NAMES[2:], rule_lists, strict=True):
            lines.append(f"faithfulness {name} {rng.randint(1, 2)} = {', '.join(rules)}")
        lines.append("ranking {} >> {}, {} >> {}".format(*rng.sample(NAMES, 4)))
        Path(f"level{index}.phon").write_text("\n".join(lines), "utf-8")
        language = phonlang.load(f"level{index}.phon")
        levels.append((language.grammar, rule_lists))
    morphemes = [("".join(rng.choices(SEGMENTS, k=2)), 0), (rng.choice(SEGMENTS), 0)]
    morphemes.append((rng.choice(SEGMENTS), rng.randrange(level_count)))
    return language, levels, morphemes


def list_alignments(level, form):
    """Return the (output, violations) of each candidate.

    A form is a tuple of (morpheme, segment), and the root is morpheme 0.
    """
    grammar, rule_lists = level
    owners, text = zip(*form, strict=True)
    boundaries = tuple(i for i in range(1, len(form)) if owners[i - 1] != owners[i])
    if 0 not in owners:
        boundaries = (0, *boundaries)
    general_rules = [[rule for rule in rules if rule != ROOT_RULE] for rules in rule_lists]
    edits = list_edits(general_rules, UnderlyingForm(tuple(map(SEGMENTS.index, text)), boundaries))
    for index, rules in enumerate(rule_lists):
        for i, (owner, segment) in enumerate(form):
            if ROOT_RULE in rules and owner == 0 and segment in CONSONANTS:
                edits[i, i + 1, ""].add(index)

    def assign_morphemes(start, end, new):
        old = form[start:end]
        if not old:
            return [(max(owners[max(start - 1, 0) : start + 1]), new)]
        if len(old) == len(new) == 2:
            return [*old[::-1]]
        unchanged = [owner for owner, segment in old if segment == new]
        return [(unchanged[0] if unchanged else min(owners[start:end]), s) for s in new]

    def generate_suffixes(position, may_insert):
        if position == len(text):
            yield [], []
        steps = [(end, new, ks) for (start, end, new), ks in edits.items() if start == position]
        if position < len(text):
            steps.append((position + 1, text[position], ()))
        for end, new, violated in steps:
            if end > position or may_insert:
                pairs = assign_morphemes(position, end, new)
                for rest, rest_violated in generate_suffixes(end, end > position):
                    yield pairs + rest, [*violated, *rest_violated]

    results = []
    for pairs, violated in generate_suffixes(0, True):
        if word := tuple(SEGMENTS.index(segment) for _, segment in pairs):
            counts = [count_violations(c, word, grammar.inventory) for c in grammar.constraints]
            numbers = sorted({0, *(owner for owner, _ in pairs)})
            output = tuple((numbers.index(owner), segment) for owner, segment in pairs)
            results.append((output, (*counts, violated.count(0), violated.count(1))))
    return results


def format_form(form):
    runs = itertools.groupby(form, lambda pair: pair[0])
    parts = [(owner, "".join(segment for _, segment in run)) for owner, run in runs]
    owners = [owner for owner, _ in parts]
    texts = [text for _, text in parts]
    if 0 not in owners:
        texts.insert(0, "∅")
    elif owners[0]:
        texts[owners.index(0)] = "√" + texts[owners.index(0)]
    return "+".join(texts)


def evaluate_level(level, form, theory):
    """Map each output to its probability, or each winner to 1."""
    grammar, candidates = level[0], list_alignments(level, form)
    weights = [constraint.weight for constraint in grammar.mapping_constraints]
    penalties = [math.sumprod(weights, violations) for _, violations in candidates]
    results = defaultdict(float)
    if theory == "maxent":
        z = sum(math.exp(-penalty) for penalty in penalties)
        for (output, _), penalty in zip(candidates, penalties, strict=True):
            results[output] += math.exp(-penalty) / z
        return results
    cost_lists = [penalties]
    if theory == "ot":
        orders = itertools.product(*map(itertools.permutations, grammar.ranking))
        cost_lists = [
            [[counts[NAMES.index(name)] for name in sum(order, ())] for _, counts in candidates]
            for order in orders
        ]
    return {
        output: 1
        for costs in cost_lists
        for best in [min(costs)]
        for (output, _), cost in zip(candidates, costs, strict=True)
        if cost == best
    }


def enumerate_derivations(levels, morphemes, theory):
    """Return each sequence of outputs, as `derive` writes it unspaced, with its probability."""
    derivations = {((),): 1.0}
    for index, level in enumerate(levels):
        affixes = tuple(
            (number, segment)
            for number, (text, level_index) in enumerate(morphemes)
            if level_index == index
            for segment in text
        )
        stems = {history[-1] for history in derivations}
        outcomes = {stem: evaluate_level(level, stem + affixes, theory) for stem in stems}
        derivations = {
            (*history, output): probability * conditional
            for history, probability in derivations.items()
            for output, conditional in outcomes[history[-1]].items()
        }
    results = defaultdict(float)
    for (_, *forms, output), probability in derivations.items():
        output_text = "".join(segment for _, segment in output)
        results[tuple(forms), output_text] += probability
    return [((*map(format_form, forms), output), p) for (forms, output), p in results.items()]


def format_input(morphemes):
    return "".join("+" * (level + 1) + text for text, level in morphemes)[1:]


def list_derivations(table):
    names = [name for name in table.columns if name.startswith("level")]
    return [tuple(row[name].replace(" ", "") for name in [*names, "output"]) for row in table]


@pytest.mark.parametrize("seed", SEEDS)
def test_winners_and_ties(seed):
    language, levels, morphemes = generate_levels(seed)
    for theory in ("ot", "hg"):
        actual = list_derivations(language.derive(format_input(morphemes), theory=theory))
        assert set(actual) == set(dict(enumerate_derivations(levels, morphemes, theory)))


@pytest.mark.parametrize("seed", SEEDS)
def test_probabilities_and_samples(seed):
    language, levels, morphemes = generate_levels(seed)
    text = format_input(morphemes)
    expected, totals = defaultdict(float), defaultdict(float)
    derivations = enumerate_derivations(levels, morphemes, "maxent")
    for derivation, probability in derivations:
        expected[derivation] += probability
        totals[derivation[-1]] += probability
    best = language.derive(text, 4)
    assert best["probability"] == pytest.approx(sorted(totals.values(), reverse=True)[:4])
    for derivation, probability in zip(list_derivations(best), best["probability"], strict=True):
        assert probability == pytest.approx(totals[derivation[-1]])
        maximum = max(p for other, p in derivations if other[-1] == derivation[-1])
        assert (derivation, pytest.approx(maximum)) in derivations
    outputs = [*totals][:8]
    scores = language.derive([(text, output) for output in outputs], score=True)
    assert scores["probability"] == pytest.approx([totals[output] for output in outputs])

    sample_count = 1_000
    counts = Counter(list_derivations(language.derive(text, sample_count, sample=True, seed=1)))
    assert counts.keys() <= expected.keys()
    cells = [(counts[d], p * sample_count) for d, p in expected.items() if p * sample_count > 5]
    cells.append(tuple(sample_count - sum(column) for column in zip(*cells, strict=True)))
    statistic = sum((observed - mean) ** 2 / max(mean, 1) for observed, mean in cells)
    assert chi2.sf(statistic, len(cells)) > 1e-4
