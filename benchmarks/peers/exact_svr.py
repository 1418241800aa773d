"""One exact SVR: python -m benchmarks.peers.exact_svr PROBLEM.npz intelex|libsvm ROWS"""

import importlib
import json
import sys
import time

import numpy as np

MODULES = {"intelex": "sklearnex.svm", "libsvm": "sklearn.svm"}


def main(path: str, library: str, rows: str) -> None:
    problem, used = np.load(path), slice(int(rows))
    x, y, weights = problem["x"][0, used], problem["y"][0, used], problem["weights"][used]
    settings = {"C": float(problem["c"]), "epsilon": float(problem["epsilon"]), "gamma": 1.0}
    svr = importlib.import_module(MODULES[library]).SVR(**settings, cache_size=8000)
    began = time.perf_counter()
    svr.fit(x, y, sample_weight=weights if np.ptp(weights) else None)
    fitted = time.perf_counter()
    residuals = svr.predict(problem["blind_x"][used]) - problem["blind_y"][used]
    result = {
        "fit_seconds": fitted - began,
        "stars_per_second": len(residuals) / (time.perf_counter() - fitted),
        "rmse": float(problem["unit"] * np.sqrt(np.mean(residuals**2))),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
