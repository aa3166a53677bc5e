"""Fits on real GWTC-3 data: against long reference runs, and the hard cases against another seed."""

import csv
import json

import numpy as np
from timing import GWTC3

import popdsl
from popdsl.files import MODELS

LVK_NAMES = dict(mlow_1="m1_low", mlow_2="m2_low", break_mass="m_break", mpp_1="mu_1", mpp_2="mu_2", sigpp_1="sigma_1",
                 sigpp_2="sigma_2", delta_m_1="delta_1", delta_m_2="delta_2", lam_0="lambda_0", lam_1="lambda_1",
                 xi_spin="zeta", mu_spin="mu_t", sigma_spin="sigma_t", lamb="kappa", rate="R0")  # fmt: skip


def against_lvk():
    """The medians of the GWTC-4.0 default model must lie inside the LVK's 90% intervals for these events."""
    result = popdsl.fit(
        MODELS / "examples/gwtc4_default.pop", GWTC3 / "catalog.toml", guards="variance < 4", seed=1, ess=2000
    )
    draws = result.posterior.assign({"rate_at_z0.2": lambda p: p["R0"] * 1.2 ** p["kappa"]})
    with (GWTC3 / "lvk_quantiles.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["fit"] == "gwtc3_bpl2p"]
    places = {}
    for row in rows:
        median, low, high = (
            draws[LVK_NAMES.get(row["parameter"], row["parameter"])].median(),
            float(row["p05"]),
            float(row["p95"]),
        )
        places[row["parameter"]] = round(float((median - low) / (high - low)), 2)
    inside = sum(0 < place < 1 for place in places.values())
    print(
        f"gwtc4_default: {result.record.status}; {inside} of {len(rows)} medians inside; from 0 to 1 across: {places}"
    )


def fit(name, limit, seed):
    result = popdsl.fit(
        MODELS / f"channels/{name}.pop",
        GWTC3 / "catalog.toml",
        guards=f"variance < {limit}",
        seed=seed,
        ess=2000,
    )
    record = result.record
    print(f"{name}, variance < {limit}, seed {seed}: {record.status} in {record.seconds:.0f} s, "
          f"ln Z {record.log_evidence:.3f} +- {record.log_evidence_error:.3f}, ESS {record.ess_min:.0f}, "
          f"V_eff {record.effective_volume:.3f}", flush=True)  # fmt: skip
    return result.summary()


if __name__ == "__main__":
    for name, expected in json.loads((GWTC3 / "expected/fits.json").read_text()).items():
        summary = fit(name, 4, seed=1)
        misses = {
            f"{parameter} {key}": abs(summary["parameters"][parameter][key] - value)
            / (quantiles["q95"] - quantiles["q05"])
            for parameter, quantiles in expected["parameters"].items()
            for key, value in quantiles.items()
        }
        worst = max(misses, key=misses.get)
        print(
            f"  reference ln Z {expected['log_evidence']}; "
            f"worst quantile {worst}, off by {misses[worst]:.3f} of the 90% width"
        )
    against_lvk()
    for name, limit in ("agn", 4), ("gaussian_spins", 1):
        first, second = (fit(name, limit, seed) for seed in (1, 2))
        error = np.hypot(first["log_evidence_error"], second["log_evidence_error"])
        print(
            f"  the seeds differ by {abs(first['log_evidence'] - second['log_evidence']) / error:.1f} errors"
        )
