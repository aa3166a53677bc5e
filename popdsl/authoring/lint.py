"""What is allowed in a model, but probably not meant."""

from dataclasses import dataclass

from popdsl.authoring.outline import Definition, Outline, content, drawn_with, readings
from popdsl.language.diagnostics import Diagnostic
from popdsl.language.scope import Declared


@dataclass(frozen=True, repr=False)
class Finding(Diagnostic):
    """A warning, with its place."""

    def __str__(self) -> str:
        return f"{self.span}: warning{super().__str__().removeprefix(f'{self.span}: error')}"

    __repr__ = __str__


def unused_parameters(outline: Outline) -> list[Finding]:
    used = _used(outline)
    main = outline.program.source
    findings = []
    for parameter in outline.parameters:
        # A constant that an imported component has no use for is not this author's concern.
        is_own = any(part.span.source is main for part in (parameter.name, parameter.expression) if part)
        if parameter not in used and (parameter.is_free or is_own):
            help = "use it or remove it" + "; a fit would only return its prior" * parameter.is_free
            message = f"the parameter `{outline.label(parameter)}` does not affect the likelihood"
            span, used_at = parameter.name.span, parameter.scope.used_at
            findings.append(Finding(span, message, help, ("used", used_at) if used_at else None))
    return findings


def _used(outline: Outline) -> set[Definition]:
    """What the likelihood depends on, and all that shapes the prior of that."""
    rates = [rate for body in outline.bodies for rate in body.rates]
    roots = [*outline.cosmologies, *(reading for body in outline.bodies for reading in readings(body))]
    queue: list[Definition] = [*rates, *outline.needed(roots)]
    partners: dict[Definition, list[list[Definition]]] = {}
    for requirement in outline.requirements:
        for definition in (together := outline.needed([requirement])):
            partners.setdefault(definition, []).append(together)
    used: set[Definition] = set()
    while queue:
        if (definition := queue.pop()) not in used:
            used.add(definition)
            queue += outline.mentioned(content(definition))
            queue += drawn_with(definition) if isinstance(definition, Declared) else ()
            for together in partners.get(definition, ()):
                queue += together
                together.clear()
    return used
