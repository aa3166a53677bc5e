"""A model in plain words, as `popdsl check` prints it."""

from collections import Counter

from popdsl.algebra.graph import Node
from popdsl.algebra.variables import EFFECTIVE_SPINS, SPINS
from popdsl.language.declarations import Body, Declarations
from popdsl.language.guards import Guard
from popdsl.language.model import Channel


def describe(
    title: str,
    declarations: Declarations,
    parameters: list[str],
    derived: dict[str, Node],
    channels: list[Channel],
    guards: list[Guard],
) -> str:
    named = [entry for entry in declarations.declared if entry.expression and entry.full_name]
    lengths = Counter(name.partition("[")[0] for name in [*parameters, *derived])
    free, fixed = [], []
    for entry in named:
        if entry.expression and (length := lengths[entry.full_name or ""]):
            name = f"{entry.full_name}[{length}]" if entry.size else entry.full_name
            if entry.is_free and entry.full_name not in derived:
                free.append((name, f"~ {entry.expression.span.code}"))
            else:
                fixed.append((name, f"= {'the rest of ' * entry.is_free}{entry.expression.span.code}"))
    top = declarations.top
    rows = [(channel.name.text, _contents(body, top)) for channel, body in declarations.channels]
    rows.insert(0, ("shared", _contents(top, None)) if rows else ("one channel", _contents(top, Body())))
    scale_free = any(channel.rate is None for channel in channels)
    sections = {
        f"Free parameters ({len(parameters)})": _table(free),
        "Fixed and derived": _table(fixed),
        "Requirements": [placed.statement.expression.span.code for placed in declarations.requirements],
        "Channels" + " (no rate: the likelihood is scale-free)" * scale_free: _table(rows),
        "Cosmology": [placed.statement.expression.span.code for placed in declarations.cosmologies],
        "Guards": [guard.text for guard in guards],
    }
    lines = [
        title,
        *(f"{e.keyword}: {e.text}" for e in declarations.headers if e.keyword in ("cite", "data")),
    ]
    for heading, entries in sections.items():
        lines += ["", heading, *(f"  {entry}" for entry in entries)] if entries else []
    return "\n".join(lines)


def _table(rows: list) -> list[str]:
    width = max((len(name) for name, _ in rows), default=0)
    return [f"{name:<{width}}  {text}" for name, text in rows]


def _contents(body: Body, shared: Body | None) -> str:
    """What `body` gives. For a channel, also what neither it nor `shared` gives."""
    own = list(dict.fromkeys(body.variables))
    parts = [", ".join(own + ["evolution"] * bool(body.evolutions)) or "nothing"]
    if body.components:
        parts[0] += f" (from {', '.join(dict.fromkeys(body.components))})"
    parts += [f"rate {rate.full_name}" for rate in body.rates]
    if shared:
        if set(EFFECTIVE_SPINS) & {*own, *shared.variables}:
            parts.append("spins otherwise isotropic")
        elif flat := [name for name in SPINS if name not in own + shared.variables]:
            parts.append(f"flat in {', '.join(flat)}")
        if not body.evolutions and not shared.evolutions:
            parts.append("no evolution")
    return "; ".join(parts)
