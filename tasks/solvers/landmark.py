"""The epsilon-SVR restricted to a set of landmarks, solved by preconditioned L-BFGS.

One preconditioner serves every fit to similar data: the folds of a trial, or the members of a label.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import blas, cholesky, solve_triangular
from scipy.optimize import minimize

from tasks.inference.parameters.kernel import Expansion
from tasks.solvers.interface import DEFAULT_MEMORY_BYTES, Fit, Target
from tasks.solvers.kernel_block import KernelBlock, Landmarks
from tasks.solvers.pivoting import choose_landmarks, exact_kernel

# The distance left to the optimum, as a share of the fit's own sampling noise or, if less, of the distance
# at the start. What a start from 0 leaves is a bias, so it must be smaller.
TOLERANCE, WARM_TOLERANCE = 0.015, 0.05
SMOOTHING = 0.2  # the width of the loss's rounded corners, as a share of the residuals' scatter
JITTER = 1e-5  # bounds the coefficients, which are applied in float32
MAX_PASSES = 1000
ROWS_PER_LANDMARK = 24  # in the preconditioner's sample

# A small sample starts with more landmarks: they cost little there, and its members' spread needs them.
FIRST_COUNT, FIRST_COUNT_IF_LARGE, LARGE_ROWS = 512, 256, 50_000
MAX_COUNT = 8192
WORTHWHILE_GAIN = 0.005  # twice the landmarks must lower the validation RMSE by this share


class _Point(NamedTuple):
    coefficients: np.ndarray
    fitted: np.ndarray
    value: float
    gradient: np.ndarray  # whitened by the preconditioner


@dataclass(frozen=True)
class LandmarkSolver:
    landmarks: Landmarks
    gram: np.ndarray  # the kernel among the landmarks
    factor: np.ndarray  # the upper Cholesky factor of the expected Hessian
    smoothing: float
    noise: float  # the length of the whitened gradient that sampling noise alone would cause
    start: np.ndarray  # the coefficients from which fits begin
    tolerance: float = TOLERANCE

    @classmethod
    def fit_from_scratch(
        cls, x: np.ndarray, targets: Iterable[Target], count: int, seed: int, memory_bytes: int
    ) -> Iterator[Fit]:
        """Fit each target on up to `count` landmarks, which no label helps to choose."""
        rng, remaining = np.random.default_rng(seed), iter(targets)
        points = choose_landmarks(x, count, rng)
        solver, fit, block = cls._prepare(x, next(remaining), points, rng, memory_bytes)
        yield fit
        for target in remaining:
            yield solver._solve(block, target)[1]

    @classmethod
    def grow(
        cls, x: np.ndarray, target: Target, most: int, seed: int, memory_bytes: int = DEFAULT_MEMORY_BYTES
    ) -> Iterator[tuple[Self, Fit]]:
        """Solvers with ever twice the landmarks, and their fits. New ones go where the last fit was poor."""
        rng = np.random.default_rng(seed)
        count = min(FIRST_COUNT if len(x) < LARGE_ROWS else FIRST_COUNT_IF_LARGE, most)
        points = choose_landmarks(x, count, rng)
        while True:
            solver, fit = cls._prepare(x, target, points, rng, memory_bytes)[:2]
            yield solver, fit
            if count >= min(most, len(x)) or len(points) < 0.9 * count:  # the latter span every point
                return
            squares = target.weights * (target.y - fit.fitted) ** 2
            more = min(count, most - count)
            new = choose_landmarks(x, more, rng, squares + 0.03 * squares.mean() + 1e-12)
            points, count = np.unique(np.vstack([points, new]), axis=0), count + more

    @classmethod
    def select(
        cls,
        x: np.ndarray,
        target: Target,
        validation: np.ndarray,
        seed: int,
        memory_bytes: int = DEFAULT_MEMORY_BYTES,
    ) -> tuple[Self, Fit]:
        """Grow while that lowers the RMSE weighted by `validation`, on rows that `target` leaves out."""

        def error(fit: Fit) -> float:
            return float(np.sqrt(np.average((target.y - fit.fitted) ** 2, weights=validation)))

        candidates = cls.grow(x, target, MAX_COUNT, seed, memory_bytes)
        best = next(candidates)
        for candidate in candidates:
            if error(candidate[1]) >= (1 - WORTHWHILE_GAIN) * error(best[1]):
                break
            best = candidate
        return best

    @classmethod
    def _prepare(
        cls, x: np.ndarray, target: Target, points: np.ndarray, rng: np.random.Generator, memory_bytes: int
    ) -> tuple[Self, Fit, KernelBlock]:
        """A solver for data like this, whose fits start from 0, and its fit of this target."""
        landmarks = Landmarks.ordered(points)
        block = KernelBlock(x, landmarks, memory_bytes)
        gram = exact_kernel(landmarks.points, landmarks.points)
        gram[np.diag_indices_from(gram)] += JITTER
        cells = block.nearest_landmarks()
        used = target.weights > 0
        zero = np.zeros(len(landmarks) + 1)
        spread = float(np.std(target.y[used])) or 1.0

        # The smoothing and the curvature depend on the residuals, so a rough fit comes first.
        start, residuals = zero, target.y - np.median(target.y[used])
        for share, tolerance in ((1.0, 1.0), (SMOOTHING, TOLERANCE)):
            scatter = max(1.4826 * float(np.median(np.abs(residuals[used]))), 0.02 * spread)
            curvature = _expected_curvature(residuals, target, cells, scatter)
            factor, freedom = _factorize(x, landmarks, gram, cells, target.c * curvature, rng)
            mean_curvature = curvature.sum() / target.weights.sum()
            noise = float(np.sqrt(target.c * freedom / mean_curvature))
            solver = cls(landmarks, gram, factor, share * scatter, noise, start, tolerance)
            start, fit = solver._solve(block, target)
            residuals = target.y - fit.fitted
        return replace(solver, start=zero), fit, block

    def starting_from(self, fit: Fit) -> Self:
        start = np.r_[fit.expansion.coefficients[:, 0], fit.expansion.intercepts]
        return replace(self, start=start, tolerance=WARM_TOLERANCE)

    def fit_each(
        self, x: np.ndarray, targets: Iterable[Target], memory_bytes: int = DEFAULT_MEMORY_BYTES
    ) -> Iterator[Fit]:
        block = KernelBlock(x, self.landmarks, memory_bytes)
        for target in targets:
            yield self._solve(block, target)[1]

    def _solve(self, block: KernelBlock, target: Target) -> tuple[np.ndarray, Fit]:
        origin = np.zeros_like(self.start)
        first = best = self._evaluate(block, target, self.start, _Point(origin, np.zeros(1), np.inf, origin))
        passes = 1
        # In units of the first gradient, the unit step with which L-BFGS begins is a Newton step.
        unit = float(np.linalg.norm(first.gradient))

        def objective(step: np.ndarray) -> tuple[float, np.ndarray]:
            nonlocal best, passes
            point = first
            if step.any():
                point = self._evaluate(block, target, self.start + blas.dtrsv(self.factor, unit * step), best)
                best, passes = min(point, best, key=lambda each: each.value), passes + 1
            return (point.value - first.value) / unit**2, point.gradient / unit

        def stop_when_close(_: np.ndarray) -> None:
            if np.linalg.norm(best.gradient) <= self.tolerance * min(self.noise, unit):
                raise StopIteration

        if unit > 0:
            options = {"maxfun": MAX_PASSES, "ftol": 0, "gtol": 0, "maxcor": 20, "maxls": 10}
            minimize(
                objective, origin, jac=True, method="L-BFGS-B", callback=stop_when_close, options=options
            )
        beta, intercept = best.coefficients[:-1, None].astype(np.float32), best.coefficients[-1:]
        return best.coefficients, Fit(Expansion(self.landmarks.points, beta, intercept), best.fitted, passes)

    def _evaluate(self, block: KernelBlock, target: Target, coefficients: np.ndarray, near: _Point) -> _Point:
        # Only the step from a point nearby goes through float32, so rounding shrinks as the steps do.
        loss, gradient, change = block.sweep(
            coefficients - near.coefficients,
            target.y - near.fitted,
            target.weights,
            target.epsilon,
            self.smoothing,
        )
        penalty = np.append(blas.dsymv(1.0, self.gram.T, coefficients[:-1]), 0)
        whitened = blas.dtrsv(self.factor, target.c * gradient + penalty, trans=1)
        return _Point(
            coefficients, near.fitted + change, target.c * loss + 0.5 * coefficients @ penalty, whitened
        )


def _expected_curvature(
    residuals: np.ndarray, target: Target, cells: np.ndarray, scatter: float
) -> np.ndarray:
    """Each row's weight times the density of residuals at the tube's walls around its nearest landmark."""
    width = 0.4 * scatter
    density = sum(
        np.exp(-0.5 * ((residuals - wall) / width) ** 2) for wall in (-target.epsilon, target.epsilon)
    )
    density = density / (width * np.sqrt(2 * np.pi)) + 0.01 / scatter
    overall = np.average(density, weights=target.weights)
    prior = 3 * target.weights.mean()
    local = (np.bincount(cells, target.weights * density) + prior * overall) / (
        np.bincount(cells, target.weights) + prior
    )
    return target.weights * local[cells]


def _factorize(
    x: np.ndarray,
    landmarks: Landmarks,
    gram: np.ndarray,
    cells: np.ndarray,
    curvature: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, float]:
    """The Cholesky factor of gram + K' diag(curvature) K, and the fit's degrees of freedom.

    Rows are sampled evenly among the landmarks' cells, so that sparse regions keep all of theirs.
    """
    m = len(landmarks)
    chance = np.minimum(1, ROWS_PER_LANDMARK / np.bincount(cells)[cells])
    rows = np.flatnonzero((rng.random(len(x)) < chance) & (curvature > 0))
    rows = rows[np.argsort(x[rows] @ landmarks.axis)]
    hessian = np.zeros((m + 1, m + 1), order="F")
    hessian[:m, :m] = gram.T
    hessian[m, m] = 1e-6
    for tile in np.array_split(rows, len(rows) // 1024 + 1) if len(rows) else []:
        first, last = landmarks.within_reach(x[tile])
        near = slice(first.min(), last.max())
        root = np.sqrt(curvature[tile] / chance[tile])
        kernel = exact_kernel(x[tile], landmarks.points[near])
        kernel *= root[:, None]
        hessian[near, near] += (kernel.T @ kernel).T
        hessian[near, m] += root @ kernel
        hessian[m, m] += root @ root
    factor = cholesky(hessian, overwrite_a=True, check_finite=False)

    # Hutchinson's estimate of trace(H^-1 gram), the part of the freedom that the penalty holds.
    probes = solve_triangular(factor, rng.choice([-1.0, 1.0], (m + 1, 16)), check_finite=False)[:m]
    return factor, max(m + 1 - float(np.mean(np.sum(probes * (gram @ probes), axis=0))), 1.0)
