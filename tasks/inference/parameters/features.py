"""From magnitudes to the points on which an SVR works."""

from dataclasses import dataclass

import numpy as np

from .mixture import Mixture, Posterior
from .photometry import Measurements


@dataclass(frozen=True)
class Prior:
    """The distribution of true magnitudes, and the calibration noise that the quoted errors leave out."""

    name: str
    mixture: Mixture
    noise_floor: float

    def posterior(self, measured: Measurements, probes: np.ndarray | None = None) -> Posterior:
        return self.mixture.posterior(*measured, self.noise_floor, probes)


@dataclass(frozen=True)
class FeatureMap:
    """A linear map of the magnitudes, divided by the kernel scale.

    Error-aware features take every magnitude from the posterior. The others take only missing ones from it.
    """

    prior: Prior
    error_aware: bool
    matrix: np.ndarray  # (bands, features)

    def __call__(self, measured: Measurements, expected: np.ndarray | None = None) -> np.ndarray:
        """`expected` is the posterior mean under this prior, where the caller has it already."""
        magnitudes = measured.magnitudes
        if self.error_aware or np.isnan(magnitudes).any():
            expected = self.prior.posterior(measured).magnitudes if expected is None else expected
            magnitudes = expected if self.error_aware else filled(magnitudes, expected)
        return magnitudes @ self.matrix


def filled(magnitudes: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(magnitudes), expected, magnitudes)
