"""The extinction-law map as a pandas group-by with a fit for each pixel.

    pandas_map.py EXCESSES.fits|.parquet MAP.fits

It makes what `starchoir map` makes: both slopes, the four cuts, a HEALPix file and three sky maps.
Its York fit is the textbook one, with no extra work against outliers, and it records no run.
"""

import sys
from pathlib import Path

import healpy
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from astropy.io import fits

NSIDE = 64
X, Y, COVARIANCE = "excess_bp_rp", "excess_bp_ks", "excess_cov"
COLUMNS = ["l", "b", "in_domain", X, Y, f"{X}_err", f"{Y}_err", COVARIANCE]
RESULTS = ["york", "york_err", "york_intercept", "plain", "plain_err", "plain_intercept", "pearson"]


def read(path: Path) -> pd.DataFrame:
    if path.suffix == ".parquet":
        return pd.read_parquet(path, columns=COLUMNS)
    data = fits.getdata(path)
    return pd.DataFrame({name: data[name].astype(data[name].dtype.newbyteorder("=")) for name in COLUMNS})


def fit_pixel(stars: pd.DataFrame) -> list[float]:
    x, y, x_err, y_err, covariance = stars.to_numpy(float).T
    if len(x) < 3:
        return [np.nan] * len(RESULTS)
    (plain, plain_intercept), plain_covariance = np.polyfit(x, y, 1, cov=True)
    slope, variance_x, variance_y = plain, x_err**2, y_err**2
    for _ in range(100):
        weight = 1 / (variance_y - 2 * slope * covariance + slope**2 * variance_x)
        total = weight.sum()
        mean_x, mean_y = weight @ x / total, weight @ y / total
        dx, dy = x - mean_x, y - mean_y
        beta = weight * (dx * variance_y + slope * dy * variance_x - (slope * dx + dy) * covariance)
        previous, slope = slope, (weight * beta) @ dy / ((weight * beta) @ dx)
        if abs(slope - previous) < 1e-5:
            break
    error = (weight @ (beta - weight @ beta / total) ** 2) ** -0.5
    york = [slope, error, mean_y - slope * mean_x]
    return [*york, plain, plain_covariance[0, 0] ** 0.5, plain_intercept, np.corrcoef(x, y)[0, 1]]


def main(source: Path, output: Path) -> None:
    stars = read(source)
    stars = stars[stars["in_domain"]].dropna()
    stars["pixel"] = healpy.ang2pix(NSIDE, stars["l"].to_numpy(), stars["b"].to_numpy(), lonlat=True)
    groups = stars.groupby("pixel")
    # A loop over the groups that returns lists is twice as fast as `apply` with a Series for each.
    fitted = {pixel: fit_pixel(group) for pixel, group in stars[COLUMNS[3:]].groupby(stars["pixel"])}
    pixels = pd.DataFrame.from_dict(fitted, orient="index", columns=RESULTS)
    pixels["stars"], pixels["median"] = groups.size(), groups[X].median()
    pixels = pixels.reindex(range(healpy.nside2npix(NSIDE)))
    good = pixels.eval("stars >= 20 and pearson > 0.85 and median > 0.1 and abs(york_intercept) < 0.1")
    pixels.insert(0, "ratio", pixels["york"].where(good))
    layers = pixels.fillna(healpy.UNSEEN).to_numpy(np.float32).T
    healpy.write_map(output, layers, coord="G", column_names=list(pixels), dtype=np.float32, overwrite=True)
    plt.figure(figsize=(8, 12))
    for row, name in enumerate(("stars", "median", "ratio"), 1):
        healpy.mollview(pixels[name].where(good).to_numpy(), title=name, sub=(3, 1, row))
    healpy.graticule()
    plt.savefig(output.with_suffix(".png"), dpi=110)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
