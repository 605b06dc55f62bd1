"""Alignment, morpheme boundaries and infixes against an enumeration that works on strings."""

import itertools
import random
from collections import Counter, defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from scipy.special import logsumexp

from phonlang.dsl.source import Source
from phonlang.grammar.alternations.faithfulness import UnderlyingForm
from phonlang.grammar.alternations.likelihood import PairSums
from phonlang.grammar.alternations.mapping import Alternations
from phonlang.grammar.distribution import Distribution
from phonlang.grammar.words import Words
from phonlang.specs.loading import compile_source

SEGMENTS, VOWELS = "tdai", "ai"
PRELUDE = """features { t [-syllabic -voice], d [-syllabic +voice], a [+syllabic], i [+syllabic] }
class C = [-syllabic]
class V = [+syllabic]
tier vowels = V
tier stops = C
syllables { onsets = C }
"""
CLASSES = {"C": "td", "V": VOWELS, "[]": SEGMENTS, "t": "t", "a": "a", "{a #}": "a#"}
TIERS = {"": SEGMENTS, "on vowels": VOWELS, "on stops": "td"}
RULES = {
    "deletion": "Max",
    "insertion": "Dep(i)",
    "metathesis": "Linearity",
    "coalescence": "V C -> d",
    "splitting": "d -> t i",
    "boundary": "t -> d / + _",
    "affix": "a -> i in affix",
}
SEEDS = range(40)


class Token(NamedTuple):
    segment: str
    morphemes: frozenset


class Slot(NamedTuple):
    """`prefix` has the marks before the slot."""

    prefix: str
    name: str
    index: str
    position: str
    kind: str


def is_kind(kind, morpheme, root):
    kinds = {"root": morpheme == root, "prefix": morpheme < root, "suffix": morpheme > root}
    return kinds.get(kind, morpheme != root)


def is_in_position(word, index, position):
    is_coda = (
        word[index] not in VOWELS
        and any(segment in VOWELS for segment in word[:index])
        and not word[index + 1 :].startswith(tuple(VOWELS))
    )
    positions = {"": True, "coda": is_coda, "onset": word[index] in "td" and not is_coda}
    return positions[position]


def list_boundaries(tokens):
    """Return the indices of the tokens that follow a boundary."""
    labelled = [index for index, token in enumerate(tokens) if token.morphemes]
    return {
        index
        for left, right in itertools.pairwise(labelled)
        if not tokens[left].morphemes & tokens[right].morphemes
        for index in (left + 1, right)
    }


class Pattern(NamedTuple):
    slots: list
    ends_at_boundary: bool
    tier: str

    def format_body(self):
        pieces = [
            f"{s.prefix} {s.name}{s.index}"
            + "".join(f" in {word}" for word in (s.position, s.kind) if word)
            for s in self.slots
        ]
        return f"{self.tier} = *{' '.join(pieces)}{' +' * self.ends_at_boundary}"

    def count_violations(self, tokens, morphemes, root):
        word = "".join(token.segment for token in tokens)
        tier = [-1, *(i for i, s in enumerate(word) if s in TIERS[self.tier]), len(word)]
        symbols = ["#", *(word[index] for index in tier[1:-1]), "#"]
        boundaries = list_boundaries(tokens)

        def has_boundary_before(rank):
            return 0 < rank < len(tier) and any(
                tier[rank - 1] < b <= tier[rank] for b in boundaries
            )

        def matches_slot(slot, rank, previous_rank):
            if symbols[rank] == "#":
                is_member = slot.name == "{a #}" and not (slot.index or slot.position or slot.kind)
            else:
                sources = tokens[tier[rank]].morphemes
                is_member = (
                    symbols[rank] in CLASSES[slot.name]
                    and is_in_position(word, tier[rank], slot.position)
                    and (not slot.kind or any(is_kind(slot.kind, m, root) for m in sources))
                )
            return (
                is_member
                and (previous_rank is None or "…" in slot.prefix or rank == previous_rank + 1)
                and (not slot.prefix.endswith("+") or has_boundary_before(rank))
                and (slot.prefix != "+ …" or has_boundary_before(previous_rank + 1))
            )

        end_ranks = set()
        for ranks in itertools.combinations(range(len(tier)), len(self.slots)):
            indexed = {symbols[rank] for s, rank in zip(self.slots, ranks, strict=True) if s.index}
            if (
                len(indexed) < 2
                and all(map(matches_slot, self.slots, ranks, (None, *ranks[:-1]), strict=True))
                and (not self.ends_at_boundary or has_boundary_before(ranks[-1] + 1))
            ):
                end_ranks.add(ranks[-1])
        return len(end_ranks)


class Alignment(NamedTuple):
    """`target` is a class, a kind of morpheme or `affix SEGMENTS`."""

    target: str
    position: str
    side: str
    tier: str

    def format_body(self):
        position = f" in {self.position}" if self.position else ""
        return f"{self.tier} = Align({self.target}{position}, {self.side})"

    def select_morphemes(self, morphemes, root):
        kind, _, segments = self.target.partition(" ")
        return [
            index
            for index, text in enumerate(morphemes)
            if self.target not in CLASSES and is_kind(kind, index, root) and segments in ("", text)
        ]

    def count_violations(self, tokens, morphemes, root):
        word = "".join(token.segment for token in tokens)
        spans = [
            [index for index, token in enumerate(tokens) if morpheme in token.morphemes]
            for morpheme in self.select_morphemes(morphemes, root)
        ] + [
            [index]
            for index, segment in enumerate(word)
            if segment in CLASSES.get(self.target, "")
            and is_in_position(word, index, self.position)
        ]
        return sum(
            segment in TIERS[self.tier]
            for span in filter(None, spans)
            for segment in (word[: span[0]] if self.side == "left" else word[span[-1] + 1 :])
        )


def is_allowed_order(order, root, movable):
    """Return whether `order`, the morpheme index of each segment, follows the manual."""
    for affix in set(order) - {root}:
        indices = [index for index, morpheme in enumerate(order) if morpheme == affix]
        outer = {m for m in order if (m > affix if affix > root else m < affix)}
        if set(order[indices[0] : indices[-1]]) - {affix} - (outer & movable):
            return False
        beyond = order[indices[0] :] if affix > root else order[: indices[-1]]
        if affix not in movable and set(beyond) - {affix} - outer:
            return False
    return True


def generate_derivations(tokens, root, rules, start=0):
    """Yield (output tokens, names of the applied rules) for the input from `start`."""
    gaps = [([], [])] + [([Token("i", frozenset())], ["insertion"])] * ("insertion" in rules)
    if start == len(tokens):
        yield from gaps
        return
    first, *rest = tokens[start : start + 2]
    edits = [("", 1, [first]), ("deletion", 1, [])]
    if first.segment == "d":
        edits.append(("splitting", 1, [first._replace(segment=segment) for segment in "ti"]))
    if first.segment == "t" and start in list_boundaries(tokens):
        edits.append(("boundary", 1, [first._replace(segment="d")]))
    if first.segment == "a" and root not in first.morphemes:
        edits.append(("affix", 1, [first._replace(segment="i")]))
    for second in rest:
        if first.segment != second.segment:
            edits.append(("metathesis", 2, [second, first]))
        if first.segment in VOWELS and second.segment not in VOWELS:
            fused = Token("d", first.morphemes | second.morphemes)
            edits.append(("coalescence", 2, [second if second.segment == "d" else fused]))
    for name, width, output in edits:
        if name in ("", *rules):
            for tail, names in generate_derivations(tokens, root, rules, start + width):
                for inserted, inserted_names in gaps:
                    yield inserted + output + tail, [*inserted_names, name, *names]


def generate_pattern(generator):
    slots = []
    for index in range(generator.randint(1, 3)):
        prefixes = ["", "", "+", "+", "…", "… +", "+ …"] if index else ["", "", "+"]
        slots.append(
            Slot(
                prefix=generator.choice(prefixes),
                name=generator.choice([*CLASSES, "[]", "[]", "C"]),
                index=generator.choice(["", "", "", "$1"]),
                position=generator.choice(["", "", "", "", "coda", "onset"]),
                kind=generator.choice(["", "", "", "", "", "root", "affix", "suffix"]),
            )
        )
    slots = [slot._replace(index="") if "#" in slot.name else slot for slot in slots]
    is_marked = any("+" in slot.prefix or slot.kind for slot in slots)
    ends_at_boundary = not is_marked or generator.random() < 0.15
    return Pattern(slots, ends_at_boundary, generator.choice(["", "", *TIERS]))


def generate_alignment(generator, targets):
    target = generator.choice(targets)
    position = generator.choice(["", "coda", "onset"]) if target in ("C", "t") else ""
    return Alignment(
        target, position, generator.choice(["left", "right"]), generator.choice(["", *TIERS])
    )


def compile_grammar(lines):
    return compile_source(Source("random.phon", PRELUDE + "\n".join(lines))).grammar


def encode_word(text):
    return tuple(map(SEGMENTS.index, text))


@cache
def build_case(seed):
    """Return a model, an input, and its candidates as (output, violations, boundary indices)."""
    generator = random.Random(seed)
    rules = generator.sample(sorted(RULES), generator.randint(1, 3))
    lengths = generator.choice([(2, 2), (1, 3), (1, 2, 1), (2, 1, 1), (1, 1, 2), (3,)])
    if "insertion" not in rules and seed % 2:
        lengths = generator.choice([(2, 2, 1), (1, 2, 2), (1, 1, 1, 2), (2, 3)])
    morphemes = ["".join(generator.choices(SEGMENTS, k=length)) for length in lengths]
    root = generator.randrange(len(morphemes))
    targets = ["root", "affix", "prefix", "suffix", f"affix {generator.choice(morphemes)}"]
    surface = [generate_alignment(generator, ["C", "a", "t"])] * (seed % 3 == 0)
    alignments = [generate_alignment(generator, targets) for _ in range(generator.randint(0, 3))]
    structural = [*alignments, generate_pattern(generator), generate_pattern(generator)]
    weights = iter(generator.choices([0.3, 0.7, 1.1, 2, -0.4], k=20))
    grammar = compile_grammar(
        [f"constraint {next(weights)} {c.format_body()}" for c in surface + structural]
        + [f"faithfulness {next(weights)} = {RULES[name]}" for name in rules]
    )
    movable = {m for c in alignments for m in c.select_morphemes(morphemes, root)} - {root}
    labels = [index for index, text in enumerate(morphemes) for _ in text]
    candidates = []
    for order in sorted(set(itertools.permutations(labels))):
        if not is_allowed_order(order, root, movable):
            continue
        remaining = [iter(text) for text in morphemes]
        tokens = [Token(next(remaining[m]), frozenset([m])) for m in order]
        for output, names in generate_derivations(tokens, root, rules):
            if output:
                counts = [c.count_violations(output, morphemes, root) for c in surface + structural]
                counts[len(surface) : len(surface)] = map(names.count, rules)
                word = encode_word(token.segment for token in output)
                candidates.append((word, tuple(counts), tuple(sorted(list_boundaries(output)))))
    boundaries = tuple(itertools.accumulate(lengths[:-1]))
    form = UnderlyingForm(encode_word("".join(morphemes)), boundaries, root)
    return Alternations(grammar), form, candidates


def describe_analysis(analysis):
    return analysis.output, analysis.violations, tuple(index for index, _ in analysis.structure)


@pytest.mark.parametrize("seed", SEEDS)
def test_candidates_and_their_violations(seed):
    model, form, candidates = build_case(seed)
    assert model.count_candidates([form]) == [len(candidates)]
    if len(candidates) < 5_000:
        analyses = model.list_candidates([form])[0]
        assert Counter(map(describe_analysis, analyses)) == Counter(candidates)


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_probabilities_and_expected_violations(seed):
    model, form, candidates = build_case(seed)
    violations = np.array([counts for _, counts, _ in candidates])
    harmonies = -violations @ model.weights
    probabilities = np.exp(harmonies - logsumexp(harmonies))
    by_output = defaultdict(float)
    for (output, _, _), probability in zip(candidates, probabilities, strict=True):
        by_output[output] += probability
    best = model.find_best_outputs([form], 3)[0]
    assert [np.exp(logprob) for _, logprob in best] == pytest.approx(
        sorted(by_output.values(), reverse=True)[:3]
    )
    output = candidates[seed % len(candidates)][0]
    sums = PairSums(model, [form], Words.from_sequences([output]), np.ones(1))
    log_likelihood, observed, expected = sums.evaluate(model.weights)
    shares = probabilities * [word == output for word, _, _ in candidates] / by_output[output]
    assert log_likelihood == pytest.approx(np.log(by_output[output]))
    assert observed == pytest.approx(shares @ violations, abs=1e-8)
    assert expected == pytest.approx(probabilities @ violations, abs=1e-8)


@pytest.mark.parametrize("seed", SEEDS[1::2])
def test_ranking_winners(seed):
    model, form, candidates = build_case(seed)
    order = random.Random(seed).sample(range(len(model.constraints)), len(model.constraints))
    model.strata = [[index] for index in order]
    best = min((counts for _, counts, _ in candidates), key=lambda v: [v[k] for k in order])
    winners = set(map(describe_analysis, model.find_ranking_winners([form], 100_000)[0]))
    assert winners == {candidate for candidate in candidates if candidate[1] == best}


@pytest.mark.parametrize("seed", range(10))
def test_surface_alignment_gives_exact_probabilities_and_counts(seed):
    generator = random.Random(seed)
    alignments = [generate_alignment(generator, ["C", "a", "t", "V"]) for _ in range(2)]
    grammar = compile_grammar(
        ["length { 4 = 1 }"]
        + [f"constraint {generator.uniform(-1, 1)} {c.format_body()}" for c in alignments]
    )

    def count_violations(text):
        tokens = [Token(segment, frozenset()) for segment in text]
        return [alignment.count_violations(tokens, [], 0) for alignment in alignments]

    texts = list(itertools.product(SEGMENTS, repeat=4))
    words = Words.from_sequences(map(encode_word, texts))
    violations = np.array([count_violations(text) for text in texts])
    harmonies = -violations @ grammar.weights
    probabilities = np.exp(harmonies - logsumexp(harmonies))
    distribution = Distribution(grammar)
    assert np.exp(distribution.compute_log_probabilities(words)) == pytest.approx(probabilities)
    assert distribution.compute_expected_violations() == pytest.approx(probabilities @ violations)
    samples = distribution.sample(20_000, np.random.default_rng(seed))
    assert grammar.matchers.count_violations(samples).mean(axis=0) == pytest.approx(
        probabilities @ violations, abs=0.06
    )
    for text in [texts[seed], generator.choices(SEGMENTS, k=100), "t" * 100, "a" * 100]:
        word = encode_word(text)
        counts = grammar.matchers.count_violations(Words.from_sequences([word]))[0]
        located = Counter(index for index, _ in grammar.matchers.locate_violations(word))
        assert counts.tolist() == [located[0], located[1]] == count_violations(text)


def test_positions_of_an_infix_share_their_nodes():
    text = PRELUDE + "constraint 1 = Align(affix, left)\nfaithfulness 1 = Max\n"
    model = Alternations(compile_source(Source("infix.phon", text)).grammar)
    short_count, long_count = (
        model.graph_builder.build_graphs(
            [UnderlyingForm((1,) + (0, 2) * repeats, boundaries=(1,), root=1)]
        ).final_nodes[0]
        for repeats in (5, 20)
    )
    assert long_count <= 4 * short_count
