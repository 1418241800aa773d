"""Fits a line to the excesses in each pixel, and applies the four quality cuts."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from tasks.extinction_map import lines
from tasks.extinction_map.settings import MapSettings
from tasks.inference.model import Columns
from tasks.sampling import Cut, Selection


@dataclass(frozen=True)
class PlacedStars:
    pixels: np.ndarray  # Galactic HEALPix pixels, in RING order
    points: np.ndarray  # (stars, 5), or (stars, 2) without errors; `lines` names the columns


@dataclass(frozen=True)
class RatioMap:
    """Arrays over all the pixels of the sky, in RING order. Fits are NaN where there is none."""

    settings: MapSettings
    stars: np.ndarray
    fits: Columns  # under the names in `lines.FIELDS`
    good: np.ndarray  # passes the quality cuts
    cuts: list[Cut]

    def where_good(self, values: np.ndarray) -> np.ndarray:
        return np.where(self.good, values, np.nan)

    @property
    def ratio(self) -> np.ndarray:
        return self.where_good(self.fits[f"{self.settings.slope}_slope"])

    @property
    def ratio_err(self) -> np.ndarray:
        return self.where_good(self.fits[f"{self.settings.slope}_slope_err"])

    @property
    def metrics(self) -> dict[str, float]:
        medians = {
            "median_ratio": self.ratio,
            "median_ratio_err": self.ratio_err,
            "median_plain_slope": self.fits["plain_slope"],
            "median_york_slope": self.fits["york_slope"],
        }
        known = {name: values[self.good & np.isfinite(values)] for name, values in medians.items()}
        return {
            "stars": int(self.stars.sum()),
            "pixels_with_stars": int(np.count_nonzero(self.stars)),
            "good_pixels": int(self.good.sum()),
            **{name: float(np.median(values)) if len(values) else np.nan for name, values in known.items()},
        }


def fit_map(batches: Sequence[PlacedStars], settings: MapSettings, threads: int = 1) -> RatioMap:
    stars = np.zeros(12 * settings.nside**2, np.int64)
    for batch in batches:
        np.add.at(stars, batch.pixels, 1)
    grouped = np.empty((stars.sum(), batches[0].points.shape[1]), np.float32)
    next_row = np.cumsum(stars) - stars
    for batch in batches:
        lines.place(batch.pixels, batch.points, next_row, grouped)

    occupied = np.flatnonzero(stars)
    bounds = np.r_[0, np.cumsum(stars[occupied])]
    starts = range(0, len(occupied), step := 256)
    with ThreadPoolExecutor(threads) as pool:
        parts = list(
            pool.map(lambda start: lines.fit_groups(grouped, bounds[start : start + step + 1]), starts)
        )
    fitted = np.full((len(lines.FIELDS), len(stars)), np.nan, np.float32)
    fitted[:, occupied] = np.concatenate(parts).T
    fits = dict(zip(lines.FIELDS, fitted, strict=True))

    selection = _quality_cuts(stars[occupied], {name: fit[occupied] for name, fit in fits.items()}, settings)
    good = np.zeros(len(stars), bool)
    good[occupied] = selection.kept
    return RatioMap(settings, stars, fits, good, selection.cuts)


def _quality_cuts(stars: np.ndarray, fits: Columns, settings: MapSettings) -> Selection:
    selection = Selection(len(stars), minimum=0)
    selection.keep("stars", f"at least {settings.min_stars} stars", stars >= settings.min_stars)
    selection.keep(
        "pearson", f"Pearson r above {settings.min_pearson:g}", fits["pearson_r"] > settings.min_pearson
    )
    selection.keep(
        "excess", f"median E(BP-RP) above {settings.min_excess:g} mag", fits["median_x"] > settings.min_excess
    )
    selection.keep(
        "intercept",
        f"intercept within {settings.max_intercept:g} mag",
        np.abs(fits[f"{settings.slope}_intercept"]) < settings.max_intercept,
    )
    return selection
