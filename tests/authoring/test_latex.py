import re
import shutil
import subprocess

import pytest

import popdsl
from popdsl.authoring.notation import NOTATION
from popdsl.language.names import BUILT_IN
from popdsl.language.symbols import latex_text
from tests.authoring.texts import ODD, SHIPPED
from tests.support import MASSES


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_every_shipped_model_compiles_and_fits_the_page(tmp_path):
    first, *others = SHIPPED
    sections = [popdsl.latex(model, body=True) for model in (*others, popdsl.parse(ODD))]
    sections += [
        latex_text("".join(map(chr, range(start, start + 4)))) + "\n\n" for start in range(0, 0x400, 4)
    ]
    text = popdsl.latex(first).replace(r"\end{document}", "".join(sections) + r"\end{document}")
    assert text.isascii()
    (tmp_path / "methods.tex").write_text(text)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "methods.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert re.findall(r"Overfull \\hbox.*", done.stdout) == []


def written(statements):
    return " ".join(popdsl.latex(popdsl.parse(MASSES + statements), body=True).split())


@pytest.mark.parametrize(
    ("expression", "formula"),
    [
        ("a - (b - 1)", r"a - (b - 1)"),
        ("a + (b - 1)", r"a + b - 1"),
        ("a - -b", r"a - ({-}b)"),
        ("-a^2", r"{-}a^{2}"),
        ("(-a)^2", r"({-}a)^{2}"),
        ("(a^b)^2", r"(a^{b})^{2}"),
        ("a^b^2", r"a^{b^{2}}"),
        ("a / b * 2", r"\frac{a \times 2}{b}"),
        ("a / (b * 2)", r"\frac{a}{b \times 2}"),
        ("(a + 1) * b", r"(a + 1)\,b"),
        ("2^(a / (b * 3))", r"2^{a / (b \times 3)}"),
        ("2.5e-3 * log(a)", r"2.5 \times 10^{-3}\,\ln(a)"),
        ("(a < b or b < 1) and a >= 1", r"\mathbf{1}\bigl[(a < b \lor b < 1) \land a \ge 1\bigr]"),
        (
            "if a < b then 1 else 2",
            r"\begin{cases} 1 & \text{if } a < b \\ {}2 & \text{otherwise} \end{cases}",
        ),
    ],
)
def test_formulas_keep_their_grouping(expression, formula):
    text = written(f"param a = 1; param b = 2; let f = {expression}; chi1 ~ Normal(f, 1)")
    assert f"f &= {formula} \\end{{align}}" in text


def test_only_a_normalised_density_is_an_equality():
    text = written("chi1 ~ mix { 0.2: Density(chi1 * m2); else: Beta(2, 2) }; chi2 ~ Beta(2, 2) times chi2")
    assert (
        r"p(\chi_{1} \mid m_{2}) &= 0.2\,\langle \chi_{1}\,m_{2}\rangle + (1 - 0.2)\,\mathrm{Beta}(" in text
    )
    assert r"p(\chi_{2}) &\propto \mathrm{Beta}(\chi_{2} \mid 2, 2)\,\chi_{2}" in text
    assert r"p(m_{2} \mid m_{1}) &= \mathcal{U}(m_{2} \mid 2, m_{1})" in text
    assert r"flat in $\cos\,\theta_{1}$, $\cos\,\theta_{2}$." in text


def test_two_names_never_share_a_symbol():
    assert r"\mathcal{N}(\chi_{1} \mid \mathrm{m\_1}, m_{1})" in written(
        "param m_1 = 1; chi1 ~ Normal(m_1, m1)"
    )


def test_the_table_has_every_parameter_and_a_title_stays_text():
    model = popdsl.parse(ODD)
    text = popdsl.latex(model)
    names = {name.replace("\\_", "_") for name in re.findall(r"& \\texttt\{(.*?)\} &", text)}
    assert set(model.parameters) < names
    assert r"\input" not in text


def test_the_notation_explains_every_built_in_that_is_not_standard():
    standard = "exp log log10 sqrt abs erf tanh sin cos min max checked pdf Density".split()  # noqa: SIM905
    wanted = {name for name, kind in BUILT_IN.items() if kind not in ("variable", "built-in constant")}
    assert wanted - {*standard, *NOTATION} == set()
