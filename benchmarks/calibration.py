"""Whether the error bars can be trusted.

calibration.py pp [COUNT]          the ranks of the truth in fits to simulated catalogs must be uniform
calibration.py seeds [MODEL]       the scatter of ln Z over 20 seeds must match its stated error
calibration.py off FOLDER          in fits of the paper's models, a channel must be off as often as the evidence of
                                   the model without it implies
"""

import sys
from pathlib import Path

import jax
import numpy as np
from scipy import stats
from timing import GWTC3

import popdsl
from popdsl.compiler.draws import prior_transform
from popdsl.files import MODELS
from popdsl.inference.sampling import sample
from popdsl.language.guards import parse_guards
from popdsl.likelihood.points import Points
from popdsl.likelihood.target import Target
from popdsl.simulate.mock import Simulator

SMALL = """
param alpha ~ Uniform(1, 3)
param beta  ~ Uniform(0, 3)
param kappa ~ Uniform(-1, 4)
m1 ~ PowerLaw(-alpha) in [6, 80]
q ~ PowerLaw(beta) in [0.2, 1]
evolution (1 + z)^kappa
param width ~ Uniform(0.2, 0.6)
channel slow { rate R ~ LogUniform(1, 50); for i in 1, 2 { chi[i] ~ Normal(0, width) } }
channel fast { rate R ~ LogUniform(1, 50); for i in 1, 2 { chi[i] ~ Normal(0.7, 0.2); cos_tilt[i] ~ Normal(1, 0.7) } }
"""


def run(target, ess, seed):
    return sample(target, "smc", ess, 30 * ess, np.random.default_rng(seed), lambda *_: None)


def uniformity(ranks):
    """The p-value of each parameter, and of all. Fisher's method is too strict where they are correlated."""
    values = stats.kstest(ranks, "uniform", axis=0).pvalue
    return values, stats.combine_pvalues(values).pvalue


def pp(count=100):
    model, random = popdsl.parse(SMALL), np.random.default_rng(0)
    simulator, transform, ranks, converged = Simulator(model), jax.jit(prior_transform(model)), [], 0
    for seed in range(int(count)):
        truth = transform({name: random.random() for name in model.parameters})
        catalog = simulator.catalog(truth, events=16, samples=1024, injections=16_000, seed=seed)
        # A guard would cut the prior that the truth was drawn from.
        outcome = run(Target(model, Points.of(catalog), parse_guards("variance < inf")), 500, seed)
        if outcome.verdict is None:  # as when no sample of some event lies inside the model's fixed edges
            print(f"\nseed {seed} is left out: {outcome.obstacle}")
            continue
        converged += outcome.verdict.converged
        ranks.append(
            [
                np.mean([r.weights @ (r.details.parameters[name] < float(truth[name])) for r in outcome.runs])
                for name in truth
            ]
        )
        print(".", end="", flush=True)
    values, combined = uniformity(ranks)
    print(
        f"\n{converged} of {count} converged; combined p = {combined:.3f};",
        {name: round(float(p), 3) for name, p in zip(truth, values, strict=True)},
    )
    print("each hundred:", [f"{uniformity(ranks[at : at + 100])[1]:.3f}" for at in range(0, len(ranks), 100)])
    print(
        "mean ranks",
        np.mean(ranks, 0).round(3),
        "and their spread against uniform",
        (12**0.5 * np.std(ranks, 0)).round(2),
    )
    return combined > 0.01


def seeds(name="hbh_pbh"):
    points = Points.of(popdsl.catalog(GWTC3 / "catalog.toml"))
    target = Target(popdsl.load(MODELS / f"channels/{name}.pop"), points, parse_guards("variance < 4"))
    verdicts = []
    for seed in range(20):
        verdicts.append(run(target, 2000, seed).verdict)
        print(f"{verdicts[-1].log_evidence:.3f} +- {verdicts[-1].log_evidence_error:.3f}", flush=True)
    values, errors = np.transpose(
        [(verdict.log_evidence, verdict.log_evidence_error) for verdict in verdicts]
    )
    chi_squared = np.sum(((values - np.average(values, weights=errors**-2)) / errors) ** 2)
    p = stats.chi2(19).sf(chi_squared)
    print(f"{name}: {sum(verdict.converged for verdict in verdicts)} converged; scatter {values.std(ddof=1):.4f}, "
          f"stated error {np.sqrt(np.mean(errors**2)):.4f}, "
          f"chi-squared {chi_squared:.1f} for 19 (p = {p:.3f})")  # fmt: skip
    return 0.01 < p < 0.99


# A model, the channels that are off, and the model that is left.
NESTED = [
    ("model_I", "HBH", "ibh_pbh"), ("model_I", "IBH", "hbh_pbh"), ("model_I", "PBH", "ibh_hbh"),
    ("model_II", "HBH PBH", "ibh"), ("model_II", "IBH PBH", "hbh"),
    ("ibh_hbh", "HBH", "ibh"), ("ibh_hbh", "IBH", "hbh"), ("ibh_agn", "AGN", "ibh"), ("ibh_agn", "IBH", "agn"),
    ("ibh_pbh", "PBH", "ibh"), ("hbh_pbh", "PBH", "hbh"),
]  # fmt: skip


def off(folder):
    """The Savage-Dickey ratio. A rate below 0.01 makes no detections, and has a third of its prior."""
    prior, worst = np.log(1e-2 / 1e-4) / np.log(80 / 1e-4), 0
    for name, channels, rest in NESTED:
        whole, part = (popdsl.open_result(Path(folder, f"{each}.nc")) for each in (name, rest))
        found = np.all([whole.posterior[f"{channel}.R0"] < 1e-2 for channel in channels.split()], 0).mean()
        implied = prior ** len(channels.split()) * np.exp(part.log_evidence - whole.log_evidence)
        evidences = np.hypot(whole.record.log_evidence_error, part.record.log_evidence_error)
        miss = (found - implied) / np.sqrt(
            implied * (1 - implied) / whole.record.ess_min + (implied * evidences) ** 2
        )
        worst = max(worst, abs(miss))
        print(
            f"{name} without {channels}: {found:.4f}, and {implied:.4f} from the evidences; {miss:+.1f} errors"
        )
    return worst < 3.5


if __name__ == "__main__":
    sys.exit(not {"pp": pp, "seeds": seeds, "off": off}[sys.argv[1]](*sys.argv[2:]))
