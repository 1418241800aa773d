"""The MLflow store: a folder with a SQLite database and artifacts, or a remote tracking server."""

from orchestrator.store.runs import Run
from orchestrator.store.store import Store, open_store

__all__ = ["Run", "Store", "open_store"]
