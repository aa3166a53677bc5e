"""The look that all figures share. It is in force only while one of them is built or drawn."""

import io
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.figure
import matplotlib.style
from matplotlib.rcsetup import cycler

from popdsl.errors import PopdslError
from popdsl.files import written_atomically

# Okabe and Ito's colours, which stay apart under every common colour blindness. Their yellow is too pale for a line.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
INK, GREY = "#000000", "#666666"
COLUMN, PAGE = 3.4, 7.0  # the widths of a journal's column and page, in inches
FORMATS = (".pdf", ".png", ".svg")

_SETTINGS: dict[str, Any] = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "font.size": 9,
    "mathtext.fontset": "stix",
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.linewidth": 0.6,
    "axes.labelsize": 10,
    "axes.titlesize": 9,
    "axes.formatter.use_mathtext": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 5),
    "figure.titlesize": 10,
    "lines.linewidth": 1.2,
    "legend.frameon": False,
    "legend.handlelength": 1.8,
    "savefig.dpi": 200,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "xtick.top": True,
    "ytick.right": True,
    **{
        f"{axis}tick.{key}": value
        for axis in "xy"
        for key, value in {
            "direction": "in",
            "labelsize": 8,
            "major.size": 3,
            "major.width": 0.6,
            "minor.size": 1.6,
            "minor.width": 0.4,
        }.items()
    },
}


@contextmanager
def styled() -> Iterator[None]:
    """Build figures inside `with styled():`, or in a function under `@styled()`."""
    with matplotlib.style.context(_SETTINGS, after_reset=True):
        yield


class Figure(matplotlib.figure.Figure):
    """Keeps its look when it is drawn later. pyplot does not know of it, so it needs no closing."""

    def draw(self, renderer: Any) -> None:
        with styled():
            super().draw(renderer)

    def savefig(self, *args: Any, **options: Any) -> None:
        with styled():
            super().savefig(*args, **options)

    def _repr_png_(self) -> bytes:
        return png(self)


def new_figure(width: float, height: float) -> Figure:
    """The sizes are in inches."""
    return Figure(figsize=(width, height), layout="constrained")


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def plain(text: str, width: int = 80) -> str:
    """Text from a file, as one line of at most `width` characters that matplotlib will not read as maths."""
    line = "".join(letter if letter.isprintable() else " " for letter in text[: width + 1])
    return (line if len(line) <= width else line[: width - 1] + "…").replace("$", r"\$")


def wrapped(text: str, width: int) -> str:
    """`plain`, on up to three lines."""
    return "\n".join(
        plain(line, width) for line in textwrap.wrap(text[:1000], width, max_lines=3, placeholder="…")
    )


def add_note(figure: Figure, parts: Iterable[str]) -> None:
    """A line of small print under the figure, which says what it shows, as in `data_note`."""
    if text := ". ".join(dict.fromkeys(filter(None, parts))):
        width = int(figure.get_figwidth() * 20)
        figure.supxlabel(wrapped(text, width), x=0.995, ha="right", fontsize=7, color=GREY)


def data_note(name: str, is_mock: bool) -> str:
    return f"MOCK DATA ({name}): simulated, not observed" if is_mock else f"Data: {name}"


def png(figure: Figure, dpi: int = 130) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi)
    return buffer.getvalue()


def check_format(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise PopdslError(f"{path}: the name of a figure must end in {', '.join(FORMATS)}")


def save_figure(figure: Figure, path: Path, dpi: int | None = None) -> None:
    """In the format that the name ends with."""
    check_format(path)
    with written_atomically(path) as scratch:
        figure.savefig(scratch, format=path.suffix[1:].lower(), dpi=dpi)
