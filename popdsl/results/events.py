"""What a fit says about each event, and each event about the fit."""

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from popdsl.results.leave_one_out import leave_one_out
from popdsl.results.reweighting import SAMPLES_PER_EVENT, SHOWN, Reweighted, shown_variables, spaced


def events(weighed: Reweighted) -> xr.Dataset:
    samples = ("event", "sample", "variable")
    table = leave_one_out(weighed).assign(
        channel_probability=(("event", "channel"), weighed.terms.shares[:, :-1].mean(0)),
        n_eff=("event", np.median(1 / (weighed.terms.variances + 1 / weighed.points.totals.drawn), 0)[:-1]),
        informed=(samples, _informed(weighed)),
        original=(samples, _original(weighed)),
    )
    return table.assign_coords(
        event=[event.name for event in weighed.catalog.events],
        channel=[channel.name or "all" for channel in weighed.model.channels],
        variable=list(SHOWN),
    ).assign_attrs(weighed.labels(), total_score=float(table["score"].sum()))


def _informed(weighed: Reweighted) -> NDArray:
    """Every draw gives equally many samples, since the posterior has counted each event once already."""
    count, _, each = weighed.event_picks.shape
    draws, picks = np.divmod(spaced(count * each, SAMPLES_PER_EVENT), each)
    columns = weighed.variables(draws, weighed.event_picks[draws, :, picks])
    return np.stack([column.T for column in columns.values()], -1, dtype=np.float32)


def _original(weighed: Reweighted) -> NDArray:
    sources = (
        event.samples.take(spaced(len(event.samples), SAMPLES_PER_EVENT)).source_frame()
        for event in weighed.catalog.events
    )
    return np.array([np.stack(list(shown_variables(one).values()), -1) for one in sources], np.float32)
