"""The examples' merger rates, from their papers' formulas in NumPy and SciPy. None of popdsl's code is used.

Each takes source-frame columns and a point, and gives the rate density in m1, m2 and the four spin variables.
"""

from itertools import pairwise

import numpy as np
from scipy import interpolate, stats
from scipy.integrate import solve_ivp
from scipy.special import expit

from benchmarks.pbh_fit import PBH_FIT, pbh_spin
from tests.support import planck_taper as taper

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(80)
_NODES, _WEIGHTS = np.sin(np.pi / 2 * _NODES), _WEIGHTS * np.pi / 2 * np.cos(np.pi / 2 * _NODES)


def integral(f, low, high, *inner):
    """For arrays of limits. `f` gets its points along a new first axis."""
    low, high = np.broadcast_arrays(low, np.maximum(low, high))
    edges = np.sort([low, high, *(np.clip(edge, low, high) for edge in inner)], axis=0)
    shares = (_NODES.reshape(-1, *[1] * low.ndim) + 1) / 2
    with np.errstate(divide="ignore", invalid="ignore"):
        return sum(
            np.where(b > a, np.tensordot(_WEIGHTS, f(a + (b - a) * shares), 1), 0) * (b - a) / 2
            for a, b in pairwise(edges)
        )


def density(x, f, low, high, *inner):
    total = integral(f, low, high, *inner)
    return np.where((low <= x) & (x <= high) & (total > 1e-280), f(x) / np.maximum(total, 1e-280), 0)


def normal(x, mu, sigma, low, high):
    return stats.truncnorm.pdf(x, (low - mu) / sigma, (high - mu) / sigma, mu, sigma)


def power_law(x, k, low, high):
    return np.where((low <= x) & (x <= high), (k + 1) * x**k / (high ** (k + 1) - low ** (k + 1)), 0)


def madau(z, gamma, k, z_p):
    return (1 + (1 + z_p) ** -(gamma + k)) * (1 + z) ** gamma / (1 + ((1 + z) / (1 + z_p)) ** (gamma + k))


def power_law_peak(m1, p):
    low, delta, share = p["m_min"], p["delta_m"], p["lambda_peak"]

    def shape(m):
        peak = normal(m, p["mu_peak"], p["sigma_peak"], low, 100)
        return (share * peak + (1 - share) * power_law(m, -p["alpha"], low, p["m_max"])) * taper(
            m, low, delta
        )

    return density(m1, shape, low, 200, low + delta, p["mu_peak"], p["m_max"], 100)


def secondary(c, beta, low, delta, gap=(0, 0)):
    def shape(m):
        return m**beta * taper(m, low, delta) * ((m < gap[0]) | (m > gap[1]))

    return density(c["m2"], shape, low, c["m1"], low + delta, *gap)


def gwtc3_masses(c, p):
    return power_law_peak(c["m1"], p) * secondary(c, p["beta"], p["m_min"], p["delta_m"])


def tilts(c, zeta, mu, sigma):
    return (
        zeta * normal(c["cos_tilt1"], mu, sigma, -1, 1) * normal(c["cos_tilt2"], mu, sigma, -1, 1)
        + (1 - zeta) / 4
    )


def gaussian_spins(c, p):
    sizes = [normal(c[name], p["mu_chi"], p["sigma_chi"], 0, 1) for name in ("chi1", "chi2")]
    return sizes[0] * sizes[1] * tilts(c, p["zeta"], p["mu_t"], p["sigma_t"])


def effective(c, model):
    """`model` is a density of chi_eff, given q."""
    q = c["m2"] / c["m1"]
    total = c["chi1"] * c["cos_tilt1"] + q * c["chi2"] * c["cos_tilt2"]
    ends = np.maximum(-1, (total - 1) / q), np.minimum(1, (total + 1) / q)
    isotropic = (
        (1 + q) / 4 * integral(lambda s: np.log(abs(s)) * np.log(abs(total - q * s)), *ends, 0, total / q)
    )
    return model(total / (1 + q), q) / isotropic / 4


def transition(c, p, mass):
    light = effective(c, lambda x, q: normal(x, p["mu_eff"], p["sigma_eff"], -1, 1))
    return np.where(c["m1"] < mass, light, effective(c, lambda x, q: (abs(x) <= 0.47) / 0.94))


def rate(c, p):
    return p["R0"] * (1 + c["z"]) ** p["kappa"]


def gwtc3_default(c, p):
    size = p["mu_chi"] * (1 - p["mu_chi"]) / p["var_chi"] - 1
    beta = stats.beta(p["mu_chi"] * size, (1 - p["mu_chi"]) * size).pdf
    return (
        rate(c, p)
        * gwtc3_masses(c, p)
        * beta(c["chi1"])
        * beta(c["chi2"])
        * tilts(c, p["zeta"], 1, p["sigma_t"])
    )


def gwtc4_default(c, p):
    low, knee = p["m1_low"], p["m_break"]

    def broken(m):
        return (m / knee) ** -np.where(m < knee, p["alpha_1"], p["alpha_2"])

    def shape(m):
        peaks = [normal(m, p[f"mu_{i}"], p[f"sigma_{i}"], low, np.inf) for i in (1, 2)]
        mixed = p["lambda_0"] * density(m, broken, low, 300, knee) + p["lambda_1"] * peaks[0]
        return (mixed + (1 - p["lambda_0"] - p["lambda_1"]) * peaks[1]) * taper(m, low, p["delta_1"])

    primary = density(c["m1"], shape, low, 300, low + p["delta_1"], p["mu_1"], p["mu_2"], knee, 80)
    return rate(c, p) * primary * secondary(c, p["beta"], p["m2_low"], p["delta_2"]) * gaussian_spins(c, p)


def spin_mass_ratio(c, p):
    def model(x, q):
        width = 10 ** (p["log_sigma_0"] + p["sigma_slope"] * (q - 0.5))
        return normal(x, p["mu_0"] + p["mu_slope"] * (q - 0.5), width, -1, 1)

    return rate(c, p) * gwtc3_masses(c, p) * effective(c, model)


def spin_transition(c, p):
    return rate(c, p) * gwtc3_masses(c, p) * transition(c, p, p["m_t"])


def secondary_gap(c, p):
    lighter = secondary(c, p["beta"], p["m_min"], p["delta_m"], (p["gap"], p["gap"] + p["gap_width"]))
    return rate(c, p) * power_law_peak(c["m1"], p) * lighter * transition(c, p, p["gap"])


def tapered_power_law(m1, alpha, low, high, delta):
    return density(m1, lambda m: m**-alpha * taper(m, low, delta), low, high, low + delta)


def evolving_peak(c, p):
    m1, z, low = c["m1"], c["z"], p["m_min"]
    share = np.clip(p["f_0"] + (p["f_1"] - p["f_0"]) * z, 0, 1)
    peak = normal(m1, p["mu_0"] + p["mu_1"] * z, np.maximum(p["sigma_0"] + p["sigma_1"] * z, 1), low, np.inf)
    primary = share * peak + (1 - share) * tapered_power_law(m1, p["alpha"], low, p["m_max"], p["delta_m"])
    return rate(c, p) * primary * power_law(c["m2"], p["beta"], low, m1) * gaussian_spins(c, p)


def formation_channels(c, p):
    m1, z, low = c["m1"], c["z"], p["m_min"]
    ibh, hbh = (
        p[f"{n}.R0"]
        * madau(z, p[f"{n}.gamma"], p[f"{n}.k"], p[f"{n}.z_p"])
        * tapered_power_law(m1, p[f"{n}.alpha"], low, p[f"{n}.m_max"], 4)
        for n in ("IBH", "HBH")
    )
    log_normal = normal(np.log(m1), np.log(p["PBH.m_c"]), p["PBH.sigma"], np.log(low), np.log(200)) / m1
    pbh = p["PBH.R0"] * (1 + z) ** 1.17 * log_normal
    for i, fit in (1, PBH_FIT[:3]), (2, PBH_FIT[3:]):
        m, chi = c[f"m{i}"], c[f"chi{i}"]
        ibh = ibh * normal(chi, 0, np.clip(p["IBH.chi_0"] + p["IBH.chi_dot"] * m / 30, 0.1, 1), 0, 1)
        ibh *= normal(
            c[f"cos_tilt{i}"], 1, np.clip(p["IBH.delta_0"] + p["IBH.delta_dot"] * m / 30, 0.1, 2), -1, 1
        )
        first = expit((p["HBH.m_t"] - m) / p["HBH.delta_m_t"])
        generations = normal(chi, 0, p["HBH.chi_max"], 0, 1), normal(chi, 0.69, p["HBH.sigma_f"], 0, 1)
        hbh = hbh * (first * generations[0] + (1 - first) * generations[1]) / 2
        pbh = (
            pbh
            * normal(chi, pbh_spin(np, m1, c["m2"] / m1, p["PBH.z_cut"], fit), p["PBH.sigma_chi"], 0, 1)
            / 2
        )
    return (ibh + hbh + pbh) * power_law(c["m2"], p["beta"], low, m1)


def pairing(c, p):
    a, b = p["ns_max"], p["bh_min"]

    def f(m):
        middle = (m / a) ** p["alpha_dip"]
        heavy = (b / a) ** p["alpha_dip"] * (m / b) ** p["alpha_2"]
        value = np.select([m < a, m < b], [(m / a) ** p["alpha_1"], middle], heavy)
        value *= 1 + sum(p[f"c_{i}"] * stats.norm.pdf(m, p[f"mu_{i}"], p[f"sigma_{i}"]) for i in (1, 2))
        for depth, low, high, eta in (
            (p["depth_1"], a, b, 50),
            (p["depth_2"], p["gap_low"], p["gap_high"], 30),
        ):
            value *= 1 - depth / (1 + (low / m) ** eta) / (1 + (m / high) ** eta)
        return value / (1 + (1.2 / m) ** 50) / (1 + (m / 100) ** 5)

    def shape(m1, m2):
        return (
            f(m1)
            * f(m2)
            * (m2 / m1) ** np.where(m2 < 5, p["beta_1"], p["beta_2"])
            * ~((m1 >= 60) & (m2 <= 2))
        )

    edges = 1.2, 2, a, 5, b, p["mu_1"], p["mu_2"], p["gap_low"], 60, p["gap_high"]
    total = integral(lambda m1: integral(lambda m2: shape(m1, m2), 1, m1, *edges), 1, 300, *edges)
    return rate(c, p) * np.where(c["m2"] >= 1, shape(c["m1"], c["m2"]), 0) / total / 4


def splines(c, p):
    def spline(name, low, high):
        values = [value for key, value in p.items() if key.startswith(f"{name}[")]
        knots = low + (high - low) * np.arange(-3, len(values) + 1) / (len(values) - 3)
        curve = interpolate.BSpline(knots, values, 3)
        return lambda x: np.exp(curve(np.clip(x, low, high))), knots

    (mass, knots), (ratio, steps) = spline("mass", np.log(4), np.log(100)), spline("ratio", 0, 1)
    value = density(c["m1"], lambda m: mass(np.log(m)) / m**2, 4, 100, *np.exp(knots))
    value *= density(c["m2"] / c["m1"], ratio, 4 / c["m1"], 1, *steps) / c["m1"]
    for name, vector, low in ("chi", "spin", 0), ("cos_tilt", "tilt", -1):
        shape, knots = spline(vector, low, 1)
        value *= np.prod([density(c[f"{name}{i}"], shape, low, 1, *knots) for i in (1, 2)], axis=0)
    epoch, _ = spline("epoch", 0, np.log(3))
    return p["R0"] * (1 + c["z"]) ** 2.7 * epoch(np.log1p(c["z"])) / epoch(0) * value


def spectral_sirens(c, p):
    return p["R0"] * madau(c["z"], p["gamma"], p["k"], p["z_p"]) * gwtc3_masses(c, p) / 4


def weights(model, samples, p):
    """Of detector-frame samples, in the point's own universe."""
    h0, matter, w0, xi = p.get("H0", 67.9), p.get("Om", 0.3065), p.get("w0", -1), p.get("Xi_0", 1)

    def hubble(z):
        return 299792.458 / h0 / np.sqrt(matter * (1 + z) ** 3 + (1 - matter) * (1 + z) ** (3 + 3 * w0))

    comoving = solve_ivp(lambda z, _: [hubble(z)], (0, 40), [0], rtol=1e-11, atol=1e-9, dense_output=True).sol
    grid = np.geomspace(1e-5, 40, 3000)
    distance = interpolate.CubicSpline(
        grid, (1 + grid) * comoving(grid)[0] * (xi + (1 - xi) / (1 + grid) ** 1.91)
    )
    z = interpolate.CubicSpline(distance(grid), grid)(samples.luminosity_distance)
    columns = samples.columns() | {
        "m1": samples.m1_detector / (1 + z),
        "m2": samples.m2_detector / (1 + z),
        "z": z,
    }
    volume = 4e-9 * np.pi * comoving(z)[0] ** 2 * hubble(z)
    with np.errstate(all="ignore"):
        return model(columns, p) * volume / (1 + z) ** 3 / distance(z, 1) / np.exp(samples.log_prior)


def estimate(model, catalog, point):
    """ln L and the expected detections."""
    found = catalog.injections
    expected = found.analysis_time * weights(model, found.samples, point).sum() / found.total_generated
    means = [weights(model, event.samples, point).mean() for event in catalog.events]
    return np.log(np.multiply(found.analysis_time, means)).sum() - expected, expected
