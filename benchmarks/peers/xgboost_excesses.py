"""Colors, excesses and d_P with astropy, `XGBRegressor.predict` and a SciPy k-d tree.

    xgboost_excesses.py SAMPLE.npz MODEL.json STARS.fits OUTPUT.fits

The tree has one metric for all the stars, so its d_P is only an upper bound. It gives no errors.
"""

import sys

import numpy as np
from astropy.table import Table
from scipy.spatial import KDTree
from xgboost import XGBRegressor

BP, RP, J, KS = "phot_bp_mean_mag", "phot_rp_mean_mag", "j_m", "ks_m"
COLORS = {"bp_rp": (BP, RP), "bp_ks": (BP, KS), "j_ks": (J, KS)}


def main(sample_path: str, model_path: str, stars_path: str, output_path: str) -> None:
    training, model = np.load(sample_path)["parameters"], XGBRegressor()
    model.load_model(model_path)
    stars = Table.read(stars_path, memmap=True)
    parameters = np.column_stack(
        [np.asarray(stars[f"{name}_gspphot"], float) for name in ("teff", "logg", "mh")]
    )

    result = stars["source_id", "ra", "dec", "l", "b"]
    for (name, (blue, red)), intrinsic in zip(COLORS.items(), model.predict(parameters).T, strict=True):
        result[f"{name}_0"] = intrinsic
        result[f"excess_{name}"] = stars[blue] - stars[red] - intrinsic
    scale = np.median(np.abs(parameters[:10_000]), axis=0)
    _, nearest = KDTree(training / scale).query(parameters / scale, workers=-1)
    result["d_p"] = np.linalg.norm(1 - training[nearest] / parameters, axis=1)
    result.write(output_path, overwrite=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
