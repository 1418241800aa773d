"""The science, as plain functions and estimators. Nothing here knows Ray, Optuna or MLflow."""
