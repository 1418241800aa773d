"""What MLflow calls. Each model carries a copy of this file inside its copy of `tasks.inference`."""

import importlib
import os
from pathlib import Path
from typing import Any

from mlflow.exceptions import MlflowException


class Pyfunc:
    """`package` is the inference package that `predictor`, a FramePredictor, comes from."""

    def __init__(self, predictor: Any, package: str) -> None:
        self._predictor = predictor
        self._input_error = importlib.import_module(f"{package}.errors").InputError

    def predict(self, model_input: Any) -> Any:
        # The scoring server would write NaN as a bare word, which is not JSON.
        serving = os.environ.get("_MLFLOW_IS_IN_SERVING_ENVIRONMENT", "").lower() == "true"
        try:
            return (self._predictor.predict_records if serving else self._predictor.predict)(model_input)
        except self._input_error as error:
            # The scoring server hides the message of any other exception.
            raise MlflowException.invalid_parameter_value(str(error)) from None

    def get_raw_model(self) -> Any:
        return self._predictor


def _load_pyfunc(path: str) -> Pyfunc:
    package = str(__package__)
    stored = importlib.import_module(f"{package}.storage").load_model(Path(path))
    return Pyfunc(importlib.import_module(f"{package}.frames").FramePredictor(stored), package)
