"""The hyperparameter search: Ray Tune runs the trials that Optuna suggests, and MLflow records them."""
