"""From the fitted trees to a calibrated model."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from tasks.colors.boosting import ALL_STARS, Hyperparameters, Problem, fit_forest, pose_problem
from tasks.colors.calibration import Residuals, calibrate, fit_quoted_errors
from tasks.colors.sample import Sample
from tasks.inference.colors.color import bands_of, parameters_of
from tasks.inference.colors.model import ColorsModel
from tasks.inference.colors.neighbors import Neighbors
from tasks.inference.colors.surface import Surface
from tasks.inference.colors.trees import TreeTable
from tasks.inference.colors.uncertainty import QuotedErrors
from tasks.sampling import FOLDS, take, thinned

CALIBRATION_STARS = 50_000  # these pin the coverage to 0.2%

Arrays = Mapping[str, np.ndarray]


def problem_of(sample: Sample) -> Problem:
    stars = sample.training
    return pose_problem(
        parameters_of(stars), sample.intrinsic(stars), sample.folds, on_trend=sample.recipe == "best"
    )


def calibration_folds(sample: Sample) -> range:
    return range(min(FOLDS, math.ceil(FOLDS * CALIBRATION_STARS / len(sample.folds))))


def assemble(sample: Sample, problem: Problem, forest: Arrays, fold_forests: Sequence[Arrays]) -> ColorsModel:
    """`forest` holds the trees of all the stars, and `fold_forests` those of the calibration folds."""

    def surface(fold: int, arrays: Arrays) -> Surface:
        return Surface(problem.trends[fold], TreeTable(problem.edges, **arrays), problem.on_trend)

    quoted = fit_quoted_errors(sample.training, bands_of(sample.colors))
    parts = [
        _residuals(sample, fold, surface(fold, arrays), quoted) for fold, arrays in enumerate(fold_forests)
    ]
    residuals = Residuals(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))
    return ColorsModel(
        sample.colors,
        surface(ALL_STARS, forest),
        Neighbors.build(parameters_of(sample.training)),
        quoted,
        calibrate(residuals, on_trend=problem.on_trend),
        sample.dust_law,
        sample.settings.domain_distance,
    )


def train(sample: Sample, hyperparameters: Hyperparameters) -> ColorsModel:
    """The whole of training in this process, for use without Ray."""
    problem = problem_of(sample)
    folds = (ALL_STARS, *calibration_folds(sample))
    forest, *fold_forests = (fit_forest(problem, hyperparameters, fold).arrays for fold in folds)
    return assemble(sample, problem, forest, fold_forests)


def _residuals(sample: Sample, fold: int, surface: Surface, quoted: QuotedErrors) -> tuple[np.ndarray, ...]:
    """The fields of `Residuals` for one fold."""
    stars = take(sample.training, thinned(np.flatnonzero(sample.folds == fold), 2 * CALIBRATION_STARS))
    parameters = parameters_of(stars)
    predicted, slopes = surface.evaluate(parameters)
    shifts = np.concatenate(
        [quoted.parameter_shifts(stars, slopes), quoted.band_shifts(stars, sample.colors)]
    )
    others = Neighbors.build(parameters_of(sample.training)[:, sample.folds != fold])
    return parameters, sample.intrinsic(stars) - predicted, slopes, shifts, others.distances(parameters)[1]
