"""Multistart optimization, for a log-likelihood that can have several local maxima."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from math import ceil

import numpy as np
from attrs import evolve

from phonlang.grammar.arrays import Bools, Floats
from phonlang.grammar.errors import GrammarError
from phonlang.grammar.loglinear.fitting import Maximum, Search, WeightSpace, maximize_likelihood
from phonlang.grammar.loglinear.likelihood import LogLikelihood

# If 5% of random starts lead to the global maximum, 60 starts find it with probability 0.95.
DEFAULT_START_COUNT = 60
_MAX_START_WEIGHT = 5.0
# Objectives that differ by less than this many nats count as the same maximum.
OBJECTIVE_TOLERANCE = 1e-3
# Weights that differ by less than this, in log odds, count as the same maximum.
_MIN_DISTANCE = 0.1
_MAX_MAXIMA = 10


def search_maximum(
    likelihood: LogLikelihood,
    space: WeightSpace,
    start_count: int | None = None,
    seed: int = 0,
    *,
    first_starts: Sequence[Floats] = (),
    information: Floats | None = None,
) -> Maximum:
    """Return the best of the local maxima from `start_count` starts, with its `search` set.

    The starts are `first_starts`, or else the likelihood's origin, and then random ones.
    `information` approximates that at the first. The search stops early at the likelihood's
    `upper_bound`. A concave likelihood is fitted once, and its `search` is None. Raise
    `GrammarError` if no start converges.
    """
    first_starts = first_starts or [likelihood.origin]
    if likelihood.is_concave:
        return maximize_likelihood(likelihood, space, first_starts[0], information)
    start_count = start_count or DEFAULT_START_COUNT
    starts = islice(chain(first_starts, _generate_starts(likelihood, space, seed)), start_count)
    fits: list[Maximum] = []
    is_global = False
    for number, start in enumerate(starts, 1):
        try:
            fit = maximize_likelihood(
                likelihood, space, start, information if number == 1 else None
            )
        except GrammarError as error:
            if error.code != "no-convergence" or (number == start_count and not fits):
                raise
            continue
        fits.append(fit)
        if is_global := fit.objective > likelihood.upper_bound - 1e-6:
            break
    # The earliest of the best fits is reported, so that rounding error does not choose among them.
    best_objective = max(fit.objective for fit in fits)
    best = next(fit for fit in fits if fit.objective > best_objective - 1e-6)
    search = Search(
        max_start_count=start_count,
        seed=seed,
        start_count=number,
        best_count=sum(fit.objective > best_objective - OBJECTIVE_TOLERANCE for fit in fits),
        is_global=is_global,
        other_maxima=_select_other_maxima(best, fits),
    )
    return evolve(best, search=search)


def search_restricted_maximum(estimate: Maximum, index: int, value: float) -> Maximum:
    """Refit with the weight at `index` fixed at `value`, with restarts if `estimate` needs them.

    The starts are the known maxima, and a quarter as many random ones as `estimate` was allowed.
    """
    search = estimate.search
    if search is None or not estimate.needs_restarts or estimate.weights[index] == value:
        return estimate.refit_with_fixed_weight(index, value)
    known_weights = [fit.weights for fit in (estimate, *search.other_maxima)]
    return search_maximum(
        estimate.likelihood,
        estimate.space.fix_weights(index, value),
        len(known_weights) + ceil(search.max_start_count / 4),
        search.seed,
        first_starts=known_weights,
    )


def get_differing_mask(estimate: Maximum, other: Maximum) -> Bools:
    """Return the mask of the identifiable weights on which two maxima differ."""
    distances = np.abs(estimate.weights - other.weights) * estimate.likelihood.scales
    return np.asarray((distances > _MIN_DISTANCE) & ~estimate.confounded_mask)


def _select_other_maxima(best: Maximum, fits: Sequence[Maximum]) -> list[Maximum]:
    """Return the best `fits` that differ from `best` and from each other."""
    maxima = [best]
    for fit in sorted(fits, key=lambda fit: -fit.objective):
        if len(maxima) < _MAX_MAXIMA and all(
            fit is not other and get_differing_mask(other, fit).any() for other in maxima
        ):
            maxima.append(fit)
    return maxima[1:]


def _generate_starts(likelihood: LogLikelihood, space: WeightSpace, seed: int) -> Iterator[Floats]:
    """Yield weights that are far enough apart to prefer different structures."""
    random = np.random.default_rng(seed)
    lower = np.where(space.lower < 0, -_MAX_START_WEIGHT, 0)
    while True:
        yield random.uniform(lower, _MAX_START_WEIGHT, likelihood.size)
