"""The closed form of the χ² distribution, against SciPy."""

import pytest
from scipy.special import chdtrc, chdtri

from phonlang.grammar.loglinear.chi_squared import compute_chi_squared_tail, compute_critical_value


@pytest.mark.parametrize("df", [1, 2, 3, 4, 7, 12, 101, 1000])
def test_tail_and_critical_value_match_scipy(df: int) -> None:
    for statistic in (1e-7, 0.3, 3.84, df, 2 * df, 400, 1300, 1e9):
        expected = pytest.approx(chdtrc(df, statistic), rel=1e-10, abs=0)
        assert compute_chi_squared_tail(statistic, df) == expected
    assert compute_critical_value(df) == pytest.approx(chdtri(df, 0.05), rel=1e-12)


def test_tail_is_zero_without_degrees_of_freedom() -> None:
    assert compute_chi_squared_tail(0.5, 0) == 0
