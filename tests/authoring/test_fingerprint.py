import json
from pathlib import Path
from random import Random

import pytest

import popdsl
from popdsl.authoring.fingerprint import library_fingerprints
from popdsl.files import MODELS
from tests.authoring.texts import ODD, SHIPPED, graphs, program, with_one_change
from tests.support import MASSES

PINNED = json.loads((Path(__file__).parent / "fingerprints.json").read_text())


def fingerprint(text):
    return popdsl.fingerprint(popdsl.parse(text))


def test_released_definitions_never_change():
    """Papers depend on these. Pin each new definition; for other behaviour, add one with another name."""
    found = {
        f"std/{p.name}": library_fingerprints(program(p.read_text())) for p in (MODELS / "std").glob("*.pop")
    }
    assert found == PINNED["library"]


def test_the_rules_never_change():
    assert fingerprint(ODD) == PINNED["odd"]
    assert {name: popdsl.fingerprint(name) for name in PINNED["models"]} == PINNED["models"]


def test_the_name_of_a_fixed_parameter_is_part_of_a_component():
    one, other = (f"component C {{ param {name} = 1; chi1 ~ Normal(0, {name}) }}" for name in "ab")
    assert library_fingerprints(program(one)) != library_fingerprints(program(other))


BASE = "param a ~ Uniform(1, 2)\nparam b ~ Uniform(1, 2)\n" + MASSES


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("", 'title "t"; cite "c"; data "demo"; import "std/spin.pop"  # and a comment'),
        ("", "guard (1.0 > variance)"),
        ("", "let saved = a * b; fn unused(x) = x; component Unused { param c = 1 }"),
        ("guard variance < 2; guard n_eff_event > 5", "guard n_eff_event > 5 and variance < 2"),
        ("require a < b; require b < 1.9", "require b < 1.9 and b > a"),
        (
            "chi1 ~ Normal(a * b + 1, 2)",
            "fn f(x, y) = (y * x); param c = 2.; let d = 1 + f(a, b); chi1 ~ Normal(d, c)",
        ),
        (
            "chi1 ~ Beta(a, m1); chi2 ~ Beta(a, m2)",
            "component S { for i in 2, 1 { chi[i] ~ Beta(a, m[i]) } }; use S",
        ),
        (
            "chi1 ~ mix { 0.2: Beta(a, 1); 0.8: Beta(1, b) }",
            "chi1 ~ mix { 0.8: Beta(1, b); 0.2: Beta(a, 1) }",
        ),
        ("param c, d ~ Normal(0, 1)", "param d ~ Normal(0, 1); param c ~ Normal(0, 1)"),
        ("param c ~ Normal(0, 1)", "param c ~ Normal(0, 5); set c ~ Normal(0, 1)"),
    ],
)
def test_what_does_not_count(one, other):
    assert fingerprint(BASE + one) == fingerprint(BASE + other)


def test_what_counts():
    variants = [
        "",
        "param c ~ Uniform(1, 2)",
        "rate c ~ Uniform(1, 2)",
        "param c, d ~ Dirichlet(1, 2)",
        "param d, c ~ Dirichlet(1, 2)",
        *(f"param c, d, e ~ Dirichlet(1, 2, 3); set c = {value}" for value in (0.1, 0.2)),
        *(
            f"param c[{size}] ~ Normal(0, 1); chi1 ~ Normal(c[{i}], 1)"
            for size, i in ((2, 1), (2, 2), (3, 2))
        ),
        *(f"param m, cos_tilt = 1; chi1 ~ Normal({name}[2] + 1, 1)" for name in ("m", "cos_tilt")),
        "cosmology FlatWCDM(70, 0.3, -1)",
        "cosmology FlatWCDM(70, 0.3, -a)",
        "require a < b",
        "require b < a",
        "require a <= b",
        "guard variance < 4",
        "guard variance <= 1",
        "evolution (1 + z)^a",
        "evolution (1 + z)^b",
        *(
            f"chi1 ~ Normal({mean}, 1)"
            for mean in ("a - b", "b - a", "a / b", "a^b", "b^a", "-a", "m1", "m2")
        ),
        *(f"chi1 ~ Normal({mean}, 1)" for mean in ("a - (b - 1)", "a - b - 1", "1", "1.0000000000000002")),
        "chi2 ~ Normal(1, 1)",
        "chi1 ~ mix { 0.2: Beta(a, 1); else: Beta(1, b) }",
        "chi1 ~ mix { 0.2: Beta(1, b); else: Beta(a, 1) }",
        "mix { 0.2: { chi1 ~ Beta(a, 1); chi2 ~ Beta(a, 1) }; else: {} }",
        "mix { 0.2: { chi1 ~ Beta(a, 1) }; else: {} }; mix { 0.2: { chi2 ~ Beta(a, 1) }; else: {} }",
        "channel A { rate R = a; chi1 ~ Beta(2, 2) }; channel B { rate R = b }",
        "channel A { rate R = b; chi1 ~ Beta(2, 2) }; channel B { rate R = a }",
    ]
    assert len({fingerprint(BASE + variant) for variant in variants}) == len(variants)


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_a_bundle_in_any_order_is_the_same_model(path):
    model, text = popdsl.load(path), popdsl.bundle(path)
    statements = [statement.span.text for statement in program(text).statements]
    assert not any(statement.startswith("import") for statement in statements)
    Random(0).shuffle(statements)
    for copy in map(popdsl.parse, (text, "\n".join(statements))):
        assert graphs(copy) == graphs(model)
        assert popdsl.fingerprint(copy) == popdsl.fingerprint(model)


@pytest.mark.parametrize("name", ["odd", "models/examples/gwtc4_default.pop"])
def test_any_change_to_the_compiled_model_shows(name):
    text = ODD if name == "odd" else popdsl.bundle(name)
    original, random, changed = popdsl.parse(text), Random(1), 0
    while changed < 8:
        try:
            mutant = popdsl.parse(with_one_change(text, random))
        except popdsl.PopdslError:
            continue
        if graphs(mutant) != graphs(original):
            changed += 1
            difference = popdsl.diff(original, mutant)
            assert difference.fingerprints[0] != difference.fingerprints[1]
            assert 1 <= len(difference.changes) <= 6
