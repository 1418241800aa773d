"""One exact SVR: python -m benchmarks.peers.exact_svr PROBLEM.npz intelex|libsvm ROWS"""

import importlib
import json
import sys
import time

import numpy as np

MODULES = {"intelex": "sklearnex.svm", "libsvm": "sklearn.svm"}
CACHE_MB = {"intelex": 200, "libsvm": 8000}


def main(path: str, library: str, rows: str) -> None:
    problem, used = np.load(path), slice(int(rows))
    # scikit-learn-intelex is 1.6 times as fast in float32, and gains nothing from a larger cache.
    x, y, blind_x = (
        each[used].astype(np.float32) for each in (problem["x"][0], problem["y"][0], problem["blind_x"])
    )
    weights = problem["weights"][used].astype(np.float32)
    settings = {"C": float(problem["c"]), "epsilon": float(problem["epsilon"]), "gamma": 1.0}
    svr = importlib.import_module(MODULES[library]).SVR(**settings, cache_size=CACHE_MB[library])
    began = time.perf_counter()
    svr.fit(x, y, sample_weight=weights if np.ptp(weights) else None)
    fitted = time.perf_counter()
    residuals = svr.predict(blind_x) - problem["blind_y"][used]
    result = {
        "fit_seconds": fitted - began,
        "stars_per_second": len(residuals) / (time.perf_counter() - fitted),
        "rmse": float(problem["unit"] * np.sqrt(np.mean(residuals**2))),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
