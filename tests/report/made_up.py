"""A result that needs no fit."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import xarray as xr

import popdsl

TEXT = """
title "Two kinds"
param low ~ Uniform(4, 6)
param width ~ Uniform(0.1, 0.5)
m1 ~ PowerLaw(-2) in [low, 80]
q ~ Uniform(0.5, 1)
channel slow { rate R0 ~ LogUniform(0.01, 100); chi1 ~ Normal(0, width) }
channel fast { rate R0 ~ LogUniform(0.01, 100); chi1 ~ Normal(m1 / 100, 0.2) }
"""


def made_up_result():
    """A made-up fit of TEXT, whose draws are known."""
    stored, random, shape = (
        popdsl.open_result(Path(__file__).parents[1] / "results" / "format-1.nc"),
        np.random.default_rng(0),
        (2, 1500),
    )
    draws = {
        "low": random.normal(5, 0.2, shape),
        "width": random.normal(0.3, 0.03, shape),
        "slow.R0": random.normal(20, 2, shape),
        "fast.R0": 10 ** random.uniform(-2, 1, shape),
    }
    groups = {"posterior": draws, "sample_stats": {"total_log_likelihood": draws["low"]}}
    tree = xr.DataTree.from_dict(
        {
            key: xr.Dataset({name: (("chain", "draw"), x) for name, x in group.items()})
            for key, group in groups.items()
        }
    )
    data = stored.record.data.model_copy(update={"name": "toy", "mock": True, "truth": {"low": 5.1}})
    record = stored.record.model_copy(update={"title": "Two kinds", "data": data, "status": "converged"})
    return replace(stored, tree=tree, record=record, model_text=TEXT)
