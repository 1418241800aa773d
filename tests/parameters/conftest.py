import numpy as np
import pytest

from search_spaces.parameters import starts
from tasks.inference.model import LABELS
from tasks.parameters import ensemble
from tasks.parameters.sample import build_sample
from tasks.parameters.settings import ParametersSettings
from tasks.simulation.parameters import BANDS, simulate


def simulated_stars(rows, seed):
    table = simulate(rows, seed)
    return {name: table[name].to_numpy().astype(float) for name in table.column_names} | {
        "star": np.arange(rows)
    }


def train_model(stars, recipe="best", members=4, solver="landmark", bands=tuple(BANDS), **settings):
    sample = build_sample(stars, bands, ParametersSettings(**settings), recipe, 0)
    training = sample.training
    plans = {
        label: ensemble.plan_label(training, label, starts(recipe, label)[0], solver, 0) for label in LABELS
    }
    trained = {
        label: [
            ensemble.train_member(training, plan, ensemble.member_seed(0, label, k)) for k in range(members)
        ]
        for label, plan in plans.items()
    }
    return ensemble.assemble(ensemble.calibrate(training, plans), trained), sample, plans


@pytest.fixture(scope="session")
def make_stars():
    return simulated_stars


@pytest.fixture(scope="session")
def train():
    return train_model


@pytest.fixture(scope="session")
def trained():
    return train_model(simulated_stars(4000, 0))


@pytest.fixture(scope="session")
def model(trained):
    return trained[0]


@pytest.fixture
def unseen():
    return simulated_stars(4000, 1)
