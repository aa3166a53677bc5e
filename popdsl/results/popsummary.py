"""The LVK's format for population results, written by its own package."""

from pathlib import Path

import numpy as np
from popsummary import PopulationResult

from popdsl.data.catalog import Catalog
from popdsl.files import written_atomically
from popdsl.language.model import Model
from popdsl.language.symbols import latex_symbol
from popdsl.results.ensemble import Ensemble, of_result
from popdsl.results.parameter_table import columns, priors
from popdsl.results.predictions import REDSHIFT, TOTAL, predict, rate_name
from popdsl.results.result import Result
from popdsl.results.reweighting import SHOWN, Reweighted

_DRAWS = 400
LVK_NAMES = {
    "m1": "mass_1",
    "m2": "mass_2",
    "q": "mass_ratio",
    "z": "redshift",
    "chi1": "a_1",
    "chi2": "a_2",
    "cos_tilt1": "cos_tilt_1",
    "cos_tilt2": "cos_tilt_2",
}


def write_popsummary(path: Path, result: Result, model: Model, catalog: Catalog | None) -> None:
    record, draws, written = result.record, columns(result), priors(model)
    kinds = dict.fromkeys(result.posterior.data_vars, "derived") | {
        name: f"prior: {text}" for name, text in written.items()
    }
    metadata = {
        "hyperparameters": list(draws),
        "hyperparameter_descriptions": [kinds.get(name, "a statistic of the likelihood") for name in draws],
        "hyperparameter_latex_labels": [f"${latex_symbol(name)}$" for name in draws],
        "model_names": [record.title],
        "references": list(model.citations),
        "events": list(record.data.lost),
        "event_sample_IDs": [event.label for event in catalog.events] if catalog else [],
        "event_parameters": [LVK_NAMES.get(name, name) for name in SHOWN],
        "event_parameter_units": ["solMass" * (name in ("m1", "m2")) for name in SHOWN],
        "popdsl_model": [result.model_text],
        "popdsl_record": [record.model_dump_json()],
    }
    with written_atomically(path) as scratch:
        file = PopulationResult(str(scratch), verbose=False)
        for field, texts in metadata.items():
            file.set_metadata(field, [text.replace("\0", "") for text in texts] or None)
        file.set_hyperparameter_samples(np.transpose(list(draws.values())))
        _write_grids(file, of_result(model, result).thinned(_DRAWS))
        if catalog:
            _write_detections(file, Reweighted(result, model, catalog, _DRAWS))


def _write_grids(file: PopulationResult, ensemble: Ensemble) -> None:
    """The format does not say what a rate means, so each grid does."""
    for name in SHOWN:
        prediction, key = predict(ensemble, name, {}, None, 0.9), LVK_NAMES.get(name, name)
        unit = "relative to the rate at z = 0" if ensemble.model.is_scale_free else "in Gpc^-3 yr^-1"
        meaning = f"R(z), {unit}" if name == "z" else f"dR/d{key} at z = {REDSHIFT}, with R {unit}"
        for channel in prediction["channel"].values:
            file.set_rates_on_grids(
                key if channel == TOTAL else f"{key}_{channel}",
                key,
                prediction[name].values,
                prediction[rate_name(prediction)].sel(channel=channel).values,
                hyperparameter_sample_idx_map=ensemble.rows,
                attribute_keys="meaning",
                attributes=meaning,
            )


def _write_detections(file: PopulationResult, weighed: Reweighted) -> None:
    """For each of some draws, samples of every event and one predicted catalog."""
    draws, n = np.arange(len(weighed.chosen)), weighed.points.n_events
    for write, rows in (
        (file.set_reweighted_event_samples, weighed.event_picks),
        (file.set_reweighted_injections, weighed.injection_picks[:, :n, None]),
    ):
        values = np.stack(list(weighed.variables(draws, rows).values()), -1, dtype=np.float32)
        write(np.moveaxis(values, 0, 2), hyperparameter_sample_idx_map=weighed.chosen)
