"""What can be made from the text of a model."""

from __future__ import annotations

import os
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from popdsl.api import inputs
from popdsl.errors import PopdslError
from popdsl.files import write_text, writing, written_atomically

if TYPE_CHECKING:
    from popdsl.authoring.diff import Difference
    from popdsl.authoring.lint import Finding
    from popdsl.authoring.outline import Outline
    from popdsl.data.catalog import Catalog
    from popdsl.language.model import Model
    from popdsl.language.program import Program
    from popdsl.results.result import Result

    Subject = Model | Result | str | Path  # a path is that of a `.pop` file or of a result


def bundle(model: Subject) -> str:
    """The text of a model with what it needs of its imports, so that it stands alone."""
    from popdsl.authoring.bundle import bundled

    return bundled(checked(_opened(model))[0])


def fingerprint(model: Subject) -> str:
    """A hash of the prior, the likelihood and the guards. Layout, comments and the order of statements do not count."""
    from popdsl.authoring.fingerprint import model_fingerprint

    return model_fingerprint(_outline(_opened(model))[0])


def diff(first: Subject, second: Subject) -> Difference:
    """What differs between two models. It prints as `popdsl diff` does, and is false if nothing does."""
    from dataclasses import replace

    from popdsl.authoring.diff import Change, difference

    subjects = [_opened(first), _opened(second)]
    (old, old_title), (new, new_title) = map(_outline, subjects)
    names = (str(first) if isinstance(first, str | Path) else old_title,
             str(second) if isinstance(second, str | Path) else new_title)  # fmt: skip
    found = difference(names, old, new)
    data = [subject.record.data for subject in subjects if hasattr(subject, "record")]
    if len({entry.fingerprint for entry in data}) == 2:
        texts = [
            f"{entry.name}, {len(entry.lost)} events (fingerprint {entry.fingerprint})" for entry in data
        ]
        found = replace(found, changes=(*found.changes, Change("data", "data", *texts)))
    return found


def latex(model: Subject, body: bool = False) -> str:
    """The equations and the table of priors, as a whole document, or with `body` as a section to paste into one."""
    from popdsl.authoring.latex import methods

    return methods(*_outline(_opened(model)), body)


def fmt(path: str | Path, check: bool = False) -> bool:
    """Format a `.pop` file in place, or with `check` leave it alone. True if it was not formatted before."""
    from popdsl.authoring.formatter import formatted
    from popdsl.language.program import read_source

    source = read_source(Path(path))
    text = formatted(source)
    if text != source.text and not check:
        target = Path(path).resolve()
        if not os.access(target, os.W_OK):
            raise PopdslError(f"{path}: is read-only")
        with written_atomically(target) as scratch:
            scratch.write_text(
                text, encoding="utf-8", newline="\r\n" if b"\r\n" in target.read_bytes() else "\n"
            )
            shutil.copymode(target, scratch)
    return text != source.text


def new(path: str | Path | None = None, overwrite: bool = False) -> str:
    """The text of a commented model to start from. It is also written to `path`, if that is given."""
    from popdsl.authoring.library import TEMPLATE

    text = TEMPLATE.read_text(encoding="utf-8")
    if path is not None:
        with writing(Path(path)):
            if Path(path).exists() and not Path(path).is_file():
                raise PopdslError(f"{path}: is not an ordinary file; give the name of one")
            if Path(path).exists() and not overwrite:
                raise PopdslError(f"{path}: exists already. Choose another name, or add --overwrite.")
        write_text(path, text)
    return text


def library(name: str | None = None) -> str:
    """A list of the shipped components and models, or the source of one of them."""
    from popdsl.authoring.library import contents, text_of

    return contents() if name is None else text_of(name)


def lint(model: Subject, data: Catalog | str | Path | None = None) -> list[Finding]:
    """Warnings about unused parameters and, with `data`, about a population that can leave their coverage."""
    from popdsl.authoring.outline import Outline

    program, loaded = checked(_opened(model))
    return findings(Outline(program), loaded, data) if loaded else []


def findings(outline: Outline, model: Model, data: Catalog | str | Path | None) -> list[Finding]:
    from popdsl.authoring.lint import unused_parameters

    found = unused_parameters(outline)
    if data is not None:
        from popdsl.simulate.coverage import coverage_findings

        found += coverage_findings(*inputs.model_and_catalog(model, data))
    return found


def _opened(subject: Subject) -> Model | Result | Path:
    if not isinstance(subject, str | Path):
        return subject
    path = inputs.model_path(subject)
    return inputs.open_result(path) if inputs.is_result(path) else path


def checked(subject: Model | Result | Path) -> tuple[Program, Model | None]:
    """The text, and its checked model unless it is a library."""
    from popdsl.authoring.bundle import with_guards
    from popdsl.authoring.outline import program_of
    from popdsl.language.checker import check_program
    from popdsl.language.model import Model
    from popdsl.language.program import assemble, read_source

    if isinstance(subject, Path):
        program = assemble(read_source(subject), subject.parent)
        return program, check_program(program)
    if isinstance(subject, Model):
        return program_of(subject), subject
    model = inputs.model_of(subject)
    return with_guards(model, [report.guard for report in subject.record.guards]), model


def _outline(subject: Model | Result | Path) -> tuple[Outline, str]:
    """And the title."""
    from popdsl.authoring.outline import Outline

    program, model = checked(subject)
    if model is None:
        raise PopdslError(f"{subject}: is a library of components, and this needs a model that uses them")
    return Outline(program), model.title
