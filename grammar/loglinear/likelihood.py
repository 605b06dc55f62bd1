"""The model interface for fitting: a log-likelihood as a function of K weights."""

from abc import ABC, abstractmethod
from functools import cached_property
from math import sqrt

import numpy as np
lazy from scipy.linalg import eigh

from phonlang.grammar.arrays import Bools, Floats, Ints

# An eigenvalue of `LogLikelihood.structure` below this is treated as 0.
SINGULAR_TOLERANCE = 1e-9


class LogLikelihood(ABC):
    """Subclasses define `size` and `evaluate`; for folds, also `select_units` and `score_units`.

    The other members have generic defaults, which a subclass can override with exact or faster
    versions. A unit is the smallest item that can be held out: an input with its candidates, or a
    word.
    """

    size: int
    # The number of trailing baseline weights, which are fitted but not reported.
    nuisance_count = 0
    # Convergence threshold on the predicted improvement, in nats.
    tolerance = 1e-9
    # The profile search treats a limit beyond this change in log odds as absent.
    max_profile_distance = 64.0
    # Whether evaluation is so slow that precisely estimated weights get Wald intervals.
    is_expensive = False
    # Whether `compute_information` is overridden with a closed form.
    has_exact_information = False
    # Whether every local maximum is global. If not, `restarts.search_maximum` tries several starts.
    is_concave = True
    # Whether several maxima are so common that restricted fits always need several starts too.
    has_hidden_structure = False
    # A value that the log-likelihood cannot exceed.
    upper_bound = 0.0
    # The step size of finite differences.
    finite_difference_step = 1e-6

    @abstractmethod
    def evaluate(self, weights: Floats) -> tuple[float, Floats]:
        """Return the log-likelihood and its gradient, expected − observed violations."""

    def select_units(self, keep_mask: Bools) -> LogLikelihood:
        """Return the same model restricted to the units in `keep_mask`."""
        raise NotImplementedError

    def score_units(self, weights: Floats, fitted_to: LogLikelihood) -> Floats:
        """Return the log-likelihood of each unit, under `weights` estimated on `fitted_to`."""
        raise NotImplementedError

    def compute_observed_violations(self, weights: Floats) -> Floats:
        """Return the data's violations, up to a constant. With hidden structure, their mean."""
        return np.zeros(self.size)

    def binarize_counts(self) -> LogLikelihood:
        """Return a likelihood with the same infinite weights, with counts of 0 or 1 if possible."""
        return self

    @property
    def scales(self) -> Floats:
        """The approximate maximum change in log odds per unit of each weight."""
        return np.ones(self.size)

    @property
    def origin(self) -> Floats:
        """Initial weights, under which no possible outcome has negligible probability."""
        return np.zeros(self.size)

    @property
    def information_cost(self) -> int:
        """The cost of `compute_information` in evaluations, and the BFGS updates between calls."""
        return self.size

    def compute_information(self, weights: Floats) -> Floats:
        """Return the [K, K] negative Hessian, which is the covariance of the violations."""
        return self.estimate_information(weights, np.ones(self.size, bool))

    def approximate_information(
        self, weights: Floats, min_count: float, active_mask: Bools
    ) -> Floats:
        """Return the information for a Newton step that holds the `active_mask` weights fixed.

        It may omit the outcomes whose expected count is below `min_count`.
        """
        return self.compute_information(weights)

    def estimate_information(self, weights: Floats, weight_mask: Bools) -> Floats:
        """Return the information by forward differences, with zeros outside `weight_mask`."""
        gradient = self.evaluate(weights)[1]
        information = np.zeros((self.size, self.size))
        steps = np.diag(self.finite_difference_step / self.scales)[weight_mask]
        columns = [(gradient - self.evaluate(weights + step)[1]) / step.sum() for step in steps]
        jacobian = np.array(columns).reshape(-1, self.size)[:, weight_mask].T
        information[np.ix_(weight_mask, weight_mask)] = make_positive_semidefinite(
            _symmetrize_jacobian(jacobian)
        )
        return information

    @cached_property
    def information_at_origin(self) -> Floats:
        """The information at `origin`, accurate enough to detect collinear weights."""
        if self.has_exact_information:
            return self.compute_information(self.origin)
        columns = [
            (self.evaluate(self.origin - step)[1] - self.evaluate(self.origin + step)[1])
            / (2 * step.sum())
            for step in np.diag(sqrt(self.finite_difference_step) / 10 / self.scales)
        ]
        return _symmetrize_jacobian(np.array(columns).reshape(self.size, self.size).T)

    @cached_property
    def structure(self) -> Floats:
        """`information_at_origin` scaled to a diagonal of at most 1, as [K, K].

        Its null space is the set of weight changes that alter no prediction.
        """
        deviations = np.sqrt(np.abs(self.information_at_origin.diagonal()) + self.variance_floor)
        return np.asarray(self.information_at_origin / np.outer(deviations, deviations))

    @property
    def variance_floor(self) -> Floats:
        """The variance floor per weight.

        Variances below `SINGULAR_TOLERANCE` times it are rounding error.
        """
        return np.ones(self.size) * max(
            self.information_at_origin.diagonal().max(initial=0) / 10, 1.0
        )

    def compute_null_space(self, free: Bools) -> Floats:
        """Return a [direction, K] basis of the `free` weight changes that alter no prediction."""
        eigenvalues, eigenvectors = compute_eigendecomposition(self.structure[free][:, free])
        is_singular = np.abs(eigenvalues) < SINGULAR_TOLERANCE
        basis = np.zeros((int(is_singular.sum()), self.size))
        basis[:, free] = eigenvectors[:, is_singular].T
        return basis


def compute_saturated_log_likelihood(counts: Floats, input_indices: Ints) -> float:
    """Return the log-likelihood of a model that predicts each input's observed proportions."""
    totals = np.bincount(input_indices, counts)[input_indices]
    is_observed = counts > 0
    return float(counts[is_observed] @ np.log(counts[is_observed] / totals[is_observed]))


def _symmetrize_jacobian(jacobian: Floats) -> Floats:
    """Convert a finite-difference Jacobian of the gradient to a symmetric matrix."""
    # The rounding error in a frequent constraint's row would exceed its covariance with a rare
    # constraint, so use the rare constraint's row.
    variances = np.abs(jacobian.diagonal())
    is_rarer = variances[:, None] < 1e-4 * variances
    return np.where(
        is_rarer, jacobian, np.where(is_rarer.T, jacobian.T, (jacobian + jacobian.T) / 2)
    )


def make_positive_semidefinite(matrix: Floats) -> Floats:
    """Flip the negative eigenvalues of `matrix`, so that the Newton step is an ascent direction."""
    variances = np.abs(matrix.diagonal())
    deviations = np.sqrt(variances + 1e-6 * variances.max(initial=0) + 1e-100)
    eigenvalues, eigenvectors = compute_eigendecomposition(
        matrix / np.outer(deviations, deviations)
    )
    negative_part = (
        (eigenvectors * np.minimum(eigenvalues, 0))
        @ eigenvectors.T
        * np.outer(deviations, deviations)
    )
    return np.asarray(matrix - 2 * negative_part)


class QuadraticLikelihood(LogLikelihood):
    """The second-order expansion of a log-likelihood about `centre`."""

    information_cost = 0
    has_exact_information = True

    def __init__(
        self, centre: Floats, log_likelihood: float, gradient: Floats, information: Floats
    ):
        self.size = len(centre)
        self._centre, self._log_likelihood, self._gradient = centre, log_likelihood, gradient
        self._information = information

    def evaluate(self, weights: Floats) -> tuple[float, Floats]:
        displacement = weights - self._centre
        gradient_change = self._information @ displacement
        improvement = float(displacement @ (self._gradient - gradient_change / 2))
        return self._log_likelihood + improvement, self._gradient - gradient_change

    def compute_information(self, weights: Floats) -> Floats:
        return self._information


def compute_schur_complement(matrix: Floats, nuisance: Bools) -> Floats:
    """Return the Schur complement of the `nuisance` block of the covariance `matrix`."""
    cross_covariance = matrix[~nuisance][:, nuisance]
    eigenvalues, eigenvectors = compute_eigendecomposition(matrix[nuisance][:, nuisance])
    explained = (
        cross_covariance
        @ eigenvectors[:, eigenvalues >= SINGULAR_TOLERANCE]
        / np.sqrt(eigenvalues[eigenvalues >= SINGULAR_TOLERANCE])
    )
    return np.asarray(matrix[~nuisance][:, ~nuisance] - explained @ explained.T)


def compute_rank(structure: Floats) -> int:
    return int((np.linalg.eigvalsh(structure) >= SINGULAR_TOLERANCE).sum())


def compute_eigendecomposition(matrix: Floats) -> tuple[Floats, Floats]:
    """Return the eigenvalues and eigenvectors of a symmetric matrix."""
    try:
        return np.linalg.eigh(matrix)
    except np.linalg.LinAlgError:
        # NumPy's divide-and-conquer routine occasionally fails when many eigenvalues are equal.
        return eigh(matrix, driver="ev")
