"""The names that are built in, and the error for one that is unknown."""

from popdsl.algebra.cosmology import COSMOLOGIES
from popdsl.algebra.families import FAMILIES
from popdsl.algebra.functions import CONSTANTS, FUNCTIONS
from popdsl.algebra.variables import VARIABLES
from popdsl.language import syntax
from popdsl.language.diagnostics import ModelError, error, suggestion
from popdsl.language.scope import Scope

JOINT_PRIORS = ("Dirichlet", "RandomWalk")
BUILT_IN = {
    **dict.fromkeys(VARIABLES, "variable"),
    **dict.fromkeys(CONSTANTS, "built-in constant"),
    **dict.fromkeys([*FUNCTIONS, "pdf", "bspline"], "built-in function"),
    **dict.fromkeys([*FAMILIES, "Density", *JOINT_PRIORS], "distribution"),
    **dict.fromkeys(COSMOLOGIES, "cosmology"),
}
_OTHER_NAMES = {
    "mass_1": "m1", "mass_2": "m2", "mass_ratio": "q", "redshift": "z", "a1": "chi1", "a2": "chi2",
    "a_1": "chi1", "a_2": "chi2", "Gaussian": "Normal", "TruncatedNormal": "Normal", "ln": "log",
}  # fmt: skip


def joint_prior(expression: syntax.Expression | None) -> syntax.Call | None:
    return (
        expression if isinstance(expression, syntax.Call) and expression.name.text in JOINT_PRIORS else None
    )


def unknown_name(name: syntax.Name, scope: Scope, kind: str) -> ModelError:
    visible = [text for level in scope.chain() for text in level.names]
    elsewhere = [text for text in visible if text.endswith(f".{name.text}")]
    exact = elsewhere[0] if elsewhere else _OTHER_NAMES.get(name.text)
    help = {
        "function": "declare it with `fn`",
        "variable": f"the variables are {', '.join(VARIABLES)}; a parameter is declared with `param`",
    }.get(kind, "declare it with `param` or `let`")
    if exact:
        help = f"did you mean `{exact}`?"
    elif guess := suggestion(name.text, [*visible, *BUILT_IN]):
        help = f"{guess} If not, {help}"
    note = ("used", scope.used_at) if scope.used_at else None
    return error(name.span, f"unknown {kind} `{name.text}`", help, note)
