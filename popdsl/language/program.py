"""A model file together with the definitions that it imports."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from popdsl.errors import PopdslError
from popdsl.files import MODELS
from popdsl.language import syntax
from popdsl.language.diagnostics import Diagnostic, ModelError, Source, error, suggestion
from popdsl.language.limits import MAX_FILE_BYTES, MAX_FILES
from popdsl.language.parser import parse_file

Definition = syntax.Component | syntax.Fn


@dataclass
class Program:
    source: Source
    folder: Path
    statements: tuple[syntax.Statement, ...] = ()
    imported: list[Definition] = field(default_factory=list)
    errors: list[Diagnostic] = field(default_factory=list)
    dropped_names: set[str] = field(default_factory=set)
    lacks_import: bool = False
    replaced: list[syntax.Statement] = field(default_factory=list)  # by settings from outside the file

    def self_contained_text(self) -> str:
        """The text, with the imported definitions in place of the imports."""
        text = self.source.text
        for statement in sorted([*_imports(self.statements), *self.replaced], key=lambda s: -s.span.start):
            text = text[: statement.span.start] + text[statement.span.end :]
        added = [entry for entry in self.statements if entry.span.source is not self.source]
        return "\n\n".join([text.rstrip(), *(entry.span.text for entry in [*added, *self.needed()])]) + "\n"

    def needed(self) -> list[Definition]:
        """The imported definitions that the file can reach. The others have not been checked."""
        by_name = defaultdict(list)
        for definition in self.imported:
            by_name[definition.name.text].append(definition)
        pending: list[syntax.Statement] = [
            entry for entry in self.statements if not isinstance(entry, syntax.Text)
        ]
        while pending:
            for word in re.findall(r"\w+", pending.pop().span.code):
                pending += by_name.pop(word, [])
        return [definition for definition in self.imported if definition.name.text not in by_name]

    def add_setting(self, setting: str) -> None:
        """Adds a `set` statement, in place of any in the file for the same parameters."""
        parsed = parse_file(Source("--set", f"set {setting}"))
        if parsed.errors:
            raise ModelError(parsed.errors)
        new, *others = parsed.statements
        if others:
            raise error(others[0].span, "one --set changes one parameter", "give --set again for another")
        stale = [old for old in self.statements if old.span.source is self.source and _sets(old) & _sets(new)]
        self.replaced += stale
        self.statements = (*(entry for entry in self.statements if entry not in stale), new)


def _sets(statement: syntax.Statement) -> set[str]:
    return {name.text for name in statement.override.names} if isinstance(statement, syntax.Set) else set()


def read_source(path: Path, name: str | None = None) -> Source:
    name = name or str(path)
    try:
        if not path.is_file():
            raise PopdslError(f"{name}: {'not a file' if path.exists() else 'no such file'}")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise PopdslError(f"{name}: a model file may hold at most {MAX_FILE_BYTES:,} bytes")
        return Source(name, path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as fault:
        line = fault.object.count(b"\n", 0, fault.start) + 1
        raise PopdslError(f"{name}:{line}: this is not UTF-8 text; save the file as UTF-8") from None
    except OSError as fault:
        raise PopdslError(f"{name}: cannot be read: {fault.strerror}") from None


def assemble(source: Source, folder: Path, settings: Sequence[str] = ()) -> Program:
    """Parse `source` and, once each, every file that it imports."""
    program = Program(source, folder)
    seen = {(folder / Path(source.name).name).resolve()}
    pending = [(source, folder)]
    while pending:
        current, home = pending.pop(0)
        parsed = parse_file(current)
        program.errors += parsed.errors
        program.dropped_names |= parsed.dropped_names
        if current is source:
            program.statements = parsed.statements
        else:
            program.imported += [entry for entry in parsed.statements if isinstance(entry, Definition)]
        for statement in _imports(parsed.statements):
            try:
                pending += _follow(statement.text, home, seen)
            except PopdslError as fault:
                library = [f"std/{path.name}" for path in (MODELS / "std").glob("*.pop")]
                help = suggestion(statement.text, library, "a path is relative to this file")
                program.errors.append(Diagnostic(statement.span, f"cannot import {fault}", help))
                program.lacks_import = True
    if program.errors and not program.statements:
        raise ModelError(program.errors)
    for setting in settings:
        program.add_setting(setting)
    return program


def _imports(statements: tuple[syntax.Statement, ...]) -> list[syntax.Text]:
    return [entry for entry in statements if isinstance(entry, syntax.Text) and entry.keyword == "import"]


def _follow(target: str, home: Path, seen: set[Path]) -> list[tuple[Source, Path]]:
    in_library = target.startswith("std/")
    path = (MODELS if in_library else home) / target
    # Errors quote what they read, so a stranger's model must not be able to open just any file.
    if not target.isprintable() or path.resolve().suffix.lower() != ".pop":
        raise PopdslError(f"{target}: only .pop files can be imported")
    if path.resolve() in seen:
        return []
    if len(seen) >= MAX_FILES:
        raise PopdslError(f"{target}: a model may consist of at most {MAX_FILES} files")
    source = read_source(path, target if in_library else None)
    seen.add(path.resolve())
    return [(source, path.parent)]
