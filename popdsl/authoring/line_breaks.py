"""Breaks long formulas into lines. A formula carries marks for where it may break, and for what takes no width."""

import re

BREAK, PRODUCT_BREAK, _DEEPER, _HIDE, _SHOW = "\x01\x02\x03\x04\x05"
_BREAKS = re.compile(f"([{BREAK}{PRODUCT_BREAK}]{_DEEPER}*)")
_PIECES = re.compile(r"[_^]\{|\\[A-Za-z]+|\\.|\S")
# In widths of a digit. Any other letter or command is about one.
_WIDTHS = {
    **dict.fromkeys([r"\mathrm", r"\mathcal", r"\mathbf", r"\text", r"\dot", r"\frac", *BREAK, *PRODUCT_BREAK], 0),
    **dict.fromkeys([r"\bigl", r"\bigr", r"\biggl", r"\biggr", _DEEPER], 0),
    **dict.fromkeys(["+", "-", "=", "<", ">", r"\times", r"\cdot", r"\le", r"\ge", r"\propto", r"\ln"], 2.4),
    **dict.fromkeys([r"\min", r"\max", r"\exp", r"\cos", r"\sin", r"\log", r"\prod"], 3.4),
    **{r"\,": 0.35, ".": 0.55, ",": 0.85, "(": 0.85, ")": 0.85, "m": 1.7, r"\mid": 1.7},
}  # fmt: skip


def deeper(formula: str) -> str:
    """The formula, as part of another that would rather break elsewhere."""
    return _BREAKS.sub(rf"\1{_DEEPER}", formula)


def unbroken(formula: str) -> str:
    return _BREAKS.sub("", formula)


def stacked(parts: list[str]) -> list[str]:
    """Parts that stand above one another, so that only the widest counts."""
    widest = max(range(len(parts)), key=lambda place: width(parts[place]))
    return [unbroken(part if place == widest else _HIDE + part + _SHOW) for place, part in enumerate(parts)]


def width(formula: str) -> float:
    total, scales = 0.0, [1.0]
    for piece in _PIECES.findall(formula):
        if piece in ("}", _SHOW):
            scales.pop()
        elif (scale := {"{": 1, "_{": 0.72, "^{": 0.6, _HIDE: 0}.get(piece)) is not None:
            scales.append(scales[-1] * scale)
        else:
            total += scales[-1] * _WIDTHS.get(piece, 1.05)
    return total


def inline(formula: str) -> str:
    """For running text, where TeX does the breaking."""
    return "$" + plain(_BREAKS.sub(r"\\allowbreak ", formula)) + "$"


def lines(formula: str, room: float) -> list[str]:
    """Each line is at least half full, and ends at the outermost place that allows that."""
    first, *rest = _BREAKS.split(formula)
    pieces = [("", first), *zip(rest[::2], rest[1::2], strict=True)]
    widths = [width(text) for _, text in pieces]
    found, start = [], 0
    while start < len(pieces):
        end, filled, choices = start + 1, widths[start], []
        while end < len(pieces) and filled <= room:
            choices.append((filled < room / 2.5, len(pieces[end][0]), -end))
            filled += widths[end]
            end += 1
        if choices and filled > room:
            end = -min(choices)[2]
        sign = r"\times " * pieces[start][0].startswith(PRODUCT_BREAK)
        found.append(sign + plain("".join(text for _, text in pieces[start:end])).strip())
        start = end
    return found


def plain(formula: str) -> str:
    return re.sub(f"[{_HIDE}{_SHOW}]", "", unbroken(formula))
