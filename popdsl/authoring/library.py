"""The components and models that ship with popdsl."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

from popdsl.authoring.fingerprint import library_fingerprints
from popdsl.authoring.outline import definitions_of
from popdsl.authoring.tree import comment_above, explanation
from popdsl.errors import PopdslError
from popdsl.files import MODELS
from popdsl.language import syntax
from popdsl.language.diagnostics import suggestion
from popdsl.language.parser import parse_file
from popdsl.language.program import Program, assemble, read_source

TEMPLATE = MODELS / "template.pop"
_WIDTH = 110


def std_files() -> list[str]:
    """As `import` takes them."""
    return [name for name in _shipped() if name.startswith("std/")]


def _shipped() -> dict[str, Path]:
    """By the path that the commands take from any folder."""
    paths = {path.relative_to(MODELS).as_posix(): path for path in sorted(MODELS.rglob("*.pop"))}
    return {"models/" * (not name.startswith("std/")) + name: path for name, path in paths.items()}


def _programs() -> Iterator[Program]:
    return (assemble(read_source(MODELS / name, name), MODELS / "std") for name in std_files())


def contents() -> str:
    sections = {
        f'import "{program.source.name}"': [
            (entry.name.text, explanation(entry) or _gist(entry))
            for entry in definitions_of(program)
            if isinstance(entry, syntax.Component)
        ]
        for program in _programs()
    }
    sections["Models"] = [
        (name, _title(path)) for name, path in _shipped().items() if name.startswith("models/")
    ]
    lines = []
    for heading, rows in sections.items():
        column = max((len(name) for name, _ in rows), default=0)
        lines.append(heading)
        for name, text in rows:
            lines += textwrap.wrap(
                f"  {name:<{column}}  {text}", _WIDTH, subsequent_indent=" " * (column + 4)
            )
        lines.append("")
    return "\n".join(lines)


def _gist(component: syntax.Component) -> str:
    texts = (entry.span.code for entry in component.body if not isinstance(entry, syntax.Param))
    return textwrap.shorten("; ".join(texts), _WIDTH - 30, placeholder=" ...")


def _title(path: Path) -> str:
    texts = [entry for entry in parse_file(read_source(path)).statements if isinstance(entry, syntax.Text)]
    return next((entry.text for entry in texts if entry.keyword == "title"), "")


def text_of(name: str) -> str:
    """The source of a component, a function or a file. A file's folder and `.pop` may be left out."""
    known = []
    for program in _programs():
        for entry in definitions_of(program):
            known.append(entry.name.text)
            if entry.name.text == name:
                heading = (
                    f'# import "{program.source.name}" (fingerprint {library_fingerprints(program)[name]})'
                )
                return "\n".join([heading, *comment_above(entry), entry.span.text, ""])
    ending = f"/{name.removesuffix('.pop')}.pop"
    matches = {label: path for label, path in _shipped().items() if path.as_posix().endswith(ending)}
    if len(matches) > 1:
        raise PopdslError(f"{name}: could be {' or '.join(matches)}")
    if not matches:
        help = suggestion(
            name, [*known, *(path.stem for path in _shipped().values())], "`popdsl library` lists it"
        )
        raise PopdslError(f"{name}: is not in the library; {help}")
    return read_source(matches.popitem()[1]).text
