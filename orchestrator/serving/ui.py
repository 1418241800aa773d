"""MLflow's UI for a store on disk. `mlflow ui` would start sixteen processes and take much longer."""

import os
import warnings
from pathlib import Path

from starlette.types import ASGIApp

from orchestrator.store.database import artifact_root, sqlite_uri


def ui_app(database: Path) -> ASGIApp:
    uri = sqlite_uri(database)
    # This is how `mlflow server` configures the process that it starts.
    os.environ.update(
        _MLFLOW_SERVER_FILE_STORE=uri,
        _MLFLOW_SERVER_REGISTRY_STORE=uri,
        _MLFLOW_SERVER_ARTIFACT_ROOT=artifact_root(database),
        _MLFLOW_SGI_NAME="uvicorn",
        MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
    )
    warnings.filterwarnings("ignore", "starlette.middleware.wsgi is deprecated")
    from mlflow.server.fastapi_app import app
    from mlflow.server.handlers import initialize_backend_stores

    initialize_backend_stores(uri, uri, artifact_root(database))
    return app
