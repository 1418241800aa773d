import numpy as np

from search_spaces.colors import PAPER_VALUES
from tasks.catalogs import catalog_from_table
from tasks.colors.sample import build_sample, needs
from tasks.colors.settings import ColorsSettings
from tasks.colors.training import train
from tasks.inference.columns import ColumnSettings

QUICK = PAPER_VALUES | {"n_estimators": 20}
DEFAULTS = ColorsSettings()


def stars_of(table, settings=DEFAULTS):
    return catalog_from_table(table, needs(settings), ColumnSettings()).stars


def truth_of(table):
    return np.array([table[f"true_{name}_0"].to_numpy() for name in ("bp_rp", "bp_ks", "j_ks")])


def without(stars, *names):
    return {name: values for name, values in stars.items() if name not in names}


def trained(stars, settings=DEFAULTS, recipe="best", seed=0, hyperparameters=QUICK):
    sample = build_sample(stars, settings, recipe, seed)
    return train(sample, hyperparameters), sample
