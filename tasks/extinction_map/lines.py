"""Straight-line fits to many groups of points at once.

The plain fit is least squares of y on x. The other is that of York et al. (2004, Am. J. Phys. 72, 367),
the maximum-likelihood line for errors on both axes that are correlated point by point, with Cauchy
weights so that a few wild points cannot tilt it.
"""

import numpy as np
from numba import njit

from tasks.extinction_map.settings import MIN_POINTS

X, Y, VARIANCE_X, VARIANCE_Y, COVARIANCE = range(5)  # the columns of an array of points
FIELDS = (
    "median_x",
    "pearson_r",
    "plain_slope",
    "plain_slope_err",
    "plain_intercept",
    "york_slope",
    "york_slope_err",
    "york_intercept",
)
_HALF_WEIGHT_SIGMAS = 4.0
_MAX_ITERATIONS = 100
_TOLERANCE = 1e-6
_MIN_VARIANCE = 1e-10


@njit(cache=True, nogil=True)
def place(groups: np.ndarray, points: np.ndarray, next_row: np.ndarray, grouped: np.ndarray) -> None:
    """One pass of a counting sort: copy each point to its group's next free row."""
    for point, group in enumerate(groups):
        for column in range(points.shape[1]):
            grouped[next_row[group], column] = points[point, column]
        next_row[group] += 1


@njit(cache=True, nogil=True, error_model="numpy")
def fit_groups(points: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """`FIELDS` for the points between each pair of `bounds`. York's fit needs all five columns."""
    fits = np.full((len(bounds) - 1, len(FIELDS)), np.nan, np.float32)
    for group in range(len(fits)):
        columns = np.ascontiguousarray(points[bounds[group] : bounds[group + 1]].T).astype(np.float64)
        x, y = columns[X], columns[Y]
        fits[group, 0] = np.median(x)
        if len(x) < MIN_POINTS or x.min() == x.max():
            continue
        pearson, slope, error, intercept = _plain(x, y)
        fits[group, 1], fits[group, 2], fits[group, 3], fits[group, 4] = pearson, slope, error, intercept
        if len(columns) > COVARIANCE:
            fits[group, 5], fits[group, 6], fits[group, 7] = _york(
                x, y, columns[VARIANCE_X], columns[VARIANCE_Y], columns[COVARIANCE], slope, intercept
            )
    return fits


@njit(cache=True, nogil=True, error_model="numpy")
def _plain(x: np.ndarray, y: np.ndarray) -> tuple[float, float, float, float]:
    mean_x, mean_y = x.mean(), y.mean()
    xx = xy = yy = 0.0
    for i in range(len(x)):
        dx, dy = x[i] - mean_x, y[i] - mean_y
        xx, xy, yy = xx + dx * dx, xy + dx * dy, yy + dy * dy
    slope = xy / xx
    error = np.sqrt(max(yy - slope * xy, 0.0) / ((len(x) - 2) * xx))
    return xy / np.sqrt(xx * yy), slope, error, mean_y - slope * mean_x


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp"})
def _york(
    x: np.ndarray,
    y: np.ndarray,
    variance_x: np.ndarray,
    variance_y: np.ndarray,
    covariance: np.ndarray,
    slope: float,
    intercept: float,
) -> tuple[float, float, float]:
    """The slope, its error and the intercept, from a first guess. NaN if they do not settle."""
    count = len(x)
    precision, weight = np.empty(count), np.empty(count)
    for _ in range(_MAX_ITERATIONS):
        total_pull = 0.0
        for i in range(count):
            variance = variance_y[i] - 2 * slope * covariance[i] + slope * slope * variance_x[i]
            precision[i] = 1 / max(variance, _MIN_VARIANCE)
            total_pull += abs(y[i] - intercept - slope * x[i]) * np.sqrt(precision[i])
        # Where the errors are too small for the scatter, the scatter decides what an outlier is.
        half_weight = (_HALF_WEIGHT_SIGMAS * max(1.0, np.sqrt(np.pi / 2) * total_pull / count)) ** 2

        total = mean_x = mean_y = chi_square = 0.0
        for i in range(count):
            square = (y[i] - intercept - slope * x[i]) ** 2
            weight[i] = precision[i] / (1 + square * precision[i] / half_weight)
            total, chi_square = total + weight[i], chi_square + weight[i] * square
            mean_x, mean_y = mean_x + weight[i] * x[i], mean_y + weight[i] * y[i]
        mean_x, mean_y = mean_x / total, mean_y / total

        rise = run = spread = shift = 0.0
        for i in range(count):
            dx, dy = x[i] - mean_x, y[i] - mean_y
            # York's beta: the likeliest true x of the point, measured from the mean.
            beta = precision[i] * (
                dx * variance_y[i] + slope * dy * variance_x[i] - (slope * dx + dy) * covariance[i]
            )
            rise, run = rise + weight[i] * beta * dy, run + weight[i] * beta * dx
            spread, shift = spread + weight[i] * beta * beta, shift + weight[i] * beta

        step = abs(rise / run - slope)
        slope = rise / run
        step += abs(mean_y - slope * mean_x - intercept)
        intercept = mean_y - slope * mean_x
        if step < _TOLERANCE:
            inflation = max(1.0, chi_square / (count - 2))
            return slope, np.sqrt(inflation / (spread - shift * shift / total)), intercept
    return np.nan, np.nan, np.nan
