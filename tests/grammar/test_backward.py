from itertools import islice, product

import numpy as np
import pytest
from scipy.special import logsumexp

from phonlang.grammar.automata.automaton import Automaton
from phonlang.grammar.automata.backward import ScaledTable
from phonlang.grammar.automata.machine import Machine
from phonlang.grammar.automata.mixture import iterate_suffix_tables
from phonlang.grammar.words import Words

SEGMENT_COUNT = 2
MAX_LENGTH = 9


def generate_machines(random, max_cost):
    machines = []
    for state_count in (4, 3):
        shape = state_count, SEGMENT_COUNT + 1
        costs = random.uniform(-max_cost, max_cost, shape)
        costs[random.random(shape) < 0.1] = np.inf
        machines.append(Machine(random.integers(state_count, size=shape), costs))
    return machines


def enumerate_log_weights(machines, length):
    words = Words.from_sequences(product(range(SEGMENT_COUNT), repeat=length))
    return -sum(machine.compute_costs(words) for machine in machines)


@pytest.mark.parametrize("max_cost", [1, 40, 100, 2000])
@pytest.mark.parametrize("seed", range(10))
def test_suffix_tables_equal_enumeration_for_any_magnitude_of_costs(seed, max_cost):
    random = np.random.default_rng(seed)
    machines = generate_machines(random, max_cost)
    automaton = Automaton(machines)
    by_length = [enumerate_log_weights(machines, n) for n in range(1, MAX_LENGTH + 1)]
    log_z = [table[0] for table in islice(automaton.backward(), 1, MAX_LENGTH + 1)]
    assert log_z == pytest.approx([logsumexp(weights) for weights in by_length], abs=1e-9)

    scales = np.append(-np.inf, random.uniform(-3 * max_cost, 3 * max_cost, MAX_LENGTH))
    scaled = np.concatenate([weights + scales[n] for n, weights in enumerate(by_length, 1)])
    *_, totals = iterate_suffix_tables(automaton, scales)
    *_, maxima = iterate_suffix_tables(automaton, scales, best_only=True)
    assert (totals[0], maxima[0]) == pytest.approx((logsumexp(scaled), scaled.max()), abs=1e-9)


def test_state_whose_weight_would_underflow_keeps_its_exact_log_weight():
    # Both states loop. From the start state, each segment costs 50 more than from the other.
    costs = np.array([[50.0, np.inf, 0], [0, np.inf, 0]])
    automaton = Automaton([Machine(np.array([[0, 0, 0], [1, 1, 1]]), costs)])
    tables = list(islice(automaton.backward(), 41))
    assert isinstance(tables[1], ScaledTable)
    assert [table[0] for table in tables] == pytest.approx(-50 * np.arange(41))
