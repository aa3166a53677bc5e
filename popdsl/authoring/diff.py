"""How the priors, densities and guards of two models differ."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from popdsl.authoring.fingerprint import Digests
from popdsl.authoring.outline import (
    Definition,
    Outline,
    Reading,
    content,
    drawn_with,
    is_local,
    readings,
    speaks_for_its_group,
)
from popdsl.authoring.writer import Writer, block
from popdsl.language.declarations import Body
from popdsl.language.scope import Declared, Scope

_SHARED, _GUARDS = "top level", "guards"


@dataclass(frozen=True)
class Change:
    """One statement, with its names resolved. It is None in the model that lacks it."""

    section: str
    subject: str
    first: str | None
    second: str | None

    def lines(self) -> list[str]:
        old, new = ((text or "").splitlines() for text in (self.first, self.second))
        context = len(old) + len(new)
        return [f"{line[0]} {line[1:]}" for line in list(difflib.unified_diff(old, new, n=context))[3:]]


@dataclass(frozen=True, repr=False)
class Difference:
    """It is true if the two models differ in meaning, or two results in their data."""

    names: tuple[str, str]
    fingerprints: tuple[str, str]
    changes: tuple[Change, ...]

    def __bool__(self) -> bool:
        return bool(self.changes)

    def __str__(self) -> str:
        if not self:
            return (
                f"{self.names[0]} and {self.names[1]} are the same model (fingerprint {self.fingerprints[0]})"
            )
        lines = [
            f"{sign * 3} {name} (fingerprint {fingerprint})"
            for sign, name, fingerprint in zip("-+", self.names, self.fingerprints, strict=True)
        ]
        section = None
        for change in self.changes:
            lines += ["", change.section] * (change.section != section) + change.lines()
            section = change.section
        return "\n".join(lines)

    __repr__ = __str__


@dataclass(frozen=True)
class _Entry:
    subject: str
    text: str
    digest: str
    parts: tuple[Reading, ...] = field(compare=False)
    definition: Definition | None = None  # if it matters only through what mentions it


_Sections = dict[str, list[_Entry]]


def difference(names: tuple[str, str], first: Outline, second: Outline) -> Difference:
    digests = Digests(first), Digests(second)
    fingerprints = digests[0].model(), digests[1].model()
    if fingerprints[0] == fingerprints[1]:
        return Difference(names, fingerprints, ())
    old, new = map(_sections, digests)
    idle = _idle(first, old, new) | _idle(second, new, old)
    renamed = {}
    # One channel that goes and one that comes are compared with each other.
    gone, come = ([name for name in one if name not in other] for one, other in ((old, new), (new, old)))
    if len(gone) == len(come) == 1:
        renamed[gone[0]] = [Change(gone[0], "name", gone[0], come[0])]
        new = {gone[0] if name == come[0] else name: entries for name, entries in new.items()}
    changes: list[Change] = []
    for section in sorted(old | new, key=lambda name: name == _GUARDS):
        found = _changes(section, old.get(section, []), new.get(section, []), idle)
        changes += [*renamed.get(section, []), *sorted(found, key=_rank)]
    return Difference(names, fingerprints, tuple(changes))


def _rank(change: Change) -> bool:
    """Definitions come before what uses them."""
    return (change.first or change.second or "").partition(" ")[0] not in ("rate", "param", "let", "fn")


def _idle(outline: Outline, own: _Sections, other: _Sections) -> set[Definition]:
    """The definitions that only unchanged statements need."""
    entries = [entry for section in own.values() for entry in section]
    digests = {entry.digest for section in other.values() for entry in section}
    changed = [part for e in entries if not e.definition and e.digest not in digests for part in e.parts]
    return {entry.definition for entry in entries if entry.definition} - set(outline.needed(changed))


def _changes(section: str, old: list[_Entry], new: list[_Entry], idle: set[Definition]) -> Iterator[Change]:
    """Where only the digest differs, the cause is a definition, which has an entry of its own."""

    def unmatched(entries: list[_Entry], others: list[_Entry]) -> list[_Entry]:
        texts, meanings = (
            {other.text for other in others},
            {(other.subject, other.digest) for other in others},
        )
        differing = (e for e in entries if e.text not in texts and (e.subject, e.digest) not in meanings)
        return [entry for entry in differing if entry.definition not in idle]

    added = unmatched(new, old)
    for entry in unmatched(old, new):
        partner = next((other for other in added if other.subject == entry.subject), None)
        added = [other for other in added if other is not partner]
        yield Change(section, entry.subject, entry.text, partner.text if partner else None)
    yield from (Change(section, entry.subject, None, entry.text) for entry in added)


def _sections(digests: Digests) -> _Sections:
    outline = digests.outline
    bodies = {"": outline.top, **outline.channels}
    writers = {name: Writer(outline, f"{name}." if name else "") for name in bodies}
    entries: _Sections = {name: [] for name in bodies}
    roots = [*outline.requirements, *outline.cosmologies, *(r for b in bodies.values() for r in readings(b))]
    rates = [rate for body in outline.bodies for rate in body.rates]
    free = [member for entry in outline.parameters if entry.is_free for member in drawn_with(entry)]
    stated: dict[Definition, None] = dict.fromkeys([*free, *rates])
    roots += [reading for entry in stated for reading in content(entry)]
    for definition in stated | dict.fromkeys(outline.needed(roots)):
        if not is_local(definition) and (
            not isinstance(definition, Declared) or speaks_for_its_group(definition)
        ):
            owner, dot, _ = outline.label(definition).partition(".")
            home = owner if dot and owner in bodies else ""
            entry = _definition(definition, writers[home], digests)
            entries[home].append(entry if definition in stated else replace(entry, definition=definition))
    for name, body in bodies.items():
        entries[name] += _factors(body, writers[name], digests)
        entries[name] += [
            _clause("evolution", (p.statement.expression, p.scope), writers[name], digests)
            for p in body.evolutions
        ]
    for keyword, clauses in (("require", outline.requirements), ("cosmology", outline.cosmologies)):
        entries[""] += [_clause(keyword, reading, writers[""], digests) for reading in clauses]
    sections = {
        f"channel {name}" if name else _SHARED: list(dict.fromkeys(own)) for name, own in entries.items()
    }
    return sections | {
        _GUARDS: [_clause("guard", (g, Scope()), writers[""], digests) for g in outline.guards]
    }


def _definition(definition: Definition, writer: Writer, digests: Digests) -> _Entry:
    digest = digests.definition(definition)
    if isinstance(definition, Declared) and definition.is_free:
        digest = digests.prior(definition)
    text = writer.statement(definition)
    return _Entry(writer.name(definition), text, text.partition(" ")[0] + digest, tuple(content(definition)))


def _clause(keyword: str, reading: Reading, writer: Writer, digests: Digests) -> _Entry:
    text = writer.with_locals(writer.expression(*reading), reading)
    return _Entry(keyword, f"{keyword} {text}", keyword + digests.expression(*reading), (reading,))


def _factors(body: Body, writer: Writer, digests: Digests) -> list[_Entry]:
    entries = []
    for placed in body.densities:
        text = writer.density(placed)
        entries.append(
            _Entry(
                text.partition(" ~")[0],
                text,
                digests.density(placed),
                tuple(readings(Body(densities=[placed]))),
            )
        )
    for mix, bodies in body.mixes:
        arms = []
        for arm, inside in zip(mix.statement.arms, bodies, strict=True):
            weight = writer.weight(arm.weight, mix.scope)
            weight = writer.with_locals(weight, (arm.weight, mix.scope)) if arm.weight else weight
            arms.append(f"{weight}: {block([entry.text for entry in _factors(inside, writer, digests)])}")
        entries.append(
            _Entry(
                "mix",
                f"mix {block(arms)}",
                digests.joint_mix(mix, bodies),
                tuple(readings(Body(mixes=[(mix, bodies)]))),
            )
        )
    return entries
