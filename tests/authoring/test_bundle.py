from random import Random

import numpy as np

import popdsl
from popdsl.authoring.formatter import formatted
from popdsl.language.diagnostics import Source
from tests.authoring.texts import scrambled
from tests.support import MASSES, catalog_of, ragged_columns


def test_only_what_is_needed_comes_along_with_its_comments(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/inner.pop").write_text("# Why.\nfn width(x) = x / 2\nfn spare(x) = x\n")
    (tmp_path / "parts/outer.pop").write_text(
        'import "inner.pop"\ncomponent Used { chi1 ~ Normal(0, width(1)) }\n'
        "component Spare { chi2 ~ Normal(0, given_by_its_user) }\n"
    )
    (tmp_path / "model.pop").write_text(f'import "parts/outer.pop"\nuse Used  # mine\n{MASSES}')
    assert popdsl.bundle(tmp_path / "model.pop") == (
        f"use Used  # mine\n{MASSES}\n"
        "# From outer.pop\n\ncomponent Used { chi1 ~ Normal(0, width(1)) }\n\n"
        "# From inner.pop\n\n# Why.\nfn width(x) = x / 2\n"
    )


def test_the_likelihood_is_the_same_to_the_last_bit():
    catalog = catalog_of(*ragged_columns())
    text = scrambled(popdsl.bundle("models/quickstart.pop"), Random(0))
    models = popdsl.load("models/quickstart.pop"), popdsl.parse(formatted(Source("<text>", text)))
    point = dict(R0=20, kappa=2, alpha=3, beta=1, m_min=3, peak=0.1, mu_peak=34, sigma_chi=0.4)
    points = {name: np.array([value], dtype=float) for name, value in point.items()}
    before, after = (popdsl.loglike(model, catalog, points).log_likelihood for model in models)
    assert np.isfinite(before).all()
    assert before == after
