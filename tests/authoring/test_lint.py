import re

import pytest

import popdsl
from tests.authoring.texts import SHIPPED
from tests.support import MASSES, catalog_of, ragged_columns

A, B = "param a ~ Uniform(1, 2)\n", "param b ~ Uniform(1, 2)\n"


@pytest.mark.parametrize(
    ("statements", "unused"),
    [
        (A + B + "chi1 ~ Beta(a, 1); let saved = b", ["b"]),
        (A + B + "require a < b", ["a", "b"]),
        (A + B + "require a < b; chi1 ~ Beta(a, 1)", []),
        (A + "param b ~ Normal(a, 1); evolution (1 + z)^b", []),
        (A + "param b = a; fn f(a) = a; chi1 ~ Beta(f(2), 1)", ["a", "b"]),
        (A + "rate R = 10 * a", []),
        (A + "component C { param a; chi1 ~ Beta(a, 1) }; use C { a = a }", []),
        (A + "component C { param a; chi1 ~ Beta(a, 1) }; use C as c { a = a }", []),
        (A + "mix { a - 1: { chi1 ~ Beta(2, 1) }; else: {} }", []),
    ],
)
def test_unused_parameters(statements, unused):
    findings = popdsl.lint(popdsl.parse(MASSES + statements))
    assert [finding.span.text for finding in findings] == unused


def test_no_shipped_model_has_one():
    assert [finding for path in SHIPPED for finding in popdsl.lint(path)] == []


def test_the_share_outside_the_coverage():
    catalog = catalog_of(*ragged_columns(), {"m1": (2, 100), "m2": (2, 100), "z": (0, 1)})
    text = "param top ~ Uniform(50, {})\nm1 ~ Uniform(10, top)\nq ~ Uniform({} / m1, 0.5)"
    assert popdsl.lint(popdsl.parse(text.format(100, 2)), catalog) == []
    heavy, light = popdsl.lint(popdsl.parse(text.format(190, 0)), catalog)
    worst, _, affected = map(float, re.findall(r"([\d.]+)%", heavy.message))
    assert ("m1 above 100" in heavy.message, heavy.span.line) == (True, 2)
    assert worst == pytest.approx(50, abs=4)
    assert affected == pytest.approx(100 * 90 / 140, abs=15)
    assert ("m2 below 2" in light.message, light.span.line) == (True, 3)
