"""Exact distances to the nearest training star: Zhao's d_P, and one without its pole at [M/H] = 0.

d_P divides by the target's own parameters, so every target has its own metric, and no library's k-d tree
applies. This one keeps a bounding box for each node, which bounds the distance under any such metric.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numba
import numpy as np

LEAF_SIZE = 48
# One unit of the pole-free distance: this share of Teff, or this many dex in log g or in [M/H].
UNIT = (0.03, 0.3, 0.3)
# Nearer stars all count as this near, which lets most searches end at once.
NEAR = 0.25
# Stands in for 1 / 0: times a difference of 0 it gives 0, and times any other its square overflows.
POLE = 1e300


@dataclass(frozen=True)
class Neighbors:
    points: np.ndarray  # (stars, 3). Any order gives exact distances; that of `build` gives them quickly.

    @classmethod
    def build(cls, parameters: np.ndarray) -> Self:
        from scipy.spatial import KDTree

        points = parameters.T
        # d_P is about Euclidean in logarithms. The jitter breaks ties, so that every split is an even one.
        jitter = np.random.default_rng(0).uniform(0, 1e-9, points.shape)
        tree = KDTree(np.arcsinh(points / 0.002) + jitter, leafsize=LEAF_SIZE // 2)
        return cls(np.ascontiguousarray(points[tree.indices]))

    def distances(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """d_P and the pole-free distance of each star of `parameters` (3, stars)."""
        return _distances(self.points, *self._nodes, np.ascontiguousarray(parameters))

    @cached_property
    def _nodes(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each leaf starts, and the boxes (nodes, 2, 3). Node i has the children 2i and 2i + 1."""
        starts = np.array([0, len(self.points)])
        while np.diff(starts).max() > LEAF_SIZE:
            starts = np.sort(np.concatenate([starts, starts[:-1] + np.diff(starts) // 2]))
        level = len(starts) - 1
        boxes = np.zeros((2 * level, 2, 3))
        for side, extreme in enumerate((np.minimum, np.maximum)):
            boxes[level:, side] = extreme.reduceat(self.points, starts[:-1])
        while level > 1:
            children = boxes[level : 2 * level]
            boxes[level // 2 : level, 0] = np.minimum(children[::2, 0], children[1::2, 0])
            boxes[level // 2 : level, 1] = np.maximum(children[::2, 1], children[1::2, 1])
            level //= 2
        return starts.astype(np.uint64), boxes


ONE = np.uint64(1)  # unsigned indices spare Numba its checks for negative ones
Triple = tuple[float, float, float]
Index = int | np.uint64


@numba.njit(cache=True, nogil=True)
def _distances(
    points: np.ndarray, starts: np.ndarray, boxes: np.ndarray, parameters: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    stars = parameters.shape[1]
    d_p, pole_free = np.empty(stars), np.empty(stars)
    stack, bounds = np.empty(64, np.uint64), np.empty(64)
    for star in range(stars):
        teff, logg, feh = target = (parameters[0, star], parameters[1, star], parameters[2, star])
        weights = (1 / teff, 1 / logg if logg else POLE, 1 / feh if feh else POLE)
        square, nearest = _search(points, starts, boxes, target, weights, np.inf, 0.0, stack, bounds)
        d_p[star] = np.sqrt(square)
        weights = (1 / (UNIT[0] * teff), 1 / UNIT[1], 1 / UNIT[2])
        square = _to_point(points, nearest, target, weights)
        square, _ = _search(points, starts, boxes, target, weights, square, NEAR**2, stack, bounds)
        pole_free[star] = max(np.sqrt(square), NEAR)
    return d_p, pole_free


@numba.njit(cache=True, nogil=True, inline="always")
def _search(
    points: np.ndarray,
    starts: np.ndarray,
    boxes: np.ndarray,
    target: Triple,
    weights: Triple,
    best: float,
    enough: float,
    stack: np.ndarray,
    bounds: np.ndarray,
) -> tuple[float, Index]:
    """The least squared distance under `best`, and its star. Stops at one that is no more than `enough`."""
    first_leaf = np.uint64(len(starts) - 1)
    nearest: Index = np.uint64(0)
    stack[0], bounds[0], waiting = 1, 0.0, ONE
    while waiting and best > enough:
        waiting -= ONE
        node, bound = stack[waiting], bounds[waiting]
        while node < first_leaf and bound < best:
            node += node
            left = _to_box(boxes, node, target, weights)
            right = _to_box(boxes, node + ONE, target, weights)
            node, bound = node + np.uint64(right < left), min(left, right)
            stack[waiting], bounds[waiting] = node ^ ONE, max(left, right)
            waiting += np.uint64(bounds[waiting] < best)
        if bound < best:
            for point in range(starts[node - first_leaf], starts[node - first_leaf + ONE]):
                square = _to_point(points, point, target, weights)
                nearest = point if square < best else nearest
                best = min(square, best)
    return best, nearest


@numba.njit(cache=True, nogil=True, inline="always")
def _to_point(points: np.ndarray, point: Index, target: Triple, weights: Triple) -> float:
    square = 0.0
    for axis in range(3):
        square += ((points[point, axis] - target[axis]) * weights[axis]) ** 2
    return square


@numba.njit(cache=True, nogil=True, inline="always")
def _to_box(boxes: np.ndarray, node: Index, target: Triple, weights: Triple) -> float:
    square = 0.0
    for axis in range(3):
        closest = min(max(target[axis], boxes[node, 0, axis]), boxes[node, 1, axis])
        square += ((closest - target[axis]) * weights[axis]) ** 2
    return square
