"""The command line, Ray, Tune and MLflow, and the pipelines that join them to the science in `tasks`.

Ray and MLflow both make connections of their own unless told otherwise before they are imported.
Every module that imports them is in this package, so the settings are made here.
"""

import os

os.environ.update(
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_MODEL_CATALOG_URI="",
    MLFLOW_DISABLE_AGENT_HINT="1",
    MLFLOW_UV_AUTO_DETECT="false",
    RAY_USAGE_STATS_ENABLED="0",
    # Otherwise any `uv run` ancestor makes Ray upload the working directory.
    RAY_ENABLE_UV_RUN_RUNTIME_ENV="0",
    # Despite its name, this keeps Ray on loopback on every system. Joining a cluster lifts it.
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
)
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
