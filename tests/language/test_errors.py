"""In each program `§` marks the place that the error must point at."""

import random

import pytest

import popdsl
from popdsl.files import MODELS
from popdsl.language.diagnostics import ModelError
from tests.support import MASSES as M

C = "component C { param a ~ Uniform(0, 1) }\n"
BAD = {
    M + "param a ~ Uniform§(0, 1\nparam b = 1": "this `(` is never closed",
    M + "channel A §{ rate R = 1": "this `{` is never closed",
    M + "let a = 2 *§* 3": "write a power with `^`",
    M + "let a = 2 §b": "write `*` to multiply",
    M + "let a = 1 +§": "expected an expression",
    M + "let a = §\u22121": "type a plain `-`",
    M + "title §'x'": "straight double quotes",
    M + "/§/ note": "comments start with `#`",
    M + "§parm a = 1": "did you mean `param`?",
    M + "§Param a = 1": "did you mean `param`?",
    M + "§a = 1": "write `let a = ...`",
    M + "param §rate = 1": "`rate` is a keyword",
    M + "§}": "no `{` is open",
    M + "chi1 ~ Normal(0, 1) in §(0, 1)": "in [low, high]",
    M + "chi1 ~ §normal(0, 1)": "did you mean `Normal`?",
    M + "chi1 ~ §Normal(0, 1, 0, 1)": "takes 2 arguments, not 4",
    M + "param width = 1\nchi1 ~ Normal(0, §widht)": "did you mean `width`?",
    M + "§a_1 ~ Uniform(0, 1)": "did you mean `chi1`?",
    M + "chi1 ~ §0.5": "expected a distribution",
    M + "chi1 ~ 2 * §Normal(0, 1)": "expected a number",
    M + "chi[§3] ~ Uniform(0, 1)": "must be 1 or 2",
    M + "chi1 ~ Uniform(0, 1)\n§chi1 ~ Beta(2, 2)": "`chi1` has two densities",
    M + "§q ~ Uniform(0, 1)": "two densities",
    M + "channel A { rate R = 1; §m1 ~ Uniform(5, 9) }": "two densities",
    "§chi1 ~ Uniform(0, 1)": "no mass density",
    "m1 ~ Uniform(5, 9)\nchannel §A { rate R = 1 }": "no mass density for `m2` or `q`",
    M + "§z ~ Uniform(0, 1)": "write `evolution f`",
    "for i in 1, 2 { §m[i] ~ Uniform(5, 9) }": "joint form",
    M + "chi_eff ~ Normal(0, 1)\n§chi1 ~ Beta(1, 2)": "cannot share a channel with `chi_eff`",
    M + "chi_p ~ Normal(0, 1)\n§chi_eff ~ Normal(chi2, 1)": "`chi2` cannot share",
    M + "§chi_eff ~ Normal(chi_p, 1)": "`chi_p` is mentioned, but has no density",
    M + "§chi1 ~ Normal(chi_eff, 1)": "may mention itself only",
    M + "mix { 0.5: { chi_p ~ Beta(1, 2) }; §else: {} }": "no density for `chi_p`",
    M + "§chi1, chi2 ~ Normal(0, 1)": "must be a `Density(...)`",
    M + "chi1, §chi1 ~ Density(1)": "listed twice",
    M + "chi1, chi2, §cos_tilt1 ~ Density(1)": "two variables at most",
    M + "§chi1, chi2 ~ Density(1) in [0, chi1]": "cannot depend on `chi1`",
    M + "chi1, chi2 ~ Density(§chi1 - chi2)": "must be 0 or more",
    M + "param a, b ~ §Dirichlet(1, 1, 1)": "one argument for each parameter",
    M + "param a, b ~ §Dirichlet(1, -1)": "must be positive",
    M + "param a ~ §RandomWalk(1, 1, 1)": "for several parameters together",
    M + "chi1 ~ §Dirichlet(1, 1)": "only be the whole prior",
    M + "param c[3] ~ RandomWalk(§3, 1, 1)": "from 1 to 2",
    M + "param c[§2.5] ~ Normal(0, 1)": "fixed whole number",
    M + "param c[§1e9] ~ Normal(0, 1)": "from 1 to 200",
    M + "param §chi[3] ~ Normal(0, 1)": "is a variable",
    M + "param c[3] ~ Normal(0, 1)\nlet a = c[§4]": "from 1 to 3",
    M + "param c[3] ~ Normal(0, 1)\nlet a = 2 * §c": "found a vector",
    M + "param c[3] ~ Normal(0, 1)\n§c[1] ~ Normal(0, 1)": "is not a variable",
    M + "param c[3] ~ Normal(0, 1)\nevolution exp(bspline(z, §c, 0, 1))": "at least 4",
    M + "param c[4] ~ Normal(0, 1)\nevolution exp(§bspline(z, c, 1, 0))": "positive and finite",
    M + "chi1 ~ Density(pdf(§PowerLaw(2), chi1))": "must be finite",
    M + "chi1 ~ Density(pdf(Normal(0, 1) times chi1, §2 * chi1))": "plain variable",
    M + "let §" + "a" * 201 + " = 1": "at most 200 characters",
    M + "channel " + "A" * 150 + " { param §" + "a" * 50 + " = 1 }": "with its prefixes",
    M + "evolution §checked(m1, 0, 1)": "depends on `z` alone",
    "rate §clip": "already a built-in function",
    M + "cosmology §Planck15": "FlatLambdaCDM(H0, Om)",
    M + "param Om ~ Uniform(0, 2)\n§cosmology FlatLambdaCDM(70, Om)": "between 0 and 1",
    M + "cosmology FlatLambdaCDM(70, 0.3) times §m1": "on `z` alone",
    M + "cosmology FlatLambdaCDM(70, 0.3)\n§cosmology FlatWCDM(70, 0.3, -1)": "only one `cosmology`",
    M + "channel A { §cosmology FlatLambdaCDM(70, 0.3) }": "all channels share",
    M + "param alpha = 1\nset §alpah = 2": "did you mean `alpha`?",
    M + "param a = 1\nset a = 2\nset §a = 3": "set twice",
    M + "§chi1 ~ Normal(chi2, 1)\nchi2 ~ Normal(chi1, 1)": "chi1 -> chi2 -> chi1",
    "§m1 ~ Uniform(m2, 50)\nm2 ~ Uniform(3, 10)": "m2 is at most m1",
    M + "§chi1 ~ Normal(chi1, 1)": "may mention itself only",
    "m1 ~ Uniform(5, 9)\n§q ~ Uniform(0, m2 / 5)": "`m2` follows from it",
    M + "chi1 ~ if m1 < 9 then Beta(2, 2) else §Beta(1, 2) in [0, 0.5]": "`in` after an `if`",
    M + "chi1 ~ if m1 < 9 then Beta(2, 2) else §Beta(1, 2) times chi1": "`times` after an `if`",
    M + "chi1 ~ §if m1 < 9 then Beta(2, 2) else 1": "a number and the other a distribution",
    M + "rate §R = 1\nchannel A { rate S = 1 }": "top-level `rate`",
    M + "channel A { rate R = 1 }\nchannel §B { }": "has no `rate`",
    M + "rate R = 1\nrate §S = 2": "only one `rate`",
    M + "rate §R ~ Normal(1, 1)": "a rate must be 0 or more",
    M + "evolution 1 + z\nchannel A { §evolution 1 + z }": "only one `evolution`",
    M + "evolution §z^2": "at z = 0 must be positive",
    M + "evolution §m1 + z": "depends on `z` alone",
    M + "param a = 1\nlet §a = 2": "declared twice",
    M + "param a = 1\nchannel A { param §a = 2 }": "would shadow",
    M + "param i = 1\nfor §i in 1, 2 { chi[i] ~ Beta(2, 2) }": "would shadow",
    M + "param §q = 1": "already a variable",
    M + "fn §exp(x) = x": "already a built-in function",
    M + "param §chain ~ Uniform(0, 1)": "results use the name",
    M + C + "use C\n§use C": "use ... as name",
    M + C + "use C { §b = 1 }": "`C` has no parameter `b`",
    M + C + "use C { a = 1; §a = 2 }": "set twice",
    M + C + "component §C { }": "defined twice",
    M + "component Spins { }\nuse §Spin": "did you mean `Spins`?",
    M + "component D { param a }\n§use D": "`a` has no prior and no value",
    M + "component D { §use D }\nuse D": "in a cycle",
    M + "component Unused { chi1 ~ Normal(0, §nothing) }": "unknown name `nothing`",
    M + "component D { §guard variance < 1 }\nuse D": "belongs at the top level",
    M + "fn §f(x) = f(x) + 1\nlet a = f(1)": "recursion",
    M + "let §a = b\nlet b = a": "a -> b -> a",
    M + "param a ~ §Uniform(0, b)\nparam b ~ Uniform(0, a)": "priors depend on each other",
    M + "param a ~ §Uniform(0, m1)": "cannot depend on the variable",
    M + "param a = §m1": "cannot depend on the variable",
    M + "param a = §Uniform(0, 1)": "write `~`",
    M + "param a ~ §Uniform(2, 1)": "range must be positive",
    M + "param a ~ §PowerLaw(-2)": "must be finite",
    M + "param a ~ §LogUniform(0, 1)": "lower limit of `LogUniform` must be positive",
    "m1 ~ §PowerLaw(-2)\nq ~ Uniform(0, 1)": "limit the range",
    M + "require §m1 > 3": "tests parameters",
    M + "param s ~ Uniform(-0.01, 1)\nchi1 ~ §Normal(0, s)": "width of `Normal` must be positive",
    M + "param s ~ Normal(0.5, 0.1)\nchi1 ~ §Normal(0, s)": "width of `Normal` must be positive",
    M + "param s ~ Uniform(0, 0.02)\nchi1 ~ §Normal(0, 1 - s * m1)": "at m1 = ",
    M + "param f ~ Uniform(0, 1.01)\nchi1 ~ mix { §f: Beta(1, 2); else: Beta(2, 1) }": "between 0 and 1",
    M + "chi1 ~ mix { 0.7: Beta(1, 2); 0.6: Beta(2, 2); §else: Beta(2, 1) }": "but it is -0.3",
    M + "chi1 ~ §mix { 0.7: Beta(1, 2); 0.2: Beta(2, 1) }": "weights must be 1, but it is 0.9",
    M + "chi1 ~ mix { §else: Beta(1, 2); 0.2: Beta(2, 1) }": "last arm",
    M + "chi1 ~ Density(§chi1 - 0.5)": "a density must be 0 or more",
    M + "param a ~ Uniform(-1, 1)\nchi1 ~ Beta(2, 2) in [§sqrt(a), 1]": "a limit must be a number",
    "m1 ~ Uniform(5, 9)\nmix { 0.5: { q ~ Beta(2, 1) }; §else: { } }": "no density for `m2`",
    M + "guard §varience < 1": "did you mean `variance`?",
    M + "guard §variance > 1": "only the unreliable",
    M + '§import "std/mas.pop"': "did you mean `std/mass.pop`?",
    M + '§import "/etc/passwd"': "only .pop files",
    M + 'title "a"\n§title "b"': "only one `title`",
}


def errors(text):
    with pytest.raises(ModelError) as caught:
        popdsl.parse(text)
    return caught.value


@pytest.mark.parametrize(("marked", "words"), BAD.items())
def test_the_error_has_the_right_place_and_words(marked, words):
    (diagnostic,) = errors(marked.replace("§", "")).diagnostics
    assert words in str(diagnostic)
    assert diagnostic.span.start == marked.index("§")


def test_the_layout_of_an_error():
    assert str(errors(M + "param width = 1\nchi1 ~ Normal(0, widht)")).splitlines() == [
        "<model>:4:18: error: unknown name `widht`",
        "    4 | chi1 ~ Normal(0, widht)",
        "      |                  ^^^^^",
        "  help: did you mean `width`? If not, declare it with `param` or `let`",
    ]


def test_all_errors_come_in_one_run_and_none_follows_from_another():
    text = (
        M + "param a ~ Uniform(0 1)\nchi1 ~ Normal(b, c)\nlet d = ) + a\nz ~ Beta(a, d)\nchi2 ~ Normal(a, d)"
    )
    assert [entry.span.line for entry in errors(text).diagnostics] == [3, 4, 4, 5, 6]


def test_a_fault_in_the_library_names_the_line_that_used_it():
    message = str(errors(f'import "std/spin.pop"\n{M}use Primordial {{ z_cut ~ Uniform(5, 30) }}'))
    assert "std/spin.pop" in message
    assert "between 10 and 30" in message
    assert "<model>:4:1" in message


DOUBLING = "".join(f"fn f{n}(x) = f{n - 1}(x) + f{n - 1}(x + {n})\n" for n in range(1, 40))


@pytest.mark.parametrize(
    "text",
    [
        "let a = " + "(" * 5000 + "1" + ")" * 5000,
        "let a = " + "-" * 5000 + "1",
        "let a = 2" + "^2" * 5000,
        "".join(f"let a{n} = a{n + 1}\n" for n in range(2000)) + "let a2000 = 1",
        f"fn f0(x) = x\n{DOUBLING}let a = f39(1)",
        "component C0 { }\n"
        + "".join(f"component C{n} {{ use C{n - 1}; use C{n - 1} }}\n" for n in range(1, 40))
        + "use C39",
        "for a in 1, 2, 3, 4 { " * 20 + "}" * 20,
        "let d0 = Beta(2, 2)\n"
        + "".join(f"let d{n} = mix {{ 0.5: d{n - 1}; else: d{n - 1} }}\n" for n in range(1, 40)),
    ],
    ids=lambda text: text[:20],
)
def test_a_bomb_is_refused(text):
    assert any(words in str(errors(M + text)) for words in ("more than", "at most"))


@pytest.mark.parametrize(("content", "words"), [(b"#" * 300_000, "at most"), (M.encode("utf-16"), "UTF-8")])
def test_unreadable_files(tmp_path, content, words):
    (tmp_path / "bad.pop").write_bytes(content)
    with pytest.raises(popdsl.PopdslError, match=f"bad.pop.*{words}"):
        popdsl.load(tmp_path / "bad.pop")


def test_damaged_models_give_located_errors_and_nothing_else():
    chance = random.Random(0)
    sources = [popdsl.load(MODELS / name).text.split(" ") for name in ("quickstart.pop", "channels/agn.pop")]
    refused = 0
    for _ in range(150):
        words = list(chance.choice(sources))
        for _ in range(chance.randint(1, 3)):
            words[chance.choice([i for i, word in enumerate(words) if word])] = chance.choice(words)
        try:
            popdsl.parse(" ".join(words))
        except ModelError as fault:
            assert "<model>:" in str(fault)
            refused += 1
    assert refused > 75
