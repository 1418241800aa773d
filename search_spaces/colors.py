"""Zhao et al.'s six XGBoost hyperparameters."""

from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution

# Section 3.1 of the paper. Every search starts here.
PAPER_VALUES = {
    "max_depth": 6,
    "n_estimators": 300,
    "learning_rate": 0.1,
    "gamma": 0.02,
    "reg_lambda": 4.0,
    "max_leaves": 10,
}

SPACE: dict[str, BaseDistribution] = {
    "max_depth": IntDistribution(2, 10),
    "learning_rate": FloatDistribution(0.03, 0.4, log=True),
    "gamma": FloatDistribution(0.001, 1, log=True),
    "reg_lambda": FloatDistribution(0.5, 100, log=True),
    "max_leaves": IntDistribution(4, 64, log=True),
}

# The sixth is not drawn: one fit scores all of these, and a trial takes the best.
N_ESTIMATORS = {
    "paper": (25, 50, 75, 100, 150, 200, 250, 300, 350, 400),
    "best": (5, 10, 20, 30, 50, 75, 100, 150, 200, 250, 300),
}

TRIALS = 20
CONCURRENT_TRIALS = 4
