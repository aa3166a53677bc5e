"""The benchmarks' models in gwpopulation 1.4, as one of its users would write them."""

import logging

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from pbh_fit import PBH_FIT, pbh_spin

NAMES = {
    "alpha": "alpha", "beta": "beta", "m_min": "mmin", "m_max": "mmax", "delta_m": "delta_m",
    "mu_low": "mpp_1", "sigma_low": "sigpp_1", "mu_high": "mpp_2", "sigma_high": "sigpp_2",
    "lambda_g": "lam", "lambda_low": "lam_1", "lambda_peak": "lam", "mu_peak": "mpp", "sigma_peak": "sigpp",
    "zeta": "xi_spin", "sigma_t": "sigma_spin", "kappa": "lamb",
}  # fmt: skip


def madau_dickinson(z, p, prefix):
    gamma, k, z_p = (p[prefix + name] for name in ("gamma", "k", "z_p"))
    return (1 + (1 + z_p) ** -(gamma + k)) * (1 + z) ** gamma / (1 + ((1 + z) / (1 + z_p)) ** (gamma + k))


class Channels:
    """Rate, redshift evolution and spins of IBH + HBH + PBH."""

    def __init__(self, names):
        self.variable_names = [name for name in names if name not in NAMES]

    def __call__(self, data, **p):
        from gwpopulation.utils import truncnorm

        m1, q, z = data["mass_1"], data["mass_ratio"], data["redshift"]
        ibh, hbh, pbh = p["IBH.R0"], p["HBH.R0"] / 4, p["PBH.R0"] / 4
        for i, m, fit in (1, m1, PBH_FIT[:3]), (2, m1 * q, PBH_FIT[3:]):
            chi = data[f"a_{i}"]
            tilt_width = jnp.clip(p["IBH.delta_0"] + p["IBH.delta_dot"] * m / 30, 0.1, 2)
            spin_width = jnp.clip(p["IBH.chi_0"] + p["IBH.chi_dot"] * m / 30, 0.1, 1)
            ibh *= truncnorm(data[f"cos_tilt_{i}"], 1, tilt_width, 1, -1) * truncnorm(
                chi, 0, spin_width, 1, 0
            )
            first = jax.nn.sigmoid((p["HBH.m_t"] - m) / p["HBH.delta_m_t"])
            hbh *= first * truncnorm(chi, 0, p["HBH.chi_max"], 1, 0) + (1 - first) * truncnorm(
                chi, 0.69, p["HBH.sigma_f"], 1, 0
            )
            pbh *= truncnorm(chi, pbh_spin(jnp, m1, q, p["PBH.z_cut"], fit), p["PBH.sigma_chi"], 1, 0)
        if "gamma" in p:
            return data["volume"] * madau_dickinson(z, p, "") * (ibh + hbh + pbh)
        return data["volume"] * (
            ibh * madau_dickinson(z, p, "IBH.") + hbh * madau_dickinson(z, p, "HBH.") + pbh * (1 + z) ** 1.17
        )


def columns(samples):
    from popdsl.data.cosmology import DEFAULT_COSMOLOGY

    source = samples.source_frame()
    return {
        "mass_1": source["m1"],
        "mass_ratio": source["m2"] / source["m1"],
        "redshift": source["z"],
        "a_1": source["chi1"],
        "a_2": source["chi2"],
        "cos_tilt_1": source["cos_tilt1"],
        "cos_tilt_2": source["cos_tilt2"],
        "volume": DEFAULT_COSMOLOGY.volume_element(source["z"]) / (1 + source["z"]),
        "prior": np.exp(source["log_prior"]) * source["m1"],
    }


def detector_columns(samples):
    return {
        "mass_1_detector": samples.m1_detector,
        "mass_ratio": samples.m2_detector / samples.m1_detector,
        "luminosity_distance": samples.luminosity_distance,
        "prior": np.exp(samples.log_prior) * samples.m1_detector,
    }


def translated(point):
    """With gwpopulation's names and conventions."""
    values = {NAMES.get(name, name): value for name, value in point.items()}
    if "var_chi" in point:
        size = point["mu_chi"] * (1 - point["mu_chi"]) / point["var_chi"] - 1
        values |= {"alpha_chi": point["mu_chi"] * size, "beta_chi": (1 - point["mu_chi"]) * size, "amax": 1}
    if "H0" in point:
        values |= {"Om0": point["Om"], "kappa": point["gamma"] + point["k"], "z_peak": point["z_p"]}
    return values


def peer_likelihood(catalog, point):
    """gwpopulation's scale-free ln L, not yet jitted, as a function of a dict with the names in `point`."""
    import gwpopulation
    from gwpopulation.experimental.cosmo_models import CosmoModel
    from gwpopulation.models import mass, redshift, spin

    logging.getLogger("bilby").setLevel(logging.ERROR)
    gwpopulation.set_backend("jax", enable_x64=jax.config.jax_enable_x64)

    def model():
        if "H0" in point:
            evolution = redshift.MadauDickinsonRedshift(z_max=4, cosmo_model="FlatLambdaCDM")
            return CosmoModel(
                [mass.SinglePeakSmoothedMassDistribution(cache=False), evolution], "FlatLambdaCDM"
            )
        if "HBH.R0" in point:
            parts = [mass.MultiPeakSmoothedMassDistribution(mmax=200), Channels(point)]
        else:
            parts = [
                mass.SinglePeakSmoothedMassDistribution(),
                spin.iid_spin,
                redshift.PowerLawRedshift(z_max=2),
            ]
        return gwpopulation.hyperpe.Model(parts, cache=False)

    table = detector_columns if "H0" in point else columns
    injections = table(catalog.injections.samples) | {
        "total_generated": catalog.injections.total_generated,
        "analysis_time": catalog.injections.analysis_time,
    }
    likelihood = gwpopulation.hyperpe.HyperparameterLikelihood(
        [pd.DataFrame(table(event.samples)) for event in catalog.events],
        model(),
        selection_function=gwpopulation.vt.ResamplingVT(model(), injections, n_events=len(catalog.events)),
        require_equal_samples=True,
    )

    def log_likelihood(values):
        return likelihood.log_likelihood_ratio(translated(values))

    log_likelihood(point)  # it caches its interpolants outside `jit`, which is its best case
    return log_likelihood
