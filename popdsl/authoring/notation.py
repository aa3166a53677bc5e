"""The sentences that explain the notation of a methods section. Only those that it needs are printed."""

NOTATION = {
    "": "Every density is truncated to its variable's physical range, and to any range written below its symbol, "
    "and is then normalised.",
    "Uniform": r"$\mathcal{U}(x \mid a, b)$ is uniform from $a$ to $b$.",
    "LogUniform": r"$\mathcal{LU}(x \mid a, b) \propto 1 / x$ from $a$ to $b$.",
    "Normal": r"$\mathcal{N}(x \mid \mu, \sigma) \propto \exp[-(x - \mu)^2 / 2\sigma^2]$.",
    "LogNormal": r"$\mathcal{LN}(x \mid \mu, \sigma) \propto x^{-1} \exp[-(\ln x - \mu)^2 / 2\sigma^2]$.",
    "Beta": r"$\mathrm{Beta}(x \mid a, b) \propto x^{a - 1} (1 - x)^{b - 1}$.",
    "PowerLaw": r"$\mathcal{P}(x \mid k) \propto x^k$.",
    "BrokenPowerLaw": r"$\mathcal{BP}(x \mid k_1, k_2, b)$ goes as $(x / b)^{k_1}$ below $b$, "
    r"and as $(x / b)^{k_2}$ above it.",
    "Dirichlet": r"$\mathrm{Dirichlet}(a_1, \dots, a_n) \propto \prod_j x_j^{a_j - 1}$, where the $x_j$ sum to 1.",
    "RandomWalk": r"$\mathrm{RandomWalk}(n, s, w) \propto \exp[-\sum_j (\Delta^n x_j)^2 / 2 s^2 "
    r"- \sum_j x_j^2 / 2 w^2]$, where $\Delta^n$ takes differences of order $n$.",
    "bspline": r"$\mathrm{bspline}(x, c, a, b)$ is the cubic B-spline with coefficients $c$ and evenly spaced knots "
    r"from $a$ to $b$, and is constant beyond them.",
    "FlatLambdaCDM": r"$\mathrm{FlatLambdaCDM}(H_0, \Omega_m)$ is a flat universe with a cosmological constant.",
    "FlatWCDM": r"$\mathrm{FlatWCDM}(H_0, \Omega_m, w)$ is a flat universe whose dark energy has a constant "
    r"equation of state $w$.",
    "normalised": r"$\langle f \rangle$ is $f$, normalised in its own variable.",
    "indicator": r"$\mathbf{1}[c]$ is 1 where $c$ holds, and 0 elsewhere.",
    "sigmoid": r"$\mathrm{sigmoid}(x) = 1 / (1 + e^{-x})$.",
    "clip": r"$\mathrm{clip}(x, a, b) = \min(\max(x, a), b)$.",
    "taper": r"$\mathrm{taper}(x, a, w)$ is 0 up to $a$, 1 from $a + w$, and $1 / (1 + e^{1/u - 1/(1 - u)})$ between, "
    r"with $u = (x - a) / w$.",
}
GUARD_SYMBOLS = {
    "variance": r"\mathrm{Var}(\ln\mathcal{L})",
    "n_eff_event": r"\min_{j} N_{\mathrm{eff},j}",
    "n_eff_injections": r"N_{\mathrm{eff},\mathrm{inj}}",
    "n_events": r"N_{\mathrm{obs}}",
}
