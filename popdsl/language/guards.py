"""Limits on the Monte Carlo error of the likelihood."""

import math
from dataclasses import dataclass, field

from popdsl.algebra.build import symbol
from popdsl.algebra.graph import Node
from popdsl.algebra.operations import Array, evaluate
from popdsl.language import syntax
from popdsl.language.diagnostics import Source, error, suggestion
from popdsl.language.parser import parse_condition
from popdsl.language.scope import Known, Scope
from popdsl.language.translator import Translator

# Whether each statistic is capped from above.
STATISTICS = {"variance": True, "n_eff_event": False, "n_eff_injections": False}
_FORMS = "write `variance < x`, `n_eff_event >= x` or `n_eff_injections > x`"


@dataclass(frozen=True)
class Guard:
    statistic: str
    threshold: Node  # may depend on n_events
    strict: bool
    text: str = field(compare=False)

    def limit(self, n_events: int) -> float:
        return float(evaluate([self.threshold], {"n_events": n_events})[0])

    def passes(self, value: Array, n_events: int) -> Array:
        """False for NaN."""
        limit = self.limit(n_events)
        small, large = (value, limit) if STATISTICS[self.statistic] else (limit, value)
        return small < large if self.strict else small <= large


def parse_guards(text: str) -> list[Guard]:
    return read_guards(parse_condition(Source("--guard", text)))


def read_guards(condition: syntax.Expression) -> list[Guard]:
    if isinstance(condition, syntax.Group):
        return read_guards(condition.inner)
    if isinstance(condition, syntax.Chain) and condition.operators[0] == "and":
        return [guard for part in condition.operands for guard in read_guards(part)]
    if not isinstance(condition, syntax.Chain) or condition.operators not in (
        ("<",),
        ("<=",),
        (">",),
        (">=",),
    ):
        raise error(condition.span, "a guard compares one statistic with a number", _FORMS)
    (subject, bound), (operator,) = condition.operands, condition.operators
    capped = "<" in operator
    if bound.span.text in STATISTICS:
        subject, bound, capped = bound, subject, not capped
    name = subject.span.text
    if name not in STATISTICS:
        raise error(subject.span, "a guard cannot test this", suggestion(name, STATISTICS, _FORMS))
    if capped != STATISTICS[name]:
        raise error(condition.span, "this guard would keep only the unreliable points", _FORMS)
    scope = Scope(names={"n_events": Known(symbol("n_events"))})
    threshold = Translator().number(bound, scope)
    guard = Guard(name, threshold, "=" not in operator, condition.span.code)
    if threshold.free - {"n_events"} or math.isnan(guard.limit(100)):
        raise error(bound.span, "the limit of a guard must be a number, or depend on `n_events` alone")
    return [guard]
