"""Fits Wang's density contours (section 2.7): each holds 95% of the mass of a smoothed 3-D density."""

import numpy as np
from numba import njit
from scipy.ndimage import gaussian_filter

from tasks.inference.parameters.domain import GRID_CELLS, Contours, grid_cell

MASS = 0.95
GRID_SIGMAS = 7.0  # the grid's half-width, in the sample's standard deviations


def fit_contours(magnitudes: np.ndarray) -> Contours:
    """A contour for each cyclic run of three bands. Scott's rule sets the smoothing."""
    stars, count = magnitudes.shape
    bands = (np.arange(count)[:, None] + np.arange(3)) % count
    mean, covariance = magnitudes.mean(0), np.cov(magnitudes.T)
    cells_per_sigma = GRID_CELLS / (2 * GRID_SIGMAS)
    transforms, inside = [], []
    for triple in bands:
        # The floor gives a width to a direction that has none, as with only two bands.
        variances, axes = np.linalg.eigh(covariance[np.ix_(triple, triple)] + 1e-6 * np.eye(3))
        rotation = cells_per_sigma * (axes / np.sqrt(variances)).T
        transform = np.column_stack([rotation, GRID_CELLS / 2 - rotation @ mean[triple]])
        counts = _histogram(magnitudes, triple, transform).reshape((GRID_CELLS,) * 3)
        density = gaussian_filter(counts, cells_per_sigma * stars ** (-1 / 7), mode="constant").ravel()
        levels = np.sort(density[density > 0])[::-1]
        level = levels[min(np.searchsorted(np.cumsum(levels), MASS * stars), len(levels) - 1)]
        transforms.append(transform)
        inside.append(np.packbits(density >= level))
    return Contours(bands, np.array(transforms), np.array(inside))


@njit(cache=True, nogil=True)
def _histogram(magnitudes: np.ndarray, bands: np.ndarray, transform: np.ndarray) -> np.ndarray:
    counts = np.zeros(GRID_CELLS**3)
    for star in range(len(magnitudes)):
        cell = grid_cell(magnitudes, star, bands, transform)
        if cell >= 0:
            counts[cell] += 1
    return counts
