"""Turns the values that surveys write for "no measurement" into NaN.

The tests are ranges, because a dereddened file shifts its 99 to 98.9 or 99.3.
"""

import numpy as np

MAGNITUDE_RANGE = (-5.0, 40.0)
# Errors of 200 mag are real measurements of nothing, so only these exact values are sentinels.
MAGNITUDE_ERROR_SENTINELS = (9.999, 99.0, 99.9, 99.99, 99.999, 999.0, 9999.0)
RANGES = {
    "teff": (500.0, 250_000.0),
    "logg": (-2.0, 9.8),
    "feh": (-8.5, 3.0),
    "ebv": (-0.5, 98.0),
    "ra": (-360.0, 360.0),
    "dec": (-90.0, 90.0),
    "l": (-360.0, 360.0),
    "b": (-90.0, 90.0),
    "parallax": (-98.0, 998.0),
    "teff_err": (0.0, 9000.0),
    "logg_err": (0.0, 9.8),
    "feh_err": (0.0, 9.8),
    "parallax_err": (0.0, 98.0),
}
_LARGEST = 1e30
OTHER_RANGE = (-998.0, _LARGEST)


def clean(name: str, values: np.ndarray, missing: tuple[float, ...]) -> np.ndarray:
    low, high = RANGES.get(name, (0.0, _LARGEST) if name.endswith("_err") else OTHER_RANGE)
    cleaned = values.astype(float)
    np.copyto(cleaned, np.nan, where=~_valid(values, low, high, missing))
    return cleaned


def clean_photometry(
    magnitudes: np.ndarray, errors: np.ndarray, missing: tuple[float, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Float32 in, float64 out, rounded to a millionth of a magnitude.

    So a star has the same numbers in a single-precision FITS column and in a CSV, and 0.02 stays 0.02.
    """
    detected = _valid(magnitudes, *MAGNITUDE_RANGE, missing)
    measured = detected & _valid(errors, 0, _LARGEST, missing)
    if (wild := errors > 9).any():
        measured[wild] &= ~np.isin(errors[wild], np.array(MAGNITUDE_ERROR_SENTINELS, np.float32))
    return _rounded(magnitudes, detected), _rounded(errors, measured)


def _rounded(values: np.ndarray, valid: np.ndarray) -> np.ndarray:
    rounded = np.multiply(values, 1e6, dtype=float)
    np.rint(rounded, out=rounded)
    rounded /= 1e6
    np.copyto(rounded, np.nan, where=~valid)
    return rounded


def _valid(values: np.ndarray, low: float, high: float, missing: tuple[float, ...]) -> np.ndarray:
    valid = (values >= low) & (values <= high)
    for sentinel in missing:
        valid &= values != sentinel
    return valid
