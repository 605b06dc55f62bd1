"""Noisy Harmonic Grammar and its gradual learner (Boersma & Pater 2008).

Each evaluation adds Gaussian noise to every weight, and the candidate with the lowest penalty wins.
If the winner differs from the observed form, the update is

    weights += plasticity · (winner's violations − observed form's violations)
"""

import numpy as np
from attrs import frozen

from phonlang.grammar.arrays import Floats
from phonlang.grammar.loglinear.choices import Choices

_BLOCK_SIZE = 5_000
_MAX_EVALUATIONS = 100_000
_MAX_CELLS = 200_000_000
# Scale of the random tie-breaking noise; too small to reorder unequal penalties.
_JITTER = 1e-9


@frozen
class NoisyHarmonicGrammar:
    """Learner parameters. `noise` is the standard deviation of the evaluation noise.

    The learning rate decays geometrically from `plasticity` to `plasticity` / 1000 over `trials`.
    Unless `negative` is true, a weight that is negative after adding noise counts as 0 in that
    evaluation. The stored means are not clipped, as in Praat's decision strategy LinearOT.
    """

    noise: float = 2.0
    plasticity: float = 1.0
    trials: int = 100_000
    negative: bool = False

    def clip_weights(self, weights: Floats) -> Floats:
        """Return `weights` as an evaluation uses them."""
        return weights if self.negative else np.maximum(weights, 0)

    def learn_weights(self, choices: Choices, random: np.random.Generator) -> Floats:
        """Return the learned weights as an evaluation without noise uses them."""
        return self.clip_weights(self.learn_means(choices, random))

    def learn_means(self, choices: Choices, random: np.random.Generator) -> Floats:
        """Return the mean of each noisy weight, which may be negative."""
        violations = choices.violations
        rows = choices.get_row_slices()
        weights = np.zeros(violations.shape[1])
        learning_rates = self.plasticity * np.logspace(0, -3, self.trials)
        observed_rows = random.choice(
            len(violations), self.trials, p=choices.counts / choices.counts.sum()
        )
        for start in range(0, self.trials, _BLOCK_SIZE):
            block_rows = observed_rows[start : start + _BLOCK_SIZE]
            noises = random.normal(0, self.noise, (len(block_rows), len(weights)))
            trials = zip(block_rows.tolist(), noises, learning_rates[start:].tolist(), strict=False)
            for row, noise, rate in trials:
                candidate_violations = violations[rows[choices.input_indices[row]]]
                penalties = candidate_violations @ self.clip_weights(weights + noise)
                winner = candidate_violations[
                    (penalties + _JITTER * random.random(len(candidate_violations))).argmin()
                ]
                weights += rate * (winner - violations[row])
        return weights

    def get_evaluation_count(self, choices: Choices) -> int:
        """Return the number of evaluations per input that `estimate_probabilities` runs."""
        return int(np.clip(_MAX_CELLS // 4 // len(choices.counts), 200, _MAX_EVALUATIONS))

    def estimate_probabilities(
        self, choices: Choices, weights: Floats, random: np.random.Generator
    ) -> Floats:
        """Estimate each candidate's probability by simulation. Ties split a win equally."""
        evaluation_count = self.get_evaluation_count(choices)
        wins = np.zeros(len(choices.counts))
        noisy_weights = self.clip_weights(
            random.normal(weights, self.noise, (evaluation_count, len(weights)))
        )
        for rows in choices.get_row_slices():
            for start in range(0, evaluation_count, _BLOCK_SIZE):
                penalties = choices.violations[rows] @ noisy_weights[start : start + _BLOCK_SIZE].T
                is_winner = penalties <= penalties.min(axis=0) + _JITTER
                wins[rows] += is_winner @ (1 / is_winner.sum(axis=0))
        return wins / evaluation_count
