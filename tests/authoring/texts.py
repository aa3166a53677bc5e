"""Model texts, and ways to rewrite them."""

import re

from popdsl.files import MODELS
from popdsl.language.diagnostics import Source
from popdsl.language.model import Density
from popdsl.language.parser import grammar
from popdsl.language.program import assemble

FILES = sorted(MODELS.rglob("*.pop"))
SHIPPED = [path for path in FILES if path.parent.name != "std"]

# Whatever the shipped models leave out.
ODD = """title "100% \\"odd\\" & <b>$x$</b> # \\\\input{a} 中"
cite "Zoë_1 [2]"
component Peak {
  param centre ~ Normal(30, 5) in [20, 40]
  param width = 2
  param scale = 1
  let shape = Normal(centre, width * scale)
}
param scale ~ Density(exp(-scale)) in [0.5, 2]
param m_1 ~ mix { 0.3: Uniform(4, 5); else: LogNormal(1.6, 1e-1) in [4, 6] }
param w ~ Beta(2, 2)
param tie = 2 * half
let half = w / 2
fn falling(k) = PowerLaw(-k) in [m_1, 1e2]
fn cut(d, at) = d times (m1 < at or not m1 > 2.5e1 and z != 0)
channel A {
  rate R = 10 * tie
  use Peak { scale = 2 * scale; width = abs(-3) }
  m1 ~ mix { w: shape; 0: cut(falling(2), 50); else: mix { 1: falling(3) } in [5, 60] times sqrt(m1) }
  q ~ if m1 < 20 then Uniform(0, 1) else if z > 1 then PowerLaw(2) else Density(1 + m2 / m1^2^0.5)
  for i in 1, 2 {
    let s = (if m[i] > 30 then 0.3 else 0.1) - -0.1
    chi[i] ~ Normal(chi_mean / (1 + w / (2 - w)), s)
  }
  let chi_mean = log10(2) - (w - 1)
}
channel B {
  rate R ~ LogUniform(1, 10)
  use Peak as p { scale = scale }
  m1 ~ p.shape
  m2 ~ BrokenPowerLaw(1, -1, 10) in [2, inf]
  mix { w: { chi1 ~ Beta(2, 3) }; else: { cos_tilt1 ~ Normal(1, 1) } }
  evolution exp(-z / pi)
}
for k in 1, 2 { require A.centre > k * m_1 }
guard n_eff_event >= 20 and 4 * n_events < n_eff_injections
"""


def program(text):
    return assemble(Source("<text>", text), MODELS)


def scrambled(text, random):
    """The same tokens, with other spaces, line breaks and comments."""
    pieces, previous = [], "_END"
    for token in grammar().parse_interactive(text, start="file").lexer_thread.lex(None):
        gaps = [" ", "   ", "\t"]
        if previous in ("PLUS", "STAR", "COMMA", "LPAR", "LBRACE", "TILDE", "COLON", "TIMES"):
            gaps += ["\n", f" # note {len(pieces)} }}\n", "\n\n\n   "]
        word = random.choice(["\n", "\n\n", ";", f'\n#"{len(pieces)}\n']) if token.type == "_END" else token
        pieces += [random.choice(gaps), word]
        previous = token.type
    return "".join(pieces)


def with_one_change(text, random):
    """A number, an operator or a name is replaced by another of its kind."""
    kind = random.choice([r"(?<![\w.])\d+\.?\d*\b(?!e)", r" [-+*/<>] ", r"(?<=[(, ])[a-z_]+\d?(?=[,)\]])"])
    found = list(re.finditer(kind, text))
    old, new = random.choice(found), random.choice(found)
    return text[: old.start()] + new[0] + text[old.end() :]


def graphs(model):
    """All that the prior, the likelihood and the guards are compiled from. Equal graphs are one object."""

    def factors(listed):
        return frozenset(
            (f.symbol, f.distribution) if isinstance(f, Density) else (f.weights, *map(factors, f.arms))
            for f in listed
        )

    return (
        factors(model.priors),
        {condition for condition, _ in model.requirements},
        {(channel.rate, channel.evolution, factors(channel.factors)) for channel in model.channels},
        set(model.guards),
    )
