import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.mathtext import MathTextParser

from popdsl.language.symbols import latex_symbol, latex_text


@pytest.mark.parametrize(
    ("name", "symbol"),
    [
        ("q", "q"),
        ("m1", "m_{1}"),
        ("alpha", r"\alpha"),
        ("chi_eff", r"\chi_{\mathrm{eff}}"),
        ("cos_tilt1", r"\cos\,\theta_{1}"),
        ("HBH.delta_m_t", r"\delta_{m,t}^{\mathrm{HBH}}"),
        ("mu_chi", r"\mu_{\chi}"),
        ("chi_dot", r"\dot{\chi}"),
        ("c[3]", "c_{3}"),
        ("B.fast.width", r"\mathrm{width}^{\mathrm{B},\mathrm{fast}}"),
        ("log10_R0", r"\log_{10}\,R_{0}"),
        ("__", r"\mathrm{\_\_}"),
    ],
)
def test_names_become_symbols(name, symbol):
    assert latex_symbol(name) == symbol


WORDS = st.sampled_from(["_", "_", ".", "1", "a", "chi", "cos", "dot", "log10", "inf", "[2]", "$", "}", "é"])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(WORDS, max_size=6).map("".join))
def test_mathtext_reads_every_symbol(name):
    assert MathTextParser("path").parse(f"${latex_symbol(name)}$").width > 0


def test_text_stays_text():
    assert latex_text("\\input{a_b} 5%\n\n$") == r"\textbackslash{}input\{a\_b\} 5\% \$"
    assert latex_text("Zoë χ 中\x00") == r"Zo\"{e} $\chi$ {[}U+4E2D{]}{[}U+0000{]}"
