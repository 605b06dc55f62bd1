"""The χ² distribution with integer degrees of freedom.

Importing `scipy.special` would take longer than a whole fit of small tableaux.
"""

from functools import cache
from math import erfc, exp, fsum, lgamma, log, sqrt


def compute_chi_squared_tail(statistic: float, df: int) -> float:
    """Return P(χ² > `statistic`), for a finite `statistic` above 0.

    This is the regularized gamma function Q(df / 2, x) at x = `statistic` / 2, by the recurrence
    Q(a + 1, x) = Q(a, x) + xᵃ exp(−x) / Γ(a + 1), from Q(0, x) = 0 or Q(½, x) = erfc(√x).
    """
    x = statistic / 2
    shapes = (lower_df / 2 for lower_df in range(df % 2, df, 2))
    terms = fsum(exp(shape * log(x) - x - lgamma(shape + 1)) for shape in shapes)
    return min(terms + (erfc(sqrt(x)) if df % 2 else 0.0), 1.0)


@cache
def compute_critical_value(df: int) -> float:
    """Return the 95th percentile of χ² with `df` degrees of freedom, by bisection."""
    low, high = float(df), 4.0 * df
    while low < (middle := (low + high) / 2) < high:
        if compute_chi_squared_tail(middle, df) > 0.05:
            low = middle
        else:
            high = middle
    return middle
